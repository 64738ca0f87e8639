import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { parseRepr } from '../../files/pythonLiteral';
import { parseWritten } from '../formats/writtenJson';

/** Thrown without a place; the caller adds the file and line. */
export class RowProblem extends Error {}

const LONE_SURROGATE = /\p{Surrogate}/u;
const LIST_OF_TURNS = /^\s*\[\s*\{\s*(['"])\w+\1\s*:[^]*['"](role|from|content|value|assistant)['"]\s*:/;

export function textIn(value: unknown, name: string): string {
  if (typeof value !== 'string') throw new RowProblem(`${name} is not a string`);
  if (LONE_SURROGATE.test(value)) throw new RowProblem(`${name} contains invalid Unicode (a lone surrogate)`);
  return value;
}

/** NumPy prints a vector of numbers without commas. */
const parseNumpyVector = (text: string): unknown => JSON.parse(text.replace(/(?<=\d)\s+(?=-?\d)/g, ','));

/** A list or object, which a CSV cell holds as JSON or, when pandas wrote it, as Python prints it. */
export function structureIn(value: unknown, name: string): unknown {
  if (typeof value !== 'string') return value;
  for (const parse of [parseWritten, (text: string) => parseRepr(text, parseWritten), parseNumpyVector]) {
    try {
      return parse(value);
    } catch {
      // The next parser may fit.
    }
  }
  throw new RowProblem(`${name} contains text that is neither JSON nor a complete Python list`);
}

/** Scoring a printed list of messages as if it were prose would give a believable wrong number. */
export function turnsOrText(value: unknown, name: string): unknown {
  return typeof value === 'string' && LIST_OF_TURNS.test(value) ? structureIn(value, name) : value;
}

export function numbersIn(value: unknown, name: string, least: number): number[] {
  const list = structureIn(value, `"${name}"`);
  const numbers = Array.isArray(list) ? list.map((item: unknown) => (typeof item === 'boolean' ? +item : item)) : [];
  if (Array.isArray(list) && numbers.every((item) => Number.isInteger(item) && (item as number) >= least))
    return numbers as number[];
  throw new RowProblem(`"${name}" is not a list of token ids`);
}

/** Runs `read` on a row, and adds the row's place to any RowProblem. */
export function readingRow<T>(value: unknown, where: string, nextStep: string, read: (row: JsonObject) => T): T {
  try {
    if (!isObject(value)) throw new RowProblem('this row is not a JSON object');
    return read(value);
  } catch (error) {
    throw error instanceof RowProblem ? inputError(where, error.message, nextStep) : error;
  }
}
