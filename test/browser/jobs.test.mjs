import { cpSync, readFileSync, renameSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { verlFiles, writeFiles } from '../support/projects';
import { copyReward, setFile } from '../support/rewards';
import { fillWithNaN } from '../support/safetensors';
import { loadResults } from '../support/results';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const WATCH = 'Score new checkpoints as they appear';
const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const patiently = { timeout: 90_000 };

let editor, page, ui, sample;
const at = (...names) => join(sample, ...names);
const saved = (run, kind) => loadResults(at(run), kind).setups.map((results) => results.map(({ step }) => step));
const choose = (run, set) =>
  write(at(run, '.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: '../base' },
    sets: [{ role: 'on-task', file: `../sets/${set}.jsonl` }],
  });

async function answer(...questions) {
  for (const question of questions) {
    await ui.question(question);
    await page.keyboard.press('Enter');
  }
}

beforeAll(async () => {
  sample = copySample();
  for (const run of ['broken', 'slow']) cpSync(at('grpo-beta-0'), at(run), { recursive: true });
  for (const run of ['broken', 'grpo-beta-0']) choose(run, 'on-task-addition');
  fillWithNaN(at('broken/checkpoint-80'));
  truncateSync(at('broken/checkpoint-160/model.safetensors'), 9999);
  const rows = Array.from({ length: 60 }, (_, id) => ({ prompt_ids: [id], completion_ids: Array(500).fill(id) }));
  write(at('sets/long.jsonl'), rows.map((row) => JSON.stringify(row)).join('\n'));
  choose('slow', 'long');
  for (const step of [120, 160]) renameSync(at(`grpo-beta-0/checkpoint-${step}`), at(`sets/.later-${step}`));
  cpSync(copyReward('trl/run'), at('reward-run'), { recursive: true });
  cpSync(setFile('sums'), at('reward-run/sums.jsonl'));
  cpSync(at('base'), at('verl/models/base'), { recursive: true });
  cpSync(at('sets/on-task-addition.jsonl'), at('verl/data/train.jsonl'));
  const more = {
    actor_rollout_ref: { model: { path: 'models/base' }, rollout: { temperature: 0.6 } },
    data: { train_files: 'data/train.jsonl', max_response_length: 16 },
  };
  writeFiles(at('verl'), verlFiles('early', { 1: 0.5 }, { more }));
  const settings = { 'workbench.colorTheme': 'Dark Modern' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(sample);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

test('a half-written checkpoint is not ticked, and a NaN one is named while the others are scored', async () => {
  await ui.rightClick('broken', COMPUTE);
  expect(await ui.screen.ticked()).toEqual(['checkpoint-40', 'checkpoint-80', 'checkpoint-120']);
  expect(await ui.screen.row('Checkpoints').innerText()).toMatch(/checkpoint-160\s*incomplete/);
  await ui.screen.start();
  await ui.notification(/Left out checkpoint-80.*NaN/).waitFor();
  await ui.view.getByRole('heading', { name: /of checkpoint-120/ }).waitFor();
  await ui.view
    .getByText(/checkpoint-80.*NaN/)
    .first()
    .waitFor();
  const shown = await ui.view.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure').innerText();
  expectClose(Number(shown), PYTORCH['grpo-beta-0/checkpoint-120']['on-task-addition'], 5e-4);
  expect(saved('broken')).toEqual([[40, 120]]);
  await ui.screenshot('job-with-failure');
  await ui.command('Notifications: Clear All Notifications');
});

test('a job that a reload cuts off is offered again, and goes on from what it had finished', async () => {
  await ui.rightClick('slow', COMPUTE);
  await ui.screen.start();
  await expect.poll(() => saved('slow').length, { ...patiently, interval: 20 }).toBe(1);
  process.kill(ui.scorers()[0], 'SIGSTOP');
  const [[first]] = loadResults(at('slow')).setups;
  // The page that opens with the first result would close the command palette.
  await ui.view.getByRole('heading', { name: /of checkpoint-40/ }).waitFor();
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  const offer = ui.notification('KL of 4 checkpoints in slow');
  await offer.waitFor();
  await ui.screenshot('resume');
  await offer.getByRole('button', { name: 'Resume' }).click();
  await expect.poll(() => saved('slow'), patiently).toEqual([[40, 80, 120, 160]]);
  expect(loadResults(at('slow')).setups[0][0]).toEqual(first);
});

test('a watch keeps its own sets when others are picked, and shows a broken checkpoint until it is mended', async () => {
  await ui.command('View: Close All Editors');
  await ui.rightClick('grpo-beta-0', WATCH);
  await ui.screen.start();
  await expect.poll(() => saved('grpo-beta-0'), patiently).toEqual([[40, 80]]);
  // A one-off job leaves its reference and sets in this file.
  choose('grpo-beta-0', 'off-task-weather');
  const config = readFileSync(at('sets/.later-120/config.json'), 'utf8');
  write(at('sets/.later-120/config.json'), config.replace(/\s*}\s*$/, ',}'));
  for (const step of [120, 160]) renameSync(at(`sets/.later-${step}`), at(`grpo-beta-0/checkpoint-${step}`));
  await expect.poll(() => saved('grpo-beta-0'), patiently).toEqual([[40, 80, 160]]);
  const row = page.getByRole('treeitem').filter({ hasText: 'Watching grpo-beta-0' });
  await row.filter({ hasText: /1 checkpoint failed.*checkpoint-120.*not valid JSON/ }).waitFor();
  await ui.screenshot('watch-with-failure');

  write(at('grpo-beta-0/checkpoint-120/config.json'), config);
  await row.filter({ hasText: 'new checkpoints are scored' }).waitFor();
  expect(saved('grpo-beta-0')).toEqual([[40, 80, 120, 160]]);
});

test("a reward model's run can be watched", async () => {
  await ui.command('View: Show Explorer');
  await ui.rightClick('reward-run', WATCH);
  await answer(/^Files with "chosen"/, 'Whether to add an EOS token to each text');
  await expect.poll(() => saved('reward-run', 'reward'), patiently).toEqual([[10, 20, 30]]);
});

test("a run with no checkpoint yet can be watched, with the run's own reference, data and temperature", async () => {
  await ui.command('Notifications: Clear All Notifications');
  await ui.command('RunLens: Focus on Runs View');
  await page.getByRole('treeitem', { name: /^early/ }).click({ button: 'right' });
  await page.getByRole('menuitem', { name: WATCH }).hover();
  await page.keyboard.press('Enter');
  expect(await ui.screen.value('Reference')).toBe(at('verl/models/base'));
  expect(await ui.screen.row('Reference').innerText()).toContain('named in');
  expect(await ui.screen.set('train.jsonl').innerText()).toContain('data.train_files in');
  expect(await ui.screen.value('Temperature')).toBe('0.6');
  expect(await ui.screen.row('Temperature').innerText()).toContain('actor_rollout_ref.rollout');
  await ui.screen.checked();
  await ui.screenshot('as-trained');
  await ui.screen.start();
  await page.getByRole('treeitem').filter({ hasText: 'Watching early' }).waitFor();

  const run = 'verl/checkpoints/sums/early';
  cpSync(at('grpo-beta-0/checkpoint-40'), at(run, 'global_step_2/actor/huggingface'), { recursive: true });
  await expect.poll(() => saved(run), patiently).toEqual([[2]]);
  const [[{ temperature, reference, sets }]] = loadResults(at(run)).setups;
  expect([temperature, reference.path, sets[0].name]).toEqual([0.6, at('verl/models/base'), 'train']);
});
