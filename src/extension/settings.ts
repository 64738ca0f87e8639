import * as vscode from 'vscode';
import { parseSize } from '../files/size';
import { inputError } from '../protocol/errors';
import { DEVICES } from '../protocol/results';
import type { KlJob } from '../protocol/scorer';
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
