/** Decides whether a saved result still belongs to its run, or to weights or a training that have been replaced. */
import { join } from 'node:path';
import { groupBy } from '../base/lists';
import { byStep, findLayout, stepOf } from '../checkpoints/layout';
import { isGone } from '../checkpoints/runFolder';
import { compareContent } from '../files/content';
import { statOf } from '../files/read';
import { valueAt } from '../metrics/series/series';
import type { MetricTable } from '../metrics/table/table';
import type { Staleness, TrainingCurve, WeightsFile } from '../results/result';
import type { SavedResult } from './resultFile';

/** What a run's logs show now. */
export type LoggedValues = Pick<MetricTable, 'steps' | 'points' | 'isInferred'>;

export interface Standing {
  stale?: Staleness;
  isDeleted: boolean;
  /** A reason to doubt it that is too weak to leave it out. */
  doubt?: string;
  /** Files that were copied or touched since it was scored, and that only a full read can confirm. */
  unconfirmed: { file: string; size: number }[];
}

/** Two logs of one training differ by rounding, to two decimals or three digits at worst. */
const ROUNDING = 0.0051;

function modifiedAt(checkpoint: string): number {
  const layout = findLayout(checkpoint);
  return statOf(layout ? ('file' in layout ? layout.file : layout.folder) : checkpoint)?.mtimeMs ?? 0;
}

/** Compares a checkpoint's files with those that were scored. */
export function compareWeights(checkpoint: string, files: WeightsFile[]): Standing & { isMissing: boolean } {
  const found = files.map((saved) => {
    const file = join(checkpoint, saved.path);
    return { file, size: saved.size, state: compareContent(file, saved) };
  });
  const isMissing = found.some(({ state }) => state === 'missing');
  const isDifferent = found.some(({ state }) => state === 'different');
  return {
    stale: isDifferent ? 'overwritten' : undefined,
    isMissing,
    isDeleted: (isMissing || files.length === 0) && isGone(checkpoint),
    unconfirmed: isDifferent ? [] : found.filter(({ state }) => state === 'unconfirmed'),
  };
}

const weightsKeyOf = ({ evidence }: SavedResult): string => evidence?.files.map(({ digest }) => digest).join() ?? '';

/** `latest` is the newest result, under any setup, at the same path and step. */
function onDisk(result: SavedResult, latest: SavedResult): Standing {
  const { name, path, step, computedAt, evidence } = result;
  const { isMissing, ...standing } = compareWeights(path, evidence?.files ?? []);
  // A folder that the trainer saves over as it goes on, such as the run's own, is no different from a deleted checkpoint.
  const hasMovedOn = !standing.isDeleted && step !== null && Number(stepOf(path)) > step;
  if (standing.isDeleted || hasMovedOn) {
    const wasReplaced = evidence && latest.evidence && weightsKeyOf(latest) !== weightsKeyOf(result);
    return { stale: wasReplaced ? 'overwritten' : undefined, isDeleted: true, unconfirmed: [] };
  }
  if ((evidence && !isMissing) || modifiedAt(path) <= Date.parse(computedAt)) return standing;
  if (evidence) return { ...standing, stale: 'overwritten' };
  const doubt = `${name} was written or copied after an older version of RunLens scored it, so this result may be for different weights. Score it again to be sure.`;
  return { ...standing, doubt };
}

/** Undefined while the logs neither contradict the curve nor reach its end. */
function agreesWith(log: LoggedValues, { key, points }: TrainingCurve): boolean | undefined {
  const keys = [key, `train/${key}`, key.replace(/^train\//, '')];
  const logged = keys.map((each) => log.points(each)).find(({ steps }) => steps.length > 0);
  if (!logged) return undefined;
  const compared = (shift: number): (boolean | undefined)[] =>
    points.map(([step, then]) => {
      const now = log.isInferred(step + shift) ? undefined : valueAt(logged, step + shift);
      return now === undefined ? undefined : Math.abs(now - then) <= ROUNDING * Math.max(1, Math.abs(then));
    });
  const matches = compared(0);
  if (!matches.includes(false)) return matches.at(-1);
  // Some trainers count from zero in one of their files and from one in another.
  const isShifted = (shifted: typeof matches): boolean =>
    !shifted.includes(false) && shifted.filter(Boolean).length > 2;
  return [1, -1].map(compared).some(isShifted);
}

/** Returns a lookup from a result to all the results that share its key. */
function sharing(results: SavedResult[], keyOf: (result: SavedResult) => string): (of: SavedResult) => SavedResult[] {
  const groups = groupBy(results, keyOf);
  return (of) => groups.get(keyOf(of)) ?? [];
}

/** `results` are all of one run and kind, the most recently computed first. */
export function standingsOf(results: SavedResult[], log?: LoggedValues): Standing[] {
  const atPlace = sharing(results, ({ path, step }) => `${path} ${step}`);
  const ofWeights = sharing(results, (each) => `${each.path} ${each.step} ${weightsKeyOf(each)}`);
  const standings = results.map((result) => onDisk(result, atPlace(result)[0]));
  // When each overwritten checkpoint got its new weights, at the latest.
  const replacements = results
    .filter((_, index) => standings[index].stale)
    .map((old) => {
      const later = atPlace(old).filter((each) => each.computedAt > (ofWeights(old).at(0)?.computedAt ?? ''));
      const times = [modifiedAt(old.path) || Infinity, ...later.map(({ computedAt }) => Date.parse(computedAt))];
      return { name: old.name, step: old.step, at: Math.min(...times) };
    });
  const lastStep = log?.steps.at(-1);
  const lastLogged = results
    .filter(({ step }) => Number(step ?? Infinity) <= Number(lastStep))
    .sort(byStep)
    .at(-1);

  return standings.map((standing, index): Standing => {
    const { name, path, step } = results[index];
    if (standing.stale || step === null) return standing;
    // Weights that are scored again after a relaunch would take the new training's curve, so the first result counts.
    const { evidence, computedAt } = ofWeights(results[index]).at(-1) as SavedResult;
    const agrees = log && evidence?.curve && agreesWith(log, evidence.curve);
    if (agrees === false) return { ...standing, stale: 'earlier-training' };
    const isPastLog = log !== undefined && step > Number(lastStep) + 2 * loggingInterval(log);
    if (agrees && !isPastLog) return standing;
    const replaced = replacements.find(
      (each) => Number(each.step ?? Infinity) < step && each.at > Date.parse(computedAt),
    );
    if (replaced && (standing.isDeleted || isPastLog)) return { ...standing, stale: 'earlier-training' };
    const isOlder = isPastLog && !standing.isDeleted && lastLogged && modifiedAt(lastLogged.path) > modifiedAt(path);
    const newer = replaced ?? (isOlder ? lastLogged : undefined);
    const doubt = `${name} is older than ${newer?.name}, so it may be left over from an earlier training run in this folder. If so, move it out of the folder.`;
    return newer ? { ...standing, doubt } : standing;
  });
}

function loggingInterval({ steps }: LoggedValues): number {
  return steps.length > 1 ? steps[steps.length - 1] - steps[steps.length - 2] : 1;
}
