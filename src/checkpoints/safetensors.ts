import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { readBytes, readJsonObject, unreadable } from '../files/read';
import { inputError, type InputError } from '../protocol/errors';
import { isObject, type JsonObject } from '../protocol/json';
import { elementCount, FLOAT_BYTES, type FloatType, type OtherTensor, type StoredTensor } from './tensor';

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
const LENGTH_BYTES = 8;
export const WAIT_OR_COPY_AGAIN =
  'If the trainer is still saving, wait and try again; otherwise copy the checkpoint again';

export type StoredTensors = Map<string, StoredTensor | OtherTensor>;

function damaged(file: string, cause: string): InputError {
  return inputError(file, cause, WAIT_OR_COPY_AGAIN);
}

function isSizeList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((item) => Number.isSafeInteger(item) && (item as number) >= 0);
}

function isFloatType(type: string): type is FloatType {
  return Object.hasOwn(FLOAT_BYTES, type);
}

function readHeader(file: string, size: number): { header: JsonObject; dataStart: number } {
  if (size < LENGTH_BYTES) throw damaged(file, `it is incomplete: it has only ${size} bytes`);
  const start = Buffer.from(readBytes(file, 0, LENGTH_BYTES));
  if (start.toString() === 'version ') {
    throw inputError(file, 'it is a Git LFS pointer, not the weights', 'Run "git lfs pull" in its repository');
  }
  const length = Number(start.readBigUInt64LE());
  if (length > MAX_HEADER_BYTES) throw damaged(file, 'it is not a safetensors file, or its header is over 100 MB');
  if (LENGTH_BYTES + length > size) throw damaged(file, 'it is incomplete: it ends inside its header');
  const text = Buffer.from(readBytes(file, LENGTH_BYTES, length)).toString();
  try {
    const header: unknown = JSON.parse(text);
    if (isObject(header)) return { header, dataStart: LENGTH_BYTES + length };
  } catch {
    // Reported below, like any other header that is no object.
  }
  throw damaged(file, 'its safetensors header is damaged');
}

/** Reads only the header, and checks that the tensors cover the rest of the file exactly. */
export function readSafetensors(file: string): StoredTensors {
  let realFile: string, size: number;
  try {
    realFile = realpathSync(file);
    size = statSync(realFile).size;
  } catch (error) {
    throw unreadable(file, error);
  }
  const { header, dataStart } = readHeader(file, size);
  const tensors: StoredTensors = new Map();
  const ranges: number[][] = [];
  for (const [name, entry] of Object.entries(header)) {
    if (name === '__metadata__') continue;
    const { dtype: type, shape, data_offsets: range } = isObject(entry) ? entry : ({} as JsonObject);
    if (typeof type !== 'string' || !isSizeList(shape) || !isSizeList(range) || range.length !== 2) {
      throw damaged(file, `its header's entry for ${name} is damaged`);
    }
    ranges.push(range);
    if (!isFloatType(type)) tensors.set(name, { kind: 'other', type, shape });
    else if (range[1] - range[0] === elementCount(shape) * FLOAT_BYTES[type]) {
      tensors.set(name, { kind: 'stored', type, shape, file: realFile, offset: dataStart + range[0] });
    } else throw damaged(file, `the bytes of ${name} do not match its shape`);
  }
  let end = 0;
  for (const [from, to] of ranges.sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    if (from !== end || to < from) throw damaged(file, 'its tensors overlap or leave gaps');
    end = to;
  }
  const expected = dataStart + end;
  if (size < expected) throw damaged(file, `it is incomplete: it has ${size} of ${expected} bytes`);
  if (size > expected) throw damaged(file, `it has ${size - expected} bytes after its last tensor`);
  return tensors;
}

export function readShards(indexFile: string): StoredTensors {
  const { weight_map: shardOf } = readJsonObject(indexFile);
  if (!isObject(shardOf)) throw damaged(indexFile, 'it has no weight_map');
  const tensors: StoredTensors = new Map();
  for (const shard of new Set(Object.values(shardOf))) {
    if (typeof shard !== 'string' || shard !== basename(shard)) {
      throw inputError(
        indexFile,
        `${JSON.stringify(shard)} is not a file in this folder`,
        'Keep shards beside the index',
      );
    }
    const file = join(dirname(indexFile), shard);
    if (!existsSync(file)) throw damaged(file, 'this shard is missing, so the checkpoint is incomplete');
    for (const [name, tensor] of readSafetensors(file)) {
      if (tensors.has(name)) throw damaged(file, `${name} is in another shard too`);
      tensors.set(name, tensor);
    }
  }
  const missing = Object.keys(shardOf).find((name) => !tensors.has(name));
  if (missing) throw damaged(indexFile, `it lists ${missing}, which no shard holds`);
  return tensors;
}
