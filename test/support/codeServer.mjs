import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { chromium } from 'playwright-core';
import { ensureChromium, ensureCodeServer } from '../../scripts/machine.mjs';

const QUIET_EDITOR = {
  'workbench.startupEditor': 'none',
  'workbench.tips.enabled': false,
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'chat.disableAIFeatures': true,
  'extensions.autoCheckUpdates': false,
  'extensions.ignoreRecommendations': true,
  'telemetry.telemetryLevel': 'off',
  'git.enabled': false,
  'explorer.compactFolders': false,
};

/** Real VS Code on loopback, with a Chromium page to drive it. All its state goes under `home`. */
export async function startEditor({ home, vsix, env = {}, settings = {} }) {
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
  if (vsix) execFileSync(realpathSync(program), [...folders, '--install-extension', vsix], { env: environment });

  const flags = [
    '--bind-addr',
    '127.0.0.1:0',
    '--auth',
    'none',
    '--disable-telemetry',
    '--disable-update-check',
    '--disable-workspace-trust',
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
