// Which of a table's columns the terminal shows.
import { inputError } from '../../base/errors';
import { countOf, shortList } from '../../base/format';
import { groupBy } from '../../base/lists';
import type { MetricRole } from '../../metrics/meaning/roles';
import { matchesGlob } from '../../metrics/table/columnLayout';
import { columnsNamed, loggedKey, rolesOfColumns } from '../../metrics/table/columnNames';
import type { Column, Group } from '../../metrics/table/groups';
import { filterTerms } from '../../metrics/table/rowFilter';
import { NUMBER_WIDTH } from './metrics';

export const COLUMNS_HELP =
  'show only these columns: a comma-separated list of keys, globs, or standard names such as reward and kl';

const NAMES_LISTED = 6;
/** The first column of each of these groups comes before any other. */
const LEADING_GROUPS: Group[] = ['reward', 'kl', 'eval', 'loss', 'entropy', 'length'];
const NEXT_ROLES: MetricRole[] = ['rewardStd', 'gradNorm', 'capped', 'flatGroups', 'valueLoss', 'learningRate'];

/** Output that is piped has no limit, unless COLUMNS sets one. */
export function terminalWidth(): number {
  const wanted = Number(process.env.COLUMNS);
  if (Number.isInteger(wanted) && wanted > 0) return wanted;
  return (process.stdout.isTTY && process.stdout.columns) || Infinity;
}

/** The columns that `--columns` names, in its order, and the names that match none. */
export function pickColumns(columns: Column[], lists: string[]): { picked: Column[]; unknown: string[] } {
  const isKey = (text: string): boolean => columns.some((column) => loggedKey(column) === text);
  const found = lists
    .flatMap((list) => (isKey(list) || filterTerms(list).length === 0 ? [list] : filterTerms(list)))
    .map((name) => ({
      name,
      matches:
        /[*?]/.test(name) && !isKey(name)
          ? columns.filter((column) => matchesGlob(name, loggedKey(column)))
          : columnsNamed(columns, name),
    }));
  return {
    picked: [...new Set(found.flatMap(({ matches }) => matches))],
    unknown: found.filter(({ matches }) => matches.length === 0).map(({ name }) => name),
  };
}

function listOf(columns: Column[]): string {
  return shortList(
    columns.map(({ key }) => key),
    NAMES_LISTED,
  );
}

/** Like `pickColumns`, for logs that will gain no more columns. */
export function requireColumns(columns: Column[], lists: string[]): Column[] {
  const { picked, unknown } = pickColumns(columns, lists);
  if (unknown.length > 0)
    throw inputError('--columns', `no column matches "${unknown[0]}"`, `The columns are ${listOf(columns)}`);
  return picked;
}

/** Sorts the columns into metrics, the most important first. In a comparison, a metric has a column for each run. */
function byImportance(columns: Column[]): Column[][] {
  const all = [...groupBy(columns, ({ key, compared }) => compared?.metric ?? key).values()];
  const roles = rolesOfColumns(columns);
  // The exact KL is there only because it was asked for, and must not displace the logged one.
  const computed = all.filter(([{ meaning }]) => meaning);
  const logged = all.filter(([{ meaning }]) => !meaning);
  const leads = LEADING_GROUPS.map((group) => logged.find(([first]) => first.group === group));
  const next = NEXT_ROLES.map((role) => all.find(([{ key }]) => roles.get(key) === role));
  return [...new Set([leads[0], ...computed, ...leads, ...next, ...all])].filter((metric) => metric !== undefined);
}

/** The most important columns that fit beside the step, in their usual order. The first is kept in any case. */
export function fitColumns(
  columns: Column[],
  width: number,
  titleLength = ({ key }: Column): number => key.length,
): Column[] {
  if (width === Infinity) return columns;
  const kept = new Set<Column>();
  let room = width - NUMBER_WIDTH;
  const widthOf = (column: Column): number => 1 + Math.max(NUMBER_WIDTH, titleLength(column));
  for (const metric of byImportance(columns)) {
    const isFirst = kept.size === 0;
    if (!isFirst && metric.reduce((total, column) => total + widthOf(column), 0) > room) continue;
    for (const column of metric) {
      if (kept.size > 0 && widthOf(column) > room) continue;
      kept.add(column);
      room -= widthOf(column);
    }
  }
  return columns.filter((column) => kept.has(column));
}

/** Undefined if every column is shown. */
export function leftOutNote(columns: Column[], shown: Column[]): string | undefined {
  const kept = new Set(shown.map(({ key }) => key));
  const rest = columns.filter(({ key }) => !kept.has(key));
  if (rest.length === 0) return undefined;
  return (
    `${countOf(rest.length, 'column')} hidden to fit the terminal: ${listOf(rest)}. ` +
    'Pick columns with --columns, or see them all with --format csv.'
  );
}
