// The remarks under a chart: what a group's line is, and what is not drawn.
import {
  OBJECTIVE,
  STEP_AXIS,
  type ChartData,
  type RunGroup,
  type SharedMetric,
  type Trace,
} from '../../../src/metrics/compare/view';
import { state } from '../../state';
import type { CompareModel } from '../model';

function meanNotes(traces: Trace[], axisName: string): string[] {
  const means = traces.flatMap(({ mean }) => mean ?? []);
  if (means.length === 0) return [];
  const sizes = traces.map(({ n }) => n[1]);
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const isByStep = state.charts.x === STEP_AXIS;
  const isPaired = means.map(({ complete }) => complete === null);
  const places = [isPaired.includes(false) && `equal ${axisName}`, isPaired.includes(true) && 'equal steps'];
  const where = isByStep ? '' : ` at ${places.filter(Boolean).join(' or ')}`;
  const how = means.some(({ isInterpolated }) => isInterpolated) ? ', interpolated onto a common grid' : '';
  return [
    `Mean ± std of ${least === most ? most : `${least} to ${most}`} runs${where}${how}.`,
    ...(traces.some(({ n }) => n[0] < n[1]) ? ['The line is faint where some runs have no data.'] : []),
  ];
}

/** The legend counts all of a group's runs, so a line that rests on fewer must say so. */
function partialNotes(traces: Trace[], groups: RunGroup[]): string[] {
  const notes = groups.flatMap(({ id, label, runs }) => {
    const most = traces.find(({ group }) => group === id)?.n[1] ?? runs.length;
    return most < runs.length ? `${label} has data from only ${most} of its ${runs.length} runs.` : [];
  });
  return notes.length > 1 ? [`${notes.length} groups have data from only some of their runs.`] : notes;
}

export function chartNotes(model: CompareModel, metric: SharedMetric, data: ChartData, isLog: boolean): string[] {
  const { traces, withoutX, leftOut } = data;
  const { lineStyles, view } = model;
  const axisName = model.axisName(state.charts.x);
  const noun = state.options.groupBy === null ? 'runs' : 'groups';
  const named = (ids: string[]): string =>
    ids.length > 2 ? `${ids.length} ${noun}` : ids.map((id) => lineStyles.get(id)?.label).join(' and ');
  // A run with no metrics at all has a notice of its own.
  const lacks = (runs: number[], { keys }: SharedMetric): boolean => runs.every((run) => keys[run] === null);
  const lacking = (view?.groups ?? [])
    .filter(({ runs }) => lacks(runs, metric) && !view?.metrics.every((other) => lacks(runs, other)))
    .filter((group) => !model.isHidden(group))
    .map(({ id }) => id);
  const absent = metric.id === OBJECTIVE ? 'Not available for' : metric.isExact ? 'Not computed for' : 'Not logged by';
  const hasNoLog = ({ line, raw, extremes }: Trace): boolean =>
    (extremes.at(0)?.low ?? (raw ?? line).y).some((value) => value <= 0);
  return [
    leftOut > 0 &&
      `Showing ${traces.length} of ${traces.length + withoutX.length + leftOut} ${noun}. Hide some to see others.`,
    ...meanNotes(traces, axisName),
    ...partialNotes(traces, view?.groups ?? []),
    lacking.length > 0 && `${absent} ${named(lacking)}.`,
    withoutX.length > 0 && `No ${axisName} for ${named(withoutX)}.`,
    isLog && traces.some(hasNoLog) && 'Values ≤ 0 are left out.',
  ].filter((note) => note !== false);
}
