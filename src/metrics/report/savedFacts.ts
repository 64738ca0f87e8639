/** The parts of a report that come from one saved result: how it was measured, and what its responses show. */
import { capitalized, countOf } from '../../base/format';
import { changesOf, rankPrompts, type ChangedPrompt, type ShownResponse } from '../../results/changes/changedPrompts';
import { changesCells, flipLabel, referenceLabel } from '../../results/changes/labels';
import { MATCHER_NOTE, scoreCaveats, truthLabel } from '../../results/grading/labels';
import { gradedSetOf } from '../../results/grading/score';
import type { ResultHead } from '../../results/kinds';
import { deviceLabel, MEASURE_LABELS, originLabel, samplingLabel, SYMBOLS, unitLabel } from '../../results/kl/labels';
import type { KlResult, Verdict } from '../../results/kl/result';
import { tableOfCells, type Table } from '../choice/tables';
import type { TradeOff } from '../compare/tradeOffView';

const LONGEST_QUOTE = 3000;

type Term = [term: string, detail: string];

export interface Example {
  /** Where the prompt is from, and its ground truth. */
  about: string;
  prompt: string;
  responses: { about: string; text: string; verdict?: Verdict }[];
}

export interface SavedFacts {
  setup: Term[];
  /** Of the checkpoint to keep, if it wrote responses. */
  changes: { table: Table; examples: Example[] } | null;
}

export function setupTerms(head: ResultHead<'kl' | 'diffusion'>, { formula, per }: TradeOff): Term[] {
  const reference: Term = ['Reference', head.reference.name];
  if (head.kind === 'diffusion')
    return [
      reference,
      ...head.sets.map(({ role, name }): Term => [`${capitalized(role)} set`, name]),
      ['Units', 'A sequence is a chain, and a token is a denoising step.'],
    ];
  const { name, formula: written } = MEASURE_LABELS[formula];
  const terms: (Term | false | undefined)[] = [
    reference,
    ...head.sets.map((set): Term => [`${capitalized(set.role)} set`, `${set.name}: ${originLabel(set)}`]),
    head.sampling && ['Sampling', samplingLabel(head.sampling)],
    ['KL', `${name} = ${written}, in ${unitLabel(per)}, at temperature ${head.temperature}. ${SYMBOLS}`],
    ['Intervals', 'They come from a bootstrap over prompts. Sets are weighted equally in a mean.'],
    head.sets.some(({ grading }) => grading) && ['Task score', MATCHER_NOTE],
    ['Computed on', `${deviceLabel(head.device)}, with up to ${countOf(head.maxLength, 'token')} in a sample`],
  ];
  return terms.filter((term) => Array.isArray(term));
}

/** A long text keeps its start and its end, where the answer is. */
function quoted(text: string): string {
  const [letters, half] = [[...text], LONGEST_QUOTE / 2];
  if (letters.length <= LONGEST_QUOTE) return text;
  const gap = `[${countOf(letters.length - LONGEST_QUOTE, 'character')} left out]`;
  return [letters.slice(0, half).join(''), gap, letters.slice(-half).join('')].join('\n');
}

/** Of several responses, it quotes one that shows the change, and says how many were right. */
function exampleOf({ reference, name }: KlResult, prompt: ChangedPrompt): Example {
  const change = prompt.change ?? 0;
  const quote = (author: string, all: ShownResponse[], wantsRight: boolean): Example['responses'] => {
    const shown = all.find(({ grade }) => change !== 0 && (grade?.verdict === 'right') === wantsRight) ?? all.at(0);
    if (!shown) return [];
    const verdict = shown.grade?.verdict;
    const about = [author, verdict?.replace('no-truth', 'not graded').replace('-', ' '), !shown.stopped && 'truncated'];
    return [{ about: about.filter(Boolean).join(' · '), text: quoted(shown.text), verdict }];
  };
  const truth = prompt.truth?.length ? `Prompt with answer ${truthLabel(prompt.truth)}` : '';
  return {
    about: [truth || 'Prompt', prompt.checkpoint.length > 1 && flipLabel(prompt)].filter(Boolean).join(' · '),
    prompt: quoted(prompt.text),
    responses: [
      ...quote(referenceLabel(reference.name), prompt.reference, change < 0),
      ...quote(name, prompt.checkpoint, change > 0),
    ],
  };
}

/** On the first set that the checkpoint answered itself, with what it lost as well as what it gained. */
export function changesIn(result: KlResult): SavedFacts['changes'] {
  for (const set of result.sets) {
    const changes = changesOf(set);
    if (!changes) continue;
    const flipped = [
      ...rankPrompts(set, 'gained')
        .slice(0, 2)
        .filter(({ change }) => Number(change) > 0),
      ...rankPrompts(set, 'lost')
        .slice(0, 2)
        .filter(({ change }) => Number(change) < 0),
    ];
    const prompts = flipped.length > 0 ? flipped : rankPrompts(set, 'kl').slice(0, 3);
    const score = gradedSetOf(set);
    const [header, ...rows] = changesCells(result.reference.name, [{ name: result.name, changes, score }]);
    const caption = [
      ...(score ? scoreCaveats(score) : []),
      `Below are the prompts ${flipped.length > 0 ? 'whose score changed most' : 'with the highest KL'}. They are not typical of the set.`,
    ];
    return {
      table: tableOfCells(`Responses on ${set.name}`, caption.join(' '), [header.map(capitalized), ...rows], 1),
      examples: prompts.map((prompt) => exampleOf(result, prompt)),
    };
  }
  return null;
}
