/** Finds where a watched run saves its checkpoints. Before the first one, a run may be known only by its logs. */
import { join, relative } from 'node:path';
import { inputError } from '../../base/errors';
import { ancestorsOf } from '../../checkpoints/locate';
import { NewCheckpoints } from '../../checkpoints/newCheckpoints';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { isFolder, namesIn, statOf } from '../../files/read';
import { runsAround, wholeRunOf } from '../assembly/lookUp';
import { savingFolderOf } from '../assembly/places';

const MOST_INNER_FOLDERS = 200;

const hasCheckpoints = (folder: string): boolean => checkpointsIn(folder).length > 0;

function foldersIn(folder: string): string[] {
  const paths = namesIn(folder).flatMap((name) => (name.startsWith('.') ? [] : join(folder, name)));
  return paths.slice(0, MOST_INNER_FOLDERS).filter(isFolder);
}

/** Undefined while the run has no checkpoint. */
function checkpointFolderOf(path: string): string | undefined {
  if (hasCheckpoints(path)) return path;
  if (!statOf(path)) return undefined;
  const { path: lead, outputFolder } = wholeRunOf(path);
  const named = [path, lead, outputFolder ?? lead].map(savingFolderOf).find(hasCheckpoints);
  if (named || (outputFolder ?? path) !== path) return named;
  // ms-swift and verl make folders of their own inside the one that the user gave them.
  const inner = foldersIn(path)
    .flatMap((folder) => (hasCheckpoints(folder) ? folder : foldersIn(folder)))
    .filter(hasCheckpoints);
  if (inner.length < 2) return inner.at(0);
  const names = inner.slice(0, 3).map((folder) => relative(path, folder));
  throw inputError(path, `this folder contains several runs, such as ${names.join(' and ')}`, 'Watch one of them');
}

/** The folder in which checkpoints are expected. A watch that could never find one is refused. */
export function watchedFolderOf(path: string): string {
  const found = checkpointFolderOf(path);
  if (found) return found;
  if (!statOf(path)) {
    const around = runsAround(ancestorsOf(path).find(isFolder) ?? path);
    if (around.some(({ outputFolder }) => outputFolder === path)) return path;
    const cause = 'there is no such folder, and no nearby log names it as an output folder';
    throw inputError(path, cause, 'Correct the path, or start the training first');
  }
  const { outputFolder, sources } = wholeRunOf(path);
  const kind = sources.find((source) => source.path === path)?.kind;
  if (outputFolder || (isFolder(path) && kind !== 'wandb' && kind !== 'mlflow')) return outputFolder ?? path;
  throw inputError(
    path,
    'this log does not record where the checkpoints will be saved',
    "Watch the trainer's output folder instead",
  );
}

export class RunCheckpoints {
  private found: NewCheckpoints | undefined;

  constructor(private readonly path: string) {}

  /** The checkpoints that have been saved, or saved over, since the last call. */
  look(): string[] {
    const folder = this.found ? undefined : checkpointFolderOf(this.path);
    if (folder) this.found = new NewCheckpoints(folder);
    return this.found?.look() ?? [];
  }
}
