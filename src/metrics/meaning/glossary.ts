import { namesIn, type Kind } from './vocabulary';

export interface Entry {
  description: string;
  /** Overrides the kind where the words of the name would suggest the wrong one. */
  kind?: Kind;
  /** Set on a reward for which higher does not mean better. */
  isDiagnostic?: true;
}

type Row = [names: string, description: string, overrides?: Omit<Entry, 'description'>];

const TO_REFERENCE = 'KL to the reference model';
const TO_OLD_POLICY =
  'KL to the old policy, which shows how far the updates on one batch moved the model. It is not the KL to the reference model.';
const SAMPLER_TO_TRAINER =
  'KL between the sampler and the trainer, which shows how much they disagree on the sampled tokens. It is not the KL to the reference model.';

const REWARDS: Row[] = [
  ['reward, rewards', 'Reward per completion or episode.'],
  [
    'frac reward zero std',
    'Share of prompts whose completions all got the same reward. These give no learning signal, so a rise towards 1 is a sign of collapse. When TRL scales rewards by batch, it tests the whole batch instead.',
  ],
  ['group reward std', 'Spread of the reward among the completions of one prompt. At 0 there is no learning signal.'],
  ['objective scores', "The reward model's score, before the KL penalty."],
  ['objective rlhf reward, rlhf reward', 'The score minus the KL penalty, which is what PPO maximises.'],
  [
    'objective non score reward, kl reward',
    'The KL penalty as a part of the reward: the KL to the reference model, scaled and negated.',
  ],
  ['norm reward with kl', 'The reward after normalisation and the KL penalty, averaged over tokens.'],
  ['ppo actor task reward', "The reward function's score per response, before any normalisation or KL penalty."],
  [
    'ppo actor final reward',
    'In AReaL, the reward after normalisation and the KL penalty, averaged over tokens. The score is task_reward.',
    { isDiagnostic: true },
  ],
  [
    'critic score',
    "The reward function's score per response, before any KL penalty. verl logs it under critic/ even without a critic.",
  ],
  ['critic rewards', 'In verl, the score per response after any KL penalty. Without one it equals critic/score.'],
  ['critic returns', 'Return per token, as the advantage estimator computes it.', { kind: 'other' }],
  [
    'rollout raw reward, reward raw reward',
    'Reward as the environment gave it, before any normalisation or KL penalty.',
  ],
  ['env all reward total', 'Total reward per episode, over all environments.'],
  ['rollout ep rew', 'Total reward per episode, over the most recent episodes.'],
  ['episode reward', 'Total reward per episode.'],
  ['success rate', 'Share of episodes that count as a success.'],
  [
    'rewards chosen',
    'Implicit reward of the preferred answers. In DPO, beta times their log-probability ratio to the reference model.',
  ],
  [
    'rewards rejected',
    'Implicit reward of the rejected answers. In DPO, beta times their log-probability ratio to the reference model.',
  ],
  ['rewards margins', 'Implicit reward of the preferred answer minus that of the rejected one.'],
  ['rewards accuracies', 'Share of pairs in which the preferred answer gets the higher implicit reward.'],
  [
    'accuracy, acc',
    'Share of correct answers. For a reward model or DPO, it is the share of pairs in which the preferred answer scores higher.',
  ],
  ['margin', "For a reward model, the preferred answer's score minus the rejected one's."],
];

const KLS: Row[] = [
  [
    'kl',
    "Which KL this is depends on the trainer. In TRL's GRPO and RLOO and in OpenRLHF it is the KL to the reference model, estimated on the sampled tokens. In TRL's asynchronous GRPO it is not.",
  ],
  ['objective kl', `${TO_REFERENCE}, estimated on the sampled tokens and summed over each response.`],
  [
    'objective kl avg, objective kl0 avg, objective kl1 avg, objective kl2 avg, objective kl3 avg, objective kl4 avg',
    `${TO_REFERENCE} per token. open-instruct logs several estimators, and its versions number them differently.`,
  ],
  [
    'actor reward kl penalty, actor kl penalty, critic kl',
    `${TO_REFERENCE} per token, before the coefficient that makes it a penalty on the reward.`,
  ],
  ['actor kl loss, policy policy kl', `${TO_REFERENCE} in the loss, before its coefficient is applied.`],
  ['kl loss', `The KL term of the loss. In PaddleNLP and slime it is the ${TO_REFERENCE}.`],
  [
    'kl divergence',
    `Which KL this is depends on the trainer. In PaddleNLP it is the ${TO_REFERENCE}, estimated on the sampled tokens.`,
  ],
  ['loss avg kl', `In SkyRL, the ${TO_REFERENCE} per token, before the coefficient that makes it a penalty.`],
  ['loss kl avg', `In open-instruct, the ${TO_REFERENCE} already multiplied by its coefficient.`],
  ['loss kl', 'A KL term of the loss. Its unit, and whether it includes the coefficient, depend on the trainer.'],
  ['kl policy base', `${TO_REFERENCE}, estimated on the sampled tokens.`],
  [
    'ref kl, kl ref',
    `Usually the ${TO_REFERENCE}, in a unit that depends on the trainer. prime-rl logs its negative, against a teacher.`,
  ],
  ['ppo kl, approx kl, approxkl, approx policy kl', TO_OLD_POLICY],
  ['vllm kl, mismatch kl, rollout corr kl, rollout corr k3 kl, gen kl error, generation kl error', SAMPLER_TO_TRAINER],
  ['kl sample train v1', `${SAMPLER_TO_TRAINER} This is the mean log-ratio, which can be negative.`],
  ['kl sample train v2', `${SAMPLER_TO_TRAINER} This is half the mean squared log-ratio.`],
];

const LOSSES: Row[] = [
  [
    'loss',
    'The loss. In supervised and preference training lower is better; in policy-gradient training its level says little about progress.',
  ],
  [
    'pg loss, policy loss, loss policy, policy gradient loss, pure policy loss',
    'The policy-gradient loss. Its level says little about progress; watch the reward.',
  ],
  [
    'vf loss, value loss, loss value, critic loss, loss critic',
    "Error of the critic's value predictions. Its targets move with the policy, so it need not fall.",
  ],
  ['bc loss', 'Behaviour-cloning loss, which keeps the policy near the behaviour it started from.'],
  ['nll loss', 'Negative log-likelihood of the target text; in preference training, of the preferred answers.'],
  ['aux loss', 'An auxiliary loss; in TRL, the load-balancing loss of a mixture-of-experts model.'],
];

const ENTROPIES: Row[] = [
  ['entropy, policy entropy', "Entropy of the policy's choices. A fall towards 0 means it has stopped exploring."],
  [
    'objective entropy',
    'Negative log-probability of the sampled tokens, summed over each response, so it grows with length.',
  ],
  [
    'entropy loss',
    'The entropy term of the loss. Its sign depends on the trainer: Stable-Baselines3 logs the entropy negated.',
  ],
];

const LENGTHS: Row[] = [
  [
    'completions length, completion length, response length, response len, generated length, generation length, generate num tokens',
    'Tokens per generated response.',
  ],
  ['completions terminated length', 'Tokens per response, among those that ended by themselves.'],
  [
    'completions clipped ratio, response length clip ratio, rollout truncated ratio',
    'Share of responses that reached the length limit.',
  ],
  ['prompt length', 'Tokens per prompt.'],
  ['prompt length clip ratio', 'Share of prompts that reached the length limit.'],
  ['env all ac tokens per turn', 'Tokens that the policy generated per turn.'],
  ['env all ob tokens per turn', 'Tokens that the policy read per turn.'],
  ['rollout ep len, ep length', 'Environment steps per episode.'],
  [
    'num eos tokens',
    "End-of-sequence tokens in the responses. In TRL's PPO this is a training statistic, despite val/.",
  ],
];

const OTHERS: Row[] = [
  ['grad norm', 'Norm of the gradient. A spike or NaN shows an unstable update.'],
  ['learning rate, lr', "The optimiser's learning rate."],
  [
    'ratio',
    "In PPO, a sampled action's probability under the new policy over that under the old one. It stays near 1 when updates are small.",
  ],
  ['pg clipfrac, policy clipfrac, clip fraction', "Share of tokens or actions at which PPO's clipping applied."],
  [
    'explained variance',
    'Share of the variance in returns that the critic predicts: 1 is perfect, 0 no better than a constant.',
  ],
  ['critic advantages', 'Advantage per token: how much better the outcome was than its baseline.'],
  ['eps', "In TRL's PPO, episodes per second."],
  ['mean token accuracy, token acc', 'Share of target tokens that the model ranks first.'],
];

/** Keyed by a metric's name without its train or eval marker, and without its statistic unless that matters. */
export const GLOSSARY: ReadonlyMap<string, Entry> = new Map(
  [...REWARDS, ...KLS, ...LOSSES, ...ENTROPIES, ...LENGTHS, ...OTHERS].flatMap(([names, description, overrides]) =>
    namesIn(names).map((name) => [name, { description, ...overrides }]),
  ),
);

/** Descriptions for families of keys that contain a name which the user chose. */
export const FAMILY_DESCRIPTIONS = {
  rewardFunction: "One reward function's score. In TRL, before it is weighted into the total.",
  passAtK: 'Share of problems solved in at least one of k attempts.',
  verlCore: "verl's main validation score for one data source; the number after @ counts the samples per prompt.",
  verlAux: 'A secondary validation statistic of verl; the main score is under val-core.',
};
