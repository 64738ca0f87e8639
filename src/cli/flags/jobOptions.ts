import { Option, type Command } from 'commander';
import type { JsonObject } from '../../base/json';
import { optionsOf, readOptions, type JobOption, type OptionsOf } from '../../jobs/options';
import type { JobKind } from '../../jobs/request';
import { SWITCH } from '../../jobs/valueTypes';
import { parserOf } from './parsers';

/** The values of a command's flags, under the names that commander gives them. */
export interface JobFlags {
  verbose?: boolean;
}

export function attributeOf({ flag }: JobOption): string {
  return new Option(flag).attributeName();
}

export function addJobOptions(command: Command, kind: JobKind): Command {
  for (const { flag, help, group, type, default: usual } of optionsOf(kind)) {
    const option = new Option(flag, help).default(usual ?? undefined).helpGroup(group ?? 'Options:');
    if (type.choices) option.choices(type.choices);
    else if (type !== SWITCH) option.argParser(parserOf(type, option.long));
    command.addOption(option);
  }
  return command.option('--verbose', "print the scorer process's log");
}

export function optionsFromFlags<Kind extends JobKind>(kind: Kind, flags: JobFlags): OptionsOf<Kind> {
  return readOptions(kind, (option) => (flags as JsonObject)[attributeOf(option)]);
}
