import { parse } from 'csv-parse/sync';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { NewCheckpoints } from '../../../src/checkpoints/newCheckpoints';
import { performJob } from '../../../src/scorer/performJob';
import {
  copySample,
  CPU,
  expectClose,
  FIXTURES,
  jobOf,
  readJson,
  ROOT,
  runCli,
  warningsIn,
  write,
} from '../../support/helpers';
import { loadResults } from '../../support/results';

const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const STEPS = [40, 80, 120, 160];
const patiently = { timeout: 60_000, interval: 10 };

function setUp(name = 'grpo-beta-0') {
  const sample = copySample();
  const run = join(sample, name);
  const sets = readdirSync(join(sample, 'sets')).flatMap((file) => [
    `--${/^o(n|ff)-task/.exec(file)[0]}`,
    join(sample, 'sets', file),
  ]);
  const args = ['kl', run, ...sets, '--device', 'cpu', '--format', 'json'];
  const saved = () =>
    existsSync(join(run, '.runlens/kl'))
      ? readdirSync(join(run, '.runlens/kl')).filter((file) => file.endsWith('.json'))
      : [];
  return { sample, run, args, saved, at: (step) => join(run, `checkpoint-${step}`) };
}

async function json(args) {
  const { status, stdout, stderr } = await runCli(args);
  expect(status, stderr).toBe(0);
  return { ...JSON.parse(stdout), stderr };
}

function expectPyTorchKl(checkpoints, steps = STEPS, run = 'grpo-beta-0') {
  expect(checkpoints.map(({ step }) => step)).toEqual(steps);
  for (const { step, sets } of checkpoints)
    for (const set of sets) expectClose(set.statistics.kl.mean, PYTORCH[`${run}/checkpoint-${step}`][set.name], 1e-4);
}

const reusedIn = (stderr) => [...stderr.matchAll(/checkpoint-(\d+) is unchanged/g)].map((match) => Number(match[1]));

test('only what has changed is scored again, and results outlive their checkpoints', async () => {
  const { args, at } = setUp();
  const first = await json(args);
  expectPyTorchKl(first.checkpoints);
  expect(reusedIn(first.stderr)).toEqual([]);

  rmSync(at(40), { recursive: true });
  cpSync(join(at(160), 'model.safetensors'), join(at(120), 'model.safetensors'));
  cpSync(at(160), at(200), { recursive: true });
  truncateSync(join(at(200), 'model.safetensors'), 9999);
  const second = await json(args);
  expect(reusedIn(second.stderr)).toEqual([80, 160]);
  expect(second.stderr).toMatch(/checkpoint-200 is incomplete/);
  expect(second.checkpoints.toSpliced(2, 1)).toEqual(first.checkpoints.toSpliced(2, 1));
  expect(second.checkpoints[2].sets).toEqual(first.checkpoints[3].sets);

  for (const more of [['--temperature', '0.9'], ['--max-length', '20'], ['--rescore']])
    expect(reusedIn((await json([...args.with(1, at(80)), ...more])).stderr), more[0]).toEqual([]);
});

test('a job killed with SIGKILL goes on from its finished checkpoints', async () => {
  const { args, saved } = setUp();
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...args], { detached: true, stdio: 'ignore' });
  await expect.poll(() => saved().length, patiently).toBeGreaterThan(0);
  process.kill(-child.pid, 'SIGKILL');
  await once(child, 'close');
  const finished = saved().length;
  expect(finished).toBeLessThan(4);
  const { checkpoints, stderr } = await json(args);
  expect(reusedIn(stderr)).toEqual(STEPS.slice(0, finished));
  expectPyTorchKl(checkpoints);
});

test('two processes on one run leave whole results', async () => {
  const { run, args } = setUp();
  for (const { checkpoints } of await Promise.all([json(args), json(args)])) expectPyTorchKl(checkpoints);
  expect(loadResults(run)).toMatchObject({ setups: [{ length: 4 }], problems: [] });
  expect(readdirSync(join(run, '.runlens/tokens'))).toHaveLength(4);
});

test('a checkpoint that the trainer deletes during a job is left out, and the rest are scored', async () => {
  const { sample, at, args } = setUp();
  const events = [];
  await performJob(jobOf([40, 80, 120].map(at), join(sample, 'base'), args[3]), CPU, (event) => {
    events.push(event);
    rmSync(at(80), { recursive: true, force: true });
  });
  expect(events.flatMap((event) => event.result?.step ?? [])).toEqual([40, 120]);
  expect(warningsIn(events)).toEqual([expect.stringMatching(/checkpoint-80 was deleted/)]);
});

test('a checkpoint is handed out once it is whole and has stopped changing', () => {
  const { run, at } = setUp();
  const weights = join(at(160), 'model.safetensors');
  const bytes = readFileSync(weights);
  const watcher = new NewCheckpoints(run);
  write(weights, bytes.subarray(0, 5000));
  expect([watcher.look(), watcher.look(), watcher.look()]).toEqual([[], [40, 80, 120].map(at), []]);
  write(weights, bytes);
  expect(watcher.look()).toEqual([]);
  write(join(at(160), 'optimizer.pt'), 'still being written');
  rmSync(at(40), { recursive: true });
  expect([watcher.look(), watcher.look(), watcher.look()]).toEqual([[], [at(160)], []]);
});

test.runIf(process.platform === 'linux')(
  '--watch scores new checkpoints at low priority until it is interrupted',
  async () => {
    const { sample, args, at } = setUp();
    for (const step of [80, 120, 160]) renameSync(at(step), join(sample, `later-${step}`));
    const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...args, '--watch']);
    let stdout = '';
    child.stdout.on('data', (piece) => (stdout += piece));
    const results = () =>
      stdout
        .split('\n')
        .slice(0, -1)
        .flatMap((line) => JSON.parse(line).checkpoints);
    try {
      const scorer = () => Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8'));
      await expect.poll(() => scorer() && getPriority(scorer()), patiently).toBe(19);
      renameSync(join(sample, 'later-80'), at(80));
      await expect.poll(() => results().length, patiently).toBe(2);
    } finally {
      child.kill('SIGINT');
    }
    expect((await once(child, 'close'))[0]).toBe(0);
    expectPyTorchKl(results(), [40, 80]);
  },
);

describe('the commands on saved results', () => {
  const name = readdirSync(join(ROOT, 'media/sample')).find((each) => /^grpo-beta-0./.test(each));
  const { run, args, at } = setUp(name);
  const onTask = (step) => PYTORCH[`${name}/checkpoint-${step}`]['on-task-addition'];
  beforeAll(async () => void (await json(args)));

  test('trajectory puts the log beside the KL, with paired differences', async () => {
    const { checkpoints, logged } = await json(['trajectory', run, '--from', '40', '--format', 'json']);
    const { rows, columns } = await json(['metrics', run, '--kl', '--format', 'json']);
    const row = rows.find(({ step }) => step === 160).values;
    expect(checkpoints[3]).toMatchObject({
      reward: row.reward,
      loggedKl: row.kl,
      difference: { from: 'checkpoint-40' },
    });
    expectClose(checkpoints[3].difference.onTask.mean, onTask(160) - onTask(40), 0, 1e-4 * onTask(160));
    expect(logged.notes.map(([topic]) => topic)).toEqual(['Estimator', 'Mean', 'Step', 'Clamp', 'Temperature', 'Text']);
    expect(columns.filter(({ group }) => group === 'kl').map(({ key }) => key)).toEqual([
      'exact on-task KL per token',
      'exact off-task KL per token',
      'exact on-task KL per token (token-weighted)',
      'kl',
    ]);
    expectClose(row['exact on-task KL per token'], onTask(160), 1e-4);
  });

  test('a comparison has the computed KL as columns', async () => {
    const { stdout } = await runCli(['compare', run, join(run, '../grpo-beta-0'), '--per', 'token', '--format', 'csv']);
    const row = parse(stdout, { columns: true }).find(({ step }) => step === '80');
    expectClose(Number(row[`exact on-task KL per token [${name}]`]), onTask(80), 1e-4);
  });

  test.each([
    [['trajectory'], 'on-task low95', 4],
    [['distribution', '--jensen-shannon'], 'figure', 80],
    [['tokens'], 'kind', 30],
    [['tokens', '--sample', '2'], 'referenceTop', 5],
    [['layers', '--samples', '2'], 'drop', 8],
    [['weights'], 'shareChanged', 20],
  ])('%j prints a table, CSV and JSON', async ([command, ...flags], column, leastRows) => {
    const printed = async (format) => {
      const { status, stdout, stderr } = await runCli([command, at(160), ...flags, '--format', format]);
      expect(status, stderr).toBe(0);
      return stdout;
    };
    expect(await printed('table')).not.toMatch(/NaN|undefined|\[object|not measured/);
    const rows = parse(await printed('csv'), { columns: true });
    expect(rows.length).toBeGreaterThanOrEqual(leastRows);
    expect(rows[0][column]).toMatch(/\S/);
    expect(Object.keys(JSON.parse(await printed('json'))).length).toBeGreaterThan(1);
  });

  test.each([
    [['tokens', '--set', 'other'], /no set named "other".*on-task-addition/],
    [['tokens', '--sample', '999'], /no sample 999/],
    [['trajectory', '--from', '7'], /step 7.*40, 80, 120, 160/],
    [['distribution', '--setup', '2'], /no saved setup 2/],
  ])('%j is refused', async ([command, ...flags], message) => {
    expect(await runCli([command, run, ...flags])).toMatchObject({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});
