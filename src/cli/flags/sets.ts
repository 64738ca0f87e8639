import { InvalidArgumentError, type Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { isObject } from '../../base/json';
import { HELP_GROUPS } from '../../jobs/options';
import { fileAndParts, type Reading } from '../../jobs/setup/choices';
import type { SetRequest } from '../../protocol/jobs';
import { COLUMN_KINDS, ROLES, type ColumnKind, type ColumnNames, type Role } from '../../results/kl/result';
import { collect } from './parsers';

const isText = (value: unknown): boolean => typeof value === 'string';
const FIELDS: Record<string, (value: unknown) => boolean> = {
  role: (value) => ROLES.some((role) => role === value),
  file: (value) => value === null || isText(value),
  columns: (value) =>
    isObject(value) &&
    Object.entries(value).every(([kind, name]) => COLUMN_KINDS.some((known) => known === kind) && isText(name)),
  splitBy: isText,
  parts: (value) => Array.isArray(value) && value.every(isText),
};

/** For --set: one set with its own columns and parts, as the editor allows. */
function collectSet(text: string, earlier: SetRequest[] = []): SetRequest[] {
  try {
    const set = JSON.parse(text) as SetRequest;
    const isValid = Object.entries(set).every(([key, value]) => Object.hasOwn(FIELDS, key) && FIELDS[key](value));
    if (isValid && set.role && set.file !== undefined && (!set.parts || set.splitBy))
      return [...earlier, { ...set, file: set.file && resolve(set.file) }];
  } catch {
    // Reported below.
  }
  throw new InvalidArgumentError(
    'Expected JSON such as {"role": "on-task", "file": "a.csv", "columns": {"prompt": "q"}, "splitBy": "source", "parts": ["x"]}.',
  );
}

export interface SetFlags extends Partial<Record<`${ColumnKind}Column`, string>> {
  onTask?: string[];
  offTask?: string[];
  splitBy?: string;
  set?: SetRequest[];
}

export function addSetFlags(command: Command): Command {
  command
    .optionsGroup(HELP_GROUPS.sets)
    .option(
      '--on-task <file>',
      'data from the training task, as JSON Lines, JSON, CSV, TSV, Parquet or plain text; repeatable',
      collect,
    )
    .option(
      '--off-task <file>',
      'data from outside the training task, in the same formats; repeatable (default if no set is given: built-in general text)',
      collect,
    );
  for (const kind of COLUMN_KINDS)
    command.option(
      `--${kind}-column <name>`,
      `column that contains the ${kind} (default: detected from common column names)`,
    );
  return command
    .option(
      '--split-by <column>',
      'split each file into one set per value of this column; write a file as FILE#a,b to use only the values a and b',
    )
    .option(
      '--set <json>',
      'a set described in JSON, with its own columns or split, as "Copy as command" writes it; repeatable',
      collectSet,
    )
    .optionsGroup('Options:');
}

export function readingOf(flags: SetFlags): Reading {
  const columns: ColumnNames = {};
  for (const kind of COLUMN_KINDS) if (flags[`${kind}Column`]) columns[kind] = flags[`${kind}Column`];
  return { columns, splitBy: flags.splitBy };
}

export function setsOf({ onTask = [], offTask = [], set = [] }: SetFlags, reading: Reading): SetRequest[] {
  const setOf = (role: Role, typed: string): SetRequest => {
    const named = fileAndParts(typed, process.cwd());
    if (named.parts && reading.splitBy === undefined)
      throw inputError(
        typed,
        'this file name selects values after #, but there is no column to split by',
        'Add --split-by, as in --split-by data_source',
      );
    return { role, ...named, ...reading };
  };
  return [
    ...onTask.map((typed) => setOf('on-task', typed)),
    ...offTask.map((typed) => setOf('off-task', typed)),
    ...set,
  ];
}
