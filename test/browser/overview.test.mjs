import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { verlRows, writeFiles } from '../support/projects';
import { sweepFiles } from '../support/sweep';
import { workbench } from '../support/workbench.mjs';

const patiently = { timeout: 45_000 };
const errors = [];
const [TRL, VERL] = ['qwen2.5-7b-trl-math-lr1e-6-bs256-seed', 'qwen2.5-7b-verl-math-lr5e-6-bs256-seed'];
let editor, page, ui, workspace, training;

beforeAll(async () => {
  workspace = writeFiles(scratchFolder(), sweepFiles());
  write(join(workspace, 'baseline/train.log'), verlRows({ 1: 0.125, 2: 0.25, 3: 0.0625 }));
  const log = write(join(workspace, 'live/train.log'), '');
  let step = 0;
  training = setInterval(() => appendFileSync(log, verlRows({ [++step]: 0.85 + 0.05 * Math.sin(step) })), 200);
  const settings = { 'workbench.colorTheme': 'Dark Modern', 'runlens.alerts.notify': false };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  page.on('pageerror', (error) => /(webview|overview)\.js/.test(error.stack) && errors.push(error.stack));
  ui = workbench(editor);
  await editor.open(workspace);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
  expect(errors).toEqual([]);
});
afterAll(async () => {
  clearInterval(training);
  await editor?.stop();
});

const item = (name) => page.getByRole('tree', { name: 'Runs' }).getByRole('treeitem', { name });
const tabs = () => page.locator('.tabs-container .tab .label-name').allInnerTexts();
const press = (name) => ui.view.getByRole('button', { name, exact: true }).click();
const heading = (name) => ui.view.getByRole('heading', { level: 1, name, exact: true }).waitFor();
const field = (name) => ui.view.getByRole('textbox', { name, exact: true });

/** One column of the overview, or of a comparison's summary. */
const column = (table, title) =>
  ui.view.getByRole('table', { name: table, exact: true }).evaluate(({ rows }, wanted) => {
    const [header, ...body] = [...rows].map(({ cells }) => [...cells].map((cell) => cell.innerText.trim()));
    return body.filter((cells) => cells.length > 0).map((cells) => cells[header.indexOf(wanted)]);
  }, title);

async function answer(placeholder, text) {
  await ui.prompt.getByPlaceholder(placeholder).fill(text);
  await page.keyboard.press('Enter');
  await ui.prompt.waitFor({ state: 'hidden' });
}

async function toggleRun(name) {
  await press('Add or remove runs…');
  await ui.prompt.getByPlaceholder('Runs in this comparison').fill(name);
  await ui.prompt.locator('.monaco-list-row').filter({ hasText: name }).first().click();
  await ui.prompt.getByRole('button', { name: 'OK' }).click();
}

async function reload() {
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
}

test('the Runs view groups runs, under short names and with the reward in view', async () => {
  await page.getByRole('tab', { name: 'RunLens' }).click();
  await item(/^live, .* running/).waitFor();
  for (const group of ['sums', 'tinker', 'trl']) await item(`Runs in ${group}, 4 runs`).waitFor();
  const row = item(`${VERL}1, step 20`);
  expect(await row.innerText()).toMatch(/^…lr5e-6…seed1\s*0\.5000 · step 20/);
  const [text, pane] = [await row.locator('.label-description').boundingBox(), await row.boundingBox()];
  expect(pane.x + pane.width - text.x).toBeGreaterThan(60);
});

test('Compare keeps the selection while a run trains', async () => {
  for (const seed of [0, 1]) await item(`${TRL}${seed}, step`).click({ modifiers: ['Control'] });
  for (let click = 0; click < 15; click++) {
    await page.locator('.pane-header').getByRole('button', { name: 'Compare runs' }).click();
    // The clicks fall at different times after the view's last update.
    await page.waitForTimeout(150 + 20 * click);
    expect(await ui.prompt.isVisible()).toBe(false);
  }
  await heading('2 runs');
  await ui.command('View: Close All Editors');
});

test('the overview follows a run that trains, and is searched, sorted and tagged', async () => {
  await item(/^All runs/).click();
  await ui.view.getByText('14 runs', { exact: true }).waitFor();
  const overhang = () => ui.view.locator('.runs').evaluate(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth);
  expect(await overhang()).toBe(0);
  await press('All columns');
  expect(await overhang()).toBeGreaterThan(0);
  await press('Reward');
  await expect.poll(async () => (await column('Runs', 'Reward')).slice(2, 4), patiently).toEqual(['0.6875', '0.6250']);
  const liveStep = async () => Math.max(...(await column('Runs', 'Step')));
  await expect.poll(liveStep, patiently).toBeGreaterThan(await liveStep());

  await field('Search').fill('rewrd > 0');
  await ui.view.getByText('no column or setting is called "rewrd"').waitFor();
  await field('Search').fill('qwen lr = 5e-6');
  await expect.poll(() => column('Runs', 'Eval score'), patiently).toEqual(['0.2500', '0.2188', '0.1250', '0.0938']);
  expect(await column('Runs', 'Seed')).toEqual(['1', '0', '1', '0']);
  await ui.view.getByRole('checkbox', { name: 'Select all the runs shown' }).click();
  await press('Tag…');
  await answer('Tags, separated by commas', 'fast, <b>v2</b>');
  await press('Clear selection');
  await ui.view.getByRole('button', { name: 'Note on …lr5e-6…seed1' }).first().click();
  await answer('What this run was for', 'The one to keep');
  await expect.poll(() => column('Runs', 'Note'), patiently).toContain('The one to keep');
  expect(await column('Runs', 'Tags')).toEqual(Array(4).fill('fast<b>v2</b>'));
  const { stdout } = await runCli(['ls', '--search', 'tag=fast keep', '--format', 'json'], { cwd: workspace });
  expect(JSON.parse(stdout).runs).toMatchObject([{ name: `${VERL}1`, tags: ['fast', '<b>v2</b>'] }]);
});

/** What the user has set up in the comparison. */
const choices = async () => ({
  smoothing: await ui.view.getByRole('slider', { name: 'Smoothing' }).getAttribute('aria-valuetext'),
  axis: await ui.view.getByRole('combobox', { name: 'X axis' }).evaluate(({ value }) => value),
  // One run's reward, less the baseline's.
  reward: (await column('Summary', 'Last reward')).find((text) => text.startsWith('0.1250'))?.replace(/\s+/g, ' '),
});
const colours = () =>
  ui.view
    .getByRole('table', { name: 'Summary' })
    .locator('tbody .swatch')
    .evaluateAll((all) => all.map((swatch) => `${getComputedStyle(swatch).color} ${swatch.className}`));
const states = () => column('Summary', 'State');
let chosen, coloured;

test('a dozen runs of three trainers are compared, and runs come and go in place while one trains', async () => {
  await field('Search').fill('-baseline -tinker-math-lr5e-6-bs256-seed1');
  await ui.view.getByText('12 of 14 runs').waitFor();
  await ui.view.getByRole('checkbox', { name: 'Select live' }).click();
  await ui.view.getByRole('checkbox', { name: `Select trl/${TRL}0` }).click({ modifiers: ['Shift'] });
  await ui.screenshot('overview-dark');
  await press('Compare 12 runs');
  await heading('12 runs');
  await expect.poll(async () => (await states()).filter((state) => /running/.test(state)), patiently).toHaveLength(1);

  await ui.view.getByRole('slider', { name: 'Smoothing' }).press('End');
  await ui.view.getByRole('combobox', { name: 'X axis' }).click();
  await ui.view.getByRole('option', { name: 'wall time', exact: true }).click();
  await ui.view.getByRole('button', { name: /^Make .*verl.*lr5e-6.*seed1 the baseline/ }).click();
  await expect.poll(async () => (await choices()).reward, patiently).toBe('0.1250 −0.3750');
  [chosen, coloured] = [await choices(), await colours()];
  expect([chosen.axis, chosen.smoothing === '0.6', new Set(coloured).size]).toEqual(['time', false, 12]);

  await toggleRun('baseline');
  await heading('13 runs');
  await expect.poll(states, patiently).toHaveLength(13);
  await toggleRun('tinker-math-lr5e-6-bs256-seed0');
  await heading('12 runs');
  await expect.poll(states, patiently).toHaveLength(12);
  expect(await choices()).toEqual(chosen);
  expect((await colours()).slice(0, 11)).toEqual(coloured.toSpliced(1, 1));
  expect(await tabs()).toEqual(['RunLens: all runs', 'Compare: 12 runs']);
  const liveStep = async () => parseInt((await column('Summary', 'Steps'))[0]);
  await expect.poll(liveStep, patiently).toBeGreaterThan(await liveStep());
});

test('it is named, closed and reopened by its name, as it was', async () => {
  await press('Save…');
  await answer('Name of the comparison', 'Three trainers');
  await heading('Three trainers');
  coloured = await colours();
  await ui.command('View: Close All Editors');
  await item('Comparison Three trainers, 12 runs').click();
  await heading('Three trainers');
  await expect.poll(() => choices().catch(() => null), patiently).toEqual(chosen);
  expect(await colours()).toEqual(coloured);
  await ui.screenshot('overview-comparison');
});

test("a table's sort and filter outlast its tab, and a reload doubles no tab", async () => {
  const steps = () => ui.view.getByRole('rowheader').allInnerTexts();
  await item(/^baseline,/).click();
  await field('Filter rows').fill('step > 1');
  await ui.view.getByRole('columnheader', { name: 'critic/score/mean' }).click();
  await ui.view.getByRole('columnheader', { name: 'critic/score/mean' }).click();
  await expect.poll(steps, patiently).toEqual(['3', '2']);
  await ui.command('View: Close Editor');
  await item(/^baseline,/).click();
  await expect.poll(() => steps().catch(() => []), patiently).toEqual(['3', '2']);

  await item(/^All runs/).click();
  await ui.view.getByText('12 of 14 runs').waitFor();
  await reload();
  await ui.view.getByText('12 of 14 runs').waitFor();
  await item(/^baseline,/).click();
  await expect.poll(() => steps().catch(() => []), patiently).toEqual(['3', '2']);
  await item(/^Comparison Three trainers/).click();
  await expect.poll(() => choices().catch(() => null), patiently).toEqual(chosen);
  expect((await tabs()).sort()).toEqual(['Compare: Three trainers', 'RunLens: all runs', 'RunLens: baseline']);
});

test('a run is added from the overview, and the comparison is renamed and deleted', async () => {
  await ui.useTheme('Light Modern');
  await item(/^All runs/).click();
  await field('Search').fill('');
  await ui.view.getByRole('checkbox', { name: /^Select .*tinker-math-lr5e-6-bs256-seed1/ }).click();
  expect(await column('Runs', 'Note')).toContain('The one to keep');
  await ui.screenshot('overview-light');
  await press('Add to a comparison…');
  await answer('Comparison to add 1 run to', 'Three');
  await expect.poll(() => states().catch(() => []), patiently).toHaveLength(13);

  await press('Rename…');
  await answer('Name of the comparison', 'Sweep');
  await item('Comparison Sweep, 13 runs').click({ button: 'right' });
  await page.getByRole('menuitem', { name: 'Delete a comparison…' }).hover();
  await page.keyboard.press('Enter');
  await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
  await item(/^Comparison/)
    .first()
    .waitFor({ state: 'detached' });
  await heading('13 runs');
});
