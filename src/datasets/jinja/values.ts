/** Python's values as a template sees them. An int is a bigint, a float a number, and Jinja's Undefined is undefined. */
import type { JsonObject } from '../../base/json';
import { writtenIn } from '../formats/writtenJson';
import { ITEM_CHARACTERS, requireFit, spend } from './limits';

export type Scalar = string | bigint | number | boolean | null | undefined;
export type Value = Scalar | Value[] | Dict | Callable | Attributes | Iteration | Markup;
export type Dict = Map<Value, Value>;
export type Keywords = Map<string, Value>;
export type Callable = (positional: Value[], keywords: Keywords) => Value;

/** A namespace, or a loop's `loop`. */
export class Attributes {
  constructor(
    readonly kind: 'namespace' | 'loop',
    readonly fields: Dict,
  ) {}
}

/** What can be looped over but is no list. A generator is always true, has no length, and is used up by one pass. */
export class Iteration {
  constructor(
    readonly kind: 'generator' | 'view',
    public items: Value[],
  ) {}
}

/** The result of `safe`. Text that is added to it gets HTML escapes, which some templates were trained with. */
export class Markup {
  constructor(readonly text: string) {}
}

const tuples = new WeakSet<Value[]>();

export function tuple(items: Value[]): Value[] {
  tuples.add(items);
  return items;
}

export const isTuple = (items: Value[]): boolean => tuples.has(items);
export const isDict = (value: Value): value is Dict => value instanceof Map;
export const isNumber = (value: Value): value is bigint | number | boolean =>
  typeof value === 'bigint' || typeof value === 'number' || typeof value === 'boolean';
export const unmarked = (value: Value): Value => (value instanceof Markup ? value.text : value);
export const pairsOf = (dict: Dict): Value[][] => Array.from(dict, tuple);

export function fromJson(value: unknown): Value {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object' || value === null) return value as Scalar;
  const written = writtenIn(value);
  const field = (key: string): Value => {
    const [held, exact] = [(value as JsonObject)[key], written?.numbers.get(key)];
    // A copy of the object may have been given another value.
    return exact !== undefined && Object.is(Number(held), Number(exact)) ? exact : fromJson(held);
  };
  if (Array.isArray(value)) return value.map((_, at) => field(String(at)));
  const keys = [...(written?.keys ?? []).filter((key) => Object.hasOwn(value, key)), ...Object.keys(value)];
  return new Map(Array.from(new Set(keys), (key) => [key, field(key)]));
}

export function kindOf(value: Value): string {
  if (value === undefined) return 'an undefined value';
  if (value === null) return 'None';
  if (isNumber(value)) return 'a number';
  if (Array.isArray(value)) return 'a list';
  if (isDict(value)) return 'a dict';
  if (value instanceof Markup) return 'a string marked as safe';
  return `a ${typeof value === 'object' ? value.kind : typeof value}`;
}

export function misuse(action: string, ...values: Value[]): Error {
  return new Error(`the template tries to ${action} ${values.map(kindOf).join(' and ')}`);
}

export function unsupported(what: string): Error {
  return new Error(`the template uses ${what}, which RunLens does not support`);
}

export function stringIn(value: Value): string {
  if (typeof value !== 'string') throw misuse('get a string from', value);
  return value;
}

export function integerIn(value: Value): number {
  if (typeof value !== 'bigint' && typeof value !== 'boolean') throw misuse('get an integer from', value);
  return Number(value);
}

/** A Map would compare other keys by identity, or tell 1 from 1.0 and True. */
export function keyIn(value: Value): Value {
  const key = unmarked(value);
  if (typeof key === 'object' && key !== null) throw misuse('make a dict key from', value);
  return typeof key === 'number' && Number.isInteger(key) ? BigInt(key) : key;
}

/** Python counts code points, so only text without surrogates can be indexed as it is. */
export function charactersOf(text: string): string | string[] {
  return /[\ud800-\udfff]/.test(text) ? Array.from(text) : text;
}

export function isTrue(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  if (isDict(value)) return value.size > 0;
  if (value instanceof Iteration) return value.kind === 'generator' || value.items.length > 0;
  return Boolean(unmarked(value)) || Number.isNaN(value);
}

export function itemsOf(value: Value): Value[] {
  if (value === undefined) return [];
  if (Array.isArray(value)) return value;
  if (isDict(value)) return [...value.keys()];
  if (typeof value === 'string') {
    requireFit(ITEM_CHARACTERS * value.length);
    return Array.from(value);
  }
  if (!(value instanceof Iteration)) throw misuse('loop over', value);
  const { items } = value;
  if (value.kind === 'generator') value.items = [];
  return items;
}

export function lengthOf(value: Value): number {
  const plain = unmarked(value);
  if (typeof plain === 'string') return charactersOf(plain).length;
  if (value instanceof Iteration && value.kind === 'generator') throw misuse('take the length of', value);
  return itemsOf(value).length;
}

export function areEqual(left: Value, right: Value): boolean {
  const [first, second] = [unmarked(left), unmarked(right)];
  spend(typeof first === 'string' ? first.length + 1 : ITEM_CHARACTERS);
  if (first === second) return true;
  if (isNumber(first) && isNumber(second)) return first <= second && first >= second;
  if (Array.isArray(first) && Array.isArray(second)) {
    const alike = first.length === second.length && isTuple(first) === isTuple(second);
    return alike && first.every((item, at) => areEqual(item, second[at]));
  }
  if (first instanceof Iteration && second instanceof Iteration) throw unsupported('a comparison of two views');
  if (!isDict(first) || !isDict(second) || first.size !== second.size) return false;
  return [...first].every(([key, item]) => second.has(key) && areEqual(item, second.get(key)));
}

/** Negative if the first comes first. */
export function order(first: Value, second: Value): number {
  spend(typeof first === 'string' ? first.length + 1 : ITEM_CHARACTERS);
  if (isNumber(first) && isNumber(second)) return first < second ? -1 : first > second ? 1 : first <= second ? 0 : NaN;
  // UTF-8 sorts by code point, as Python does.
  if (typeof first === 'string' && typeof second === 'string') return Buffer.from(first).compare(Buffer.from(second));
  if (!Array.isArray(first) || !Array.isArray(second)) throw misuse('compare', first, second);
  const at = first.findIndex((item, index) => index < second.length && !areEqual(item, second[index]));
  return at < 0 ? first.length - second.length : order(first[at], second[at]);
}

/** A function with Python's way of taking arguments. Those that are not given are undefined. */
export function taking(names: string[], run: (...values: Value[]) => Value): Callable {
  return (positional, keywords) => {
    const unknown = [...keywords.keys()].find((name) => names.indexOf(name) < positional.length);
    if (unknown !== undefined) throw unsupported(`the argument "${unknown}"`);
    if (positional.length > names.length) throw unsupported(`${positional.length} arguments in one call`);
    return run(...names.map((name, at) => (at < positional.length ? positional[at] : keywords.get(name))));
  };
}

/** Names come from the template, so they must not be looked up in an object's prototype. */
export function tableOf<T>(entries: Record<string, T>): ReadonlyMap<string, T> {
  return new Map(Object.entries(entries));
}
