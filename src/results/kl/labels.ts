import { countOf, formatNumber } from '../../base/format';
import type { Interval } from '../../base/statistics';
import { DEVICE_LABELS } from '../result';
import { unitOf, type Averaging } from './averaging';
import type {
  ColumnNames,
  DeviceReport,
  KlResult,
  Measure,
  SampleResult,
  Sampling,
  SetOrigin,
  TextSource,
} from './result';
import type { Ratio } from './summary';

export const SYMBOLS =
  "p is the checkpoint's and q the reference's next-token distribution; y is the token in the text.";

export const TEXT_LABELS: Record<TextSource, string> = {
  given: 'given text',
  reference: "reference's samples",
  checkpoint: "checkpoint's own samples",
};

export const MEASURE_LABELS: Record<Measure, { name: string; formula: string; note: string }> = {
  kl: {
    name: 'KL(checkpoint ‖ reference)',
    formula: 'Σ p log(p/q)',
    note: "It is summed exactly over the vocabulary. This is the KL that RL penalises, on the checkpoint's own samples.",
  },
  reverseKl: {
    name: 'KL(reference ‖ checkpoint)',
    formula: 'Σ q log(q/p)',
    note: 'It is summed exactly over the vocabulary. This is the direction that is linked to forgetting.',
  },
  k1: { name: 'k1', formula: 'log p(y) − log q(y)', note: 'It can be negative.' },
  k3: {
    name: 'k3',
    formula: 'exp(−k1) − 1 + k1',
    note: "GRPO trainers log it on each step's rollouts, and TRL logs its token-weighted mean.",
  },
  logProb: { name: 'Checkpoint log-probability', formula: 'log p(y)', note: '' },
  refLogProb: { name: 'Reference log-probability', formula: 'log q(y)', note: '' },
  entropy: { name: 'Checkpoint entropy', formula: '−Σ p log p', note: '' },
  refEntropy: { name: 'Reference entropy', formula: '−Σ q log q', note: '' },
};

/** The headline measure is called just "KL". The others keep their full names, so that none is taken for it. */
export const measureName = (measure: Measure): string => (measure === 'kl' ? 'KL' : MEASURE_LABELS[measure].name);

type HowScored = Pick<KlResult, 'temperature' | 'sampling'>;

/** k1 and k3 estimate `kl` only if each token was drawn from the checkpoint's own distribution, p. */
export function estimatesKl({ textSource, dump }: SetOrigin, { temperature, sampling }: HowScored): boolean {
  const drawn = dump ? dump.sampledAt : sampling;
  return textSource === 'checkpoint' && drawn?.temperature === temperature && drawn.topP === 1;
}

/** Says whether k1 and k3 estimate KL on these sets. */
export function estimateNote(per: Averaging, sets: SetOrigin[], how: HowScored): string {
  const estimated = sets.filter((set) => estimatesKl(set, how));
  if (estimated.length === 0) {
    const needs = sets.some(({ textSource }) => textSource === 'checkpoint')
      ? `samples drawn at temperature ${how.temperature} with top-p 1`
      : "the checkpoint's own samples";
    return `Here it is not an estimate of KL: that needs ${needs}.`;
  }
  const scope = estimated.length < sets.length ? `On ${estimated.map(({ name }) => name).join(', ')} only,` : 'Here';
  // A sample's length depends on its tokens, so dividing by it brings in a bias.
  const bias = per !== 'sequence' ? ', though without bias only per sequence' : '';
  return `${scope} it estimates ${MEASURE_LABELS.kl.name}${bias}.`;
}

export function measureNote(measure: Measure, per: Averaging, sets: SetOrigin[], how: HowScored): string {
  const { note } = MEASURE_LABELS[measure];
  return measure === 'k1' || measure === 'k3' ? `${note} ${estimateNote(per, sets, how)}` : note;
}

export function textLabel({ textSource, approximate }: SetOrigin): string {
  return TEXT_LABELS[textSource] + (approximate ? ', approximate' : '');
}

/** Lists the distinct sources of text among the sets. */
export function textsLabel(sets: SetOrigin[]): string {
  return [...new Set(sets.map(textLabel))].join(' and ');
}

export function samplingLabel({ responses, temperature, topP, maxNewTokens, stop, seed }: Sampling): string {
  return [
    `${countOf(responses, 'response')} per prompt`,
    ...(temperature === 0 ? ['greedy'] : [`temperature ${temperature}`, `top-p ${topP}`, `seed ${seed}`]),
    `up to ${countOf(maxNewTokens, 'new token')}`,
    ...(stop.length > 0 ? [`stopping at ${stop.map((text) => JSON.stringify(text)).join(' or ')}`] : []),
  ].join(', ');
}

export function subsampleLabel({ kept, of, seed }: NonNullable<SetOrigin['subsample']>): string {
  return `${kept.toLocaleString('en-US')} of ${countOf(of, 'row')}, drawn with seed ${seed}`;
}

export function columnsLabel(columns: ColumnNames): string {
  return Object.entries(columns)
    .map(([kind, name]) => `${kind} from "${name}"`)
    .join(', ');
}

/** Describes in one line how a set's rows became tokens. */
export function originLabel(set: SetOrigin): string {
  return [
    textLabel(set),
    set.file === null ? '' : columnsLabel(set.columns ?? {}),
    set.chatTemplate === undefined ? '' : `${set.chatTemplate ? 'in the' : 'no'} chat template`,
    set.subsample ? subsampleLabel(set.subsample) : '',
  ]
    .filter(Boolean)
    .join(' · ');
}

export function unitLabel(per: Averaging): string {
  return `nats per ${unitOf(per)}${per === 'token-weighted' ? ' (token-weighted)' : ''}`;
}

export const TOKEN_WEIGHTED_NOTE =
  'The mean weights every token equally. The std, median, min and max are over the per-sample means.';

/** Returns an empty text if no sample was truncated. */
export function truncatedLabel({ truncated = 0, samples = 0 }: { truncated?: number; samples?: number }): string {
  return truncated > 0 ? `${truncated.toLocaleString('en-US')} of ${countOf(samples, 'sample')} truncated` : '';
}

export const TRUNCATED_NOTE =
  'A truncated sample was cut at a length limit, when it was sampled or when it was scored, so only its start is measured.';

export const NO_INTERVAL = 'needs 2 or more prompts';

export function intervalLabel(interval: Interval | null, format: (value: number) => string = formatNumber): string {
  return interval ? `${format(interval.low)} to ${format(interval.high)}` : NO_INTERVAL;
}

export function meanLabel(
  { mean, withinNoiseFloor }: { mean: number; withinNoiseFloor: boolean },
  format: (value: number) => string,
): string {
  return format(mean) + (withinNoiseFloor ? ' (within noise floor)' : '');
}

/** Names a fast mode, so that its numbers are not taken for exact ones. */
export function deviceLabel({ name, precision = 'float32' }: DeviceReport): string {
  return DEVICE_LABELS[name] + (precision === 'float32' ? '' : ` in fast mode ${precision}`);
}

export function ratioLabel(ratio: Ratio, format: (value: number) => string = formatNumber): string {
  if (ratio.value === null) return `undefined: ${ratio.reason}`;
  return format(ratio.value) + (ratio.interval ? ` (95%: ${intervalLabel(ratio.interval, format)})` : '');
}

export function responseLabel({ tokens, kl, response }: SampleResult): string {
  if (tokens === 0) return 'no response: the prompt fills the maximum length';
  const cut = response?.stopped === false ? ', truncated' : '';
  return `${countOf(tokens, 'token')}${cut} · KL ${formatNumber(kl / tokens)} ${unitLabel('token')}`;
}
