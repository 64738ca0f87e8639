// Keys and settings that look alike in several trainers and mean different things.
import { describe, expect, test } from 'vitest';
import { referenceKl, trainerBeta } from '../../../src/metrics/penalty';
import { rolesIn } from '../../../src/metrics/runData';
import { meaningsOf } from '../../../src/metrics/table/groups';
import { compare, runOf } from '../../support/runData';

type Row = Record<string, number>;

function klPerSequence(row: Row, config = {}): number | string {
  const run = runOf([row], { config });
  const kl = referenceKl(run, rolesIn(run), 'sequence');
  return typeof kl === 'string' ? kl : kl.points.values[0];
}

function betaOf(row: Row, config = {}): unknown {
  const run = runOf([row], { config });
  return trainerBeta(run, rolesIn(run))?.value;
}

const objectiveOf = (row: Row, config = {}): number =>
  compare([runOf([row], { config })]).points('objective', 0).values[0];
const describes = (key: string, row: Row = {}): string => meaningsOf([key, ...Object.keys(row)]).get(key).description;
const NO_KL = 'its trainer did not log a KL to the reference model';

describe('the KL to the reference, per sequence', () => {
  test("is open-instruct's objective/kl_avg times the length, and its PPO's objective/kl as logged", () => {
    const rollouts = { scores: 1, 'val/sequence_lengths': 100, 'val/stop_rate': 1 };
    expect(klPerSequence({ ...rollouts, 'objective/kl_avg': 0.25 })).toBe(25);
    expect(klPerSequence({ ...rollouts, 'objective/kl2_avg': 0.5, 'loss/kl_avg': 0.01 })).toBe(50);
    expect(klPerSequence({ ...rollouts, 'objective/kl': 3 })).toBe(3);
    expect(describes('objective/kl_avg')).toMatch(/per token/);
  });

  test("is SkyRL's loss/avg_kl, but not open-instruct's loss/kl_avg or Nash-MD's loss/kl", () => {
    expect(klPerSequence({ 'loss/avg_kl': 0.25, 'generate/avg_num_tokens': 100 })).toBe(25);
    expect(klPerSequence({ 'loss/kl_avg': 0.25, response_length: 100 })).toBe(NO_KL);
    expect(klPerSequence({ 'loss/kl': 0.25, response_length: 100 })).toBe(NO_KL);
    expect(describes('loss/kl_avg')).toMatch(/already multiplied/);
  });

  test("is not the kl of TRL's asynchronous GRPO, nor XPO's objective/kl", () => {
    const grpo = { reward: 1, reward_std: 1, 'completions/mean_length': 100, kl: 0.25 };
    expect(klPerSequence({ ...grpo, 'tok/s': 9 })).toBe(25);
    const asynchronous = { ...grpo, ratio: 1, 'training_tok/s': 9 };
    expect(klPerSequence(asynchronous)).toBe(NO_KL);
    expect(rolesIn(runOf([asynchronous])).keys.klToOldPolicy).toBe('kl');
    expect(klPerSequence({ 'objective/kl': 3, 'val/ref_contain_eos_token': 1 })).toBe(NO_KL);
  });

  test("does not take a ref_kl's unit from the trainer that the other keys suggest", () => {
    expect(klPerSequence({ reward: 1, reward_std: 1, completion_length: 100, ref_kl: -0.25 })).toMatch(
      /not recognised/,
    );
    expect(describes('ref_kl')).toMatch(/prime-rl logs its negative/);
  });

  test.each([
    ['token-mean', 25],
    ['seq-mean-token-mean', 25],
    ['seq-mean-token-sum', 0.25],
    ['seq-mean-token-sum-norm', NO_KL],
  ])("follows verl's loss_agg_mode %s", (mode, wanted) => {
    const config = { 'actor_rollout_ref.actor.loss_agg_mode': mode };
    expect(klPerSequence({ 'actor/kl_loss': 0.25, 'response_length/mean': 100 }, config)).toBe(wanted);
  });

  test.each([
    ['slime', { 'rollout/raw_reward': 1, 'train/kl_loss': 0.25, 'rollout/response_len/mean': 100 }],
    ['PaddleNLP', { train_pure_policy_loss: 1, train_kl_divergence: 0.25, train_mean_generated_length: 100 }],
    ['EasyR1', { 'actor/kl_penalty': 0.25, 'response_length/mean': 100 }],
    ['ROLL', { 'actor/kl_loss@sum': 0.25, 'token/response_length/mean': 100 }],
  ])("is %s's KL per token times the length", (_, row) => expect(klPerSequence(row)).toBe(25));
});

describe('the gap between critic/score and critic/rewards', () => {
  const row = { 'critic/score/mean': 0.75, 'critic/rewards/mean': 0 };

  test('is no penalty in ROLL, which normalises the reward', () => {
    const roll = { ...row, 'critic/kl': 0.25, 'critic/kl_coef': 0.01, 'token/response_length/mean': 100 };
    expect(klPerSequence(roll)).toBe(25);
    expect(objectiveOf(roll)).toBe(0.5);
    expect(describes('critic/rewards/mean', roll)).toMatch(/after normalisation/);
  });

  test('is no penalty where no KL was charged to the reward', () => {
    expect(objectiveOf({ ...row, 'actor/kl_loss': 0.25, 'actor/kl_coef': 0.01, 'response_length/mean': 100 })).toBe(
      0.5,
    );
  });
});

test.each([
  ["PaddleNLP's GRPO", { rl_algorithm: 'grpo', kl_coeff: 0.02, kl_loss_coeff: 0.001 }, 0.001],
  ["PaddleNLP's GRPO without a penalty", { rl_algorithm: 'grpo', kl_coeff: 0.02, kl_loss_coeff: 0 }, 0],
  ["PaddleNLP's PPO", { rl_algorithm: 'ppo', kl_coeff: 0.02, kl_loss_coeff: 0.001 }, 0.02],
  ['OpenRLHF with the KL in the loss', { use_kl_loss: true, init_kl_coef: 0.01 }, 0.01],
  ['slime with the KL in the reward', { use_kl_loss: true, kl_loss_coef: 0, kl_coef: 0.05 }, 0.05],
  ['ROLL without a penalty', { add_token_level_kl: false, use_kl_loss: false, init_kl_coef: 0.2 }, 0],
  ['ROLL with the KL in the reward', { add_token_level_kl: true, use_kl_loss: false, init_kl_coef: 0.2 }, 0.2],
])('β of %s comes from the setting that is in use', (_, config, wanted) => {
  expect(betaOf({ reward: 1 }, config)).toBe(wanted);
});

test("SkyRL's adapted β comes from its log, and not from the starting value in its config", () => {
  const config = { 'trainer.algorithm.use_kl_in_reward': true, 'trainer.algorithm.kl_loss_coef': 0.001 };
  expect(betaOf({ 'loss/avg_kl': 0.1, 'loss/kl_loss_coef': 0.004 }, config)).toBe(0.004);
});

test('supervised runs are compared by token accuracy, under either name, and have no reward', () => {
  const runs = [runOf([{ loss: 2, mean_token_accuracy: 0.5 }]), runOf([{ loss: 1, token_acc: 0.75 }])];
  const { summary } = compare(runs).view();
  expect(summary.find(({ id }) => id === 'lastTokenAccuracy').cells).toMatchObject([{ value: 0.5 }, { value: 0.75 }]);
  expect(summary.map(({ id }) => id)).not.toContain('lastReward');
});
