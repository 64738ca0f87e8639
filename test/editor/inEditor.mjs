// Runs a suite inside desktop VS Code where that can be had, and inside code-server otherwise.
import { downloadAndUnzipVSCode, runTests } from '@vscode/test-electron';
import { build } from 'esbuild';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT, TOOLS } from '../../scripts/machine.mjs';
import { startEditor } from '../support/codeServer.mjs';

async function findDesktop() {
  if (process.platform === 'linux' && !process.env.DISPLAY) return console.log('Desktop VS Code needs a display.');
  if (process.env.RUNLENS_VSCODE) return process.env.RUNLENS_VSCODE;
  return downloadAndUnzipVSCode({ cachePath: join(TOOLS, 'vscode') }).catch((error) =>
    console.log(`No desktop VS Code: ${error.message}`),
  );
}

async function inDesktop(vscodeExecutablePath, { home, workspace, suite, env }) {
  const launchArgs = [workspace, '--disable-extensions', `--user-data-dir=${join(home, 'data')}`];
  await runTests({
    vscodeExecutablePath,
    extensionDevelopmentPath: ROOT,
    extensionTestsPath: suite,
    extensionTestsEnv: env,
    launchArgs,
  });
}

async function inCodeServer({ home, workspace, suite, env, timeout }) {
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
    await editor.page.waitForFunction(() => globalThis.testsEnded, null, { timeout, polling: 200 });
  } finally {
    await editor.stop();
  }
}

/**
 * The workspace is a copy of the sample. Returns the JSON that the suite wrote to RUNLENS_TEST_REPORT, since code-server
 * has no other way to hand text back.
 */
export async function runInEditor(entry, { timeout, variables = {} }) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'runlens-editor-')));
  const [workspace, suite] = [join(home, 'sample'), join(ROOT, 'dist/test', `${entry}.js`)];
  const env = {
    ...variables,
    RUNLENS_CACHE: join(home, 'cache'),
    RUNLENS_DATA: join(home, 'storage'),
    RUNLENS_TEST_REPORT: join(home, 'report.json'),
  };
  try {
    cpSync(join(ROOT, 'media/sample'), workspace, { recursive: true });
    await build({
      entryPoints: [join(ROOT, 'test/editor', `${entry}.ts`)],
      outfile: suite,
      bundle: true,
      platform: 'node',
      external: ['vscode', 'mocha'],
    });
    const desktop = await findDesktop();
    console.log(`In ${desktop ? 'desktop VS Code' : 'code-server'}:`);
    const visit = { home, workspace, suite, env, timeout };
    await (desktop ? inDesktop(desktop, visit) : inCodeServer(visit));
    return JSON.parse(readFileSync(env.RUNLENS_TEST_REPORT, 'utf8'));
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 5 });
  }
}
