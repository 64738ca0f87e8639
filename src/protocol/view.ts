import type { KlSummary } from '../metrics/klSummary';
import { isObject } from './json';
import type { CheckpointResult, Measure, Per } from './results';
import type { ColumnChoices, ColumnGlobs, TableOverview, TableWindow, WindowRequest } from './table';

export interface KlSelection {
  /** Null for the most recently computed. */
  setup: string | null;
  measure: Measure;
  per: Per;
}

export const DEFAULT_SELECTION: KlSelection = { setup: null, measure: 'kl', per: 'token' };

export type CheckpointView = Omit<CheckpointResult, 'sets'> & { summary: KlSummary };

export interface KlView {
  selection: KlSelection;
  setups: { id: string; label: string }[];
  /** Of the selected setup, in step order. */
  checkpoints: CheckpointView[];
  problems: string[];
}

export type Tab = 'kl' | 'metrics';

export type ToView =
  | { type: 'run'; path: string; name: string; isFolder: boolean; globs: ColumnGlobs; choices: ColumnChoices }
  | { type: 'kl'; view: KlView }
  | { type: 'overview'; overview: TableOverview }
  /** Null if the log reader failed; the next overview is the time to ask again. */
  | { type: 'window'; window: TableWindow | null }
  | { type: 'show'; tab: Tab };

export type FromView =
  | { type: 'ready'; selection: KlSelection }
  | { type: 'select'; selection: KlSelection }
  | { type: 'compute' }
  | { type: 'window'; request: WindowRequest }
  | { type: 'columns'; choices: ColumnChoices }
  | { type: 'openRow'; branch: number | null; step: number }
  | { type: 'openCrash' }
  | { type: 'export'; branch: number | null };

const NON_FINITE = '$nonFinite';

/** VS Code sends messages as JSON, which would turn NaN and Infinity into null. */
export function encodeForView(message: ToView): string {
  return JSON.stringify(message, (_key, value: unknown) =>
    typeof value === 'number' && !Number.isFinite(value) ? { [NON_FINITE]: String(value) } : value,
  );
}

export function decodeInView(text: string): ToView {
  return JSON.parse(text, (_key, value: unknown) =>
    isObject(value) && typeof value[NON_FINITE] === 'string' ? Number(value[NON_FINITE]) : value,
  ) as ToView;
}
