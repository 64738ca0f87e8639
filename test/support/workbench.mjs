import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { ROOT } from '../../scripts/machine.mjs';
import { startScreen } from './startScreen.mjs';

/** What a user does in VS Code's window. */
export function workbench({ page, pid }) {
  const item = (name) => page.locator('.explorer-folders-view').getByRole('treeitem', { name, exact: true });
  const prompt = page.locator('.quick-input-widget');
  const view = page.frameLocator('iframe.webview.ready:visible').frameLocator('#active-frame');
  return {
    item,
    prompt,
    view,
    screen: startScreen(view),
    notification: (text) => page.locator('.notification-toast').filter({ hasText: text }),
    screenshot: (name) => page.screenshot({ path: join(ROOT, 'test/output', `${name}.png`) }),

    /** Unfolds the less used controls of the page in front, unless they are shown already. */
    async moreOptions() {
      const toggle = view.getByRole('button', { name: 'More options' });
      if ((await toggle.getAttribute('aria-expanded')) === 'false') await toggle.click();
    },

    async rightClick(name, entry) {
      // A menu opened before the extension has found the runs lacks its entries.
      const choice = page.getByRole('menuitem', { name: entry });
      for (let tries = 0; tries < 100; tries++) {
        await item(name).click({ button: 'right' });
        await page.locator('.monaco-menu').waitFor();
        if (await choice.isVisible()) break;
        await page.keyboard.press('Escape');
        await page.waitForTimeout(300);
      }
      await choice.hover();
      await page.keyboard.press('Enter');
    },

    /** Waits for the question whose placeholder matches, and returns the text of its options. */
    async question(placeholder) {
      await prompt.getByPlaceholder(placeholder).waitFor();
      await prompt.locator('.monaco-list-row').first().waitFor();
      return prompt.locator('.monaco-list-row').allInnerTexts();
    },

    /** Answers an open or save dialog. */
    async typePath(path) {
      await prompt.getByRole('button', { name: 'OK' }).waitFor();
      await prompt.locator('.monaco-list-row').first().waitFor();
      await prompt.locator('input[type=text]').fill(path);
      await prompt.getByRole('button', { name: 'OK' }).click();
    },

    async command(name) {
      const choice = prompt.locator('.monaco-list-row').filter({ hasText: name }).first();
      const isListed = () =>
        choice.waitFor({ timeout: 4000 }).then(
          () => true,
          () => false,
        );
      // A palette opened before the extension is registered lacks its commands.
      for (let tries = 0; tries < 10; tries++) {
        await page.locator('.statusbar').focus();
        await page.keyboard.press('F1');
        await prompt.locator('input').first().fill(`>${name}`);
        if (await isListed()) break;
        await page.keyboard.press('Escape');
      }
      await choice.click();
    },

    async useTheme(name) {
      await this.command('Preferences: Color Theme');
      await prompt.getByPlaceholder(/Select Color Theme/).fill(name);
      await prompt.locator('.monaco-list-row').filter({ hasText: name }).first().click();
    },

    /** The scorers of this editor, which share its process group. */
    scorers() {
      const table = execFileSync('ps', ['-A', '-o', 'pid=,pgid=,args='], { encoding: 'utf8' });
      return [...table.matchAll(/^\s*(\d+)\s+(\d+).*dist\/scorer\.js/gm)]
        .filter((row) => Number(row[2]) === pid)
        .map((row) => Number(row[1]));
    },
  };
}
