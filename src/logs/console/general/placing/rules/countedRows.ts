import { MAX_METRICS } from '../../../../history';
import type { Values } from '../../../grammar';
import { isMeasure, someKey } from '../../../keys';
import { countOfKind, keyOfKind, KIND, UNNAMED, type Counter } from '../../counters';
import type { Entry } from '../../entry';
import { DoubtfulRows } from './doubtfulRows';
import type { Placement } from '../placement';
import type { Steps } from '../steps';
import { asEpochSummary, hasLoss, hasTraining, isLastRow, namedValues, sharesMeasure, withoutKey } from '../traits';
import { takesOverCounting } from './unfamiliarRows';

/** `Test: [10/50]` counts the evaluation's own batches, and not the steps of training. */
export function countsOwnBatches({ totals, evaluation }: Entry, { key, kind, count }: Counter, steps: Steps): boolean {
  if (!evaluation || kind >= KIND.epoch || totals.get(key) === steps.total) return false;
  return key === UNNAMED || (totals.has(key) && steps.total !== undefined && count !== steps.count);
}

/** A row with a counter of its own stands at that count. One with a coarser counter sums up the rows above it. */
export class CountedRows {
  readonly doubtful = new DoubtfulRows();
  /** The latest row of training. */
  private lastRow: Values | undefined;
  /** True while the counters have started again without the loss, as when an evaluation script follows in one file. */
  private isPastTraining = false;

  place(entry: Entry, counter: Counter, at: Placement): void {
    const { timeline, output } = at;
    const { steps } = timeline;
    if (this.followsTraining(entry, counter, steps)) return at.leave(entry);
    if (counter.kind === KIND.episode && steps.kind < KIND.episode && timeline.movedBy !== 'unfamiliar rows')
      return output.skipped('row numbered by episode among rows numbered by step', entry.line);
    if (!this.doubtful.admits(entry, counter, at) || takesOverCounting(entry, counter, at)) return;
    const startsPass = steps.kind === KIND.tally && steps.outerLoop === 'next';
    if (counter.kind === KIND.tally && counter.count < steps.count && !startsPass) return at.leave(entry);
    if (at.dropsCounter(entry, counter, this.lastRow)) return;
    timeline.followers.noteCounterAt(entry.line);
    timeline.heading = undefined;
    timeline.countersSeen++;
    if (!steps.isMovedBy(counter)) {
      steps.hasEpochEnded ||= counter.kind === KIND.epoch;
      at.emit(entry, asEpochSummary(namedValues(entry), timeline.rowKeys), true);
    } else if (this.sumsUpEpoch(entry, counter))
      at.emit(entry, asEpochSummary(withoutKey(entry, counter.key), timeline.rowKeys));
    else this.moveTo(entry, counter, at);
  }

  private moveTo(entry: Entry, counter: Counter, at: Placement): void {
    const { timeline, output } = at;
    const { rowKeys } = timeline;
    const { own, ofFirstRow, unplaced } = entry.evaluation ? {} : timeline.leaders.before(entry);
    if (unplaced) at.leave(unplaced);
    if (ofFirstRow) at.emit(ofFirstRow, ofFirstRow.values, true);
    if (!entry.evaluation && hasTraining(entry.values)) this.lastRow = entry.values;
    const isLast = counter.kind <= timeline.steps.kind && isLastRow(entry, counter, timeline.epoch);
    timeline.advance(entry, counter, output);
    // An evaluation that states its step does not change how training is counted.
    if (!entry.evaluation || timeline.movedBy === 'nothing') timeline.movedBy = 'rows';
    const values = withoutKey(entry, counter.key);
    if (!entry.evaluation && rowKeys.size < MAX_METRICS) for (const key of values.keys()) rowKeys.add(key);
    at.emit(entry, values);
    if (own) at.emit(own, own.values, true);
    if (isLast && output.hasAdvanced) output.finished();
  }

  /** True for a row whose counter starts again with fewer metrics, as in an evaluation after training. It is no resume. */
  private followsTraining(entry: Entry, { key, kind, count }: Counter, steps: Steps): boolean {
    const { lastRow } = this;
    if (!lastRow || entry.evaluation) return false;
    const hasOtherTotal = entry.totals.get(key) !== steps.total;
    const printsLess = hasLoss(lastRow)
      ? !hasLoss(entry.values)
      : hasOtherTotal && someKey(lastRow, (name) => isMeasure(name) && !entry.values.has(name));
    if (!printsLess) return (this.isPastTraining = false);
    if (this.isPastTraining || !sharesMeasure(entry.values, lastRow)) return this.isPastTraining;
    const [epoch, lastEpoch] = [entry.values, lastRow].map((values) => countOfKind(values, KIND.epoch));
    const goesBack =
      epoch === undefined || lastEpoch === undefined ? kind === steps.kind && count < steps.count : epoch < lastEpoch;
    return (this.isPastTraining = goesBack && (steps.kind < KIND.episode || hasOtherTotal));
  }

  /** fairseq follows an epoch's last row with a line of another form, which has the same step and the epoch's means. */
  private sumsUpEpoch({ values, evaluation }: Entry, { key, kind, count }: Counter): boolean {
    const { lastRow } = this;
    if (lastRow?.get(key) !== count || kind >= KIND.epoch || evaluation) return false;
    const epoch = keyOfKind(values, KIND.epoch);
    if (epoch === undefined || lastRow.get(epoch) !== values.get(epoch)) return false;
    return sharesMeasure(values, lastRow) && [...lastRow.keys()].join() !== [...values.keys()].join();
  }
}
