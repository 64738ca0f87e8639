// This machine's VSIX, installed as a user installs it: its check, its page in the Extensions view and its manual.
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startEditor } from '../support/codeServer.mjs';
import { ROOT, scratchFolder } from '../support/helpers';
import { workbench } from '../support/workbench.mjs';

let editor, page, ui;

beforeAll(async () => {
  editor = await startEditor({ home: scratchFolder(), vsix: join(ROOT, 'dist/runlens.vsix') });
  ({ page } = editor);
  ui = workbench(editor);
  await editor.open(scratchFolder());
});
afterEach(async ({ task }) => {
  if (task.result.state === 'fail') await ui.screenshot(`failed ${task.name.slice(0, 40)}`);
});
afterAll(() => editor?.stop());

test('the check scores the sample, and warns of nothing on a machine that works', async () => {
  await ui.command('RunLens: Check my set-up');
  await ui.view.getByText(/CPU: works: its KL is within .* of PyTorch/).waitFor();
  await ui.screenshot('check my set-up');
  expect(await ui.view.getByRole('note').allInnerTexts()).toEqual([]);
  expect(await ui.notification('CUDA').count()).toBe(0);
  await ui.command('View: Close All Editors');
});

test('the manual opens with its pictures', async () => {
  await ui.command('RunLens: Open the manual');
  await ui.view.locator('img').first().waitFor();
  const widths = () => ui.view.locator('img').evaluateAll((images) => images.map(({ naturalWidth }) => naturalWidth));
  await expect.poll(async () => Math.min(...(await widths())), { timeout: 30_000 }).toBeGreaterThan(500);
  await ui.screenshot('manual');
  await ui.command('View: Close All Editors');
});

test("the extension's page has no broken picture, and each of its links leads somewhere", async () => {
  await ui.command('Extensions: Show Installed Extensions');
  await page.locator('.extension-list-item').filter({ hasText: 'RunLens' }).first().click();
  await ui.view.getByRole('heading', { name: 'RunLens', exact: true }).waitFor();
  await ui.screenshot('extension page');
  const { links, broken } = await ui.view.locator('body').evaluate((body) => {
    const all = [...body.querySelectorAll('a:not([id])')];
    const leads = (href) => /^https:/.test(href) || body.ownerDocument.getElementById(decodeURI(href).slice(1));
    const dead = all.filter((link) => !leads(link.getAttribute('href') ?? ''));
    const blank = [...body.querySelectorAll('img')].filter(({ naturalWidth }) => naturalWidth === 0);
    return { links: all.length, broken: [...dead, ...blank].map(({ outerHTML }) => outerHTML) };
  });
  expect([links > 20, broken]).toEqual([true, []]);
  await ui.view.getByRole('link', { name: 'Performance', exact: true }).first().click();
  const heading = ui.view.getByRole('heading', { level: 1, name: /^Performance/ });
  await expect.poll(() => heading.evaluate((each) => Math.abs(each.getBoundingClientRect().top))).toBeLessThan(100);
});
