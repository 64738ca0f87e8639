import fc from 'fast-check';
import { cpSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { errorOf } from '../../../src/base/errors';
import { range } from '../../../src/base/lists';
import { openCheckpoint } from '../../../src/checkpoints/checkpoint';
import { stepOf } from '../../../src/checkpoints/layout';
import { inTransformersTerms, readMegatronShards } from '../../../src/checkpoints/megatron/open';
import { NewCheckpoints } from '../../../src/checkpoints/newCheckpoints';
import { commonName } from '../../../src/checkpoints/peft/names';
import { checkpointsOfRun, runOf } from '../../../src/checkpoints/runFolder';
import { splitByGroup } from '../../../src/checkpoints/tensors/rearrange';
import { readFloats, sliceRows, view, type Tensor } from '../../../src/checkpoints/tensors/tensor';
import { describeModel } from '../../../src/models/describe';
import { overridesFor } from '../../../src/runs/training/overrides';
import { namedReferences } from '../../../src/runs/training/reference';
import { editJson, expectPyTorchValues, readJson, runCli, write } from '../../support/helpers';
import { copyLayout, LAYOUT_CASES, LAYOUTS } from '../../support/layouts';

const copyOf = (name: string) => copyLayout(`megatron/${name}`);
const shardsOf = (copy) => dirname(copy.file('/.metadata'));
const open = (copy) => openCheckpoint(copy.folder, copy.reference);
const ofReference = (change) => (copy) => editJson(join(copy.reference, 'config.json'), change);
const ofOwnConfig = (change) => (copy) => editJson(copy.file('huggingface/config.json'), change);
const remove = (part) => (copy) => rmSync(copy.file(part));
const edit = (part, from, to) => (copy) => {
  const text = readFileSync(copy.file(part), 'latin1');
  expect(text).toContain(from);
  writeFileSync(copy.file(part), text.replaceAll(from, to), 'latin1');
};
const theta = (rope_theta) => ({ rope_parameters: { rope_type: 'default', rope_theta } });

describe("Megatron's tensors", () => {
  const whole = LAYOUT_CASES.filter(({ checkpoint }) => /^megatron\/(?!.*lora)/.test(checkpoint));
  /** The families take these apart themselves, so the comparison of KL with PyTorch's covers them. */
  const otherwiseFused = { 'qwen3-next': /\.in_proj_/, 'qwen3-vl-moe': /\.experts\./ };
  const checksumsOf = (tensors) => [...tensors].map(([name, tensor]) => [name, crc32(readFloats(tensor))]);

  it.each(whole)("are transformers' weights in $checkpoint, bit for bit", ({ checkpoint, reference, checksums }) => {
    const { tensors } = openCheckpoint(join(LAYOUTS, checkpoint), join(LAYOUTS, reference));
    const skipped = otherwiseFused[checkpoint.split('/')[1]];
    const byName = (sums) =>
      Object.fromEntries(sums.filter(([name]) => !skipped?.test(name)).map(([name, sum]) => [commonName(name), sum]));
    expect(byName(checksumsOf(tensors))).toEqual(byName(Object.entries(checksums)));
  });

  /** Opens a case with its saved tensors changed. */
  function withSaved(name: string, change: (tensors: Map<string, Tensor>) => void, overrides = {}) {
    const copy = copyOf(name);
    const { tensors } = readMegatronShards(shardsOf(copy));
    change(tensors as Map<string, Tensor>);
    const configFile = join(copy.reference, 'config.json');
    const config = { ...readJson(configFile), ...overrides };
    return inTransformersTerms(shardsOf(copy), tensors, { config, configFile, isOwn: false }).tensors;
  }
  const rename = (from, to) => (tensors) => {
    for (const [name, tensor] of [...tensors].filter(([each]) => each.includes(from))) {
      tensors.delete(name);
      tensors.set(name.replace(from, to), tensor);
    }
  };
  const replace = (name, change) => (tensors) => tensors.set(name, change(tensors.get(name)));

  it.each([
    ["ms-swift's place for GLM-4's norm after attention", 'glm4', rename('post_self', 'self_attention.post_self'), {}],
    ["ms-swift's place for GLM-4's norm after the MLP", 'glm4', rename('post_mlp', 'mlp.post_mlp'), {}],
    [
      'a latent norm outside Transformer Engine',
      'deepseek-v3',
      rename('linear_q_up_proj.layer_norm_', 'q_layernorm.'),
      {},
    ],
    ['the other latent norm', 'deepseek-v3', rename('linear_kv_up_proj.layer_norm_', 'kv_layernorm.'), {}],
    ["Kimi K2's type", 'deepseek-v3', () => {}, { model_type: 'kimi_k2' }],
    ["MiMo's type", 'qwen2', () => {}, { model_type: 'mimo' }],
  ])('are the same with %s', (_, name, change, config) => {
    const { checksums } = whole.find(({ checkpoint }) => checkpoint.startsWith(`megatron/${name}/`));
    expect(Object.fromEntries(checksumsOf(withSaved(name, change, config)))).toEqual(checksums);
  });

  // prettier-ignore
  it.each([
    ['a value head', 'llama', replace('output_layer.weight', (head) => sliceRows(head, 0, 1)), /reward model or critic/],
    ['a weight that is not known', 'llama', rename('linear_proj', 'linear_new'), /cannot map the Megatron tensor decoder\.layers\.0\.self_attention\.linear_new\.weight/],
    ["ms-swift's adapter", 'llama', rename('linear_proj.', 'linear_proj.lora_A.default.'), /linear_proj\.lora_A\.default\.weight/],
    ["ms-swift's own delta net", 'qwen3.5-slime', rename('linear_attn.', ''), /cannot map the Megatron tensor .*0\.self_attention\./],
    ['a missing piece', 'nemotron-h', (tensors) => tensors.delete('decoder.layers.0.mixer.in_proj.weight.dt'), /cannot map the Megatron tensor .*in_proj\.weight\.z/],
    ['one norm under two names', 'llama', (tensors) => tensors.set('decoder.layers.input_layernorm.weight', tensors.get('decoder.layers.mlp.linear_fc1.layer_norm_weight')), /two of its tensors map to model\.layers\.0\.input_layernorm/],
    ['an adapter that has lost its axis of experts', 'qwen3-moe-lora', replace('decoder.layers.mlp.experts.experts.linear_fc1.adapter.linear_out.weight', (factor) => view(factor, 0, [1, 12, 4])), /does not match the number of experts/],
  ])('are refused with %s', (_, name, change, message) => {
    expect(errorOf(() => withSaved(name, change))?.message).toMatch(message);
  });

  it('are split by group for any numbers of groups and shares', () => {
    const small = fc.integer({ min: 1, max: 4 });
    fc.assert(
      fc.property(small, small, fc.array(small, { minLength: 1, maxLength: 4 }), (groups, unit, shares) => {
        // Each row holds its part's number, and its place within that part.
        const rows = range(0, groups).flatMap((group) =>
          shares.flatMap((share, part) => range(0, share * unit).map((row) => [part, group * share * unit + row])),
        );
        const fused: Tensor = { kind: 'memory', shape: [rows.length, 2], values: Float32Array.from(rows.flat()) };
        expect(splitByGroup(fused, groups, shares).map((part) => [...readFloats(part)])).toEqual(
          shares.map((share, part) => range(0, groups * share * unit).flatMap((row) => [part, row])),
        );
      }),
      { seed: 20 },
    );
  });
});

// prettier-ignore
it.each([
  ["another RoPE base than slime's", 'llama', ofReference(theta(10000)), /rope_theta is 500000 in the checkpoint and 10000 in the config.*copy the config\.json/, 'mismatch'],
  ['another RoPE base than the one among the shards', 'qwen3-moe-newest', ofReference(theta(1e6)), /rope_theta is 10000 in the checkpoint/, 'mismatch'],
  ["another epsilon than NeMo-RL's", 'qwen3', ofReference({ rms_norm_eps: 1e-6 }), /rms_norm_eps is 0\.00001 in the checkpoint and 0\.000001/, 'mismatch'],
  ["another number of chosen experts than the newest Megatron Bridge's", 'qwen3.5-moe', ofReference({ num_experts_per_tok: 1 }), /num_experts_per_tok is 2/, 'mismatch'],
  ['other heads that fit the same rows', 'llama', ofReference({ num_attention_heads: 12, num_key_value_heads: 4, head_dim: 4 }), /num_attention_heads is 6.*num_key_value_heads is 2.*head_dim is 8/, 'mismatch'],
  ["other heads in verl's own config", 'qwen2', ofOwnConfig({ num_attention_heads: 12, num_key_value_heads: 4 }), /num_attention_heads is 6/, 'mismatch'],
  ['other latent sizes', 'deepseek-v3', ofReference({ qk_nope_head_dim: 8, v_head_dim: 6 }), /qk_nope_head_dim is 6.*v_head_dim is 8/, 'mismatch'],
  ['a rotation that is not interleaved', 'glm4', ofReference({ model_type: 'qwen2' }), /interleaved RoPE is true/, 'mismatch'],
  ['other layers, where no settings are recorded', 'qwen3-moe', ofOwnConfig({ num_hidden_layers: 1 }), /does not match the number of layers/, 'mismatch'],
  ['a family that was not checked', 'llama', ofReference({ model_type: 'gpt_oss' }), /not supported for the architecture "gpt_oss".*export_ckpt/, 'invalid'],
  ['interleaved gates', 'glm4-moe', (copy) => editJson(copy.file('transformer_config'), { moe_mlp_glu_interleave_size: 32 }), /moe_mlp_glu_interleave_size = 32/, 'invalid'],
  ['norms that are centred on zero', 'qwen3', edit('run_config', 'zero_centered_gamma: false', 'zero_centered_gamma: true'), /layernorm_zero_centered_gamma = true/, 'invalid'],
  ['a delta net that Megatron Bridge may not have saved', 'qwen3-next', remove('run_config'), /DeltaNet layers in different layouts/, 'invalid'],
  ['DoRA', 'qwen3-lora', edit('run_config', 'peft.lora.LoRA', 'peft.dora.DoRA'), /plain LoRA/, 'invalid'],
  ['LoRA without a rank', 'qwen3-lora', edit('run_config', '  dim: 4', '  rim: 4'), /plain LoRA with dim/, 'invalid'],
  ['simulated quantization', 'llama', edit('/.metadata', 'linear_proj.', 'a_quantizer.'), /ModelOpt's simulated quantization/, 'invalid'],
  ["Megatron-FSDP's format", 'llama', edit('/.metadata', 'embedding.word_embeddings', 'model.module.embedding.we'), /fsdp_dtensor/, 'invalid'],
  ['LoRA without its settings', 'qwen3-lora', remove('run_config'), /that specifies their lora_alpha/, 'invalid'],
  ["SkyRL's LoRA", 'mistral', (copy) => write(join(shardsOf(copy), 'adapter_tp0_pp0_cp0_dp0_ep0_etp0.pt'), ''), /adapter that SkyRL saved as one file per rank/, 'invalid'],
  ["the optimizer's state alone", 'qwen2', (copy) => ['decoder.', 'embedding.w'].forEach((name) => edit('/.metadata', name, 'optim.'.padEnd(name.length, 'x'))(copy)), /not the model weights/, 'incomplete'],
  ['a missing index', 'llama', remove('/.metadata'), /\.metadata: this file is missing/, 'incomplete'],
  ['a missing shard', 'llama', remove('__3_0'), /__3_0\.distcp: this shard is missing/, 'incomplete'],
  ['cut settings', 'llama', (copy) => truncateSync(copy.file('common.pt'), 2000), /common\.pt: /, 'incomplete'],
])('refuses %s', (_, name, damage, message, code) => {
  const copy = copyOf(name);
  damage(copy);
  const error = errorOf(() => describeModel(open(copy)));
  expect(error?.message).toMatch(message);
  expect(error.code).toBe(code);
});

describe('settings that differ from the config', () => {
  // prettier-ignore
  it.each([
    ["Llama 3's factor", 'llama', ofReference((config) => ({ ...config, rope_parameters: { ...config.rope_parameters, factor: 8 } })), /RoPE's scaling factor is 32 in the checkpoint and 8/],
    ["the factor of older Megatron Bridges", 'qwen3', edit('run_config', '  rope_scaling_factor: 1.0', '  scale_factor: 8.0'), /RoPE's scaling factor is 8 in the checkpoint and 1/],
    ["the router's scale", 'deepseek-v3', ofReference({ routed_scaling_factor: 1 }), /routed_scaling_factor is 2\.5 in the checkpoint and 1/],
    ["the checkpoint's own epsilon", 'qwen2', ofOwnConfig({ rms_norm_eps: 1e-6 }), /rms_norm_eps is 0\.00001/],
  ])('only warn of %s', async (_, name, change, message) => {
    const copy = copyOf(name);
    change(copy);
    expect((await copy.score()).warnings).toContainEqual(expect.stringMatching(message));
  });

  it('are scored once the config.json to run with lies beside the checkpoints', () => {
    const copy = copyOf('llama');
    ofReference(theta(10000))(copy);
    cpSync(join(copy.reference, 'config.json'), join(dirname(copy.folder), 'config.json'));
    expect(open(copy).cautions).toEqual([expect.stringMatching(/rope_theta is 500000/)]);
  });

  it("leave out a quantized starting model's scales", async () => {
    const copy = copyOf('qwen3-moe');
    ofOwnConfig({ quantization_config: { quant_method: 'fp8', weight_block_size: [128, 128] } })(copy);
    expectPyTorchValues((await copy.score()).samples, copy.expected);
  });
});

it('puts an adapter on the reference, with a warning, if its base is not on this machine', async () => {
  const copy = copyOf('qwen3-lora');
  edit('run_config', 'hf_model_id: base', 'hf_model_id: /gone/base-model')(copy);
  const { samples, warnings } = await copy.score();
  expectPyTorchValues(samples, copy.expected);
  expect(warnings).toEqual([expect.stringMatching(/only LoRA weights.*applied to the reference/)]);
});

describe('a run of Megatron checkpoints', () => {
  it.each([
    ['llama', 19],
    ['qwen2', 20],
    ['glm4-moe', 20],
    ['qwen3', 20],
    ['mistral', 20],
    ['moonlight', 20],
  ])("has the trainer's step in %s, whichever of its folders is picked", (name, step) => {
    const copy = copyOf(name);
    const run = dirname(copy.folder);
    expect(checkpointsOfRun(run)).toEqual([copy.folder]);
    for (let part = shardsOf(copy); part !== run; part = dirname(part)) {
      expect([stepOf(part), runOf(part), checkpointsOfRun(part)], part).toEqual([step, run, undefined]);
      expect(openCheckpoint(part, copy.reference).folder).toBe(copy.folder);
    }
  });

  /** A slime run whose saved arguments name the model, in the place of two that Megatron left empty. */
  function slimeRun() {
    const copy = copyOf('llama');
    const text = (value) => `X${String.fromCharCode(value.length)}\0\0\0${value}`;
    const saved = readFileSync(copy.file('common.pt'), 'latin1');
    const [from, to] = [
      text('position_embedding_type'),
      text('hf_checkpoint').padEnd(text('position_embedding_type').length, '\x98'),
    ];
    writeFileSync(copy.file('common.pt'), saved.replace(from, to).replace(text('rope'), text('base')), 'latin1');
    return { ...copy, run: dirname(copy.folder) };
  }

  it('is listed and scored with no log, against the model that its saved arguments name', async () => {
    const { root, run, folder, expected } = slimeRun();
    cpSync(folder, join(run, 'iter_0000039'), { recursive: true });
    cpSync(join(LAYOUTS, 'megatron/qwen3/step_20'), join(run, 'tmp_step_20'), { recursive: true });
    const { runs } = JSON.parse((await runCli(['ls', root, '--format', 'json'])).stdout);
    expect(runs.map(({ name, checkpoints }) => [name, checkpoints])).toEqual([['llama', [19, 39]]]);
    const samples = join(LAYOUTS, 'samples.jsonl');
    const { stdout } = await runCli(['kl', run, '--on-task', samples, '--device', 'cpu', '--format', 'json']);
    const { checkpoints } = JSON.parse(stdout);
    expect(checkpoints.map(({ step }) => step)).toEqual([19, 39]);
    for (const { sets } of checkpoints) expect(sets[0].samples[0].kl).toBeCloseTo(expected[0].kl, 4);
  });

  it("takes slime's ref_load as the reference, unless that is only the converted starting model", async () => {
    const { root, run, folder, reference } = slimeRun();
    const referenceWith = (ref_load, more = {}) => {
      write(join(run, 'args.json'), JSON.stringify({ ref_load, ...more }));
      return namedReferences(folder)[0].path;
    };
    const sft = join(root, 'sft');
    for (const name of ['iter_0000003', 'iter_0000007', 'release'])
      cpSync(join(LAYOUTS, 'megatron/llama/iter_0000019'), join(sft, name), { recursive: true });
    write(join(sft, 'latest_checkpointed_iteration.txt'), '7\n');
    expect(referenceWith('/models/base_torch_dist')).toBe(reference);
    expect(referenceWith('/models/elsewhere')).toBeNull();
    expect(referenceWith(sft, { ref_ckpt_step: 3 })).toBe(join(sft, 'iter_0000003'));
    expect(referenceWith(sft)).toBe(join(sft, 'iter_0000007'));
    // That reference has no config of its own either.
    expect(overridesFor([folder], join(sft, 'iter_0000007')).reference).toEqual({ start: reference });
    for (const name of ['iter_0000003', 'iter_0000007']) rmSync(join(sft, name), { recursive: true });
    write(join(sft, 'latest_checkpointed_iteration.txt'), 'release');
    expect(referenceWith(sft)).toBe(sft);
  });

  it('is watched until the index is written', () => {
    const copy = copyOf('llama');
    const [index, watched] = [copy.file('/.metadata'), new NewCheckpoints(dirname(copy.folder))];
    renameSync(index, `${index}.tmp`);
    expect([watched.look(), watched.look(), watched.look()]).toEqual([[], [], []]);
    renameSync(`${index}.tmp`, index);
    expect([watched.look(), watched.look(), watched.look()]).toEqual([[], [copy.folder], []]);
  });
});
