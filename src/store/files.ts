import { rmSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { inputError, messageOf } from '../base/errors';
import { toJson, type JsonObject } from '../base/json';
import { hubIdOf } from '../checkpoints/hub/cache';
import { digest } from '../files/digest';
import { dataFolder } from '../files/folders';
import { namesIn, readHead, readJsonObject, realPathOf, statOf } from '../files/read';
import { removeAbandoned, writeAtomically } from '../files/write';
import { RESULT_KINDS } from '../results/result';

/** A file's format is raised only when that kind of file changes, so that older releases go on reading the others. */
export const STORE_FORMAT = 1;
export const RESULT_FORMAT = 2;
export const SETUPS_FOLDER = 'setups';
export const FAILURES_FOLDER = 'failures';
const STORE_FOLDER = '.runlens';
/** A file states its format version within this many bytes. */
const HEAD_BYTES = 64;

/** Receives a warning when a file is saved outside the run, or is not saved. */
export type Warn = (message: string) => void;

const warned = new Set<string>();

/** The folders that may hold a run's files: its own, and then the user's storage. Nothing is written in the hub cache. */
export function storeFolders(run: string): string[] {
  // Both paths are used, since links cannot be resolved while the run's disk is unmounted.
  const own = [...new Set([realPathOf(run), run])].map((path) =>
    join(dataFolder(), 'runs', `${basename(run)}-${digest(path)}`),
  );
  return hubIdOf(run) ? own : [join(run, STORE_FOLDER), ...own];
}

const safeName = (name: string): string => name.replace(/[^\w.-]/g, '_').slice(0, 80);

/** A name that is safe on any disk, made unique by `key`. */
export function storedStem(name: string, ...key: unknown[]): string {
  return `${safeName(name)}-${digest(...key)}`;
}

/** The JSON files of one kind, wherever the run's files are stored. With `about`, only those named after it. */
export function storedFilesIn(run: string, kind: string, about = ''): string[] {
  const start = about && `${safeName(about)}-`;
  return storeFolders(run).flatMap((store) =>
    namesIn(join(store, kind))
      .filter((name) => name.startsWith(start) && name.endsWith('.json'))
      .map((name) => join(store, kind, name)),
  );
}

/** The newest copy. */
export function findStored(run: string, name: string): string | undefined {
  const copies = storeFolders(run).map((folder) => ({
    file: join(folder, name),
    savedAt: statOf(join(folder, name))?.mtimeMs,
  }));
  return copies
    .filter(({ savedAt }) => savedAt !== undefined)
    .sort((a, b) => Number(b.savedAt) - Number(a.savedAt))
    .at(0)?.file;
}

/** Changes whenever a result or a setup is saved, since renaming a file into a folder changes the folder's time. */
export function resultsStamp(run: string): string {
  return storeFolders(run)
    .flatMap((folder) =>
      [...RESULT_KINDS, FAILURES_FOLDER, SETUPS_FOLDER].map((kind) => statOf(join(folder, kind))?.mtimeMs),
    )
    .join();
}

/** Undefined for a file that is missing or damaged. */
export function formatOf(file: string): unknown {
  try {
    const head = Buffer.from(readHead(file, HEAD_BYTES)).toString('latin1');
    return Number(/"format": *(\d+)/.exec(head)?.[1]);
  } catch {
    return undefined;
  }
}

function latestFormatOf(file: string): number {
  return RESULT_KINDS.some((kind) => kind === basename(dirname(file))) ? RESULT_FORMAT : STORE_FORMAT;
}

export function requireNotNewer(file: string, format = formatOf(file)): void {
  if (typeof format === 'number' && format > latestFormatOf(file))
    throw inputError(
      file,
      'this file was written by a newer version of RunLens, so it is not read or changed',
      'Update RunLens to open it',
    );
}

/** Leaves alone what a newer version wrote, and what a read-only disk holds. */
export function removeStored(run: string, name: string): void {
  for (const file of storeFolders(run).map((folder) => join(folder, name))) {
    try {
      if (Number(formatOf(file)) <= latestFormatOf(file)) rmSync(file);
    } catch {
      // The disk is read-only.
    }
  }
}

/** Returns the file that it wrote. */
export function writeStored(run: string, name: string, content: object, warn?: Warn): string {
  return writeStoredBytes(run, name, [Buffer.from(`${toJson({ format: STORE_FORMAT, ...content })}\n`)], warn);
}

/** `pieces` is iterated again for each folder that is tried. */
export function writeStoredBytes(run: string, name: string, pieces: Iterable<ArrayBufferView>, warn?: Warn): string {
  const failures: string[] = [];
  for (const folder of storeFolders(run)) {
    const file = join(folder, name);
    try {
      // Files written under an empty mount point would be hidden once the disk is mounted again.
      if (folder === join(run, STORE_FOLDER) && namesIn(run).length === 0)
        throw new Error('the folder is missing or empty');
      requireNotNewer(file);
      removeAbandoned(dirname(file));
      writeAtomically(file, pieces);
    } catch (error) {
      // A system error's message ends with the call and a temporary file's name, which would only confuse.
      failures.push(
        messageOf(error)
          .replace(/^(E[A-Z]+: [^,]*),.*/s, '$1')
          .replace(/\.$/, ''),
      );
      continue;
    }
    const message = `Results of ${run} are saved in ${folder} instead of the run folder (${failures[0]}). RunLens finds them there automatically.`;
    if (warn && failures.length > 0 && !warned.has(message)) {
      warned.add(message);
      warn(message);
    }
    return file;
  }
  throw inputError(
    run,
    `nothing can be saved for this run (${[...new Set(failures)].join('; ')})`,
    'Free some disk space, or point RUNLENS_DATA at a writable folder',
  );
}

export function readStored(file: string): JsonObject {
  const { format, ...content } = readJsonObject(file);
  if (format === STORE_FORMAT) return content;
  requireNotNewer(file, format);
  throw inputError(file, 'this file was not written by RunLens', 'Move it out of this folder');
}

/** Where a path that was saved while the run lay at `earlierRun` is now. It moved with the run, or stayed behind. */
export function relocated(path: string, earlierRun: string | undefined, run: string): string {
  if (earlierRun === undefined || earlierRun === run) return path;
  const moved = resolve(run, relative(earlierRun, path));
  return statOf(moved) ? moved : path;
}
