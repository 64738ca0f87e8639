// Each run is laid out so that the right reference gives PyTorch's stored values, and any other model does not.
import { cpSync, existsSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import {
  copyModels,
  editJson,
  expectClose,
  expectPyTorchValues,
  MODEL_CASES,
  readJson,
  runCli,
  write,
} from '../../support/helpers';
import { hubVariables, startMockHub } from '../../support/mockHub';
import { editWeights } from '../../support/safetensors';

const pyTorch = (name) => MODEL_CASES.find((each) => each.name === name).samples;
const copy = (from, to) => cpSync(from, to, { recursive: true });
const COMMIT = 'abc123'.padEnd(40, '0');

async function kl(at, path, { flags = [], env = {} } = {}) {
  const args = ['kl', at(path), '--on-task', at('samples.jsonl'), '--device', 'cpu', '--format', 'json', ...flags];
  const caches = { HF_HUB_CACHE: at('hub'), MODELSCOPE_CACHE: at('modelscope') };
  const ended = await runCli(args, { env: { ...caches, ...env } });
  const checkpoints = ended.status === 0 ? JSON.parse(ended.stdout).checkpoints : [];
  return { ...ended, checkpoints, samples: checkpoints.at(-1)?.sets[0].samples };
}

async function expectScored(at, path, name, options) {
  const scored = await kl(at, path, options);
  expect(scored.status, scored.stderr).toBe(0);
  expectPyTorchValues(scored.samples, pyTorch(name));
  return scored;
}

/** A project whose run holds the Llama checkpoint. `other` is a model of the same shape that is not its reference. */
function project(checkpoint = 'out/checkpoint-1') {
  const at = copyModels('llama', 'llama-lora');
  copy(at('llama/checkpoint-1'), at(checkpoint));
  copy(at('llama/checkpoint-1'), at('other'));
  return at;
}

function cacheModel(at, id, ref, commit, from) {
  const folder = `hub/models--${id.replace('/', '--')}`;
  write(at(`${folder}/refs/${ref}`), commit);
  copy(at(from), at(`${folder}/snapshots/${commit}`));
}

describe("TRL's saved reference adapter", () => {
  /** The policy is the bare base and the reference is the adapter, so PyTorch's two directions change places. */
  function run() {
    const at = copyModels('llama', 'llama-lora');
    for (const step of [1, 2]) {
      copy(at('llama-lora/checkpoint-1'), at(`out/checkpoint-${step}`));
      copy(at('llama-lora/checkpoint-1'), at(`out/checkpoint-${step}/ref`));
      const emptied = (tensors) =>
        Object.keys(tensors).forEach((name) => name.includes('lora_B') && tensors[name].bytes.fill(0));
      editWeights(at(`out/checkpoint-${step}`), emptied, { name: 'adapter_model.safetensors' });
    }
    return at;
  }

  test('outranks the base, and stays the one reference while old checkpoints are deleted', async () => {
    const at = run();
    const first = await kl(at, 'out/checkpoint-1');
    expect(first.stderr).toContain('saved with the checkpoint');
    pyTorch('llama-lora').forEach((wanted, index) => {
      expectClose(first.samples[index].kl, wanted.reverseKl, 5e-5);
      expectClose(first.samples[index].reverseKl, wanted.kl, 5e-5);
    });

    rmSync(at('out/checkpoint-1'), { recursive: true });
    const { checkpoints } = await kl(at, 'out');
    expect(checkpoints.map(({ step }) => step)).toEqual([1, 2]);
    expect(checkpoints[1].setup).toBe(first.checkpoints[0].setup);
    expect(readdirSync(at('out/.runlens/reference'))).toHaveLength(1);
  });

  test('gives way to --ref', async () => {
    const at = run();
    const { samples } = await kl(at, 'out', { flags: ['--ref', at('llama/base')] });
    expect(Math.max(...samples.map(({ kl }) => Math.abs(kl)))).toBeLessThan(1e-9);
    expect(existsSync(at('out/.runlens/reference'))).toBe(false);
  });
});

describe.concurrent('the reference is found', () => {
  const [right, wrong] = ['llama/base', 'other'];
  const CONFIGS = {
    "SkyRL's separate reference": [
      'out/config.yaml',
      `trainer:\n  policy: {model: {path: ${wrong}}}\n  ref: {model: {path: ${right}}}\n`,
    ],
    "SkyRL's default, which points at the policy's": [
      'out/config.yaml',
      `trainer:\n  policy: {model: {path: ${right}}}\n  ref:\n    model:\n      path: \${trainer.policy.model.path}\n`,
    ],
    "verl's separate reference": [
      'out/.hydra/config.yaml',
      `actor_rollout_ref:\n  model: {path: ${wrong}}\n  ref: {model: {path: ${right}}}\n`,
    ],
    "verl's teacher": [
      'out/.hydra/config.yaml',
      `actor_rollout_ref: {model: {path: ${wrong}}}\ndistillation:\n  enabled: true\n  teacher_models: {teacher_model: {model_path: ${right}}}\n`,
    ],
    "verl's policy where its teacher is switched off": [
      'out/.hydra/config.yaml',
      `actor_rollout_ref: {model: {path: ${right}}}\ndistillation:\n  enabled: false\n  teacher_models: {teacher_model: {model_path: ${wrong}}}\n`,
    ],
    "TRL's teacher": ['out/config.yaml', `model_name_or_path: ${wrong}\nteacher_model_name_or_path: ${right}\n`],
    "NeMo-RL's config in the checkpoint": ['out/checkpoint-1/config.yaml', `policy:\n  model_name: ${right}\n`],
    "NeMo-RL's teacher": [
      'out/checkpoint-1/config.yaml',
      `policy: {model_name: ${wrong}}\nteacher: {model_name: ${right}}\n`,
    ],
    "ms-swift's model_dir": ['out/args.json', { model: 'Qwen/Absent', model_dir: right, ref_model: null }],
    "ms-swift's ref_model": ['out/args.json', { model: 'Qwen/Absent', model_dir: wrong, ref_model: right }],
    "prime-rl's configs": ['out/configs/trainer.toml', `[model]\nname = "${right}"\n`],
    'a model card, whose own name is the run': ['out/README.md', `---\nmodel_name: other\nbase_model: ${right}\n---\n`],
  };
  test.each(Object.entries(CONFIGS))('from %s', async (_, [file, content]) => {
    const at = project();
    write(at(file), content);
    const { stderr, checkpoints } = await expectScored(at, 'out', 'llama');
    const source = `named in ${file.slice('out/'.length)}`;
    expect(stderr).toContain(`(${source})`);
    expect(checkpoints[0].reference).toMatchObject({ source, guess: false });
  });

  test('in the ModelScope cache, when model_dir is that of another machine', async () => {
    const at = project();
    write(at('out/args.json'), {
      model: 'Org/Tiny-0.5B',
      model_dir: '/home/x/.cache/modelscope/hub/models/Org/Tiny-0___5B',
    });
    copy(at('llama/base'), at('modelscope/models/Org/Tiny-0___5B'));
    await expectScored(at, 'out', 'llama');
  });

  test('in an attached log, and no longer in a detached one', async () => {
    const at = project();
    const log = (file, model) =>
      write(at(file), `Loading with model_name_or_path=${model}\nstep:1 - critic/score/mean:0.5\n`);
    const flags = ['--detach-log', log('out/old.log', 'other'), '--log', log('elsewhere/new.log', 'llama/base')];
    await expectScored(at, 'out', 'llama', { flags });
  });

  test('after the project has moved', async () => {
    const at = project();
    write(at('out/config.yaml'), 'model_name_or_path: /scratch/project/llama/base\n');
    await expectScored(at, 'out', 'llama');
  });

  test("but the run's own final model is never taken for it", async () => {
    const at = project();
    copy(at('other'), at('out'));
    write(at('out/config.yaml'), 'model_name: out\n');
    expect((await kl(at, 'out/checkpoint-1')).stderr).not.toContain(`Reference: ${at('out')} `);
  });
});

test("a separate reference that is not on this machine is refused, and the policy's start is not taken instead", async () => {
  const at = project();
  write(
    at('out/config.yaml'),
    'trainer:\n  policy: {model: {path: other}}\n  ref: {model: {path: /nfs/lost/sft-v2}}\n',
  );
  const { status, stderr } = await kl(at, 'out');
  expect(status).toBe(2);
  expect(stderr).toMatch(
    /\/nfs\/lost\/sft-v2: the trainer used this model as the reference \(named in config.yaml\).*Copy it/,
  );
});

describe.concurrent('a pinned revision', () => {
  function pinned(revision) {
    const at = project();
    write(at('out/config.yaml'), `model_name_or_path: org/tiny\nmodel_revision: ${revision}\n`);
    cacheModel(at, 'org/tiny', 'main', 'f'.repeat(40), 'other');
    return at;
  }

  test.each(['step100', COMMIT])('is taken from the cache by %s', async (revision) => {
    const at = pinned(revision);
    cacheModel(at, 'org/tiny', 'step100', COMMIT, 'llama/base');
    await expectScored(at, 'out', 'llama');
  });

  test('is never replaced by main, and can be downloaded', async () => {
    const at = pinned('step100');
    expect(await kl(at, 'out')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('org/tiny@step100: this model is not a folder'),
    });
    const hub = await startMockHub('org/tiny', at('llama/base'), 'step100');
    try {
      await expectScored(at, 'out', 'llama', {
        flags: ['--download'],
        env: { ...hubVariables(hub.url, at('home')), HF_HUB_CACHE: at('hub') },
      });
    } finally {
      hub.stop();
    }
    await expectScored(at, 'out', 'llama');
  });

  test("is also an adapter's base", async () => {
    const at = pinned('step100');
    cacheModel(at, 'org/tiny', 'step100', COMMIT, 'llama/base');
    rmSync(at('out/checkpoint-1'), { recursive: true });
    copy(at('llama-lora/checkpoint-1'), at('out/checkpoint-1'));
    editJson(at('out/checkpoint-1/adapter_config.json'), { base_model_name_or_path: 'org/tiny' });
    await expectScored(at, 'out', 'llama-lora');
  });
});

describe.concurrent('config overrides', () => {
  const YARN = '{type: yarn, factor: 4.0, original_max_position_embeddings: 128}';

  /** The base is saved without YaRN, in the form of transformers 4 or 5. */
  function run(rope = { rope_parameters: { rope_type: 'default', rope_theta: 1000 } }) {
    const at = copyModels('yarn');
    renameSync(at('yarn/checkpoint-1'), at('global_step_1'));
    copy(at('global_step_1'), at('out/global_step_1/actor/huggingface'));
    editJson(at('yarn/base/config.json'), { rope_parameters: undefined, ...rope });
    return at;
  }
  const verl = (model) => `actor_rollout_ref:\n  model:\n    path: yarn/base\n    ${model}\n`;

  test.each([
    ['5', undefined],
    ['4', { rope_theta: 1000, rope_scaling: null }],
  ])('of verl reach a reference that transformers %s saved', async (_, rope) => {
    const at = run(rope);
    write(at('out/.hydra/config.yaml'), verl(`override_config: {attention_dropout: 0.0, rope_scaling: ${YARN}}`));
    const { stderr, checkpoints } = await expectScored(at, 'out', 'yarn');
    expect(stderr).not.toContain('warning');
    expect(checkpoints[0].overrides.reference.config).toEqual({
      rope_scaling: { type: 'yarn', factor: 4, original_max_position_embeddings: 128 },
    });
  });

  test('that are not on record get a warning, and their result is not reused once they are', async () => {
    const at = run();
    write(at('out/.hydra/config.yaml'), verl('override_config: {}'));
    const { stderr, samples } = await kl(at, 'out');
    expect(stderr).toMatch(/warning: .*the same shape, but their configs differ in the RoPE settings/);
    expect(Math.abs(samples[3].kl / pyTorch('yarn')[3].kl - 1)).toBeGreaterThan(0.01);
    write(at('out/.hydra/config.yaml'), verl(`override_config: {rope_scaling: ${YARN}}`));
    await expectScored(at, 'out', 'yarn');
  });

  test.each([
    ["the norms' epsilon", 'llama', { rms_norm_eps: 1e-5 }],
    ['the attention window', 'qwen2-window', { sliding_window: 3 }],
  ])('a difference in %s gets a warning', async (setting, family, change) => {
    const at = copyModels(family);
    editJson(at(`${family}/base/config.json`), change);
    const { stderr } = await kl(at, `${family}/checkpoint-1`, { flags: ['--ref', at(`${family}/base`)] });
    expect(stderr).toContain(`their configs differ in ${setting}.`);
  });
});

test('an adapter that verl continued keeps its own scaling', async () => {
  const at = copyModels('llama', 'llama-lora');
  const saved = at('out/global_step_1/actor/lora_adapter');
  copy(at('llama-lora/checkpoint-1'), saved);
  expect(readJson(join(saved, 'adapter_config.json'))).toMatchObject({ use_rslora: true, lora_alpha: 6 });
  editJson(join(saved, 'adapter_config.json'), { use_rslora: false, lora_alpha: 16 });
  const model = '{path: llama/base, lora_rank: 4, lora_alpha: 16, lora_adapter_path: llama-lora/checkpoint-1}';
  write(at('out/.hydra/config.yaml'), `actor_rollout_ref:\n  model: ${model}\n`);
  await expectScored(at, 'out', 'llama-lora');
});
