import { inputError, type InputError } from '../../base/errors';
import type { LogSink } from '../reader';
import { ClosingRowFilter } from './closingRow';
import { EpochSteps } from './epochSteps';
import { isSample, withNamesFromTexts, type Row } from './row';
import { bestCounter, counterRank, isCounter, isStep, plainName, soundsLikeTraining } from './stepNames';

/** A file may open with its settings, so one row without a step does not show that none has one. */
const ROWS_TO_DECIDE = 3;
const SAMPLES_TO_REFUSE = 50;

type StepSource = { kind: 'step' } | { kind: 'counter'; key: string } | { kind: 'order' };

const countsOf = (key: string, rows: Row[]): Set<number> =>
  new Set(rows.flatMap(({ values }) => values.get(key) ?? []));

/** A counter can serve as the step if it is an integer and never gives a metric two values at one count. */
function canServeAsStep(key: string, rows: Row[]): boolean {
  let last = -Infinity;
  const seen = new Set<string>();
  const counts = countsOf(key, rows);
  // Launches that ended after their first row leave that count several times.
  const [restart] = counts.size > ROWS_TO_DECIDE ? counts : [];
  for (const { values } of rows) {
    const count = values.get(key);
    if (count === undefined) continue;
    // A falling counter is a restart, except that a falling `steps` is the length of an episode.
    if (!Number.isSafeInteger(count) || (count < last && key === 'steps')) return false;
    if (count !== last || count === restart) seen.clear();
    last = count;
    const metrics = [...values.keys()].filter((name) => !isCounter(name));
    if (metrics.length > 0 && metrics.every((name) => seen.has(name))) return false;
    for (const name of metrics) seen.add(name);
  }
  return true;
}

function stepSourceOf(rows: Row[], complete: boolean): StepSource | undefined {
  const keys = [...new Set(rows.flatMap(({ values }) => [...values.keys()]))];
  const counters = keys.filter(isCounter).sort((first, second) => counterRank(first) - counterRank(second));
  if (keys.some(isStep)) {
    // A step that never moves while the episode does is the episode's length.
    const episode = counters.find((counter) => plainName(counter) === 'episode');
    const countsEpisodes =
      episode !== undefined && countsOf(counters[0], rows).size === 1 && countsOf(episode, rows).size > ROWS_TO_DECIDE;
    return countsEpisodes ? { kind: 'counter', key: episode } : { kind: 'step' };
  }
  if (rows.length < ROWS_TO_DECIDE && !complete) return undefined;
  const key = counters.find((counter) => canServeAsStep(counter, rows));
  if (key !== undefined) return { kind: 'counter', key };
  return rows.length > 1 && keys.some(soundsLikeTraining) ? { kind: 'order' } : undefined;
}

/** Gives each row of a CSV or JSON file its step, from one source for the whole file. */
export class RowSteps {
  /** The step of the latest row. */
  step = -Infinity;
  private source: StepSource | undefined;
  private waiting: Row[] = [];
  private rows = 0;
  private samples = 0;
  private readonly epochSteps = new EpochSteps();
  private readonly output: ClosingRowFilter;

  /** `preview` holds the file's first rows, which are then added like the rest. */
  constructor(
    private readonly file: string,
    private readonly sink: LogSink,
    preview: Row[],
  ) {
    this.output = new ClosingRowFilter(sink, true);
    const rows = preview.filter((row) => row.values.size > 0 && !isSample(row));
    this.source = stepSourceOf(rows.map(withNamesFromTexts), false);
  }

  add(row: Row): void {
    if (isSample(row)) {
      if (++this.samples >= SAMPLES_TO_REFUSE && this.rows === 0) throw this.holdsSamples();
      this.sink.skipped('row that describes a single sample', row.line);
    } else if (row.values.size > 0) {
      if (this.source) return this.emit(withNamesFromTexts(row), this.source);
      this.waiting.push(withNamesFromTexts(row));
      if (this.waiting.length >= ROWS_TO_DECIDE || [...row.values.keys()].some(isStep)) this.decide();
    }
  }

  /** Returns true if more rows could have led to another source of the step. */
  end(): boolean {
    const undecided = this.waiting.length > 0;
    if (this.samples > 0 && this.rows === 0 && !undecided) throw this.holdsSamples();
    if (undecided) this.decide();
    return undecided;
  }

  private decide(): void {
    this.source = stepSourceOf(this.waiting, true);
    if (!this.source) {
      const cause =
        'its rows have no step column (RunLens looked for step, global_step, iteration, epoch and similar names)';
      throw inputError(this.file, cause, 'Specify a training log, or add a column called step');
    }
    for (const row of this.waiting.splice(0)) this.emit(row, this.source);
  }

  private emit({ values, line, time, clock, isDone }: Row, source: StepSource): void {
    if (source.kind === 'order') {
      this.step = ++this.rows;
      return this.output.record({ step: this.step, values, inferred: true, line, time, clock });
    }
    const key = source.kind === 'counter' ? source.key : bestCounter(values.keys());
    const step = key !== undefined && (source.kind === 'counter' || isStep(key)) ? values.get(key) : undefined;
    if (key === undefined || step === undefined || !Number.isSafeInteger(step))
      return this.sink.skipped('row without a step', line);
    values.delete(key);
    this.rows++;
    this.step = this.epochSteps.stepOf(step, values);
    this.output.record({ step: this.step, values, inferred: this.step !== step, line, time, clock });
    // Ray's and LLaMA-Factory's logs have no closing row.
    if (isDone || (key === 'current_steps' && step === values.get('total_steps')))
      this.sink.ended({ kind: 'finished' });
  }

  private holdsSamples(): InputError {
    return inputError(
      this.file,
      'its rows are samples (prompts or completions), not metrics',
      "Specify the run's training log",
    );
  }
}
