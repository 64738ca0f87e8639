import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { layoutOf } from '../../jobs/reportLayout';
import type { CompareOptions } from '../../metrics/compare/options';
import { EXTENSIONS, reportFile, type Layout } from '../../metrics/report/formats';
import type { LogService } from '../../worker/client';
import { answered, plain } from '../notifications';
import { pick } from '../prompts/pick';
import { logSettings } from '../settings';

const EXPORTS = [
  { label: 'Report', description: 'which checkpoint to keep and why, as one HTML file', format: 'html' },
  { label: 'CSV', description: 'every row and column', format: 'csv' },
  { label: 'JSON', description: 'every row, with the summary, settings and alerts', format: 'json' },
  { label: 'Markdown', description: 'the summary, to a file', format: 'md' },
  { label: 'Copy Markdown', description: 'the summary, to the clipboard', format: 'copy' },
  { label: 'Report’s figures', description: 'SVG, for a paper', format: 'svg' },
  { label: 'Report’s tables', description: 'LaTeX, for a paper', format: 'latex' },
  { label: 'Report’s text and tables', description: 'as a .md file', format: 'markdown' },
  { label: 'Report’s checkpoints', description: 'a .csv file with one row per checkpoint', format: 'checkpoints' },
  {
    label: 'Report’s differences',
    description: 'a .csv file with one row per matched pair of runs',
    format: 'differences',
  },
] as const;

/** Asks where to save, suggesting `defaultFile`, and tells the user when the file is written. */
export async function exportTo(
  defaultFile: string,
  title: string,
  write: (file: string) => Promise<void>,
): Promise<void> {
  const { fsPath } = await answered(vscode.window.showSaveDialog({ defaultUri: vscode.Uri.file(defaultFile), title }));
  await write(fsPath);
  void vscode.window.showInformationMessage(plain(`Exported to ${fsPath}`));
}

function saveBeside(runs: string[], name: string, write: (file: string) => Promise<void>): Promise<void> {
  return exportTo(join(dirname(runs[0]), name), 'Export', write);
}

async function saveReport(
  runs: string[],
  options: CompareOptions,
  logs: LogService,
  choice: Pick<Layout, 'format' | 'figure' | 'table'>,
): Promise<void> {
  const { format, figure, table } = choice;
  const gathered = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title: 'Preparing the report' },
    () => logs.ask('report', runs, options),
  );
  const text = reportFile(gathered.report, { ...layoutOf(gathered, choice, logSettings().patterns), format });
  await saveBeside(runs, `${figure ?? table ?? 'report'}.${EXTENSIONS[format]}`, (file) => writeFile(file, text));
  // Over SSH the file is on another machine, so the editor shows it.
  if (format === 'html')
    vscode.window.createWebviewPanel('runlens.report', 'Report', vscode.ViewColumn.Active, {
      localResourceRoots: [],
    }).webview.html = text;
}

/** The whole report as HTML, or one of its figures as SVG. */
export function exportReport(
  runs: string[],
  options: CompareOptions,
  logs: LogService,
  figure?: string,
): Promise<void> {
  return saveReport(runs, options, logs, figure ? { format: 'svg', figure } : { format: 'html' });
}

export async function exportComparison(runs: string[], options: CompareOptions, logs: LogService): Promise<void> {
  const { format } = await pick(EXPORTS, { placeHolder: 'Export the comparison as' });
  if (format === 'csv' || format === 'json')
    return saveBeside(runs, `comparison.${format}`, (file) =>
      logs.ask('exportComparison', runs, options, file, format),
    );
  if (format === 'checkpoints' || format === 'differences')
    return saveReport(runs, options, logs, { format: 'csv', table: format });
  if (format !== 'md' && format !== 'copy') return saveReport(runs, options, logs, { format });
  const markdown = await logs.ask('comparisonMarkdown', runs, options);
  if (format === 'md') return saveBeside(runs, 'comparison.md', (file) => writeFile(file, markdown));
  await vscode.env.clipboard.writeText(markdown);
  void vscode.window.showInformationMessage('The summary is on the clipboard.');
}

export function exportImage(runs: string[], name: string, base64: string): Promise<void> {
  return saveBeside(runs, `${name.replace(/[^\p{L}\p{N}]+/gu, '-')}.png`, (file) =>
    writeFile(file, Buffer.from(base64, 'base64')),
  );
}
