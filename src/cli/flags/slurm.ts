import type { Command } from 'commander';
import { inputError } from '../../base/errors';
import { capitalized } from '../../base/format';
import type { Placement } from '../../jobs/request';
import {
  checkedSlurmSettings,
  DEFAULT_SLURM_SETTINGS,
  SLURM_OPTIONS,
  type SlurmSettings,
} from '../../jobs/slurm/settings';
import { parserOf } from './parsers';

type SettingFlags = { [Key in keyof SlurmSettings as `slurm${Capitalize<Key>}`]?: SlurmSettings[Key] };

export interface SlurmFlags extends SettingFlags {
  slurm?: boolean;
  detach?: boolean;
  dryRun?: boolean;
}

export const SLURM_GROUP = 'Slurm:';

export function addSettingFlags(command: Command): Command {
  for (const [key, [value, help, type]] of Object.entries(SLURM_OPTIONS))
    command.option(`--slurm-${key} <${value}>`, help, parserOf(type));
  return command;
}

export function addSlurmFlags(command: Command): void {
  addSettingFlags(
    command
      .optionsGroup(SLURM_GROUP)
      .option('--slurm', 'submit the scoring as a Slurm job array, and wait for it to finish')
      .option('--detach', 'with --slurm, submit the job, print its name and exit without waiting')
      .option('--dry-run', 'with --slurm, print the batch script without submitting it'),
  );
}

function givenSettings(flags: SettingFlags): Partial<SlurmSettings> {
  const given = Object.keys(DEFAULT_SLURM_SETTINGS).map((key): [string, unknown] => [
    key,
    flags[`slurm${capitalized(key)}` as keyof SettingFlags],
  ]);
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}

export function settingsOf(flags: SettingFlags, earlier?: SlurmSettings): SlurmSettings {
  return checkedSlurmSettings({ ...earlier, ...givenSettings(flags) }, (key) => `--slurm-${key}`);
}

export function requireFittingFlags(
  flags: SlurmFlags & Partial<Placement> & { watch?: boolean; preview?: unknown },
): void {
  const named = (candidates: object): string | undefined => Object.entries(candidates).find(([, on]) => on)?.[0];
  const { watch, preview, gpus, scorers, detach, dryRun } = flags;
  const [setting] = Object.keys(givenSettings(flags));
  const misfit = named(
    flags.slurm ? { watch, preview, gpus, scorers } : { detach, 'dry-run': dryRun, [`slurm-${setting}`]: setting },
  );
  if (misfit && flags.slurm)
    throw inputError(`--${misfit}`, 'this option cannot be combined with --slurm', 'Remove one of the two');
  if (misfit) throw inputError(`--${misfit}`, 'this option applies only to Slurm jobs', 'Add --slurm');
  settingsOf(flags);
}
