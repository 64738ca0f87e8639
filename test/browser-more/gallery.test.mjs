// Visits every page in both themes and at two widths. The manual's pictures are copies of these screenshots.
import { cpSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { DIFFUSION } from '../support/diffusion';
import { copySample, ROOT, runCli, scratchFolder, write } from '../support/helpers';
import { REWARDS, setFile } from '../support/rewards';
import { workbench } from '../support/workbench.mjs';

const RUNS = ['grpo-beta-0', 'grpo-beta-0.2'];
const HEIGHT = 900;
/** These pages lead with a chart, which must be whole on the first screen. */
const CHARTED = /^(Overview|Distribution|Metrics|Charts|Reward vs KL|Reward model|Diffusion KL)$/;
const patiently = { timeout: 60_000 };

let editor, page, ui, workspace;

beforeAll(async () => {
  workspace = copySample();
  cpSync(join(REWARDS, 'trl/run'), join(workspace, 'reward-model'), { recursive: true });
  cpSync(join(DIFFUSION, 'run'), join(workspace, 'hopper'), { recursive: true });
  const cli = async (...args) => {
    const { status, stderr } = await runCli([...args, '--device', 'cpu'], { cwd: workspace });
    expect(status, stderr).toBe(0);
  };
  const offTask = ['stories', 'weather'].flatMap((name) => ['--off-task', `sets/off-task-${name}.jsonl`]);
  const sets = ['--on-task', 'sets/on-task-addition.jsonl', ...offTask];
  await Promise.all([
    ...RUNS.map((run) => cli('kl', run, ...sets, '--text', 'checkpoint', '--responses', '4', '--max-new-tokens', '48')),
    cli('reward', 'reward-model', '--pairs', setFile('sums'), '--as-trained'),
    cli('kl', 'hopper', '--on-task', 'hopper/on-task.npz', '--off-task', 'hopper/off-task.npz'),
  ]);
  await cli('layers', RUNS[0]);
  await runCli(['weights', `${RUNS[0]}/checkpoint-160`], { cwd: workspace });
  const rollouts = [12, 11, 12, 13].map((sum) => ({
    input: 'What is 7 + 5?',
    output: `7 + 5 = ${sum}.`,
    score: Number(sum === 12),
  }));
  write(join(workspace, RUNS[0], 'rollouts/160.jsonl'), rollouts.map((row) => JSON.stringify(row)).join('\n'));
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix') });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(workspace);
  await page.getByRole('tab', { name: 'RunLens' }).click();
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

function layoutOf(body) {
  const shown = (selector) => [...body.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const tooWide = shown('.wide, .runs, [role=tabpanel]').filter(
    ({ scrollWidth, clientWidth }) => scrollWidth > clientWidth + 1,
  );
  return {
    isBusy: shown('[aria-busy=true]').length > 0,
    tooWide: tooWide.map((each) => (each.querySelector('table') ?? each).ariaLabel),
    showsChart: shown('canvas').at(0)?.getBoundingClientRect().bottom <= body.clientHeight,
    oddWords: body.innerText.match(/\bundefined\b|\[object|\de-\d+%| --[a-z]+|right-click/g),
  };
}

describe.each(['Dark', 'Light'])('in the %s theme', (theme) => {
  async function look(name, label = name) {
    for (const width of [1440, 720]) {
      await page.setViewportSize({ width, height: HEIGHT });
      await page.waitForTimeout(400);
      const wanted = {
        oddWords: null,
        ...(width === 1440 && { tooWide: [] }),
        ...(CHARTED.test(label) && { showsChart: true }),
      };
      const layout = () => ui.view.locator('body').evaluate(layoutOf);
      await expect.poll(layout, patiently).toMatchObject({ isBusy: false });
      await page.waitForTimeout(200);
      await ui.screenshot(`gallery/${name}-${theme}-${width}`.toLowerCase().replaceAll(' ', '-'));
      expect.soft(await layout(), `${name} at ${width}`).toMatchObject(wanted);
    }
    await page.setViewportSize({ width: 1440, height: HEIGHT });
  }

  async function visit(name, ...labels) {
    for (const label of labels) {
      await ui.view.getByRole('tab', { name: new RegExp(`^${label}`) }).click();
      await page.mouse.move(0, 0);
      await look(`${name} ${label}`, label);
    }
  }

  const listed = (name) => page.getByRole('treeitem', { name: new RegExp(`^${name}, `) });
  async function open(name) {
    await listed(name).click();
    await ui.view.getByRole('heading', { level: 1, name, exact: true }).waitFor();
  }

  test("a run's pages", async () => {
    await ui.useTheme(`${theme} Modern`);
    await open(RUNS[0]);
    await ui.view.getByRole('tab', { name: 'KL vs reference' }).click();
    await ui.view.getByRole('tab', { name: 'Tokens' }).click();
    await ui.view.getByRole('combobox', { name: 'Set', exact: true }).click();
    await ui.view.getByRole('option', { name: /^off-task-weather/ }).click();
    await visit('kl', 'What changed', 'Distribution', 'Tokens', 'Layers', 'Overview');
    await visit('run', 'Metrics', 'Charts', 'Reward vs KL', 'Rollouts', 'Config');
  });

  test('a reward model and a diffusion policy', async () => {
    await open('reward-model');
    await visit('reward', 'Reward model');
    await open('hopper');
    await visit('diffusion', 'Diffusion KL');
    await ui.command('View: Close All Editors');
  });

  test('all runs, and a comparison', async () => {
    await listed('All runs').click();
    for (const run of RUNS) await ui.view.getByRole('checkbox', { name: `Select ${run}`, exact: true }).click();
    await look('all runs');
    await ui.view.getByRole('button', { name: 'Compare 2 runs' }).click();
    await ui.view.getByRole('heading', { name: '2 runs' }).waitFor();
    await visit('compare', 'Table', 'Reward vs KL', 'Config', 'Charts');
    await ui.command('View: Close All Editors');
  });

  test('a run whose reward became NaN', async () => {
    const line = (step) =>
      `{"step": ${step}, "reward": ${step > 120 && step < 170 ? 'NaN' : step / 200}, "loss": ${1 / step}}\n`;
    const log = write(
      join(workspace, 'diverged/metrics.jsonl'),
      Array.from({ length: 200 }, (_, at) => line(at + 1)).join(''),
    );
    await ui.command('RunLens: Look for runs again');
    await open('diverged');
    await visit('diverged', 'Metrics', 'Charts');
    await ui.command('View: Close All Editors');
    rmSync(dirname(log), { recursive: true });
    await ui.command('RunLens: Look for runs again');
    await listed('diverged').waitFor({ state: 'detached' });
  });

  test('the screen that starts a job', async () => {
    await listed(RUNS[0]).hover();
    await listed(RUNS[0]).getByRole('button', { name: 'Compute KL vs reference' }).click();
    await ui.screen.checked();
    await expect.poll(() => ui.screen.status.innerText(), patiently).toMatch(/This job/);
    // The scratch folder's path would only confuse a reader of the manual.
    await ui.screen
      .row('Reference')
      .getByRole('textbox')
      .evaluate((field) => (field.value = 'base'));
    await look('start');
    await ui.command('View: Close All Editors');
  });
});
