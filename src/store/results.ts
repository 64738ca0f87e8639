import { rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { inputError } from '../base/errors';
import { runOf } from '../checkpoints/runFolder';
import type { Result, ResultOf } from '../results/kinds';
import type { PackedTokens, TokenDetails } from '../results/kl/tokens';
import { ENGINE_VERSION, type Evidence, type ResultKey, type ResultKind } from '../results/result';
import { findStored, removeStored, storedStem, writeStoredBytes, type Warn } from './files';
import { discardTokens, unpackTokens } from './packedTokens';
import { encodeResult, listResults, readResult, type SavedResult } from './resultFile';
import { readTokens } from './tokens';

/** Each checkpoint and setup has its own file, so that writers never share a file and a rescore replaces only itself. */
export function fileStemOf(run: string, { name, path, fingerprint, setup }: ResultKey): string {
  return storedStem(name, relative(run, path), fingerprint, setup);
}

const resultFileOf = (run: string, key: ResultKey & { kind: ResultKind }): string =>
  join(key.kind, `${fileStemOf(run, key)}.json`);
export const tokensFileOf = (run: string, key: ResultKey): string => join('tokens', `${fileStemOf(run, key)}.bin`);

/**
 * The tokens are written first, so that a reader that sees the result also finds them. They are a hundred times its size,
 * so on a nearly full disk they are dropped to make room for the result.
 */
function writeResult(run: string, result: Result, details?: PackedTokens, warn?: Warn, evidence?: Evidence): string {
  const save = (): string =>
    writeStoredBytes(run, resultFileOf(run, result), encodeResult(run, result, evidence), warn);
  if (!details) return save();
  let tokensFile: string | undefined;
  try {
    tokensFile = writeStoredBytes(run, tokensFileOf(run, result), unpackTokens(details));
    return save();
  } catch {
    if (tokensFile) rmSync(tokensFile, { force: true });
  }
  const file = save();
  // The tokens of an earlier scoring may belong to other samples.
  if (!tokensFile) removeStored(run, tokensFileOf(run, result));
  warn?.(
    `There is not enough disk space for the per-token data of ${result.name}, so only its KL is saved. Free some space and compute it again to see the tokens.`,
  );
  return file;
}

/** `details` are deleted once the result is saved. After a failure, the call can be repeated. */
export function saveResult(
  run: string,
  result: Result,
  details?: PackedTokens,
  warn?: Warn,
  evidence?: Evidence,
): string {
  const file = writeResult(run, result, details, warn, evidence);
  if (details) discardTokens(details);
  return file;
}

export function loadTokens(run: string, result: ResultKey): TokenDetails {
  const file = findStored(run, tokensFileOf(run, result));
  if (file) return readTokens(file);
  throw inputError(
    result.path,
    "this checkpoint's result was saved without its per-token data",
    'Compute its KL again',
  );
}

export function openResult<Kind extends ResultKind>(run: string, { kind, file }: SavedResult<Kind>): ResultOf<Kind> {
  return readResult(run, kind, file);
}

function savedUnder<Kind extends ResultKind>(key: ResultKey & { kind: Kind }): SavedResult<Kind> | undefined {
  const { results } = listResults(runOf(key.path), key.kind, key.path);
  return results.find(({ setup, fingerprint }) => setup === key.setup && fingerprint === key.fingerprint);
}

/** Undefined if it is missing or damaged. */
export function loadResult<Kind extends ResultKind>(key: ResultKey & { kind: Kind }): ResultOf<Kind> | undefined {
  const saved = savedUnder(key);
  try {
    return saved && openResult(runOf(key.path), saved);
  } catch {
    return undefined;
  }
}

export function requireResult(key: ResultKey): ResultOf<'kl'> {
  const saved = savedUnder({ ...key, kind: 'kl' });
  if (!saved) throw inputError(key.path, "this checkpoint's saved result no longer exists", 'Compute its KL again');
  return openResult(runOf(key.path), saved);
}

/** Whether this version would only compute a saved result again. Its samples are not read. */
export function isReusable(saved: SavedResult): boolean {
  const run = runOf(saved.path);
  return saved.engine === ENGINE_VERSION && (saved.kind !== 'kl' || !!findStored(run, tokensFileOf(run, saved)));
}

/** A saved result that is whole and reusable. */
export function findResult(key: ResultKey & { kind: ResultKind }): Result | undefined {
  const saved = savedUnder(key);
  return saved && isReusable(saved) ? loadResult(key) : undefined;
}
