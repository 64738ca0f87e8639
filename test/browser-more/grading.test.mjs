import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { copySample, FIXTURES, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

const { sums, greedy } = readJson(join(FIXTURES, 'grading.json'));
const MARKUP = '<img src=x onerror=alert(1)>';
const scoreOf = (name) => `${((100 * greedy[name].filter(({ right }) => right).length) / sums.length).toFixed(1)}%`;

let editor, ui;

beforeAll(async () => {
  const sample = copySample();
  const rows = sums.map(({ prompt, answer }) => JSON.stringify({ prompt, total: [`${answer}`, MARKUP] }));
  write(join(sample, 'sums.jsonl'), rows.join('\n'));
  write(join(sample, 'grpo-beta-0/.runlens/choices.json'), {
    format: 1,
    reference: { name: 'base', path: '../base' },
    sets: [{ role: 'on-task', file: '../sums.jsonl' }],
  });
  const settings = {
    'workbench.colorTheme': 'Dark Modern',
    'runlens.device': 'cpu',
    'runlens.sampling.temperature': 0,
    'runlens.sampling.maxNewTokens': 16,
  };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ui = workbench(editor);
  await editor.open(sample);
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

test("a column picked on the start screen gives PyTorch's score beside the KL", async () => {
  await ui.rightClick('grpo-beta-0', 'Compute KL vs reference');
  await ui.view.getByText("reference's samples · prompt").waitFor();
  await ui.view.getByRole('combobox', { name: 'Ground-truth column' }).click();
  await ui.view.getByRole('option', { name: 'the column "total"' }).click();
  await ui.view.getByText(/checkpoint's own samples · .*graded by "total"/).waitFor();
  await ui.screenshot('grading-start');
  await ui.screen.start();
  await ui.view.getByRole('heading', { name: /of checkpoint-160 vs base/ }).waitFor();
  const card = await ui.view.getByRole('group', { name: 'Task score' }).innerText();
  expect(card).toMatch(
    new RegExp(`${scoreOf('checkpoint-160')}\\s+95% CI .*\\s+base \\(reference\\): ${scoreOf('base')}`),
  );
  await ui.screenshot('grading-overview');
});

test("a prompt that flipped comes first, with every model's response", async () => {
  await ui.view.getByRole('tab', { name: 'What changed' }).click();
  const heading = await ui.view.getByRole('heading', { name: /^Line \d+, with/ }).innerText();
  expect(heading).toContain(MARKUP);
  const at = Number(/\d+/.exec(heading)[0]) - 1;
  expect(greedy.base[at].right).not.toBe(greedy['checkpoint-160'][at].right);
  for (const [name, answers] of Object.entries(greedy)) {
    const shown = await ui.view.getByRole('group', { name }).innerText();
    expect(shown).toContain(answers[at].text);
    expect(shown).toContain(answers[at].right ? 'right: ' : 'wrong: ');
  }
  await ui.screenshot('grading-changes');
});

test('tokens are ranked over the whole vocabulary on request', async () => {
  await ui.view.getByRole('tab', { name: 'Tokens' }).click();
  await ui.view.getByRole('button', { name: 'Rank the whole vocabulary' }).click();
  const gained = ui.view.getByRole('table', { name: 'Probability gained' });
  await gained.scrollIntoViewIfNeeded();
  expect(await gained.locator('tbody tr td:last-child').allInnerTexts()).toContain('0');
  await ui.screenshot('grading-tokens');
});
