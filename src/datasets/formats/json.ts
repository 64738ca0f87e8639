import { inputError, messageOf } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { parsePythonJson, requireShallow } from '../../files/json';
import { JsonSplitter } from './jsonSplitter';
import type { RowFile, Wanted } from './rowFile';
import type { TextStream } from './textStream';
import { withSpelling } from './writtenJson';

const isList = (value: unknown): value is unknown[] => Array.isArray(value);
const isNumbered = (value: unknown): value is JsonObject =>
  isObject(value) && Object.keys(value).length > 0 && Object.keys(value).every((key) => /^\d+$/.test(key));

const isRow = (value: unknown): boolean => isObject(value) && !('role' in value || 'from' in value);

/** Whether a cell holds a whole column: it has strings or lists, where a single row would have messages or ids. */
function isColumn(cell: unknown): boolean {
  return isNumbered(cell) || (isList(cell) && cell.some((item) => typeof item === 'string' || isList(item)));
}

/** The rows of an object that is a whole table, as pandas, ms-swift and hand-made files write one. */
function tableIn(table: JsonObject, wanted: Wanted): unknown[] | undefined {
  const cells = Object.entries(table);
  const { columns, data } = table;
  if (isList(columns) && isList(data) && data.every(isList))
    return data.map((row) => Object.fromEntries(columns.map((name, at) => [String(name), row[at]])));
  const known = cells.filter(([name]) => wanted.column(name));
  if (known.length === 0) {
    if (isNumbered(table)) return Object.values(table);
    const lists = Object.values(table).filter((cell) => isList(cell) && cell.length > 0 && cell.every(isRow));
    return lists.length === 1 ? (lists[0] as unknown[]) : undefined;
  }
  const column = known.find(([, cell]) => isColumn(cell))?.[1] as JsonObject | undefined;
  if (!column) return undefined;
  const keys = Object.keys(column);
  const fits = (cell: unknown): cell is JsonObject =>
    (isList(cell) || isNumbered(cell)) && Object.keys(cell).length === keys.length;
  // A list of messages belongs to one row, even beside a list of answers of the same length.
  if (!known.every(([, cell]) => fits(cell) && !(isList(cell) && cell.some(isObject)))) return undefined;
  return keys.map((key) => Object.fromEntries(cells.map(([name, cell]) => [name, fits(cell) ? cell[key] : cell])));
}

/** JSON Lines, a JSON list, or tables in objects. The first object decides whether they are rows or tables. */
export function jsonRows(file: string, stream: TextStream, wanted: Wanted): RowFile {
  const parse = (source: string, line: number): JsonObject => {
    let row: unknown;
    try {
      row = parsePythonJson(source);
    } catch (error) {
      throw inputError(`${file}:${line}`, `this row is not valid JSON (${messageOf(error)})`, 'Fix or remove this row');
    }
    requireShallow(row, `${file}:${line}`);
    return withSpelling(row as JsonObject, source);
  };
  const rows: RowFile = {
    unit: 'line',
    async scan(visit) {
      const splitter = new JsonSplitter(file);
      let count = 0;
      for await (const text of stream()) {
        for (const { line, source } of splitter.add(text)) {
          if (count > 0 && rows.unit === 'line') {
            if (!visit(line, () => parse(source, line))) return;
            continue;
          }
          const value = parse(source, line);
          const table = tableIn(value, wanted);
          if (table) rows.unit = 'row';
          for (const row of table ?? [value]) {
            count++;
            if (!visit(rows.unit === 'row' ? count : line, () => row)) return;
          }
        }
      }
      splitter.end();
    },
  };
  return rows;
}
