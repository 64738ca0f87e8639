import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { expectClose, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { REWARDS, setFile } from '../support/rewards';
import { workbench } from '../support/workbench.mjs';

const SCORE = 'Score preference pairs';
const MARKUP = '<img src=x onerror=alert(1)>';
const TRL = readJson(join(REWARDS, 'trl/expected.json')).filter(({ set }) => set === 'sums');
const [PRM] = readJson(join(REWARDS, 'prm/expected.json'));
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const patiently = { timeout: 60_000 };

let editor, page, ui, project;

beforeAll(async () => {
  project = join(scratchFolder(), 'project');
  cpSync(join(REWARDS, 'trl/run'), join(project, 'reward-model'), { recursive: true });
  cpSync(join(REWARDS, 'prm/run'), join(project, 'process-model'), { recursive: true });
  for (const name of ['sums', 'steps']) cpSync(setFile(name), join(project, 'data', `${name}.jsonl`));
  write(join(project, 'data/markup.jsonl'), { prompt: 'Say it.', chosen: MARKUP, rejected: 'No.' });
  write(join(project, 'data/stories.jsonl'), { text: 'Neither a pair nor a solution.' });
  const settings = { 'workbench.colorTheme': 'Dark Modern' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(project);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

const figure = (name) => ui.view.getByRole('group', { name, exact: true }).locator('.figure').innerText();
const row = (name) => ui.prompt.locator('.monaco-list-row').filter({ hasText: name });

async function toggleSets(...names) {
  const offered = await ui.question(/^Files with/);
  for (const name of names) await row(name).click();
  await ui.prompt.getByRole('button', { name: 'OK' }).click();
  return offered;
}

async function answerEnding(choice) {
  await ui.question(/^Whether to add an EOS token to each text/);
  await row(choice).click();
}

test('a run of RewardTrainer shows the accuracy and loss that TRL logged, beside the logged curves', async () => {
  await ui.rightClick('reward-model', SCORE);
  await ui.question(/^Checkpoints to score/);
  await page.keyboard.press('Enter');
  expect((await toggleSets('sums.jsonl')).join()).not.toContain('stories');
  await answerEnding('As in training');

  await ui.view.getByRole('heading', { name: 'checkpoint-30 on sums' }).waitFor();
  expect(await figure('Accuracy')).toBe(percent(TRL[2].accuracy));
  expectClose(Number(await figure('Loss')), TRL[2].loss, 5e-4);
  await ui.view.getByRole('img', { name: /beside the logged accuracy and eval_accuracy/ }).waitFor();
  const rows = await ui.view.getByRole('table', { name: 'All checkpoints' }).getByRole('row').allInnerTexts();
  expect(rows.slice(1).map((text) => /[\d.]+%/.exec(text)[0])).toEqual(TRL.map(({ accuracy }) => percent(accuracy)));
  expect(await ui.view.getByRole('tab', { name: 'KL vs reference' }).count()).toBe(0);
  await ui.screenshot('reward');

  const margins = TRL[2].scores.map(([chosen, rejected]) => chosen - rejected);
  const histogram = await ui.view.getByRole('img', { name: /^How many pairs/ }).getAttribute('aria-label');
  const wrong = [...histogram.matchAll(/wrong, [^:]+: (\d+)/g)].reduce((total, [, count]) => total + Number(count), 0);
  expect(wrong).toBe(margins.filter((margin) => margin <= 0).length);
  const worst = JSON.parse(readFileSync(setFile('sums'), 'utf8').split('\n')[margins.indexOf(Math.min(...margins))]);
  const pairs = ui.view.getByRole('list', { name: 'Worst pairs' }).getByRole('listitem');
  expect(await pairs.first().locator('pre').allTextContents()).toEqual([
    worst.prompt,
    `${worst.chosen}<|im_end|>`,
    `${worst.rejected}<|im_end|>`,
  ]);
  await ui.view.getByRole('heading', { name: 'Worst pairs' }).scrollIntoViewIfNeeded();
  await ui.screenshot('reward-pairs');
  await ui.view.getByRole('button', { name: 'Show more' }).click();
  expect(await pairs.count()).toBe(20);

  await ui.view.getByRole('button', { name: 'checkpoint-10' }).click();
  await expect.poll(() => figure('Accuracy')).toBe(percent(TRL[0].accuracy));
  expect(readdirSync(join(project, 'reward-model/.runlens/reward'))).toHaveLength(3);
});

test('a reward model has no KL in its menu, and the command offers to score pairs instead', async () => {
  await ui.item('reward-model').click();
  await ui.item('checkpoint-20').click();
  await ui.item('checkpoint-20').click({ button: 'right' });
  await page.getByRole('menuitem', { name: SCORE }).waitFor();
  expect(await page.getByRole('menuitem', { name: 'Compute KL vs reference' }).count()).toBe(0);
  await page.keyboard.press('Escape');
  await ui.command('RunLens: Compute KL vs reference');
  await ui.typePath(join(project, 'reward-model/checkpoint-20'));
  const explanation = ui.notification(/checkpoint-20 is a reward model or critic.*distribution over the next token/);
  await explanation.waitFor();
  await ui.screenshot('reward-no-kl');
  await explanation.getByRole('button', { name: SCORE }).click();
  // The earlier set comes ticked.
  await toggleSets('sums.jsonl', 'markup.jsonl');
  await answerEnding('As they are');

  await ui.view.getByRole('heading', { name: 'checkpoint-20 on markup' }).waitFor();
  await ui.view.getByRole('note').filter({ hasText: 'none was added here' }).waitFor();
  expect(await ui.view.locator('.worst .side-chosen pre').innerText()).toBe(MARKUP);
  expect(await ui.view.locator('.worst img').count()).toBe(0);
});

test('a process reward model colours each step by its score, from the Runs view', async () => {
  await ui.useTheme('Light Modern');
  await ui.command('RunLens: Focus on Runs View');
  const listed = (name) => page.getByRole('treeitem', { name: new RegExp(`^${name}, `) });
  await expect.poll(() => listed('reward-model').innerText(), patiently).toMatch(/accuracy [\d.]+ · step 30/);
  await listed('process-model').hover();
  await listed('process-model').getByRole('button', { name: SCORE }).click();
  await ui.question(/^Checkpoints to score/);
  await page.keyboard.press('Enter');
  await toggleSets('steps.jsonl');
  await ui.prompt.getByPlaceholder('The marker that follows each step').fill('\\n');
  await page.keyboard.press('Enter');

  // The other run's page stays in the window until this one has replaced it.
  await expect.poll(() => figure('Step accuracy').catch(() => ''), patiently).toBe(percent(PRM.accuracy));
  await ui.view.getByRole('img', { name: /beside the logged eval_accuracy/ }).waitFor();
  await ui.screenshot('reward-process');
  const solutions = ui.view.getByRole('list', { name: 'Solutions by step' }).getByRole('listitem');
  const shown = await solutions.evaluateAll((items) =>
    items.flatMap((item) =>
      [...item.querySelectorAll('.step')].map((step, at) => ({
        line: Number(/line (\d+)/.exec(item.firstChild.textContent)[1]),
        at,
        score: Number(step.firstChild.textContent),
        colour: getComputedStyle(step)
          .backgroundColor.match(/[\d.]+/g)
          .map(Number),
      })),
    ),
  );
  for (const {
    line,
    at,
    score,
    colour: [red, , blue],
  } of shown) {
    expectClose(score, PRM.scores[line - 1][at], 0, 6e-4);
    expect(blue > red).toBe(score > 0.5);
  }
  expect(new Set(shown.map(({ score }) => score > 0.5)).size).toBe(2);
  expect(await solutions.first().innerText()).toContain(', misjudged');
  await solutions.nth(2).scrollIntoViewIfNeeded();
  await ui.screenshot('reward-steps');
});
