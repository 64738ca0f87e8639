/** The only place that runs Slurm's programs. They are started directly, without a shell. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { codeOf, inputError, messageOf } from '../../base/errors';
import { fromEnvironment } from '../../files/folders';

const CONFIG_FILES = ['/etc/slurm/slurm.conf', '/etc/slurm-llnl/slurm.conf', '/run/slurm/conf/slurm.conf'];
const TIMEOUT_MS = 120_000;

/** These variables would filter a listing, make scancel ask, or be inherited from a job that RunLens itself runs in. */
const MISLEADING =
  /^(SQUEUE_|SACCT_|SCANCEL_|SBATCH_(ARRAY_INX|WAIT)|SLURM_(?!CONF|JWT|CLUSTERS$)|CUDA_VISIBLE_DEVICES$|VSCODE_)/;
/** These variables would override the script's #SBATCH lines. */
const VARIABLE_OF_OPTION: Record<string, string> = {
  partition: 'SBATCH_PARTITION',
  account: 'SBATCH_ACCOUNT',
  gres: 'SBATCH_GRES',
  mem: 'SBATCH_MEM_PER_NODE',
  time: 'SBATCH_TIMELIMIT',
};

/** Slurm's programs may be installed with no cluster configured, which does not count as having Slurm. */
export function hasSlurm(): boolean {
  const folder = (process.env.PATH ?? '').split(delimiter).find((each) => each && existsSync(join(each, 'sbatch')));
  if (folder !== '/usr/bin' && folder !== '/bin') return folder !== undefined;
  return (
    Boolean(fromEnvironment('SLURM_CONF') ?? fromEnvironment('SLURM_CONF_SERVER')) || CONFIG_FILES.some(existsSync)
  );
}

async function run(program: string, args: string[], nextStep: string, unset: string[] = []): Promise<string> {
  const kept = Object.entries(process.env).filter(([name]) => !MISLEADING.test(name) && !unset.includes(name));
  const env = {
    ...Object.fromEntries(kept),
    ...(program === 'squeue' && { SLURM_TIME_FORMAT: '%s' }),
    // Jobs must be looked for on the cluster that sbatch sends them to.
    SLURM_CLUSTERS: fromEnvironment('SBATCH_CLUSTERS') ?? fromEnvironment('SLURM_CLUSTERS'),
  };
  try {
    return (await promisify(execFile)(program, args, { env, timeout: TIMEOUT_MS, maxBuffer: 2 ** 28 })).stdout;
  } catch (error) {
    if (codeOf(error) === 'ENOENT')
      throw inputError(program, 'this command is not on the PATH', "Run this on one of the cluster's login nodes");
    const { stderr = '', killed } = error as { stderr?: string; killed?: boolean };
    const said = stderr
      .trim()
      .split('\n')
      .map((line) => line.replace(/^\w+: (error: |fatal: )?/, '').replace(/\.$/, ''));
    throw inputError(program, killed ? 'this command timed out' : said.join('; ') || messageOf(error), nextStep);
  }
}

const ask = (program: string, args: string[]): Promise<string> =>
  run(program, args, 'Try again when Slurm is responding');
const ownJobs = (): string => `--user=${process.getuid?.()}`;

export interface Cluster {
  name: string;
  hasGpus: boolean;
  /** 0 where arrays are switched off. */
  mostArrayTasks: number;
}

export function clusterIn(config: string): Cluster {
  const limits = [/^MaxArraySize\s*= (\d+)/m, /^SchedulerParameters\s*=.*\bmax_array_tasks=(\d+)/im];
  const [size = 1001, tasks = size] = limits.map((limit) => limit.exec(config)?.[1]);
  return {
    name: /^ClusterName\s*= (\S+)/m.exec(config)?.[1] ?? '',
    hasGpus: /^GresTypes\s*=.*\bgpu\b/m.test(config),
    mostArrayTasks: Math.min(+size, +tasks),
  };
}

export async function describeCluster(): Promise<Cluster> {
  return clusterIn(await ask('scontrol', ['show', 'config']));
}

/** Returns the job's id. `inScript` names the options that the script sets. */
export async function sbatch(args: string[], inScript: string[]): Promise<string> {
  const unset = inScript.flatMap((option) => VARIABLE_OF_OPTION[option] ?? []);
  const printed = await run('sbatch', ['--parsable', ...args], 'Check the Slurm settings', unset);
  // Sites wrap sbatch in scripts that print more.
  const id = [...printed.matchAll(/^(\d+)(?:;\S*)?$/gm)].at(-1)?.[1];
  if (id) return id;
  throw inputError(
    'sbatch',
    `it printed "${printed.trim()}" instead of a job id`,
    'Check with squeue whether a job was submitted',
  );
}

export interface QueueRow {
  /** Such as PENDING or TIMEOUT. */
  state: string;
  reason: string;
  node: string;
  /** In ms since 1970. NaN where Slurm has none. */
  endsAt: number;
}

/** By job id, as in 12 or 13_0. The tasks of an array that was cancelled while they waited share the array's own id. */
export function queueIn(listing: string): Map<string, QueueRow> {
  const rows = [...listing.matchAll(/^ *(\d+(?:_\d+)?)\|(\w+)\|([^|\n]*)\|([^|\n]*)\|(.*)$/gm)];
  return new Map(
    rows.map(([, id, state, end, node, reason]) => [id, { state, node, reason, endsAt: parseInt(end) * 1000 }]),
  );
}

/** Jobs are listed by name, since squeue fails for an id that it has forgotten, and ids are reused. */
export async function squeue(names: string[]): Promise<Map<string, QueueRow>> {
  const which = [ownJobs(), `--name=${names.join(',')}`, '--states=all', '--all', '--array'];
  return queueIn(await ask('squeue', [...which, '--noheader', '--format=%i|%T|%e|%N|%r']));
}

/** The states of jobs that squeue has forgotten. None where accounting is off. */
export async function sacct(ids: string[], names: string[]): Promise<Map<string, string>> {
  const args = [
    `--jobs=${ids.join(',')}`,
    '--allocations',
    '--noheader',
    '--parsable2',
    '--format=JobID,State,JobName',
  ];
  const rows = [...(await ask('sacct', args).catch(() => '')).matchAll(/^(\d+)(_\d+|_\[.*\])?\|(\w+).*\|(.*)$/gm)];
  return new Map(
    rows
      .filter((row) => names.includes(row[4]))
      .map(([, job, task = '', state]) => [task.includes('[') ? job : job + task, state]),
  );
}

export async function scancel(name: string): Promise<void> {
  await ask('scancel', [ownJobs(), `--name=${name}`]);
}

/** Called inside a task. SLURM_JOB_ID cannot be used, since for one task of each array it is the id of the whole array. */
export async function requeueThisTask(): Promise<void> {
  const { SLURM_ARRAY_JOB_ID: array, SLURM_ARRAY_TASK_ID: task, SLURM_JOB_ID: job = '' } = process.env;
  await ask('scontrol', ['requeue', array ? `${array}_${task}` : job]);
}
