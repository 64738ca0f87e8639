import { median } from '../../base/statistics';
import { about, levelsOf, riseBetween, type Blocks } from './levels';
import type { Finding, Signals } from './signals';

/** In nats per token. Growth below HARMLESS is ignored, and above EXCESSIVE no gain in reward excuses it. */
const [HARMLESS, EXCESSIVE] = [0.05, 1];
/** A single KL value this high wrecks an update, even if the next value is back to normal. */
const SPIKE = 20;
const TOKENS_ASSUMED = 100;
const GROWTH = 6;
const WIDTH = 5;
/** The first blocks are skipped: KL starts at zero, so any early value looks like huge growth. */
const WARM_UP = 12;

function blowUp(kl: Blocks, unit: number, reward: Blocks | undefined): Finding {
  const { key, steps, values } = kl;
  const levels = levelsOf(kl, WIDTH);
  for (let end = WARM_UP; end < values.length; end++) {
    const [from, until] = [Math.floor(0.5 * end), Math.floor(0.8 * end)];
    const earlier = median(values.slice(from, until).map(Math.abs));
    const [since, now] = [steps[(from + until) >> 1], levels[end - WIDTH + 1]];
    if (values[end] > SPIKE * unit && values[end] > 100 * earlier)
      return {
        step: steps[end],
        key,
        evidence: `${key} jumped to ${about(values[end])}, from about ${about(earlier)} at step ${since}.`,
      };
    if (now.median < HARMLESS * unit || now.median < GROWTH * earlier) continue;
    // A policy that starts to learn also leaves its reference fast, so a rising reward excuses moderate growth.
    const isPaidFor = reward && riseBetween(reward, since, steps[Math.min(steps.length - 1, end + (end >> 2))], 2);
    const later = Math.max(...levels.slice(end - WIDTH + 1).map((level) => level.median));
    if (now.median < EXCESSIVE * unit && (isPaidFor || later < 4 * HARMLESS * unit)) continue;
    const evidence = `${key} grew from about ${about(earlier)} at step ${since} to ${about(now.median)}${later > 1.5 * now.median ? `, and later to ${about(later)}` : ''}.`;
    return { step: now.step, key, evidence };
  }
  return undefined;
}

/** Reports any logged KL that grows far faster than it did before and reaches a size that matters. */
export function klBlowUp(signals: Signals): Finding {
  const { keys, bareKl } = signals.roles;
  const { score } = signals;
  for (const key of [keys.klPerToken, keys.klPerSequence, bareKl, keys.klToOldPolicy, keys.klOfSampler]) {
    const kl = signals.ofKey(key);
    const found = kl && blowUp(kl, key === keys.klPerSequence ? TOKENS_ASSUMED : 1, score);
    if (found) return found;
  }
  return undefined;
}
