import { basename, dirname, join, relative } from 'node:path';
import { InputError, messageOf } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { groupBy, naturalOrder } from '../../base/lists';
import { withoutSecrets } from '../../base/redact';
import { isInside } from '../../files/folders';
import { statOf } from '../../files/read';
import { whileUnchanged } from '../../files/whileUnchanged';
import type { RunConfig } from '../../metrics/runData';
import type { Assembly, Source } from '../assembly/assembly';
import { assemblyOf } from '../assembly/lookUp';
import { isEventFile, WANDB_FOLDER } from '../assembly/survey';
import {
  configFilesBeside,
  configFilesOf,
  growsPastItsSettings,
  MODEL_CARD,
  readConfigFile,
  RESOLUTIONS,
  type ConfigFile,
} from './configFiles';
import { flattenInto } from './flatten';
import { LOG_HEAD_BYTES } from './logStart';

const MOST_LAUNCHES = 4;
const MOST_REMEMBERED = 64;

export interface RunSettings {
  file: string;
  /** As the file has them. The keys of a command line may be dotted, and Hydra's values may hold `${…}`. */
  settings: JsonObject;
  /** The folder on this machine in which the launch ran, where that is known. */
  workingFolder?: string;
}

const readSettings = (file: string): JsonObject[] => readConfigFile(file).settings;
const inConfig = whileUnchanged(readSettings, MOST_REMEMBERED);
const inGrowingFile = whileUnchanged(readSettings, MOST_REMEMBERED, LOG_HEAD_BYTES);
const settingsIn = (file: string): JsonObject[] => (growsPastItsSettings(file) ? inGrowingFile : inConfig)(file);

/** Trackers, Hydra and Slurm put the time or the job's number in a name. Other logs go by their first step. */
function latestFirst(first: Source, second: Source): number {
  const [one, other] = [first, second].map(({ path, kind }) =>
    kind === 'wandb' ? (WANDB_FOLDER.exec(basename(path))?.[1] ?? path) : isEventFile(path) ? basename(path) : path,
  );
  const areNumbered = one.replace(/\d+/g, '') === other.replace(/\d+/g, '');
  const bySteps = areNumbered ? 0 : (second.firstStep ?? 0) - (first.firstStep ?? 0);
  // A launch that failed before its first step trained nothing with its settings.
  const byRows = Number(second.firstStep !== undefined) - Number(first.firstStep !== undefined);
  return byRows || bySteps || naturalOrder(other, one);
}

/**
 * Each launch leaves one source of each sort, so the latest of every sort make the latest launch. This needs no
 * comparison between the clocks of two programs.
 */
function configFilesOfRun({ path, sources, detached }: Assembly): (ConfigFile & { workingFolder?: string })[] {
  const withFiles = sources.flatMap((source) => {
    const { kind } = source;
    const files = kind === 'rollouts' ? [] : configFilesOf({ ...source, kind });
    const beside = source.isInner && kind === 'log' ? configFilesBeside(source.path) : [];
    return files.length + beside.length > 0 ? [{ ...source, files: [...files, ...beside] }] : [];
  });
  const sortOf = ({ kind, path: each }: Source): string =>
    ['checkpoints', 'output'].includes(kind)
      ? each
      : kind === 'log'
        ? `${isEventFile(each)} ${each.endsWith('.err')}`
        : kind;
  const commonFolder = sources.find(({ workingFolder }) => workingFolder)?.workingFolder;
  const files = [...groupBy(withFiles, sortOf).values()].flatMap((same) =>
    same
      .sort(latestFirst)
      .slice(0, MOST_LAUNCHES)
      .flatMap(({ files: own, workingFolder = commonFolder }, age) =>
        own.map((file) => ({ ...file, workingFolder, age })),
      ),
  );
  // A user's own file may have been overridden in every launch, so it comes after all of them.
  const rank = ({ age, resolution, file }: (typeof files)[number]): number[] => [
    resolution === 'written' ? MOST_LAUNCHES : age,
    RESOLUTIONS.indexOf(resolution),
    Number(dirname(file) !== path),
  ];
  const ordered = files
    .filter(({ file }) => !detached.some((each) => isInside(each, file)))
    .sort(
      (first, second) =>
        rank(first)
          .map((value, at) => value - rank(second)[at])
          .find(Boolean) ?? 0,
    );
  return [...groupBy(ordered, ({ file }) => file).values()].map(([first]) => first);
}

function leftOut(file: string, error: unknown): string {
  const message = error instanceof InputError ? error.message : `${file}: ${messageOf(error).split('\n')[0]}`;
  return `This file's settings are skipped. ${withoutSecrets(message)}`;
}

/** The settings in each of a run's sources: the latest launch first, and within a launch the most resolved first. */
export function settingsOfRun(run: string, assembly = assemblyOf(run), warnings: string[] = []): RunSettings[] {
  return configFilesOfRun(assembly).flatMap(({ file, workingFolder }) => {
    try {
      return settingsIn(file).map((settings) => ({ file, settings, workingFolder }));
    } catch (error) {
      warnings.push(leftOut(file, error));
      return [];
    }
  });
}

/** A run's settings under dotted names. It returns the same object until one of their files changes. */
export class ConfigReader {
  private known: { stamp: string; config: RunConfig } | undefined;

  read(run: Assembly): RunConfig {
    const configs = configFilesOfRun(run).map(({ file }) => file);
    // training_args.bin does not name the model, but the card that TRL writes beside it does.
    const hasPickle = configs.some((file) => file.endsWith('.bin'));
    const files = [...configs, ...(hasPickle ? [join(run.path, MODEL_CARD)].filter(statOf) : [])];
    const stamp = JSON.stringify(
      files.map((file) => {
        const stats = statOf(file);
        return growsPastItsSettings(file)
          ? [file, stats?.ino, Math.min(LOG_HEAD_BYTES, stats?.size ?? 0)]
          : [file, stats?.size, stats?.mtimeMs];
      }),
    );
    if (this.known?.stamp !== stamp) this.known = { stamp, config: flatConfigOf(run.path, files) };
    return this.known.config;
  }
}

function flatConfigOf(run: string, files: string[]): RunConfig {
  const config = { values: new Map<string, string>(), files: [] as string[], warnings: [] as string[] };
  for (const file of files) {
    try {
      const found = settingsIn(file);
      for (const settings of found) flattenInto(config.values, settings);
      if (found.length > 0) config.files.push(relative(run, file) || basename(file));
    } catch (error) {
      config.warnings.push(leftOut(file, error));
    }
  }
  return config;
}
