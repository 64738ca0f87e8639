/** The functions that transformers gives to every template. */
import { joined } from './limits';
import { textOf } from './printing';
import {
  Attributes,
  integerIn,
  isDict,
  itemsOf,
  Iteration,
  keyIn,
  stringIn,
  tableOf,
  taking,
  unsupported,
  type Callable,
  type Dict,
  type Keywords,
  type Value,
} from './values';

/** The limit of Jinja's sandbox. */
const LONGEST_RANGE = 100_000;

function range(values: Value[]): Value {
  const [start, stop, step = 1] = (values.length === 1 ? [0n, ...values] : values).map(integerIn);
  const length = Math.ceil((stop - start) / step);
  if (step === 0 || !(length <= LONGEST_RANGE))
    throw new Error('the template creates a range over the limit of 100,000 numbers');
  return new Iteration(
    'view',
    Array.from({ length }, (_, index) => BigInt(start + index * step)),
  );
}

function dict([given]: Value[], keywords: Keywords): Dict {
  const pairs = isDict(given) ? [...given] : itemsOf(given).map(itemsOf);
  return new Map([...pairs, ...keywords].map(([key, value]) => [keyIn(key), value]));
}

function strftime(format: string, now: Date): string {
  const two = (number: number): string => String(number).padStart(2, '0');
  const name = (options: Intl.DateTimeFormatOptions): string => now.toLocaleString('en-US', options);
  const codes = tableOf<() => string>({
    '%Y': () => String(now.getFullYear()),
    '%y': () => two(now.getFullYear() % 100),
    '%m': () => two(now.getMonth() + 1),
    '%b': () => name({ month: 'short' }),
    '%B': () => name({ month: 'long' }),
    '%d': () => two(now.getDate()),
    '%-d': () => String(now.getDate()),
    '%a': () => name({ weekday: 'short' }),
    '%A': () => name({ weekday: 'long' }),
    '%H': () => two(now.getHours()),
    '%I': () => two(now.getHours() % 12 || 12),
    '%p': () => (now.getHours() < 12 ? 'AM' : 'PM'),
    '%M': () => two(now.getMinutes()),
    '%S': () => two(now.getSeconds()),
    '%F': () => strftime('%Y-%m-%d', now),
    '%T': () => strftime('%H:%M:%S', now),
    '%%': () => '%',
  });
  return joined(format.split(/(%-?.)/), '', (part) => {
    if (part.startsWith('%') && !codes.has(part)) throw unsupported(`the date format ${part}`);
    return codes.get(part)?.() ?? part;
  });
}

export const GLOBALS = tableOf<Callable>({
  range,
  dict,
  namespace: (positional, keywords) => new Attributes('namespace', dict(positional, keywords)),
  strftime_now: taking(['format'], (format) => strftime(stringIn(format), new Date())),
  raise_exception: taking(['message'], (message) => {
    throw new Error(textOf(message).slice(0, 500));
  }),
});
