import type { LogRecord, LogSink } from '../reader';
import { EvaluationRows, isOncePerStep } from './evaluationRow';

const RUN_SUMMARY_KEY = /^(train\/)?(train_(loss|runtime|\w+_per_second)|total_flos)$/;
const EVAL_KEY = /^(eval|test)[_/]/;
const MAX_RECORDS_OF_A_STEP = 64;

export const startsClosingRow = (key: string): boolean => key === 'train_runtime' || key === 'train/train_runtime';

/**
 * The Hugging Face Trainer's closing row describes the whole run and ends it. Its other values are left over from
 * between two logging steps, so they replace nothing. Records are kept for a while: don't reuse their maps.
 */
export class ClosingRowFilter {
  private step = NaN;
  private earlier: Map<string, number>[] = [];
  private closed = false;
  private readonly evaluations = new EvaluationRows();

  /** `countsReplaced` is for a table of rows, in which each step is expected once. */
  constructor(
    private readonly sink: LogSink,
    private readonly countsReplaced = false,
  ) {}

  record(record: LogRecord): void {
    const { step } = record;
    if (step !== this.step) {
      this.step = step;
      this.earlier = [];
      this.closed = false;
    }
    const closes = record.values.has('train_runtime') || record.values.has('train/train_runtime');
    const values = closes ? record.values : this.evaluations.named(record.values, this.earlier);
    this.closed ||= closes;
    if (this.countsReplaced && !this.closed && this.replaces(values))
      this.sink.skipped('row replaced by a later row of the same step', record.line);
    if (this.closed) this.dropLeftovers(values);
    else if (this.earlier.length < MAX_RECORDS_OF_A_STEP) this.earlier.push(values);
    if (values.size > 0) this.sink.record(values === record.values ? record : { ...record, values });
    // This repeats after a final evaluation, which would otherwise suggest that training went on.
    if (this.closed) this.sink.ended({ kind: 'finished' });
  }

  private replaces(values: Map<string, number>): boolean {
    if (this.earlier.length === 0) return false;
    return [...values].some(([key, value]) => {
      const before = this.earlier.findLast((row) => row.has(key))?.get(key) ?? value;
      return !Object.is(before, value) && isOncePerStep(key);
    });
  }

  private dropLeftovers(values: Map<string, number>): void {
    for (const key of values.keys()) {
      const logged = this.earlier.some((earlier) => earlier.has(key));
      if (logged && !RUN_SUMMARY_KEY.test(key) && !EVAL_KEY.test(key)) values.delete(key);
    }
  }
}
