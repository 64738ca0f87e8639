import { inputError, messageOf } from '../../../base/errors';
import { isObject, type JsonObject } from '../../../base/json';
import { parsePythonJson } from '../../../files/json';
import type { LogFormat, LogHead, LogSink } from '../../reader';
import { RowSteps } from '../rowSteps';
import { isCounter } from '../stepNames';
import { outlineOf } from './outline';
import { ASIDE_LINE, rowOf, TOO_DEEP } from './row';
import { wholeText } from './wholeText';

const PREVIEW_ROWS = 100;
const ASIDE_LINES = new RegExp(`${ASIDE_LINE.source}.*`, 'gm');
const MEND = 'If it is still being written, wait and try again; otherwise restore it';

interface Entries {
  entries: unknown[];
  /** Where the objects among the entries start. */
  lines?: number[];
}

const isRowList = (value: unknown): value is unknown[] => Array.isArray(value) && isObject(value[0]);

/** `{"step": [1, 2], "loss": [0.5, 0.4]}`, or as pandas writes it, with objects keyed by the row's number. */
function rowsOfColumns(document: JsonObject): JsonObject[] | undefined {
  const columns = Object.entries(document).flatMap(([key, cells]) =>
    Array.isArray(cells) || isObject(cells) ? [{ key, cells: cells as JsonObject }] : [],
  );
  const counter = columns.find(({ key }) => isCounter(key));
  if (!counter) return undefined;
  const indices = Object.keys(counter.cells);
  // A shorter list was logged less often, at steps that the file does not give.
  if (columns.some(({ cells }) => Object.keys(cells).length !== indices.length)) return undefined;
  return indices.map((index) => Object.fromEntries(columns.map(({ key, cells }) => [key, cells[index]])));
}

function entriesOf(document: JsonObject, rowLines: Map<string, number[]>, file: string): Entries {
  const lists = Object.keys(document).filter((key) => isRowList(document[key]));
  const key = ['log_history', 'rows'].find((name) => Array.isArray(document[name])) ?? (lists[1] ? '' : lists[0]);
  if (key) return { entries: document[key] as unknown[], lines: rowLines.get(key) };
  const entries = rowsOfColumns(document);
  if (entries) return { entries };
  throw inputError(
    file,
    'this JSON file has neither log_history nor a single list of rows',
    'Specify a trainer_state.json, or a run folder',
  );
}

function read(text: string, file: string, sink: LogSink): void {
  const { values, rowLines, strayLine } = outlineOf(text);
  if (strayLine !== undefined) throw inputError(`${file}:${strayLine}`, 'this is not valid JSON', MEND);
  const documents = values.map(({ start, end }) => {
    try {
      return parsePythonJson(text.slice(start, end));
    } catch (error) {
      throw inputError(file, `this file is not valid JSON (${messageOf(error)})`, MEND);
    }
  });
  const only = documents.length === 1 ? documents[0] : undefined;
  let found: Entries = { entries: documents, lines: values.map(({ line }) => line) };
  if (Array.isArray(only)) found = { entries: only, lines: rowLines.get('') };
  else if (isObject(only)) found = entriesOf(only, rowLines, file);

  for (const entry of found.entries) if (!isObject(entry)) sink.skipped('entry that is not an object');
  const objects = found.entries.filter(isObject);
  const preview = objects.slice(0, PREVIEW_ROWS).map((object) => rowOf(object, undefined));
  const steps = new RowSteps(file, sink, preview);
  for (const [index, object] of objects.entries()) {
    const line = found.lines?.[index];
    steps.add(rowOf(object, line, () => sink.skipped(TOO_DEEP, line)));
  }
  steps.end();
  if (isObject(only) && Number(only.save_steps) >= 1) sink.savedEvery?.(Number(only.save_steps));
  // The last checkpoint is saved before the closing row is logged.
  if (isObject(only) && Number(only.max_steps) > 0 && only.global_step === only.max_steps)
    sink.ended({ kind: 'finished' });
}

function recognises(head: LogHead): boolean {
  const text = head.text.replace(ASIDE_LINES, '');
  // Console output can open with its settings as JSON, but goes on with other text.
  return /^\s*(\[\s*)?\{\s*("|$)|^\s*\[\s*\]\s*$/.test(text) && outlineOf(text).strayLine === undefined;
}

/** The Hugging Face Trainer's trainer_state.json, which TRL, Unsloth and others write too, and any JSON list of rows. */
export const TRAINER_STATE: LogFormat = {
  name: 'trainer_state.json or a JSON list',
  exactness: 'float64',
  rewritten: true,
  recognises,
  open: (head, sink) => wholeText(head, (text) => read(text.replace(ASIDE_LINES, ''), head.file, sink)),
};
