import { countOf } from '../base/format';
import { mean, type Interval } from '../base/statistics';
import type { DiffusionResult } from './diffusion/result';
import { summarizeDiffusion } from './diffusion/summary';
import { KL_RESULTS } from './kl/kind';
import type { KlResult, Per, Role } from './kl/result';
import type { HeadOf, KindOfResult, MeanIntervals, ResultKind } from './result';
import type { RewardResult, RewardSet } from './reward/result';

export type Result = KlResult | RewardResult | DiffusionResult;
export type ResultOf<Kind extends ResultKind> = Extract<Result, { kind: Kind }>;
export type ResultHead<Kind extends ResultKind = ResultKind> = Extract<HeadOf<Result>, { kind: Kind }>;

function numbersOf(set: RewardSet): unknown[] {
  return set.kind === 'pairs'
    ? set.samples.flatMap((pair) => [pair.chosen, pair.rejected, pair.chosenTokens, pair.rejectedTokens])
    : set.samples.flatMap(({ steps }) => steps.map(({ score }) => score));
}

const REWARD_RESULTS: KindOfResult<RewardResult> = {
  check({ sets }) {
    const numbers = sets.map(numbersOf);
    if (sets.length === 0 || !numbers.every((each) => each.length > 0 && each.every(Number.isFinite)))
      throw new Error('a score is missing');
  },
  setupLabel: ({ sets }) => `${sets.map(({ name }) => name).join(', ')} · ${sets[0].tokenized}`,
  traits: ({ sets, maxLength }) => [
    sets.map(({ name }) => name).join(', '),
    sets[0].tokenized,
    `up to ${countOf(maxLength, 'token')}`,
  ],
};

function checkDiffusion({ reference, policy, noiseFloor, sets }: DiffusionResult): void {
  const isWhole = ({ kl, k1, logProb, refLogProb, value, byStep, byAction }: (typeof sets)[0]['samples'][0]): boolean =>
    byStep.length === policy.timesteps.length &&
    byAction.length === policy.actions &&
    [kl, k1, logProb, refLogProb, value === null ? 0 : value, ...byStep, ...byAction].every(Number.isFinite);
  if (typeof reference.name !== 'string' || !Number.isFinite(noiseFloor)) throw new Error('a field is missing');
  if (sets.length === 0 || !sets.every(({ samples }) => samples.length > 0 && samples.every(isWhole)))
    throw new Error("a sample's values are missing");
}

/** A sequence is a chain, and a token a denoising step. */
function meanChainKl({ sets, policy }: DiffusionResult, role: Role): Record<Per, number> {
  const ofSets = sets.filter((set) => set.role === role).map(({ samples }) => mean(samples.map(({ kl }) => kl)));
  return { token: mean(ofSets) / policy.timesteps.length, sequence: mean(ofSets) };
}

function chainIntervals(result: DiffusionResult): Record<Role, MeanIntervals> {
  const { onTask, offTask } = summarizeDiffusion(result);
  const steps = result.policy.timesteps.length;
  const inUnits = (sequence: Interval | null = null): MeanIntervals => ({
    sequence,
    token: sequence && { low: sequence.low / steps, high: sequence.high / steps },
  });
  return { 'on-task': inUnits(onTask?.interval), 'off-task': inUnits(offTask?.interval) };
}

const DIFFUSION_RESULTS: KindOfResult<DiffusionResult> = {
  check: checkDiffusion,
  setupLabel: ({ reference, sets, seed }) =>
    [
      `vs ${reference.name}`,
      sets.map(({ name }) => name).join(', '),
      ...(sets.some(({ chains, subsample }) => chains === 'sampled' || subsample) ? [`seed ${seed}`] : []),
    ].join(' · '),
  traits: ({ reference, sets, seed }) => [
    `vs ${reference.name}`,
    sets.map(({ name }) => name).join(', '),
    `seed ${seed}`,
  ],
  meanKl: (result) => ({ 'on-task': meanChainKl(result, 'on-task'), 'off-task': meanChainKl(result, 'off-task') }),
  intervals: chainIntervals,
};

export const KINDS: Record<ResultKind, KindOfResult<Result>> = {
  kl: KL_RESULTS,
  reward: REWARD_RESULTS,
  diffusion: DIFFUSION_RESULTS,
};

/** Names the setup that these results share, and says when the latest of them was computed. */
export function setupLabel(results: ResultHead[]): string {
  const latest = results.map(({ computedAt }) => computedAt).sort()[results.length - 1];
  return `${KINDS[results[0].kind].setupLabel(results[0])} · ${latest.slice(0, 16).replace('T', ' ')} UTC`;
}
