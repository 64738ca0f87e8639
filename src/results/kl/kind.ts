import { countOf } from '../../base/format';
import { mean } from '../../base/statistics';
import type { KindOfResult, MeanIntervals, RoleMeans } from '../result';
import { MEANS, tokenMeanOf } from './averaging';
import { samplingLabel, textsLabel } from './labels';
import { hasDumps } from './pairing';
import {
  MEASURES,
  TEXT_SOURCES,
  type KlResult,
  type Per,
  type Role,
  type SampleResult,
  type SetOrigin,
  type SetResult,
} from './result';
import { sampleValue, summarizeKl } from './summary';

/** A fast and an exact result are separate setups, and must not look alike. */
export function fastModeNote({ device: { precision = 'float32' } }: Pick<KlResult, 'device'>): string {
  return precision === 'float32' ? '' : `, fast mode ${precision}`;
}

/** Rollouts and fresh samples are both the checkpoint's own text, but are separate setups. */
function sourcesLabel(sets: SetOrigin[]): string {
  return textsLabel(sets) + (hasDumps(sets) ? ", from the trainer's dumps" : '');
}

/** Non-finite numbers are stored as strings. */
function restoreNumbers(sample: SampleResult): void {
  for (const measure of MEASURES) {
    if (!['number', 'string'].includes(typeof sample[measure])) throw new Error(`a sample has no ${measure}`);
    sample[measure] = Number(sample[measure]);
    const spread = sample.perToken?.[measure];
    if (spread) for (const key of ['mean', 'min', 'max'] as const) spread[key] = Number(spread[key]);
  }
}

function restoreSet(set: SetResult): void {
  // Results from before RunLens could sample do not name their text.
  set.textSource ??= 'given';
  if (!TEXT_SOURCES.includes(set.textSource)) throw new Error('its text source is unknown');
  for (const sample of set.samples) {
    restoreNumbers(sample);
    const texts = sample.response ? [sample.response.text, set.prompts?.[sample.prompt]?.text] : [];
    if (texts.some((text) => typeof text !== 'string')) throw new Error("a sample's text is missing");
  }
}

/** The mean of the sets' means, as on the KL page. */
function meanKl(result: KlResult, role: Role): RoleMeans {
  const sets = result.sets
    .filter((set) => set.role === role)
    .map(({ samples }) => samples.filter(({ tokens }) => tokens > 0));
  const inUnit = (per: Per): number =>
    mean(sets.map((set) => mean(set.map((sample) => sampleValue(sample, 'kl', per)))));
  const samples = sets.flat();
  return {
    token: inUnit('token'),
    sequence: inUnit('sequence'),
    'token-weighted': mean(sets.map((set) => tokenMeanOf(set, 'kl'))),
    samples: samples.length,
    truncated: samples.filter(({ truncated }) => truncated).length,
  };
}

function intervals(result: KlResult): Record<Role, MeanIntervals> {
  const summaries = MEANS.map((per) => summarizeKl(result, 'kl', per));
  const of = (role: 'onTask' | 'offTask'): MeanIntervals =>
    Object.fromEntries(summaries.map((summary) => [summary.per, summary[role]?.interval ?? null]));
  return { 'on-task': of('onTask'), 'off-task': of('offTask') };
}

export const KL_RESULTS: KindOfResult<KlResult> = {
  check({ reference, device, sets, sampler }) {
    if (typeof reference.name !== 'string' || typeof device.noiseFloor.kl !== 'number')
      throw new Error('a field is missing');
    if (sampler && (typeof sampler.drawnAt !== 'string' || typeof sampler.mismatch.meanGap !== 'number'))
      throw new Error("its sampler's report is damaged");
    sets.forEach(restoreSet);
  },
  setupLabel(result) {
    const { reference, sets, temperature, sampling } = result;
    const text = sourcesLabel(sets) + (sampling ? ` (${samplingLabel(sampling)})` : '');
    return `vs ${reference.name} · ${text} · ${sets.map(({ name }) => name).join(', ')} · T = ${temperature}${fastModeNote(result)}`;
  },
  traits: ({ reference, sets, temperature, maxLength, sampling, sampler, device }) => [
    `vs ${reference.name}`,
    sets.map(({ name }) => name).join(', '),
    `T = ${temperature}`,
    sourcesLabel(sets),
    device.precision ?? 'float32',
    `up to ${countOf(maxLength, 'token')}`,
    ...(sampling
      ? [
          `${countOf(sampling.responses, 'response')} per prompt`,
          `sampled at T = ${sampling.temperature}`,
          `top-p ${sampling.topP}`,
          `up to ${countOf(sampling.maxNewTokens, 'new token')}`,
          `seed ${sampling.seed}`,
        ]
      : Array<string>(5).fill('')),
    sets.map(({ subsample }) => (subsample ? `${countOf(subsample.kept, 'row')}` : 'all rows')).join(', '),
    sets.map(({ name, role }) => `${name} ${role}`).join(', '),
    sampler ? `drawn by ${sampler.server}` : sampling ? 'drawn by RunLens' : '',
    `reference weights ${reference.fingerprint.slice(0, 6)}`,
  ],
  meanKl: (result) => ({ 'on-task': meanKl(result, 'on-task'), 'off-task': meanKl(result, 'off-task') }),
  intervals,
};
