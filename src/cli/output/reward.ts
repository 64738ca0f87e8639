import type { Cell } from '../../base/csv';
import { formatPercent } from '../../base/format';
import { shareIntervalLabel } from '../../results/grading/labels';
import { DEVICE_LABELS } from '../../results/result';
import {
  correlationLabel,
  PAIR_NOTE,
  pairLabel,
  solutionLabel,
  STEP_NOTE,
  verdictLabel,
} from '../../results/reward/labels';
import type { RewardResult } from '../../results/reward/result';
import {
  marginOf,
  pairStatistics,
  stepStatistics,
  summarizeRewardSet,
  type PairSummary,
  type StepSummary,
} from '../../results/reward/summary';
import type { ResultFormats } from './results';
import { alignColumns, headingsOf, printable } from './text';

const BAR_WIDTH = 40;
const TEXT_WIDTH = 200;

const HEADERS = {
  pairs: {
    table: ['pairs', 'accuracy', '95% interval', 'ties', 'loss', 'mean margin', 'r(reward, length)', 'longer wins'],
    csv: ['chosen', 'rejected', 'margin', 'chosen_tokens', 'rejected_tokens', 'truncated'],
  },
  steps: {
    table: ['steps', 'accuracy', '95% interval', 'good steps', 'bad steps', 'whole solutions', 'mean score'],
    csv: ['solution_step', 'score', 'label', 'right', 'truncated'],
  },
};

function asJson(results: RewardResult[]): object {
  const checkpoints = results.map((result) => ({
    ...result,
    sets: result.sets.map((set) => {
      const { samples, ...origin } = set;
      return { ...origin, ...(set.kind === 'pairs' ? pairStatistics(set) : stepStatistics(set)), samples };
    }),
  }));
  return { checkpoints };
}

function csvRows({ name, step, sets }: RewardResult): Cell[][] {
  const flag = (value: boolean | null): string | null => (value === null ? null : String(value));
  return sets.flatMap((set) => {
    const rest =
      set.kind === 'pairs'
        ? set.samples.map((pair) => {
            const { line, chosen, rejected, chosenTokens, rejectedTokens, truncated } = pair;
            return [line, chosen, rejected, marginOf(pair), chosenTokens, rejectedTokens, flag(truncated)];
          })
        : set.samples.flatMap(({ line, steps, truncated }) =>
            steps.map(({ score, label, right }, at) => [line, at + 1, score, ...[label, right, truncated].map(flag)]),
          );
    return rest.map((cells) => [name, step, set.name, ...cells]);
  });
}

function cellsOf(set: PairSummary | StepSummary): (string | number)[] {
  const accuracy = [formatPercent(set.accuracy), set.accuracy === null ? '' : shareIntervalLabel(set.interval)];
  if (set.kind === 'steps') {
    const shares = [set.goodAccuracy, set.badAccuracy, set.wholeAccuracy].map((share) => formatPercent(share));
    return [String(set.steps), ...accuracy, ...shares, set.meanScore];
  }
  const { pairs, ties, loss, meanMargin, length } = set;
  const figures = [ties, loss, meanMargin];
  return [
    String(pairs),
    ...accuracy,
    ...figures,
    correlationLabel(length.correlation),
    formatPercent(length.longerWins),
  ];
}

function histogram({ marginHistogram: bins }: PairSummary): string {
  const most = Math.max(...bins.map(({ count }) => count));
  const rows = bins.map(({ from, to, count }) => [`${from} to ${to}`, to > 0 ? 'right' : 'wrong', String(count)]);
  const lines = alignColumns([['margin', '', 'pairs'], ...rows], 0).split('\n');
  const bar = (at: number): string => '█'.repeat(Math.ceil((BAR_WIDTH * (bins[at]?.count ?? 0)) / most));
  return lines.map((line, at) => `${line} ${bar(at - 1)}`.trimEnd()).join('\n');
}

function excerpt(text: string, keep: 'start' | 'end' = 'start'): string {
  const characters = [...text];
  if (characters.length <= TEXT_WIDTH) return printable(text);
  const kept = keep === 'end' ? ['…', ...characters.slice(-TEXT_WIDTH)] : [...characters.slice(0, TEXT_WIDTH), '…'];
  return printable(kept.join(''));
}

function worstOf(set: PairSummary | StepSummary, count: number): string[] {
  if (set.kind === 'pairs')
    return set.worst.slice(0, count).map(({ texts = { shared: '', chosen: '', rejected: '' }, ...pair }) => {
      const prompt = texts.shared ? [`  prompt:   ${excerpt(texts.shared, 'end')}`] : [];
      const sides = [`  chosen:   ${excerpt(texts.chosen)}`, `  rejected: ${excerpt(texts.rejected)}`];
      return [pairLabel(pair), ...prompt, ...sides].join('\n');
    });
  return set.worst.slice(0, count).map((solution) => {
    const { texts = { prompt: '', steps: [] } } = solution;
    const steps = solution.steps.map(
      (step, at) => `  ${step.score.toFixed(3)}  ${excerpt(texts.steps[at])}  (${verdictLabel(step)})`,
    );
    return [solutionLabel(solution), `  ${excerpt(texts.prompt, 'end')}`, ...steps].join('\n');
  });
}

/** Every checkpoint's figures, then the last one's details. */
function asTable(results: RewardResult[], worst: number): string {
  const summaries = results.map(({ sets }) => sets.map(summarizeRewardSet));
  const [last, sets] = [results[results.length - 1], summaries[results.length - 1]];
  const [{ kind }] = sets;
  const rows = results.flatMap(({ name }, at) => summaries[at].map((set) => [name, set.name, ...cellsOf(set)]));
  const details = sets.flatMap((set) => [
    printable(`${set.name} at ${last.name}, tokenized ${set.tokenized}`),
    ...(set.kind === 'pairs' ? [histogram(set)] : []),
    ...worstOf(set, worst),
  ]);
  const headings = headingsOf(results, ({ head, device }) => `Scored by ${head}, on ${DEVICE_LABELS[device.name]}.`);
  return [
    [kind === 'pairs' ? PAIR_NOTE : STEP_NOTE, ...headings].join('\n'),
    alignColumns([['checkpoint', 'set', ...HEADERS[kind].table], ...rows], 2),
    ...details,
  ].join('\n\n');
}

export function rewardFormats(worst: number): ResultFormats<RewardResult> {
  return {
    json: asJson,
    csvHeader: ({ sets }) => ['checkpoint', 'step', 'set', 'line', ...HEADERS[sets[0].kind].csv],
    csvRows,
    table: (results) => asTable(results, worst),
  };
}
