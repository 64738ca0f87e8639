import { columnFormat, formatColumns, TABLE_DIGITS } from '../../base/columnFormat';
import { formatPercent } from '../../base/format';
import { PERCENTILES, type Bin, type Distribution, type Estimate } from './distribution';
import { TRUNCATED_NOTE, truncatedLabel } from './labels';

export interface Figure {
  label: string;
  value: (distribution: Distribution) => number | Estimate | null;
  isShare?: boolean;
}

function percentileLabel(percent: number): string {
  return { 0: 'min', 50: 'median', 100: 'max' }[percent] ?? `percentile ${percent}`;
}

export const MAIN_FIGURES: Figure[] = [
  { label: 'Scored tokens', value: ({ tokens }) => tokens },
  { label: 'Mean KL, nats', value: ({ kl }) => kl },
  { label: 'Share of KL in the top 1% of tokens', value: ({ topPercentShare }) => topPercentShare, isShare: true },
  { label: 'Jensen–Shannon divergence, nats', value: ({ jensenShannon }) => jensenShannon },
  { label: 'Perplexity of the checkpoint', value: ({ perplexity }) => perplexity },
  { label: 'Perplexity of the reference', value: ({ referencePerplexity }) => referencePerplexity },
  { label: 'Perplexity, checkpoint ÷ reference', value: ({ perplexityRatio }) => perplexityRatio },
  { label: 'Log of the perplexity ratio', value: ({ logPerplexityRatio }) => logPerplexityRatio },
  {
    label: 'Perplexity, checkpoint − reference',
    value: (all) => all.referencePerplexity * Math.expm1(all.logPerplexityRatio.mean),
  },
  { label: 'Correlation of the two models’ log-probabilities', value: ({ logProbCorrelation }) => logProbCorrelation },
  { label: 'Top-1 agreement', value: ({ topTokenAgreement }) => topTokenAgreement, isShare: true },
  { label: 'Mean change in token probability', value: ({ probabilityChange }) => probabilityChange },
  { label: 'RMS change in token probability', value: ({ probabilityChange }) => probabilityChange.rms },
];

export const KL_PERCENTILES: Figure[] = PERCENTILES.map((percent, at) => ({
  label: `KL, ${percentileLabel(percent)}`,
  value: ({ klPercentiles }) => klPercentiles[at],
}));

export const CHANGE_PERCENTILES: Figure[] = PERCENTILES.map((percent, at) => ({
  label: `Change in probability, ${percentileLabel(percent)}`,
  value: ({ probabilityChange }) => probabilityChange.percentiles[at],
}));

const meanOf = (value: number | Estimate): number => (typeof value === 'number' ? value : value.mean);

/** A figure's text for each set. All the values of `alike` share one number format, and so do their errors. */
export function figureLabels(figure: Figure, sets: Distribution[], alike = [figure]): string[] {
  const values = alike.flatMap(({ value }) => sets.flatMap((set) => value(set) ?? []));
  const format = figure.isShare
    ? (share: number): string => formatPercent(share, 2)
    : columnFormat(values.map(meanOf), TABLE_DIGITS);
  return sets.map(figure.value).map((value) => {
    if (value === null) return figure.isShare ? '–' : 'not measured';
    return format(meanOf(value)) + (typeof value === 'number' || !value.error ? '' : ` ± ${format(value.error)}`);
  });
}

export const BREAKDOWNS = ['part', 'turn'] as const;

/** A set's parts or turns. There are none to show where it has only one. */
export function portionsOf({ byPart, byTurn }: Distribution, by: 'part' | 'turn'): Distribution['byPart' | 'byTurn'] {
  const portions = by === 'part' ? byPart : byTurn;
  return portions.length > 1 ? portions : [];
}

/** The first row is the header. */
export function breakdownCells(sets: Distribution[], by: 'part' | 'turn'): string[][] {
  const rows = sets.flatMap((set) =>
    portionsOf(set, by).map((portion) => [
      set.name,
      'part' in portion ? portion.part : String(portion.turn),
      portion.tokens,
      portion.meanKl,
      formatPercent(portion.share),
    ]),
  );
  return [['set', by, 'tokens', 'mean KL', 'share of KL'], ...formatColumns(rows)];
}

export function truncationNotes(sets: Distribution[]): string[] {
  const counts = sets.flatMap((set) => (set.truncated > 0 ? `${set.name}: ${truncatedLabel(set)}.` : []));
  return counts.length > 0 ? [[...counts, TRUNCATED_NOTE].join(' ')] : [];
}

export function rangeLabel({ from, to }: Pick<Bin, 'from' | 'to'>): string {
  const short = (edge: number): string =>
    edge !== 0 && edge < 0.01 ? edge.toExponential(0) : String(Number(edge.toPrecision(1)));
  return from === -Infinity ? `< ${short(to)}` : to === Infinity ? `≥ ${short(from)}` : `${short(from)}–${short(to)}`;
}

/** Positions are shown counting from 1. */
export function positionLabel({ from, to }: Pick<Bin, 'from' | 'to'>): string {
  return to - from === 1 ? String(to) : `${from + 1}–${to}`;
}
