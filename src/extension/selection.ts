import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { isModelFolder } from '../checkpoints/layout';
import { statOf } from '../files/read';
import { checkpointsIn } from '../runs/run';
import { answered } from './notifications';

/** The Explorer passes the clicked item and the whole selection; the Command Palette passes nothing. */
export async function selectedFolders(title: string, clicked: unknown, selection?: unknown): Promise<string[]> {
  const given = (Array.isArray(selection) && selection.length > 0 ? selection : [clicked]).filter(
    (item) => item instanceof vscode.Uri,
  );
  const uris =
    given.length > 0
      ? given
      : await answered(vscode.window.showOpenDialog({ title, canSelectFiles: false, canSelectFolders: true }));
  return [...new Set(uris.map(({ fsPath }) => (statOf(fsPath)?.isFile() ? dirname(fsPath) : fsPath)))];
}

/** For a run's folder, asks which of its checkpoints are meant. */
export async function checkpointsAmong(folders: string[]): Promise<string[]> {
  const checkpoints: string[] = [];
  for (const folder of folders) {
    const inside = checkpointsIn(folder);
    if (inside.length === 0) {
      checkpoints.push(folder);
      continue;
    }
    const items = [...inside, ...(isModelFolder(folder) ? [folder] : [])].map((path) => ({
      label: basename(path),
      path,
      picked: path !== folder,
    }));
    const options = {
      title: `Compute KL: ${basename(folder)}`,
      placeHolder: 'Checkpoints to score',
      canPickMany: true,
    } as const;
    checkpoints.push(...(await answered(vscode.window.showQuickPick(items, options))).map(({ path }) => path));
  }
  return [...new Set(checkpoints)];
}
