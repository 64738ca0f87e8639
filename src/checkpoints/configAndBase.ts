/** Finds what a checkpoint's weights need besides themselves: a config, and for an adapter its base. */
import { dirname, join } from 'node:path';
import { inputError } from '../base/errors';
import { isObject } from '../base/json';
import { namesIn, readJsonObject, readOptionalJsonObject } from '../files/read';
import { damaged } from './damage';
import {
  ADAPTER_CONFIG_FILE,
  CONFIG_FILE,
  HUGGING_FACE_FOLDER,
  MEGATRON_RUN_CONFIG_FILE,
  SAFETENSORS_FILES,
  VERL_ADAPTER_CONFIG_FILE,
} from './fileNames';
import { readWeights } from './formats/readWeights';
import { noWeights } from './formats/unreadLayouts';
import { adapterBeside, adapterConfigOf, fileOf, findLayout, type Layout } from './layout';
import { ancestorsOf, locateModel } from './locate';
import type { ModelConfig } from './megatron/open';
import { originNameOf } from './megatron/recordedSettings';
import { withOverrides, type ModelOverrides } from './overrides';
import { baseNameIn, locateBase } from './peft/adapterConfig';
import { splitPeftState } from './peft/names';

export interface OpenOptions extends ModelOverrides {
  reference?: string;
}

/** With LoRA, whole weights that verl's Megatron backend exports are the frozen base, and would score as untrained. */
function requireTrainedWeights({ kind, folder }: Layout): void {
  if (kind !== 'whole' || !folder.endsWith(join('model', HUGGING_FACE_FOLDER))) return;
  const { backend } = readOptionalJsonObject(join(folder, '..', '..', 'ckpt_contents.json'));
  if (!isObject(backend) || backend.peft !== true) return;
  const cause = 'the run trained a LoRA adapter, but the adapter is not saved here in PEFT format';
  throw inputError(
    folder,
    cause,
    'Set actor_rollout_ref.actor.megatron.vanilla_mbridge to false, so that verl exports it',
  );
}

export function requireLayout(path: string): Layout {
  const layout = findLayout(path);
  if (!layout) throw noWeights(path);
  // The Trainer may save the wrapped model's state beside an adapter, but never as safetensors.
  const names = namesIn(layout.folder);
  if (names.includes(ADAPTER_CONFIG_FILE) && SAFETENSORS_FILES.some((name) => names.includes(name))) {
    throw inputError(
      layout.folder,
      'this folder contains both full weights and an adapter, so it is unclear which to score',
      'Move one of them to another folder',
    );
  }
  requireTrainedWeights(layout);
  return layout;
}

/** verl's merger leaves a LoRA run's base in its output folder, and the adapter within that. */
export function isMergerOutput(layout: Layout): boolean {
  return layout.kind === 'whole' && adapterBeside(layout) !== undefined;
}

/** The model that Megatron's weights were imported from, if the checkpoint names one that is on this machine. */
function originOf(folder: string): string | undefined {
  const name = originNameOf(folder);
  const path = name && locateModel(name, ancestorsOf(folder))?.path;
  return path && findLayout(path)?.kind === 'whole' ? path : undefined;
}

/** The model that lends Megatron's shards a config, or an adapter its base. Undefined if only the reference is left. */
export function megatronBaseOf(folder: string, { start }: OpenOptions): string | undefined {
  return start ?? originOf(folder);
}

/** verl's lora_train_meta.json names no base, so the model that training started from is taken. */
function basePathOf(configFile: string, options: OpenOptions): string {
  const { adapter, start, reference } = options;
  if (configFile.endsWith(MEGATRON_RUN_CONFIG_FILE)) {
    const base = megatronBaseOf(dirname(configFile), options) ?? reference;
    if (base) return base;
    throw inputError(
      configFile,
      "the adapter's base model is not on this machine",
      'Download the model named in hf_model_id',
    );
  }
  const named = adapter?.base_model_name_or_path;
  const standIn = named === undefined && baseNameIn(configFile) === undefined ? (start ?? reference) : undefined;
  return standIn !== undefined && configFile.endsWith(VERL_ADAPTER_CONFIG_FILE)
    ? standIn
    : locateBase(configFile, named);
}

export function baseLayoutOf(configFile: string, options: OpenOptions): Layout {
  const path = basePathOf(configFile, options);
  const layout = requireLayout(path);
  const adapted = adapterConfigOf(layout) !== undefined && !isMergerOutput(layout);
  if (layout.kind !== 'onnx' && !adapted) return layout;
  const what = layout.kind === 'onnx' ? 'an ONNX export' : 'also an adapter';
  throw inputError(
    configFile,
    `its base model ${path} is ${what}`,
    'Set base_model_name_or_path to a model with full weights',
  );
}

/** Shards may come with no config. That of the adapter's base is then used, or the starting model's, or the reference's. */
function configFileOf(layout: Layout, options: OpenOptions): string {
  const own = fileOf(layout, CONFIG_FILE);
  if (own) return own;
  const missing = join(layout.folder, CONFIG_FILE);
  if (layout.kind === 'whole') throw damaged(missing, 'this file is missing, so the checkpoint is incomplete');
  const adapterConfig = adapterConfigOf(layout);
  if (adapterConfig) return configFileOf(baseLayoutOf(adapterConfig, options), options);
  const lender =
    (layout.kind === 'megatron' ? megatronBaseOf(layout.folder, options) : options.start) ?? options.reference;
  // verl always saves a config, so shards without one are not as it left them.
  const isVerls = namesIn(layout.folder).some((name) => name.startsWith('model_world_size_'));
  if (lender !== undefined && !isVerls) return configFileOf(requireLayout(lender), {});
  throw inputError(
    missing,
    'this file is missing, and the shards do not identify their model',
    "Copy the base model's config.json there",
  );
}

export function readConfig(layout: Layout, options: OpenOptions): ModelConfig {
  const configFile = configFileOf(layout, options);
  const saved = readJsonObject(configFile);
  const isOwn = configFile === fileOf(layout, CONFIG_FILE);
  // A trainer decodes a quantized model as it loads it, so its shards are plain whatever the starting model is.
  if (layout.kind === 'megatron' || (layout.kind === 'dcp' && !isOwn)) delete saved.quantization_config;
  return { config: withOverrides(saved, options.config), configFile, isOwn };
}

/** True if the checkpoint lacks its config or its frozen weights, and does not say where they are. */
export function needsStartingModel(path: string): boolean {
  const layout = findLayout(path);
  if (layout && ['dcp', 'safetensors-shards', 'megatron'].includes(layout.kind)) return !fileOf(layout, CONFIG_FILE);
  if (layout?.kind !== 'fsdp') return false;
  if (!adapterConfigOf(layout)?.endsWith(VERL_ADAPTER_CONFIG_FILE)) return !fileOf(layout, CONFIG_FILE);
  try {
    return splitPeftState(readWeights(layout).tensors).base.size === 0;
  } catch {
    // The job reports a checkpoint that cannot be opened.
    return false;
  }
}
