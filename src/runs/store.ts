import { basename, join } from 'node:path';
import { hubIdOf } from '../checkpoints/hubCache';
import { digest } from '../files/digest';
import { dataFolder } from '../files/folders';
import { namesIn, readJsonObject, realPathOf, statOf } from '../files/read';
import { writeAtomically } from '../files/write';
import { inputError, messageOf } from '../protocol/errors';
import { EVALUATION_KINDS } from '../protocol/evaluations';
import { toJson, type JsonObject } from '../protocol/json';

export const STORE_FORMAT = 1;
export const RESULTS_FOLDER = 'kl';
const STORE_FOLDER = '.runlens';

/** Where a run's stored files may be: in the run, else in the user's own storage. The hub cache is not ours to write in. */
export function storeFolders(run: string): string[] {
  const own = join(dataFolder(), 'runs', `${basename(run)}-${digest(realPathOf(run))}`);
  return hubIdOf(run) ? [own] : [join(run, STORE_FOLDER), own];
}

/** A name that is safe on any disk, made unique by `key`. */
export function storedStem(name: string, ...key: unknown[]): string {
  return `${name.replace(/[^\w.-]/g, '_').slice(0, 80)}-${digest(...key)}`;
}

/** The JSON files of one kind, wherever the run's files are stored. */
export function storedFilesIn(run: string, kind: string): string[] {
  return storeFolders(run).flatMap((store) =>
    namesIn(join(store, kind))
      .filter((name) => name.endsWith('.json'))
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

/** Each result is renamed into its folder, which changes the folder's time. */
export function resultsStamp(run: string): string {
  return storeFolders(run)
    .flatMap((folder) => [RESULTS_FOLDER, ...EVALUATION_KINDS].map((kind) => statOf(join(folder, kind))?.mtimeMs))
    .join();
}

/** Returns the file that it wrote. */
export function writeStored(run: string, name: string, content: object): string {
  return writeStoredBytes(run, name, [Buffer.from(`${toJson({ format: STORE_FORMAT, ...content })}\n`)]);
}

export function writeStoredBytes(run: string, name: string, pieces: ArrayBufferView[]): string {
  const failures: string[] = [];
  for (const file of storeFolders(run).map((folder) => join(folder, name))) {
    try {
      writeAtomically(file, pieces);
      return file;
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw inputError(
    run,
    `nothing can be saved for this run (${failures.join('; ')})`,
    'Free some space, or point RUNLENS_DATA at a writable folder',
  );
}

export function readStored(file: string): JsonObject {
  const { format, ...content } = readJsonObject(file);
  if (format === STORE_FORMAT) return content;
  if (typeof format === 'number' && format > STORE_FORMAT)
    throw inputError(file, 'a newer RunLens wrote it', 'Update RunLens to open it');
  throw inputError(file, 'RunLens did not write it', 'Move it out of this folder');
}
