import { setTimeout as sleep } from 'node:timers/promises';
import { onceEach } from '../base/errors';
import { formatNumber } from '../base/format';
import { DEFAULT_STALLED_AFTER_MS, stateLabel } from '../metrics/runStatus';
import { inBatches, rowsOf } from '../metrics/table/export';
import type { Column } from '../metrics/table/groups';
import type { MetricTable } from '../metrics/table/table';
import { RunDataSource } from '../runs/live/runData';
import type { RunLog } from '../runs/live/runLog';
import { fitColumns, leftOutNote, pickColumns } from './output/columns';
import { linePrinter } from './output/metrics';
import { note, printPieces, warn } from './output/terminal';
import type { Format } from './output/text';

const POLL_EVERY_MS = 250;
/** A row is printed again if a value is added or changed, as by a late evaluation, within this many rows. */
const ROWS_WATCHED = 200;

interface FollowOptions {
  columnsOf: (table: MetricTable) => Column[];
  /** What `--columns` names, in place of those. */
  picks: string[] | undefined;
  format: Format;
  width: () => number;
}

/** Prints each row once, and again if it gains a value or one changes. */
class Tail {
  private header = '';
  private from = -Infinity;
  private readonly printed = new Map<number, Map<string, number | undefined>>();
  /** Each column's place, which it keeps. A new one goes at the end. */
  private readonly places = new Map<string, number>();

  constructor(private readonly format: Format) {}

  rewindTo(step: number): void {
    this.from = Math.min(this.from, step);
    for (const printed of this.printed.keys()) if (printed >= step) this.printed.delete(printed);
  }

  *newLines(table: MetricTable, wanted: Column[], width: number): Generator<string> {
    const { places } = this;
    for (const { key } of wanted) if (!places.has(key)) places.set(key, places.size);
    const columns = wanted.toSorted((first, second) => Number(places.get(first.key)) - Number(places.get(second.key)));
    const { hasInferredSteps } = table;
    const printer = linePrinter(columns, this.format, hasInferredSteps, width);
    const header = printer.header.join('\n');
    const watchedFrom = table.steps.at(-ROWS_WATCHED) ?? -Infinity;
    for (const row of rowsOf(table, columns, this.from)) {
      const printed = this.printed.get(row.step);
      if (printed && !columns.some(({ key }, index) => this.isNews(row.values[index], printed.get(key)))) continue;
      if (row.step >= watchedFrom)
        this.printed.set(row.step, new Map(columns.map(({ key }, index) => [key, row.values[index]])));
      for (const line of [...(header === this.header ? [] : printer.header), printer.line(row)]) yield `${line}\n`;
      this.header = header;
    }
    this.from = Math.max(this.from, watchedFrom);
    for (const step of this.printed.keys()) if (step < this.from) this.printed.delete(step);
  }

  /** In a table, a more exact value from another log usually prints the same. */
  private isNews(value: number | undefined, printed: number | undefined): boolean {
    if (value === undefined || Object.is(value, printed)) return false;
    return printed === undefined || this.format !== 'table' || formatNumber(value) !== formatNumber(printed);
  }
}

/** Runs until it is interrupted. */
export async function followRun(
  log: RunLog,
  { columnsOf, picks, format, width }: FollowOptions,
  signal: AbortSignal,
): Promise<void> {
  const tail = new Tail(format);
  const run = new RunDataSource(log, DEFAULT_STALLED_AFTER_MS);
  const [warnOnce, noteOnce] = [onceEach(warn), onceEach(note)];
  let [version, state] = ['', ''];
  let branches: string[] = [];
  while (!signal.aborted) {
    await log.poll(false);
    if (log.version !== version) {
      version = log.version;
      const { table, abandoned, warnings, problem } = log.snapshot;
      warnings.forEach(warnOnce);
      if (problem) noteOnce(`Waiting for metrics. ${problem}`);
      for (const branch of abandoned) {
        // Branches are matched by label, since they are listed in file order and not in the order in which they were made.
        if (branches.includes(branch.label)) {
          branches.splice(branches.indexOf(branch.label), 1);
          continue;
        }
        note(`Training resumed from an earlier step: ${branch.label} are replaced by a later branch.`);
        tail.rewindTo(branch.table().steps[0]);
      }
      branches = abandoned.map(({ label }) => label);
      const { picked, unknown } = picks ? pickColumns(table.columns, picks) : { picked: columnsOf(table), unknown: [] };
      if (!problem) for (const name of unknown) warnOnce(`No column matches "${name}" so far.`);
      const shown = fitColumns(picked, width());
      const leftOut = leftOutNote(picked, shown);
      if (leftOut) noteOnce(leftOut);
      await printPieces(inBatches(tail.newLines(table, shown, width())));
    }
    const now = stateLabel(run.state);
    if (now !== state) note(`State: ${(state = now)}`);
    await sleep(POLL_EVERY_MS);
  }
}
