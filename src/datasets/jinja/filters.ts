/** Jinja's filters. The value that is filtered is their first argument. */
import { counted, joined, repeated, spend } from './limits';
import { itemOf } from './members';
import { add, TESTS } from './operators';
import { htmlOf, jsonOf, markup, textOf } from './printing';
import { capitalized, interpolated, linesOf, replaced, SPACES, stripped } from './strings';
import {
  integerIn,
  isDict,
  isNumber,
  isTrue,
  itemsOf,
  Iteration,
  keyIn,
  lengthOf,
  Markup,
  misuse,
  order,
  pairsOf,
  stringIn,
  tableOf,
  taking,
  tuple,
  unsupported,
  type Callable,
  type Value,
} from './values';

const TITLE_WORD = new RegExp(`[^-${SPACES}({[<]+`, 'g');
const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

const filter = (names: string[], run: (...values: Value[]) => Value): Callable => taking(['', ...names], run);
const generator = (items: Value[]): Value => new Iteration('generator', items);
/** Jinja's filters find nothing in None or False, where a loop would fail. */
const itemsIfAny = (value: Value): Value[] => (isTrue(value) ? itemsOf(value) : []);

const ofText = (names: string[], run: (text: string, ...values: Value[]) => string): Callable =>
  filter(names, (value, ...values) => {
    const text = run(textOf(value), ...values);
    return value instanceof Markup ? markup(text) : text;
  });

export function named<T>(table: ReadonlyMap<string, T>, kind: string, name: Value): T {
  const found = table.get(stringIn(name));
  if (!found) throw unsupported(`the ${kind} "${stringIn(name).slice(0, 40)}"`);
  return found;
}

/** Follows a path such as "function.name". */
function valueAt(item: Value, path: Value): Value {
  spend();
  if (typeof path !== 'string') return path === undefined || path === null ? item : itemOf(item, path);
  const keys = counted(path).split('.');
  return keys.reduce((owner, key) => itemOf(owner, /^\d+$/.test(key) ? BigInt(key) : key), item);
}

function sortKey(item: Value, caseSensitive: Value, path: Value): Value {
  const key = valueAt(item, path);
  return typeof key === 'string' && !isTrue(caseSensitive) ? counted(key.toLowerCase()) : key;
}

function sorted(items: Value[], reverse: Value, caseSensitive: Value, path: Value): Value[] {
  if (typeof path === 'string' && path.includes(',')) throw unsupported('sorting by several attributes');
  const sign = isTrue(reverse) ? -1 : 1;
  // Jinja wraps each key in a list, so equal keys need not have an order.
  const key = (item: Value): Value => [sortKey(item, caseSensitive, path)];
  return items.toSorted((first, second) => sign * order(key(first), key(second)));
}

const extreme = (reverse: boolean): Callable =>
  filter(['case_sensitive', 'attribute'], (value, exact, path) => sorted(itemsOf(value), reverse, exact, path).at(0));

function selecting(wanted: boolean, byAttribute: boolean): Callable {
  return ([value, ...rest]) => {
    const [path, name, argument] = byAttribute ? rest : [null, ...rest];
    const holds = (item: Value): boolean =>
      name === undefined ? isTrue(item) : named(TESTS, 'test', name)(counted(item), counted(argument));
    return generator(itemsIfAny(value).filter((item) => holds(valueAt(item, path)) === wanted));
  };
}

const map: Callable = ([value, name, ...rest], keywords) => {
  const each = (item: Value): Value => {
    if (name !== undefined) return counted(named(FILTERS, 'filter', name)([item, ...rest], keywords));
    const found = valueAt(item, keywords.get('attribute'));
    return found === undefined ? (keywords.get('default') ?? undefined) : found;
  };
  return generator(itemsIfAny(value).map(each));
};

function numberIn(value: Value): number | undefined {
  if (value === undefined) throw misuse('compute a number from', value);
  if (isNumber(value)) return Number(value);
  const text = typeof value === 'string' ? stripped(value, 'both').replace(/(?<=\d)_(?=\d)/g, '') : '';
  return DECIMAL.test(text) ? Number(text) : undefined;
}

function integer(value: Value, fallback: Value = 0n): Value {
  if (typeof value === 'bigint') return value;
  if (typeof value === 'string' && /^-?\d{1,300}$/.test(value)) return BigInt(value);
  const number = numberIn(value);
  return number === undefined || !Number.isFinite(number) ? fallback : BigInt(Math.trunc(number));
}

function indent(text: string, width: Value = 4n, first?: Value, blank?: Value): string {
  const margin = typeof width === 'string' ? width : repeated(' ', integerIn(width));
  return joined(linesOf(`${text}\n`).entries(), '\n', ([at, line]) =>
    (at === 0 ? isTrue(first) : line !== '' || isTrue(blank)) ? margin + line : line,
  );
}

function pairsIn(value: Value): Value[] {
  if (!isDict(value)) throw misuse('take the items of', value);
  return pairsOf(value);
}

const length = filter([], (value) => BigInt(lengthOf(value)));
const escape = filter([], (value) => markup(htmlOf(value)));
const orElse: Callable = (positional, keywords) =>
  filter(['default_value', 'boolean'], (value, fallback, ifFalse) => {
    const isGiven = positional.length > 1 || keywords.has('default_value');
    return value === undefined || (isTrue(ifFalse) && !isTrue(value)) ? (isGiven ? fallback : '') : value;
  })(positional, keywords);

export const FILTERS: ReadonlyMap<string, Callable> = tableOf<Callable>({
  ...{ length, count: length, escape, e: escape, default: orElse, d: orElse, map },
  tojson: filter(['ensure_ascii', 'indent', 'separators', 'sort_keys'], jsonOf),
  safe: filter([], (value) => markup(textOf(value))),
  string: ofText([], (text) => text),
  trim: ofText(['chars'], (text, characters) => stripped(text, 'both', characters)),
  lower: ofText([], (text) => text.toLowerCase()),
  upper: ofText([], (text) => text.toUpperCase()),
  capitalize: ofText([], capitalized),
  indent: ofText(['width', 'first', 'blank'], indent),
  title: filter([], (value) => textOf(value).replace(TITLE_WORD, capitalized)),
  replace: filter(['old', 'new', 'count'], (value, old, by, most) =>
    replaced(textOf(value), textOf(old), textOf(by), most ?? undefined),
  ),
  format: ([value, ...values], keywords) =>
    interpolated(stringIn(value), keywords.size > 0 ? new Map(keywords) : tuple(values)),
  wordcount: filter([], (value) => BigInt(textOf(value).match(/[\p{L}\p{N}_]+/gu)?.length ?? 0)),
  int: filter(['default'], integer),
  float: filter(['default'], (value, fallback = 0) => numberIn(value) ?? fallback),
  abs: filter([], (value) => {
    if (!isNumber(value)) throw misuse('take the absolute value of', value);
    return typeof value === 'number' ? Math.abs(value) : BigInt(value) < 0n ? -BigInt(value) : BigInt(value);
  }),
  list: filter([], (value) => [...itemsOf(value)]),
  items: filter([], (value) => generator(value === undefined ? [] : pairsIn(value))),
  first: filter([], (value) =>
    value instanceof Iteration && value.kind === 'generator' ? value.items.shift() : itemsOf(value).at(0),
  ),
  last: filter([], (value) => (lengthOf(value) > 0 ? itemsOf(value).at(-1) : undefined)),
  reverse: filter([], (value) => {
    const items = itemsOf(value).toReversed();
    if (typeof value === 'string') return joined(items, '', stringIn);
    return value instanceof Iteration && value.kind === 'generator' ? items : generator(items);
  }),
  join: filter(['d', 'attribute'], (value, separator, path) =>
    joined(itemsOf(value), textOf(separator), (item) => textOf(valueAt(item, path))),
  ),
  sort: filter(['reverse', 'case_sensitive', 'attribute'], (value, reverse, exact, path) =>
    sorted(itemsOf(value), reverse, exact, path),
  ),
  dictsort: filter(['case_sensitive', 'by', 'reverse'], (value, exact, by, reverse) =>
    sorted(pairsIn(value), reverse, exact, by === 'value' ? 1n : 0n),
  ),
  unique: filter(['case_sensitive', 'attribute'], (value, exact, path) => {
    const seen = new Set<Value>();
    return generator(itemsOf(value).filter((item) => seen.size < seen.add(keyIn(sortKey(item, exact, path))).size));
  }),
  min: extreme(false),
  max: extreme(true),
  sum: filter(['attribute', 'start'], (value, path, start = 0n) =>
    itemsOf(value).reduce((total, item) => counted(add(total, valueAt(item, path))), start),
  ),
  select: selecting(true, false),
  reject: selecting(false, false),
  selectattr: selecting(true, true),
  rejectattr: selecting(false, true),
});
