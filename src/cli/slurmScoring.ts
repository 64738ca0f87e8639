/** `--slurm`: submitting a job and waiting for its results. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inputError, onceEach } from '../base/errors';
import { countOf } from '../base/format';
import type { Programs } from '../jobs/commandLine';
import type { ScoringRequest } from '../jobs/request';
import type { Outcome } from '../jobs/runJob';
import { REFERENCE_TASK } from '../jobs/slurm/jobFolder';
import { findSlurmJob, folderOf, type SlurmJob } from '../jobs/slurm/jobList';
import { LOOK_EVERY_MS, SlurmMonitor } from '../jobs/slurm/monitor';
import { scriptOf } from '../jobs/slurm/script';
import { warningsOfLocalDisks } from '../jobs/slurm/sharedDisks';
import { planSlurmJob, startSlurmJob } from '../jobs/slurm/submit';
import { failureIn, logTail, statusLabel, summaryOf, warningsOf, type JobStatus } from '../jobs/slurm/taskStatus';
import type { Result } from '../results/kinds';
import { failureLabel } from '../results/result';
import { findResult } from '../store/results';
import type { JobFlags } from './flags/jobOptions';
import { settingsOf, type SlurmFlags } from './flags/slurm';
import { note, printResult, warn } from './output/terminal';
import { SCORER, terminalReporter } from './reporter';

export const PROGRAMS: Programs = { node: process.execPath, cli: join(__dirname, 'cli.js') };
/** How long a result that a task has reported may take to show on this machine's side of NFS. */
const MOST_LOOKS_FOR_A_RESULT = 60;

/** Tasks that failed for the same reason share one log tail. */
export function failureLines({ tasks }: JobStatus): string[] {
  const failed = tasks.filter(({ state }) => state === 'failed');
  return failed.flatMap((task, index) => [
    `${task.label} ${statusLabel(task)}${task.log ? ` (${task.log})` : ''}`,
    ...(failed.findIndex(({ detail }) => detail === task.detail) === index ? logTail(task) : []).map(
      (line) => `  | ${line}`,
    ),
  ]);
}

export async function waitFor({ name }: SlurmJob, signal: AbortSignal): Promise<JobStatus> {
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
      throw new Error(`stopped waiting, but the Slurm job is still active. To cancel it: runlens slurm cancel ${name}`);
    });
  }
}

/** `error` says that tasks are missing for a reason other than their checkpoint's, so that a retry may mend it. */
export type SlurmOutcome = Pick<Outcome, 'results' | 'failures'> & { error?: Error };

async function savedResultsOf({ job, tasks }: JobStatus, signal: AbortSignal): Promise<Result[]> {
  const keys = tasks.flatMap(({ report }) => (report?.state === 'done' && report.result) || []);
  for (let looks = 0; looks < MOST_LOOKS_FOR_A_RESULT; looks++) {
    const results = keys.flatMap((key) => findResult({ ...key, kind: job.job.kind }) ?? []);
    if (results.length === keys.length) return results;
    await sleep(LOOK_EVERY_MS, undefined, { signal });
  }
  throw new Error(`the tasks of ${job.name} saved results that cannot be read from this machine`);
}

/** Collects the results and failures of a job that has ended. */
export async function outcomeOf(
  status: JobStatus,
  signal: AbortSignal,
  warnOnce = onceEach(warn),
): Promise<SlurmOutcome> {
  const { job, tasks, missing } = status;
  const results = await savedResultsOf(status, signal);
  const failures = tasks.flatMap((task) => failureIn(job, task) ?? []);
  [...warningsOf(status), ...results.flatMap(({ warnings }) => warnings), ...failures.map(failureLabel)].forEach(
    warnOnce,
  );
  if (missing.length === 0) folderOf(job).removeWork();
  const lost = missing.filter((task) => !failureIn(job, task));
  if (lost.length === 0) return { results, failures };
  failureLines({ ...status, tasks: lost }).forEach(note);
  const cause = `${countOf(lost.filter(({ task }) => task !== REFERENCE_TASK).length, 'checkpoint')} not scored`;
  const error = lost.some(({ report }) => report?.state === 'failed' && report.badInput)
    ? inputError(
        job.name,
        cause,
        'Fix the errors above and run the command again; results that are already saved are kept',
      )
    : new Error(`${cause}. To resubmit only the unscored checkpoints: runlens slurm retry ${job.name}`);
  return { results, failures, error };
}

/** Returns no results with --detach or --dry-run. */
export async function scoreOnSlurm(
  request: ScoringRequest,
  flags: SlurmFlags & JobFlags,
  signal: AbortSignal,
  accepted: () => void,
): Promise<SlurmOutcome> {
  // Held back, so that a job that Slurm refuses gives only its one error message.
  const warnings: string[] = [];
  const reporter = { ...terminalReporter(flags.verbose), warn: (message: string) => void warnings.push(message) };
  const { planned, failures } = await planSlurmJob(request, settingsOf(flags), { script: SCORER, signal }, reporter);
  const started = flags.dryRun ? undefined : await startSlurmJob(planned, PROGRAMS);
  const warnOnce = onceEach(warn);
  [...warnings, ...warningsOfLocalDisks(planned, PROGRAMS)].forEach(warnOnce);
  accepted();
  if (started) note(submittedLabel(started.job, started.submitted));
  if (!started || flags.detach) {
    printResult(started ? planned.name : scriptOf(planned, PROGRAMS).trimEnd());
    return { results: [], failures };
  }
  const outcome = await outcomeOf(await waitFor(started.job, signal), signal, warnOnce);
  return { ...outcome, failures: [...failures, ...outcome.failures] };
}

export function submittedLabel({ name, folder }: SlurmJob, submitted: number): string {
  if (submitted === 0) return `Nothing was submitted: every checkpoint of ${name} is already scored or in progress.`;
  return `Submitted ${countOf(submitted, 'checkpoint')} as ${name}. Its script and logs are in ${folder}`;
}
