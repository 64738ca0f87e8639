import { cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { stepInName } from '../../../src/checkpoints/layout';
import { runOf } from '../../../src/checkpoints/runFolder';
import { decodeInView, encodeForView } from '../../../src/protocol/page';
import { proposeReferences } from '../../../src/runs/training/reference';
import { recallChoices, rememberChoices } from '../../../src/store/choices';
import { saveResult } from '../../../src/store/results';
import { copyModels, editJson, jobOf, score, scratchFolder, write } from '../../support/helpers';
import { loadResults } from '../../support/results';

beforeEach(() => {
  vi.stubEnv('HF_HUB_CACHE', scratchFolder());
});

test.each([
  ['checkpoint-40', 40],
  ['global_step_7', 7],
  ['global_step12_hf', 12],
  ['checkpoint-0', 0],
  ['final', null],
  ['qwen2-7', null],
])('the folder %s is step %s', (name, step) => expect(stepInName(`/runs/${name}`)).toBe(step));

test('a final model belongs to the run that it lies in, and a lone model is its own run', () => {
  const root = scratchFolder();
  for (const name of ['run/checkpoint-5', 'run/final', 'models/lone']) mkdirSync(join(root, name), { recursive: true });
  const runs = ['run/checkpoint-5', 'run/final', 'run', 'models/lone'].map((name) => runOf(join(root, name)));
  expect(runs).toEqual(['run', 'run', 'run', 'models/lone'].map((name) => join(root, name)));
});

describe('proposing the reference', () => {
  function project() {
    const at = copyModels('qwen2', 'gpt2');
    cpSync(at('qwen2/checkpoint-1'), at('work/outputs/run/checkpoint-1'), { recursive: true });
    cpSync(at('qwen2/base'), at('work/weights/start'), { recursive: true });
    return { at, run: at('work/outputs/run'), propose: () => proposeReferences(at('work/outputs/run/checkpoint-1')) };
  }

  test.each([
    ['checkpoint-1/adapter_config.json', { base_model_name_or_path: 'weights/start' }],
    ['config.yaml', 'beta: 0.1\nmodel_name_or_path: "weights/start" # from the project root'],
    ['args.json', { model: '../../weights/start', ref_model: null }],
    ['.hydra/config.yaml', 'actor_rollout_ref:\n  model:\n    path: weights/start\n'],
    ['wandb/latest-run/files/config.yaml', 'model_name_or_path:\n  value: weights/start\n'],
    ['README.md', '---\nbase_model: weights/start\n---\n# Card'],
    ['train.log', "INFO ModelConfig(model_name_or_path='weights/start', dtype=None)"],
    ['slurm-12.out', '+ python train.py --model_name_or_path weights/start --beta 0'],
  ])('from %s', (file, content) => {
    const { at, run, propose } = project();
    write(join(run, file), content);
    expect(propose()).toEqual([
      { name: 'start', path: at('work/weights/start'), source: `named in ${file}`, guess: false },
    ]);
  });

  test('a separate reference comes before the starting model, and the last choice before both', () => {
    const { at, run, propose } = project();
    write(join(run, 'args.json'), { model: 'weights/start', ref_model: 'someone/sft' });
    rememberChoices(run, { reference: { name: 'mine', path: at('qwen2/base') }, sets: [] });
    expect(propose().map(({ name, path }) => [name, path])).toEqual([
      ['mine', at('qwen2/base')],
      ['someone/sft', null],
      ['start', at('work/weights/start')],
    ]);
  });

  test('a base beside the run is a guess; other checkpoints, other families and broken configs give none', () => {
    const { at, run, propose } = project();
    write(join(run, 'config.yaml'), 'model: [unclosed');
    write(join(run, 'args.json'), { model: 'small' });
    cpSync(at('qwen2/base'), at('work/outputs/base'), { recursive: true });
    cpSync(at('qwen2/base'), join(run, 'checkpoint-2'), { recursive: true });
    cpSync(at('gpt2/base'), at('work/outputs/other-base'), { recursive: true });
    expect(propose()).toMatchObject([{ path: at('work/outputs/base'), guess: true }]);
  });

  test("the run's own final model is never proposed", () => {
    const { at, run, propose } = project();
    cpSync(at('qwen2/checkpoint-1'), join(run, 'final'), { recursive: true });
    expect(propose()).toEqual([]);
  });
});

describe('what is stored for a run', () => {
  async function scored(options = {}, at = copyModels('qwen2')) {
    const { results } = await score(jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), at('samples.jsonl'), options));
    return { at, run: at('qwen2'), result: results[0] };
  }

  test('a result comes back whole, infinities too, after its checkpoint is deleted and the run moved', async () => {
    const { at, run, result } = await scored();
    result.sets[0].samples[0].k3 = result.sets[0].samples[0].perToken.k3.max = Infinity;
    saveResult(run, result);
    rmSync(result.path, { recursive: true });
    renameSync(run, at('moved'));
    expect(loadResults(at('moved'))).toEqual({
      setups: [
        [{ ...result, path: at('moved/checkpoint-1'), reference: { ...result.reference, path: at('moved/base') } }],
      ],
      problems: [],
    });
  });

  test('a rescore replaces itself, and another temperature is another setup', async () => {
    const { at, run, result } = await scored();
    for (const each of [result, (await scored({}, at)).result, (await scored({ temperature: 2 }, at)).result])
      saveResult(run, each);
    expect(readdirSync(join(run, '.runlens/kl'))).toHaveLength(2);
    expect(loadResults(run).setups.map((setup) => setup.map(({ temperature }) => temperature))).toEqual([[2], [1]]);
  });

  test("where the run cannot be written, the user's storage takes it", async () => {
    const { run, result } = await scored();
    write(join(run, '.runlens'), 'a file in the way');
    expect(saveResult(run, result).startsWith(process.env.RUNLENS_DATA)).toBe(true);
    expect(loadResults(run).setups).toEqual([[result]]);
  });

  test('a newer or damaged file is reported and left alone, and the rest still open', async () => {
    const { run, result } = await scored();
    const file = saveResult(run, result);
    for (const [name, change] of [
      ['newer', { format: 3 }],
      ['odd', { sets: 3 }],
    ]) {
      cpSync(file, join(file, `../${name}.json`));
      editJson(join(file, `../${name}.json`), change);
    }
    const { setups, problems } = loadResults(run);
    expect(setups).toEqual([[result]]);
    expect(problems).toEqual([
      expect.stringMatching(/newer.json: this file was written by a newer version of RunLens/),
      expect.stringMatching(/odd.json: this saved result is corrupted/),
    ]);
    expect(existsSync(join(file, '../newer.json'))).toBe(true);
  });

  test('choices follow a moved project', () => {
    const root = scratchFolder();
    const choices = (project) => ({
      reference: { name: 'base', path: join(root, project, 'base') },
      sets: [
        { role: 'on-task', file: '/data/math.jsonl' },
        { role: 'off-task', file: null },
      ],
    });
    write(join(root, 'old/run/train.log'), '');
    rememberChoices(join(root, 'old/run'), choices('old'));
    renameSync(join(root, 'old'), join(root, 'new'));
    expect(recallChoices(join(root, 'new/run'))).toEqual(choices('new'));
  });
});

test('NaN and Infinity reach the webview as numbers, and text that looks like them as text', () => {
  const message = { type: 'metrics', view: { source: 'NaN', values: [NaN, Infinity, -Infinity, null] } };
  expect(decodeInView(encodeForView(message))).toEqual(message);
});
