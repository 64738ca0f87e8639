import type { Command } from 'commander';
import { InputError } from '../../base/errors';
import { plainText } from '../../base/plainText';
import { FROM_ZERO } from '../../jobs/valueTypes';
import { exportComparison } from '../../metrics/compare/exportComparison';
import { markdownOf } from '../../metrics/compare/markdown';
import { notesOf, problemsOf } from '../../metrics/compare/report';
import { tradeOffOf } from '../../metrics/compare/tradeOff';
import { GRADED_SCORE } from '../../metrics/compare/view';
import { inBatches } from '../../metrics/table/export';
import { readSampledKls } from '../../worker/sampledKls';
import { addComparisonFlags, comparisonOf, type ComparisonFlags } from '../flags/comparison';
import { choice, collect, parserOf } from '../flags/parsers';
import { COLUMNS_HELP, leftOutNote, requireColumns, terminalWidth } from '../output/columns';
import { comparisonText, fitCompared } from '../output/compare';
import { note, printPieces, warn } from '../output/terminal';
import { FORMATS, type Format } from '../output/text';

interface Flags extends ComparisonFlags {
  all?: boolean;
  columns?: string[];
  format: Format | 'markdown';
}

async function compareCommand(given: string[], flags: Flags, signal: AbortSignal): Promise<void> {
  const comparison = await comparisonOf(given, flags, signal);
  const [{ runs }, { format }] = [comparison, flags];
  if (runs.every(({ table }) => table.columns.length === 0))
    throw new InputError(runs[0].problem ?? 'No metrics were found.');
  const view = comparison.view();
  const all = comparison.windows.table.columns;
  const usual = all.filter(
    ({ group, compared }) =>
      flags.all || (format === 'table' ? comparison.metric(compared?.metric ?? '')?.isMain : group !== 'noise'),
  );
  const columns = flags.columns ? requireColumns(all, flags.columns) : usual;
  if (format === 'markdown') return printPieces([markdownOf(view).replace(/.+/g, plainText)]);
  // Task scores are compared prompt by prompt, as in the report, which takes the samples.
  const needsSamples = flags.formula !== 'kl' || comparison.metric(GRADED_SCORE) !== undefined;
  const tradeOff = tradeOffOf(
    comparison,
    needsSamples ? await readSampledKls(comparison, () => signal.throwIfAborted()) : undefined,
  );
  const width = format === 'table' && !flags.columns ? terminalWidth() : Infinity;
  const shown = fitCompared(columns, width);
  await printPieces(
    inBatches(
      format === 'table'
        ? comparisonText(comparison, view, shown, width, tradeOff)
        : exportComparison(comparison, columns, format, tradeOff),
    ),
  );
  problemsOf(view).forEach(warn);
  notesOf(view).forEach(note);
  const leftOut = leftOutNote(columns, shown);
  if (leftOut) note(leftOut);
}

export function addCompareCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('compare')
    .description('compare runs side by side: per-step metrics, a summary, the settings that differ, and alerts');
  addComparisonFlags(command, ['sequence', 'token', 'token-weighted'])
    .option(
      '--beta <number>',
      "KL coefficient β in reward − β·KL, with KL in the unit of --per (default: each run's own coefficient)",
      parserOf(FROM_ZERO),
    )
    .option(
      '--all',
      'show every column (default: the table shows only the main metrics, and CSV and JSON omit noise columns)',
    )
    .option('--columns <names>', COLUMNS_HELP, collect)
    .addOption(choice('--format <format>', 'output format', [...FORMATS, 'markdown']))
    .action((paths: string[], flags: Flags) => compareCommand(paths, flags, signal));
}
