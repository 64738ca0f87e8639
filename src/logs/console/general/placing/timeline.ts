import { MAX_METRICS } from '../../../history';
import type { Values } from '../../grammar';
import { isMeasure } from '../../keys';
import type { Output } from '../../output';
import { countOfKind, KIND, type Counter } from '../counters';
import type { Entry } from '../entry';
import { FalseCounters } from './falseCounters';
import { Followers } from './followers';
import { Leaders } from './leaders';
import { Steps } from './steps';
import { hasTraining } from './traits';

/** Blank lines, rules and titles may stand between a row and the values that belong to it. */
export const NEAR = 5;

/** Where the log stands: its step, and the values that have been given out. Every rule writes through it. */
export class Timeline {
  readonly steps = new Steps();
  readonly leaders = new Leaders();
  readonly falseCounters = new FalseCounters();
  readonly followers = new Followers();
  /** A line with a counter and no measure, whose values may follow. */
  heading: Entry | undefined;
  headingsUsed = 0;
  /** The epoch of the latest heading that named one. */
  epoch: number | undefined;
  firstCount: number | undefined;
  /** How many rows and headings have had a counter. */
  countersSeen = 0;
  /** What has moved the step so far. Unfamiliar rows count here only while nothing else has. */
  movedBy: 'nothing' | 'unfamiliar rows' | 'headings' | 'rows' = 'nothing';
  /** True once a measure of training, and not only of evaluation, has been read. */
  hasTraining = false;
  /** The last line of the latest heading or placed entry. */
  lastLine = -Infinity;
  /** True if a model's `Step 2:` has come since then. */
  isInModelText = false;
  readonly knownKeys = new Set<string>();
  /** The names in rows that have a counter of their own. */
  readonly rowKeys = new Set<string>();
  readonly atStep: Values = new Map();

  get hasCountedRows(): boolean {
    return this.movedBy === 'rows';
  }

  /** True if this line may belong to the latest heading or row. */
  isNear(line: number): boolean {
    return line - this.lastLine <= NEAR && !this.isInModelText;
  }

  advance({ values, totals }: Entry, counter: Counter, output: Output): void {
    const { steps } = this;
    const before = steps.step;
    if (counter.count !== steps.count) this.releaseFollowers(output);
    const epoch = counter.kind === KIND.epoch ? NaN : (countOfKind(values, KIND.epoch) ?? this.epoch);
    steps.advance(counter, totals.get(counter.key), epoch);
    if (steps.step !== before) {
      this.releaseFollowers(output, before);
      this.atStep.clear();
    }
    this.firstCount ??= counter.count;
  }

  releaseFollowers(output: Output, step = this.steps.step): void {
    const { followers } = this;
    if (followers.waiting.length === 0) return;
    for (const entry of followers.waiting.splice(0))
      if (followers.isRuledOut(entry.values)) output.unread(entry.text, entry.line);
      else this.emit(entry, entry.values, step, true, output);
  }

  /** A step has one value of each measure, so the user is told of any that is replaced. */
  emit(entry: Entry, values: Values, step: number, inferred: boolean, output: Output): void {
    if (values.size === 0) return;
    this.lastLine = Math.max(this.lastLine, entry.lastLine);
    this.isInModelText = false;
    this.hasTraining ||= hasTraining(values);
    let replaces = false;
    if (this.knownKeys.size < MAX_METRICS)
      for (const [key, value] of values) {
        replaces ||= !Object.is(this.atStep.get(key) ?? value, value) && (isMeasure(key) || !this.hasTraining);
        this.knownKeys.add(key);
        this.atStep.set(key, value);
      }
    output.homeMadeRow({ step, values, inferred, line: entry.line }, entry.header);
    // Keras draws an epoch's line again to add the validation.
    if (!replaces || step !== this.steps.step || entry.shape === 'summary') return;
    const unit = this.steps.kind === KIND.epoch ? 'epoch' : 'step';
    output.skipped(`row replaced by a later row of the same ${unit}`, entry.line);
  }
}
