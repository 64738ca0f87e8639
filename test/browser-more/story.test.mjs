import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const RUN = 'grpo-beta-0.2';
const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const AWKWARD = 'Grüße,  世界 🌍\n\t<b>x</b> ';
const patiently = { timeout: 60_000 };

let editor, page, ui, sample;
const onTask = (step) => PYTORCH[`${RUN}/checkpoint-${step}`]['on-task-addition'];
const tab = (name) => ui.view.getByRole('tab', { name, exact: true }).click();
const tableText = async (name) =>
  (await ui.view.getByRole('table', { name, exact: true }).getByRole('row').allInnerTexts()).map((row) =>
    row.split('\t'),
  );
const rowOf = async (table, label) => (await tableText(table)).find(([first]) => first === label);
const cli = async (...args) => JSON.parse((await runCli([...args, '--format', 'json'])).stdout);
async function choose(label, option) {
  await ui.view.getByRole('combobox', { name: label, exact: true }).click();
  await ui.view.getByRole('option', { name: option, exact: true }).click();
}

beforeAll(async () => {
  sample = copySample();
  renameSync(join(sample, RUN, 'checkpoint-160'), join(sample, 'sets/.later'));
  cpSync(join(sample, 'grpo-beta-0/checkpoint-160'), join(sample, 'long/checkpoint-1'), { recursive: true });
  write(join(sample, 'long/text.jsonl'), { text: AWKWARD.repeat(200) });
  const flags = ['--ref', join(sample, 'base'), '--on-task', join(sample, 'long/text.jsonl'), '--device', 'cpu'];
  await runCli(['kl', join(sample, 'long'), ...flags]);
  const settings = { 'workbench.colorTheme': 'Dark Modern', 'runlens.device': 'cpu' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(sample);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

test('right-clicking a run scores all its checkpoints, beside its reward and logged KL', async () => {
  await ui.rightClick(RUN, 'Compute KL vs reference');
  await ui.screen.start();
  await ui.view.getByRole('heading', { name: /of checkpoint-120/ }).waitFor();
  for (const step of [40, 80, 120])
    expectClose(Number((await rowOf('Sets by checkpoint', `checkpoint-${step}`))[1]), onTask(step), 5e-4);
  await ui.view.getByText("Why the trainer's logged KL differs").click();
  await ui.view.getByText('The trainer used temperature 1, and RunLens used 1.').waitFor();
  await ui.view.getByText(/at checkpoint-120 minus that at checkpoint-80/).waitFor();
  expectClose(Number((await rowOf('Difference', 'on-task'))[2]), onTask(120) - onTask(80), 2e-3);
});

test('a watched run has each new checkpoint scored once it is whole, in a queue that can be seen', async () => {
  const weights = readFileSync(join(sample, 'sets/.later/model.safetensors'));
  write(join(sample, 'sets/.later/model.safetensors'), weights.subarray(0, 9999));
  renameSync(join(sample, 'sets/.later'), join(sample, RUN, 'checkpoint-160'));
  await ui.rightClick(RUN, 'Score new checkpoints as they appear');
  await ui.screen.start();
  const queue = page.getByRole('tree', { name: 'Queue' });
  const watching = queue.getByRole('treeitem', { name: new RegExp(RUN) }).filter({ hasText: 'Watching' });
  // The first job is held still, so that the queue can be read.
  let held;
  const hold = () =>
    getPriority((held = ui.scorers()[0] ?? process.pid)) === 19 &&
    held !== process.pid &&
    process.kill(held, 'SIGSTOP');
  await expect.poll(hold, { ...patiently, interval: 20 }).toBe(true);
  await queue.getByText('KL of checkpoint-120').waitFor();
  await ui.screenshot('queue');
  const waiting = queue.getByRole('treeitem').filter({ hasText: 'KL of checkpoint-120' });
  await waiting.hover();
  await waiting.getByRole('button', { name: /^Cancel a job/ }).click();
  await waiting.waitFor({ state: 'detached' });
  process.kill(held, 'SIGCONT');
  await expect.poll(() => queue.getByRole('treeitem').count(), patiently).toBe(1);
  expect(readdirSync(join(sample, RUN, '.runlens/kl'))).toHaveLength(3);

  write(join(sample, RUN, 'checkpoint-160/model.safetensors'), weights);
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  expectClose(Number((await rowOf('Sets by checkpoint', 'checkpoint-160'))[1]), onTask(160), 5e-4);
  expect(await page.locator('.notification-toast').count()).toBe(0);
  // The row moves up when the last job leaves the queue.
  await expect.poll(() => page.getByRole('tree', { name: 'Queue' }).getByRole('treeitem').count(), patiently).toBe(1);
  await watching.hover();
  await watching.getByRole('button', { name: /stop watching/ }).click();
  // A click that comes while the view is drawn again reaches the command without its row, which then asks for one.
  const isStopped = async () => {
    if (await ui.prompt.getByPlaceholder('What to stop').isVisible()) await page.keyboard.press('Enter');
    return (await watching.count()) === 0;
  };
  await expect.poll(isStopped, patiently).toBe(true);
  await ui.view.getByText("Why the trainer's logged KL differs").click();
  await ui.view.getByRole('tab', { name: 'Overview' }).evaluate((element) => element.closest('.kl').scrollTo(0, 0));
  await ui.screenshot('trajectory-dark');
});

test("the computed KL is in the run's table", async () => {
  await tab('Metrics');
  await ui.view
    .getByRole('columnheader', { name: /exact on-task KL per token/ })
    .first()
    .waitFor();
  await expect
    .poll(() => ui.view.locator('.metrics, [role=grid]').first().innerText())
    .toContain(onTask(160).toPrecision(4));
  await tab('KL vs reference');
});

test('from the run to a deleted checkpoint, a sample and a token', async () => {
  const checkpoint = join(sample, RUN, 'checkpoint-80');
  rmSync(checkpoint, { recursive: true });
  await ui.view.getByRole('button', { name: 'checkpoint-80' }).click();
  await ui.view.getByRole('heading', { name: /of checkpoint-80/ }).waitFor();
  await tab('Tokens');
  const second = (await cli('tokens', checkpoint)).sets[0].samples[1];
  await ui.view.getByRole('list', { name: 'Samples, highest first' }).getByRole('button').nth(1).click();
  await ui.view.getByRole('heading', { name: new RegExp(`^Line ${second.line} of`) }).waitFor();
  const row = JSON.parse(
    readFileSync(join(sample, 'sets/on-task-addition.jsonl'), 'utf8').split('\n')[second.line - 1],
  );
  expect(await ui.view.locator('.token-text').textContent()).toBe(row.prompt + row.response);

  const wanted = (await cli('tokens', checkpoint, '--sample', String(second.sample))).texts[0].filter(
    ({ scores }) => scores,
  );
  const expectTopFive = async (at) => {
    for (const [name, key] of [
      ["Checkpoint's top five", 'top'],
      ["Reference's top five", 'referenceTop'],
    ]) {
      const rows = (await tableText(name)).slice(1);
      expect(rows.map(([label]) => label)).toEqual(wanted[at].scores[key].map(({ label }) => label));
      expectClose(parseFloat(rows[0][1].replace('>', '')) / 100, wanted[at].scores[key][0].probability, 5e-4);
    }
  };
  const tokens = ui.view.getByRole('listbox', { name: 'Scored tokens' }).getByRole('option');
  await tokens.nth(2).hover();
  await expectTopFive(2);
  await tokens.nth(2).focus();
  for (const key of ['End', 'ArrowLeft']) await page.keyboard.press(key);
  await expectTopFive(wanted.length - 2);
  await ui.screenshot('tokens-dark');
});

test('a deleted checkpoint is offered no analysis that needs its weights', async () => {
  for (const name of ['Layers', 'Tokens']) {
    await tab(name);
    await ui.view
      .getByRole('tabpanel', { name })
      .getByText('This needs the weights of checkpoint-80, which has been deleted.')
      .waitFor();
    expect(await ui.view.getByRole('button', { name: /^(Attribute KL|Rank the whole)/ }).count()).toBe(0);
  }
});

test('the distribution, with Jensen–Shannon on request', async () => {
  await choose('Checkpoint', 'checkpoint-160');
  await ui.view.getByRole('heading', { name: /of checkpoint-160/ }).waitFor();
  await tab('Distribution');
  await ui.view.getByRole('button', { name: 'Measure' }).first().click();
  const divergence = async () => Number((await rowOf('Statistics', 'Jensen–Shannon divergence, nats'))?.[1]);
  await expect.poll(divergence, patiently).toBeGreaterThan(0);
  expectClose(await divergence(), (await cli('distribution', join(sample, RUN))).sets[0].jensenShannon, 5e-4);
  await ui.screenshot('distribution-dark');
});

test('layers and weights, in light and high contrast', async () => {
  await ui.useTheme('Light Modern');
  await tab('Layers');
  await ui.view.getByRole('button', { name: 'Attribute KL to layers' }).click();
  await ui.view.getByRole('button', { name: 'Compare weights' }).click();
  await ui.view.getByRole('table', { name: 'Weights by block' }).waitFor();
  const { parts } = await cli('layers', join(sample, RUN));
  await expect.poll(async () => (await tableText('Drops')).length).toBe(parts.length + 1);
  expectClose(Number((await rowOf('Drops', 'block 1'))[1]), parts[2].onTask.drop, 5e-4);
  expect(existsSync(join(sample, RUN, '.runlens/weights'))).toBe(true);
  await ui.view.getByRole('button', { name: 'Split each block into attention and MLP' }).click();
  await expect.poll(async () => (await tableText('Drops')).length, patiently).toBe(3 * parts.length - 3);
  const mlp = (await cli('layers', join(sample, RUN), '--halves')).parts.findLast(({ kind }) => kind === 'mlp');
  expectClose(Number((await tableText('Drops')).findLast(([label]) => /MLP/.test(label))[1]), mlp.onTask.drop, 5e-4);
  await ui.screenshot('layers-light');
  await ui.view.getByRole('table', { name: 'Weights outside the blocks' }).evaluate((table) => table.scrollIntoView());
  await ui.screenshot('weights-light');
  await tab('Overview');
  await ui.view.getByRole('table', { name: 'Difference' }).evaluate((table) => table.scrollIntoView());
  await ui.screenshot('grid-light');
  await ui.useTheme('Dark High Contrast');
  await tab('Tokens');
  await ui.view.locator('.token').first().waitFor();
  await ui.screenshot('tokens-high-contrast');
  await ui.command('View: Close All Editors');
});

test('weights can be compared with no data and no KL', async () => {
  await ui.command('View: Show Explorer');
  await ui.rightClick('grpo-beta-0', 'Open run metrics and KL');
  await tab('KL vs reference');
  await ui.view.getByRole('button', { name: 'Compare weights' }).click();
  await ui.question(/^Reference:/);
  await page.keyboard.press('Enter');
  await choose('Colour by', 'Share of weights changed');
  const { tensors } = await cli('weights', join(sample, 'grpo-beta-0/checkpoint-160'));
  const share = async () => parseFloat((await rowOf('Weights by block', 'block 0'))[1]) / 100;
  await expect.poll(share, patiently).toBeCloseTo(tensors.find(({ module }) => module === 'q').shareChanged, 2);
  await ui.command('View: Close All Editors');
});

test('4,096 tokens of multi-byte characters, white space and markup show as their text', async () => {
  await ui.useTheme('Light Modern');
  await ui.rightClick('long', 'Open run metrics and KL');
  await tab('KL vs reference');
  await tab('Tokens');
  await expect.poll(() => ui.view.locator('.token').count(), patiently).toBe(4095);
  const text = (await ui.view.locator('.token-text').textContent()).replace(/[↵⇥]|\ufffd$/g, '');
  expect(text.length).toBeGreaterThan(100 * AWKWARD.length);
  expect(text).toBe(AWKWARD.repeat(200).slice(0, text.length));
  expect(await ui.view.locator('.token-text b').count()).toBe(0);
  await ui.screenshot('tokens-light');
});
