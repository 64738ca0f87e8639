import type { Settings } from '../settings';
import {
  computedByRows,
  elementCount,
  isSizeList,
  readRange,
  sameShape,
  type OtherTensor,
  type Tensor,
  type TensorMap,
  type TensorSource,
} from '../tensor';
import { badScales, packedBytes, type Packed } from './packed';

/** A sign, four bits of exponent and three of fraction. There is no infinity. */
export const E4M3 = Float32Array.from({ length: 256 }, (_, bits) => {
  const [exponent, fraction] = [(bits >> 3) & 15, bits & 7];
  const size = exponent === 0 ? fraction * 2 ** -9 : (8 + fraction) * 2 ** (exponent - 10);
  return (bits & 127) === 127 ? NaN : bits & 128 ? -size : size;
});

/** Scales are floats, or powers of two in a byte each. */
function scalesAsFloats(scales: Tensor | OtherTensor | undefined): Tensor | undefined {
  if (scales?.kind !== 'other') return scales;
  const bytes = /^(F8_E8M0|U8)$/.test(scales.type) ? packedBytes(scales) : undefined;
  const power = (byte: number): number => (byte === 255 ? NaN : 2 ** (byte - 127));
  return (
    bytes && {
      kind: 'computed',
      shape: scales.shape,
      read: (...range) => Float32Array.from(bytes.read(...range), power),
    }
  );
}

/** One matrix or a stack of them. The last block of a row or column may be short. */
function scaledByBlocks(bytes: Packed, shape: readonly number[], scales: Tensor, block: readonly number[]): Tensor {
  const [rows, width] = shape.slice(-2);
  const [down, across] = [Math.ceil(rows / block[0]), Math.ceil(width / block[1])];
  const scaleRowOf = (row: number): number => Math.floor(row / rows) * down + Math.floor((row % rows) / block[0]);
  return computedByRows(shape, width, (first, count) => {
    const codes = bytes.read(first * width, count * width);
    const top = scaleRowOf(first);
    const factors = readRange(scales, top * across, (scaleRowOf(first + count - 1) + 1 - top) * across);
    const values = new Float32Array(codes.length);
    for (let row = 0; row < count; row++) {
      for (let column = 0, at = (scaleRowOf(first + row) - top) * across; column < width; column += block[1], at++) {
        const [factor, end] = [factors[at], row * width + Math.min(column + block[1], width)];
        for (let index = row * width + column; index < end; index++) values[index] = E4M3[codes[index]] * factor;
      }
    }
    return values;
  });
}

/** Weights times their block's weight_scale_inv, in float32, as transformers dequantizes them. */
export function dequantizeFp8(folder: string, stored: TensorSource, settings: Settings): TensorMap {
  const configured = settings.raw('weight_block_size');
  if (configured !== undefined && !(isSizeList(configured) && configured.length === 2 && !configured.includes(0)))
    throw settings.invalid('weight_block_size', 'two positive whole numbers');
  settings.requireNeutral('fmt', 'e4m3');
  // Activations stay in float32, so their scales are not needed.
  const tensors: TensorMap = new Map([...stored].filter(([name]) => !/[._](activation|input)_scale$/.test(name)));
  for (const [name, weight] of stored) {
    if (weight.kind !== 'other' || weight.type !== 'F8_E4M3') continue;
    const [bytes, scales] = [packedBytes(weight), scalesAsFloats(stored.get(`${name}_scale_inv`))];
    if (!bytes || !scales || weight.shape.length < 2) throw badScales(folder, name);
    const [stack, matrix] = [weight.shape.slice(0, -2), weight.shape.slice(-2)];
    const oneEach = elementCount(scales.shape) === elementCount(stack);
    const block = oneEach ? matrix : (configured ?? [128, 128]);
    const grid = [...stack, ...matrix.map((size, axis) => Math.ceil(size / block[axis]))];
    if (!oneEach && !sameShape(scales.shape, grid)) throw badScales(folder, name);
    tensors.set(name, scaledByBlocks(bytes, weight.shape, scales, block));
    tensors.delete(`${name}_scale_inv`);
  }
  return tensors;
}
