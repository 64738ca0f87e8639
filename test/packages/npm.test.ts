// Installs the working tree as a user would: with no flag, none of our settings, and no way to the runtime's download.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ownPlatform, runtimePlatforms } from '../../scripts/runtime.mjs';
import { copySample, expectClose, FIXTURES, readJson, ROOT, scratchFolder, write } from '../support/helpers';
import { listen } from '../support/mockIndex';

const EXPECTED = readJson(join(FIXTURES, 'sample-kl.json'))['grpo-beta-0.2/checkpoint-80']['on-task-addition'];

function freshRepository() {
  const folder = scratchFolder();
  const git = (cwd, ...args) => execFileSync('git', args, { cwd, encoding: 'utf8' });
  for (const file of git(ROOT, 'ls-files', '-z', '-co', '--exclude-standard').split('\0'))
    if (file && !file.startsWith('test/') && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  git(folder, 'init', '-q');
  git(folder, 'add', '.');
  git(folder, '-c', 'user.name=test', '-c', 'user.email=test@localhost', 'commit', '-qm', 'Test');
  return folder;
}

/** The runtime's installer would go through this proxy, which refuses it. */
async function asUser() {
  const proxy = await listen((_, response) => response.writeHead(403).end());
  proxy.server.on('connect', (_, socket) => socket.destroy());
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|ONNXRUNTIME_)/.test(name));
  const env = { ...Object.fromEntries(inherited), GLOBAL_AGENT_HTTP_PROXY: proxy.url };
  return async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

async function expectWorking(run, runlens) {
  const sample = copySample();
  const kl = ['kl', 'grpo-beta-0.2/checkpoint-80', '--on-task', 'sets/on-task-addition.jsonl', '--format', 'json'];
  const [{ statistics }] = JSON.parse(await run(sample, runlens, ...kl)).checkpoints[0].sets;
  expectClose(statistics.kl.mean, EXPECTED, 1e-4);
  expect(JSON.parse(await run(sample, runlens, 'metrics', 'grpo-beta-0', '--format', 'json')).rows.at(-1).step).toBe(
    160,
  );
  expect(await run(sample, runlens, 'doctor')).toContain('Scoring works on: CPU');
}

function platformsIn(installed) {
  const binaries = join(installed, 'dist/node_modules/onnxruntime-node/bin/napi-v6');
  return readdirSync(binaries).flatMap((system) =>
    readdirSync(join(binaries, system)).map((cpu) => `${system}-${cpu}`),
  );
}

test('npm pack in a fresh clone gives a tarball for every platform', async () => {
  const [run, clone, prefix] = [await asUser(), freshRepository(), scratchFolder()];
  const tarball = join(clone, (await run(clone, 'npm', 'pack')).trim().split('\n').at(-1));
  await run(prefix, 'npm', 'install', '--global', '--prefix', prefix, tarball);
  await expectWorking(run, join(prefix, 'bin/runlens'));
  expect(platformsIn(join(prefix, 'lib/node_modules/runlens'))).toEqual(runtimePlatforms());
});

test("npm install from a git URL gives this machine's runtime alone", async () => {
  const [run, project] = [await asUser(), scratchFolder()];
  write(join(project, 'package.json'), {});
  await run(project, 'npm', 'install', `git+${pathToFileURL(freshRepository())}`);
  await expectWorking(run, join(project, 'node_modules/.bin/runlens'));
  expect(platformsIn(join(project, 'node_modules/runlens'))).toEqual([ownPlatform()]);
});

test('a global install from a git URL outlives its temporary clone', async () => {
  const [run, prefix] = [await asUser(), scratchFolder()];
  await run(prefix, 'npm', 'install', '--global', '--prefix', prefix, `git+${pathToFileURL(freshRepository())}`);
  await expectWorking(run, join(prefix, 'bin/runlens'));
});
