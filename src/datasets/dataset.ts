import { basename } from 'node:path';
import { inputError } from '../base/errors';
import { isObject } from '../base/json';
import { asksForGrades, DEFAULT_MAX_ROWS, type SetRequest, type TextOptions } from '../protocol/jobs';
import type { SetOrigin } from '../results/kl/result';
import { BUILT_IN_NAME, BUILT_IN_TEXTS } from './builtIn';
import { placeOf, type RawRow, type RowFile } from './formats/rowFile';
import { cellOf } from './rows/columns';
import { gradedLayoutOf } from './rows/gradedLayout';
import { truthColumnsFor, truthNotes, type GroundTruth } from './rows/groundTruth';
import type { Row } from './rows/layout';
import { NO_VALUE, openSetFile, readSplits } from './splits';
import { Subsample, subsampleNote } from './subsample';

export interface Dataset {
  origin: SetOrigin;
  /** What a row's `line` counts. */
  unit: RowFile['unit'];
  rows: Row[];
  /** Only where the responses are to be graded. */
  truth?: GroundTruth;
  /** Why nothing can be graded, where that was asked for. */
  lackOfTruth?: string;
  warnings: string[];
}

interface Split {
  request: SetRequest;
  /** The value of `splitBy`, if the file is split. */
  value: string | undefined;
  unit: RowFile['unit'];
  rows: Subsample;
}

/** Names a set after its file, with as many parent folders as it takes to tell it from the others. */
export function setNameOf(file: string, files: string[]): string {
  const short = (path: string): string => basename(path).replace(/\.(jsonl?|ndjson|csv|tsv|parquet|txt)(\.gz)?$/i, '');
  const others = files.filter((other) => other !== file && short(other) === short(file));
  if (others.length === 0) return short(file);
  const tail = (path: string, depth: number): string => path.split(/[\\/]/).slice(-depth).join('/');
  let depth = 1;
  while (others.some((other) => tail(other, depth) === tail(file, depth))) depth++;
  return tail(file, depth);
}

async function splitsOf(request: SetRequest, all: SetRequest[], options: TextOptions): Promise<Split[]> {
  const { maxRows = DEFAULT_MAX_ROWS.given, seed = 0, grade } = options;
  const most = maxRows === 0 ? Infinity : maxRows;
  if (request.file === null) {
    const rows = new Subsample(most, seed);
    BUILT_IN_TEXTS.forEach((text, index) => rows.offer(index + 1, () => ({ text })));
    return [{ request, value: undefined, unit: 'line', rows }];
  }
  const without = all.filter(({ file }) => file === request.file).flatMap(({ parts }) => parts ?? []);
  const source = await openSetFile(request.file, request, truthColumnsFor(grade));
  const splits = await readSplits(request.file, source, request, { most, seed, without });
  const whole = splits.size === 1 && splits.has(NO_VALUE) && without.length === 0;
  return [...splits].map(([value, rows]) => ({ request, value: whole ? undefined : value, unit: source.unit, rows }));
}

function hasColumn(rows: RawRow[], column: string): boolean {
  return rows.some(({ value }) => isObject(value) && cellOf(value, column));
}

/** A column name may be meant for only one of several files, but a name that fits none is a mistake. */
function requireNamedColumns(splits: Split[]): void {
  for (const { request, rows } of splits) {
    const missing =
      Object.values(request.columns ?? {}).find(
        (name) => !splits.some((split) => hasColumn(split.rows.rows(), name)),
      ) ?? (splits.every(({ value }) => value === undefined) ? request.splitBy : undefined);
    if (missing === undefined) continue;
    const [{ value }] = rows.rows();
    const present = Object.keys(isObject(value) ? value : {}).join(', ');
    const cause = `${splits.length > 1 ? 'no set has a' : 'this set has no'} column "${missing}" with values`;
    throw inputError(request.file ?? BUILT_IN_NAME, cause, `Choose from ${present.slice(0, 300)}`);
  }
}

function whyNoTruth(rows: RawRow[], grade: string): string {
  const column = truthColumnsFor(grade).find((name) => hasColumn(rows, name));
  if (column)
    return `its column "${column}" does not contain short final answers that can be checked by simple matching`;
  const present = Object.keys(isObject(rows[0].value) ? rows[0].value : {}).join(', ');
  return `it has no ${grade === 'auto' ? 'column with a common ground-truth name' : `column "${grade}"`}; its columns are ${present.slice(0, 300)}`;
}

/** A column may be meant for only some of the sets, but one that fits none is a mistake. */
export function requireGroundTruth(datasets: Dataset[]): void {
  const [{ origin, lackOfTruth }] = datasets;
  if (!lackOfTruth || datasets.some(({ truth }) => truth)) return;
  const nextStep = 'Specify the column that contains the final answers, or score without grading';
  throw inputError(origin.file ?? origin.name, `this set cannot be graded, because ${lackOfTruth}`, nextStep);
}

function datasetOf({ request, unit, rows: pool }: Split, name: string, options: TextOptions): Dataset {
  const { role, file, columns: names = {} } = request;
  const { maxRows, seed = 0, grade } = options;
  const raw = pool.rows();
  const where = (line: number): string => placeOf(file ?? name, unit, line);
  const layout = gradedLayoutOf(raw, names, file === null ? {} : options, file ?? name, where);
  const { textSource, columns, notes } = layout;
  const fewer = maxRows === undefined && textSource !== 'given' ? new Set(pool.rows(DEFAULT_MAX_ROWS.sampled)) : null;
  const isKept = (_: unknown, at: number): boolean => fewer?.has(raw[at]) ?? true;
  const rows = layout.rows.filter(isKept);
  const truth = layout.truth && { ...layout.truth, answers: layout.truth.answers.filter(isKept) };
  if (truth) notes.push(...truthNotes(truth));
  const lackOfTruth = !truth && asksForGrades(grade) ? whyNoTruth(raw, grade) : undefined;
  if (lackOfTruth && role === 'on-task') notes.push(`This set is not graded, because ${lackOfTruth}.`);

  for (const [kind, column] of Object.entries(names))
    if (!hasColumn(raw, column))
      notes.push(`This set has no column "${column}", so its ${kind} column is detected from common column names.`);
  const subsample = rows.length < pool.count ? { kept: rows.length, of: pool.count, seed } : undefined;
  if (subsample) notes.push(subsampleNote(subsample));
  return {
    origin: { name, role, file, textSource, columns, ...(subsample && { subsample }) },
    unit,
    rows,
    ...(truth && { truth }),
    ...(lackOfTruth && { lackOfTruth }),
    warnings: notes.map((note) => `${name}: ${note}`),
  };
}

/** Returns the on-task sets first. If no set is given, the built-in general one is used as off-task. */
export async function readDatasets(requests: SetRequest[], options: TextOptions = {}): Promise<Dataset[]> {
  const wanted: SetRequest[] = requests.length > 0 ? requests : [{ role: 'off-task', file: null }];
  const splits: Split[] = [];
  for (const request of wanted) splits.push(...(await splitsOf(request, wanted, options)));
  requireNamedColumns(splits);

  const keys = splits.map(({ request, value }) => JSON.stringify([request.file, request.role, value]));
  const twice = splits.find((_, index) => keys.indexOf(keys[index]) < index)?.request;
  if (twice)
    throw inputError(
      twice.file ?? BUILT_IN_NAME,
      `this set is given twice as ${twice.role}`,
      'Specify each set only once',
    );

  const files = wanted.flatMap(({ file }) => file ?? []);
  const datasets = splits.map((split) => {
    const { file } = split.request;
    const whole = file === null ? BUILT_IN_NAME : setNameOf(file, files);
    return datasetOf(split, split.value === undefined ? whole : `${whole}: ${split.value}`, options);
  });
  // One model answers all of a job's prompts.
  if (datasets.some(({ origin }) => origin.textSource === 'checkpoint'))
    for (const { origin } of datasets) if (origin.textSource === 'reference') origin.textSource = 'checkpoint';
  const asked = options.source === 'reference' || options.source === 'checkpoint';
  if (asked && datasets.every(({ origin }) => origin.textSource === 'given')) {
    const nextStep =
      'Use a set of prompts, or make the text column the prompt column (--prompt-column text) to sample a continuation of each text';
    throw inputError(files[0] ?? BUILT_IN_NAME, 'there are no prompts to sample from', nextStep);
  }
  const rank = ({ origin }: Dataset): number => Number(origin.role === 'off-task');
  return datasets.sort((first, second) => rank(first) - rank(second));
}
