import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readJsonObject } from '../files/read';
import { findOnnxFile } from './onnxExport';

export const CONFIG_FILE = 'config.json';
export const WEIGHTS_FILE = 'model.safetensors';
export const SHARD_INDEX_FILE = 'model.safetensors.index.json';
export const ADAPTER_CONFIG_FILE = 'adapter_config.json';
export const ADAPTER_WEIGHTS_FILE = 'adapter_model.safetensors';
export const TRAINER_STATE_FILE = 'trainer_state.json';

export function hasWholeWeights(folder: string): boolean {
  return [WEIGHTS_FILE, SHARD_INDEX_FILE].some((name) => existsSync(join(folder, name)));
}

export function isAdapterFolder(folder: string): boolean {
  return existsSync(join(folder, ADAPTER_CONFIG_FILE));
}

export function isModelFolder(folder: string): boolean {
  return (
    isAdapterFolder(folder) ||
    (existsSync(join(folder, CONFIG_FILE)) && hasWholeWeights(folder)) ||
    findOnnxFile(folder) !== undefined
  );
}

/** The step in a name such as checkpoint-40, global_step_40, global_step40_hf or step_40. */
export function stepInName(folder: string): number | null {
  const match = /^(?:checkpoint|ckpt|(?:global[_-])?step)[_-]?(\d+)(?:[_-]\D.*)?$/i.exec(basename(folder));
  return match ? Number(match[1]) : null;
}

export function stepOf(folder: string): number | null {
  const named = stepInName(folder);
  if (named !== null) return named;
  try {
    const { global_step: step } = readJsonObject(join(folder, TRAINER_STATE_FILE));
    return typeof step === 'number' ? step : null;
  } catch {
    return null;
  }
}

/** Step order, with checkpoints that have no step (a final model, usually) last. */
export function byStep(first: { step: number | null }, second: { step: number | null }): number {
  return (first.step ?? Number.MAX_SAFE_INTEGER) - (second.step ?? Number.MAX_SAFE_INTEGER);
}
