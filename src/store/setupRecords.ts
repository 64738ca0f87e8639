/** What is known of a setup besides its results: its name, whether it is pinned, and how and when it was asked for. */
import { join } from 'node:path';
import { inputError } from '../base/errors';
import { isObject } from '../base/json';
import type { SetupRequest } from '../protocol/jobs';
import { findStored, readStored, relocated, SETUPS_FOLDER, writeStored, type Warn } from './files';

const LONGEST_NAME = 80;

export interface SetupRecord {
  name?: string;
  /** Of two setups with one name, the one that got it last keeps it. */
  namedAt?: string;
  /** Of a run's pinned setups, the latest counts. */
  pinnedAt?: string;
  askedAt?: string;
  request?: SetupRequest;
}

export const recordFileOf = (id: string): string => join(SETUPS_FOLDER, `${id.replace(/\W/g, '_')}.json`);

export function requireSetupName(name: string): void {
  if (name.trim() !== name || name === '' || name.length > LONGEST_NAME || /\p{Cc}/u.test(name))
    throw inputError(
      `"${name.slice(0, LONGEST_NAME)}"`,
      'this is not a valid setup name',
      `Use one line of up to ${LONGEST_NAME} characters, with no space at either end`,
    );
}

function withPathsNow(request: SetupRequest, now: (path: string) => string): SetupRequest {
  switch (request.kind) {
    case 'kl':
      return {
        ...request,
        reference: { ...request.reference, path: now(request.reference.path) },
        sets: request.sets.map((set) => ({ ...set, file: set.file && now(set.file) })),
      };
    case 'reward':
      return { ...request, files: request.files.map(now), tokenizer: request.tokenizer && now(request.tokenizer) };
    case 'diffusion':
      return {
        ...request,
        reference: request.reference && now(request.reference),
        sets: request.sets.map((set) => ({ ...set, file: now(set.file) })),
      };
  }
}

/** A damaged record counts as empty, which loses no result. */
export function recallSetup(run: string, id: string): SetupRecord {
  try {
    const { savedIn, request, ...stored } = readStored(findStored(run, recordFileOf(id)) ?? '');
    const now = (path: string): string => relocated(path, String(savedIn), run);
    return {
      ...Object.fromEntries(Object.entries(stored).filter(([, value]) => typeof value === 'string')),
      ...(isObject(request) && { request: withPathsNow(request as SetupRequest, now) }),
    };
  } catch {
    return {};
  }
}

export function changeSetup(run: string, id: string, change: SetupRecord, warn?: Warn): void {
  writeStored(run, recordFileOf(id), { ...recallSetup(run, id), ...change, savedIn: run }, warn);
}

/** A watch or a Slurm task gives the same time for each of its results, so only the first one writes. */
export function rememberAsked(run: string, id: string, askedAt: string, request: SetupRequest, name?: string): void {
  if (askedAt <= (recallSetup(run, id).askedAt ?? '')) return;
  changeSetup(run, id, { askedAt, request, ...(name && { name, namedAt: askedAt }) });
}

export function unpinAll(run: string, ids: string[]): void {
  for (const id of ids) if (recallSetup(run, id).pinnedAt) changeSetup(run, id, { pinnedAt: undefined });
}
