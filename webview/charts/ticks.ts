const PREFIXES: [number, string][] = [
  [1e9, 'G'],
  [1e6, 'M'],
  [1e3, 'k'],
];

/** Short, and still unlike its neighbours however far the axis is zoomed. */
export function tickLabel(tick: number | string): string {
  const value = Number(Number(tick).toPrecision(12));
  const size = Math.abs(value);
  if (size === 0) return '0';
  if (size < 1e-3 || size >= 1e12) return value.toExponential().replace('e+', 'e');
  const [unit, prefix] = (size >= 1e4 && PREFIXES.find(([least]) => size >= least)) || [1, ''];
  return `${Number((value / unit).toPrecision(12))}${prefix}`;
}

/** The unit in which a time axis of this length gets round ticks. */
export function timeUnit(seconds: number): { seconds: number; name: string } {
  if (seconds <= 300) return { seconds: 1, name: 's' };
  return seconds <= 3 * 3600 ? { seconds: 60, name: 'min' } : { seconds: 3600, name: 'h' };
}
