import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { ensureChromium, ensureCodeServer, ROOT } from '../../scripts/machine.mjs';

const QUIET_EDITOR = {
  'workbench.startupEditor': 'none',
  'workbench.tips.enabled': false,
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'chat.disableAIFeatures': true,
  'extensions.autoCheckUpdates': false,
  'extensions.ignoreRecommendations': true,
  'telemetry.telemetryLevel': 'off',
  'git.enabled': false,
  'remote.autoForwardPorts': false,
  'explorer.compactFolders': false,
  // Without a GPU, anything that moves keeps a core busy.
  'workbench.reduceMotion': 'on',
};

/** Each build of a package is installed once. Editors get a copy, outside the checkout and its node_modules. */
function copyInstalled(vsix, to, install) {
  const [builds, build] = [join(ROOT, 'dist/test/installed', basename(vsix)), String(statSync(vsix).mtimeMs)];
  const kept = join(builds, build);
  if (existsSync(kept)) return cpSync(kept, to, { recursive: true });
  install();
  const partial = `${kept}.${process.pid}`;
  cpSync(to, partial, { recursive: true });
  try {
    renameSync(partial, kept);
  } catch {
    // Another test file was first.
    rmSync(partial, { recursive: true });
  }
  for (const old of readdirSync(builds).filter((name) => !name.startsWith(build)))
    rmSync(join(builds, old), { recursive: true, force: true });
}

/**
 * Real VS Code on loopback, with a Chromium page to drive it. All its state goes under `home`. With `restricted`,
 * folders are untrusted until the test trusts them.
 */
export async function startEditor({ home, vsix, env = {}, settings = {}, restricted = false }) {
  const program = ensureCodeServer();
  const folders = [
    '--config',
    join(home, 'config.yaml'),
    '--user-data-dir',
    join(home, 'data'),
    '--extensions-dir',
    join(home, 'extensions'),
  ];
  // Its own Node lies beside it. With no gallery, it never asks the network about extensions.
  const environment = {
    ...process.env,
    ...env,
    PATH: dirname(program) + delimiter + process.env.PATH,
    EXTENSIONS_GALLERY: '{}',
  };
  mkdirSync(join(home, 'data/User'), { recursive: true });
  writeFileSync(join(home, 'data/User/settings.json'), JSON.stringify({ ...QUIET_EDITOR, ...settings }));
  const install = () =>
    execFileSync(realpathSync(program), [...folders, '--install-extension', vsix], { env: environment });
  if (vsix) copyInstalled(vsix, join(home, 'extensions'), install);

  const flags = [
    '--bind-addr',
    '127.0.0.1:0',
    '--auth',
    'none',
    '--disable-telemetry',
    '--disable-update-check',
    ...(restricted ? [] : ['--disable-workspace-trust']),
  ];
  const server = spawn(program, [...folders, ...flags], {
    env: environment,
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const killServer = () =>
    server.exitCode === null && server.signalCode === null && process.kill(-server.pid, 'SIGKILL');
  process.once('exit', killServer);
  const host = await new Promise((resolve, reject) => {
    server.once('exit', () => reject(new Error('code-server ended before it listened')));
    server.stdout.on(
      'data',
      (text) => /listening on http:\/\/([\d.:]+)/.test(text) && resolve(/http:\/\/([\d.:]+)/.exec(text)[1]),
    );
  });

  const args = [
    '--disable-gpu',
    '--disable-quic',
    '--disable-background-networking',
    '--disable-component-update',
    '--disable-sync',
  ];
  const browser = await chromium.launch({ executablePath: ensureChromium().chromium, args });
  const page = await browser.newPage({ viewport: { width: 1440, height: 960 }, locale: 'en-US' });
  page.setDefaultTimeout(45_000);
  return {
    page,
    host,
    pid: server.pid,
    open: (folder, payload) =>
      page.goto(
        `http://${host}/?${new URLSearchParams({ folder, ...(payload && { payload: JSON.stringify(payload) }) })}`,
      ),
    async stop() {
      await browser.close();
      if (killServer()) await once(server, 'exit');
    },
  };
}
