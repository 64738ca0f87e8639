import { isTrainersEvaluation, withEvaluationPrefix } from '../../formats/evaluationRow';
import { MIN_BAR_WIDTH, type Bar } from '../bars';
import { EpochClock, fitSteps, kindOf } from '../epochClock';
import type { Grammar, Line, Values } from '../grammar';
import { hasMeasure, hasSetting, someKey } from '../keys';
import type { Output } from '../output';
import { parseDict, type Dict } from '../python';

const TRAINER = 'Hugging Face';
const TRAINING_LABELS = new Set(['', 'Train', 'Training']);
const HOME_MADE_COUNTERS = ['step', 'iter', 'iteration', 'update', 'batch'];
const UNKNOWN_PREFIX = /^(?!.{0,200}(?:step|iter))[^{]{1,200}[:|>\]] $/i;

const MAX_WAITING_ROWS = 10_000;

interface Row {
  values: Values;
  line: number;
  /** True if the row is on the same line as the bar before it. */
  joined: boolean;
}

function statedStep({ values, others }: Dict): number | undefined {
  const swift = /^(\d+)\/\d+$/.exec(others.get('global_step/max_steps') ?? others.get('iteration') ?? '');
  return swift ? Number(swift[1]) : (values.get('global_step') ?? values.get('step'));
}

const hasSpeed = (values: Values): boolean => someKey(values, (key) => key.endsWith('_samples_per_second'));

function isLossRow(values: Values): boolean {
  const isHomeMade = HOME_MADE_COUNTERS.some((key) => values.has(key));
  return values.has('loss') && (values.has('learning_rate') || values.has('grad_norm')) && !isHomeMade;
}

function isTrainerRow({ values, others }: Dict, expected: boolean): boolean {
  if (others.has('global_step/max_steps') || isLossRow(values) || hasSpeed(values) || values.has('objective/kl'))
    return true;
  // Trainer adds the epoch last.
  if ([...values.keys()].at(-1) !== 'epoch' || values.size < 2) return false;
  if ([...others.values()].some((value) => value !== 'None')) return false;
  return expected || (hasMeasure(values) && !hasSetting(values) && !HOME_MADE_COUNTERS.some((key) => values.has(key)));
}

function trainerDictIn(text: string, expected: boolean): Dict | undefined {
  const brace = text.indexOf("{'");
  if (brace < 0 || (brace > 0 && !UNKNOWN_PREFIX.test(text.slice(0, brace)))) return undefined;
  const dict = parseDict(text, brace);
  if (brace === 0) return isTrainerRow(dict, expected) ? dict : undefined;
  // After an unknown prefix, only an unmistakable row counts.
  const isWhole = dict.end === text.length && dict.values.has('epoch');
  return isWhole && (isLossRow(dict.values) || hasSpeed(dict.values)) ? dict : undefined;
}

/** True if two rows differ only by the console's rounding, as when a callback prints the logs too. */
function isEcho(first: Values, second: Values): boolean {
  const roundsTo = (exact: number, printed: number): boolean =>
    [exact, Number(exact.toPrecision(4)), Number(exact.toFixed(2))].includes(printed);
  const differs = (key: string): boolean => {
    const [one, other] = [first.get(key) ?? NaN, second.get(key)];
    return other === undefined ? key !== 'total_flos' : !roundsTo(one, other) && !roundsTo(other, one);
  };
  return !someKey(first, differs);
}

/** TRL's PPO logs a step before it moves the bar. */
const barLag = (values: Values): number => Number(values.has('objective/kl') && values.has('loss/value_avg'));

/**
 * Trainer, TRL and ms-swift print a dict that usually holds no step. To print it, tqdm erases the training bar and
 * redraws it with the true count. If stdout is buffered the dicts come later, in the order of those redraws.
 */
export class HuggingFace implements Grammar {
  readonly cues = ["{'"];
  private clock = new EpochClock();
  private waiting: Row[] = [];
  private previous: Values | undefined;
  private count = 0;
  private total = 0;
  /** True once a row has shown that the bar is the training bar. */
  private confirmed = false;
  private barLine = 0;
  /** What the training bar last showed. */
  private shown: Pick<Bar, 'count' | 'elapsed'> = { count: NaN, elapsed: undefined };
  /** What has come since the training bar was last drawn. `row` and `text` count from when it was erased. */
  private since = { erased: false, blank: false, row: false, text: false };
  /** The counts at redraws whose rows have not come yet. */
  private redraws: number[] = [];

  /** `barExpected` says whether to wait for a bar after the first row, even though none came before it. */
  constructor(private barExpected: boolean) {}

  get hasBar(): boolean {
    return this.total > 0;
  }

  /** W&B keeps one full bar and then the whole run's rows, whose steps can be fitted once they are all there. */
  private get awaitsClosingRow(): boolean {
    return this.hasBar && this.count === this.total && this.redraws.length === 0 && !this.clock.numbering;
  }

  /** Takes note of a line that is empty or all spaces. */
  blank(length: number): void {
    this.since.blank = true;
    if (length < MIN_BAR_WIDTH || !this.hasBar || (this.since.erased && this.since.row)) return;
    this.since.erased = true;
    this.since.row = this.since.text = false;
  }

  /** Takes note of a line of other text. */
  otherText(): void {
    this.since.text = true;
  }

  read(line: Line, output: Output): boolean {
    const dict = trainerDictIn(line.text, output.trainer === TRAINER);
    if (!dict) return false;
    if (dict.end === undefined && !line.cut) {
      output.skipped('truncated row', line.number);
      // The broken row's redraw is dropped, or the next row would take its step.
      if (!this.since.erased) this.redraws.shift();
      return false;
    }
    output.claim(TRAINER);
    const row = {
      values: isTrainersEvaluation(dict.values) ? withEvaluationPrefix(dict.values) : dict.values,
      line: line.number,
      joined: line.number === this.barLine,
    };
    const step = statedStep(dict);
    if (step === undefined) this.place(row, output);
    else {
      this.end(output);
      this.confirmed ||= this.since.erased;
      this.emit(row, step, false, output);
    }
    this.since.row = true;
    this.barExpected = false;
    return true;
  }

  private place(row: Row, output: Output): void {
    const isLate = this.redraws.length > 0 || this.count <= this.clock.step;
    const mayRepeat = this.waiting.length > 0 || (!this.since.erased && isLate);
    if (this.hasBar && mayRepeat && this.previous && isEcho(this.previous, row.values)) return;
    this.previous = row.values;
    if (this.since.erased || this.awaitsClosingRow) {
      this.waiting.push(row);
      const isClosed = !this.since.erased && kindOf(row.values) === 'closing' && this.waiting.length > 1;
      if (isClosed || this.waiting.length >= MAX_WAITING_ROWS) this.end(output);
      return;
    }
    this.end(output);
    this.waiting.push(row);
    if (this.redraws.length > 0 || !this.barExpected) this.end(output);
  }

  bar(bar: Bar, line: number, output: Output): void {
    if (!this.isTrainingBar(bar)) return;
    this.shown.count = bar.count;
    this.shown.elapsed = bar.elapsed;
    const before = bar.total === this.total && bar.count >= this.count ? this.count : undefined;
    const { erased, blank } = this.since;
    if (before === undefined) {
      if (this.hasBar && !erased && !blank) this.end(output);
      this.confirmed &&= bar.total === this.total;
      this.redraws = [];
    }
    if (erased) this.redraw(bar.count, before === undefined, output);
    else if (this.waiting.length === 1) this.placeBetween(this.waiting[0], before, bar.count, blank, output);
    else this.end(output);

    [this.count, this.total, this.barLine] = [bar.count, bar.total, line];
    this.since.erased = this.since.blank = false;
    this.barExpected = true;
    if (this.confirmed && bar.count === bar.total) output.finished();
  }

  /** Takes a row's step from a bar on an unfinished line, unless the rest of the line could show another bar. */
  pause(bar: Bar | undefined, line: number, output: Output): void {
    // The run is still going, so the full bar was not the training bar.
    if (this.awaitsClosingRow && !this.since.erased && !this.confirmed) this.end(output);
    if (!bar) return;
    const mayBeEvaluation = bar.count === bar.total && this.waiting.some(({ values }) => kindOf(values) === 'eval');
    const isRedraw = this.since.erased || bar.total === this.total;
    if (this.waiting.length > 0 && isRedraw && !mayBeEvaluation && this.isTrainingBar(bar)) this.bar(bar, line, output);
  }

  private isTrainingBar({ label, count, total, nested }: Bar): boolean {
    if (nested || !TRAINING_LABELS.has(label)) return false;
    const last = this.waiting.at(-1);
    // An evaluation's own bar is full when its row is printed.
    if (count === total && last && kindOf(last.values) === 'eval') return this.confirmed && total === this.total;
    if (total === this.total || !this.confirmed || this.count === this.total) return true;
    return last !== undefined && count < total && (this.since.erased || this.since.blank);
  }

  /** A lone row between the erasing of a bar and its redraw belongs to that redraw, whatever came before. */
  private redraw(count: number, isNewBar: boolean, output: Output): void {
    const { row, text } = this.since;
    const isOwn = this.redraws.length === 0 ? this.waiting.length <= 2 : this.waiting.length <= 1 && !text;
    if (row && isOwn) {
      this.redraws = [];
      for (const each of this.waiting) this.emitAtBar(each, count, false, output);
      return;
    }
    if (!row) this.end(output);
    if (!isNewBar) this.redraws.push(count);
    this.end(output);
  }

  /** Places a row when the log shows no erased bar, as in a pasted log. */
  private placeBetween(row: Row, before: number | undefined, after: number, blank: boolean, output: Output): void {
    const count = row.joined && !blank ? (before ?? after) : after;
    const least = this.clock.step + Number(kindOf(row.values) === 'train') - barLag(row.values);
    if (count < least || (this.clock.numbering && before !== after)) this.end(output);
    else this.emitAtBar(row, count, before !== after, output);
  }

  private emitAtBar(row: Row, count: number, inferred: boolean, output: Output): void {
    const lag = barLag(row.values);
    this.waiting = [];
    this.confirmed = true;
    this.emit(row, count + lag, inferred || lag > 0, output);
  }

  end(output: Output): void {
    const rows = this.waiting;
    if (rows.length === 0) return;
    this.waiting = [];
    const values = rows.map((row) => row.values);
    const fitted = this.awaitsClosingRow ? fitSteps(values, this.total) : undefined;
    const redraws = this.redraws.splice(0, rows.length);
    rows.forEach((row, index) => {
      const known = index < redraws.length ? redraws[index] + barLag(row.values) : fitted?.[index];
      if (known !== undefined) return this.emit(row, known, true, output);
      const followsBar = rows.length === 1 && (this.since.erased || (row.joined && this.count < this.total));
      this.record(row, this.clock.infer(row.values, followsBar ? this.count : 0), true, output);
    });
  }

  private emit(row: Row, step: number, inferred: boolean, output: Output): void {
    this.clock.note(step, row.values);
    this.record(row, step, inferred, output);
  }

  private record({ values, line }: Row, step: number, inferred: boolean, output: Output): void {
    const time = step === this.shown.count ? this.shown.elapsed : undefined;
    output.row(TRAINER, { step, values, inferred, line, time });
    if (kindOf(values) === 'closing') output.finished();
  }
}
