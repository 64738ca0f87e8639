import { join, relative, resolve } from 'node:path';
import { isInside } from '../files/folders';
import { statOf } from '../files/read';
import { isObject } from '../protocol/json';
import { ROLES } from '../protocol/results';
import type { KlJob, SetRequest } from '../protocol/scorer';
import { readStored, storeFolders, writeStored } from './store';

const CHOICES_FILE = 'choices.json';

/** What the user last picked for a run. */
export type Choices = Pick<KlJob, 'reference' | 'sets'>;

export function rememberChoices(run: string, { reference, sets }: Choices): void {
  // Paths in or beside the run are stored relative to it, so that they survive moving the project.
  const portable = (path: string): string => (isInside(resolve(run, '..'), path) ? relative(run, path) : path);
  writeStored(run, CHOICES_FILE, {
    reference: { name: reference.name, path: portable(reference.path) },
    sets: sets.map(({ role, file }) => ({ role, file: file && portable(file) })),
  });
}

/** Undefined if there are none or they cannot be read: the user is then simply asked. */
export function recallChoices(run: string): Choices | undefined {
  const savedAt = (file: string): number => statOf(file)?.mtimeMs ?? 0;
  const [latest] = storeFolders(run)
    .map((folder) => join(folder, CHOICES_FILE))
    .sort((a, b) => savedAt(b) - savedAt(a));
  try {
    const { reference, sets } = readStored(latest);
    if (!isObject(reference) || typeof reference.path !== 'string' || !Array.isArray(sets)) return undefined;
    const requests = sets.filter(isObject).flatMap((set): SetRequest[] => {
      const role = ROLES.find((known) => known === set.role);
      return role ? [{ role, file: typeof set.file === 'string' ? resolve(run, set.file) : null }] : [];
    });
    return { reference: { name: String(reference.name), path: resolve(run, reference.path) }, sets: requests };
  } catch {
    return undefined;
  }
}
