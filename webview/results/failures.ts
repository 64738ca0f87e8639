// Shows the checkpoints that a job could not score, so that a gap in a chart is never left unexplained.
import { withoutFlags } from '../../src/base/errors';
import { countOf, shortList } from '../../src/base/format';
import { failureLabel, type CheckpointFailure } from '../../src/results/result';
import type { ResultsView } from '../../src/results/view';
import type { IntervalChartData } from '../charts/intervalChart';
import { element, notices } from '../dom';
import { checkpointLabel, type CheckpointPlace } from './overTraining';

/** With more failures than this, they are folded into one notice. */
const MOST_UNFOLDED = 2;
const MOST_NAMED = 5;

const reasonOf = (failure: CheckpointFailure): string => withoutFlags(failureLabel(failure));

export function failureNotices(failures: CheckpointFailure[]): HTMLElement[] {
  const labels = failures.map(reasonOf);
  if (failures.length <= MOST_UNFOLDED) return notices(labels);
  const names = shortList(
    failures.map(({ name }) => name),
    MOST_NAMED,
  );
  const summary = `${countOf(failures.length, 'checkpoint')} could not be scored: ${names}`;
  const reasons = element('ul', { tabindex: '0' }, ...labels.map((label) => element('li', {}, label)));
  return [
    element(
      'div',
      { class: 'notice failures', role: 'note' },
      element('details', {}, element('summary', {}, summary), reasons),
    ),
  ];
}

/** Marks the failures on a chart over checkpoints. One without a step has no place on an axis of steps. */
export function withFailures(
  data: IntervalChartData,
  { checkpoints, failures }: ResultsView<CheckpointPlace>,
): IntervalChartData {
  const all = [...checkpoints, ...failures];
  const marks = failures.flatMap((failure) => {
    const x = data.categories ? checkpointLabel(failure, all) : failure.step;
    return x === null ? [] : [{ x, failure }];
  });
  if (marks.length === 0) return data;
  const inStepOrder = [
    ...checkpoints.map(({ step }, at) => ({ step, label: data.categories?.[at] ?? '' })),
    ...marks.map(({ x, failure }) => ({ step: failure.step, label: String(x) })),
  ].sort((first, second) => (first.step ?? Number.MAX_VALUE) - (second.step ?? Number.MAX_VALUE));
  return {
    ...data,
    categories: data.categories && [...new Set(inStepOrder.map(({ label }) => label))],
    failures: marks.map(({ x, failure }) => ({ x, reason: reasonOf(failure) })),
    description: `${data.description} Marked as not scored: ${marks.map(({ failure }) => failure.name).join(', ')}.`,
  };
}
