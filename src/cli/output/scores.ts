/** The task scores of KL results, beside their KL. */
import type { Cell } from '../../base/csv';
import { referenceLabel } from '../../results/changes/labels';
import { MATCHER_NOTE, NOT_THE_CHECKPOINTS, scoreCells } from '../../results/grading/labels';
import { gradedSetOf, type GradedSet } from '../../results/grading/score';
import type { KlResult } from '../../results/kl/result';
import { alignColumns, printable } from './text';

export const SCORE_COLUMNS =
  'score scoreLow95 scoreHigh95 scoreOf gradedBy noAnswer noTruth passK passAtK referenceScore'.split(' ');

/** Of the values of pass@k, it holds that of the largest k. */
export function scoreCsvCells(score: GradedSet | undefined): Cell[] {
  if (!score) return SCORE_COLUMNS.map(() => undefined);
  const { mean, interval, of, column, noAnswer, noTruth, passAt, reference } = score;
  const most = passAt.at(-1);
  return [mean, interval.low, interval.high, of, column, noAnswer, noTruth, most?.k, most?.value, reference?.mean];
}

/** The lines of the table of scores, or none. Text that all checkpoints share is listed once. */
export function scoreLines(results: KlResult[]): string[] {
  const graded = results.flatMap(({ name, sets }) =>
    sets.flatMap((set) => gradedSetOf(set) ?? []).map((score) => ({ model: name, set: score.name, score })),
  );
  if (graded.length === 0) return [];
  const reference = referenceLabel(results[0].reference.name);
  const shared = graded.flatMap(({ set, score }) => {
    if (score.of !== 'checkpoint') return { model: score.of === 'given' ? 'the file' : reference, set, score };
    return score.reference ? { model: reference, set, score: score.reference } : [];
  });
  const once = new Map(shared.map((row) => [`${row.model} ${row.set}`, row]));
  const own = graded.filter(({ score }) => score.of === 'checkpoint');
  const others = new Set(graded.flatMap(({ score: { of } }) => (of === 'checkpoint' ? [] : NOT_THE_CHECKPOINTS[of])));
  const columns = [...new Set(graded.map(({ score }) => `"${score.column}"`))].join(' and ');
  return [
    '',
    printable(`Task score, against the ground truth in ${columns}. ${MATCHER_NOTE}`),
    ...Array.from(others, (each) => `${each} Add --text checkpoint to grade each checkpoint's own responses.`),
    '',
    alignColumns(scoreCells([...once.values(), ...own]), 2),
  ];
}
