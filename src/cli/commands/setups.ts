import type { Command } from 'commander';
import { resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { inputError } from '../../base/errors';
import { toJson } from '../../base/json';
import { statOf } from '../../files/read';
import { RESULT_KINDS } from '../../results/result';
import { readSetups, warningsOf } from '../../runs/savedResults';
import { pinSetup, removalQuestion, removeSetup, renameSetup } from '../../store/editSetups';
import { loadSetups, requireSetup, runMeantBy, type ListedResult, type Setup } from '../../store/setups';
import { choice } from '../flags/parsers';
import { note, printResult, warn } from '../output/terminal';
import { FORMATS, printable, recordsAsCsv, recordsAsTable, type Format } from '../output/text';

const RUN = 'a run folder, or one of its checkpoints';
const SETUP = "the setup's name, key or number";

function runAt(typed: string): string {
  const run = runMeantBy(resolve(typed));
  if (!statOf(run)) throw inputError(resolve(typed), 'there is no such folder', 'Specify a run folder');
  return run;
}

const kindOf = ({ all: [latest] }: Setup): string => latest.kind;

function asJson(setup: Setup, isDefault: boolean): object {
  const { name, id: key, number, description, isPinned: pinned, askedAt, results, stale } = setup;
  const brief = ({ name, step, computedAt, isDeleted, stale }: ListedResult): object => ({
    name,
    step,
    computedAt,
    deleted: isDeleted,
    stale,
  });
  const facts = { name, key, number, kind: kindOf(setup), description, pinned, default: isDefault, askedAt };
  return { ...facts, checkpoints: results.map(brief), leftOut: stale.map(brief) };
}

async function listSetups(typed: string, { format, verify }: { format: Format; verify?: boolean }): Promise<void> {
  const run = runAt(typed);
  const rows: [setup: Setup, isDefault: boolean][] = [];
  for (const kind of RESULT_KINDS) {
    const { setups, problems } = await readSetups(run, kind, { mostBytes: verify ? Infinity : undefined });
    [...problems, ...new Set(setups.flatMap(warningsOf))].forEach(warn);
    for (const setup of setups.toSorted((a, b) => a.number - b.number)) rows.push([setup, setup === setups[0]]);
  }
  if (format === 'json') return printResult(toJson({ run, setups: rows.map((row) => asJson(...row)) }, 2));
  if (rows.length === 0) return note(`${run} has no saved results. Run "runlens kl" to compute some.`);
  const records = rows.map(([setup, isDefault]) => ({
    name: setup.name,
    default: setup.isPinned ? 'pinned' : isDefault ? 'last asked for' : '',
    number: setup.number,
    checkpoints: setup.results.length,
    [format === 'csv' ? 'left out' : 'out of date']: setup.stale.length,
    ...(format === 'csv' && { kind: kindOf(setup), key: setup.id, description: setup.description }),
  }));
  if (format === 'csv') return printResult(recordsAsCsv(records));
  const descriptions = rows.map(([{ number, description }]) => printable(`${number}: ${description}`));
  printResult([recordsAsTable(records, 2), '', ...descriptions].join('\n'));
}

function setupIn(typed: string, wanted: string): { run: string; setup: Setup; setups: Setup[] } {
  const run = runAt(typed);
  const all = RESULT_KINDS.flatMap((kind) => loadSetups(run, kind).setups);
  const setup = requireSetup(typed, all, wanted);
  return { run, setup, setups: all.filter((each) => kindOf(each) === kindOf(setup)) };
}

async function isConfirmed(typed: string, setup: Setup): Promise<boolean> {
  const { question, loss } = removalQuestion(setup);
  if (!process.stdin.isTTY)
    throw inputError(typed, `removing "${setup.name}" needs confirmation`, `${loss} Add --yes to confirm`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(printable(`${question} ${loss} [y/N] `)).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

export function addSetupsCommand(program: Command): void {
  const command = program
    .command('setups')
    .description(
      "list, pin, rename or remove a run's setups (the reference, sets and options that it was scored with)",
    );
  command
    .command('list', { isDefault: true })
    .description("list a run's setups (the default subcommand)")
    .argument('<run>', RUN)
    .option('--verify', 'check in full the weights of checkpoints that were copied or touched after they were scored')
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action(listSetups);
  const subcommand = (name: string, description: string): Command =>
    command.command(name).description(description).argument('<run>', RUN);
  subcommand('pin', "make a setup the default for the run's views and comparisons")
    .argument('<setup>', SETUP)
    .action((typed: string, wanted: string) => {
      const { run, setups, setup } = setupIn(typed, wanted);
      pinSetup(run, setups, setup);
      note(`Pinned "${setup.name}".`);
    });
  subcommand('unpin', 'remove the pin, so that the most recently requested setup is the default again').action(
    (typed: string) => {
      const run = runAt(typed);
      for (const kind of RESULT_KINDS) pinSetup(run, loadSetups(run, kind).setups, undefined);
    },
  );
  subcommand('rename', 'rename a setup')
    .argument('<setup>', SETUP)
    .argument('<name>', 'the new name')
    .action((typed: string, wanted: string, name: string) => {
      const { run, setups, setup } = setupIn(typed, wanted);
      renameSetup(run, setups, setup, name);
      note(`Renamed "${setup.name}" to "${name}".`);
    });
  subcommand('remove', 'delete a setup, including its results, per-token data and analyses')
    .argument('<setup>', SETUP)
    .option('-y, --yes', 'do not ask for confirmation')
    .action(async (typed: string, wanted: string, { yes }: { yes?: boolean }) => {
      const { run, setup } = setupIn(typed, wanted);
      if (!yes && !(await isConfirmed(typed, setup))) return note('Nothing was removed.');
      removeSetup(run, setup);
      note(`Removed "${setup.name}".`);
    });
}
