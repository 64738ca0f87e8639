import { setImmediate as nextTurn } from 'node:timers/promises';
import { isInside } from '../../files/folders';
import { coarseStatus } from '../../metrics/runStatus';
import type { RunSummary } from '../../protocol/worker';
import { logsOf, type Assembly } from '../assembly/assembly';
import { assemble } from '../assembly/lookUp';
import { Survey } from '../assembly/survey';
import { kindOf } from './kinds';

const WORK_AT_ONCE_MS = 10;

export interface FoundRun {
  path: string;
  /** True if the file names alone do not show that this is a run, so its logs must be read. */
  uncertain: boolean;
}

export interface Findings {
  runs: FoundRun[];
  /** What each of those runs consists of, by its path. */
  assemblies: Map<string, Assembly>;
  /** Folders outside any checkpoint that hold a model's weights. */
  models: string[];
  /** Those of `models` whose config is that of a reward model. */
  rewardModels: string[];
  cutShort: boolean;
}

export const isUncertain = ({ sources }: Assembly): boolean =>
  sources.every(({ kind }) => kind === 'log' || kind === 'rollouts' || kind === 'hydra') && sources[0].kind !== 'hydra';

/** Finds the runs that have a source in one of the roots. It yields to other work as it goes. */
export async function findRuns(roots: string[]): Promise<Findings> {
  const survey = new Survey();
  const steps = assemble(survey, roots);
  let step = steps.next();
  for (let since = performance.now(); !step.done; step = steps.next()) {
    if (performance.now() - since < WORK_AT_ONCE_MS) continue;
    await nextTurn();
    since = performance.now();
  }
  const isInRoots = (path: string): boolean => roots.some((root) => isInside(root, path));
  const isOnlyConfig = (run: Assembly): boolean => run.sources[0].kind === 'hydra' && logsOf(run).length === 0;
  const found = step.value.filter(
    (run) => run.sources.some(({ path, kind }) => kind !== 'rollouts' && isInRoots(path)) && !isOnlyConfig(run),
  );
  return {
    runs: found.map((run) => ({ path: run.path, uncertain: isUncertain(run) })),
    assemblies: new Map(found.map((run) => [run.path, run])),
    models: survey.models.filter(isInRoots),
    rewardModels: survey.models.filter((folder) => isInRoots(folder) && kindOf(folder) === 'reward'),
    cutShort: survey.cutShort,
  };
}

/** False for what turns out to be no run once it is read: a log without metrics, or an old folder with nothing in it. */
export function isListed(
  { uncertain }: FoundRun,
  summary: Pick<RunSummary, 'lastStep' | 'checkpoints' | 'state'>,
): boolean {
  return (
    summary.lastStep !== null ||
    (!uncertain && (summary.checkpoints.length > 0 || !summary.state || coarseStatus(summary.state.kind) !== 'stalled'))
  );
}
