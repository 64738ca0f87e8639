/** The kinds of value that a job's options take, as flags and as settings. */
import { resolve } from 'node:path';
import { GIB, MIB, parseSize } from '../base/format';
import { isObject } from '../base/json';

export interface ValueType {
  /** Ends sentences such as "Enter …", "Expected …" and "Set it to …". */
  expected: string;
  isValid: (value: unknown) => boolean;
  /** Reads a flag's text. `where` names the flag or setting, for an error of its own. */
  parse: (text: string, where: string) => unknown;
  /** Writes the value as a flag's text, where String would not do. */
  print?: (value: unknown) => string;
  choices?: readonly string[];
  /** Each use of the flag adds one item to a list. */
  isRepeated?: boolean;
  /** The setting holds the same text as the flag, and not the value. */
  isTextInSettings?: boolean;
}

const isText = (value: unknown): boolean => typeof value === 'string';
const isTexts = (value: unknown): boolean => Array.isArray(value) && value.every(isText);

function numberThat(expected: string, fits: (value: number) => boolean): ValueType {
  const isValid = (value: unknown): boolean => Number.isFinite(value) && fits(Number(value));
  return { expected, isValid, parse: (text) => (text.trim() ? Number(text) : NaN) };
}

export const POSITIVE = numberThat('a number above zero', (value) => value > 0);
export const FROM_ZERO = numberThat('a number, 0 or more', (value) => value >= 0);
export const PROBABILITY = numberThat('a number above 0 and up to 1', (value) => value > 0 && value <= 1);

export function wholeFrom(least: number): ValueType {
  return numberThat(`a whole number, ${least} or more`, (value) => Number.isSafeInteger(value) && value >= least);
}

export function oneOf(choices: readonly string[]): ValueType {
  const isValid = (value: unknown): boolean => choices.some((choice) => choice === value);
  return { expected: `one of ${choices.join(', ')}`, isValid, parse: String, choices };
}

/** For a flag that takes no value. */
export const SWITCH: ValueType = {
  expected: 'true or false',
  isValid: (value) => typeof value === 'boolean',
  parse: (text) => (/^(true|yes|on)$/i.test(text) ? true : /^(false|no|off)$/i.test(text) ? false : undefined),
};
export const TEXT: ValueType = { expected: 'a string', isValid: isText, parse: String };
export const NAME: ValueType = {
  ...TEXT,
  expected: 'a name or a path',
  isValid: (value) => isText(value) && value !== '',
};
export const PATH: ValueType = { ...TEXT, parse: (text) => resolve(text) };
export const TEXTS: ValueType = {
  expected: 'a list of strings',
  isValid: isTexts,
  parse: (text) => [text],
  isRepeated: true,
};
export const COMMA_LIST: ValueType = { ...TEXTS, parse: (text) => text.split(','), isRepeated: false };

export const JSON_OBJECT: ValueType = {
  expected: 'a JSON object, such as {"enable_thinking": false}',
  isValid: isObject,
  parse(text) {
    try {
      return JSON.parse(text) as unknown;
    } catch {
      return undefined;
    }
  },
  print: (value) => JSON.stringify(value),
};

export const SIZE: ValueType = {
  expected: 'a size such as "4GB"',
  isValid: Number.isSafeInteger,
  parse: parseSize,
  print(value) {
    const bytes = Number(value);
    return bytes % GIB === 0 ? `${bytes / GIB}GB` : bytes % MIB === 0 ? `${bytes / MIB}MB` : String(bytes);
  },
  isTextInSettings: true,
};

export const GPUS: ValueType = {
  expected: 'GPU ids such as 0,2, or all',
  isValid: (value) => value === 'all' || (Array.isArray(value) && value.every(Boolean)),
  parse: (text) => (text === 'all' ? text : text.split(',').map((id) => id.trim())),
};
