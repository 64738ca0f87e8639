import { expect, test } from 'vitest';
import { alertsOf, remarksOf } from '../../../src/metrics/alerts/alerts';
import { runOf } from '../../support/runData';

const BOTH = ['entropy-collapse', 'no-reward-variance'];
const rising = (step, to) => to * Math.min(1, step / 20);

/** A GRPO run that loses its entropy and its reward variance at step 20. */
function judged(rowAt) {
  const rows = Array.from({ length: 80 }, (_, index) => {
    const step = index + 1;
    return { entropy: step < 20 ? 0.8 : 0.01, frac_reward_zero_std: step < 20 ? 0.3 : 1, ...rowAt(step) };
  });
  const run = runOf(rows);
  const kinds = alertsOf(run).map(({ kind }) => kind);
  return [kinds.sort(), remarksOf(run)];
}

test.each([
  [
    'a reward of 1',
    (step) => ({ reward: rising(step, 1), grad_norm: step < 20 ? 1 : 0 }),
    'is 1 in the latest steps, out of 1',
  ],
  ['a mean just under 1', (step) => ({ reward: rising(step, 0.97) }), 'is 0.97 in the latest steps, out of 1'],
  [
    'all parts earned and no penalty',
    (step) => ({
      reward: rising(step, 2),
      'rewards/format/mean': rising(step, 1),
      'rewards/accuracy/mean': rising(step, 1),
      'rewards/length/mean': rising(step, 0.1) - 0.1,
    }),
    'is 2 in the latest steps, out of 2',
  ],
])('%s is a solved task, and no alert', (_, rowAt, evidence) => {
  expect(judged(rowAt)).toEqual([[], [expect.stringContaining(evidence)]]);
});

test.each([
  ['a low reward', (step) => ({ reward: rising(step, 0.4) })],
  ['a reward that fell from the top', (step) => ({ reward: step < 60 ? rising(step, 1) : 0 })],
  ['a reward with no top', (step) => ({ reward: 3 + step / 1000 })],
  ['a reward under the best response', (step) => ({ 'critic/score/mean': rising(step, 1), 'critic/score/max': 3 })],
  ['credit for the format', (step) => ({ 'critic/score/mean': rising(step, 0.1), 'critic/score/max': 0.1 })],
  [
    'one part of two',
    (step) => ({ reward: rising(step, 1), 'rewards/format/mean': rising(step, 1), 'rewards/accuracy/mean': 0 }),
  ],
])('a collapse with %s is raised', (_, rowAt) => {
  expect(judged(rowAt)).toEqual([BOTH, []]);
});

test('a reward that was hacked to its top raises all its alerts', () => {
  const hacked = (step) => ({ reward: rising(step, 1), eval_accuracy: 0.7 - rising(step, 0.6) });
  expect(judged(hacked)).toEqual([[...BOTH, 'reward-hacking'], []]);
});

test("an agent's falling eval return is no reward hacking, while a falling success rate is", () => {
  const kinds = (key) =>
    alertsOf(
      runOf(Array.from({ length: 40 }, (_, step) => ({ 'rollout/ep_rew_mean': step, [key]: 1 - step / 40 }))),
    ).map(({ kind }) => kind);
  expect([kinds('eval/mean_reward'), kinds('eval/success_rate')]).toEqual([[], ['reward-hacking']]);
});
