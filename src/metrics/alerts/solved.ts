// A policy that gets nearly every answer right has no entropy, reward variance or gradient left, and needs none.
import { mean } from '../../base/statistics';
import { pointsOfRole, rewardFunctions } from '../runData';
import { about, type Blocks } from './levels';
import type { Signals } from './signals';

const NEAR_TOP = 0.9;
const LEAST_LATE_BLOCKS = 5;
/** A reward from a model has no top, and never takes its highest value twice. */
const TIMES_AT_TOP = 3;

const lately = ({ values }: Blocks): number =>
  mean(values.slice(-Math.max(LEAST_LATE_BLOCKS, Math.round(values.length / 20))));

/** The most that a response can earn, where the log shows it. Under 1 it may be the credit for the format alone. */
function topReward({ run, roles }: Signals): number | undefined {
  const { values } = pointsOfRole(run, roles, roles.keys.rewardMax ? 'rewardMax' : 'reward');
  const highest = values.reduce((most, value) => (value > most ? value : most), -Infinity);
  const isReached = values.filter((value) => value === highest).length >= TIMES_AT_TOP;
  if (highest >= 1) return isReached || highest === 1 ? highest : undefined;
  // The mean of a large batch seldom reaches 1 itself.
  return roles.keys.rewardMax ? undefined : 1;
}

/** True if one part of the reward is not being earned, as when the policy has learnt only the format. */
function hasUnearnedPart(signals: Signals): boolean {
  return [...rewardFunctions(signals.run).values(), 'env/all/correct'].some((key) => {
    const part = signals.ofKey(key);
    if (!part) return false;
    const [lowest, highest] = [Math.min(...part.values), Math.max(...part.values)];
    const isPenalty = lowest < 0 && highest <= 0;
    return !isPenalty && (highest === 0 || lately(part) < NEAR_TOP * highest);
  });
}

/** Says why the task counts as solved, if it does. */
export function solved(signals: Signals): string | undefined {
  const [reward, top] = [signals.of('reward'), topReward(signals)];
  if (!reward || top === undefined || !(lately(reward) >= NEAR_TOP * top) || hasUnearnedPart(signals)) return undefined;
  return `The training task looks solved: ${reward.key} is ${about(lately(reward))} in the latest steps, out of ${about(top)}. That is why the policy has almost stopped changing.`;
}
