/** Python's methods of strings. */
import { counted, joined, requireFit, searchable } from './limits';
import { repr, textOf } from './printing';
import {
  charactersOf,
  integerIn,
  isDict,
  isTuple,
  itemsOf,
  misuse,
  stringIn,
  tableOf,
  taking,
  tuple,
  unsupported,
  type Callable,
  type Keywords,
  type Value,
} from './values';

/** Python's white space. JavaScript's has U+FEFF, and lacks U+0085 and U+001C to U+001F. */
export const SPACES =
  '\t\n\v\f\r\x1c\x1d\x1e\x1f \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000';
const LINE_ENDS = '\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029';
const LINE = new RegExp(`([^${LINE_ENDS}]*)(\r\n|[${LINE_ENDS}]|$)`, 'g');
const WORD = new RegExp(`[^${SPACES}]+`, 'g');

export function stripped(text: string, sides: 'left' | 'right' | 'both', characters?: Value): string {
  const unwanted = new Set(stringIn(characters ?? SPACES));
  const points = charactersOf(text);
  let [start, end] = [0, points.length];
  while (sides !== 'right' && start < end && unwanted.has(points[start])) start++;
  while (sides !== 'left' && start < end && unwanted.has(points[end - 1])) end--;
  return typeof points === 'string' ? points.slice(start, end) : points.slice(start, end).join('');
}

export function linesOf(text: string, keepEnds = false): string[] {
  return Array.from(text.matchAll(LINE), ([whole, line]) => counted(keepEnds ? whole : line)).slice(0, -1);
}

export function capitalized(text: string): string {
  const [first = ''] = text;
  return first.toUpperCase() + text.slice(first.length).toLowerCase();
}

const countIn = (count: Value): number => (integerIn(count ?? -1n) < 0 ? Infinity : integerIn(count));

function split(text: string, separator: Value, most: Value): string[] {
  const count = countIn(most);
  if (separator === '') throw new Error('the template splits a string on an empty separator');
  if (separator === undefined || separator === null) {
    const words: string[] = [];
    for (const { 0: word, index } of text.matchAll(WORD)) {
      if (words.length === count) return [...words, text.slice(index)];
      words.push(counted(word));
    }
    return words;
  }
  const parts = text.split(searchable(text, stringIn(separator)));
  return parts.length > count ? [...parts.slice(0, count), parts.slice(count).join(stringIn(separator))] : parts;
}

const reversed = (text: string): string => Array.from(text).reverse().join('');

export function replaced(text: string, old: string, replacement: string, most: Value): string {
  if (old === '' && most !== undefined) throw unsupported('replace() with an empty search string and a count');
  const parts = old === '' ? ['', ...text, ''] : split(text, old, most);
  requireFit(text.length + (parts.length - 1) * (replacement.length - old.length));
  return parts.join(replacement);
}

/** `str.format`, without format specifications. */
function formatted(text: string, positional: Value[], keywords: Keywords): string {
  let next = 0;
  return joined(text.split(/(\{\{|\}\}|\{[^{}]*\})/), '', (part) => {
    if (part === '{{' || part === '}}') return part[0];
    if (!/[{}]/.test(part)) return part;
    const [, name, conversion] = /^\{(\w*)(![rs])?\}$/.exec(part) ?? [];
    if (name === undefined) throw unsupported(`the format ${part.slice(0, 20)}`);
    const at = name === '' ? next++ : Number(name);
    if (!(at < positional.length) && !keywords.has(name))
      throw new Error(`the template has no value for the format field ${part}`);
    return (conversion === '!r' ? repr : textOf)(at < positional.length ? positional[at] : keywords.get(name));
  });
}

/** `text % values`, without widths and precisions. */
export function interpolated(text: string, values: Value): string {
  const left = Array.isArray(values) && isTuple(values) ? [...values] : [values];
  const result = joined(text.split(/(%(?:\(\w+\))?.?)/s), '', (part) => {
    if (!part.startsWith('%') || part === '%%') return part === '%%' ? '%' : part;
    const [, name, kind] = /^%(?:\((\w+)\))?([srdi])$/.exec(part) ?? [];
    if (!kind) throw unsupported(`the format ${part}`);
    if (name ? !isDict(values) || !values.has(name) : left.length === 0)
      throw new Error(`the template has no value for the format field ${part}`);
    const value = name && isDict(values) ? values.get(name) : left.shift();
    if (kind === 's' || kind === 'r') return (kind === 's' ? textOf : repr)(value);
    if (typeof value !== 'bigint') throw misuse('use integer formatting on', value);
    return String(value);
  });
  if (left.length > 0 && !isDict(values))
    throw new Error('the template passes more values than its format string has fields');
  return result;
}

const affixes = (value: Value): string[] => (Array.isArray(value) && isTuple(value) ? value : [value]).map(stringIn);

function position(text: string, at: number): bigint {
  return BigInt(at < 0 ? -1 : charactersOf(text.slice(0, at)).length);
}

function partition(text: string, separator: string, at: number, otherwise: string[]): Value {
  return tuple(at < 0 ? otherwise : [text.slice(0, at), separator, text.slice(at + separator.length)]);
}

const method =
  (names: string[], run: (text: string, ...values: Value[]) => Value) =>
  (text: string): Callable =>
    taking(names, (...values) => run(text, ...values));

export const STRING_METHODS = tableOf<(text: string) => Callable>({
  strip: method(['chars'], (text, characters) => stripped(text, 'both', characters)),
  lstrip: method(['chars'], (text, characters) => stripped(text, 'left', characters)),
  rstrip: method(['chars'], (text, characters) => stripped(text, 'right', characters)),
  lower: method([], (text) => text.toLowerCase()),
  upper: method([], (text) => text.toUpperCase()),
  capitalize: method([], capitalized),
  title: method([], (text) => text.replace(/\p{Cased}+/gu, capitalized)),
  startswith: method(['prefix'], (text, prefix) => affixes(prefix).some((each) => text.startsWith(each))),
  endswith: method(['suffix'], (text, suffix) => affixes(suffix).some((each) => text.endsWith(each))),
  removeprefix: method(['prefix'], (text, prefix) =>
    text.startsWith(stringIn(prefix)) ? text.slice(stringIn(prefix).length) : text,
  ),
  removesuffix: method(['suffix'], (text, suffix) =>
    text.endsWith(stringIn(suffix)) ? text.slice(0, text.length - stringIn(suffix).length) : text,
  ),
  split: method(['sep', 'maxsplit'], split),
  rsplit: method(['sep', 'maxsplit'], (text, separator, most) =>
    split(reversed(text), typeof separator === 'string' ? reversed(separator) : separator, most)
      .map(reversed)
      .reverse(),
  ),
  splitlines: method(['keepends'], (text, keepEnds) => linesOf(text, Boolean(keepEnds))),
  partition: method(['sep'], (text, at) =>
    partition(text, stringIn(at), text.indexOf(searchable(text, stringIn(at))), [text, '', '']),
  ),
  rpartition: method(['sep'], (text, at) =>
    partition(text, stringIn(at), text.lastIndexOf(searchable(text, stringIn(at))), ['', '', text]),
  ),
  replace: method(['old', 'new', 'count'], (text, old, by, most) => replaced(text, stringIn(old), stringIn(by), most)),
  find: method(['sub'], (text, part) => position(text, text.indexOf(searchable(text, stringIn(part))))),
  rfind: method(['sub'], (text, part) => position(text, text.lastIndexOf(searchable(text, stringIn(part))))),
  index: method(['sub'], (text, part) => {
    if (!text.includes(searchable(text, stringIn(part))))
      throw new Error('the template looks up a substring that is not in the string');
    return position(text, text.indexOf(searchable(text, stringIn(part))));
  }),
  count: method(['sub'], (text, part) => BigInt(split(text, stringIn(part), undefined).length - 1)),
  join: method(['iterable'], (text, items) => joined(itemsOf(items), text, stringIn)),
  format: (text) => (positional, keywords) => formatted(text, positional, keywords),
  isspace: method([], (text) => text !== '' && stripped(text, 'left') === ''),
  isdigit: method([], (text) => /^[\p{Nd}²³¹⁰⁴-⁹₀-₉①-⑨]+$/u.test(text)),
  isalpha: method([], (text) => /^\p{L}+$/u.test(text)),
  isalnum: method([], (text) => /^[\p{L}\p{N}]+$/u.test(text)),
  islower: method([], (text) => /\p{Lowercase}/u.test(text) && !/[\p{Uppercase}\p{Lt}]/u.test(text)),
  isupper: method([], (text) => /\p{Uppercase}/u.test(text) && !/[\p{Lowercase}\p{Lt}]/u.test(text)),
});
