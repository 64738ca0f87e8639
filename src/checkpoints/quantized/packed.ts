import { inputError, type InputError } from '../../base/errors';
import { readBytes } from '../../files/read';
import { CHECK_CONFIG } from '../settings';
import { elementCount, storedBytes, type OtherTensor, type Tensor } from '../tensors/tensor';

/** A tensor's bytes as they lie in its file. */
export interface Packed {
  length: number;
  read(start: number, count: number): Uint8Array;
}

/** Undefined unless the tensor is contiguous in a file, as bytes or as floats that only carry bytes. */
export function packedBytes(tensor: Tensor | OtherTensor | undefined): Packed | undefined {
  const inBytes = tensor?.kind === 'other' && /^[UIF]8/.test(tensor.type) ? tensor.place : undefined;
  const place = tensor?.kind === 'stored' ? tensor : inBytes;
  if (!tensor || !place) return undefined;
  return {
    length: tensor.kind === 'stored' ? storedBytes(tensor) : elementCount(tensor.shape),
    read: (start, count) => readBytes(place.file, place.offset + start, count),
  };
}

export function badScales(folder: string, name: string): InputError {
  const cause = `the quantized weight ${name} does not match its scales, or its scales are missing`;
  return inputError(folder, cause, CHECK_CONFIG);
}
