import type { Values } from '../../grammar';
import type { Output } from '../../output';
import type { Counter } from '../counters';
import type { Entry } from '../entry';
import type { Habits } from './habits';
import { TIMES_TO_PROVE, type Evidence } from './recurrence';
import type { Timeline } from './timeline';

/** What a rule has to hand while it places one entry. */
export class Placement {
  /** Set by a rule that has changed a habit. Whatever it gives out after that is taken back with the rest. */
  mustStartOver = false;

  /** `canReplay` is true while every entry since the start of the log is still kept. */
  constructor(
    readonly timeline: Timeline,
    readonly habits: Habits,
    readonly output: Output,
    readonly canReplay: boolean,
  ) {}

  /** Gives out values at the current step. */
  emit(entry: Entry, values: Values, inferred = this.timeline.steps.isInferred): void {
    this.timeline.emit(entry, values, this.timeline.steps.step, inferred, this.output);
  }

  leave({ text, line }: Entry): void {
    this.output.unread(text, line);
  }

  /** Starts over with the next best counter, if this one turns out not to count the rows. */
  dropsCounter(entry: Entry, counter: Counter, lastRow?: Values): boolean {
    const { habits, timeline } = this;
    if (!this.canReplay || habits.excludedCounter || !timeline.falseCounters.isFalse(entry, counter, lastRow))
      return false;
    habits.excludedCounter = counter.key;
    habits.recurrence.forgetUnproved();
    return (this.mustStartOver = true);
  }

  /** True if lines like this one have proved to be metrics. Those that came before the proof are then read too. */
  recurs(entry: Entry, evidence: Evidence): boolean {
    const proof = this.habits.recurrence.see(entry, evidence);
    if (proof === 'now' && this.canReplay) this.mustStartOver = true;
    else if (proof === 'now')
      for (let earlier = 1; earlier < TIMES_TO_PROVE; earlier++)
        this.output.skipped('row logged before its line format was recognised as metrics');
    return proof !== 'not yet';
  }
}
