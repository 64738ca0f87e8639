import { Option, type Command } from 'commander';
import { resolve } from 'node:path';
import { inputError, InputError } from '../../base/errors';
import { countOf } from '../../base/format';
import { statOf } from '../../files/read';
import { setupOfRun } from '../../metrics/compare/chooseSetup';
import type { ComputedKl } from '../../metrics/runData';
import { DEFAULT_STALLED_AFTER_MS, stateLabel } from '../../metrics/runStatus';
import { truncationNotes, withComputedKl } from '../../metrics/table/computedColumns';
import { exportTable, inBatches, rowsOf } from '../../metrics/table/export';
import type { Column } from '../../metrics/table/groups';
import type { MetricTable } from '../../metrics/table/table';
import { assemblyOf, wholeRunOf } from '../../runs/assembly/lookUp';
import { computedKlFrom, klSetupsOf } from '../../runs/computedKl';
import { RunDataSource } from '../../runs/live/runData';
import { RunLog } from '../../runs/live/runLog';
import { confirmWeights, warningsOf } from '../../runs/savedResults';
import { requireSetup } from '../../store/setups';
import { choice, collect, wholeNumber } from '../flags/parsers';
import { addSourceFlags, applySourceFlags, type SourceFlags } from '../flags/sources';
import { followRun } from '../follow';
import { COLUMNS_HELP, fitColumns, leftOutNote, requireColumns, terminalWidth } from '../output/columns';
import { linePrinter } from '../output/metrics';
import { note, printPieces, warn } from '../output/terminal';
import { FORMATS, type Format } from '../output/text';

interface MetricsOptions extends SourceFlags {
  wholeRun?: boolean;
  all?: boolean;
  columns?: string[];
  follow?: boolean;
  kl?: boolean;
  setup?: string;
  abandoned?: number;
  pattern?: string[];
  format: Format;
}

function* alignedLines(table: MetricTable, columns: Column[], width: number): Generator<string> {
  const printer = linePrinter(columns, 'table', false, width);
  yield `${printer.header[0]}\n`;
  for (const row of rowsOf(table, columns)) yield `${printer.line(row)}\n`;
}

async function klOf(run: string, table: MetricTable, wanted: string | undefined): Promise<ComputedKl | undefined> {
  let setups = klSetupsOf(run, table);
  if (await confirmWeights(setups)) setups = klSetupsOf(run, table);
  const computed = setupOfRun(
    setups.map(computedKlFrom),
    wanted === undefined ? null : requireSetup(run, setups, wanted).id,
  );
  const shown = setups.find(({ id }) => id === computed?.setup) ?? setups.at(0);
  if (computed) note(`The exact KL shown is from the setup "${computed.name}".`);
  if (shown) warningsOf(shown).forEach(warn);
  if (computed) truncationNotes(computed).forEach(note);
  return computed;
}

async function metricsCommand(path: string, options: MetricsOptions, signal: AbortSignal): Promise<void> {
  if (!statOf(path))
    throw inputError(resolve(path), 'there is no such file or folder', 'Specify a log file or a run folder');
  const run = options.wholeRun ? wholeRunOf(resolve(path)).path : resolve(path);
  applySourceFlags([run], options);
  const log = new RunLog(run, { patterns: options.pattern ?? [] }, () =>
    (options.wholeRun ? wholeRunOf : assemblyOf)(run),
  );
  const columnsOf = ({ columns }: MetricTable): Column[] =>
    columns.filter(({ group }) => options.all || group !== 'noise');
  const { format, columns: picks } = options;
  const width = (): number => (format === 'table' && !picks ? terminalWidth() : Infinity);
  if (options.follow) return followRun(log, { columnsOf, picks, format, width }, signal);

  await log.poll(true, () => signal.throwIfAborted());
  signal.throwIfAborted();
  const { table: latest, abandoned, warnings, problem } = log.snapshot;
  const { state } = new RunDataSource(log, DEFAULT_STALLED_AFTER_MS);
  if (problem) throw new InputError(state.kind === 'crashed' ? `${problem} The run ${stateLabel(state)}` : problem);
  const computed = options.kl || options.setup !== undefined ? await klOf(log.path, latest, options.setup) : undefined;
  const table = options.abandoned ? abandoned.at(options.abandoned - 1)?.table() : withComputedKl(latest, computed);
  if (!table)
    throw inputError(
      log.path,
      `this run has ${abandoned.length} abandoned branches`,
      'Run without --abandoned to list them',
    );
  const columns = picks ? requireColumns(table.columns, picks) : columnsOf(table);
  const shown = fitColumns(columns, width());
  await printPieces(
    inBatches(format === 'table' ? alignedLines(table, shown, width()) : exportTable(table, columns, format)),
  );

  warnings.forEach(warn);
  if (state.kind === 'crashed') warn(`The run ${stateLabel(state)}`);
  if (table.hasInferredSteps)
    warn('The log does not give a step number for some rows. Those steps are inferred, and marked as inferred.');
  if (!options.abandoned)
    abandoned
      .slice(0, 20)
      .forEach(({ label }, index) => note(`Replaced by a later branch: ${label} (see --abandoned ${index + 1}).`));
  const leftOut = leftOutNote(columns, shown);
  if (leftOut) note(leftOut);
  const hidden = table.columns.length - columns.length;
  if (hidden > 0 && format === 'table' && !picks)
    note(`Hiding ${countOf(hidden, 'noise column')}. Use --all to show every column.`);
}

export function addMetricsCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('metrics')
    .description(
      "show a run's metrics by step, with reward first, eval and auxiliary metrics last, and noise columns hidden",
    )
    .argument('<log-or-run>', 'a log file from any trainer, or a run folder')
    .option('--all', 'also show the columns that are hidden as noise')
    .option('--columns <names>', COLUMNS_HELP, collect)
    .addOption(
      new Option('--kl', 'add columns for the exact KL that RunLens computed').conflicts(['follow', 'abandoned']),
    )
    .addOption(
      new Option(
        '--setup <name>',
        'add columns for the exact KL from a saved setup, given by its name, key or number (default with --kl: the pinned setup, or else the most recently requested one)',
      ).conflicts(['follow', 'abandoned']),
    )
    .addOption(new Option('--follow', 'keep printing new rows as they are logged').conflicts('abandoned'))
    .option(
      '--abandoned <n>',
      'show the nth abandoned branch: steps that were replaced when training resumed from an earlier checkpoint',
      wholeNumber(1),
    )
    .option(
      '--pattern <regex>',
      'regular expression for a custom log line format: each named group is a metric, and a group named "step" is the step; repeatable',
      collect,
    )
    .option('--whole-run', 'when given one log or subfolder of a run, show the whole run with all its sources');
  addSourceFlags(command)
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action((path: string, options: MetricsOptions) => metricsCommand(path, options, signal));
}
