import { randomUUID } from 'node:crypto';
import { closeSync, mkdirSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { inputError, messageOf } from '../../base/errors';
import { MIB } from '../../base/format';
import { cacheFolder } from '../../files/folders';
import { readInto } from '../../files/read';
import { writeAt } from '../../files/write';

const BYTES_AT_ONCE = 4 * MIB;

/** Returns an array of this length to fill. */
export type Allocate = (length: number) => Float32Array;

const NEW_ARRAY: Allocate = (length) => new Float32Array(length);

/** Returns the same memory at every call. Many large new arrays would keep the garbage collector busy. */
export function reusedArray(): Allocate {
  let array = new Float32Array(0);
  return (length) => (array = length > array.length ? new Float32Array(length) : array).subarray(0, length);
}

/** A float32 matrix of hidden states, in memory or on disk. */
export interface Rows {
  readonly count: number;
  readonly width: number;
  /** The result is valid until the next write. Rows that are on disk are read into an array from `allocate`. */
  read(start: number, end: number, allocate?: Allocate): Float32Array;
  /** Reads `count` numbers of one row, from column `first` on. */
  readColumns(row: number, first: number, count: number): Float32Array;
  write(start: number, values: Float32Array): void;
  close(): void;
}

function memoryRows(count: number, width: number): Rows {
  let all = new Float32Array(count * width);
  return {
    count,
    width,
    read: (start, end) => all.subarray(start * width, end * width),
    readColumns: (row, first, size) => all.subarray(row * width + first, row * width + first + size),
    write: (start, values) => all.set(values, start * width),
    close: () => (all = new Float32Array(0)),
  };
}

/** Closing the rows closes the descriptor. */
export function fileRows(descriptor: number, count: number, width: number): Rows {
  const readColumns = (row: number, first: number, size: number, allocate = NEW_ARRAY): Float32Array => {
    const values = allocate(size);
    readInto(descriptor, values, (row * width + first) * 4);
    return values;
  };
  return {
    count,
    width,
    read: (start, end, allocate) => readColumns(start, 0, (end - start) * width, allocate),
    readColumns,
    write: (start, values) => usingCacheDisk(() => writeAt(descriptor, values, start * width * 4)),
    close: () => closeSync(descriptor),
  };
}

function usingCacheDisk<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    const cause = `hidden states cannot be written here (${messageOf(error)})`;
    throw inputError(cacheFolder(), cause, 'Free some disk space, or point RUNLENS_CACHE at another disk');
  }
}

export function createRows(count: number, width: number, maxBytesInMemory: number): Rows {
  if (count * width * 4 <= maxBytesInMemory) return memoryRows(count, width);
  return usingCacheDisk(() => {
    mkdirSync(cacheFolder(), { recursive: true });
    const file = join(cacheFolder(), `spill-${randomUUID()}`);
    const descriptor = openSync(file, 'wx+');
    // Unlinked while open, so that even a killed scorer leaves nothing behind.
    rmSync(file);
    return fileRows(descriptor, count, width);
  });
}

/** A piece is valid until the next is asked for. */
export function* inPieces(rows: Rows): Generator<Float32Array> {
  const [size, allocate] = [Math.ceil(BYTES_AT_ONCE / (4 * rows.width)), reusedArray()];
  for (let start = 0; start < rows.count; start += size)
    yield rows.read(start, Math.min(rows.count, start + size), allocate);
}
