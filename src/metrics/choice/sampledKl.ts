/** What a comparison needs from a saved result's samples. */
import { groupBy } from '../../base/lists';
import { bootstrapRatios, mean } from '../../base/statistics';
import { summarizeDiffusion } from '../../results/diffusion/summary';
import { pointsOf } from '../../results/grading/score';
import type { ResultOf } from '../../results/kinds';
import type { Averaging } from '../../results/kl/averaging';
import { measureNote } from '../../results/kl/labels';
import { hasDumps } from '../../results/kl/pairing';
import type { KlFormula, KlResult, SetResult } from '../../results/kl/result';
import { summarizeKlWithDraws, type Ratio } from '../../results/kl/summary';
import type { Estimate } from '../compare/tradeOffView';
import type { ComputedCheckpoint } from '../runData';

/** A mean under each resampling of the prompts. In one setup, draw i of every result is of the same prompts. */
export type Draws = Float32Array;

export interface SampledKl {
  onTask: Estimate | null;
  offTask: Estimate | null;
  ratio: Ratio;
  draws: Partial<Record<'onTask' | 'offTask', Draws>>;
  /** Of each graded set's accuracy, by the set's name. */
  scoreDraws: Map<string, Draws>;
  /** Equal for results whose draws are of the same prompts. Null where each checkpoint answered its own. */
  prompts: string | null;
  /** What the formula means on these sets. */
  note: string;
}

/** By the result's key. A result that could not be read has the reason instead. */
export type SampledKls = ReadonlyMap<string, SampledKl | string>;

export const idOf = ({ key }: ComputedCheckpoint): string => `${key.fingerprint} ${key.path}`;

const estimateOf = (role: Estimate | null): Estimate | null => role && { mean: role.mean, interval: role.interval };

/** `seed` is that of the set's KL, so that a draw's score and its KL are of the same prompts. */
function accuracyDraws({ samples }: SetResult, seed: number): number[] | null {
  const prompts = Array.from(groupBy(samples, ({ prompt }) => prompt).values(), (responses) =>
    responses.flatMap((response) => pointsOf(response) ?? []),
  );
  return bootstrapRatios(
    prompts.map((points) => (points.length > 0 ? mean(points) : 0)),
    prompts.map((points) => Number(points.length > 0)),
    seed,
  );
}

function ofLanguageModel(result: KlResult, formula: KlFormula, per: Averaging): SampledKl {
  const { summary, draws } = summarizeKlWithDraws(result, formula, per);
  const graded = result.sets.flatMap((set, index): [string, Draws][] => {
    const drawn = set.grading && accuracyDraws(set, index + 1);
    return drawn ? [[set.name, Float32Array.from(drawn)]] : [];
  });
  const unscored = result.sets.map(({ samples }) => {
    const scored = new Set(samples.flatMap(({ prompt, tokens }) => (tokens > 0 ? prompt : [])));
    return [scored.size, ...new Set(samples.flatMap(({ prompt }) => (scored.has(prompt) ? [] : prompt)))];
  });
  return {
    onTask: estimateOf(summary.onTask),
    offTask: estimateOf(summary.offTask),
    ratio: summary.ratio,
    draws: {
      ...(draws.onTask && { onTask: Float32Array.from(draws.onTask) }),
      ...(draws.offTask && { offTask: Float32Array.from(draws.offTask) }),
    },
    scoreDraws: new Map(graded),
    prompts: hasDumps(result.sets) ? null : JSON.stringify(unscored),
    note: measureNote(formula, per, result.sets, result),
  };
}

export function sampledKlOf(result: ResultOf<'kl' | 'diffusion'>, formula: KlFormula, per: Averaging): SampledKl {
  if (result.kind === 'kl') return ofLanguageModel(result, formula, per);
  // A diffusion policy has one formula, whose means are listed with the result.
  const ratio: Ratio =
    formula === 'kl' ? summarizeDiffusion(result).ratio : { value: null, reason: 'this measure was not saved for it' };
  return { onTask: null, offTask: null, ratio, draws: {}, scoreDraws: new Map(), prompts: '', note: '' };
}
