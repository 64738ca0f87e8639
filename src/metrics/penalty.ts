// Works out a run's KL penalty: its coefficient, the logged KL, and whether the logged reward already includes it.
import { median } from '../base/statistics';
import type { Per } from '../results/kl/result';
import type { Roles } from './meaning/roles';
import { numberSetting, pointsOfRole, rewardFunctions, rewardWeights, type RunData } from './runData';
import { between, combine, filtered, type Points } from './series/series';

/** Values derived from a log, with their formula written in the log's own keys. */
export interface Derived {
  points: Points;
  formula: string;
}

export interface Beta {
  /** It has a value for each step if the trainer adapts it. */
  value: number | Points;
  source: string;
}

const LOGGED_BETAS = [
  'actor/reward_kl_penalty_coeff',
  'critic/kl_coeff',
  'critic/kl_coef',
  'objective/kl_coef',
  'loss/kl_loss_coef',
  'actor/kl_coef',
];
const BETA_SETTINGS = [
  'kl_coef',
  'beta',
  'init_kl_coef',
  'algo.kl.init_coef',
  'kl_coeff',
  'kl_penalty_coef',
  'kl_beta',
  'loss_fn.reference_policy_kl_penalty',
];
/** verl, SkyRL, slime, ROLL and PaddleNLP keep a coefficient in the config even while its penalty is switched off. */
const SWITCHED_BETAS: [name: string, coefficient: string, on?: string][] = [
  ['algorithm.use_kl_in_reward', 'algorithm.kl_ctrl.kl_coef'],
  ['actor_rollout_ref.actor.use_kl_loss', 'actor_rollout_ref.actor.kl_loss_coef'],
  ['trainer.algorithm.use_kl_in_reward', 'trainer.algorithm.kl_loss_coef'],
  ['trainer.algorithm.use_kl_loss', 'trainer.algorithm.kl_loss_coef'],
  ['add_token_level_kl', 'init_kl_coef'],
  ['use_kl_loss', 'kl_loss_coef'],
  ['rl_algorithm', 'kl_loss_coeff', 'grpo'],
];
const CHARGED_KLS = ['actor reward kl penalty', 'actor kl penalty', 'critic kl'];
const ROWS_COMPARED = 200;
const MOST_REORDERED = 5;

function loggedBeta({ table }: RunData, keys: string[]): Beta | undefined {
  const key = keys.find((each) => table.points(each).steps.length > 0);
  if (key === undefined) return undefined;
  const points = table.points(key);
  return { value: points.values.every((value) => value === points.values[0]) ? points.values[0] : points, source: key };
}

/** Returns top ÷ bottom if that ratio is positive and nearly constant over the latest rows. */
function constantRatio(top: Points, bottom: Points): number | undefined {
  const ratios = [
    ...filtered(
      combine(top, bottom, (a, b) => a / b),
      Number.isFinite,
    ).values.subarray(-ROWS_COMPARED),
  ];
  const middle = median(ratios);
  return middle > 0 && median(ratios.map((ratio) => Math.abs(ratio - middle))) < 0.05 * middle ? middle : undefined;
}

/** The penalty that the trainer subtracted, if it logs the reward both before and after. */
export function chargedPenalty(run: RunData, roles: Roles): Points | undefined {
  const { penalisedReward } = roles.keys;
  if (!penalisedReward) return undefined;
  // verl logs the KL whenever it charges the reward. Without that, a fork has reshaped the reward in some other way.
  const logsCharge = roles.metrics.some(({ name }) => CHARGED_KLS.includes(name));
  if (penalisedReward.includes('critic/') && !logsCharge) return undefined;
  const penalty = combine(
    pointsOfRole(run, roles, 'reward'),
    pointsOfRole(run, roles, 'penalisedReward'),
    (a, b) => a - b,
  );
  // The comparison is false for NaN, so a step with a NaN reward does not count as penalised.
  return penalty.values.some((value) => Math.abs(value) > 0) ? penalty : undefined;
}

/** Finds the coefficient in the config, and else names a switch that is off if none is on. */
function configuredBeta(run: RunData): { setting: ReturnType<typeof numberSetting>; offSwitch: string | undefined } {
  const switches = SWITCHED_BETAS.filter(([name]) => run.config.values.has(name));
  const on = switches.filter(([name, , value = 'true']) => run.config.values.get(name) === value);
  const switched = on.flatMap(([, coefficient]) => numberSetting(run, coefficient) ?? []);
  const unswitched = BETA_SETTINGS.filter((key) => !switches.some(([, coefficient]) => coefficient === key));
  // OpenRLHF's switch has no coefficient of its own, and slime's may be on at 0 while kl_coef charges the reward.
  const other = on.some(([name]) => name === 'rl_algorithm') ? undefined : numberSetting(run, ...unswitched);
  const offSwitch = on.length > 0 ? undefined : switches.find(([, , value]) => value === undefined)?.[0];
  return { setting: switched.find(({ value }) => value !== 0) ?? other ?? switched.at(0), offSwitch };
}

export function trainerBeta(run: RunData, roles: Roles): Beta | undefined {
  const logged = loggedBeta(run, LOGGED_BETAS);
  const { setting, offSwitch } = configuredBeta(run);
  // Printed with three decimals, 0.0015 reads as 0.002, and a smaller coefficient as 0.
  const isRounded = setting && setting.value !== logged?.value && logged?.value === Number(setting.value.toFixed(3));
  if (logged && logged.value !== 0 && !isRounded) return logged;
  if (setting) return { value: setting.value, source: setting.key };
  const penalty = chargedPenalty(run, roles);
  const ratio = penalty && constantRatio(penalty, pointsOfRole(run, roles, 'klPerSequence'));
  if (ratio) return { value: Number(ratio.toPrecision(4)), source: 'the logged penalty' };
  return offSwitch && !penalty ? { value: 0, source: `${offSwitch} being off` } : undefined;
}

export function timesBeta(points: Points, { value: beta }: Pick<Beta, 'value'>, power: 1 | -1 = 1): Points {
  const apply = (value: number, factor: number): number => (power === 1 ? value * factor : value / factor);
  if (typeof beta !== 'number') return combine(points, beta, apply);
  return { steps: points.steps, values: points.values.map((value) => apply(value, beta)) };
}

/** Returns the logged KL to the reference model in the wanted unit. A string says why there is none. */
export function referenceKl(run: RunData, roles: Roles, per: Per): Derived | string {
  const { klPerToken, klPerSequence, length, reward, penalisedReward } = roles.keys;
  const [wanted, other] = per === 'token' ? [klPerToken, klPerSequence] : [klPerSequence, klPerToken];
  if (wanted !== undefined) return { points: run.table.points(wanted), formula: wanted };
  // verl logs a mean of per-response means, which multiplying by the mean length would not turn into a sum.
  const penalty = per === 'sequence' ? chargedPenalty(run, roles) : undefined;
  const beta = penalty && trainerBeta(run, roles);
  if (penalty && beta?.value)
    return { points: timesBeta(penalty, beta, -1), formula: `(${reward} − ${penalisedReward}) ÷ ${beta.source}` };
  if (other === undefined)
    return roles.bareKl
      ? `its trainer was not recognised, so the meaning and unit of "${roles.bareKl}" are unknown`
      : 'its trainer did not log a KL to the reference model';
  if (length === undefined) return `"${other}" is not per ${per}, and no response length is logged to convert it`;
  const convert = (kl: number, tokens: number): number => (per === 'token' ? kl / tokens : kl * tokens);
  return {
    points: combine(run.table.points(other), run.table.points(length), convert),
    formula: `${other} ${per === 'token' ? '÷' : '×'} ${length}`,
  };
}

function orders(items: number[]): number[][] {
  if (items.length < 2) return [items];
  return [...new Set(items)].flatMap((first) =>
    orders(items.toSpliced(items.indexOf(first), 1)).map((rest) => [first, ...rest]),
  );
}

/** Computes the weighted sum of the reward functions minus the logged reward, over the latest rows. */
function gapToFunctions(run: RunData, roles: Roles): Points | undefined {
  const parts = [...rewardFunctions(run).values()].map((key) => run.table.points(key));
  const weights = rewardWeights(run) ?? parts.map(() => 1);
  if (parts.length === 0 || weights.length !== parts.length) return undefined;
  const reward = pointsOfRole(run, roles, 'reward');
  const negated = timesBeta(between(reward, reward.steps.at(-ROWS_COMPARED) ?? -Infinity, Infinity), { value: -1 });
  const gapWith = (order: number[]): Points =>
    parts.reduce(
      (rest, part, index) =>
        combine(rest, between(part, negated.steps[0], Infinity), (sum, score) => sum + order[index] * score),
      negated,
    );
  const size = ({ values }: Points): number => median([...values].map(Math.abs));
  // A log need not have the functions in the order of their weights, so the order that fits best is taken.
  return (weights.length <= MOST_REORDERED ? orders(weights) : [weights])
    .map(gapWith)
    .reduce((best, gap) => (size(gap) < size(best) ? gap : best));
}

/**
 * Returns undefined if the run's main reward includes no KL penalty. That depends on the trainer's version, so the
 * numbers decide: a penalised reward falls short of the sum of the reward functions by β·KL.
 */
export function penaltyInReward(run: RunData, roles: Roles): { beta: Beta | undefined } | undefined {
  const beta = trainerBeta(run, roles);
  if (roles.rewardIsPenalised) return { beta };
  const gap = gapToFunctions(run, roles);
  const kl = gap && referenceKl(run, roles, 'sequence');
  const ratio = gap && typeof kl === 'object' ? constantRatio(gap, kl.points) : undefined;
  if (!gap || ratio === undefined) return undefined;
  if (beta) return typeof beta.value === 'number' && Math.abs(ratio / beta.value - 1) < 0.2 ? { beta } : undefined;
  const inferred = {
    value: Number(ratio.toPrecision(2)),
    source: 'the gap between its total reward and its reward functions',
  };
  return gap.steps.length >= 5 ? { beta: inferred } : undefined;
}
