import type { Points } from './series';

/** Keeps the ends and each bucket's lowest, highest and first non-finite value, so that no spike and no NaN vanishes. */
export function thin({ steps, values }: Points, buckets: number): [number, number][] {
  const kept = new Set<number>(values.length > 0 ? [0, values.length - 1] : []);
  const size = Math.max(1, Math.ceil(values.length / buckets));
  for (let start = 0; start < values.length; start += size) {
    let [lowest, highest, odd] = [-1, -1, -1];
    for (let index = start; index < Math.min(values.length, start + size); index++) {
      if (!Number.isFinite(values[index])) {
        if (odd < 0) odd = index;
        continue;
      }
      if (lowest < 0 || values[index] < values[lowest]) lowest = index;
      if (highest < 0 || values[index] > values[highest]) highest = index;
    }
    for (const index of [lowest, highest, odd]) if (index >= 0) kept.add(index);
  }
  return [...kept].sort((first, second) => first - second).map((index) => [steps[index], values[index]]);
}

/** The places of what `thin` would keep, for an x in any order: a bucket is a stretch of the range. */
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
