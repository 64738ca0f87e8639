import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { Settings } from '../settings';
import { splitByGroup, transposed } from '../tensors/rearrange';
import { type ConfigAndTensors, type Tensor, type TensorMap, type TensorSource } from '../tensors/tensor';
import { withBFloat16 } from './pdparams';

/** The model types that compute the same function in PaddleNLP as in transformers. */
const MODEL_TYPES = ['llama', 'mistral', 'qwen2', 'qwen3'];
/** PaddleNLP names a model's body after its type, where transformers says "model". */
const BODY = /^(llama|qwen\d?(_moe)?|mistral|mixtral|gemma|ernie|deepseek_v\d)\./;
const FUSED = /\.(qkv_proj|gate_up_fused_proj)\./;

/** Config keys about how Paddle trains and runs the model. They do not change its maths. */
const RUNTIME_KEYS =
  /^(paddle\w+_version|seq_length|dpo_config|fuse_.*|use_(fused|flash|fast|last|filtered|sparse_head|recompute).*|.*recompute.*|.*parallel.*|virtual_pp_degree|immediate_clear_past_key_value|long_sequence_.*|init_class)$/;

/** Paddle's unified checkpoints have Hugging Face's file names, so only their tensors identify them. */
export function holdsPaddleWeights({ config, tensors }: ConfigAndTensors): boolean {
  const down = tensors.get('model.layers.0.mlp.down_proj.weight');
  const inputsFirst = down !== undefined && down.shape[0] !== config.hidden_size;
  const byPaddle = Object.keys(config).some((key) => /^paddle\w+_version$/.test(key));
  return [...tensors.keys()].some((name) => BODY.test(name)) || (byPaddle && inputsFirst);
}

function huggingFaceConfig(config: JsonObject, settings: Settings): JsonObject {
  const modelType = settings.text('model_type');
  if (!MODEL_TYPES.includes(modelType)) {
    const cause = `Paddle weights are supported only for ${MODEL_TYPES.join(', ')} models, but this model is ${modelType}`;
    throw inputError(settings.file, cause, 'Save it in Hugging Face format (save_to_hf in PaddleFormers)');
  }
  for (const key of ['alibi', 'use_long_sequence_strategies', 'use_sliding_window'])
    settings.requireNeutral(key, false);
  settings.requireNeutral('hidden_act', 'silu');
  // Paddle ignores the kinds of scaling that it lacks, so such a model did not run as its config says.
  const llama3 = modelType === 'llama' && settings.section('rope_scaling').raw('rope_type') === 'llama3';
  if (!llama3) settings.requireNeutral('rope_scaling');
  settings.requireNeutral('rope_scaling_type', ...(modelType === 'llama' && !llama3 ? ['linear'] : []));
  const linear = settings.has('rope_scaling_type') && {
    rope_type: 'linear',
    factor: settings.number('rope_scaling_factor'),
  };
  const quantization = config.quantization_config;
  if (isObject(quantization) && (quantization.weight_quantize_algo ?? quantization.quant_type))
    throw settings.unhandled('quantization_config', 'Score the model that it was quantized from');
  const own = /^(alibi|use_long_sequence_strategies|rope_scaling_(type|factor)|quantization_config)$/;
  const kept = Object.entries(config).filter(([key]) => !RUNTIME_KEYS.test(key) && !own.test(key));
  // A class that ends in "Pipe" is the pipeline-parallel version of the same model.
  const architectures = [config.architectures ?? []]
    .flat()
    .map((name) => (typeof name === 'string' ? name.replace(/Pipe$/, '') : name));
  // Paddle's Mistral attends to the whole text, whatever window its config gives.
  const window = modelType === 'mistral' && { sliding_window: null };
  return { ...Object.fromEntries(kept), architectures, ...window, ...(linear && { rope_scaling: linear }) };
}

/** Splits a fused projection into its modules. Query, key and value rows alternate by key-value head. */
function unfused(fused: string, tensor: Tensor, settings: Settings): [string, Tensor][] {
  const heads = settings.count('num_attention_heads');
  const groups = fused === 'qkv_proj' ? settings.count('num_key_value_heads', heads) : 1;
  const shares = fused === 'qkv_proj' ? { q_proj: heads / groups, k_proj: 1, v_proj: 1 } : { gate_proj: 1, up_proj: 1 };
  const parts = splitByGroup(tensor, groups, Object.values(shares) as number[]);
  if (!parts) throw settings.invalid('num_attention_heads', `consistent with the shape of ${fused}`);
  return Object.keys(shares).map((name, index) => [name, parts[index]]);
}

/** Paddle's linear layers store [inputs, outputs], as do its LoRA factors. A tied head is the embedding itself. */
function huggingFaceTensors(stored: TensorSource, settings: Settings): TensorMap {
  const tensors: TensorMap = new Map();
  const tied = settings.flag('tie_word_embeddings', false);
  for (const [saved, raw] of stored) {
    const name = saved.replace(BODY, 'model.').replace(/\.lora_[AB]$/, '$&.weight');
    const tensor = withBFloat16(raw);
    if (tensor.kind === 'other') {
      tensors.set(name, tensor);
      continue;
    }
    const byToken = name.endsWith('embed_tokens.weight') || (name === 'lm_head.weight' && tied);
    const turned = tensor.shape.length === 2 && !byToken ? transposed(tensor) : tensor;
    const fused = FUSED.exec(name)?.[1];
    if (!fused) tensors.set(name, turned);
    else if (name.endsWith('.lora_A.weight'))
      for (const part of fused === 'qkv_proj' ? ['q', 'k', 'v'] : ['gate', 'up'])
        tensors.set(name.replace(fused, `${part}_proj`), turned);
    else for (const [part, rows] of unfused(fused, turned, settings)) tensors.set(name.replace(fused, part), rows);
  }
  return tensors;
}

/** The same model with transformers' names, shapes and config. */
export function fromPaddle({ config, tensors }: ConfigAndTensors, configFile: string): ConfigAndTensors {
  const settings = new Settings(configFile, config);
  return { config: huggingFaceConfig(config, settings), tensors: huggingFaceTensors(tensors, settings) };
}
