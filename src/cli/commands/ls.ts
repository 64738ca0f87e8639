import type { Command } from 'commander';
import { delimiter, relative, resolve } from 'node:path';
import { csvLine } from '../../base/csv';
import { inputError } from '../../base/errors';
import { countOf } from '../../base/format';
import { toJson } from '../../base/json';
import { transposed } from '../../base/lists';
import { stepInName } from '../../checkpoints/layout';
import { isFolder } from '../../files/read';
import { setupChoices } from '../../metrics/compare/chooseSetup';
import { distinctNames } from '../../metrics/compare/runNames';
import { FIXED_COLUMNS, settingColumns, textsOf } from '../../metrics/overview/columns';
import { overviewOf, type ListedRun } from '../../metrics/overview/overview';
import type { OverviewRow, RunsOverview } from '../../metrics/overview/view';
import { coarseStatus, DEFAULT_STALLED_AFTER_MS } from '../../metrics/runStatus';
import type { ShownSource } from '../../metrics/table/view';
import { logsOf, type Assembly } from '../../runs/assembly/assembly';
import { shownSources } from '../../runs/assembly/shownSources';
import { findRuns, isListed } from '../../runs/discovery/findRuns';
import { groupsOf } from '../../runs/live/runGroups';
import { TrackedRun } from '../../runs/live/trackedRun';
import { requireSetup } from '../../store/setups';
import { choice, collect } from '../flags/parsers';
import { printResult, warn } from '../output/terminal';
import { alignColumns, FORMATS, printable, type Format } from '../output/text';

interface Flags {
  sources?: boolean;
  pattern?: string[];
  search?: string;
  sort?: string;
  descending?: boolean;
  setup?: string;
  format: Format;
}

/** The files that a run consists of, which only the terminal lists. */
interface Files {
  checkpoints: string[];
  logs: string[];
  sources: ShownSource[];
}

type Listing = Omit<RunsOverview, 'rows'> & { rows: (OverviewRow & Files)[] };

const MOST_SETTINGS_IN_TABLE = 6;
const LONGEST_CELL = 40;

async function listRuns(folders: string[], patterns: string[], signal: AbortSignal): Promise<(ListedRun & Files)[]> {
  const { runs, assemblies, cutShort } = await findRuns(folders);
  if (cutShort) warn('There are too many folders to search them all. Specify the folder that contains your runs.');
  const read: { assembly: Assembly; run: ListedRun & Files }[] = [];
  for (const found of runs) {
    const tracked = new TrackedRun(found.path, { patterns, stalledAfterMs: DEFAULT_STALLED_AFTER_MS });
    const assembly = (tracked.assembly = assemblies.get(found.path));
    await tracked.refresh(() => signal.throwIfAborted(), true);
    signal.throwIfAborted();
    if (!assembly || !isListed(found, tracked.summary)) continue;
    const files = { checkpoints: tracked.summary.checkpoints, logs: logsOf(assembly), sources: shownSources(assembly) };
    read.push({ assembly, run: { ...tracked.listed({ name: '', group: null, label: '' }), ...files } });
  }
  const listed = read.map(({ assembly }) => assembly);
  const [names, groups] = [distinctNames(listed), groupsOf(listed, folders)];
  return read
    .map(({ run }, index) => ({ ...run, name: names[index], ...groups[index] }))
    .sort((first, second) => (first.path < second.path ? -1 : 1));
}

function listingOf(runs: (ListedRun & Files)[], { search = '', sort, descending = false, ...flags }: Flags): Listing {
  const saved = runs.flatMap(({ computedKl }) => computedKl);
  // Two runs' setups may have one name, and the table tells those apart by their keys.
  const listed = setupChoices([saved]).find(({ name }) => name === flags.setup);
  const setup = flags.setup === undefined ? null : (listed?.id ?? requireSetup('ls', saved, flags.setup).setup);
  const query = { search, sortBy: sort ?? null, descending, setup };
  const overview = overviewOf(runs, query, flags.format === 'table' ? MOST_SETTINGS_IN_TABLE : Infinity);
  if (sort !== undefined && !overview.isSorted)
    throw inputError(
      '--sort',
      `no column or setting is called "${sort}"`,
      `Use the name of a setting, or one of ${FIXED_COLUMNS.map(({ id }) => id).join(', ')}`,
    );
  const byPath = new Map(runs.map((run) => [run.path, run]));
  return { ...overview, rows: overview.rows.map((row) => ({ ...(byPath.get(row.path) as Files), ...row })) };
}

const stepsOf = ({ checkpoints }: Files): number[] => checkpoints.flatMap((path) => stepInName(path) ?? []);
const dateOf = ({ updatedAt }: OverviewRow): string | null => (updatedAt ? new Date(updatedAt).toISOString() : null);

function asJson({ rows, settings, setup }: Listing): string {
  const runs = rows.map((run) => ({
    path: run.path,
    name: run.name,
    state: run.state && coarseStatus(run.state),
    stateDetail: run.state,
    step: run.step,
    reward: run.reward?.value ?? null,
    rewardKey: run.reward?.key ?? null,
    checkpoints: stepsOf(run),
    logs: run.logs,
    sources: run.sources.filter(({ action }) => action !== 'attach').map(({ path, reason }) => ({ path, reason })),
    group: run.group,
    evalScore: run.evalScore?.value ?? null,
    evalScoreKey: run.evalScore?.key ?? null,
    kl: run.kl && { step: run.kl.step, onTask: run.kl.onTask, offTask: run.kl.offTask },
    alerts: run.alerts,
    updated: dateOf(run),
    tags: run.tags,
    note: run.note,
    settings: Object.fromEntries(
      settings.flatMap(({ key }, index) => (run.settings[index] === null ? [] : [[key, run.settings[index]]])),
    ),
  }));
  return toJson({ runs, setup: setup && { id: setup.id, name: setup.name, unit: setup.unit } }, 2);
}

function asCsv({ rows, settings, setup }: Listing): string {
  const header = [
    ...['path', 'name', 'state', 'step', 'reward', 'checkpoints', 'logs', 'stateDetail'],
    ...['group', 'evalScore', 'onTaskKl', 'offTaskKl', 'klStep', 'setup', 'alerts', 'updated', 'tags', 'note'],
    ...settingColumns(settings).map(({ id }) => id),
  ];
  const lines = rows.map((run) => [
    ...[run.path, run.name, run.state && coarseStatus(run.state), run.step, run.reward?.value],
    ...[stepsOf(run).join(' '), run.logs.join(delimiter), run.state, run.group, run.evalScore?.value],
    ...[run.kl?.onTask, run.kl?.offTask, run.kl?.step, run.kl && setup?.name],
    ...[run.alerts.map(({ kind }) => kind).join(' '), dateOf(run), run.tags.join(', '), run.note],
    ...run.settings,
  ]);
  return [header, ...lines].map(csvLine).join('\n');
}

/** Terminal headings start in lower case, unless the first word is an acronym such as KL. */
const asHeading = (title: string): string => title.replace(/^[A-Z](?![A-Z])/, (first) => first.toLowerCase());

function asTable({ rows, total, settings, moreSettings, setup }: Listing, withSources: boolean): string {
  if (rows.length === 0)
    return total === 0 ? 'No runs were found.' : `No run matches the search (${total} found in total).`;
  const cut = (text: string): string => (text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL - 1)}…` : text);
  const [name, , state, step, reward, ...others] = [
    ...FIXED_COLUMNS.map((column) => ({ ...column, title: asHeading(column.title) })),
    ...settingColumns(settings),
  ].map((column) => [column.title, ...textsOf(column, rows)]);
  const columns = [
    name,
    ['path', ...rows.map(({ path }) => relative('', path) || '.')],
    ...[state, step, reward],
    ['checkpoints', ...rows.map(({ checkpoints }) => String(checkpoints.length))],
    ['logs', ...rows.map(({ logs }) => String(logs.length))],
    ...others.filter(([, ...texts]) => texts.some(Boolean)).map(([title, ...texts]) => [title, ...texts.map(cut)]),
  ];
  const table = alignColumns(transposed(columns), 3);
  const notes = [
    ...(setup ? [`The exact KL is in nats per ${setup.unit}, under the setup "${printable(setup.name)}".`] : []),
    ...(moreSettings > 0
      ? [
          `The runs differ in ${countOf(moreSettings, 'more setting')}. Use --format csv or --format json to see them all.`,
        ]
      : []),
  ];
  const sourcesOf = (run: OverviewRow & Files): string => {
    const lines = run.sources.map(({ kind, path, reason }) => ['', kind, relative('', path) || '.', reason]);
    return `${printable(run.name)}:\n${alignColumns(lines, Infinity)}`;
  };
  return [table, notes.join('\n'), ...(withSources ? rows.map(sourcesOf) : [])].filter(Boolean).join('\n\n');
}

async function lsCommand(typed: string[], flags: Flags, signal: AbortSignal): Promise<void> {
  const folders = (typed.length > 0 ? typed : ['.']).map((folder) => resolve(folder));
  for (const folder of folders)
    if (!isFolder(folder)) throw inputError(folder, 'there is no such folder', 'Specify a folder that contains runs');
  const listing = listingOf(await listRuns(folders, flags.pattern ?? [], signal), flags);
  for (const warning of listing.warnings) warn(warning);
  for (const { name, kl } of listing.rows) for (const warning of kl?.warnings ?? []) warn(`${name}: ${warning}`);
  const formats = { json: asJson, csv: asCsv, table: () => asTable(listing, flags.sources ?? false) };
  printResult(formats[flags.format](listing));
}

export function addLsCommand(program: Command, signal: AbortSignal): void {
  program
    .command('ls')
    .description('list runs with their state, scores, exact KL, tags and the settings that differ between them')
    .argument('[folder...]', 'folders to search for runs (default: the current folder)')
    .option(
      '--search <terms>',
      'list only the runs that match these words and conditions, such as "qwen reward > 0.5 tag = best"',
    )
    .option('--sort <column>', 'column or setting to sort by, such as reward or on-task (default: the path)')
    .option('--descending', 'with --sort, list the highest values first')
    .option('--setup <name>', 'show the exact KL computed under this setup')
    .option(
      '--sources',
      "also list each run's sources (logs, configs, checkpoint folders), and why each was assigned to the run",
    )
    .option(
      '--pattern <regex>',
      'regular expression for a custom log line format, as in runlens metrics; repeatable',
      collect,
    )
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action((folders: string[], flags: Flags) => lsCommand(folders, flags, signal));
}
