// Puts the choice of a checkpoint into words, which the page, the terminal and the report share.
import { capitalized, formatNumber } from '../../base/format';
import { ofRole } from '../../results/kl/difference';
import { intervalLabel, MEASURE_LABELS, unitLabel } from '../../results/kl/labels';
import { ROLES, type Role } from '../../results/kl/result';
import { allRanked, canBeKept, isClose, ranked } from '../choice/ranking';
import { byRuns } from './report';
import type { Checkpoint, Estimate, RunDifference, TradeOff } from './tradeOffView';

/** With more pairs of runs than this, only the table tells of them. */
const MOST_PAIRS_IN_WORDS = 4;

export const checkpointName = ({ run, name }: Checkpoint, names: string[]): string => `${names[run]}/${name}`;

/** Such as "off-task KL", or "on-task k3". */
export function klName({ formula }: Pick<TradeOff, 'formula'>, role: Role): string {
  return `${role} ${formula === 'kl' ? 'KL' : MEASURE_LABELS[formula].name}`;
}

/** A logged key keeps its spelling at the start of a title. */
export function scoreTitle({ id, label }: TradeOff['scores'][number]): string {
  return id === 'reward' ? 'Training reward' : id === label ? label : capitalized(label);
}

function estimateLabel({ mean, interval }: Estimate): string {
  return formatNumber(mean) + (interval ? ` (95%: ${intervalLabel(interval)})` : '');
}

export function bestLine(tradeOff: TradeOff, names: string[]): string {
  const { keep, budget, per, score, candidates, withoutKl, runs, klRole, formula } = tradeOff;
  const within = budget === null ? '' : ` within ${formatNumber(budget)} ${unitLabel(per)}`;
  if (candidates.length + withoutKl.length === 0) return 'There is no checkpoint to choose from.';
  if (!keep && budget !== null && candidates.length === 0) return 'No checkpoint has a KL.';
  if (!keep && !candidates.some(({ withinBudget }) => withinBudget) && budget !== null)
    return `No checkpoint is${within}.`;
  if (!keep) return `No checkpoint${within} has a score.`;
  const start = `Best checkpoint${within}: ${checkpointName(keep, names)}, with ${score.label} ${formatNumber(Number(keep.score))}`;
  if (keep.kl === null) return `${start}.`;
  const kind = klRole === 'on-task' && formula === 'kl' ? 'KL' : klName(tradeOff, klRole);
  const kl = `${runs[keep.run].source === 'computed' ? 'exact' : 'logged'} ${kind} ${formatNumber(keep.kl)}`;
  return `${start} at ${kl}${within ? '' : ` ${unitLabel(per)}`}${keep.truncated && ` (${keep.truncated})`}.`;
}

function leadOf(tradeOff: TradeOff, keep: Checkpoint, rivals: Checkpoint[]): string {
  const { score, budget, per, klRole, runs } = tradeOff;
  const value = estimateLabel({ mean: Number(keep.score), interval: keep.scoreInterval });
  const within = budget === null ? '' : ` within ${budget} ${unitLabel(per)} of ${klName(tradeOff, klRole)}`;
  const lead =
    rivals.length === 0
      ? `It is the only checkpoint${within} that has this score. Its ${score.label} is ${value}.`
      : `It has the ${score.better === 'higher' ? 'highest' : 'lowest'} ${score.label} of the ${rivals.length + 1} checkpoints${within}: ${value}.`;
  const start = runs[keep.run].startScore;
  return start === null ? lead : `${lead} Before training it was ${formatNumber(start)}.`;
}

function certaintyOf({ score }: TradeOff, keep: Checkpoint, rivals: Checkpoint[], names: string[]): string {
  const [second] = rivals;
  const runnerUp = `${checkpointName(second, names)} (${formatNumber(Number(second.score))})`;
  const hasMoreKl = Number(keep.kl ?? NaN) < Number(second.kl ?? NaN);
  const tie = second.score === keep.score ? `It ties with ${runnerUp}${hasMoreKl ? ', which has more KL' : ''}. ` : '';
  if (!keep.scoreInterval || !second.scoreInterval)
    return `${tie}The ${score.label} comes with no interval${tie ? '' : `, so its lead over ${runnerUp} may be noise`}.`;
  const [overlapping, close] = [rivals.filter(({ overlapsBest }) => overlapsBest), rivals.filter(isClose)];
  if (overlapping.length === 0) return `Its interval overlaps no other checkpoint’s. The next best is ${runnerUp}.`;
  const others =
    overlapping.length === 1
      ? `that of ${checkpointName(overlapping[0], names)}`
      : `those of ${overlapping.length} other checkpoints`;
  const overlap = `${tie}Its interval overlaps ${others}`;
  if (close.length === overlapping.length) return `${overlap}, so the scores alone do not settle the choice.`;
  return close.length === 0
    ? `${overlap}, but compared prompt by prompt it is clearly ahead.`
    : `${overlap}. Compared prompt by prompt, it is clearly ahead of ${overlapping.length - close.length} of them, and its lead over the other ${close.length === 1 ? 'one' : close.length} may be noise.`;
}

/** Of those whose score is as good as can be told, the one that has moved least. */
function alternativeTo(tradeOff: TradeOff, keep: Checkpoint, rivals: Checkpoint[], names: string[]): string[] {
  const [nearest] = rivals
    .filter((each) => isClose(each) && Number(each.kl ?? NaN) < Number(keep.kl ?? NaN))
    .sort((a, b) => Number(a.kl) - Number(b.kl));
  if (!nearest) return [];
  const shares = ROLES.flatMap((role) => {
    const share = Number(ofRole(nearest, role)?.mean) / Number(ofRole(keep, role)?.mean);
    return share > 0 && share < Infinity
      ? `${Number((100 * share).toPrecision(2))}% of the ${klName(tradeOff, role)}`
      : [];
  });
  const drift = shares.length > 0 ? shares.join(' and ') : `a KL of ${formatNumber(Number(nearest.kl))}`;
  const score = estimateLabel({ mean: Number(nearest.score), interval: nearest.scoreInterval });
  // With few prompts, even a much worse score is not clearly worse, so say how much it may cost.
  const gap = nearest.scoreGap?.interval;
  const mostLost = gap && (tradeOff.score.better === 'higher' ? -gap.low : gap.high);
  const risk = mostLost ? `, but the gap could be as large as ${formatNumber(mostLost)}` : '';
  return [
    `For less ${klName(tradeOff, tradeOff.klRole)}, consider ${checkpointName(nearest, names)}, which has ${drift}. Its score of ${score} is not clearly worse${risk}.`,
  ];
}

function driftOf(tradeOff: TradeOff, { onTask, offTask, ratio, kl }: Checkpoint): string {
  const unit = unitLabel(tradeOff.per);
  const parts = [
    ...(onTask ? [`${klName(tradeOff, 'on-task')} is ${estimateLabel(onTask)}`] : []),
    ...(offTask ? [`${klName(tradeOff, 'off-task')} is ${estimateLabel(offTask)}`] : []),
  ];
  if (parts.length === 0)
    return kl === null
      ? 'Its KL is not known, so nothing here says how far it has moved from the reference.'
      : `The trainer logged a KL of ${formatNumber(kl)} ${unit} for it. How far it has moved off the task is not known.`;
  const share = typeof ratio?.value === 'number' ? ` Off-task ÷ on-task is ${formatNumber(ratio.value)}.` : '';
  return `Its ${parts.join(' and its ')}, in ${unit}.${share}`;
}

/** What the budget costs, or what one would choose. */
function budgetOf(tradeOff: TradeOff, keep: Checkpoint, names: string[]): string[] {
  const { budget, score, candidates } = tradeOff;
  const described = (each: Checkpoint): string =>
    `${checkpointName(each, names)}, with ${formatNumber(Number(each.score))}${each.kl === null ? ' and no known KL' : ` at KL ${formatNumber(each.kl)}`}`;
  const frontier = candidates.filter(({ isOnFrontier }) => isOnFrontier).sort((a, b) => b.kl - a.kl);
  if (budget === null) {
    const next = frontier.find(({ kl }) => keep.kl !== null && kl < keep.kl);
    return [
      `No KL budget was set, so the score alone decides.${next ? ` A budget just below its KL would choose ${described(next)}.` : ''}`,
    ];
  }
  const unbounded = allRanked(tradeOff).map((each) => ({ ...each, withinBudget: true }));
  const leader = ranked(unbounded, score.better).find(canBeKept) ?? keep;
  return [
    ...(!isSame(leader, keep) ? [`Without the budget, the best would be ${described(leader)}.`] : []),
    ...(keep.klInterval && keep.klInterval.high > budget
      ? [`The interval of its KL, ${intervalLabel(keep.klInterval)}, extends beyond the budget.`]
      : []),
  ];
}

/** Why that checkpoint, and how sure the choice is. */
export function reasonsOf(tradeOff: TradeOff, names: string[]): string[] {
  const { keep, candidates, per } = tradeOff;
  if (!keep) {
    const [nearest] = candidates.filter(({ withinBudget }) => !withinBudget).sort((a, b) => a.kl - b.kl);
    return nearest
      ? [
          `The nearest one over the budget is ${checkpointName(nearest, names)}, at ${formatNumber(nearest.kl)} ${unitLabel(per)}.`,
        ]
      : [];
  }
  const rivals = allRanked(tradeOff).filter((each) => canBeKept(each) && !isSame(each, keep));
  const alternative = alternativeTo(tradeOff, keep, rivals, names);
  return [
    leadOf(tradeOff, keep, rivals),
    ...(rivals.length > 0 ? [certaintyOf(tradeOff, keep, rivals, names)] : []),
    driftOf(tradeOff, keep),
    ...alternative,
    ...(tradeOff.budget === null && alternative.length > 0 ? [] : budgetOf(tradeOff, keep, names)),
  ];
}

export function isSame(first: Checkpoint, second: Checkpoint | null): boolean {
  return first.run === second?.run && first.step === second.step;
}

function gapLabel({ mean, interval }: Estimate, isAtEdge: boolean): string {
  const format = (size: number): string => (size > 0 && size < 1e-6 ? size.toExponential(2) : size.toPrecision(3));
  const signed = (value: number): string => `${value < 0 ? '−' : '+'}${format(Math.abs(value))}`;
  if (!interval)
    return `the difference is ${signed(mean)}, with no interval${isAtEdge ? ', since the match is too near the end of a run’s range' : ''}`;
  const verdict = interval.low > 0 ? 'yes, more' : interval.high < 0 ? 'no, less' : 'there is no clear difference';
  return `${verdict} (${signed(mean)}; 95%: ${signed(interval.low)} to ${signed(interval.high)})`;
}

/** For each run, whether it has moved further off the task than the baseline: at equal steps, and like for like. Each begins with its question. */
export function forgettingLines(tradeOff: TradeOff, names: string[]): string[][] {
  const main = (tradeOff.differences ?? []).filter(({ isMain, offTask }) => isMain && offTask);
  const runs = [...new Set(main.map(({ run }) => run))];
  const [onTask, offTask] = [klName(tradeOff, 'on-task'), klName(tradeOff, 'off-task')];
  return (runs.length > MOST_PAIRS_IN_WORDS ? [] : runs).map((run) => {
    const own = main.filter((each) => each.run === run);
    const sentenceOf = ({ match, level, offTask: gap, isAtEdge }: RunDifference): string => {
      const same = match === 'onTask' ? onTask : tradeOff.score.label;
      const where = match === 'step' ? `At step ${level}` : `At the same ${same} (${formatNumber(level)})`;
      return `${where}: ${gapLabel(gap as Estimate, isAtEdge)}.`;
    };
    const hasOnTask = tradeOff.groups.some(({ steps }) => steps.some((each) => each.onTask));
    const unmatched =
      hasOnTask && !own.some(({ match }) => match === 'onTask')
        ? [`Their ranges of ${onTask} do not overlap, so they cannot be compared at equal KL.`]
        : [];
    const question = `Does ${names[run]} have more ${offTask} than ${names[own[0].baseline]}?`;
    return [question, ...own.map(sentenceOf), ...unmatched];
  });
}

export const DIFFERENCES_METHOD =
  'A checkpoint of one run is compared with the point where the other run first reaches the same value, interpolated linearly between two of its checkpoints. Nothing is extrapolated. The 95% intervals come from a paired bootstrap over prompts, which repeats the matching for each resample. They do not cover variation between seeds, interpolation error, or the noise in a logged score that has no interval.';

/** The answer as the terminal prints it under a comparison. */
export function tradeOffLines(tradeOff: TradeOff, names: string[]): string[] {
  const sources = byRuns(
    names,
    tradeOff.runs.map(({ note }) => [note]),
  );
  return [bestLine(tradeOff, names), ...reasonsOf(tradeOff, names), ...sources, ...tradeOff.notes];
}
