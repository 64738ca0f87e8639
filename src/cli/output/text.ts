import { formatColumns } from '../../base/columnFormat';
import { csvLine, type Cell } from '../../base/csv';
import type { Interval } from '../../base/statistics';

export const FORMATS = ['table', 'csv', 'json'] as const;
export type Format = (typeof FORMATS)[number];

/** Names from files must not move the cursor or recolour the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) =>
    JSON.stringify(character)
      .slice(1, -1)
      .replace(/\p{Cc}/u, '?'),
  );
}

/** The first `textColumns` columns are aligned left, and the rest right. Each column has one number format. */
export function alignColumns(rows: (string | number | Interval)[][], textColumns: number): string {
  const cells = formatColumns<string>(rows).map((row) => row.map(printable));
  const widths = cells[0].map((_, column) => cells.reduce((most, row) => Math.max(most, row[column].length), 0));
  const pad = (cell: string, column: number): string =>
    column < textColumns ? cell.padEnd(widths[column]) : cell.padStart(widths[column]);
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

/** Columns that do not fit go on in further blocks, each with the first column again. */
export function alignedBlocks(rows: string[][], width: number): string {
  const [labels, ...widths] = rows[0].map((_, column) =>
    rows.reduce((most, row) => Math.max(most, printable(row[column]).length), 0),
  );
  const blocks: number[][] = [];
  let room = -1;
  for (const [index, needed] of widths.entries()) {
    if (needed + 2 > room) {
      blocks.push([0]);
      room = width - labels;
    }
    blocks[blocks.length - 1].push(index + 1);
    room -= needed + 2;
  }
  const cellsOf = (block: number[]): string[][] => rows.map((row) => block.map((column) => row[column]));
  return blocks.map((block) => alignColumns(cellsOf(block), Infinity)).join('\n\n');
}

/** One heading for all results, or one per group where they differ, as saved results from another device do. */
export function headingsOf<Result extends { name: string }>(
  results: Result[],
  describe: (result: Result) => string,
): string[] {
  const names = new Map<string, string[]>();
  for (const result of results) {
    const heading = describe(result);
    names.set(heading, [...(names.get(heading) ?? []), result.name]);
  }
  return Array.from(names, ([heading, all]) => printable(names.size > 1 ? `${heading} (${all.join(', ')})` : heading));
}

export type Fields = Record<string, Cell>;
export type TableFields = Record<string, Cell | Interval>;

function keysOf(records: object[]): string[] {
  return [...new Set(records.flatMap((record) => Object.keys(record)))];
}

export function recordsAsCsv(records: Fields[]): string {
  const keys = keysOf(records);
  return [keys, ...records.map((record) => keys.map((key) => record[key]))].map(csvLine).join('\n');
}

/** The first `textColumns` columns are aligned left. */
export function recordsAsTable(records: TableFields[], textColumns: number): string {
  const keys = keysOf(records);
  return keys.length === 0
    ? 'None.'
    : alignColumns([keys, ...records.map((record) => keys.map((key) => record[key] ?? ''))], textColumns);
}
