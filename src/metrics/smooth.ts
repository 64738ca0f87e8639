/**
 * An exponential moving average, divided by the weight gathered so far, so that its start is not pulled towards zero.
 * A value that is not finite stays as it is and leaves the average alone. `into` may be longer than `values`.
 */
export function smooth(
  values: Float64Array,
  keep: number,
  into: Float64Array = new Float64Array(values.length),
): Float64Array {
  const take = 1 - keep;
  let [average, weight, index] = [0, 0, 0];
  // The weight soon stops changing, and the loop is twice as fast without it.
  for (let settled = false; index < values.length && !settled; index++) {
    const value = (into[index] = values[index]);
    if (!Number.isFinite(value)) continue;
    const next = keep * weight + take;
    settled = next === weight;
    weight = next;
    average = keep * average + take * value;
    into[index] = average / weight;
  }
  const scale = 1 / weight;
  for (; index < values.length; index++) {
    const value = values[index];
    if (value - value === 0) {
      average = keep * average + take * value;
      into[index] = average * scale;
    } else into[index] = value;
  }
  return into.subarray(0, values.length);
}
