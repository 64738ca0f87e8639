import type { Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { expandHome } from '../../files/folders';
import { statOf } from '../../files/read';
import { attachSource, detachSource } from '../../runs/assembly/attachments';
import { forgetLookUps, wholeRunOf } from '../../runs/assembly/lookUp';
import { warn } from '../output/terminal';
import { collect } from './parsers';

export interface SourceFlags {
  log?: string[];
  detachLog?: string[];
}

export function addSourceFlags(command: Command): Command {
  return command
    .option(
      '--log <file>',
      'attach a log file or a folder of logs to the run, and remember it for later commands; repeatable',
      collect,
    )
    .option(
      '--detach-log <file>',
      'exclude a log file or a folder of logs from the run, and remember that for later commands; repeatable',
      collect,
    );
}

/** Remembers the flags in the store of the one run among `runs`. */
export function applySourceFlags(runs: string[], { log = [], detachLog: detach = [] }: SourceFlags): void {
  if (log.length + detach.length === 0) return;
  const [run, ...others] = new Set(runs);
  if (others.length > 0)
    throw inputError(
      log.length > 0 ? '--log' : '--detach-log',
      'this option applies to one run, but several were given',
      'Specify only one run',
    );
  if (!statOf(run)) throw inputError(run, 'there is no such file or folder', 'Specify a run that has started');
  const placeOf = (typed: string): string => resolve(expandHome(typed));
  for (const typed of detach) detachSource(wholeRunOf(run), placeOf(typed), warn);
  for (const typed of log) attachSource(run, placeOf(typed), warn);
  forgetLookUps();
}
