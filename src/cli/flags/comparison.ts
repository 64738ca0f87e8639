/** The runs and the flags that `compare` and `report` share. */
import { Option, type Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { FROM_ZERO } from '../../jobs/valueTypes';
import { resultsOf } from '../../metrics/choice/runKl';
import { Scores } from '../../metrics/choice/scores';
import { Comparison } from '../../metrics/compare/comparison';
import { valueOfSetting } from '../../metrics/compare/configDiff';
import { DEFAULT_OPTIONS, DIRECTIONS, KL_SOURCES, type CompareOptions } from '../../metrics/compare/options';
import { distinctNames, shortNames } from '../../metrics/compare/runNames';
import { OVER_SEEDS } from '../../metrics/compare/view';
import type { RunData } from '../../metrics/runData';
import type { Averaging } from '../../results/kl/averaging';
import { AVERAGINGS, KL_FORMULAS, ROLES } from '../../results/kl/result';
import type { Assembly } from '../../runs/assembly/assembly';
import { comparedRuns } from '../../runs/comparedRuns';
import { requireSetup } from '../../store/setups';
import { readRunData } from '../readRuns';
import { choice, collect, parserOf } from './parsers';

const MOST_SCORES_NAMED = 12;

export type ComparisonFlags = Partial<CompareOptions> & { pattern?: string[] };

/** The first of `units` is the default. */
export function addComparisonFlags(command: Command, units: readonly Averaging[]): Command {
  return command
    .argument('<run...>', 'run folders or log files, or a folder that contains several runs')
    .option('--baseline <run>', 'run that the others are compared against (default: the first)')
    .option(
      '--score <name>',
      'score to rank checkpoints by: task, eval, reward or any logged key (default: the task score, or else a held-out score)',
    )
    .addOption(
      new Option(
        '--better <end>',
        'whether a higher or a lower score is better (default: inferred from the score)',
      ).choices(DIRECTIONS),
    )
    .option('--kl-budget <nats>', 'find the best checkpoint whose KL is at most this many nats', parserOf(FROM_ZERO))
    .addOption(choice('--kl-role <role>', 'whether --kl-budget applies to on-task or off-task KL', ROLES))
    .addOption(
      choice(
        '--kl-source <source>',
        'whether --kl-budget applies to the exact KL that RunLens computed or to the KL that the trainer logged',
        KL_SOURCES,
      ),
    )
    .addOption(choice('--formula <formula>', 'formula of the exact KL used to compare checkpoints', KL_FORMULAS))
    .addOption(
      choice(
        '--per <unit>',
        'unit of the KL values and of --kl-budget: nats per token or per sequence; token-weighted counts every token equally',
        units,
      ),
    )
    .addOption(
      new Option(
        '--bare-kl <unit>',
        'treat a metric named "kl" from an unrecognised trainer as KL to the reference, in this unit',
      ).choices(AVERAGINGS),
    )
    .option(
      '--setup <name>',
      'setup to take the exact KL from (default: the pinned setup, or else the one that covers the most checkpoints)',
    )
    .option(
      '--group-by <setting>',
      `average the runs that have the same value of this setting; "${OVER_SEEDS}" averages runs that differ only in their seed`,
    )
    .option(
      '--pattern <regex>',
      'regular expression for a custom log line format, as in runlens metrics; repeatable',
      collect,
    );
}

function baselineAmong(runs: Assembly[], given: string): string {
  const [paths, names] = [runs.map(({ path }) => path), distinctNames(runs)];
  const found =
    paths.find((path) => path === resolve(given)) ??
    paths[names.indexOf(given)] ??
    paths[shortNames(paths).indexOf(given)];
  if (found) return found;
  throw inputError('--baseline', `${given} is not one of the runs`, `Choose one of ${names.join(', ')}`);
}

function requireScore(comparison: Comparison, typed: string): void {
  const scores = new Scores(comparison, resultsOf(comparison));
  const found = scores.find(typed);
  if (found?.better === null && comparison.options.better === null)
    throw inputError(
      '--score',
      `RunLens cannot tell whether a higher or a lower ${typed} is better`,
      'Add --better higher or --better lower',
    );
  if (found) return;
  const ids = scores.offered.slice(0, MOST_SCORES_NAMED).map(({ id }) => id);
  const nextStep = typed.startsWith('task')
    ? "Compute KL on the checkpoints' own responses with --text checkpoint --grade COLUMN first"
    : `Use ${ids.length > 0 ? `one of ${ids.join(', ')}, or ` : ''}any key that a run logs`;
  throw inputError('--score', `no run has a score "${typed}"`, nextStep);
}

export async function comparisonOf(given: string[], flags: ComparisonFlags, signal: AbortSignal): Promise<Comparison> {
  const read = new Map<string, RunData>();
  const dataOf = async (run: Assembly): Promise<RunData> => {
    const data = read.get(run.path) ?? (await readRunData(run, flags.pattern ?? [], signal));
    if (data.table.steps.length > 0) read.set(run.path, data);
    return data;
  };
  const selected = await comparedRuns(
    given.map((path) => resolve(path)),
    async (run) => (await dataOf(run)).table.steps.length > 0,
  );
  const baseline = flags.baseline ? baselineAmong(selected, flags.baseline) : null;
  const runs: RunData[] = [];
  for (const run of selected) runs.push(await dataOf(run));
  const chosen = Object.entries(flags).filter(([name]) => name in DEFAULT_OPTIONS);
  const options: CompareOptions = { ...DEFAULT_OPTIONS, ...Object.fromEntries(chosen), baseline };
  const { groupBy, setup, score } = options;
  if (
    groupBy !== null &&
    groupBy !== OVER_SEEDS &&
    runs.every(({ config }) => valueOfSetting(config, groupBy) === undefined)
  )
    throw inputError(
      '--group-by',
      `no run has a setting "${groupBy}"`,
      `Use "${OVER_SEEDS}", or the name of a setting that differs between the runs`,
    );
  // A number would mean another setup in each run.
  const saved = runs.flatMap(({ computedKl }) =>
    computedKl.map((each) => (runs.length > 1 ? { ...each, number: NaN } : each)),
  );
  const comparison = new Comparison(runs, {
    ...options,
    setup: setup ? requireSetup(given.join(' '), saved, setup).setup : null,
  });
  if (score !== null) requireScore(comparison, score);
  return comparison;
}
