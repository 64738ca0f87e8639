import { perOwner } from '../../base/remember';
import type { Per } from '../../results/kl/result';
import type { Roles } from '../meaning/roles';
import {
  chargedPenalty,
  penaltyInReward,
  referenceKl,
  timesBeta,
  trainerBeta,
  type Beta,
  type Derived,
} from '../penalty';
import { pointsOfRole, type RunData } from '../runData';
import { combine, type Points } from '../series/series';

export interface Objective {
  points: Points | undefined;
  /** False if β is 0, in which case the objective just repeats the reward. */
  isPenalised: boolean;
  /** A number, or the key under which the trainer logs it. */
  beta: string | null;
  /** The objective's formula, or the reason why there is none. */
  note: string;
}

const refused = (reason: string): Objective => ({
  points: undefined,
  isPenalised: false,
  beta: null,
  note: `None: ${reason}.`,
});
const spelled = ({ value, source }: Beta): string => (typeof value === 'number' ? String(value) : source);

/** Computes reward − β·KL for a whole response. A string says why that is impossible. */
function perSequence(run: RunData, roles: Roles, reward: string, chosen: Beta | undefined): Derived | string {
  const logged = run.table.points(reward);
  const paid = penaltyInReward(run, roles);
  if (paid && (!chosen || chosen.value === paid.beta?.value))
    return { points: logged, formula: `${reward}, which already includes the penalty` };
  if (paid && !paid.beta) return `"${reward}" already includes a penalty whose β is not known`;
  if (!chosen && chargedPenalty(run, roles))
    return {
      points: pointsOfRole(run, roles, 'penalisedReward'),
      formula: `${roles.keys.penalisedReward}, as the trainer logged it`,
    };
  const beta = chosen ?? trainerBeta(run, roles);
  if (beta?.value === 0 && !paid) return { points: logged, formula: reward };
  const kl = referenceKl(run, roles, 'sequence');
  if (typeof kl === 'string') return kl;
  if (!beta) return 'its β was not found in its settings or its log, so you need to enter one';
  const score = paid?.beta ? combine(logged, timesBeta(kl.points, paid.beta), (a, b) => a + b) : logged;
  const factor = paid?.beta
    ? `(${spelled(beta)} − ${spelled(paid.beta)} already included in the reward)`
    : spelled(beta);
  return {
    points: combine(score, timesBeta(kl.points, beta), (a, b) => a - b),
    formula: `${reward} − ${factor} × ${kl.formula}`,
  };
}

/** Computes reward − β·KL with both terms in the same unit, at the steps where all its inputs were logged. */
export const objectiveOf = perOwner((run: RunData, roles: Roles, userBeta: number | null, per: Per): Objective => {
  const { reward, length } = roles.keys;
  if (reward === undefined) return refused('it logs no reward');
  const chosen = userBeta === null ? undefined : { value: userBeta, source: 'your choice' };
  const whole = perSequence(run, roles, reward, chosen);
  if (typeof whole === 'string') return refused(whole);
  if (per === 'token' && length === undefined)
    return refused('a reward per token needs the response length, which is not logged');
  const points =
    per === 'token' ? combine(whole.points, pointsOfRole(run, roles, 'length'), (a, b) => a / b) : whole.points;
  if (points.steps.length === 0) return refused('no step logs both the reward and the KL');
  const beta = chosen ?? trainerBeta(run, roles);
  const formula =
    per === 'token' ? `${whole.formula === reward ? reward : `(${whole.formula})`} ÷ ${length}` : whole.formula;
  const origin = beta && !chosen ? `; β = ${spelled(beta)}, from ${beta.source}` : '';
  return {
    points,
    isPenalised: beta?.value !== 0 || chosen !== undefined,
    beta: beta ? spelled(beta) : null,
    note: `${formula}${origin}.`,
  };
});
