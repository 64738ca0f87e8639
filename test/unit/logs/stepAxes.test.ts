import fc from 'fast-check';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stateOf } from '../../../src/runs/live/runState';
import { events } from '../../support/events';
import { scratchFolder, write } from '../../support/helpers';
import { column, jsonLines, readRun } from '../../support/logs';

async function read(files) {
  const run = scratchFolder();
  for (const [name, content] of Object.entries(files)) write(join(run, name), content);
  const log = await readRun(run);
  const { table, warnings } = log.snapshot;
  const keys = table.columns.map(({ key }) => key);
  return { table, warnings, keys, steps: [...table.steps], state: stateOf(log, 0, Date.now() + 1000).kind };
}

describe('an RLlib trial', () => {
  const returns = [NaN, 12.3, 19.7, 31.1];
  const progress = (rows) =>
    `episode_reward_mean,done,training_iteration\n${returns
      .slice(0, rows)
      .map((value, index) => `${value},${index === 3 ? 'True' : 'False'},${index + 1}\n`)
      .join('')}`;
  const tagged = (step, value) => ({ step, 'ray/tune/episode_reward_mean': value, 'ray/tune/entropy': step / 1000 });
  const board = events(...returns.slice(1).map((value, index) => tagged(500 * (index + 2), value)));

  test('has one row an iteration, with what only its event file holds', async () => {
    const run = await read({ 'progress.csv': progress(4), 'events.out.tfevents.1': board });
    expect(run).toMatchObject({ steps: [1, 2, 3, 4], warnings: [], state: 'finished' });
    expect(column(run.table, 'episode_reward_mean')).toEqual({ 1: NaN, 2: 12.3, 3: 19.7, 4: 31.1 });
    expect(column(run.table, 'ray/tune/entropy')).toEqual({ 2: 1, 3: 1.5, 4: 2 });
    expect(run.keys).not.toContain('ray/tune/episode_reward_mean');
  });

  test('says which rows and files have no iteration', async () => {
    const run = await read({
      'progress.csv': progress(3),
      'events.out.tfevents.1': events(tagged(1000, 99.5)),
      'events.out.tfevents.2': board,
    });
    expect(run).toMatchObject({ steps: [1, 2, 3], state: 'ended' });
    expect(run.warnings).toEqual([
      expect.stringMatching(/tfevents.1 is skipped: it counts steps differently from .*progress.csv/),
      expect.stringMatching(/tfevents.2 is partly skipped/),
    ]);
  });

  test('is read from result.json', async () => {
    const rows = [1, 2, 3].map((count) => ({
      training_iteration: count,
      env_runners: { kl: count },
      done: count === 3,
    }));
    const run = await read({ 'result.json': jsonLines(...rows), 'params.json': '{}' });
    expect(run).toMatchObject({ steps: [1, 2, 3], keys: ['env_runners/kl'], state: 'finished' });
  });
});

test.each([1, 3])("LLaMA-Factory's PPO, logged every %i steps, goes by trainer_log.jsonl", async (every) => {
  const rows = [0.31, 0.77, 1.42].map((reward, index) => ({ step: every * (index + 1), reward, loss: 1 / reward }));
  const run = await read({
    'trainer_log.jsonl': jsonLines(...rows.map(({ step, ...rest }) => ({ current_steps: step, ...rest }))),
    'trainer_state.json': JSON.stringify({ log_history: rows.map((row) => ({ ...row, step: row.step - 1 })) }, null, 1),
  });
  expect(run).toMatchObject({ steps: rows.map(({ step }) => step), warnings: [] });
  expect(Object.values(column(run.table))).toEqual([0.31, 0.77, 1.42]);
});

test('any curve that two logs hold at other steps appears once', async () => {
  const curve = fc.uniqueArray(fc.integer({ min: 1, max: 9999 }), { minLength: 14, maxLength: 40 });
  const property = fc.asyncProperty(
    curve,
    fc.integer({ min: 1, max: 50 }),
    fc.nat(3),
    fc.nat(4),
    async (values, scale, shift, skipped) => {
      const rows = values.map((value, index) => ({ step: index + 1, reward: value / 7 }));
      const other = rows.slice(skipped).map((row) => ({ ...row, step: row.step * scale + shift }));
      const run = await read({ 'metrics.jsonl': jsonLines(...rows), 'events.out.tfevents.1': events(...other) });
      expect(run).toMatchObject({ steps: rows.map(({ step }) => step), warnings: [] });
      expect(Object.values(column(run.table))).toEqual(rows.map(({ reward }) => reward));
    },
  );
  await fc.assert(property, { seed: 19, numRuns: 25 });
});

test('a flat curve shows no other axis', async () => {
  const flat = (steps) => steps.map((step) => ({ step, reward: 0.5, kl: 0.25 }));
  const run = await read({
    'metrics.jsonl': jsonLines(...flat([1, 2, 3])),
    'events.out.tfevents.1': events(...flat([4, 5, 6])),
  });
  expect(run.steps).toEqual([1, 2, 3, 4, 5, 6]);
});

test("rsl_rl's and rl_games' copies of a curve add no rows, and a true time stays", async () => {
  const rows = [0, 1, 2].flatMap((step) => [
    { step, 'Train/mean_reward': step - 1, 'rewards/step': step + 5, 'Perf/time': 9 },
    { step: 7 * step, 'Train/mean_reward/time': step - 1 },
    { step: 100 + step, 'rewards/iter': step + 5 },
  ]);
  const run = await read({ 'events.out.tfevents.1': events(...rows) });
  expect(run.steps).toEqual([0, 1, 2]);
  expect(run.keys.toSorted()).toEqual(['Perf/time', 'Train/mean_reward', 'rewards/step']);
  expect(run.warnings).toEqual([expect.stringContaining('elapsed seconds'), expect.stringContaining('the iteration')]);
});
