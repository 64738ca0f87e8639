import type * as vscode from 'vscode';
import { PreviewPage } from './previewPage';
import { previewSet } from './previewSet';
import { showSamples } from './showSamples';
import { TextPage } from './textPage';

type Handler = (clicked: unknown) => Promise<unknown>;

/** The commands that show text: a set's tokens before scoring, and sampled responses after it. */
export function setCommands(context: vscode.ExtensionContext, log: vscode.LogOutputChannel): Record<string, Handler> {
  const preview = new PreviewPage(context.asAbsolutePath('dist/scorer.js'), log);
  const samples = new TextPage('runlens.samples');
  context.subscriptions.push(preview, samples);
  return {
    'runlens.previewSet': (clicked) => previewSet(preview, clicked),
    'runlens.showSamples': (clicked) => showSamples(samples, clicked),
  };
}
