// The user's word on a source, which outranks all evidence.
import { basename } from 'node:path';
import { inputError } from '../../base/errors';
import { isInside } from '../../files/folders';
import { isFolder, statOf } from '../../files/read';
import type { Warn } from '../../store/files';
import { recallSources, rememberSources } from '../../store/sources';
import { logFilesOf } from '../discovery/runLogFiles';
import { scoreFileAt, scoreFilesIn } from '../scores/scoreFiles';
import { logsOf, type Assembly, type Source } from './assembly';
import { OWN_FOLDER, OWN_LOG } from './join';
import { nameFromPath } from './names';
import { kindOfFolder, type Part } from './survey';

function sourceAt(path: string, reason: string): Source & Part {
  return { path, kind: isFolder(path) ? (kindOfFolder(path) ?? 'logs') : 'log', reason };
}

/** A run of one file or folder. */
export function loneRun(path: string): Assembly {
  const source = sourceAt(path, isFolder(path) ? OWN_FOLDER : OWN_LOG);
  return { path, name: nameFromPath(source), sources: [source], leftOut: [], detached: [] };
}

const isAmong = (paths: string[], path: string): boolean => paths.some((each) => isInside(each, path));

const ATTACHED = 'You attached it.';

function scoreFilesAt(path: string): string[] {
  const files = isFolder(path) ? scoreFilesIn(path, 'attached') : [scoreFileAt(path) ?? []].flat();
  return files.map((file) => file.path);
}

/** A run's path changes when its first checkpoint comes, so choices may be stored under any of its sources. */
export function withChoices(run: Assembly): Assembly {
  const stores = run.sources.filter(({ path, isInner }) => !isInner && path !== run.path).map(({ path }) => path);
  const chosen = new Map<string, boolean>();
  for (const { attached, detached } of [...stores, run.path].map(recallSources)) {
    for (const path of attached) chosen.set(path, true);
    for (const path of detached) chosen.set(path, false);
  }
  if (chosen.size === 0) return run;
  const those = (isAttached: boolean): string[] =>
    [...chosen.keys()].filter((path) => chosen.get(path) === isAttached && path !== run.path);
  const [attached, detached] = [those(true), those(false)];
  const isKept = ({ path }: Source): boolean =>
    path === run.path || !(attached.includes(path) || isAmong(detached, path));
  const scores = attached.flatMap(scoreFilesAt);
  const logs = attached.filter((path) => !scores.includes(path));
  const sources = [...run.sources.filter(isKept), ...logs.map((path) => sourceAt(path, ATTACHED))];
  const scoreFiles = [
    ...(run.scoreFiles ?? []).filter(({ path }) => !scores.includes(path)),
    ...scores.map((path) => ({ path, reason: ATTACHED })),
  ].filter(({ path }) => attached.includes(path) || !isAmong(detached, path));
  return { ...run, sources, scoreFiles, detached, innerRuns: attached.length > 0 ? undefined : run.innerRuns };
}

/** What is attached to one run leaves the others, and what is detached becomes a run of its own. */
export function allWithChoices(found: Assembly[]): Assembly[] {
  const runs = found.map(withChoices);
  const changed = runs.filter((run, index) => run !== found[index]);
  const takers = new Map(
    changed.flatMap((run) => [...run.sources, ...(run.scoreFiles ?? [])].map(({ path }) => [path, run] as const)),
  );
  const kept = runs.flatMap((run) => {
    const isTaken = ({ path, kind }: Source): boolean =>
      kind !== 'checkpoints' && kind !== 'rollouts' && !changed.includes(run) && takers.has(path);
    const taken = run.sources.filter(isTaken).map(({ path }) => path);
    if (taken.length === 0) return [run];
    const sources = run.sources.filter(({ path }) => !isAmong(taken, path));
    const lead = taken.includes(run.path) ? sources.find(({ kind }) => kind !== 'rollouts' && kind !== 'hydra') : run;
    return lead ? [{ ...run, path: lead.path, sources, leftOut: [...run.leftOut, ...taken] }] : [];
  });
  const paths = new Set(kept.flatMap(({ sources }) => sources.map(({ path }) => path)));
  const freed = new Set(changed.flatMap(({ detached }) => detached).filter((path) => statOf(path) && !paths.has(path)));
  return [...kept, ...Array.from(freed, loneRun)];
}

function choose(run: string, path: string, isAttached: boolean, warn: Warn | undefined): void {
  const { attached, detached } = recallSources(run);
  if ((isAttached ? attached : detached).includes(path)) return;
  const listed = (paths: string[], isAdded: boolean): string[] => [
    ...paths.filter((each) => each !== path),
    ...(isAdded ? [path] : []),
  ];
  rememberSources(run, { attached: listed(attached, isAttached), detached: listed(detached, !isAttached) }, warn);
}

/** `path` is a log, or a folder with logs or a Hydra config. */
export function attachSource(run: string, path: string, warn?: Warn): void {
  if (!statOf(path))
    throw inputError(path, 'there is no such file or folder', 'Specify a log file, or a folder of logs');
  if (isInside(path, run))
    throw inputError(
      path,
      "this is the run's own folder, or a folder that contains it",
      'Specify one log file, or a folder of logs',
    );
  const isEmpty = isFolder(path) && logFilesOf(path).length === 0 && scoreFilesAt(path).length === 0;
  if (isEmpty && kindOfFolder(path) !== 'hydra')
    throw inputError(path, 'there is no log in this folder', 'Specify the log file itself');
  choose(run, path, true, warn);
}

export function detachSource(run: Assembly, path: string, warn?: Warn): void {
  if (path === run.path)
    throw inputError(path, 'a run cannot be detached from itself', 'Specify one of its other sources');
  const known = [...run.sources.map((source) => source.path), ...logsOf(run), ...run.detached];
  if (!known.includes(path))
    throw inputError(
      path,
      `this is not one of the sources of ${run.name ?? basename(run.path)}`,
      "Check the run's list of sources (runlens ls --sources)",
    );
  choose(run.path, path, false, warn);
}
