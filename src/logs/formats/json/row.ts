import { isObject, type JsonObject } from '../../../base/json';
import { parseNumber } from '../../numbers';
import type { Row } from '../row';
import { stepInFraction } from '../stepNames';

export const MAX_NESTING = 8;

/** Objects that only wrap a row's metrics, as verl's `data` does. */
const WRAPPERS = new Set(['data', 'metrics', 'values', 'logs']);
const SETTINGS = new Set(['config', 'cfg', 'args', 'hparams', 'hyperparameters', 'params']);

/** A comment or a Markdown fence, as around text that was pasted from somewhere. */
export const ASIDE_LINE = /^[ \t]*(\/\/|#|```)/;

function collect(object: JsonObject, prefix: string, depth: number, row: Row, onTooDeep: () => void): void {
  for (const name in object) {
    const value = object[name];
    const key = prefix === '' ? name : prefix + name;
    if (typeof value === 'number') row.values.set(key, value);
    else if (typeof value === 'string') {
      const number = parseNumber(value.trim()) ?? stepInFraction(key, value);
      if (number === undefined) (row.texts ??= new Map()).set(key, value);
      else row.values.set(key, number);
    } else if (Array.isArray(value)) (row.texts ??= new Map()).set(key, '');
    else if (value === true && key === 'done') (row.texts ??= new Map()).set(key, 'true');
    else if (isObject(value) && !SETTINGS.has(key) && !('_type' in value)) {
      const unwrap = depth === 1 && WRAPPERS.has(name) && !clashes(value, object);
      if (depth < MAX_NESTING) collect(value, unwrap ? '' : `${key}/`, depth + 1, row, onTooDeep);
      else onTooDeep();
    }
  }
}

function clashes(inner: JsonObject, outer: JsonObject): boolean {
  for (const name in outer) if (Object.hasOwn(inner, name) && inner[name] !== outer[name]) return true;
  return false;
}

/** The numbers of an object, nested ones under keys joined by slashes. */
export function rowOf(object: JsonObject, line: number | undefined, onTooDeep: () => void = () => {}): Row {
  const row: Row = { values: new Map(), texts: undefined, line };
  // ms-swift's last row repeats the whole history.
  if (!Array.isArray(object.log_history)) collect(object, '', 1, row, onTooDeep);
  return row;
}

export const TOO_DEEP = `object nested more than ${MAX_NESTING} levels deep`;
