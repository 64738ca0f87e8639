/** `value.name`, `value[key]` and slices, as in the sandbox that transformers runs templates in. */
import { STRING_METHODS } from './strings';
import {
  areEqual,
  Attributes,
  charactersOf,
  integerIn,
  isDict,
  isTuple,
  Iteration,
  keyIn,
  Markup,
  misuse,
  pairsOf,
  tableOf,
  taking,
  tuple,
  unmarked,
  unsupported,
  type Callable,
  type Dict,
  type Value,
} from './values';

/** The sandbox hides these methods, and with them a dict's keys of the same names. */
const CHANGING_METHODS = ['clear', 'pop', 'popitem', 'setdefault', 'update'];

const DICT_METHODS = tableOf<(dict: Dict) => Callable>({
  items: (dict) => taking([], () => new Iteration('view', pairsOf(dict))),
  keys: (dict) => taking([], () => new Iteration('view', [...dict.keys()])),
  values: (dict) => taking([], () => new Iteration('view', [...dict.values()])),
  copy: (dict) => taking([], () => dict),
  get:
    (dict) =>
    ([key, ...fallback]) =>
      dict.has(keyIn(key)) ? dict.get(keyIn(key)) : fallback.length > 0 ? fallback[0] : null,
});

const LIST_METHODS = tableOf<(list: Value[]) => Callable>({
  copy: (list) => taking([], () => list),
  count: (list) => taking(['value'], (value) => BigInt(list.filter((item) => areEqual(item, value)).length)),
  index: (list) =>
    taking(['value'], (value) => {
      const at = list.findIndex((item) => areEqual(item, value));
      if (at < 0) throw new Error('the template looks up an item that is not in the list');
      return BigInt(at);
    }),
});

function ownAttribute(owner: Value, name: string): Value {
  if (typeof owner === 'string') return STRING_METHODS.get(name)?.(owner);
  if (Array.isArray(owner)) return LIST_METHODS.get(name)?.(owner);
  if (isDict(owner)) return DICT_METHODS.get(name)?.(owner);
  return owner instanceof Attributes ? owner.fields.get(name) : undefined;
}

function requireOwner(owner: Value, key: Value): void {
  if (owner === undefined || owner instanceof Markup)
    throw misuse(`read ${typeof key === 'string' ? `"${key.slice(0, 40)}"` : 'an item'} of`, owner);
}

/** A method comes before a key, so `schema.items` is not the schema's "items". */
export function attributeOf(owner: Value, name: string): Value {
  requireOwner(owner, name);
  if (!isDict(owner)) return ownAttribute(owner, name);
  return CHANGING_METHODS.includes(name) ? undefined : (ownAttribute(owner, name) ?? owner.get(name));
}

export function itemOf(owner: Value, marked: Value): Value {
  const key = unmarked(marked);
  requireOwner(owner, key);
  if (isDict(owner) && (typeof key !== 'object' || key === null) && owner.has(keyIn(key))) return owner.get(keyIn(key));
  if (typeof key === 'string') return ownAttribute(owner, key);
  if (typeof key !== 'bigint' && typeof key !== 'boolean') return undefined;
  if (owner instanceof Iteration && owner.kind === 'view') throw unsupported('an index into a range or a view');
  if (typeof owner === 'string') return charactersOf(owner).at(Number(key));
  return Array.isArray(owner) ? owner.at(Number(key)) : undefined;
}

export function sliceOf(owner: Value, bounds: Value[]): Value {
  if (owner instanceof Iteration && owner.kind === 'view') return new Iteration('view', sliced(owner.items, bounds));
  if (typeof owner === 'string') return sliced(charactersOf(owner), bounds).join('');
  if (!Array.isArray(owner)) throw misuse('slice', owner);
  return isTuple(owner) ? tuple(sliced(owner, bounds)) : sliced(owner, bounds);
}

function sliced<T>(items: ArrayLike<T>, bounds: Value[]): T[] {
  const [start, stop, step = 1] = bounds.map((bound) => (bound === null ? undefined : integerIn(bound)));
  if (step === 0) throw new Error('the template slices with a step of zero');
  const [least, most] = step > 0 ? [0, items.length] : [-1, items.length - 1];
  const place = (at: number): number => Math.min(most, Math.max(least, at < 0 ? at + items.length : at));
  const from = start === undefined ? (step > 0 ? least : most) : place(start);
  const to = stop === undefined ? (step > 0 ? most : least) : place(stop);
  return Array.from({ length: Math.ceil((to - from) / step) }, (_, index) => items[from + index * step]);
}
