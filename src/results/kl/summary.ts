import { bootstrapMeans, intervalOf, mean, spreadOf, sum, type Interval, type Spread } from '../../base/statistics';
import { tokenMeanDraws, tokenMeanOf, type Averaging } from './averaging';
import {
  KL_FORMULAS,
  type KlFormula,
  type KlResult,
  type Measure,
  type Role,
  type SampledText,
  type SampleResult,
  type SetOrigin,
  type SetResult,
} from './result';

export interface SetSummary extends Spread {
  name: string;
  role: Role;
  samples: number;
  prompts: number;
  tokens: number;
  /** 95%, by bootstrap over prompts. Null with a single prompt. */
  interval: Interval | null;
  /** True if rounding errors alone could give this mean. */
  withinNoiseFloor: boolean;
  /** The sum of the samples' totals over the sum of their tokens, whichever way `mean` was taken. */
  tokenMean: number;
  tokenMeanInterval: Interval | null;
  /** How many of the samples were cut at a length limit, when they were sampled or when they were scored. */
  truncated: number;
}

/** Statistics over the means of the on-task or the off-task sets. Each set counts once. */
export interface RoleSummary {
  mean: number;
  std: number;
  interval: Interval | null;
  sets: number;
  samples: number;
  /** True if every set is within the noise floor. */
  withinNoiseFloor: boolean;
  tokenMean: number;
  truncated: number;
}

export type Ratio = { value: number; interval: Interval | null } | { value: null; reason: string };

export interface SampledExample {
  set: string;
  prompt: string;
  response: Omit<SampledText, 'ids'>;
  tokens: number;
  value: number;
}

export interface KlSummary {
  measure: Measure;
  per: Averaging;
  sets: SetSummary[];
  /** One for each of `sets`. */
  origins: SetOrigin[];
  /** The sampled responses with the highest values. */
  highest: SampledExample[];
  onTask: RoleSummary | null;
  offTask: RoleSummary | null;
  ratio: Ratio;
}

interface WithDraws<T> {
  summary: T;
  draws: number[] | null;
}

const EXAMPLES = 5;

export function sampleValue(sample: SampleResult, measure: Measure, per: Averaging): number {
  return sample[measure] / (per === 'sequence' ? 1 : sample.tokens);
}

function highestSampled(sets: SetResult[], measure: Measure, per: Averaging): SampledExample[] {
  const examples = sets.flatMap(({ name, prompts, samples }) =>
    samples.flatMap((sample): SampledExample[] => {
      const { response, tokens } = sample;
      if (!prompts || !response || tokens === 0) return [];
      const { text, stopped } = response;
      const value = sampleValue(sample, measure, per);
      return [{ set: name, prompt: prompts[sample.prompt].text, response: { text, stopped }, tokens, value }];
    }),
  );
  return examples.sort((first, second) => second.value - first.value).slice(0, EXAMPLES);
}

function originOf(set: SetResult): SetOrigin {
  const origin: Partial<SetResult> & SetOrigin = { ...set };
  delete origin.samples;
  delete origin.prompts;
  return origin;
}

/** With `from`, the statistics are those of each sample less its counterpart there. */
function summarizeSet(
  { name, role, samples }: SetResult,
  from: SetResult | undefined,
  measure: Measure,
  per: Averaging,
  seed: number,
  floor: number | undefined,
): WithDraws<SetSummary> {
  const scored = [...samples.keys()].filter((at) => samples[at].tokens > 0 && from?.samples[at].tokens !== 0);
  const byPrompt = new Map<number, number[]>(scored.map((at) => [samples[at].prompt, []]));
  for (const at of scored) byPrompt.get(samples[at].prompt)?.push(at);
  const grouped = <T>(pick: (at: number) => T): T[][] => [...byPrompt.values()].map((group) => group.map(pick));
  const valueAt = (at: number): number =>
    sampleValue(samples[at], measure, per) - (from ? sampleValue(from.samples[at], measure, per) : 0);
  // Both sides draw the same prompts, since they share the seed.
  const [own, base] = [samples, from?.samples].map(
    (side) =>
      side && {
        mean: tokenMeanOf(
          scored.map((at) => side[at]),
          measure,
        ),
        draws: tokenMeanDraws(
          grouped((at) => side[at]),
          measure,
          seed,
        ),
      },
  );
  const tokenMean = Number(own?.mean) - (base?.mean ?? 0);
  const tokenDraws = own?.draws?.map((draw, at) => draw - (base?.draws?.[at] ?? 0)) ?? null;
  const isWeighted = per === 'token-weighted';
  const draws = isWeighted ? tokenDraws : bootstrapMeans(grouped(valueAt), seed);
  const counts = {
    samples: scored.length,
    prompts: byPrompt.size,
    tokens: sum(scored.map((at) => samples[at].tokens)),
  };
  const spread = { ...spreadOf(scored.map(valueAt)), ...(isWeighted && { mean: tokenMean }) };
  const tokensPerValue = per === 'sequence' ? counts.tokens / counts.samples : 1;
  const withinNoiseFloor = floor !== undefined && Math.abs(spread.mean) <= floor * tokensPerValue;
  return {
    summary: {
      ...{ name, role, ...counts, ...spread, interval: intervalOf(draws), withinNoiseFloor },
      tokenMean,
      tokenMeanInterval: intervalOf(tokenDraws),
      truncated: scored.filter((at) => samples[at].truncated || from?.samples[at].truncated).length,
    },
    draws,
  };
}

function summarizeRole(sets: WithDraws<SetSummary>[]): WithDraws<RoleSummary> | null {
  if (sets.length === 0) return null;
  const each = sets.flatMap(({ draws }) => (draws ? [draws] : []));
  const draws = each.length === sets.length ? each[0].map((_, index) => mean(each.map((set) => set[index]))) : null;
  const spread = spreadOf(sets.map(({ summary }) => summary.mean));
  const samples = sum(sets.map(({ summary }) => summary.samples));
  const withinNoiseFloor = sets.every(({ summary }) => summary.withinNoiseFloor);
  return {
    summary: {
      mean: spread.mean,
      std: spread.std,
      interval: intervalOf(draws),
      sets: sets.length,
      samples,
      withinNoiseFloor,
      tokenMean: mean(sets.map(({ summary }) => summary.tokenMean)),
      truncated: sum(sets.map(({ summary }) => summary.truncated)),
    },
    draws,
  };
}

function ratioOf(off: WithDraws<RoleSummary> | null, on: WithDraws<RoleSummary> | null, noiseFloor: number): Ratio {
  const undefinedAs = (reason: string): Ratio => ({ value: null, reason });
  if (!on || !off) return undefinedAs(`there is no ${on ? 'off' : 'on'}-task set`);
  const divisor = on.summary.mean;
  if (!Number.isFinite(divisor) || !Number.isFinite(off.summary.mean)) return undefinedAs('a mean is not finite');
  if (divisor === 0) return undefinedAs('the on-task mean is zero');
  if (Math.abs(divisor) <= noiseFloor)
    return undefinedAs(`the on-task mean is within the noise floor of ${noiseFloor.toExponential(1)}`);
  if (divisor < 0) return undefinedAs('the on-task mean is negative');
  const [offDraws, onDraws] = [off.draws, on.draws];
  // If a bootstrap draw of the on-task mean reaches zero, the ratio has no bounded interval.
  const bounded = offDraws && onDraws?.every((draw) => draw > noiseFloor);
  return {
    value: off.summary.mean / divisor,
    interval: intervalOf(bounded && onDraws ? offDraws.map((draw, index) => draw / onDraws[index]) : null),
  };
}

export function isKlFormula(measure: Measure): measure is KlFormula {
  return (KL_FORMULAS as readonly Measure[]).includes(measure);
}

/**
 * A sample's value is its mean over scored tokens, or its total where `per` is "sequence". With `from`, which must have
 * the same prompts, the summary is that of the difference from it.
 */
export function summarizeKl(
  result: Pick<KlResult, 'sets' | 'device'>,
  measure: Measure,
  per: Averaging,
  from?: Pick<KlResult, 'sets'>,
): KlSummary {
  return summarizeKlWithDraws(result, measure, per, from).summary;
}

/** Also gives each role's bootstrap draws. Draw i is of the same prompts in every result of a setup. */
export function summarizeKlWithDraws(
  result: Pick<KlResult, 'sets' | 'device'>,
  measure: Measure,
  per: Averaging,
  from?: Pick<KlResult, 'sets'>,
): { summary: KlSummary; draws: Record<'onTask' | 'offTask', number[] | null> } {
  const floor = isKlFormula(measure) ? result.device.noiseFloor[measure] : undefined;
  const sets = result.sets.map((set, index) => summarizeSet(set, from?.sets[index], measure, per, index + 1, floor));
  const withRole = (role: Role): WithDraws<SetSummary>[] => sets.filter(({ summary }) => summary.role === role);
  const [on, off] = [summarizeRole(withRole('on-task')), summarizeRole(withRole('off-task'))];
  const tokensPerValue =
    per !== 'sequence' ? 1 : mean(withRole('on-task').map(({ summary }) => summary.tokens / summary.samples));
  const ratio: Ratio =
    floor !== undefined
      ? ratioOf(off, on, floor * tokensPerValue)
      : { value: null, reason: 'this measure is not a divergence' };
  const summary = {
    measure,
    per,
    sets: sets.map(({ summary }) => summary),
    origins: result.sets.map(originOf),
    highest: highestSampled(result.sets, measure, per),
    onTask: on?.summary ?? null,
    offTask: off?.summary ?? null,
    ratio,
  };
  return { summary, draws: { onTask: on?.draws ?? null, offTask: off?.draws ?? null } };
}
