import { join } from 'node:path';
import { namesIn } from '../../files/read';
import { inputError, type InputError } from '../../protocol/errors';
import { damaged, missingShard } from '../damage';
import { FSDP_SHARD } from '../fileNames';
import { concatenated } from '../rearrange';
import {
  elementCount,
  isSizeList,
  sameShape,
  sameValues,
  view,
  type OtherTensor,
  type Tensor,
  type TensorMap,
} from '../tensor';
import { isList, PythonObject } from './pickle';
import { floatTensorOf, readTorchDict, tensorOf, weightNames } from './stateDict';

const MERGE = 'Merge it with "python -m verl.model_merger merge --backend fsdp --local_dir ACTOR --target_dir OUT"';
/** Enough to tell copies of a tensor from its pieces. */
const COMPARED_ELEMENTS = 1024;

/** What one rank's file holds under a name. */
interface Held {
  file: string;
  name: string;
  value: unknown;
}

/** Every rank's file, in rank order. */
export function fsdpFilesIn(folder: string): string[] {
  const names = namesIn(folder);
  const worlds = [...new Set(names.flatMap((name) => FSDP_SHARD.exec(name)?.[1] ?? []))];
  if (worlds.length > 1)
    throw inputError(folder, `it holds shards of ${worlds.join(' and of ')} ranks`, 'Move the older set away');
  const files: string[] = [];
  for (let rank = 0; rank < Math.max(1, Number(worlds[0])); rank++) {
    const name = `model_world_size_${worlds[0]}_rank_${rank}.pt`;
    if (!names.includes(name)) throw missingShard(join(folder, name));
    files.push(join(folder, name));
  }
  return files;
}

function attribute(value: unknown, ...path: string[]): unknown {
  return path.reduce((holder, name) => (holder instanceof PythonObject ? holder.get(name) : undefined), value);
}

function classOf(value: unknown): string {
  return value instanceof PythonObject ? value.className.slice(value.className.lastIndexOf('.') + 1) : '';
}

function unknownSharding({ file, name }: Held, how: string): InputError {
  return inputError(file, `${name} is sharded in a way that RunLens does not read (${how})`, MERGE);
}

function misfit({ file, name }: Held): InputError {
  return damaged(file, `the ranks' pieces of ${name} do not make up the whole weight`);
}

function joinPieces(held: Held, pieces: Tensor[], axis: number): Tensor {
  const [first, ...others] = pieces.filter(({ shape }) => elementCount(shape) > 0).map(({ shape }) => shape);
  const agree = (shape: readonly number[]): boolean =>
    axis < shape.length && sameShape(shape.with(axis, 0), first.with(axis, 0));
  if (pieces.length === 0 || (first && ![first, ...others].every(agree))) throw misfit(held);
  return concatenated(pieces, axis);
}

interface Placement {
  meshAxis: number;
  /** Undefined where the ranks along this axis of the mesh hold copies. */
  axis?: number;
  /** Above 1 where tensor parallelism, which comes later in the mesh, split the same axis first. */
  splitFactor: number;
}

function readPlacement(held: Held, placement: unknown, meshAxis: number): Placement {
  const kind = classOf(placement);
  if (kind === 'Replicate') return { meshAxis, splitFactor: 1 };
  // These are dataclasses in older versions of PyTorch, and pickled as a tuple of their fields in newer ones.
  const fields = placement instanceof PythonObject ? [placement.state].flat() : [];
  const axis = attribute(placement, 'dim') ?? fields[0];
  const splitFactor = kind === 'Shard' ? 1 : (attribute(placement, 'split_factor') ?? fields[1]);
  if (/^(_Strided)?Shard$/.test(kind) && typeof axis === 'number' && axis >= 0 && typeof splitFactor === 'number')
    return { meshAxis, axis, splitFactor };
  throw unknownSharding(held, kind);
}

/** Each rank holds one piece, and knows its own coordinates in the mesh of devices. */
function fromDTensors(ranks: Held[]): { whole: Tensor; shape: unknown } {
  const [first] = ranks;
  const listed = attribute(first.value, '_spec', 'placements');
  if (!isList(listed)) throw unknownSharding(first, 'no placements');
  const placements = listed.map((placement, meshAxis) => readPlacement(first, placement, meshAxis));
  const pieces = ranks.map((held) => {
    const at = attribute(held.value, '_spec', 'mesh', '_coordinate_on_dim');
    if (!isSizeList(at) || at.length !== placements.length) throw unknownSharding(held, 'no place in the mesh');
    return { held, at };
  });
  const sizeOf = ({ meshAxis }: Placement): number => 1 + Math.max(...pieces.map(({ at }) => at[meshAxis]));
  const [plain, strided] = [false, true].map((late) => placements.filter((each) => each.splitFactor > 1 === late));
  for (const { axis, meshAxis, splitFactor } of strided) {
    const sharers = placements.filter((other) => other.axis === axis && other.meshAxis !== meshAxis);
    if (sharers.length !== 1 || sizeOf(sharers[0]) !== splitFactor) throw unknownSharding(first, '_StridedShard');
  }
  const assemble = (chosen: typeof pieces, [placement, ...inner]: Placement[]): Tensor => {
    if (chosen.length === 0) throw misfit(first);
    const { file, name, value } = chosen[0].held;
    if (!placement) return floatTensorOf(file, name, attribute(value, '_local_tensor'));
    const part = (index: number): Tensor =>
      assemble(
        chosen.filter(({ at }) => at[placement.meshAxis] === index),
        inner,
      );
    if (placement.axis === undefined) return part(0);
    return joinPieces(
      first,
      Array.from({ length: Math.min(sizeOf(placement), ranks.length) }, (_, index) => part(index)),
      placement.axis,
    );
  };
  return { whole: assemble(pieces, [...plain, ...strided]), shape: (first.value as PythonObject).args[2] };
}

/** Each rank holds any number of pieces, each with its offsets in the whole. */
function fromShardedTensors(ranks: Held[]): { whole: Tensor; shape: unknown } {
  const stateOf = ({ value }: Held): unknown[] =>
    value instanceof PythonObject && isList(value.state) ? value.state : [];
  const pieces = new Map<string, { offsets: number[]; tensor: Tensor }>();
  for (const held of ranks) {
    for (const shard of [stateOf(held)[0]].flat()) {
      const offsets = attribute(shard, 'metadata', 'shard_offsets');
      if (!isSizeList(offsets)) throw unknownSharding(held, 'no offsets');
      const tensor = floatTensorOf(held.file, held.name, attribute(shard, 'tensor'));
      if (elementCount(tensor.shape) > 0 && !pieces.has(String(offsets)))
        pieces.set(String(offsets), { offsets, tensor });
    }
  }
  const axes = new Set(
    [...pieces.values()].flatMap(({ offsets }) => offsets.flatMap((at, axis) => (at > 0 ? [axis] : []))),
  );
  if (axes.size > 1) throw unknownSharding(ranks[0], 'a ShardedTensor cut along two axes');
  const [axis = 0] = axes;
  const ordered = [...pieces.values()].sort((a, b) => a.offsets[axis] - b.offsets[axis]);
  let end = 0;
  for (const { offsets, tensor } of ordered) {
    if (offsets[axis] !== end) throw misfit(ranks[0]);
    end += tensor.shape[axis];
  }
  const whole = joinPieces(
    ranks[0],
    ordered.map(({ tensor }) => tensor),
    axis,
  );
  return { whole, shape: attribute(stateOf(ranks[0])[1], 'size') };
}

/** Buffers are whole on every rank. Plain tensors that differ are pieces along the first axis, as verl takes them. */
function fromPlainTensors(ranks: Held[]): Tensor | OtherTensor {
  const [first, ...others] = ranks.map(({ file, name, value }) => tensorOf(file, name, value));
  if (first.kind === 'other' || first.shape.length === 0) return first;
  const start = (tensor: Tensor): Tensor => view(tensor, 0, [Math.min(COMPARED_ELEMENTS, elementCount(tensor.shape))]);
  const isCopy = (other: Tensor | OtherTensor): boolean =>
    other.kind !== 'other' && sameShape(first.shape, other.shape) && sameValues(start(first), start(other));
  if (others.every(isCopy)) return first;
  return joinPieces(
    ranks[0],
    ranks.map(({ file, name, value }) => floatTensorOf(file, name, value)),
    0,
  );
}

function assembled(ranks: Held[]): Tensor | OtherTensor {
  const kind = classOf(ranks[0].value);
  if (kind !== 'DTensor' && kind !== 'ShardedTensor') return fromPlainTensors(ranks);
  const { whole, shape } = (kind === 'DTensor' ? fromDTensors : fromShardedTensors)(ranks);
  if (!isSizeList(shape) || !sameShape(whole.shape, shape)) throw misfit(ranks[0]);
  return whole;
}

/** The state dicts that the ranks of FSDP 1 or 2 saved, as whole weights. */
export function readFsdpShards(files: string[]): TensorMap {
  const states = files.map(readTorchDict);
  const names = weightNames(states[0]);
  const odd = states.findIndex((state) => String(weightNames(state).sort()) !== String(names.toSorted()));
  if (odd >= 0) throw damaged(files[odd], "it does not hold the same weights as rank 0's file");
  return new Map(
    names.map((name) => [name, assembled(files.map((file, rank) => ({ file, name, value: states[rank][name] })))]),
  );
}
