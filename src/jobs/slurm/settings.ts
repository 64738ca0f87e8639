import { inputError } from '../../base/errors';
import { MIB, parseSize } from '../../base/format';
import { TEXT, TEXTS, wholeFrom, type ValueType } from '../valueTypes';

/** The resources that each task asks for. An empty text or 0 leaves the choice to the cluster. */
export interface SlurmSettings {
  partition: string;
  account: string;
  gpus: string;
  cpus: number;
  memory: string;
  time: string;
  concurrency: number;
  /** Shell lines, and further #SBATCH lines. */
  setup: string[];
}

function matching(expected: string, pattern: RegExp): ValueType {
  return { ...TEXT, expected, isValid: (value) => typeof value === 'string' && (!value || pattern.test(value)) };
}

/** The values go into #SBATCH lines, so no type admits a text that could start another option or line. */
export const SLURM_OPTIONS: Record<keyof SlurmSettings, [value: string, help: string, type: ValueType]> = {
  partition: [
    'name',
    "Slurm partition to submit to (default: the cluster's default partition)",
    matching('a partition name, or several separated by commas', /^[\w.,+@-]+$/),
  ],
  account: [
    'name',
    'Slurm account to charge (default: your default account)',
    matching('an account name', /^[\w.:+@/-]+$/),
  ],
  gpus: [
    'gpu',
    'GPUs per task, such as 1 or a100:1 (default: 1, or 0 with --device cpu or if the cluster has no GPUs)',
    matching('a number, or a type and a number as in a100:1', /^([\w.+-]+:)?\d+$/),
  ],
  cpus: ['n', "CPU cores per task (default: the cluster's default)", wholeFrom(0)],
  memory: [
    'size',
    "host memory per task, such as 32GB (default: the cluster's default)",
    matching('a size with its unit, such as 32GB', /^[\d.]+ *[kmgt](i?b)?$/i),
  ],
  time: [
    'limit',
    "time limit per task, such as 30 (minutes) or 2:00:00 (default: the partition's default)",
    matching('minutes, H:MM:SS or D-H:MM:SS', /^((\d+-)?\d+(:\d+){0,2}|infinite|unlimited)$/i),
  ],
  concurrency: ['n', 'maximum number of checkpoints to score at the same time (default: no limit)', wholeFrom(0)],
  setup: [
    'line',
    'shell command to run before scoring, or an extra #SBATCH line; repeatable',
    { ...TEXTS, expected: 'a list of lines' },
  ],
};

export const DEFAULT_SLURM_SETTINGS: SlurmSettings = {
  partition: '',
  account: '',
  gpus: '',
  cpus: 0,
  memory: '',
  time: '',
  concurrency: 0,
  setup: [],
};

/** `nameOf` gives the flag or setting that a key came from. */
export function checkedSlurmSettings(
  given: Partial<Record<keyof SlurmSettings, unknown>>,
  nameOf: (key: string) => string,
): SlurmSettings {
  const entries = (Object.keys(SLURM_OPTIONS) as (keyof SlurmSettings)[]).map((key) => {
    const typed = given[key] ?? DEFAULT_SLURM_SETTINGS[key];
    const takesText = typeof DEFAULT_SLURM_SETTINGS[key] === 'string';
    const value = takesText && (typeof typed === 'string' || typeof typed === 'number') ? String(typed).trim() : typed;
    const [, , { expected, isValid }] = SLURM_OPTIONS[key];
    if (!isValid(value)) throw inputError(nameOf(key), `${JSON.stringify(typed)} is not valid`, `Use ${expected}`);
    return [key, value];
  });
  const settings = Object.fromEntries(entries) as SlurmSettings;
  if (settings.setup.some((line) => /^\s*#SBATCH\s(.*\s)?(-M|--clusters?\b(?!-))/m.test(line)))
    throw inputError(
      nameOf('setup'),
      'RunLens cannot track jobs that an #SBATCH line sends to another cluster',
      'Set SLURM_CLUSTERS instead',
    );
  if (settings.memory) parseSize(settings.memory, nameOf('memory'));
  return { ...settings, setup: settings.setup.flatMap((line) => line.split(/\r\n?|\n/)) };
}

/** Returns sbatch's options without their dashes. --gres is used because --gpus does not work with every select plugin. */
export function resourceOptions(settings: SlurmSettings, wantsGpu: boolean): Record<string, string> {
  const { partition, account, cpus, memory, time } = settings;
  const gpus = settings.gpus || (wantsGpu ? '1' : '0');
  const options = {
    partition,
    account,
    gres: /(^|:)0+$/.test(gpus) ? '' : `gpu:${gpus}`,
    'cpus-per-task': cpus ? String(cpus) : '',
    mem: memory && `${Math.ceil(parseSize(memory, 'Slurm memory') / MIB)}M`,
    time,
  };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value));
}
