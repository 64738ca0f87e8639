import { appendFileSync, cpSync, symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findRuns } from '../../../src/runs/discovery/findRuns';
import { exportFileOf, logFilesOf } from '../../../src/runs/discovery/runLogFiles';
import { stateOf } from '../../../src/runs/live/runState';
import { RunTracker } from '../../../src/runs/live/runTracker';
import { FIXTURES, readJson, ROOT, scratchFolder, write } from '../../support/helpers';
import { column, readRun, rewards, writeAged } from '../../support/logs';

const state = (byStep) => ({
  log_history: Object.entries(byStep).map(([step, reward]) => ({ step: Number(step), reward })),
});
const printed = (byStep) =>
  Object.entries(byStep)
    .map(([step, reward]) => `step=${step} reward=${reward} loss=1\n`)
    .join('');
const TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nValueError: no good\n';

describe("merging a run's logs", () => {
  test.each([join(ROOT, 'media/sample/grpo-beta-0.2'), join(FIXTURES, 'logs/structured/hf-run')])(
    'the real logs in %s give each value once, as exactly as trainer_state.json has it',
    async (folder) => {
      const log = await readRun(folder);
      const { table, abandoned, warnings } = log.snapshot;
      const { log_history: history } = readJson(join(folder, 'trainer_state.json'));
      expect(log.sourceNames.length).toBeGreaterThan(1);
      expect([abandoned, warnings]).toEqual([[], []]);
      expect([...table.steps]).toEqual([...new Set(history.map(({ step }) => step))]);
      for (const key of ['loss', 'grad_norm', 'eval_loss']) {
        expect(column(table, key)).toEqual(
          Object.fromEntries(history.filter((row) => key in row).map((row) => [row.step, row[key]])),
        );
      }
      expect(table.columns.filter(({ key }) => /^(train|eval)\/(loss|grad_norm)$/.test(key))).toEqual([]);
      expect(stateOf(log, 1).kind).toBe('finished');
    },
  );

  test("a folder's lone table is its log, whatever its name", async () => {
    const run = scratchFolder();
    write(join(run, 'my-experiment.jsonl'), rewards({ 1: 0.5 }));
    expect(column((await readRun(run)).snapshot.table)).toEqual({ 1: 0.5 });
  });

  test('the console adds the steps since the last checkpoint, and gives the lines', async () => {
    const run = scratchFolder();
    writeAged(join(run, 'checkpoint-2/trainer_state.json'), state({ 1: 0.123456, 2: 0.234567 }), 100);
    const file = write(join(run, 'train.log'), printed({ 1: 0.1235, 2: 0.2346, 3: 0.3457 }));
    const { table } = (await readRun(run)).snapshot;
    expect(column(table)).toEqual({ 1: 0.123456, 2: 0.234567, 3: 0.3457 });
    expect(table.originOf(2)).toEqual({ file, line: 2 });
  });

  test('an exact log of an abandoned branch does not override the resumed console', async () => {
    const run = scratchFolder();
    writeAged(join(run, 'checkpoint-4/trainer_state.json'), state({ 1: 0.11111, 2: 0.2, 3: 0.3, 4: 0.4 }), 100);
    write(join(run, 'train.log'), printed({ 1: 0.111, 2: 0.2, 3: 0.3, 4: 0.4 }) + printed({ 2: 0.7 }));
    expect(column((await readRun(run)).snapshot.table)).toEqual({ 1: 0.11111, 2: 0.7 });
  });

  test('with a file for each launch, the later wins from where it starts', async () => {
    const run = scratchFolder();
    writeAged(join(run, 'slurm-1.out'), printed({ 1: 1, 2: 2, 3: 3, 4: 4 }) + TRACEBACK, 500);
    write(join(run, 'slurm-2.out'), printed({ 3: 7 }));
    const log = await readRun(run);
    expect(column(log.snapshot.table)).toEqual({ 1: 1, 2: 2, 3: 7 });
    expect(log.snapshot.abandoned.map(({ label }) => label)).toEqual(['steps 3 to 4 in slurm-1.out']);
    expect(stateOf(log, 60_000).kind).toBe('unconfirmed');
  });

  test('rows whose steps had to be guessed are left out where a log with real steps disagrees', async () => {
    const run = scratchFolder();
    write(join(run, 'trainer_state.json'), { log_history: [10, 20, 30].map((step) => ({ step, loss: step })) });
    write(
      join(run, 'output.log'),
      [10, 20, 30]
        .map((loss) => `{'loss': ${loss}.0, 'grad_norm': 1.0, 'learning_rate': 0.1, 'epoch': ${loss / 100}}\n`)
        .join(''),
    );
    const { table, warnings } = (await readRun(run)).snapshot;
    expect(column(table, 'loss')).toEqual({ 10: 10, 20: 20, 30: 30 });
    expect(warnings).toEqual([expect.stringContaining('output.log is skipped')]);
  });
});

test.each([
  ['running', { 'train.log': [printed({ 1: 1, 2: 2 }), 5] }],
  ['ended', { 'train.log': [printed({ 1: 1, 2: 2 }), 500] }],
  ['crashed', { 'train.log': [printed({ 1: 1, 2: 2 }) + TRACEBACK, 500] }],
  ['crashed', { 'metrics.jsonl': [rewards({ 1: 1 }), 60], 'job.err': [TRACEBACK, 5] }],
  ['running', { 'train.log': [printed({ 1: 1, 2: 2 }) + TRACEBACK + printed({ 3: 3 }), 5] }],
])('a run is %s: %#', async (kind, files) => {
  const run = scratchFolder();
  for (const [name, [content, age]] of Object.entries(files)) writeAged(join(run, name), content, age);
  expect(stateOf(await readRun(run), 60_000).kind).toBe(kind);
});

test("runs are found in each trainer's layout, once each, and never inside checkpoints or environments", async () => {
  const root = scratchFolder();
  const layouts = {
    trl: [
      'checkpoint-5/trainer_state.json',
      'checkpoint-5/inner/metrics.csv',
      'runs/Dec1/events.out.tfevents.1.a',
      'wandb/run-1/run-1.wandb',
      'train.log',
    ],
    'checkpoints/project/verl': ['global_step_5/data.pt'],
    'wandb/run-2': ['run-2.wandb', 'files/output.log', 'logs/debug.log'],
    'mlruns/0/abc': ['meta.yaml', 'metrics/train/loss'],
    'lightning_logs/version_0': ['metrics.csv'],
    prime: ['logs/attempt_1/orchestrator.log', 'logs/attempt_2/trainer.log'],
    'outputs/dppo': ['.hydra/config.yaml', 'run.log'],
    '.art/project/models/agent': ['history.jsonl'],
  };
  for (const [run, files] of Object.entries(layouts)) for (const file of files) write(join(root, run, file), '');
  for (const file of ['env/pyvenv.cfg', 'env/lib/metrics.csv', 'node_modules/a/progress.csv', 'slurm-7.out'])
    write(join(root, file), '');
  write(join(root, 'data/train.jsonl'), '{"prompt": "a"}');
  write(join(root, 'project/experiment.jsonl'), '{"step":1,"data":{}}');
  symlinkSync('run-2', join(root, 'wandb/latest-run'));
  symlinkSync(root, join(root, 'loop'));
  const { runs } = await findRuns([root]);
  expect(runs.map(({ path }) => relative(root, path)).sort()).toEqual(
    [...Object.keys(layouts), 'slurm-7.out', 'project/experiment.jsonl'].sort(),
  );
});

test.each(['train.log', 'metrics.jsonl'])('an export of %s is not taken for a log', (name) => {
  const run = scratchFolder();
  const log = write(join(run, name), rewards({ 1: 2 }));
  write(exportFileOf(log, 'csv'), 'step,reward\n1,2\n');
  expect(logFilesOf(run)).toEqual([log]);
});

test('the tracker reports only changes, and keeps in memory only runs that train or are on screen', async () => {
  const root = scratchFolder();
  cpSync(join(ROOT, 'media/sample/grpo-beta-0'), join(root, 'done'), { recursive: true });
  const file = write(join(root, 'live/metrics.jsonl'), rewards({ 1: 0.5 }));
  const events = [];
  const tracker = new RunTracker((event) => events.push(event));
  const interest = { roots: [root], watched: [], patterns: [], stalledAfterMs: 60_000 };
  const settle = async () => {
    for (let count = 0; count < 5; count++) await tracker.tick();
    return events.splice(0);
  };
  const loaded = () => ['done', 'live'].map((name) => tracker.run(join(root, name)).isLoaded);

  tracker.setInterest(interest);
  expect((await settle()).at(-1).runs).toMatchObject([
    { name: 'done', state: { kind: 'finished' }, lastStep: 160, checkpoints: { length: 4 } },
    { name: 'live', state: { kind: 'unconfirmed' }, lastReward: { key: 'reward', value: 0.5 } },
  ]);
  expect(loaded()).toEqual([false, true]);
  expect(await settle()).toEqual([]);

  appendFileSync(file, rewards({ 2: 0.75 }));
  expect((await settle()).at(-1).runs[1]).toMatchObject({ lastStep: 2, state: { kind: 'running' } });
  tracker.setInterest({ ...interest, watched: [join(root, 'done')] });
  expect((await settle()).filter(({ type }) => type === 'overview').at(-1).overview).toMatchObject({
    rowCount: 41,
    checkpointSteps: [40, 80, 120, 160],
  });
  tracker.setInterest(interest);
  await settle();
  expect(loaded()).toEqual([false, true]);
});
