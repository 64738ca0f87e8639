import { openCheckpoint } from '../checkpoints/checkpoint';
import { isDiffusionCheckpoint } from '../checkpoints/layout';
import { isRewardModel, looksLikeRewardModel } from '../checkpoints/rewardHead';
import type { EvaluationKind } from '../protocol/evaluations';
import { checkpointsOfRun } from './newCheckpoints';

/** A run goes by its first checkpoint, since the last may be half written. */
function checkpointFor(path: string): string {
  return checkpointsOfRun(path)?.[0] ?? path;
}

/** Of a checkpoint or a run, by names and configs alone. Undefined for a language model. */
export function kindOf(path: string): EvaluationKind | undefined {
  const checkpoint = checkpointFor(path);
  return isDiffusionCheckpoint(checkpoint) ? 'diffusion' : looksLikeRewardModel(checkpoint) ? 'reward' : undefined;
}

/** By the names of its weights too. What cannot be opened is left for a job to report. */
export function holdsRewardModel(path: string): boolean {
  try {
    return kindOf(path) === 'reward' || isRewardModel(openCheckpoint(checkpointFor(path)));
  } catch {
    return false;
  }
}
