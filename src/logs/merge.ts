import { basename, dirname } from 'node:path';
import { naturalOrder } from '../base/lists';
import type { Layer } from '../metrics/table/table';
import type { Branch } from './history';
import { cutAbandoned } from './launches/branches';
import { divergence } from './launches/divergence';
import { clip, launchesOf, type Launch } from './launches/launch';
import { onOneAxis } from './launches/stepAxes';
import type { LogSource } from './logFile';
import { EXACTNESS } from './reader';

interface MergedLogs {
  /** The most exact first. */
  layers: Layer[];
  abandoned: { label: string; layer: Layer }[];
  /** Those that the table is made of, and those that a later one replaced. */
  launches: Launch[];
  warnings: string[];
}

/** Undoes how trackers rename the Trainer's keys. MLflow also writes "@" as "_at_", and Ray prefixes its event tags. */
function plainSpelling(key: string): string {
  return key
    .replace(/^ray\/tune\//, '')
    .replace(/^train\//, '')
    .replace(/^(eval|test)\//, '$1_')
    .replaceAll('_at_', '@');
}

/** Gives keys that mean the same in different logs one spelling: the plain one if any log has it. */
function commonSpellings(keysOfLogs: string[][]): (key: string) => string {
  const spellings = new Map<string, string>();
  const ambiguous = new Set<string>();
  for (const keys of keysOfLogs) {
    const seen = new Set<string>();
    for (const key of keys) {
      const plain = plainSpelling(key);
      if (seen.has(plain)) ambiguous.add(plain);
      seen.add(plain);
      if (key === plain || !spellings.has(plain)) spellings.set(plain, key);
    }
  }
  return (key) => (ambiguous.has(plainSpelling(key)) ? key : (spellings.get(plainSpelling(key)) ?? key));
}

/** Inferred steps are trusted beside stated ones only if they line up with one log, or go on where all have stopped. */
function misaligned(guessed: Launch, stated: Launch[]): boolean {
  const related = stated.filter(({ keys }) => [...guessed.keys].some((key) => keys.has(key)));
  if (related.every(({ last }) => last < guessed.first && guessed.first > 1)) return false;
  return related.length > 0 && !related.some((other) => divergence(other, guessed)?.steps === 0);
}

/** W&B's copy of the console has no steps, and the run file beside it has the same rows. */
function repeatsWandbFile({ source: { file } }: Launch, stated: Launch[]): boolean {
  const isBeside = ({ source }: Launch): boolean =>
    source.file.endsWith('.wandb') && dirname(source.file) === dirname(dirname(file));
  return basename(file) === 'output.log' && stated.some(isBeside);
}

/** Among equally exact logs, a resume comes before the launch that it resumed, and a longer log before a shorter. */
function byPrecedence(first: Launch, second: Launch): number {
  const rank = ({ source }: Launch): number => EXACTNESS.indexOf(source.exactness);
  return (
    rank(first) - rank(second) ||
    Number(first.source.former) - Number(second.source.former) ||
    second.layer.lines.steps[0] - first.layer.lines.steps[0] ||
    second.last - first.last ||
    second.index - first.index
  );
}

/** An overwritten version of a file counts only up to the step at which its successor starts. */
function overwrittenFrom({ source, index }: Launch, all: Launch[]): number {
  const successors = source.former
    ? all.filter((other) => other.index > index && other.source !== source && other.source.file === source.file)
    : [];
  return Math.min(...successors.map(({ layer }) => layer.lines.steps[0]));
}

function abandonedLabel(file: string, { lines: { steps } }: Layer): string {
  return `steps ${steps[0]} to ${steps[steps.length - 1]} in ${basename(file)}`;
}

/** Joins a run's logs so that each value appears once, from its most exact source, on the latest branch. */
export function mergeLogs(sources: LogSource[]): MergedLogs {
  const filled = sources
    .filter(({ history }) => !history.isEmpty)
    .sort((first, second) => naturalOrder(first.file, second.file))
    .map((source) => ({ source, branch: source.history.current }));
  const spell = commonSpellings(filled.map(({ branch }) => [...branch.metrics.keys()]));
  const layerOf = ({ file, former }: LogSource, branch: Branch): Layer => ({
    ...branch,
    file: former ? undefined : file,
    metrics: new Map(Array.from(branch.metrics, ([key, points]) => [spell(key), points])),
  });
  const axis = onOneAxis(filled.map(({ source, branch }) => ({ source, layer: layerOf(source, branch) })));
  const all = launchesOf(axis.logs);

  const stated = all.filter(({ isGuessed }) => !isGuessed);
  const unusable = new Set(all.filter((launch) => launch.isGuessed && misaligned(launch, stated)));
  const launches = all.filter((launch) => !unusable.has(launch));
  const doubts = cutAbandoned(launches);

  const abandoned = launches.flatMap(({ source, layer, staleFrom, isLastOfLog }) =>
    [
      ...(isLastOfLog && !axis.movedSources.has(source)
        ? source.history.abandoned.map((branch) => layerOf(source, branch))
        : []),
      ...(staleFrom < Infinity ? [clip(layer, staleFrom, Infinity)] : []),
    ]
      .filter(({ lines }) => lines.steps.length > 0)
      .map((branch) => ({ label: abandonedLabel(source.file, branch), layer: branch })),
  );
  const layers = launches.toSorted(byPrecedence).map((launch) => {
    const until = Math.min(launch.staleFrom, overwrittenFrom(launch, launches));
    return until < Infinity ? clip(launch.layer, -Infinity, until) : launch.layer;
  });
  const leftOut = [...unusable]
    .filter((launch) => !repeatsWandbFile(launch, stated))
    .map(
      ({ source }) =>
        `${source.file} is skipped: it has no step numbers, and its rows do not line up with the run's other logs.`,
    );
  return { layers, abandoned, launches, warnings: [...axis.warnings, ...new Set(leftOut), ...doubts] };
}
