import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { errorOf, inputError } from '../base/errors';
import type { JsonObject } from '../base/json';
import { naturalOrder } from '../base/lists';
import { digest, exactStamp, fileStamp } from '../files/digest';
import { readJsonObject } from '../files/read';
import {
  baseLayoutOf,
  isMergerOutput,
  megatronBaseOf,
  readConfig,
  requireLayout,
  type OpenOptions,
} from './configAndBase';
import { damaged } from './damage';
import { ADAPTER_CONFIG_FILE, CONFIG_FILE, MEGATRON_RUN_CONFIG_FILE, PADDLE_ADAPTER_CONFIG_FILE } from './fileNames';
import { readWeights } from './formats/readWeights';
import { requireLastShards } from './formats/safetensorsShards';
import {
  adapterBeside,
  adapterConfigOf,
  fileOf,
  findLayout,
  stepFolderOf,
  tokenizerFolderOf,
  type Layout,
} from './layout';
import { inTransformersTerms } from './megatron/open';
import { readMegatronLoraConfig } from './megatron/recordedSettings';
import type { ModelOverrides } from './overrides';
import { fromPaddle, holdsPaddleWeights } from './paddle/convert';
import { readAdapterConfig } from './peft/adapterConfig';
import { applyAdapter } from './peft/apply';
import { commonName, splitPeftState } from './peft/names';
import { readLoraOptions } from './peft/options';
import { withBothTables } from './peft/tying';
import { dequantized } from './quantized/dequantize';
import { Settings } from './settings';
import { sameValues, type ConfigAndTensors, type OtherTensor, type Tensor, type TensorSource } from './tensors/tensor';
import type { SavedModel } from './trainers/names';
import { fromPrimeRl, isPrimeConfig, primeConfigOf, readPrimeLoraConfig } from './trainers/primeRl';
import { fromTorchtitan, isTorchtitans } from './trainers/torchtitan';

/** A model in transformers' terms, whatever saved it: that library's config, tensor names and shapes. */
export interface Checkpoint {
  /** The step's folder, if the path that was opened is the part of it that holds the weights. */
  folder: string;
  /** Where the config is: the folder itself, one in or near it, or an adapter's base. */
  baseFolder: string;
  /** Set where the trainer saved the tokenizer apart from both of those. */
  tokenizerFolder?: string;
  config: JsonObject;
  tensors: TensorSource;
  /** Each weights file with its stamp at the time of opening. */
  stamps: ReadonlyMap<string, string>;
  /** The configs that decide what the weights compute: the model's, and then any adapter's. */
  configs: JsonObject[];
  /** Changes whenever a config or a file is touched. It keys the caches, and needs no weights to be read. */
  stamp: string;
  /** Doubts that its files raise, such as settings that differ from the config's. */
  cautions?: string[];
  /** A user's own export, for a model with no weights that can be read. It then has no tensors, and maybe no config. */
  onnxFile?: string;
}

type Opened = Omit<Checkpoint, 'folder' | 'stamp'>;

/** A quick look at the file names, to refuse a wrong folder before the user is asked anything. */
export function requireCheckpointFiles(folder: string): void {
  requireLayout(folder);
}

function readLoraConfig(file: string): JsonObject {
  if (isPrimeConfig(file)) return readPrimeLoraConfig(file);
  return file.endsWith(MEGATRON_RUN_CONFIG_FILE) ? readMegatronLoraConfig(file) : readAdapterConfig(file);
}

/** The trainer's own settings, which count only where the weights hold an adapter. */
function trainerConfigOf(layout: Layout): string | undefined {
  return layout.kind === 'megatron' ? fileOf(layout, MEGATRON_RUN_CONFIG_FILE) : primeConfigOf(layout);
}

function withAdapter(
  base: Opened,
  adapter: TensorSource,
  configFile: string,
  stamps: Opened['stamps'],
  options: OpenOptions,
): Opened {
  const config = { ...readLoraConfig(configFile), ...options.adapter };
  const model = applyAdapter(base, adapter, readLoraOptions(new Settings(configFile, config)));
  const allStamps = new Map([...base.stamps, ...stamps]);
  return { ...base, ...model, stamps: allStamps, configs: [base.config, config] };
}

/** Opens the base of an adapter that was saved without it. */
function openBase(layout: Layout, configFile: string, options: OpenOptions): Opened {
  const base = openWhole(baseLayoutOf(configFile, options), { config: options.config });
  // verl keeps the run's own tokenizer beside the adapter.
  const nearby = dirname(fileOf(layout, CONFIG_FILE) ?? configFile);
  return nearby === dirname(configFile) ? base : { ...base, baseFolder: nearby };
}

function openAdapter(layout: Layout & { kind: 'adapter' }, options: OpenOptions): Opened {
  const { configFile } = layout;
  const base = openBase(layout, configFile, options);
  const { tensors, stamps } = readWeights(layout);
  const byPaddle = configFile.endsWith(PADDLE_ADAPTER_CONFIG_FILE);
  const adapter = byPaddle ? fromPaddle({ config: base.config, tensors }, configFile).tensors : tensors;
  return withAdapter(base, adapter, configFile, stamps, options);
}

function inHuggingFaceTerms(saved: ConfigAndTensors, layout: Layout, configFile: string): ConfigAndTensors {
  const byPaddle = ('file' in layout && /\.pdparams(\.index\.json)?$/.test(layout.file)) || holdsPaddleWeights(saved);
  return byPaddle ? fromPaddle(saved, configFile) : dequantized(saved, configFile);
}

/** The weights under transformers' names, with any adapter still among them. */
function readState(layout: Layout, options: OpenOptions): ReturnType<typeof readWeights> & Pick<Opened, 'cautions'> {
  const { tensors, stamps } = readWeights(layout);
  if (layout.kind === 'megatron') {
    const { folder } = layout;
    const { tensors: renamed, warnings } = inTransformersTerms(folder, tensors, readConfig(layout, options));
    if (splitPeftState(renamed).base.size === 0 && !megatronBaseOf(folder, options))
      warnings.push(
        `${folder} contains only LoRA weights, and does not name a base model that is on this machine. The LoRA weights are applied to the reference.`,
      );
    return { tensors: renamed, stamps, cautions: warnings };
  }
  const model = (): SavedModel => {
    const { config, configFile } = readConfig(layout, options);
    return { settings: new Settings(configFile, config), tensors, folder: layout.folder };
  };
  if (layout.kind === 'safetensors-shards') requireLastShards(model());
  if (layout.kind !== 'dcp') return { tensors, stamps };
  return { tensors: (isTorchtitans(tensors) ? fromTorchtitan : fromPrimeRl)(model()), stamps };
}

/** A trainer's own files hold the model as it was wrapped, so there may be an adapter among the weights. */
function openWhole(layout: Layout, options: OpenOptions): Opened {
  const { tensors: state, stamps, cautions } = readState(layout, options);
  const { base: tensors, adapter } = splitPeftState(state);
  const adapterConfig = adapterConfigOf(layout) ?? (adapter.size > 0 ? trainerConfigOf(layout) : undefined);
  if (adapter.size > 0 && !adapterConfig) {
    throw inputError(
      layout.folder,
      `this checkpoint contains LoRA weights, but no ${ADAPTER_CONFIG_FILE} that specifies their lora_alpha`,
      `Copy the run's ${ADAPTER_CONFIG_FILE} into this folder`,
    );
  }
  const adapted = (base: Opened): Opened =>
    adapter.size > 0 && adapterConfig ? withAdapter(base, adapter, adapterConfig, stamps, options) : base;
  const beside = adapterBeside(layout);
  // The files may hold the adapter without its frozen base, or the other way round.
  if (adapterConfig && !isMergerOutput(layout)) {
    if (tensors.size === 0) return adapted({ ...openBase(layout, adapterConfig, options), cautions });
    if (adapter.size === 0 && beside) return openAdapter(beside, options);
    if (adapter.size === 0 && dirname(adapterConfig) === layout.folder)
      throw damaged(adapterConfig, "the adapter's weights are missing, so the checkpoint is incomplete");
  }
  const { config, configFile } = readConfig(layout, options);
  const model = inHuggingFaceTerms({ config, tensors }, layout, configFile);
  return adapted({ ...model, baseFolder: dirname(configFile), stamps, configs: [config], cautions });
}

function openOnnx(layout: Layout, onnxFile: string): Opened {
  const configFile = fileOf(layout, CONFIG_FILE);
  const config = configFile ? readJsonObject(configFile) : {};
  const { tensors, stamps } = readWeights(layout);
  const baseFolder = configFile ? dirname(configFile) : layout.folder;
  return { baseFolder, config, tensors, stamps, configs: [config], onnxFile };
}

function openLayout(layout: Layout, options: OpenOptions): Opened {
  if (layout.kind === 'onnx') return openOnnx(layout, layout.file);
  if (layout.kind === 'adapter') return openAdapter(layout, options);
  // As a reference, the merger's output stands for the base.
  const beside = isMergerOutput(layout) && options.reference !== undefined && adapterBeside(layout);
  return beside ? openAdapter(beside, options) : openWhole(layout, options);
}

/** Reads configs and headers only. Give `reference` for a checkpoint that will be scored against it. */
export function openCheckpoint(path: string, reference?: string, overrides: ModelOverrides = {}): Checkpoint {
  const layout = requireLayout(path);
  const step = stepFolderOf(path);
  const opened = openLayout(layout, { ...overrides, reference });
  return {
    folder: isDeepStrictEqual(findLayout(step), layout) ? step : path,
    ...opened,
    tokenizerFolder: tokenizerFolderOf(layout),
    stamp: digest(opened.configs, [...opened.stamps.keys()].map(exactStamp)),
  };
}

const foundWhole = new WeakSet<TensorSource>();

function findPieces(tensor: Tensor | OtherTensor): void {
  if (tensor.kind === 'low-rank') [tensor.base, tensor.up, tensor.down].forEach(findPieces);
  else if (tensor.kind === 'computed') tensor.parts?.forEach(findPieces);
}

/** Opening leaves the pieces of a large sharded checkpoint to be found later. This finds them, and reads no values. */
export function hasAllPieces({ tensors }: Checkpoint): boolean {
  if (!foundWhole.has(tensors) && !errorOf(() => tensors.forEach(findPieces))) foundWhole.add(tensors);
  return foundWhole.has(tensors);
}

/** Weights are read stage by stage, so a file saved over meanwhile would mix two models. */
export function requireUnchanged(checkpoint: Checkpoint): void {
  for (const [file, stamp] of checkpoint.stamps) {
    if (!existsSync(file))
      throw inputError(
        file,
        'this file was deleted while the job was running',
        'Score a checkpoint that the trainer will not delete',
        'deleted',
      );
    if (fileStamp(file) !== stamp)
      throw inputError(
        file,
        'this file changed while the job was running',
        'Wait until the checkpoint is fully saved, then score it again',
        'changed',
      );
  }
}

function sameTensor(first: Tensor | OtherTensor, second: Tensor | OtherTensor | undefined): boolean {
  if (!second) return false;
  if (first.kind === 'other' || second.kind === 'other') return first.kind === second.kind;
  return sameValues(first, second);
}

export function sameWeights(first: Checkpoint, second: Checkpoint): boolean {
  if (first.stamp === second.stamp) return true;
  if (first.onnxFile ?? second.onnxFile) return false;
  const [left, right] = [first, second].map(
    (model) => new Map([...withBothTables(model).tensors].map(([name, tensor]) => [commonName(name), tensor])),
  );
  // Last layers first: where part of a model is frozen, it is usually the start.
  const entries = [...left].sort(([a], [b]) => naturalOrder(b, a));
  const adaptedFirst = entries.sort(([, a], [, b]) => Number(b.kind === 'low-rank') - Number(a.kind === 'low-rank'));
  return left.size === right.size && adaptedFirst.every(([name, tensor]) => sameTensor(tensor, right.get(name)));
}
