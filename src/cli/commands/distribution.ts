import type { Command } from 'commander';
import { toJson } from '../../base/json';
import { resultKeyOf } from '../../results/result';
import type { JensenShannon } from '../../results/analyses/result';
import { distributionsOf, PERCENTILES, type Distribution } from '../../results/kl/distribution';
import {
  breakdownCells,
  BREAKDOWNS,
  CHANGE_PERCENTILES,
  figureLabels,
  KL_PERCENTILES,
  MAIN_FIGURES,
  portionsOf,
  positionLabel,
  rangeLabel,
  truncationNotes,
} from '../../results/kl/distributionLabels';
import { SYMBOLS, textsLabel } from '../../results/kl/labels';
import { loadJensenShannon } from '../../store/analyses';
import { loadTokens } from '../../store/results';
import { addJobOptions, optionsFromFlags, type JobFlags } from '../flags/jobOptions';
import { savedResultCommand, savedResultOf, type SubjectFlags } from '../flags/subject';
import { note, printResult } from '../output/terminal';
import { alignColumns, printable, recordsAsCsv, recordsAsTable, type Fields } from '../output/text';
import { runInTerminal } from '../reporter';

const FIGURES = [...MAIN_FIGURES, ...KL_PERCENTILES, ...CHANGE_PERCENTILES];
const BINNED = [
  ['histogram', 'KL', rangeLabel],
  ['byPosition', 'position', positionLabel],
  ['byEntropy', "reference's entropy", rangeLabel],
] as const;

function csvRecords(set: Distribution): Fields[] {
  const { name, role } = set;
  const figures = FIGURES.map(({ label, value }): Fields => {
    const shown = value(set);
    return {
      set: name,
      role,
      figure: label,
      ...(typeof shown === 'object' ? { value: shown?.mean, error: shown?.error } : { value: shown }),
    };
  });
  const bins = BINNED.flatMap(([key, by]) =>
    set[key].map(({ meanKl, ...bin }): Fields => ({
      set: name,
      role,
      figure: `Mean KL by ${by}`,
      value: bin.tokens > 0 ? meanKl : null,
      ...bin,
    })),
  );
  const portions = BREAKDOWNS.flatMap((by) =>
    portionsOf(set, by).map(({ meanKl, ...portion }): Fields => ({
      set: name,
      role,
      figure: `Mean KL by ${by}`,
      value: meanKl,
      ...portion,
    })),
  );
  return [...figures, ...bins, ...portions];
}

function asTables(sets: Distribution[]): string[] {
  const header = ['', ...sets.map(({ name, role }) => `${name} (${role})`)];
  const figures = FIGURES.map((figure) => [
    figure.label,
    ...figureLabels(
      figure,
      sets,
      [KL_PERCENTILES, CHANGE_PERCENTILES].find((all) => all.includes(figure)),
    ),
  ]);
  const bins = BINNED.map(([key, by, label]) =>
    recordsAsTable(
      sets.flatMap((set) =>
        set[key]
          .filter(({ tokens }) => tokens > 0)
          .map((bin) => ({ set: set.name, [by]: label(bin), tokens: bin.tokens, 'mean KL': bin.meanKl })),
      ),
      2,
    ),
  );
  const breakdowns = BREAKDOWNS.map((by) => breakdownCells(sets, by)).filter((rows) => rows.length > 1);
  return [alignColumns([header, ...figures], 1), ...bins, ...breakdowns.map((rows) => alignColumns(rows, 2))];
}

async function distributionCommand(
  typed: string,
  options: SubjectFlags & JobFlags & { jensenShannon?: boolean },
  signal: AbortSignal,
): Promise<void> {
  const { run, result } = await savedResultOf(typed, options.setup);
  let jensenShannon = loadJensenShannon(run, result);
  if (options.jensenShannon && !jensenShannon) {
    const request = {
      ...optionsFromFlags('jensen-shannon', options),
      checkpoint: result.path,
      of: resultKeyOf(result),
    };
    jensenShannon = (await runInTerminal(request, options, signal)).analysis as JensenShannon;
  }
  const sets = distributionsOf(result, loadTokens(run, result), jensenShannon);
  const { name, step, reference, temperature } = result;
  if (!jensenShannon)
    note('Add --jensen-shannon to compute the Jensen–Shannon divergence too. This runs the checkpoint again.');
  truncationNotes(sets).forEach(note);
  if (options.format === 'json')
    return printResult(toJson({ name, step, reference, temperature, unit: 'nats', percentiles: PERCENTILES, sets }, 2));
  if (options.format === 'csv') return printResult(recordsAsCsv(sets.flatMap(csvRecords)));
  const heading = `${name} vs ${reference.name}, on ${textsLabel(result.sets)}. Statistics are over tokens; ± is the standard error over prompts.`;
  printResult([`${printable(heading)}\n${SYMBOLS}`, ...asTables(sets)].join('\n\n'));
}

export function addDistributionCommand(program: Command, signal: AbortSignal): void {
  addJobOptions(
    savedResultCommand(
      program,
      'distribution',
      "show how a checkpoint's KL is distributed over tokens, parts of the response and conversation turns",
    ),
    'jensen-shannon',
  )
    .option(
      '--jensen-shannon',
      'also compute the Jensen–Shannon divergence; this runs the checkpoint again unless the result is already saved',
    )
    .action((typed: string, options: Parameters<typeof distributionCommand>[1]) =>
      distributionCommand(typed, options, signal),
    );
}
