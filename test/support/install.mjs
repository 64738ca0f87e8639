// Installs the working tree as a user would: with no flag, none of our settings, and no way to the runtime's download.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { copySample, expectClose, FIXTURES, readJson, ROOT, scratchFolder } from './helpers';
import { listen } from './mockIndex';

const EXPECTED = readJson(join(FIXTURES, 'sample-kl.json'))['grpo-beta-0.2/checkpoint-80']['on-task-addition'];

export function freshRepository() {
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
export async function asUser() {
  const proxy = await listen((_, response) => response.writeHead(403).end());
  proxy.server.on('connect', (_, socket) => socket.destroy());
  const inherited = Object.entries(process.env).filter(([name]) => !/^(npm_|ONNXRUNTIME_)/.test(name));
  const env = { ...Object.fromEntries(inherited), GLOBAL_AGENT_HTTP_PROXY: proxy.url };
  return async (cwd, program, ...args) => (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

export async function expectWorking(run, runlens) {
  const sample = copySample();
  const kl = ['kl', 'grpo-beta-0.2/checkpoint-80', '--on-task', 'sets/on-task-addition.jsonl', '--format', 'json'];
  const [{ statistics }] = JSON.parse(await run(sample, runlens, ...kl)).checkpoints[0].sets;
  expectClose(statistics.kl.mean, EXPECTED, 1e-4);
  expect(JSON.parse(await run(sample, runlens, 'metrics', 'grpo-beta-0', '--format', 'json')).rows.at(-1).step).toBe(
    160,
  );
  expect(await run(sample, runlens, 'doctor')).toContain('Scoring works on: CPU');
}

export function platformsIn(installed) {
  const binaries = join(installed, 'dist/node_modules/onnxruntime-node/bin/napi-v6');
  return readdirSync(binaries).flatMap((system) =>
    readdirSync(join(binaries, system)).map((cpu) => `${system}-${cpu}`),
  );
}
