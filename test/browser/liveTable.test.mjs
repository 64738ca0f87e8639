import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, openSync, readFileSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, ROOT, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const OPEN = 'Open run metrics and KL';
const patiently = { timeout: 60_000 };
let editor, page, ui, workspace, log, writer, elsewhere;

/** A stand-in for verl, in a process of its own. Each line on its input makes it log the steps up to that number. */
function startWriter(first, rewardOffset) {
  const script = `
    let step = ${first};
    require('readline').createInterface({ input: process.stdin }).on('line', (last) => {
      for (; step <= last; step++) {
        const loss = step === 70 ? 'nan' : 1 / step;
        console.log(\`(TaskRunner pid=7) step:\${step} - timing_s/reward:2.5 - actor/pg_loss:\${loss} - actor/ppo_kl:0.001 - critic/score/mean:\${${rewardOffset} + step / 1000} - actor/entropy:1.5\`);
      }
    });`;
  const child = spawn(process.execPath, ['-e', script], { stdio: ['pipe', openSync(log, 'a'), 'inherit'] });
  return { child, logUpTo: (step) => child.stdin.write(`${step}\n`) };
}

beforeAll(async () => {
  workspace = copySample();
  log = write(join(workspace, 'live/train.log'), 'Loading the model\n');
  write(join(workspace, 'live/global_step_20/data.pt'), '');
  write(join(workspace, 'notes.log'), 'Nothing to see here.\n');
  const wide = Array.from({ length: 400 }, (_, index) => `metric_${index}`);
  write(
    join(workspace, 'wide.csv'),
    [['step', '<b>bold</b>', ...wide], ...[1, 2].map((step) => [step, step, ...wide.map((_, index) => index)])].join(
      '\n',
    ),
  );
  write(
    join(workspace, 'long.csv'),
    `step,reward\n${Array.from({ length: 300_000 }, (_, step) => `${step},${step % 97}\n`).join('')}`,
  );
  elsewhere = scratchFolder();
  utimesSync(write(join(elsewhere, 'old/metrics.jsonl'), '{"step": 3, "reward": 0.25}\n'), 1, 1);
  writer = startWriter(1, 0);
  writer.logUpTo(2);

  const settings = {
    'workbench.colorTheme': 'Dark Modern',
    'runlens.alerts.notify': false,
    'runlens.columns.hide': ['actor/ent*'],
  };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(workspace);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(async () => {
  writer?.child.kill();
  await editor?.stop();
});

const run = (name) => page.getByRole('treeitem', { name });
const steps = () => ui.view.getByRole('rowheader').allInnerTexts();
const headers = () => ui.view.getByRole('columnheader').allInnerTexts();
const lastRow = async () => (await ui.view.locator('.steps tbody tr').last().innerText()).trim().split(/\s+/);
const press = (name) => ui.view.getByRole('button', { name }).click();
const grid = () => ui.view.getByRole('grid');

test('the Runs view finds each run with its state, step, reward and checkpoints', async () => {
  await page.getByRole('tab', { name: 'RunLens' }).click();
  // Rows that were all written at once could be a copy, so the run is running only once it has grown.
  await run(/^live, step 2 · reward 0\.002000 · (ended|unconfirmed)/).waitFor();
  writer.logUpTo(3);
  await run('live, step 3 · reward 0.003000 · running').waitFor();
  await run(/^grpo-beta-0, step 160 · reward 0\.93.* · finished/)
    .locator('.monaco-tl-twistie')
    .click();
  await run('checkpoint-80').hover();
  await run('checkpoint-80').getByRole('button', { name: 'Compute KL vs reference' }).click();
  expect(await ui.screen.ticked()).toEqual(['checkpoint-80']);
  expect(await ui.screen.value('Reference')).toMatch(/base$/);
  await ui.command('View: Close All Editors');
  expect(await run(/notes|sets|base/).count()).toBe(0);
});

test('a folder outside the workspace can be added', async () => {
  await ui.command('RunLens: Add a folder of runs');
  await ui.typePath(`${elsewhere}/`);
  await run('old, step 3 · reward 0.2500 · ended').waitFor();
});

test('the table grows while the writer appends', async () => {
  await run(/^live,/).click();
  await expect.poll(steps, patiently).toEqual(['1', '2', '3']);
  expect(await headers()).toEqual(['step', 'critic/score/mean', 'actor/ppo_kl', 'actor/pg_loss']);
  expect(await ui.view.getByRole('columnheader', { name: 'ppo_kl' }).getAttribute('title')).toMatch(/old policy/);
  writer.logUpTo(80);
  await expect.poll(lastRow, patiently).toEqual(['80', '0.080000', '0.001000', '0.01250']);
  expect(await ui.view.locator('.non-finite').innerText()).toBe('NaN');
  expect(await ui.view.locator('.best').innerText()).toBe('0.080000');
  expect(await ui.view.locator('.curve canvas').getAttribute('aria-label')).toBe('critic/score/mean by step');
  await page.locator('.statusbar').getByText('live · step 80 · reward 0.08000').waitFor();
  await ui.screenshot('live');
});

test('it stays put once the user scrolls away, and follows again on request', async () => {
  await grid().hover();
  await page.mouse.wheel(0, -5000);
  await expect.poll(async () => (await steps())[0], patiently).toBe('1');
  expect(await ui.view.locator('.checkpoint').innerText()).toBe('20');
  writer.logUpTo(90);
  await ui.view.getByText('90 rows').waitFor();
  expect((await steps())[0]).toBe('1');
  await press('Follow the latest row');
  await expect.poll(async () => (await steps()).at(-1), patiently).toBe('90');
});

test('a killed writer shows as a crash, and its half-written line gives no value', async () => {
  writer.child.kill('SIGKILL');
  await once(writer.child, 'exit');
  appendFileSync(
    log,
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\ntorch.OutOfMemoryError: CUDA out of memory.\n',
  );
  appendFileSync(log, '(TaskRunner pid=7) step:91 - critic/score/mean:9');
  await ui.view
    .getByRole('alert')
    .getByText(/crashed: .*out of memory/)
    .waitFor();
  await run(/^live, step 90 · .* · crashed/).waitFor();
  expect((await steps()).at(-1)).toBe('90');
  await ui.screenshot('crashed');
});

test('on a resume the later branch wins, and the abandoned one stays viewable', async () => {
  appendFileSync(log, 'e\n');
  writer = startWriter(61, 0.5);
  writer.logUpTo(75);
  await expect.poll(async () => (await lastRow()).slice(0, 2), patiently).toEqual(['75', '0.575000']);
  await ui.view.getByRole('status').getByText('running').waitFor();
  const choose = async (option) => {
    await ui.view.getByRole('combobox', { name: 'Branch' }).click();
    await ui.view.getByRole('option', { name: option }).click();
  };
  await choose('abandoned: steps 61 to 90 in train.log');
  await expect
    .poll(
      async () => (await ui.view.locator('.steps tbody tr').first().innerText()).split(/\s+/).slice(0, 2),
      patiently,
    )
    .toEqual(['61', '0.06100']);
  await ui.screenshot('abandoned');
  await choose('latest');
  await expect.poll(async () => (await steps()).at(-1), patiently).toBe('75');
});

test('hidden columns say why and come back; columns are pinned, moved and sorted by keyboard', async () => {
  await ui.useTheme('Light Modern');
  await press('2 hidden columns');
  expect(await ui.view.getByRole('region', { name: 'Hidden columns' }).innerText()).toMatch(
    /actor\/ent\*.*:\s+actor\/entropy\s+timing.*:\s+timing_s\/reward/,
  );
  await ui.view.getByRole('gridcell', { name: 'NaN' }).click();
  await ui.view.locator('.curve canvas[aria-label*="first not finite at step 70"]').waitFor();
  await ui.screenshot('hidden');
  await press('timing_s/reward');
  await grid().focus();
  for (const key of ['p', 'ArrowRight', 'Shift+ArrowRight', 's']) await page.keyboard.press(key);
  await expect
    .poll(headers, patiently)
    .toEqual(['step', 'actor/pg_loss', 'actor/ppo_kl', 'critic/score/mean', 'timing_s/reward']);
  await expect.poll(async () => (await steps()).slice(0, 2), patiently).toEqual(['75', '74']);
});

test('filters narrow rows and columns, and all of it survives a reload', async () => {
  await ui.view.getByRole('textbox', { name: 'Filter rows' }).fill('critic/score/mean < 0.5, step >= 58');
  await ui.view.getByRole('textbox', { name: 'Filter columns' }).fill('score');
  const shown = async () => [await headers(), await steps()];
  const wanted = [
    ['step', 'actor/pg_loss', 'critic/score/mean'],
    ['60', '59', '58'],
  ];
  await expect.poll(shown, patiently).toEqual(wanted);
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  await expect.poll(() => shown().catch(() => []), patiently).toEqual(wanted);
});

test('a run that was seen running and went silent is stalled, and keeps its alerts across a reload', async () => {
  const file = write(join(workspace, 'silent/metrics.jsonl'), '{"step": 1, "reward": 0.5}\n');
  await run(/^silent, step 1 /).waitFor();
  appendFileSync(file, '{"step": 2, "reward": NaN}\n');
  await run(/^silent, step 2 .* running/).waitFor();
  utimesSync(file, 1e9, 1e9);
  const stalled = run(/^silent, step 2 .* stalled · 2 alerts/);
  await stalled.waitFor();
  await ui.screenshot('states light');
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  await stalled.waitFor();
  await run('old, step 3 · reward 0.2500 · ended').waitFor();
  await ui.useTheme('Dark Modern');
  await grid().waitFor();
  await ui.screenshot('states dark');
});

test('export writes every row and column, whatever is on screen', async () => {
  await press('Export…');
  await ui.question(/^Export every row/);
  await page.keyboard.press('Enter');
  const file = join(workspace, 'live-export.csv');
  await ui.typePath(file);
  await ui.notification('Exported to').waitFor();
  expect(existsSync(file)).toBe(true);
  const lines = readFileSync(file, 'utf8').trimEnd().split('\n');
  expect(lines).toHaveLength(76);
  expect([lines[0], lines[70]]).toEqual([
    'step,critic/score/mean,actor/ppo_kl,actor/pg_loss,actor/entropy,timing_s/reward',
    `70,${0.5 + 0.07},0.001,NaN,1.5,2.5`,
  ]);
});

test('a row jumps to its line in the log', async () => {
  await ui.view.getByRole('rowheader', { name: '59' }).dblclick();
  await page.locator('.statusbar').getByText('Ln 60, Col 1').waitFor();
  await ui.command('View: Close All Editors');
});

test('any log opens by right-click; only a screenful of a wide or long one is drawn', async () => {
  await page.getByRole('tab', { name: /^Explorer/ }).click();
  await ui.rightClick('notes.log', OPEN);
  await ui.view
    .getByRole('note')
    .getByText(/no metrics were found.*looked for/)
    .waitFor();

  await ui.rightClick('wide.csv', OPEN);
  await ui.view.getByRole('columnheader', { name: '<b>bold</b>' }).waitFor();
  await grid().hover();
  await page.mouse.wheel(100_000, 0);
  await expect.poll(async () => (await lastRow()).at(-1), patiently).toBe('399');
  expect((await headers()).length).toBeLessThan(15);

  await ui.rightClick('long.csv', OPEN);
  await expect.poll(() => lastRow().catch(() => []), patiently).toEqual(['299999', String(299_999 % 97)]);
  expect((await steps()).length).toBeLessThan(50);
  await grid().focus();
  for (const key of ['Home', 'PageDown', 'PageDown', 'Home']) await page.keyboard.press(key);
  await expect.poll(async () => (await steps())[0], patiently).toBe('0');
});
