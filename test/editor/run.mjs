// Runs the editor suite in desktop VS Code where that can be had, and in code-server otherwise.
import { downloadAndUnzipVSCode, runTests } from '@vscode/test-electron';
import { build } from 'esbuild';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, TOOLS } from '../../scripts/machine.mjs';
import { startEditor } from '../support/codeServer.mjs';

const suite = join(ROOT, 'dist/test/suite.js');
const home = realpathSync(mkdtempSync(join(tmpdir(), 'runlens-editor-')));
const workspace = join(home, 'sample');
const env = {
  RUNLENS_CACHE: join(home, 'cache'),
  RUNLENS_DATA: join(home, 'storage'),
  RUNLENS_TEST_REPORT: join(home, 'report.json'),
};

async function findDesktop() {
  if (process.platform === 'linux' && !process.env.DISPLAY) return console.log('Desktop VS Code needs a display.');
  if (process.env.RUNLENS_VSCODE) return process.env.RUNLENS_VSCODE;
  return downloadAndUnzipVSCode({ cachePath: join(TOOLS, 'vscode') }).catch((error) =>
    console.log(`No desktop VS Code: ${error.message}`),
  );
}

async function inDesktop(vscodeExecutablePath) {
  const launchArgs = [workspace, '--disable-extensions', `--user-data-dir=${join(home, 'data')}`];
  await runTests({
    vscodeExecutablePath,
    extensionDevelopmentPath: ROOT,
    extensionTestsPath: suite,
    extensionTestsEnv: env,
    launchArgs,
  });
}

async function inCodeServer() {
  const editor = await startEditor({ home, env });
  try {
    await editor.page.addInitScript(
      'window.codeAutomationLog = () => {}; window.codeAutomationExit = () => (window.testsEnded = true);',
    );
    const remote = (path) => `vscode-remote://${editor.host}${path}`;
    await editor.open(workspace, [
      ['extensionDevelopmentPath', remote(ROOT)],
      ['extensionTestsPath', remote(suite)],
    ]);
    await editor.page.waitForFunction(() => globalThis.testsEnded, null, { timeout: 300_000, polling: 200 });
  } finally {
    await editor.stop();
  }
}

try {
  cpSync(join(ROOT, 'media/sample'), workspace, { recursive: true });
  await build({
    entryPoints: [join(ROOT, 'test/editor/suite.ts')],
    outfile: suite,
    bundle: true,
    platform: 'node',
    external: ['vscode', 'mocha'],
  });
  const desktop = await findDesktop();
  console.log(`Editor tests, in ${desktop ? 'desktop VS Code' : 'code-server'}:`);
  await (desktop ? inDesktop(desktop) : inCodeServer());
  const outcomes = JSON.parse(readFileSync(env.RUNLENS_TEST_REPORT, 'utf8'));
  for (const { title, error } of outcomes) console.log(error ? `  ✗ ${title}\n${error}` : `  ✓ ${title}`);
  const failed = outcomes.filter(({ error }) => error).length;
  console.log(`${outcomes.length - failed} passed, ${failed} failed`);
  process.exitCode = failed > 0 || outcomes.length === 0 ? 1 : 0;
} finally {
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}
