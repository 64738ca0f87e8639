import * as vscode from 'vscode';
import type { FromView } from '../../protocol/page';
import { loadPage, type PanelServices } from './page';
import { PageLink } from './pageLink';
import type { PageTabs } from './pageTabs';

export const OVERVIEW_VIEW_TYPE = 'runlens.overview';
const TITLE = 'RunLens: all runs';

/** The one page that lists all runs. */
export class OverviewPanel implements vscode.WebviewPanelSerializer {
  private link: PageLink | undefined;

  constructor(
    private readonly extensionUri: vscode.Uri,
    private readonly services: PanelServices,
    private readonly tabs: PageTabs,
  ) {}

  open(): void {
    if (this.link) this.link.panel.reveal();
    else this.adopt(this.tabs.open(OVERVIEW_VIEW_TYPE, OVERVIEW_VIEW_TYPE, TITLE));
  }

  refresh(): void {
    this.link?.post({ type: 'changed' });
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel): Promise<void> {
    if (this.link) panel.dispose();
    else this.adopt(panel);
    return Promise.resolve();
  }

  private adopt(panel: vscode.WebviewPanel): void {
    const receive = async (message: FromView): Promise<void> => {
      if (message.type === 'actOnRuns')
        await vscode.commands.executeCommand('runlens.actOnRuns', message.action, message.paths);
    };
    this.link = new PageLink([], panel, this.services, receive, OVERVIEW_VIEW_TYPE);
    panel.onDidDispose(() => (this.link = undefined));
    loadPage(panel.webview, this.extensionUri, 'overview', this.link.kept.get('view'));
  }
}
