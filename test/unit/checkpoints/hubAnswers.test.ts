import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { download, planDownload } from '../../../src/checkpoints/hub/download';
import { FIXTURES, scratchFolder, write } from '../../support/helpers';
import { hubVariables, sendRange, startMockHub } from '../../support/mockHub';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

const SHARD = 'model-00001-of-00003.safetensors';
const waiting = { signal: new AbortController().signal };
const fetchAll = async (name = 'test/base') => download(await planDownload(name, waiting), waiting, () => {});
/** All that a log could show of the error. */
const failure = (name?) => fetchAll(name).then(() => 'no error', inspect);
const tokensAt = (server) => [...new Set(hub.requests.filter(({ at }) => at === server).map(({ token }) => token))];
const set = (variables) => Object.entries(variables).forEach(([name, value]) => vi.stubEnv(name, value));
let hub, home;

beforeEach(async () => {
  hub = await startMockHub('test/base', join(FIXTURES, 'models/llama3-rope/base'));
  home = scratchFolder();
  set({ ...hubVariables(hub.url, home), HF_TOKEN: 'secret', HOME: home });
});
afterEach(() => {
  hub.stop();
  vi.unstubAllEnvs();
});

describe('a refusal', () => {
  const code = (name) => ({ 'x-error-code': name });
  const words = (text) => ({ 'x-error-message': text });

  // The hub lists a gated model's files to anyone, and refuses the files themselves.
  test.each([
    [
      '',
      '/resolve/',
      401,
      code('GatedRepo'),
      /gated model, and no token is set\. Request access at http.*\/test\/base/,
    ],
    ['secret', '/resolve/', 403, code('GatedRepo'), /gated model, and the token in HF_TOKEN has no access/],
    ['secret', '/resolve/', 401, code('GatedRepo'), /gated model, and .* does not accept the token in HF_TOKEN/],
    ['', '/api/', 401, words('Invalid username or password.'), /no such model, or it is private and no token is set/],
    ['secret', '/api/', 404, code('RepoNotFound'), /no such model, or it is private and the token in HF_TOKEN cannot/],
    ['secret', '/api/', 401, code('RepoNotFound'), /no such model/],
    [
      'secret',
      '/api/',
      401,
      words('Invalid credentials in Authorization header'),
      /base: http\S+ does not accept the token/,
    ],
    ['sec ret', '/api/', 401, {}, /the token in HF_TOKEN is malformed/],
    ['secret', '/api/', 404, code('RevisionNotFound'), /no branch, tag or commit "main"/],
    ['secret', '/api/', 403, words('Access to this resource is disabled.'), /has disabled access to this model/],
    ['secret', '/api/', 403, {}, /permissions of the token in HF_TOKEN/],
    ['', '/api/', 429, { 'retry-after': '3600' }, /limiting downloads\. Try again in 60 min, or set HF_TOKEN/],
  ])('with the token "%s" at %s, %i %j, is named and not retried', async (token, place, status, headers, message) => {
    set({ HF_TOKEN: token });
    hub.intercept = ({ url }, response) => url.includes(place) && response.writeHead(status, headers).end();
    await expect(planDownload('test/base', waiting)).rejects.toThrow(message);
    expect(hub.requests.filter(({ url }) => url.includes(place))).toHaveLength(1);
  });

  test('by the storage is not blamed on the token', async () => {
    hub.send = (_, response) => response.writeHead(403).end();
    await expect(fetchAll()).rejects.toThrow(/another server, which returned HTTP 403\. Try again later/);
  });

  test('by the disk names the cache', async () => {
    set({ HF_HUB_CACHE: write(join(home, 'a file'), '') });
    await expect(fetchAll()).rejects.toThrow(/cannot be saved in .*a file.*set HF_HUB_CACHE/);
  });
});

test('every kind of request is tried again after a 503', async () => {
  const asked = new Set();
  hub.intercept = ({ method, url }, response) =>
    !asked.has(method + url) && asked.add(method + url) && response.writeHead(503).end();
  expect(existsSync(join(await fetchAll(), SHARD))).toBe(true);
});

test('a resumed file gets a fresh address from the hub, since those of the storage expire', async () => {
  hub.send = (request, response, bytes) =>
    request.headers.range ? sendRange(request, response, bytes) : response.writeHead(200).end(bytes.subarray(0, 900));
  await fetchAll();
  const gets = hub.requests.filter(({ method, url }) => method === 'GET' && url.endsWith(SHARD));
  expect(gets.map(({ at, range }) => range ?? at)).toEqual(['hub', 'storage', 'hub', 'bytes=900-']);
});

describe('the variables', () => {
  test.each(['HF_HUB_OFFLINE', 'TRANSFORMERS_OFFLINE'])('%s keeps off the network', async (name) => {
    set({ [name]: 'True' });
    expect([await failure(), hub.requests]).toEqual([expect.stringContaining(`${name} is set`), []]);
  });

  test('HF_HUB_OFFLINE=0 overrules TRANSFORMERS_OFFLINE', async () => {
    set({ HF_HUB_OFFLINE: '0', TRANSFORMERS_OFFLINE: '1' });
    expect(await failure()).toBe('no error');
  });

  test.each([
    ['HF_HUB_ETAG_TIMEOUT', () => (hub.intercept = () => true)],
    ['HF_HUB_DOWNLOAD_TIMEOUT', () => (hub.send = () => {})],
  ])('%s limits a stall', async (name, stall) => {
    set({ [name]: '0.2' });
    stall();
    await expect(fetchAll()).rejects.toThrow(new RegExp(`no data was received for 0.2 s.*raise ${name}`));
  });

  test('a path may hold "~" and other variables', async () => {
    set({ HF_HOME: '~/${RUNLENS_PART}', RUNLENS_PART: 'models' });
    expect(await fetchAll()).toContain(join(home, 'models/hub/models--test--base'));
  });

  test('an endpoint may end in a slash, but needs its scheme', async () => {
    set({ HF_ENDPOINT: `${hub.url}/` });
    expect(await failure()).toBe('no error');
    set({ HF_ENDPOINT: new URL(hub.url).host });
    expect(await failure()).toContain('HF_ENDPOINT: the value is not an http or https address');
  });
});

describe('the token', () => {
  test.each([
    [{ HF_TOKEN: ' first\n', HUGGING_FACE_HUB_TOKEN: 'older' }, 'Bearer first'],
    [{ HF_TOKEN: '', HUGGING_FACE_HUB_TOKEN: 'older' }, 'Bearer older'],
    [{ HF_TOKEN: '' }, 'Bearer usual'],
    [{ HF_TOKEN: '', HF_TOKEN_PATH: '~/named' }, 'Bearer named'],
    [{ HF_HUB_DISABLE_IMPLICIT_TOKEN: '1' }, undefined],
    [{ HF_TOKEN: 'secret\u2026' }, undefined],
  ])('under %j is %s, and reaches only the hub', async (variables, sent) => {
    write(join(home, 'token'), 'usual\r\n');
    write(join(home, 'named'), 'named');
    set(variables);
    await fetchAll();
    expect([tokensAt('hub'), tokensAt('storage')]).toEqual([[sent], [undefined]]);
  });

  test.each([301, 307])('does not follow a redirect %i of the file list to another server', async (status) => {
    hub.intercept = (_, response, storage) => response.writeHead(status, { location: `${storage}/absent` }).end();
    expect(await failure()).toContain('returned HTTP 404');
    expect(tokensAt('storage')).toEqual([undefined]);
  });

  test.each([
    [
      'in a refusal',
      (token, response) => response.writeHead(401, token, { 'x-error-message': token }).end(token),
      /does not accept/,
    ],
    ['in place of JSON', (token, response) => response.end(token), /not JSON/],
    [
      'in a broken redirect',
      (token, response) => response.writeHead(302, { location: `http://[${token}` }).end(),
      /cannot be downloaded/,
    ],
  ])('is in no message when the server echoes it %s', async (_, answer, message) => {
    hub.intercept = ({ headers }, response) => answer(headers.authorization, response);
    const said = await failure();
    expect(said).toMatch(message);
    expect(said).not.toContain('secret');
  });

  test('is refused unquoted within the endpoint', async () => {
    set({ HF_ENDPOINT: hub.url.replace('//', '//me:secret@') });
    const said = await failure();
    expect([said.includes('HF_ENDPOINT'), said.includes('secret'), hub.requests]).toEqual([true, false, []]);
  });
});
