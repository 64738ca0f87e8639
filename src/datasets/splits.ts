import { inputError } from '../base/errors';
import { isObject } from '../base/json';
import type { SetRequest } from '../protocol/jobs';
import { openRows } from './formats';
import type { RowFile } from './formats/rowFile';
import { cellOf, couldHoldSamples } from './rows/columns';
import { Subsample } from './subsample';

const MAX_SPLITS = 64;
/** The name of the split whose rows have no value in the column. */
export const NO_VALUE = '(none)';

interface SplitOptions {
  most: number;
  seed: number;
  /** The splits that other requests have taken. */
  without?: string[];
  signal?: AbortSignal;
}

export function openSetFile(
  file: string,
  { columns, splitBy }: Omit<SetRequest, 'role' | 'file'>,
  further: string[] = [],
): Promise<RowFile> {
  return openRows(file, {
    column: (name) => couldHoldSamples(name, [...Object.values(columns ?? {}), ...further]),
    splitBy,
  });
}

function splitOf(row: unknown, column: string): string {
  const value = (isObject(row) ? cellOf(row, column)?.value : null) ?? '';
  return (typeof value === 'string' ? value : JSON.stringify(value)).trim() || NO_VALUE;
}

/** Keeps up to `most` rows of each split, in one pass. A file that is not split has the one split NO_VALUE. */
export async function readSplits(
  file: string,
  source: RowFile,
  { splitBy, parts: only }: Pick<SetRequest, 'splitBy' | 'parts'>,
  { most, seed, without = [], signal }: SplitOptions,
): Promise<Map<string, Subsample>> {
  const splits = new Map<string, Subsample>();
  const passedOver = new Set<string>();
  await source.scan((line, value) => {
    const row = splitBy === undefined ? undefined : value();
    const name = splitBy === undefined ? NO_VALUE : splitOf(row, splitBy);
    if (only ? !only.includes(name) : without.includes(name)) {
      if (passedOver.size < MAX_SPLITS) passedOver.add(name);
      return true;
    }
    const split = splits.get(name) ?? new Subsample(most, seed);
    if (split.count === 0 && splits.set(name, split).size > MAX_SPLITS) {
      const nextStep = 'Split by another column, or list the values to use, as in FILE#first,second';
      throw inputError(file, `"${splitBy}" has over ${MAX_SPLITS} values`, nextStep);
    }
    split.offer(line, row === undefined ? value : () => row);
    return !signal?.aborted;
  });
  signal?.throwIfAborted();

  const absent = only?.find((name) => !splits.has(name));
  if (absent !== undefined) {
    const others = [...splits.keys(), ...passedOver].join(', ').slice(0, 300);
    throw inputError(file, `no row has "${absent}" in "${splitBy}"`, `Choose from ${others || 'a file that has rows'}`);
  }
  if (splits.size === 0 && passedOver.size > 0)
    throw inputError(
      file,
      'every value of its split column is already selected for the other role (on-task or off-task)',
      'Use the file in only one role',
    );
  if (splits.size === 0) throw inputError(file, 'this set is empty', 'Add at least one row, or remove the set');
  const kept = [...splits.values()].flatMap((split) => split.rows());
  source.complete?.(kept.sort((first, second) => first.line - second.line));
  return splits;
}
