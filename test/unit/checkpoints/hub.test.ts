import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { bytesArrived } from '../../../src/files/download/partial';
import {
  copyModels,
  editJson,
  expectPyTorchValues,
  MODEL_CASES,
  ROOT,
  runCli,
  scratchFolder,
  write,
} from '../../support/helpers';
import { copyLayout, LAYOUTS } from '../../support/layouts';
import { hubVariables, sendRange, startMockHub } from '../../support/mockHub';
import { startMockProxy } from '../../support/mockProxy';

let at, hub, home;
beforeEach(async () => {
  at = copyModels('llama3-rope');
  hub = await startMockHub('test/base', at('llama3-rope/base'));
  home = scratchFolder();
});
afterEach(() => hub.stop());

function klArguments(id) {
  const set = ['--on-task', at('samples.jsonl')];
  return ['kl', at('llama3-rope/checkpoint-1'), '--ref', id, ...set, '--device', 'cpu', '--format', 'json'];
}

const variables = () => ({ ...hubVariables(hub.url, home), HF_TOKEN: 'secret' });
const kl = (id, ...flags) => runCli([...klArguments(id), ...flags], { env: variables() });

function expectRightValues({ stdout }) {
  const { samples } = MODEL_CASES.find(({ name }) => name === 'llama3-rope');
  expectPyTorchValues(JSON.parse(stdout).checkpoints[0].sets[0].samples, samples);
}

test('without consent the network is not touched', async () => {
  expect(await kl('test/base')).toMatchObject({ status: 2, stderr: expect.stringContaining('add --download') });
  expect(hub.requests).toEqual([]);
});

test('with consent the model is fetched once, the token going only to the hub', async () => {
  const { stdout, stderr } = await kl('test/base', '--download');
  expectRightValues({ stdout });
  expect(new Set(hub.requests.map(({ at: server, token }) => `${server} ${token}`))).toEqual(
    new Set(['hub Bearer secret', 'storage undefined']),
  );
  expect(hub.requests.filter(({ url }) => /modeling|escape/.test(url))).toEqual([]);
  expect(stdout + stderr).not.toContain('secret');

  hub.requests.length = 0;
  expect(JSON.parse((await kl('test/base')).stdout).checkpoints[0].reference.name).toBe('test/base');
  expect(hub.requests).toEqual([]);
});

test('a damaged download is refused and never enters the cache', async () => {
  hub.corrupt = true;
  expect(await kl('test/base', '--download')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('does not match its SHA-256 checksum'),
  });
  expect(
    readdirSync(join(home, 'hub'), { recursive: true }).filter((name) => /partial|safetensors$|refs/.test(name)),
  ).toEqual([]);
  hub.corrupt = false;
  expect((await kl('test/base', '--download')).status).toBe(0);
});

test('an unknown id gets a clear message', async () => {
  expect(await kl('test/typo', '--download')).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/test\/typo: .* has no such model.*Check the id/),
  });
});

test.each([
  ['torch/sharded', 'adapters/patterns'],
  ['quantized/nf4-double', 'quantized/qlora'],
])('a base saved as %s is fetched for its adapter, with no other copy of its weights', async (base, name) => {
  const { root, folder } = copyLayout(name);
  const served = join(root, 'served');
  cpSync(join(LAYOUTS, base), served, { recursive: true });
  write(join(served, 'model_state.pdparams'), 'another copy');
  editJson(join(folder, 'adapter_config.json'), { base_model_name_or_path: 'test/base' });
  hub.stop();
  hub = await startMockHub('test/base', served);
  const env = hubVariables(hub.url, home);
  const args = ['kl', folder, '--on-task', join(LAYOUTS, 'samples.jsonl'), '--device', 'cpu'];
  expect((await runCli([...args, '--download'], { env })).status).toBe(0);
  const fetched = hub.requests.filter(({ method, url }) => method === 'GET' && url.includes('/resolve/'));
  expect(fetched.map(({ url }) => url.split('/').pop()).sort()).toEqual(readdirSync(join(LAYOUTS, base)).sort());
  hub.requests.length = 0;
  expect((await runCli(args, { env })).status).toBe(0);
  expect(hub.requests).toEqual([]);
});

const rangesAsked = () => hub.requests.filter(({ at }) => at === 'storage').map(({ range }) => range);

test.each(['SIGINT', 'SIGKILL'])('after %s 100 bytes from the end, the next run fetches only those', async (signal) => {
  const cut = statSync(at('llama3-rope/base/model-00001-of-00003.safetensors')).size - 100;
  const blobs = join(home, 'hub/models--test--base/blobs');
  hub.send = (request, response, bytes) => sendRange(request, response, bytes, cut);
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), ...klArguments('test/base'), '--download'], {
    env: { ...process.env, ...variables(), HF_HUB_DOWNLOAD_TIMEOUT: '300' },
    stdio: 'ignore',
  });
  const arrived = () => readdirSync(blobs).map((name) => bytesArrived(join(blobs, name.split('.')[0])));
  await vi.waitFor(() => expect(arrived()).toContain(cut), 60_000);
  child.kill(signal);
  await once(child, 'close');
  expect((await kl('test/base')).stderr).toContain('add --download');

  hub.send = sendRange;
  const result = await kl('test/base', '--download');
  expectRightValues(result);
  expect(result.stderr).toContain('is already downloaded');
  expect(rangesAsked()).toEqual([undefined, `bytes=${cut}-`, undefined, undefined]);
  expect(readdirSync(blobs).filter((name) => name.includes('.'))).toEqual([]);
});

test('two jobs that need one model fetch it once, and both score it', async () => {
  const fileListings = () => hub.requests.filter(({ url }) => url.includes('/api/')).length;
  hub.send = async (request, response, bytes) => {
    sendRange(request, response, bytes, 1000);
    await vi.waitFor(() => expect(fileListings()).toBe(2), 60_000);
    setTimeout(() => response.end(bytes.subarray(1000)), 300);
  };
  const env = { ...variables(), HF_HUB_DOWNLOAD_TIMEOUT: '300' };
  const results = await Promise.all([1, 2].map(() => runCli([...klArguments('test/base'), '--download'], { env })));
  results.forEach(expectRightValues);
  // One request for each of the three shards.
  expect(rangesAsked()).toEqual([undefined, undefined, undefined]);
});

test('the built command goes through a proxy', async () => {
  const proxy = await startMockProxy();
  const env = { ...variables(), http_proxy: proxy.url };
  expectRightValues(await runCli([...klArguments('test/base'), '--download'], { env }));
  expect(proxy.seen).toHaveLength(hub.requests.length);
});
