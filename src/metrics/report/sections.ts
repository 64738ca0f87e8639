/** A report in reading order: the answer, the evidence, and then how it was measured. */
import { countOf } from '../../base/format';
import { transposed } from '../../base/lists';
import type { Plot } from '../choice/plots';
import { allRanked } from '../choice/ranking';
import { checkpointsTable, differencesTable, runsTable, tableOfCells, type Table } from '../choice/tables';
import { alertLine, byRuns, problemsOf } from '../compare/report';
import { bestLine, checkpointName, DIFFERENCES_METHOD, forgettingLines, reasonsOf } from '../compare/tradeOffText';
import type { Commands, Report } from './report';
import type { Example } from './savedFacts';

const MOST_SETTINGS = 40;
/** With more runs than this, the settings' table has a row for each run, and only this many settings. */
const MOST_COLUMNS = 6;

export type Block =
  | { kind: 'text' | 'note' | 'caution' | 'command'; text: string }
  | { kind: 'list'; items: string[] }
  /** A folded table is detail, which only the HTML has. */
  | { kind: 'table'; table: Table; isFolded: boolean }
  | { kind: 'plots'; plots: Plot[] }
  | { kind: 'terms'; terms: [term: string, detail: string][] }
  | { kind: 'examples'; examples: Example[] };

export interface Section {
  title: string;
  blocks: Block[];
}

const each = (kind: 'text' | 'note' | 'caution' | 'command', texts: string[]): Block[] =>
  texts.map((text) => ({ kind, text }));
const list = (items: string[]): Block[] => (items.length > 0 ? [{ kind: 'list', items }] : []);
const table = (shown: Table, isFolded = false): Block[] =>
  shown.rows.length > 0 ? [{ kind: 'table', table: shown, isFolded }] : [];

export const namesIn = ({ view }: Report): string[] => view.runs.map(({ name }) => name);

export function titleOf(report: Report): string {
  const names = namesIn(report);
  return names.length > 3 ? countOf(names.length, 'run') : new Intl.ListFormat('en-GB').format(names);
}

/** Names and paths differ between any two runs, and say nothing of the experiment. */
function settingsTable(report: Report): Table {
  const names = namesIn(report);
  const kinds = names.length > 1 ? ['main', 'conflicting'] : ['main'];
  const differing = report.view.config.rows.filter(({ kind }) => kinds.includes(kind));
  const isTurned = names.length > MOST_COLUMNS;
  const shown = differing.slice(0, isTurned ? MOST_COLUMNS : MOST_SETTINGS);
  const cells = [
    [isTurned ? 'Run' : 'Setting', ...names],
    ...shown.map(({ label, values }) => [label, ...values.map((value) => value ?? '–')]),
  ];
  const more = differing.length - shown.length;
  return tableOfCells(
    names.length > 1 ? 'Settings that differ' : 'Main settings',
    more > 0 ? `The table leaves out ${more} more.` : '',
    isTurned && shown.length > 0 ? transposed(cells) : cells,
  );
}

function missingKl({ tradeOff }: Report, { compute }: Commands): Block[] {
  if (compute.length === 0) return [];
  const all = allRanked(tradeOff);
  const missing = all.filter(({ result }) => !result).length;
  const text =
    missing === all.length
      ? 'No checkpoint has a saved KL, so this report uses only the logs. To add exact KL on and off the task, run this with your own sets:'
      : `No KL is saved for ${missing} of the ${all.length} checkpoints. This computes the rest:`;
  return [...each('text', [text]), ...each('command', [compute.join('\n')])];
}

function setupBlocks(report: Report): Block[] {
  const { tradeOff, view, setup } = report;
  const names = namesIn(report);
  const agreed = view.config.agreed.map(({ label, values }) => `${label} ${values.find((value) => value !== null)}`);
  const terms: Report['setup'] = agreed.length > 0 ? [...setup, ['In every run', agreed.join(' · ')]] : setup;
  // The terms say where an exact KL comes from.
  const sources = tradeOff.runs.map(({ source, note }) => (source === 'computed' ? [] : [note]));
  return [
    ...(terms.length > 0 ? [{ kind: 'terms' as const, terms }] : []),
    ...table(settingsTable(report)),
    ...list([
      ...byRuns(names, sources),
      ...view.notes,
      ...tradeOff.notes.slice(tradeOff.cautions.length),
      ...problemsOf(view),
    ]),
  ];
}

function runBlocks(report: Report): Block[] {
  const [{ tradeOff }, names] = [report, namesIn(report)];
  const [main, all] = [differencesTable(tradeOff, names, 'main'), differencesTable(tradeOff, names, 'all')];
  return [
    ...forgettingLines(tradeOff, names).flatMap(([question, ...answers]) => [
      ...each('text', [question]),
      ...list(answers),
    ]),
    ...table(runsTable(tradeOff)),
    ...table(main),
    ...(all.rows.length > main.rows.length ? table(all, true) : []),
    ...each('note', main.rows.length > 0 ? [DIFFERENCES_METHOD] : []),
  ];
}

/** The first section is the answer. */
export function sectionsOf(report: Report, commands: Commands): Section[] {
  const { tradeOff, view, changes } = report;
  const { keep, cautions } = tradeOff;
  const names = namesIn(report);
  const plots = (...ids: string[]): Block[] => {
    const shown = report.plots.filter(({ id }) => ids.includes(id));
    return shown.length > 0 ? [{ kind: 'plots', plots: shown }] : [];
  };
  const alerts = view.runs.flatMap(({ name, alerts }) => alerts.map((alert) => alertLine(name, alert)));
  const alertsByThen = (keep ? view.runs[keep.run].alerts.filter(({ step }) => step <= keep.step) : []).map(
    (alert) => `Its run had raised an alert by that step. ${alertLine(names[Number(keep?.run)], alert)}`,
  );
  const sections: Section[] = [
    {
      title: keep ? `Keep ${checkpointName(keep, names)}` : bestLine(tradeOff, names),
      blocks: [
        ...list(reasonsOf(tradeOff, names)),
        ...each('caution', [...cautions, ...alertsByThen]),
        ...missingKl(report, commands),
      ],
    },
    {
      title: 'Score against KL',
      blocks: [...plots('frontier', 'off-task-on-task'), ...table(checkpointsTable(tradeOff, names))],
    },
    { title: 'Differences between runs', blocks: names.length > 1 ? runBlocks(report) : [] },
    {
      title: 'What changed',
      blocks: changes ? [...table(changes.table), { kind: 'examples', examples: changes.examples }] : [],
    },
    { title: 'Training', blocks: [...plots('score', 'reward', 'on-task', 'off-task'), ...list(alerts)] },
    { title: 'Setup', blocks: setupBlocks(report) },
    { title: 'To reproduce this report', blocks: each('command', [commands.repeat]) },
  ];
  return sections.filter(({ blocks }, at) => at === 0 || blocks.length > 0);
}

export function tablesIn(sections: Section[]): Table[] {
  return sections.flatMap(({ blocks }) =>
    blocks.flatMap((block) => (block.kind === 'table' && !block.isFolded ? block.table : [])),
  );
}
