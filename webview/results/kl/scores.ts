// The task score beside the KL, on the Overview.
import { countOf, formatPercent } from '../../../src/base/format';
import { sumOf } from '../../../src/base/lists';
import { referenceLabel } from '../../../src/results/changes/labels';
import {
  MATCHER_NOTE,
  NOT_THE_CHECKPOINTS,
  scoreCaveats,
  scoreCells,
  shareIntervalLabel,
} from '../../../src/results/grading/labels';
import type { Accuracy } from '../../../src/results/grading/score';
import type { KlCheckpoint } from '../../../src/results/view';
import type { ChartPoint, ChartSeries, IntervalChartData } from '../../charts/intervalChart';
import { card, table } from '../../ui/parts';
import { intervalLine } from '../klCards';
import { categoriesOf } from '../overTraining';

export function scoreCards({ score, reference, sampling, changes }: KlCheckpoint): HTMLElement[] {
  if (!score) return [];
  const onTask = score.sets.filter(({ role }) => role === 'on-task');
  const total = (key: 'prompts' | 'responses' | 'noAnswer' | 'truncated' | 'noTruth'): number =>
    sumOf(onTask, (set) => set[key]);
  const counts = { responses: total('responses'), noAnswer: total('noAnswer'), truncated: total('truncated') };
  // A base model often writes on until the limit, which says little of what it knows.
  const lacking = sumOf(onTask, (set) => set.reference?.noAnswer ?? 0);
  const unanswered = lacking > 0 ? `, with no final answer in ${countOf(lacking, 'response')}` : '';
  const details = [
    intervalLine(score.interval, formatPercent),
    score.reference ? `${referenceLabel(reference.name)}: ${formatPercent(score.reference.mean)}${unanswered}` : '',
    ...scoreCaveats({ ...counts, noTruth: total('noTruth') }).map((caveat) => `⚠ ${caveat}`),
  ];
  const decoding =
    !sampling || !changes[0]
      ? ''
      : sampling.temperature === 0
        ? ', decoded greedily'
        : `, sampled at temperature ${sampling.temperature}`;
  const hover = `The share of correct answers among ${countOf(counts.responses, 'response')} to ${countOf(total('prompts'), 'prompt')}${decoding}.`;
  return [card('Task score', '', formatPercent(score.mean), details, hover)];
}

export function scoresTable({ name, reference, graded }: KlCheckpoint): HTMLElement[] {
  const sets = graded.flatMap((set) => set ?? []);
  if (sets.length === 0) return [];
  const authors = { checkpoint: name, reference: referenceLabel(reference.name), given: 'the file' };
  const [header, ...rows] = scoreCells(
    sets.flatMap((score) => [
      ...(score.reference ? [{ model: authors.reference, set: score.name, score: score.reference }] : []),
      { model: authors[score.of], set: score.name, score },
    ]),
  );
  const columns = [...new Set(sets.map(({ column }) => `"${column}"`))].join(' and ');
  const others = new Set(sets.flatMap(({ of }) => (of === 'checkpoint' ? [] : NOT_THE_CHECKPOINTS[of])));
  const advice = others.size > 0 ? ['To grade the checkpoint, score it again on its own samples.'] : [];
  const caption = [...others, ...advice, `The ground truth is in ${columns}.`, MATCHER_NOTE].join(' ');
  return [table('Task score', caption, header, rows, 2)];
}

export function scoreOverCheckpoints(checkpoints: KlCheckpoint[]): IntervalChartData {
  const categories = categoriesOf(checkpoints);
  const pointsOf = (
    label: (of: KlCheckpoint) => string,
    pick: (of: KlCheckpoint) => Accuracy | undefined,
  ): ChartPoint[] =>
    checkpoints.flatMap((checkpoint, at) => {
      const { mean, interval } = pick(checkpoint) ?? {};
      if (mean === undefined || !interval) return [];
      return {
        x: categories?.[at] ?? Number(checkpoint.step),
        y: 100 * mean,
        interval: { low: 100 * interval.low, high: 100 * interval.high },
        tooltip: [`${label(checkpoint)}: ${formatPercent(mean)}`, `95% interval: ${shareIntervalLabel(interval)}`],
      };
    });
  const baseline = pointsOf(
    ({ reference }) => referenceLabel(reference.name),
    ({ score }) => score?.reference,
  ).map((point) => ({ ...point, interval: null }));
  const series: ChartSeries[] = [
    {
      label: 'checkpoint',
      colour: '--run-4',
      secondary: false,
      points: pointsOf(
        ({ name }) => name,
        ({ score }) => score,
      ),
    },
    { label: 'reference', colour: '--vscode-descriptionForeground', secondary: true, context: true, points: baseline },
  ];
  return {
    kind: 'line',
    categories,
    xTitle: categories ? '' : 'step',
    yTitle: '% correct',
    logScale: false,
    series: series.filter(({ points }) => points.length > 0),
    description: 'The task score over checkpoints. The table "All checkpoints" has the numbers.',
  };
}
