import type { Points } from './series';

/** Adds the places of a bucket's lowest, highest and first non-finite value, in order. */
function keepOfBucket(values: Float64Array, start: number, end: number, kept: number[]): void {
  let [low, high, lowest, highest, odd] = [Infinity, -Infinity, -1, -1, -1];
  for (let index = start; index < end; index++) {
    const value = values[index];
    if (value >= low && value <= high) continue;
    if (value - value !== 0) {
      if (odd < 0) odd = index;
      continue;
    }
    if (value < low) {
      low = value;
      lowest = index;
    }
    if (value > high) {
      high = value;
      highest = index;
    }
  }
  const [first, second] = [Math.min(lowest, highest), Math.max(lowest, highest)];
  for (const index of odd < 0 ? [first, second] : [first, second, odd].sort((a, b) => a - b))
    if (index > kept[kept.length - 1]) kept.push(index);
}

/** Keeps the ends and each bucket's lowest, highest and first non-finite value, so that no spike and no NaN vanishes. */
export function keptIndexes(values: Float64Array, buckets: number, from = 0, until = values.length): number[] {
  if (until <= from) return [];
  const kept = [from];
  const size = Math.max(1, Math.ceil((until - from) / buckets));
  for (let start = from; start < until; start += size) keepOfBucket(values, start, Math.min(until, start + size), kept);
  if (kept[kept.length - 1] !== until - 1) kept.push(until - 1);
  return kept;
}

/** Like keptIndexes, for an x in any order: a bucket is a stretch of the range. */
export function keptOfScatter(
  x: ArrayLike<number>,
  values: Float64Array,
  buckets: number,
  [from, to]: [number, number],
): number[] {
  const [lowest, highest, odd] = [0, 1, 2].map(() => new Int32Array(buckets + 1).fill(-1));
  const scale = buckets / (to - from || 1);
  for (let index = 0; index < values.length; index++) {
    if (!(x[index] >= from && x[index] <= to)) continue;
    const [bucket, value] = [Math.floor((x[index] - from) * scale), values[index]];
    if (!Number.isFinite(value)) odd[bucket] = index;
    else {
      if (lowest[bucket] < 0 || value < values[lowest[bucket]]) lowest[bucket] = index;
      if (highest[bucket] < 0 || value > values[highest[bucket]]) highest[bucket] = index;
    }
  }
  return [...new Set([...lowest, ...highest, ...odd])].filter((index) => index >= 0).sort((a, b) => x[a] - x[b]);
}

export function thin({ steps, values }: Points, buckets: number): [number, number][] {
  return keptIndexes(values, buckets).map((index) => [steps[index], values[index]]);
}
