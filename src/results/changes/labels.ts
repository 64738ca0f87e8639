import { countOf, formatNumber, formatPercent } from '../../base/format';
import { gradeLabel } from '../grading/labels';
import type { GradedSet } from '../grading/score';
import {
  statisticsOf,
  type ChangedPrompt,
  type PromptOrder,
  type ResponseStatistics,
  type SetChanges,
  type ShownResponse,
} from './changedPrompts';

export const ORDER_LABELS: Record<PromptOrder, string> = {
  flips: 'flips between right and wrong',
  lost: 'right to wrong first',
  gained: 'wrong to right first',
  kl: 'KL',
  length: 'change in length',
};

export const referenceLabel = (name: string): string => `${name} (reference)`;

/** Such as "1 → 4 of 4 right", from the reference to the checkpoint. Empty where nothing is graded. */
export function flipLabel({ reference, checkpoint }: Pick<ChangedPrompt, 'reference' | 'checkpoint'>): string {
  const [before, after] = [reference, checkpoint].map((side) => statisticsOf(side).right);
  if (after === undefined) return '';
  const counts = before === undefined ? [after] : [before, after];
  return checkpoint.length === 1
    ? counts.map((right) => (right ? 'right' : 'wrong')).join(' → ')
    : `${counts.join(' → ')} of ${checkpoint.length} right`;
}

export function shownResponseLabel({ tokens, stopped, kl, grade }: ShownResponse): string {
  return [
    ...(grade ? [gradeLabel(grade)] : []),
    countOf(tokens, 'token') + (stopped ? '' : ', truncated'),
    ...(kl === undefined ? [] : [`KL ${formatNumber(kl)}`]),
  ].join(' · ');
}

export interface ModelOnSet {
  name: string;
  changes: SetChanges;
  score?: GradedSet | null;
}

/** A header, the reference's row where it answered, and a row for each checkpoint. */
export function changesCells(reference: string, checkpoints: ModelOnSet[]): string[][] {
  const base = checkpoints.find(({ changes }) => changes.reference);
  const hasScore = checkpoints.some(({ score }) => score);
  const hasFlips = checkpoints.some(({ changes }) => changes.flips);
  const row = (
    name: string,
    of: ResponseStatistics,
    score?: { mean: number } | null,
    flips?: SetChanges['flips'],
  ): string[] => [
    name,
    ...(hasScore ? [score ? formatPercent(score.mean) : ''] : []),
    ...(hasFlips ? [flips?.gained, flips?.lost].map((count) => String(count ?? '')) : []),
    of.meanTokens.toFixed(1),
    formatPercent(of.stopRate),
  ];
  return [
    [
      'responses by',
      ...(hasScore ? ['score'] : []),
      ...(hasFlips ? ['prompts better', 'prompts worse'] : []),
      'mean tokens',
      'stop rate',
    ],
    ...(base?.changes.reference ? [row(referenceLabel(reference), base.changes.reference, base.score?.reference)] : []),
    ...checkpoints.map(({ name, changes, score }) => row(name, changes.checkpoint, score, changes.flips)),
  ];
}
