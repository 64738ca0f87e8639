/** Which checkpoints a job is about. */
import { errorOf, InputError, inputError } from '../base/errors';
import { requireCheckpointFiles } from '../checkpoints/checkpoint';
import { checkpointsOfRun } from '../checkpoints/runFolder';
import { isFolder } from '../files/read';
import type { ResultKind } from '../results/result';
import { runFolderOf } from '../runs/assembly/places';
import { isDiffusionPath } from '../runs/discovery/diffusionRun';

/** A run stands for all its checkpoints and its final model. */
export function selectCheckpoints(kind: ResultKind, paths: string[]): string[] {
  const checkpoints = [...new Set(paths.flatMap((path) => checkpointsOfRun(runFolderOf(path)) ?? [path]))];
  requireCheckpoints(kind, checkpoints);
  return checkpoints;
}

function faultOf(kind: ResultKind, path: string): InputError | undefined {
  if (kind !== 'diffusion') return errorOf(() => requireCheckpointFiles(path));
  if (!isDiffusionPath(path))
    return inputError(
      path,
      'this is not a diffusion policy, but other selected checkpoints are',
      'Score diffusion policies and language models separately',
    );
  return isFolder(path)
    ? inputError(path, 'this run has no checkpoint/state_N.pt file', 'Wait until the trainer saves a checkpoint')
    : undefined;
}

/**
 * Refuses a wrong path by its file names, before the user is asked anything. A step's folder with missing files is
 * left for the job to report, unless there is nothing else to score.
 */
export function requireCheckpoints(kind: ResultKind, checkpoints: string[]): void {
  const faults = checkpoints.flatMap((path) => faultOf(kind, path) ?? []);
  const refusal =
    faults.length === checkpoints.length ? faults.at(0) : faults.find(({ code }) => code !== 'incomplete');
  if (refusal) throw refusal;
}
