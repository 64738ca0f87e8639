import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { isDiffusionCheckpoint, isModelFolder } from '../checkpoints/layout';
import { statOf } from '../files/read';
import { checkpointsOfRun } from '../runs/newCheckpoints';
import { answered } from './notifications';

/** The Explorer and the Runs view pass the clicked item and the whole selection; the Command Palette passes nothing. */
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

/** For a run's folder, asks which of its checkpoints are meant. */
export async function checkpointsAmong(paths: string[], action = 'Compute KL'): Promise<string[]> {
  const checkpoints: string[] = [];
  for (const folder of new Set(
    paths.map((path) =>
      statOf(path)?.isFile() && !path.endsWith('.onnx') && !isDiffusionCheckpoint(path) ? dirname(path) : path,
    ),
  )) {
    const inside = checkpointsOfRun(folder);
    if (!inside) {
      checkpoints.push(folder);
      continue;
    }
    const items = inside.map((path) => {
      const incomplete = path !== folder && !isModelFolder(path) && !isDiffusionCheckpoint(path);
      return {
        label: basename(path),
        description: incomplete ? 'no weights yet' : undefined,
        path,
        picked: path !== folder && !incomplete,
      };
    });
    const options = {
      title: `${action}: ${basename(folder)}`,
      placeHolder: 'Checkpoints to score',
      canPickMany: true,
    } as const;
    checkpoints.push(...(await answered(vscode.window.showQuickPick(items, options))).map(({ path }) => path));
  }
  return [...new Set(checkpoints)];
}
