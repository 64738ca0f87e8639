import { inputError, type InputError } from '../../base/errors';
import { attribute, classOf, isList, PythonObject } from '../../files/pickle';
import { damaged } from '../damage';
import { concatenated, tiled, tilingOf } from '../tensors/rearrange';
import {
  elementCount,
  isShape,
  isSizeList,
  sameShape,
  sameValues,
  view,
  type OtherTensor,
  type Tensor,
} from '../tensors/tensor';
import { floatTensorOf, tensorOf } from './stateDict';

const MERGE = 'Merge it with "python -m verl.model_merger merge --backend fsdp --local_dir ACTOR --target_dir OUT"';
/** Comparing this many elements is enough to tell replicas of a tensor from its shards. */
const COMPARED_ELEMENTS = 1024;

/** A weight in a rank's file, for messages. */
interface Place {
  file: string;
  name: string;
}

/** One rank's shard. `at` is its place in the device mesh for a DTensor, and its offsets for a ShardedTensor. */
interface Piece {
  at: number[];
  tensor: Tensor;
}

interface Placement {
  meshAxis: number;
  /** Undefined where the ranks along this axis of the mesh hold copies. */
  axis?: number;
  /** Above 1 where tensor parallelism, which comes later in the mesh, split the same axis first. */
  splitFactor: number;
}

/** What is needed of a DTensor. Its pickle has some forty other objects, which are freed while the file is read. */
class LocalShard {
  constructor(
    readonly shape: unknown,
    readonly placements: unknown,
    readonly coordinate: unknown,
    readonly tensor: unknown,
  ) {}
}

/** A hook for reading a rank's file, whose values are then given to ShardedWeight. */
export function condenseShard(_key: unknown, value: PythonObject): unknown {
  if (!value.className.endsWith('.DTensor')) return value;
  const spec = value.get('_spec');
  const coordinate = attribute(attribute(spec, 'mesh'), '_coordinate_on_dim');
  return new LocalShard(value.args[2], attribute(spec, 'placements'), coordinate, value.get('_local_tensor'));
}

function stateOf(value: unknown): unknown[] {
  return value instanceof PythonObject && isList(value.state) ? value.state : [];
}

function unknownSharding({ file, name }: Place, how: string): InputError {
  return inputError(file, `${name} is sharded in a way that RunLens does not support (${how})`, MERGE);
}

export function misfit({ file, name }: Place): InputError {
  return damaged(file, `the ranks' shards of ${name} do not add up to the full tensor`);
}

function joinPieces(place: Place, pieces: Tensor[], axis: number): Tensor {
  const shapes = pieces.map(({ shape }) => shape).filter((shape) => elementCount(shape) > 0);
  const agrees = (shape: readonly number[]): boolean =>
    axis < shape.length &&
    shape.length === shapes[0].length &&
    shape.every((size, other) => other === axis || size === shapes[0][other]);
  if (pieces.length === 0 || !shapes.every(agrees)) throw misfit(place);
  return concatenated(pieces, axis);
}

function readPlacement(place: Place, placement: unknown, meshAxis: number): Placement {
  const kind = classOf(placement);
  if (kind === 'Replicate') return { meshAxis, splitFactor: 1 };
  // These are dataclasses in older versions of PyTorch, and pickled as their fields' values in newer ones.
  const fields = placement instanceof PythonObject ? [placement.state].flat() : [];
  const axis = attribute(placement, 'dim') ?? fields[0];
  const splitFactor = kind === 'Shard' ? 1 : (attribute(placement, 'split_factor') ?? fields[1]);
  if (/^(_Strided)?Shard$/.test(kind) && typeof axis === 'number' && axis >= 0 && typeof splitFactor === 'number')
    return { meshAxis, axis, splitFactor };
  throw unknownSharding(place, kind);
}

function joinByMesh(place: Place, pieces: Piece[], placements: Placement[]): Tensor {
  if (pieces.some(({ at }) => at.length !== placements.length || at.some((index) => index >= pieces.length)))
    throw misfit(place);
  const sizeOf = ({ meshAxis }: Placement): number => 1 + Math.max(...pieces.map(({ at }) => at[meshAxis]));
  const [plain, strided] = [false, true].map((late) => placements.filter((each) => each.splitFactor > 1 === late));
  for (const { axis, meshAxis, splitFactor } of strided) {
    const sharers = placements.filter((other) => other.axis === axis && other.meshAxis !== meshAxis);
    if (sharers.length !== 1 || sizeOf(sharers[0]) !== splitFactor) throw unknownSharding(place, '_StridedShard');
  }
  const assemble = (chosen: Piece[], [placement, ...inner]: Placement[]): Tensor => {
    if (chosen.length === 0) throw misfit(place);
    if (!placement) return chosen[0].tensor;
    const groups = Array.from({ length: sizeOf(placement) }, (): Piece[] => []);
    for (const piece of chosen) groups[piece.at[placement.meshAxis]].push(piece);
    if (placement.axis === undefined) return assemble(groups[0], inner);
    return joinPieces(
      place,
      groups.map((group) => assemble(group, inner)),
      placement.axis,
    );
  };
  return assemble(pieces, [...plain, ...strided]);
}

function joinByOffsets(place: Place, pieces: Piece[], shape: readonly number[]): Tensor {
  const blocks = pieces.map((piece) => ({ ...piece, shape: piece.tensor.shape }));
  const tiling = tilingOf(blocks, shape);
  if (!tiling) throw misfit(place);
  return tiled(tiling, ({ tensor }) => tensor);
}

/** Buffers are replicated on every rank. Plain tensors that differ are shards along the first axis, as in verl. */
function joinPlain(place: Place, tensors: Tensor[]): Tensor {
  const [first, ...others] = tensors;
  const start = (tensor: Tensor): Tensor => view(tensor, 0, [Math.min(COMPARED_ELEMENTS, elementCount(tensor.shape))]);
  const isCopy = (other: Tensor): boolean =>
    sameShape(first.shape, other.shape) && sameValues(start(first), start(other));
  return first.shape.length === 0 || others.every(isCopy) ? first : joinPieces(place, tensors, 0);
}

/** Gathers one weight from the ranks in turn. It keeps none of their pickles, which are large together. */
export class ShardedWeight {
  private readonly kind: string;
  /** The whole weight's. A plain tensor beside sharded ones is a buffer, of which each rank has a copy. */
  readonly shape: readonly number[];
  readonly other?: OtherTensor;
  private readonly placements: Placement[] = [];
  private readonly pieces: Piece[] = [];

  /** `value` is the weight in rank 0's file, which says how it is sharded. */
  constructor(
    private readonly place: Place,
    value: unknown,
  ) {
    let shape: unknown;
    this.kind = value instanceof LocalShard ? 'DTensor' : classOf(value);
    if (value instanceof LocalShard) {
      const { placements } = value;
      if (!isList(placements)) throw unknownSharding(place, 'no placements');
      this.placements = placements.map((placement, meshAxis) => readPlacement(place, placement, meshAxis));
      shape = value.shape;
    } else if (this.kind === 'ShardedTensor') shape = attribute(stateOf(value)[1], 'size');
    else {
      const tensor = tensorOf(place.file, place.name, value);
      if (tensor.kind === 'other') this.other = tensor;
      shape = tensor.shape;
    }
    if (!isShape(shape)) throw misfit(place);
    this.shape = shape;
    this.add(place.file, value);
  }

  get isSharded(): boolean {
    return this.kind !== '';
  }

  add(file: string, value: unknown): void {
    const { name } = this.place;
    const addPiece = (at: unknown, tensor: unknown): void => {
      if (!isSizeList(at)) throw unknownSharding({ file, name }, 'a shard has no offsets');
      this.pieces.push({ at, tensor: floatTensorOf(file, name, tensor) });
    };
    if (this.kind === 'DTensor') {
      if (!(value instanceof LocalShard)) throw misfit({ file, name });
      addPiece(value.coordinate, value.tensor);
    } else if (this.kind === 'ShardedTensor')
      for (const shard of [stateOf(value)[0]].flat())
        addPiece(attribute(shard, 'metadata', 'shard_offsets'), attribute(shard, 'tensor'));
    else if (!this.other) addPiece([], value);
  }

  whole(): Tensor | OtherTensor {
    const { kind, place, pieces, shape } = this;
    if (kind === '')
      return (
        this.other ??
        joinPlain(
          place,
          pieces.map(({ tensor }) => tensor),
        )
      );
    const whole = kind === 'DTensor' ? joinByMesh(place, pieces, this.placements) : joinByOffsets(place, pieces, shape);
    if (!sameShape(whole.shape, shape)) throw misfit(place);
    return whole;
  }
}
