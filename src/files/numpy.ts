// NumPy's .npy and .npz files. Only arrays of numbers are read, so nothing is ever unpickled.
import { crc32, inflateRawSync } from 'node:zlib';
import { inputError, type InputError } from '../base/errors';
import { GIB } from '../base/format';
import { FileCursor } from './cursor';
import { readBytes, statOf } from './read';
import { isZip, readZipDirectory, type ZipEntry } from './zip';

const MAGIC = '\x93NUMPY';
const MOST_ARRAY_BYTES = GIB;
const SAVE_AGAIN = 'Save the arrays with numpy.savez or numpy.save';

export interface NumpyArray {
  shape: number[];
  /** Takes an index in row-major order. */
  at(index: number): number;
}

type ReadNumber = (view: DataView, offset: number, littleEndian: boolean) => number;

export function halfToFloat(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  if (exponent === 0x1f) return fraction ? NaN : sign * Infinity;
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25);
}

/** Keyed by NumPy's type code, whose digit is the size in bytes. */
export const NUMBER_READERS = new Map<string, ReadNumber>([
  ['f2', (view, at, little) => halfToFloat(view.getUint16(at, little))],
  ['f4', (view, at, little) => view.getFloat32(at, little)],
  ['f8', (view, at, little) => view.getFloat64(at, little)],
  ['b1', (view, at) => view.getUint8(at)],
  ['i1', (view, at) => view.getInt8(at)],
  ['i2', (view, at, little) => view.getInt16(at, little)],
  ['i4', (view, at, little) => view.getInt32(at, little)],
  ['i8', (view, at, little) => Number(view.getBigInt64(at, little))],
  ['u1', (view, at) => view.getUint8(at)],
  ['u2', (view, at, little) => view.getUint16(at, little)],
  ['u4', (view, at, little) => view.getUint32(at, little)],
  ['u8', (view, at, little) => Number(view.getBigUint64(at, little))],
]);

function damaged(file: string, cause: string): InputError {
  return inputError(file, cause, 'If it is still being written, wait and try again; otherwise copy or save it again');
}

function columnMajor(index: number, shape: number[]): number {
  let [rest, place] = [index, 0];
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    place = place * shape[axis] + (rest % shape[axis]);
    rest = Math.floor(rest / shape[axis]);
  }
  return place;
}

/** `where` names the array in messages. */
function parseNpy(bytes: Buffer, where: string): NumpyArray {
  if (bytes.length < 12 || bytes.toString('latin1', 0, MAGIC.length) !== MAGIC)
    throw inputError(where, 'this is not a NumPy array', SAVE_AGAIN);
  const [start, length] = bytes[6] === 1 ? [10, bytes.readUInt16LE(8)] : [12, bytes.readUInt32LE(8)];
  const header = bytes.toString('latin1', start, start + Math.min(length, 2 ** 16));
  const sizes = /'shape': *\(((?:\d+L?(?:, *|(?=\))))*)\)/.exec(header)?.[1];
  const order = /'fortran_order': *(True|False)/.exec(header)?.[1];
  if (sizes === undefined || !order) throw damaged(where, 'its header is corrupted');
  const [, byteOrder, type = 'records'] = /'descr': *'([<>|=])([^']{1,20})'/.exec(header) ?? [];
  const read = NUMBER_READERS.get(type);
  if (!read) {
    const what = type === 'O' ? 'pickled Python objects, which RunLens never loads' : `${type}, not real numbers`;
    throw inputError(where, `this array contains ${what}`, 'Save it as one array of floats');
  }
  const shape = (sizes.match(/\d+/g) ?? []).map(Number);
  const [width, offset, little] = [Number(type[1]), start + length, byteOrder !== '>'];
  if (!(offset + shape.reduce((product, size) => product * size, width) <= bytes.length))
    throw damaged(where, `this array is incomplete: it has too little data for its shape, [${shape.join(', ')}]`);
  const view = new DataView(bytes.buffer, bytes.byteOffset + offset);
  if (order === 'False') return { shape, at: (index) => read(view, index * width, little) };
  return { shape, at: (index) => read(view, columnMajor(index, shape) * width, little) };
}

function requireWithinLimit(where: string, bytes: number): void {
  if (!(bytes <= MOST_ARRAY_BYTES))
    throw inputError(where, 'this array is over the limit of 1 GiB', 'Save a smaller part of it');
}

function unpack(archive: FileCursor, entry: ZipEntry, where: string): Buffer {
  requireWithinLimit(where, Math.max(entry.size, entry.packedSize));
  if (entry.method === 'other')
    throw inputError(
      where,
      'this array is compressed with a method other than deflate, which is not supported',
      SAVE_AGAIN,
    );
  let bytes = archive.at(entry.locate()).bytes(entry.packedSize);
  try {
    if (entry.method === 'deflated') bytes = inflateRawSync(bytes, { maxOutputLength: entry.size });
  } catch {
    throw damaged(where, 'its compressed data is corrupted');
  }
  if (crc32(bytes) !== entry.checksum) throw damaged(where, 'its checksum does not match');
  return bytes;
}

/** A file's arrays by name, each read when it is asked for. A .npy file's one array has the name that savez would give it. */
export function openArrays(file: string): Map<string, () => NumpyArray> {
  const size = statOf(file)?.size ?? 1;
  const start = Buffer.from(readBytes(file, 0, Math.min(size, MAGIC.length)));
  if (start.toString('latin1') === MAGIC) {
    requireWithinLimit(file, size);
    return new Map([['arr_0', () => parseNpy(Buffer.from(readBytes(file, 0, size).buffer), file)]]);
  }
  if (start.length < 4 || !isZip(start)) throw inputError(file, 'this is not a .npz or .npy file', SAVE_AGAIN);
  const archive = new FileCursor({ name: file, path: file, size }, damaged);
  const entries = [...readZipDirectory(archive)].filter(([name]) => name.endsWith('.npy'));
  return new Map(
    entries.map(([entryName, entry]) => {
      const name = entryName.slice(0, -'.npy'.length);
      return [name, () => parseNpy(unpack(archive, entry, `${file} (${name})`), `${file} (${name})`)];
    }),
  );
}
