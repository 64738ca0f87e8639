import fc from 'fast-check';
import { rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { openCheckpoint } from '../../../src/checkpoints/checkpoint';
import { readSafetensors } from '../../../src/checkpoints/formats/safetensors';
import { withSession } from '../../../src/engine/devices/runtime';
import { unbranchedSpans } from '../../../src/engine/forward/chunks';
import { finalStates } from '../../../src/engine/forward/forward';
import { buildTokenTree } from '../../../src/engine/forward/tokenTree';
import { openModels } from '../../../src/engine/openModels';
import { bodyWork } from '../../../src/engine/work';
import { describeModel } from '../../../src/models/describe';
import { Graph } from '../../../src/models/graph/graph';
import {
  ADAPTER_CASES,
  copyAdapted,
  copyFamily,
  EXPORT_CASES,
  FAMILY_CASES,
  familyCase,
  SAMPLES,
} from '../../support/families';
import {
  editJson,
  expectClose,
  expectPyTorchValues,
  jobOf,
  score,
  scratchFolder,
  WHOLE,
  write,
} from '../../support/helpers';
import { editWeights, encodeSafetensors, floats } from '../../support/safetensors';

const configOf = (folder) => join(folder, 'config.json');

async function expectRefusal(job, message) {
  const error = await score(job).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(error.message).toContain(job.checkpoints[0]);
}

test.each(FAMILY_CASES)('$name agrees with PyTorch', async ({ name, samples, warns }) => {
  const scored = await score(copyFamily(name).job);
  expectPyTorchValues(scored.samples, samples);
  expect(scored.warnings).toEqual(warns ? Array(2).fill(expect.stringContaining(warns)) : []);
});

test.each(FAMILY_CASES.filter((each) => each.version4Config))(
  '$name, with its config as transformers 4 writes it',
  async ({ name, samples, version4Config }) => {
    const { base, job } = copyFamily(name);
    write(configOf(base), version4Config);
    const scored = await score(job);
    expectPyTorchValues(scored.samples, samples);
    expect(scored.warnings).toEqual([]);
  },
);

test.each(ADAPTER_CASES)('$family with the adapter $name agrees with PEFT', async ({ family, name, samples }) => {
  const scored = await score(copyAdapted(family, name).job);
  expectPyTorchValues(scored.samples, samples);
  expect(scored.warnings).toEqual([]);
});

const inText = (change) => (all) => ({ ...all, text_config: { ...all.text_config, ...change } });
const without = (values, ...keys) => Object.fromEntries(Object.entries(values).filter(([key]) => !keys.includes(key)));
const renamed = (from, to) => (tensors) => {
  for (const name of Object.keys(tensors).filter((each) => from.test(each))) {
    tensors[name.replace(from, to)] = tensors[name];
    delete tensors[name];
  }
};

test.each([
  [
    'gemma2',
    'without layer types',
    (all) => ({
      ...without(all, 'layer_types', 'tie_word_embeddings'),
      hidden_act: 'gelu_pytorch_tanh',
      cache_implementation: 'hybrid',
      sliding_window_size: 10,
    }),
  ],
  [
    'gemma3',
    'with a pattern for its layer types',
    (all) => ({ ...without(all, 'layer_types'), sliding_window_pattern: 3 }),
  ],
  ['smollm3', 'with only the interval of its plain layers', (all) => without(all, 'layer_types', 'no_rope_layers')],
  [
    'qwen3.5',
    'with an interval and the keys of the makers’ releases',
    (all) => ({
      ...without(all, 'layer_types'),
      full_attention_interval: 2,
      attn_output_gate: true,
      mlp_only_layers: [],
      mtp_num_hidden_layers: 1,
      mamba_ssm_dtype: 'float32',
    }),
  ],
  [
    'phi3-longrope',
    'as its makers first spelled it',
    ({ rope_parameters: { short_factor, long_factor }, ...all }) => ({
      ...all,
      partial_rotary_factor: 0.75,
      rope_scaling: { type: 'su', short_factor, long_factor },
      attention_bias: false,
      auto_map: { AutoModelForCausalLM: 'microsoft/Phi-3-mini-4k-instruct--modeling_phi3.Phi3ForCausalLM' },
    }),
  ],
  [
    'gpt-neox',
    'as Pythia spells it',
    (all) => ({
      ...without(all, 'rope_parameters', 'partial_rotary_factor', 'attention_bias'),
      rotary_pct: 0.5,
      rotary_emb_base: 700,
    }),
  ],
  [
    'nemotron-3-nano',
    'with the first names that transformers 5 had for its layers',
    (all) => ({
      ...without(all, 'hybrid_override_pattern'),
      layers_block_type: ['mamba', 'moe', 'mamba', 'attention', 'moe'],
    }),
  ],
  ['qwen2.5-vl', 'with its text settings at the top', ({ text_config, ...all }) => ({ ...text_config, ...all })],
])('%s %s', async (name, _, respell) => {
  const { base, job } = copyFamily(name);
  editJson(configOf(base), respell);
  const scored = await score(job);
  expectPyTorchValues(scored.samples, familyCase(name).samples);
  expect(scored.warnings).toEqual([]);
});

test('a multimodal Qwen3.5 nested twice over, with its drafting head', async () => {
  const { checkpoint, job } = copyFamily('qwen3.5-multimodal');
  editWeights(checkpoint, (tensors) => {
    renamed(/^model\./, 'model.language_model.')(tensors);
    tensors['mtp.fc.weight'] = floats([1], [1]);
  });
  expectPyTorchValues((await score(job)).samples, familyCase('qwen3.5-multimodal').samples);
});

test.each([
  ['mimo', 'model.mtp_layers.0.input_proj.weight'],
  ['qwen3-next', 'mtp.fc.weight'],
  ['gemma4-e2b', 'model.language_model.layers.3.self_attn.k_proj.weight'],
  ['gemma4-e2b', 'model.audio_tower.output_proj.weight'],
])('%s with the idle weight %s', async (name, weight) => {
  const { base, job } = copyFamily(name);
  editWeights(base, (tensors) => (tensors[weight] = floats([1], [1])));
  expectPyTorchValues((await score(job)).samples, familyCase(name).samples);
});

test('Qwen3-VL-MoE with its experts as they were released, inputs first', async () => {
  const { base, job } = copyFamily('qwen3-vl-moe');
  editWeights(base, (tensors) => {
    for (const [name, { shape, bytes }] of Object.entries(tensors).filter(([each]) => each.includes('.experts.'))) {
      const [count, rows, columns] = shape;
      const turned = Buffer.alloc(bytes.length);
      for (let at = 0; at < count * rows * columns; at++) {
        const [expert, row, column] = [Math.floor(at / rows / columns), Math.floor(at / columns) % rows, at % columns];
        turned.writeUInt16LE(bytes.readUInt16LE(2 * at), 2 * ((expert * columns + column) * rows + row));
      }
      Object.assign(tensors[name], { shape: [count, columns, rows], bytes: turned });
    }
  });
  expectPyTorchValues((await score(job)).samples, familyCase('qwen3-vl-moe').samples);
});

test('OLMo 3 with one RoPE section for all layers is read as it was trained, with a warning', async () => {
  const { base, job } = copyFamily('olmo3');
  editJson(configOf(base), ({ rope_scaling, rope_theta, ...all }) => ({
    ...all,
    rope_parameters: { ...rope_scaling, rope_theta },
  }));
  const { samples, warnings } = await score(job);
  expectPyTorchValues(samples, familyCase('olmo3').samples);
  expect(warnings).toEqual([expect.stringContaining('full-attention layers only')]);
});

test("the warning about attn_factor gives vLLM's amplitude, and following it ends the warning", () => {
  const { base } = copyFamily('r1-0528-qwen3');
  // The makers chose attn_factor to cancel YaRN's own 1 + 0.1 · ln 4.
  expect(describeModel(openCheckpoint(base)).warnings[0]).toContain('"attention_factor": 1 ');
  editJson(configOf(base), (all) => ({ ...all, rope_scaling: { ...all.rope_scaling, attention_factor: 1 } }));
  const { decoder, warnings } = describeModel(openCheckpoint(base));
  expect(decoder.layers[0].mixer.rotary.amplitude).toBe(1);
  expect(warnings).toEqual([]);
});

test('layers of multi-token prediction are left unread, but an ordinary layer beyond the last is refused', async () => {
  const { checkpoint, job } = copyFamily('glm4.5-air');
  editWeights(checkpoint, (tensors) => {
    for (const name of ['enorm', 'shared_head.head', 'mlp.gate'])
      tensors[`model.layers.2.${name}.weight`] = floats([1], [1]);
  });
  await expectRefusal(job, /layers\.2\..* is not used/);
  editWeights(checkpoint, (tensors) => (tensors['model.layers.2.eh_proj.weight'] = floats([1], [1])));
  expectPyTorchValues((await score(job)).samples, familyCase('glm4.5-air').samples);
});

test('the fixtures hold experts both apart and stacked', () => {
  const { base, checkpoint } = copyFamily('mixtral');
  const names = (folder) => [...readSafetensors(join(folder, 'model.safetensors')).keys()];
  expect(names(base)).toContain('model.layers.0.block_sparse_moe.experts.3.w2.weight');
  expect(names(checkpoint)).toContain('model.layers.0.mlp.experts.gate_up_proj');
});

test.each([
  ['gemma3', { attn_logit_softcapping: 50 }, /attn_logit_softcapping/],
  ['gemma3', { use_bidirectional_attention: true }, /use_bidirectional_attention/],
  [
    'gemma3-multimodal',
    (all) => ({ ...all, text_config: { ...all.text_config, final_logit_softcapping: 30 } }),
    /text_config.final_logit_softcapping/,
  ],
  ['gemma3-multimodal', { architectures: ['Gemma3ForSequenceClassification'] }, /is a reward model or critic/],
  ['gemma3-multimodal', { quantization_config: { quant_method: 'hqq' } }, /hqq/i],
  ['qwen3.5', { attn_output_gate: false }, /attn_output_gate/],
  ['qwen3.5', { layer_types: ['linear_attention', 'sliding_attention', 'linear_attention'] }, /layer_types/],
  ['qwen2-moe', { layer_types: undefined, use_sliding_window: true, sliding_window: 8 }, /transformers 4 and 5/],
  ['qwen3-moe', { num_experts_per_tok: 7 }, /num_experts_per_tok is 7/],
  ['mixtral', { num_local_experts: 1e9 }, /gate.weight has shape/],
  ['deepseek-v3', { scoring_func: 'softmax' }, /scoring_func/],
  ['deepseek-v3', { n_group: 5 }, /n_group is 5, but must be a divisor of the 12 experts/],
  ['deepseek-v3', { topk_group: 1, num_experts_per_tok: 4 }, /topk_group is 1/],
  ['deepseek-v3', { moe_layer_freq: 2 }, /moe_layer_freq/],
  ['deepseek-v3', { num_key_value_heads: 1 }, /num_key_value_heads/],
  [
    'deepseek-v3',
    (all) => ({ ...all, rope_parameters: without(all.rope_parameters, 'mscale') }),
    /mscale_all_dim.*set both/,
  ],
  ['deepseek-v3', { auto_map: { AutoModelForCausalLM: 'modeling_deepseek.Mine' } }, /never runs code/],
  ['deepseek-v2-lite', { topk_method: 'group_limited_greedy' }, /topk_method/],
  ['deepseek-v2-lite', { norm_topk_prob: true }, /norm_topk_prob/],
  ['gpt-oss', { rope_parameters: undefined }, /rope_scaling is missing/],
  ['nemotron-h', { time_step_limit: [0.001, 0.1] }, /time_step_limit/],
  ['nemotron-h', { layers_block_type: ['mamba', 'mlp', 'sliding_attention', 'mlp'] }, /layers_block_type/],
  ['nemotron-h', { sliding_window: 8 }, /sliding_window/],
  ['nemotron-3-nano', { moe_latent_size: 8 }, /experts.* has shape/],
  ['olmo2', { clip_qkv: 8 }, /clip_qkv/],
  ['gemma4', inText({ use_bidirectional_attention: 'all' }), /use_bidirectional_attention/],
  ['gemma4', inText({ per_layer_config: { '01': { head_dim: 16, sliding_window: 3 } } }), /01\.sliding_window/],
  ['gemma4-e2b', inText({ num_kv_shared_layers: 3 }), /num_kv_shared_layers/],
  ['gemma4-moe', inText({ hidden_size_per_layer_input: 4 }), /hidden_size_per_layer_input/],
  ['qwen3-coder', { use_qk_norm: false }, /use_qk_norm/],
  ['phi3', { auto_map: { AutoModelForCausalLM: 'mine.Phi' } }, /never runs code/],
  [
    'phi3-longrope',
    (all) => ({ ...all, rope_parameters: { ...all.rope_parameters, long_factor: [1] } }),
    /long_factor.*list of 3/,
  ],
  ['gpt-neox', { rope_parameters: undefined, rotary_emb_base: 700, rope_theta: 10_000 }, /rope_theta/],
])('refuses a %s whose maths it cannot follow (%#)', async (name, change, message) => {
  const { checkpoint, job } = copyFamily(name);
  editJson(configOf(checkpoint), change);
  await expectRefusal(job, message);
});

test.each(['mixtral', 'moonlight'])(
  'refuses a %s whose router gives NaN, rather than routing by chance',
  async (name) => {
    const { checkpoint, job } = copyFamily(name);
    editWeights(checkpoint, (tensors) => tensors['model.layers.1.mlp.gate.weight'].bytes.writeUInt16LE(0x7fc0, 100));
    await expectRefusal(job, /NaN or infinite/);
  },
);

describe.each([
  'qwen3.5-moe',
  'qwen2-moe',
  'gemma3',
  'moonlight',
  'gpt-oss',
  'gemma4-e2b',
  'gemma4-moe',
  'nemotron-3-nano',
])('%s', (name) => {
  const { base, checkpoint } = copyFamily(name);
  const { decoder } = openModels([checkpoint], base).reference;

  async function statesOf(segments, limits = {}) {
    const tree = buildTokenTree(segments);
    let work = 0;
    const pass = {
      runtime: { device: 'cpu' },
      tree,
      limits: { ...WHOLE, ...limits },
      onWork: (done) => (work += done),
    };
    const states = await finalStates(pass, decoder);
    // So no expert ran on a token that was not routed to it.
    expect(work).toBe(tree.tokens.length * bodyWork(decoder));
    return tree.segmentRows.map((rows) => Array.from(rows, (row) => [...states.read(row, row + 1)])).flat(2);
  }

  test('texts that part anywhere, cut up in any way, run as each does alone', async () => {
    const text = fc.array(fc.nat(2), { minLength: 2, maxLength: 14 }).map((ids) => ({ ids, start: 1 }));
    const cuts = fc.record({
      chunkTokens: fc.integer({ min: 1, max: 9 }),
      layers: fc.integer({ min: 1, max: 3 }),
      experts: fc.integer({ min: 1, max: 6 }),
      statesInMemory: fc.constantFrom(0, Infinity),
    });
    const property = fc.asyncProperty(
      fc.array(text, { minLength: 3, maxLength: 6 }),
      cuts,
      async (texts, { layers, experts, ...limits }) => {
        const alone = [];
        for (const each of texts) alone.push(...(await statesOf([each])));
        const together = await statesOf(texts, { ...limits, stageLayers: () => layers, expertsAtOnce: () => experts });
        expect(together).toHaveLength(alone.length);
        together.forEach((value, index) => expectClose(value, alone[index], 0, 1e-4));
      },
    );
    await fc.assert(property, { numRuns: 6 });
  });
});

test('runs cover the tree, and each continues from the end of an earlier one', () => {
  const texts = fc.array(fc.array(fc.nat(2), { minLength: 2, maxLength: 9 }), { minLength: 1, maxLength: 9 });
  const property = fc.property(texts, (all) => {
    const tree = buildTokenTree(all.map((ids) => ({ ids, start: 1 })));
    const runs = unbranchedSpans(tree, []);
    expect(runs.flatMap(({ start, end }) => Array.from({ length: end - start }, (_, at) => start + at))).toEqual([
      ...tree.tokens.keys(),
    ]);
    for (const { start, end } of runs) {
      expect([0, ...runs.map((run) => run.end)]).toContain(tree.parents[start] + 1);
      for (let node = start + 1; node < end; node++) expect(tree.parents[node]).toBe(node - 1);
    }
  });
  fc.assert(property);
});

describe('models padded to different sizes', () => {
  /** Ten more rows in the checkpoint, each of which gives the logit `logit` (as bfloat16 bits) at every token. */
  function padded(logit) {
    const { checkpoint, base, job } = copyFamily('gpt-neox');
    // The final norm's first output is made 1 everywhere, in both models.
    for (const folder of [checkpoint, base]) {
      editWeights(folder, (tensors) => {
        tensors['gpt_neox.final_layer_norm.weight'].bytes.writeUInt16LE(0, 0);
        tensors['gpt_neox.final_layer_norm.bias'].bytes.writeUInt16LE(0x3f80, 0);
      });
    }
    const pad = () => {
      const rows = Buffer.alloc(10 * 24 * 2);
      for (let row = 0; row < 10; row++) rows.writeUInt16LE(logit, row * 24 * 2);
      editJson(configOf(checkpoint), { vocab_size: 320 });
      editWeights(checkpoint, (tensors) => {
        for (const tensor of Object.values(tensors).filter(({ shape }) => shape[0] === 310))
          Object.assign(tensor, { shape: [320, 24], bytes: Buffer.concat([tensor.bytes, rows]) });
      });
    };
    return { job, pad };
  }

  test('are compared on the rows that both have, while the others hold no probability', async () => {
    const { job, pad } = padded(0xc1a0); // −20
    const before = await score(job);
    pad();
    const after = await score(job);
    expect(after.samples).toEqual(before.samples);
    expect(after.warnings).toEqual([expect.stringMatching(/padded to 320 tokens and the reference's to 310/)]);
  });

  test('are refused where the others do', async () => {
    const { job, pad } = padded(0);
    pad();
    await expectRefusal(job, /extra tokens get up to 0\.0\d+ of the probability/);
  });
});

describe("a user's ONNX export", () => {
  test('agrees with PyTorch, on an architecture that is not built in', async () => {
    const { samples, warnings } = await score(copyFamily('exported').job);
    expectPyTorchValues(samples, EXPORT_CASES.pair);
    expect(warnings).toEqual([expect.stringContaining('as exported'), expect.stringContaining('as exported')]);
  });

  test('without its config, against a model that is built in', async () => {
    const { checkpoint } = copyFamily('exported');
    rmSync(configOf(checkpoint));
    const { samples } = await score(jobOf(checkpoint, copyFamily('mistral').base, SAMPLES, { temperature: 0.7 }));
    expectPyTorchValues(samples, EXPORT_CASES.againstMistral);
  });

  /** A graph whose logits are rows of a table, after `change`. */
  const lookUp =
    ({ width = 310, change = (_graph, logits) => logits, type = 'F32' }) =>
    (file) => {
      const graph = new Graph();
      const table = graph.constant(
        'F32',
        [310, width],
        Float32Array.from({ length: 310 * width }, (_, index) => Math.sin(index)),
      );
      const logits = graph.op('Gather', [table, graph.input('input_ids', 'I64', ['B', 'T'])]);
      graph.output('logits', change(graph, logits), type);
      write(file, graph.build().bytes);
    };

  test.each([
    ['cut short', (file) => truncateSync(file, 9000), /model\.onnx/],
    ['without its head', lookUp({ width: 16 }), /shape \[1, \d+, 16\]/],
    ['in half precision', lookUp({ type: 'F16', change: (graph, logits) => graph.cast(logits, 'F16') }), /float16/],
    [
      'that looks ahead',
      lookUp({ change: (graph, logits) => graph.op('Softmax', [logits], { axis: 1 }) }),
      /depend on later tokens/,
    ],
    [
      'for one length',
      lookUp({ change: (graph, logits) => graph.reshape(logits, [1, 16, 310]) }),
      /fails on an input of 8 tokens/,
    ],
    [
      'with an input of its own',
      lookUp({ change: (graph, logits) => graph.op('Add', [logits, graph.input('pixels', 'F32', [1])]) }),
      /input "pixels"/,
    ],
  ])('is refused %s', async (_, spoil, message) => {
    const { checkpoint, job } = copyFamily('exported');
    spoil(join(checkpoint, 'model.onnx'));
    await expectRefusal(job, message);
  });
});

test('many computed weights travel beside the graph, with the stored ones', async () => {
  const size = 5_000_000;
  const file = write(
    join(scratchFolder(), 'a.safetensors'),
    encodeSafetensors({ a: floats([400], Array(400).fill(2)) }),
  );
  const graph = new Graph();
  const sum = (value) => graph.op('ReduceSum', [value]);
  const computed = graph.constant('F32', [size], new Float32Array(size + 1).fill(3, 1, 11).subarray(1));
  const total = graph.op('Add', [sum(computed), sum(graph.inPlace(readSafetensors(file).get('a')))]);
  graph.output('total', graph.op('Mul', [total, graph.input('factor', 'F32', [1])]));
  const built = graph.build();
  expect(built.bytes.length).toBeLessThan(2000);
  await withSession({ device: 'cpu' }, built, async (session) => {
    expect((await session.run({ factor: { data: Float32Array.of(2), shape: [1] } })).total[0]).toBe(2 * (30 + 800));
  });
});
