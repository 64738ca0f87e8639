import fc from 'fast-check';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { valueAt } from '../../../src/runs/config/settingValues';
import { trainedOptions, trainedSets } from '../../../src/runs/training/asTrained';
import { TrainerSettings } from '../../../src/runs/training/trainerSettings';
import { copyModels, expectPyTorchValues, MODEL_CASES, runCli, scratchFolder, write } from '../../support/helpers';

const lines = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');

function runWith(file, config, ...dataFiles) {
  const project = scratchFolder();
  mkdirSync(join(project, 'out/checkpoint-1'), { recursive: true });
  write(join(project, 'out', file), config);
  for (const name of dataFiles) write(join(project, name), 'Be brief.');
  const settings = new TrainerSettings(join(project, 'out'));
  const { sets, missing } = trainedSets(settings);
  return {
    options: Object.fromEntries(trainedOptions(settings).map(({ flag, value }) => [flag, value])),
    files: sets.map(({ set }) => set.file.slice(project.length + 1)),
    columns: sets.at(0)?.set.columns,
    missing,
  };
}

describe("each trainer's settings", () => {
  test('verl', () => {
    const config = `data:
  train_files: [data/a.parquet, data/b.parquet]
  val_files: "['data/test.parquet', '/lost/aime.parquet']"
  prompt_key: question
  max_prompt_length: 512
  max_response_length: 1024
  apply_chat_template_kwargs: {enable_thinking: false}
actor_rollout_ref:
  rollout: {temperature: 0.6, top_p: 1, val_kwargs: {temperature: 0}}
`;
    expect(runWith('.hydra/config.yaml', config, 'data/a.parquet', 'data/b.parquet', 'data/test.parquet')).toEqual({
      options: {
        '--temperature': 0.6,
        '--top-p': 1,
        '--max-new-tokens': 1024,
        '--max-length': 1536,
        '--template-variables': { enable_thinking: false },
      },
      files: ['data/a.parquet', 'data/b.parquet', 'data/test.parquet'],
      columns: { prompt: 'question' },
      missing: ['/lost/aime.parquet (data.val_files in .hydra/config.yaml)'],
    });
  });

  test('SkyRL', () => {
    const config = `data: {train_data: ["\${oc.env:HOME}/absent.parquet", d/train.parquet], val_data: [d/validation.parquet]}
trainer: {max_prompt_length: 100}
generator: {sampling_params: {temperature: 0.9, top_p: 0.95, max_generate_length: 200}}
`;
    expect(runWith('config.yaml', config, 'd/train.parquet', 'd/validation.parquet')).toMatchObject({
      options: { '--temperature': 0.9, '--top-p': 0.95, '--max-new-tokens': 200, '--max-length': 300 },
      files: ['d/train.parquet', 'd/validation.parquet'],
      missing: ['~/absent.parquet (data.train_data in config.yaml)'],
    });
  });

  test("TRL, whose dataset is a folder with a file for each split's shard", () => {
    const config = 'dataset_name: sums\ntemperature: 0.7\nmax_completion_length: 12\nchat_template_kwargs: null\n';
    const shards = ['test-00000-of-00001', 'train-00000-of-00002', 'train-00001-of-00002'];
    const { options, files } = runWith('config.yaml', config, ...shards.map((name) => `sums/data/${name}.parquet`));
    expect(options).toEqual({ '--temperature': 0.7, '--max-new-tokens': 12 });
    expect(files).toEqual([`sums/data/${shards[1]}.parquet`, `sums/data/${shards[0]}.parquet`]);
  });

  test('ms-swift, which saves a temperature also for a method that samples nothing', () => {
    const args = { dataset: ['a.jsonl#500'], system: 'Think.', temperature: 0.9, max_completion_length: 64 };
    expect(runWith('args.json', { ...args, rlhf_type: 'grpo' }, 'a.jsonl')).toMatchObject({
      options: { '--temperature': 0.9, '--max-new-tokens': 64, '--system': 'Think.' },
      files: ['a.jsonl'],
    });
    expect(runWith('args.json', { ...args, rlhf_type: 'dpo' }).options).toEqual({ '--system': 'Think.' });
  });

  test('NeMo-RL, whose settings point at each other', () => {
    const config = `policy:
  max_total_sequence_length: 512
  generation: {max_new_tokens: "\${policy.max_total_sequence_length}", temperature: 0.8, top_p: 1.0}
data: {system_prompt_file: prompts/system.txt, train: {data_path: train.jsonl}}
`;
    expect(runWith('checkpoint-1/config.yaml', config, 'prompts/system.txt', 'train.jsonl')).toMatchObject({
      options: { '--temperature': 0.8, '--max-new-tokens': 512, '--max-length': 512, '--system': 'Be brief.' },
      files: ['train.jsonl'],
    });
  });

  test('a setting that points at itself has no value', () => {
    expect(runWith('config.yaml', 'temperature: ${temperature}\nmax_completion_length: 8\n').options).toEqual({
      '--max-new-tokens': 8,
    });
  });
});

test('a dotted key is found however its parts are nested', () => {
  const parts = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'constructor', 'model'), fc.boolean()), {
    minLength: 1,
    maxLength: 5,
  });
  const property = fc.property(parts, fc.integer(), (path, value) => {
    const keys = path.map(([name, nests], at) => (at === 0 ? '' : nests ? '/' : '.') + name).join('');
    const settings = keys.split('/').reduceRight((inner, key) => ({ [key]: inner }), value);
    const key = path.map(([name]) => name).join('.');
    expect(valueAt(settings, key)).toBe(value);
    expect(valueAt(settings, `${key}.constructor`)).toBeUndefined();
  });
  fc.assert(property, { seed: 17, numRuns: 300 });
});

describe.concurrent('runlens kl RUN', () => {
  const AT_07 = MODEL_CASES.find(({ temperature }) => temperature === 0.7);

  function project(data = 'data: {train_files: samples.jsonl, max_response_length: 5}') {
    const at = copyModels('qwen3', 'gpt2');
    cpSync(at(AT_07.checkpoint), at('out/global_step_1/actor/huggingface'), { recursive: true });
    const actor = `{model: {path: ${AT_07.reference}}, rollout: {temperature: 0.7}}`;
    write(at('out/.hydra/config.yaml'), `actor_rollout_ref: ${actor}\n${data}\n`);
    const kl = async (...flags) => {
      const ended = await runCli(['kl', 'out', '--device', 'cpu', '--format', 'json', ...flags], { cwd: at() });
      return { ...ended, result: ended.status === 0 ? JSON.parse(ended.stdout).checkpoints[0] : undefined };
    };
    return { at, kl };
  }

  test('--as-trained alone gives an on-task and an off-task number, and says where each setting came from', async () => {
    const { result, stderr } = await project().kl('--as-trained');
    expect(result.sets.map(({ role }) => role)).toEqual(['on-task', 'off-task']);
    expectPyTorchValues(result.sets[0].samples, AT_07.samples);
    expect(stderr).toContain('temperature 0.7 (actor_rollout_ref.rollout.temperature in .hydra/config.yaml)');
    expect(stderr).toContain('samples.jsonl (data.train_files in .hydra/config.yaml)');
  });

  test('with --on-task, only the named sets are scored', async () => {
    const { result } = await project().kl('--as-trained', '--on-task', 'samples.jsonl');
    expect([result.sets.length, result.temperature]).toEqual([1, 0.7]);
  });

  test('a typed flag wins, also where it is the default', async () => {
    const { result, stderr } = await project().kl('--as-trained', '--temperature', '1');
    expect(result.temperature).toBe(1);
    expect(stderr).not.toContain('temperature 0.7');
  });

  test('the plain defaults stay, with a warning about the settings that would change the result', async () => {
    const { kl } = project();
    const { result, stderr } = await kl('--on-task', 'samples.jsonl');
    expect(result.temperature).toBe(1);
    expect(stderr).toMatch(
      /warning: out was trained with different settings: temperature 0.7 \([^,]*\)\. To use them, .*\(--as-trained\)/,
    );
    expect((await kl('--on-task', 'samples.jsonl', '--temperature', '0.5')).stderr).not.toContain('--as-trained');
  });

  test("with no data file, the prompts of the run's first rollouts are the on-task set", async () => {
    const { at, kl } = project(
      'data: {train_files: /lost/train.parquet, max_response_length: 5}\ntrainer: {rollout_data_dir: dumps}',
    );
    const row = (input) => ({ input, output: 'It is what it is.', score: 1 });
    write(at('dumps/2.jsonl'), lines(['One?', 'One?', 'Two?'].map(row)));
    write(at('dumps/10.jsonl'), lines([row('Later?')]));
    const { result, stderr } = await kl('--as-trained', '--chat', 'never');
    expect(stderr).toContain('warning: /lost/train.parquet (data.train_files in .hydra/config.yaml) is not a file');
    expect(stderr).not.toContain('no prompts');
    expect(result.sets[0]).toMatchObject({ textSource: 'reference', file: at('dumps/2.jsonl') });
    expect(result.sets[0].samples.map(({ prompt }) => prompt)).toEqual([0, 0, 1]);
    expect(Math.max(...result.sets[0].samples.map(({ tokens }) => tokens))).toBe(5);
  });

  test('with neither, it is refused', async () => {
    const { status, stderr } = await project('data: {train_files: openai/gsm8k}').kl('--as-trained');
    expect(status).toBe(2);
    expect(stderr).toMatch(
      /out: this run's training data is not in a file on this machine: openai\/gsm8k .* Add a file of its prompts as an on-task set \(--on-task\)/,
    );
  });

  test('a config that cannot be read gets a warning, since it may name another reference', async () => {
    const { stderr } = await project('data: {').kl('--on-task', 'samples.jsonl', '--ref', AT_07.reference);
    expect(stderr).toMatch(
      /warning: out has a config file that cannot be read.*config.yaml: this file is not valid YAML/,
    );
  });

  test('a reference that the trainer kept updating gets a warning', async () => {
    const { stderr } = await project('sync_ref_model: true').kl('--on-task', 'samples.jsonl');
    expect(stderr).toContain('warning: The trainer updated its reference model during training (sync_ref_model in');
  });
});
