import * as vscode from 'vscode';
import { messageOf } from '../protocol/errors';
import { runOf } from '../runs/run';
import { computeKl } from './computeKl';
import { plain } from './notifications';
import { RUN_VIEW_TYPE, RunPanels } from './runPanels';
import { ScoringQueue } from './scoringQueue';
import { selectedFolders } from './selection';

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel('RunLens', { log: true });
  const panels = new RunPanels(context.extensionUri);
  const queue = new ScoringQueue(context.asAbsolutePath('dist/scorer.js'), panels, log);

  const report = (error: unknown): undefined => {
    if (error instanceof vscode.CancellationError) return;
    log.error(messageOf(error));
    void vscode.window.showErrorMessage(plain(messageOf(error)), 'Show log').then((choice) => choice && log.show());
  };
  const command = (
    id: string,
    handler: (clicked: unknown, selection: unknown) => Promise<unknown>,
  ): vscode.Disposable =>
    vscode.commands.registerCommand(id, (clicked: unknown, selection: unknown) =>
      handler(clicked, selection).catch(report),
    );

  context.subscriptions.push(
    queue,
    log,
    vscode.window.registerWebviewPanelSerializer(RUN_VIEW_TYPE, panels),
    command('runlens.computeKl', (clicked, selection) => computeKl(queue, clicked, selection)),
    command('runlens.openRun', async (clicked, selection) => {
      for (const folder of await selectedFolders('Run to open', clicked, selection))
        panels.open(runOf(folder), 'metrics');
    }),
  );
}
