import { resolve } from 'node:path';
import { portablePath } from './choices';
import { findStored, readStored, writeStored } from './store';

const CHOICES_FILE = 'reward-choices.json';

/** What the user last picked for a reward model's run. */
export interface RewardChoices {
  files: string[];
  asTrained: boolean;
}

export function rememberRewardChoices(run: string, { files, asTrained }: RewardChoices): void {
  writeStored(run, CHOICES_FILE, { files: files.map((file) => portablePath(run, file)), asTrained });
}

/** No files, if there are no choices or they cannot be read. */
export function recallRewardChoices(run: string): RewardChoices {
  try {
    const { files, asTrained } = readStored(findStored(run, CHOICES_FILE) ?? '');
    return { files: (files as string[]).map((file) => resolve(run, file)), asTrained: asTrained === true };
  } catch {
    return { files: [], asTrained: false };
  }
}
