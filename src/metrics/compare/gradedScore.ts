// The task score that RunLens graded at checkpoints, as a metric beside those that the trainers logged.
import type { ComputedKl } from '../runData';
import { gradedPoints } from '../table/computedColumns';
import { GRADED_SCORE, type SharedMetric } from './view';

/** The list is empty if no run has a graded checkpoint. */
export function gradedMetrics(computed: (ComputedKl | undefined)[]): SharedMetric[] {
  const keys = computed.map((results) => (gradedPoints(results).steps.length > 0 ? 'task score' : null));
  if (!keys.some(Boolean)) return [];
  const description = 'The share of correct answers that each checkpoint gave on the on-task sets, graded by RunLens.';
  return [{ id: GRADED_SCORE, title: 'Task score', group: 'eval', description, isMain: true, isExact: true, keys }];
}
