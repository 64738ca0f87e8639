/** What runs on a compute node. */
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inputError, InputError, messageOf } from '../../base/errors';
import { runOf } from '../../checkpoints/runFolder';
import { namesIn } from '../../files/read';
import { PARTIAL_SUFFIX } from '../../files/write';
import { KEEP_NOW_FILE, KEPT_STAGE_PREFIX, type JobPart } from '../../protocol/jobs';
import { DEVICE_LABELS, resultKeyOf } from '../../results/result';
import { progressLine } from '../labels';
import { CheckpointError, runJob, type Reporter, type ScorerStart } from '../runJob';
import { requeueThisTask } from './commands';
import { REFERENCE_TASK, requestOf, type JobFolder, type Order, type TaskReport } from './jobFolder';
import { checkpointTasksOf, tasksOf } from './jobList';
import { TIME_WARNING } from './script';

const REPORT_EVERY_MS = 5000;
/** After the warning, how long a stage is given to end. */
const GRACE_MS = (TIME_WARNING.secondsBefore - 30) * 1000;

function partOf(folder: JobFolder, task: string, { plan }: Order): JobPart {
  const { inputs, sharesReference } = plan;
  const resumeFolder = folder.workOf(task);
  if (task === REFERENCE_TASK) return { step: 'reference', sharedFolder: resumeFolder, resumeFolder, inputs };
  const checkpoint = plan.checkpoints[Number(task)].path;
  const reference = folder.reportOf(REFERENCE_TASK);
  const setup = reference?.state === 'done' ? reference.setup : null;
  if (sharesReference && setup === null)
    throw inputError(folder.path, 'the task that runs the reference model has not finished', 'Retry the job');
  const sharedFolder = sharesReference ? folder.workOf(REFERENCE_TASK) : resumeFolder;
  return { step: 'checkpoint', sharedFolder, resumeFolder, inputs, setup, checkpoint };
}

/**
 * Near the time limit, the scorer saves its hidden states and the task requeues itself. It does so only if it has made
 * progress, or a stage that never fits the limit would be requeued for ever. Returns a function that stops this.
 */
function requeueBeforeTimeLimit(work: string, note: (message: string) => void): () => void {
  const kept = (): string =>
    namesIn(work)
      .filter((name) => name !== KEEP_NOW_FILE && !name.endsWith(PARTIAL_SUFFIX))
      .join();
  const atStart = kept();
  let timer: NodeJS.Timeout | undefined;
  process.on(`SIG${TIME_WARNING.signal}`, () => {
    const [atWarning, deadline] = [kept(), performance.now() + GRACE_MS];
    writeFileSync(join(work, KEEP_NOW_FILE), '');
    timer ??= setInterval(() => {
      if (kept() === (performance.now() < deadline ? atWarning : atStart)) return;
      clearInterval(timer);
      note('The time limit is near, so this task is being requeued and will resume from this point.');
      requeueThisTask().catch((error) => note(messageOf(error)));
    }, 250);
  });
  return () => clearInterval(timer);
}

/** `terminal` writes the task's log. Progress and warnings also go into its report, which the login node reads. */
async function scoreTask(
  folder: JobFolder,
  task: string,
  order: Order,
  scorer: ScorerStart,
  terminal: Reporter,
): Promise<TaskReport> {
  const warnings: string[] = [];
  let reportedAt = -Infinity;
  const request = { ...requestOf(order), part: partOf(folder, task, order) };
  const { results, plan, device, isSaved } = await runJob(request, scorer, {
    ...terminal,
    warn(message) {
      warnings.push(message);
      terminal.warn(message);
    },
    progress(progress, name) {
      terminal.progress(progress, name);
      if (performance.now() - reportedAt < REPORT_EVERY_MS) return;
      reportedAt = performance.now();
      folder.report(task, { state: 'running', activity: `${DEVICE_LABELS[name]} · ${progressLine(progress)}` });
    },
  });
  if (!isSaved)
    throw inputError(
      runOf(order.plan.checkpoints[0].path),
      'the result could not be saved',
      'Free some disk space and retry',
    );
  if (device?.name === 'cpu' && request.device === 'auto' && process.env.SLURM_JOB_GPUS)
    warnings.push(`A task was given a GPU but ran on the CPU (${device.reason}).`);
  if (task === REFERENCE_TASK) return { state: 'done', setup: plan?.setup ?? '', warnings };
  return { state: 'done', setup: results[0].setup, result: resultKeyOf(results[0]), warnings };
}

function removeFrom(folder: string, isSpent: (name: string) => boolean): void {
  for (const name of namesIn(folder).filter(isSpent)) rmSync(join(folder, name), { force: true });
}

export async function runTask(folder: JobFolder, task: string, scorer: ScorerStart, terminal: Reporter): Promise<void> {
  const order = folder.readOrder();
  const isDone = (each: string): boolean => folder.reportOf(each)?.state === 'done';
  if (!tasksOf(order).includes(task)) throw inputError(folder.path, `this job has no task ${task}`, 'See its job.sh');
  // It was pre-empted after it had reported its result, but before it could exit.
  if (isDone(task)) return;
  const work = folder.workOf(task);
  mkdirSync(work, { recursive: true });
  removeFrom(work, (name) => name === KEEP_NOW_FILE || name.endsWith(PARTIAL_SUFFIX));
  const stop = requeueBeforeTimeLimit(work, terminal.note);
  try {
    folder.report(task, { state: 'running', activity: 'reading the models and sets' });
    folder.report(task, await scoreTask(folder, task, order, scorer, terminal));
  } catch (error) {
    const failure = error instanceof CheckpointError ? error.failure : undefined;
    folder.report(task, { state: 'failed', message: messageOf(error), badInput: error instanceof InputError, failure });
    throw error;
  } finally {
    stop();
  }
  if (task === REFERENCE_TASK) removeFrom(work, (name) => name.startsWith(KEPT_STAGE_PREFIX));
  else folder.removeWork(checkpointTasksOf(order).every(isDone) ? undefined : task);
}
