import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { copySample, expectClose, FIXTURES, readJson, runCli, scratchFolder } from '../../support/helpers';
import { DEFAULT_QUERY } from '../../../src/metrics/overview/view';
import { RunTracker } from '../../../src/runs/live/runTracker';
import { overviewAnswers } from '../../../src/worker/overview';
import { writeFiles } from '../../support/projects';
import { rewardAt, sweepFiles } from '../../support/sweep';

const project = () => writeFiles(join(scratchFolder(), 'project'), sweepFiles());
const ls = async (cwd, ...args) => JSON.parse((await runCli(['ls', ...args, '--format', 'json'], { cwd })).stdout);

/** The editor's side: the tracker that its worker runs, after it has read and freed every run. */
async function editorOn(root: string) {
  const tracker = new RunTracker(() => undefined);
  tracker.setInterest({ roots: [root], watched: [], patterns: [], stalledAfterMs: 0 });
  await tracker.tick();
  const overview = async (query = {}) =>
    (await overviewAnswers(tracker).runsOverview({ ...DEFAULT_QUERY, ...query }, null)).overview;
  const run = (name: string) => tracker.run(tracker.listedRuns().find((each) => each.name.includes(name)).path);
  return { tracker, overview, run };
}

test("three trainers' runs get their scores, group and settings, the same in ls as in the editor", async () => {
  const cwd = project();
  const { runs } = await ls(cwd, '--sort', 'reward');
  expect(runs.map(({ reward }) => reward)).toEqual(runs.map((_, index) => rewardAt(index + 1)));
  expect(runs.map(({ evalScore }) => evalScore)).toEqual(runs.map((_, at) => (at < 8 ? rewardAt(at + 1) / 2 : null)));
  expect(runs.map(({ group }) => group)).toEqual(['trl', 'sums', 'tinker'].flatMap((group) => Array(4).fill(group)));
  expect(runs.map(({ settings }) => [Number(settings.learning_rate), settings.seed, settings.group_size])).toEqual(
    ['8', '16', '4'].flatMap((size) => [1e-6, 5e-6].flatMap((rate) => ['0', '1'].map((seed) => [rate, seed, size]))),
  );
  const { rows, settings } = await (await editorOn(cwd)).overview({ sortBy: 'reward', descending: false });
  expect(rows.map((row) => [row.reward.value, row.evalScore?.value ?? null, row.group, row.settings[1]])).toEqual(
    runs.map((run) => [run.reward, run.evalScore, run.group, run.settings[settings[1].key]]),
  );
  expect(rows.slice(0, 2).map(({ label }) => label)).toEqual(['…lr1e-6…seed0', '…lr1e-6…seed1']);
});

test('a search narrows the runs, and the settings to those that differ among them', async () => {
  const { overview } = await editorOn(project());
  const numbers = async (search: string) =>
    (await overview({ search, sortBy: 'reward', descending: false })).rows.map(({ reward }) => reward.value * 16);
  expect(await numbers('meta-llama seed = 1')).toEqual([10, 12]);
  expect(await numbers('lr>2e-6, -verl reward <= 0.6875')).toEqual([3, 4, 11]);
  expect(await numbers('"group size" != 8 eval > 0.2')).toEqual([7, 8]);
  expect(await numbers('project=sums learning_rate=0.000001 seed=')).toEqual([5, 6]);
  expect(await numbers('beta > 0')).toEqual([1, 2, 3, 4]);
  expect((await overview({ search: 'trl seed0' })).settings.map(({ label }) => label)).toEqual(['Learning rate']);
  // Tinker's runs have no eval score, so they come last either way.
  for (const descending of [false, true])
    expect((await overview({ sortBy: 'eval', descending })).rows.slice(8).map(({ group }) => group)).toEqual(
      Array(4).fill('tinker'),
    );
});

test.each([
  [['--search', 'rewrd > 0.5'], /no column or setting is called "rewrd"/],
  [['--search', 'reward > high'], /"high" is not a number/],
  [['--sort', 'best'], /--sort: no column or setting is called "best"/],
  [['--setup', 'main'], /there is no saved setup main/],
])('%j is refused', async (args, message) => {
  const refusal = { status: 2, stderr: expect.stringMatching(message) };
  expect(await runCli(['ls', ...args], { cwd: project() })).toMatchObject(refusal);
});

test('tags and notes reach ls, also for a run that is one log, and after the project has moved', async () => {
  const first = writeFiles(project(), { 'lone.jsonl': '{"step": 1, "reward": 2}\n' });
  const { run, overview } = await editorOn(first);
  const note = '=1+1, "quoted" <b>naïve</b>';
  for (const name of ['lone', 'trl-math-lr1e-6-bs256-seed0', 'verl-math-lr1e-6-bs256-seed0'])
    run(name).changeNotes({ addTags: ['best', 'long run', 'best', 'gone'], note });
  run('lone').changeNotes({ removeTags: ['gone'] });
  expect((await overview({ search: 'tag = gone' })).rows).toHaveLength(2);

  const cwd = join(first, '../moved');
  renameSync(first, cwd);
  // verl's run now has checkpoints, which give it another path.
  writeFiles(cwd, { 'checkpoints/sums/qwen2.5-7b-verl-math-lr1e-6-bs256-seed0/global_step_20/data.pt': '' });
  const { runs } = await ls(cwd, '--search', 'tag = "Long run"', '--sort', 'reward');
  expect(runs.map(({ reward, tags, note, checkpoints }) => [reward, tags, note, checkpoints])).toEqual([
    [rewardAt(1), ['best', 'long run', 'gone'], note, []],
    [rewardAt(5), ['best', 'long run', 'gone'], note, [20]],
    [2, ['best', 'long run'], note, []],
  ]);
  const { stdout: csv } = await runCli(['ls', '--search', 'lone', '--format', 'csv'], { cwd });
  expect(csv).toContain(`,"best, long run","'=1+1, ""quoted"" <b>naïve</b>"`);
});

test('a damaged file of notes is named, and is not written over', async () => {
  const cwd = project();
  const file = join(cwd, 'trl/qwen2.5-7b-trl-math-lr1e-6-bs256-seed0/.runlens/notes.json');
  const damaged = (await editorOn(cwd)).run('trl-math-lr1e-6-bs256-seed0');
  damaged.changeNotes({ note: 'Keep this.' });
  expect(existsSync(file)).toBe(true);
  writeFileSync(file, '{"format": 1, "tags": [], "note": "Keep th');
  expect(() => damaged.changeNotes({ addTags: ['new'] })).toThrow(/notes\.json/);
  expect(readFileSync(file, 'utf8')).toMatch(/Keep th$/);
  const { status, stdout, stderr } = await runCli(['ls'], { cwd });
  expect([status, stdout.trim().split('\n').length]).toEqual([0, 13]);
  expect(stderr).toMatch(/^warning: A run's tags and note could not be read\. .*notes\.json/);
});

test("the KL columns are PyTorch's, of one named setup, and reach a run whose values were freed", async () => {
  const cwd = copySample();
  const { tracker, overview } = await editorOn(cwd);
  expect((await overview()).setup).toBe(null);
  const sets = ['--on-task', 'sets/on-task-addition.jsonl', '--off-task', 'sets/off-task-stories.jsonl'];
  const score = async (...args: string[]) =>
    expect((await runCli(['kl', ...args, '--ref', 'base', ...sets, '--device', 'cpu'], { cwd })).status).toBe(0);
  await score('grpo-beta-0/checkpoint-40', 'grpo-beta-0/checkpoint-80');
  await score('grpo-beta-0.2/checkpoint-160', '--temperature', '0.5');

  const { runs, setup } = await ls(cwd);
  const exact = readJson(join(FIXTURES, 'sample-kl.json'))['grpo-beta-0/checkpoint-80'];
  expectClose(runs[0].kl.onTask, exact['on-task-addition'], 1e-4);
  expectClose(runs[0].kl.offTask, exact['off-task-stories'], 1e-4);
  expect([runs[0].kl.step, runs[1].kl]).toEqual([80, null]);
  expect((await runCli(['ls'], { cwd })).stdout).toContain(`in nats per token, under the setup "${setup.name}"`);

  tracker.searchSoon();
  await tracker.tick();
  const shown = await overview({ sortBy: 'on-task' });
  expect(shown.rows.map(({ kl }) => kl?.onTask)).toEqual([runs[0].kl.onTask, undefined]);
  const other = shown.setups.find(({ id }) => id !== setup.id);
  expect((await ls(cwd, '--setup', other.name)).runs.map(({ kl }) => kl?.step)).toEqual([undefined, 160]);
});
