import { Option, type Command } from 'commander';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, extname } from 'node:path';
import { inputError, InputError, messageOf } from '../../base/errors';
import { layoutOf } from '../../jobs/reportLayout';
import { allRanked } from '../../metrics/choice/ranking';
import { EXTENSIONS, reportFile, type Layout, type ReportFormat } from '../../metrics/report/formats';
import { RECORD_TABLES } from '../../metrics/report/records';
import { FIGURES } from '../../metrics/report/report';
import { sectionsOf } from '../../metrics/report/sections';
import { MEANS } from '../../results/kl/averaging';
import { gatherReport } from '../../worker/report';
import { addComparisonFlags, comparisonOf, type ComparisonFlags } from '../flags/comparison';
import { terminalWidth } from '../output/columns';
import { reportText } from '../output/report';
import { clearStatus, note, printPieces, showStatus, warn } from '../output/terminal';

const FILE_FORMATS = Object.keys(EXTENSIONS) as ReportFormat[];

interface Flags extends ComparisonFlags, Pick<Layout, 'figure' | 'table'> {
  format?: ReportFormat | 'table';
  output?: string;
}

function formatOf({ format, output, figure, table }: Flags): ReportFormat | 'table' {
  const byName = FILE_FORMATS.find((each) => `.${EXTENSIONS[each]}` === extname(output ?? '').toLowerCase());
  const chosen = format ?? byName ?? (figure ? 'svg' : table ? 'csv' : undefined);
  if (!chosen && output)
    throw inputError(
      '--output',
      `the format cannot be inferred from the file name ${output}`,
      'Use a name that ends in .html, or add --format',
    );
  if (figure && chosen !== 'svg')
    throw inputError('--figure', 'this option applies only to SVG output', 'Use --format svg');
  if (table && chosen !== 'csv')
    throw inputError('--table', 'this option applies only to CSV output', 'Use --format csv');
  return chosen ?? 'table';
}

function save(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  } catch (error) {
    throw inputError(file, `this file cannot be written (${messageOf(error)})`, 'Choose another output file');
  }
}

async function reportCommand(given: string[], flags: Flags, signal: AbortSignal): Promise<void> {
  const format = formatOf(flags);
  const comparison = await comparisonOf(given, flags, signal);
  const gathered = await gatherReport(comparison, (path) => {
    signal.throwIfAborted();
    showStatus(`Reading the result of ${path}`);
  });
  clearStatus();
  const { report } = gathered;
  if (allRanked(report.tradeOff).length === 0 && comparison.runs.every(({ table }) => table.columns.length === 0))
    throw new InputError(comparison.runs[0].problem ?? 'No metrics and no checkpoints were found.');
  const { figure, table, output, pattern = [] } = flags;
  const layout = layoutOf(gathered, { ...(format !== 'table' && { format }), figure, table }, pattern);
  const sections = sectionsOf(report, layout.commands);
  const text = format === 'table' ? reportText(sections, terminalWidth()) : reportFile(report, { ...layout, format });
  if (output) save(output, text);
  else await printPieces([text]);
  if (format === 'table') return;
  for (const { name, problem } of report.view.runs) if (problem) warn(`${name}: ${problem}`);
  report.tradeOff.cautions.forEach(warn);
  if (output) note(`${sections[0].title.replace(/\.$/, '')}. The report is in ${output}`);
}

export function addReportCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('report')
    .description('report which checkpoint to keep and why, comparing runs by score and by on-task and off-task KL');
  addComparisonFlags(command, MEANS)
    .addOption(
      new Option(
        '--format <format>',
        "output format (default: inferred from the output file's extension, or else table)",
      ).choices(['table', ...FILE_FORMATS]),
    )
    .option('-o, --output <file>', 'write the report to this file, such as report.html')
    .addOption(
      new Option('--figure <name>', 'for SVG output, draw only this figure (default: all figures, as panels)').choices(
        FIGURES,
      ),
    )
    .addOption(
      new Option('--table <name>', 'for CSV output, the table to write (default: checkpoints)').choices(RECORD_TABLES),
    )
    .action((paths: string[], flags: Flags) => reportCommand(paths, flags, signal));
}
