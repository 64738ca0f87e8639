import type { JsonObject } from '../../base/json';
import { RowProblem, structureIn, textIn } from './cells';
import { cellOf, firstFilled, type Cell } from './columns';

/** PaddleNLP's prompt: what the user said, and the answers in between. */
export interface Exchanges {
  src: string[];
  tgt: string[];
}

export function listIn({ name, value }: Cell): unknown[] {
  const list = structureIn(value, `"${name}"`);
  if (Array.isArray(list)) return list;
  throw new RowProblem(`"${name}" is not a list`);
}

export function textsIn(cell: Cell): string[] {
  return listIn(cell).map((item) => textIn(item, `a part of "${cell.name}"`));
}

/** A single text counts as a list of one. In a CSV cell a list is printed as text. */
function textOrTexts(cell: Cell): string[] {
  const isLone = typeof cell.value === 'string' && !/^\[\s*(['"][^]*['"]\s*)?\]$/.test(cell.value);
  return isLone ? [textIn(cell.value, `"${cell.name}"`)] : textsIn(cell);
}

export function exchangesOf(row: JsonObject): Exchanges | undefined {
  const [asked, answered] = [firstFilled(row, ['src']), cellOf(row, 'tgt')];
  if (!asked) return undefined;
  const [src, tgt] = [textOrTexts(asked), answered?.value ? textOrTexts(answered) : []];
  if (src.length === tgt.length + 1) return { src, tgt };
  throw new RowProblem(
    `"src" has ${src.length} entries and "tgt" has ${tgt.length}, but "src" must have exactly one more than "tgt"`,
  );
}

/**
 * The prompt's tokens as PaddleNLP's reward scripts join them. With earlier turns that is not the conversation's order:
 * the last question comes twice and the first never. It is what the model was trained on, though.
 */
export function paddlePrompt({ src, tgt }: Exchanges, encode: (text: string) => number[], eos: () => number): number[] {
  return tgt.reduce(
    (ids, _, index) => [...encode(src[src.length - 1 - index]), ...encode(tgt.at(-index) ?? ''), eos(), ...ids],
    encode(src[src.length - 1]),
  );
}
