import { appendFileSync, cpSync, readFileSync, rmSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { openCheckpoint, requireUnchanged } from '../../../src/checkpoints/checkpoint';
import { isModelFolder, stepOf } from '../../../src/checkpoints/layout';
import { locateTypedModel } from '../../../src/checkpoints/locate';
import { checkpointsIn, runOf } from '../../../src/checkpoints/runFolder';
import { encodeModel } from '../../../src/models/graph/onnx';
import { findRuns } from '../../../src/runs/discovery/findRuns';
import { proposeReferences } from '../../../src/runs/training/reference';
import { editJson, scratchFolder, write } from '../../support/helpers';
import { copyLayout, LAYOUT_CASES, LAYOUTS } from '../../support/layouts';

const firstProposal = (checkpoint) => proposeReferences(checkpoint)[0];

test('every layout is known as a model by its file names', () => {
  expect(LAYOUT_CASES.filter(({ checkpoint }) => !isModelFolder(join(LAYOUTS, checkpoint)))).toEqual([]);
});

test("verl's actor stands for its step, and brings its own config and tokenizer", () => {
  const step = join(LAYOUTS, 'fsdp/fsdp2-lora/global_step_7');
  const baseFolder = join(step, 'actor/huggingface');
  expect(['', 'actor', 'actor/lora_adapter', 'critic', 'other'].map((part) => stepOf(join(step, part)))).toEqual([
    7,
    7,
    7,
    7,
    null,
  ]);
  expect(openCheckpoint(join(step, 'actor'))).toMatchObject({
    folder: step,
    baseFolder,
    stamp: openCheckpoint(step).stamp,
  });
  expect(runOf(join(step, 'actor'))).toBe(join(step, '..'));
  expect(openCheckpoint(join(step, 'actor/lora_adapter')).baseFolder).toBe(baseFolder);
});

test("the Hugging Face Trainer's DeepSpeed folder is found within its checkpoint", () => {
  const { root, folder, reference } = copyLayout('zero/stage-3');
  const checkpoint = join(root, 'run/checkpoint-4');
  cpSync(folder, join(checkpoint, 'global_step4'), { recursive: true });
  cpSync(join(reference, 'config.json'), join(checkpoint, 'config.json'));
  for (const path of [checkpoint, join(checkpoint, 'global_step4')])
    expect(openCheckpoint(path)).toMatchObject({ folder: checkpoint, baseFolder: checkpoint });
  expect(checkpointsIn(checkpoint)).toEqual([]);
});

test.each([
  ['fsdp/hybrid', 'rank_3'],
  ['zero/stage-3', 'rank_2_mp_rank_00_optim'],
  ['torch/sharded', '00002-of'],
  ['paddle/unified-lora', '00001-of'],
  ['quantized/fp4', 'model.safetensors'],
])('saving over a file of %s changes its stamp and stops a job', (name, part) => {
  const { folder, file } = copyLayout(name);
  const before = openCheckpoint(folder);
  expect(openCheckpoint(folder).stamp).toBe(before.stamp);
  utimesSync(file(part), 1, 1);
  expect(openCheckpoint(folder).stamp).not.toBe(before.stamp);
  expect(() => requireUnchanged(before)).toThrow(/changed while the job was running/);
});

test("a run is listed for the policy's steps, and none for the critic's", async () => {
  const root = scratchFolder();
  const steps = [
    'verl/global_step_5/actor',
    'orl/_actor/global_step5',
    'orl/_critic/global_step5',
    'pd/policy/checkpoint-5',
    'pd/value/checkpoint-5',
  ];
  for (const step of steps) write(join(root, step, 'weights'), '');
  const { runs } = await findRuns([root]);
  expect(runs.map(({ path }) => relative(root, path)).sort()).toEqual([
    join('orl', '_actor'),
    join('pd', 'policy'),
    'verl',
  ]);
});

describe('the default reference', () => {
  test.each([
    ['fsdp/fsdp2-lora', ''],
    ['fsdp/fsdp2-lora', 'actor'],
    ['zero/stage-3-lora', ''],
    ['paddle/lora', ''],
    ['quantized/qlora', ''],
  ])("of %s/%s is its adapter's base", (name, part) => {
    const { folder, reference } = copyLayout(name);
    expect(firstProposal(join(folder, part))).toMatchObject({ path: reference, guess: false });
  });

  test('of a verl run is in the latest Hydra launch that saved there', () => {
    const { root, folder, reference } = copyLayout('fsdp/fsdp1');
    const step = join(root, 'checkpoints/maths/grpo/global_step_7');
    cpSync(folder, step, { recursive: true });
    const launch = (time, experiment, model) =>
      write(
        join(root, 'outputs/2026-01-02', time, '.hydra/config.yaml'),
        `actor_rollout_ref: {model: {path: ${model}}}\ntrainer:\n  project_name: maths\n  experiment_name: ${experiment}\n` +
          '  default_local_dir: checkpoints/${trainer.project_name}/${trainer.experiment_name}\n',
      );
    launch('09-00-00', 'grpo', 'someone/typo');
    launch('10-00-00', 'grpo', 'bases/qwen2');
    launch('11-00-00', 'grpo-2', 'someone/other');
    expect(proposeReferences(join(step, 'actor'))).toMatchObject([{ path: reference, guess: false }]);
  });

  test('of an OpenRLHF run is in the log beside its _actor', () => {
    const { root, folder, reference } = copyLayout('zero/stage-2');
    write(join(root, 'zero/stage-2/train.log'), '+ train_ppo_ray --pretrain bases/qwen2 --zero_stage 2');
    expect(firstProposal(folder)).toMatchObject({ path: reference, guess: false });
  });

  test("is this machine's copy of a snapshot in another machine's cache", () => {
    const { root, folder, reference } = copyLayout('adapters/dora');
    const snapshot = 'hub/models--team--base/snapshots/abc';
    cpSync(reference, join(root, snapshot), { recursive: true });
    editJson(join(folder, 'adapter_config.json'), { base_model_name_or_path: `/cluster/${snapshot}` });
    vi.stubEnv('HF_HUB_CACHE', join(root, 'hub'));
    try {
      expect(firstProposal(folder)).toMatchObject({ name: 'team/base', path: join(root, snapshot) });
      expect(openCheckpoint(folder).baseFolder).toBe(join(root, snapshot));
    } finally {
      vi.unstubAllEnvs();
    }
  });
});

describe("a user's ONNX export", () => {
  function exported(name, location = 'weights.data') {
    const folder = join(scratchFolder(), 'checkpoint-3');
    const initializers = [{ name: 'w', type: 'F32', shape: [1], data: { location, offset: 0, length: 4 } }];
    const file = write(join(folder, name), encodeModel({ nodes: [], initializers, inputs: [], outputs: [] }));
    return { folder, file, data: write(join(file, '../weights.data'), 'abcd') };
  }

  test.each(['model.onnx', 'onnx/model.onnx', 'decoder_model.onnx', 'mine.onnx'])('is found as %s', (name) => {
    const { folder, file } = exported(name);
    write(join(folder, 'config.json'), { vocab_size: 9 });
    for (const path of [folder, file]) {
      expect(openCheckpoint(path)).toMatchObject({ onnxFile: file, config: { vocab_size: 9 }, tensors: new Map() });
      expect(stepOf(path)).toBe(3);
    }
  });

  test('can be named by its file as the reference', () => {
    const { folder, file } = exported('mine.onnx');
    expect(locateTypedModel('mine.onnx', folder)).toEqual({ name: 'mine.onnx', path: file });
  });

  test('has a stamp that covers its external data, which must be beside it', () => {
    const { folder, data } = exported('model.onnx');
    const before = openCheckpoint(folder).stamp;
    appendFileSync(data, 'e');
    expect(openCheckpoint(folder).stamp).not.toBe(before);
    rmSync(data);
    expect(() => openCheckpoint(folder)).toThrow(/weights.data: this file, .* is missing/);
    expect(() => openCheckpoint(exported('model.onnx', '../weights.data').folder)).toThrow(/outside its folder/);
  });

  test('gives way to weights that can be read', () => {
    const { folder } = copyLayout('torch/single');
    write(join(folder, 'model.onnx'), readFileSync(exported('model.onnx').file));
    expect(openCheckpoint(folder).onnxFile).toBeUndefined();
  });
});
