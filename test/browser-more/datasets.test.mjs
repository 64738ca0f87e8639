import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const MARKUP = '<img src=x onerror=alert(1)>';
const REVIEW = /^Check how the sets are read/;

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
const confirm = () => ui.prompt.getByRole('button', { name: 'OK' }).click();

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
  Number(await ui.view.getByRole('group', { name: 'on-task', exact: true }).locator('.figure').innerText());

test('a file with unusual columns is previewed once they are named, and its text stays text', async () => {
  await ui.rightClick('notes.csv', 'Preview scored tokens');
  await answer(/^The model whose tokenizer/, 'base');
  for (const [kind, column] of Object.entries({ prompt: 'asked', response: 'said' })) {
    await answer(REVIEW, 'notes.csv');
    await answer('How to read this file', `Name the ${kind} column`);
    await answer(`The column that holds the ${kind}`, column);
  }
  await answer(REVIEW, 'Preview scored tokens');
  const text = ui.view.locator('pre');
  expect(await text.textContent()).toBe(`${MARKUP} The sum is 12.`);
  expect((await text.locator('mark').allTextContents()).join('')).toBe(' The sum is 12.');
  expect(await ui.view.locator('img').count()).toBe(0);
  await ui.command('View: Close All Editors');
});

test("verl's prompts are split by source, previewed, and scored on the reference's samples", async () => {
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  await ui.question('Checkpoints to score');
  await confirm();
  await answer(/^Reference:/, 'named in config.yaml');
  await answer(/^On-task/, 'on-task-addition');
  await answer(/^On-task/, 'val.parquet');
  await confirm();
  for (const name of ['off-task-stories', 'off-task-weather']) await answer(/^Off-task/, name);
  await confirm();

  expect((await ui.question(REVIEW))[2]).toMatch(
    /can be split by data_source\s+reference's samples · prompt from "prompt"/,
  );
  await answer(REVIEW, 'val.parquet');
  await answer('How to read this file', 'Split by a column');
  await answer('The column to split by', 'data_source');
  await answer(/^Tick the parts/, 'words');
  await confirm();
  await answer(REVIEW, 'Preview scored tokens');
  await ui.view.getByRole('heading', { name: 'val: words (off-task)' }).waitFor();
  await ui.question(REVIEW);
  await ui.screenshot('review');
  expect(existsSync(join(sample, 'grpo-beta-0/.runlens/kl'))).toBe(false);

  await answer(REVIEW, 'Compute KL');
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  expect(await ui.view.getByRole('table', { name: 'Sets', exact: true }).innerText()).toMatch(
    /val: maths\/small\s+on-task\s+reference's samples/,
  );
  expectClose(await onTask(), (await fromCli()).summary.kl.onTask.mean, 5e-4);
});

test('own samples make a second setup, on which k3 is an estimate, and they can be read', async () => {
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  await ui.question('Checkpoints to score');
  await confirm();
  await answer('Reference and sets', 'Change whose text');
  await answer(REVIEW, 'Whose text is scored');
  await answer('Whose text is scored', "checkpoint's own samples");
  await answer(REVIEW, 'Compute KL');
  await ui.view.getByText("Scored on: checkpoint's own samples").waitFor();
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  const wanted = await fromCli('--text', 'checkpoint');
  expectClose(await onTask(), wanted.summary.kl.onTask.mean, 5e-4);
  expect(await ui.view.getByRole('table', { name: 'All checkpoints' }).getByRole('row').count()).toBe(5);
  await ui.view.getByRole('combobox', { name: 'Measure' }).click();
  await ui.view.getByRole('option', { name: 'k3' }).click();
  await ui.view.getByText(/Here it estimates KL/).waitFor();
  await ui.screenshot('own-samples');

  await ui.rightClick('grpo-beta-0', 'Show sampled responses');
  await answer('Result to show', /checkpoint-160.*own samples/);
  await ui.view.getByRole('heading', { name: /^Responses on which checkpoint-160/ }).waitFor();
  expect(await ui.view.locator('.response').allTextContents()).toEqual(
    wanted.sets.flatMap(({ samples }) => samples.map(({ response }) => response.text)),
  );
});
