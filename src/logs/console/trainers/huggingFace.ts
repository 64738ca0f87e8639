import type { Bar } from '../bars';
import { EpochClock, fitSteps, kindOf } from '../epochClock';
import { copyOf, type Grammar, type Line, type Values } from '../grammar';
import { hasMeasure, hasSetting, someKey } from '../keys';
import type { Output } from '../output';
import { parseDict, type Dict } from '../python';

const TRAINER = 'Hugging Face';
const TRAINING_LABELS = new Set(['', 'Train', 'Training']);
const HOME_MADE_COUNTERS = ['step', 'iter', 'iteration', 'update', 'batch'];
const UNKNOWN_PREFIX = /^(?!.{0,200}(?:step|iter))[^{]{1,200}[:|>\]] $/i;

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
  // After words that are no known prefix, only an unmistakable row counts.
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
 * Trainer, TRL and ms-swift print a dict that usually holds no step. To print it, tqdm rubs out the training bar and
 * draws it again with the true count. Where stdout is buffered the dicts come later, in the order of those redraws.
 */
export class HuggingFace implements Grammar {
  readonly cue = /\{'/;
  private clock = new EpochClock();
  private waiting: Row[] = [];
  private previous: Values | undefined;
  private count = 0;
  private total = 0;
  /** True once a row has shown that the bar is the training bar. */
  private confirmed = false;
  private barLine = 0;
  private otherBarIsLatest = false;
  /** What has come since the training bar was last drawn. */
  private since = { rubbedOut: false, blank: false, text: false };
  /** The counts at redraws whose rows have not come yet. */
  private redraws: number[] = [];
  private buffered = false;

  /** `barExpected`: whether to wait for a bar after the first row though none came before it. */
  constructor(private barExpected: boolean) {}

  get hasBar(): boolean {
    return this.total > 0;
  }

  copy(): HuggingFace {
    return Object.assign(copyOf(this), { clock: copyOf(this.clock) });
  }

  /** Takes note of a line that is empty or all spaces. */
  blank(length: number): void {
    this.since.blank = true;
    this.since.rubbedOut ||= length > 0 && this.hasBar;
  }

  /** Takes note of a line that is no row. */
  chatter(): void {
    this.since.text = true;
  }

  read(line: Line, output: Output): boolean {
    const dict = trainerDictIn(line.text, output.trainer === TRAINER);
    if (!dict) return false;
    if (dict.end === undefined && !line.cut) {
      output.skipped('row that breaks off', line.number);
      // Its redraw must not pass to the next row.
      if (!this.since.rubbedOut) this.redraws.shift();
      return false;
    }
    output.claim(TRAINER);
    const row = { values: dict.values, line: line.number, joined: line.number === this.barLine };
    const step = statedStep(dict);
    if (step === undefined) this.place(row, output);
    else {
      this.end(output);
      this.confirmed ||= this.since.rubbedOut;
      this.since.text = true;
      this.emit(row, step, false, output);
    }
    this.barExpected = false;
    return true;
  }

  private place(row: Row, output: Output): void {
    const hasOwnRedraw = this.since.rubbedOut && this.waiting.length === 0;
    if (this.hasBar && !hasOwnRedraw && this.previous && isEcho(this.previous, row.values)) return;
    this.previous = row.values;
    const comesAfterRun = this.hasBar && this.count === this.total && this.redraws.length === 0;
    if (this.since.rubbedOut || comesAfterRun) {
      this.waiting.push(row);
      if (!this.since.rubbedOut && kindOf(row.values) === 'closing' && this.waiting.length > 1) this.end(output);
      return;
    }
    this.end(output);
    this.waiting.push(row);
    if (this.redraws.length > 0 || !this.barExpected) this.end(output);
  }

  bar(bar: Bar, line: number, output: Output): void {
    if (!this.isTrainingBar(bar)) {
      // Without its cursor movements, the closing of another bar looks like a rubbing out.
      this.otherBarIsLatest ||= !bar.nested;
      return;
    }
    const before = bar.total === this.total && bar.count >= this.count ? this.count : undefined;
    if (before === undefined) {
      if (this.hasBar && !this.since.rubbedOut && !this.since.blank) this.end(output);
      this.confirmed &&= bar.total === this.total;
      [this.redraws, this.buffered] = [[], false];
    }
    const { rubbedOut, blank, text } = this.since;
    const [row] = this.waiting;
    const isAlone = this.waiting.length === 1 && !text && !this.buffered;
    if (row && rubbedOut && (this.redraws.length === 0 || isAlone)) {
      this.redraws = [];
      for (const each of this.waiting) this.emitAtBar(each, bar.count, false, output);
    } else if (rubbedOut) {
      if (row || ((!text || this.buffered) && !this.otherBarIsLatest)) this.redraws.push(bar.count);
      if (row) this.end(output);
    } else if (this.waiting.length === 1) this.placeBetween(row, before, bar.count, blank, output);
    else if (row) this.end(output);

    [this.count, this.total, this.barLine] = [bar.count, bar.total, line];
    this.since.rubbedOut = this.since.blank = this.since.text = this.otherBarIsLatest = false;
    this.barExpected = true;
    if (this.confirmed && bar.count === bar.total) output.finished();
  }

  /** Takes a row's step from a bar whose line has not ended, unless the line's end could show it to be another bar. */
  peek(bar: Bar, line: number, output: Output): void {
    const mayBeEvaluation = bar.count === bar.total && this.waiting.some(({ values }) => kindOf(values) === 'eval');
    const isRedraw = this.since.rubbedOut || bar.total === this.total;
    if (this.waiting.length > 0 && isRedraw && !mayBeEvaluation && this.isTrainingBar(bar)) this.bar(bar, line, output);
  }

  private isTrainingBar({ label, count, total, nested }: Bar): boolean {
    if (nested || !TRAINING_LABELS.has(label)) return false;
    const last = this.waiting.at(-1);
    // An evaluation's own bar is full when its row is printed.
    if (count === total && last && kindOf(last.values) === 'eval') return this.confirmed && total === this.total;
    if (total === this.total || !this.confirmed || this.count === this.total) return true;
    return last !== undefined && count < total && (this.since.rubbedOut || this.since.blank);
  }

  /** For a row with no sign of a rubbing out, as in a pasted log. */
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
    const isWholeRun =
      rows.length > 1 && this.redraws.length === 0 && kindOf(rows[rows.length - 1].values) === 'closing';
    const fitted = isWholeRun
      ? fitSteps(
          rows.map(({ values }) => values),
          this.total,
        )
      : undefined;
    const redraws = this.redraws.splice(0, rows.length);
    this.buffered ||= redraws.length > 0;
    rows.forEach((row, index) => {
      const known = index < redraws.length ? redraws[index] + barLag(row.values) : fitted?.[index];
      if (known !== undefined) return this.emit(row, known, true, output);
      const followsBar = rows.length === 1 && (this.since.rubbedOut || (row.joined && this.count < this.total));
      this.record(row, this.clock.infer(row.values, followsBar ? this.count : 0), true, output);
    });
  }

  private emit(row: Row, step: number, inferred: boolean, output: Output): void {
    this.clock.note(step, row.values);
    this.record(row, step, inferred, output);
  }

  private record({ values, line }: Row, step: number, inferred: boolean, output: Output): void {
    output.row(TRAINER, { step, values, inferred, line });
    if (kindOf(values) === 'closing') output.finished();
  }
}
