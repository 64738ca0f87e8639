import fc from 'fast-check';
import { copyFileSync, readFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { openCheckpoint, requireCheckpointFiles } from '../../../src/checkpoints/checkpoint';
import { readFloats } from '../../../src/checkpoints/tensors/tensor';
import { describeModel } from '../../../src/models/describe';
import { editJson, scratchFolder, write } from '../../support/helpers';
import { copyLayout, LAYOUTS } from '../../support/layouts';
import { editWeights, floats } from '../../support/safetensors';

const json = (part, change) => (copy) => editJson(copy.file(part), change);
const adapter = (change) => json('adapter_config', change);
const config = (change) => json('/config.json', change);
const remove = (part) => (copy) => rmSync(copy.file(part));
const halve = (part) => (copy) => truncateSync(copy.file(part), statSync(copy.file(part)).size >> 1);
const weights = (edit) => (copy) => editWeights(copy.folder, edit);
const factors = (edit) => (copy) => editWeights(copy.folder, edit, { name: 'adapter_model.safetensors' });
const replace = (part, source) => (copy) => copyFileSync(join(LAYOUTS, source), copy.file(part));
const quantizedBy = (method, more = {}) => config({ quantization_config: { quant_method: method, ...more } });
const LAYER = 'base_model.model.model.layers.0';
const UP = 'model.layers.0.mlp.up_proj.weight';

function refusalOf(work) {
  try {
    work();
  } catch (error) {
    expect(error).toBeInstanceOf(InputError);
    return error.message;
  }
  throw new Error('it was not refused');
}

test.each([
  ['peft_type', 'IA3'],
  ['init_lora_weights', 'olora'],
  ['init_lora_weights', 'pissa_niter_4'],
  ['alora_invocation_tokens', [5]],
  ['use_qalora', true],
  ['layer_replication', [[0, 2]]],
  ['arrow_config', { top_k: 3 }],
  ['loftq_config', { loftq_bits: 4 }],
  ['use_bdlora', { nblocks: 2 }],
  ['revision', 'v2'],
  ['an_option_of_next_year', 0],
])('refuses the PEFT option %s = %j by name', (key, value) => {
  const copy = copyLayout('adapters/patterns');
  adapter({ [key]: value })(copy);
  expect(refusalOf(() => openCheckpoint(copy.folder))).toMatch(new RegExp(`adapter_config.json: ${key} = .*Merge it`));
});

// prettier-ignore
test.each([
  ['a pattern that only Python reads', 'adapters/patterns', adapter({ alpha_pattern: { 'q_proj\\Z': 2 } }), /pattern q_proj\\Z in alpha_pattern/],
  ['ranks that the patterns do not give', 'adapters/patterns', adapter({ rank_pattern: {} }), /LoRA matrices for .* do not match/],
  ["the alpha that verl's merger leaves", 'adapters/patterns', adapter({ lora_alpha: 0 }), /lora_alpha is 0.*Set it/],
  ['an adapter that names no base', 'adapters/patterns', adapter({ base_model_name_or_path: null }), /does not name its base/],
  ['magnitudes without DoRA', 'adapters/dora', adapter({ use_dora: false }), /use_dora is false/],
  ['an empty adapter', 'adapters/dora', factors((all) => Object.keys(all).forEach((name) => delete all[name])), /has no weights/],
  ['a lone factor', 'adapters/patterns', factors((all) => delete all[`${LAYER}.self_attn.q_proj.lora_B.weight`]), /one pair of LoRA matrices for .*q_proj/],
  ['a tensor that matches nothing', 'adapters/patterns', factors((all) => (all['base_model.model.pooler.weight'] = floats([1], [0]))), /pooler.weight, which the base model does not have/],
  ['a saved module of another shape', 'adapters/saved-modules', factors((all) => (all[`${LAYER}.input_layernorm.weight`] = floats([1], [0]))), /a different shape/],
  ['trained tokens outside the table', 'adapters/tied-tokens', adapter({ trainable_token_indices: [1, 2, 67] }), /trained tokens/],
  ["Unsloth's expert factors", 'adapters/experts', adapter({ auto_mapping: { unsloth_fixed: true } }), /two orders/],
  ['square expert factors of no known version', 'adapters/experts', adapter({ peft_version: undefined }), /may or may not be transposed/],
  ['an adapter whose weights are still to come', 'torch/single', ({ folder }) => write(join(folder, 'adapter_config.json'), {}), /adapter's weights are missing/],
  ['an adapter beside whole safetensors', 'adapters/dora', ({ folder }) => write(join(folder, 'model.safetensors'), ''), /it is unclear which to score/],
  ['an adapter on an adapter', 'adapters/dora', adapter({ base_model_name_or_path: join(LAYOUTS, 'adapters/mica') }), /is also an adapter/],
  ['half a torch file', 'torch/single', halve('.bin'), /pytorch_model.bin: this file is incomplete.*wait/],
  ['half a legacy torch file', 'torch/legacy', halve('.bin'), /pytorch_model.bin: this file is incomplete/],
  ['a missing torch shard', 'torch/sharded', remove('00002-of'), /00002-of.*shard is missing/],
  ['a pickled object for weights', 'torch/single', replace('.bin', 'torch/training_args.bin'), /TrainingArguments object, which RunLens never loads or runs/],
  ["a missing rank's file", 'fsdp/fsdp1', remove('rank_1'), /rank_1.pt: this shard is missing/],
  ["a missing last rank's file", 'fsdp/hybrid', remove('rank_3'), /rank_3.pt: this shard is missing/],
  ["half a rank's file", 'fsdp/sharded-tensor', halve('rank_2'), /rank_2.pt: this file is incomplete/],
  ["one rank's DTensors twice", 'fsdp/fsdp1', (copy) => copyFileSync(copy.file('rank_0'), copy.file('rank_1')), /do not add up to the full tensor/],
  ["one rank's ShardedTensors twice", 'fsdp/sharded-tensor', (copy) => copyFileSync(copy.file('rank_0'), copy.file('rank_2')), /do not add up to the full tensor/],
  ['a rank of another model', 'fsdp/hybrid', replace('rank_1', 'fsdp/fsdp2-lora/global_step_7/actor/model_world_size_4_rank_1.pt'), /rank_1.pt: this shard does not contain the same tensors/],
  ['shards of two world sizes', 'fsdp/fsdp1', ({ folder }) => write(join(folder, 'actor/model_world_size_8_rank_0.pt'), ''), /different world sizes: 3 and 8/],
  ['shards without a config', 'fsdp/fsdp1', remove('config.json'), /config.json: this file is missing/],
  ['LoRA shards without their settings', 'fsdp/fsdp2-lora', remove('adapter_config'), /no adapter_config.json that specifies their lora_alpha/],
  ['a missing optimizer file', 'zero/stage-2', remove('rank_1_mp'), /rank_1_mp_rank_00_optim_states.pt: this shard is missing/],
  ['a missing last optimizer file', 'zero/stage-3', remove('rank_2_mp_rank_00_optim'), /rank_2_mp_rank_00_optim_states.pt: this shard is missing/],
  ['a missing last file of frozen slices', 'zero/stage-3-lora', remove('rank_2_mp_rank_00_model'), /rank_2_mp_rank_00_model_states.pt: this shard is missing/],
  ['no model states', 'zero/stage-1', remove('model_states'), /model_states.pt is missing/],
  ['stage 3 without optimizer files', 'zero/stage-3', (copy) => [0, 1, 2].forEach(() => remove('optim')(copy)), /stores its weights in the optim_states/],
  ['half an optimizer file', 'zero/stage-1', halve('rank_1_mp'), /optim_states.pt: this file is incomplete/],
  ["another model's stretch", 'zero/stage-1', replace('rank_1_mp', 'zero/stage-2/_actor/global_step4/bf16_zero_pp_rank_1_mp_rank_00_optim_states.pt'), /do not add up/],
  ['tensor-parallel DeepSpeed', 'zero/stage-1', ({ folder }) => write(join(folder, 'mp_rank_01_model_states.pt'), ''), /split by tensor/],
  ['half a Paddle file', 'paddle/pdparams', halve('.pdparams'), /pdparams: this file is incomplete/],
  ['a missing Paddle shard', 'paddle/fused-shards', remove('00003-of'), /shard is missing/],
  ["Paddle's ALiBi", 'paddle/pdparams', config({ alibi: true }), /alibi = true/],
  ["Paddle's NTK scaling", 'paddle/pdparams', config({ rope_scaling_type: 'ntk' }), /rope_scaling_type = "ntk"/],
  ['another Paddle architecture', 'paddle/pdparams', config({ model_type: 'gemma' }), /this model is gemma/],
  ["Paddle's PiSSA", 'paddle/lora', json('lora_config', { pissa: true }), /pissa = true/],
  ['FP8 without scales', 'quantized/fp8', weights((all) => delete all[`${UP}_scale_inv`]), /up_proj.weight does not match its scales/],
  ['FP8 blocks of another size', 'quantized/fp8', quantizedBy('fp8', { weight_block_size: [4, 4] }), /does not match its scales/],
  ['FP8 that its config does not mention', 'quantized/fp8', config({ quantization_config: undefined }), /stored as F8_E4M3/],
  ['4 bits without scales', 'quantized/nf4-double', weights((all) => delete all[`${UP}.nested_absmax`]), /up_proj.weight does not match its scales/],
  ['FP8 that was rotated first', 'quantized/fp8-by-row', config((all) => ({ ...all, quantization_config: { ...all.quantization_config, transform_config: { config_groups: {} } } })), /transform_config/],
  ['integers of compressed-tensors', 'quantized/fp4', quantizedBy('compressed-tensors', { config_groups: { a: { weights: { type: 'int', num_bits: 4 } } } }), /other than FP8/],
  ['8-bit bitsandbytes', 'quantized/fp4', quantizedBy('bitsandbytes', { load_in_8bit: true }), /bitsandbytes 8-bit.*dequantize\(\)/],
  ['GPTQ', 'quantized/fp4', quantizedBy('gptq'), /quantized with GPTQ.*dequantize_model/],
  ['AWQ', 'quantized/fp4', quantizedBy('AWQ'), /quantized with AWQ.*dequantize_model/],
  ['MLX', 'quantized/fp4', config({ quantization: { bits: 4 } }), /quantized with MLX/],
  ['any other method', 'quantized/fp4', quantizedBy('hqq'), /quantized with hqq.*Score the model/],
])('refuses %s, naming the place', (_, name, spoil, message) => {
  const copy = copyLayout(name);
  spoil(copy);
  const refusal = refusalOf(() => describeModel(openCheckpoint(copy.folder)));
  expect(refusal).toMatch(message);
  expect(refusal).toContain(join(copy.root, name));
});

// prettier-ignore
test.each([
  ['iter_0000005', ['mp_rank_00/model_optim_rng.pt'], /Megatron's older mp_rank format.*--ckpt-format torch_dist/],
  ['iter_0000005', ['common.pt', 'embedding.word_embeddings.weight/.zarray'], /Megatron's zarr format.*export_ckpt/],
  ['iter_0000005', ['common.pt'], /this (file|checkpoint) is incomplete/],
  ['ckpt', ['iter_0000005/__0_0.distcp'], /this is a run/],
  ['global_step_5', ['actor/model/dist_ckpt/common.pt'], /this (file|checkpoint) is incomplete/],
  ['global_step_5', ['actor/optimizer/dist_ckpt/__0_0.distcp', 'actor/model/huggingface/config.json'], /this (file|checkpoint) is incomplete/],
  ['step_5', ['policy/weights/model/.hf_metadata/config.json'], /this (file|checkpoint) is incomplete/],
  ['model', ['model-Q4_K_M.gguf'], /GGUF.*gguf_file=/],
  ['model.gguf', [''], /GGUF/],
  ['checkpoint-5', ['config.json', 'model_state.tp00.pdparams'], /merge_tp_and_pp_params/],
  ['global_step_5', ['actor/huggingface/config.json'], /this (file|checkpoint) is incomplete/],
  ['ckpt', ['_actor/global_step5/mp_rank_00_model_states.pt'], /this is a run/],
  ['export', ['encoder.onnx', 'decoder.onnx'], /several ONNX files/],
])('recognises %s with %j by name', (name, files, message) => {
  const path = join(scratchFolder(), name);
  for (const file of files) write(join(path, file), '');
  expect(refusalOf(() => requireCheckpointFiles(path))).toMatch(message);
});

test.each([
  ['torch/zip64', '.bin'],
  ['torch/views', '.bin'],
  ['torch/legacy', '.bin'],
  ['fsdp/columns', 'rank_0'],
  ['fsdp/sharded-tensor', 'rank_0'],
  ['zero/stage-1', 'model_states'],
  ['zero/stage-3', 'optim_states'],
  ['paddle/fused-shards', '00001-of'],
])('a damaged byte in %s gives a clear error, or weights that can be read', (name, part) => {
  const copy = copyLayout(name);
  const file = copy.file(part);
  const original = readFileSync(file);
  // The pickle is at the start of a file, and a ZIP's directory at its end.
  const property = fc.property(fc.integer({ min: -2000, max: 4000 }), fc.nat(255), (place, byte) => {
    const bytes = Buffer.from(original);
    bytes[(place + bytes.length) % bytes.length] = byte;
    write(file, bytes);
    try {
      const checkpoint = openCheckpoint(copy.folder);
      describeModel(checkpoint);
      for (const tensor of checkpoint.tensors.values()) if (tensor.kind !== 'other') readFloats(tensor);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
    }
  });
  fc.assert(property, { numRuns: 30 });
});
