import { countOf, formatNumber, formatPercent } from '../../../src/base/format';
import { shareIntervalLabel } from '../../../src/results/grading/labels';
import { correlationLabel } from '../../../src/results/reward/labels';
import type { PairSummary, StepSummary } from '../../../src/results/reward/summary';
import type { RewardCheckpoint } from '../../../src/results/view';
import { link } from '../../dom';
import { card, table, type Cell } from '../../ui/parts';
import { intervalLine } from '../klCards';
import { checkpointLabel } from '../overTraining';

export function pairCards(set: PairSummary): HTMLElement[] {
  const { correlation, marginCorrelation, longerWins, longerIsChosen } = set.length;
  const pairs = `${countOf(set.pairs, 'pair')}${set.ties > 0 ? `, ${set.ties} tied` : ''}`;
  const longer =
    longerWins === null
      ? 'No pair differs in length.'
      : `The model prefers the longer response in ${formatPercent(longerWins)} of pairs, and the labels do in ${formatPercent(longerIsChosen)}.`;
  return [
    card('Accuracy', 'on-task', formatPercent(set.accuracy), [intervalLine(set.interval, formatPercent), pairs]),
    card('Loss', '', formatNumber(set.loss), ['Equal rewards would give 0.6931.']),
    card('Mean margin', '', formatNumber(set.meanMargin), [
      `chosen ${formatNumber(set.meanChosen)}, rejected ${formatNumber(set.meanRejected)}`,
    ]),
    card(
      'Correlation with length',
      '',
      correlationLabel(correlation),
      [`Within pairs: ${correlationLabel(marginCorrelation)}`],
      `Pearson's r between reward and length. ${longer}`,
    ),
  ];
}

export function stepCards(set: StepSummary): HTMLElement[] {
  const meanScore = card('Mean score', '', formatNumber(set.meanScore), [
    `${countOf(set.steps, 'step')} in ${countOf(set.solutions, 'solution')}`,
  ]);
  if (set.accuracy === null) return [meanScore];
  return [
    card('Step accuracy', 'on-task', formatPercent(set.accuracy), [
      intervalLine(set.interval, formatPercent),
      countOf(set.labelledSteps, 'labelled step'),
    ]),
    card('Accuracy on bad steps', '', formatPercent(set.badAccuracy), [
      `On good steps: ${formatPercent(set.goodAccuracy)}`,
    ]),
    card('Solution accuracy', '', formatPercent(set.wholeAccuracy), ['Every step matches its label.']),
    meanScore,
  ];
}

export function checkpointsTable(
  checkpoints: RewardCheckpoint[],
  pick: (checkpoint: RewardCheckpoint) => void,
): HTMLElement {
  const arePairs = checkpoints[0].summary.sets[0].kind === 'pairs';
  const rows = checkpoints.flatMap((checkpoint) =>
    checkpoint.summary.sets.map((set): Cell[] => [
      link(checkpointLabel(checkpoint, checkpoints), () => pick(checkpoint)),
      set.name,
      formatPercent(set.accuracy),
      set.accuracy === null ? '' : shareIntervalLabel(set.interval),
      ...(set.kind === 'pairs'
        ? [set.loss, set.meanMargin, correlationLabel(set.length.correlation)]
        : [set.goodAccuracy, set.badAccuracy, set.wholeAccuracy].map((share) => formatPercent(share))),
    ]),
  );
  const own = arePairs
    ? ['loss', 'mean margin', 'correlation with length']
    : ['good steps', 'bad steps', 'whole solutions'];
  const header = ['checkpoint', 'set', 'accuracy', '95% interval', ...own];
  return table('All checkpoints', 'The intervals are from a bootstrap over prompts.', header, rows, 2);
}
