/** `runlens slurm` and its subcommands. */
import type { Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { jsonPieces } from '../../base/json';
import { runOf } from '../../checkpoints/runFolder';
import { realPathOf, statOf } from '../../files/read';
import { describeCluster } from '../../jobs/slurm/commands';
import { JobFolder } from '../../jobs/slurm/jobFolder';
import { listSlurmJobs, removeSlurmJob, titleOf, type SlurmJob } from '../../jobs/slurm/jobList';
import { SlurmMonitor } from '../../jobs/slurm/monitor';
import { runTask } from '../../jobs/slurm/runTask';
import { cancelSlurmJob, currentStatus, submitMissing } from '../../jobs/slurm/submit';
import { statusLabel, summaryOf } from '../../jobs/slurm/taskStatus';
import { choice } from '../flags/parsers';
import { addSettingFlags, settingsOf, type SlurmFlags } from '../flags/slurm';
import { note, printLongResult, printResult } from '../output/terminal';
import { printable } from '../output/text';
import { SCORER, terminalReporter } from '../reporter';
import { requireNoFailure } from '../scoring';
import { failureLines, outcomeOf, PROGRAMS, submittedLabel, waitFor } from '../slurmScoring';

/** A mistyped job name must not be taken for a folder inside the current run. */
function runAt(path: string): string {
  return realPathOf(statOf(path) ? runOf(path) : path);
}

/** Finds a job by its name, or all jobs of a run. With no argument it lists all jobs on this cluster. */
async function jobsMeantBy(typed: string | undefined): Promise<SlurmJob[]> {
  const all = listSlurmJobs();
  const named = all.filter(({ name }) => name === typed);
  if (named.length > 0) return named;
  const run = typed && runAt(resolve(typed));
  const jobs = all.filter((job) => typed === undefined || realPathOf(job.run) === run);
  const cluster = jobs.length > 0 && (await describeCluster()).name;
  const here = jobs.filter((job) => job.cluster === cluster);
  if (typed === undefined || here.length > 0) return here;
  const cause = 'you have no Slurm job with this name or for this run';
  throw inputError(typed || '""', cause, 'List them with runlens slurm status');
}

async function statusCommand(typed: string | undefined, { format }: { format: string }): Promise<void> {
  const jobs = await jobsMeantBy(typed);
  const statuses = jobs.length === 1 ? [await currentStatus(jobs[0])] : await new SlurmMonitor().lookNow(jobs);
  if (format === 'json') {
    const described = statuses.map(({ job: { name, run, folder }, tasks, isActive }) => ({
      name,
      run,
      folder,
      active: isActive,
      tasks: tasks.map(({ label, state, detail, slurmId, log }) => ({ name: label, state, detail, slurmId, log })),
    }));
    return printLongResult(jsonPieces({ jobs: described }, 2));
  }
  if (jobs.length === 0) note('You have no Slurm jobs.');
  for (const status of statuses) {
    const { job, tasks } = status;
    const others = tasks.filter(({ state }) => state !== 'failed').map((task) => `${task.label} ${statusLabel(task)}`);
    const lines = [...others, ...failureLines(status)].map((line) => `  ${line}`);
    printResult([`${job.name}: ${titleOf(job)} in ${job.run}`, summaryOf(status), ...lines].map(printable).join('\n'));
  }
}

async function retryCommand(typed: string, flags: SlurmFlags, signal: AbortSignal): Promise<void> {
  const [latest] = await jobsMeantBy(typed);
  const job = { ...latest, settings: settingsOf(flags, latest.settings) };
  note(submittedLabel(job, await submitMissing(job, PROGRAMS)));
  if (flags.detach) return;
  const { failures, error } = await outcomeOf(await waitFor(job, signal), signal);
  if (error) throw error;
  requireNoFailure(failures);
}

export function addSlurmCommand(program: Command, signal: AbortSignal): void {
  const slurm = program
    .command('slurm')
    .description('check, cancel or retry the Slurm jobs submitted with --slurm or from the editor');
  const JOB = 'a job name or a run folder';
  slurm
    .command('status')
    .description('show the state of each task, with the reason or the end of its log')
    .argument('[job]', `${JOB} (default: all your jobs)`)
    .addOption(choice('--format <format>', 'output format', ['table', 'json']))
    .action(statusCommand);
  addSettingFlags(slurm.command('retry'))
    .description("resubmit the checkpoints that have no result yet; any flags override the job's Slurm settings")
    .argument('<job>', 'a job name, or a run folder to retry its latest job')
    .option('--detach', 'submit the job and exit without waiting for it')
    .action((typed: string, flags: SlurmFlags) => retryCommand(typed, flags, signal));
  slurm
    .command('cancel')
    .description("cancel a job's tasks; results that are already saved are kept")
    .argument('<job>', JOB)
    .action(async (typed: string) => {
      for (const job of await jobsMeantBy(typed)) await cancelSlurmJob(job);
    });
  slurm
    .command('remove')
    .description('cancel a job and delete its script, logs and cached reference states; its results are kept')
    .argument('<job>', JOB)
    .action(async (typed: string) => {
      for (const job of await jobsMeantBy(typed)) {
        await cancelSlurmJob(job);
        removeSlurmJob(job);
      }
    });
  slurm
    .command('task <folder> <task>', { hidden: true })
    .action((folder: string, task: string) =>
      runTask(new JobFolder(folder), task, { script: SCORER, signal }, terminalReporter(false)),
    );
}
