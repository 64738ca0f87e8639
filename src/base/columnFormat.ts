import type { Interval } from './statistics';

const DIGITS = 4;
const FEWEST_DIGITS = 2;
const MOST_DECIMALS = 6;

const powerOf = (size: number): number => Number(size.toExponential(DIGITS - 1).split('e')[1]);

/**
 * One format for all the numbers of a column, so that they line up. The largest gets four significant digits and the
 * smallest `leastDigits`, within six decimals. If that leaves either too few, all of them get an exponent.
 */
export function columnFormat(values: readonly number[], leastDigits = FEWEST_DIGITS): (value: number) => string {
  const sizes = values.filter((value) => Number.isFinite(value) && value !== 0).map(Math.abs);
  const largest = powerOf(sizes.reduce((most, size) => Math.max(most, size), 0));
  const smallest = powerOf(sizes.reduce((least, size) => Math.min(least, size), sizes[0] ?? 0));
  const isWhole = sizes.every(Number.isSafeInteger);
  const decimalsFor = (digits: number): number =>
    isWhole ? 0 : Math.max(0, DIGITS - 1 - largest, digits - 1 - smallest);
  const decimals = Math.min(MOST_DECIMALS, decimalsFor(leastDigits));
  const hasExponent = decimalsFor(FEWEST_DIGITS) > MOST_DECIMALS || (!isWhole && largest >= 7);
  return (value) => {
    if (!Number.isFinite(value)) return String(value);
    if (hasExponent) return value === 0 ? '0' : value.toExponential(DIGITS - 1);
    return value.toFixed(decimals);
  };
}

/** In a table of KL, a small off-task value matters as much as a large on-task one. */
export const TABLE_DIGITS = 3;

const isInterval = (cell: unknown): cell is Interval => typeof cell === 'object' && cell !== null && 'low' in cell;

/** Writes each column's numbers in one format. An interval takes the format of the column to its left. */
export function formatColumns<Other>(rows: (Other | number | Interval)[][]): (Other | string)[][] {
  const numbersIn = (column: number): number[] =>
    rows.map((row) => row[column]).filter((cell) => typeof cell === 'number');
  const formats = (rows.at(0) ?? []).map((_, column) => columnFormat(numbersIn(column), TABLE_DIGITS));
  return rows.map((row) =>
    row.map((cell, column) => {
      if (isInterval(cell)) return [cell.low, cell.high].map(formats[column - 1]).join(' to ');
      return typeof cell === 'number' ? formats[column](cell) : cell;
    }),
  );
}
