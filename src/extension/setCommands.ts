import type * as vscode from 'vscode';

type Handler = (clicked: unknown, selection: unknown) => Promise<unknown>;

/** The commands that show text: a set's tokens before scoring, and sampled responses after it. */
export function setCommands(_context: vscode.ExtensionContext, log: vscode.LogOutputChannel): Record<string, Handler> {
  const notBuilt = (): Promise<void> => Promise.resolve(log.warn('This command is not built yet.'));
  return { 'runlens.previewSet': notBuilt, 'runlens.showSamples': notBuilt };
}
