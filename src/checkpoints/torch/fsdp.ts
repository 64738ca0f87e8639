import { join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { namesIn } from '../../files/read';
import { damaged, missingShard } from '../damage';
import { FSDP_SHARD } from '../fileNames';
import { deferred, sameShape, type Tensor, type TensorMap } from '../tensors/tensor';
import { condenseShard, misfit, ShardedWeight } from './shardedTensors';
import { readTorchDict, weightNames } from './stateDict';
import { requireWholeArchive } from './torchFile';

/** Gathering this many takes about half a second. */
const MOST_PIECES_AT_ONCE = 50_000;

/** Every rank's file, in rank order. */
export function fsdpFilesIn(folder: string): string[] {
  const names = namesIn(folder);
  const worlds = [...new Set(names.flatMap((name) => FSDP_SHARD.exec(name)?.[1] ?? []))];
  if (worlds.length > 1)
    throw inputError(
      folder,
      `this folder contains shards saved with different world sizes: ${worlds.join(' and ')}`,
      'Move the older shards to another folder',
    );
  const nameOf = (rank: number): string =>
    worlds[0] ? `model_world_size_${worlds[0]}_rank_${rank}.pt` : `pytorch_model_fsdp_0_rank${rank}.bin`;
  const world = Number(worlds[0] ?? names.filter((name) => FSDP_SHARD.test(name)).length);
  const files: string[] = [];
  for (let rank = 0; rank < Math.max(1, world); rank++) {
    if (!names.includes(nameOf(rank))) throw missingShard(join(folder, nameOf(rank)));
    files.push(join(folder, nameOf(rank)));
  }
  return files;
}

function readRank(file: string): JsonObject {
  return readTorchDict(file, condenseShard);
}

/** `weights` has rank 0's pieces already. */
function withOtherRanks(weights: Map<string, ShardedWeight>, others: string[]): TensorMap {
  for (const file of others) {
    const state = readRank(file);
    if (weightNames(state).length !== weights.size) throw otherWeights(file);
    for (const [name, weight] of weights) {
      if (state[name] === undefined) throw otherWeights(file);
      weight.add(file, state[name]);
    }
  }
  return new Map([...weights].map(([name, weight]) => [name, weight.whole()]));
}

function otherWeights(file: string): InputError {
  return damaged(file, "this shard does not contain the same tensors as rank 0's file");
}

function firstRank(file: string): Map<string, ShardedWeight> {
  const state = readRank(file);
  return new Map(weightNames(state).map((name) => [name, new ShardedWeight({ file, name }, state[name])]));
}

/**
 * The state dicts that the ranks of FSDP 1 or 2 saved, as whole weights. Past `mostAtOnce` pieces, rank 0's file gives the
 * names and shapes, and the others are only checked for their end until a value is needed.
 */
export function readFsdpShards([first, ...others]: string[], mostAtOnce = MOST_PIECES_AT_ONCE): TensorMap {
  let weights: Map<string, ShardedWeight> | undefined = firstRank(first);
  const statesShapes = [...weights.values()].some(({ isSharded }) => isSharded);
  if (!statesShapes || weights.size * others.length <= mostAtOnce) return withOtherRanks(weights, others);
  others.forEach(requireWholeArchive);
  let joined: TensorMap | undefined;
  const open = (name: string, shape: readonly number[]): Tensor => {
    // An attempt that fails leaves the weights half gathered, so the next one starts afresh.
    const own = weights;
    weights = undefined;
    const tensor = (joined ??= withOtherRanks(own ?? firstRank(first), others)).get(name);
    if (tensor && tensor.kind !== 'other' && sameShape(tensor.shape, shape)) return tensor;
    throw misfit({ file: first, name });
  };
  const tensors: TensorMap = new Map();
  for (const [name, { other, shape }] of weights) tensors.set(name, other ?? deferred(shape, () => open(name, shape)));
  return tensors;
}
