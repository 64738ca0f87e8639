/** The keys of a setup in runlens.yaml, and how their values are read. They are the flags of `runlens kl`. */
import { dirname, resolve } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { expandHome } from '../../files/folders';
import { realPathOf } from '../../files/read';
import type { SetRequest } from '../../protocol/jobs';
import { COLUMN_KINDS, ROLES, type ColumnNames, type Role } from '../../results/kl/result';
import { keyOf, optionsOf, setupOptionsOf } from '../options';
import { JSON_OBJECT, NAME, SWITCH, TEXTS, type ValueType } from '../valueTypes';
import { fileAndParts, type Reading, type SetupChoices } from './choices';

/** Stands for the built-in set in place of a file. A file of this name is written "./built-in". */
export const BUILT_IN = 'built-in';

const READING_KEYS = [...COLUMN_KINDS.map((kind) => `${kind}-column`), 'split-by'];
export const SET_KEYS = ['file', 'parts', ...READING_KEYS];
export const SETUP_KEYS = ['ref', ...ROLES, ...READING_KEYS, 'as-trained', ...setupOptionsOf('kl').map(keyOf)];
const OTHER_FLAGS = optionsOf('kl').map(keyOf);

/** A mapping whose scalars are the texts that were written, or null for `~`, or undefined where nothing was written. */
type Written = Map<string, unknown>;

/** Paths start at the file's real folder, so that ".." means the same by whichever link the file was found. */
export function folderOf(file: string): string {
  return realPathOf(dirname(file));
}

/** The keys that state a reading, where it departs from `inherited`. Null drops what is inherited. */
export function readingKeys({ columns, splitBy }: Reading, inherited: Reading = {}): JsonObject {
  const keys: JsonObject = {};
  for (const kind of COLUMN_KINDS)
    if (columns?.[kind] !== inherited.columns?.[kind]) keys[`${kind}-column`] = columns?.[kind] ?? null;
  return splitBy === inherited.splitBy ? keys : { ...keys, 'split-by': splitBy ?? null };
}

function shown(value: unknown): string {
  return value instanceof Map ? 'a mapping' : Array.isArray(value) ? 'this list' : JSON.stringify(value).slice(0, 80);
}

function unknownKey(where: string, key: string, known: string[]): InputError {
  if (known === SETUP_KEYS && OTHER_FLAGS.includes(key))
    return inputError(
      where,
      `"${key}" cannot be part of a setup`,
      `Remove it, and set this option when you start the job (--${key})`,
    );
  const letters = (text: string): string => text.toLowerCase().replace(/[^a-z]/g, '');
  const meant = known.find((each) => letters(each) === letters(key));
  return inputError(where, `unknown key "${key}"`, meant ? `Write "${meant}"` : `Use one of ${known.join(', ')}`);
}

/** One mapping of the file: a setup, or a set within it. */
class Entry {
  constructor(
    private readonly written: Written,
    readonly where: string,
    known: string[],
  ) {
    for (const [key, value] of written) {
      if (!known.includes(key)) throw unknownKey(where, key, known);
      // YAML takes the value in `stop: ####` for a comment, so that key has no value either.
      if (value === undefined)
        throw inputError(
          this.at(key),
          'this key has no value',
          'Remove the key or give it a value; put quotes around a value that starts with #',
        );
    }
  }

  at(key: string): string {
    return `${this.where}, key "${key}"`;
  }

  /** A single item counts as a list of one. */
  list(key: string): unknown[] {
    return [this.written.get(key) ?? []].flat();
  }

  /** A text is read as the flag's would be, so `1e-1` is a number and `007` can be a column's name. */
  value<Value>(key: string, type: ValueType, given = this.written.get(key)): Value | undefined {
    if (given === undefined || given === null) return undefined;
    const value = typeof given === 'string' ? type.parse(given, this.at(key)) : given;
    if (type.isValid(value)) return value as Value;
    throw inputError(this.at(key), `${shown(given)} is not valid`, `Use ${type.expected}`);
  }

  /** `~` drops what the setup gives for all its sets. */
  reading(inherited: Reading = {}): Reading {
    const nameAt = (key: string, usual?: string): string | undefined =>
      this.written.has(key) ? this.value<string>(key, NAME) : usual;
    const columns: ColumnNames = {};
    for (const kind of COLUMN_KINDS) {
      const name = nameAt(`${kind}-column`, inherited.columns?.[kind]);
      if (name !== undefined) columns[kind] = name;
    }
    return { columns, splitBy: nameAt('split-by', inherited.splitBy) };
  }
}

/** An item is a path, or a mapping where the set has columns or parts of its own. */
function setIn(item: unknown, role: Role, where: string, folder: string, inherited: Reading): SetRequest {
  const written = item instanceof Map ? (item as Written) : new Map([['file', item]]);
  const entry = new Entry(written, where, SET_KEYS);
  const text = entry.value<string>('file', NAME);
  if (text === undefined) throw inputError(where, 'a set has no file', `Specify a path, or ${BUILT_IN}`);
  const [reading, listed] = [entry.reading(inherited), entry.value<string[]>('parts', TEXTS)];
  const path = expandHome(text);
  const { file, parts } = listed ? { file: resolve(folder, path), parts: listed } : fileAndParts(path, folder);
  if (parts && reading.splitBy === undefined)
    throw inputError(
      where,
      `this set selects values from ${text}, but has no column to split by`,
      'Add one, as in "split-by: data_source"',
    );
  return { role, file: text === BUILT_IN ? null : file, ...reading, ...(parts && { parts }) };
}

/** `typedAt` gives a key's value with YAML's own types, which only the template's variables need. */
export function choicesIn(
  written: Written,
  { file, where }: { file: string; where: string },
  typedAt: (key: string, where: string) => unknown,
): SetupChoices {
  const [entry, folder] = [new Entry(written, where, SETUP_KEYS), folderOf(file)];
  const reading = entry.reading();
  const setsAt = (role: Role): SetRequest[] =>
    entry.list(role).map((item) => setIn(item, role, entry.at(role), folder, reading));
  const options = setupOptionsOf('kl').flatMap((option): [string, unknown][] => {
    const [key, { type }] = [keyOf(option), option];
    const value = entry.value(key, type, type === JSON_OBJECT ? typedAt(key, entry.at(key)) : undefined);
    return value === undefined ? [] : [[key, value]];
  });
  const text = entry.value<string>('ref', NAME);
  return {
    reference: text === undefined ? undefined : { text, folder, where: entry.at('ref') },
    sets: ROLES.flatMap(setsAt),
    reading,
    asTrained: entry.value<boolean>('as-trained', SWITCH) ?? false,
    options: Object.fromEntries(options),
    isNamed: true,
  };
}
