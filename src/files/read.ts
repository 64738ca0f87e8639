import {
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  statSync,
  type Dirent,
  type Stats,
} from 'node:fs';
import { join } from 'node:path';
import { codeOf, inputError, messageOf, type InputError } from '../protocol/errors';
import { isObject, type JsonObject } from '../protocol/json';

const MAX_TEXT_BYTES = 256 * 2 ** 20;

export function unreadable(file: string, error: unknown): InputError {
  switch (codeOf(error)) {
    case 'ENOENT':
    case 'ENOTDIR':
      return inputError(file, 'there is no such file', 'Check the path, and the target if it is a link');
    case 'EISDIR':
      return inputError(file, 'this is a folder', 'Name a file');
    default:
      return inputError(file, `it cannot be read (${messageOf(error)})`, 'Check its permissions and its disk');
  }
}

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** The path itself if it cannot be resolved. */
export function realPathOf(path: string): string {
  try {
    return realpathSync(path);
  } catch {
    return path;
  }
}

export function isFolder(path: string): boolean {
  return statOf(path)?.isDirectory() ?? false;
}

/** The names in a folder, sorted; none if it cannot be listed. */
export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

export interface Entry {
  name: string;
  /** A link to a file is a file. */
  kind: 'file' | 'folder' | 'linked folder' | 'other';
}

/** Like namesIn, with each entry's kind. Only links cost a further system call. */
export function entriesIn(folder: string): Entry[] {
  const kindOf = (entry: Dirent): Entry['kind'] => {
    const target = entry.isSymbolicLink() ? statOf(join(folder, entry.name)) : entry;
    if (target?.isDirectory()) return target === entry ? 'folder' : 'linked folder';
    return target?.isFile() ? 'file' : 'other';
  };
  try {
    const entries = readdirSync(folder, { withFileTypes: true }).map((entry) => ({
      name: entry.name,
      kind: kindOf(entry),
    }));
    return entries.sort((first, second) => (first.name < second.name ? -1 : 1));
  } catch {
    return [];
  }
}

export function encodingOf(bytes: Uint8Array): string {
  // Without a byte order mark, UTF-16 shows as a zero beside the first (ASCII) character.
  if ((bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0)) return 'utf-16le';
  if ((bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0)) return 'utf-16be';
  return 'utf-8';
}

/** Reads UTF-8 or UTF-16. Other encodings are refused, since a wrong guess would change the tokens. */
export function readText(file: string): string {
  let bytes: Buffer | undefined;
  try {
    if (statSync(file).size <= MAX_TEXT_BYTES) bytes = readFileSync(file);
  } catch (error) {
    throw unreadable(file, error);
  }
  if (!bytes) throw inputError(file, 'it is over the limit of 256 MiB for a text file', 'Use a part of it');
  const encoding = encodingOf(bytes);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    const lenient = new TextDecoder(encoding).decode(bytes);
    const line = lenient.slice(0, lenient.indexOf('\uFFFD')).split('\n').length;
    throw inputError(`${file}:${line}`, `this is not valid ${encoding.toUpperCase()} text`, 'Save the file as UTF-8');
  }
}

/** Fills `into` from the file, starting at `position`. */
export function readInto(descriptor: number, into: ArrayBufferView, position: number): void {
  const bytes = new Uint8Array(into.buffer, into.byteOffset, into.byteLength);
  for (let done = 0; done < bytes.length;) {
    const count = readSync(descriptor, bytes, done, Math.min(bytes.length - done, 2 ** 30), position + done);
    if (count === 0) throw new Error('the file ends early');
    done += count;
  }
}

export function readBytes(file: string, position: number, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, 'r');
    readInto(descriptor, bytes, position);
    return bytes;
  } catch (error) {
    throw unreadable(file, error);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?Infinity|NaN)/g;

/** Parses JSON as Python writes it. Its bare NaN and Infinity come back as strings. */
export function parsePythonJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return JSON.parse(text.replace(STRING_OR_NON_FINITE, (match, bare?: string) => (bare ? `"${bare}"` : match)));
  }
}

export function readJsonObject(file: string): JsonObject {
  const text = readText(file);
  const nextStep = 'If it is still being written, wait and try again; otherwise restore it';
  let value: unknown;
  try {
    value = parsePythonJson(text);
  } catch (error) {
    throw inputError(file, `it is not valid JSON (${messageOf(error)})`, nextStep);
  }
  if (!isObject(value)) throw inputError(file, 'it does not hold a JSON object', nextStep);
  return value;
}

export function readOptionalJsonObject(file: string): JsonObject {
  return existsSync(file) ? readJsonObject(file) : {};
}
