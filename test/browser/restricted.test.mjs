// One visit in Restricted Mode, which also takes every page by keyboard through a narrow pane in high contrast.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { DIFFUSION } from '../support/diffusion';
import { copySample, readJson, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { REWARDS, setFile } from '../support/rewards';
import { workbench } from '../support/workbench.mjs';

const RUN = 'grpo-beta-0.2';
const REFUSAL = 'In Restricted Mode, RunLens only reads';
/** Markup for a page, a picker, a notification and a spreadsheet. */
const ODD_RUN = '<b>$(zap)[a](command:runlens.showLog)';
const ODD_METRIC = '=1+<i>2';
const NARROW = { width: 410, height: 1500 };
const patiently = { timeout: 60_000 };

const { commands } = readJson(join(ROOT, 'package.json')).contributes;
const READING =
  /\.(openRun|compareRuns|attachLog|showSamples|\w+Folder|refreshRuns|cancelJob|showLog|getStarted|openManual)$/;
const ORGANISING = /\.(showOverview|(addTo|open|rename|delete)Comparison|editTags|editNote)$/;
const isReading = (id) =>
  (READING.test(id) && !id.includes('slurm')) || ORGANISING.test(id) || /sample\.(open|replay|compare)/.test(id);
const guarded = [...commands.map(({ command }) => command), 'runlens.analyse', 'runlens.scoreAgain'].filter(
  (id) => !isReading(id),
);

let editor, page, ui, workspace, home;

beforeAll(async () => {
  [workspace, home] = [copySample(), scratchFolder()];
  cpSync(join(REWARDS, 'trl/run'), join(workspace, 'pairs'), { recursive: true });
  cpSync(join(DIFFUSION, 'run'), join(workspace, 'hopper'), { recursive: true });
  const cli = async (...args) => {
    const { status, stderr } = await runCli([...args, '--device', 'cpu'], { cwd: workspace });
    expect(status, stderr).toBe(0);
  };
  const sets = ['--on-task', 'sets/on-task-addition.jsonl', '--off-task', 'sets/off-task-stories.jsonl'];
  await Promise.all([
    cli('kl', `${RUN}/checkpoint-80`, `${RUN}/checkpoint-160`, ...sets),
    cli('reward', 'pairs', '--pairs', setFile('sums')),
    cli('kl', 'hopper', '--on-task', 'hopper/on-task.npz', '--off-task', 'hopper/off-task.npz'),
  ]);
  const rollouts = [0, 1].map((score) => JSON.stringify({ input: 'What is 7 + 5?', output: `${11 + score}`, score }));
  write(join(workspace, RUN, 'rollouts/160.jsonl'), rollouts.join('\n'));
  write(join(workspace, ODD_RUN, 'metrics.jsonl'), `${JSON.stringify({ step: 1, reward: 1, [ODD_METRIC]: 2 })}\n`);

  write(join(workspace, 'own.log'), 'it 3 got 0.5\n');
  write(join(home, 'elsewhere/outside/metrics.jsonl'), '{"step": 3, "reward": 0.25}\n');
  write(join(workspace, '.vscode/settings.json'), {
    'runlens.extraFolders': [join(home, 'elsewhere')],
    'runlens.logPatterns': ['it (?<step>\\d+) got (?<reward>\\S+)'],
  });
  // A key reaches a command that the Command Palette hides.
  const keyOf = (at) => `ctrl+alt+shift+${String.fromCharCode(97 + at)}`;
  write(
    join(home, 'data/User/keybindings.json'),
    guarded.map((command, at) => ({ key: keyOf(at), command })),
  );
  const settings = {
    'workbench.colorTheme': 'Default High Contrast',
    'security.workspace.trust.startupPrompt': 'never',
  };
  editor = await startEditor({ home, vsix: join(ROOT, 'dist/runlens.vsix'), settings, restricted: true });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(workspace);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

const run = (name) => page.getByRole('tree', { name: 'Runs' }).getByRole('treeitem', { name });
const focused = () => ui.view.locator(':focus').first();

async function keys(...pressed) {
  for (const key of pressed) await page.keyboard.press(key);
}

async function openRun(name) {
  await ui.command('RunLens: Open run metrics and KL');
  await ui.question('Run to open');
  await page.keyboard.type(name);
  await keys('Enter');
  await ui.view.getByRole('heading', { level: 1, name }).waitFor();
}

async function dismissRefusal() {
  await ui.notification(REFUSAL).hover();
  await ui
    .notification(REFUSAL)
    .getByRole('button', { name: /^Clear Notification/ })
    .click();
  await ui.notification(REFUSAL).waitFor({ state: 'detached' });
}

/** What sticks out of the pane, is cut off from the keyboard, or has no name. */
function faultsOf(body) {
  const all = [...body.querySelectorAll('*')].filter((element) => element.checkVisibility());
  const describe = (fault) => (element) => `${fault}: ${element.cloneNode().outerHTML}`;
  const isPointedAt = (element) => getComputedStyle(element).cursor === 'pointer';
  const CONTROL = 'button, summary, input, vscode-button, [tabindex]';
  return [
    ...[body.parentElement, ...all.filter(({ role }) => role === 'tabpanel')]
      .filter(({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1)
      .map(describe('too wide')),
    ...all.filter((element) => isPointedAt(element) && !element.closest(CONTROL)).map(describe('mouse only')),
    ...all
      .filter((element) => element.matches('button, input, canvas') && !element.closest('[role=img]')?.ariaLabel)
      .filter(({ ariaLabel, textContent }) => !ariaLabel && !textContent)
      .map(describe('no name')),
  ];
}

/** Goes through a list of tabs with the arrow keys, and returns their names. */
async function visitTabs(list, name) {
  const tabs = ui.view.getByRole('tablist').nth(list).getByRole('tab');
  const labels = await tabs.allInnerTexts();
  await tabs.and(ui.view.locator('[aria-selected=true]')).focus();
  for (const [at, label] of labels.entries()) {
    await keys(at === 0 ? 'Home' : 'ArrowRight');
    expect(await tabs.nth(at).getAttribute('aria-selected')).toBe('true');
    await page.waitForTimeout(200);
    await expect.poll(() => ui.view.locator('[aria-busy=true]:visible').count(), patiently).toBe(0);
    await expect.poll(() => ui.view.locator('body').evaluate(faultsOf), { message: label, timeout: 5000 }).toEqual([]);
    await ui.screenshot(`narrow-${name}-${label.replace(/\W+/g, '-')}`);
  }
  return labels;
}

test("runs are listed, but not by the workspace's own folders and patterns", async () => {
  await page.locator('.statusbar').getByText('Restricted Mode').waitFor();
  await page.getByRole('tab', { name: 'RunLens' }).click();
  await run(/^grpo-beta-0, step 160/).waitFor();
  await run(/^hopper, step 20/).waitFor();
  await page.getByText('trust this workspace').waitFor();
  expect(await run(/outside|own\.log/).count()).toBe(0);
  await ui.screenshot('restricted');
});

test('every other command is refused before it asks or starts anything', async () => {
  expect(guarded.join()).toMatch(/computeKl.*scorePairs.*watchRun.*slurm\.retry/);
  for (const at of guarded.keys()) {
    await keys(`Control+Alt+Shift+Key${String.fromCharCode(65 + at)}`);
    await dismissRefusal();
    // The editor hides notifications that come faster.
    await page.waitForTimeout(250);
    expect(await ui.prompt.isVisible(), guarded[at]).toBe(false);
  }
  expect(ui.scorers()).toEqual([]);
});

test('markup in the names of runs and metrics stays text in pickers, pages, notifications and CSV', async () => {
  await ui.command('RunLens: Open run metrics and KL');
  expect((await ui.question('Run to open')).join().replaceAll('\u200b', '')).toContain(ODD_RUN);
  await ui.prompt.getByText('<b>').click();
  await ui.view.getByRole('heading', { name: ODD_RUN }).waitFor();
  await ui.view.getByRole('columnheader', { name: ODD_METRIC }).waitFor();
  await ui.view.getByRole('button', { name: 'Export…' }).click();
  await ui.question(/^Export every row/);
  await keys('Enter');
  const file = join(workspace, ODD_RUN, 'rows.csv');
  await ui.typePath(file);
  const message = ui.notification('Exported to').locator('.notification-list-item-message');
  expect((await message.textContent()).replaceAll('\u200b', '')).toContain(file);
  expect(await message.locator('a').count()).toBe(0);
  expect(readFileSync(file, 'utf8')).toBe(`step,reward,'${ODD_METRIC}\n1,1,2\n`);
  await ui.command('Notifications: Clear All Notifications');
});

test("a run's pages fit a narrow pane, and their buttons start no job", async () => {
  await openRun(RUN);
  await page.getByRole('tab', { name: 'RunLens', exact: true }).click();
  await page.setViewportSize(NARROW);
  expect(await visitTabs(0, 'run')).toHaveLength(6);
  await keys('Home');
  expect(await visitTabs(1, 'kl')).toEqual(['Overview', 'What changed', 'Distribution', 'Tokens', 'Layers']);
  await keys('Tab');
  expect(await focused().innerText()).toBe('Attribute KL to layers');
  await keys('Enter');
  await dismissRefusal();
  expect(ui.scorers()).toEqual([]);
});

test('the focus stays on a control when it is drawn again', async () => {
  await ui.view.getByRole('tab', { name: 'Overview' }).click();
  await ui.view.getByRole('button', { name: 'checkpoint-80' }).press('Enter');
  await ui.view.getByRole('heading', { name: /of checkpoint-80/ }).waitFor();
  expect(await focused().innerText()).toBe('checkpoint-80');
  await ui.view.getByRole('combobox', { name: 'Checkpoint' }).press('ArrowDown');
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  await ui.view.getByRole('tab', { name: 'Metrics' }).click();
  await ui.view.getByRole('button', { name: 'Pin', exact: true }).press('Enter');
  await expect.poll(() => focused().innerText()).toBe('Unpin');
});

test('so do the pages of a reward model, a diffusion policy and a comparison', async () => {
  for (const [name, tab] of Object.entries({ pairs: 'Reward model', hopper: 'Diffusion KL' })) {
    await openRun(name);
    await ui.view.getByRole('tab', { name: tab }).click();
    await ui.view.locator('.figure').first().waitFor();
    await expect.poll(() => ui.view.locator('body').evaluate(faultsOf), { message: name, timeout: 5000 }).toEqual([]);
    await ui.screenshot(`narrow-${name}`);
  }
  await ui.command('RunLens: Compare the sample runs');
  await ui.view.getByRole('table', { name: 'Summary' }).getByText('finished').first().waitFor();
  expect(await visitTabs(0, 'compare')).toHaveLength(5);
});

test('trusting the workspace brings in its settings, and lets a job ask its questions', async () => {
  await page.setViewportSize({ width: 1440, height: 960 });
  await ui.command('Workspaces: Manage Workspace Trust');
  await page
    .getByRole('button', { name: /^Trust\b/ })
    .first()
    .click();
  await page.locator('.statusbar').getByText('Restricted Mode').waitFor({ state: 'detached' });
  await page
    .locator('.monaco-modal-editor-block')
    .getByRole('button', { name: /^Close/ })
    .first()
    .click();
  await ui.command('RunLens: Focus on Runs View');
  for (const name of [/^outside, step 3/, /^own\.log, step 3/]) await run(name).waitFor();
  await run(/^pairs,/).hover();
  await run(/^pairs,/)
    .getByRole('button', { name: 'Score preference pairs' })
    .click();
  await ui.question('Checkpoints to score');
});
