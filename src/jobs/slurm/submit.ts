/** What the CLI and the editor do to Slurm jobs. */
import { accessSync, constants, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inputError, InputError, messageOf } from '../../base/errors';
import { runOf } from '../../checkpoints/runFolder';
import { digest } from '../../files/digest';
import { statOf } from '../../files/read';
import { writeAtomically } from '../../files/write';
import type { JobPlan } from '../../protocol/jobs';
import type { CheckpointFailure } from '../../results/result';
import { storeFolders } from '../../store/files';
import { findResult } from '../../store/results';
import type { Programs } from '../commandLine';
import { reuseOf, type ScoringRequest } from '../request';
import { runJob, type Reporter, type ScorerStart } from '../runJob';
import { rememberRequest } from '../savedSetups';
import { describeCluster, sbatch, scancel } from './commands';
import { REFERENCE_TASK, requestOf } from './jobFolder';
import { findSlurmJob, folderOf, removeSlurmJob, saveSlurmJob, type SlurmJob } from './jobList';
import { SlurmMonitor } from './monitor';
import { logPattern, scriptOf } from './script';
import { resourceOptions, type SlurmSettings } from './settings';
import { isUnderWay, type JobStatus } from './taskStatus';

function canWriteIn(folder: string): boolean {
  if (!statOf(folder)) return canWriteIn(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** Checks all input here, so that a mistake does not wait in the queue first. It submits nothing. */
export async function planSlurmJob(
  request: ScoringRequest,
  settings: SlurmSettings,
  scorer: ScorerStart,
  reporter: Reporter,
): Promise<{ planned: SlurmJob; failures: CheckpointFailure[] }> {
  const { name: cluster, hasGpus } = await describeCluster();
  const { device } = request;
  const part = { step: 'plan', device: device === 'auto' ? undefined : device } as const;
  const { failures, ...outcome } = await runJob({ ...request, part }, scorer, reporter);
  const plan = outcome.plan as JobPlan;
  const [job, placement] = [{ askedAt: new Date().toISOString(), ...request, reuse: reuseOf(request) }, { device }];
  const weights = plan.checkpoints.map(({ path, fingerprint }) => [path, fingerprint]);
  const precision = (job.kind === 'kl' && job.precision) || 'float32';
  const name = `runlens-${digest(cluster, process.getuid?.(), plan.inputs, weights, placement, precision).slice(0, 8)}`;
  const run = runOf(plan.checkpoints[0].path);
  const stores = storeFolders(run).map((store) => join(store, 'slurm', name));
  const folder = stores.find(canWriteIn) ?? stores[0];
  const wantsGpu = device === 'auto' ? hasGpus : device !== 'cpu';
  const planned = {
    name,
    cluster,
    wantsGpu,
    run,
    folder,
    job,
    placement,
    plan,
    settings,
    submittedAt: '',
    attempts: {},
  };
  return { planned, failures };
}

export async function currentStatus(job: SlurmJob): Promise<JobStatus> {
  const { name } = await describeCluster();
  if (name !== job.cluster)
    throw inputError(
      job.name,
      `this job belongs to the cluster ${job.cluster}, but you are on ${name}`,
      'Log in to that cluster',
    );
  return (await new SlurmMonitor().lookNow([job]))[0];
}

/** Arrays count from 0 and are cut to the cluster's limit; the script's arguments say which task an index is. */
async function submitTasks(job: SlurmJob, tasks: string[], referenceId: string | undefined): Promise<void> {
  const { mostArrayTasks } = await describeCluster();
  const { concurrency } = job.settings;
  const inScript = Object.keys(resourceOptions(job.settings, job.wantsGpu));
  const submit = async (group: string[], isArray: boolean, after: string[]): Promise<string> => {
    const args = [
      `--job-name=${job.name}`,
      `--chdir=${job.run}`,
      `--output=${logPattern(job, isArray)}`,
      `--error=${logPattern(job, isArray)}`,
      ...(isArray ? [`--array=0-${group.length - 1}${concurrency ? `%${concurrency}` : ''}`] : []),
      // Without the second flag, the task would wait for ever on a reference that failed.
      ...(after.length > 0 ? [`--dependency=${after.join(',')}`, '--kill-on-invalid-dep=yes'] : []),
    ];
    const id = await sbatch([...args, folderOf(job).script, ...group], inScript);
    group.forEach((task, index) => (job.attempts[task] = isArray ? `${id}_${index}` : id));
    job.submittedAt = new Date().toISOString();
    saveSlurmJob(job);
    return id;
  };

  const reference = tasks.includes(REFERENCE_TASK) ? await submit([REFERENCE_TASK], false, []) : referenceId;
  const waiting = tasks.filter((task) => task !== REFERENCE_TASK);
  const ids: string[] = [];
  while (waiting.length > 0) {
    // Slurm limits concurrency per array, so several arrays are run one after another.
    const turn = concurrency ? ids.at(mostArrayTasks > 0 ? -1 : -concurrency) : undefined;
    const after = [...(reference ? [`afterok:${reference}`] : []), ...(turn ? [`afterany:${turn}`] : [])];
    ids.push(await submit(waiting.splice(0, mostArrayTasks || 1), mostArrayTasks > 0, after));
  }
}

/** Submits the tasks that are neither done nor under way, and returns how many checkpoints that is. */
export async function submitMissing(job: SlurmJob, programs: Programs): Promise<number> {
  const folder = folderOf(job);
  const { tasks, missing } = await currentStatus(job);
  const reference = tasks.find(({ task }) => task === REFERENCE_TASK);
  const names = missing.map(({ task }) => task);
  const checkpoints = names.filter((task) => task !== REFERENCE_TASK).length;
  if (checkpoints === 0) return 0;
  // The reference's states were deleted when the job seemed finished, so it must run again.
  if (reference?.state === 'done' && !statOf(folder.workOf(REFERENCE_TASK))) names.unshift(REFERENCE_TASK);
  // Tasks that depend on the reference's earlier attempt would never start, so they are cancelled.
  if (reference?.slurmId && missing.includes(reference)) await scancel(job.name);
  mkdirSync(folder.logs, { recursive: true });
  folder.writeOrder({ job: job.job, placement: job.placement, plan: job.plan });
  writeAtomically(folder.script, scriptOf(job, programs));
  for (const task of names) folder.report(task, undefined);
  const before = job.submittedAt;
  try {
    await submitTasks(job, names, reference && isUnderWay(reference) ? reference.slurmId : undefined);
  } catch (error) {
    if (job.submittedAt === before) throw error;
    throw new InputError(`${messageOf(error)} Part of ${job.name} was submitted; retry the job to submit the rest.`);
  }
  return checkpoints;
}

/** If the same job was submitted before, its finished and running tasks are not submitted again. */
export async function startSlurmJob(
  planned: SlurmJob,
  programs: Programs,
): Promise<{ job: SlurmJob; submitted: number }> {
  let earlier = findSlurmJob(planned.name);
  if (earlier && !planned.job.reuse && !(await currentStatus(earlier)).isActive) earlier = void removeSlurmJob(earlier);
  const job = { ...planned, attempts: earlier?.attempts ?? {}, submittedAt: earlier?.submittedAt ?? '' };
  const folder = folderOf(job);
  if (!earlier) removeSlurmJob(job);
  for (const [index, { saved }] of job.plan.checkpoints.entries()) {
    const report = folder.reportOf(String(index));
    if (saved) rememberRequest(requestOf(job), saved);
    if (report?.state === 'done' && report.result && findResult({ ...report.result, kind: job.job.kind })) continue;
    if (saved) folder.report(String(index), { state: 'done', setup: saved.setup, result: saved, warnings: [] });
    else if (report?.state === 'done') {
      folder.report(String(index), undefined);
      delete job.attempts[index];
    }
  }
  try {
    const submitted = await submitMissing(job, programs);
    job.submittedAt ||= new Date().toISOString();
    saveSlurmJob(job);
    return { job, submitted };
  } catch (error) {
    if (!job.submittedAt) removeSlurmJob(job);
    throw error;
  }
}

/** Finished results stay, and a retry runs the rest. */
export async function cancelSlurmJob(job: SlurmJob): Promise<void> {
  const { tasks } = await currentStatus(job);
  await scancel(job.name);
  if (statOf(job.folder))
    folderOf(job).noteEndings(tasks.filter(isUnderWay).map(({ slurmId = '' }) => [slurmId, 'CANCELLED']));
}
