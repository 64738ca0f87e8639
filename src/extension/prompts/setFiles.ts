import * as vscode from 'vscode';
import { answered } from '../notifications';
import type { Choice } from './pick';

export const OTHER_FILES: Choice = {
  icon: 'folder-opened',
  label: 'Other files…',
  description: 'select this to browse',
  alwaysShow: true,
};

export async function browseForSets(title: string, folder?: string): Promise<string[]> {
  const options = {
    title,
    defaultUri: folder === undefined ? undefined : vscode.Uri.file(folder),
    canSelectMany: true,
    filters: { Datasets: ['jsonl', 'ndjson', 'json', 'parquet', 'csv', 'tsv', 'txt', 'gz'] },
  };
  return (await answered(vscode.window.showOpenDialog(options))).map(({ fsPath }) => fsPath);
}
