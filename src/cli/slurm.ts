import type { Command } from 'commander';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { JobFolder, REFERENCE_TASK } from '../cluster/jobFolder';
import { runTask } from '../cluster/runTask';
import { warningsOfLocalDisks } from '../cluster/sharedDisks';
import type { Programs } from '../cluster/shell';
import { describeCluster } from '../cluster/slurmCommands';
import { findSlurmJob, folderOf, listSlurmJobs, removeSlurmJob, titleOf, type SlurmJob } from '../cluster/slurmJobs';
import { LOOK_EVERY_MS, SlurmMonitor } from '../cluster/slurmMonitor';
import { scriptOf } from '../cluster/slurmScript';
import { checkedSlurmSettings, DEFAULT_SLURM_SETTINGS, type SlurmSettings } from '../cluster/slurmSettings';
import { cancelSlurmJob, currentStatus, planSlurmJob, startSlurmJob, submitMissing } from '../cluster/submit';
import { logTail, statusLabel, summaryOf, type JobStatus } from '../cluster/taskStatus';
import { realPathOf } from '../files/read';
import { inputError } from '../protocol/errors';
import { toJson } from '../protocol/json';
import { countOf } from '../protocol/labels';
import type { CheckpointResult } from '../protocol/results';
import type { KlJob } from '../protocol/scorer';
import { runOf } from '../runs/run';
import { findResult } from '../runs/savedResults';
import { note, printResult, warn } from './messages';
import { choice, collect, wholeNumber } from './options';
import { runInTerminal, type ScorerFlags } from './scoring';
import { printable } from './text';

const PROGRAMS: Programs = { node: process.execPath, cli: join(__dirname, 'cli.js') };
/** How long a result that a task has reported may take to show on this machine's side of NFS. */
const MOST_LOOKS_FOR_A_RESULT = 60;

type SettingFlags = { [Key in keyof SlurmSettings as `slurm${Capitalize<Key>}`]?: SlurmSettings[Key] };

export interface SlurmFlags extends SettingFlags {
  slurm?: boolean;
  detach?: boolean;
  dryRun?: boolean;
}

function addSettingFlags(command: Command): Command {
  return command
    .option('--slurm-partition <name>', "default: the cluster's")
    .option('--slurm-account <name>', 'default: yours')
    .option('--slurm-gpus <gpu>', 'for each task, such as 1 or a100:1 (default: 1, or 0 with --device cpu or no GPUs)')
    .option('--slurm-cpus <n>', 'for each task', wholeNumber(0))
    .option('--slurm-memory <size>', 'host memory for each task, such as 32GB')
    .option('--slurm-time <limit>', 'for each task, such as 30 (minutes) or 2:00:00')
    .option('--slurm-concurrency <n>', 'the most checkpoints scored at once', wholeNumber(0))
    .option('--slurm-setup <line>', 'a shell line to run first, or an #SBATCH line; repeatable', collect);
}

export function addSlurmFlags(command: Command): void {
  addSettingFlags(
    command
      .optionsGroup('Slurm:')
      .option('--slurm', 'score as a job array, and wait for it')
      .option('--detach', "submit, print the job's name, and do not wait")
      .option('--dry-run', 'print the batch script, and submit nothing'),
  );
}

function givenSettings(flags: SettingFlags): Partial<SlurmSettings> {
  const given = Object.keys(DEFAULT_SLURM_SETTINGS).map((key): [string, unknown] => [
    key,
    flags[`slurm${key[0].toUpperCase()}${key.slice(1)}` as keyof SettingFlags],
  ]);
  return Object.fromEntries(given.filter(([, value]) => value !== undefined));
}

function settingsOf(flags: SettingFlags, earlier?: SlurmSettings): SlurmSettings {
  return checkedSlurmSettings({ ...earlier, ...givenSettings(flags) }, (key) => `--slurm-${key}`);
}

export function requireFittingFlags(flags: SlurmFlags & ScorerFlags & { watch?: boolean; preview?: unknown }): void {
  const named = (candidates: object): string | undefined => Object.entries(candidates).find(([, on]) => on)?.[0];
  const { watch, preview, gpus, scorers, detach, dryRun } = flags;
  const [setting] = Object.keys(givenSettings(flags));
  const misfit = named(
    flags.slurm ? { watch, preview, gpus, scorers } : { detach, 'dry-run': dryRun, [`slurm-${setting}`]: setting },
  );
  if (misfit && flags.slurm) throw inputError(`--${misfit}`, 'it does not go with --slurm', 'Leave one of them out');
  if (misfit) throw inputError(`--${misfit}`, 'it is for jobs on Slurm', 'Add --slurm');
  settingsOf(flags);
}

/** Tasks that failed alike get one tail between them. */
function failureLines({ tasks }: JobStatus): string[] {
  const failed = tasks.filter(({ state }) => state === 'failed');
  return failed.flatMap((task, index) => [
    `${task.label} ${statusLabel(task)}${task.log ? ` (${task.log})` : ''}`,
    ...(failed.findIndex(({ detail }) => detail === task.detail) === index ? logTail(task) : []).map(
      (line) => `  | ${line}`,
    ),
  ]);
}

async function waitFor({ name }: SlurmJob, signal: AbortSignal): Promise<JobStatus> {
  const monitor = new SlurmMonitor();
  let said = '';
  for (;;) {
    // Read again each time, since the editor may retry it meanwhile.
    const job = findSlurmJob(name);
    if (!job) throw new Error(`${name} was removed from the list of Slurm jobs`);
    const [status] = await monitor.look([job]);
    const summary = monitor.problem ?? summaryOf(status);
    if (summary !== said) note((said = summary));
    if (!status.isActive) return status;
    await sleep(LOOK_EVERY_MS, undefined, { signal }).catch(() => {
      throw new Error(`stopped waiting, but the job goes on. To end it: runlens slurm cancel ${name}`);
    });
  }
}

async function resultsOf(
  status: JobStatus,
  signal: AbortSignal,
  warned = new Set<string>(),
): Promise<CheckpointResult[]> {
  const { job, tasks, missing } = status;
  const done = tasks.flatMap(({ report }) => (report?.state === 'done' ? [report] : []));
  const warnOf = (sources: { warnings: string[] }[]): void => {
    for (const message of sources.flatMap(({ warnings }) => warnings)) {
      if (!warned.has(message)) warn(message);
      warned.add(message);
    }
  };
  warnOf(done);
  for (const { label, state } of tasks)
    if (state === 'deleted') warn(`${label} was deleted before it could be scored, and is left out.`);
  if (missing.length > 0) {
    failureLines(status).forEach(note);
    const left = missing.filter(({ task }) => task !== REFERENCE_TASK).length;
    const isBadInput = missing.some(({ report }) => report?.state === 'failed' && report.badInput);
    const cause = `${countOf(left, 'checkpoint')} not scored`;
    if (isBadInput) throw inputError(job.name, cause, 'Mend the above and run kl again; what is scored stays');
    throw new Error(`${cause}. To run only what is missing: runlens slurm retry ${job.name}`);
  }
  folderOf(job).removeWork();
  const keys = done.flatMap(({ result }) => result ?? []);
  if (keys.length === 0) throw inputError(job.run, 'all its checkpoints were deleted', 'Score those that it keeps');
  for (let looks = 0; looks < MOST_LOOKS_FOR_A_RESULT; looks++) {
    const results = keys.flatMap((key) => findResult(key) ?? []);
    warnOf(results);
    if (results.length === keys.length) return results;
    await sleep(LOOK_EVERY_MS, undefined, { signal });
  }
  throw new Error(`the tasks of ${job.name} saved results that cannot be read from this machine`);
}

/** Undefined where the flags say not to wait. */
export async function scoreOnSlurm(
  kl: KlJob,
  flags: SlurmFlags & ScorerFlags,
  signal: AbortSignal,
): Promise<CheckpointResult[] | undefined> {
  const warned = new Set<string>();
  const log = (text: string): void => void (flags.verbose && process.stderr.write(text));
  const options = { programs: PROGRAMS, signal, log, warn: (message: string) => void warned.add(message) };
  const planned = await planSlurmJob(kl, { device: flags.device }, settingsOf(flags), options);
  if (flags.dryRun) {
    [...warned, ...warningsOfLocalDisks(planned, PROGRAMS)].forEach(warn);
    return void printResult(scriptOf(planned, PROGRAMS).trimEnd());
  }
  const { job, submitted } = await startSlurmJob(planned, PROGRAMS);
  [...warned, ...warningsOfLocalDisks(job, PROGRAMS)].forEach(warn);
  note(submittedLabel(job, submitted));
  if (flags.detach) return void printResult(job.name);
  return resultsOf(await waitFor(job, signal), signal, warned);
}

function submittedLabel({ name, folder }: SlurmJob, submitted: number): string {
  if (submitted === 0) return `Nothing was submitted: every checkpoint of ${name} is scored or under way.`;
  return `Submitted ${countOf(submitted, 'checkpoint')} as ${name}. Its script and logs are in ${folder}`;
}

/** By name, or all of a run's. With nothing typed, all on this cluster. */
async function jobsMeantBy(typed: string | undefined): Promise<SlurmJob[]> {
  const all = listSlurmJobs();
  const named = all.filter(({ name }) => name === typed);
  if (named.length > 0) return named;
  const run = typed && realPathOf(runOf(resolve(typed)));
  const jobs = all.filter((job) => !run || realPathOf(job.run) === run);
  const cluster = jobs.length > 0 && (await describeCluster()).name;
  const here = jobs.filter((job) => job.cluster === cluster);
  if (typed === undefined || here.length > 0) return here;
  throw inputError(typed, 'you have no Slurm job by this name or for this run', 'List them with runlens slurm status');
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
    return printResult(toJson({ jobs: described }, 2));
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
  if (!flags.detach) await resultsOf(await waitFor(job, signal), signal);
}

export function addSlurmCommand(program: Command, signal: AbortSignal): void {
  const slurm = program.command('slurm').description('follow, cancel or retry what kl --slurm or the editor submitted');
  const JOB = "a job's name, or a run";
  slurm
    .command('status')
    .description("each task's state, with the reason or the log's tail")
    .argument('[job]', `${JOB} (default: all of yours)`)
    .addOption(choice('--format <format>', 'output format', ['table', 'json']))
    .action(statusCommand);
  addSettingFlags(slurm.command('retry'))
    .description('submit again only what is missing; flags replace the settings that the job had')
    .argument('<job>', `${JOB} for its latest job`)
    .option('--detach', 'do not wait')
    .action((typed: string, flags: SlurmFlags) => retryCommand(typed, flags, signal));
  slurm
    .command('cancel')
    .description('end its tasks; what is scored stays')
    .argument('<job>', JOB)
    .action(async (typed: string) => {
      for (const job of await jobsMeantBy(typed)) await cancelSlurmJob(job);
    });
  slurm
    .command('remove')
    .description("cancel it and delete its script, logs and the reference's states; its results stay")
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
      runTask(
        new JobFolder(folder),
        task,
        (job, placement, onEvent) => runInTerminal(job, placement, signal, onEvent),
        note,
      ),
    );
}
