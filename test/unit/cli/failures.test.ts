import { parse } from 'csv-parse/sync';
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runJob } from '../../../src/jobs/runJob';
import { loadFailures } from '../../../src/store/failures';
import { copyPolicy, SEED } from '../../support/diffusion';
import {
  copySample,
  expectClose,
  FIXTURES,
  jobOf,
  readJson,
  ROOT,
  runCli,
  scratchFolder,
  write,
} from '../../support/helpers';
import { copyReward, setFile } from '../../support/rewards';
import { fillWithNaN } from '../../support/safetensors';
import { loadResults } from '../../support/results';

const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const CLI = join(ROOT, 'dist/cli.js');
const stepsOf = (list) => list.map(({ step }) => step);

function languageRun() {
  const sample = copySample();
  const run = join(sample, 'grpo-beta-0');
  const set = join(sample, 'sets/on-task-addition.jsonl');
  return {
    sample,
    run,
    set,
    at: (step, file = '') => join(run, `checkpoint-${step}`, file),
    flags: ['--on-task', set, '--device', 'cpu'],
  };
}

/** For each kind, a run of three checkpoints whose second is broken, and how to mend it. */
const BROKEN = {
  kl() {
    const { run, at, flags } = languageRun();
    rmSync(at(160), { recursive: true });
    return {
      run,
      args: ['kl', run, ...flags],
      file: at(80, 'model.safetensors'),
      spoil: () => fillWithNaN(at(80)),
      steps: [40, 80, 120],
    };
  },
  reward() {
    const run = copyReward('trl/run');
    const args = ['reward', run, '--pairs', setFile('sums'), '--device', 'cpu'];
    const folder = join(run, 'checkpoint-20');
    return {
      run,
      args,
      file: join(folder, 'model.safetensors'),
      spoil: () => fillWithNaN(folder),
      steps: [10, 20, 30],
    };
  },
  diffusion() {
    const at = copyPolicy('run');
    const file = at('checkpoint/state_10.pt');
    const args = ['kl', at(), '--on-task', at('on-task.npz'), '--seed', String(SEED), '--device', 'cpu'];
    const spoil = () => {
      const bytes = readFileSync(file);
      // Every tensor's data is a stored entry of the ZIP, named by a number.
      // eslint-disable-next-line no-control-regex
      for (const { index } of bytes.toString('latin1').matchAll(/PK\x03\x04(?=[^]{26}[\w.]+\/data\/\d)/g)) {
        const start = index + 30 + bytes.readUInt16LE(index + 26) + bytes.readUInt16LE(index + 28);
        bytes.fill(0xff, start, start + 4);
      }
      write(file, bytes);
    };
    return { run: at(), args, file, spoil, steps: [0, 10, 20] };
  },
};

describe.each(Object.keys(BROKEN))('a %s job', (kind) => {
  test.each([[[]], [['--scorers', '2']]])(
    'with %j names a NaN checkpoint, prints the others, and exits with 2',
    async (more) => {
      const { run, args, file, spoil, steps } = BROKEN[kind]();
      const sound = readFileSync(file);
      spoil();
      const { status, stdout, stderr } = await runCli([...args, ...more, '--format', 'json']);
      const { checkpoints, failures } = JSON.parse(stdout);
      expect([status, stepsOf(checkpoints)]).toEqual([2, steps.toSpliced(1, 1)]);
      expect(failures).toMatchObject([{ step: steps[1], code: 'not-finite', reason: expect.stringContaining('NaN') }]);
      expect(stderr).toMatch(/^warning: Left out \S+0(\.pt)?, .*NaN[^]*^error: 1 checkpoint could not be scored/m);
      expect(stderr.includes('2 scorers')).toBe(more.length > 0);
      expect(stepsOf(loadFailures(run, kind))).toEqual([steps[1]]);

      write(file, sound);
      const again = await runCli([...args, '--format', 'json']);
      const mended = JSON.parse(again.stdout);
      expect([again.status, mended.failures, loadFailures(run, kind)]).toEqual([0, [], []]);
      expect(mended.checkpoints.toSpliced(1, 1)).toEqual(checkpoints);
      const alone = JSON.parse((await runCli([...args, '--rescore', '--format', 'json'])).stdout);
      expect(alone.checkpoints.map(({ sets }) => sets)).toEqual(mended.checkpoints.map(({ sets }) => sets));
    },
  );

  test('can be watched, and the watch outlives a first checkpoint that is broken', async () => {
    const { args, file, steps } = BROKEN[kind]();
    truncateSync(
      file.replace(String(steps[1]) + (kind === 'diffusion' ? '.pt' : '/'), (name) => name.replace(/\d+/, steps[0])),
      999,
    );
    const child = spawn(process.execPath, [CLI, ...args, '--watch', '--format', 'json']);
    let [stdout, stderr] = ['', ''];
    child.stdout.on('data', (piece) => (stdout += piece));
    child.stderr.on('data', (piece) => (stderr += piece));
    const printed = () =>
      stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line).checkpoints[0].step);
    try {
      await expect.poll(printed, { timeout: 120_000 }).toEqual(steps.slice(1));
    } finally {
      child.kill('SIGINT');
    }
    expect([(await once(child, 'close'))[0], stderr]).toEqual([0, expect.stringMatching(/warning: \S+ is incomplete/)]);
  });
});

test('the table and CSV name each failure, and only one that is still being saved leaves the exit code 0', async () => {
  const { run, at, flags } = languageRun();
  truncateSync(at(120, 'model.safetensors'), 9999);
  mkdirSync(at(200));
  const ofRun = await runCli(['kl', run, ...flags]);
  expect(ofRun.status, ofRun.stderr).toBe(0);
  expect(ofRun.stdout).toMatch(
    /^checkpoint-160 +on-task[^]*^checkpoint-120 is incomplete.*\ncheckpoint-200 is incomplete/m,
  );

  write(at(40, 'config.json'), '{"model_type": "qwen2",}');
  const named = await runCli(['kl', ...[40, 80, 120, 200].map((step) => at(step)), ...flags, '--format', 'csv']);
  const rows = parse(named.stdout, { columns: true });
  expect(named.status).toBe(2);
  expect(rows.filter(({ failure }) => failure).map(({ step, mean }) => [step, mean])).toEqual([
    ['40', ''],
    ['120', ''],
    ['200', ''],
  ]);
  expectClose(Number(rows[0].mean), PYTORCH['grpo-beta-0/checkpoint-80']['on-task-addition'], 1e-4);
});

test.each([
  ['deleted', ({ at }) => rmSync(at(80), { recursive: true })],
  ['changed', ({ at }) => cpSync(at(160, 'model.safetensors'), at(80, 'model.safetensors'))],
])('a checkpoint that is %s while the job runs costs only its own result', async (code, disturb) => {
  const setUp = languageRun();
  const { sample, run, set, at } = setUp;
  // The scorer waits after its first result until the files have been disturbed.
  const go = join(sample, 'go');
  const script = write(
    join(sample, 'scorer.cjs'),
    `const send = process.send.bind(process);
     process.send = (message, sent) => send(message, () => {
       while (message.type === 'result' && !require('fs').existsSync(${JSON.stringify(go)})) require('child_process').execSync('sleep 0.05');
       sent();
     });
     require(${JSON.stringify(join(ROOT, 'dist/scorer.js'))});`,
  );
  const warnings = [];
  const saved = (_, result) => result?.step === 40 && (disturb(setUp), write(go, ''));
  const { results, failures } = await runJob(
    {
      ...jobOf(
        [40, 80, 120].map((step) => at(step)),
        join(sample, 'base'),
        set,
      ),
      device: 'cpu',
    },
    { script, signal: new AbortController().signal },
    { note() {}, log() {}, progress() {}, warn: (message) => warnings.push(message), saved },
  );
  expect([stepsOf(results), failures, warnings]).toMatchObject([
    [40, 120],
    [{ step: 80, code }],
    [expect.stringContaining('checkpoint-80')],
  ]);
  expect(loadFailures(run, 'kl')).toEqual(failures);
});

test("a fault of the reference, or of a set in a final model's folder, ends the job and blames no checkpoint", async () => {
  const { sample, run, at, flags } = languageRun();
  cpSync(at(160), run, { recursive: true });
  const set = write(join(run, 'set.jsonl'), '{"prompt": ');
  const badSet = await runCli(['kl', run, '--ref', join(sample, 'base'), ...flags.with(1, set)]);
  expect([badSet.status, badSet.stderr.trim().split('\n')]).toEqual([2, [expect.stringContaining('set.jsonl')]]);
  fillWithNaN(join(sample, 'base'));
  const { status, stdout, stderr } = await runCli(['kl', run, '--ref', join(sample, 'base'), ...flags]);
  expect([status, stdout, stderr.match(/.*NaN.*/g)]).toEqual([2, '', [expect.stringMatching(/^error: \S+base: /)]]);
  expect(loadFailures(run, 'kl')).toEqual([]);
});

test('with several runs, every format says which run a row is of', async () => {
  const { sample, flags } = languageRun();
  const names = ['grpo-beta-0', 'grpo-beta-0.2'];
  const kl = async (format) =>
    (await runCli(['kl', ...names.map((name) => join(sample, name, 'checkpoint-40')), ...flags, '--format', format]))
      .stdout;
  const wanted = (run) => PYTORCH[`${run}/checkpoint-40`]['on-task-addition'];
  const { checkpoints } = JSON.parse(await kl('json'));
  const rows = parse(await kl('csv'), { columns: true }).filter(({ measure }) => measure === 'kl');
  expect([checkpoints, rows].map((list) => list.map(({ run }) => run))).toEqual([names, names]);
  for (const { run, sets } of checkpoints) expectClose(sets[0].statistics.kl.mean, wanted(run), 1e-4);
  for (const { run, mean } of rows) expectClose(Number(mean), wanted(run), 1e-4);
  const table = await kl('table');
  for (const run of names)
    expect(table).toMatch(
      new RegExp(`^${run}/checkpoint-40 +on-task-addition +on-task +${wanted(run).toPrecision(4)}`, 'm'),
    );
});

describe.runIf(process.platform === 'linux')('output that cannot be written', () => {
  const inShell = (line, ...args) =>
    spawnSync('bash', ['-c', line, 'bash', process.execPath, CLI, ...args], { encoding: 'utf8' });

  test('a reader that closes stderr does not end the job', () => {
    const { run, flags } = languageRun();
    const { stdout } = inShell('"$@" 2>&1 | head -1; echo ${PIPESTATUS[0]}', 'kl', run, ...flags);
    expect(stdout).toMatch(/^Reference: .*\n0\n$/);
    expect(stepsOf(loadResults(run).setups[0])).toEqual([40, 80, 120, 160]);
  });

  test.each([
    ['takes a part', (file) => `ulimit -f 1; "$@" > ${file}`, /EFBIG/],
    ['takes nothing', () => '"$@" > /dev/full', /ENOSPC/],
  ])('a disk that %s of it is a failure, in one line', (_, line, code) => {
    const { sample, run } = languageRun();
    const file = write(join(sample, 'out.json'), '');
    for (const args of [
      ['metrics', run, '--format', 'json'],
      ['compare', run, `${run}.2`],
    ]) {
      const { status, stderr } = inShell(line(file), ...args);
      expect([status, stderr.trim().split('\n')]).toEqual([1, [expect.stringMatching(code)]]);
      expect(stderr).toContain('error: the output is incomplete');
      expect(statSync(file).size).toBeLessThanOrEqual(1024);
    }
  });

  test('a reader that stops early is no failure', () => {
    const rows = Array.from({ length: 20_000 }, (_, step) => `{"step": ${step}, "reward": ${step}}\n`);
    const log = write(join(scratchFolder(), 'metrics.jsonl'), rows.join(''));
    const { status, stderr } = inShell('set -o pipefail; "$@" | head -1', 'metrics', log);
    expect([status, stderr]).toEqual([0, '']);
  });
});
