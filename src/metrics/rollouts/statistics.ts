import { countOf, formatPercent, numberOrDash } from '../../base/format';
import { mean } from '../../base/statistics';
import type { QueryFigures, RolloutGroup, RolloutResponse, RolloutStatistics } from './view';

/** Rewards are often float32 sums, so equal ones may differ in their last digits. */
const SAME_REWARD = 1e-6;

type Scored = Pick<RolloutResponse, 'reward' | 'advantage' | 'trainerAdvantage'>;
type Measured<Response> = Pick<RolloutGroup<Response>, 'mean' | 'varies' | 'responses'>;

export interface RolloutFigure {
  title: string;
  value: string;
  detail: string;
}

export const meanOrNull = (values: number[]): number | null => (values.length > 0 ? mean(values) : null);

const rewardsOf = (responses: Pick<RolloutResponse, 'reward'>[]): number[] =>
  responses.flatMap(({ reward }) => reward ?? []);

/** Measures each response against its group's mean reward. */
export function groupOf<Response extends Pick<Scored, 'reward'>>(
  responses: Response[],
): Measured<Response & Pick<Scored, 'advantage'>> {
  const rewards = rewardsOf(responses);
  const centre = meanOrNull(rewards);
  const differs = (reward: number): boolean => !(Math.abs(reward - rewards[0]) <= SAME_REWARD * Math.abs(rewards[0]));
  const varies = rewards.length > 1 ? rewards.some(differs) : null;
  const advantageOf = (reward: number | null): number | null =>
    reward === null || centre === null || varies === null ? null : varies ? reward - centre : 0;
  return {
    mean: centre,
    varies,
    responses: responses.map((each) => ({ ...each, advantage: advantageOf(each.reward) })),
  };
}

export function statisticsOf(groups: Measured<Scored>[]): RolloutStatistics {
  const responses = groups.flatMap((group) => group.responses);
  const rewards = rewardsOf(responses);
  return {
    groups: groups.length,
    responses: responses.length,
    meanReward: meanOrNull(rewards),
    flatShare: meanOrNull(groups.flatMap(({ varies }) => (varies === null ? [] : Number(!varies)))),
    secondMoment: meanOrNull(rewards.map((reward) => reward ** 2)),
    secondMomentWithBaseline: meanOrNull(
      responses.flatMap(({ advantage }) => (advantage === null ? [] : advantage ** 2)),
    ),
  };
}

/** False if the trainer's advantages are not proportional to ours, as with other reward weights or a KL penalty. */
export function agreesWithTrainer(groups: Measured<Scored>[]): boolean {
  return groups.every(({ responses }) => {
    const pairs = responses.flatMap(({ advantage: ours, trainerAdvantage: theirs }) =>
      ours === null || theirs === null ? [] : [{ ours, theirs }],
    );
    const largest = pairs.reduce((most, pair) => (Math.abs(pair.ours) > Math.abs(most.ours) ? pair : most), {
      ours: 0,
      theirs: 0,
    });
    const scale = largest.ours === 0 ? 0 : largest.theirs / largest.ours;
    return (
      scale >= 0 &&
      pairs.every(({ ours, theirs }) => Math.abs(theirs - scale * ours) <= 1e-3 * (1 + Math.abs(largest.theirs)))
    );
  });
}

export function rolloutFigures(statistics: RolloutStatistics): RolloutFigure[] {
  const { groups, responses, meanReward, flatShare, secondMoment, secondMomentWithBaseline: centred } = statistics;
  const noGroups = 'No prompt has two scored responses';
  const ratio = centred && secondMoment ? `, ${Number((secondMoment / centred).toPrecision(3))} times smaller` : '';
  return [
    {
      title: 'Mean reward',
      value: numberOrDash(meanReward),
      detail: `${countOf(responses, 'response')} to ${countOf(groups, 'prompt')}`,
    },
    {
      title: 'Groups with no reward variance',
      value: formatPercent(flatShare),
      detail: flatShare === null ? noGroups : 'These groups produce no gradient',
    },
    { title: 'Second moment, no baseline', value: numberOrDash(secondMoment), detail: 'Mean of reward²' },
    {
      title: 'Second moment, with baseline',
      value: numberOrDash(centred),
      detail: centred === null ? noGroups : `Mean of (reward − group mean)²${ratio}`,
    },
  ];
}

/** The figures of a search, or else of a prompt. */
export function queryFigures(found: QueryFigures): RolloutFigure[] {
  const { responses, matches, rate, advantageOfMatches: advantage } = found;
  if (matches === null)
    return [
      {
        title: 'Mean reward of this prompt',
        value: numberOrDash(found.meanReward),
        detail: countOf(responses, 'response'),
      },
      {
        title: 'Mean length',
        value: numberOrDash(found.meanLength && Math.round(found.meanLength)),
        detail: 'In characters',
      },
    ];
  return [
    {
      title: 'Responses that match',
      value: formatPercent(rate),
      detail: `${matches} of ${countOf(responses, 'response')}`,
    },
    { title: 'Reward of matches', value: numberOrDash(found.rewardOfMatches), detail: 'Mean over matching responses' },
    {
      title: 'Reward of the others',
      value: numberOrDash(found.rewardOfOthers),
      detail: 'Mean over the other responses',
    },
    { title: 'Advantage of matches', value: numberOrDash(advantage), detail: 'If positive, training reinforces them' },
  ];
}
