// Signs that the policy has stopped exploring, or that its samples no longer teach it anything.
import { numberSetting, pointsOfRole } from '../runData';
import { combine } from '../series/series';
import { mainSettingsOf } from '../settings/mainSettings';
import { comparesResponses } from './groupedSampling';
import { about, blocksOf, levelOf, levelsOf, noiseOf, percent, type Blocks, type Level } from './levels';
import type { Finding, Signals } from './signals';

const COLLAPSED_ENTROPY = 0.15;
const COLLAPSED_SPREAD = 0.12;
const MOSTLY_FLAT = 0.9;
const [OFTEN_CAPPED, MOSTLY_CAPPED] = [0.25, 0.5];
const NEAR_CAP = 0.9;
/** For a config of which too little is known to tell its trainer. */
const CAP_SETTINGS = ['max_completion_length', 'data.max_response_length', 'response_length', 'max_new_tokens'];

/** A window spans a twentieth of the run, and at least `least` blocks, so a few unlucky batches raise no alert. */
function levels(blocks: Blocks, least: number): Level[] {
  return levelsOf(blocks, Math.max(least, Math.round(blocks.values.length / 20)));
}

/** Finds the first window that is significantly below `share` of the highest earlier window. */
function fallBelow(blocks: Blocks | undefined, share: number, least: number): Finding {
  if (!blocks || blocks.values.some((value) => value < 0)) return undefined;
  let peak: Level | undefined;
  for (const level of levels(blocks, least)) {
    if (!peak || level.median > peak.median) peak = level;
    if (level.mean + 2 * level.error >= share * (peak.median - peak.error) || peak.median === 0) continue;
    const evidence = `${blocks.key} fell to ${about(level.mean)}, ${percent(level.mean / peak.median)} of its ${about(peak.median)} at step ${peak.step}.`;
    return { step: level.step, key: blocks.key, evidence };
  }
  return undefined;
}

export function entropyCollapse(signals: Signals): Finding {
  return fallBelow(signals.of('entropy'), COLLAPSED_ENTROPY, 5);
}

function flatShare(signals: Signals): Blocks | undefined {
  // Tinker logs the complement: the share of groups whose rewards differ.
  const mixed = signals.ofKey('env/all/by_group/frac_mixed');
  return signals.of('flatGroups') ?? (mixed && { ...mixed, values: mixed.values.map((value) => 1 - value) });
}

/** True if the reward has risen beyond its noise, and has kept most of that gain. */
function hasLearnt(reward: Blocks | undefined): boolean {
  if (!reward) return false;
  const { length } = reward.values;
  const width = Math.ceil(length / 10);
  const [first, last] = [0, length - width].map((from) => levelOf(reward, from, from + width).mean);
  const best = Math.max(...levelsOf(reward, width).map(({ mean }) => mean));
  return last - first > Math.max(3 * noiseOf(reward.values) * Math.sqrt(2 / width), (best - first) / 2);
}

export function noRewardVariance(signals: Signals): Finding {
  const flat = flatShare(signals);
  if (flat) {
    const all = levels(flat, 10);
    // With one prompt a step, ten flat groups in a row are common enough by chance.
    const isCoarse = flat.values.every((value) => Number.isInteger(2 * value));
    const first = (isCoarse ? levels(flat, 40) : all).find(({ mean, error }) => mean - error >= MOSTLY_FLAT);
    // On a hard task every response fails at first, so there is no alert if the share has since come down.
    if (!first || all[all.length - 1].mean < MOSTLY_FLAT - 0.15) return undefined;
    const evidence = `In ${percent(first.mean)} of groups all responses got the same reward (${flat.key}), so those groups produce no gradient.`;
    return { step: first.step, key: flat.key, evidence };
  }
  // Without groups, returns that tighten around a higher level are convergence.
  if (!comparesResponses(signals) && hasLearnt(signals.of('reward'))) return undefined;
  const { run, roles } = signals;
  const spread = signals.of('rewardStd');
  if (spread || !roles.keys.rewardMax)
    return fallBelow(spread, COLLAPSED_SPREAD, spread?.values.slice(0, 20).includes(0) ? 30 : 10);
  const range = combine(pointsOfRole(run, roles, 'rewardMax'), pointsOfRole(run, roles, 'rewardMin'), (a, b) => a - b);
  const found = fallBelow(blocksOf(`${roles.keys.rewardMax} − ${roles.keys.rewardMin}`, range), COLLAPSED_SPREAD, 10);
  return found && { ...found, key: roles.keys.rewardMax };
}

/** Reads the cap from the config. Failing that, a whole number at which the mean length often peaks is the cap. */
function lengthCapOf(signals: Signals): number | undefined {
  const { values } = pointsOfRole(signals.run, signals.roles, 'length');
  const most = values.reduce((highest, value) => (value > highest ? value : highest), 0);
  const times = values.filter((value) => value === most).length;
  const isCeiling = Number.isInteger(most) && times >= 5 && times < values.length;
  const stated = mainSettingsOf(signals.run.config.values).max_response_length?.source ?? [];
  return numberSetting(signals.run, ...[stated, CAP_SETTINGS].flat())?.value ?? (isCeiling ? most : undefined);
}

export function lengthCap(signals: Signals): Finding {
  const capped = signals.of('capped');
  const blocks = capped ?? signals.of('length');
  const cap = capped ? 1 : lengthCapOf(signals);
  if (!blocks || !cap) return undefined;
  const [often, mostly] = capped ? [OFTEN_CAPPED, MOSTLY_CAPPED] : [NEAR_CAP * cap, NEAR_CAP * cap];
  const all = levels(blocks, 8);
  let lowest = Infinity;
  const risen = all.find(({ mean, error }) => {
    lowest = Math.min(lowest, mean + error);
    return mean - 2 * error >= Math.max(often, lowest + 0.15 * cap);
  });
  // A base model often hits the cap at first and soon learns to stop, so only a rise or a lasting high counts.
  const found = risen ?? (all.length > 12 && all.every(({ mean }) => mean >= mostly) ? all[0] : undefined);
  if (!found) return undefined;
  const latest = all[all.length - 1].mean;
  const evidence = capped
    ? `${percent(found.mean)} of responses were truncated (${blocks.key}). In the latest steps it is ${percent(latest)}.`
    : `${blocks.key} reached ${about(found.mean)} against a cap of ${cap}, and is ${about(latest)} in the latest steps.`;
  return { step: found.step, key: blocks.key, evidence };
}
