import { isObject, type JsonObject } from '../../base/json';
import { readBytes } from '../../files/read';
import { damaged, openWeightsFile, type WeightsFile } from '../damage';
import { elementCount, isShape, isSizeList, tensorAt, type TensorMap } from '../tensors/tensor';

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
const LENGTH_BYTES = 8;

/** The bytes per element, or undefined for a type whose name gives no whole number of bytes. */
function bytesOf(type: string): number | undefined {
  const bits = /^(?:B?F|[IU])(8|16|32|64)(_|$)/.exec(type)?.[1];
  return bits ? Number(bits) / 8 : undefined;
}

function readHeader({ name: file, size, start }: WeightsFile): { header: JsonObject; dataStart: number } {
  const length = Number(start.readBigUInt64LE());
  if (length > MAX_HEADER_BYTES) throw damaged(file, 'this is not a safetensors file, or its header is over 100 MB');
  if (LENGTH_BYTES + length > size) throw damaged(file, 'this file is incomplete: it ends inside its header');
  const text = Buffer.from(readBytes(file, LENGTH_BYTES, length)).toString();
  try {
    const header: unknown = JSON.parse(text);
    if (isObject(header)) return { header, dataStart: LENGTH_BYTES + length };
  } catch {
    // Reported below, like any other header that is not an object.
  }
  throw damaged(file, 'its safetensors header is corrupted');
}

/** Reads only the header, and checks that the tensors cover the rest of the file exactly. */
export function readSafetensorsFile(file: string): { tensors: TensorMap; metadata: unknown } {
  const opened = openWeightsFile(file);
  const { path, size } = opened;
  const { header, dataStart } = readHeader(opened);
  const tensors: TensorMap = new Map();
  const ranges: number[][] = [];
  for (const [name, entry] of Object.entries(header)) {
    if (name === '__metadata__') continue;
    const { dtype: type, shape, data_offsets: range } = isObject(entry) ? entry : ({} as JsonObject);
    if (typeof type !== 'string' || !isShape(shape) || !isSizeList(range) || range.length !== 2) {
      throw damaged(file, `its header entry for ${name} is corrupted`);
    }
    ranges.push(range);
    const bytes = bytesOf(type);
    if (bytes && range[1] - range[0] !== elementCount(shape) * bytes)
      throw damaged(file, `the byte size of ${name} does not match its shape`);
    tensors.set(name, tensorAt(path, dataStart + range[0], type, shape));
  }
  let end = 0;
  for (const [from, to] of ranges.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    if (from !== end || to < from) throw damaged(file, 'its tensors overlap or leave gaps');
    end = to;
  }
  const expected = dataStart + end;
  if (size < expected) throw damaged(file, `this file is incomplete: it has ${size} of ${expected} bytes`);
  if (size > expected) throw damaged(file, `this file has ${size - expected} extra bytes after its last tensor`);
  return { tensors, metadata: header.__metadata__ };
}

export function readSafetensors(file: string): TensorMap {
  return readSafetensorsFile(file).tensors;
}
