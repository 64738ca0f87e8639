import { join } from 'node:path';
import { SEARCH_VARIABLE } from '../../cuda/findLibraries';
import { argumentsOf, shellWord, type Programs } from '../commandLine';
import { requestOf } from './jobFolder';
import { checkpointTasksOf, cudaFoldersOf, folderOf, taskLabel, type SlurmJob } from './jobList';
import { resourceOptions } from './settings';

/** Slurm may send it up to a minute earlier. USR1 would start Node's debugger. */
export const TIME_WARNING = { signal: 'USR2', secondsBefore: 90 } as const;

/** With a backslash in the path, Slurm fills in no job id, so the script opens its log itself. */
const slurmCanOpenLog = (job: SlurmJob): boolean => !job.folder.includes('\\');

export function logOf(job: SlurmJob, slurmId: string): string {
  return join(folderOf(job).logs, `${slurmId}.log`);
}

export function logPattern(job: SlurmJob, isArray: boolean): string {
  if (!slurmCanOpenLog(job)) return '/dev/null';
  return join(folderOf(job).logs.replaceAll('%', '%%'), isArray ? '%A_%a.log' : '%j.log');
}

function explanation(job: SlurmJob): string[] {
  const { concurrency } = job.settings;
  const array = `job array with one task per unscored checkpoint${concurrency ? `, ${concurrency} at a time` : ''}.`;
  return [
    ...(job.plan.sharesReference
      ? ['RunLens submits this script as one job that runs the reference, and then as a dependent', array]
      : ['RunLens submits this script as a', array]),
    'Its arguments are the tasks:',
    ...checkpointTasksOf(job).map((task) => `  ${task}: ${shellWord(taskLabel(job, task))}`),
    'Together, the tasks are equivalent to this command:',
    `  ${['runlens', ...argumentsOf(requestOf(job))].map(shellWord).join(' ')}`,
  ];
}

/** One script serves all of a job's tasks. */
export function scriptOf(job: SlurmJob, { node, cli }: Programs): string {
  const { setup } = job.settings;
  const directives = setup.filter((line) => /^\s*#SBATCH\s/.test(line));
  const commands = setup.filter((line) => !directives.includes(line));
  const options = [
    `job-name=${job.name}`,
    'nodes=1',
    'ntasks=1',
    ...Object.entries(resourceOptions(job.settings, job.wantsGpu)).map((option) => option.join('=')),
    'requeue',
    'open-mode=append',
    `signal=B:${TIME_WARNING.signal}@${TIME_WARNING.secondsBefore}`,
  ];
  const cuda = cudaFoldersOf(job).join(':');
  const slurmId = '${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}';
  const lines = [
    '#!/bin/bash',
    ...options.map((option) => `#SBATCH --${option}`),
    ...directives.map((line) => line.trim()),
    '',
    ...explanation(job).map((line) => `# ${line}`),
    '',
    'set -e',
    `trap '' ${TIME_WARNING.signal}`,
    ...(slurmCanOpenLog(job) ? [] : [`exec >>${shellWord(folderOf(job).logs)}/"${slurmId}.log" 2>&1`]),
    'runlens_tasks=("$@")',
    'runlens_task=${runlens_tasks[${SLURM_ARRAY_TASK_ID:-0}]}',
    '',
    ...(cuda ? [`export ${SEARCH_VARIABLE}=${shellWord(cuda)}`, ''] : []),
    ...(commands.length > 0 ? ['# Your set-up lines', ...commands, ''] : []),
    `runlens_node=${shellWord(node)}`,
    `runlens_cli=${shellWord(cli)}`,
    `runlens_job=${shellWord(job.folder)}`,
    '[ -x "$runlens_node" ] || runlens_node=$(command -v node || echo "$runlens_node")',
    'for runlens_path in "$runlens_node" "$runlens_cli" "$runlens_job"; do',
    '  [ -e "$runlens_path" ] && continue',
    '  echo "$runlens_path was not found on $HOSTNAME. It must be on a shared disk; if it was updated after submission, retry the job." >&2',
    '  exit 2',
    'done',
    'ELECTRON_RUN_AS_NODE=1 exec "$runlens_node" "$runlens_cli" slurm task "$runlens_job" "$runlens_task"',
  ];
  return `${lines.join('\n')}\n`;
}
