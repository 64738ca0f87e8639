import { inputError, type InputError } from '../../../base/errors';
import { plainText } from '../../../base/plainText';
import { LineSplitter } from '../../lines';
import type { LogFormat, LogHead, LogReader, LogSink } from '../../reader';
import { namesMetric, namesSampleText, type Row } from '../row';
import { RowSteps } from '../rowSteps';
import { bestCounter, isCounter, isStep, plainName, stepInFraction } from '../stepNames';
import { RowSplitter } from './cells';
import { fitsHeader, isBlank, isHeader, layoutOf, type CsvLayout } from './layout';
import { CsvNumbers } from './numbers';

const MISSING = /^(|-+|–|—|#?n\/?a|<na>|null|none|no log)$/i;
const SUMMARY_LABEL = /^(grand total|totals?|sum|mean|average|median)\b:?$/i;
/** Numbers with a percent sign or a unit. They are skipped, since their value would be a guess. */
const ADORNED_NUMBER = /^[+-]?[\d.,]+\s?(%|[a-z]{1,3})$/i;

/** The column of values in a table of step, metric and value. */
export const VALUE_COLUMN = /^(value|score)$/;

export function emptyValueColumn(file: string, name: string): InputError {
  return inputError(file, `the column "${name}" is empty or contains no numbers`, "Write each row's value in it");
}

/** What takes a table's rows. */
export type RowReader = Pick<RowSteps, 'step' | 'add' | 'end'>;

export class CsvReader implements LogReader {
  private names: string[] = [];
  private readonly numericNames = new Set<string>();
  private readonly numbers: CsvNumbers;
  private readonly steps: RowReader;
  private readonly rows: RowSplitter;
  private readonly lines: LineSplitter;
  private firstMisfit: { cells: number; line: number } | undefined;
  private anyFits = false;
  private inLastLine = false;

  constructor(
    private readonly head: LogHead,
    private readonly sink: LogSink,
    { separator, header, preview }: CsvLayout,
    readerFor: (firstRows: Row[]) => RowReader,
  ) {
    this.setHeader(header.cells, header.line);
    this.numbers = new CsvNumbers(head.file, separator);
    const fitting = preview.filter(({ cells }) => fitsHeader(cells, this.names) && !SUMMARY_LABEL.test(cells[0]));
    for (const { cells, line } of fitting) this.learnFrom(cells, line);
    const firstRows = fitting.map(({ cells, line }) => this.rowOf(cells, line));
    this.steps = readerFor(firstRows);
    this.rows = new RowSplitter(separator, sink, (cells, line) => this.read(cells, line));
    this.lines = new LineSplitter(head.bytes, sink, (text, line) => {
      if (line > header.line) this.rows.add(text, line);
    });
  }

  push(bytes: Uint8Array): void {
    this.lines.push(bytes);
  }

  pause(): void {}

  end(): boolean {
    this.inLastLine = this.lines.tail !== '';
    this.lines.flush();
    const quoteWasOpen = this.rows.flush();
    if (this.firstMisfit && !this.anyFits && !this.inLastLine) {
      throw inputError(
        `${this.head.file}:${this.firstMisfit.line}`,
        `this row has ${this.firstMisfit.cells} cells, but the header has ${this.names.length}`,
        'If its numbers have decimal commas, save the file with semicolons or with decimal points',
      );
    }
    // In a table of step, metric and value with no other numbers, the value column is the reason for finding nothing.
    const value = this.names.some(namesMetric) && this.names.find((name) => VALUE_COLUMN.test(plainName(name)));
    if (value && this.anyFits && [...this.numericNames].every(isCounter)) throw emptyValueColumn(this.head.file, value);
    return this.steps.end() || quoteWasOpen || this.inLastLine;
  }

  private setHeader(cells: string[], line: number): void {
    const names = cells.map(plainText);
    const seen = new Set<string>();
    for (const name of names) {
      if (name !== '' && seen.has(name))
        throw inputError(
          `${this.head.file}:${line}`,
          `two columns are called "${name}"`,
          'Rename or remove one of them',
        );
      seen.add(name);
    }
    this.names = names;
  }

  private learnFrom(cells: string[], line: number): void {
    for (const [index, name] of this.names.entries())
      if (name !== '' && !namesSampleText(name)) this.numbers.learnFrom(cells[index], line);
  }

  private rowOf(cells: string[], line: number): Row {
    const row: Row = { values: new Map(), texts: undefined, line };
    for (let index = 0; index < this.names.length; index++) {
      const [name, cell] = [this.names[index], cells[index]];
      if (name === '' || cell === '') continue;
      const value = this.numbers.read(cell, line) ?? stepInFraction(name, cell);
      if (value !== undefined) row.values.set(name, value);
      else if (!MISSING.test(cell)) (row.texts ??= new Map()).set(name, cell);
    }
    if (this.numericNames.size < this.names.length) for (const name of row.values.keys()) this.numericNames.add(name);
    return row;
  }

  /** On an unfinished last line, a step of 36 that follows 368 is more likely cut short than a restart. */
  private isCutShort({ values }: Row): boolean {
    const key = bestCounter(values.keys());
    return key !== undefined && key === this.names.at(-1) && isStep(key) && Number(values.get(key)) < this.steps.step;
  }

  private read(cells: string[], line: number): void {
    if (isBlank(cells) || /^(#(\s|$)|```)/.test(cells[0])) return;
    // A resumed run, or a file joined to this one, brings a header of its own.
    if (!/^[\d-]/.test(cells[0]) && cells.some((cell) => this.names.includes(cell) && cell !== '') && isHeader(cells))
      return this.setHeader(cells, line);
    if (SUMMARY_LABEL.test(cells[0])) return this.sink.skipped('row of totals', line);
    if (!fitsHeader(cells, this.names)) {
      this.firstMisfit ??= { cells: cells.length, line };
      return this.sink.skipped('row with more or fewer cells than the header', line);
    }
    this.anyFits = true;
    if (!this.numbers.knowsMark) this.learnFrom(cells, line);
    const row = this.rowOf(cells, line);
    if (this.inLastLine && this.isCutShort(row)) return this.sink.skipped('half-written last line', line);
    for (const [name, text] of row.texts ?? [])
      if (this.numericNames.has(name) || ADORNED_NUMBER.test(text))
        this.sink.skipped('cell that is not a number', line);
    this.steps.add(row);
  }
}

/** Stable-Baselines3's progress.csv, Lightning's metrics.csv, and what pandas or a spreadsheet saves. */
export const CSV: LogFormat = {
  name: 'CSV or TSV',
  exactness: 'float64',
  recognises: (head) => layoutOf(head) !== undefined,
  open(head, sink) {
    const layout = layoutOf(head);
    if (!layout) throw inputError(head.file, 'this file has no header with a step column', 'Add a column called step');
    return new CsvReader(head, sink, layout, (firstRows) => new RowSteps(head.file, sink, firstRows));
  },
};
