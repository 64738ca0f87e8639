import { basename } from 'node:path';
import * as vscode from 'vscode';
import { inputError } from '../../base/errors';
import { isFolder } from '../../files/read';
import type { Origin } from '../../metrics/table/table';
import type { TableOverview } from '../../metrics/table/view';
import type { FromView, ShownResult, Tab } from '../../protocol/page';
import { exportFileOf } from '../../runs/discovery/runLogFiles';
import { reportError } from '../notifications';
import { pick } from '../prompts/pick';
import type { PanelServices } from './page';
import { exportTo } from './exports';
import { PageLink } from './pageLink';
import type { PageTabs } from './pageTabs';
import { actOnSetup } from './setupActions';

/** Uses the editor's own open command, because an extension cannot open a document of over 50 MB itself. */
async function openLogAt({ file, line }: Origin): Promise<void> {
  if (file.endsWith('.gz'))
    throw inputError(
      file,
      `the row is at line ${line}, but the file is compressed`,
      'Decompress the file to see that line',
    );
  const selection = new vscode.Range(line - 1, 0, line - 1, 0);
  await vscode.commands.executeCommand('vscode.open', vscode.Uri.file(file), {
    selection,
    viewColumn: vscode.ViewColumn.Beside,
  });
}

export class RunPanel {
  readonly link: PageLink;
  private overview: TableOverview | undefined;
  /** The tab to show once the page is ready. It overrides the tab that the page remembers. */
  private pending: { tab: Tab; result?: ShownResult } | undefined;

  constructor(
    private readonly run: string,
    readonly panel: vscode.WebviewPanel,
    private readonly services: PanelServices,
    private readonly tabs: PageTabs,
  ) {
    this.link = new PageLink([run], panel, services, (message) => this.receive(message));
  }

  /** Makes the page load the run's results and the settings again. */
  show(wanted?: { tab: Tab; result?: ShownResult }): void {
    this.pending = wanted ?? this.pending;
    if (!this.link.isReady) return;
    this.link.post({ type: 'run', path: this.run, name: this.overview?.run?.name ?? basename(this.run) });
    this.showResults().catch((error) => reportError(error, this.services.output));
    this.link.changed();
    if (this.overview) this.showOverview(this.overview);
    if (this.pending) this.link.post({ type: 'show', ...this.pending });
    this.pending = undefined;
  }

  showOverview(overview: TableOverview): void {
    this.overview = overview;
    if (overview.run) this.tabs.setTitle(this.panel, this.run, `RunLens: ${overview.run.name}`);
    this.link.post({ type: 'overview', overview });
  }

  private async showResults(): Promise<void> {
    // A single log file has no checkpoints to score.
    const isScorable = isFolder(this.run) || this.run.endsWith('.onnx');
    this.link.post({ type: 'results', kinds: isScorable ? await this.services.logs.ask('resultTabs', this.run) : [] });
  }

  private async receive(message: FromView): Promise<void> {
    const { logs } = this.services;
    switch (message.type) {
      case 'ready':
        return this.show();
      case 'analyse':
        return vscode.commands.executeCommand('runlens.analyse', this.run, message.request);
      case 'showSamples':
        return vscode.commands.executeCommand('runlens.showSamples', vscode.Uri.file(this.run), message.result);
      case 'setup':
        await actOnSetup(this.run, message.kind, message.id, message.action);
        return this.show();
      case 'openRow': {
        const origin = await logs.ask('origin', this.run, message.branch, message.step);
        return origin && openLogAt(origin);
      }
      case 'openCrash': {
        const state = this.overview?.state;
        return state?.kind === 'crashed' ? openLogAt({ file: state.file, line: state.line ?? 1 }) : undefined;
      }
      case 'openWholeRun': {
        const whole = this.overview?.run?.partOf;
        return whole && vscode.commands.executeCommand('runlens.openRun', vscode.Uri.file(whole.path));
      }
      case 'changeSource': {
        const source = this.overview?.run?.sources.find(({ path }) => path === message.path);
        return source?.action ? logs.ask('changeSource', this.run, source.path, source.action) : undefined;
      }
      case 'export': {
        const choices = [{ label: 'CSV', format: 'csv' } as const, { label: 'JSON', format: 'json' } as const];
        const { format } = await pick(choices, { placeHolder: 'Export every row and column as' });
        return exportTo(exportFileOf(this.run, format), 'Export metrics', (file) =>
          logs.ask('export', this.run, message.branch, file, format),
        );
      }
      default:
        return undefined;
    }
  }
}
