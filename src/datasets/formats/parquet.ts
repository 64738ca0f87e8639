import { parquetMetadata, parquetSchema, type FileMetaData, type RowGroup, type SchemaTree } from 'hyparquet';
import { inputError, InputError, messageOf } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { range, sumOf } from '../../base/lists';
import { readBytes } from '../../files/read';
import { sameName } from '../rows/columns';
import { cellReader, JsonCell } from './parquetPages';
import type { RowFile, Wanted } from './rowFile';
import { noteWritten, type Written } from './writtenJson';

export const PARQUET_MAGIC = 'PAR1';
const ROWS_AT_ONCE = 64;

function readFooter(file: string, size: number): FileMetaData {
  const tail = Buffer.from(readBytes(file, Math.max(0, size - 8), Math.min(size, 8)));
  const length = tail.toString('latin1', 4) === PARQUET_MAGIC ? tail.readUInt32LE() + 8 : Infinity;
  if (length > size) throw new Error('it has no footer');
  const metadata = parquetMetadata(readBytes(file, size - length, length).buffer as ArrayBuffer);
  const rows = sumOf(metadata.row_groups, (group) => Number(group.num_rows));
  const hasItsRows = ({ columns, num_rows: count }: RowGroup): boolean =>
    columns.every(({ meta_data: chunk }) => chunk && chunk.num_values >= count);
  if (rows !== Number(metadata.num_rows) || !metadata.row_groups.every(hasItsRows))
    throw new Error('its row counts are inconsistent');
  return metadata;
}

/** A list's items lie one or two levels below it, depending on the writer. */
function itemSchemaOf(list: SchemaTree | undefined): SchemaTree | undefined {
  const repeated = list?.children.length === 1 ? list.children[0] : undefined;
  if (repeated?.element.repetition_type !== 'REPEATED') return list;
  return repeated.children.length === 1 ? repeated.children[0] : repeated;
}

function fieldSchemaOf(parent: SchemaTree | undefined, name: string): SchemaTree | undefined {
  const isMap = parent?.element.converted_type === 'MAP' || parent?.element.logical_type?.type === 'MAP';
  return isMap ? parent.children.at(0)?.children.at(1) : parent?.children.find(({ element }) => element.name === name);
}

/** Parquet gives a struct every field that any row has. The null ones are dropped, or a template would print them. */
function asWritten(cell: unknown, schema?: SchemaTree): unknown {
  if (cell instanceof JsonCell) return cell.value;
  if (typeof cell === 'bigint') return Number.isSafeInteger(Number(cell)) ? Number(cell) : String(cell);
  if (cell instanceof Date) return cell.toJSON();
  if (!isObject(cell) && !Array.isArray(cell)) return cell ?? null;
  const numbers: Written['numbers'] = new Map();
  const inner = (key: string | number, value: unknown, own: SchemaTree | undefined): unknown => {
    const isFloat = own?.element.type === 'DOUBLE' || own?.element.type === 'FLOAT';
    if (isFloat ? Number.isInteger(value) : typeof value === 'bigint' && !Number.isSafeInteger(Number(value)))
      numbers.set(String(key), value as number | bigint);
    return asWritten(value, own);
  };
  if (Array.isArray(cell)) {
    const item = itemSchemaOf(schema);
    return noteWritten(
      cell.map((value, at) => inner(at, value, item)),
      numbers,
      [],
    );
  }
  const names = [...(schema?.children ?? []).map(({ element }) => element.name), ...Object.keys(cell)];
  const filled = [...new Set(names)].filter((name) => Object.hasOwn(cell, name) && (cell[name] ?? null) !== null);
  const fields = filled.map((name) => [name, inner(name, cell[name], fieldSchemaOf(schema, name))] as const);
  return noteWritten(Object.fromEntries(fields), numbers, filled);
}

/** Finds the column of a dotted path, and prunes the struct fields that are not on the path. */
function narrowedTo(path: string, parent: SchemaTree): SchemaTree | undefined {
  const named = (name: string): SchemaTree | undefined =>
    parent.children.find(({ element }) => element.name === name) ??
    parent.children.find(({ element }) => sameName(element.name, name));
  const [first, ...rest] = path.split('.');
  const column = named(first);
  const field = column && rest.length > 0 ? narrowedTo(rest.join('.'), column) : undefined;
  return named(path) ?? (column && field ? { ...column, children: [field] } : column);
}

interface OpenParquet {
  root: SchemaTree;
  groups: { group: RowGroup; start: number; end: number }[];
  /** Turns whatever the decoder throws into an error that names the file. */
  reading: <T>(work: () => T) => T;
}

function openParquet(file: string, size: number): OpenParquet {
  const reading = <T>(work: () => T): T => {
    try {
      return work();
    } catch (error) {
      if (error instanceof InputError) throw error;
      const nextStep = 'If it is still being written, wait and try again; otherwise restore it';
      throw inputError(file, `this file cannot be read as Parquet (${messageOf(error)})`, nextStep);
    }
  };
  const metadata = reading(() => readFooter(file, size));
  const root = reading(() => parquetSchema(metadata));
  let count = 0;
  const groups = metadata.row_groups
    .map((group) => ({ group, start: count, end: (count += Number(group.num_rows)) }))
    .filter(({ start, end }) => end > start);
  return { root, groups, reading };
}

/** Whole rows, while only one page of each column is in memory. `wanted` ascends from 0; without it, all are given. */
export function* parquetRowsAt(file: string, size: number, wanted?: number[]): Generator<JsonObject> {
  const { root, groups, reading } = openParquet(file, size);
  for (const { group, start, end } of groups) {
    const rows = wanted?.flatMap((row) => (row >= start && row < end ? row - start : []));
    const columns = root.children.map((column) => ({
      column,
      read: reading(() => cellReader(file, group, root, column)),
    }));
    for (let from = 0; from < (rows?.length ?? end - start); from += ROWS_AT_ONCE) {
      const some = rows?.slice(from, from + ROWS_AT_ONCE) ?? range(from, Math.min(end - start, from + ROWS_AT_ONCE));
      const cells = columns.map(({ read }) => reading(() => read(some)));
      for (const at of some.keys())
        yield Object.fromEntries(
          columns.map(({ column }, index) => [column.element.name, asWritten(cells[index][at], column)]),
        );
    }
  }
}

export function parquetRows(file: string, size: number, wanted: Wanted): RowFile {
  const { root, groups, reading } = openParquet(file, size);
  return {
    unit: 'row',
    async scan(visit) {
      const splitter = wanted.splitBy === undefined ? undefined : narrowedTo(wanted.splitBy, root);
      for (const { group, start, end } of groups) {
        const all = (): number[] => range(0, end - start);
        const cells = splitter ? reading(() => cellReader(file, group, root, splitter)(all())) : [];
        for (let row = start; row < end; row++) {
          const value = (): JsonObject => (splitter ? { [splitter.element.name]: asWritten(cells[row - start]) } : {});
          if (!visit(row + 1, value)) return;
        }
        // Yielding here keeps the editor responsive and lets a cancellation arrive.
        await new Promise(setImmediate);
      }
    },
    complete(rows, everyColumn) {
      for (const { group, start, end } of groups) {
        const here = rows.filter(({ line }) => line > start && line <= end);
        if (here.length === 0) continue;
        const offsets = here.map(({ line }) => line - 1 - start);
        const columns = root.children.map((column): [string, unknown[]] => [
          column.element.name,
          everyColumn || wanted.column(column.element.name)
            ? reading(() => cellReader(file, group, root, column)(offsets))
            : [],
        ]);
        here.forEach((row, at) => {
          row.value = Object.fromEntries(
            columns.map(([name, cells]) => [name, asWritten(cells[at], fieldSchemaOf(root, name))]),
          );
        });
      }
    },
  };
}
