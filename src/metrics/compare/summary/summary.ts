import { perOwner } from '../../../base/remember';
import type { ComputedCheckpoint } from '../../runData';
import { indexOfHighest, type Points } from '../../series/series';
import { wallTime } from '../../series/wallTime';
import { estimateIn } from '../../table/computedColumns';
import type { AlignedRuns } from '../alignedRuns';
import type { Estimate } from '../tradeOffView';
import { OBJECTIVE, type SummaryCell, type SummaryRow } from '../view';

type Found = Omit<SummaryCell, 'difference'> | null;

const last = ({ steps, values }: Points): Found =>
  steps.length > 0 ? { value: values[steps.length - 1], step: steps[steps.length - 1] } : null;

const highest = perOwner(({ steps, values }: Points): Found => {
  const best = indexOfHighest(values);
  return best < 0 ? null : { value: values[best], step: steps[best] };
});

const OF_METRICS: [id: string, label: string, metric: string, (points: Points) => Found, SummaryRow['better']][] = [
  ['lastReward', 'Last reward', 'reward', last, 'higher'],
  ['bestReward', 'Best reward', 'reward', highest, 'higher'],
  ['lastAccuracy', 'Last accuracy', 'pairAccuracy', last, 'higher'],
  ['bestAccuracy', 'Best accuracy', 'pairAccuracy', highest, 'higher'],
  ['lastObjective', 'Last reward − β·KL', OBJECTIVE, last, null],
  ['lastEvalScore', 'Last eval score', 'evalScore', last, 'higher'],
  ['bestEvalScore', 'Best eval score', 'evalScore', highest, 'higher'],
  ['lastKlPerToken', 'Logged KL per token', 'klPerToken', last, null],
  ['lastKlPerSequence', 'Logged KL per sequence', 'klPerSequence', last, null],
];

const WITHOUT_REWARD: typeof OF_METRICS = [
  ['lastLoss', 'Last loss', 'train:loss', last, null],
  ['lastEvalLoss', 'Last eval loss', 'eval:loss', last, 'lower'],
  ['lastTokenAccuracy', 'Last token accuracy', 'tokenAccuracy', last, 'higher'],
  ['lastEvalTokenAccuracy', 'Last eval token accuracy', 'evalTokenAccuracy', last, 'higher'],
];

/** Rows that no run has a value for are left out. */
export function summarize(comparison: AlignedRuns): SummaryRow[] {
  const { runs, baseline } = comparison;
  const row = (id: string, label: string, valueOf: (run: number) => Found): SummaryRow => {
    const found = runs.map((_, run) => valueOf(run));
    const base = found[baseline];
    const cells = found.map(
      (cell, run) => cell && { ...cell, difference: base && run !== baseline ? cell.value - base.value : null },
    );
    return { id, label, better: null, keys: runs.map(() => null), cells };
  };
  const ofMetric = ([id, label, metric, pick, better]: (typeof OF_METRICS)[number]): SummaryRow => ({
    ...row(id, label, (run) => pick(comparison.points(metric, run))),
    better,
    keys: comparison.metric(metric)?.keys ?? runs.map(() => null),
  });
  const alone = (value: number | undefined): Found => (value === undefined ? null : { value, step: null });
  const isDiffusion = comparison.computedKl.some((results) => results?.isDiffusion);
  const per = isDiffusion ? 'sequence' : 'token';
  const unit = isDiffusion ? 'chain' : 'token';
  const scored = (
    id: string,
    label: string,
    pick: (last: ComputedCheckpoint, run: number) => Estimate | null | undefined,
  ): SummaryRow =>
    row(id, label, (run) => {
      const checkpoint = comparison.computedKl[run]?.checkpoints.at(-1);
      const found = checkpoint && pick(checkpoint, run);
      if (!checkpoint || !found) return null;
      return { value: found.mean, step: checkpoint.step, ...(found.interval && { interval: found.interval }) };
    });
  const metricRows = comparison.metric('reward') ? OF_METRICS : [...OF_METRICS, ...WITHOUT_REWARD];
  return [
    row('steps', 'Steps', (run) => alone(runs[run].table.steps.at(-1))),
    row('seconds', 'Wall time', (run) =>
      runs[run].status === 'reading' ? null : alone(wallTime(runs[run].table).values.at(-1)),
    ),
    ...metricRows.map(ofMetric),
    scored('computedKl', `Exact on-task KL per ${unit}`, ({ kl }, run) =>
      comparison.computedKl[run]?.hasOnTask ? { mean: kl[per], interval: kl.intervals?.[per] ?? null } : undefined,
    ),
    scored(
      'computedKlTokenWeighted',
      'Exact on-task KL per token (token-weighted)',
      ({ kl }) => comparison.metric('klPerToken') && estimateIn(kl, 'token-weighted'),
    ),
    scored('computedOffTaskKl', `Exact off-task KL per ${unit}`, ({ offTaskKl }) => estimateIn(offTaskKl, per)),
    { ...scored('score', 'Task score', ({ score }) => score), better: 'higher' as const },
  ].filter(({ cells }) => cells.some(Boolean));
}
