import type { Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { toJson } from '../../base/json';
import { sum } from '../../base/statistics';
import { batchStepOf, loggedBeside } from '../../metrics/loggedBeside';
import { referenceKl } from '../../metrics/penalty';
import { pointsOfRole, rolesIn } from '../../metrics/runData';
import { valueAt } from '../../metrics/series/series';
import { accuracyLabel } from '../../results/grading/labels';
import { unitOf } from '../../results/kl/averaging';
import { differenceOf, ofRole } from '../../results/kl/difference';
import { measureName, NO_INTERVAL, textsLabel, TRUNCATED_NOTE, unitLabel } from '../../results/kl/labels';
import { hasDumps, pairablePart, UNPAIRED_NOTE } from '../../results/kl/pairing';
import { ROLES, type KlResult } from '../../results/kl/result';
import { summarizeKl } from '../../results/kl/summary';
import { openResult } from '../../store/results';
import { runMeantBy, type Setup } from '../../store/setups';
import { wholeNumber } from '../flags/parsers';
import {
  addValueFlags,
  chooseSetup,
  requireAny,
  savedResultCommand,
  savedSetupsFor,
  type SubjectFlags,
  type ValueFlags,
} from '../flags/subject';
import { printResult } from '../output/terminal';
import { printable, recordsAsCsv, recordsAsTable, type Fields, type TableFields } from '../output/text';
import { readRunData } from '../readRuns';

async function trajectoryCommand(
  typed: string,
  options: SubjectFlags & ValueFlags & { from?: number },
  signal: AbortSignal,
): Promise<void> {
  const { formula, per, format } = options;
  const data = await readRunData(runMeantBy(resolve(typed)), [], signal);
  const { run, setups, ofRun } = await savedSetupsFor(typed, data.table);
  const { id, name: setup } = chooseSetup(typed, requireAny(typed, setups), options.setup);
  const { results } = ofRun.find((each) => each.id === id) as Setup<'kl'>;
  const savedBase = results.find(({ step }) => step === options.from);
  if (options.from !== undefined && !savedBase)
    throw inputError(
      typed,
      `no KL is saved for step ${options.from}`,
      `Pass one of ${results.flatMap(({ step }) => step ?? []).join(', ')}`,
    );
  const base = savedBase && openResult(run, savedBase);
  const roles = rolesIn(data);
  const loggedKl = referenceKl(data, roles, unitOf(per));
  const rewards = pointsOfRole(data, roles, 'reward');
  let previous: KlResult | undefined;
  // Only two results are in memory at a time.
  const checkpoints = results.map((saved) => {
    const result = base && saved === savedBase ? base : openResult(run, saved);
    const { name, step } = result;
    const { onTask, offTask, ratio, sets } = summarizeKl(result, formula, per);
    const from = base ?? previous;
    previous = result;
    const loggedStep =
      step === null ? null : batchStepOf(typeof loggedKl === 'string' ? rewards : loggedKl.points, step);
    return {
      name,
      step,
      reward: valueAt(rewards, loggedStep ?? NaN) ?? null,
      loggedKl: typeof loggedKl === 'string' ? null : (valueAt(loggedKl.points, loggedStep ?? NaN) ?? null),
      loggedStep,
      ...{ onTask, offTask, ratio, sets },
      score: saved.score,
      difference:
        from && from !== result
          ? { from: from.name, ...differenceOf(pairablePart(from), pairablePart(result), formula, per) }
          : null,
    };
  });
  const logged = loggedBeside(data, openResult(run, results[0]), per);
  const [{ reference, sets }] = results;
  if (format === 'json')
    return printResult(toJson({ formula, unit: unitLabel(per), reference, checkpoints, logged, setup }, 2));

  const hasTruncated = checkpoints.some((each) => each.sets.some(({ truncated }) => truncated > 0));
  const records = checkpoints.map(
    ({ name, step, reward, loggedKl: kl, loggedStep, ratio, difference, score, ...summary }): TableFields => {
      const estimates = ROLES.flatMap((role) => [
        [role, ofRole(summary, role)] as const,
        [`Δ ${role}`, difference && ofRole(difference, role)] as const,
      ]);
      const cells = estimates.flatMap(([label, estimate]): [string, TableFields[string]][] => [
        [label, estimate?.mean],
        ...((format === 'csv'
          ? [
              [`${label} low95`, estimate?.interval?.low],
              [`${label} high95`, estimate?.interval?.high],
            ]
          : [[`${label} 95%`, estimate && (estimate.interval ?? NO_INTERVAL)]]) as [string, TableFields[string]][]),
      ]);
      const beside = {
        'logged at': (reward ?? kl) === null ? null : loggedStep,
        ...(per === 'token' &&
          typeof loggedKl !== 'string' && { 'on-task, token-weighted': summary.onTask?.tokenMean }),
      };
      const truncated = sum(summary.sets.map((set) => set.truncated));
      return {
        checkpoint: name,
        'Δ from': difference?.from,
        step,
        reward,
        'logged KL': kl,
        ...(format !== 'csv' && beside),
        ...Object.fromEntries(cells),
        'off ÷ on': ratio.value,
        ...(format === 'csv' && { formula, unit: unitLabel(per), ...beside }),
        ...((format === 'csv' || hasTruncated) && { truncated }),
        ...(score &&
          (format === 'csv'
            ? { score: score.mean, 'score low95': score.interval.low, 'score high95': score.interval.high }
            : { 'task score': accuracyLabel(score) })),
      };
    },
  );
  if (format === 'csv') return printResult(recordsAsCsv(records as Fields[]));
  const heading = `${measureName(formula)} vs ${reference.name}, in ${unitLabel(per)}, on ${textsLabel(sets)}. Differences are paired by prompt.${hasDumps(sets) ? ` ${UNPAIRED_NOTE}` : ''}`;
  printResult(
    [
      printable(heading),
      '',
      recordsAsTable(records, 2),
      '',
      ...(hasTruncated ? [TRUNCATED_NOTE] : []),
      ...logged.notes.map((each) => printable(each.join(': '))),
    ].join('\n'),
  );
}

export function addTrajectoryCommand(program: Command, signal: AbortSignal): void {
  addValueFlags(
    savedResultCommand(program, 'trajectory', "show a run's saved exact KL by step, next to its reward and logged KL"),
  )
    .option(
      '--from <step>',
      'compute every difference relative to this step (default: relative to the previous checkpoint)',
      wholeNumber(0),
    )
    .action((typed: string, options: Parameters<typeof trajectoryCommand>[1]) =>
      trajectoryCommand(typed, options, signal),
    );
}
