import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copyFamily, EXPORT_CASES, SAMPLES } from '../support/families';
import { expectClose, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const OPEN = 'Open run metrics and KL';
const ORIGINAL = join(ROOT, 'media/sample');
const patiently = { timeout: 60_000 };

let editor, page, ui, home, project, sample;

beforeAll(async () => {
  [home, project] = [scratchFolder(), join(scratchFolder(), 'project')];
  sample = join(home, 'data/User/globalStorage/runlens.runlens/sample');
  for (const name of ['src/train.py', 'package.json', 'requirements.txt', 'LICENSE', 'slurm-7.out'])
    write(join(project, name), '');
  write(join(project, 'checkpoint-5/notes.md'), '');
  const settings = { 'workbench.colorTheme': 'Dark Modern', 'runlens.device': 'cpu' };
  editor = await startEditor({ home, vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(project);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

const OURS = readJson(join(ROOT, 'package.json')).contributes.commands.map(({ title }) => title);
async function menuOf(name) {
  await ui.item(name).click({ button: 'right' });
  await page.getByRole('menuitem', { name: /^Rename/ }).waitFor();
  const entries = await page.locator('.monaco-menu .action-label').allInnerTexts();
  await page.keyboard.press('Escape');
  return entries.filter((entry) => OURS.includes(entry));
}

/** What the log channel has written, in all windows so far. */
function logged() {
  const logs = join(home, 'data/logs');
  const files = readdirSync(logs, { recursive: true }).filter((file) => file.endsWith('RunLens.log'));
  return files.map((file) => readFileSync(join(logs, file), 'utf8')).join('');
}

async function takeStep(title, action) {
  const tab = page.getByRole('tab', { name: /^(Welcome|Walkthrough)/, selected: false });
  if (await tab.isVisible()) await tab.click();
  const step = page.locator('.getting-started-step').filter({ hasText: title });
  const button = step.locator('.monaco-button').filter({ hasText: action });
  if (!(await step.evaluate(({ classList }) => classList.contains('expanded'))))
    await step.locator('.step-title').click();
  // The editor hides a step's picture in a narrow group.
  expect(await page.locator('.editor-group-container').count()).toBe(1);
  await ui.view.locator('svg').first().waitFor();
  await ui.screenshot(`walkthrough ${title}`);
  await button.click();
}

// The walkthrough's picture is a webview too.
const view = () =>
  page.frameLocator('iframe.webview.ready[src*="extensionId=runlens"]:visible').frameLocator('#active-frame');
const onTask = async (frame) =>
  Number(await frame.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure').innerText());

test('in a project with no runs RunLens does not start, and its menus go by names', async () => {
  await expect.poll(() => menuOf('slurm-7.out'), patiently).toEqual([OPEN, 'Compare runs']);
  expect(await menuOf('checkpoint-5')).toContain(COMPUTE);
  for (const name of ['src', 'package.json', 'requirements.txt', 'LICENSE'])
    expect(await menuOf(name), name).toEqual([]);
  expect(logged()).toBe('');
});

test('the welcome view leads to the walkthrough, which opens a copy of the sample', async () => {
  for (const name of ['slurm-7.out', 'checkpoint-5']) rmSync(join(project, name), { recursive: true });
  await page.getByRole('tab', { name: 'RunLens' }).click();
  await page.getByRole('button', { name: 'Open the sample run' }).waitFor();
  await page.getByText('take the tour').click();
  await page.getByRole('tab', { name: /^(Welcome|Walkthrough: RunLens)/ }).waitFor();
  await page.getByText('Get started with RunLens').first().waitFor();
  await ui.screenshot('welcome');
  await takeStep('Open the sample run', 'Open the sample run');
  await view().getByText('41 rows from').waitFor();
  await page.getByRole('treeitem', { name: /^sample\/grpo-beta-0\.2, step 160 .* finished/ }).waitFor();
  await ui.screenshot('walkthrough-open');
});

test('the replay grows row by row', async () => {
  await takeStep('Watch it train', 'Replay the log');
  await view().getByRole('heading', { name: 'replay-1' }).waitFor();
  await view().getByRole('status').getByText('running').waitFor();
  const lastStep = async () => parseInt((await view().getByRole('rowheader').last().innerText()).replace('~', ''));
  const first = await lastStep();
  await expect.poll(lastStep, patiently).toBeGreaterThan(first);
  await page
    .locator('.statusbar')
    .getByText(/replay-1 · step \d+ · reward/)
    .waitFor();
  await ui.screenshot('walkthrough-replay');
});

test("the sample's score is near its trainer's, with no question asked, and both runs are saved in the copy", async () => {
  await takeStep('Compute its KL', 'Compute KL');
  await view()
    .getByRole('heading', { name: /of checkpoint-160 vs base/ })
    .waitFor();
  const { log_history: history } = readJson(join(ORIGINAL, 'grpo-beta-0.2/trainer_state.json'));
  const trainers = 100 * history.flatMap((row) => row['eval_rewards/correct_sum/mean'] ?? []).at(-1);
  const card = await view().getByRole('group', { name: 'Task score' }).innerText();
  const [, low, high] = /CI ([\d.]+)% to ([\d.]+)%/.exec(card).map(Number);
  expect([low < trainers, trainers < high, high - low < 30]).toEqual([true, true, true]);
  expect(readdirSync(join(sample, 'grpo-beta-0.2/.runlens/kl'))).toHaveLength(4);
  await ui.screenshot('walkthrough-kl');
  const other = join(sample, 'grpo-beta-0/.runlens/kl');
  await expect.poll(() => existsSync(other) && readdirSync(other).length, patiently).toBe(4);
  await takeStep('Compare two runs', 'Compare the runs');
  await view().getByRole('heading', { name: '2 runs' }).waitFor();
  await ui.command('View: Close All Editors');
  await expect.poll(logged, patiently).toMatch(/RunLens \d.*KL of 4 checkpoints.*Device: CPU.*Saved /s);
});

test('menus appear on runs and models of any name once they are found, and an ONNX file is scored', async () => {
  const { base, checkpoint } = copyFamily('exported');
  cpSync(base, join(project, 'base'), { recursive: true });
  cpSync(checkpoint, join(project, 'exported'), { recursive: true });
  write(join(project, 'exported/.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: '../base' },
    sets: [{ role: 'on-task', file: SAMPLES }],
  });
  cpSync(join(ORIGINAL, 'grpo-beta-0/checkpoint-40'), join(project, 'tuesday/checkpoint-40'), { recursive: true });
  await ui.command('View: Show Explorer');
  await expect.poll(() => menuOf('tuesday'), patiently).toEqual(expect.arrayContaining([COMPUTE, OPEN]));
  await expect.poll(() => menuOf('exported'), patiently).toContain(COMPUTE);
  expect(await menuOf('src')).toEqual([]);
  for (const policy of ['tuesday', 'exported']) expect(await menuOf(policy)).not.toContain('Score preference pairs');

  await ui.item('exported').click();
  await ui.rightClick('model.onnx', COMPUTE);
  await ui.screen.start();
  const means = EXPORT_CASES.pair.map(({ kl, tokens }) => kl / tokens);
  expectClose(await onTask(ui.view), means.reduce((total, each) => total + each) / means.length, 5e-4);
  await ui.screenshot('onnx');
  await ui.command('View: Close All Editors');
});

test('a watch resumes after a restart, with no view of RunLens open', async () => {
  const run = join(project, 'tuesday');
  write(join(run, '.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: join(sample, 'base') },
    sets: [{ role: 'on-task', file: join(sample, 'sets/on-task-addition.jsonl') }],
  });
  await ui.rightClick('tuesday', 'Score new checkpoints as they appear');
  await ui.screen.start();
  await page.getByText('Watching tuesday').waitFor();
  await ui.command('View: Show Explorer');
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  await expect.poll(logged, patiently).toContain(`Watching ${run} again`);

  cpSync(join(ORIGINAL, 'grpo-beta-0/checkpoint-80'), join(run, 'checkpoint-80'), { recursive: true });
  const saved = () => (existsSync(join(run, '.runlens/kl')) ? readdirSync(join(run, '.runlens/kl')).join() : '');
  await expect.poll(saved, patiently).toContain('checkpoint-80');
});

test('the replay has ended as the original did', async () => {
  const read = (run) => readFileSync(join(run, 'train.log'), 'utf8');
  await expect.poll(() => read(join(sample, 'replay-1')), patiently).toBe(read(join(ORIGINAL, 'grpo-beta-0.2')));
});
