import * as vscode from 'vscode';
import { isDiffusionCheckpoint, isModelFolder } from '../checkpoints/layout';
import type { AnalysisRequest } from '../protocol/inspect';
import { requireLanguageRun } from '../runs/kinds';
import { LogService } from '../runs/logService';
import { runOf } from '../runs/run';
import { notifyOfAlerts } from './alertNotifications';
import { analyse } from './analyse';
import { registerAssistantTools } from './assistantTools';
import { clusterCommands } from './clusterCommands';
import { COMPARE_VIEW_TYPE } from './comparePanels';
import { compareRuns } from './compareRuns';
import { computeKlByKind } from './computeKlByKind';
import { answered, reportError } from './notifications';
import { QueueView } from './queueView';
import { RUN_VIEW_TYPE, RunPanels } from './runPanels';
import { RunsView } from './runsView';
import { scorePairs } from './scorePairs';
import { ScoringQueue } from './scoringQueue';
import { selectedPaths } from './selection';
import { setCommands } from './setCommands';
import { extraFolders, logSettings, setExtraFolders } from './settings';
import { WatchedRuns } from './watchedRuns';

export function activate(context: vscode.ExtensionContext): void {
  const output = vscode.window.createOutputChannel('RunLens', { log: true });
  const logs = new LogService(context.asAbsolutePath('dist/logWorker.js'), { ...logSettings(), watched: [] }, (error) =>
    output.error(error),
  );
  const services = { logs, memory: context.workspaceState, output };
  const panels = new RunPanels(context.extensionUri, services);
  const tree = new RunsView(logs);
  const queue = new ScoringQueue(context.asAbsolutePath('dist/scorer.js'), panels, output);
  const watched = new WatchedRuns(queue, services);
  const queueView = new QueueView(queue.queue, watched);

  const command = (
    id: string,
    handler: (clicked: unknown, selection: unknown) => Promise<unknown>,
  ): vscode.Disposable =>
    vscode.commands.registerCommand(id, (clicked: unknown, selection: unknown) =>
      handler(clicked, selection).catch((error) => reportError(error, output)),
    );

  context.subscriptions.push(
    queueView,
    watched,
    queue,
    logs,
    output,
    tree,
    ...registerAssistantTools(logs, tree),
    notifyOfAlerts(services, panels),
    vscode.window.registerWebviewPanelSerializer(COMPARE_VIEW_TYPE, panels.comparisons),
    vscode.window.registerWebviewPanelSerializer(RUN_VIEW_TYPE, panels),
    vscode.workspace.onDidChangeWorkspaceFolders(() => logs.update(logSettings())),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration('runlens')) logs.update(logSettings());
      if (change.affectsConfiguration('runlens.columns')) panels.refresh();
    }),
    command('runlens.computeKl', (clicked, selection) => computeKlByKind({ queue, panels }, clicked, selection)),
    command('runlens.scorePairs', async (clicked, selection) =>
      scorePairs({ queue, panels }, await selectedPaths('Reward model to score with', clicked, selection)),
    ),
    command('runlens.watchRun', async (clicked, selection) => {
      for (const run of new Set((await selectedPaths('Run to watch', clicked, selection)).map(runOf))) {
        requireLanguageRun(run);
        await watched.watch(run);
      }
      await vscode.commands.executeCommand('runlens.queue.focus');
    }),
    command('runlens.cancelJob', (clicked) => queueView.cancel(clicked)),
    command('runlens.analyse', (run, request) => analyse(queue, run as string, request as AnalysisRequest)),
    ...Object.entries({ ...setCommands(context, output), ...clusterCommands(queue, panels) }).map(([id, handler]) =>
      command(id, handler),
    ),
    command('runlens.openRun', async (clicked, selection) => {
      for (const path of await selectedPaths('Run to open', clicked, selection))
        panels.open(isModelFolder(path) || isDiffusionCheckpoint(path) ? runOf(path) : path, 'metrics');
    }),
    command('runlens.compareRuns', (clicked, selection) => compareRuns(panels, tree, clicked, selection)),
    command('runlens.addFolder', async () =>
      setExtraFolders([...extraFolders(), ...(await selectedPaths('Folder of runs', undefined, undefined))]),
    ),
    command('runlens.removeFolder', async () => {
      const removed = await answered(
        vscode.window.showQuickPick(extraFolders(), { placeHolder: 'Folder to stop searching. Nothing is deleted.' }),
      );
      await setExtraFolders(extraFolders().filter((folder) => folder !== removed));
    }),
    command('runlens.refreshRuns', () => logs.ask('rescan')),
  );
}
