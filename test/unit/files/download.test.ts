import fc from 'fast-check';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { downloadFile } from '../../../src/files/download/file';
import { bytesArrived } from '../../../src/files/download/partial';
import { secondsAskedFor } from '../../../src/files/download/retry';
import { scratchFolder, write } from '../../support/helpers';
import { sendRange } from '../../support/mockHub';
import { listen } from '../../support/mockIndex';
import { startMockProxy } from '../../support/mockProxy';

/** Waits are noted in seconds, and take a thousandth of their time. */
const waits = vi.hoisted(() => []);
vi.mock('node:timers/promises', async (original) => {
  const { setTimeout } = await original();
  return { setTimeout: (ms, ...rest) => (waits.push(ms / 1000), setTimeout(ms / 1000, ...rest)) };
});

const CONTENT = Buffer.from(Array.from({ length: 5000 }, (_, index) => (index * index) % 251));
const whole = (request, response) => sendRange(request, response, CONTENT);
const status = (code, headers?) => (_, response) => response.writeHead(code, headers).end();
const stallAt = (upTo) => (request, response) => sendRange(request, response, CONTENT, upTo);
const cutAt = (upTo) => async (request, response) => {
  stallAt(upTo)(request, response);
  await vi.waitFor(() => expect(bytesArrived(file)).toBe(upTo), { timeout: 60_000, interval: 2 });
  response.destroy();
};
let file;

beforeEach(() => {
  file = join(scratchFolder(), 'blob');
  waits.length = 0;
  for (const name of Object.keys(process.env).filter((each) => /_proxy$/i.test(each))) vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

/** A server that gives each answer in turn, and then the last one again. */
async function serve(...answers) {
  const ranges = [];
  const { url } = await listen((request, response) =>
    (answers[ranges.push(request.headers.range) - 1] ?? answers.at(-1))(request, response),
  );
  const checksum = createHash('sha256').update(CONTENT).digest('hex');
  const usual = { url, headers: {}, timeoutSeconds: 200, bytes: CONTENT.length, checksum, onProgress: () => {} };
  const get = (changes?) =>
    downloadFile({ ...usual, file, stem: file, signal: new AbortController().signal, ...changes });
  return { url, ranges, get };
}

const kept = () => readdirSync(dirname(file));
function expectOnlyTheFile() {
  expect(readFileSync(file).equals(CONTENT)).toBe(true);
  expect(kept()).toEqual(['blob']);
}

describe('retrying', () => {
  test('waits longer each time, says so, and gives up after five retries', async () => {
    const { get } = await serve(
      status(500),
      status(502),
      status(408),
      (_, response) => response.destroy(),
      status(503),
    );
    const said = [];
    await expect(get({ onWait: (message) => said.push(message) })).rejects.toThrow('the server returned HTTP 503');
    expect(waits).toEqual([1, 2, 4, 8, 8]);
    expect(said[1]).toBe('The server returned HTTP 502. Trying again in 2 s (2 of 5).');
    expect(kept()).toEqual([]);
  });

  test.each([400, 401, 403, 404])('does not repeat a request that got %i', async (code) => {
    const { get, ranges } = await serve(status(code), whole);
    await expect(get()).rejects.toThrow(`the server returned HTTP ${code}`);
    expect(ranges).toHaveLength(1);
  });

  test('waits as long as the server asks, and a second more', async () => {
    const limited = { ratelimit: '"api";r=0;t=55', 'retry-after': '3' };
    const { get } = await serve(status(503, { 'retry-after': '30' }), status(429, limited), whole);
    await get();
    expect(waits).toEqual([31, 56]);
  });

  test('gives up at once if the server asks for an hour', async () => {
    const { get } = await serve(status(429, { 'retry-after': '3600' }), whole);
    await expect(get()).rejects.toMatchObject({ status: 429, waitSeconds: 3600 });
  });

  test('reads Retry-After as a date, and passes over what it cannot read', () => {
    const asked = (headers) => secondsAskedFor(new Headers(headers), Date.UTC(2026, 0, 1));
    expect(asked({ 'retry-after': 'Thu, 01 Jan 2026 00:01:30 GMT' })).toBe(90);
    expect(asked({ 'retry-after': 'Wed, 31 Dec 2025 00:00:00 GMT' })).toBe(0);
    for (const text of ['', '-1', '1.5', 'soon GMT']) expect(asked({ 'retry-after': text })).toBeUndefined();
    expect(asked({ ratelimit: '"api";r=7;t=55' })).toBeUndefined();
  });

  test('a connection that stalls before its headers or in its body is given up', async () => {
    const { get, ranges } = await serve(() => {}, stallAt(700), whole);
    await get({ timeoutSeconds: 0.5 });
    expect(ranges.at(-1)).toBe('bytes=700-');
    expectOnlyTheFile();
  });

  test('a slow connection is not a stalled one', async () => {
    const { get, ranges } = await serve(async (request, response) => {
      stallAt(1)(request, response);
      for (let at = 1; at < 13; at++) {
        await new Promise((resolve) => setTimeout(resolve, 100));
        response.write(CONTENT.subarray(at, at + 1));
      }
      response.end(CONTENT.subarray(13));
    });
    await get({ timeoutSeconds: 1 });
    expect(ranges).toHaveLength(1);
  });
});

describe('resuming', () => {
  test('any number of cuts costs no byte twice', async () => {
    const cuts = fc.uniqueArray(fc.integer({ min: 1, max: CONTENT.length - 1 }), { minLength: 6, maxLength: 9 });
    const property = fc.asyncProperty(cuts, async (places) => {
      file = join(scratchFolder(), 'blob');
      places.sort((first, second) => first - second);
      const { get, ranges } = await serve(...places.map(cutAt), whole);
      await get();
      expect(ranges).toEqual([undefined, ...places.map((place) => `bytes=${place}-`)]);
      expectOnlyTheFile();
    });
    await fc.assert(property, { numRuns: 5 });
  });

  test('what arrived before giving up serves the next download', async () => {
    await expect((await serve(cutAt(4900), status(503))).get()).rejects.toThrow('503');
    const { get, ranges } = await serve(whole);
    await get();
    expect(ranges).toEqual(['bytes=4900-']);
    expectOnlyTheFile();
  });

  test('a server that ignores ranges and always ends early is given up', async () => {
    const { get, ranges } = await serve((_, response) => response.writeHead(200).end(CONTENT.subarray(0, 900)));
    await expect(get()).rejects.toThrow('ended early');
    expect(ranges).toHaveLength(6);
  });

  test("a network's login page does not overwrite what has arrived", async () => {
    write(`${file}.partial`, CONTENT.subarray(0, 900));
    await expect((await serve((_, response) => response.end('<html>'))).get()).rejects.toThrow('smaller than');
    expect(readFileSync(`${file}.partial`).equals(CONTENT.subarray(0, 900))).toBe(true);
  });

  test('a body of no stated length is stopped once it is too long', async () => {
    const { get } = await serve((_, response) => response.write(Buffer.concat([CONTENT, CONTENT])));
    await expect(get()).rejects.toThrow('larger than');
    expect(kept()).toEqual([]);
  });

  const elsewhere = (_, response) => response.writeHead(206, { 'content-range': 'bytes 950-4999/5000' }).end('x');
  test.each([
    ['the server ignores the range', CONTENT.subarray(0, 900), (_, response) => response.end(CONTENT), ['bytes=900-']],
    ['the server sends another range', CONTENT.subarray(0, 900), elsewhere, ['bytes=900-', undefined]],
    ['the server refuses the range', CONTENT.subarray(0, 900), status(416), ['bytes=900-', undefined]],
    ['the part on disk is damaged', Buffer.alloc(900), whole, ['bytes=900-', undefined]],
    ['the part on disk is too long', Buffer.concat([CONTENT, CONTENT]), whole, [undefined]],
    ['the part on disk is all of it', CONTENT, whole, []],
  ])('gives the right file when %s', async (_, part, answer, asked) => {
    write(`${file}.partial`, part);
    const { get, ranges } = await serve(answer, whole);
    await get();
    expect(ranges).toEqual(asked);
    expectOnlyTheFile();
  });

  test('works without a size, and with a Git id', async () => {
    const checksum = createHash('sha1').update('blob 5000\0').update(CONTENT).digest('hex');
    await (await serve(cutAt(10), whole)).get({ bytes: undefined, checksum });
    expectOnlyTheFile();
  });

  test('a server with the wrong bytes gets one fresh start, and nothing is kept', async () => {
    write(`${file}.partial`, CONTENT.subarray(0, 900));
    const { get, ranges } = await serve((request, response) => sendRange(request, response, Buffer.alloc(5000)));
    await expect(get()).rejects.toThrow('does not match its SHA-256');
    expect([ranges, kept()]).toEqual([['bytes=900-', undefined], []]);
  });
});

describe('cancelling', () => {
  const reason = new Error('enough');

  test('ends a transfer, and keeps its part', async () => {
    const stop = new AbortController();
    const onProgress = (bytes) => bytes === 700 && stop.abort(reason);
    await expect((await serve(stallAt(700))).get({ signal: stop.signal, onProgress })).rejects.toBe(reason);
    expect(statSync(`${file}.partial`).size).toBe(700);
  });

  test('ends a wait for the server, and one for another process', async () => {
    const { get, ranges } = await serve(status(429, { 'retry-after': '500' }));
    for (const isHeld of [false, true]) {
      if (isHeld) write(`${file}.other.partial`, 'held');
      const stop = new AbortController();
      await expect(get({ signal: stop.signal, onWait: () => stop.abort(reason) })).rejects.toBe(reason);
    }
    expect([ranges.length, kept()]).toEqual([1, ['blob.other.partial']]);
  });
});

describe('two downloads of one file', () => {
  test('the second goes on where the first was cancelled', async () => {
    const { get, ranges } = await serve(stallAt(700), whole);
    const stop = new AbortController();
    const first = get({ signal: stop.signal }).catch(() => 'cancelled');
    await vi.waitFor(() => expect(bytesArrived(file)).toBe(700), 60_000);
    await get({ onWait: () => stop.abort() });
    expect([await first, ranges]).toEqual(['cancelled', [undefined, 'bytes=700-']]);
    expectOnlyTheFile();
  });

  test('one that was taken over while it was paused writes no more to the finished file', async () => {
    let held;
    const { get } = await serve((request, response) => stallAt(700)(request, (held = response)), whole);
    const first = get();
    await vi.waitFor(() => expect(bytesArrived(file)).toBe(700), 60_000);
    renameSync(join(dirname(file), kept()[0]), `${file}.partial`);
    await get();
    held.end(Buffer.alloc(4300));
    await first;
    expectOnlyTheFile();
  });
});

describe('a proxy', () => {
  test.each([
    [true, { HTTP_PROXY: 'http://PROXY' }],
    [true, { http_proxy: 'PROXY' }],
    [true, { ALL_PROXY: 'http://PROXY' }],
    [true, { http_proxy: 'http://PROXY', HTTP_PROXY: 'ftp://PROXY', ALL_PROXY: 'socks5://PROXY' }],
    [true, { HTTP_PROXY: 'http://PROXY', NO_PROXY: 'example.test' }],
    [false, { HTTP_PROXY: 'http://PROXY', NO_PROXY: 'example.test, 127.0.0.1' }],
    [false, { HTTP_PROXY: 'http://PROXY', no_proxy: '*' }],
    [false, { HTTP_PROXY: 'http://PROXY', http_proxy: '' }],
    [false, { HTTPS_PROXY: 'http://PROXY' }],
  ])('is used (%s) under %j', async (isUsed, variables) => {
    const [proxy, { get }] = [await startMockProxy(), await serve(whole)];
    for (const [name, value] of Object.entries(variables))
      vi.stubEnv(name, value.replace('PROXY', new URL(proxy.url).host));
    await get();
    expect(proxy.seen).toHaveLength(isUsed ? 1 : 0);
    expectOnlyTheFile();
  });

  test.each(['HTTPS_PROXY', 'https_proxy'])('in %s gets its own password and never the token', async (name) => {
    const [proxy, { url, get }] = [await startMockProxy(), await serve(whole)];
    vi.stubEnv(name, proxy.url.replace('//', '//me:hid%40den@'));
    const said = await get({ url: url.replace('http', 'https'), headers: { authorization: 'Bearer secret' } }).catch(
      inspect,
    );
    expect(proxy.seen).toEqual([{ method: 'CONNECT', url: new URL(url).host, login: `Basic ${btoa('me:hid@den')}` }]);
    expect(said).toContain('407');
    expect(said).not.toMatch(/hid(%40|@)den|secret/);
  });

  test('for HTTP is not used for HTTPS', async () => {
    const [proxy, { url, get }] = [await startMockProxy(), await serve(whole)];
    vi.stubEnv('HTTP_PROXY', proxy.url);
    await expect(get({ url: url.replace('http', 'https') })).rejects.toThrow();
    expect([proxy.seen, existsSync(file)]).toEqual([[], false]);
  });

  test('that is no HTTP proxy is refused by its variable, unquoted', async () => {
    vi.stubEnv('HTTP_PROXY', 'socks5://me:hidden@127.0.0.1');
    const said = await (await serve(whole)).get().catch(inspect);
    expect(said).toContain('HTTP_PROXY: the value is not the address of an HTTP proxy');
    expect(said).not.toContain('hidden');
  });
});
