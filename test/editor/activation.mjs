// node test/editor/activation.mjs [ROUNDS] [idle]: the editor's own figure for activating dist/runlens.vsix. As a window
// opens, it includes waiting for the built-in extensions that start with it. With "idle", RunLens starts after them.
import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from '../../scripts/machine.mjs';
import { startEditor } from '../support/codeServer.mjs';
import { workbench } from '../support/workbench.mjs';

const home = mkdtempSync(join(tmpdir(), 'runlens-activation-'));
const workspace = join(home, 'sample');
const isIdle = process.argv[3] === 'idle';
if (isIdle) mkdirSync(join(workspace, 'base'), { recursive: true });
else cpSync(join(ROOT, 'media/sample'), workspace, { recursive: true });
const env = { RUNLENS_CACHE: join(home, 'cache'), RUNLENS_DATA: join(home, 'storage') };
const editor = await startEditor({ home, vsix: join(ROOT, 'dist/runlens.vsix'), env });
const times = new Map();
try {
  const ui = workbench(editor);
  const rows = editor.page.locator('.runtime-extensions-editor .monaco-list-row');
  for (let round = 0; round < Number(process.argv[2] ?? 5); round++) {
    // Each window has an extension host of its own.
    await editor.open(workspace);
    await ui.item('base').waitFor();
    await ui.command('Developer: Show Running Extensions');
    if (isIdle) {
      await rows.filter({ hasText: 'Emmet' }).getByText(/\dms/).waitFor();
      await editor.page.waitForTimeout(3000);
      await ui.command('RunLens: Look for runs again');
    }
    for (const name of ['RunLens', 'Emmet']) await rows.filter({ hasText: name }).getByText(/\dms/).waitFor();
    for (const text of await rows.allInnerTexts()) {
      const [, name, time] = /^(.+)[^]*Activation: (\d+)ms/.exec(text.trim()) ?? [];
      if (name) times.set(name, [...(times.get(name) ?? []), Number(time)]);
    }
  }
} finally {
  await editor.stop();
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}
for (const [name, all] of times)
  console.log(`${name}: median ${all.toSorted((a, b) => a - b)[all.length >> 1]} ms, of ${all.join(', ')}`);
