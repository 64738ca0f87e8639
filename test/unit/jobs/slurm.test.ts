// Against real Slurm. The tests run side by side, each on a run and a list of jobs of its own.
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { findSlurm } from '../../../scripts/machine.mjs';
import { copyPolicy } from '../../support/diffusion';
import { copyFamily, SAMPLES } from '../../support/families';
import { FIXTURES, readJson, ROOT, runCli, scratchFolder, write, writeSet } from '../../support/helpers';
import { mockSampler } from '../../support/mockSampler';
import { copyReward, setFile } from '../../support/rewards';
import { fillWithNaN } from '../../support/safetensors';
import { startSlurm } from '../../support/slurm.mjs';

const AWKWARD = `it's a "run" $(touch gone) 100%j`;
const patiently = { timeout: 120_000, interval: 500 };
const STALLED = `export NODE_OPTIONS=--import=${pathToFileURL(join(ROOT, 'test/support/stalledScorer.mjs'))}`;

describe.skipIf(!findSlurm()).concurrent('on Slurm', () => {
  let slurm;
  beforeAll(async () => {
    slurm = await startSlurm('MaxArraySize=3');
  });
  afterAll(() => slurm?.stop());

  /** A user with a home of their own, whose variables would mislead Slurm's commands. */
  function user() {
    const home = scratchFolder();
    const misleading = { SQUEUE_PARTITION: 'closed', SCANCEL_STATE: 'SUSPENDED', SLURM_ARRAY_TASK_ID: '2' };
    const env = { ...slurm.env, ...misleading, RUNLENS_DATA: join(home, 'data'), RUNLENS_CACHE: join(home, 'cache') };
    const cli = (...args) => runCli(args, { env, cwd: home });
    const status = async () => JSON.parse((await cli('slurm', 'status', '--format', 'json')).stdout).jobs[0];
    const queue = (name, format) => slurm.ask('squeue', '-h', '-r', `--name=${name}`, `--format=${format}`);
    return { home, cli, status, queue };
  }

  function sampleIn(name) {
    const sample = join(scratchFolder(), name);
    cpSync(join(ROOT, 'media/sample'), sample, { recursive: true, filter: (path) => !path.endsWith('.runlens') });
    const sets = [
      '--on-task',
      join(sample, 'sets/on-task-addition.jsonl'),
      '--off-task',
      join(sample, 'sets/off-task-weather.jsonl'),
    ];
    return { run: join(sample, 'grpo-beta-0'), flags: [...sets, '--device', 'cpu', '--format', 'json'] };
  }

  const setup = (...lines) => lines.flatMap((line) => ['--slurm-setup', line]);
  const numbersIn = ({ stdout }) =>
    JSON.parse(stdout).checkpoints.map(({ step, sets }) => [step, sets.map(({ samples }) => samples)]);

  test("tasks score their own rollouts, and a server's key is written nowhere", async ({ expect, onTestFinished }) => {
    const { run } = sampleIn('dumped');
    const rows = readJson(join(FIXTURES, 'sampler.json'));
    const scripts = rows.map((row) => ({ ...row, logProbs: row.base }));
    const server = await mockSampler(scripts, {}, onTestFinished);
    const prompts = writeSet(rows.map(({ prompt }) => ({ prompt_ids: prompt })));
    write(join(run, 'rollouts/41.jsonl'), '{"input": "One", "output": " day", "score": 1, "step": 41}\n');
    const flags = ['--text', 'rollouts', '--off-task', prompts, '--sampler-url', server.url, '--device', 'cpu'];
    const env = { ...slurm.env, RUNLENS_DATA: scratchFolder(), RUNLENS_SAMPLER_KEY: 'sk-unseen' };
    const { stdout, stderr } = await runCli(['kl', run, ...flags, '--format', 'json', '--slurm'], { env });
    expect(stderr).toMatch(/Submitted 1 checkpoint/);
    const [{ step, sets, sampler }] = JSON.parse(stdout).checkpoints;
    expect([step, sets[0].dump.step, sampler.server]).toEqual([40, 41, server.url]);
    expect(server.draws.at(0).headers.authorization).toBe('Bearer sk-unseen');
    const written = [run, env.RUNLENS_DATA]
      .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
      .flatMap((entry) => (entry.isFile() ? readFileSync(join(entry.parentPath, entry.name), 'latin1') : []));
    expect(written.filter((content) => content.includes('#SBATCH'))).toHaveLength(1);
    expect(written.filter((content) => content.includes('sk-unseen'))).toEqual([]);
  });

  test('an array with a killed task is retried, and gives the numbers of a local run', async ({ expect }) => {
    const { home, cli, status, queue } = user();
    const { run, flags } = sampleIn(AWKWARD);
    const kl = ['kl', run, ...flags, '--text', 'reference', '--max-rows', '12', '--max-new-tokens', '16'];
    const hold = write(join(home, 'hold'), '');
    const lines = setup(
      // As on nodes that each have a cache of their own.
      `export RUNLENS_CACHE=${home}/cache-$runlens_task`,
      `echo $runlens_task >> ${home}/started`,
      `if [ $runlens_task = 1 ]; then echo on the node; ${STALLED} STALL_WHILE=${hold}; fi`,
    );
    const submitted = await cli(...kl, '--slurm', '--detach', ...lines);
    expect(submitted.status, submitted.stderr).toBe(0);
    const name = submitted.stdout.trim();
    await expect.poll(() => queue(name, '%K %T'), patiently).toBe('1 RUNNING');
    const { folder, tasks } = await status();
    expect(tasks.map(({ state }) => state)).toEqual(['done', 'done', 'running', 'done', 'done']);
    // Four checkpoints do not fit one array of three.
    expect(tasks.map(({ slurmId }) => slurmId.replace(/^\d+/, ''))).toEqual(['', '_0', '_1', '_2', '_0']);

    slurm.ask('scancel', '--signal=KILL', '--full', tasks[2].slurmId);
    await expect.poll(() => queue(name, '%i'), patiently).toBe('');
    const { stdout } = await cli('slurm', 'status', run);
    expect(stdout).toMatch(/3 of 4 scored · 1 (failed|cancelled)/);

    rmSync(hold);
    expect((await cli('slurm', 'retry', run, '--detach')).stderr).toContain('Submitted 1 checkpoint as');
    // The same line again finds the job, and waits for it.
    const waited = await cli(...kl, '--slurm');
    expect(waited.stderr).toContain('Nothing was submitted');
    expect(readFileSync(join(home, 'started'), 'utf8').trim().split('\n').sort()).toEqual([
      '0',
      '1',
      '1',
      '2',
      '3',
      'reference',
    ]);
    const caches = readdirSync(home).filter((each) =>
      ['reference-states', 'samples'].some((kind) => existsSync(join(home, each, kind))),
    );
    expect(caches).toEqual(['cache-reference']);
    expect([existsSync(join(folder, 'work')), existsSync(join(run, 'gone'))]).toEqual([false, false]);

    const local = numbersIn(await cli(...kl, '--rescore'));
    expect(local.map(([step]) => step)).toEqual([40, 80, 120, 160]);
    expect(numbersIn(waited)).toEqual(local);
  });

  test('a task that is warned of its time limit requeues itself, and goes on from its last stage', async ({
    expect,
  }) => {
    const { home, cli, status } = user();
    // Each layer of a mixture is a stage.
    const { base, checkpoint } = copyFamily('mixtral');
    const kl = ['kl', checkpoint, '--ref', base, '--on-task', SAMPLES, '--device', 'cpu', '--format', 'json'];
    const hold = write(join(home, 'hold'), '');
    const firstTime = `[ $runlens_task = 0 ] && [ -z "$SLURM_RESTART_COUNT" ]`;
    const waiting = cli(
      ...kl,
      '--slurm',
      ...setup(`if ${firstTime}; then ${STALLED} STALL_WHILE=${hold} STALL_AFTER_STAGE=1; fi`),
    );
    await expect
      .poll(async () => (await status())?.tasks[1].detail, { ...patiently, interval: 1500 })
      .toMatch(/node1 · reading/);
    const { folder, tasks } = await status();
    slurm.ask('scancel', '--signal=USR2', '--batch', tasks[1].slurmId);
    await expect.poll(() => existsSync(join(folder, 'work/0/keep-now')), patiently).toBe(true);
    rmSync(hold);
    const resumed = await waiting;
    expect(resumed.stderr).toContain('resumes after layer 1');
    expect(numbersIn(resumed)).toEqual(numbersIn(await cli(...kl, '--rescore')));
  });

  test('reward models and diffusion policies give their local numbers, and a NaN checkpoint costs only its own', async ({
    expect,
  }) => {
    const { cli } = user();
    const [run, policy] = [copyReward('trl/run'), copyPolicy('run')];
    fillWithNaN(join(run, 'checkpoint-20'));
    const flags = ['--device', 'cpu', '--format', 'json'];
    const reward = ['reward', run, '--pairs', setFile('sums'), ...flags];
    const diffusion = ['kl', policy(), '--on-task', policy('on-task.npz'), ...flags];
    const [rewards, chains] = await Promise.all([reward, diffusion].map((args) => cli(...args, '--slurm')));
    expect([rewards.status, chains.status], rewards.stderr + chains.stderr).toEqual([2, 0]);
    expect(JSON.parse(rewards.stdout).failures).toMatchObject([{ step: 20, code: 'not-finite' }]);
    expect([rewards, chains].map((each) => numbersIn(each).map(([step]) => step))).toEqual([
      [10, 30],
      [0, 10, 20],
    ]);
    expect(numbersIn(rewards)).toEqual(numbersIn(await cli(...reward, '--rescore')));
    expect(numbersIn(chains)).toEqual(numbersIn(await cli(...diffusion, '--rescore')));
  });

  test("pending shows its reason, cancel ends it, and a failure shows its log's tail", async ({ expect }) => {
    const { cli, status, queue } = user();
    const { run, flags } = sampleIn('back\\slash');
    const kl = ['kl', run, ...flags, '--slurm'];
    const refused = await cli(...kl, '--slurm-partition', 'nowhere');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/sbatch: .*Invalid partition name/) });
    expect(await status()).toBeUndefined();

    const name = (
      await cli(...kl, '--detach', '--slurm-partition', 'closed', '--slurm-concurrency', '2')
    ).stdout.trim();
    await expect.poll(() => queue(name, '%r'), patiently).toMatch(/PartitionDown/);
    expect((await status()).tasks[0]).toMatchObject({
      state: 'pending',
      detail: 'the partition is down (PartitionDown)',
    });
    expect(slurm.ask('squeue', '-h', `--name=${name}`, '--format=%i %E')).toMatch(/_\[0-2%2\] afterok/);
    await cli('slurm', 'cancel', name);
    expect(queue(name, '%i')).toBe('');
    expect((await status()).tasks.map(({ state }) => state)).toEqual(Array(5).fill('cancelled'));

    const failed = await cli(
      'slurm',
      'retry',
      name,
      '--slurm-partition',
      'main',
      ...setup('echo no such module; false'),
    );
    expect(failed.status).toBe(1);
    expect(failed.stderr).toMatch(
      /reference failed: no such module .*\n {2}\| no such module\n.*4 checkpoints not scored/,
    );
    const { folder } = await status();
    await cli('slurm', 'remove', run);
    expect([existsSync(folder), await status()]).toEqual([false, undefined]);
  });
});
