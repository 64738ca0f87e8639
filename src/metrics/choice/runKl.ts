/** Where each run's KL comes from: saved results if it has them, and else its log. */
import { unitOf } from '../../results/kl/averaging';
import type { Role } from '../../results/kl/result';
import type { AlignedRuns } from '../compare/alignedRuns';
import { sharedSetup } from '../compare/chooseSetup';
import type { CompareOptions } from '../compare/options';
import type { Estimate, TradeOff } from '../compare/tradeOffView';
import { referenceKl } from '../penalty';
import type { ComputedCheckpoint, ComputedKl } from '../runData';
import { NO_POINTS, type Points } from '../series/series';
import { estimateIn, truncationNotes } from '../table/computedColumns';
import { idOf, type SampledKl, type SampledKls } from './sampledKl';

export interface RunKl extends Pick<TradeOff['runs'][number], 'source' | 'note'> {
  kl: Points;
  /** In the log's own keys, for a logged KL. */
  formula?: string;
}

/** Each run's results in the comparison's setup. One with only off-task sets is taken if there is no other. */
export function resultsOf({ computedKl, runs }: AlignedRuns): (ComputedKl | undefined)[] {
  if (computedKl.some(Boolean)) return computedKl;
  const ofRuns = runs.map((run) => run.computedKl);
  return sharedSetup(ofRuns, ofRuns.flat().find(({ checkpoints }) => checkpoints.length > 0)?.setup);
}

export function samplesOf(saved: ComputedCheckpoint | undefined, sampled?: SampledKls): SampledKl | undefined {
  const samples = saved && sampled?.get(idOf(saved));
  return typeof samples === 'object' ? samples : undefined;
}

/** KL(checkpoint ‖ reference) is listed with each result. The other formulas need its samples. */
export function exactKl(
  saved: ComputedCheckpoint | undefined,
  role: Role,
  { formula, per }: CompareOptions,
  sampled?: SampledKls,
): Estimate | null {
  const fromSamples = samplesOf(saved, sampled)?.[role === 'on-task' ? 'onTask' : 'offTask'];
  if (fromSamples || !saved || formula !== 'kl') return fromSamples ?? null;
  return estimateIn(role === 'on-task' ? saved.kl : saved.offTaskKl, per);
}

export function runKlOf(comparison: AlignedRuns, run: number, results?: ComputedKl, sampled?: SampledKls): RunKl {
  const { options } = comparison;
  const { per, klSource, klRole, formula } = options;
  const exact = (klSource === 'logged' ? [] : (results?.checkpoints ?? [])).flatMap((saved) => {
    const kl = exactKl(saved, klRole, options, sampled);
    return kl ? [{ step: saved.step, kl: kl.mean }] : [];
  });
  if (results && exact.length > 0)
    return {
      source: 'computed',
      note: [`Exact KL ${results.labels[klRole]}.`, ...results.notes, ...truncationNotes(results, [klRole])].join(' '),
      kl: { steps: Float64Array.from(exact, ({ step }) => step), values: Float64Array.from(exact, ({ kl }) => kl) },
    };
  // A trainer estimates only KL(checkpoint ‖ reference), and only on its task.
  const mayBeLogged = klSource !== 'computed' && klRole === 'on-task' && formula === 'kl';
  const logged = mayBeLogged ? referenceKl(comparison.runs[run], comparison.roles[run], unitOf(per)) : undefined;
  if (typeof logged === 'object')
    return { source: 'logged', note: `Logged KL: ${logged.formula}.`, kl: logged.points, formula: logged.formula };
  const notComputed = results
    ? `none was computed on an ${klRole} set with this measure`
    : 'none was computed on the same reference and sets';
  const reason = logged ?? (klSource === 'logged' ? 'trainers do not log this kind of KL' : notComputed);
  return { source: null, note: `No KL: ${reason}. Compute KL for its checkpoints.`, kl: NO_POINTS };
}
