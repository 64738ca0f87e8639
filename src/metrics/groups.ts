/** In display order. */
export const GROUPS = ['reward', 'kl', 'loss', 'entropy', 'length', 'other', 'eval', 'aux', 'noise'] as const;
export type Group = (typeof GROUPS)[number];

/** A key's words, joined and bounded by single spaces, so that rules match whole words whatever the separators. */
function wordsOf(key: string): string {
  return ` ${key
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean)
    .join(' ')} `;
}

const NOISE = new RegExp(
  [
    '^ (timing|time|perf) ',
    ' (runtime|throughput|mfu|flos|memory|speed|percentage|per second|per sec) ',
    ' (step|elapsed|remaining|preparation) time ',
    ' (num|total) (input )?tokens ',
    ' mean token accuracy $',
    '^ (eval )?(clip ratio|sampling|logits|logps) ',
    '^ (epoch|episode|eps|global step|total steps|global step max steps) $',
  ].join('|'),
);

/** The first match wins: timing_s/reward is a duration, and eval_reward an evaluation. */
const RULES: [RegExp, Group][] = [
  // A reward function may be called anything, "speed" or "alpha" included.
  [/^ rewards /, 'reward'],
  [/^ eval rewards /, 'eval'],
  [NOISE, 'noise'],
  [/ (aux|nll|beta|alpha) /, 'aux'],
  [/^ (eval|test) /, 'eval'],
  [/ rewards? |^ objective scores |^ (accuracy|margin) $/, 'reward'],
  [/ (approx)?kl /, 'kl'],
  [/ loss /, 'loss'],
  [/ entropy /, 'entropy'],
  [/ (length|len) |^ completions |num eos tokens /, 'length'],
];

/** A run's main reward under each trainer's name, the likeliest first. */
const MAIN_REWARDS = [
  'reward',
  'train_reward',
  'objective/scores',
  'objective/rlhf_reward',
  'accuracy',
  'rewards/accuracies',
  'rewards/margins',
];

export function groupOf(key: string): Group {
  const words = wordsOf(key);
  return RULES.find(([pattern]) => pattern.test(words))?.[1] ?? 'other';
}

function leadRank(key: string): number {
  const rank = [...MAIN_REWARDS, 'reward_std', 'kl', 'objective/kl', 'loss'].indexOf(key.replace(/^eval_/, ''));
  return rank < 0 ? Number.MAX_SAFE_INTEGER : rank;
}

export interface Column {
  key: string;
  group: Group;
}

/** By group; within one, its main metric first and the rest as they came. */
export function orderColumns(keys: Iterable<string>): Column[] {
  const innerRank = ({ key, group }: Column): number =>
    group === 'eval' ? GROUPS.indexOf(groupOf(key.replace(/^(eval|test)./i, ''))) : 0;
  return Array.from(keys, (key) => ({ key, group: groupOf(key) })).sort(
    (a, b) =>
      GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group) ||
      innerRank(a) - innerRank(b) ||
      leadRank(a.key) - leadRank(b.key),
  );
}
