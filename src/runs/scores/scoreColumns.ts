// Puts the scores that a run's score files hold at the steps of its checkpoints.
import { basename } from 'node:path';
import { countOf, formatNumber } from '../../base/format';
import { groupBy } from '../../base/lists';
import { plainText } from '../../base/plainText';
import { stepInName } from '../../checkpoints/layout';
import { remembered } from '../../logs/formats/remembered';
import type { Launch } from '../../logs/launches/launch';
import type { LogFile } from '../../logs/logFile';
import { MAX_KEY_LENGTH, type Evaluation, type Score } from '../../logs/reader';
import { MAX_METRICS } from '../../logs/history';
import { readMetric } from '../../metrics/meaning/metric';
import type { OutsideScore } from '../../metrics/table/outsideScores';
import type { MetricTable } from '../../metrics/table/table';
import type { Assembly } from '../assembly/assembly';
import { stepOfModel } from './evaluatedStep';

/** The clocks of two machines may differ by this much. */
const CLOCK_SLACK_SECONDS = 300;
const ERROR_ROW = /[_/]std_?err(?=$|[,/])/;

interface Placed extends Evaluation {
  file: string;
  step: number;
}

const isPath = (text: string): boolean => /[\\/]/.test(text) || stepInName(text) !== null;

/** Returns the step of a table's row, or else why it is left out. `labels` are the runs that the table names. */
function stepOfRow(row: Evaluation, step: number, labels: Set<unknown>, run: Assembly, file: string): number | string {
  const label = labelOf(row);
  if (labels.size > 1 && label !== (run.name ?? basename(run.path)) && label !== basename(run.path))
    return `it belongs to ${label ?? 'no run'}, but this run is ${run.name ?? basename(run.path)}`;
  if (row.model === undefined || !isPath(row.model) || row.run !== undefined) return step;
  const named = stepOfModel(run, row.model, file);
  if (named === step) return step;
  return `it evaluates ${row.model}, ${typeof named === 'string' ? named : `which is not the checkpoint of that row's step`}`;
}

const labelOf = ({ run, model }: Evaluation): string | undefined =>
  run ?? (model === undefined || isPath(model) ? undefined : model);

/** A relaunch saves over its predecessor's checkpoints, and a score of the old weights is not one of the new. */
function wasTrainedAgain(step: number, date: number | undefined, launches: Launch[]): boolean {
  const dates = launches.flatMap((launch) => (step < launch.staleFrom ? (launch.dateAt(step) ?? []) : []));
  const sure = dates.filter(({ clock }) => clock === 'utc');
  return date !== undefined && sure.length > 0 && sure.every(({ seconds }) => seconds > date + CLOCK_SLACK_SECONDS);
}

function placed({ file, evaluations }: LogFile, run: Assembly, launches: Launch[], warnings: string[]): Placed[] {
  const labels = new Set(evaluations.map(labelOf));
  const stepOfResults = ({ model, date }: Evaluation): number | string => {
    if (model === undefined) return 'it does not name the model that it evaluates';
    const step = stepOfModel(run, model, file);
    if (typeof step === 'string') return `it evaluates ${model}, ${step}`;
    return wasTrainedAgain(step, date, launches) ? `step ${step} was trained again after this evaluation` : step;
  };
  const known = new Map<string, number | string>();
  const reasons: string[] = [];
  const kept = evaluations.flatMap((each): Placed[] => {
    const id = JSON.stringify([each.step, each.model, each.run]);
    const step =
      known.get(id) ?? (each.step === undefined ? stepOfResults(each) : stepOfRow(each, each.step, labels, run, file));
    known.set(id, step);
    if (typeof step === 'string') reasons.push(step);
    return typeof step === 'string' ? [] : [{ ...each, file, step }];
  });
  const what =
    evaluations.length > 1 ? `: skipped ${countOf(reasons.length, 'row')}, the first because` : ' is skipped:';
  if (reasons.length > 0) warnings.push(`${file}${what} ${plainText(reasons[0])}.`);
  return kept;
}

/** Marks a name as an evaluation's, unless it says so itself. */
const spellingOf = remembered((name) => {
  const plain = plainText(name).normalize().slice(0, MAX_KEY_LENGTH);
  return readMetric(plain).isEval && /val|test/i.test(plain) ? plain : `eval/${plain}`;
});

/** A score never shares a column with what the trainer logged, which was measured in another way. */
function keyOf(key: string, logged: Set<string>): string {
  const spellings = [key, key.replace(/^eval\//, 'eval_'), key.replace(/^eval_/, 'eval/')];
  return spellings.some((each) => logged.has(each)) ? `outside_${key.startsWith('eval') ? '' : 'eval/'}${key}` : key;
}

type Entry = Score & { of: Placed };

function columnOf(key: string, entries: Entry[], errors: Entry[], warnings: Set<string>): OutsideScore {
  const latest = new Map<number, Entry>();
  for (const entry of entries) {
    const { step, file } = entry.of;
    const earlier = latest.get(step);
    if (earlier && !Object.is(earlier.value, entry.value) && !entry.isPart)
      warnings.add(
        `Step ${step} has several values of ${key}. The last, ${formatNumber(entry.value)} in ${file}, replaces ${formatNumber(earlier.value)}.`,
      );
    latest.set(step, entry);
  }
  const shown = [...latest.values()];
  for (const condition of Object.keys(shown[0].of.conditions ?? {}))
    if (new Set(shown.map(({ of }) => of.conditions?.[condition])).size > 1)
      warnings.add(
        `The checkpoints were evaluated with different ${condition}, so their scores may not be comparable.`,
      );
  const errorOf = ({ standardError, of }: Entry): number | undefined =>
    standardError ?? errors.findLast((error) => error.of.step === of.step && error.of.file === of.file)?.value;
  const files = [...new Set(shown.map(({ of }) => basename(of.file)))].join(', ');
  return {
    key,
    description: (shown[0].of.conditions && readMetric(key).description) ?? `A checkpoint score read from ${files}.`,
    better: shown.findLast(({ better }) => better)?.better,
    isPart: shown.every(({ isPart }) => isPart),
    byStep: new Map(shown.map((entry) => [entry.of.step, { value: entry.value, standardError: errorOf(entry) }])),
  };
}

/** `logged` is the table of the run's training logs, and `launches` are those that it is made of. */
export function outsideScoresOf(
  run: Assembly,
  logs: LogFile[],
  logged: MetricTable,
  launches: Launch[],
): { scores: OutsideScore[]; warnings: string[] } {
  const leftOut: string[] = [];
  const evaluations = logs
    .flatMap((log) => placed(log, run, launches, leftOut))
    .sort((first, second) => (first.date ?? 0) - (second.date ?? 0));
  const byName = groupBy(
    evaluations.flatMap((of) => of.scores.map((score): Entry => ({ ...score, name: spellingOf(score.name), of }))),
    ({ name }) => name.replace(ERROR_ROW, ''),
  );
  const keys = new Set(byName.size > 0 ? logged.columns.map(({ key }) => key) : []);
  const doubts = new Set<string>();
  const scores = [...byName].slice(0, MAX_METRICS).flatMap(([name, all]) => {
    const [values, errors] = [all.filter((each) => each.name === name), all.filter((each) => each.name !== name)];
    return values.length > 0 ? [columnOf(keyOf(name, keys), values, errors, doubts)] : [];
  });
  if (byName.size > MAX_METRICS) doubts.add(`Only the first ${MAX_METRICS} checkpoint score columns are shown.`);
  return { scores, warnings: [...doubts, ...leftOut] };
}
