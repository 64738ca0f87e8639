import { countOf, formatPercent } from '../../base/format';
import type { Interval } from '../../base/statistics';
import { intervalLabel } from '../kl/labels';
import type { AnswerForm, Grade, TextSource, Verdict } from '../kl/result';
import type { Accuracy, SetScore } from './score';

export const MATCHER_NOTE =
  'RunLens matches each final answer against the ground truth. It does not simplify algebra, and it is not your reward function. A response with no final answer counts as wrong. The interval is a Wilson interval over prompts.';

/** Says whose score it is, where it is not the checkpoint's. */
export const NOT_THE_CHECKPOINTS: Record<Exclude<TextSource, 'checkpoint'>, string> = {
  given: "The file's own responses were graded, so this is not the checkpoint's score.",
  reference: "The reference wrote these responses, so this is not the checkpoint's score.",
};

const VERDICT_LABELS: Record<Verdict, string> = {
  right: 'right',
  wrong: 'wrong',
  'no-answer': 'no final answer',
  'no-truth': 'not graded, since its row has no ground truth',
};

const FORM_LABELS: Record<AnswerForm, string> = {
  boxed: 'from \\boxed{}',
  hashes: 'after ####',
  tag: 'from the answer tag',
  stated: 'stated as the answer',
  'last-number': 'the last number',
  whole: 'the whole response',
};

export const shareIntervalLabel = (interval: Interval | null): string => intervalLabel(interval, formatPercent);

export const accuracyLabel = ({ mean, interval }: Accuracy): string =>
  `${formatPercent(mean)} (95%: ${shareIntervalLabel(interval)})`;

/** Such as "wrong: 13 (the last number)". */
export function gradeLabel({ verdict, answer, form }: Grade): string {
  return VERDICT_LABELS[verdict] + (form ? `: ${answer} (${FORM_LABELS[form]})` : '');
}

export const truthLabel = (truth: string[]): string => truth.join(' or ');

/** The end of a sample's heading. It is empty for one that is not graded. */
export function gradeNote({ grade, truth }: { grade?: Grade; truth?: string[] }): string {
  return grade ? ` · ${gradeLabel(grade)}${truth?.length ? ` · ground truth ${truthLabel(truth)}` : ''}` : '';
}

/** What makes a score lower than the model's ability, or leaves rows out of it. */
export function scoreCaveats({
  responses,
  noAnswer,
  truncated,
  noTruth,
}: Pick<SetScore, 'responses' | 'noAnswer' | 'truncated' | 'noTruth'>): string[] {
  const share = (count: number): string => `${count.toLocaleString('en-US')} of ${countOf(responses, 'response')}`;
  return [
    ...(noAnswer > 0 ? [`No final answer was found in ${share(noAnswer)}.`] : []),
    ...(truncated > 0 ? [`A length limit truncated ${share(truncated)}.`] : []),
    ...(noTruth > 0 ? [`Not graded, because there is no ground truth: ${countOf(noTruth, 'response')}.`] : []),
  ];
}

/** A row for each model and set, after a header. The first two columns hold text. */
export function scoreCells(rows: { model: string; set: string; score: SetScore }[]): string[][] {
  const ks = [...new Set(rows.flatMap(({ score }) => score.passAt.map(({ k }) => k)))].filter((k) => k > 1);
  ks.sort((first, second) => first - second);
  const lacksTruth = rows.some(({ score }) => score.noTruth > 0);
  const counts = ['right', 'responses', 'no answer', 'truncated', ...(lacksTruth ? ['no ground truth'] : [])];
  const cellsOf = ({ mean, interval, passAt, right, responses, noAnswer, truncated, noTruth }: SetScore): string[] => [
    formatPercent(mean),
    shareIntervalLabel(interval),
    ...ks.map((k) => passAt.flatMap((each) => (each.k === k ? formatPercent(each.value) : [])).join()),
    ...[right, responses, noAnswer, truncated, noTruth].slice(0, counts.length).map(String),
  ];
  return [
    ['responses by', 'set', 'score', '95% interval', ...ks.map((k) => `pass@${k}`), ...counts],
    ...rows.map(({ model, set, score }) => [model, set, ...cellsOf(score)]),
  ];
}
