// How a run's trainer charges for KL: its coefficient, the KL that it logs, and whether the reward has already paid.
import type { Per } from '../../protocol/results';
import type { Roles } from '../meaning/roles';
import { combine, filtered, type Points } from '../series';
import { median } from '../statistics';
import { numberSetting, pointsOfRole, rewardFunctions, rewardWeights, type RunData } from './runData';

/** Values, with their formula in the log's own keys. */
export interface Derived {
  points: Points;
  formula: string;
}

export interface Beta {
  /** By step, where the trainer adapts it. */
  value: number | Points;
  source: string;
}

const LOGGED_BETAS = ['actor/reward_kl_penalty_coeff', 'critic/kl_coeff', 'objective/kl_coef', 'actor/kl_coef'];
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
/** verl and SkyRL keep a coefficient in the config even while its penalty is switched off. */
const SWITCHED_BETAS = [
  ['algorithm.use_kl_in_reward', 'algorithm.kl_ctrl.kl_coef'],
  ['actor_rollout_ref.actor.use_kl_loss', 'actor_rollout_ref.actor.kl_loss_coef'],
  ['trainer.algorithm.use_kl_in_reward', 'trainer.algorithm.kl_loss_coef'],
  ['trainer.algorithm.use_kl_loss', 'trainer.algorithm.kl_loss_coef'],
  ['use_kl_loss', 'kl_loss_coef'],
];
const ROWS_COMPARED = 200;

function loggedBeta({ table }: RunData, keys: string[]): Beta | undefined {
  const key = keys.find((each) => table.points(each).steps.length > 0);
  if (key === undefined) return undefined;
  const points = table.points(key);
  return { value: points.values.every((value) => value === points.values[0]) ? points.values[0] : points, source: key };
}

/** The common value of a ratio, if it is positive and nearly constant in the latest rows. */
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

/** What the trainer took off the reward, where it logs the reward both before and after. */
export function chargedPenalty(run: RunData, roles: Roles): Points | undefined {
  if (!roles.keys.penalisedReward) return undefined;
  const penalty = combine(
    pointsOfRole(run, roles, 'reward'),
    pointsOfRole(run, roles, 'penalisedReward'),
    (a, b) => a - b,
  );
  return penalty.values.some((value) => value !== 0) ? penalty : undefined;
}

export function trainerBeta(run: RunData, roles: Roles): Beta | undefined {
  const logged = loggedBeta(run, LOGGED_BETAS);
  // Printed with three decimals, a small coefficient reads as 0.
  if (logged && logged.value !== 0) return logged;
  const switches = SWITCHED_BETAS.filter(([name]) => run.config.values.has(name));
  const on = switches.find(([name]) => run.config.values.get(name) === 'true');
  const setting = on ? numberSetting(run, on[1]) : numberSetting(run, ...BETA_SETTINGS);
  if (setting) return { value: setting.value, source: setting.key };
  const penalty = chargedPenalty(run, roles);
  const ratio = penalty && constantRatio(penalty, pointsOfRole(run, roles, 'klPerSequence'));
  if (ratio) return { value: Number(ratio.toPrecision(4)), source: 'the logged penalty' };
  return switches.length > 0 && !on && !penalty ? { value: 0, source: `${switches[0][0]} being off` } : undefined;
}

export function timesBeta(points: Points, { value: beta }: Pick<Beta, 'value'>, power: 1 | -1 = 1): Points {
  const apply = (value: number, factor: number): number => (power === 1 ? value * factor : value / factor);
  if (typeof beta !== 'number') return combine(points, beta, apply);
  return { steps: points.steps, values: points.values.map((value) => apply(value, beta)) };
}

/** The logged KL to the reference model in the unit asked for, or why there is none. */
export function referenceKl(run: RunData, roles: Roles, per: Per): Derived | string {
  const { klPerToken, klPerSequence, length, reward, penalisedReward } = roles.keys;
  const [wanted, other] = per === 'token' ? [klPerToken, klPerSequence] : [klPerSequence, klPerToken];
  if (wanted !== undefined) return { points: run.table.points(wanted), formula: wanted };
  // verl's per-token figure is a mean of each response's mean, which the mean length does not turn into a sum.
  const penalty = per === 'sequence' ? chargedPenalty(run, roles) : undefined;
  const beta = penalty && trainerBeta(run, roles);
  if (penalty && beta?.value)
    return { points: timesBeta(penalty, beta, -1), formula: `(${reward} − ${penalisedReward}) ÷ ${beta.source}` };
  if (other === undefined)
    return roles.bareKl
      ? `its trainer is not known, so neither is what "${roles.bareKl}" measures or its unit`
      : 'it logs no KL to the reference model';
  if (length === undefined) return `"${other}" is not per ${per}, and no response length is logged to convert it`;
  const convert = (kl: number, tokens: number): number => (per === 'token' ? kl / tokens : kl * tokens);
  return {
    points: combine(run.table.points(other), run.table.points(length), convert),
    formula: `${other} ${per === 'token' ? '÷' : '×'} ${length}`,
  };
}

/** TRL's RLOO logs the same keys as GRPO, but its reward is less than its functions' sum by β·KL. */
function betaInReward(run: RunData, roles: Roles): number | undefined {
  const keys = [...rewardFunctions(run).values()];
  const kl = referenceKl(run, roles, 'sequence');
  const weights = rewardWeights(run);
  // The log need not have the functions in the order of their weights.
  if (keys.length === 0 || typeof kl === 'string' || weights?.some((weight) => weight !== weights[0])) return undefined;
  const gap = keys.reduce(
    (rest, key) => combine(rest, run.table.points(key), (sum, part) => sum + (weights?.[0] ?? 1) * part),
    timesBeta(pointsOfRole(run, roles, 'reward'), { value: -1 }),
  );
  return gap.steps.length >= 5 ? constantRatio(gap, kl.points) : undefined;
}

/** Undefined if the run's main reward is the score before any KL penalty. */
export function penaltyInReward(run: RunData, roles: Roles): { beta: Beta | undefined } | undefined {
  const { values } = run.config;
  const isRloo =
    values.get('_class') === 'RLOOConfig' || (values.has('normalize_advantages') && values.has('num_generations'));
  const beta = trainerBeta(run, roles);
  if (roles.rewardIsPenalised || (isRloo && !roles.keys.penalisedReward)) return { beta };
  const ratio = betaInReward(run, roles);
  if (ratio === undefined) return undefined;
  if (!beta) return { beta: { value: Number(ratio.toPrecision(2)), source: 'the gap to its reward functions' } };
  return typeof beta.value === 'number' && Math.abs(ratio / beta.value - 1) < 0.2 ? { beta } : undefined;
}
