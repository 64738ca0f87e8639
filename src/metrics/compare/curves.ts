import type { Mark, Path, Readout, Trace } from '../../protocol/compare';
import { lowerBound, type Points } from '../series';
import { smooth } from '../smooth';
import { keptIndexes, keptOfScatter } from '../thin';
import type { Aggregate } from './grouping';

/** One run's or one group's metric, with each point's place on the x axis. */
export interface Curve extends Points {
  x: Points['steps'];
  scattered: boolean;
  band?: Pick<Aggregate, 'spread' | 'counts'>;
}

/** Leaves out the steps at which the axis has no value. Without an axis, x is the step. */
export function placeOnAxis(points: Points | Aggregate, axis: Points | undefined): Curve {
  const band = 'spread' in points ? points : undefined;
  if (!axis) return { steps: points.steps, values: points.values, x: points.steps, scattered: false, band };
  const [kept, x] = [new Uint32Array(points.steps.length), new Float64Array(points.steps.length)];
  let [length, scattered] = [0, false];
  for (let index = 0, at = 0; index < points.steps.length; index++) {
    while (at < axis.steps.length && axis.steps[at] < points.steps[index]) at++;
    if (axis.steps[at] !== points.steps[index] || !Number.isFinite(axis.values[at])) continue;
    scattered ||= length > 0 && axis.values[at] < x[length - 1];
    kept[length] = index;
    x[length++] = axis.values[at];
  }
  if (length === points.steps.length) return { steps: points.steps, values: points.values, x, scattered, band };
  const indexes = kept.subarray(0, length);
  return {
    steps: pick(points.steps, indexes),
    values: pick(points.values, indexes),
    x: x.subarray(0, length),
    scattered,
    band: band && {
      spread: pick(band.spread, indexes),
      counts: Uint8Array.from(indexes, (index) => band.counts[index]),
    },
  };
}

function pick(values: ArrayLike<number>, indexes: ArrayLike<number>): Float64Array {
  const picked = new Float64Array(indexes.length);
  for (let at = 0; at < indexes.length; at++) picked[at] = values[indexes[at]];
  return picked;
}

let scratch = new Float64Array(0);

/** Valid until the next call. Fresh memory for every curve would cost more than the smoothing. */
function smoothed(values: Float64Array, until: number, keep: number): Float64Array {
  if (keep === 0) return values;
  if (scratch.length < until) scratch = new Float64Array(2 * until);
  return smooth(values.subarray(0, until), keep, scratch);
}

function countRange(counts: Uint8Array | undefined): [number, number] {
  if (!counts) return [1, 1];
  let [least, most] = [Infinity, 0];
  for (let index = 0; index < counts.length; index++) {
    least = Math.min(least, counts[index]);
    most = Math.max(most, counts[index]);
  }
  return [least, most];
}

/** Smooths the whole history up to the range's end, and only then thins it, so that zooming never changes a value. */
export function traceOf(curve: Curve, range: [number, number], keep: number, buckets: number): Omit<Trace, 'group'> {
  const { x, values, band, scattered } = curve;
  // One point beyond each end carries the line to the chart's edge.
  const from = scattered ? 0 : Math.max(0, lowerBound(x, range[0]) - 1);
  const until = scattered ? x.length : Math.min(x.length, lowerBound(x, range[1] + Math.abs(range[1]) * 1e-15) + 1);
  const keptOf = (y: Float64Array): number[] =>
    scattered ? keptOfScatter(x, y, buckets, range) : keptIndexes(y, buckets, from, until);
  const pathOf = (y: Float64Array, kept: number[]): Path => ({ x: pick(x, kept), y: pick(y, kept) });
  const y = smoothed(values, until, keep);
  const kept = keptOf(y);
  const line = pathOf(y, kept);
  const marks = kept
    .filter((index) => !Number.isFinite(values[index]))
    .map((index): Mark => ({ kind: 'not-finite', x: x[index] }));
  return {
    line,
    raw: keep === 0 ? null : pathOf(values, keptOf(values)),
    spread: band ? pick(smoothed(band.spread, until, keep), kept) : null,
    n: countRange(band?.counts),
    scattered,
    marks,
  };
}

function nearestIndex({ x, scattered }: Curve, at: number): number {
  const after = Math.min(x.length - 1, lowerBound(x, at));
  let best = scattered ? 0 : Math.max(0, after - 1);
  for (let index = best; index <= (scattered ? x.length - 1 : after); index++)
    if (Math.abs(x[index] - at) < Math.abs(x[best] - at)) best = index;
  return best;
}

export function readoutOf(curve: Curve, at: number, keep: number): Omit<Readout, 'group'> {
  const index = nearestIndex(curve, at);
  const { steps, values, band } = curve;
  return {
    step: steps[index],
    value: values[index],
    smoothed: smoothed(values, index + 1, keep)[index],
    spread: band && band.counts[index] > 1 ? band.spread[index] : null,
    n: band?.counts[index] ?? 1,
  };
}
