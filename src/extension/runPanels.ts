import { basename } from 'node:path';
import * as vscode from 'vscode';
import { isObject } from '../protocol/json';
import type { Tab } from '../protocol/view';
import { loadPage } from './page';
import { RunPanel, type PanelServices } from './runPanel';

export const RUN_VIEW_TYPE = 'runlens.run';

/** One panel for each run. */
export class RunPanels implements vscode.WebviewPanelSerializer {
  private readonly panels = new Map<string, RunPanel>();

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly services: PanelServices,
  ) {
    services.logs.onEvent(
      (event) => event.type === 'overview' && this.panels.get(event.run)?.showOverview(event.overview),
    );
  }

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

  /** One run's panel, or all. It leaves a closed panel closed, and the focus where it is. */
  refresh(run?: string): void {
    for (const [path, panel] of this.panels) if ((run ?? path) === path) panel.show();
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    if (isObject(state) && typeof state.run === 'string' && !this.panels.has(state.run)) this.adopt(state.run, panel);
    else panel.dispose();
    return Promise.resolve();
  }

  private adopt(run: string, panel: vscode.WebviewPanel): RunPanel {
    const adopted = new RunPanel(run, panel, this.services);
    const watchOpenRuns = (): void => this.services.logs.update({ watched: [...this.panels.keys()] });
    this.panels.set(run, adopted);
    watchOpenRuns();
    panel.onDidDispose(() => {
      this.panels.delete(run);
      watchOpenRuns();
    });
    loadPage(panel.webview, this.extensionUri);
    return adopted;
  }
}
