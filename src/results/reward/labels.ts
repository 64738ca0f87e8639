import { countOf, formatNumber } from '../../base/format';
import type { PairResult, SolutionResult, StepResult } from './result';
import { marginOf, wrongStepsOf } from './summary';

export const PAIR_NOTE =
  'Accuracy is the share of pairs with chosen > rejected; a tie counts as wrong. The loss is the mean of −log σ(chosen − rejected).';
export const STEP_NOTE =
  "A step's score is the probability that it is good. Accuracy is the share of labelled steps whose most likely class matches their label.";

export function correlationLabel(correlation: number | null): string {
  return correlation === null ? '–' : correlation.toFixed(2);
}

export function pairLabel(pair: PairResult): string {
  const [chosen, rejected] = [pair.chosen, pair.rejected].map(formatNumber);
  const cut = pair.truncated ? ' · truncated at the maximum length' : '';
  return `margin ${formatNumber(marginOf(pair))} (chosen ${chosen}, rejected ${rejected}) · line ${pair.line}${cut}`;
}

export function solutionLabel(solution: SolutionResult): string {
  const { steps, line, truncated } = solution;
  const count = countOf(steps.length, 'step');
  const judged = steps.some(({ right }) => right !== null) ? `${wrongStepsOf(solution)} of ${count} misjudged` : count;
  return `${judged} · line ${line}${truncated ? ' · truncated at the maximum length' : ''}`;
}

export function verdictLabel({ label, right }: StepResult): string {
  return label === null ? 'no label' : `labelled ${label ? 'good' : 'bad'}${right ? '' : ', misjudged'}`;
}
