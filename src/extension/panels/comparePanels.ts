import { randomUUID } from 'node:crypto';
import * as vscode from 'vscode';
import { isObject } from '../../base/json';
import { shortNames } from '../../metrics/compare/runNames';
import type { FromView } from '../../protocol/page';
import { SavedComparisons, type SavedComparison } from '../views/savedComparisons';
import { loadPage, type PanelServices } from './page';
import { PageLink } from './pageLink';
import { keyOfRuns, PageMemory } from './pageMemory';
import type { PageTabs } from './pageTabs';

export const COMPARE_VIEW_TYPE = 'runlens.compare';

/** A comparison that has a tab. Its `id` is set while it is saved under a name. */
export interface OpenComparison {
  id: string | undefined;
  link: PageLink;
}

function titleOf(runs: string[], names = shortNames(runs.slice(0, 3))): string {
  return `Compare: ${runs.length > 3 ? `${runs.length} runs` : names.join(', ')}`;
}

export class ComparePanels implements vscode.WebviewPanelSerializer {
  readonly saved: SavedComparisons;
  readonly opened = new Set<OpenComparison>();

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly services: PanelServices,
    private readonly tabs: PageTabs,
    private readonly onRunsChange: () => void,
  ) {
    this.saved = new SavedComparisons(services.memory);
  }

  get runs(): string[] {
    return [...this.opened].flatMap(({ link }) => link.runs);
  }

  open(runs: string[], names?: string[]): void {
    this.show(undefined, runs, titleOf(runs, names));
  }

  openSaved({ id, name, runs }: SavedComparison): OpenComparison {
    return this.show(id, runs, `Compare: ${name}`);
  }

  /** Gives a comparison other runs, in the same page, so that all the user's choices stay. */
  setRuns(comparison: OpenComparison, runs: string[], names?: string[]): void {
    const saved = this.saved.find(comparison.id);
    if (saved) this.saved.save({ ...saved, runs });
    comparison.link.setRuns(runs);
    this.onRunsChange();
    this.describe(comparison, names);
  }

  /** From now on, every change to the comparison is kept under this name. */
  name(comparison: OpenComparison, name: string): void {
    comparison.id ??= randomUUID();
    this.saved.save({ id: comparison.id, name, runs: comparison.link.runs });
    this.describe(comparison);
  }

  rename(saved: SavedComparison, name: string): void {
    this.saved.save({ ...saved, name });
    for (const comparison of this.opened) if (comparison.id === saved.id) this.describe(comparison);
  }

  /** Its tab, if it has one, stays open without a name. */
  delete({ id }: SavedComparison): void {
    this.saved.delete(id);
    for (const comparison of this.opened) if (comparison.id === id) this.describe(comparison);
    new PageMemory(this.services.memory, id).forget();
  }

  /** Call this after one run's saved results have changed or, without `run`, after the settings have. */
  refresh(run?: string): void {
    for (const { link } of this.opened) link.changed(run);
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    const { comparison: id, runs: listed } = isObject(state) ? state : { comparison: undefined, runs: undefined };
    const saved = this.saved.find(id);
    const runs = saved?.runs ?? (Array.isArray(listed) ? listed.filter((run) => typeof run === 'string') : []);
    if (runs.length === 0 || this.find(saved?.id ?? keyOfRuns(runs))) panel.dispose();
    else {
      const { link } = this.adopt(saved?.id, runs, panel);
      this.tabs.setTitle(panel, link.kept.key, saved ? `Compare: ${saved.name}` : id ? titleOf(runs) : panel.title);
    }
    return Promise.resolve();
  }

  private find(key: string): OpenComparison | undefined {
    return [...this.opened].find(({ link }) => link.kept.key === key);
  }

  private show(id: string | undefined, runs: string[], title: string): OpenComparison {
    const key = id ?? keyOfRuns(runs);
    const existing = this.find(key);
    existing?.link.panel.reveal();
    return existing ?? this.adopt(id, runs, this.tabs.open(COMPARE_VIEW_TYPE, key, title));
  }

  /** Brings the tab's title, the page's heading and the place of its choices up to date. */
  private describe(comparison: OpenComparison, names?: string[]): void {
    const { link } = comparison;
    const saved = this.saved.find(comparison.id);
    comparison.id = saved?.id;
    link.kept.moveTo(saved?.id ?? keyOfRuns(link.runs));
    this.tabs.setTitle(link.panel, link.kept.key, saved ? `Compare: ${saved.name}` : titleOf(link.runs, names));
    this.postName(comparison);
  }

  private postName({ id, link }: OpenComparison): void {
    link.post({ type: 'comparison', id, name: this.saved.find(id)?.name });
  }

  private adopt(id: string | undefined, runs: string[], panel: vscode.WebviewPanel): OpenComparison {
    const receive = async (message: FromView): Promise<void> => {
      if (message.type === 'ready') this.postName(comparison);
      if (message.type === 'editComparison')
        await vscode.commands.executeCommand('runlens.editComparison', comparison, message.part);
    };
    const comparison = { id, link: new PageLink(runs, panel, this.services, receive, id) };
    this.opened.add(comparison);
    this.onRunsChange();
    panel.onDidDispose(() => {
      this.opened.delete(comparison);
      this.onRunsChange();
    });
    loadPage(panel.webview, this.extensionUri, 'compare', comparison.link.kept.get('view'));
    return comparison;
  }
}
