/**
 * One result's file. It is JSON whose first line holds all but the samples, and whose other lines hold one sample each.
 * So a run's results can be listed without reading their samples, and no result is too large to be read.
 */
import { basename, dirname, relative, resolve } from 'node:path';
import { InputError, inputError, messageOf } from '../base/errors';
import { toJson } from '../base/json';
import { sum } from '../base/statistics';
import { localModel } from '../checkpoints/locate';
import { exactStamp } from '../files/digest';
import { linesOf } from '../files/read';
import { onceByStamp } from '../files/stampCache';
import { whileUnchanged } from '../files/whileUnchanged';
import { KINDS, type Result, type ResultHead, type ResultOf } from '../results/kinds';
import { MEANS } from '../results/kl/averaging';
import { ROLES, type KlResult, type Role, type SampleResult } from '../results/kl/result';
import { taskScoreOf, type TaskScore } from '../results/grading/score';
import type { Evidence, MeanIntervals, MeanKl, ResultKind } from '../results/result';
import { formatOf, relocated, requireNotNewer, RESULT_FORMAT, storedFilesIn } from './files';

const ROWS_BEGIN = ',"rows":[';
const ROWS_END = ']}';
const LISTS = ['samples', 'prompts'] as const;
const CHARACTERS_AT_ONCE = 2 ** 18;
const MOST_REMEMBERED = 5000;
/** The bootstrap of this many samples takes about a tenth of a second. A larger result's is left until it is wanted. */
const MOST_SAMPLES_TO_BOOTSTRAP = 2000;

type Lists = Partial<Record<(typeof LISTS)[number], unknown[]>>;
type Row = [set: number, list: keyof Lists, item: unknown];

interface Facts {
  /** Format 1 has none. */
  evidence?: Evidence;
  meanKl?: MeanKl;
  /** Only where a set is graded. */
  score?: TaskScore;
}

type Stored = ResultHead & Facts & { format: unknown; savedIn?: string; rowCount?: number; rows?: Row[] };

/** A saved result, with its samples left on disk. */
export type SavedResult<Kind extends ResultKind = ResultKind> = ResultHead<Kind> & Facts & { file: string };

function headOf(result: Result): ResultHead {
  return {
    ...result,
    sets: result.sets.map((set) => ({ ...set, samples: undefined, prompts: undefined })),
  } as ResultHead;
}

function meansToSave(result: Result): MeanKl | undefined {
  const means = KINDS[result.kind].meanKl?.(result);
  const isQuick = sum(result.sets.map(({ samples }) => samples.length)) <= MOST_SAMPLES_TO_BOOTSTRAP;
  const intervals = isQuick ? KINDS[result.kind].intervals?.(result) : undefined;
  if (means && intervals) for (const role of ROLES) means[role].intervals = intervals[role];
  return means;
}

/** The file's bytes, which can be gone through many times. */
export function encodeResult(run: string, result: Result, evidence?: Evidence): Iterable<Uint8Array> {
  const rows = (result.sets as Lists[]).flatMap((set, index) =>
    LISTS.flatMap((list) => Array.from(set[list] ?? [], (item): Row => [index, list, item])),
  );
  const head = toJson({
    format: RESULT_FORMAT,
    ...headOf(result),
    path: relative(run, result.path),
    savedIn: run,
    evidence,
    meanKl: meansToSave(result),
    score: result.kind === 'kl' ? taskScoreOf(result) : undefined,
    rowCount: rows.length,
  });
  return {
    *[Symbol.iterator]() {
      let text = head.slice(0, -1) + ROWS_BEGIN;
      for (const [index, row] of rows.entries()) {
        text += `${index > 0 ? ',' : ''}\n${toJson(row)}`;
        if (text.length < CHARACTERS_AT_ONCE) continue;
        yield Buffer.from(text);
        text = '';
      }
      yield Buffer.from(`${text}\n${ROWS_END}\n`);
    },
  };
}

/** The first line by itself, or undefined if the file is not laid out in lines, as format 1 is not. */
function parseHead(line = ''): Stored | undefined {
  return line.trimEnd().endsWith(ROWS_BEGIN) ? (JSON.parse(line + ROWS_END) as Stored) : undefined;
}

const parseRow = (line: string): Row => JSON.parse(line.replace(/,\s*$/, '')) as Row;

function parseWhole(file: string): Stored {
  const lines = linesOf(file);
  const first = (lines.next().value as string | undefined) ?? '';
  const head = parseHead(first);
  if (!head) return JSON.parse([first, ...lines].join('\n')) as Stored;
  for (const line of lines) if (line.startsWith('[')) head.rows?.push(parseRow(line));
  return head;
}

function requireKnown(file: string, { format, name, setup, computedAt, device, warnings, sets }: Stored): void {
  requireNotNewer(file, format);
  if (format !== 1 && format !== RESULT_FORMAT)
    throw inputError(file, 'this file was not written by RunLens', 'Move it out of this folder');
  if (![name, setup, computedAt, device.name, ...warnings, sets[0].name].every((text) => typeof text === 'string'))
    throw new Error('a field is missing');
}

function reading<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof InputError) throw error;
    requireNotNewer(file);
    throw inputError(file, `this saved result is corrupted (${messageOf(error)})`, 'Compute it again');
  }
}

/** Takes the samples from the rows, and checks them. */
function readWhole(file: string, kind: ResultKind): Stored & Result {
  const { rows, ...stored } = parseWhole(file);
  requireKnown(file, stored);
  if (rows?.length !== stored.rowCount) throw new Error('the file is truncated');
  for (const [set, list, item] of rows ?? [])
    if (LISTS.includes(list)) ((stored.sets[set] as Lists)[list] ??= []).push(item);
  // KL results of format 1 may lack their kind, which their folder gives.
  const result = { ...stored, kind } as Stored & Result;
  KINDS[kind].check(result);
  return result;
}

/** Gives its paths as they are now, though the run may have been moved or copied. */
function placed<T extends Stored>(stored: T, run: string): T {
  const now = (path: string): string => relocated(path, stored.savedIn, run);
  return {
    ...stored,
    path: resolve(run, stored.path),
    ...('reference' in stored && { reference: { ...stored.reference, path: now(stored.reference.path) } }),
    sets: stored.sets.map((set) => ({ ...set, file: set.file && now(set.file) })),
  };
}

export function readResult<Kind extends ResultKind>(run: string, kind: Kind, file: string): ResultOf<Kind> {
  return reading(file, () => {
    const result: Partial<Stored> = placed(readWhole(file, kind), run);
    for (const key of ['format', 'savedIn', 'evidence', 'meanKl', 'score', 'rowCount'] as const) delete result[key];
    return result as ResultOf<Kind>;
  });
}

/** The samples of one prompt of a KL result. Only their own lines are parsed, except in format 1. */
export function readSamplesOf(file: string, set: number, prompt: number): SampleResult[] {
  if (formatOf(file) !== RESULT_FORMAT)
    return (readWhole(file, 'kl') as KlResult).sets[set].samples.filter((sample) => sample.prompt === prompt);
  const start = new RegExp(`^\\[${set},"samples",\\{"line":\\d+,"prompt":${prompt},`);
  const samples: SampleResult[] = [];
  for (const line of linesOf(file)) if (start.test(line)) samples.push(parseRow(line)[2] as SampleResult);
  return samples;
}

/** A file of format 1, or one whose head has no token-weighted mean, must be read whole, so that is done only once. */
function readHead(file: string, kind: ResultKind): Stored {
  const headOfWhole = (): Stored => {
    const whole = readWhole(file, kind);
    return { ...whole, ...headOf(whole), meanKl: KINDS[kind].meanKl?.(whole) };
  };
  const fromWhole = (): Stored => onceByStamp(['head with means', RESULT_FORMAT, exactStamp(file)], headOfWhole);
  let head = parseHead(firstLineOf(file)) ?? fromWhole();
  try {
    if (kind === 'kl' && head.meanKl?.['on-task']['token-weighted'] === undefined) head = fromWhole();
  } catch {
    // Damaged samples are reported when the result is opened.
  }
  requireKnown(file, head);
  for (const means of Object.values(head.meanKl ?? {})) {
    for (const per of MEANS) if (per in means) means[per] = Number(means[per]);
    for (const ends of Object.values(means.intervals ?? {}))
      if (ends) [ends.low, ends.high] = [Number(ends.low), Number(ends.high)];
  }
  return head;
}

/** The one line of format 1 is the whole file, and is not read here. */
function firstLineOf(file: string): string | undefined {
  if (formatOf(file) !== RESULT_FORMAT) return undefined;
  const [line] = linesOf(file);
  return line;
}

const knownHead = whileUnchanged(
  (file) => reading(file, () => readHead(file, basename(dirname(file)) as ResultKind)),
  MOST_REMEMBERED,
);

const knownIntervals = whileUnchanged((file) => {
  const kind = basename(dirname(file)) as ResultKind;
  return onceByStamp(['intervals', exactStamp(file)], () => KINDS[kind].intervals?.(readWhole(file, kind)));
}, MOST_REMEMBERED);

/** Where the first line lacks them, the samples are read and the outcome is kept in the cache. */
export function intervalsOf({ file, meanKl }: SavedResult, role: Role): MeanIntervals {
  try {
    return meanKl?.[role].intervals ?? knownIntervals(file)?.[role] ?? {};
  } catch {
    // Damaged samples are reported when the result is opened.
    return {};
  }
}

/** The most recently computed first. With `checkpoint`, only that one's. */
export function listResults<Kind extends ResultKind>(
  run: string,
  kind: Kind,
  checkpoint?: string,
): { results: SavedResult<Kind>[]; problems: string[] } {
  const results: SavedResult<Kind>[] = [];
  const problems: string[] = [];
  // The files of a model in the run's own folder carry the name that the folder had at the time.
  const name = checkpoint === undefined || checkpoint === run ? undefined : localModel(checkpoint).name;
  for (const file of storedFilesIn(run, kind, name)) {
    try {
      const result = { ...reading(file, () => placed(knownHead(file), run)), file } as unknown as SavedResult<Kind>;
      if (result.path === (checkpoint ?? result.path)) results.push(result);
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  // A result of a read-only run gets a second file when it is graded again.
  const timeOf = ({ computedAt, evidence }: SavedResult<Kind>): string => computedAt + (evidence?.gradedAt ?? '');
  return { results: results.sort((first, second) => timeOf(second).localeCompare(timeOf(first))), problems };
}
