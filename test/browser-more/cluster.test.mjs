import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { findSlurm } from '../../scripts/machine.mjs';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { startSlurm } from '../support/slurm.mjs';
import { pathWithCards } from '../support/standInGpus';
import { workbench } from '../support/workbench.mjs';

const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const patiently = { timeout: 90_000 };

describe.skipIf(!findSlurm())('with Slurm and three stand-in GPUs', () => {
  let editor, page, ui, sample, slurm, home, broken, settings;
  const path = process.env.PATH;

  beforeAll(async () => {
    [sample, home] = [copySample(), scratchFolder()];
    broken = write(join(home, 'broken'), '');
    for (const run of ['grpo-beta-0', 'grpo-beta-0.2'])
      write(join(sample, run, '.runlens/choices.json'), {
        format: 1,
        reference: { name: 'base', path: '../base' },
        sets: [{ role: 'on-task', file: '../sets/on-task-addition.jsonl' }],
      });
    slurm = await startSlurm();
    // The editor takes its PATH from this process, and with VSCODE_CLI does not ask a login shell for another.
    process.env.PATH = pathWithCards();
    editor = await startEditor({
      home,
      vsix: join(ROOT, 'dist/runlens.vsix'),
      env: { ...slurm.env, VSCODE_CLI: '1' },
      settings: {
        'workbench.colorTheme': 'Dark Modern',
        'runlens.slurm.partition': 'closed',
        'runlens.slurm.setup': [
          `if [ $runlens_task = 2 ] && [ -e ${broken} ]; then echo 'Lmod: no module cuda/12'; false; fi`,
        ],
      },
    });
    settings = (change) => write(join(sample, '.vscode/settings.json'), change);
    ({ page } = editor);
    ui = workbench(editor);
    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    await editor.open(sample);
  });
  afterEach(async ({ task }) => {
    if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
  });
  afterAll(async () => {
    process.env.PATH = path;
    await editor?.stop();
    await slurm?.stop();
  });

  const row = (name) => page.getByRole('tree', { name: 'Slurm jobs' }).getByRole('treeitem').filter({ hasText: name });
  const pick = (label) => ui.prompt.locator('.monaco-list-row').filter({ hasText: label }).first().click();
  const clipboard = () => page.evaluate(() => navigator.clipboard.readText());
  const queued = () => slurm.ask('squeue', '--noheader', '--array', '--format=%T');

  async function act(name, action) {
    await row(name).hover();
    await row(name).getByRole('button', { name: action }).click();
  }

  test('"Copy as command" gives a line that scores the run', async () => {
    await ui.rightClick('grpo-beta-0.2', 'Copy as command');
    await ui.screen.start();
    await ui.notification('on the clipboard').waitFor();
    const line = await clipboard();
    const { checkpoints } = JSON.parse(execFileSync('bash', ['-c', `${line} --format json`], { stdio: 'pipe' }));
    const { samples } = checkpoints[3].sets[0];
    const mean = samples.reduce((sum, { kl, tokens }) => sum + kl / tokens, 0) / samples.length;
    expectClose(mean, PYTORCH['grpo-beta-0.2/checkpoint-160']['on-task-addition'], 5e-5);
  });

  test('so does the row of a watched run', async () => {
    await ui.rightClick('grpo-beta-0.2', 'Score new checkpoints as they appear');
    await ui.screen.start();
    const watching = page.getByRole('treeitem').filter({ hasText: 'Watching grpo-beta-0.2' });
    await watching.click({ button: 'right' });
    await page.getByRole('menuitem', { name: 'Copy as command' }).hover();
    await page.keyboard.press('Enter');
    await expect.poll(clipboard).toMatch(/cli\.js kl \S+grpo-beta-0\.2 --ref \S+base --on-task \S+ --watch$/);
    await watching.hover();
    await watching.getByRole('button', { name: /stop watching/ }).click();
    await ui.command('View: Show Explorer');
  });

  test("the screen shows each GPU's free memory, and the script can be read before anything is submitted", async () => {
    await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
    const gpus = await ui.screen.row('GPUs').innerText();
    expect(gpus).toContain('now that is GPUs 0, 2');
    expect(gpus).toMatch(/GPU 1\s*NVIDIA H100 80GB HBM3 · 2.0 GB free of 79.7 GB/);
    await ui.view.getByRole('checkbox', { name: 'GPU 1' }).click();
    await ui.screen.status.getByText('The GPU is in use').waitFor();
    await ui.screenshot('cluster-place');
    await ui.screen.choose('Where', 'On Slurm');
    await ui.screen.start();
    await ui.question('Nothing has been submitted yet');
    await pick('Read the script');
    await page.locator('.view-line').filter({ hasText: '--partition=closed' }).waitFor();
    settings({ 'runlens.slurm.time': '30' });
    await page.locator('.view-line').filter({ hasText: '--time=30' }).waitFor();
    await ui.prompt.getByText('time 30').waitFor();
    await ui.screenshot('cluster-script');
    await pick('Slurm settings');
    await page.locator('.settings-editor').getByText('The account that Slurm jobs are charged to').waitFor();
    await ui.screenshot('cluster-settings');
    await page
      .locator('.monaco-modal-editor-block')
      .getByRole('button', { name: /^Close/ })
      .click();
    expect(queued()).toBe('');
    await pick('Submit 4 checkpoints');
    await row(/^reference/)
      .getByText('the partition is down')
      .waitFor(patiently);
    await ui.screenshot('cluster-pending');
  });

  test('the job is found again after a reload, and Cancel takes it out of the queue', async () => {
    await ui.command('Developer: Reload Window');
    await page.waitForEvent('load');
    await row(/^reference/)
      .getByText('the partition is down')
      .waitFor(patiently);
    await act('grpo-beta-0', 'Cancel Slurm job');
    await row('checkpoint-160').getByText('cancelled').waitFor();
    expect(queued()).toBe('');
  });

  test("the chart fills in, and a failed task shows its log's tail", async () => {
    settings({ 'runlens.slurm.partition': 'main' });
    await act('grpo-beta-0', 'Retry what is missing');
    await ui.prompt.getByText('partition main').waitFor();
    await pick('Submit 4 checkpoints');
    await ui.notification(/3 of 4 scored · 1 failed. checkpoint-120 failed: Lmod/).waitFor(patiently);
    // A click that comes while the view is drawn again only selects the row.
    const expand = async () => {
      const failed = row('checkpoint-120');
      if ((await failed.getAttribute('aria-expanded')) !== 'true') await failed.click();
      return row(/^Lmod: no module cuda/).count();
    };
    await expect.poll(expand, { ...patiently, interval: 1000 }).toBe(1);
    await expect.poll(() => ui.view.getByRole('table', { name: 'All checkpoints' }).getByRole('row').count()).toBe(4);
    await ui.screenshot('cluster-failed');
  });

  test("a retry runs only that task, and the run then has PyTorch's KL", async () => {
    rmSync(broken);
    await ui.notification('1 failed').getByRole('button', { name: 'Retry what is missing' }).click();
    await pick('Submit 1 checkpoint');
    await ui.notification('4 of 4 scored').waitFor(patiently);
    await ui.view.getByRole('combobox', { name: 'Checkpoint' }).click();
    await ui.view.getByRole('option', { name: 'checkpoint-120' }).click();
    await ui.view.getByRole('heading', { name: /of checkpoint-120/ }).waitFor();
    const figure = ui.view.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure');
    expectClose(Number(await figure.innerText()), PYTORCH['grpo-beta-0/checkpoint-120']['on-task-addition'], 5e-4);
    const jobs = join(sample, 'grpo-beta-0/.runlens/slurm');
    const folder = join(jobs, readdirSync(jobs)[0]);
    expect(readdirSync(join(folder, 'logs'))).toHaveLength(6);
    expect(readFileSync(join(folder, 'job.sh'), 'utf8')).toContain(join(home, 'extensions'));
    await ui.useTheme('Light Modern');
    await page.locator('.monaco-workbench.vs').waitFor();
    await ui.screenshot('cluster-done');
    await act('grpo-beta-0', 'Remove Slurm job');
    await expect.poll(() => readdirSync(jobs), patiently).toEqual([]);
  });
});
