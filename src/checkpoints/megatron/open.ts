/** Opens a checkpoint in Megatron's torch_dist format: a torch distributed checkpoint with Megatron's own tensors. */
import { basename } from 'node:path';
import { inputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { namesIn } from '../../files/read';
import { damaged } from '../damage';
import type { SavedWeights, TensorMap, TensorSource } from '../tensors/tensor';
import { readDistributedCheckpoint } from '../torch/distributed';
import { requireAgreement } from './agreement';
import { fromMegatron } from './convert';
import { CONVERT_MEGATRON, megatronFamilyOf, textSettingsOf } from './families';
import { readRecordedSettings, type RecordedSettings } from './recordedSettings';

/** Parts that text never passes through. `mtp` and NeMo-RL's `draft_model` only draft tokens for faster decoding. */
const NOT_TEXT = /^(language_model\.)?(mtp|draft_model)\.|^(model\.)?(visual|vision_model)\./;

export interface ModelConfig {
  config: JsonObject;
  configFile: string;
  /** False if the config is that of another model, such as the reference. */
  isOwn: boolean;
}

/** The language model's tensors under Megatron's names. */
export function readMegatronShards(folder: string): SavedWeights {
  const saved = readDistributedCheckpoint(folder, (name) => !NOT_TEXT.test(name));
  if (namesIn(folder).some((name) => /^adapter_tp\d+_pp\d+.*\.pt$/.test(name))) {
    const cause =
      'this checkpoint contains a LoRA adapter that SkyRL saved as one file per rank, which RunLens does not support';
    throw inputError(folder, cause, 'Score an export of the model: set trainer.hf_save_interval in SkyRL');
  }
  if ([...saved.tensors.keys()].some((name) => name.includes('_quantizer.'))) {
    const cause = "this checkpoint was trained with ModelOpt's simulated quantization, which RunLens does not support";
    throw inputError(folder, cause, 'Export the unquantized weights in Hugging Face format and score the export');
  }
  if (saved.tensors.size === 0)
    throw damaged(folder, 'this checkpoint is incomplete: it contains the optimizer state, but not the model weights');
  if ([...saved.tensors.keys()].some((name) => /^model\.(module|decoder|embedding)\./.test(name)))
    throw inputError(
      folder,
      "this checkpoint is in Megatron-FSDP's fsdp_dtensor format, which RunLens does not support",
      CONVERT_MEGATRON,
    );
  return saved;
}

/**
 * ms-swift saves the delta net's norm without centring it, and orders the gates of attention otherwise, under the very
 * names that Megatron Bridge uses. SkyRL records no settings, but builds every model with Megatron Bridge.
 */
function requireKnownDeltaNet(folder: string, saved: TensorSource, recorded: RecordedSettings | undefined): void {
  const byBridge = recorded ? 'hf_model_id' in recorded.model : basename(folder) === 'policy';
  if (byBridge || ![...saved.keys()].some((name) => name.endsWith('.self_attention.out_norm.weight'))) return;
  const cause =
    'trainers save DeltaNet layers in different layouts under the same tensor names, and RunLens cannot confirm that Megatron Bridge saved this checkpoint';
  throw inputError(folder, cause, 'Have the trainer export it in Hugging Face format (save_safetensors in ms-swift)');
}

/** The weights and any adapter under the names of transformers and PEFT. */
export function inTransformersTerms(
  folder: string,
  saved: TensorSource,
  { config, configFile, isOwn }: ModelConfig,
): { tensors: TensorMap; warnings: string[] } {
  const model = {
    folder,
    family: megatronFamilyOf(folder, configFile, config),
    config: textSettingsOf(configFile, config),
  };
  const recorded = readRecordedSettings(folder);
  const warnings = recorded ? requireAgreement(recorded, model, isOwn) : [];
  requireKnownDeltaNet(folder, saved, recorded);
  return { tensors: fromMegatron(model, saved), warnings };
}
