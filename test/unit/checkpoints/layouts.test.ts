import fc from 'fast-check';
import { cpSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openCheckpoint, sameWeights } from '../../../src/checkpoints/checkpoint';
import { readFloats, readRange } from '../../../src/checkpoints/tensors/tensor';
import { describeModel } from '../../../src/models/describe';
import { proposeReferences } from '../../../src/runs/training/reference';
import { editJson, expectPyTorchValues, jobOf, readJson, score, write } from '../../support/helpers';
import { copyLayout, LAYOUT_CASES, LAYOUT_GROUPS, LAYOUTS } from '../../support/layouts';
import { editWeights } from '../../support/safetensors';

test.each(LAYOUT_CASES)('$checkpoint agrees with PyTorch', async ({ checkpoint, reference, samples }) => {
  const scored = await score(
    jobOf(join(LAYOUTS, checkpoint), join(LAYOUTS, reference), join(LAYOUTS, 'samples.jsonl')),
  );
  expectPyTorchValues(scored.samples, samples);
  expect(scored.warnings).toEqual([]);
});

test('every fixture has its values', () => {
  const folders = LAYOUT_GROUPS.flatMap((group) =>
    readdirSync(join(LAYOUTS, group)).flatMap((name) => (/\.(json|bin)$/.test(name) ? [] : [`${group}/${name}`])),
  );
  expect(LAYOUT_CASES.map(({ checkpoint }) => checkpoint.split('/', 2).join('/')).sort()).toEqual(folders.sort());
});

const renameWeights = (rename) => (tensors) => {
  for (const [name, tensor] of Object.entries(tensors)) {
    delete tensors[name];
    tensors[rename(name)] = tensor;
  }
};

/** As transformers 5 keeps them: one tensor for all of a layer's experts. */
function fuseExperts(tensors) {
  const fused = { gate_up_proj: ['gate_proj', 'up_proj'], down_proj: ['down_proj'] };
  for (const [parameter, projections] of Object.entries(fused)) {
    const names = [0, 1, 2].flatMap((expert) =>
      projections.map((each) => `model.layers.0.mlp.experts.${expert}.${each}.weight`),
    );
    const { dtype, shape } = tensors[names[0]];
    const bytes = Buffer.concat(names.map((name) => tensors[name].bytes));
    tensors[`model.layers.0.mlp.experts.${parameter}`] = {
      dtype,
      shape: [3, shape[0] * projections.length, shape[1]],
      bytes,
    };
    for (const name of names) delete tensors[name];
  }
}

const ADAPTER = { name: 'adapter_model.safetensors' };
const removeShards = (actor) =>
  readdirSync(actor)
    .filter((name) => name.endsWith('.pt'))
    .forEach((name) => rmSync(join(actor, name)));

test.each([
  [
    'an adapter on fused experts over a base that is fused too',
    'adapters/experts',
    ({ reference }) => editWeights(reference, fuseExperts),
  ],
  [
    'an adapter over a base saved without its body prefix',
    'adapters/tied-embedding',
    ({ reference }) =>
      editWeights(
        reference,
        renameWeights((name) => name.replace('model.', '')),
      ),
  ],
  [
    "an adapter over a base that keeps its tied pair under the head's name",
    'adapters/tied-head',
    ({ reference }) =>
      editWeights(
        reference,
        renameWeights((name) => name.replace('model.embed_tokens', 'lm_head')),
      ),
  ],
  [
    "a multimodal adapter with transformers 4's names over a base with 5's",
    'adapters/multimodal',
    ({ folder, reference }) => {
      editWeights(
        reference,
        renameWeights((name) => `model.${name.replace('language_model.model', 'language_model')}`),
      );
      const older = (name) =>
        name
          .replace('model.language_model', 'language_model.model')
          .replace('model.vision_tower', 'vision_tower.vision_model');
      editWeights(folder, renameWeights(older), ADAPTER);
    },
  ],
  [
    'a compiled adapter',
    'adapters/dora',
    ({ folder }) =>
      editWeights(
        folder,
        renameWeights((name) => `_orig_mod.${name}`),
        ADAPTER,
      ),
  ],
  [
    "an adapter with Unsloth's marks",
    'quantized/qlora',
    ({ folder }) =>
      editJson(join(folder, 'adapter_config.json'), { revision: 'unsloth', auto_mapping: { unsloth_fixed: true } }),
  ],
  [
    "verl's adapter once its shards are deleted",
    'fsdp/fsdp2-lora',
    ({ folder }) => removeShards(join(folder, 'actor')),
  ],
  [
    "verl's shards with lora_train_meta.json for a config",
    'fsdp/fsdp2-lora',
    ({ folder }) => {
      rmSync(join(folder, 'actor/lora_adapter'), { recursive: true });
      write(join(folder, 'actor/lora_train_meta.json'), { r: 3, lora_alpha: 5, task_type: 'CAUSAL_LM' });
    },
  ],
  [
    "verl's shards, whose adapter's base was on another machine",
    'fsdp/fsdp2-lora',
    ({ file }) => editJson(file('adapter_config'), { base_model_name_or_path: '/dev/shm/gone' }),
  ],
  [
    "OpenRLHF's shards with no Hugging Face copy",
    'zero/stage-2',
    ({ file }) => rmSync(file('_hf'), { recursive: true }),
  ],
  [
    "SkyRL's name for the actor",
    'fsdp/fsdp1',
    ({ folder }) => renameSync(join(folder, 'actor'), join(folder, 'policy')),
  ],
  [
    "an adapter beside the Trainer's own FSDP state",
    'adapters/dora',
    ({ folder }) => write(join(folder, 'pytorch_model_fsdp.bin'), 'unread'),
  ],
  [
    'a torch file under another name',
    'torch/single',
    ({ folder }) => renameSync(join(folder, 'pytorch_model.bin'), join(folder, 'model.pt')),
  ],
])('%s agrees with PyTorch', async (_, name, change) => {
  const copy = copyLayout(name);
  change(copy);
  expectPyTorchValues((await copy.score()).samples, copy.expected);
});

test('weights keep their values without the names that training wrappers add', async () => {
  const copy = copyLayout('quantized/fp8');
  editWeights(
    copy.folder,
    renameWeights(
      (name) =>
        `module._orig_mod.${name.replace(/layers\.\d\./, '$&_fsdp_wrapped_module._checkpoint_wrapped_module.')}`,
    ),
  );
  expectPyTorchValues((await copy.score()).samples, copy.expected);
});

function expectSameWeights(got, wanted, tolerance = 0) {
  for (const [name, tensor] of wanted.tensors) {
    const values = readFloats(got.tensors.get(name));
    const errors = readFloats(tensor).map(
      (value, index) => Math.abs(value - values[index]) - tolerance * Math.abs(value),
    );
    expect(Math.max(...errors), name).toBeLessThanOrEqual(0);
  }
}

test("ZeRO shards that have no config take the reference's", () => {
  const { root, folder, reference } = copyLayout('zero/stage-3');
  const before = openCheckpoint(folder);
  rmSync(join(root, 'zero/stage-3/global_step4_hf'), { recursive: true });
  const after = openCheckpoint(folder, reference);
  expect(after).toMatchObject({ baseFolder: reference, config: readJson(join(reference, 'config.json')) });
  expectSameWeights(after, before);
  expect(() => openCheckpoint(folder)).toThrow(/config.json: this file is missing.*Copy the base model's/);
});

test("ZeRO stage 2 without its optimizer's files gives the same weights in bfloat16", () => {
  const { folder } = copyLayout('zero/stage-2');
  const exact = openCheckpoint(folder);
  const wanted = {
    tensors: new Map(
      [...exact.tensors].map(([name, tensor]) => [name, { kind: 'memory', values: readFloats(tensor) }]),
    ),
  };
  for (const name of readdirSync(folder).filter((each) => each.includes('optim'))) rmSync(join(folder, name));
  const rounded = openCheckpoint(folder);
  expectSameWeights(rounded, wanted, 2 ** -8);
  expect(rounded.stamp).not.toBe(exact.stamp);
});

test("the output of verl's merger is its adapter when scored, and its base as a reference", () => {
  const { folder, reference } = copyLayout('adapters/patterns');
  const adapted = openCheckpoint(folder);
  cpSync(folder, join(reference, 'lora_adapter'), { recursive: true });
  editJson(join(reference, 'lora_adapter/adapter_config.json'), { base_model_name_or_path: null });
  expect(sameWeights(openCheckpoint(reference, reference), adapted)).toBe(true);
  expect(sameWeights(openCheckpoint(join(reference, 'lora_adapter')), adapted)).toBe(true);
  expect(sameWeights(openCheckpoint(reference), adapted)).toBe(false);
  expect(proposeReferences(reference)[0]).toMatchObject({ path: reference, guess: false });
});

test('an adapter that was never trained is noticed, though it unties the head', async () => {
  const copy = copyLayout('adapters/tied-head');
  editWeights(copy.folder, (tensors) => tensors['base_model.model.lm_head.lora_B.weight'].bytes.fill(0), ADAPTER);
  expect((await copy.score()).warnings).toEqual([expect.stringContaining('identical')]);
});

test('an adapter may bring a larger vocabulary', () => {
  const { folder } = copyLayout('adapters/saved-and-kept-tied');
  const grow = (table) =>
    Object.assign(table, { shape: [68, 16], bytes: Buffer.concat([table.bytes, Buffer.alloc(64)]) });
  editWeights(
    folder,
    (tensors) =>
      Object.values(tensors)
        .filter(({ shape }) => shape[0] === 67)
        .forEach(grow),
    ADAPTER,
  );
  expect(describeModel(openCheckpoint(folder)).decoder.vocabSize).toBe(68);
});

test.each(LAYOUT_CASES)(
  'any stretch of the weights of $checkpoint is that stretch of the whole',
  ({ checkpoint, reference }) => {
    const tensors = [...openCheckpoint(join(LAYOUTS, checkpoint), join(LAYOUTS, reference)).tensors.values()].filter(
      ({ kind }) => kind !== 'other',
    );
    expect(tensors.filter(({ kind }) => kind === 'memory')).toEqual([]);
    const property = fc.property(fc.constantFrom(...tensors), fc.nat(), fc.nat(200), (tensor, from, length) => {
      const whole = readFloats(tensor);
      const start = from % whole.length;
      const wanted = whole.slice(start, start + length);
      expect(readRange(tensor, start, wanted.length)).toEqual(wanted);
    });
    fc.assert(property, { numRuns: 40 });
  },
);
