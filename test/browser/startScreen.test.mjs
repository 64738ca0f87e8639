import { cpSync, existsSync, mkdirSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { savedSetupsOf } from '../../src/jobs/savedSetups';
import { startEditor } from '../support/codeServer.mjs';
import { expectClose, FIXTURES, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { verlFiles, writeFiles } from '../support/projects';
import { workbench } from '../support/workbench.mjs';

const COMPUTE = 'Compute KL vs reference';
const RUN = 'checkpoints/sums/grpo';
const PYTORCH = readJson(join(FIXTURES, 'sample-kl.json'));
const patiently = { timeout: 60_000 };

let editor, page, ui, screen, project;
const at = (...names) => join(project, ...names);
const onTask = async () =>
  Number(await ui.view.getByRole('group', { name: 'On-task KL', exact: true }).locator('.figure').innerText());

beforeAll(async () => {
  project = join(scratchFolder(), 'project');
  const copy = (from, to) => cpSync(join(ROOT, 'media/sample', from), at(to), { recursive: true });
  const more = {
    actor_rollout_ref: { model: { path: 'models/base' }, rollout: { temperature: 0.6 } },
    data: { train_files: 'data/train.jsonl', max_response_length: 16 },
  };
  writeFiles(project, verlFiles('grpo', { 40: 0.25, 80: 0.5, 120: 0.75 }, { more }));
  for (const step of [40, 80, 120, 160])
    copy(`grpo-beta-0/checkpoint-${step}`, `${RUN}/global_step_${step}/actor/huggingface`);
  truncateSync(at(RUN, 'global_step_160/actor/huggingface/model.safetensors'), 9999);
  copy('base', 'models/base');
  copy('sets/on-task-addition.jsonl', 'data/train.jsonl');
  copy('sets/off-task-stories.jsonl', 'data/stories.jsonl');
  write(at(RUN, 'extra.txt'), 'The sum is 12.\n');
  mkdirSync(at('notes'));
  write(at('runlens.yaml'), 'setups:\n  plain:\n    on-task: data/train.jsonl\n    off-task: data/stories.jsonl\n');
  const settings = { 'workbench.colorTheme': 'Dark Modern' };
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix'), settings });
  ({ page } = editor);
  ui = workbench(editor);
  ({ screen } = ui);
  await page.setViewportSize({ width: 1440, height: 900 });
  await editor.open(project);
  // The Explorer also opens the folders that are the only ones in it.
  await ui.item('checkpoints').click();
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

async function screenshots(name) {
  await ui.screenshot(`${name}-wide`);
  await page.setViewportSize({ width: 720, height: 900 });
  const main = ui.view.locator('main');
  await expect.poll(() => main.evaluate(({ clientWidth }) => clientWidth), patiently).toBeLessThan(720);
  await ui.screenshot(`${name}-narrow`);
  expect(await main.evaluate(({ scrollWidth, clientWidth }) => scrollWidth - clientWidth)).toBe(0);
  await page.setViewportSize({ width: 1440, height: 900 });
}

test("the screen is filled in from verl's config, and tells the cost", async () => {
  await ui.rightClick('global_step_80', COMPUTE);
  expect(await screen.ticked()).toEqual(['global_step_80']);
  expect(await screen.row('Checkpoints').innerText()).toMatch(/global_step_160\s*incomplete/);
  expect(await screen.value('Reference')).toBe(at('models/base'));
  expect(await screen.value('Temperature')).toBe('0.6');
  await screen.status.getByText(/This job scores 1 checkpoint on [\d,]+ tokens\. On CPU it takes about/).waitFor();
  expect(await screen.set('train.jsonl').innerText()).toMatch(/data.train_files in .* · given text/);
  await screenshots('start-dark');
});

test('a mistake is shown beside its field and stops the button, and nothing is remembered', async () => {
  await ui.useTheme('Light Modern');
  await screen.fill('Reference', 'notes');
  await screen.fill('Top-p', '1,5');
  await screen.row('Top-p').getByRole('alert').getByText('Enter a number above 0 and up to 1.').waitFor();
  expect(await screen.row('Reference').getByRole('alert').innerText()).toContain(at('notes'));
  expect(await screen.isRefused()).toBe(true);
  await screenshots('start-light');

  await screen.fill('Top-p', '');
  await screen.row('Reference').getByRole('button', { name: 'Use base' }).click();
  await screen.checked();
  expect(await screen.isRefused()).toBe(false);
  await ui.command('View: Close All Editors');
  await expect.poll(ui.scorers, patiently).toEqual([]);
  expect(existsSync(at(RUN, '.runlens'))).toBe(false);
});

test('a press during the check starts nothing if the check fails, and starts the job if it passes', async () => {
  // Only the scorer reads as far as the last row.
  const rows = readFileSync(at('data/train.jsonl'), 'utf8');
  write(at('data/train.jsonl'), `${rows}${rows}{"prompt": `.concat('\n', rows));
  await ui.rightClick('global_step_80', COMPUTE);
  await screen.button.click();
  await screen.set('train.jsonl').getByRole('alert').waitFor();
  expect(existsSync(at(RUN, '.runlens'))).toBe(false);

  write(at('data/train.jsonl'), rows);
  await screen.choose('Device', 'cpu');
  await screen.choose('Responses from', "checkpoint's own samples");
  await screen.choose('Setup', 'plain (runlens.yaml)');
  await expect.poll(() => screen.chosen('Responses from')).toMatch(/^given text, or/);
  expect([await screen.value('Temperature'), await screen.chosen('Device')]).toEqual(['1', 'cpu']);
  await screen.start();
  await ui.view.getByRole('heading', { name: /of global_step_80/ }).waitFor();
  expectClose(await onTask(), PYTORCH['grpo-beta-0/checkpoint-80']['on-task-addition'], 5e-4);
});

test("the page's links open the screen on its setup, with the checkpoints that each is about", async () => {
  await ui.view.getByRole('button', { name: 'Score more checkpoints' }).click();
  expect(await screen.ticked()).toEqual(['global_step_40', 'global_step_120']);
  expect([await screen.chosen('Setup'), await screen.value('Temperature')]).toEqual(['plain (saved)', '1']);
  await screen.checked();
  await screenshots('start-more');
  await screen.start();
  await ui.view.getByRole('heading', { name: /of global_step_120/ }).waitFor();
  expect(savedSetupsOf(at(RUN), 'kl').map(({ name, scored }) => [name, scored.length])).toEqual([['plain', 3]]);

  await ui.moreOptions();
  await ui.view.getByRole('button', { name: 'Score again with changes' }).click();
  expect(await screen.ticked()).toEqual(['global_step_40', 'global_step_80', 'global_step_120']);
  await screen.tickOnly('global_step_40');
  await screen.fill('Temperature', '2');
  await screen.fill('Setup name', 'hot');
  await screen.start();
  await expect.poll(() => savedSetupsOf(at(RUN), 'kl').map(({ name }) => name), patiently).toEqual(['hot', 'plain']);
  await ui.view.getByRole('heading', { name: /of global_step_40/ }).waitFor();
});

test('a reference and a set can be browsed for, and the copied command has them', async () => {
  await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
  await ui.rightClick('global_step_120', COMPUTE);
  const browse = async (link, ...names) => {
    await ui.view.getByRole('button', { name: link }).click();
    for (const name of names) await ui.prompt.getByText(name, { exact: true }).click();
  };
  await browse('Browse for sets…', 'extra.txt');
  await screen.set('extra.txt').waitFor();
  await browse('Browse…', 'grpo', 'global_step_40');
  await ui.prompt.getByText('actor', { exact: true }).waitFor();
  await ui.prompt.getByRole('button', { name: 'OK' }).click();
  await screen
    .row('Reference')
    .getByText(`The trainer's reference was ${at('models/base')}`)
    .waitFor();
  await ui.view.getByRole('button', { name: 'Copy as command' }).click();
  await ui.notification('on the clipboard').waitFor();
  const line = await page.evaluate(() => navigator.clipboard.readText());
  expect(line).toMatch(/global_step_120 --ref \S+global_step_40 .*extra\.txt.* --temperature 2/);
  expect(readJson(at(RUN, '.runlens/choices.json')).reference.name).toBe('base');
});
