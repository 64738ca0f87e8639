import { basename } from 'node:path';
import * as vscode from 'vscode';
import { isObject } from '../protocol/json';
import { DEFAULT_SELECTION, encodeForView, type FromView, type Tab, type ToView } from '../protocol/view';
import { loadResults, type SavedResults } from '../runs/savedResults';
import { klView, metricsView } from '../runs/views';
import { loadPage } from './page';

export const RUN_VIEW_TYPE = 'runlens.run';

/** The host owns the data. A page says that it is ready, also each time its hidden tab returns, and gets all of it. */
class RunPanel {
  private selection = DEFAULT_SELECTION;
  private saved: SavedResults | undefined;
  private ready = false;
  /** What the page is to show once it is ready, whatever it remembers. */
  private pending: { tab: Tab; setup?: string } | undefined;

  constructor(
    private readonly run: string,
    readonly panel: vscode.WebviewPanel,
  ) {
    panel.webview.onDidReceiveMessage((message: FromView) => this.receive(message));
    panel.onDidChangeViewState(() => (this.ready &&= panel.visible));
  }

  /** Reads the run again. */
  show(wanted?: { tab: Tab; setup?: string }): void {
    this.pending = wanted ?? this.pending;
    if (!this.ready) return;
    this.saved = loadResults(this.run);
    if (this.pending?.setup) this.selection = { ...this.selection, setup: this.pending.setup };
    this.post({ type: 'run', folder: this.run, name: basename(this.run) });
    this.post({ type: 'kl', view: klView(this.saved, this.selection) });
    this.post({ type: 'metrics', view: metricsView(this.run) });
    if (this.pending) this.post({ type: 'show', tab: this.pending.tab });
    this.pending = undefined;
  }

  private receive(message: FromView): void {
    if (message.type === 'compute')
      return void vscode.commands.executeCommand('runlens.computeKl', vscode.Uri.file(this.run));
    this.selection = message.selection;
    this.ready = true;
    if (message.type === 'select' && this.saved) this.post({ type: 'kl', view: klView(this.saved, this.selection) });
    else this.show();
  }

  private post(message: ToView): void {
    void this.panel.webview.postMessage(encodeForView(message));
  }
}

/** One panel for each run. */
export class RunPanels implements vscode.WebviewPanelSerializer {
  private readonly panels = new Map<string, RunPanel>();

  constructor(private readonly extensionUri: vscode.Uri) {}

  open(run: string, tab: Tab, setup?: string): void {
    const existing = this.panels.get(run);
    existing?.panel.reveal();
    const panel =
      existing ??
      this.adopt(
        run,
        vscode.window.createWebviewPanel(RUN_VIEW_TYPE, `RunLens: ${basename(run)}`, vscode.ViewColumn.Active),
      );
    panel.show({ tab, setup });
  }

  /** Leaves a closed panel closed, and the focus where it is. */
  refresh(run: string): void {
    this.panels.get(run)?.show();
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    if (isObject(state) && typeof state.run === 'string' && !this.panels.has(state.run)) this.adopt(state.run, panel);
    else panel.dispose();
    return Promise.resolve();
  }

  private adopt(run: string, panel: vscode.WebviewPanel): RunPanel {
    const adopted = new RunPanel(run, panel);
    this.panels.set(run, adopted);
    panel.onDidDispose(() => this.panels.delete(run));
    loadPage(panel.webview, this.extensionUri);
    return adopted;
  }
}
