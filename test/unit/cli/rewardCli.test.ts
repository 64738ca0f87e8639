import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { loggedCurves } from '../../../src/metrics/loggedKeys';
import { loadResults, viewOf } from '../../support/results';
import { TrackedRun } from '../../../src/runs/live/trackedRun';
import { resultTabsOf } from '../../../src/worker/inspector';
import { editJson, expectClose, readJson, runCli } from '../../support/helpers';
import { copyReward, REWARDS, setFile } from '../../support/rewards';

const LOGGED = readJson(join(REWARDS, 'trl/expected.json')).filter(({ set }) => set === 'sums');
let run, first;

const reward = (path, ...flags) => runCli(['reward', path, '--device', 'cpu', ...flags]);
const ofRun = (...flags) => reward(run, '--pairs', setFile('sums'), '--as-trained', ...flags);

beforeAll(async () => {
  run = copyReward('trl/run');
  first = await ofRun('--format', 'json');
});

test('a run gives the accuracy and loss that TRL logged at each checkpoint', () => {
  const { checkpoints } = JSON.parse(first.stdout);
  expect(checkpoints.map(({ step }) => step)).toEqual([10, 20, 30]);
  checkpoints.forEach(({ sets: [{ accuracy, loss, samples }] }, at) => {
    expectClose(accuracy, LOGGED[at].accuracy, 1e-6);
    expectClose(loss, LOGGED[at].loss, 1e-5);
    expectClose(samples[47].rejected, LOGGED[at].scores[47][1], 0, 2e-5);
  });
});

test("the run's panel and the Runs view get the results, beside the logged accuracies", async () => {
  const tracked = new TrackedRun(run, { patterns: [], stalledAfterMs: 1000 });
  await tracked.refresh();
  expect(tracked.summary).toMatchObject({ kind: 'reward', lastReward: { key: 'accuracy' } });
  expect(resultTabsOf(run)).toEqual(['reward']);
  const { checkpoints } = viewOf(run, 'reward');
  const [train, evaluation] = loggedCurves('reward', tracked.data).map(({ curve }) => curve);
  expect([train.formula, train.points.length, evaluation.formula]).toEqual(['accuracy', 15, 'eval_accuracy']);
  checkpoints.forEach(({ summary }, at) => expectClose(summary.sets[0].accuracy, evaluation.points[at].value, 1e-6));
});

test('saved results are used again, outlive their checkpoint, and are replaced if damaged', async () => {
  rmSync(join(run, 'checkpoint-10'), { recursive: true });
  const saved = join(run, '.runlens/reward');
  editJson(
    join(
      saved,
      readdirSync(saved).find((name) => name.startsWith('checkpoint-20')),
    ),
    { sets: [] },
  );
  expect(loadResults(run, 'reward').problems).toEqual([expect.stringContaining('this saved result is corrupted')]);
  const { stdout, stderr } = await ofRun('--format', 'csv');
  expect(stderr.match(/\S+(?= is unchanged)/g)).toEqual(['checkpoint-30']);
  const lines = stdout.trim().split('\n');
  expect(lines[0]).toBe('checkpoint,step,set,line,chosen,rejected,margin,chosen_tokens,rejected_tokens,truncated');
  expect(lines).toHaveLength(1 + 3 * 48);
  expectClose(Number(lines[1].split(',')[4]), LOGGED[0].scores[0][0], 0, 2e-5);
  expect(loadResults(run, 'reward').problems).toEqual([]);
});

test('other tokens are not taken for the saved ones', async () => {
  editJson(join(run, 'checkpoint-30/tokenizer_config.json'), { eos_token: '<|im_start|>' });
  const { stdout, stderr } = await ofRun();
  expect(stderr.match(/\S+(?= is unchanged)/g)).toEqual(['checkpoint-20']);
  expect(stdout).toMatch(new RegExp(`checkpoint-20 +sums +48 +${(100 * LOGGED[1].accuracy).toFixed(1)}%`));
  expect(stdout.match(/^ {2}chosen: /gm)).toHaveLength(3);
});

test('steps are listed with their scores', async () => {
  const [{ accuracy }] = readJson(join(REWARDS, 'prm/expected.json'));
  const { stdout } = await reward(copyReward('prm/run'), '--steps', setFile('steps'), '--worst', '1');
  expect(stdout).toMatch(new RegExp(`checkpoint-40 +steps +36 +${(100 * accuracy).toFixed(1)}%`));
  expect(stdout).toMatch(/^ {2}[01]\.\d{3} {2}\d+ \+ \d is .*\(labelled (good|bad)/m);
});

test.each([
  [['kl', join(REWARDS, 'trl/run')], /reward model or critic.*runlens reward/],
  [['tokens', join(REWARDS, 'trl/run')], /is a reward model, but this command works only for language/],
  [['reward', join(REWARDS, 'trl/run')], /--pairs/],
  [['reward', join(REWARDS, 'trl/run'), '--pairs', 'absent.jsonl', '--device', 'cpu'], /absent\.jsonl/],
])('bad input exits with 2 and one message: %#', async (args, message) => {
  const { status, stdout, stderr } = await runCli(args);
  expect([status, stdout, stderr.trim().split('\n')]).toEqual([2, '', [expect.stringMatching(message)]]);
});
