import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';
import { withoutFlags } from '../../base/errors';
import { sourceOf, tag, type Markup } from '../../base/markup';

const STYLE = `
body { padding: 4px 20px 20px; color: var(--vscode-editor-foreground); }
h1 { font-size: 1.3em; }
h2 { margin: 22px 0 2px; font-size: 1.1em; }
h3 { margin: 12px 0 3px; font: inherit; color: var(--vscode-descriptionForeground); }
h1, h2, p { overflow-wrap: anywhere; }
p { margin: 2px 0 8px; }
summary { margin-top: 14px; font-weight: 600; cursor: pointer; }
.quiet { color: var(--vscode-descriptionForeground); }
.notice { padding: 6px 10px; border-left: 3px solid var(--vscode-editorWarning-foreground);
  background: var(--vscode-inputValidation-warningBackground); }
pre { margin: 0 0 4px; padding: 6px 10px; border: 1px solid var(--vscode-contrastBorder, var(--vscode-panel-border));
  font: var(--vscode-editor-font-size)/1.6 var(--vscode-editor-font-family); white-space: pre-wrap;
  overflow-wrap: anywhere; color: var(--vscode-descriptionForeground); }
mark, .response { color: var(--vscode-editor-foreground); }
mark { margin-right: 1px; border-bottom: 2px solid var(--vscode-charts-blue);
  background: color-mix(in srgb, var(--vscode-charts-blue) 22%, transparent); }
mark.pending { border-bottom-style: dashed; font-style: italic; }
.response { border-left: 3px solid var(--vscode-charts-blue); }
.under { margin-left: 24px; }`;

export function notices(messages: string[]): Markup[] {
  return [...new Set(messages)].map((message) => tag('p', { class: 'notice', role: 'note' }, withoutFlags(message)));
}

/** A panel of read-only text, with no script. Showing it again replaces its content. */
export class TextPage implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;

  constructor(private readonly viewType: string) {}

  show(title: string, body: Markup[]): void {
    if (!this.panel) {
      const place = { viewColumn: vscode.ViewColumn.Active, preserveFocus: true };
      this.panel = vscode.window.createWebviewPanel(this.viewType, title, place, {
        enableFindWidget: true,
        localResourceRoots: [],
      });
      this.panel.onDidDispose(() => (this.panel = undefined));
    }
    const nonce = randomBytes(16).toString('base64');
    this.panel.title = title;
    this.panel.webview.html = `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'nonce-${nonce}'; base-uri 'none'; form-action 'none'">
    <style nonce="${nonce}">${STYLE}</style>
  </head>
  <body>${sourceOf(body)}</body>
</html>`;
    this.panel.reveal(undefined, true);
  }

  dispose(): void {
    this.panel?.dispose();
  }
}
