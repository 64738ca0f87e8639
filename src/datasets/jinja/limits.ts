/** Templates are untrusted, so rendering one is limited in time, in memory and in the size of each value. */
import { getHeapStatistics } from 'node:v8';

const MOST_SECONDS = 5;
const MOST_HEAP_BYTES = 256 * 2 ** 20;
/** This is about two million tokens. */
const MOST_CHARACTERS = 8_000_000;
/** What one item of a list, or one step of a template, counts for in characters. */
export const ITEM_CHARACTERS = 8;
const MOST_COMPARISONS = 5e9;
const WORK_BETWEEN_LOOKS = 100_000;

export class OverLimit extends Error {}

let work = 0;
let start: { cpu: NodeJS.CpuUsage; heap: number } | undefined;

/** Rendering is synchronous, so one budget serves all templates. */
export function startBudget(): void {
  [work, start] = [0, undefined];
}

/** This counts CPU time, since a scorer may be suspended or give way to training. */
export function spend(characters = ITEM_CHARACTERS): void {
  work += characters;
  if (work < WORK_BETWEEN_LOOKS) return;
  work = 0;
  const heap = getHeapStatistics().used_heap_size;
  start ??= { cpu: process.cpuUsage(), heap };
  const { user, system } = process.cpuUsage(start.cpu);
  if (user + system >= 1e6 * MOST_SECONDS)
    throw new OverLimit(`rendering takes over the limit of ${MOST_SECONDS} seconds`);
  if (heap - start.heap > MOST_HEAP_BYTES) throw new OverLimit('rendering uses memory over the limit of 256 MiB');
}

export function requireFit(characters: number): void {
  if (characters > MOST_CHARACTERS) throw new OverLimit('the rendered text is over the limit of 8 million characters');
}

/** Charges for a value that a template has just computed. */
export function counted<T>(value: T): T {
  const size = typeof value === 'string' ? value.length : Array.isArray(value) ? ITEM_CHARACTERS * value.length : 0;
  requireFit(size);
  spend(ITEM_CHARACTERS + size);
  return value;
}

/** Joins the items' texts, and stops as soon as they pass the limit. Nested lists can be exponentially large. */
export function joined<T>(items: Iterable<T>, separator: string, textOf: (item: T) => string): string {
  const texts: string[] = [];
  let size = 0;
  for (const item of items) {
    const text = counted(textOf(item));
    requireFit((size += text.length + separator.length));
    texts.push(text);
  }
  return texts.join(separator);
}

export function repeated(text: string, times: number): string {
  requireFit(text.length * times);
  return text.repeat(Math.max(0, times));
}

/** One search cannot be interrupted, and at worst it compares each character of the part at each place of the text. */
export function searchable(text: string, part: string): string {
  if ((text.length - part.length) * part.length > MOST_COMPARISONS)
    throw new OverLimit('the template runs a substring search that is over the limit on size');
  return part;
}
