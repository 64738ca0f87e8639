import { countOf } from '../../base/format';
import type { SetOrigin, TokenText } from './result';

/** One token, or the few that together spell one character. */
export interface Piece extends TokenText {
  scored: boolean;
}

export interface SamplePreview {
  line: number;
  /** The number of scored tokens, which is 0 if the response is still to be sampled. */
  tokens: number;
  truncated: boolean;
  /** Each is one text as the models see it. A conversation has several where its template rewrites earlier turns. */
  texts: Piece[][];
}

export interface SetPreview extends SetOrigin {
  /** What a sample's `line` counts. */
  unit: 'line' | 'row';
  /** This and `tokens` count the whole set, not only the rows that are shown. */
  rows: number;
  tokens: number;
  samples: SamplePreview[];
}

export function previewSizeLabel({ rows, tokens, textSource }: SetPreview): string {
  return textSource === 'given'
    ? `${countOf(rows, 'sample')}, ${countOf(tokens, 'scored token')}`
    : `${countOf(rows, 'prompt')} to sample from`;
}

export function sampleHeading({ line, tokens, truncated }: SamplePreview, { unit, textSource }: SetPreview): string {
  const scored = textSource === 'given' ? `: ${countOf(tokens, 'scored token')}` : '';
  return `${unit} ${line}${scored}${truncated ? ', truncated at the maximum length' : ''}`;
}

/** The placeholder for a response that is still to be sampled. */
export function pendingLabel({ textSource }: SetPreview): string {
  return `a response sampled from ${textSource === 'reference' ? 'the reference' : 'each checkpoint'}`;
}
