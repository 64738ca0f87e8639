import { resolve } from 'node:path';
import * as vscode from 'vscode';
import { expandHome } from '../files/folders';
import { parseSize } from '../files/size';
import { inputError } from '../protocol/errors';
import type { Interest } from '../protocol/logWorker';
import { DEVICES } from '../protocol/results';
import type { KlJob } from '../protocol/scorer';
import type { ColumnGlobs } from '../protocol/table';
import { DEFAULT_STALLED_AFTER_MS } from '../runs/runState';
import type { DeviceChoice } from '../scoring/chooseDevice';

export type ScoringSettings = Pick<KlJob, 'temperature' | 'maxLength' | 'memoryBytes'> & { device: DeviceChoice };

/** VS Code hands over a setting even when it breaks the schema. */
export function scoringSettings(run: string): ScoringSettings {
  const settings = vscode.workspace.getConfiguration('runlens', vscode.Uri.file(run));
  const read = <T>(key: string, expected: string, valid: (value: T) => boolean): T => {
    const value = settings.get(key) as T;
    if (valid(value)) return value;
    throw inputError(`Setting runlens.${key}`, `${JSON.stringify(value)} is not valid`, `Set it to ${expected}`);
  };
  const devices: DeviceChoice[] = ['auto', ...DEVICES];
  const memory = read<string>('memoryBudget', 'a size such as "4GB"', (value) => typeof value === 'string').trim();
  return {
    device: read<DeviceChoice>('device', `one of ${devices.join(', ')}`, (value) => devices.includes(value)),
    temperature: read<number>('temperature', 'a number above zero', (value) => Number.isFinite(value) && value > 0),
    maxLength: read<number>('maxLength', 'a whole number, 2 or more', (value) => Number.isInteger(value) && value >= 2),
    memoryBytes: memory ? parseSize(memory, 'Setting runlens.memoryBudget') : null,
  };
}

function textList(key: string): string[] {
  const value = vscode.workspace.getConfiguration('runlens').get(key);
  return Array.isArray(value) ? value.filter((item) => typeof item === 'string') : [];
}

export function columnGlobs(): ColumnGlobs {
  return { pin: textList('columns.pin'), hide: textList('columns.hide'), show: textList('columns.show') };
}

export function extraFolders(): string[] {
  return textList('extraFolders');
}

export async function setExtraFolders(folders: string[]): Promise<void> {
  const settings = vscode.workspace.getConfiguration('runlens');
  const inWorkspace = settings.inspect('extraFolders')?.workspaceValue !== undefined;
  await settings.update(
    'extraFolders',
    [...new Set(folders)],
    inWorkspace ? vscode.ConfigurationTarget.Workspace : vscode.ConfigurationTarget.Global,
  );
}

export function logSettings(): Omit<Interest, 'watched'> {
  const workspace = vscode.workspace.workspaceFolders?.map(({ uri }) => uri.fsPath) ?? [];
  const minutes = Number(vscode.workspace.getConfiguration('runlens').get('stalledAfterMinutes'));
  return {
    roots: [...workspace, ...extraFolders().map((folder) => resolve(workspace[0] ?? '.', expandHome(folder)))],
    patterns: textList('logPatterns'),
    stalledAfterMs: minutes > 0 ? minutes * 60_000 : DEFAULT_STALLED_AFTER_MS,
  };
}
