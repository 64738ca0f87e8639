import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { digest, fileStamp } from '../files/digest';
import { isFolder, namesIn, readJsonObject, readOptionalJsonObject } from '../files/read';
import { inputError, type InputError } from '../protocol/errors';
import type { JsonObject } from '../protocol/json';
import * as layout from './layout';
import { ancestorsOf, locateModel } from './locate';
import { applyLora } from './lora';
import { WAIT_OR_COPY_AGAIN } from './damage';
import { findOnnxFile, onnxFilesOf } from './onnxExport';
import { readSafetensors } from './safetensors';
import { readShards } from './shardIndex';
import { Settings } from './settings';
import { sameValues, type Tensor, type OtherTensor, type TensorSource } from './tensor';

export interface Checkpoint {
  folder: string;
  /** Where the config is: the folder itself, or an adapter's base. */
  baseFolder: string;
  config: JsonObject;
  tensors: TensorSource;
  /** Each weights file with its stamp at the time of opening. */
  stamps: ReadonlyMap<string, string>;
  fingerprint: string;
  /** A user's own export, for a model with no weights that can be read. It then has no tensors, and maybe no config. */
  onnxFile?: string;
}

const OTHER_LAYOUTS: [RegExp, string][] = [
  [/^(pytorch_model|adapter_model).*\.bin$/, 'PyTorch pickle'],
  [/^actor$|^model_world_size_/, "verl's FSDP shard"],
  [/\.gguf$/, 'GGUF'],
  [/\.pdparams$/, 'Paddle'],
  [/\.distcp$/, 'torch distributed checkpoint'],
  [/model_states\.pt$/, 'DeepSpeed'],
];

function noWeights(folder: string): InputError {
  const names = namesIn(folder);
  const other = OTHER_LAYOUTS.find(([pattern]) => names.some((name) => pattern.test(name)));
  if (other) {
    return inputError(
      folder,
      `its weights are in ${other[1]} format, and RunLens reads safetensors`,
      'Save the model as safetensors',
    );
  }
  if (names.some((name) => layout.stepInName(name) !== null)) {
    return inputError(folder, 'this is a run, not a checkpoint', 'Pick one or more of the checkpoint folders in it');
  }
  const started = names.some((name) => /config\.json$|\.safetensors$/.test(name)) || layout.stepInName(folder) !== null;
  return started
    ? inputError(folder, 'it is incomplete: its weights, or the index of their shards, are missing', WAIT_OR_COPY_AGAIN)
    : inputError(folder, 'there is no model here', `Pick a folder with ${layout.CONFIG_FILE} and safetensors weights`);
}

function stampsOf(tensors: TensorSource): Map<string, string> {
  const files = new Set([...tensors.values()].flatMap((tensor) => (tensor.kind === 'stored' ? [tensor.file] : [])));
  return new Map([...files].map((file) => [file, fileStamp(file)]));
}

function openWhole(folder: string): Checkpoint {
  const configFile = join(folder, layout.CONFIG_FILE);
  if (!existsSync(configFile))
    throw inputError(configFile, 'it is missing, so the checkpoint is incomplete', WAIT_OR_COPY_AGAIN);
  const config = readJsonObject(configFile);
  // A single file wins over an index, as in transformers.
  const single = join(folder, layout.WEIGHTS_FILE);
  const tensors = existsSync(single)
    ? readSafetensors(single)
    : readShards(join(folder, layout.SHARD_INDEX_FILE), readSafetensors);
  const stamps = stampsOf(tensors);
  return { folder, baseFolder: folder, config, tensors, stamps, fingerprint: digest(config, [...stamps]) };
}

function openAdapter(folder: string): Checkpoint {
  const configFile = join(folder, layout.ADAPTER_CONFIG_FILE);
  const adapterConfig = readJsonObject(configFile);
  const settings = new Settings(configFile, adapterConfig);
  const weightsFile = join(folder, layout.ADAPTER_WEIGHTS_FILE);
  const baseName = settings.text('base_model_name_or_path');
  const baseFolder = locateModel(baseName, ancestorsOf(dirname(folder)).concat(folder))?.path;
  if (!baseFolder || realpathSync(baseFolder) === realpathSync(folder)) {
    throw inputError(
      configFile,
      `its base model ${baseName} is not on this machine`,
      'Download it, or correct base_model_name_or_path',
    );
  }
  if (layout.isAdapterFolder(baseFolder)) {
    throw inputError(configFile, `its base ${baseName} is an adapter too`, 'Merge that one into a whole model first');
  }
  const base = openWhole(baseFolder);
  const adapter = readSafetensors(weightsFile);
  const tensors = applyLora(base.tensors, adapter, settings, base.config.model_type);
  const stamps = new Map([...base.stamps, ...stampsOf(adapter)]);
  return { ...base, folder, tensors, stamps, fingerprint: digest(base.config, adapterConfig, [...stamps]) };
}

function openOnnx(path: string, onnxFile: string): Checkpoint {
  const folder = isFolder(path) ? path : dirname(path);
  const candidates = [folder, ...(basename(folder) === 'onnx' ? [dirname(folder)] : []), dirname(onnxFile)];
  const baseFolder = candidates.find((each) => existsSync(join(each, layout.CONFIG_FILE))) ?? folder;
  const config = readOptionalJsonObject(join(baseFolder, layout.CONFIG_FILE));
  const stamps = new Map(onnxFilesOf(onnxFile).map((file) => [file, fileStamp(file)]));
  const fingerprint = digest(config, [...stamps]);
  return { folder: path, baseFolder, config, tensors: new Map(), stamps, fingerprint, onnxFile };
}

function onnxOnly(path: string): string | undefined {
  return layout.isAdapterFolder(path) || layout.hasWholeWeights(path) ? undefined : findOnnxFile(path);
}

/** A quick look at the file names, to refuse a wrong folder before the user is asked anything. */
export function requireCheckpointFiles(folder: string): void {
  if (onnxOnly(folder)) return;
  if (!isFolder(folder)) throw inputError(folder, 'there is no such folder', "Name a checkpoint's folder");
  const [adapter, whole] = [layout.isAdapterFolder(folder), layout.hasWholeWeights(folder)];
  if (adapter && whole) {
    throw inputError(
      folder,
      'it holds both whole weights and an adapter, so which is meant is unclear',
      'Move one of them away',
    );
  }
  if (!(adapter ? existsSync(join(folder, layout.ADAPTER_WEIGHTS_FILE)) : whole)) throw noWeights(folder);
}

/** Reads configs and headers only. */
export function openCheckpoint(folder: string): Checkpoint {
  requireCheckpointFiles(folder);
  const onnxFile = onnxOnly(folder);
  if (onnxFile) return openOnnx(folder, onnxFile);
  return layout.isAdapterFolder(folder) ? openAdapter(folder) : openWhole(folder);
}

/** Weights are read stage by stage, so a file saved over meanwhile would mix two models. */
export function requireUnchanged(checkpoint: Checkpoint): void {
  for (const [file, stamp] of checkpoint.stamps) {
    if (!existsSync(file))
      throw inputError(file, 'it was deleted while the job ran', 'Score a checkpoint that the trainer keeps');
    if (fileStamp(file) !== stamp)
      throw inputError(file, 'it changed while the job ran', 'Wait until it is saved, then score it again');
  }
}

function sameTensor(first: Tensor | OtherTensor, second: Tensor | OtherTensor | undefined): boolean {
  if (!second) return false;
  if (first.kind === 'other' || second.kind === 'other') return first.kind === second.kind;
  return sameValues(first, second);
}

export function sameWeights(first: Checkpoint, second: Checkpoint): boolean {
  if (first.fingerprint === second.fingerprint) return true;
  if (first.onnxFile ?? second.onnxFile) return false;
  // Last layers first: where part of a model is frozen, it is usually the start.
  const entries = [...first.tensors].sort(([a], [b]) => b.localeCompare(a, 'en', { numeric: true }));
  const adaptedFirst = entries.sort(([, a], [, b]) => Number(b.kind === 'low-rank') - Number(a.kind === 'low-rank'));
  return (
    first.tensors.size === second.tensors.size &&
    adaptedFirst.every(([name, tensor]) => sameTensor(tensor, second.tensors.get(name)))
  );
}
