import { summarizeRewardSet, type RewardSummary } from '../metrics/rewardSummary';
import type { RewardResult, RewardSet } from '../protocol/reward';
import type { Presenter } from './evaluationViews';

/** The first that a run logs of each list: TRL's and PaddleNLP's keys, as trackers spell them too, then OpenRLHF's. */
const LOGGED = {
  'logged in training': ['accuracy', 'train/accuracy', 'train/acc_mean', 'acc_mean', 'train/acc', 'acc'],
  'logged in evaluation': ['eval_accuracy', 'eval/accuracy', 'eval/acc_mean', 'eval_acc'],
};

export function loggedAccuracies(columns: { key: string }[]): { label: string; key: string }[] {
  return Object.entries(LOGGED).flatMap(([label, keys]) => {
    const key = keys.find((each) => columns.some((column) => column.key === each));
    return key === undefined ? [] : { label, key };
  });
}

function numbersOf(set: RewardSet): unknown[] {
  return set.kind === 'pairs'
    ? set.samples.flatMap((pair) => [pair.chosen, pair.rejected, pair.chosenTokens, pair.rejectedTokens])
    : set.samples.flatMap(({ steps }) => steps.map(({ score }) => score));
}

export const rewardPresenter: Presenter<RewardResult, RewardSummary> = {
  check({ sets }) {
    const numbers = sets.map(numbersOf);
    if (sets.length === 0 || !numbers.every((each) => each.length > 0 && each.every(Number.isFinite)))
      throw new Error('a score is missing');
  },
  setupLabel: ({ sets }) => `${sets.map(({ name }) => name).join(', ')} · ${sets[0].tokenized}`,
  summarize: ({ head, trainer, maxLength, sets }) => ({ head, trainer, maxLength, sets: sets.map(summarizeRewardSet) }),
  logged: ({ table }) => loggedAccuracies(table.columns),
};
