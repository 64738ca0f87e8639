// A table of step, metric and value that holds the scores of checkpoints.
import { inputError } from '../../../base/errors';
import type { LogFormat, LogHead, LogSink } from '../../reader';
import { CsvReader, emptyValueColumn, VALUE_COLUMN, type RowReader } from '../csv';
import { layoutOf } from '../csv/layout';
import { namesMetric, namesSampleText, type Row } from '../row';
import { bestCounter, isStepOrIteration, plainName } from '../stepNames';

const STANDARD_ERROR = /^(std_?err(or)?|standard_error|sem?)$/;
const MODEL = /^(checkpoint|ckpt|model)(_(path|dir|name))?$/;
const RUN = /^(run|experiment)(_name)?$/;
const BEFORE_METRIC = /^(task|benchmark|data_?set|data_source|subset|split)(_name)?$/;
const SHOTS = /^(n_?shots?|shots|num_fewshot)$/;
const DIRECTIONS = new Map<string, 'higher' | 'lower'>([
  ['true', 'higher'],
  ['1', 'higher'],
  ['false', 'lower'],
  ['0', 'lower'],
]);

interface Columns {
  step: string;
  metric: string;
  value: string;
  named: (pattern: RegExp) => string[];
}

function columnsOf(header: string[]): Columns | undefined {
  const named = (pattern: RegExp): string[] => header.filter((name) => pattern.test(plainName(name)));
  const step = bestCounter(header.filter(isStepOrIteration));
  const metric = named(/^metric(_name)?$/).at(0) ?? header.find(namesMetric);
  const value = named(VALUE_COLUMN).at(0);
  return step && metric && value && !header.some(namesSampleText) ? { step, metric, value, named } : undefined;
}

/** The metrics in the first rows of a table of step, metric and value. Undefined for any other file. */
export function metricsOfLongTable(head: LogHead): string[] | undefined {
  const { header, preview = [] } = layoutOf(head) ?? {};
  const columns = header && columnsOf(header.cells);
  return columns && [...new Set(preview.flatMap(({ cells }) => cells[header.cells.indexOf(columns.metric)] ?? []))];
}

function scoreRows(file: string, { named, ...columns }: Columns, sink: LogSink): RowReader {
  let [hasRows, hasValues] = [false, false];
  const add = ({ values, texts, line }: Row): void => {
    const textIn = (name: string): string[] => [texts?.get(name) ?? values.get(name)?.toString() ?? []].flat();
    const textsOf = (pattern: RegExp): string[] => named(pattern).flatMap(textIn);
    const [step, value, [metric]] = [values.get(columns.step), values.get(columns.value), textIn(columns.metric)];
    if (step === undefined || !Number.isSafeInteger(step) || step < 0) return sink.skipped('row without a step', line);
    if (metric === undefined) return sink.skipped('row without a metric', line);
    hasRows = true;
    if (value === undefined) return;
    hasValues = true;
    const shots = textsOf(SHOTS).flatMap((count) => (count === '0' ? [] : `${count}-shot`));
    const filters = textsOf(/^filter$/).filter((filter) => filter !== 'none');
    const score = {
      name: [...textsOf(BEFORE_METRIC), metric, ...filters, ...shots].join('/'),
      value,
      standardError: values.get(named(STANDARD_ERROR)[0]),
      better: DIRECTIONS.get(textsOf(/^higher_is_better$/)[0]?.toLowerCase()),
    };
    sink.evaluated?.({ step, model: textsOf(MODEL).at(0), run: textsOf(RUN).at(0), scores: [score] });
  };
  const end = (): boolean => {
    if (hasRows && !hasValues) throw emptyValueColumn(file, columns.value);
    return false;
  };
  return { step: -Infinity, add, end };
}

/** A training log may have the same shape, so a file is read in this way only when its run says that it holds scores. */
export const SCORE_TABLE: LogFormat = {
  name: 'a CSV of step, metric and value',
  exactness: 'float64',
  rewritten: true,
  holdsScores: true,
  recognises: (head) => metricsOfLongTable(head) !== undefined,
  open(head, sink) {
    const layout = layoutOf(head);
    const columns = layout && columnsOf(layout.header.cells);
    if (!columns)
      throw inputError(
        head.file,
        'this file does not have the header of a score table',
        'Name its columns step, metric and value',
      );
    return new CsvReader(head, sink, layout, () => scoreRows(head.file, columns, sink));
  },
};
