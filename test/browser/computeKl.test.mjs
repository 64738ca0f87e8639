import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { agentRun } from '../support/agentRun';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { copyLayout, LAYOUTS } from '../support/layouts';
import { hubVariables, startMockHub } from '../support/mockHub';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const MARKUP = '<img src=x onerror=alert(1)>';
const patiently = { timeout: 60_000 };

let editor, page, ui, sample, hub, verl;
const violations = [];

beforeAll(async () => {
  sample = copySample();
  // Beside the sample: a model with no run around it, and a run whose job takes long enough to interrupt.
  cpSync(join(sample, 'base'), join(sample, 'lone'), { recursive: true });
  cpSync(join(sample, 'grpo-beta-0'), join(sample, 'slow'), { recursive: true });
  const rows = Array.from({ length: 150 }, (_, id) =>
    JSON.stringify({ prompt_ids: [id], completion_ids: Array(500).fill(id) }),
  );
  write(join(sample, 'slow', `${MARKUP}.jsonl`), rows.join('\n'));
  write(join(sample, 'slow/.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: '../base' },
    sets: [{ role: 'on-task', file: `${MARKUP}.jsonl` }],
  });

  verl = copyLayout('fsdp/fsdp1');
  cpSync(join(verl.folder, '..'), join(sample, 'verl'), { recursive: true });
  write(join(sample, 'verl/.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: verl.reference },
    sets: [{ role: 'on-task', file: join(LAYOUTS, 'samples.jsonl') }],
  });
  write(join(sample, 'verl/latest_checkpointed_iteration.txt'), '7');

  await runCli(agentRun(sample));

  hub = await startMockHub('test/tiny', join(sample, 'base'));
  const env = hubVariables(hub.url, scratchFolder());
  editor = await startEditor({
    home: scratchFolder(),
    vsix: join(ROOT, 'dist/runlens.vsix'),
    env,
    settings: { 'workbench.colorTheme': 'Dark Modern' },
  });
  ({ page } = editor);
  ui = workbench(editor);
  page.on(
    'console',
    (message) =>
      /inline \w+ violates the following Content Security Policy/.test(message.text()) &&
      violations.push(message.text()),
  );
  await editor.open(sample);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(async () => {
  hub?.stop();
  await editor?.stop();
});

const card = (name) => ui.view.getByRole('group', { name, exact: true });
const figure = async (name) => Number(await card(name).locator('.figure').innerText());

/** How many of each chart's pixels have the theme's on-task colour. */
const onTaskPixels = () =>
  ui.view.locator('.kl canvas').evaluateAll((canvases) =>
    canvases.map((canvas) => {
      const colour = parseInt(getComputedStyle(canvas).getPropertyValue('--on-task').slice(1, 7), 16);
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      return data.filter((_, at) => at % 4 === 0 && ((data[at] << 16) | (data[at + 1] << 8) | data[at + 2]) === colour)
        .length;
    }),
  );

test("right-clicking checkpoints in the installed extension shows PyTorch's KL", async () => {
  await ui.item('grpo-beta-0').click();
  await ui.item('checkpoint-40').click({ modifiers: ['ControlOrMeta'] });
  await ui.item('grpo-beta-0').click({ modifiers: ['ControlOrMeta'] });
  for (const step of [80, 120, 160]) await ui.item(`checkpoint-${step}`).click({ modifiers: ['ControlOrMeta'] });
  await ui.rightClick('checkpoint-160', COMPUTE);
  expect(await ui.screen.ticked()).toEqual([40, 80, 120, 160].map((step) => `checkpoint-${step}`));
  expect(await ui.screen.value('Reference')).toBe(join(sample, 'base'));
  expect(await ui.screen.row('Reference').innerText()).toContain('named in config.yaml');
  // The button has the focus, so one key confirms.
  await ui.screen.button.and(ui.view.locator(':focus')).waitFor();
  await page.keyboard.press('Enter');

  await ui.view.getByRole('heading', { name: 'KL of checkpoint-160 vs base' }).waitFor();
  const wanted = PYTORCH['grpo-beta-0/checkpoint-160'];
  const [on, off] = [wanted['on-task-addition'], (wanted['off-task-stories'] + wanted['off-task-weather']) / 2];
  // The page shows four digits.
  for (const [name, value] of Object.entries({ 'On-task KL': on, 'Off-task KL': off, 'Off-task ÷ on-task': off / on }))
    expectClose(await figure(name), value, 5e-4, 0, name);
  expect(await card('On-task KL').innerText()).toMatch(/95% CI [\d.]+ to [\d.]+/);
  expect(await card('On-task KL').getAttribute('title')).toBe('48 samples in 1 set');
  await ui.view.getByText('in nats per token, scored on the given text').waitFor();
  const formula = ui.view.getByText('KL(checkpoint ‖ reference) = Σ p log(p/q)');
  expect(await formula.isVisible()).toBe(false);
  await ui.view.getByText('How this was computed').click();
  await formula.waitFor();
  await ui.view.getByText('How this was computed').click();
  expect(await ui.view.getByRole('table', { name: 'All checkpoints' }).getByRole('row').count()).toBe(5);
  expect(await ui.view.getByRole('table', { name: 'Sets', exact: true }).getByRole('row').count()).toBe(4);
  await expect
    .poll(async () => (await onTaskPixels()).map((count) => count > 100), patiently)
    .toEqual([true, true, false]);
  await ui.screenshot('kl-dark');
});

test('the charts follow the theme', async () => {
  const colour = () => ui.view.locator('body').evaluate((body) => getComputedStyle(body).getPropertyValue('--on-task'));
  const dark = await colour();
  await ui.useTheme('Light Modern');
  await expect.poll(colour, patiently).not.toBe(dark);
  await expect
    .poll(async () => (await onTaskPixels()).map((count) => count > 100), patiently)
    .toEqual([true, true, false]);
  await ui.screenshot('kl-light');
});

test('another checkpoint and unit need no rescoring, and survive a reload', async () => {
  const choose = async (label, option) => {
    await ui.view.getByRole('combobox', { name: label }).click();
    await ui.view.getByRole('option', { name: option }).click();
  };
  await choose('Checkpoint', 'checkpoint-40');
  await ui.view.getByRole('heading', { name: /of checkpoint-40/ }).waitFor();
  expectClose(await figure('On-task KL'), PYTORCH['grpo-beta-0/checkpoint-40']['on-task-addition'], 5e-4);
  await ui.moreOptions();
  await choose('Unit', 'nats per sequence');
  await ui.view.locator('.headline').getByText('nats per sequence').waitFor();
  await ui.view.getByRole('checkbox', { name: 'Log scale' }).click();
  const perSequence = await figure('On-task KL');
  await ui.screenshot('kl-log');
  await ui.command('Developer: Reload Window');
  await page.waitForEvent('load');
  expect(await figure('On-task KL')).toBe(perSequence);
});

test("the same panel has the run's metrics, reward first", async () => {
  await ui.view.getByRole('tab', { name: 'Metrics' }).click();
  await ui.view.getByText('41 rows from').waitFor();
  expect((await ui.view.getByRole('columnheader').allInnerTexts()).slice(0, 2)).toEqual(['step', 'reward']);
  const { reward } = readJson(join(sample, 'grpo-beta-0/trainer_state.json')).log_history.find(
    ({ step }) => step === 160,
  );
  expect(await ui.view.locator('[data-row="40"][data-column="0"]').getAttribute('title')).toContain(String(reward));
  await ui.screenshot('metrics');
  await ui.command('View: Close All Editors');
});

test('a conversation with tools reads like a transcript', async () => {
  await ui.rightClick('agent', 'Open run metrics and KL');
  for (const name of ['KL vs reference', 'Distribution']) await ui.view.getByRole('tab', { name }).click();
  expect(await ui.view.getByRole('table', { name: 'KL by part' }).innerText()).toMatch(
    /reasoning[^]*tool call[^]*answer/,
  );
  await ui.screenshot('parts');
  await ui.view.getByRole('tab', { name: 'Tokens' }).click();
  const text = ui.view.locator('.token-text');
  await expect
    .poll(() => text.locator('.speaker').allTextContents(), patiently)
    .toEqual(['system', 'user', 'assistant, turn 1', 'tool', 'assistant, turn 2', 'user', 'assistant, turn 3']);
  expect(await text.getByText('The last rule').isVisible()).toBe(false);
  await text.getByText('<b>42</b>').waitFor();
  const jump = ui.view.getByRole('group', { name: 'Highest tokens' }).getByRole('button').nth(1);
  await jump.click();
  const value = (await jump.innerText()).split(' ').at(-1);
  await ui.view.getByRole('status', { name: 'Token' }).getByText(`= ${value} nats`).waitFor();
  await ui.screenshot('transcript');
  await ui.view.getByRole('tab', { name: 'Overview' }).click();
  await ui.command('View: Close All Editors');
});

test('a hub reference is fetched only after consent; with no dataset the built-in set is used; equal weights warn', async () => {
  const askForHubModel = async () => {
    await ui.view.getByRole('button', { name: 'Download test/tiny' }).click();
    await page.getByText('Download test/tiny (1 MB)?').waitFor();
  };
  await ui.rightClick('lone', COMPUTE);
  await ui.screen.fill('Reference', 'test/tiny');
  await ui.screen.checked();
  expect([await ui.screen.isRefused(), hub.requests]).toEqual([true, []]);
  await askForHubModel();
  await page.locator('.monaco-dialog-box').getByRole('button', { name: 'Cancel' }).click();
  expect(hub.requests.filter(({ method, url }) => method === 'GET' && !url.startsWith('/api/'))).toEqual([]);

  await askForHubModel();
  await page.locator('.monaco-dialog-box').getByRole('button', { name: 'Download' }).click();
  await ui.screen
    .row('Reference')
    .getByText(/snapshots/)
    .waitFor();
  for (const name of ['on-task-addition', 'off-task-stories', 'off-task-weather']) await ui.screen.removeSet(name);
  await ui.screen.choose('Add a set', 'built-in general text');
  await ui.screen.start();

  await ui.view
    .getByRole('note')
    .getByText(/identical to the reference/)
    .waitFor();
  expect(await ui.view.getByRole('table', { name: 'Sets', exact: true }).innerText()).toMatch(
    /built-in general text\s+off-task\s+0\s/,
  );
  expect(await card('On-task KL').innerText()).toMatch(/–\s+This setup has no on-task set/);
  expect(await card('Off-task ÷ on-task').count()).toBe(0);
  await ui.screenshot('identical');
  await ui.command('View: Close All Editors');
});

async function startSlowJob() {
  await ui.rightClick('slow', COMPUTE);
  await ui.screen.set(MARKUP).waitFor();
  expect(await ui.view.locator('img').count()).toBe(0);
  await ui.screen.start();
  await ui.notification(/CPU · .* tokens\/s · .* left/).waitFor();
}

test("right-clicking verl's global_step folder scores its FSDP shards", async () => {
  await ui.item('verl').click();
  await ui.rightClick('global_step_7', COMPUTE);
  await ui.screen.start();
  await ui.view.getByRole('heading', { name: /of global_step_7/ }).waitFor();
  const [first, second] = verl.expected.map(({ kl, tokens }) => kl / tokens);
  expectClose(await figure('On-task KL'), (first + second) / 2, 5e-4);
  await ui.command('View: Close All Editors');
});

test('a job says its cost, progress shows speed and time left, and Cancel ends the scorer', async () => {
  await startSlowJob();
  await ui.notification(/This job scores 4 checkpoints on 75,000 tokens\. On CPU it takes about \d+ MB/).waitFor();
  await ui.screenshot('progress');
  expect(ui.scorers()).toHaveLength(1);
  await ui.notification('KL of 4 checkpoints').getByRole('button', { name: 'Cancel' }).click();
  await expect.poll(ui.scorers, patiently).toEqual([]);
  const saved = join(sample, 'slow/.runlens/kl');
  expect(existsSync(saved) ? readdirSync(saved).length : 0).toBeLessThan(4);
  rmSync(saved, { recursive: true, force: true });
});

test('when the scorer dies, the editor says so and finished results stay', async () => {
  await startSlowJob();
  await card('On-task KL').waitFor();
  process.kill(ui.scorers()[0], 'SIGKILL');
  await ui.notification(/Scoring stopped: the scorer process died.* [123] of 4 checkpoints finished/).waitFor();
  await ui.screenshot('died');
  await ui.command('View: Close All Editors');
  await ui.rightClick('slow', 'Open run metrics and KL');
  await ui.view.getByRole('tab', { name: 'KL vs reference' }).click();
  expect(await figure('On-task KL')).toBeGreaterThan(0);
});

test("a set's name stays text, and the page's policy blocks inline code but nothing of ours", async () => {
  await ui.view.getByRole('cell', { name: MARKUP }).waitFor();
  expect(await ui.view.locator('img').count()).toBe(0);
  expect(violations).toEqual([]);
  const ran = await ui.view.locator('body').evaluate((body) => {
    body.append(Object.assign(document.createElement('script'), { textContent: 'window.ran = true' }));
    return window.ran ?? false;
  });
  expect(ran).toBe(false);
  await expect.poll(() => violations.length, patiently).toBe(1);
});
