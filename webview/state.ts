import { DEFAULT_OPTIONS, type CompareOptions } from '../src/metrics/compare/options';
import type { Sort } from '../src/metrics/table/view';
import type { FromView, Tab } from '../src/protocol/page';
import type { ResultKind } from '../src/results/result';
import { DEFAULT_SELECTION, type ResultSelection } from '../src/results/view';
import { DEFAULT_CHARTS, type ChartsState } from './compare/chartsState';
import { DEFAULT_ROLLOUTS, type RolloutsState } from './compare/rolloutsState';
import { DEFAULT_OVERVIEW, type OverviewState } from './overview/overviewState';
import type { KlTabName } from './results/kl/klState';

export interface TableState {
  branch: number | null;
  sort: Sort;
  rowFilter: string;
  columnFilter: string;
  /** True while the table keeps its last row on screen. */
  following: boolean;
  firstRow: number;
  firstColumn: number;
  selectedKey: string | null;
  showChart: boolean;
}

/** The state that survives hiding the tab or reloading the window. */
export interface ViewState {
  run?: string;
  runs?: string[];
  /** The id of the saved comparison that the page shows. */
  comparison?: string;
  tab: Tab;
  /** The setup that each kind of result shows. Without one, it shows the run's default. */
  setups: Partial<Record<ResultKind, string | null>>;
  selection: Omit<ResultSelection, 'setup'>;
  /** The key or path of the checkpoint whose details are shown; the last one if null. */
  checkpoint: string | null;
  pane: KlTabName;
  /** Indices of the set and the sample being read; the highest sample if null. */
  tokens: { set: number; sample: number | null };
  logScale: boolean;
  showsMoreOptions: boolean;
  table: TableState;
  options: CompareOptions;
  charts: ChartsState;
  rollouts: RolloutsState;
  overview: OverviewState;
}

const DEFAULT_TABLE: TableState = {
  branch: null,
  sort: { key: null, descending: false },
  rowFilter: '',
  columnFilter: '',
  following: true,
  firstRow: 0,
  firstColumn: 0,
  selectedKey: null,
  showChart: true,
};

const SAVE_AFTER_MS = 150;

/** Earlier versions saved KL's setup in `selection`, and one more setup for both other kinds. */
type SavedState = Partial<ViewState> & { selection?: Partial<ResultSelection>; evaluationSetup?: string | null };

const host = acquireVsCodeApi<SavedState>();
const kept = (): SavedState => JSON.parse(decodeURIComponent(document.body.dataset.kept ?? '{}')) as SavedState;
const { selection, evaluationSetup, ...saved } = host.getState() ?? kept();
const { setup: klSetup, measure, per } = { ...DEFAULT_SELECTION, ...selection };

export const state: ViewState = {
  tab: 'kl',
  setups: { kl: klSetup, reward: evaluationSetup, diffusion: evaluationSetup },
  selection: { measure, per },
  checkpoint: null,
  pane: 'Overview',
  tokens: { set: 0, sample: null },
  logScale: false,
  showsMoreOptions: false,
  ...saved,
  // A state that an earlier version saved may lack newer fields.
  table: { ...DEFAULT_TABLE, ...saved.table },
  overview: { ...DEFAULT_OVERVIEW, ...saved.overview },
  options: { ...DEFAULT_OPTIONS, ...saved.options },
  charts: { ...DEFAULT_CHARTS, ...saved.charts },
  rollouts: { ...DEFAULT_ROLLOUTS, ...saved.rollouts },
};

/**
 * The choices that outlast the tab. A scroll position, a zoom or a ticked run would be out of date by then, and a
 * run's page goes back to the run's default setup.
 */
function lastingChoices(): SavedState {
  const { run, tab, selection, logScale, table, options, charts, overview } = state;
  const following = table.sort.key === null && !table.sort.descending;
  return {
    ...{ tab, selection, logScale },
    table: { ...table, branch: null, firstRow: 0, firstColumn: 0, following },
    options: run === undefined ? options : { ...options, setup: null },
    charts: { ...charts, range: null, revealed: null },
    overview: { ...overview, ticked: [] },
  };
}

let lastKept = JSON.stringify(lastingChoices());

export function remember(change: Partial<ViewState>): void {
  host.setState(Object.assign(state, change));
  const view = lastingChoices();
  if (JSON.stringify(view) !== lastKept) send({ type: 'keep', view });
  lastKept = JSON.stringify(view);
}

export function rememberTable(change: Partial<TableState>): void {
  remember({ table: { ...state.table, ...change } });
}

let saving: number | undefined;

/** The save is delayed, since a drag changes the state on every frame and each save is a message to the editor. */
export function rememberCharts(change: Partial<ChartsState>): void {
  if (Object.keys(change).length === 0) return;
  state.charts = { ...state.charts, ...change };
  clearTimeout(saving);
  saving = setTimeout(() => remember({}), SAVE_AFTER_MS);
}

export function toggled(list: string[], item: string): string[] {
  return list.includes(item) ? list.filter((each) => each !== item) : [...list, item];
}

export function send(message: FromView): void {
  host.postMessage(message);
}
