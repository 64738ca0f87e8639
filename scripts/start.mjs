// Builds, prints the sample run's table and KL, and opens the extension on the sample.
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { installAndBuild, onPath, ROOT, run } from './machine.mjs';

installAndBuild();

// A copy, since results are saved beside the checkpoints.
const sample = join(ROOT, 'dist', 'sample');
if (!existsSync(sample)) cpSync(join(ROOT, 'media', 'sample'), sample, { recursive: true });
const grpo = join(sample, 'grpo-beta-0.2');
const checkpoints = readdirSync(grpo).flatMap((name) => (name.startsWith('checkpoint-') ? join(grpo, name) : []));
const sets = readdirSync(join(sample, 'sets')).flatMap((name) => [
  name.startsWith('on-task') ? '--on-task' : '--off-task',
  join(sample, 'sets', name),
]);

for (const args of [
  ['metrics', grpo],
  ['kl', ...checkpoints, ...sets],
]) {
  console.log(`\n--- runlens ${args[0]} ---`);
  run(process.execPath, ['dist/cli.js', ...args]);
}

const MAC_EDITOR = '/Applications/Visual Studio Code.app/Contents/Resources/app/bin/code';
const editor = onPath('code', 'code-insiders', 'codium') ?? (existsSync(MAC_EDITOR) ? MAC_EDITOR : undefined);
const next = 'right-click a checkpoint folder and pick "Compute KL vs reference".';
// Over SSH, "code" talks to the connected window and cannot start a development host.
const remote = editor?.includes('remote-cli');
const hasScreen = process.platform !== 'linux' || Boolean(process.env.DISPLAY ?? process.env.WAYLAND_DISPLAY);

if (editor && remote) {
  run(process.execPath, ['scripts/package.mjs']);
  run(editor, ['--install-extension', join(ROOT, 'dist', 'runlens.vsix'), '--force']);
  run(editor, ['--new-window', sample]);
  console.log(`\nRunLens is installed on this remote. In the new window, ${next}`);
} else if (editor && hasScreen) {
  const args = ['--new-window', `--extensionDevelopmentPath=${ROOT}`, sample];
  if (process.platform === 'win32') run('cmd', ['/c', 'call', editor, ...args]);
  else run(editor, args);
  console.log(`\nIn the new VS Code window, ${next}`);
} else {
  console.log(`
No VS Code window can be opened from here. To try the extension:
  1. npm run package
  2. In VS Code (local, over SSH, or code-server), run "Extensions: Install from VSIX..." on dist/runlens.vsix
  3. Open the folder dist/sample, ${next}`);
}
