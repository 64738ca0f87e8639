/** The answer's tables as text, for the page, the terminal and every export. */
import { columnFormat } from '../../base/columnFormat';
import { capitalized, formatNumber } from '../../base/format';
import { unitLabel } from '../../results/kl/labels';
import { checkpointName, isSame, klName, scoreTitle } from '../compare/tradeOffText';
import type { Checkpoint, Estimate, OverRuns, RunDifference, TradeOff } from '../compare/tradeOffView';
import { allRanked, isClose } from './ranking';

export interface Cell {
  text: string;
  /** An interval or a standard deviation, which is shown more quietly. */
  spread?: string;
  /** The number before it was rounded for its column. */
  value?: number;
}

export interface Row {
  cells: Cell[];
  run?: number;
  checkpoint?: Checkpoint;
  emphasis?: 'strong' | 'quiet';
}

export interface Table {
  title: string;
  caption: string;
  columns: { title: string; isText: boolean }[];
  rows: Row[];
}

/** A column with no cells is left out. */
type Column = { title: string; isText: boolean; cells: (Cell | null)[] };

const texts = (title: string, values: string[]): Column => ({
  title,
  isText: true,
  cells: values.map((text) => (text === '' ? null : { text })),
});

function numbers(title: string, values: (Estimate | OverRuns | null)[], isSigned = false): Column {
  const plain = columnFormat(values.flatMap((value) => value?.mean ?? []));
  const format = (value: number): string => (isSigned && value > 0 ? '+' : '') + plain(value).replace(/^-/, '−');
  const spreadOf = (value: Estimate | OverRuns): string | null =>
    'std' in value
      ? value.std === null
        ? null
        : `± ${plain(value.std)}`
      : value.interval && `[${format(value.interval.low)}, ${format(value.interval.high)}]`;
  const cells = values.map(
    (value) => value && { text: format(value.mean), value: value.mean, spread: spreadOf(value) ?? undefined },
  );
  return { title, isText: false, cells };
}

function tableOf(title: string, caption: string, all: Column[], rows: Omit<Row, 'cells'>[]): Table {
  const columns = all.filter(({ cells }) => cells.some(Boolean));
  return {
    title,
    caption,
    columns: columns.map(({ title, isText }) => ({ title, isText })),
    rows: rows.map((row, at) => ({
      ...row,
      cells: columns.map(({ cells, isText }) => cells[at] ?? { text: isText ? '' : '–' }),
    })),
  };
}

/** For a table whose first row is its header. */
export function tableOfCells(
  title: string,
  caption: string,
  [header, ...rows]: string[][],
  textColumns = Infinity,
): Table {
  return {
    ...{ title, caption, columns: header.map((each, at) => ({ title: each, isText: at < textColumns })) },
    rows: rows.map((row) => ({ cells: row.map((text) => ({ text })) })),
  };
}

export const cellText = ({ text, spread }: Cell): string => (spread ? `${text} ${spread}` : text);

export function scoreOf({ score, scoreInterval }: Checkpoint): Estimate | null {
  return score === null ? null : { mean: score, interval: scoreInterval };
}

export function ratioOf({ ratio }: Checkpoint): Estimate | null {
  return ratio && ratio.value !== null ? { mean: ratio.value, interval: ratio.interval } : null;
}

const klTitles = (tradeOff: TradeOff): string[] =>
  (['on-task', 'off-task'] as const).map((role) => capitalized(klName(tradeOff, role)));

function remarkOn(checkpoint: Checkpoint, { keep }: TradeOff): string {
  const { exists, withinBudget, kl, isOnFrontier, truncated, ratio, onTask, offTask } = checkpoint;
  return [
    isSame(checkpoint, keep) && 'best',
    !exists && 'deleted',
    !withinBudget && (kl === null ? 'no KL' : 'over budget'),
    isClose(checkpoint) && 'close to the best',
    isOnFrontier && 'on the frontier',
    truncated,
    onTask && offTask && ratio?.value === null && `no ratio, since ${ratio.reason}`,
  ]
    .filter(Boolean)
    .join(', ');
}

export function checkpointsTable(tradeOff: TradeOff, names: string[]): Table {
  const all = allRanked(tradeOff);
  const [onTitle, offTitle] = klTitles(tradeOff);
  const logged = all.map(({ run, kl }) =>
    kl !== null && tradeOff.runs[run].source === 'logged' ? { mean: kl, interval: null } : null,
  );
  const columns = [
    texts(
      'Checkpoint',
      all.map((each) => checkpointName(each, names)),
    ),
    numbers(scoreTitle(tradeOff.score), all.map(scoreOf)),
    numbers(
      onTitle,
      all.map(({ onTask }) => onTask),
    ),
    numbers(
      offTitle,
      all.map(({ offTask }) => offTask),
    ),
    numbers('Off ÷ on', all.map(ratioOf)),
    numbers('Logged KL', logged),
    texts(
      'Remarks',
      all.map((each) => remarkOn(each, tradeOff)),
    ),
  ];
  const hasIntervals = columns.some(({ cells }) => cells.some((cell) => cell?.spread));
  return tableOf(
    'Checkpoints',
    `Checkpoints are sorted from best to worst. KL is in ${unitLabel(tradeOff.per)}${hasIntervals ? ', and 95% intervals are in brackets' : ''}.`,
    columns,
    all.map((checkpoint) => ({
      run: checkpoint.run,
      checkpoint,
      emphasis: isSame(checkpoint, tradeOff.keep)
        ? 'strong'
        : checkpoint.withinBudget && checkpoint.exists
          ? undefined
          : 'quiet',
    })),
  );
}

/** Each run, or each group of seeds, at its last checkpoint with a saved result. */
export function runsTable(tradeOff: TradeOff): Table {
  const all = allRanked(tradeOff);
  const groups = tradeOff.groups.flatMap(({ label, runs, steps }) => {
    const last = steps.at(-1);
    const alone = runs.length > 1 ? undefined : all.find(({ run, step }) => run === runs[0] && step === last?.step);
    const figures = alone ? { ...alone, ratio: ratioOf(alone), score: scoreOf(alone) } : last;
    const count = last?.onTask?.n ?? last?.offTask?.n;
    const name =
      runs.length > 1 ? `${label} (${count === runs.length ? '' : `${count} of `}${runs.length} runs)` : label;
    return figures ? [{ ...figures, name, run: runs[0] }] : [];
  });
  const [onTitle, offTitle] = klTitles(tradeOff);
  const pooled = tradeOff.groups.some(({ runs }) => runs.length > 1)
    ? ' A group shows the mean ± standard deviation of its runs, at the last step that they all share.'
    : '';
  return tableOf(
    'Runs',
    `Each run at its last scored checkpoint, with KL in ${unitLabel(tradeOff.per)}.${pooled}`,
    [
      texts(
        'Run',
        groups.map(({ name }) => name),
      ),
      numbers(
        'Step',
        groups.map(({ step }) => ({ mean: step, interval: null })),
      ),
      numbers(
        scoreTitle(tradeOff.score),
        groups.map(({ score }) => score),
      ),
      numbers(
        onTitle,
        groups.map(({ onTask }) => onTask),
      ),
      numbers(
        offTitle,
        groups.map(({ offTask }) => offTask),
      ),
      numbers(
        'Off ÷ on',
        groups.map(({ ratio }) => ratio),
      ),
    ],
    groups.map(({ run }) => ({ run })),
  );
}

export function differencesTable(tradeOff: TradeOff, names: string[], which: 'main' | 'all'): Table {
  const shown = (tradeOff.differences ?? []).filter(({ isMain }) => isMain || which === 'all');
  const [onTitle, offTitle] = klTitles(tradeOff);
  const matched = ({ match, level }: RunDifference): string =>
    match === 'step'
      ? `step ${level}`
      : `${match === 'onTask' ? klName(tradeOff, 'on-task') : tradeOff.score.label} ${formatNumber(level)}`;
  const how = ({ runSteps, baselineSteps, isAtEdge }: RunDifference): string =>
    `${runSteps.join('–')} vs ${baselineSteps.join('–')}${isAtEdge ? ', near the end of the range' : ''}`;
  return tableOf(
    which === 'main' ? 'Differences' : 'Every match',
    `Each run minus ${names[shown.at(0)?.baseline ?? 0]}, with paired 95% intervals. KL is in ${unitLabel(tradeOff.per)}. A range of steps means that the value is interpolated between two checkpoints.${shown.some(({ isAtEdge }) => isAtEdge) ? ' A match near the end of a run’s range has no interval.' : ''}`,
    [
      texts(
        'Run',
        shown.map(({ run }) => names[run]),
      ),
      texts('Matched on', shown.map(matched)),
      numbers(
        offTitle,
        shown.map(({ offTask }) => offTask),
        true,
      ),
      numbers(
        onTitle,
        shown.map(({ onTask }) => onTask),
        true,
      ),
      numbers(
        scoreTitle(tradeOff.score),
        shown.map(({ score }) => score),
        true,
      ),
      texts('Steps', shown.map(how)),
    ],
    shown.map(({ run }) => ({ run })),
  );
}
