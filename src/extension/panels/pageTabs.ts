import * as vscode from 'vscode';
import { digest } from '../../files/digest';

const MEMORY_KEY = 'tabTitles';
const MOST_REMEMBERED = 300;

const webviewTabs = (): vscode.Tab[] =>
  vscode.window.tabGroups.all.flatMap(({ tabs }) =>
    tabs.filter(({ input }) => input instanceof vscode.TabInputWebview),
  );

/**
 * After a reload, VS Code hands a tab back to the extension only once it is shown. Until then only its title is known,
 * so every page gets a title of its own, and this remembers which page had which.
 */
export class PageTabs {
  private readonly pagesByTitle: Map<string, string>;
  /** The panels that the extension holds, each with the page and the title that it last asked for. */
  private readonly held = new Map<vscode.WebviewPanel, string>();

  constructor(private readonly memory: vscode.Memento) {
    this.pagesByTitle = new Map(memory.get<[string, string][]>(MEMORY_KEY, []));
  }

  /** Opens a tab for the page `key`. It replaces the page's restored tab, which an extension has no way to show. */
  open(viewType: string, key: string, title: string): vscode.WebviewPanel {
    const restored = webviewTabs().find(
      ({ label }) => this.pagesByTitle.get(label) === digest(key) && !this.isHeld(label),
    );
    const panel = vscode.window.createWebviewPanel(
      viewType,
      this.freeTitle(key, title),
      restored?.group.viewColumn ?? vscode.ViewColumn.Active,
    );
    // This fails only if the tab has just been closed.
    if (restored) vscode.window.tabGroups.close(restored, true).then(undefined, () => undefined);
    this.setTitle(panel, key, title);
    return panel;
  }

  setTitle(panel: vscode.WebviewPanel, key: string, wanted: string): void {
    if (this.held.get(panel) === `${key}\0${wanted}`) return;
    if (!this.held.has(panel)) panel.onDidDispose(() => this.held.delete(panel));
    this.held.set(panel, `${key}\0${wanted}`);
    panel.title = this.freeTitle(key, wanted, panel.title);
    this.pagesByTitle.delete(panel.title);
    this.pagesByTitle.set(panel.title, digest(key));
    void this.memory.update(MEMORY_KEY, [...this.pagesByTitle].slice(-MOST_REMEMBERED));
  }

  private isHeld(title: string): boolean {
    return [...this.held.keys()].some((panel) => panel.title === title);
  }

  private freeTitle(key: string, wanted: string, present?: string): string {
    const isTaken = (title: string): boolean =>
      title !== present &&
      (this.isHeld(title) ||
        (this.pagesByTitle.get(title) !== digest(key) && webviewTabs().some(({ label }) => label === title)));
    let title = wanted;
    for (let count = 2; isTaken(title); count++) title = `${wanted} (${count})`;
    return title;
  }
}
