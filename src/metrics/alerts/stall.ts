import { formatSeconds } from '../../base/format';
import { mean } from '../../base/statistics';
import { plannedSteps } from '../plannedSteps';
import { rolesIn, type RunData } from '../runData';
import { DEFAULT_STALLED_AFTER_MS, mayBeRunning } from '../runStatus';
import { wallTime } from '../series/wallTime';
import { about, levelOf, noiseOf, riseBetween } from './levels';
import type { Finding, Signals } from './signals';

const GAPS_OF_PATIENCE = 3;
const ROWS_TO_JUDGE = 100;
const ZERO_GRADIENTS = 20;

/** A run may be silent for a few times its longest recent gap between rows before it counts as stalled. */
export function patienceMs({ table }: RunData): number {
  const times = wallTime(table).values.subarray(-20);
  return 1000 * GAPS_OF_PATIENCE * Math.max(0, ...times.subarray(1).map((time, index) => time - times[index]));
}

/** Reports logs that went silent before training ended. */
export function silence(run: RunData, now: number): Finding {
  const [step, planned, silentMs] = [run.table.steps.at(-1), plannedSteps(run), now - run.lastWrite];
  // The files of a fresh copy do not say how long it has been silent.
  const isSilent = run.status === 'stalled' || (run.status === 'ended' && silentMs > DEFAULT_STALLED_AFTER_MS);
  if (!isSilent || step === undefined || silentMs <= patienceMs(run)) return undefined;
  // The last row may come one logging interval before the last step.
  const interval = step - (run.table.steps.at(-2) ?? step);
  // Some trainers log no ending, so a run that we never saw training is reported only if it stopped short of its plan.
  if (planned === undefined ? !run.wasSeenTraining : step + interval > planned) return undefined;
  const ending = planned === undefined ? 'and no log says that training ended' : `at step ${step} of ${planned}`;
  const key = rolesIn(run).keys.reward ?? run.table.columns[0].key;
  return { step, key, evidence: `Nothing has been logged for ${formatSeconds(silentMs / 1000)}, ${ending}.` };
}

/** Reports a run that learns nothing. A reward that rose and then levelled off has converged, and is not reported. */
export function noProgress(signals: Signals): Finding {
  const gradient = signals.of('gradNorm');
  const since = (gradient?.values.findLastIndex((value) => value !== 0) ?? 0) + 1;
  if (gradient && gradient.values.length - since >= ZERO_GRADIENTS)
    return { step: gradient.steps[since], key: gradient.key, evidence: `${gradient.key} has been 0 since this step.` };

  const { run } = signals;
  const [reward, evals] = [signals.of('reward'), signals.of('evalScore')];
  if (!reward || reward.values.length < ROWS_TO_JUDGE) return undefined;
  const { key, steps, values } = reward;
  const [first, last] = [steps[0], steps[steps.length - 1]];
  // Learning may start late, so a live run is judged only in the last quarter of its planned steps.
  if (mayBeRunning(run.status) && last < 0.75 * (plannedSteps(run) ?? Infinity)) return undefined;
  const [tenth, third] = [10, 3].map((parts) => Math.floor(values.length / parts));
  const noise = noiseOf(values);
  const late = mean(values.slice(-third));
  const isLevel = (from: number, count: number): boolean =>
    Math.abs(late - levelOf(reward, from, from + count).mean) <= 3 * noise * Math.sqrt(1 / count + 1 / third);
  if (
    !isLevel(0, tenth) ||
    !isLevel(0, third) ||
    !isLevel(third, third) ||
    (evals && riseBetween(evals, first, last, 3))
  )
    return undefined;
  return {
    step: last,
    key,
    evidence: `${key} has stayed at about ${about(mean(values))} since step ${first}, within its noise.`,
  };
}
