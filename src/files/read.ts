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
import { codeOf, inputError, messageOf, type InputError } from '../base/errors';
import { isObject, type JsonObject } from '../base/json';
import { jsonProblem, parsePythonJson, requireShallow } from './json';

const MAX_TEXT_BYTES = 256 * 2 ** 20;

export function unreadable(file: string, error: unknown): InputError {
  switch (codeOf(error)) {
    case 'ENOENT':
    case 'ENOTDIR':
      return inputError(file, 'there is no such file', 'Check the path, and the target if it is a link');
    case 'EISDIR':
      return inputError(file, 'this is a folder, not a file', 'Specify a file');
    default:
      return inputError(
        file,
        `this file cannot be read (${messageOf(error)})`,
        'Check its permissions and the disk that it is on',
      );
  }
}

export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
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
  const stats = statOf(file);
  // Reading a pipe or a device might never end.
  if (stats && !stats.isFile() && !stats.isDirectory())
    throw inputError(file, 'this is a pipe or a device, not a regular file', 'Replace it with a regular file');
  if (stats && stats.size > MAX_TEXT_BYTES)
    throw inputError(file, 'this file is over the limit of 256 MiB for a text file', 'Use a smaller part of it');
  let bytes: Buffer;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw unreadable(file, error);
  }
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
    if (count === 0) throw new Error('the file is truncated');
    done += count;
  }
}

export function readBytes(file: string, position: number, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  // A pipe has the size 0, and opening it would wait for a writer.
  if (length === 0) return bytes;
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

export function readJsonObject(file: string): JsonObject {
  const text = readText(file);
  const nextStep = 'If it is still being written, wait and try again; otherwise restore it';
  let value: unknown;
  try {
    value = parsePythonJson(text);
  } catch (error) {
    const isCutShort = !text.trimEnd().endsWith('}');
    throw inputError(
      file,
      `this file is not valid JSON (${jsonProblem(error)})`,
      nextStep,
      isCutShort ? 'incomplete' : 'invalid',
    );
  }
  if (!isObject(value)) throw inputError(file, 'this file does not contain a JSON object', nextStep);
  requireShallow(value, file);
  return value;
}

export function readOptionalJsonObject(file: string): JsonObject {
  return existsSync(file) ? readJsonObject(file) : {};
}

/** The first `most` bytes of a file, or all of a shorter one. */
export function readHead(file: string, most: number): Uint8Array {
  return readBytes(file, 0, Math.min(most, statOf(file)?.size ?? 0));
}

const LINE_PIECE_BYTES = 2 ** 18;

/** The lines of a UTF-8 file of any size. It reads only as far as it is iterated. */
export function* linesOf(file: string): Generator<string> {
  const [size, decoder] = [statOf(file)?.size ?? 0, new TextDecoder()];
  let unfinished = '';
  for (let at = 0; at < size; at += LINE_PIECE_BYTES) {
    const piece = decoder.decode(readBytes(file, at, Math.min(LINE_PIECE_BYTES, size - at)), { stream: true });
    const lines = piece.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    yield* lines;
  }
  if (unfinished) yield unfinished;
}
