import type { EvaluationKind } from '../protocol/evaluations';
import { holdsRewardModel, kindOf } from '../runs/kinds';
import { computeKl } from './computeKl';
import { computeDiffusionKl } from './diffusionKl';
import type { Scoring } from './evaluate';
import { offerPairs } from './scorePairs';

/** What "Compute KL vs reference" does with checkpoints, or runs, that are not language models. */
const HANDLERS: Partial<Record<EvaluationKind, (scoring: Scoring, paths: string[]) => Promise<unknown>>> = {
  reward: offerPairs,
  diffusion: computeDiffusionKl,
};

export function computeKlByKind(scoring: Scoring, paths: string[]): Promise<unknown> {
  const kind = kindOf(paths[0]) ?? (holdsRewardModel(paths[0]) ? 'reward' : undefined);
  const handler = kind && HANDLERS[kind];
  return handler ? handler(scoring, paths) : computeKl(scoring.queue, paths);
}
