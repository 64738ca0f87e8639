import { spawn } from 'node:child_process';
import { appendFileSync, openSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, readJson, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const patiently = { timeout: 60_000 };
const MAIN = [
  'Reward',
  'Eval score',
  'KL to the reference, per token',
  'Entropy',
  'Response length',
  'Reward − β·KL, per sequence',
];
const errors = [];
let editor, home, page, ui, workspace, trainer;

const trainUpTo = (step) => trainer.stdin.write(`${step}\n`);

beforeAll(async () => {
  workspace = copySample();
  const live = join(workspace, 'verl-live');
  const stdio = ['pipe', openSync(write(join(live, 'train.log'), ''), 'a'), 'inherit'];
  trainer = spawn(process.execPath, [join(ROOT, 'test/support/liveTrainer.mjs'), live], { stdio });
  trainUpTo(49);
  const settings = { 'workbench.colorTheme': 'Dark Modern' };
  home = scratchFolder();
  editor = await startEditor({ home, vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  page.on('pageerror', (error) => /webview\.js/.test(error.stack) && errors.push(error.stack));
  page.on('console', (message) => /webview\.js/.test(message.location().url) && errors.push(message.text()));
  ui = workbench(editor);
  await editor.open(workspace);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
  expect(errors).toEqual([]);
});
afterAll(async () => {
  trainer?.kill();
  await editor?.stop();
});

const run = (name) => page.getByRole('treeitem', { name });
const openTab = (name) => ui.view.getByRole('tab', { name }).click();
const press = (name) => ui.view.getByRole('button', { name }).click();
const card = (title) => ui.view.getByRole('figure', { name: title, exact: true });
const plot = (title) => card(title).getByRole('img');
const described = (title) => plot(title).getAttribute('aria-label');
const titles = () => ui.view.locator('.chart-grid strong').allInnerTexts();
const rowsOf = (name) =>
  ui.view
    .getByRole('table', { name, exact: true })
    .evaluate((table) =>
      [...table.rows].map((row) => [...row.cells].map((cell) => cell.innerText.replace(/\s+/g, ' ').trim())),
    );
async function summary(label, table = 'Summary') {
  const [header, ...rows] = await rowsOf(table);
  return rows.map((row) => row[header.indexOf(label)]);
}
const section = (name) => ui.view.getByRole('region', { name, exact: true });
const fold = (name) => section(name).getByRole('button', { name, exact: true }).click();
const field = (name) => ui.view.getByRole('textbox', { name, exact: true });

async function choose(name, option) {
  await ui.view.getByRole('combobox', { name, exact: true }).click();
  await ui.view.getByRole('option', { name: option, exact: true }).click();
}

async function saveAs(name) {
  const file = join(workspace, name);
  await ui.typePath(file);
  await ui.notification(name).waitFor();
  await ui.command('Notifications: Clear All Notifications');
  return file;
}

async function screenshot(name) {
  await expect.poll(() => ui.view.locator('[aria-busy=true]:visible').count(), patiently).toBe(0);
  await ui.screenshot(`compare-${name}`);
}

test('runs selected in the tree are summarised side by side, against a baseline', async () => {
  await page.getByRole('tab', { name: 'RunLens' }).click();
  await run(/^verl-live, step 49/).waitFor();
  trainUpTo(50);
  await run(/^verl-live, step 50/).waitFor();
  for (const name of [/^grpo-beta-0, step/, /^grpo-beta-0\.2, step/, /^verl-live/])
    await run(name).click({ modifiers: ['Control'] });
  await page.getByRole('button', { name: 'Compare runs' }).click();
  await expect.poll(() => summary('State'), patiently).toEqual(['finished', 'finished', 'running']);
  expect(await summary('Steps')).toEqual(['160', '160', '50']);
  expect((await summary('Last reward')).slice(0, 2)).toEqual(['0.9313', '0.8477 −0.0836']);
  await press('Make grpo-beta-0.2 the baseline');
  await expect.poll(async () => (await summary('Last reward'))[0], patiently).toBe('0.9313 +0.0836');
  await press('Make grpo-beta-0 the baseline');
});

test('charts line trainers up by meaning, keep kinds of KL apart, and are drawn only when on screen', async () => {
  expect(await titles()).toEqual(MAIN);
  await expect
    .poll(() => described('Reward'), patiently)
    .toBe('Reward by step from 0 to 160, 3 lines; marks: checkpoint');
  expect(await card('Reward').locator('.keys').innerText()).toBe('reward · critic/score/mean');
  expect(await card('KL to the reference, per token').locator('.keys').innerText()).toBe('kl · actor/kl_loss');
  await fold('KL');
  expect(await card('KL to the old policy').locator('.keys').innerText()).toBe('actor/ppo_kl');
  for (const name of ['Reward', 'Length', 'Other training metrics']) await fold(name);
  expect((await titles()).length).toBeGreaterThan(20);
  expect(await ui.view.locator('.chart-grid canvas').count()).toBeLessThanOrEqual(12);
  for (const name of ['KL', 'Reward', 'Length', 'Other training metrics']) await fold(name);
  expect(await titles()).toEqual(MAIN);
});

test('a pinned chart comes first and joins the few x axes, and β stands on the chart that it changes', async () => {
  const axes = () => ui.view.getByRole('combobox', { name: 'X axis' }).locator('vscode-option').allTextContents();
  expect(await axes()).toEqual(['step', 'wall time', 'epoch', 'num_tokens', 'KL to the reference, per token']);
  await card('Entropy').getByRole('button', { name: 'Pin' }).click();
  expect([(await titles())[0], (await axes()).at(-1)]).toEqual(['Entropy', 'Entropy']);
  await section('Pinned').getByRole('button', { name: 'Pin', exact: true }).click();
  expect(await titles()).toEqual(MAIN);
  expect([await field('β').count(), await card(MAIN.at(-1)).getByRole('textbox').count()]).toEqual([1, 1]);
  await ui.view.locator('.charts-page').evaluate((scroller) => scroller.scrollTo(0, 0));
});

test('the view follows the live run, whose reward hacking raises one notification that leads to the chart', async () => {
  trainUpTo(140);
  await expect.poll(async () => (await summary('Steps'))[2], patiently).toBe('140');
  const notification = ui.notification('Possible reward hacking');
  await notification.waitFor();
  await ui.screenshot('compare-notification');
  await notification.getByRole('button', { name: 'Show chart' }).click();
  await page.getByRole('tab', { name: 'RunLens: verl-live', selected: true }).waitFor();
  await ui.view
    .locator('.revealed')
    .getByRole('img', { name: /^Eval score by step .* 1 line; marks: checkpoint, alert/ })
    .waitFor();
  await screenshot('single');
  await ui.command('View: Close Editor');
  trainUpTo(150);
  await expect.poll(async () => (await summary('Steps'))[2], patiently).toBe('150');
  expect(await ui.view.getByRole('region', { name: 'Alerts' }).innerText()).toMatch(
    /critic\/score\/mean rose from .* while val-core.* fell from/,
  );
  expect(await notification.count()).toBe(0);
});

test('one cursor and one zoom serve all charts, and the readout has logged values', async () => {
  await expect.poll(() => described('Entropy'), patiently).toMatch(/3 lines/);
  const { x, y, width, height } = await plot('Reward').boundingBox();
  await page.mouse.move(x + width - 13, y + height / 2);
  await expect
    .poll(() => ui.view.getByRole('tooltip').innerText(), patiently)
    .toMatch(/verl-live\s+150\s.*grpo-beta-0\s+160\s+0\.9313.*grpo-beta-0\.2\s+160\s+0\.8477/s);
  expect(await ui.view.locator('.cursor:visible').count()).toBe(6);
  await screenshot('cursor');

  const range = async () =>
    /from ([\d.]+) to ([\d.]+)/
      .exec(await described('Entropy'))
      .slice(1)
      .map(Number);
  const drag = async (from, to) => {
    await page.mouse.move(x + from * width, y + height / 2);
    await page.mouse.down();
    await page.mouse.move(x + to * width, y + height / 2, { steps: 8 });
    await page.mouse.up();
  };
  await drag(0.5, 0.7);
  await expect.poll(async () => (await range())[0], patiently).toBeGreaterThan(50);
  const [start, end] = await range();
  expect(end).toBeLessThan(120);
  await page.keyboard.down('Shift');
  await drag(0.4, 0.8);
  await page.keyboard.up('Shift');
  await expect.poll(async () => (await range())[0], patiently).toBeLessThan(start - 10);
  await plot('Reward').focus();
  await page.keyboard.press('0');
  await expect.poll(range, patiently).toEqual([0, 160]);
  await page.keyboard.down('Control');
  await page.mouse.wheel(0, -100);
  await page.keyboard.up('Control');
  await expect.poll(async () => (await range())[0], patiently).toBeGreaterThan(0);
  await press('Reset zoom');
  await expect.poll(range, patiently).toEqual([0, 160]);
});

test('the x axis can be wall time or a metric, the scale logarithmic, and runs hidden or grouped', async () => {
  await choose('X axis', 'wall time');
  await expect.poll(() => described('Reward'), patiently).toMatch(/^Reward by wall time from 0 to 60\b.*3 lines/);
  await ui.view.getByRole('checkbox', { name: 'Log scale' }).click();
  await screenshot('time-log');
  await ui.view.getByRole('checkbox', { name: 'Log scale' }).click();
  await choose('X axis', 'KL to the reference, per token');
  await expect
    .poll(() => card('Reward').innerText(), patiently)
    .toContain('No KL to the reference, per token for grpo-beta-0.');
  await screenshot('by-kl');
  await choose('X axis', 'step');

  const chip = ui.view.getByRole('group', { name: 'Legend' }).getByRole('button', { name: 'verl-live' });
  await chip.click();
  await expect.poll(() => described('Reward'), patiently).toMatch(/by step .* 2 lines/);
  await chip.click();
  await choose('Group by', 'Learning rate');
  await expect.poll(() => card('Reward').innerText(), patiently).toContain('Mean ± std of 1 to 2 runs.');
  expect((await summary('Last reward', 'Groups'))[0]).toBe('0.889 ± 0.059');
  await card('KL to the reference, per token').getByText('0.0003 has data from only 1 of its 2 runs.').waitFor();
  await screenshot('grouped');
  await choose('Group by', 'nothing');
});

test('the table has each run at the same step, blank where it logged nothing, and β sets the derived column', async () => {
  await field('β').fill('0.5');
  await openTab('Table');
  const row = async (step) => {
    const cells = ui.view.locator('.steps tbody tr').filter({ has: ui.view.getByRole('rowheader', { name: step }) });
    return (await cells.getByRole('gridcell').allInnerTexts()).slice(0, 4);
  };
  const last = readJson(join(workspace, 'grpo-beta-0.2/trainer_state.json')).log_history.findLast(({ kl }) => kl);
  const objective = last.reward - 0.5 * last.kl * last['completions/mean_length'];
  await expect.poll(() => row('160'), patiently).toEqual(['0.9313', '0.8477', '', objective.toPrecision(4)]);
  expect((await row('149')).map(Boolean)).toEqual([false, false, true, false]);
  await field('β').fill('');
  await expect.poll(async () => (await row('160'))[3], patiently).toBe('0.9313');
  await screenshot('table');
});

test('computed KL reaches the trade-off, which names the best checkpoint within a budget', async () => {
  await openTab('Reward vs KL');
  await ui.view.getByText(/^No KL: its trainer did not log a KL/).waitFor();
  const checkpoints = ['grpo-beta-0', 'grpo-beta-0.2'].flatMap((name) =>
    [40, 80, 120, 160].map((step) => `${name}/checkpoint-${step}`),
  );
  const flags = ['--ref', 'base', '--on-task', 'sets/on-task-addition.jsonl', '--device', 'cpu'];
  expect((await runCli(['kl', ...checkpoints, ...flags], { cwd: workspace })).status).toBe(0);
  await choose('Unit', 'per token');
  await ui.moreOptions();
  await choose('KL source', 'exact only');
  const exact = readJson(join(ROOT, 'test/fixtures/sample-kl.json'))['grpo-beta-0.2/checkpoint-120'][
    'on-task-addition'
  ];
  await field('KL budget').fill((exact * 1.01).toPrecision(3));
  await expect
    .poll(() => ui.view.locator('.verdict').first().innerText(), patiently)
    .toContain(`grpo-beta-0.2/checkpoint-120, with eval score 0.8031 at exact KL ${exact.toPrecision(4)}`);
  await choose('KL source', 'exact if available');
  await ui.view
    .getByRole('note')
    .getByText(/different measures/)
    .waitFor();
  await screenshot('trade-off');
  await choose('Unit', 'per sequence');
});

test('rollouts are grouped by prompt', async () => {
  await openTab('Rollouts');
  await ui.view.getByText('This run has no rollouts on disk').waitFor();
  await choose('Run', 'verl-live');
  const figures = () => ui.view.locator('.rollouts .figure').allInnerTexts();
  // Seven of twelve rewards are 1, and the groups' variances are 1/4, 0 and 3/16.
  await expect.poll(figures, patiently).toEqual(['0.5833', '33.3%', '0.5833', '0.1458']);
  await ui.view.getByText('<b>18</b>').waitFor();
  await screenshot('rollouts');
  await choose('Groups', 'no variance');
  await expect.poll(() => ui.view.getByRole('article').count(), patiently).toBe(1);
});

test('it looks right in dark, light and high-contrast themes', async () => {
  await openTab(/^Charts/);
  const ink = () =>
    plot('Reward')
      .locator('canvas')
      .evaluate((canvas) => {
        const colour = getComputedStyle(document.body).getPropertyValue('--run-0').trim();
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
        let count = 0;
        for (let at = 0; at < data.length; at += 4)
          count += wanted.every((part, channel) => Math.abs(data[at + channel] - part) < 8);
        return count;
      });
  await run(/^grpo-beta-0\.2, step/)
    .locator('.monaco-tl-twistie')
    .click();
  const themes = { light: 'Light Modern', 'high-contrast': 'Dark High Contrast', dark: 'Dark Modern' };
  for (const [name, theme] of Object.entries(themes)) {
    await ui.useTheme(theme);
    await ui.view.locator(`body.vscode-${name}`).waitFor();
    await expect.poll(ink, patiently).toBeGreaterThan(100);
    await page.mouse.click(900, 50);
    await screenshot(name);
  }
});

test('rows, the summary and a chart are exported', async () => {
  const exported = async (format, name) => {
    await press('Export…');
    await ui.question(/^Export the comparison/);
    await ui.prompt
      .locator('.monaco-list-row')
      .filter({ hasText: new RegExp(`^${format}`) })
      .click();
    return readFileSync(await saveAs(name), 'utf8');
  };
  const lines = (await exported('CSV', 'rows.csv')).trimEnd().split('\n');
  expect(lines[0]).toMatch(/^step,reward \[grpo-beta-0\],reward \[grpo-beta-0\.2\],critic\/score\/mean \[verl-live\],/);
  // Steps 0 to 150, and the sample runs' 152, 156 and 160.
  expect(lines).toHaveLength(1 + 151 + 3);
  expect(await exported('Markdown', 'summary.md')).toContain('| verl-live | running | 150 (−10) |');
  await card('Reward').hover();
  await card('Reward').getByRole('button', { name: 'PNG' }).click();
  const picture = readFileSync(await saveAs('reward.png'));
  write(join(ROOT, 'test/output/compare-exported.png'), picture);
  expect(picture.toString('latin1', 1, 4)).toBe('PNG');
  expect(picture.readUInt32BE(16)).toBe(2 * (720 + 28));
});

test('a run that disappears says so and leaves the others working, also after a reload', async () => {
  renameSync(join(workspace, 'grpo-beta-0.2'), join(scratchFolder(), 'moved'));
  trainUpTo(155);
  await expect.poll(() => summary('State'), patiently).toEqual(['finished', 'missing', 'running']);
  await ui.view
    .getByRole('note')
    .getByText(/grpo-beta-0\.2 was not found/)
    .waitFor();
  expect((await summary('Last reward'))[1]).toBe('0.848 −0.084');
  await screenshot('missing');
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  await expect.poll(() => summary('Steps').catch(() => []), patiently).toEqual(['160', '–', '155']);
  await expect.poll(() => described('Reward'), patiently).toMatch(/2 lines/);
  expect(await titles()).toEqual(expect.arrayContaining(['Reward', 'Exact on-task KL per sequence']));
  expect(await titles()).toHaveLength(7);
  trainUpTo(157);
  await run(/^verl-live, step 157 .* 1 alert/).waitFor();
  expect(await ui.notification('reward hacking').count()).toBe(0);
});

test('a kind of alert can be silenced from its notification', async () => {
  const logs = ['first', 'second'].map((name) =>
    write(join(workspace, name, 'metrics.jsonl'), '{"step": 1, "loss": 1}\n'),
  );
  await run(/^second, step 1/).waitFor();
  await run(/^first, step 1/).waitFor();
  appendFileSync(logs[0], '{"step": 2, "loss": NaN}\n');
  await ui.notification('first, step 2: NaN').getByRole('button', { name: 'Silence this kind of alert' }).click();
  await expect
    .poll(() => readJson(join(home, 'data/User/settings.json'))['runlens.alerts.silence'], patiently)
    .toEqual(['not-finite']);
  appendFileSync(logs[1], '{"step": 2, "loss": NaN}\n');
  await run(/^second, step 2 .* 1 alert/).waitFor();
  expect(await ui.notification('NaN').count()).toBe(0);
});

test('twenty seeds have a row each above charts that stay in view, and their mean says how it was made', async () => {
  await ui.command('View: Close All Editors');
  // Seed s logs 10 s + step / 100 at steps s, s + 100 and so on, so at step 500 the mean is 95 + 5.
  for (let seed = 0; seed < 20; seed++) {
    const steps = Array.from({ length: 11 }, (_, row) => seed + 100 * row);
    const rows = steps.map((step) => `${step},${10 * seed + step / 100}\n`);
    write(join(workspace, 'sweep', `sac-seed${seed}`, 'metrics.csv'), `step,reward\n${rows.join('')}`);
  }
  await ui.command('View: Show Explorer');
  await ui.item('sweep').waitFor();
  await ui.rightClick('sweep', 'Compare runs');
  await expect.poll(() => described('Reward'), patiently).toMatch(/20 lines/);
  await page.setViewportSize({ width: 1100, height: 700 });
  const fits = (element) => element.getBoundingClientRect().bottom <= globalThis.innerHeight;
  await expect.poll(() => card('Reward').evaluate(fits), patiently).toBe(true);
  expect(await summary('Run')).toHaveLength(20);
  await screenshot('twenty');
  await press('Last reward');
  expect((await summary('Run')).slice(0, 2)).toEqual(['sac-seed19', 'sac-seed18']);

  await choose('Group by', 'all but the seed');
  await card('Reward').getByText('Mean ± std of 20 runs, interpolated onto a common grid.').waitFor();
  const { x, y, width, height } = await plot('Reward').boundingBox();
  await page.mouse.move(x + 0.58 * width, y + height / 2);
  const [, step, mean] = (await ui.view.getByRole('tooltip').locator('tr').last().innerText()).split('\t');
  expect(mean).toBe(Number.isInteger(step / 100) ? String(95 + step / 100) : (95 + step / 100).toPrecision(4));
  expect(await ui.view.getByRole('tooltip').innerText()).toMatch(/59\.16\s+20 \(19 interpolated\)/);
});
