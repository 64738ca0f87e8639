import { basename, dirname, relative } from 'node:path';
import { ancestorsOf } from '../../checkpoints/locate';
import { isInside } from '../../files/folders';
import { statOf } from '../../files/read';
import type { ShownSource } from '../../metrics/table/view';
import type { Assembly, Source } from './assembly';

const KINDS: Record<Source['kind'] | 'scores', string> = {
  checkpoints: 'Checkpoints',
  output: 'Output folder',
  logs: 'Logs',
  tensorboard: 'TensorBoard',
  wandb: 'W&B',
  mlflow: 'MLflow',
  hydra: 'Hydra config',
  log: 'Log',
  rollouts: 'Rollouts',
  scores: 'Scores',
};

/** A run's sources as a user sees them, with those that were detached. Paths start at the folder that they share. */
export function shownSources({ path: run, sources, scoreFiles = [], detached }: Assembly): ShownSource[] {
  // Listing event files and Hydra's empty log beside their folders would tell nothing more.
  const whole = new Set(
    sources.filter(({ kind }) => kind === 'tensorboard' || kind === 'hydra').map(({ path }) => path),
  );
  const isScores = ({ path }: Source): boolean => scoreFiles.some((file) => file.path === path);
  const listed = [
    ...sources.filter((source) => !(source.isInner && whole.has(dirname(source.path))) && !isScores(source)),
    ...scoreFiles.map((file) => ({ ...file, kind: 'scores' as const })),
  ];
  const holdsAll = (folder: string): boolean => listed.every(({ path }) => isInside(folder, path));
  const shared = ancestorsOf(run).find(holdsAll);
  const labelOf = (path: string): string =>
    shared && shared !== dirname(shared) && isInside(shared, path) ? relative(shared, path) || basename(path) : path;
  return [
    ...listed.map(({ path, kind, reason }) => ({
      path,
      label: labelOf(path),
      kind: KINDS[kind],
      reason: statOf(path) ? reason : `${reason} It no longer exists.`,
      action: path === run || kind === 'rollouts' ? null : ('detach' as const),
    })),
    ...detached.map((path) => ({
      path,
      label: labelOf(path),
      kind: 'Detached',
      reason: 'You detached it.',
      action: 'attach' as const,
    })),
  ];
}
