import type * as vscode from 'vscode';
import type { LogService } from '../runs/logService';
import type { QueueView } from './queueView';
import type { RunPanels } from './runPanels';
import type { RunsView } from './runsView';
import type { ScoringQueue } from './scoringQueue';
import type { SearchedFolders } from './searchedFolders';
import type { WatchedRuns } from './watchedRuns';

/** What lives as long as the extension, for the commands to act on. */
export interface Parts {
  context: vscode.ExtensionContext;
  output: vscode.LogOutputChannel;
  folders: SearchedFolders;
  logs: LogService;
  panels: RunPanels;
  tree: RunsView;
  queue: ScoringQueue;
  queueView: QueueView;
  watched: WatchedRuns;
}
