import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { mean } from '../../src/base/statistics';
import { startEditor } from '../support/codeServer.mjs';
import { DIFFUSION, SEED } from '../support/diffusion';
import { expectClose, readJson, ROOT, scratchFolder } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const DPPO = readJson(join(DIFFUSION, 'run/expected.json'));
/** The page shows four digits. */
const SHOWN = 6e-4;

let editor, ui;

beforeAll(async () => {
  const folder = scratchFolder();
  cpSync(join(DIFFUSION, 'run'), join(folder, 'hopper'), { recursive: true });
  cpSync(join(DIFFUSION, 'unet'), join(folder, 'unconfigured'), { recursive: true });
  rmSync(join(folder, 'unconfigured/.hydra'), { recursive: true });
  editor = await startEditor({
    home: scratchFolder(),
    vsix: join(ROOT, 'dist/runlens.vsix'),
    settings: { 'workbench.colorTheme': 'Dark Modern', 'runlens.seed': SEED },
  });
  ui = workbench(editor);
  await editor.open(folder);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

async function accept(...questions) {
  for (const question of questions) {
    await ui.question(question);
    await editor.page.keyboard.press('Enter');
  }
}

const figure = async (name) =>
  Number(await ui.view.getByRole('group', { name, exact: true }).locator('.figure').innerText());
const table = (name) => ui.view.getByRole('table', { name, exact: true });
const meanOf = (samples, pick) => mean(samples.map(pick));

async function expectFirstRow(name, wanted) {
  const cells = await table(name).getByRole('row').nth(1).getByRole('cell').allInnerTexts();
  expect(cells).toHaveLength(2 + wanted.length);
  wanted.forEach((value, at) => expectClose(Number(cells[2 + at]), value, SHOWN, 0, name));
}

test("right-clicking state_N.pt shows DPPO's own numbers", async () => {
  await ui.item('hopper').click();
  await ui.item('checkpoint').click();
  await ui.rightClick('state_20.pt', COMPUTE);
  expect((await ui.question('Reference'))[0]).toMatch(/The frozen actor/);
  await accept('Reference', /^On-task/, /^Off-task/);
  await table('Sets').waitFor();

  const [on, off] = DPPO[20].map((samples) => meanOf(samples, ({ kl }) => kl));
  for (const [name, value] of Object.entries({ 'On-task KL': on, 'Off-task KL': off, 'Off-task ÷ on-task': off / on }))
    expectClose(await figure(name), value, SHOWN, 0, name);
  const [samples] = DPPO[20];
  const meansOf = (key) => samples[0][key].map((_, at) => meanOf(samples, (sample) => sample[key][at]));
  await expectFirstRow('KL by denoising step', meansOf('byStep'));
  await expectFirstRow('KL by action dimension', meansOf('byAction'));
  const wholes = ['logProb', 'refLogProb', 'k1', 'value'].map((key) => meanOf(samples, (sample) => sample[key]));
  await expectFirstRow('Log-probability and value', wholes);
  await ui.screenshot('diffusion-checkpoint');
});

test('the whole run is drawn beside its reward and success rate, and its KL joins the metrics', async () => {
  await ui.rightClick('hopper', COMPUTE);
  await accept('Checkpoints to score', 'Reference', /^On-task/, /^Off-task/);
  await expect.poll(() => table('All checkpoints').getByRole('row').count(), { timeout: 60_000 }).toBe(4);
  for (const beside of ['episode reward', 'success rate'])
    await ui.view.getByText(`KL over training, beside ${beside}`).scrollIntoViewIfNeeded();
  await ui.screenshot('diffusion-run');
  await table('All checkpoints').getByRole('button', { name: 'state_10.pt' }).click();
  await ui.view.getByText('KL by denoising step, at state_10.pt').waitFor();
  expectClose(
    await figure('On-task KL'),
    meanOf(DPPO[10][0], ({ kl }) => kl),
    SHOWN,
  );
  await ui.useTheme('Light Modern');
  await table('All checkpoints').scrollIntoViewIfNeeded();
  await ui.screenshot('diffusion-light');

  await ui.view.getByRole('tab', { name: 'Metrics' }).click();
  for (const key of ['train_episode_reward', 'exact on-task KL per chain'])
    await ui.view.getByRole('columnheader', { name: key }).waitFor();
  await ui.screenshot('diffusion-metrics');
});

test('a missing config is named before any question, and the Runs view shows the run as finished', async () => {
  await ui.rightClick('unconfigured', COMPUTE);
  await accept('Checkpoints to score');
  await ui.notification(/config.yaml, and there is no such file/).waitFor();
  await ui.command('Focus on Runs View');
  await editor.page.getByRole('treeitem', { name: /hopper, step 20 .* finished/ }).waitFor();
  await ui.screenshot('diffusion-runs');
});
