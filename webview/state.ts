import type { Sort } from '../src/protocol/table';
import { DEFAULT_SELECTION, type FromView, type KlSelection, type Tab } from '../src/protocol/view';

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

/** What survives a hidden tab or a reload. */
export interface ViewState {
  run?: string;
  tab: Tab;
  selection: KlSelection;
  /** The path of the checkpoint whose details are shown; the last one if null. */
  checkpoint: string | null;
  logScale: boolean;
  table: TableState;
}

const host = acquireVsCodeApi<ViewState>();

export const state: ViewState = {
  tab: 'kl',
  selection: DEFAULT_SELECTION,
  checkpoint: null,
  logScale: false,
  table: {
    branch: null,
    sort: { key: null, descending: false },
    rowFilter: '',
    columnFilter: '',
    following: true,
    firstRow: 0,
    firstColumn: 0,
    selectedKey: null,
    showChart: true,
  },
  ...host.getState(),
};

export function remember(change: Partial<ViewState>): void {
  host.setState(Object.assign(state, change));
}

export function rememberTable(change: Partial<TableState>): void {
  remember({ table: { ...state.table, ...change } });
}

export function send(message: FromView): void {
  host.postMessage(message);
}
