/** Keeps the grades of a setup's results in step with its ground truth. No model runs for that. */
import { withGrades } from '../results/grading/grade';
import type { KlResult, SetOrigin, SetResult } from '../results/kl/result';
import type { Warn } from './files';
import { listResults, type SavedResult } from './resultFile';
import { loadResult, saveResult } from './results';

const isGradedAlike = (set: SetOrigin, other: SetOrigin): boolean =>
  set.grading?.digest === other.grading?.digest && (set.hasBaseline === true || !other.hasBaseline);

/** The newest file of each result under the setup. One of format 1 is never rewritten. */
function savedUnder(run: string, setup: string): SavedResult<'kl'>[] {
  const all = listResults(run, 'kl').results.filter((each) => each.setup === setup && each.evidence);
  return [...new Map(all.toReversed().map((each) => [`${each.path} ${each.fingerprint}`, each])).values()];
}

function rewrite(run: string, saved: SavedResult<'kl'>, result: KlResult, gradingKey?: string, warn?: Warn): void {
  for (const [at, { name, grading }] of saved.sets.entries())
    if (grading && !result.sets[at].grading)
      warn?.(
        `The task scores on ${name}, graded by "${grading.column}", were removed because this job does not grade by that column. Grade by that column again to get them back.`,
      );
  const evidence = { files: [], ...saved.evidence, gradingKey, gradedAt: new Date().toISOString() };
  saveResult(run, result, undefined, warn, evidence);
}

/** Saves the new grades of a result that is otherwise unchanged. */
export function saveGrades(run: string, result: KlResult, gradingKey: string | undefined, warn?: Warn): void {
  const { setup, path, fingerprint } = result;
  const saved = savedUnder(run, setup).find((each) => each.path === path && each.fingerprint === fingerprint);
  if (saved) rewrite(run, saved, result, gradingKey, warn);
}

/** Another step's dump has other rows, so its grades can only be dropped until a job reads that dump again. */
function gradedLike(set: SetResult, { grading, samples }: SetResult): SetResult {
  if (set.dump) return withGrades(set, {});
  return withGrades(set, {
    grading,
    truths: grading && samples.map(({ truth = [] }) => truth),
    grades: samples.map(({ grade }) => grade),
    baselines: samples.map(({ baseline }) => baseline),
  });
}

/** Grades the setup's other results as this one is graded, also those of checkpoints that have been deleted. */
export function regradeOthers(run: string, latest: KlResult, warn?: Warn): void {
  const fits = (set: SetOrigin, at: number): boolean => {
    const other = latest.sets.at(at);
    // One step's dump may lack the ground truth that the others have.
    return !other || isGradedAlike(set, other) || (set.dump !== undefined && !(set.grading && other.grading));
  };
  for (const saved of savedUnder(run, latest.setup).filter(({ sets }) => !sets.every(fits))) {
    const result = loadResult(saved);
    const sets = result?.sets.map((set, at) => (fits(set, at) ? set : gradedLike(set, latest.sets[at])));
    if (result && sets) rewrite(run, saved, { ...result, sets }, undefined, warn);
  }
}
