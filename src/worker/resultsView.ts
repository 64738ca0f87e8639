import { existsSync } from 'node:fs';
import { messageOf } from '../base/errors';
import { exactStamp } from '../files/digest';
import { onceByStamp } from '../files/stampCache';
import type { CheckpointFailure, Staleness } from '../results/result';
import { summarize, type CheckpointView, type ResultSelection, type ResultsView } from '../results/view';
import { doubtsOf } from '../runs/savedResults';
import type { SavedResult } from '../store/resultFile';
import { openResult } from '../store/results';
import type { Setups } from '../store/setups';

/** A summary takes all the samples and a bootstrap, so it is kept until the result or this program changes. */
export function summaryOf(
  run: string,
  saved: SavedResult,
  { measure, per }: Omit<ResultSelection, 'setup'>,
): CheckpointView {
  const key = ['summary', exactStamp(__filename), exactStamp(saved.file), run, measure, per];
  return onceByStamp(key, () => summarize(openResult(run, saved), { measure, per }));
}

export function resultsView(
  run: string,
  { setups, problems }: Setups,
  selection: ResultSelection,
  failures: CheckpointFailure[] = [],
): ResultsView {
  const setup = setups.find(({ keys }) => keys.includes(selection.setup ?? '')) ?? setups.at(0);
  const { results = [], stale = [] } = setup ?? {};
  const damaged: string[] = [];
  const checkpoints = results.flatMap((saved) => {
    try {
      return summaryOf(run, saved, selection);
    } catch (error) {
      damaged.push(messageOf(error));
      return [];
    }
  });
  return {
    setups: setups.map(({ id, name, description, isPinned }) => ({ id, name, description, isPinned })),
    setup: setup?.id ?? null,
    checkpoints,
    stale: stale.map(({ name, step, computedAt, meanKl, stale }) => ({
      name,
      step,
      computedAt,
      meanKl,
      stale: stale as Staleness,
    })),
    deleted: checkpoints.flatMap(({ path }) => (existsSync(path) ? [] : path)),
    // A trainer routinely deletes old checkpoints, which is no loss if they were scored first.
    failures: failures.filter(({ code, path }) => code !== 'deleted' || !results.some((each) => each.path === path)),
    problems: [...problems, ...damaged, ...doubtsOf({ results })],
  };
}
