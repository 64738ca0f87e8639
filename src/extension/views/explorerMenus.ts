import { dirname } from 'node:path';
import * as vscode from 'vscode';
import type { RunSummary } from '../../protocol/worker';
import type { LogService } from '../../worker/client';

/** Spells a path as the editor's `resourcePath` does, which over SSH is the URI's path. */
function spelled(path: string): string {
  const uri = vscode.Uri.file(path);
  return vscode.env.remoteName ? uri.path : uri.fsPath;
}

/** A run's folder can have any name, so the Explorer's menus in package.json go by what the search has found. */
export function informExplorerMenus(logs: LogService): vscode.Disposable {
  const told = new Map<string, string>();
  const tell = (key: string, value: unknown): void => {
    if (told.get(key) === JSON.stringify(value)) return;
    told.set(key, JSON.stringify(value));
    void vscode.commands.executeCommand('setContext', `runlens.${key}`, value);
  };
  return logs.onEvent((event) => {
    if (event.type !== 'runs') return;
    const runs = event.runs.map(({ path }) => path);
    const scorable = event.runs.filter(({ checkpoints }) => checkpoints.length > 0);
    const foldersOf = ({ path, checkpoints }: RunSummary): string[] => [path, dirname(checkpoints[0])];
    const lists = {
      runs,
      aroundRuns: [...runs.map(dirname), ...event.sources, ...event.sources.map(dirname)],
      models: [...scorable.flatMap(foldersOf), ...event.models],
      rewardModels: [
        ...scorable.filter(({ kind }) => kind === 'reward').flatMap((run) => [...foldersOf(run), ...run.checkpoints]),
        ...event.rewardModels,
      ],
    };
    for (const [key, paths] of Object.entries(lists)) tell(key, [...new Set(paths)].map(spelled));
    tell('hasSearched', !event.cutShort);
  });
}
