import { renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runCli, scratchFolder } from '../../support/helpers';
import { printedConfig, verlFiles, verlRows, writeFiles } from '../../support/projects';

const RUN = 'checkpoints/sums/grpo';

const project = () =>
  writeFiles(join(scratchFolder(), 'project'), {
    ...verlFiles('grpo', { 1: 0.25, 2: 0.5 }),
    [`${RUN}/global_step_2/data.pt`]: '',
    'later/train.log': verlRows({ 3: 0.75 }),
    'notes.log': 'Nothing to see here.\n',
  });

const json = async (cwd, ...args) => JSON.parse((await runCli([...args, '--format', 'json'], { cwd })).stdout);
const stepsOf = async (cwd, ...args) => (await json(cwd, 'metrics', ...args)).rows.map(({ step }) => step);

test('ls and compare see the same runs', async () => {
  const cwd = project();
  const logs = ['grpo.log', 'sums/grpo.jsonl'].map((name) => expect.stringContaining(join('project', name)));
  expect((await json(cwd, 'ls')).runs).toMatchObject([
    {
      path: expect.stringContaining(join(RUN)),
      name: 'grpo',
      step: 2,
      reward: 0.5,
      checkpoints: [2],
      logs: expect.arrayContaining(logs),
    },
    { name: 'later', state: expect.stringMatching(/^(running|stalled)$/), step: 3, reward: 0.75, checkpoints: [] },
  ]);
  expect((await json(cwd, 'compare', '.', '--baseline', 'later')).runs.map(({ name }) => name)).toEqual([
    'grpo',
    'later',
  ]);
  const { stdout: table } = await runCli(['ls', '--sources', 'checkpoints'], { cwd });
  expect(table).toMatch(/^grpo +checkpoints.sums.grpo +\w+ +2 +0\.5000 +1 +5 /m);
  expect(table).toMatch(/Log +grpo\.log +Its setting trainer\.default_local_dir/);
  const { stdout: csv } = await runCli(['ls', 'later', '--format', 'csv'], { cwd });
  expect(csv).toMatch(
    /^path,name,state,step,reward,checkpoints,logs,stateDetail,group,evalScore,onTaskKl,offTaskKl,klStep,setup,alerts,updated,tags,note\r?\n.*train\.log,later,\w+,3,0\.75,,.*train\.log/,
  );
});

test('an attached or detached log is remembered, also after the project has moved', async () => {
  const first = project();
  expect(await stepsOf(first, RUN, '--log', 'later/train.log')).toEqual([1, 2, 3]);
  const cwd = join(first, '../moved');
  renameSync(first, cwd);
  expect((await json(cwd, 'ls')).runs).toMatchObject([{ name: 'grpo', step: 3 }]);
  expect(await stepsOf(cwd, RUN, '--detach-log', 'later/train.log', '--detach-log', 'grpo.log')).toEqual([1, 2]);
  expect((await json(cwd, 'ls')).runs.map(({ name }) => name)).toEqual(['grpo', 'grpo.log', 'later']);
});

test('a log stands for itself, unless its whole run is asked for', async () => {
  const config = printedConfig({ trainer: { project_name: 'p', experiment_name: 'e' } });
  const cwd = writeFiles(scratchFolder(), {
    'slurm-1.out': config + verlRows({ 1: 1 }),
    'slurm-2.out': config + verlRows({ 2: 1 }),
  });
  expect([await stepsOf(cwd, 'slurm-2.out'), await stepsOf(cwd, 'slurm-2.out', '--whole-run')]).toEqual([[2], [1, 2]]);
  expect((await json(cwd, 'ls')).runs).toMatchObject([{ name: 'e', step: 2 }]);
});

test.each([
  [['ls', 'absent'], /absent: there is no such folder/],
  [['metrics', RUN, '--log', 'absent.log'], /absent\.log: there is no such file/],
  [['metrics', RUN, '--log', '.'], /this is the run's own folder, or a folder that contains it/],
  [['metrics', RUN, '--detach-log', 'notes.log'], /notes\.log: this is not one of the sources of grpo/],
  [['kl', RUN, 'later', '--log', 'notes.log'], /--log: this option applies to one run/],
])('%j is refused', async (args, message) => {
  expect(await runCli(args, { cwd: project() })).toMatchObject({ status: 2, stderr: expect.stringMatching(message) });
});
