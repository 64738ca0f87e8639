import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../../src/base/random';
import { alignedTo } from '../../../src/engine/sampling/server/dialects';
import { argumentsOf } from '../../../src/jobs/commandLine';
import { optionsFromSettings } from '../../../src/jobs/options';
import { WatchedRequest } from '../../../src/jobs/watch';
import { mismatchLabel } from '../../../src/results/kl/mismatch';
import { copySample, FIXTURES, jobOf, readJson, ROOT, runCli, score, write, writeSet } from '../../support/helpers';
import { mockSampler } from '../../support/mockSampler';

// The log-probabilities are PyTorch's, in float64.
const ROWS = readJson(join(FIXTURES, 'sampler.json'));
const TOKENS = ROWS.flatMap(({ ids }) => ids).length;
const KEY = 'sk-not-to-be-seen';
const sample = copySample();
const [base, run] = [join(sample, 'base'), join(sample, 'grpo-beta-0.2')];
const trained = join(run, 'checkpoint-160');
const PROMPTS = writeSet(ROWS.map(({ prompt }) => ({ prompt_ids: prompt })));

const scriptsOf = (view, shift = 0) =>
  ROWS.map((row) => ({ ...row, logProbs: row[view].map((value) => value + shift) }));
let seed = 0;
/** A port may be used twice, so a new seed keeps each job from the cached responses of another. */
const scoreWith = ({ url }, { text = {}, sampling = {}, checkpoints = trained } = {}) =>
  score(
    jobOf(checkpoints, base, PROMPTS, {
      samplerUrl: url,
      text: { seed: ++seed, ...text },
      sampling: { maxNewTokens: 60, ...sampling },
    }),
  );
const idsOf = ({ samples }) => samples.map(({ response }) => response.ids);

describe('a server that holds the reference', () => {
  test('gets token ids and neutral settings, and its ids are scored', async () => {
    const server = await mockSampler(scriptsOf('base'));
    const scored = await scoreWith({ url: `${server.url}/v1/` }, { sampling: { topP: 0.9 } });
    expect(idsOf(scored)).toEqual(ROWS.map(({ ids }) => ids));
    expect(server.draws.find(({ body }) => String(body.prompt) === String(ROWS[0].prompt)).body).toMatchObject({
      ...{ model: 'served', temperature: 1, top_p: 0.9, top_k: -1, min_p: 0, stop_token_ids: [0] },
      ...{ repetition_penalty: 1, presence_penalty: 0, frequency_penalty: 0, return_token_ids: true },
    });
    const { sampler } = scored.results[0];
    expect(sampler).toMatchObject({ server: server.url, author: 'reference', mismatch: { tokens: TOKENS } });
    expect(sampler.mismatch.largestGap).toBeLessThan(1e-4);
  });

  test('has its gap reported', async () => {
    const [result] = (await scoreWith(await mockSampler(scriptsOf('base', -0.02)))).results;
    const { meanGap, k1, k3 } = result.sampler.mismatch;
    expect([meanGap, k1]).toEqual([expect.closeTo(0.02, 5), expect.closeTo(-0.02, 5)]);
    expect(k3).toBeCloseTo(Math.exp(0.02) - 1.02, 6);
    expect(mismatchLabel(result.sampler)).toContain('by 0.02000 nats per token on average');
  });

  test('is warned of if its gap is more than rounding', async () => {
    const { warnings } = await scoreWith(await mockSampler(scriptsOf('base', -0.15)));
    expect(warnings.join()).toContain('heavily quantized');
  });

  test.each([
    ['vllm', 'base', 1],
    ['sglang', 'cooled', 0.5],
  ])('%s is compared at the temperature of its log-probabilities', async (software, view, temperature) => {
    const server = await mockSampler(scriptsOf(view), { software });
    const [{ sampler }] = (await scoreWith(server, { sampling: { temperature: 0.5 } })).results;
    expect(sampler.temperature).toBe(temperature);
    expect(sampler.mismatch.largestGap).toBeLessThan(1e-4);
  });

  test('llama.cpp loses no token, and an answer that ends early is continued', async () => {
    const server = await mockSampler(scriptsOf('base'), { software: 'llamacpp', mostTokens: 5 });
    const scored = await scoreWith(server);
    expect(idsOf(scored)).toEqual(ROWS.map(({ ids }) => ids));
    expect(server.draws[0].body.samplers).toEqual(['temperature', 'top_p']);
    expect(server.draws[0].body.chat_parser).toContain('epsilon');
    expect(scored.results[0].sampler.mismatch.largestGap).toBeLessThan(1e-4);
    expect(scored.results[0].sampler.mismatch.tokens).toBeLessThan(TOKENS);
  });

  test('a stop text ends a response as it does locally', async () => {
    const { samples } = await scoreWith(await mockSampler(scriptsOf('base')), { sampling: { stop: ['.'] } });
    expect(samples.map(({ response }) => response.text)).toEqual(Array(3).fill(expect.stringMatching(/^[^.]+\.$/)));
  });

  test('is asked for all responses at once, and again after a passing failure', async () => {
    const held = [];
    // Nothing is answered until all three requests have come.
    const intercept = (response, count) => {
      if (count > 3) return false;
      if (held.push(response) === 3) held.forEach((each, at) => (at ? each.writeHead(503).end() : each.destroy()));
      return true;
    };
    const scored = await scoreWith(await mockSampler(scriptsOf('base'), { intercept }));
    expect(idsOf(scored)).toEqual(ROWS.map(({ ids }) => ids));
    expect(scored.warnings.join()).toContain('The server returned HTTP 503. Trying again');
  });
});

describe('a server is refused', () => {
  const answering = (status, body) => ({ intercept: (response) => response.writeHead(status).end(body) });
  const foreign = '{"choices": [{"token_ids": [9000], "logprobs": {"token_logprobs": [-1]}}]}';

  test.each([
    ['with the checkpoint', scriptsOf('trained'), {}, /is not serving the reference, base: .* those of checkpoint-160/],
    ['with another model', scriptsOf('base', -1), {}, /is not serving the reference, base: .* rounding explains/],
    ['with a different vocabulary', [], answering(200, foreign), /it sampled token 9000/],
    ['with a short context', [], { context: 32 }, /the server's context length is 32 tokens.*--max-length 32/],
    [
      'without ids',
      [],
      answering(200, '{"choices": [{"text": "a"}]}'),
      /the server's response does not include the sampled token ids/,
    ],
    ['without JSON', [], answering(200, '<html>'), /is not JSON/],
    [
      'without its key',
      [],
      answering(401, KEY),
      /the server returned HTTP 401\)\. Put the server's API key in .* RUNLENS_SAMPLER_KEY\.$/,
    ],
  ])('%s', async (_, scripts, behaviour, message) => {
    await expect(scoreWith(await mockSampler(scripts, behaviour))).rejects.toThrow(message);
  });

  test('if it redirects, and the other address gets nothing', async () => {
    const other = await mockSampler(scriptsOf('base'));
    const intercept = (response) => response.writeHead(307, { location: `${other.url}/v1/completions` }).end();
    await expect(scoreWith(await mockSampler([], { intercept }))).rejects.toThrow('redirect');
    expect(other.received).toEqual([]);
  });

  test('for the samples of any checkpoint but its own', async () => {
    const text = { source: 'checkpoint' };
    const [{ sampler }] = (await scoreWith(await mockSampler(scriptsOf('trained')), { text })).results;
    expect(sampler.author).toBe('checkpoint');
    const server = await mockSampler(scriptsOf('base'));
    await expect(scoreWith(server, { text })).rejects.toThrow('is not serving checkpoint-160');
    const request = jobOf(run, base, PROMPTS, { text, samplerUrl: server.url });
    expect(() => new WatchedRequest(request)).toThrow('a server runs one model');
  });
});

describe('the command', () => {
  const flagsFor = (url) => ['--ref', base, '--on-task', PROMPTS, '--max-new-tokens', '60', '--sampler-url', url];
  const storedIn = (folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'));

  test('sends the key, keeps it nowhere, and a saved setup asks no server', async () => {
    const server = await mockSampler(scriptsOf('base'));
    const options = { cwd: sample, env: { RUNLENS_SAMPLER_KEY: KEY } };
    const flags = [...flagsFor(server.url), '--save-setup', 'served', '--verbose', '--format', 'json'];
    const first = await runCli(['kl', trained, ...flags], options);
    const [result] = JSON.parse(first.stdout).checkpoints;
    expect(new Set(server.received.map(({ headers }) => headers.authorization))).toEqual(new Set([`Bearer ${KEY}`]));
    expect([first.stdout, first.stderr, ...storedIn(join(run, '.runlens'))].join()).not.toContain(KEY);
    const setups = [readFileSync(join(sample, 'runlens.yaml'), 'utf8'), ...storedIn(join(run, '.runlens/setups'))];
    expect(setups.join()).not.toContain(server.url);

    server.received.length = 0;
    const later = await runCli(['kl', join(run, 'checkpoint-40'), '--setup', result.setup, '--format', 'json']);
    expect(JSON.parse(later.stdout).checkpoints[0]).toMatchObject({ setup: result.setup, sampler: result.sampler });
    write(join(sample, 'runlens.yaml'), `setups:\n  other:\n    sampler-url: ${server.url}\n`);
    expect((await runCli(['kl', trained, '--setup', 'other'])).stderr).toContain(
      '"sampler-url" cannot be part of a setup',
    );
    expect(server.received).toEqual([]);
  });

  test('refuses an address with a key in it, without repeating it', async () => {
    const server = await mockSampler([]);
    const refused = await runCli(['kl', trained, ...flagsFor(server.url.replace('//', `//me:${KEY}@`))]);
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringContaining('RUNLENS_SAMPLER_KEY') });
    expect(refused.stderr).not.toContain(KEY);
    const settingOf = (value) => optionsFromSettings('kl', (key) => (key === 'sampling.serverUrl' ? value : undefined));
    expect(() => settingOf(`${server.url}?key=${KEY}`)).toThrow(/^(?!.*sk-not).*a password or a query/);
    expect(argumentsOf({ ...jobOf(trained, base, PROMPTS), ...settingOf(server.url) })).toContain(server.url);
    expect(server.received).toEqual([]);
    const { properties } = [readJson(join(ROOT, 'package.json')).contributes.configuration]
      .flat()
      .find((section) => 'runlens.sampling.serverUrl' in section.properties);
    expect(properties['runlens.sampling.serverUrl'].scope).toBe('machine');
  });

  test('closes its requests when it is cancelled', async () => {
    let asked;
    const request = new Promise((resolve) => (asked = resolve));
    const server = await mockSampler([], { intercept: (response) => (asked(response), true) });
    const child = spawn(process.execPath, [
      join(ROOT, 'dist/cli.js'),
      'kl',
      trained,
      ...flagsFor(server.url),
      '--seed',
      '99',
    ]);
    const closed = once(await request, 'close');
    child.kill('SIGINT');
    const [[status]] = await Promise.all([once(child, 'close'), closed]);
    expect(status).toBe(1);
  });
});

test('a log-probability is never given to another token than its own', () => {
  const random = seededRandom(7);
  let placed = 0;
  for (let round = 0; round < 300; round++) {
    const ids = Array.from({ length: 12 }, () => Math.floor(random() * 4));
    const entries = ids.map((id, at) => ({ id, logProb: at })).filter(() => random() < 0.8);
    const aligned = alignedTo(ids, entries);
    expect(aligned.filter((value, at) => !Number.isNaN(value) && value !== at)).toEqual([]);
    placed += aligned.filter(Number.isFinite).length;
  }
  expect(placed).toBeGreaterThan(1800);
  expect(alignedTo([1, 2], [{ id: 3, logProb: 0 }])).toBeUndefined();
});
