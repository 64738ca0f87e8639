/** What a user can do to a saved setup. */
import { rmSync } from 'node:fs';
import { inputError, messageOf } from '../base/errors';
import { countOf } from '../base/format';
import { analysisFilesOf } from './analyses';
import { removeStored } from './files';
import { tokensFileOf } from './results';
import { changeSetup, recordFileOf, requireSetupName, unpinAll } from './setupRecords';
import type { Setup } from './setups';

/** `setups` are all the run's setups of that kind. With no `setup`, none stays pinned. */
export function pinSetup(run: string, setups: Setup[], setup: Setup | undefined): void {
  unpinAll(
    run,
    setups.flatMap(({ keys }) => keys),
  );
  if (setup) changeSetup(run, setup.id, { pinnedAt: new Date().toISOString() });
}

export function requireFreeName(setups: Setup[], setup: Setup, name: string): void {
  requireSetupName(name);
  if (setups.some((other) => other.id !== setup.id && other.name === name))
    throw inputError(
      `"${name}"`,
      'another setup of this run has that name',
      'Choose another name, or rename the other setup first',
    );
}

export function renameSetup(run: string, setups: Setup[], setup: Setup, name: string): void {
  requireFreeName(setups, setup, name);
  changeSetup(run, setup.id, { name, namedAt: new Date().toISOString() });
}

/** The question to put to the user first. A result whose weights are gone can never be computed again. */
export function removalQuestion({ name, results, stale }: Setup): { question: string; loss: string } {
  const all = [...results, ...stale];
  const lost = all.filter((each) => each.isDeleted || each.stale === 'overwritten').length;
  return {
    question: `Remove the setup "${name}" and its ${countOf(all.length, 'result')}?`,
    loss:
      lost > 0
        ? `${countOf(lost, 'result')} cannot be computed again, because the weights no longer exist.`
        : 'Its per-token data and analyses are removed too. No checkpoint is modified.',
  };
}

/** Removes its results with their tokens and analyses. The oldest go first, since the newest prove that they belong. */
export function removeSetup(run: string, { keys, all }: Setup): void {
  for (const result of all.toReversed()) {
    try {
      rmSync(result.file, { force: true });
    } catch (error) {
      throw inputError(
        result.file,
        `this file cannot be removed (${messageOf(error)})`,
        'Check its permissions and the disk that it is on',
      );
    }
    for (const name of [tokensFileOf(run, result), ...analysisFilesOf(run, result)]) removeStored(run, name);
  }
  for (const key of keys) removeStored(run, recordFileOf(key));
}
