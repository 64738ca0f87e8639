// What needs no Slurm. Where a test names a stand-in program, its output has the form that Slurm 22.05 prints.
import fc from 'fast-check';
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { clusterIn, queueIn } from '../../../src/jobs/slurm/commands';
import { JobFolder } from '../../../src/jobs/slurm/jobFolder';
import { findSlurmJob, saveSlurmJob } from '../../../src/jobs/slurm/jobList';
import { SlurmMonitor } from '../../../src/jobs/slurm/monitor';
import { scriptOf } from '../../../src/jobs/slurm/script';
import { checkedSlurmSettings, DEFAULT_SLURM_SETTINGS } from '../../../src/jobs/slurm/settings';
import { submitMissing } from '../../../src/jobs/slurm/submit';
import { logTail, stateOf, statusLabel, summaryOf } from '../../../src/jobs/slurm/taskStatus';
import { FIXTURES, jobOf, runCli, scratchFolder, write } from '../../support/helpers';
import { pathWith } from '../../support/standInGpus';

afterEach(() => vi.unstubAllEnvs());

const PROGRAMS = { node: process.execPath, cli: '/cli.js' };
const CHECKPOINT = join(FIXTURES, 'models/qwen2/checkpoint-1');

function slurmJob(count, changes = {}) {
  const run = scratchFolder();
  const folder = join(run, 'runlens-0a');
  write(join(folder, 'job.sh'), '');
  const checkpoints = Array(count).fill({ path: CHECKPOINT, fingerprint: '', saved: false });
  return {
    name: 'runlens-0a',
    cluster: 'test',
    run,
    folder,
    job: jobOf(CHECKPOINT, CHECKPOINT, 'set.jsonl'),
    placement: { device: 'auto' },
    plan: { inputs: '', setup: '', sharesReference: false, checkpoints },
    settings: DEFAULT_SLURM_SETTINGS,
    submittedAt: '',
    attempts: Object.fromEntries(checkpoints.map((_, index) => [index, `7_${index}`])),
    ...changes,
  };
}

/** Puts stand-ins on the PATH, and returns a function that lists the calls to one. */
function standIns(bodies) {
  const calls = scratchFolder();
  const scripts = Object.entries(bodies).map(([name, body]) => [name, `echo "$*" >> ${calls}/${name}\n${body}`]);
  vi.stubEnv('PATH', pathWith(Object.fromEntries(scripts)));
  return (name) => (existsSync(join(calls, name)) ? readFileSync(join(calls, name), 'utf8').trim().split('\n') : []);
}

describe('following a job', () => {
  const labels = ({ tasks }) => tasks.map(statusLabel);

  test('an hour of waiting costs about one squeue a minute, and a finished job none', async () => {
    const calls = standIns({ squeue: `echo '7_0|PENDING|N/A||ReqNodeNotAvail, UnavailableNodes:n[1-2]'` });
    const job = slurmJob(1);
    let now = 0;
    const monitor = new SlurmMonitor(() => now);
    for (; now < 3_600_000; now += 2000) await monitor.look([job]);
    expect(calls('squeue').length).toBeGreaterThanOrEqual(60);
    expect(calls('squeue').length).toBeLessThanOrEqual(63);
    expect(summaryOf((await monitor.look([job]))[0])).toBe(
      '0 of 1 scored · 1 pending: ReqNodeNotAvail, UnavailableNodes:n[1-2]',
    );
    const { length } = calls('squeue');
    new JobFolder(job.folder).report('0', { state: 'done', setup: '', warnings: [] });
    now += 3_600_000;
    expect((await monitor.look([job]))[0].isActive).toBe(false);
    expect(calls('squeue')).toHaveLength(length);
  });

  test('a controller that does not answer fails no task', async () => {
    standIns({
      squeue: 'echo "slurm_load_jobs error: Unable to contact slurm controller (connect failure)" >&2; exit 1',
    });
    const monitor = new SlurmMonitor();
    expect((await monitor.look([slurmJob(1)]))[0]).toMatchObject({ isActive: true, missing: [] });
    expect(monitor.problem).toContain('Unable to contact slurm controller');
  });

  test('once squeue has forgotten a job, sacct is asked, once', async () => {
    const rows = [
      '7_0|TIMEOUT|runlens-0a',
      '7_1|OUT_OF_MEMORY|runlens-0a',
      '7_[2-3%1]|CANCELLED by 1000|runlens-0a',
      '7_3|FAILED|other',
    ];
    const calls = standIns({ squeue: '', sacct: rows.map((row) => `echo '${row}'`).join('\n') });
    const job = slurmJob(4);
    const wanted = ['failed: it reached its time limit', 'failed: it ran out of memory', 'cancelled', 'cancelled'];
    for (let visit = 0; visit < 2; visit++)
      expect(labels((await new SlurmMonitor().lookNow([job]))[0])).toEqual(wanted);
    expect(calls('sacct')).toHaveLength(1);
  });

  test("with accounting off, a task's own report and log say what happened", async () => {
    standIns({ squeue: '', sacct: 'echo "Slurm accounting storage is disabled" >&2; exit 1' });
    const job = slurmJob(4);
    job.plan.checkpoints[3] = { path: join(job.run, 'checkpoint-9') };
    const folder = new JobFolder(job.folder);
    folder.report('0', { state: 'done', setup: '', warnings: [] });
    folder.report('1', { state: 'failed', message: 'NaN outputs', badInput: true });
    folder.report('2', { state: 'running', activity: '50%' });
    write(join(folder.logs, '7_2.log'), `${'line\n'.repeat(5000)}*** CANCELLED DUE TO TIME LIMIT ***\n`);
    const [status] = await new SlurmMonitor().look([job]);
    expect(labels(status)).toEqual([
      'done',
      'failed: NaN outputs',
      expect.stringMatching(/^failed: .*no longer has a record of why/),
      'deleted',
    ]);
    expect(logTail(status.tasks[2])).toEqual([...Array(11).fill('line'), '*** CANCELLED DUE TO TIME LIMIT ***']);
    expect(status.missing.map(({ task }) => task)).toEqual(['1', '2']);
  });

  test("a completed task's report is waited for as long as NFS may hide it, and unknown states are not endings", () => {
    const rows = queueIn('CLUSTER: a\n7_0|COMPLETED|1000|n1|None\n7_1|REQUEUE_HOLD|N/A||JobHeldUser\n');
    expect(stateOf(undefined, rows.get('7_0'), 1_060_000)[0]).toBe('running');
    expect(stateOf(undefined, rows.get('7_0'), 1_200_000)[0]).toBe('failed');
    expect(stateOf(undefined, rows.get('7_1'))).toEqual(['pending', 'requeue hold']);
  });
});

test('a job that was submitted before Slurm served other kinds opens as KL, with the same command', () => {
  const job = slurmJob(1);
  saveSlurmJob({ ...job, job: { ...job.job, kind: undefined } });
  expect(scriptOf(findSlurmJob(job.name), PROGRAMS)).toEqual(scriptOf(job, PROGRAMS));
});

describe('submitting', () => {
  const config = (size, more = '') =>
    `printf 'ClusterName = test\\nMaxArraySize = ${size}\\nSchedulerParameters = ${more}\\n'`;
  const numbering = `echo Welcome; echo "$((100 + $(wc -l < "$0.count"))); test" | tr -d ' '; echo >> "$0.count"`;
  const submitted = async (job, scontrol, sbatch = numbering) => {
    const calls = standIns({ scontrol, sbatch: `touch "$0.count"; ${sbatch}`, squeue: '' });
    await submitMissing(job, PROGRAMS);
    return calls('sbatch').map((call) =>
      call.replace(/--(parsable|job-name|chdir|output|error|kill)\S* |\S+job\.sh /g, ''),
    );
  };
  const fresh = (count, concurrency) => {
    const job = slurmJob(count, { attempts: {}, settings: { ...DEFAULT_SLURM_SETTINGS, concurrency } });
    job.plan.sharesReference = true;
    return job;
  };

  test('arrays are cut to the lower limit, and go in turn so that the concurrency holds', async () => {
    expect(clusterIn('GresTypes = (null)')).toMatchObject({ mostArrayTasks: 1001, hasGpus: false });
    expect(clusterIn('GresTypes = mps,gpu').hasGpus).toBe(true);
    expect(await submitted(fresh(5, 2), config(100, 'bf_window=9,max_array_tasks=3'))).toEqual([
      'reference',
      '--array=0-2%2 --dependency=afterok:100 0 1 2',
      '--array=0-1%2 --dependency=afterok:100,afterany:101 3 4',
    ]);
  });

  test('where arrays are switched off, each checkpoint is a job', async () => {
    expect((await submitted(fresh(3, 2), config(0))).slice(2)).toEqual([
      '--dependency=afterok:100 1',
      '--dependency=afterok:100,afterany:101 2',
    ]);
  });

  test('what was accepted before a limit was met is kept', async () => {
    const job = fresh(2, 0);
    const refusing = `case "$*" in *--array*) echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1;; esac; echo 100`;
    await expect(submitted(job, config(100), refusing)).rejects.toThrow(
      /QOSMaxSubmitJobPerUserLimit.*; retry the job to submit the rest/,
    );
    expect(job.attempts).toEqual({ reference: '100' });
  });

  test('whatever a path holds, the script hands it on as one argument', () => {
    const cli = write(join(scratchFolder(), `c'l"i $x.sh`), 'printf "%s\\0" "$@"');
    const awkward = fc.string({
      unit: fc.constantFrom(...`a '"$\\\`!*;%#\n\r\té`, '$(false)', '\n#SBATCH -p x\n'),
      minLength: 1,
      maxLength: 12,
    });
    fc.assert(
      fc.property(awkward, (text) => {
        const job = slurmJob(2);
        job.folder = join(job.run, text);
        job.job.text = { systemPrompt: text };
        write(join(job.folder, 'logs/keep'), '');
        const script = scriptOf(job, { node: '/bin/sh', cli });
        expect(script).not.toMatch(/^#SBATCH -p/m);
        const env = { SLURM_ARRAY_JOB_ID: '7', SLURM_ARRAY_TASK_ID: '1' };
        const printed = execFileSync('/bin/bash', ['-c', script, 'job.sh', '4', '9'], {
          env,
          encoding: 'utf8',
          stdio: ['ignore', 'pipe', 'pipe'],
        });
        const log = printed || readFileSync(join(job.folder, 'logs/7_1.log'), 'utf8');
        expect(log.split('\0')).toEqual(['slurm', 'task', job.folder, '9', '']);
      }),
      { numRuns: 30 },
    );
  });

  test('the script asks for what the settings say, and names a file that the node lacks', () => {
    const given = { account: ' lab ', gpus: 'a100:1', memory: '1.5GB', time: 90, setup: ['true\r\n#SBATCH --qos=low'] };
    const script = scriptOf(slurmJob(1, { settings: checkedSlurmSettings(given, String) }), PROGRAMS);
    const directives = script.split('\n\n')[0];
    for (const option of ['account=lab', 'gres=gpu:a100:1', 'mem=1536M', 'time=90', 'qos=low'])
      expect(directives.split('\n')).toContain(`#SBATCH --${option}`);
    const { status, stderr } = spawnSync('/bin/bash', ['-c', script, 'job.sh', '0'], { encoding: 'utf8' });
    expect([status, stderr]).toEqual([2, expect.stringMatching(/^\/cli.js was not found on/)]);
  });

  test.each([
    [{ partition: 'a --exclusive' }, 'partition: "a --exclusive" is not valid'],
    [{ time: '2h' }, 'Use minutes, H:MM:SS'],
    [{ memory: '32' }, 'a size with its unit'],
    [{ concurrency: -1 }, 'a whole number'],
    [{ setup: 'module load cuda' }, 'a list of lines'],
    [{ setup: ['#SBATCH --clusters=other'] }, 'Set SLURM_CLUSTERS instead'],
  ])('%j is refused', (given, message) => expect(() => checkedSlurmSettings(given, String)).toThrow(message));

  test.each(['', 'runlens-0b'])('removing %j from inside a run touches no job', async (typed) => {
    const calls = standIns({ scontrol: config(100), squeue: '', sacct: '', scancel: '' });
    const job = slurmJob(1);
    write(join(job.run, 'checkpoint-1/config.json'), '{}');
    saveSlurmJob(job);
    const { status, stderr } = await runCli(['slurm', 'remove', typed], { cwd: job.run });
    expect([status, stderr]).toEqual([2, expect.stringContaining('no Slurm job with this name')]);
    expect([calls('scancel'), existsSync(job.folder)]).toEqual([[], true]);
  });

  test('without Slurm, or without --slurm, the CLI says so', async () => {
    const kl = (...flags) =>
      runCli(['kl', CHECKPOINT, '--ref', CHECKPOINT, ...flags], { env: { PATH: scratchFolder() } });
    expect(await kl('--slurm')).toMatchObject({ status: 2, stderr: expect.stringContaining('not on the PATH') });
    expect(await kl('--detach')).toMatchObject({ status: 2, stderr: expect.stringContaining('Add --slurm') });
  });
});
