// Runs unlike those of curveRuns.ts: wandering levels, heavy tails, dips, epochs, other scales and other trainers' keys.
import { dice } from './curveRuns';

const TRAINERS = {
  ppo: {
    reward: 'objective/scores',
    spread: 'objective/scores_std',
    kl: 'objective/kl',
    entropy: 'policy/entropy_avg',
    length: 'response_length',
    loss: 'loss/policy_avg',
    score: 'eval/reward',
  },
  openRlhf: {
    reward: 'reward',
    spread: 'group_reward_std',
    kl: 'kl',
    entropy: 'entropy',
    length: 'response_length',
    total: 'total_length',
    loss: 'policy_loss',
    score: 'eval_math_pass1',
  },
  slime: {
    reward: 'rollout/raw_reward',
    flat: 'frac_reward_zero_std',
    kl: 'train/ppo_kl',
    entropy: 'train/entropy',
    length: 'rollout/response_len/mean',
    capped: 'rollout/truncated_ratio',
    loss: 'train/pg_loss',
    score: 'eval/accuracy',
  },
};

export function roughRun(seed, fault) {
  const { uniform, between, logBetween, normal, oneOf, share } = dice(seed);
  const trainer = oneOf('ppo', 'openRlhf', 'slime');
  const keys = TRAINERS[trainer];
  const [count, every] = [Math.round(logBetween(fault === 'stall' ? 120 : 50, 3000)), oneOf(1, 5, 10)];
  /** Student's t with four degrees of freedom, scaled to unit variance. */
  const heavy = () => normal() / Math.sqrt(-Math.log((1 - uniform()) * (1 - uniform())));
  /** Strays from 0 by about 1, and takes a fiftieth to a tenth of the run to forget. */
  const wanderer = () => {
    const keep = Math.exp(-1 / (count * between(0.02, 0.1)));
    let place = 0;
    return () => (place = keep * place + Math.sqrt(1 - keep ** 2) * normal());
  };
  const [wanderReward, wanderKl, wanderEntropy, wanderLength] = [0, 0, 0, 0].map(wanderer);
  const [leap, dip, epochs] = [between(0.2, 0.7), between(0.3, 0.8), oneOf(1, 2, 4)];
  const progress = oneOf(
    (t) => Math.log(1 + 30 * t) / Math.log(31),
    (t) => Math.min(1, t / leap),
    (t) => 0.4 * Math.min(1, 8 * t) + 0.6 / (1 + Math.exp(-30 * (t - leap))),
    (t) => Math.sqrt(t) - 0.3 * Math.exp(-(((t - dip) / 0.04) ** 2)),
    (t) => (0.6 * Math.floor(t * epochs * 0.999)) / epochs + 0.5 * t,
  );
  const [offset, scale] = trainer === 'ppo' ? [between(-3, 2), between(3, 10)] : oneOf([0, 1], [-1, 2]);
  const [start, gain, noise] = [between(0.15, 0.4), between(0.15, 0.4), between(0.015, 0.08)];
  const [evalEvery, problems] = [Math.ceil(count / between(6, 60)), oneOf(100, 240, 1000)];
  const klLevel = { ppo: between(4, 30), openRlhf: logBetween(0.005, 0.3), slime: logBetween(1e-4, 5e-3) }[trainer];
  const klShape =
    trainer === 'slime'
      ? () => 1
      : oneOf(
          (t) => Math.min(1, 5 * t),
          (t) => t * (2 - t),
          (t) => Math.max(0, progress(t)) ** 2,
        );
  const [entropyStart, entropyEnd, cap] = [logBetween(0.3, 1.5), logBetween(0.3, 2), oneOf(512, 2048, 8192)];
  const [onset, size, suddenness] = [between(0.3, 0.75), uniform(), oneOf(15, 40, 400)];

  const rows = Array.from({ length: count }, (_, index) => {
    const t = (index + 1) / count;
    const ramp = (kind) => (fault === kind && t > onset ? 1 - Math.exp(-suddenness * (t - onset)) : 0);
    const slow = (kind) => (fault === kind && t > onset ? (t - onset) / (1 - onset) : 0);
    const learnt = fault === 'stall' ? 0 : progress(t);
    const level = start + gain * learnt + 0.008 * wanderReward();
    const quality = level * (1 - (0.5 + 0.4 * size) * slow('reward-hacking'));
    const stretch = 0.25 + 0.3 * learnt + 0.03 * wanderLength();
    const length = cap * Math.min(1, stretch + (0.97 - stretch) * ramp('length-cap') + 0.015 * heavy());
    const values = {
      reward: offset + scale * (level + (0.12 + 0.2 * size) * slow('reward-hacking') + noise * heavy()),
      spread:
        scale *
        (0.4 - 0.2 * learnt) *
        (1 - (0.93 + 0.07 * size) * ramp('no-reward-variance')) *
        Math.exp(0.2 * heavy()),
      flat: share(Math.max(0.3 + 0.4 * learnt, (0.95 + 0.05 * size) * ramp('no-reward-variance')), 32),
      kl:
        klLevel * klShape(t) * Math.exp(0.2 * wanderKl() + 0.15 * heavy()) +
        (trainer === 'ppo' ? 0.3 * heavy() : 0) +
        Math.max(trainer === 'ppo' ? 200 : 0.5, 15 * klLevel) *
          (1 + 9 * size) *
          (suddenness > 100 ? ramp('kl-blow-up') : slow('kl-blow-up') ** 3),
      entropy:
        entropyStart *
          entropyEnd ** t *
          Math.exp(0.08 * wanderEntropy() + 0.05 * heavy()) *
          (1 - ramp('entropy-collapse')) +
        entropyStart * 0.08 * size * ramp('entropy-collapse'),
      length,
      total: length + 120,
      capped: share(
        Math.max(0.02 + 0.4 * Math.exp(-25 * t) + 0.1 * learnt, (0.45 + 0.5 * size) * ramp('length-cap')),
        128,
      ),
      loss: fault === 'not-finite' && t > onset ? oneOf(NaN, Infinity) : 0.03 * heavy(),
      score:
        (index + 1) % evalEvery !== 0
          ? undefined
          : trainer === 'ppo'
            ? offset + scale * (quality + 0.015 * heavy())
            : (trainer === 'slime' ? 100 : 1) * share(quality, problems),
    };
    const logged = Object.entries(keys).flatMap(([name, key]) =>
      values[name] === undefined ? [] : [[key, values[name]]],
    );
    return { step: (index + 1) * every, ...Object.fromEntries(logged) };
  });
  return { rows, config: { generate_max_len: cap } };
}
