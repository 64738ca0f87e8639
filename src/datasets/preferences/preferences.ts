import { isObject, type JsonObject } from '../../base/json';
import { DEFAULT_MAX_ROWS, type RewardJob } from '../../protocol/jobs';
import type { PreferenceColumns, RewardSetOrigin } from '../../results/reward/result';
import { setNameOf } from '../dataset';
import { openRows } from '../formats';
import { placeOf, type RawRow, type RowFile } from '../formats/rowFile';
import { readingRow } from '../rows/cells';
import { couldHoldSamples, sameName } from '../rows/columns';
import { readSplits } from '../splits';
import { subsampleNote } from '../subsample';
import { PAIR_COLUMNS, readPair, type PairRow } from './pairRow';
import { holdsSteps, readSolution, STEP_COLUMNS, type SolutionRow } from './solutionRow';

export type Located<Row> = Row & { line: number; where: string };

export type PreferenceSet = Omit<RewardSetOrigin, 'tokenized'> & { unit: RowFile['unit']; warnings: string[] } & (
    { kind: 'pairs'; rows: Located<PairRow>[] } | { kind: 'steps'; rows: Located<SolutionRow>[] }
  );

type Request = Pick<RewardJob, 'files' | 'columns' | 'text'>;

const NEXT_STEP = {
  pairs:
    'Each row needs "chosen" and "rejected", and optionally "prompt". Rename the columns, or specify their names (--chosen-column, --rejected-column, --prompt-column)',
  steps: 'Each row needs "prompt", "completions" and "labels", or PaddleNLP\'s "src", "responses" and "labels"',
};

function openPreferenceFile(file: string, columns: PreferenceColumns): Promise<RowFile> {
  const own = [...PAIR_COLUMNS, ...STEP_COLUMNS, ...Object.values(columns).map((name) => name.split('.')[0])];
  return openRows(file, { column: (name) => couldHoldSamples(name) || own.some((each) => sameName(each, name)) });
}

async function readSet(file: string, { files, columns = {}, text = {} }: Request): Promise<PreferenceSet> {
  const { maxRows = DEFAULT_MAX_ROWS.given, seed = 0 } = text;
  const source = await openPreferenceFile(file, columns);
  const [pool] = (await readSplits(file, source, {}, { most: maxRows || Infinity, seed })).values();
  const raw = pool.rows();

  const { unit } = source;
  const kind = isObject(raw[0].value) && holdsSteps(raw[0].value) ? 'steps' : 'pairs';
  const readAll = <Row>(read: (row: JsonObject) => Row): Located<Row>[] =>
    raw.map(({ line, value }) => {
      const where = placeOf(file, unit, line);
      return { ...readingRow(value, where, NEXT_STEP[kind], read), line, where };
    });
  const name = setNameOf(file, files);
  const subsample = raw.length < pool.count ? { kept: raw.length, of: pool.count, seed } : undefined;
  const warnings = subsample ? [`${name}: ${subsampleNote(subsample)}`] : [];
  const origin = { name, file, ...(subsample && { subsample }), unit, warnings };
  return kind === 'steps'
    ? { ...origin, kind, rows: readAll((row) => readSolution(row, columns.prompt)) }
    : { ...origin, kind, rows: readAll((row) => readPair(row, columns)) };
}

/** Tells the kind of set from its first row. Undefined for a file that is no preference set. */
export async function preferenceKindOf(file: string): Promise<PreferenceSet['kind'] | undefined> {
  try {
    const source = await openPreferenceFile(file, {});
    const rows: RawRow[] = [];
    await source.scan((line, value) => rows.push({ line, value: value() }) < 1);
    source.complete?.(rows);
    const row = rows[0].value as JsonObject;
    if (holdsSteps(row)) return readSolution(row, undefined) && 'steps';
    return readPair(row, {}) && 'pairs';
  } catch {
    return undefined;
  }
}

/** Each file holds pairs or solutions in steps, as its first row tells. */
export async function readPreferenceSets(request: Request): Promise<PreferenceSet[]> {
  const sets: PreferenceSet[] = [];
  for (const file of new Set(request.files)) sets.push(await readSet(file, request));
  return sets;
}
