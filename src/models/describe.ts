import { join } from 'node:path';
import { inputError } from '../base/errors';
import type { Checkpoint } from '../checkpoints/checkpoint';
import { CONFIG_FILE } from '../checkpoints/fileNames';
import { architectureOf, isRewardModel, noDistribution } from '../checkpoints/rewardHead';
import { NO_CUSTOM_CODE, Settings } from '../checkpoints/settings';
import type { Decoder } from './decoder';
import { FAMILIES } from './families';
import { isWrapperType, textPartOf } from './multimodal';
import { Weights } from './weights';

/** Bookkeeping, training and generation settings, which leave the logits alone. */
const HARMLESS_KEYS = new RegExp(
  `^(_.*|.*_token_id|.*(dropout|pdrop)|.*_version|unsloth.*|output_.*|${`
    dtype torch_dtype initializer_range use_cache id2label label2id num_labels problem_type task_specific_params
    return_dict torchscript use_bfloat16 tf_legacy_loss chunk_size_feed_forward tokenizer_class finetuning_task
    gradient_checkpointing attn_implementation loss_type transformers.js_config keys_to_ignore_at_inference
    cache_implementation tie_encoder_decoder is_decoder prefix max_length min_length do_sample early_stopping num_beams num_beam_groups
    diversity_penalty temperature top_k top_p typical_p repetition_penalty length_penalty no_repeat_ngram_size
    encoder_no_repeat_ngram_size num_return_sequences return_dict_in_generate remove_invalid_values`
    .trim()
    .replace(/\s+/g, '|')})$`,
);

/** Keys that change the maths in some family or runtime, or sound as if they would. Refused unless a family reads them. */
const MATHS_KEYS =
  /rope|rotary|window|alibi|softcap|clip_|scal(e|ing)|multiplier|quantiz|compress|expert|norm|chunk_attention|cross_attention|encoder_decoder|pruned_heads|per_layer|layer_types|bidirectional|sparse|parallel_(residual|attn)/;

function requireLanguageModel(config: Settings, standardCode: RegExp | undefined): void {
  const name = architectureOf({ architectures: config.raw('architectures') });
  const wrapped =
    name.endsWith('ForConditionalGeneration') && isWrapperType(config.text('model_type').replace(/_text$/, ''));
  if (name && !wrapped && !/(ForCausalLM|LMHeadModel|Model)$/.test(name)) {
    const cause = `${name} does not predict next tokens, so it has no distribution to compare`;
    throw inputError(config.file, cause, 'Choose the policy checkpoint');
  }
  const code = config.section('auto_map');
  const ownCode = ['AutoModelForCausalLM', 'AutoModelForImageTextToText'].filter((key) => code.has(key));
  if (ownCode.some((key) => !standardCode?.test(code.text(key)))) {
    throw config.unhandled('auto_map', NO_CUSTOM_CODE);
  }
  config.requireNeutral('is_causal', true);
  if (config.has('quantization_config')) throw config.unhandled('quantization_config', 'Score the unquantized model');
}

interface Described {
  decoder: Decoder;
  warnings: string[];
}

/** Accounts for every config key and every weight, or refuses. */
export function describeModel(
  checkpoint: Pick<Checkpoint, 'baseFolder' | 'config' | 'tensors'> & { folder?: string },
): Described {
  const file = join(checkpoint.baseFolder, CONFIG_FILE);
  if (isRewardModel(checkpoint)) throw noDistribution(checkpoint.folder ?? checkpoint.baseFolder);
  const text = textPartOf(file, checkpoint.config, checkpoint.tensors);
  const modelType = String(text.config.model_type);
  const family = FAMILIES.get(modelType);
  if (!family) {
    const known = [...FAMILIES.keys()].map((type) => type.replace(/_text$/, '')).join(', ');
    throw inputError(
      file,
      `the architecture "${modelType}" is not supported`,
      `Export it to ONNX (optimum-cli export onnx --task text-generation) and score that folder, or score one of these types: ${known}`,
    );
  }
  const config = new Settings(file, { ...family.defaults, ...text.config });
  config.raw('model_type');
  for (const level of [new Settings(file, checkpoint.config), config]) requireLanguageModel(level, family.standardCode);
  const weights = new Weights(checkpoint.baseFolder, text.tensors, family.bodyPrefix);
  const decoder = family.describe(config, weights);
  weights.requireAllUsed(family.buffers);

  const leftOver = config.unaskedKeys().filter((key) => !HARMLESS_KEYS.test(key) && !family.harmlessKeys.test(key));
  for (const key of leftOver.filter((name) => MATHS_KEYS.test(name))) {
    config.requireNeutral(key, false, ...(/factor|scal|multiplier/.test(key) ? [1] : []));
  }
  const unknown = leftOver.filter((key) => !MATHS_KEYS.test(key));
  if (unknown.length > 0)
    config.warn(`ignoring ${unknown.join(', ')}, which the standard ${modelType} model does not use`);
  return { decoder, warnings: [...config.warnings] };
}
