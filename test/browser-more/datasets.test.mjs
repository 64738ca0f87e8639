import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const MARKUP = '<img src=x onerror=alert(1)>';

let editor, ui, sample;

beforeAll(async () => {
  sample = copySample();
  cpSync(join(FIXTURES, 'sets/verl.parquet'), join(sample, 'val.parquet'));
  write(join(sample, 'notes.csv'), `asked,said\n${MARKUP}, The sum is 12.\n`);
  editor = await startEditor({
    home: scratchFolder(),
    vsix: join(ROOT, 'dist/runlens.vsix'),
    settings: {
      'workbench.colorTheme': 'Dark Modern',
      'runlens.sampling.responses': 2,
      'runlens.sampling.maxNewTokens': 16,
      'runlens.seed': 5,
    },
  });
  ui = workbench(editor);
  await editor.open(sample);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

async function answer(placeholder, option) {
  await ui.question(placeholder);
  await ui.prompt.locator('.monaco-list-row').filter({ hasText: option }).first().click();
}

/** On a copy of the run, so that it samples for itself and saves nothing here. */
async function fromCli(...flags) {
  const sets = ['--split-by', 'data_source', '--on-task', 'val.parquet#maths/small', '--off-task', 'val.parquet'];
  const sampling = ['--responses', '2', '--max-new-tokens', '16', '--seed', '5', '--device', 'cpu', '--format', 'json'];
  const copy = copySample();
  cpSync(join(sample, 'val.parquet'), join(copy, 'val.parquet'));
  const { stdout } = await runCli(['kl', 'grpo-beta-0/checkpoint-160', ...sets, ...sampling, ...flags], { cwd: copy });
  return JSON.parse(stdout).checkpoints[0];
}
const onTask = async () =>
  Number(await ui.view.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure').innerText());

test('a file with unusual columns is previewed once they are named, and its text stays text', async () => {
  await ui.rightClick('notes.csv', 'Preview scored tokens');
  await answer(/^The model whose tokenizer/, 'base');
  await ui.screen.chooseFor('notes.csv', 'Prompt column', 'asked');
  await ui.screen.chooseFor('notes.csv', 'Response column', 'said');
  expect(await ui.view.locator('img').count()).toBe(0);
  await ui.screen.start();
  const text = ui.view.locator('pre');
  expect(await text.textContent()).toBe(`${MARKUP} The sum is 12.`);
  expect((await text.locator('mark').allTextContents()).join('')).toBe(' The sum is 12.');
  expect(await ui.view.locator('img').count()).toBe(0);
  await ui.command('View: Close All Editors');
});

test("verl's prompts are split by source, previewed, and scored on the reference's samples", async () => {
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  for (const name of ['on-task-addition', 'off-task-stories', 'off-task-weather']) await ui.screen.removeSet(name);
  await ui.screen.choose('Add a set', 'val.parquet');
  const set = ui.screen.set('val.parquet');
  const columns = 'prompt from "prompt" · graded by "reward_model.ground_truth"';
  await set.getByText(`reference's samples · ${columns} · can be split by data_source`).waitFor();
  await set.getByRole('button', { name: 'Columns and split' }).click();
  await ui.screen.chooseFor('val.parquet', 'Split by', 'data_source');
  await ui.screen.chooseFor('val.parquet', /^words/, 'off-task');
  await ui.screen.status.getByText(/This job samples up to/).waitFor();
  expect(await ui.screen.chosen('Split by')).toMatch(/^data_source/);
  await ui.screenshot('split');
  await ui.view.getByRole('button', { name: 'Preview scored tokens' }).click();
  await ui.view.getByRole('heading', { name: 'val: words (off-task)' }).waitFor();
  expect(existsSync(join(sample, 'grpo-beta-0/.runlens'))).toBe(false);

  await editor.page.getByRole('tab', { name: 'Compute KL: grpo-beta-0' }).click();
  await ui.screen.start();
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  expect(await ui.view.getByRole('table', { name: 'Sets', exact: true }).innerText()).toMatch(
    /val: maths\/small\s+on-task\s+\d/,
  );
  await ui.view.getByText("scored on the reference's samples").waitFor();
  expectClose(await onTask(), (await fromCli()).summary.kl.onTask.mean, 5e-4);
});

test('own samples make a second setup, on which k3 is an estimate, and they can be read', async () => {
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  await ui.screen.choose('Responses from', "checkpoint's own samples");
  await ui.screen.start();
  await ui.view.getByText("scored on the checkpoint's own samples").waitFor();
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  const wanted = await fromCli('--text', 'checkpoint');
  expectClose(await onTask(), wanted.summary.kl.onTask.mean, 5e-4);
  expect(await ui.view.getByRole('table', { name: 'All checkpoints' }).getByRole('row').count()).toBe(5);
  await ui.moreOptions();
  await ui.view.getByRole('combobox', { name: 'Measure' }).click();
  await ui.view.getByRole('option', { name: 'k3' }).click();
  await ui.view.getByText(/Here it estimates KL/).waitFor();
  await ui.screenshot('own-samples');

  await ui.view.getByRole('button', { name: 'Show all sampled responses of checkpoint-160' }).click();
  await ui.view.getByRole('heading', { name: /^Sampled responses for the KL of checkpoint-160/ }).waitFor();
  expect(await ui.view.locator('.response').allTextContents()).toEqual(
    wanted.sets.flatMap(({ samples }) => samples.map(({ response }) => response.text)),
  );
});
