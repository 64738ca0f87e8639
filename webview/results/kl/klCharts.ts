import { countOf, formatNumber } from '../../../src/base/format';
import { ofRole } from '../../../src/results/kl/difference';
import {
  deviceLabel,
  intervalLabel,
  measureName,
  textsLabel,
  truncatedLabel,
  unitLabel,
} from '../../../src/results/kl/labels';
import type { Role, SetOrigin } from '../../../src/results/kl/result';
import type { RoleSummary, SetSummary } from '../../../src/results/kl/summary';
import type { KlCheckpoint } from '../../../src/results/view';
import type { ChartPoint, ChartSeries, IntervalChartData } from '../../charts/intervalChart';
import { categoriesOf, seriesByRole } from '../overTraining';

function originsOf({ summary }: KlCheckpoint, role: Role): SetOrigin[] {
  return summary.origins.filter((set) => set.role === role);
}

function estimate(
  x: number | string,
  label: string,
  { mean, interval, samples, truncated }: RoleSummary | SetSummary,
  checkpoint: KlCheckpoint,
  origins: SetOrigin[],
): ChartPoint {
  const { summary, reference, device } = checkpoint;
  const tooltip = [
    `${label}: ${formatNumber(mean)} ${unitLabel(summary.per)}`,
    `95% interval: ${intervalLabel(interval)}`,
    `${measureName(summary.measure)}, vs ${reference.name}`,
    `Scored on the ${textsLabel(origins)}`,
    `${truncatedLabel({ truncated, samples }) || countOf(samples, 'sample')}, on ${deviceLabel(device)}`,
  ];
  return { x, y: mean, interval, tooltip };
}

function yTitle({ summary }: KlCheckpoint): string {
  return `${measureName(summary.measure)}, ${unitLabel(summary.per)}`;
}

export function overCheckpoints(checkpoints: KlCheckpoint[], logScale: boolean): IntervalChartData {
  const categories = categoriesOf(checkpoints);
  const series = seriesByRole((role) =>
    checkpoints.flatMap((checkpoint, at) => {
      const summary = ofRole(checkpoint.summary, role);
      const x = categories?.[at] ?? Number(checkpoint.step);
      return summary ? [estimate(x, role, summary, checkpoint, originsOf(checkpoint, role))] : [];
    }),
  );
  return {
    kind: 'line',
    categories,
    xTitle: categories ? '' : 'step',
    yTitle: yTitle(checkpoints[0]),
    logScale,
    series,
    description: 'On-task and off-task means over checkpoints. The table "All checkpoints" has the numbers.',
  };
}

/** The on-task mean that weighs every token alike, as most logged KLs do. There is none beside another way of averaging. */
export function tokenWeightedSeries(checkpoints: KlCheckpoint[]): ChartSeries[] {
  const label = 'on-task, token-weighted';
  const points = checkpoints.flatMap(({ step, summary: { per, onTask } }) =>
    per === 'token' && onTask
      ? [
          {
            x: Number(step),
            y: onTask.tokenMean,
            interval: null,
            tooltip: [`${label}: ${formatNumber(onTask.tokenMean)} ${unitLabel(per)}`],
          },
        ]
      : [],
  );
  return points.length > 0 ? [{ label, colour: '--on-task', secondary: true, context: true, points }] : [];
}

export function bySet(checkpoint: KlCheckpoint, logScale: boolean): IntervalChartData {
  const { sets, origins } = checkpoint.summary;
  const label = (set: SetSummary): string =>
    sets.some((other) => other !== set && other.name === set.name) ? `${set.name} (${set.role})` : set.name;
  return {
    kind: 'bar',
    categories: sets.map(label),
    xTitle: '',
    yTitle: yTitle(checkpoint),
    logScale,
    series: seriesByRole((role) =>
      sets.flatMap((set, index) =>
        set.role === role ? estimate(label(set), role, set, checkpoint, [origins[index]]) : [],
      ),
    ),
    description: `Each set's mean at ${checkpoint.name}. The table "Sets" has the numbers.`,
  };
}
