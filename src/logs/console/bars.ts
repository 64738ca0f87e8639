import { splitPrefixes } from './prefixes';
import { withoutColours } from './text';

/** One drawing of a tqdm bar. */
export interface Bar {
  /** Without its colon; empty for a bar that has none. */
  label: string;
  count: number;
  total: number;
  /** The times, the rate and any `key=value` pairs; empty if their end is cut off. */
  details: string;
  /** True for a bar drawn beneath another, after which the cursor goes up again. */
  nested: boolean;
  /** Where the rest of the line starts. */
  end: number;
}

const COUNTER = /%\|[^|]{0,1000}\| *(\d{1,15})\/(\d{1,15}) \[/y;
const CURSOR_UP = '\x1b[A';
const [SPACE, ZERO, NINE] = [32, 48, 57];

function labelBefore(text: string, start: number, percent: number): string {
  let end = percent;
  for (; end > start; end--) {
    const code = text.charCodeAt(end - 1);
    if (code !== SPACE && (code < ZERO || code > NINE)) break;
  }
  if (end === start || text[end - 1] !== ':') return '';
  const label = text.slice(start, end - 1);
  return /^[A-Z][a-z]/.test(label) ? label : splitPrefixes(`${withoutColours(label)}: `).text.slice(0, -1);
}

/** The first bar at or after `start`. A line holds several where carriage returns were lost. */
export function findBar(text: string, start: number): Bar | undefined {
  const percent = text.indexOf('%|', start);
  if (percent < 0) return undefined;
  COUNTER.lastIndex = percent;
  const match = COUNTER.exec(text);
  if (!match) return undefined;
  const close = text.indexOf(']', COUNTER.lastIndex);
  let end = close < 0 ? text.length : close + 1;
  const details = close < 0 ? '' : text.slice(COUNTER.lastIndex, close);
  // Spaces rub out the end of a longer drawing.
  let after = end;
  while (after < text.length && text.charCodeAt(after) === SPACE) after++;
  const nested = after < text.length && text.startsWith(CURSOR_UP, after);
  if (nested) end = after + CURSOR_UP.length;
  const label = labelBefore(text, start, percent);
  return { label, count: Number(match[1]), total: Number(match[2]), details, nested, end };
}
