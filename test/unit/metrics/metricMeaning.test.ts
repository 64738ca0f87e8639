import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { groupOf, GROUPS, mainReward, meaningsOf, orderColumns, type Group } from '../../../src/metrics/table/groups';

const list = (text: string) => text.split(',').map((key) => key.trim());
const meaningOf = (key: string, ...others: string[]) => meaningsOf([key, ...others]).get(key);

/** Each trainer's keys by group. The first of reward is the main reward, and the first of eval the main score. */
const TRAINERS: Record<string, Partial<Record<Group, string>>> = {
  'TRL GRPO and RLOO': {
    reward: 'reward, reward_std, rewards/speed/mean, rewards/speed/std, rewards/accuracy/mean, frac_reward_zero_std',
    kl: 'kl',
    loss: 'loss, train_loss',
    entropy: 'entropy',
    length: 'completions/mean_length, completions/max_terminated_length, completions/clipped_ratio',
    other: 'grad_norm, learning_rate, tools/call_frequency',
    eval: 'eval_reward, eval_loss, eval_kl, eval_reward_std, eval_rewards/memory/mean, eval_frac_reward_zero_std',
    aux: 'aux_loss, entropy_coef',
    noise: `num_tokens, step_time, epoch, clip_ratio/low_mean, sampling/importance_sampling_ratio/max, total_flos,
      eval_runtime, eval_samples_per_second, eval_clip_ratio/high_max, train_steps_per_second`,
  },
  'TRL GRPO through a tracker': {
    reward: 'train/reward, train/rewards/test/mean, train/frac_reward_zero_std',
    kl: 'train/kl',
    loss: 'train/loss, train/train_loss',
    eval: 'eval/reward, eval/loss, test/loss',
    noise: '_runtime, _timestamp, _step, train/global_step, train/epoch, eval/runtime, system/gpu.0.temp',
  },
  Unsloth: {
    reward: 'reward, rewards / length_check / mean, rewards/xmlcount_reward_func, rewards/test',
    loss: 'Training Loss',
    length: 'completion_length',
    eval: 'Validation Loss',
    noise: 'Step',
  },
  'TRL PPO': {
    reward: 'objective/scores, objective/rlhf_reward, objective/non_score_reward',
    kl: 'objective/kl, policy/approxkl_avg',
    loss: 'loss/policy_avg, loss/value_avg',
    entropy: 'objective/entropy, policy/entropy_avg',
    length: 'val/num_eos_tokens',
    other: 'val/ratio, val/ratio_var, val/clipfrac_avg, val/advantage_var, train/val/ratio, policy/clipfrac_avg, lr',
    noise: 'eps, episode, epoch',
  },
  'TRL DPO and ms-swift': {
    reward: 'rewards/accuracies, rewards/chosen, rewards/rejected, rewards/margins',
    loss: 'loss',
    eval: 'eval_rewards/accuracies, eval_rewards/chosen, eval_loss',
    aux: 'nll_loss',
    noise: `logps/chosen, logits/rejected, eval_logps/chosen, mean_token_accuracy, token_acc, memory(GiB), percentage,
      train_speed(iter/s), train_speed(s/it), global_step/max_steps, elapsed_time, remaining_time`,
  },
  'TRL Reward': {
    reward: 'accuracy, margin, mean_reward, min_reward, max_reward',
    loss: 'loss',
    eval: 'eval_accuracy, eval_mean_reward, eval_margin, eval_loss',
  },
  verl: {
    reward: 'critic/score/mean, critic/score/max, critic/rewards/mean, critic/rewards/min',
    kl: 'actor/kl_loss, actor/ppo_kl, actor/reward_kl_penalty, critic/kl, rollout_corr/kl',
    loss: 'actor/pg_loss, critic/vf_loss',
    entropy: 'actor/entropy, actor/entropy_loss',
    length:
      'response_length/mean, response_length/clip_ratio, prompt_length/max, response/aborted_ratio, num_turns/mean',
    other: 'actor/pg_clipfrac, actor/grad_norm, critic/lr(1e-4), critic/advantages/mean, critic/returns/mean',
    eval: `val-core/org/time_qa/acc/mean@4, val-core/org/time_qa/acc/best@4/mean, val-core/math/acc/maj_at_4/std,
      val/test_score/org/memory`,
    aux: 'val-aux/math/reward/mean@4, val-aux/num_turns/mean, actor/kl_coef, actor/reward_kl_penalty_coeff',
    noise: `timing_s/reward, timing_s/agent_loop/slowest/response_length, timing_per_token_ms/gen, timing/ref, mfu/actor,
      perf/mfu/actor, perf/max_memory_allocated_gb, perf/total_num_tokens, global_seqlen/mean, training/global_step`,
  },
  'verl SFT': { loss: 'train/loss', other: 'train/lr(1e-3)', eval: 'val/loss', noise: 'train/time(s)' },
  OpenRLHF: {
    reward: 'reward, score, return, rollout/reward_mean, group_reward_std',
    kl: 'kl, ppo_kl, vllm_kl',
    loss: 'policy_loss, critic_loss, act_loss',
    entropy: 'entropy_loss',
    length: 'response_length, total_length, gen_len',
    other: 'accuracy, actor_lr',
    eval: 'eval_time_qa_pass1',
    noise: 'timing/make_experience, rollout/num_samples',
  },
  'OpenRLHF reward model': { reward: 'acc, chosen_reward, reject_reward', loss: 'loss' },
  'PaddleNLP PPO': {
    reward: 'train_reward, train_norm_reward, train_kl_reward, train_norm_reward_with_kl',
    kl: 'train_kl_divergence, train_kl_loss',
    loss: 'train_policy_loss, train_pure_policy_loss',
    entropy: 'train_entropy_loss',
    length: 'train_mean_generated_length, train_max_generated_length',
    eval: 'eval_reward',
    noise: 'global_step, interval_runtime, interval_samples_per_second',
  },
  'PaddleNLP reward model': { reward: 'accuracy', loss: 'loss', eval: 'eval_accuracy, eval_loss' },
  DPPO: {
    reward: 'reward',
    loss: 'loss, pg loss, value loss, bc loss, loss actor, loss - critic',
    entropy: 'ent',
    other: 'eta',
    eval: 'avg episode reward, success rate, avg best reward',
    aux: 'alpha',
    noise: 'step, t, rollout_s',
  },
  'DPPO in W&B': {
    reward: 'avg episode reward - train',
    kl: 'approx kl',
    other: 'ratio, clipfrac, explained variance, actor lr, diffusion - min sampling std',
    eval: 'avg episode reward - eval, success rate - eval, avg best reward - eval',
    noise: 'total env step, num episode - train, num episode - eval',
  },
  'LLaMA-Factory': {
    reward: 'accuracy',
    loss: 'loss',
    other: 'lr',
    eval: 'eval_loss',
    noise: 'current_steps, total_steps, percentage, elapsed_time, throughput, total_tokens',
  },
  ART: {
    reward: 'train/reward, train/reward_std_dev',
    loss: 'train/policy_loss',
    length: 'train/completion_tokens',
    eval: 'val/reward, val/reward_std_dev, val/exception_rate',
    noise: 'training_step, recorded_at, time/wall_clock_sec',
  },
  Tinker: {
    reward: 'env/all/reward/total, env/memory/reward/total, env/all/correct, env/all/by_group/frac_mixed',
    kl: 'kl_policy_base, optim/kl_sample_train_v1, optim/kl_sample_train_v2',
    entropy: 'optim/entropy',
    length: 'env/all/ac_tokens_per_turn, env/all/ob_tokens_per_turn, env/all/turns_per_episode',
    other: 'optim/lr, env/all/format',
    eval: 'test/env/all/reward/total, test/env/all/correct, test/env/all/format',
    noise: 'time/compute_kl_sample_train, time/train, progress/done_frac, env/all/total_ac_tokens, env/all/total_turns',
  },
  'NeMo-RL': {
    reward: 'Avg Total Reward, Avg Filtered Reward',
    kl: 'Generation KL Error',
    loss: 'Loss',
    length: 'Mean Generation Length',
    other: 'Buffer Size',
    eval: 'Accuracy, Average response length, Validation Loss, validation/avg_length',
    noise: `Total step time, reward_calculation, policy_training, training_prep, prepare_for_generation/total,
      Samples processed, Total validation time, timing/train/reward_calculation, performance/tokens_per_sec_per_gpu`,
  },
  slime: {
    reward: 'rollout/raw_reward, rollout/rewards, rollout/zero_std/count_0',
    kl: 'train/kl_loss, train/ppo_kl',
    loss: 'train/loss, train/pg_loss',
    length: 'rollout/response_len/mean, rollout/truncated_ratio',
    eval: 'eval/aime, eval/aime-truncated_ratio, eval/aime/response_len/mean',
    noise: 'perf/rollout_time, perf/longest_sample_tokens_per_sec, train/step, rollout/step, eval/step',
  },
  'prime-rl': {
    reward: 'Reward',
    kl: 'Mismatch KL',
    loss: 'Loss',
    entropy: 'Entropy',
    length: 'Seq. Length',
    other: 'Grad. Norm, LR, Async Level, Max. Off-Policy Level',
    eval: 'eval/math/Avg@4, eval/math/Completion Length',
    noise: 'Time, Trainer Time, Orchestrator Throughput, Throughput, MFU, Peak Mem.',
  },
  'prime-rl metrics.jsonl': {
    reward:
      'train/agg/effective/solver/reward/mean, train/agg/all/solver/reward/mean, train/agg/effective/solver/reward/max',
    noise: 'time',
  },
  SkyRL: {
    reward: 'reward/avg_raw_reward, reward/avg_pass_at_8, loss/avg_final_rewards',
    kl: 'loss/avg_kl, loss/avg_kl_max, policy/policy_kl',
    loss: 'policy/final_loss, policy/policy_loss',
    entropy: 'policy/policy_entropy',
    length: 'generate/avg_num_tokens, generate/avg_tokens_zero_rewards, generate/avg_tokens_non_zero_rewards',
    other: 'loss/avg_raw_advantages, policy/policy_lr',
    eval: 'eval/all/avg_score, eval/gsm8k/avg_score, eval/all/pass_at_1',
    noise: 'timing/fwd_logprobs_values_reward, trainer/epoch, trainer/global_step',
  },
  torchtune: {
    reward: 'scores, rlhf_reward, kl_reward',
    kl: 'kl, approx_policy_kl',
    loss: 'loss, value_loss',
    length: 'num_stop_tokens, response_lengths',
    noise: 'tokens_per_second_per_gpu, gpu_resources, peak_memory_active',
  },
  'Stable-Baselines3': {
    reward: 'rollout/ep_rew_mean, rollout/success_rate',
    kl: 'train/approx_kl',
    loss: 'train/loss, train/policy_gradient_loss, train/value_loss',
    entropy: 'train/entropy_loss',
    length: 'rollout/ep_len_mean',
    other: 'train/clip_fraction, train/clip_range, train/std, train/explained_variance',
    eval: 'eval/mean_reward, eval/success_rate, eval/mean_ep_length',
    aux: 'train/ent_coef, train/ent_coef_loss',
    noise: 'time/fps, time/total_timesteps, time/time_elapsed, time/iterations, train/n_updates',
  },
  Lightning: {
    reward: 'reward, episode reward, total_reward',
    loss: 'train_loss, train_loss_step, train_loss_epoch',
    other: 'epsilon',
    eval: 'val_acc, val_loss, val/loss_epoch',
    noise: 'epoch',
  },
  AReaL: {
    reward: `ppo_actor/task_reward/avg, ppo_actor/task_reward/max, ppo_actor/final_reward/avg, ppo_actor/kl_rewards/avg,
      rollout/reward`,
    kl: 'ppo_actor/update/approx_kl/avg, ppo_actor/update/behave_approx_kl/avg',
    loss: 'ppo_actor/update/actor_loss/avg',
    entropy: 'ppo_actor/update/entropy/avg',
    length: 'ppo_actor/seq_len/avg, ppo_actor/correct_seq_len/avg, ppo_actor/prompt_len/avg',
    other: 'ppo_actor/advantages/avg, ppo_actor/no_eos_ratios/avg',
    eval: 'eval-rollout/reward',
    noise: 'timeperf/train_step, timeperf/rollout, timeperf/eval, ppo_actor/correct_n_seqs, ppo_actor/n_seqs',
  },
  'open-instruct GRPO': {
    reward: 'scores, objective/verifiable_reward, objective/verifiable_correct_rate, val/format_scores',
    kl: 'objective/kl_avg, objective/kl2_avg, objective/kl3_avg, loss/kl_avg',
    loss: 'loss/policy_avg, loss/total_avg',
    entropy: 'policy/entropy_avg',
    length: 'val/sequence_lengths, val/sequence_lengths_max, val/sequence_lengths_solved',
    other: 'val/ratio, val/stop_rate, val/advantages_mean, val/tool_errors_rate',
    eval: 'eval/scores, eval/pass_at_1, eval/sequence_lengths, eval/stop_rate',
    noise: 'time/total, val/num_total_tokens, val/total_reward_groups, val/actor_tokens_per_second, episode',
  },
  ROLL: {
    reward: 'critic/score/mean, critic/rewards/mean, critic/episode_rewards_norm/mean, math/critic/score/mean',
    kl: 'actor/kl_loss@sum, critic/kl, actor/approxkl@sum, actor/policykl',
    loss: 'actor/pg_loss@sum, actor/total_loss@sum',
    entropy: 'critic/entropy/mean',
    length: 'token/response_length/mean',
    eval: 'val/score/mean, val_correct/all/mean',
    aux: 'critic/kl_coef',
    noise: 'time/step_generate, system/step, system/tps',
  },
  EasyR1: {
    reward: 'critic/score/mean, reward/overall, reward/accuracy, reward/format, critic/rewards/mean',
    kl: 'actor/kl_penalty, actor/ppo_kl',
    entropy: 'actor/entropy_loss',
    eval: 'val/reward_score, val/accuracy_reward, val/format_reward, val/overall_reward',
  },
  'TRL PPO before 0.12': {
    reward: 'env/reward_mean, env/reward_std, ppo/mean_scores, ppo/mean_non_score_reward, ppo/returns/mean',
    kl: 'objective/kl, ppo/policy/approxkl, ppo/policy/policykl',
    loss: 'ppo/loss/policy, ppo/loss/value',
    length: 'tokens/responses_len_mean',
    other: 'ppo/val/vpred, ppo/val/error, ppo/val/clipfrac',
    aux: 'objective/kl_coef',
  },
  'rsl_rl events': {
    reward: 'Train/mean_reward, Episode_Reward/task_reward, Rnd/mean_extrinsic_reward, Rnd/mean_intrinsic_reward',
    loss: 'Loss/surrogate, Loss/value_function',
    length: 'Train/mean_episode_length',
    other: 'Policy/mean_noise_std, Loss/learning_rate, Episode_Termination/time_out',
    noise: 'Perf/total_fps, Perf/collection_time, Train/mean_reward/time',
  },
  'rsl_rl console': {
    reward: 'Mean reward, Mean extrinsic reward, Episode_Reward/track_velocity',
    loss: 'Value function loss, Surrogate loss',
    length: 'Mean episode length',
    other: 'Mean action noise std',
    noise: 'Total timesteps, Iteration time, Total time',
  },
  RLlib: {
    reward: 'episode_reward_mean, episode_reward_max, sampler_results/episode_reward_mean, policy_reward_mean/first',
    kl: 'info/learner/default_policy/learner_stats/kl',
    length: 'episode_len_mean',
    eval: 'evaluation/episode_reward_mean',
    aux: 'info/learner/default_policy/learner_stats/cur_kl_coeff',
    noise: 'timesteps_total, episodes_this_iter, episodes_total, iterations_since_restore, pid, time_total_s',
  },
  'RLlib with env runners, as Tune names the tags': {
    reward: `ray/tune/env_runners/episode_return_mean, ray/tune/env_runners/episode_return_max,
      ray/tune/env_runners/agent_episode_returns_mean/default_agent`,
    eval: 'ray/tune/evaluation/env_runners/episode_return_mean',
  },
  CleanRL: {
    reward: 'charts/episodic_return',
    kl: 'losses/approx_kl, losses/old_approx_kl',
    loss: 'losses/policy_loss, losses/value_loss',
    length: 'charts/episodic_length',
    eval: 'eval/episodic_return',
    noise: 'charts/SPS',
  },
  'DeepSpeed-Chat': {
    reward: 'average reward score, EMA reward score',
    loss: 'act_loss, cri_loss, unsuper_loss',
  },
  Megatron: {
    loss: 'lm loss, load balancing loss',
    other: 'learning rate, loss scale, grad norm, number of nan iterations',
    eval: 'eval_lm loss',
    noise: 'consumed samples, elapsed time per iteration (ms)',
  },
  'TRL SFT': {
    loss: 'loss',
    other: 'mean_token_accuracy, grad_norm',
    eval: 'eval_loss, eval_mean_token_accuracy',
    noise: 'num_tokens',
  },
};

const columnsOf = (groups: Partial<Record<Group, string>>) =>
  Object.entries(groups).flatMap(([group, keys]) => list(keys).map((key) => ({ key, group })));
const ALL_KEYS = Object.values(TRAINERS).flatMap((groups) => columnsOf(groups).map(({ key }) => key));

describe.each(Object.entries(TRAINERS))('%s', (_, groups) => {
  const expected = columnsOf(groups);
  // Reversed, so that nothing leads by having come first.
  const keys = expected.map(({ key }) => key).reverse();

  test('each key is in its group, in any letter case', () => {
    for (const spell of [(key: string) => key, (key: string) => key.toUpperCase()]) {
      const actual = Object.fromEntries(orderColumns(keys.map(spell)).map(({ key, group }) => [key, group]));
      expect(actual).toEqual(Object.fromEntries(expected.map(({ key, group }) => [spell(key), group])));
    }
  });

  test('the main reward leads the table, and the main score its eval columns', () => {
    const columns = orderColumns(keys);
    expect(columns[0]).toEqual(expected[0]);
    expect(mainReward(keys)).toBe(groups.reward && list(groups.reward)[0]);
    expect(columns.find(({ group }) => group === 'eval')?.key).toBe(groups.eval && list(groups.eval)[0]);
  });
});

test.each(
  Object.entries({
    reward:
      'length_reward, reward_over_time, meanReward, charts/episodic_return, performance/accuracy, pass@8, reward/test_score, rewards/bleu',
    loss: 'reward_model_loss, cross_entropy, Loss/train, Loss/epoch, loss/step',
    entropy: 'sampling/entropy, perf/entropy, entropy/step',
    other: 'weekly, alphabet, constructor, __proto__, valid_action_ratio, max_val, timeout_rate, 奖励, /',
    eval: 'Loss/test, valid_loss, predict_loss, reward_eval, eval/success rate, eval_avg best reward, evalReward, charts/eval_return, metrics/val_loss, bleu, ROUGE-L',
    noise: 'reward_time, time/eval, tokens/s, kl_ms',
  }),
)('a home-made name goes by meaning: %s', (group, keys) => {
  expect(list(keys).filter((key) => groupOf(key) !== group)).toEqual([]);
});

test.each([
  ['scores, val/sequence_lengths, val/format_scores', false],
  ['reward, val/advantages_mean, val/format_scores', false],
  ['reward, val/sequence_lengths, val/format_scores', true],
  ['reward, advantages_mean, val/advantages_mean, val/format_scores', true],
])('among %s, that val/ is evaluation is %s', (keys, isEval) => {
  const columns = orderColumns(list(keys));
  expect(columns.find(({ key }) => key === 'val/format_scores').group).toBe(isEval ? 'eval' : 'reward');
});

test('token accuracy is shown, as better when higher, only where there is no reward', () => {
  expect(meaningOf('token_acc', 'loss')).toMatchObject({ noiseReason: null, better: 'higher' });
  expect(meaningOf('token_acc', 'loss', 'reward').noiseReason).toBe('token accuracy');
  expect(orderColumns(['grad_norm', 'token_acc', 'loss']).map(({ key }) => key)).toEqual([
    'loss',
    'token_acc',
    'grad_norm',
  ]);
});

test('the KL to the reference leads its group, and the rest stay as they came', () => {
  const keys = ['zeta', 'actor/ppo_kl', 'grad_norm', 'actor/kl_loss', 'delta'];
  expect(orderColumns(keys).map(({ key }) => key)).toEqual([
    'actor/kl_loss',
    'actor/ppo_kl',
    'zeta',
    'grad_norm',
    'delta',
  ]);
});

test.each([
  ['loss, eval_reward, timing_s/reward', undefined],
  ['reward_std, frac_reward_zero_std, reward_max', undefined],
  ['success rate, avg episode reward, avg best reward', undefined],
  ['accuracy, mean_reward', 'mean_reward'],
  ['pass@1, my_reward', 'my_reward'],
  ['loss, avg episode reward', 'avg episode reward'],
  ['grpo/final_reward/avg, grpo/format_reward/avg, grpo/task_reward/avg', 'grpo/task_reward/avg'],
  ['reward, raw_reward', 'raw_reward'],
  ['task_reward, format_reward, reward', 'reward'],
  ['rewards/task_reward/mean, stats/reward', 'stats/reward'],
  ['shaped_reward, scaled_reward, game_reward', 'game_reward'],
  ['final_reward, loss', 'final_reward'],
  ['reward_after_norm, reward, reward_before_norm', 'reward_before_norm'],
  ['shaped_rewards/iter, rewards/iter', 'rewards/iter'],
  ['Reward / Instantaneous reward (mean), Reward / Total reward (mean)', 'Reward / Total reward (mean)'],
  ['Policy/Extrinsic Reward, Environment/Cumulative Reward', 'Environment/Cumulative Reward'],
  ['train/loss/rew, train/rew, episode/score', 'episode/score'],
  ['AverageTestEpRet, MaxEpRet, AverageEpRet', 'AverageEpRet'],
  ['eplenmean, eprewmean', 'eprewmean'],
  ['Mean eval reward, avg_val_reward, average test score', undefined],
  ['Normalised reward, whitened_reward, Mean score', 'Mean score'],
  ['reward/format, reward/overall', 'reward/overall'],
  ['rollout/rewards, loss', 'rollout/rewards'],
  ['loss, mean_token_accuracy', undefined],
])('the main reward of %s is %s', (keys, main) => expect(mainReward(new Set(list(keys)).values())).toBe(main));

test.each([
  [/^KL to the reference/, 'objective/kl, train/objective/kl, actor/kl_loss, actor/reward_kl_penalty, critic/kl'],
  [/^KL to the old policy/, 'actor/ppo_kl, policy/approxkl_avg, train/approx_kl, approx kl'],
  [/^KL between the sampler/, 'vllm_kl, Mismatch KL, Generation KL Error, optim/kl_sample_train_v2, rollout_corr/kl'],
  [/depends on the trainer/, 'kl, eval_kl, train/kl'],
  [/is the standard deviation/, 'reward_std, rewards/format/std'],
  [/is the maximum/, 'critic/score/max, completions/max_length'],
])('%s describes %s', (sentence, keys) => {
  for (const key of list(keys)) expect(meaningOf(key).description, key).toMatch(sentence);
});

test('an unknown metric has no description', () => {
  for (const key of list('teacher_kl, my_reward, eta, timing_s/reward, toString')) {
    expect(meaningOf(key).description, key).toBeNull();
  }
});

test.each([
  ['timing', 'timing_s/reward, time/step, time/time_elapsed, _runtime, _timestamp, perf/time_per_step, t'],
  ['throughput', 'time/fps, eval_steps_per_second, train_speed(s/it), eps, MFU'],
  ['token counter', 'num_tokens, perf/total_num_tokens, global_seqlen/max'],
  ['memory', 'Peak Mem., memory(GiB), perf/cpu_memory_used_gb'],
  ['another name for the step', '_step, train/global_step, global_step/max_steps, time/total_timesteps'],
])('"%s" is why %s are hidden', (reason, keys) => {
  for (const key of list(keys)) expect(meaningOf(key).noiseReason, key).toBe(reason);
});

test.each([
  [
    'higher',
    `reward, critic/score/mean, rewards/max_length/mean, rewards/margins, accuracy, eval_math_pass4,
    val-core/math/acc/best_at_4/mean, rollout/ep_rew_mean, success rate - eval`,
  ],
  ['lower', 'eval_loss, val/loss, Validation Loss, nll_loss, perplexity'],
  [
    null,
    `reward_std, critic/score/max, min_reward, frac_reward_zero_std, rewards/rejected, rewards/format/std, kl,
    entropy, loss, actor/pg_loss, eval_policy_loss, objective/non_score_reward, val-core/math/acc/best@4/std, lr`,
  ],
])('the better end is %s for %s', (better, keys) => {
  // Beside a reward, a bare loss is a policy-gradient one.
  for (const key of list(keys)) expect(meaningOf(key, ...(key === 'loss' ? ['reward'] : [])).better, key).toBe(better);
});

test.each([
  ['loss, eval_loss, grad_norm', 'lower'],
  ['loss, eval_loss, rewards/chosen, rewards/accuracies', 'lower'],
  ['loss, eval_loss, accuracy, margin, mean_reward', 'lower'],
  ['loss, eval_loss, reward', null],
  ['loss, eval_loss, Mismatch KL', null],
])('among %s the better end of a loss is %s', (keys, better) => {
  const meanings = meaningsOf(list(keys));
  expect([meanings.get('loss')?.better, meanings.get('eval_loss')?.better]).toEqual([better, better]);
});

test('any keys come back once each, in group order, led by the main reward, with a reason for all noise', () => {
  const fragment = fc.constantFrom(...new Set(ALL_KEYS.flatMap((key) => key.split(/([/_ ])/))), ' - ', '@');
  const key = fc.oneof(fc.constantFrom(...ALL_KEYS), fc.string({ unit: fragment }), fc.string({ unit: 'binary' }));
  fc.assert(
    fc.property(fc.uniqueArray(key, { maxLength: 30 }), (keys) => {
      const columns = orderColumns(keys);
      expect(columns.map(({ key }) => key).sort()).toEqual(keys.toSorted());
      const places = columns.map(({ group }) => GROUPS.indexOf(group));
      expect(places).toEqual(places.toSorted((a, b) => a - b));
      expect([undefined, columns[0]?.key]).toContain(mainReward(keys));
      const meanings = meaningsOf(keys);
      for (const { key, group } of columns) expect(meanings.get(key).noiseReason !== null, key).toBe(group === 'noise');
    }),
    { numRuns: 500 },
  );
});

test('5,000 keys, and keys of 200,000 characters, are ordered at once', () => {
  const many = Array.from({ length: 5000 }, (_, index) => `${ALL_KEYS[index % ALL_KEYS.length]}/${index}`);
  const long = ['x', 'train/', 'a_', ' - ', 'aB', '@', 'mean '].map((unit) => unit.repeat(200_000 / unit.length));
  const start = performance.now();
  expect(orderColumns([...many, ...long])).toHaveLength(5007);
  // Quadratic work would take minutes.
  expect(performance.now() - start).toBeLessThan(5000);
});
