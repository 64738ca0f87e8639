import { scanDict } from '../../files/pythonLiteral';
import { parseNumber } from '../numbers';
import type { Line, Values } from './grammar';
import type { Output } from './output';
import { keyOf } from './text';

export interface Dict {
  /** The top level's numbers, quoted or not. */
  values: Values;
  /** The top level's other values, unquoted. */
  others: Map<string, string>;
  /** The index just after the closing brace, or undefined if the dict breaks off. */
  end?: number;
}

/** Reads the dict whose brace is at `start`. A value that is cut off is left out. */
export function parseDict(text: string, start = 0): Dict {
  const dict: Dict = { values: new Map(), others: new Map() };
  dict.end = scanDict(text, start, (key, value) => {
    const number = parseNumber(value);
    if (number === undefined) dict.others.set(key, value);
    else dict.values.set(keyOf(key), number);
  });
  return dict;
}

/** The numbers of the dict that starts at `brace`. A damaged dict gives none, and is counted as skipped. */
export function dictValues(line: Line, brace: number, output: Output): Values {
  const { values, end } = parseDict(line.text, brace);
  if (end !== undefined || line.cut || values.size === 0) return values;
  output.skipped('truncated row', line.number);
  return new Map();
}
