import { cpSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, scratchFolder } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const RUN = 'grpo-beta-0';
const FIRST = 'vs base · T = 1';
const WANTED = readJson(join(FIXTURES, 'sample-kl.json'))[`${RUN}/checkpoint-160`]['on-task-addition'];
const patiently = { timeout: 60_000 };

let editor, page, ui, project;
const setupList = () => ui.view.getByRole('combobox', { name: 'Setup', exact: true }).filter({ visible: true });
const shownSetup = () => setupList().locator('.selected-value').innerText();
const heading = (text) => ui.view.getByRole('heading', { name: text });
const tab = (name) => ui.view.getByRole('tab', { name }).click();
async function action(name) {
  await ui.moreOptions();
  await ui.view.locator('.setup-actions').getByRole('button', { name, exact: true }).click();
}
const resultFiles = () => {
  const folder = join(project, RUN, '.runlens/kl');
  return readdirSync(folder).map((name) => [name, statSync(join(folder, name)).mtimeMs]);
};
const chart = () => ui.view.locator('section.kl table').first().innerText();

async function chooseSetup(name) {
  await setupList().click();
  await ui.view.getByRole('option', { name, exact: true }).click();
}

async function expectFirstSetup() {
  await heading(/of checkpoint-160 vs base/).waitFor();
  const figure = ui.view.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure');
  expectClose(Number(await figure.innerText()), WANTED, 1e-3);
}

beforeAll(async () => {
  project = copySample();
  const settings = { 'workbench.colorTheme': 'Dark Modern', 'window.dialogStyle': 'custom' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await page.setViewportSize({ width: 1440, height: 900 });
  await editor.open(project);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

let firstChart;

test('a run is scored under three setups, each named by what sets it apart', async () => {
  await ui.rightClick(RUN, COMPUTE);
  await ui.screen.start();
  await expectFirstSetup();
  firstChart = await chart();

  await action('Score again with changes');
  await ui.screen.fill('Temperature', '2');
  await ui.screen.tickOnly('checkpoint-40');
  await ui.screen.start();
  await heading(/of checkpoint-40 vs base/).waitFor();
  expect(await shownSetup()).toBe('T = 2');

  await action('Score again with changes');
  await ui.screen.fill('Reference', join(project, RUN, 'checkpoint-40'));
  await ui.screen.tickOnly('checkpoint-80');
  await ui.screen.start();
  await heading(/of checkpoint-80 vs checkpoint-40/).waitFor();
  await setupList().click();
  expect(await ui.view.getByRole('option').allInnerTexts()).toEqual(['vs checkpoint-40', 'vs base · T = 2', FIRST]);
  await ui.screenshot('setups-dark');
  await page.keyboard.press('Escape');
}, 180_000);

test('the spot checks leave Reward vs KL alone, and a choice there is followed by the whole page', async () => {
  await tab('Reward vs KL');
  await expect.poll(shownSetup, patiently).toBe(FIRST);
  await ui.screenshot('setups-trade-off');
  await chooseSetup('vs base · T = 2');
  await tab('Metrics');
  await expect.poll(shownSetup, patiently).toBe('vs base · T = 2');
  await ui.screenshot('setups-metrics');
  await tab('KL vs reference');
  await heading(/of checkpoint-40 vs base/).waitFor();
});

test('one is removed after a confirmation, and the first is renamed and pinned', async () => {
  await action('Remove setup');
  await page.getByText('Remove the setup "vs base · T = 2" and its 1 result?').waitFor();
  expect(resultFiles()).toHaveLength(6);
  await page.getByRole('dialog').getByRole('button', { name: 'Remove' }).click();
  await expect.poll(shownSetup, patiently).toBe('vs checkpoint-40');
  expect(resultFiles()).toHaveLength(5);

  await chooseSetup('vs base');
  await heading(/vs base/).waitFor();
  await action('Rename setup');
  await ui.prompt.locator('input').first().fill('main <b>');
  await page.keyboard.press('Enter');
  await expect.poll(shownSetup, patiently).toBe('main <b>');
  await action('Pin setup');
  await expect.poll(shownSetup, patiently).toBe('main <b> (pinned)');
});

test('after the folder is moved, the same job gives the same chart and scores nothing', async () => {
  const before = resultFiles();
  rmSync(join(project, RUN, 'checkpoint-120'), { recursive: true });
  renameSync(project, (project = `${project}-moved`));
  await editor.open(project);
  await ui.rightClick(RUN, COMPUTE);
  await ui.screen.tickOnly('checkpoint-40', 'checkpoint-80', 'checkpoint-160');
  await ui.screen.start();
  await expectFirstSetup();
  await expect.poll(() => ui.scorers(), patiently).toEqual([]);
  expect([await shownSetup(), await chart(), resultFiles()]).toEqual(['main <b> (pinned)', firstChart, before]);
}, 120_000);

test('right-clicking one checkpoint opens the page on it', async () => {
  await ui.item(RUN).click();
  await ui.rightClick('checkpoint-40', COMPUTE);
  await ui.screen.start();
  await heading(/of checkpoint-40 vs base/).waitFor();
});

test('an open page leaves out the old results when the run is launched again', async () => {
  await ui.useTheme('Light Modern');
  for (const name of ['train.log', 'trainer_state.json', 'checkpoint-40', 'checkpoint-80', 'checkpoint-160'])
    cpSync(join(project, 'grpo-beta-0.2', name), join(project, RUN, name), { recursive: true });
  await ui.view.getByText('The charts leave out 4 results').click();
  await ui.view.getByText(/checkpoint-120, scored on .*: it belongs to an earlier training/).waitFor();
  expect(await heading(/vs base/).isVisible()).toBe(false);
  await ui.screenshot('setups-left-out');
});
