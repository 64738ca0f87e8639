import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { byStep, stepFolderOf, stepInName, TRAINER_STATE_FILE } from '../checkpoints/layout';
import { isFolder, namesIn } from '../files/read';

/** A run's numbered checkpoint folders, in step order. */
export function checkpointsIn(run: string): string[] {
  return namesIn(run)
    .map((name) => ({ folder: join(run, name), step: stepInName(name) }))
    .filter(({ folder, step }) => step !== null && isFolder(folder) && stepFolderOf(folder) === folder)
    .sort(byStep)
    .map(({ folder }) => folder);
}

function isRunFolder(folder: string): boolean {
  return checkpointsIn(folder).length > 0 || existsSync(join(folder, TRAINER_STATE_FILE));
}

/** The run that a folder belongs to. A final model lies in the run's own folder or in one beside the checkpoints. */
export function runOf(path: string): string {
  const folder = stepFolderOf(path);
  if (stepInName(folder) !== null) return dirname(folder);
  return !isRunFolder(folder) && isRunFolder(dirname(folder)) ? dirname(folder) : folder;
}

export function groupByRun(checkpoints: string[]): Map<string, string[]> {
  const runs = new Map<string, string[]>();
  for (const checkpoint of checkpoints) {
    const run = runOf(checkpoint);
    runs.set(run, [...(runs.get(run) ?? []), checkpoint]);
  }
  return runs;
}
