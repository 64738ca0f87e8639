// Names checkpoints and places them on charts, for every kind of result.
import { countOf, formatNumber } from '../../src/base/format';
import type { LoggedCurve } from '../../src/metrics/loggedBeside';
import { ROLES, type Role } from '../../src/results/kl/result';
import type { ResultBase } from '../../src/results/result';
import type { ResultsView } from '../../src/results/view';
import type { ChartPoint, ChartSeries, OnPick } from '../charts/intervalChart';
import type { Choice } from '../ui/controls';

export type CheckpointPlace = Pick<ResultBase, 'name' | 'path' | 'step'>;

export function keyOf({ path, step }: CheckpointPlace): string {
  return `${path}@${step}`;
}

/** Adds the step where the name is ambiguous, as it is for a folder that the trainer saves over. */
export function checkpointLabel(checkpoint: CheckpointPlace, all: CheckpointPlace[]): string {
  const shared = all.some((other) => other !== checkpoint && other.name === checkpoint.name);
  return shared ? `${checkpoint.name} (step ${checkpoint.step ?? 'unknown'})` : checkpoint.name;
}

export function checkpointChoices(offered: CheckpointPlace[], all: CheckpointPlace[]): Choice<string>[] {
  return offered.map((each) => ({ value: keyOf(each), label: checkpointLabel(each, all) }));
}

/** Returns the labels for a category axis, or null if each checkpoint has its own step for a numeric axis. */
export function categoriesOf(checkpoints: CheckpointPlace[]): string[] | null {
  const steps = new Set(checkpoints.map(({ step }) => step));
  const byStep = !steps.has(null) && steps.size === checkpoints.length;
  return byStep ? null : checkpoints.map((each) => checkpointLabel(each, checkpoints));
}

/** A chart over training needs at least two checkpoints. Those that failed count, since they are marked on it. */
export function spansTraining({ checkpoints, failures }: ResultsView<CheckpointPlace>): boolean {
  return checkpoints.length + failures.length > 1;
}

/** Turns a click in a chart over checkpoints into the checkpoint at that position. */
export function picking(checkpoints: CheckpointPlace[], pick: (checkpoint: CheckpointPlace) => void): OnPick {
  return (x) => {
    const picked = checkpoints.find((each) => x === each.step || x === checkpointLabel(each, checkpoints));
    if (picked) pick(picked);
  };
}

export function seriesByRole(pointsOf: (role: Role) => ChartPoint[]): ChartSeries[] {
  return ROLES.map((role) => ({
    label: role,
    colour: `--${role}`,
    secondary: role === 'off-task',
    points: pointsOf(role),
  })).filter(({ points }) => points.length > 0);
}

export function loggedSeries(
  { formula, points }: LoggedCurve,
  label: string,
  colour: string,
  rightAxis: boolean,
): ChartSeries {
  return {
    label: label.startsWith(formula) ? label : `${label}: ${formula}`,
    colour,
    secondary: !rightAxis,
    context: true,
    rightAxis,
    points: points.map(({ step, value, steps }) => ({
      x: step,
      y: value,
      interval: null,
      tooltip: [
        `${formula}: ${formatNumber(value)}`,
        steps > 1 ? `the mean of ${countOf(steps, 'logged step')}` : 'as logged',
      ],
    })),
  };
}
