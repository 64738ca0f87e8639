import { inputError } from '../../base/errors';
import { PairTokenizer, type PairRules } from '../../datasets/preferences/pairTokens';
import type { PreferenceSet } from '../../datasets/preferences/preferences';
import type { RewardInput, RewardTools } from '../../datasets/preferences/rewardTools';
import { tokenizeSolution, type StepRules } from '../../datasets/preferences/stepTokens';
import { describeSamples } from '../../datasets/tokenizer/tokenize';
import { TEXTS_KEPT, type RewardSet, type RewardSetOrigin, type StepResult } from '../../results/reward/result';
import { byBadness } from '../../results/reward/summary';

/** A set in one model's tokens. */
export interface ReadySet {
  readings: (RewardInput & { where: string })[];
  warnings: string[];
  /** Builds the result from the head's outputs, which are indexed by reading and then by position. */
  resultOf(outputs: number[][][]): RewardSet;
}

type SetOf<Kind> = Extract<PreferenceSet, { kind: Kind }>;

function originOf({ name, file, subsample }: PreferenceSet, tokenized: string): RewardSetOrigin {
  return { name, file, ...(subsample && { subsample }), tokenized };
}

function promptNumbers(samples: { promptKey: string }[]): number[] {
  const numbers = new Map<string, number>();
  for (const { promptKey } of samples) numbers.set(promptKey, numbers.get(promptKey) ?? numbers.size);
  return samples.map(({ promptKey }) => Number(numbers.get(promptKey)));
}

/** Only the worst samples keep their texts, so that a result stays small. */
function withWorstTexts<Set extends RewardSet>(set: Set): Set {
  for (const sample of byBadness(set).slice(TEXTS_KEPT)) delete sample.texts;
  return set;
}

function warningsOf(set: PreferenceSet, samples: { line: number; truncated: boolean }[], cut: string): string[] {
  const truncated = samples.filter((sample) => sample.truncated);
  return [...set.warnings, ...describeSamples(set.name, set.unit, truncated, samples.length, cut)];
}

export function readyPairs(set: SetOf<'pairs'>, rules: PairRules, tools: RewardTools): ReadySet {
  const tokenizer = new PairTokenizer(tools, rules);
  const pairs = set.rows.map((row) => tokenizer.tokenize(row));
  const prompts = promptNumbers(pairs);
  const alike = pairs.filter((pair) => pair.chosenTokens + pair.rejectedTokens === 0);
  return {
    readings: pairs.flatMap(({ readings }, at) => readings.map((each) => ({ ...each, where: set.rows[at].where }))),
    warnings: [
      ...warningsOf(set, pairs, `truncated at ${rules.maxLength} tokens, and scored at the last remaining token`),
      ...describeSamples(
        set.name,
        set.unit,
        alike,
        pairs.length,
        'tied and counted as wrong, because both texts have the same tokens',
      ),
      ...tokenizer.warnings,
    ],
    resultOf: (outputs) =>
      withWorstTexts({
        ...originOf(set, tokenizer.description),
        kind: 'pairs',
        samples: pairs.map(({ line, truncated, chosenTokens, rejectedTokens, texts }, at) => {
          const [chosen, rejected] = [outputs[2 * at][0][0], outputs[2 * at + 1][0][0]];
          return { chosen, rejected, line, prompt: prompts[at], chosenTokens, rejectedTokens, truncated, texts };
        }),
      }),
  };
}

/** `logits` has the good class first. Of equal logits, argmax takes the first in the trainer's order. */
function judgeStep(logits: number[], label: number | undefined, { judgedBy }: StepRules): StepResult {
  const highest = Math.max(...logits);
  const likeliest = judgedBy === 'classes' ? logits.lastIndexOf(highest) : logits.indexOf(highest);
  const score = 1 / logits.reduce((sum, logit) => sum + Math.exp(logit - logits[0]), 0);
  return label === undefined
    ? { score, label: null, right: null }
    : { score, label: label === 0, right: likeliest === label };
}

export function readySolutions(set: SetOf<'steps'>, rules: StepRules, tools: RewardTools): ReadySet {
  const solutions = set.rows.map((row) => tokenizeSolution(row, rules, tools));
  if (solutions.every(({ reading }) => reading.at.length === 0))
    throw inputError(set.file, `no step ends within ${rules.maxLength} tokens`, 'Raise the maximum length');
  const prompts = promptNumbers(solutions);
  const marker = JSON.stringify(rules.marker);
  const assumed = `The checkpoint does not record the marker that followed each step in training, so ${marker} is assumed. If training used a different step marker, specify it (--step-marker).`;
  const tokenized =
    rules.judgedBy === 'classes'
      ? `as TRL does, with ${marker} after each step`
      : `as PaddleNLP does, with ${marker} after each step, judged by ${rules.rewardTokens.join(' against ')}`;
  return {
    readings: solutions.map(({ reading }, at) => ({ ...reading, where: set.rows[at].where })),
    warnings: [
      ...warningsOf(set, solutions, `truncated at ${rules.maxLength} tokens, so their later steps are not scored`),
      ...(rules.markerIsAssumed ? [assumed] : []),
    ],
    resultOf: (outputs) =>
      withWorstTexts({
        ...originOf(set, tokenized),
        kind: 'steps',
        samples: solutions.map(({ line, truncated, labels, texts }, at) => {
          const steps = outputs[at].map((logits, step) => judgeStep(logits, labels?.[step], rules));
          return { steps, line, prompt: prompts[at], truncated, texts };
        }),
      }),
  };
}
