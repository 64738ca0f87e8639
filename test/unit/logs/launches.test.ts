import fc from 'fast-check';
import { appendFileSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { momentIn, momentInName, momentOfUnixDate } from '../../../src/logs/clock';
import { logFilesOf } from '../../../src/runs/discovery/runLogFiles';
import { scratchFolder, write } from '../../support/helpers';
import { column, jsonLines, readRun } from '../../support/logs';

/** The rewards of one launch. The whole part of each says which launch it is from. */
const launch = (id, from, to, every = 1) =>
  Object.fromEntries(
    Array.from({ length: Math.floor((to - from) / every) + 1 }, (_, index) => from + index * every).map((step) => [
      step,
      id + step / 1000,
    ]),
  );
const printed = (rows, prefix = '') =>
  Object.entries(rows)
    .map(([step, reward]) => `${prefix}step:${step} - critic/score/mean:${reward} - actor/lr:0.001\n`)
    .join('');
const entries = (rows, more = {}) =>
  Object.entries(rows).map(([step, reward]) => ({ step: Number(step), 'critic/score/mean': reward, ...more }));
const stamped = (rows, date) => jsonLines(...entries(rows, { timestamp: Date.parse(date) / 1000 }));
const state = (rows, best = null) =>
  JSON.stringify({ best_metric: best, log_history: entries(rows), save_steps: 10 }, null, 2);

function runWith(files) {
  const run = scratchFolder();
  for (const [name, content] of Object.entries(files)) write(join(run, name), content);
  return run;
}

async function readWithTimes(run, names, hours) {
  names.forEach((name, index) => utimesSync(join(run, name), 1e9, 1e9 + 3600 * hours[index]));
  const { table, warnings } = (await readRun(run)).snapshot;
  return { rewards: column(table, 'critic/score/mean'), warnings };
}

const [first, resumed, restarted, rolledBack] = [
  launch(1, 1, 60),
  launch(2, 51, 200),
  launch(3, 1, 20),
  launch(4, 31, 40),
];
const whole = { ...first, ...resumed };
const afterRollback = { ...launch(1, 1, 30), ...rolledBack };

describe('whatever the file times, launches are ordered', () => {
  test.each([
    ['by their steps', { 'train.log': printed(first), 'train-resume.log': printed(resumed) }, whole],
    ['by their steps, against their names', { 'z.log': printed(first), 'a.log': printed(resumed) }, whole],
    [
      'when a resume first repeats its values',
      { 'z.log': printed(first), 'a.log': printed({ ...resumed, ...launch(1, 51, 53) }) },
      { ...whole, ...launch(1, 51, 53) },
    ],
    ['when a resume has not caught up', { 'z.log': printed(first), 'a.log': printed(rolledBack) }, afterRollback],
    ['by job numbers', { 'slurm-9.out': printed(first), 'slurm-10.out': printed(restarted) }, restarted],
    [
      'by job numbers, whatever the jobs are called',
      { 'train-412345.out': printed(first), 'again-412399.out': printed(restarted) },
      restarted,
    ],
    [
      'so that a fresh start also replaces the resumes of the launch before',
      { 'slurm-8.out': printed(first), 'slurm-9.out': printed(resumed), 'slurm-10.out': printed(restarted) },
      restarted,
    ],
    [
      'so that going back replaces launches that it has not reached',
      {
        'slurm-7.out': printed(first),
        'slurm-8.out': printed(resumed),
        'slurm-9.out': printed(launch(5, 201, 210)),
        'slurm-10.out': printed(rolledBack),
      },
      afterRollback,
    ],
    [
      'when training returns to a branch that it had left',
      { 'slurm-8.out': printed(first), 'slurm-9.out': printed(rolledBack), 'slurm-10.out': printed(resumed) },
      whole,
    ],
    [
      'by numbered folders',
      { 'logs/attempt_9/a.log': printed(first), 'logs/attempt_10/a.log': printed(restarted) },
      restarted,
    ],
    [
      'by dated folders',
      { 'logs/2026-08-04/23-50-00/a.log': printed(first), 'logs/2026-08-05/00-10-00/a.log': printed(restarted) },
      restarted,
    ],
    ['by numbered names', { 'train.log': printed(first), 'train2.log': printed(restarted) }, restarted],
    ['by rotation', { 'train.log.1': printed(first), 'train.log': printed(restarted) }, restarted],
    [
      'with a log in rotated pieces',
      {
        'a.log.2': printed(launch(1, 1, 20)),
        'a.log.1': printed(launch(1, 21, 40)),
        'a.log': printed(launch(1, 41, 60)),
      },
      first,
    ],
    [
      'by dates in names',
      { 'z_20260804_235000.log': printed(first), 'a-2026-08-05_00-10-00.log': printed(restarted) },
      restarted,
    ],
    [
      'by seconds in names',
      { 'log_1785837600.txt': printed(first), 'log_1785837700.txt': printed(restarted) },
      restarted,
    ],
    [
      'by dates on rows',
      { 'z.log': printed(first, '[2026-08-04 10:00:00] '), 'a.log': printed(restarted, '[2026-08-04 11:00:00] ') },
      restarted,
    ],
    [
      'by dates on rows, against job numbers from another cluster',
      {
        'slurm-900.out': printed(first, '[2026-08-04 10:00:00] '),
        'slurm-12.out': printed(restarted, '[2026-08-09 10:00:00] '),
      },
      restarted,
    ],
    [
      'by dates before the first row',
      {
        'z.log': `Job started at Tue Aug  4 10:00:00 CEST 2026\n${printed(first)}`,
        'a.log': `wandb: Run data is saved locally in /w/wandb/run-20260804_110000-x\n${printed(restarted)}`,
      },
      restarted,
    ],
    [
      'by dates with their zones',
      { 'z.log': printed(first, '2026-08-04T18:00:00+08:00 '), 'a.log': printed(restarted, '2026-08-04T11:00:00Z ') },
      restarted,
    ],
    [
      'by job numbers, where dates may be in different zones',
      {
        'slurm-1.out': printed(first, '[2026-08-04 18:00:00] '),
        'slurm-2.out': printed(restarted, '[2026-08-04 11:00:00] '),
      },
      restarted,
    ],
    [
      'by steps, where a local date cannot be compared with a timestamp',
      { 'z.log': printed(first, '[2026-08-04 18:00:00] '), 'metrics.jsonl': stamped(resumed, '2026-08-04T11:00:00Z') },
      whole,
    ],
    [
      'by the clock of another log of the same launch',
      {
        'z.log': printed(first),
        'z-metrics.jsonl': stamped(launch(1, 1, 5), '2026-08-04T10:00:00Z'),
        'a.log': printed(restarted),
        'a-metrics.jsonl': stamped(launch(3, 1, 5), '2026-08-04T11:00:00Z'),
      },
      restarted,
    ],
    [
      'by a log that has both',
      { 'z.log': printed(first), 'metrics.jsonl': jsonLines(...entries(first), ...entries(restarted)) },
      restarted,
    ],
    [
      'by a resume line, when the rows fall on other steps',
      {
        'z.log': printed(launch(1, 10, 80, 10)),
        'a.log': `Resuming from /out/global_step_55\n${printed(launch(2, 65, 75, 10))}`,
      },
      { ...launch(1, 10, 50, 10), ...launch(2, 65, 75, 10) },
    ],
    [
      'when model output reads like a resume line',
      {
        'z.log': `${printed(launch(1, 1, 55))}Resuming from step 53, we get 4.\n${printed(launch(1, 56, 60))}`,
        'a.log': printed(resumed),
      },
      whole,
    ],
    [
      'when one log holds the first and the third',
      {
        'z.log': `${printed(first)}Resuming from /out/global_step_100\n${printed(launch(3, 101, 110))}`,
        'a.log': printed(launch(2, 51, 100)),
      },
      { ...first, ...launch(2, 51, 100), ...launch(3, 101, 110) },
    ],
    [
      "by a saved history that leaves the console's at a checkpoint",
      { 'train.log': printed(first), 'checkpoint-200/trainer_state.json': state(whole) },
      whole,
    ],
    [
      'by which checkpoint was overwritten',
      Object.fromEntries(
        [10, 20, 30, 40, 50, 60, 70].map((step) => [
          `checkpoint-${step}/trainer_state.json`,
          state(step === 40 ? afterRollback : launch(1, 1, step)),
        ]),
      ),
      afterRollback,
    ],
  ])('%s', async (_, files, rewards) => {
    const [run, names] = [runWith(files), Object.keys(files)];
    for (const direction of [1, -1, 0]) {
      const hours = names.map((_, index) => direction * index);
      expect(await readWithTimes(run, names, hours)).toEqual({ rewards, warnings: [] });
    }
  });

  test('as a simulated trainer ran them, with any of its logs', async () => {
    const plan = fc.record({ back: fc.nat(4), length: fc.integer({ min: 2, max: 25 }), hasRecords: fc.boolean() });
    const hours = fc.array(fc.nat(6), { minLength: 30, maxLength: 30 });
    const plans = fc.array(plan, { minLength: 2, maxLength: 5 });
    const property = fc.asyncProperty(
      plans,
      fc.boolean(),
      fc.boolean(),
      hours,
      async (plans, isSlurm, saves, hours) => {
        const files = {};
        let history = {};
        plans.forEach(({ back, length, hasRecords }, index) => {
          const checkpoint = Math.max(0, 10 * (Math.floor(Object.keys(history).length / 10) - back));
          const rows = launch(index + 1, checkpoint + 1, checkpoint + length);
          const upTo = (step) => Object.fromEntries(Object.entries(history).slice(0, step));
          history = { ...upTo(checkpoint), ...rows };
          const [name, date] = ['qxbmc'[index], `2026-08-04 1${index}:00:00`];
          files[isSlurm ? `slurm-${8 + index}.out` : `${name}.log`] = printed(rows, isSlurm ? '' : `[${date}] `);
          if (hasRecords) files[`${name}-metrics.jsonl`] = stamped(rows, `${date}Z`);
          for (let step = checkpoint + 10; saves && step <= checkpoint + length; step += 10)
            files[`checkpoint-${step}/trainer_state.json`] = state(upTo(step));
        });
        expect(await readWithTimes(runWith(files), Object.keys(files), hours)).toEqual({
          rewards: history,
          warnings: [],
        });
      },
    );
    await fc.assert(property, { numRuns: 60, seed: 17 });
  });
});

describe('where the logs do not decide, file times do, with a warning', () => {
  test.each([
    ['two launches from the start', { 'a.log': printed(first), 'b.log': printed(restarted) }, restarted, first],
    ['two seeds', { 'seed1.log': printed(first), 'seed2.log': printed(restarted) }, restarted, first],
    [
      'a fresh start beside a resumed launch',
      { 'a.log': printed(first), 'b.log': printed(resumed), 'c.log': printed(restarted) },
      restarted,
      whole,
    ],
    [
      'two resumes from the same launch',
      { 'a.log': printed(first), 'b.log': printed(resumed), 'c.log': printed(rolledBack) },
      afterRollback,
      whole,
    ],
    [
      'two resumes that overlap',
      { 'a.log': printed(first), 'b.log': printed(resumed), 'c.log': printed(launch(4, 31, 55)) },
      { ...launch(1, 1, 30), ...launch(4, 31, 55) },
      { ...launch(1, 1, 30), ...launch(4, 31, 50), ...resumed },
    ],
    [
      'local dates that contradict the steps',
      { 'a.log': printed(resumed, '[2026-08-04 11:00:00] '), 'b.log': printed(first, '[2026-08-04 18:00:00] ') },
      first,
      whole,
    ],
  ])('%s', async (_, files, ifLastIsNewest, ifCopied) => {
    const [run, names] = [runWith(files), Object.keys(files)];
    const doubt = (reason) =>
      expect.arrayContaining([expect.stringMatching(new RegExp(`nothing in them shows which came later.*${reason}`))]);
    expect(await readWithTimes(run, names, [1, 2, 3])).toEqual({
      rewards: ifLastIsNewest,
      warnings: doubt('modified more recently'),
    });
    expect(await readWithTimes(run, names, [1, 1, 1])).toEqual({
      rewards: ifCopied,
      warnings: doubt('log reaches a later step'),
    });
  });

  test('but not if the choice changes no value', async () => {
    const run = runWith({ 'a.log': printed(first), 'b.log': printed(launch(1, 1, 20)) });
    expect(await readWithTimes(run, ['a.log', 'b.log'], [1, 2])).toEqual({ rewards: first, warnings: [] });
  });
});

test("a resume's first validation keeps the training row of its step", async () => {
  const run = runWith({
    'z.log': 'step:1 - a/loss:1\nstep:2 - a/loss:2 - val-core/acc:0.2\nstep:3 - a/loss:3\n',
    'a.log': 'step:2 - val-core/acc:0.3\n',
  });
  appendFileSync(join(run, 'a.log'), 'step:3 - a/loss:7\n');
  const { table } = (await readRun(run)).snapshot;
  expect([column(table, 'a/loss'), column(table, 'val-core/acc')]).toEqual([{ 1: 1, 2: 2, 3: 7 }, { 2: 0.3 }]);
});

test('a later job that evaluates old checkpoints replaces no training', async () => {
  const run = runWith({
    'slurm-1.out': `${printed(launch(1, 1, 10))}step:10 - val-core/acc:0.2\n${printed(launch(1, 11, 60))}`,
    'slurm-2.out': 'step:10 - val-core/acc:0.3\n',
  });
  expect(column((await readRun(run)).snapshot.table, 'critic/score/mean')).toEqual(first);
});

test('of checkpoints that continue each other, only the last two histories are read', () => {
  const steps = [10, 20, 30, 40, 50];
  const run = runWith(
    Object.fromEntries(
      steps.map((step) => [`checkpoint-${step}/trainer_state.json`, state(launch(1, 1, step), step / 7)]),
    ),
  );
  expect(logFilesOf(run).map((file) => relative(run, join(file, '..')))).toEqual(['checkpoint-40', 'checkpoint-50']);
});

test.each([
  [momentIn('2026-08-04T10:00:00.5+05:30'), '2026-08-04T04:30:00.500Z', 'utc'],
  [momentIn('2026-08-04 10:00:00 -0700'), '2026-08-04T17:00:00Z', 'utc'],
  [momentIn('2026-08-04 10:00:00,250 - INFO'), '2026-08-04T10:00:00.250Z', 'local'],
  [momentOfUnixDate('Tue Aug  4 10:00:00 UTC 2026'), '2026-08-04T10:00:00Z', 'utc'],
  [momentOfUnixDate('Tue Dec 15 10:00:00 2026'), '2026-12-15T10:00:00Z', 'local'],
  [momentInName('2026-08-04/10-00-07'), '2026-08-04T10:00:07Z', 'local'],
])('dates are read with their zones: %#', (moment, date, clock) => {
  expect(moment).toEqual({ seconds: Date.parse(date) / 1000, clock });
});
