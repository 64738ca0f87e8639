import { basename } from 'node:path';
import { parsePythonJson, readText } from '../files/read';
import { inputError, messageOf } from '../protocol/errors';
import type { Role } from '../protocol/results';
import type { SetRequest } from '../protocol/scorer';
import { BUILT_IN_NAME, BUILT_IN_TEXTS } from './builtIn';
import { readRow, type RowContent } from './row';

export interface Row {
  line: number;
  content: RowContent;
}

export interface Dataset {
  name: string;
  role: Role;
  file: string | null;
  rows: Row[];
}

/** Strings, and the punctuation that gives JSON its structure, then any other run of characters. */
const JSON_PIECE = /"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"|\r\n?|[\n{}[\],]|[^\s"{}[\],]+|"/g;

/** Each top-level value with its first line: JSON Lines, indented objects one after another, or one JSON list. */
function* splitValues(text: string, file: string): Generator<{ line: number; source: string }> {
  let line = 1;
  let list: 'unknown' | 'none' | 'open' | 'closed' = 'unknown';
  let open: { line: number; at: number; depth: number } | undefined;
  for (const { 0: piece, index } of text.matchAll(JSON_PIECE)) {
    if (piece[0] === '\n' || piece[0] === '\r') line++;
    else if (open) {
      open.depth += Number(piece === '{') - Number(piece === '}');
      if (open.depth > 0) continue;
      yield { line: open.line, source: text.slice(open.at, index + 1) };
      open = undefined;
    } else if (piece === '{' && list !== 'closed') {
      open = { line, at: index, depth: 1 };
      if (list === 'unknown') list = 'none';
    } else if (piece === '[' && list === 'unknown') list = 'open';
    else if (piece === ']' && list === 'open') list = 'closed';
    else if (piece !== ',')
      throw inputError(`${file}:${line}`, 'this is not a JSON object', 'Write one JSON object on each line');
  }
  if (open)
    throw inputError(
      `${file}:${open.line}`,
      'this row is never closed',
      'Mend it, or wait until the file is fully written',
    );
  if (list === 'open')
    throw inputError(`${file}:${line}`, 'the list is never closed', 'Wait until the file is fully written');
}

export function parseRows(text: string, file: string): Row[] {
  const rows = Array.from(splitValues(text, file), ({ line, source }) => {
    const where = `${file}:${line}`;
    let value: unknown;
    try {
      value = parsePythonJson(source);
    } catch (error) {
      throw inputError(where, `this row is not valid JSON (${messageOf(error)})`, 'Mend or remove it');
    }
    return { line, content: readRow(value, where) };
  });
  if (rows.length === 0) throw inputError(file, 'this set is empty', 'Add at least one row, or leave the set out');
  return rows;
}

function readRows(file: string | null): Row[] {
  if (file === null) return BUILT_IN_TEXTS.map((text, index) => ({ line: index + 1, content: { kind: 'text', text } }));
  const other = /\.(parquet|arrow|csv|tsv|xlsx|gz|zip)$/i.exec(file);
  if (other) throw inputError(file, `${other[0]} files are not read as sets`, 'Save the rows as JSON Lines');
  return parseRows(readText(file), file);
}

/** A set goes by its file's name, with as many folders as it takes to tell it from the others. */
function nameOf(file: string, files: string[]): string {
  const short = (path: string): string => basename(path).replace(/\.(jsonl?|ndjson)$/i, '');
  const others = files.filter((other) => other !== file && short(other) === short(file));
  if (others.length === 0) return short(file);
  const tail = (path: string, parts: number): string => path.split(/[\\/]/).slice(-parts).join('/');
  let parts = 1;
  while (others.some((other) => tail(other, parts) === tail(file, parts))) parts++;
  return tail(file, parts);
}

/** On-task sets first. With no set at all, the built-in general one stands in as off-task. */
export function readDatasets(requests: SetRequest[]): Dataset[] {
  const wanted: SetRequest[] = requests.length > 0 ? requests : [{ role: 'off-task', file: null }];
  const files = wanted.flatMap(({ file }) => file ?? []);
  const twice = wanted.find((one, index) =>
    wanted.slice(0, index).some((other) => other.file === one.file && other.role === one.role),
  );
  if (twice) throw inputError(twice.file ?? BUILT_IN_NAME, `it is given twice as ${twice.role}`, 'Give each set once');
  return wanted
    .map(({ role, file }) => ({
      name: file === null ? BUILT_IN_NAME : nameOf(file, files),
      role,
      file,
      rows: readRows(file),
    }))
    .sort((first, second) => Number(first.role === 'off-task') - Number(second.role === 'off-task'));
}
