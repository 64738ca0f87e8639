import type { Command } from 'commander';
import { inputError } from '../../base/errors';
import { formatNumber } from '../../base/format';
import { toJson } from '../../base/json';
import {
  changesOf,
  hasOwnResponses,
  ownResponses,
  PROMPT_ORDERS,
  rankPrompts,
  type ChangedPrompt,
  type PromptOrder,
  type ShownResponse,
} from '../../results/changes/changedPrompts';
import {
  changesCells,
  flipLabel,
  ORDER_LABELS,
  referenceLabel,
  shownResponseLabel,
  type ModelOnSet,
} from '../../results/changes/labels';
import { truthLabel } from '../../results/grading/labels';
import { gradedSetOf } from '../../results/grading/score';
import type { KlResult, Role } from '../../results/kl/result';
import { openResult } from '../../store/results';
import { renumbered, type Setup } from '../../store/setups';
import { choice, wholeNumber } from '../flags/parsers';
import { chooseSetup, savedResultCommand, savedSetupsFor, type SubjectFlags } from '../flags/subject';
import { indented } from '../output/preview';
import { note, printResult } from '../output/terminal';
import { alignColumns, printable, recordsAsCsv, type Fields } from '../output/text';

interface ChangesFlags extends SubjectFlags {
  set?: string;
  sort: PromptOrder;
  top: number;
  line?: number;
}

/** One model's responses to one prompt. The reference has no step. */
interface Answers {
  name: string;
  step: number | null;
  responses: ShownResponse[];
}

interface SetListing {
  index: number;
  name: string;
  role: Role;
  checkpoints: ModelOnSet[];
  prompts: (ChangedPrompt & { models: Answers[] })[];
}

function chosenSets(typed: string, result: KlResult, { set: wanted, sort, top, line }: ChangesFlags): SetListing[] {
  const offered = result.sets.filter(hasOwnResponses);
  const named = offered.filter(({ name }) => name === wanted);
  if (wanted !== undefined && named.length === 0)
    throw inputError(
      typed,
      `there are no saved responses for a set named "${wanted}"`,
      `Pass one of ${offered.map(({ name }) => name).join(', ')}`,
    );
  const onTask = offered.filter(({ role }) => role === offered[0].role);
  const sets = (wanted === undefined ? onTask : named).map((set): SetListing => {
    const prompts = rankPrompts(set, sort)
      .filter((each) => line === undefined || set.samples.some((at) => at.line === line && at.prompt === each.prompt))
      .slice(0, top || undefined)
      .map((each) => {
        const reference = { name: referenceLabel(result.reference.name), step: null, responses: each.reference };
        return { ...each, models: each.reference.length > 0 ? [reference] : [] };
      });
    return { index: result.sets.indexOf(set), name: set.name, role: set.role, checkpoints: [], prompts };
  });
  if (sets.every(({ prompts }) => prompts.length === 0))
    throw inputError(
      typed,
      `there is no saved response for the prompt on line ${line}`,
      'Run without --line to see which lines have responses',
    );
  return sets;
}

function addCheckpoint(sets: SetListing[], { name, step, sets: scored }: KlResult): void {
  for (const { index, checkpoints, prompts } of sets) {
    const [set, changes] = [scored[index], changesOf(scored[index])];
    if (changes) checkpoints.push({ name, changes, score: gradedSetOf(set) });
    for (const { prompt, models } of prompts)
      models.push({ name, step, responses: ownResponses(set.samples.filter((each) => each.prompt === prompt)) });
  }
}

function blocksOf({ name, role, checkpoints, prompts }: SetListing, { reference }: KlResult): string[] {
  return [
    `${printable(`== ${name} (${role})`)}\n${alignColumns(changesCells(reference.name, checkpoints), 1)}`,
    ...prompts.map((prompt) => {
      const truth = prompt.truth?.length ? `ground truth ${truthLabel(prompt.truth)}` : '';
      const facts = [`== Line ${prompt.line}`, flipLabel(prompt), `KL ${formatNumber(prompt.kl)}`, truth];
      return [
        printable(facts.filter(Boolean).join(' · ')),
        indented(prompt.text),
        ...prompt.models.flatMap((model) =>
          model.responses.flatMap((each) => [
            printable(`-> ${model.name} · ${shownResponseLabel(each)}`),
            indented(each.text),
          ]),
        ),
      ].join('\n');
    }),
  ];
}

function recordsOf({ name: set, role, prompts }: SetListing): Fields[] {
  return prompts.flatMap(({ line, text: prompt, truth, change, models }) =>
    models.flatMap(({ name: model, step, responses }) =>
      responses.map(({ text: response, tokens, stopped, kl, grade }) => ({
        ...{ set, role, line, change, model, step, verdict: grade?.verdict, extracted: grade?.answer },
        ...{ truth: truth && truthLabel(truth), tokens, stopped: String(stopped), klPerToken: kl, prompt, response },
      })),
    ),
  );
}

async function changesCommand(typed: string, flags: ChangesFlags): Promise<void> {
  const { run, setups, ofRun } = await savedSetupsFor(typed);
  const answered = renumbered(setups.filter(({ all: [latest] }) => latest.sets.some(hasOwnResponses)));
  if (answered.length === 0)
    throw inputError(
      typed,
      'no responses sampled from this checkpoint or run are saved',
      'Run runlens kl on it with --grade COLUMN, or with --text checkpoint --baseline',
    );
  const { id, name: setup, results } = chooseSetup(typed, answered, flags.setup);
  const ranked = openResult(run, results[results.length - 1]);
  const sets = chosenSets(typed, ranked, flags);
  // Only two results are in memory at a time.
  for (const saved of (ofRun.find((each) => each.id === id) as Setup<'kl'>).results)
    addCheckpoint(sets, openResult(run, saved));
  if (!ranked.sets.some(({ hasBaseline }) => hasBaseline))
    note("To see the reference's responses too, run runlens kl again with --baseline. The KL will not be recomputed.");
  const hasFlips = sets.some(({ prompts }) => prompts.some(({ change }) => change !== null));
  const sort = hasFlips || flags.sort === 'length' ? flags.sort : 'kl';
  if (flags.format === 'csv') return printResult(recordsAsCsv(sets.flatMap(recordsOf)));
  if (flags.format === 'json') {
    const listed = sets.map(({ name, role, checkpoints, prompts }) => ({
      ...{ name, role, checkpoints },
      prompts: prompts.map(({ line, text, truth, kl, change, models }) => ({ line, text, truth, kl, change, models })),
    }));
    return printResult(toJson({ setup, reference: ranked.reference, rankedAt: ranked.name, sort, sets: listed }, 2));
  }
  const heading = `${ranked.name} against ${ranked.reference.name}, sorted by ${ORDER_LABELS[sort]}. KL is in nats per token, on the checkpoint's response.`;
  printResult([printable(heading), ...sets.flatMap((set) => blocksOf(set, ranked))].join('\n\n'));
}

export function addChangesCommand(program: Command): void {
  savedResultCommand(
    program,
    'changes',
    "show the reference's and each checkpoint's responses side by side, starting with the prompts that changed most",
  )
    .option('--set <name>', 'show only this set (default: all on-task sets)')
    .addOption(
      choice(
        '--sort <order>',
        "how to rank the prompts, at the given checkpoint or the run's last one: flips between right and wrong, right to wrong (lost), wrong to right (gained), KL, or change in length",
        PROMPT_ORDERS,
      ),
    )
    .option('--top <n>', 'number of prompts to show per set; 0 shows all', wholeNumber(0), 5)
    .option('--line <n>', "show only the prompt on this line of the set's file", wholeNumber(1))
    .action(changesCommand);
}
