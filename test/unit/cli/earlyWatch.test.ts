import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { RunCheckpoints, watchedFolderOf } from '../../../src/runs/live/runCheckpoints';
import { copyModels, expectPyTorchValues, MODEL_CASES, ROOT, runCli } from '../../support/helpers';
import { verlFiles, verlRows, writeFiles } from '../../support/projects';

const OUTPUT = 'checkpoints/sums/grpo';

/** Two verl experiments that have logged a step and saved nothing. */
function project() {
  const at = copyModels('llama');
  const more = { actor_rollout_ref: { model: { path: 'llama/base' } }, data: { train_files: 'samples.jsonl' } };
  writeFiles(at(), {
    ...verlFiles('grpo', { 1: 0.5 }, { more }),
    ...verlFiles('ppo', { 1: 0.25 }, { time: '11-00-00' }),
  });
  const save = (folder) => (cpSync(at('llama/checkpoint-1'), at(folder), { recursive: true }), at(folder));
  return { at, save };
}

describe('a watch that starts before the first checkpoint', () => {
  test.each([OUTPUT, 'grpo.log', 'tensorboard_log/sums/grpo', 'wandb/run-20260822_100000-idgrpo'])(
    "on %s finds its own run's checkpoints, and no others",
    (path) => {
      const { at, save } = project();
      expect(watchedFolderOf(at(path))).toBe(at(OUTPUT));
      const checkpoints = new RunCheckpoints(at(path));
      save('checkpoints/sums/ppo/global_step_1');
      expect([checkpoints.look(), checkpoints.look()]).toEqual([[], []]);
      const own = save(`${OUTPUT}/global_step_2`);
      expect([checkpoints.look(), checkpoints.look(), checkpoints.look()]).toEqual([[], [own], []]);
    },
  );

  test.each([
    'out/checkpoint-5',
    'out/v0-20260822-100000/checkpoint-5',
    'out/weights/step_5',
    'out/sums/a/global_step_5',
  ])('on an empty folder finds %s', (folder) => {
    const { at, save } = project();
    mkdirSync(at('out'));
    const checkpoints = new RunCheckpoints(watchedFolderOf(at('out')));
    expect(checkpoints.look()).toEqual([]);
    const own = save(folder);
    expect([checkpoints.look(), checkpoints.look()]).toEqual([[], [own]]);
  });

  test.each([
    ['checkpoints/sums/gpro', /gpro: there is no such folder, and no nearby log names it/],
    [
      'lone.log',
      /lone.log: this log does not record where the checkpoints will be saved. Watch the trainer's output folder/,
    ],
    ['many', /many: this folder contains several runs, such as a and b. Watch one of them/],
  ])('on %s could never score, and is refused', async (path, message) => {
    const { at, save } = project();
    writeFiles(at(), { 'lone.log': verlRows({ 1: 0.125 }) });
    for (const run of ['a', 'b']) save(`many/${run}/checkpoint-1`);
    expect(await runCli(['kl', at(path), '--watch'])).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(message),
    });
  });

  test('scores that checkpoint as it was trained', async () => {
    const { at, save } = project();
    const args = ['kl', 'grpo.log', '--watch', '--as-trained', '--device', 'cpu', '--format', 'json'];
    const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...args], { cwd: at() });
    let [stdout, stderr] = ['', ''];
    child.stdout.on('data', (piece) => (stdout += piece));
    child.stderr.on('data', (piece) => (stderr += piece));
    try {
      await expect.poll(() => stderr, { timeout: 60_000 }).toContain(`Watching ${at(OUTPUT)} for checkpoints`);
      save(`${OUTPUT}/global_step_2/actor/huggingface`);
      await expect.poll(() => stdout, { timeout: 120_000 }).toMatch(/\n$/);
    } finally {
      child.kill('SIGINT');
    }
    await once(child, 'close');
    expectPyTorchValues(JSON.parse(stdout).checkpoints[0].sets[0].samples, MODEL_CASES[0].samples);
  });
});
