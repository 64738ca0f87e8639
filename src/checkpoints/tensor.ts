import { readBytes } from '../files/read';

export const FLOAT_BYTES = { F32: 4, F16: 2, BF16: 2 } as const;
export type FloatType = keyof typeof FLOAT_BYTES;

/** A weight that stays on disk until a stage needs it. */
export interface StoredTensor {
  kind: 'stored';
  type: FloatType;
  shape: readonly number[];
  /** The real path, with links resolved. */
  file: string;
  offset: number;
}

export interface MemoryTensor {
  kind: 'memory';
  shape: readonly number[];
  values: Float32Array;
}

/** Values that have to be put together or decoded first. Nothing is read until they are asked for. */
export interface ComputedTensor {
  kind: 'computed';
  shape: readonly number[];
  /** `count` elements from `start` on, in row-major order. */
  read(start: number, count: number): Float32Array;
}

/** base + scale · up × down, or with the product transposed where the base is stored [inputs, outputs]. */
export interface LowRankTensor {
  kind: 'low-rank';
  shape: readonly number[];
  base: Tensor;
  down: Tensor;
  up: Tensor;
  scale: number;
  transposed: boolean;
}

export type PlainTensor = StoredTensor | MemoryTensor | ComputedTensor;
export type Tensor = PlainTensor | LowRankTensor;

/** An entry that is no float, such as a mask buffer or a quantized weight. */
export interface OtherTensor {
  kind: 'other';
  type: string;
  shape: readonly number[];
}

/** Every weight layout is read into this. */
export type TensorSource = ReadonlyMap<string, Tensor | OtherTensor>;

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((product, size) => product * size, 1);
}

export function storedBytes(tensor: StoredTensor): number {
  return elementCount(tensor.shape) * FLOAT_BYTES[tensor.type];
}

/** The elements from `start` on, seen with the given shape. Nothing is read. */
function view(tensor: PlainTensor, start: number, shape: number[]): PlainTensor {
  switch (tensor.kind) {
    case 'memory':
      return { ...tensor, shape, values: tensor.values.subarray(start, start + elementCount(shape)) };
    case 'stored':
      return { ...tensor, shape, offset: tensor.offset + start * FLOAT_BYTES[tensor.type] };
    case 'computed':
      return { ...tensor, shape, read: (from, count) => tensor.read(start + from, count) };
  }
}

function plain(tensor: Tensor): PlainTensor {
  if (tensor.kind !== 'low-rank') return tensor;
  throw new Error('an adapter on this weight is not handled');
}

export function sliceRows(tensor: Tensor, start: number, count: number): Tensor {
  const rowShape = tensor.shape.slice(1);
  return view(plain(tensor), start * elementCount(rowShape), [count, ...rowShape]);
}

/** One entry along the first axis, such as one expert of a stack. */
export function entryOf(tensor: Tensor, index: number): Tensor {
  const shape = tensor.shape.slice(1);
  return view(plain(tensor), index * elementCount(shape), shape);
}

export function halfToFloat(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  if (exponent === 0x1f) return fraction ? NaN : sign * Infinity;
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25);
}

export function readFloats(source: Tensor): Float32Array {
  const tensor = plain(source);
  if (tensor.kind === 'memory') return tensor.values;
  if (tensor.kind === 'computed') return tensor.read(0, elementCount(tensor.shape));
  const { buffer } = readBytes(tensor.file, tensor.offset, storedBytes(tensor));
  if (tensor.type === 'F32') return new Float32Array(buffer);
  const halves = new Uint16Array(buffer);
  const values = new Float32Array(halves.length);
  const bits = new Uint32Array(values.buffer);
  if (tensor.type === 'BF16') for (let index = 0; index < halves.length; index++) bits[index] = halves[index] << 16;
  else for (let index = 0; index < halves.length; index++) values[index] = halfToFloat(halves[index]);
  return values;
}

const COMPARED_AT_ONCE = 2 ** 18;

/** Compares values, whatever type they are stored in, and stops at the first difference. */
export function sameValues(first: Tensor, second: Tensor): boolean {
  if (String(first.shape) !== String(second.shape)) return false;
  const total = elementCount(first.shape);
  for (let start = 0; start < total; start += COMPARED_AT_ONCE) {
    const shape = [Math.min(COMPARED_AT_ONCE, total - start)];
    const left = readFloats(view(plain(first), start, shape));
    const right = readFloats(view(plain(second), start, shape));
    for (let index = 0; index < left.length; index++) if (left[index] !== right[index]) return false;
  }
  return true;
}

export function isAllZero(tensor: Tensor): boolean {
  return tensor.kind !== 'low-rank' && readFloats(tensor).every((value) => value === 0);
}
