import { basename, join, relative, resolve } from 'node:path';
import { inputError, messageOf } from '../base/errors';
import { statOf } from '../files/read';
import type { Analysis, Attribution, JensenShannon, TokenShifts, WeightChanges } from '../results/analyses/result';
import type { KlResult } from '../results/kl/result';
import type { ResultKey } from '../results/result';
import { findStored, readStored, storedFilesIn, storedStem, writeStored, type Warn } from './files';
import { fileStemOf } from './results';
import { compareWeights } from './standing';

const WEIGHTS_FOLDER = 'weights';

function fileOf(run: string, result: ResultKey, kind: Analysis['kind']): string {
  return join('analyses', `${fileStemOf(run, result)}.${kind}.json`);
}

export function analysisFilesOf(run: string, result: ResultKey): string[] {
  return (['jensen-shannon', 'token-shifts', 'attribution'] as const).map((kind) => fileOf(run, result, kind));
}

/** Non-finite numbers are stored as strings. A token's label may read "NaN" too. */
function withNumbers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withNumbers);
  if (typeof value === 'string') return /^(NaN|-?Infinity)$/.test(value) ? Number(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [key, key === 'label' ? each : withNumbers(each)]),
  );
}

function readAnalysis<T extends Analysis>(file: string, kind: T['kind'], lists: (keyof T)[]): T {
  const analysis = withNumbers(readStored(file)) as T;
  if (analysis.kind === kind && lists.every((key) => Array.isArray(analysis[key]))) return analysis;
  throw inputError(file, 'this saved analysis is corrupted', 'Delete it and compute it again');
}

export function loadJensenShannon(run: string, result: KlResult): JensenShannon | undefined {
  const file = findStored(run, fileOf(run, result, 'jensen-shannon'));
  return file === undefined ? undefined : readAnalysis<JensenShannon>(file, 'jensen-shannon', ['sets']);
}

export function loadTokenShifts(run: string, result: ResultKey): TokenShifts | undefined {
  const file = findStored(run, fileOf(run, result, 'token-shifts'));
  return file === undefined ? undefined : readAnalysis<TokenShifts>(file, 'token-shifts', ['sets']);
}

export function loadAttribution(run: string, result: KlResult): Attribution | undefined {
  const file = findStored(run, fileOf(run, result, 'attribution'));
  return file === undefined
    ? undefined
    : readAnalysis<Attribution>(file, 'attribution', ['samples', 'whole', 'restored']);
}

/** The most recently computed first. Those of a checkpoint that has been overwritten are left out. */
export function loadWeightChanges(
  run: string,
  onProblem: (message: string) => void = () => undefined,
): WeightChanges[] {
  const savedAt = (file: string): number => statOf(file)?.mtimeMs ?? 0;
  return storedFilesIn(run, WEIGHTS_FOLDER)
    .sort((first, second) => savedAt(second) - savedAt(first))
    .flatMap((file) => {
      try {
        const changes = readAnalysis<WeightChanges>(file, 'weights', ['tensors']);
        const path = resolve(run, changes.checkpoint.path);
        if (compareWeights(path, changes.files ?? []).stale) return [];
        return { ...changes, checkpoint: { ...changes.checkpoint, path } };
      } catch (error) {
        onProblem(messageOf(error));
        return [];
      }
    });
}

/** `result` is the one that the analysis is of. Weight changes belong to no result. */
export function saveAnalysis(run: string, analysis: Analysis, result?: ResultKey, warn?: Warn): string {
  if (analysis.kind !== 'weights')
    return writeStored(run, fileOf(run, result as ResultKey, analysis.kind), analysis, warn);
  const { checkpoint, reference } = analysis;
  const path = relative(run, checkpoint.path);
  const name = `${storedStem(basename(checkpoint.path), path, checkpoint.fingerprint, reference.fingerprint)}.json`;
  return writeStored(run, join(WEIGHTS_FOLDER, name), { ...analysis, checkpoint: { ...checkpoint, path } }, warn);
}
