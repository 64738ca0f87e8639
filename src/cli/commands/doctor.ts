import type { Command } from 'commander';
import { toJson } from '../../base/json';
import { checkSetUp, type SetUpReport } from '../../doctor/checkSetUp';
import { adviceOf, sectionsOf, verdictOf } from '../../doctor/wording';
import type { Placement } from '../../jobs/request';
import { GPUS } from '../../jobs/valueTypes';
import { DEVICES } from '../../results/result';
import { choice, parserOf } from '../flags/parsers';
import { printResult, showStatus } from '../output/terminal';
import { alignColumns } from '../output/text';
import { SCORER, terminalReporter } from '../reporter';

type DoctorFlags = Placement & { verbose?: boolean; format: 'table' | 'json' };

function formatReport(report: SetUpReport): string {
  const sections = sectionsOf(report).map(
    ({ title, rows }) => `${title}\n${alignColumns(rows, 2).replace(/^/gm, '  ')}`,
  );
  return [...sections, [verdictOf(report), ...adviceOf(report, '"runlens setup-cuda"')].join('\n')].join('\n\n');
}

export async function printSetUp(
  { device, gpus, verbose, format }: DoctorFlags,
  signal: AbortSignal,
): Promise<boolean> {
  const report = await checkSetUp(
    device,
    { script: SCORER, signal, log: terminalReporter(verbose).log, gpus },
    showStatus,
  );
  printResult(format === 'json' ? toJson(report, 2) : formatReport(report));
  return report.ok;
}

export function addDoctorCommand(program: Command, signal: AbortSignal): void {
  program
    .command('doctor')
    .description(
      "check this machine's set-up: test each device against the CPU on a tiny model, and report what is missing",
    )
    .addOption(
      choice('--device <name>', 'test only the CPU and this device, and fail if it does not work', [
        'auto',
        ...DEVICES,
      ]),
    )
    .option(
      '--gpus <ids>',
      'NVIDIA GPUs to test, such as 0,2 or all (default: the idle GPUs, or else the one with the most free memory)',
      parserOf(GPUS),
    )
    .addOption(choice('--format <format>', 'output format', ['table', 'json']))
    .option('--verbose', "print the scorer process's log")
    .action(async (flags: DoctorFlags) => {
      if (!(await printSetUp(flags, signal))) process.exitCode = 1;
    });
}
