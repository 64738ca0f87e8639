/** The tags and the note that the user gave a run. They lie with the run, so that they move with it. */
import { basename, dirname, join } from 'node:path';
import { inputError } from '../base/errors';
import { plainText } from '../base/plainText';
import { isFolder, namesIn, statOf } from '../files/read';
import type { NotesChange, RunNotes } from '../metrics/overview/view';
import { findStored, readStored, storedStem, writeStored, type Warn } from './files';

export const NO_NOTES: RunNotes = { tags: [], note: '' };

/** A run that is one file keeps them in the folder around it. */
function placeOf(path: string): [folder: string, name: string] {
  if (isFolder(path) || !statOf(path)) return [path, 'notes.json'];
  return [dirname(path), join('notes', `${storedStem(basename(path), basename(path))}.json`)];
}

/**
 * `paths` are the run's own and then its sources'. A run's path changes when its first checkpoint comes, so they may
 * be stored under any of them. A damaged file is an error, so that the next change does not write over what it holds.
 */
export function recallNotes(paths: string[]): RunNotes {
  for (const path of paths) {
    const file = findStored(...placeOf(path));
    if (!file) continue;
    const { tags, note } = readStored(file);
    if (!Array.isArray(tags) || !tags.every((tag) => typeof tag === 'string') || typeof note !== 'string')
      throw inputError(file, 'this file does not contain a list of tags and a note', 'Correct it, or delete it');
    return { tags, note };
  }
  return NO_NOTES;
}

export function changeNotes(paths: string[], { addTags = [], removeTags = [], note }: NotesChange, warn?: Warn): void {
  const known = recallNotes(paths);
  const added = addTags.map((tag) => plainText(tag).trim().normalize()).filter(Boolean);
  const tags = [...new Set([...known.tags.filter((tag) => !removeTags.includes(tag)), ...added])];
  // A run's output folder may be missing or empty until its first checkpoint.
  const home = paths.find((path) => statOf(path)?.isFile() || namesIn(path).length > 0) ?? paths[0];
  writeStored(...placeOf(home), { tags, note: note?.trim() ?? known.note }, warn);
}
