import { basename } from 'node:path';
import * as vscode from 'vscode';
import { isObject } from '../../base/json';
import type { TableOverview } from '../../metrics/table/view';
import type { ShownResult, Tab } from '../../protocol/page';
import { ComparePanels } from './comparePanels';
import { OverviewPanel } from './overviewPanel';
import { loadPage, type PanelServices } from './page';
import { PageTabs } from './pageTabs';
import { RunPanel } from './runPanel';

export const RUN_VIEW_TYPE = 'runlens.run';

export class RunPanels implements vscode.WebviewPanelSerializer {
  readonly comparisons: ComparePanels;
  readonly overview: OverviewPanel;
  private readonly tabs: PageTabs;
  private readonly panels = new Map<string, RunPanel>();
  /** The worker reports only changes, so a new panel needs the last overview of a run that a comparison has open. */
  private readonly overviews = new Map<string, TableOverview>();

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly services: PanelServices,
  ) {
    this.tabs = new PageTabs(services.memory);
    this.comparisons = new ComparePanels(extensionUri, services, this.tabs, () => this.watchOpenRuns());
    this.overview = new OverviewPanel(extensionUri, services, this.tabs);
    services.logs.onEvent((event) => {
      if (event.type !== 'overview') return;
      this.overviews.set(event.run, event.overview);
      this.panels.get(event.run)?.showOverview(event.overview);
    });
  }

  open(run: string, tab: Tab, result?: ShownResult): RunPanel {
    const existing = this.panels.get(run);
    existing?.panel.reveal();
    const panel = existing ?? this.adopt(run, this.tabs.open(RUN_VIEW_TYPE, run, `RunLens: ${basename(run)}`));
    panel.show({ tab, result: result && { setup: result.setup, path: result.path, pane: result.pane } });
    if (result) this.comparisons.refresh(run);
    return panel;
  }

  /** Reloads one run's panels, or all panels. It opens no panel and does not move the focus. */
  refresh(run?: string): void {
    for (const [path, panel] of this.panels) if ((run ?? path) === path) panel.show();
    this.comparisons.refresh(run);
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    if (isObject(state) && typeof state.run === 'string' && !this.panels.has(state.run)) this.adopt(state.run, panel);
    else panel.dispose();
    return Promise.resolve();
  }

  private watchOpenRuns(): void {
    const watched = [...new Set([...this.panels.keys(), ...this.comparisons.runs])];
    for (const run of this.overviews.keys()) if (!watched.includes(run)) this.overviews.delete(run);
    this.services.logs.update({ watched });
  }

  private adopt(run: string, panel: vscode.WebviewPanel): RunPanel {
    const adopted = new RunPanel(run, panel, this.services, this.tabs);
    const overview = this.overviews.get(run);
    if (overview) adopted.showOverview(overview);
    this.panels.set(run, adopted);
    this.watchOpenRuns();
    panel.onDidDispose(() => {
      this.panels.delete(run);
      this.watchOpenRuns();
    });
    loadPage(panel.webview, this.extensionUri, 'run', adopted.link.kept.get('view'));
    return adopted;
  }
}
