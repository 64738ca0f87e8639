import { parseNumber } from '../numbers';
import type { Values } from './grammar';
import { keyOf } from './text';

export interface Dict {
  /** The top level's numbers, quoted or not. */
  values: Values;
  /** The top level's other values, unquoted. */
  others: Map<string, string>;
  /** Just after the closing brace; undefined if the dict breaks off. */
  end?: number;
}

const KEY = /\s*(?:'([^'\\]*)'|"([^"\\]*)"):\s*/y;

function endOfString(text: string, open: number): number {
  for (let at = open + 1; at < text.length; at++) {
    if (text[at] === '\\') at++;
    else if (text[at] === text[open]) return at;
  }
  return text.length;
}

/** The comma or brace that ends a value, or -1. */
function endOfValue(text: string, start: number): number {
  let depth = 0;
  for (let at = start; at < text.length; at++) {
    const char = text[at];
    if (char === "'" || char === '"') at = endOfString(text, at);
    else if (depth === 0 && (char === ',' || char === '}')) return at;
    else if (char === '(' || char === '[' || char === '{') depth++;
    else if (char === ')' || char === ']' || char === '}') depth--;
  }
  return -1;
}

/** Reads the dict whose brace is at `start`, keeping only values that are seen to end. */
export function parseDict(text: string, start = 0): Dict {
  const dict: Dict = { values: new Map(), others: new Map() };
  for (let at = start + 1; ;) {
    KEY.lastIndex = at;
    const key = KEY.exec(text);
    const end = key ? endOfValue(text, KEY.lastIndex) : -1;
    if (!key || end < 0) return dict;
    const written = text.slice(KEY.lastIndex, end).trimEnd();
    const value = written[0] === "'" || written[0] === '"' ? written.slice(1, -1) : written;
    const number = parseNumber(value);
    if (number === undefined) dict.others.set(key[1] ?? key[2], value);
    else dict.values.set(keyOf(key[1] ?? key[2]), number);
    at = end + 1;
    if (text[end] === '}') return { ...dict, end: at };
  }
}
