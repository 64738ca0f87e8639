import * as vscode from 'vscode';
import type { EvaluationKind } from '../protocol/evaluations';
import { holdsRewardModel, kindOf } from '../runs/kinds';
import { computeKl } from './computeKl';
import { computeDiffusionKl } from './diffusionKl';
import type { Scoring } from './evaluate';
import { offerPairs } from './scorePairs';
import { selectedPaths } from './selection';
import { requireTrust } from './settings';

/** What "Compute KL vs reference" does with checkpoints, or runs, that are not language models. */
const HANDLERS: Partial<Record<EvaluationKind, (scoring: Scoring, paths: string[]) => Promise<unknown>>> = {
  reward: offerPairs,
  diffusion: computeDiffusionKl,
};

export async function computeKlByKind(scoring: Scoring, clicked: unknown, selection: unknown): Promise<unknown> {
  requireTrust();
  const paths = await selectedPaths('Checkpoint to score', clicked, selection);
  const kind = kindOf(paths[0]) ?? (holdsRewardModel(paths[0]) ? 'reward' : undefined);
  const handler = kind && HANDLERS[kind];
  const uris = paths.map((path) => vscode.Uri.file(path));
  return handler ? handler(scoring, paths) : computeKl(scoring.queue, undefined, uris);
}
