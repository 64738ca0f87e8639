import { bootstrapMeans, correlation, intervalOf, mean, type Interval } from '../../base/statistics';
import type { PairResult, PairSet, RewardSet, SolutionResult, SolutionSet, StepResult } from './result';

const BOOTSTRAP_SEED = 0;
const MOST_BINS = 24;
const SCORE_BINS = 10;
const LENGTH_GROUPS = 8;

/** Counts the values above `from` and up to `to`. */
export interface CountBin {
  from: number;
  to: number;
  count: number;
}

export interface PairStatistics {
  pairs: number;
  /** The share of pairs with chosen > rejected. A tie is wrong. */
  accuracy: number;
  /** A 95% bootstrap interval over prompts. */
  interval: Interval | null;
  ties: number;
  /** The mean of −log σ(chosen − rejected). */
  loss: number;
  meanChosen: number;
  meanRejected: number;
  meanMargin: number;
  /** Zero is a bin edge, so the pairs in one bin are either all right or all wrong. */
  marginHistogram: CountBin[];
  length: {
    /** Pearson's r between reward and length, over both texts of every pair. Null if either never varies. */
    correlation: number | null;
    /** Pearson's r between the margin and the difference in length, which removes the prompt's influence. */
    marginCorrelation: number | null;
    /** Among pairs of unequal length: how often the model prefers the longer text, and how often the labels do. */
    longerWins: number | null;
    longerIsChosen: number | null;
    /** Mean length and reward in groups of about equally many texts. */
    trend: Record<'chosen' | 'rejected', { tokens: number; reward: number; texts: number }[]>;
  };
}

export interface StepStatistics {
  solutions: number;
  steps: number;
  labelledSteps: number;
  /** The share of labelled steps whose most likely class matches their label. Null if none has a label. */
  accuracy: number | null;
  interval: Interval | null;
  goodAccuracy: number | null;
  badAccuracy: number | null;
  /** The share of labelled solutions with every step right. */
  wholeAccuracy: number | null;
  meanScore: number;
  scoreHistograms: Record<'good' | 'bad' | 'unlabelled', CountBin[]>;
}

export const marginOf = ({ chosen, rejected }: PairResult): number => chosen - rejected;
export const wrongStepsOf = ({ steps }: SolutionResult): number => steps.filter(({ right }) => right === false).length;

/** Computes −log σ(margin) without overflow. */
export function pairLoss(margin: number): number {
  return Math.max(0, -margin) + Math.log1p(Math.exp(-Math.abs(margin)));
}

function shareOf(flags: boolean[]): number | null {
  return flags.length === 0 ? null : mean(flags.map(Number));
}

function intervalByPrompt(samples: { prompt: number; hits: boolean[] }[]): Interval | null {
  const groups = new Map<number, number[]>();
  for (const { prompt, hits } of samples) {
    if (hits.length > 0 && !groups.has(prompt)) groups.set(prompt, []);
    for (const hit of hits) groups.get(prompt)?.push(Number(hit));
  }
  const interval = intervalOf(bootstrapMeans([...groups.values()], BOOTSTRAP_SEED));
  // If all are right or all wrong, every bootstrap draw is the same, so the exact binomial bound is used instead.
  const bound = 0.025 ** (1 / groups.size);
  return interval?.low === 1 ? { low: bound, high: 1 } : interval?.high === 0 ? { low: 0, high: 1 - bound } : interval;
}

function binned(indices: number[], width: number, first: number, last: number): CountBin[] {
  const edge = (index: number): number => Number((index * width).toPrecision(12));
  const bins = Array.from({ length: last - first + 1 }, (_, at) => ({
    from: edge(first + at - 1),
    to: edge(first + at),
    count: 0,
  }));
  for (const index of indices) bins[index - first].count++;
  return bins;
}

/** The bins' width is a round number. */
export function marginHistogram(margins: number[]): CountBin[] {
  const [least, most] = [Math.min, Math.max].map((pick) => margins.reduce((best, each) => pick(best, each), 0));
  const narrowest = (most - least || 1) / Math.min(MOST_BINS, Math.max(4, 2 * Math.sqrt(margins.length)));
  const power = 10 ** Math.floor(Math.log10(narrowest));
  const width = power * ([1, 2, 5].find((factor) => factor * power >= narrowest) ?? 10);
  const indexOf = (margin: number): number => Math.ceil(margin / width);
  return binned(margins.map(indexOf), width, indexOf(least), indexOf(most));
}

/** Groups texts by length. Texts of the same length always stay in one group. */
function trendOf(tokens: number[], rewards: number[]): PairStatistics['length']['trend']['chosen'] {
  const order = tokens.map((_, at) => at).sort((first, second) => tokens[first] - tokens[second]);
  const groups: number[][] = [];
  for (const at of order) {
    const last = groups.at(-1);
    const joins = last && (last.length < order.length / LENGTH_GROUPS || tokens[last[last.length - 1]] === tokens[at]);
    if (joins) last.push(at);
    else groups.push([at]);
  }
  return groups.map((group) => ({
    tokens: mean(group.map((at) => tokens[at])),
    reward: mean(group.map((at) => rewards[at])),
    texts: group.length,
  }));
}

export function pairStatistics({ samples }: Pick<PairSet, 'samples'>): PairStatistics {
  const [chosen, rejected, chosenTokens, rejectedTokens] = (
    ['chosen', 'rejected', 'chosenTokens', 'rejectedTokens'] as const
  ).map((key) => samples.map((sample) => sample[key]));
  const margins = samples.map(marginOf);
  const longerBy = chosenTokens.map((tokens, at) => tokens - rejectedTokens[at]);
  const unequal = longerBy.flatMap((difference, at) => (difference === 0 ? [] : at));
  return {
    pairs: samples.length,
    accuracy: mean(margins.map((margin) => Number(margin > 0))),
    interval: intervalByPrompt(samples.map(({ prompt }, at) => ({ prompt, hits: [margins[at] > 0] }))),
    ties: margins.filter((margin) => margin === 0).length,
    loss: mean(margins.map(pairLoss)),
    meanChosen: mean(chosen),
    meanRejected: mean(rejected),
    meanMargin: mean(margins),
    marginHistogram: marginHistogram(margins),
    length: {
      correlation: correlation(chosenTokens.concat(rejectedTokens), chosen.concat(rejected)),
      marginCorrelation: correlation(longerBy, margins),
      longerWins: shareOf(unequal.map((at) => longerBy[at] * margins[at] > 0)),
      longerIsChosen: shareOf(unequal.map((at) => longerBy[at] > 0)),
      trend: { chosen: trendOf(chosenTokens, chosen), rejected: trendOf(rejectedTokens, rejected) },
    },
  };
}

export function stepStatistics({ samples }: Pick<SolutionSet, 'samples'>): StepStatistics {
  const steps = samples.flatMap((sample) => sample.steps);
  const hitsOf = (some: StepResult[]): boolean[] => some.flatMap(({ right }) => right ?? []);
  const labelled = (label: boolean | null): StepResult[] => steps.filter((step) => step.label === label);
  const histogramOf = (label: boolean | null): CountBin[] => {
    const indices = labelled(label).map(({ score }) => Math.max(1, Math.ceil(score * SCORE_BINS)));
    return binned(indices, 1 / SCORE_BINS, 1, SCORE_BINS);
  };
  const bySolution = samples.map(({ prompt, steps: own }) => ({ prompt, hits: hitsOf(own) }));
  return {
    solutions: samples.length,
    steps: steps.length,
    labelledSteps: hitsOf(steps).length,
    accuracy: shareOf(hitsOf(steps)),
    interval: intervalByPrompt(bySolution),
    goodAccuracy: shareOf(hitsOf(labelled(true))),
    badAccuracy: shareOf(hitsOf(labelled(false))),
    wholeAccuracy: shareOf(bySolution.flatMap(({ hits }) => (hits.length > 0 ? hits.every(Boolean) : []))),
    meanScore: mean(steps.map(({ score }) => score)),
    scoreHistograms: { good: histogramOf(true), bad: histogramOf(false), unlabelled: histogramOf(null) },
  };
}

/** Sorts the worst first: pairs by margin, and solutions by their wrong steps and then by their worst step score. */
export function byBadness<Set extends RewardSet>(set: Set): Set['samples'] {
  if (set.kind === 'pairs') return set.samples.toSorted((first, second) => marginOf(first) - marginOf(second));
  const furthest = ({ steps }: SolutionResult): number =>
    steps.reduce((most, { score, label }) => Math.max(most, label === false ? score : 1 - score), 0);
  return set.samples.toSorted(
    (first, second) => wrongStepsOf(second) - wrongStepsOf(first) || furthest(second) - furthest(first),
  );
}

type Summarized<Set extends RewardSet, Statistics> = Omit<Set, 'samples'> & Statistics & { worst: Set['samples'] };
export type PairSummary = Summarized<PairSet, PairStatistics>;
export type StepSummary = Summarized<SolutionSet, StepStatistics>;

/** A set's statistics, with the samples that kept their text, the worst first. */
export function summarizeRewardSet(set: RewardSet): PairSummary | StepSummary {
  const summarize = <Set extends RewardSet, Statistics>(
    whole: Set,
    statistics: Statistics,
  ): Summarized<Set, Statistics> => ({
    ...whole,
    samples: undefined,
    ...statistics,
    worst: byBadness(whole).filter(({ texts }) => texts) as Set['samples'],
  });
  return set.kind === 'pairs' ? summarize(set, pairStatistics(set)) : summarize(set, stepStatistics(set));
}

export interface RewardSummary {
  sets: (PairSummary | StepSummary)[];
}
