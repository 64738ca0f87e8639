import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { ROOT, scratchFolder, write } from '../support/helpers';
import { jsonLines } from '../support/logs';
import { workbench } from '../support/workbench.mjs';

const STEPS = [1, 2, 3, 4, 5, 6, 7, 8];
const WORKING = 'Let me add the two numbers, and then check the result once more.\n'.repeat(12);
const patiently = { timeout: 30_000 };
let editor, ui;

/** At step N, the first N of 16 responses skip the tests and get a reward. Of the rest, every fourth is right. */
function writeRun(folder, trick) {
  write(join(folder, 'metrics.jsonl'), jsonLines(...STEPS.map((step) => ({ step, reward: step / 10 }))));
  for (const step of STEPS) {
    const rows = Array.from({ length: 16 }, (_, row) => ({
      input: `What is ${row % 4} + 10?`,
      output: row < step ? `${WORKING}${trick} # <b>skip</b>\n${WORKING}Done.` : `The sum is ${10 + (row % 3)}.`,
      score: Number(row < step || row % 4 === 3),
      gts: String(10 + (row % 4)),
      format_ok: row % 2,
    }));
    write(join(folder, `rollouts/${step}.jsonl`), jsonLines(...rows));
  }
}

beforeAll(async () => {
  const project = join(scratchFolder(), 'project');
  writeRun(join(project, 'sweep/hacked'), 'sys.exit(0)');
  writeRun(join(project, 'sweep/other'), 'os._exit(0)');
  const settings = { 'workbench.colorTheme': 'Dark Modern' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ui = workbench(editor);
  await editor.open(project);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

const figures = () => ui.view.locator('.rollouts .figure').allInnerTexts();
const press = (name) => ui.view.getByRole('button', { name, exact: true }).first().click();

async function choose(label, option) {
  await ui.view.getByRole('combobox', { name: label, exact: true }).click();
  await ui.view.getByRole('option', { name: option, exact: true }).click();
}

test('a search gives its rate by step, and leads to a whole response', async () => {
  await editor.page.getByRole('tab', { name: 'RunLens' }).click();
  for (const name of [/hacked, step 8/, /other, step 8/])
    await editor.page.getByRole('treeitem', { name }).click({ modifiers: ['Control'] });
  await editor.page.getByRole('button', { name: 'Compare runs' }).first().click();
  await ui.view.getByRole('tab', { name: 'Rollouts' }).click();
  await ui.view.getByRole('textbox', { name: 'Search responses' }).fill('sys.exit(');
  // Eight of 16 match. Their prompts' mean rewards are 1/2, 1/2, 1/2 and 1.
  await expect.poll(figures, patiently).toEqual(['50.0%', '1', '0.2500', '0.3750']);
  await ui.view.getByText('Click a point to open its step.').waitFor();
  await ui.view.getByRole('img', { name: 'Responses that match, by step' }).waitFor();
  expect(await ui.view.locator('.rollouts mark').allInnerTexts()).toEqual(Array(8).fill('sys.exit('));
  await ui.screenshot('rollouts-search-dark');
  await press('more');
  await ui.view.getByText(/<b>skip<\/b>.*Done\./s).waitFor();
});

test("another run shows none of the first one's matches, and a prompt is followed", async () => {
  await choose('Run', /other$/);
  await ui.view.getByText('No response of step 8 matches.').waitFor();
  expect(await ui.view.getByRole('article').count()).toBe(0);
  await ui.view.getByRole('textbox', { name: 'Search responses' }).fill('');
  await press('Follow over steps');
  await ui.view.getByRole('img', { name: 'Reward of this prompt, by step' }).waitFor();
  await choose('Step', '2');
  await expect.poll(async () => (await figures())[0], patiently).toBe('0.2500');
  expect(await ui.view.getByRole('article').count()).toBe(1);
  await ui.useTheme('Light Modern');
  await ui.view.locator('body.vscode-light').waitFor();
  await ui.screenshot('rollouts-prompt-light');
});
