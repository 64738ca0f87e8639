/** A run's saved results, gathered into named setups. No samples are read. */
import { inputError } from '../base/errors';
import { groupBy } from '../base/lists';
import { byStep, stepFolderOf } from '../checkpoints/layout';
import { runOf } from '../checkpoints/runFolder';
import { digest } from '../files/digest';
import { realPathOf } from '../files/read';
import type { SetupRequest } from '../protocol/jobs';
import { KINDS, setupLabel } from '../results/kinds';
import type { ResultKind } from '../results/result';
import { namesByTraits } from '../results/setupNames';
import { listResults, type SavedResult } from './resultFile';
import { recallSetup, type SetupRecord } from './setupRecords';
import { standingsOf, type LoggedValues, type Standing } from './standing';

export type ListedResult<Kind extends ResultKind = ResultKind> = SavedResult<Kind> & Standing;

export interface Setup<Kind extends ResultKind = ResultKind> {
  id: string;
  /** Its id, and the keys of format 1 that have joined it. */
  keys: string[];
  /** Its place in the order of computing, in which 1 is the latest. */
  number: number;
  name: string;
  description: string;
  isPinned: boolean;
  askedAt: string;
  /** Setups of format 1 have none. */
  request: SetupRequest<Kind> | undefined;
  /** What its charts show, in step order. */
  results: ListedResult<Kind>[];
  /** Results of overwritten checkpoints and of earlier trainings, in step order. */
  stale: ListedResult<Kind>[];
  /** All its results, also those that a later scoring replaced. The most recently computed is first. */
  all: ListedResult<Kind>[];
}

export interface Setups<Kind extends ResultKind = ResultKind> {
  /** The first is the one that a run's views take: the pinned one, or else the one last asked for. */
  setups: Setup<Kind>[];
  /** Messages about saved files that could not be read. */
  problems: string[];
}

function groupsOf<Kind extends ResultKind>(results: ListedResult<Kind>[]): Map<string, ListedResult<Kind>[]> {
  const joined = new Map(
    results.flatMap(({ setup, evidence }) => (evidence?.format1Setups ?? []).map((key) => [key, setup])),
  );
  return groupBy(results, ({ setup }) => joined.get(setup) ?? setup);
}

/** The options that decide the tokens but are not part of a result. */
function traitsOfRequest(request: SetupRequest | undefined): string[] {
  const {
    systemPrompt,
    templateVariables = {},
    chat = 'auto',
    seed = 0,
  } = (request?.kind !== 'diffusion' && request?.text) || {};
  const variables = Object.entries(templateVariables).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return [
    variables.join(', ') || 'no template variables',
    systemPrompt ? `system prompt ${digest(systemPrompt).slice(0, 4)}` : 'no system prompt',
    `chat template: ${chat}`,
    `seed ${seed}`,
  ];
}

/** A name that the user gave, unless another setup got it later. The others are named by what sets them apart. */
function namesOf(groups: { id: string; latest: SavedResult; record: SetupRecord }[]): string[] {
  const automatic = namesByTraits(
    groups.map(({ id, latest, record }) => [
      ...KINDS[latest.kind].traits(latest),
      ...traitsOfRequest(record.request),
      `${latest.computedAt.slice(0, 10)}`,
      `key ${id.slice(0, 6)}`,
    ]),
  );
  return groups.map(({ id, record: { name, namedAt = '' } }, index) => {
    const wanted = name ?? automatic[index];
    const isTaken = groups.some(({ record }) => record.name === wanted && (record.namedAt ?? '') > namedAt);
    return isTaken ? `${wanted} (earlier, ${id.slice(0, 6)})` : wanted;
  });
}

function onePerCheckpoint<Listed extends ListedResult>(newestFirst: Listed[], keyOf: (of: Listed) => string): Listed[] {
  return [...new Map(newestFirst.toReversed().map((result) => [keyOf(result), result])).values()].sort(byStep);
}

/** With the run's `log`, results that it contradicts are known to be of an earlier training. */
export function loadSetups<Kind extends ResultKind>(run: string, kind: Kind, log?: LoggedValues): Setups<Kind> {
  const { results, problems } = listResults(run, kind);
  const standings = standingsOf(results, log);
  const listed = results.map((result, index): ListedResult<Kind> => ({ ...result, ...standings[index] }));
  const groups = Array.from(groupsOf(listed), ([id, all]) => {
    const keys = [...new Set([id, ...all.map(({ setup }) => setup)])];
    const record = Object.assign({}, ...keys.toReversed().map((key) => recallSetup(run, key))) as SetupRecord;
    return { id, keys, all, latest: all[0], record };
  });
  const names = namesOf(groups);
  const pinnedAt = groups
    .flatMap(({ record }) => record.pinnedAt ?? [])
    .sort()
    .at(-1);
  const setups = groups.map(({ id, keys, all, latest, record }, index): Setup<Kind> => ({
    id,
    keys,
    number: index + 1,
    name: names[index],
    description: setupLabel(all),
    isPinned: pinnedAt !== undefined && record.pinnedAt === pinnedAt,
    askedAt: record.askedAt ?? latest.computedAt,
    request: record.request?.kind === kind ? (record.request as SetupRequest<Kind>) : undefined,
    results: onePerCheckpoint(
      all.filter(({ stale }) => !stale),
      ({ path, step }) => `${path} ${step}`,
    ),
    stale: onePerCheckpoint(
      all.filter(({ stale }) => stale),
      ({ path, fingerprint }) => `${path} ${fingerprint}`,
    ),
    all,
  }));
  setups.sort(
    (first, second) => Number(second.isPinned) - Number(first.isPinned) || second.askedAt.localeCompare(first.askedAt),
  );
  return { setups, problems };
}

/** `typed` is a setup's name, its key or its number. */
export function findSetup<Found extends Pick<Setup, 'name' | 'keys' | 'number'>>(
  setups: Found[],
  typed: string,
): Found | undefined {
  return (
    setups.find(({ name }) => name.normalize() === typed.normalize()) ??
    setups.find(({ keys, number }) => keys.includes(typed) || String(number) === typed)
  );
}

export function requireSetup<Found extends Pick<Setup, 'name' | 'keys' | 'number'>>(
  where: string,
  setups: Found[],
  typed: string,
): Found {
  const found = findSetup(setups, typed);
  if (found) return found;
  const names = [...new Set(setups.map(({ name }) => `"${name}"`))].join(', ');
  const nextStep = setups.length > 0 ? `Choose one of ${names}, or score it under that setup first` : 'Score it first';
  throw inputError(where, `there is no saved setup ${typed}`, nextStep);
}

/** `selected` is a run, or one checkpoint, which the trainer may have deleted. */
export function runMeantBy(selected: string): string {
  return runOf(stepFolderOf(selected));
}

/** The setups that have scored the selection, with only its results. */
export function narrowedTo<Kind extends ResultKind>(setups: Setup<Kind>[], selected: string): Setup<Kind>[] {
  const folder = stepFolderOf(selected);
  const isRun = runOf(folder) === folder;
  const isMeant = ({ path }: ListedResult): boolean => isRun || realPathOf(path) === realPathOf(folder);
  const narrowed = setups.map((setup) => ({
    ...setup,
    results: setup.results.filter(isMeant),
    stale: setup.stale.filter(isMeant),
  }));
  return renumbered(narrowed.filter(({ results, stale }) => results.length + stale.length > 0));
}

/** A command counts only the setups that it can show. */
export function renumbered<Kind extends ResultKind>(setups: Setup<Kind>[]): Setup<Kind>[] {
  return setups.map((setup) => ({ ...setup, number: setups.filter(({ number }) => number <= setup.number).length }));
}
