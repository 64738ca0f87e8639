/** What a run's panel shows of the saved results of one kind. */
import { changesOf, type SetChanges } from './changes/changedPrompts';
import type { DiffusionResult } from './diffusion/result';
import { summarizeDiffusion, type DiffusionSummary } from './diffusion/summary';
import { gradedSetOf, taskScoreOf, type GradedSet, type TaskScore } from './grading/score';
import type { Result } from './kinds';
import type { Averaging } from './kl/averaging';
import type { KlResult, Measure } from './kl/result';
import { summarizeKl, type KlSummary } from './kl/summary';
import type { CheckpointFailure, MeanKl, ResultBase, Staleness } from './result';
import type { RewardResult } from './reward/result';
import { summarizeRewardSet, type RewardSummary } from './reward/summary';

export interface ResultSelection {
  /** If it is null or no longer saved, the pinned setup is shown, or else the one last asked for. */
  setup: string | null;
  /** The measure and its unit apply to KL only. */
  measure: Measure;
  per: Averaging;
}

export const DEFAULT_SELECTION: ResultSelection = { setup: null, measure: 'kl', per: 'token' };

/** A result with a summary in place of its samples, which are too many to send to a page. */
type Summarized<Saved, Summary> = Omit<Saved, 'sets'> & { sets: undefined; summary: Summary };

export type KlCheckpoint = Summarized<KlResult, KlSummary> & {
  score?: TaskScore;
  /** These have one item for each set. */
  graded: (GradedSet | null)[];
  changes: (SetChanges | null)[];
};
export type RewardCheckpoint = Summarized<RewardResult, RewardSummary>;
export type DiffusionCheckpoint = Summarized<DiffusionResult, DiffusionSummary>;
export type CheckpointView = KlCheckpoint | RewardCheckpoint | DiffusionCheckpoint;

export interface SetupChoice {
  id: string;
  name: string;
}

export interface SetupView extends SetupChoice {
  description: string;
  isPinned: boolean;
}

export type StaleResult = Pick<ResultBase, 'name' | 'step' | 'computedAt'> & { stale: Staleness; meanKl?: MeanKl };

export function staleLabel(stale: Staleness): string {
  return stale === 'overwritten'
    ? 'the checkpoint was overwritten after it was scored'
    : 'it belongs to an earlier training in this folder';
}

export interface ResultsView<Checkpoint = CheckpointView> {
  setups: SetupView[];
  /** The id of the selected setup. */
  setup: string | null;
  /** The results of the selected setup, in step order. */
  checkpoints: Checkpoint[];
  /** Its results that are kept, but left out of charts and rankings. */
  stale: StaleResult[];
  failures: CheckpointFailure[];
  /** The paths of scored checkpoints that are no longer on disk. */
  deleted: string[];
  /** Messages about saved files that could not be read, and results that are in doubt. */
  problems: string[];
}

export function summarize(result: Result, { measure, per }: Omit<ResultSelection, 'setup'>): CheckpointView {
  switch (result.kind) {
    case 'kl':
      return {
        ...result,
        sets: undefined,
        summary: summarizeKl(result, measure, per),
        score: taskScoreOf(result),
        graded: result.sets.map((set) => gradedSetOf(set) ?? null),
        changes: result.sets.map(changesOf),
      };
    case 'reward':
      return { ...result, sets: undefined, summary: { sets: result.sets.map(summarizeRewardSet) } };
    case 'diffusion':
      return { ...result, sets: undefined, summary: summarizeDiffusion(result) };
  }
}
