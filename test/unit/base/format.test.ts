import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatColumns } from '../../../src/base/columnFormat';
import { formatPercent } from '../../../src/base/format';

test('a column has one format, and an interval takes that of the column before it', () => {
  expect(
    formatColumns([
      ['set', 'mean', '95%', 'min', 'tokens'],
      ['a', 0.002182, { low: 0.0021, high: 0.00226 }, 3e-9, 1200],
      ['b', 0.0005631, 'none', 0.25, 7],
    ]),
  ).toEqual([
    ['set', 'mean', '95%', 'min', 'tokens'],
    ['a', '0.002182', '0.002100 to 0.002260', '3.000e-9', '1200'],
    ['b', '0.000563', 'none', '2.500e-1', '7'],
  ]);
});

test('no column mixes exponents with decimals, and every value keeps at least two digits', () => {
  const value = fc.tuple(
    fc.double({ min: 1, max: 9.99, noNaN: true }),
    fc.integer({ min: -12, max: 9 }),
    fc.constantFrom(1, -1),
  );
  fc.assert(
    fc.property(fc.array(value, { minLength: 1, maxLength: 6 }), (parts) => {
      const values = parts.map(([digits, power, sign]) => sign * digits * 10 ** power);
      const texts = formatColumns(values.map((each) => [each])).flat();
      expect(new Set(texts.map((text) => text.includes('e'))).size).toBe(1);
      texts.forEach((text, at) => expect(Math.abs(Number(text) / values[at] - 1)).toBeLessThanOrEqual(5.1e-2));
    }),
  );
});

test.each([
  [0, '0.0%'],
  [2.432e-6, '<0.1%'],
  [-2.432e-6, '0.0%'],
  [0.3333, '33.3%'],
  [0.99996, '>99.9%'],
  [1, '100.0%'],
  [1.25, '125.0%'],
  [null, '–'],
])('the share %s reads %s', (share, text) => expect(formatPercent(share)).toBe(text));
