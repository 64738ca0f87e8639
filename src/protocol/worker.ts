import type { Alert } from '../metrics/alerts/alert';
import type { LastValue, NotesChange, OverviewRow, RunNotes } from '../metrics/overview/view';
import type { RunState } from '../metrics/runStatus';
import type { Origin } from '../metrics/table/table';
import type { TableOverview } from '../metrics/table/view';
import type { ResultKind, TrainingCurve } from '../results/result';
import type { ExportQuestions } from './compare';
import type { PageQuestions } from './page';
import type { Question, Reply } from './requests';

/** The worker's whole configuration. It is always sent in full, so a restarted worker needs nothing else. */
export interface WorkerConfig {
  /** Folders to find runs in. */
  roots: string[];
  /** Runs that have a panel open. */
  watched: string[];
  patterns: string[];
  stalledAfterMs: number;
  /** Runs that were seen running earlier, as before a reload. */
  seenRunning?: string[];
}

export interface WorkerQuestions extends ExportQuestions {
  /** Answers a question from the page that shows these runs. The host passes the reply on unread. */
  page(runs: string[], question: Question<PageQuestions>): Reply;
  origin(run: string, branch: number | null, step: number): Origin | undefined;
  export(run: string, branch: number | null, file: string, format: 'csv' | 'json'): void;
  resultTabs(run: string): ResultKind[];
  /** Returns the checkpoints that were completed since the last question from the same `watcher`. */
  newCheckpoints(run: string, watcher: number): string[];
  stopWatching(run: string): void;
  assistantFacts(run: string, topic: 'summary' | 'kl'): string;
  hasMetrics(run: string): boolean;
  trainingCurve(run: string): TrainingCurve | undefined;
  changeSource(run: string, source: string, action: 'attach' | 'detach'): void;
  notesOf(runs: string[]): RunNotes[];
  /** Returns warnings about those that had to be saved elsewhere. */
  changeNotes(runs: string[], change: NotesChange): string[];
  rescan(): void;
}

/** A run as the tree and the status bar show it. */
export interface RunSummary extends Pick<OverviewRow, 'group' | 'label'> {
  /** The run's folder, or its single log file. */
  path: string;
  name: string;
  /** Null while its logs are being read, or if it has none. */
  state: RunState | null;
  lastStep: number | null;
  /** For a reward model, this is its logged accuracy. */
  lastReward: LastValue | null;
  lastWrite: number;
  checkpoints: string[];
  /** Absent until the run has been read. */
  kind?: ResultKind;
  wasSeenRunning: boolean;
  /** Empty unless the run was seen running. */
  alerts: Alert[];
}

export type LogEvent =
  /** `models` are folders with weights outside any checkpoint, and `sources` are the runs' folders of logs. */
  | { type: 'runs'; runs: RunSummary[]; models: string[]; rewardModels: string[]; sources: string[]; cutShort: boolean }
  | { type: 'overview'; run: string; overview: TableOverview };

export type ToLogWorker = Question<WorkerQuestions> | { type: 'interest'; interest: WorkerConfig };
export type FromLogWorker = Reply | LogEvent;
