/** How far an inference server's log-probabilities are from those that RunLens computes for the same tokens. */
import { countOf, formatNumber } from '../../base/format';
import type { KlResult, Mismatch, SamplerReport } from './result';

/** Tokens for which the server gave no log-probability are left out. */
export function mismatchOf(server: ArrayLike<number>, ours: ArrayLike<number>): Mismatch {
  let [tokens, absolute, largest, k1, k3] = [0, 0, 0, 0, 0];
  for (let at = 0; at < server.length; at++) {
    const gap = server[at] - ours[at];
    if (!Number.isFinite(gap)) continue;
    tokens++;
    absolute += Math.abs(gap);
    largest = Math.max(largest, Math.abs(gap));
    k1 += gap;
    k3 += Math.expm1(-gap) + gap;
  }
  return { tokens, meanGap: absolute / tokens, largestGap: largest, k1: k1 / tokens, k3: k3 / tokens };
}

/** In nats per token: about twice what 8-bit weights gave on a small model. */
const USUAL_GAP = 0.1;

export function mismatchWarnings(sampler: KlResult['sampler']): string[] {
  if (!sampler || sampler.mismatch.meanGap <= USUAL_GAP) return [];
  const gap = `${formatNumber(sampler.mismatch.meanGap)} nats per token from the ${sampler.author}'s`;
  return [
    `The log-probabilities of ${sampler.server} are ${gap}. It may be heavily quantized, or may be serving a nearby checkpoint.`,
  ];
}

export const MISMATCH_NAME = 'Sampler-trainer mismatch';

export function mismatchLabel({ server, model, author, temperature, drawnAt, mismatch }: SamplerReport): string {
  const [mean, largest, k3] = [mismatch.meanGap, mismatch.largestGap, mismatch.k3].map(formatNumber);
  return (
    `${server} sampled the ${author}'s responses with ${model} on ${drawnAt.slice(0, 10)}. Its log-probabilities differ from ` +
    `the exact ones by ${mean} nats per token on average and ${largest} at most, and their k3 is ${k3} ` +
    `(${countOf(mismatch.tokens, 'token')}, at temperature ${temperature}).`
  );
}

/** One line for each server that drew some of these results' responses. */
export function mismatchLines(results: Pick<KlResult, 'sampler'>[]): string[] {
  return [...new Set(results.flatMap(({ sampler }) => (sampler ? mismatchLabel(sampler) : [])))].map(
    (label) => `${MISMATCH_NAME}: ${label}`,
  );
}
