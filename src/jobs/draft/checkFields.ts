/** The checks of a draft that need no scorer. A draft that passes them gives a request. */
import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { errorOf, InputError } from '../../base/errors';
import { capitalized } from '../../base/format';
import { faultOfOpening } from '../../checkpoints/newCheckpoints';
import { BUILT_IN_TEXTS } from '../../datasets/builtIn';
import { countSplits, peekSet } from '../../datasets/peek';
import { fileStamp } from '../../files/digest';
import { textChoiceOf, type KlJob, type SetRequest, type SourceChoice } from '../../protocol/jobs';
import type { Draft, DraftSetup, Form, SetReport, Verdict } from '../../protocol/start';
import { columnsLabel, TEXT_LABELS } from '../../results/kl/labels';
import { isStepPattern } from '../../runs/rollouts/stepPattern';
import { requireSetupName } from '../../store/setupRecords';
import { isReplacedByDumps, ownSetsFor } from '../ownRollouts';
import type { RequestOf } from '../request';
import { requireOneAuthor } from '../samplerUrl';
import { requireCheckpoints } from '../select';
import { readTexts, setupValues } from './fields';
import type { Filled } from './fillIn';
import { checkReference } from './reference';

/** The parts of split files that have been counted, since counting them reads the whole file. */
export type CountedParts = Map<string, [string, number][]>;

async function reportOn(
  set: SetRequest,
  { source, grade }: KlJob['text'] = {},
  counted: CountedParts,
  signal: AbortSignal,
): Promise<SetReport & { isSampled?: boolean }> {
  const { file, splitBy } = set;
  if (isReplacedByDumps(set, { source }))
    return {
      facts: ["not scored, because the trainer's dumped responses are used as the on-task set"],
      columns: [],
      found: {},
    };
  if (isStepPattern(file)) return { facts: ['one file per checkpoint'], columns: [], found: {} };
  if (file === null)
    return { facts: [`${BUILT_IN_TEXTS.length} short texts on everyday subjects`], columns: [], found: {} };
  const { columns, layout, problem, sourceColumn } = await peekSet(file, set, textChoiceOf(source), grade);
  if (!layout) return { facts: [], columns, found: {}, problem: problem && capitalized(problem) };
  const split = splitBy ? `split by ${splitBy}` : sourceColumn && `can be split by ${sourceColumn}`;
  const graded = layout.truth ? `graded by "${layout.truth.column}"` : '';
  const facts = [TEXT_LABELS[layout.textSource], columnsLabel(layout.columns), graded, split ?? ''].filter(Boolean);
  const report = { facts, columns, found: layout.columns, isSampled: layout.textSource !== 'given' };
  if (splitBy === undefined) return report;
  try {
    const key = JSON.stringify([file, fileStamp(file), splitBy]);
    const parts = counted.get(key) ?? (await countSplits(file, set, signal));
    counted.set(key, parts);
    return { ...report, parts };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    // A column with too many values to list can still be split by, where the set names the parts that it takes.
    return set.parts ? report : { ...report, problem: error.message };
  }
}

function isSameSetup(first: DraftSetup, second: DraftSetup): boolean {
  const contentOf = ({ reference, sets, options }: DraftSetup): unknown =>
    JSON.parse(
      JSON.stringify([
        reference.trim(),
        sets.map((set) => ({ ...set, columns: set.columns ?? {} })),
        setupValues(options),
      ]),
    );
  return isDeepStrictEqual(contentOf(first), contentOf(second));
}

/** A setup from runlens.yaml keeps its name while it is unchanged. No name may come to mean two setups. */
function nameFor(draft: Draft, { presets }: Form): { name?: string; problem?: string } {
  const name = draft.name.trim();
  if (!name) {
    const from = presets.find(({ id }) => id === draft.preset);
    return from?.named?.isOfProject && isSameSetup(from, draft) ? { name: from.named.name } : {};
  }
  const fault = errorOf(() => requireSetupName(name));
  if (fault) return { problem: fault.message };
  const namesakes = presets.filter(({ named }) => named?.name === name);
  if (namesakes.length === 0 || namesakes.some((preset) => isSameSetup(preset, draft))) return { name };
  return { problem: `A different setup is already named "${name}". Choose another name.` };
}

function checkpointsProblem({ checkpoints }: Draft, { purpose }: Form): string | undefined {
  if (purpose === 'watch' || purpose === 'preview') return undefined;
  if (checkpoints.length === 0) return 'Select at least one checkpoint.';
  return errorOf(() => requireCheckpoints('kl', checkpoints))?.message;
}

/** A job is refused if none of its checkpoints has a dump. Otherwise the scorer names those that lack one. */
async function dumpsProblem(
  { checkpoints, sets }: Draft,
  source: SourceChoice | undefined,
): Promise<string | undefined> {
  for (const { dumps } of await ownSetsFor({ checkpoints, sets, text: { source } })) {
    const missing = Object.values(dumps).filter((dump) => 'cause' in dump);
    if (missing.length > 0 && missing.length === checkpoints.length)
      return `${basename(checkpoints[0])} cannot be scored: ${missing[0].cause}. ${missing[0].nextStep}.`;
  }
  return undefined;
}

export async function checkFields(
  draft: Draft,
  { form, references }: Filled,
  counted: CountedParts,
  signal: AbortSignal,
): Promise<{ verdict: Verdict; request?: RequestOf<'kl'> }> {
  const usesCuda = !draft.onSlurm && ['auto', 'cuda', ''].includes(draft.options.device);
  const { options, problems: ofOptions } = readTexts({ ...draft.options, ...(!usesCuda && { gpus: '' }) });
  const reference = checkReference(draft.reference, references);
  const named = nameFor(draft, form);
  const sets: (SetReport & { isSampled?: boolean })[] = [];
  for (const set of draft.sets) sets.push(await reportOn(set, options.text, counted, signal));
  const ofServer = errorOf(() =>
    requireOneAuthor(options, form.purpose === 'watch' ? Infinity : draft.checkpoints.length),
  );
  const lacksDumps = form.purpose === 'watch' ? undefined : await dumpsProblem(draft, options.text?.source);
  const problems = {
    ...ofOptions,
    checkpoints: checkpointsProblem(draft, form),
    ...(ofServer && { 'sampler-url': capitalized(ofServer.message.slice(ofServer.where.length + 2)) }),
    ...(lacksDumps && { text: lacksDumps }),
    reference: reference.problem,
    sets: sets.length === 0 ? 'Add at least one set.' : undefined,
    name: named.problem,
  };
  const isRefused = Object.values(problems).some(Boolean) || sets.some(({ problem }) => problem);
  const verdict: Verdict = {
    state: isRefused ? 'refused' : 'checking',
    problems,
    reference: reference.report,
    sets,
    samplesResponses: sets.some(({ isSampled }) => isSampled),
    warnings: [],
  };
  if (isRefused || !reference.model) return { verdict };
  // A watch is checked on one checkpoint. Until the run has a sound one, the reference stands in for it.
  const checkpoints =
    form.purpose === 'watch'
      ? [draft.checkpoints.findLast((path) => !faultOfOpening(path)) ?? reference.model.path]
      : draft.checkpoints;
  const request = { ...options, checkpoints, reference: reference.model, sets: draft.sets };
  return { verdict, request: named.name === undefined ? request : { ...request, setupName: named.name } };
}
