import { Option, type Command } from 'commander';
import { inputError, InputError } from '../../base/errors';
import { countOf, shortList } from '../../base/format';
import { groupBy } from '../../base/lists';
import { expressionOf } from '../../metrics/rollouts/search';
import type { RolloutQuery, RolloutSelection, StepFigures } from '../../metrics/rollouts/view';
import { Histories, isOfOneStep } from '../../runs/rollouts/history';
import { StepReader } from '../../runs/rollouts/reading/stepReader';
import { NO_DUMPS, OpenDump } from '../../runs/rollouts/rolloutView';
import { choice, wholeNumber } from '../flags/parsers';
import { historyText, LISTINGS, type StreamedStep } from '../output/rollouts';
import { note, printPieces, printResult, showStatus, warn } from '../output/terminal';
import { FORMATS, type Format } from '../output/text';
import { readRunData } from '../readRuns';

interface Flags {
  step?: number;
  source?: string;
  grep?: string;
  ignoreCase?: boolean;
  fixedStrings?: boolean;
  prompt?: string;
  byStep?: boolean;
  sort?: string;
  ascending?: boolean;
  groups: RolloutSelection['filter'];
  limit?: number;
  format: Format;
}

const IN_A_TABLE = { width: 100, keepsStart: false };
const STATUS_EVERY_MS = 500;
const MOST_STEPS_NAMED = 10;

function queryOf({ grep, ignoreCase, fixedStrings, prompt }: Flags): RolloutQuery {
  if (grep === '' || prompt === '')
    throw inputError(grep === '' ? '--grep' : '--prompt', 'the value is empty', 'Specify the text to search for');
  const search = grep === undefined ? null : { text: grep, isRegex: !fixedStrings, matchesCase: !ignoreCase };
  // A bad pattern is refused before any file is read.
  if (search) expressionOf(search);
  return { search, prompt };
}

const noSuchPrompt = (where: string): InputError =>
  inputError(
    '--prompt',
    `no prompt ${where} has this id or contains this text`,
    "Copy a prompt id from a step's table",
  );

/** Steps with the same note share one warning. */
function warnOfSteps(steps: Pick<StepFigures, 'step' | 'note'>[]): void {
  for (const [text, some] of groupBy(steps, ({ note: each }) => each)) {
    const named = shortList(
      some.map(({ step }) => step),
      MOST_STEPS_NAMED,
    );
    if (text !== null) warn(`${some.length > 1 ? 'Steps' : 'Step'} ${named}: ${text}`);
  }
}

async function printHistory(open: OpenDump, query: RolloutQuery, format: Format, signal: AbortSignal): Promise<void> {
  const [histories, reader] = [new Histories(), new StepReader()];
  const read = new Map<number, StepFigures>();
  while (read.size < open.steps.length) {
    for (const each of (await histories.read(open, query, reader, STATUS_EVERY_MS, signal)).steps)
      read.set(each.step, each);
    showStatus(`Read ${read.size} of ${countOf(open.steps.length, 'step')}`);
  }
  const steps = open.steps.flatMap((step) => read.get(step) ?? []).filter(({ found }) => found?.responses !== 0);
  if (steps.length === 0) throw noSuchPrompt(`in ${open.dump.name}`);
  if (steps.every(({ found }) => !found)) throw new InputError(String(steps[0].note));
  printResult(historyText(open.dump.name, steps, query, format));
  warnOfSteps(steps);
}

async function printGroups(open: OpenDump, query: RolloutQuery, flags: Flags, signal: AbortSignal): Promise<void> {
  const { format, limit } = flags;
  const isFollowing = flags.prompt !== undefined && flags.step === undefined;
  const steps = isFollowing ? open.steps : [flags.step ?? open.steps[open.steps.length - 1]];
  const sort = flags.sort === undefined ? null : { by: flags.sort, descending: !flags.ascending };
  const selection = {
    ...query,
    filter: flags.groups,
    sort,
    limit,
    shortening: format === 'table' ? IN_A_TABLE : undefined,
  };
  const reader = new StepReader();
  const notes: Pick<StepFigures, 'step' | 'note'>[] = [];
  async function* read(): AsyncGenerator<StreamedStep, void> {
    for (const step of steps) {
      const source = open.sourceOf(step);
      const streamed = await reader.stream(source, selection, signal).catch((error: unknown) => {
        if (!isFollowing || !isOfOneStep(error, source)) throw error;
        notes.push({ step, note: error.message });
      });
      if (!streamed || streamed.summary.found.responses === 0) continue;
      const { sortKeys, notes: own } = streamed.summary;
      if (sort && !sortKeys.includes(sort.by))
        throw inputError(
          '--sort',
          `step ${step} has no numeric field ${sort.by}`,
          `Choose one of ${sortKeys.join(', ')}`,
        );
      notes.push(...[...open.notesOn(step), ...own].map((text) => ({ step, note: text })));
      yield { step, ...streamed };
    }
  }
  // Nothing is printed until a step has been read, so that a refusal leaves no half of a table.
  const rest = read();
  const first = await rest.next();
  if (first.done) warnOfSteps(notes);
  if (first.done) throw noSuchPrompt(isFollowing ? `in ${open.dump.name}` : `of step ${steps[0]}`);
  async function* all(opening: StreamedStep): AsyncGenerator<StreamedStep> {
    yield opening;
    yield* rest;
  }
  const listing = { source: open.dump.name, steps: open.steps, query, isFollowing, shown: all(first.value) };
  for await (const piece of LISTINGS[format](listing)) await printPieces([piece]);
  if (isFollowing) warnOfSteps(notes);
  else for (const { note: text } of notes) warn(String(text));
  if (query.search && format === 'table' && !isFollowing && open.steps.length > 1)
    note("Add --by-step to see the pattern's match rate at every step.");
}

async function rolloutsCommand(path: string, flags: Flags, signal: AbortSignal): Promise<void> {
  const { step, source } = flags;
  const query = queryOf(flags);
  const run = await readRunData(path, [], signal);
  if (run.status === 'missing') throw inputError(run.path, 'there is no such folder', 'Specify a run folder');
  const open = await OpenDump.of(() => run, source ?? null);
  if (!open) throw new InputError(`${run.path}: ${NO_DUMPS}`);
  const { sources, steps } = open;
  if (source !== undefined && open.dump.name !== source)
    throw inputError('--source', `the run has no rollouts in ${source}`, `Choose one of ${sources.join(', ')}`);
  if (step !== undefined && !steps.includes(step))
    throw inputError(
      '--step',
      `step ${step} has no rollouts`,
      `Try step ${steps.find((each) => each > step) ?? steps.at(-1)}; the steps with rollouts range from ${steps[0]} to ${steps.at(-1)}`,
    );
  return flags.byStep ? printHistory(open, query, flags.format, signal) : printGroups(open, query, flags, signal);
}

export function addRolloutsCommand(program: Command, signal: AbortSignal): void {
  program
    .command('rollouts')
    .description(
      'show the prompts, responses and rewards that the trainer dumped at a step, or search them across all steps',
    )
    .argument('<run>', 'a run folder')
    .option('--step <n>', 'training step to show (default: the latest)', wholeNumber(0))
    .option('--source <name>', 'dump folder or file to read if the run has several, such as its validation dumps')
    .option('--grep <pattern>', 'show only the responses that match this regular expression')
    .option('-i, --ignore-case', 'make --grep case-insensitive')
    .option('-F, --fixed-strings', 'treat the --grep pattern as plain text, not as a regular expression')
    .option('--prompt <id-or-text>', 'show the prompts that have this id or contain this text, across all steps')
    .addOption(
      new Option(
        '--by-step',
        'show one row per step, with the --grep match rate and the mean reward of matching and other responses',
      ).conflicts(['step', 'sort', 'groups', 'limit']),
    )
    .option('--sort <key>', 'sort by reward, length or any other dumped numeric field, highest first')
    .option('--ascending', 'with --sort, list the lowest values first')
    .addOption(
      choice(
        '--groups <which>',
        'which groups of responses to show: all, those whose rewards vary, or those whose rewards are all equal (flat)',
        ['all', 'varied', 'flat'],
      ),
    )
    .option('--limit <n>', 'maximum number of groups to show per step', wholeNumber(1))
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action((path: string, flags: Flags) => rolloutsCommand(path, flags, signal));
}
