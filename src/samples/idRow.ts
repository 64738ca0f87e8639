import type { JsonObject } from '../protocol/json';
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

const idsIn = ({ name, value }: Cell): number[] => numbersIn(value, name, 0);

/** A mask's last `count` flags. It may cover the prompt as well. */
function flagsOf(mask: Cell | undefined, count: number, wholeCount = count): boolean[] | undefined {
  if (!mask) return undefined;
  const values = numbersIn(mask.value, mask.name, IGNORED_LABEL);
  if (values.length !== count && values.length !== wholeCount)
    throw new RowProblem(`"${mask.name}" has ${values.length} values for ${count} tokens`);
  const off = /labels/i.test(mask.name) ? IGNORED_LABEL : 0;
  return values.slice(values.length - count).map((value) => value !== off);
}

/** A classification set's `labels` is one number, and no mask. */
function maskOf(row: JsonObject): Cell | undefined {
  const isList = (name: string): boolean => {
    const value = firstFilled(row, [name])?.value;
    return Array.isArray(value) || (typeof value === 'string' && value.startsWith('['));
  };
  return firstFilled(row, USUAL.mask.filter(isList));
}

export function idPair(row: JsonObject, prompt: Cell, completion: Cell | undefined): TokenIds {
  const promptIds = idsIn(prompt);
  if (!completion) return { kind: 'ids', promptIds, completionIds: null };
  const completionIds = idsIn(completion);
  const scored = flagsOf(maskOf(row), completionIds.length, promptIds.length + completionIds.length);
  return { kind: 'ids', promptIds, completionIds, ...(scored && { scored }) };
}

/** One sequence, without its padding. With no mask, all of it is scored. */
export function idSequence(row: JsonObject, cell: Cell): TokenIds {
  const padded = idsIn(cell);
  const real = flagsOf(firstFilled(row, USUAL.padding), padded.length);
  const unpadded = <T>(values: T[]): T[] => values.filter((_, at) => real?.[at] ?? true);
  const ids = unpadded(padded);
  const scored = unpadded(flagsOf(maskOf(row), padded.length) ?? padded.map(() => true));
  const start = scored.includes(true) ? scored.indexOf(true) : ids.length;
  return { kind: 'ids', promptIds: ids.slice(0, start), completionIds: ids.slice(start), scored: scored.slice(start) };
}
