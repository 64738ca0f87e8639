import { basename, join } from 'node:path';
import { inputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { sumOf } from '../../base/lists';
import { isDict, isList } from '../../files/pickle';
import { namesIn } from '../../files/read';
import { damaged, missingShard } from '../damage';
import { elementCount, isSizeList, joined, view, type Tensor, type TensorMap } from '../tensors/tensor';
import { floatTensorOf, readTorchDict, tensorOf, weightNames } from './stateDict';

const RANKED = /^(?:\w+_)?zero_pp_rank_(\d+)_mp_rank_00_(model|optim)_states\.pt$/;
const WHOLE_MODEL = 'mp_rank_00_model_states.pt';
/** Tensor, pipeline and expert parallelism. */
const SPLIT_MODEL = /mp_rank_0*[1-9]\d*_|^layer_\d+|^expp_rank_/;

/** The files of model states, then those of optimizer states, each in rank order. */
export function zeroFilesIn(folder: string): string[] {
  const names = namesIn(folder);
  if (names.some((name) => SPLIT_MODEL.test(name))) {
    throw inputError(
      folder,
      'this DeepSpeed checkpoint is split by tensor, pipeline or expert parallelism, which RunLens does not support',
      'Have the trainer save a Hugging Face copy; in OpenRLHF, use --ckpt.save_hf',
    );
  }
  const ranked = (kind: string): string[] => {
    const rankOf = (name: string): number => Number(RANKED.exec(name)?.[1]);
    const found = names.filter((name) => RANKED.exec(name)?.[2] === kind).sort((a, b) => rankOf(a) - rankOf(b));
    const gap = found.findIndex((name, rank) => rankOf(name) !== rank);
    if (gap >= 0) throw missingShard(join(folder, ofRank(found[0], gap)));
    return found;
  };
  const models = names.includes(WHOLE_MODEL) ? [WHOLE_MODEL] : ranked('model');
  if (models.length === 0) throw damaged(folder, 'its model_states.pt is missing, so the checkpoint is incomplete');
  return [...models, ...ranked('optim')].map((name) => join(folder, name));
}

function ofRank(file: string, rank: number): string {
  return file.replace(/\d+(?=_mp_rank_00_\w+\.pt$)/, String(rank));
}

function dictIn(state: JsonObject, key: string): JsonObject {
  return isDict(state[key]) ? state[key] : {};
}

function shapesIn(file: string, shapes: unknown): [string, number[]][] {
  const entries = Object.entries(isDict(shapes) ? shapes : {});
  if (entries.every((entry): entry is [string, number[]] => isSizeList(entry[1]))) return entries;
  throw damaged(file, 'its list of parameter shapes is corrupted');
}

function endToEnd(parts: Tensor[]): Tensor {
  return joined(parts, [sumOf(parts, ({ shape }) => elementCount(shape))]);
}

/** One rank's float32 weights: a flat piece for each group of parameters. */
interface Partition {
  file: string;
  optimizer: JsonObject;
  groups: Tensor[];
}

function readPartitions(files: string[]): Partition[] {
  const partitions = files.map((file) => {
    const optimizer = dictIn(readTorchDict(file), 'optimizer_state_dict');
    const groups = optimizer.single_partition_of_fp32_groups ?? optimizer.fp32_flat_groups;
    if (!isList(groups)) throw damaged(file, "this file does not contain ZeRO's float32 weights");
    return { file, optimizer, groups: groups.map((group) => floatTensorOf(file, 'a group of weights', group)) };
  });
  const counts = [partitions[0].optimizer.partition_count].flat();
  if (!isSizeList(counts)) throw damaged(files[0], 'this file does not record the number of ranks');
  const world = counts.reduce((most, count) => Math.max(most, count), 0);
  if (world > files.length) throw missingShard(ofRank(files[0], files.length));
  const odd = partitions.find(({ groups }, rank) => rank >= world || groups.length !== partitions[0].groups.length);
  if (odd)
    throw inputError(
      odd.file,
      "this file is not from the same save as rank 0's file",
      'Move it out of this folder, or copy the checkpoint again',
    );
  return partitions;
}

function sizesDiffer({ file }: Partition): Error {
  return damaged(file, "the ranks' float32 weights do not add up to the model's parameters");
}

/** ZeRO stages 1 and 2 flatten a group's parameters, and give each rank a contiguous slice of the result. */
function fromStretches(partitions: Partition[], groups: [string, number[]][][]): [string, Tensor][] {
  const paddings = partitions[0].optimizer.param_alignment_paddings;
  if (groups.length !== partitions[0].groups.length) throw sizesDiffer(partitions[0]);
  return groups.flatMap((shapes, group) => {
    const flat = endToEnd(partitions.map((partition) => partition.groups[group]));
    const gaps = isList(paddings) && isSizeList(paddings[group]) ? paddings[group] : [];
    let end = 0;
    const tensors = shapes.map(([name, shape], index): [string, Tensor] => {
      const start = end;
      if (start + elementCount(shape) > flat.shape[0]) throw sizesDiffer(partitions[0]);
      end += elementCount(shape) + (gaps[index] ?? 0);
      return [name, view(flat, start, shape)];
    });
    // A group is padded to a multiple of twice the number of ranks.
    if (flat.shape[0] - end >= 2 * partitions.length) throw sizesDiffer(partitions[0]);
    return tensors;
  });
}

/** Stage 3 gives each rank an equal slice of every parameter, the last ones padded. */
function fromSlices(partitions: Partition[], shapes: [string, number[]][]): [string, Tensor][] {
  const flats = partitions.map(({ groups }) => endToEnd(groups));
  const sliceOf = (shape: number[]): number => Math.ceil(elementCount(shape) / partitions.length);
  const total = sumOf(shapes, ([, shape]) => sliceOf(shape));
  const odd = flats.findIndex(({ shape }) => shape[0] !== total);
  if (odd >= 0) throw sizesDiffer(partitions[odd]);
  let end = 0;
  return shapes.map(([name, shape]) => {
    const start = (end += sliceOf(shape)) - sliceOf(shape);
    return [name, view(endToEnd(flats.map((flat) => view(flat, start, [sliceOf(shape)]))), 0, shape)];
  });
}

/**
 * Reads the weights as DeepSpeed's zero_to_fp32.py does: the optimizer's float32 copies, and frozen parameters as
 * saved. If a stage 1 or 2 checkpoint has no optimizer files left, this returns the model's 16-bit weights.
 */
export function readZeroCheckpoint(files: string[]): TensorMap {
  const [modelFiles, optimizerFiles] = ['model', 'optim'].map((kind) =>
    files.filter((file) => file.endsWith(`${kind}_states.pt`)),
  );
  const [[file], states] = [modelFiles, modelFiles.map((each) => readTorchDict(each))];
  const [state] = states;
  const module = dictIn(state, 'module');
  const sliced = basename(file) !== WHOLE_MODEL;
  const buffers = isList(state.buffer_names) ? state.buffer_names : [];
  const wholeNames = weightNames(module).filter((name) => !sliced || buffers.includes(name));
  const tensors: TensorMap = new Map(wholeNames.map((name) => [name, tensorOf(file, name, module[name])]));
  if (optimizerFiles.length === 0) {
    if (!sliced) return tensors;
    throw damaged(file, 'ZeRO stage 3 stores its weights in the optim_states.pt files, which are missing');
  }

  const partitions = readPartitions(optimizerFiles);
  const groups = [state.param_shapes].flat().map((shapes) => shapesIn(file, shapes));
  if (sliced && modelFiles.length < partitions.length) throw missingShard(ofRank(file, modelFiles.length));
  const trained = sliced ? fromSlices(partitions, groups.flat()) : fromStretches(partitions, groups);
  for (const [name, tensor] of trained) tensors.set(name, tensor);
  for (const [name, shape] of sliced ? shapesIn(file, state.frozen_param_shapes) : []) {
    const slices = states.map((each, rank) =>
      floatTensorOf(modelFiles[rank], name, dictIn(each, 'frozen_param_fragments')[name]),
    );
    const flat = endToEnd(slices);
    if (flat.shape[0] !== Math.ceil(elementCount(shape) / slices.length) * slices.length)
      throw damaged(file, `the ranks' shards of ${name} do not add up to the full tensor`);
    tensors.set(name, view(flat, 0, shape));
  }
  for (const [name, original] of Object.entries(dictIn(state, 'shared_params'))) {
    const tensor = typeof original === 'string' ? tensors.get(original) : undefined;
    if (tensor) tensors.set(name, tensor);
  }
  return tensors;
}
