import type { JsonObject } from '../../base/json';
import { numbersIn, RowProblem } from './cells';
import { firstFilled, USUAL, type Cell } from './columns';

export interface TokenIds {
  kind: 'ids';
  promptIds: number[];
  /** Null where the row has only a prompt. */
  completionIds: number[] | null;
  /** For each of the completion's ids, whether it is scored. A tool's output is not. */
  scored?: boolean[];
}

/** What transformers puts in `labels` for a token that takes no loss. */
const IGNORED_LABEL = -100;
/** An overlap below this length proves nothing, since a short response may repeat its prompt's end. */
const TELLING_OVERLAP = 8;
const NAME_OF_IDS = /(^|[\s._-])ids([\s_-]|$)/i;

/** The column's name counts too, since a CSV cell holds a list as text. */
export function holdsIds(cell: Cell | undefined): boolean {
  if (!cell) return false;
  return (Array.isArray(cell.value) && typeof cell.value[0] === 'number') || NAME_OF_IDS.test(cell.name);
}

const idsIn = ({ name, value }: Cell): number[] => numbersIn(value, name, 0);

/** The mask must have one of these lengths, the usual one first. */
function flagsOf(mask: Cell | undefined, ...lengths: number[]): boolean[] | undefined {
  if (!mask) return undefined;
  const values = numbersIn(mask.value, mask.name, IGNORED_LABEL);
  if (!lengths.includes(values.length))
    throw new RowProblem(`"${mask.name}" has ${values.length} values for ${lengths[0]} tokens`);
  const off = /labels/i.test(mask.name) ? IGNORED_LABEL : 0;
  return values.map((value) => value !== off);
}

/** Drops padded values. `start` is the first value's index in `real`, and values past its end are kept. */
function unpadded<T>(values: T[], real: boolean[] | undefined, start = 0): T[] {
  return values.filter((_, at) => real?.[start + at] ?? true);
}

/** A classification set's `labels` is one number and not a mask, so only lists count. */
function maskOf(row: JsonObject): Cell | undefined {
  const isList = (name: string): boolean => {
    const value = firstFilled(row, [name])?.value;
    return Array.isArray(value) || (typeof value === 'string' && value.startsWith('['));
  };
  return firstFilled(row, USUAL.mask.filter(isList));
}

/** The padding mask covers the prompt, and the loss mask the completion. Either may cover both. */
export function idPair(row: JsonObject, prompt: Cell, completion: Cell | undefined): TokenIds {
  const [first, second] = [idsIn(prompt), completion ? idsIn(completion) : []];
  const whole = first.length + second.length;
  const padding = firstFilled(row, [...USUAL.padding, ...USUAL.promptPadding]);
  const real = padding && idsIn(padding).includes(0) ? flagsOf(padding, whole, first.length) : undefined;
  const promptIds = unpadded(first, real);
  if (!completion) return { kind: 'ids', promptIds, completionIds: null };
  const flags = flagsOf(maskOf(row), second.length, whole);
  const scored = flags && unpadded(flags.slice(flags.length - second.length), real, first.length);
  return { kind: 'ids', promptIds, completionIds: unpadded(second, real, first.length), ...(scored && { scored }) };
}

/** Refuses overlapping columns: `generate` repeats the prompt, and verl's `input_ids` end with the response. */
export function requireApart(input: Cell, output: Cell): void {
  const [first, second] = [idsIn(input), idsIn(output)];
  const length = Math.min(first.length, second.length);
  if (length >= TELLING_OVERLAP && String(first.slice(-length)) === String(second.slice(0, length)))
    throw new RowProblem(
      `one of "${input.name}" and "${output.name}" already contains the other, so concatenating them would duplicate tokens`,
    );
}

/** Reads one sequence without its padding. If it has no loss mask, all of it is scored. */
export function idSequence(row: JsonObject, cell: Cell): TokenIds {
  const padded = idsIn(cell);
  const real = flagsOf(firstFilled(row, USUAL.padding), padded.length);
  const ids = unpadded(padded, real);
  const scored = unpadded(flagsOf(maskOf(row), padded.length) ?? padded.map(() => true), real);
  const start = scored.includes(true) ? scored.indexOf(true) : ids.length;
  return { kind: 'ids', promptIds: ids.slice(0, start), completionIds: ids.slice(start), scored: scored.slice(start) };
}
