/** Joins what Slurm says of a job with what its tasks have written. Only a task's own report makes it done. */
import { stepInName } from '../../checkpoints/layout';
import { isGone } from '../../checkpoints/runFolder';
import { readBytes, statOf } from '../../files/read';
import type { CheckpointFailure } from '../../results/result';
import type { QueueRow } from './commands';
import { REFERENCE_TASK, type TaskReport } from './jobFolder';
import { folderOf, taskLabel, tasksOf, type SlurmJob } from './jobList';
import { logOf } from './script';

/** NFS may hide a new file from other machines for a minute. */
const FILE_SYSTEM_LAG_MS = 120_000;
const TAIL = { bytes: 4096, lines: 12 };

export const FORGOTTEN = 'FORGOTTEN';

/** The Slurm states that end a job, with what to tell the user. In any other state the job may still run. */
const ENDINGS: Record<string, string> = {
  BOOT_FAIL: 'its node did not start',
  CANCELLED: 'it was cancelled',
  COMPLETED: 'it ended without a result',
  DEADLINE: 'it missed its deadline',
  FAILED: '',
  NODE_FAIL: 'its node failed',
  OUT_OF_MEMORY: 'it ran out of memory',
  PREEMPTED: 'it was pre-empted',
  REVOKED: 'it was revoked',
  TIMEOUT: 'it reached its time limit',
  [FORGOTTEN]: 'it ended without a result, and Slurm no longer has a record of why',
};

const REASONS: Record<string, string> = {
  Priority: 'waiting behind higher-priority jobs',
  Resources: 'waiting for a free node',
  Dependency: 'waiting for the job that it depends on',
  JobArrayTaskLimit: 'waiting for other tasks of this job to finish',
  BeginTime: 'about to start again',
  PartitionDown: 'the partition is down',
  PartitionTimeLimit: 'its time limit is longer than the partition allows',
};

const STATES = ['done', 'running', 'pending', 'failed', 'cancelled', 'deleted'] as const;
export type TaskState = (typeof STATES)[number];

export interface TaskStatus {
  task: string;
  label: string;
  state: TaskState;
  /** Why it waits, what it is doing, or why it ended. */
  detail: string;
  slurmId?: string;
  log?: string;
  report?: TaskReport;
}

export interface JobStatus {
  job: SlurmJob;
  tasks: TaskStatus[];
  /** Slurm may still run some of it. */
  isActive: boolean;
  /** The tasks that a retry would run. */
  missing: TaskStatus[];
}

/** A row, or the state that a job ended in. Undefined while Slurm has not been asked. */
export type SlurmWord = QueueRow | string | undefined;

export const hasEnded = (state: string): boolean => state in ENDINGS;
export const isUnderWay = ({ state }: TaskStatus): boolean => state === 'pending' || state === 'running';

const isMissing = ({ state }: TaskStatus): boolean => state === 'failed' || state === 'cancelled';

export function stateOf(report: TaskReport | undefined, word: SlurmWord, now = Date.now()): [TaskState, string] {
  if (report?.state === 'done') return ['done', ''];
  if (word === undefined) return ['pending', 'no status from Slurm yet'];
  const { state, reason = '', node = '', endsAt = NaN } = typeof word === 'string' ? { state: word } : word;
  if (state === 'COMPLETED' && now - endsAt < FILE_SYSTEM_LAG_MS)
    return ['running', 'waiting for its result to appear on the shared disk'];
  if (state === 'CANCELLED') return ['cancelled', ''];
  if (hasEnded(state)) {
    if (reason === 'JobLaunchFailure')
      return ['failed', "it could not start; check that the node can write to the run's folder"];
    const knowsBetter = report?.state === 'failed' && ['FAILED', FORGOTTEN].includes(state);
    return ['failed', knowsBetter ? report.message : ENDINGS[state]];
  }
  if (state === 'RUNNING')
    return ['running', `${node} · ${report?.state === 'running' ? report.activity : 'starting'}`];
  if (state === 'COMPLETING') return ['running', `${node} · ending`];
  if (state !== 'PENDING') return ['pending', state.toLowerCase().replaceAll('_', ' ')];
  return ['pending', reason === 'None' ? '' : reason in REASONS ? `${REASONS[reason]} (${reason})` : reason];
}

export function statusOf(job: SlurmJob, wordOn: (slurmId: string) => SlurmWord): JobStatus {
  const folder = folderOf(job);
  const all = tasksOf(job).map((task): TaskStatus => {
    const [slurmId, report] = [job.attempts[task] as string | undefined, folder.reportOf(task)];
    const [state, detail] =
      slurmId || report?.state === 'done'
        ? stateOf(report, slurmId && wordOn(slurmId))
        : (['failed', 'it was not submitted'] as const);
    const status = { task, label: taskLabel(job, task), state, detail, slurmId, report };
    const isLost = task !== REFERENCE_TASK && isMissing(status);
    return {
      ...status,
      ...(slurmId && { log: logOf(job, slurmId) }),
      ...(isLost && isGone(job.plan.checkpoints[Number(task)].path) && { state: 'deleted', detail: '' }),
    };
  });
  const isNeeded = all.some(({ task, state }) => task !== REFERENCE_TASK && state !== 'done' && state !== 'deleted');
  const tasks = all.filter((each) => each.task !== REFERENCE_TASK || isNeeded || each.state === 'done');
  for (const task of tasks) if (task.state === 'failed') task.detail ||= logTail(task).at(-1) ?? '';
  const [first] = tasks;
  // Slurm takes a while to clear away what waits for a job that has ended badly.
  if (first.task === REFERENCE_TASK && isMissing(first))
    for (const task of tasks.slice(1).filter(({ state }) => state === 'pending' || state === 'cancelled'))
      Object.assign(task, { state: 'cancelled', detail: first.state === 'failed' ? 'the reference task failed' : '' });
  const missing = tasks.filter(isMissing);
  return { job, tasks, isActive: tasks.some(isUnderWay), missing };
}

export function statusLabel({ state, detail }: TaskStatus): string {
  return detail ? `${state}: ${detail}` : state;
}

/** Such as "2 of 8 scored · 1 running · 5 pending: waiting its turn (JobArrayTaskLimit)". */
export function summaryOf({ tasks }: JobStatus): string {
  const checkpoints = tasks.filter(({ task }) => task !== REFERENCE_TASK);
  const [done, ...others] = STATES.map((state) => checkpoints.filter((task) => task.state === state));
  const scored = `${done.length} of ${checkpoints.length} scored`;
  const reference = tasks.find(({ task, state }) => task === REFERENCE_TASK && state !== 'done');
  if (reference) return `${scored} · reference ${reference.state === 'failed' ? 'failed' : statusLabel(reference)}`;
  const counts = others
    .filter(({ length }) => length > 0)
    .map((alike) => `${alike.length} ${alike[0].state === 'pending' ? statusLabel(alike[0]) : alike[0].state}`);
  return [scored, ...counts].join(' · ');
}

export function warningsOf({ tasks }: JobStatus): string[] {
  return [...new Set(tasks.flatMap(({ report }) => (report?.state === 'done' ? report.warnings : [])))];
}

/** Undefined unless the task failed by its checkpoint's own fault. */
export function failureIn(
  { plan }: SlurmJob,
  { task, label: name, state, report }: TaskStatus,
): CheckpointFailure | undefined {
  if (report?.state === 'failed' && report.failure) return report.failure;
  if (state !== 'deleted') return undefined;
  const { path } = plan.checkpoints[Number(task)];
  return { name, path, step: stepInName(path), code: 'deleted', reason: `${path} has been deleted.` };
}

export function logTail({ log }: TaskStatus): string[] {
  const size = log === undefined ? 0 : (statOf(log)?.size ?? 0);
  if (!log || size === 0) return [];
  const length = Math.min(size, TAIL.bytes);
  const lines = Buffer.from(readBytes(log, size - length, length))
    .toString()
    .trimEnd()
    .split(/\r?\n/);
  return lines.slice(-TAIL.lines);
}
