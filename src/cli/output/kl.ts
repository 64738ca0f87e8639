import { columnFormat, TABLE_DIGITS } from '../../base/columnFormat';
import type { Cell } from '../../base/csv';
import { formatNumber } from '../../base/format';
import { accuracyLabel } from '../../results/grading/labels';
import { gradedSetOf, taskScoreOf } from '../../results/grading/score';
import type { Averaging } from '../../results/kl/averaging';
import { ofRole } from '../../results/kl/difference';
import {
  deviceLabel,
  estimatesKl,
  intervalLabel,
  meanLabel,
  MEASURE_LABELS,
  measureNote,
  originLabel,
  ratioLabel,
  samplingLabel,
  SYMBOLS,
  TEXT_LABELS,
  textLabel,
  textsLabel,
  TOKEN_WEIGHTED_NOTE,
  TRUNCATED_NOTE,
  truncatedLabel,
  unitLabel,
} from '../../results/kl/labels';
import { mismatchLines } from '../../results/kl/mismatch';
import { MEASURES, ROLES, type KlFormula, type KlResult, type Measure, type SetOrigin } from '../../results/kl/result';
import { isKlFormula, summarizeKl, type KlSummary, type RoleSummary } from '../../results/kl/summary';
import type { ResultFormats } from './results';
import { SCORE_COLUMNS, scoreCsvCells, scoreLines } from './scores';
import { alignColumns, headingsOf, printable } from './text';

function asJson(results: KlResult[], per: Averaging): object {
  const checkpoints = results.map((result) => {
    const summaries = MEASURES.map((measure) => summarizeKl(result, measure, per));
    const sets = result.sets.map(({ samples, ...set }, index) => {
      const statistics = summaries.map(
        ({ measure, sets: all }) => [measure, { ...all[index], name: undefined, role: undefined }] as const,
      );
      return {
        ...set,
        estimatesKl: estimatesKl(result.sets[index], result),
        statistics: Object.fromEntries(statistics),
        score: gradedSetOf(result.sets[index]),
        samples,
      };
    });
    const summary = summaries.map(
      ({ measure, onTask, offTask, ratio }) => [measure, { onTask, offTask, ratio }] as const,
    );
    const score = taskScoreOf(result);
    return { ...result, summary: Object.fromEntries(summary), score: score && { ...score, sets: undefined }, sets };
  });
  return { unit: 'nats', per, checkpoints };
}

function textCells(result: KlResult, set: SetOrigin, measure: Measure): (string | number | undefined)[] {
  return [
    set.textSource,
    result.sampling && set.textSource !== 'given' ? samplingLabel(result.sampling) : undefined,
    measure === 'k1' || measure === 'k3' ? String(estimatesKl(set, result)) : undefined,
    set.approximate,
    set.subsample?.of,
  ];
}

const CSV_HEADER =
  'checkpoint step reference device temperature set role measure formula unit samples tokens mean std median min max low95 high95 text sampling estimatesKl approximate subsampledFrom precision noiseFloor withinNoiseFloor tokenMean truncated';

function csvRows(result: KlResult, per: Averaging): Cell[][] {
  return MEASURES.flatMap((measure) =>
    summarizeKl(result, measure, per).sets.map((set, index) => [
      ...[result.name, result.step, result.reference.name, result.device.name, result.temperature],
      ...[set.name, set.role, measure, MEASURE_LABELS[measure].formula, unitLabel(per), set.samples, set.tokens],
      ...[set.mean, set.std, set.median, set.min, set.max, set.interval?.low, set.interval?.high],
      ...textCells(result, result.sets[index], measure),
      result.device.precision ?? 'float32',
      ...(isKlFormula(measure) ? [result.device.noiseFloor[measure], String(set.withinNoiseFloor)] : ['', '']),
      ...[set.tokenMean, set.truncated],
    ]),
  );
}

function csvScores({ sets }: KlResult): Cell[][] | undefined {
  const scores = sets.map(gradedSetOf);
  return scores.some(Boolean) ? MEASURES.flatMap(() => scores.map(scoreCsvCells)) : undefined;
}

/** A set needs no explanation if it is scored whole, as given, from columns with the usual names. */
function needsExplaining(set: SetOrigin): boolean {
  const renamed = Object.entries(set.columns ?? {}).some(([kind, name]) => kind !== name);
  return renamed || set.subsample !== undefined || textLabel(set) !== TEXT_LABELS.given;
}

function conditionsLabel({ reference, temperature, device }: KlResult, formula: KlFormula): string {
  const where = `${deviceLabel(device)} (${device.precision ?? 'float32'}, accumulated in ${device.reductions})`;
  const floor = `Noise floor ${device.noiseFloor[formula].toExponential(1)} nats per token`;
  return `Reference ${reference.name}, temperature ${temperature}, on ${where}. ${floor}.`;
}

/** One role's mean at each checkpoint, all in one number format. */
function roleCells(column: (RoleSummary | null)[]): string[] {
  const format = columnFormat(
    column.flatMap((role) => role?.mean ?? []),
    TABLE_DIGITS,
  );
  return column.map((role) =>
    role
      ? meanLabel(role, format) +
        (role.sets > 1 ? ` (std ${format(role.std)})` : '') +
        (role.truncated > 0 ? ` (${truncatedLabel(role)})` : '')
      : 'no set',
  );
}

function asTable(results: KlResult[], per: Averaging, formula: KlFormula): string {
  const { sampling, sets: origins } = results[0];
  const label = MEASURE_LABELS[formula];
  const summaries = results.map((result): [string, KlSummary] => [result.name, summarizeKl(result, formula, per)]);
  const hasTruncated = summaries.some(([, { sets }]) => sets.some(({ truncated }) => truncated > 0));
  const ifTruncated = (text: string): string[] => (hasTruncated ? [text] : []);
  const formatMean = columnFormat(
    summaries.flatMap(([, { sets }]) => sets.map(({ mean }) => mean)),
    TABLE_DIGITS,
  );
  const setRows = summaries.flatMap(([name, { sets }]) =>
    sets.map((set) => [
      ...[name, set.name, set.role, meanLabel(set, formatMean), intervalLabel(set.interval, formatMean)],
      ...[set.std, set.median, set.min, set.max, set.samples, set.tokens],
      ...ifTruncated(formatNumber(set.truncated)),
    ]),
  );
  const scores = results.map(taskScoreOf);
  const ifScored = (text: string): string[] => (scores.some(Boolean) ? [text] : []);
  const [onTask, offTask] = ROLES.map((role) => roleCells(summaries.map(([, summary]) => ofRole(summary, role))));
  const formatRatio = columnFormat(
    summaries.flatMap(([, { ratio }]) => ratio.value ?? []),
    TABLE_DIGITS,
  );
  const roleRows = summaries.map(([name, { ratio }], at) => [
    name,
    onTask[at],
    offTask[at],
    ratioLabel(ratio, formatRatio),
    ...ifScored(scores[at] ? accuracyLabel(scores[at]) : ''),
  ]);
  return [
    `${label.name} = ${label.formula}, in ${unitLabel(per)}. ${printable(measureNote(formula, per, origins, results[0]))}`,
    SYMBOLS,
    ...(per === 'token-weighted' ? [TOKEN_WEIGHTED_NOTE] : []),
    ...ifTruncated(TRUNCATED_NOTE),
    ...headingsOf(results, (result) => conditionsLabel(result, formula)),
    printable(`Text: ${textsLabel(origins)}${sampling ? `; ${samplingLabel(sampling)}` : ''}.`),
    ...mismatchLines(results).map(printable),
    ...origins.filter(needsExplaining).map((set) => printable(`  ${set.name}: ${originLabel(set)}`)),
    '',
    alignColumns(
      [
        [
          'checkpoint',
          'set',
          'role',
          'mean',
          '95% interval',
          'std',
          'median',
          'min',
          'max',
          'samples',
          'tokens',
          ...ifTruncated('truncated'),
        ],
        ...setRows,
      ],
      3,
    ),
    ...scoreLines(results),
    '',
    alignColumns([['checkpoint', 'on-task', 'off-task', 'off ÷ on', ...ifScored('task score')], ...roleRows], 5),
  ].join('\n');
}

export function klFormats(per: Averaging, formula: KlFormula): ResultFormats<KlResult> {
  return {
    json: (results) => asJson(results, per),
    csvHeader: () => CSV_HEADER.split(' '),
    csvRows: (result) => csvRows(result, per),
    csvEnding: { header: SCORE_COLUMNS, rows: csvScores },
    table: (results) => asTable(results, per, formula),
  };
}
