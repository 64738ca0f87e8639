import fc from 'fast-check';
import { copyFileSync, cpSync, readFileSync, renameSync, rmSync, statSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { errorOf } from '../../../src/base/errors';
import { range } from '../../../src/base/lists';
import { openCheckpoint } from '../../../src/checkpoints/checkpoint';
import { NewCheckpoints } from '../../../src/checkpoints/newCheckpoints';
import { Settings } from '../../../src/checkpoints/settings';
import { strided, tiled, tilingOf } from '../../../src/checkpoints/tensors/rearrange';
import { elementCount, entryOf, readFloats, sliceRows } from '../../../src/checkpoints/tensors/tensor';
import { readDistributedCheckpoint } from '../../../src/checkpoints/torch/distributed';
import { fromPrimeRl } from '../../../src/checkpoints/trainers/primeRl';
import { describeModel } from '../../../src/models/describe';
import { loadedTensors } from '../../../src/models/graph/graphWeights';
import { overridesFor, warningsOfBases } from '../../../src/runs/training/overrides';
import { editJson, expectPyTorchValues, FIXTURES, jobOf, runCli, score, write } from '../../support/helpers';
import { copyLayout, LAYOUTS } from '../../support/layouts';
import { editWeights } from '../../support/safetensors';

const SAMPLES = join(LAYOUTS, 'samples.jsonl');
const counting = (shape) => ({ kind: 'memory', shape, values: Float32Array.from(range(0, elementCount(shape))) });
const CHUNKS = join(LAYOUTS, 'dcp-chunks');

describe('the chunks of a torch distributed checkpoint', () => {
  const { tensors, files } = readDistributedCheckpoint(CHUNKS);

  it.each([
    ['rows', [3, 5]],
    ['grid', [5, 7]],
    ['stack', [2, 3, 4, 5]],
    ['experts', [2, 4, 3]],
    ['copies', [4, 2]],
    ['transposed', [3, 4]],
    ['scalar', []],
  ])('make up %s', (name, shape) => {
    expect(tensors.get(name).shape).toEqual(shape);
    expect([...readFloats(tensors.get(name))]).toEqual(range(0, elementCount(shape)));
  });

  it('can be sliced along the leading axes', () => {
    expect([...readFloats(sliceRows(entryOf(entryOf(tensors.get('stack'), 1), 2), 1, 2))]).toEqual(range(105, 115));
  });

  it('stay in their stored type for a GPU, where they are cut along leading axes', () => {
    expect(loadedTensors(tensors.get('rows')).map(({ type }) => type)).toEqual(['BF16', 'BF16', 'BF16']);
    expect(loadedTensors(entryOf(tensors.get('experts'), 1)).map(({ kind }) => kind)).toEqual(['stored', 'stored']);
  });

  it('leave out the optimizer, extra state and bytes', () => {
    expect([...tensors.keys()].filter((name) => /optimizer|extra|loader/.test(name))).toEqual([]);
    expect(tensors.get('integers')).toEqual({ kind: 'other', type: 'I64', shape: [3] });
    expect(files).toHaveLength(5);
  });
});

describe('blocks that tile a tensor', () => {
  /** Each cut halves one block along one axis. */
  const tilings = fc
    .tuple(
      fc.array(fc.integer({ min: 2, max: 5 }), { minLength: 3, maxLength: 3 }),
      fc.array(fc.tuple(fc.nat(), fc.nat(2)), { maxLength: 12 }),
    )
    .map(([shape, cuts]) => {
      const blocks = [{ at: [0, 0, 0], shape }];
      for (const [which, axis] of cuts) {
        const [{ at, shape: sizes }] = blocks.splice(which % blocks.length, 1);
        const half = sizes[axis] >> 1;
        blocks.unshift({ at: at.with(axis, at[axis] + half), shape: sizes.with(axis, sizes[axis] - half) });
        if (half > 0) blocks.push({ at, shape: sizes.with(axis, half) });
      }
      return { shape, blocks };
    });

  it('are joined, however they were cut', () => {
    const property = fc.property(tilings, ({ shape, blocks }) => {
      const [whole, strides] = [counting(shape), [shape[1] * shape[2], shape[2], 1]];
      const cutOut = (block) =>
        strided(whole, block.at[0] * strides[0] + block.at[1] * strides[1] + block.at[2], block.shape, strides);
      expect(readFloats(tiled(tilingOf(blocks, shape), cutOut))).toEqual(whole.values);
    });
    fc.assert(property);
  });

  it('are refused once one is missing or has grown', () => {
    const property = fc.property(tilings, fc.nat(), fc.nat(2), ({ shape, blocks }, which, axis) => {
      const index = which % blocks.length;
      const grown = { ...blocks[index], shape: blocks[index].shape.with(axis, blocks[index].shape[axis] + 1) };
      expect(tilingOf(blocks.toSpliced(index, 1), shape)).toBeUndefined();
      expect(tilingOf(blocks.with(index, grown), shape)).toBeUndefined();
    });
    fc.assert(property);
  });
});

const remove = (part) => (copy) => rmSync(copy.file(part));
const cut = (part, bytes) => (copy) => truncateSync(copy.file(part), statSync(copy.file(part)).size - bytes);
const edit = (part, from, to) => (copy) => {
  const text = readFileSync(copy.file(part), 'latin1');
  const edited = text.replace(from, to);
  expect(edited).not.toBe(text);
  write(copy.file(part), Buffer.from(edited, 'latin1'));
};
const index = (from, to) => edit('/.metadata', from, to);
const ofReference = (change) => (copy) => editJson(join(copy.reference, 'config.json'), change);

// prettier-ignore
it.each([
  ['a missing index', 'dcp/prime-rl', remove('/.metadata'), /\.metadata: this file is missing.*hidden file/, 'incomplete'],
  ['a cut index', 'dcp/prime-rl', cut('/.metadata', 300), /\.metadata: this file is incomplete/, 'incomplete'],
  ['a missing shard', 'dcp/prime-rl', remove('__1_0'), /__1_0\.distcp: this shard is missing/, 'incomplete'],
  ['a cut shard', 'dcp/prime-rl', cut('__1_0', 1), /__1_0\.distcp: this file is incomplete: it has \d+ of \d+ bytes/, 'incomplete'],
  ['a path that leaves the folder', 'dcp/prime-rl', index('__1_0.distcp', '../_0.distcp'), /"\.\.\/_0\.distcp" is not a \.distcp file in this folder/, 'invalid'],
  // The embedding's 67 rows are in chunks of 34 and 33.
  ['a gap', 'dcp/prime-rl', index('K!K\x10', 'K K\x10'), /chunks of .*embed_tokens.* overlap or leave a gap/, 'incomplete'],
  ['an overlap', 'dcp/prime-rl', index('K"K\x10', 'K#K\x10'), /chunks of .*embed_tokens.* overlap or leave a gap/, 'incomplete'],
  ['compressed chunks', 'dcp/prime-rl', index('\x8c\x06length', '\x8c\x15transform_descriptors]\x8c\x0dstream.zstd/1a\x8c\x06length'), /extension stream\.zstd\/1.*dcp_to_torch/, 'invalid'],
  ['another pickle as the index', 'dcp/prime-rl', index('state_dict_metadata', 'state_dict_metadatX'), /not the index of a torch distributed/, 'invalid'],
  ['a chunk that is no archive', 'dcp/nemo-rl', edit('__0_0', 'PK\x03\x04', 'XXXX'), /__0_0\.distcp: .*ZIP directory is corrupted/, 'incomplete'],
  ['a chunk of another shape', 'dcp/prime-rl', edit('__0_0', 'K"K\x10', 'K!K\x10'), /a chunk of .* does not have the shape listed in the index/, 'incomplete'],
  ["LoRA without prime-rl's settings", 'dcp/prime-rl-experts', (copy) => editJson(copy.file('trainer.json'), { model: {} }), /trainer\.json: .*model\.lora\.alpha/, 'invalid'],
  ["LoRA without PEFT's settings", 'dcp/accelerate-lora', remove('adapter_config'), /no adapter_config\.json that specifies their lora_alpha/, 'invalid'],
  ["a family whose torchtitan names are not known", 'dcp/torchtitan-0.2-llama', ofReference({ model_type: 'mistral' }), /not for mistral.*convert_to_hf/, 'invalid'],
  ['an unknown name of torchtitan', 'dcp/torchtitan-0.2-llama', index(/ffn_norm/g, 'new_norm'), /torchtitan tensor layers\.0\.new_norm\.weight/, 'invalid'],
  ["a missing rank of accelerate", 'dcp/accelerate-by-rank', remove('rank1'), /shards of .* do not add up to the full tensor/, 'incomplete'],
  ['missing safetensors in the middle', 'dcp/nemo-rl-safetensors', remove('shard-00001'), /leave a gap, which happens when a shard is missing/, 'incomplete'],
  ['missing safetensors at the end', 'dcp/nemo-rl-safetensors', (copy) => ['shard-00002', 'shard-00003', 'shard-00004'].forEach((part) => remove(part)(copy)), /last ranks' shards are missing/, 'incomplete'],
  ['safetensors of two saves', 'dcp/nemo-rl-safetensors', (copy) => copyFileSync(copy.file('shard-00004'), copy.file('shard-00004').replace('shard-00004', 'shard-00005')), /also in another shard/, 'incomplete'],
  ['safetensors with no offsets', 'dcp/nemo-rl-safetensors', edit('shard-00002', 'DCP_SHARDING', 'DCP_SHARDINX'), /shard-00002.*does not record the offset/, 'incomplete'],
  ["the frozen base of verl's Megatron LoRA", 'verl/megatron', (copy) => editJson(copy.file('ckpt_contents'), { backend: { peft: true } }), /trained a LoRA adapter/, 'invalid'],
])('refuses %s', (_, name, damage, message, code) => {
  const copy = copyLayout(name);
  damage(copy);
  const error = errorOf(() => {
    const checkpoint = openCheckpoint(copy.folder, copy.reference);
    describeModel(checkpoint);
    for (const tensor of checkpoint.tensors.values()) readFloats(tensor);
  });
  expect(error?.message).toMatch(message);
  expect(error.code).toBe(code);
});

describe('a run of distributed checkpoints', () => {
  it("is listed and scored by prime-rl's output folder, against the model that its config names", async () => {
    const { root, expected } = copyLayout('dcp/prime-rl');
    const output = join(root, 'dcp/prime-rl');
    const { runs } = JSON.parse((await runCli(['ls', root, '--format', 'json'])).stdout);
    expect(runs.map(({ name, checkpoints }) => [name, checkpoints])).toEqual([['prime-rl', [3]]]);
    const { stdout } = await runCli(['kl', output, '--on-task', SAMPLES, '--device', 'cpu', '--format', 'json']);
    const [{ step, sets }] = JSON.parse(stdout).checkpoints;
    expect(step).toBe(3);
    expect(sets[0].samples[0].kl).toBeCloseTo(expected[0].kl, 4);
  });

  it('is watched until the index is written', () => {
    const copy = copyLayout('dcp/prime-rl');
    const file = copy.file('/.metadata');
    renameSync(file, `${file}.tmp`);
    const watched = new NewCheckpoints(dirname(copy.folder));
    expect([watched.look(), watched.look(), watched.look()]).toEqual([[], [], []]);
    renameSync(`${file}.tmp`, file);
    expect([watched.look(), watched.look(), watched.look()]).toEqual([[], [copy.folder], []]);
  });

  it.each([
    ['dcp/prime-rl', 'dcp/prime-rl/configs/trainer.json', { model: { name: 'bases/qwen2' } }],
    ['verl/lora-only', 'verl/lora-only/config.json', { actor_rollout_ref: { model: { path: 'bases/qwen2' } } }],
  ])('completes %s from the model that it started from, and not from another reference', async (name, file, config) => {
    const { root, folder, reference, expected } = copyLayout(name);
    expect(warningsOfBases([folder], reference)).toHaveLength(name === 'verl/lora-only' ? 1 : 0);
    write(join(root, file), JSON.stringify(config));
    const other = join(root, 'other');
    cpSync(reference, other, { recursive: true });
    editJson(join(other, 'config.json'), { rope_parameters: { rope_type: 'default', rope_theta: 3 } });
    editWeights(other, (tensors) => tensors['model.norm.weight'].bytes.fill(63));
    expect(warningsOfBases([folder], other)).toEqual([]);
    expect(overridesFor([folder], reference)).toBeUndefined();
    const { checkpoints } = overridesFor([folder], other);
    expect(checkpoints).toEqual({ start: reference });
    const [lent, own] = [openCheckpoint(folder, other, checkpoints), openCheckpoint(folder, reference)];
    expect(lent.stamp).toBe(own.stamp);
    expectPyTorchValues(
      (await score(jobOf(folder, reference, SAMPLES, { overrides: { checkpoints } }))).samples,
      expected,
    );
  });

  it('takes the config of a quantized reference without its quantization', () => {
    const { folder, reference } = copyLayout('dcp/nemo-rl');
    editJson(join(reference, 'config.json'), { quantization_config: { quant_method: 'awq' } });
    expect(describeModel(openCheckpoint(folder, reference)).decoder.layers).toHaveLength(2);
  });

  it("uses NeMo-RL's own tokenizer", async () => {
    const { folder, reference } = copyLayout('dcp/nemo-rl');
    const vocab = Object.fromEntries([...'abc'].map((letter, id) => [letter, id]));
    const tokenizer = JSON.parse(readFileSync(join(FIXTURES, 'models/tokenizer/tokenizer.json'), 'utf8'));
    const small = {
      ...tokenizer,
      added_tokens: [],
      post_processor: null,
      model: { ...tokenizer.model, vocab, merges: [] },
    };
    write(join(folder, 'policy/tokenizer/tokenizer.json'), JSON.stringify(small));
    const set = write(join(folder, 'set.jsonl'), '{"prompt": "ab", "response": "cab"}');
    expect((await score(jobOf(folder, reference, set))).samples[0].tokens).toBe(3);
  });
});

describe("prime-rl's own mixtures", () => {
  const renamed = (family, shapes) => {
    const tensors = new Map(Object.entries(shapes).map(([name, shape]) => [`model.layers.0.${name}`, counting(shape)]));
    return [...fromPrimeRl({ folder: '', settings: new Settings('', { model_type: family }), tensors }).keys()];
  };

  it.each([
    ['glm4_moe', 'mlp.expert_bias', 'model.layers.0.mlp.gate.e_score_correction_bias'],
    ['glm4_moe', 'mlp.shared_expert.w3', 'model.layers.0.mlp.shared_experts.up_proj.weight'],
    ['qwen3_5_moe', 'shared_expert.w2.weight', 'model.layers.0.mlp.shared_expert.down_proj.weight'],
    ['qwen3_5_moe', 'shared_expert_gate.weight', 'model.layers.0.mlp.shared_expert_gate.weight'],
    ['gpt_oss', 'mlp.router.weight', 'model.layers.0.mlp.router.weight'],
    ['nemotron_h', 'mamba.in_proj.weight', 'backbone.layers.0.mixer.in_proj.weight'],
  ])('get the names of transformers: %s %s', (family, saved, name) => {
    expect(renamed(family, { [saved]: [2, 2] })).toEqual([name]);
  });

  it('are refused with a routing bias that the family lacks', () => {
    expect(() => renamed('qwen3_moe', { 'mlp.expert_bias': [3] })).toThrow(/changes which experts are chosen/);
  });
});

it('leaves out a checkpoint whose damage shows only when a chunk is opened, and scores the others', async () => {
  const copy = copyLayout('dcp/nemo-rl');
  const [earlier, later] = ['step_1', 'step_5'].map((name) => join(dirname(copy.folder), name));
  cpSync(copy.folder, earlier, { recursive: true });
  for (const shard of range(0, 4)) edit(`step_1/policy/weights/__${shard}_0`, /data\.pkl/g, 'data.xxx')(copy);
  cpSync(earlier, later, { recursive: true });
  const { results, events, samples } = await score(jobOf([earlier, copy.folder, later], copy.reference, SAMPLES));
  expect(results.map(({ step }) => step)).toEqual([3]);
  expect(events.filter(({ type }) => type === 'failure')).toHaveLength(2);
  expectPyTorchValues(samples, copy.expected);
});
