import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { findLayout, isDiffusionCheckpoint } from '../../checkpoints/layout';
import { checkpointsOfRun } from '../../checkpoints/runFolder';
import { statOf } from '../../files/read';
import { looksIncomplete } from '../../jobs/draft/fillIn';
import type { ResultKind } from '../../results/result';
import { runFolderOf } from '../../runs/assembly/places';
import { answered } from '../notifications';
import { pickMany } from './pick';

/** How the questions about each kind of job are titled. */
export const ACTIONS: Record<ResultKind, string> = {
  kl: 'Compute KL',
  reward: 'Score preference pairs',
  diffusion: 'Compute KL',
};

export function givenPaths(clicked: unknown, selection: unknown): string[] {
  return (Array.isArray(selection) && selection.length > 0 ? (selection as unknown[]) : [clicked])
    .map((item) => (item instanceof vscode.TreeItem ? item.resourceUri : item))
    .filter((item) => item instanceof vscode.Uri)
    .map(({ fsPath }) => fsPath);
}

/** Asks for a folder if none was given. */
export async function selectedPaths(title: string, clicked: unknown, selection: unknown): Promise<string[]> {
  const given = givenPaths(clicked, selection);
  if (given.length > 0) return given;
  const uris = await answered(vscode.window.showOpenDialog({ title, canSelectFiles: false, canSelectFolders: true }));
  return uris.map(({ fsPath }) => fsPath);
}

/** A file selects its folder, unless it is a checkpoint itself: a diffusion policy or one of several ONNX exports. */
export function modelMeantBy(path: string): string {
  if (!statOf(path)?.isFile() || isDiffusionCheckpoint(path)) return path;
  const layout = findLayout(dirname(path));
  return path.endsWith('.onnx') && !(layout?.kind === 'onnx' && layout.file === path) ? path : dirname(path);
}

/** For a run's folder, asks which of its checkpoints are meant. */
export async function checkpointsAmong(paths: string[], action: string): Promise<string[]> {
  const checkpoints: string[] = [];
  for (const folder of new Set(paths.map(modelMeantBy).map(runFolderOf))) {
    const inside = checkpointsOfRun(folder);
    if (!inside) {
      checkpoints.push(folder);
      continue;
    }
    const items = inside.map((path) => {
      const incomplete = looksIncomplete(path);
      return {
        label: basename(path),
        description: incomplete ? 'incomplete: some of its files are missing or truncated' : undefined,
        path,
        picked: path !== folder && !incomplete,
      };
    });
    const options = {
      title: `${action}: ${basename(folder)}`,
      placeHolder: 'Checkpoints to score',
    };
    checkpoints.push(...(await pickMany(items, options)).map(({ path }) => path));
  }
  return [...new Set(checkpoints)];
}
