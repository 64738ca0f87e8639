import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import type { LoggedCurves } from '../../../src/metrics/loggedKeys';
import { shareIntervalLabel } from '../../../src/results/grading/labels';
import type { CountBin, PairSummary, StepSummary } from '../../../src/results/reward/summary';
import type { RewardCheckpoint } from '../../../src/results/view';
import type { ChartSeries, IntervalChartData } from '../../charts/intervalChart';
import { checkpointLabel, loggedSeries } from '../overTraining';

/** Blue against orange, which stay apart in every kind of colour blindness. */
const GOOD = { colour: '--reward-good', secondary: false };
const BAD = { colour: '--reward-bad', secondary: true };
const LOGGED_COLOURS = ['--vscode-descriptionForeground', '--reward'];

const binLabel = ({ from, to }: CountBin): string => `${from} to ${to}`;

export function accuracyOverCheckpoints(checkpoints: RewardCheckpoint[], logged: LoggedCurves): IntervalChartData {
  const steps = new Set(checkpoints.map(({ step }) => step));
  // A final model often has no step, or the last checkpoint's. It is left out so that the rest can use a step axis.
  const placed = checkpoints.filter(({ step }, at) => step !== null && step !== checkpoints[at - 1]?.step);
  const byStep =
    placed.length >= checkpoints.length - 1 && placed.length > 0 && (steps.size > 1 || checkpoints.length === 1);
  const computed = checkpoints[0].summary.sets.map(({ name }, index): ChartSeries => {
    const points = (byStep ? placed : checkpoints).flatMap((checkpoint) => {
      const { accuracy, interval } = checkpoint.summary.sets[index];
      const x = byStep ? Number(checkpoint.step) : checkpointLabel(checkpoint, checkpoints);
      const tooltip = [`${name}: ${formatPercent(accuracy)}`, `95% interval: ${shareIntervalLabel(interval)}`];
      return accuracy === null ? [] : { x, y: accuracy, interval, tooltip };
    });
    return { label: name, colour: `--run-${index % 10}`, secondary: index % 2 === 1, points };
  });
  const beside = logged.map(({ label, curve }, index) => ({
    ...loggedSeries(curve, label, LOGGED_COLOURS[index], false),
    secondary: index === 0,
    // A line through one point would not show.
    context: curve.points.length > 1,
  }));
  return {
    kind: 'line',
    categories: byStep ? null : checkpoints.map((checkpoint) => checkpointLabel(checkpoint, checkpoints)),
    xTitle: byStep ? 'step' : '',
    yTitle: 'accuracy',
    closeUp: true,
    logScale: false,
    series: byStep ? [...computed, ...beside] : computed,
    description: `Accuracy over checkpoints${beside.length > 0 && byStep ? `, beside the logged ${logged.map(({ curve }) => curve.formula).join(' and ')}` : ''}. The table "All checkpoints" has the numbers.`,
  };
}

function bars(label: string, look: typeof GOOD, bins: CountBin[], noun: string): ChartSeries {
  const points = bins.map((bin) => ({
    x: binLabel(bin),
    y: bin.count,
    interval: null,
    tooltip: [`${label}: ${countOf(bin.count, noun)}`],
  }));
  return { label, ...look, points };
}

function histogram(bins: CountBin[], xTitle: string, noun: string, series: ChartSeries[]): IntervalChartData {
  const counts = series.flatMap(({ label, points }) => points.map(({ x, y }) => `${label}, ${x}: ${y}`));
  return {
    kind: 'bar',
    categories: bins.map(binLabel),
    xTitle,
    yTitle: `${noun}s`,
    logScale: false,
    series,
    description: `How many ${noun}s have each ${xTitle}. ${counts.join('; ')}.`,
  };
}

export function margins({ marginHistogram: bins }: PairSummary): IntervalChartData {
  const [wrong, right] = [bins.filter(({ to }) => to <= 0), bins.filter(({ to }) => to > 0)];
  const series = [bars('wrong', BAD, wrong, 'pair'), bars('right', GOOD, right, 'pair')];
  return histogram(bins, 'margin, chosen − rejected', 'pair', series);
}

export function stepScores({ scoreHistograms: { good, bad, unlabelled } }: StepSummary): IntervalChartData {
  const series = [
    bars('labelled bad', BAD, bad, 'step'),
    bars('labelled good', GOOD, good, 'step'),
    bars('no label', { colour: LOGGED_COLOURS[0], secondary: false }, unlabelled, 'step'),
  ].filter(({ points }) => points.some(({ y }) => y > 0));
  return { ...histogram(good, 'score', 'step', series), sideBySide: true };
}

export function rewardByLength({ length: { trend } }: PairSummary): IntervalChartData {
  const series = (['chosen', 'rejected'] as const).map((side) => ({
    label: side,
    ...(side === 'chosen' ? GOOD : BAD),
    points: trend[side].map(({ tokens, reward, texts }) => ({
      x: tokens,
      y: reward,
      interval: null,
      tooltip: [
        `mean reward ${formatNumber(reward)}`,
        `${countOf(texts, `${side} text`)} of about ${tokens.toFixed(0)} tokens`,
      ],
    })),
  }));
  return {
    kind: 'line',
    categories: null,
    xTitle: 'response length in tokens, without the shared prefix',
    yTitle: 'mean reward',
    closeUp: true,
    logScale: false,
    series,
    description:
      'Mean reward by length, for chosen and for rejected texts. The card "Correlation with length" summarizes it.',
  };
}
