/** Python's operators, and Jinja's tests (`value is name`). */
import { ITEM_CHARACTERS, repeated, requireFit, searchable } from './limits';
import { htmlOf, markup, textOf } from './printing';
import { interpolated, STRING_METHODS } from './strings';
import {
  areEqual,
  integerIn,
  isDict,
  isNumber,
  isTuple,
  itemsOf,
  Iteration,
  keyIn,
  Markup,
  misuse,
  order,
  stringIn,
  tableOf,
  tuple,
  unmarked,
  type Value,
} from './values';

type Operator<Result = Value> = (left: Value, right: Value) => Result;

const MOST_INTEGER_BITS = 1024;
const LARGEST_INTEGER = 2n ** BigInt(MOST_INTEGER_BITS);
const TOO_LARGE = 'the template computes an integer over the limit of 1,024 bits';

const isText = (value: Value): boolean => typeof unmarked(value) === 'string';

function arithmetic(
  action: string,
  ofInts: (a: bigint, b: bigint) => Value,
  ofFloats: (a: number, b: number) => number,
) {
  return (left: Value, right: Value): Value => {
    if (!isNumber(left) || !isNumber(right)) throw misuse(action, left, right);
    if (action === 'divide' && Number(right) === 0) throw new Error('the template divides by zero');
    if (typeof left === 'number' || typeof right === 'number') return ofFloats(Number(left), Number(right));
    const result = ofInts(BigInt(left), BigInt(right));
    if (typeof result === 'bigint' && (result > LARGEST_INTEGER || result < -LARGEST_INTEGER))
      throw new Error(TOO_LARGE);
    return result;
  };
}

/** Python's remainder has the sign of the divisor. */
const intRemainder = (a: bigint, b: bigint): bigint => ((a % b) + b) % b;
const floatRemainder = (a: number, b: number): number => (a % b === 0 ? 0 * b : a < 0 === b < 0 ? a % b : (a % b) + b);

function intPower(base: bigint, exponent: bigint): Value {
  if (exponent > MOST_INTEGER_BITS) throw new Error(TOO_LARGE);
  return exponent < 0 ? Number(base) ** Number(exponent) : base ** exponent;
}

const sum = arithmetic(
  'add',
  (a, b) => a + b,
  (a, b) => a + b,
);
const product = arithmetic(
  'multiply',
  (a, b) => a * b,
  (a, b) => a * b,
);
const remainder = arithmetic('divide', intRemainder, floatRemainder);

export function add(left: Value, right: Value): Value {
  if (typeof left === 'string' && typeof right === 'string') return left + right;
  if (isText(left) && isText(right)) return markup(htmlOf(left) + htmlOf(right));
  if (!Array.isArray(left) || !Array.isArray(right) || isTuple(left) !== isTuple(right)) return sum(left, right);
  return isTuple(left) ? tuple([...left, ...right]) : [...left, ...right];
}

export function multiply(left: Value, right: Value): Value {
  const [items, times] = isNumber(left) ? [right, left] : [left, right];
  if (typeof items === 'string') return repeated(items, integerIn(times));
  if (!Array.isArray(items)) return product(left, right);
  const length = items.length * Math.max(0, integerIn(times));
  requireFit(ITEM_CHARACTERS * length);
  const all = Array.from({ length }, (_, at) => items[at % items.length]);
  return isTuple(items) ? tuple(all) : all;
}

/** From the loosest to the tightest. */
export const OPERATORS: ReadonlyMap<string, Operator>[] = [
  tableOf({
    '+': add,
    '-': arithmetic(
      'subtract',
      (a, b) => a - b,
      (a, b) => a - b,
    ),
  }),
  tableOf<Operator>({ '~': (left, right) => textOf(left) + textOf(right) }),
  tableOf<Operator>({
    '*': multiply,
    '/': arithmetic(
      'divide',
      (a, b) => Number(a) / Number(b),
      (a, b) => a / b,
    ),
    '//': arithmetic(
      'divide',
      (a, b) => (a - intRemainder(a, b)) / b,
      (a, b) => Math.round((a - floatRemainder(a, b)) / b),
    ),
    '%': (left, right) => (typeof left === 'string' ? interpolated(left, right) : remainder(left, right)),
  }),
  tableOf({ '**': arithmetic('take a power of', intPower, (a, b) => a ** b) }),
];

function isIn(item: Value, container: Value): boolean {
  if (isText(container)) return textOf(container).includes(searchable(textOf(container), stringIn(unmarked(item))));
  return isDict(container) ? container.has(keyIn(item)) : itemsOf(container).some((each) => areEqual(each, item));
}

const COMPARED = {
  '==': areEqual,
  '!=': (left, right) => !areEqual(left, right),
  '<': (left, right) => order(left, right) < 0,
  '<=': (left, right) => order(left, right) <= 0,
  '>': (left, right) => order(left, right) > 0,
  '>=': (left, right) => order(left, right) >= 0,
  in: isIn,
} satisfies Record<string, Operator<boolean>>;

export const COMPARISONS = tableOf<Operator<boolean>>({ ...COMPARED, 'not in': (left, right) => !isIn(left, right) });

const isSequence = (value: Value): boolean =>
  value === undefined || isText(value) || Array.isArray(value) || isDict(value);
const byMethod = (name: string) => (value: Value) => STRING_METHODS.get(name)?.(textOf(value))([], new Map()) === true;

export const TESTS = tableOf<Operator<boolean>>({
  ...COMPARED,
  ...{ eq: areEqual, equalto: areEqual, ne: COMPARED['!='], lt: COMPARED['<'], lessthan: COMPARED['<'] },
  ...{ le: COMPARED['<='], gt: COMPARED['>'], greaterthan: COMPARED['>'], ge: COMPARED['>='] },
  defined: (value) => value !== undefined,
  undefined: (value) => value === undefined,
  none: (value) => value === null,
  true: (value) => value === true,
  false: (value) => value === false,
  boolean: (value) => typeof value === 'boolean',
  integer: (value) => typeof value === 'bigint',
  float: (value) => typeof value === 'number',
  number: isNumber,
  string: isText,
  mapping: isDict,
  sequence: isSequence,
  iterable: (value) => isSequence(value) || value instanceof Iteration,
  callable: (value) => typeof value === 'function' || value === undefined,
  escaped: (value) => value instanceof Markup,
  sameas: (value, other) => value === other,
  odd: (value) => areEqual(remainder(value, 2n), 1n),
  even: (value) => areEqual(remainder(value, 2n), 0n),
  divisibleby: (value, divisor) => areEqual(remainder(value, divisor), 0n),
  lower: byMethod('islower'),
  upper: byMethod('isupper'),
});
