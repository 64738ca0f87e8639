import { DEFAULT_SELECTION, type FromView, type KlSelection, type Tab } from '../src/protocol/view';

/** What survives a hidden tab or a reload. */
export interface ViewState {
  run?: string;
  tab: Tab;
  selection: KlSelection;
  /** The path of the checkpoint whose details are shown; the last one if null. */
  checkpoint: string | null;
  logScale: boolean;
  showNoise: boolean;
}

const host = acquireVsCodeApi<ViewState>();

export const state: ViewState = {
  tab: 'kl',
  selection: DEFAULT_SELECTION,
  checkpoint: null,
  logScale: false,
  showNoise: false,
  ...host.getState(),
};

export function remember(change: Partial<ViewState>): void {
  host.setState(Object.assign(state, change));
}

export function send(message: FromView): void {
  host.postMessage(message);
}
