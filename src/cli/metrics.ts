import { resolve } from 'node:path';
import { valueAt, withoutNoise } from '../metrics/table';
import { toJson } from '../protocol/json';
import { countOf, formatNumber } from '../protocol/labels';
import { readRunMetrics } from '../runs/runMetrics';
import { note, printResult, warn } from './messages';
import { alignColumns, toCsv, type Format } from './text';

export function metricsCommand(path: string, { all, format }: { all?: boolean; format: Format }): void {
  const { table: whole, warnings } = readRunMetrics(resolve(path));
  warnings.forEach(warn);
  const table = all ? whole : withoutNoise(whole);
  if (format === 'json') return printResult(toJson(table, 2));

  const header = ['step', ...table.columns.map(({ key }) => key)];
  const rows = table.rows.map((row) => [row.step, ...table.columns.map(({ key }) => valueAt(row, key))]);
  if (format === 'csv') return printResult(toCsv([header, ...rows]));
  printResult(
    alignColumns(
      [header, ...rows.map((row) => row.map((value) => (value === undefined ? '' : formatNumber(value))))],
      0,
    ),
  );
  const hidden = whole.columns.length - table.columns.length;
  if (hidden > 0) note(`${countOf(hidden, 'column')} of noise hidden; --all shows everything.`);
}
