import type { Command } from 'commander';
import { inputError } from '../../base/errors';
import { formatNumber } from '../../base/format';
import { toJson } from '../../base/json';
import type { SetShifts, TokenShifts } from '../../results/analyses/result';
import { SHIFT_COLUMNS, shiftCells, SHIFTS_NOTE, SHIFTS_SHOWN } from '../../results/analyses/tokenShifts';
import { gradeLabel } from '../../results/grading/labels';
import { unitOf } from '../../results/kl/averaging';
import { MEASURE_LABELS, unitLabel } from '../../results/kl/labels';
import type { KlResult } from '../../results/kl/result';
import type { TokenDetails } from '../../results/kl/tokens';
import { movedTokens, rankSamples, shownTokens, type LikelyToken } from '../../results/kl/tokenViews';
import { highestPlaces, isPlain, transcriptOf } from '../../results/kl/transcript';
import { resultKeyOf } from '../../results/result';
import { loadTokenShifts } from '../../store/analyses';
import { loadTokens } from '../../store/results';
import { addJobOptions, optionsFromFlags, type JobFlags } from '../flags/jobOptions';
import { wholeNumber } from '../flags/parsers';
import { addValueFlags, savedResultCommand, savedResultOf, type SubjectFlags, type ValueFlags } from '../flags/subject';
import { note, printResult } from '../output/terminal';
import { alignColumns, printable, recordsAsCsv, recordsAsTable, type Fields } from '../output/text';
import { transcriptText } from '../output/transcript';
import { runInTerminal } from '../reporter';

const EXCERPT_LENGTH = 60;

interface TokensOptions extends SubjectFlags, ValueFlags, JobFlags {
  wholeVocabulary?: boolean;
  set?: string;
  sample?: number;
  top: number;
}

function listed(tokens: LikelyToken[]): string {
  return tokens.map(({ label, probability }) => `${label} ${formatNumber(probability)}`).join('  ');
}

function formatSample(details: TokenDetails, set: number, sample: number, options: TokensOptions): string {
  const { format, formula } = options;
  const texts = shownTokens(details, set, sample);
  const transcript = transcriptOf(details, set, sample, formula);
  if (format === 'json') return toJson({ unit: 'nats', texts, formula, transcript }, 2);
  const places = transcript.flatMap(({ turn, passages }) =>
    passages.flatMap(({ part, values }) => values.map((value) => ({ turn, part, value }))),
  );
  const isConversation = !isPlain(transcript);
  let next = 0;
  const records = texts.flatMap((tokens, turn) =>
    tokens.flatMap(({ id, label, scores }, position): Fields[] => {
      if (!scores) return [];
      const { top, referenceTop, ...measures } = scores;
      const place = places[next++];
      if (format === 'csv')
        return [
          {
            turn,
            position,
            id,
            token: label,
            ...measures,
            top: listed(top),
            referenceTop: listed(referenceTop),
            part: place.part,
          },
        ];
      const [p, q] = [measures.logProb, measures.refLogProb].map(Math.exp);
      return [
        {
          token: label,
          "checkpoint's top": listed(top.slice(0, 2)),
          "reference's top": listed(referenceTop.slice(0, 2)),
          [formula]: measures[formula],
          'p(y)': p,
          'q(y)': q,
          ...(isConversation && { turn: place.turn, part: place.part }),
        },
      ];
    }),
  );
  if (format === 'csv') return recordsAsCsv(records);
  if (!isConversation) return recordsAsTable(records, 3);
  const highest = highestPlaces(
    places.map(({ value }) => value),
    options.top || Infinity,
  ).map((at) => records[at]);
  // The long table comes first, so that the transcript is what stays on the screen.
  return [
    recordsAsTable(records, 3),
    transcriptText(transcript, formula),
    `== Tokens with the highest values\n${recordsAsTable(highest, 3)}`,
  ].join('\n\n');
}

function shiftTables(shifts: SetShifts): string[] {
  const tables = (['promoted', 'suppressed'] as const).map((kind) =>
    alignColumns([[`most ${kind}`, ...SHIFT_COLUMNS], ...shiftCells(shifts[kind].slice(0, SHIFTS_SHOWN))], 1),
  );
  return [`Over the whole vocabulary. ${SHIFTS_NOTE}`, ...tables, 'Among the tokens that appear in the text:'];
}

function formatRanking(
  result: KlResult,
  details: TokenDetails,
  chosen: number[],
  shifts: TokenShifts | undefined,
  { format, formula, per, top }: TokensOptions,
): string {
  const sets = chosen.map((set) => ({
    name: result.sets[set].name,
    role: result.sets[set].role,
    samples: rankSamples(result, details, { set, measure: formula, per })
      .slice(0, top || undefined)
      .map((each) => ({ ...each, sample: each.sample + 1 })),
    ...movedTokens(details, set),
    wholeVocabulary: shifts?.sets[set],
  }));
  if (format === 'json')
    return toJson({ name: result.name, step: result.step, formula, unit: unitLabel(unitOf(per)), sets }, 2);
  const lists = ['promoted', 'suppressed'] as const;
  if (format === 'csv') {
    return recordsAsCsv(
      sets.flatMap(({ name, role, ...set }): Fields[] => [
        ...set.samples.map(({ excerpt, sample, line, tokens, value }) => ({
          set: name,
          role,
          kind: 'sample',
          ...{ sample, line, tokens, value },
          unit: `${formula}, ${unitLabel(unitOf(per))}`,
          text: excerpt[1],
        })),
        ...lists.flatMap((kind) =>
          set[kind].map(({ id, label, count, total }) => ({
            set: name,
            role,
            kind,
            tokens: count,
            value: total,
            unit: 'k1, nats in all',
            text: label,
            id,
          })),
        ),
        ...lists.flatMap((kind) =>
          (set.wholeVocabulary?.[kind] ?? []).map(({ id, label, count, shift }) => ({
            ...{ set: name, role, kind: `${kind} by mass`, tokens: count, value: shift },
            ...{ unit: 'p − q, summed over positions', text: label, id },
          })),
        ),
      ]),
    );
  }
  return sets
    .flatMap((set) => [
      printable(
        `== ${result.name}, ${set.name} (${set.role}): highest ${MEASURE_LABELS[formula].formula}, in ${unitLabel(unitOf(per))}`,
      ),
      recordsAsTable(
        set.samples.map(({ excerpt, sample, line, tokens, value, grade }) => ({
          text: excerpt[1].slice(0, EXCERPT_LENGTH),
          ...{ sample, line, tokens, value },
          ...(grade && { grade: gradeLabel(grade) }),
        })),
        1,
      ),
      ...(set.wholeVocabulary ? shiftTables(set.wholeVocabulary) : []),
      ...lists.map((kind) =>
        recordsAsTable(
          set[kind].map(({ label, count, total }) => ({ [`most ${kind}`]: label, count, 'Σ log p(y)/q(y)': total })),
          1,
        ),
      ),
    ])
    .join('\n\n');
}

async function shiftsFor(
  run: string,
  result: KlResult,
  options: TokensOptions,
  signal: AbortSignal,
): Promise<TokenShifts | undefined> {
  const saved = loadTokenShifts(run, result);
  if (saved) return saved;
  if (!options.wholeVocabulary)
    return void note(
      'Add --whole-vocabulary to also rank tokens that do not appear in the text. This runs the checkpoint again.',
    );
  const request = { ...optionsFromFlags('token-shifts', options), checkpoint: result.path, of: resultKeyOf(result) };
  return (await runInTerminal(request, options, signal)).analysis as TokenShifts;
}

async function tokensCommand(typed: string, options: TokensOptions, signal: AbortSignal): Promise<void> {
  const { run, result } = await savedResultOf(typed, options.setup);
  const chosen = result.sets.flatMap(({ name }, index) => ((options.set ?? name) === name ? [index] : []));
  if (chosen.length === 0)
    throw inputError(
      typed,
      `this result has no set named "${options.set}"`,
      `Pass one of ${result.sets.map(({ name }) => name).join(', ')}`,
    );
  const details = loadTokens(run, result);
  if (options.sample === undefined)
    return printResult(formatRanking(result, details, chosen, await shiftsFor(run, result, options, signal), options));
  const { name, samples } = result.sets[chosen[0]];
  if (options.sample > samples.length)
    throw inputError(
      typed,
      `the set "${name}" has no sample ${options.sample}`,
      `Pass a --sample number from 1 to ${samples.length}`,
    );
  printResult(formatSample(details, chosen[0], options.sample - 1, options));
}

export function addTokensCommand(program: Command, signal = new AbortController().signal): void {
  const command = addValueFlags(
    savedResultCommand(
      program,
      'tokens',
      'rank samples by KL and list the tokens whose probability changed most, or show one sample token by token',
    ),
  )
    .option('--set <name>', 'show only this set (default: all sets, or the first set with --sample)')
    .option('--sample <n>', 'show this sample token by token; samples are numbered from 1', wholeNumber(1))
    .option(
      '--top <n>',
      "number of samples to list or, with --sample, of a conversation's highest-KL tokens; 0 lists all",
      wholeNumber(0),
      10,
    )
    .option(
      '--whole-vocabulary',
      'rank every token in the vocabulary by the probability that it gained or lost; this runs the checkpoint again unless the result is already saved',
    );
  addJobOptions(command, 'token-shifts').action((typed: string, options: TokensOptions) =>
    tokensCommand(typed, options, signal),
  );
}
