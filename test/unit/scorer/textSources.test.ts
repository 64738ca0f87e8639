import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { mean, spreadOf } from '../../../src/base/statistics';
import { measureNote } from '../../../src/results/kl/labels';
import { summarizeKl } from '../../../src/results/kl/summary';
import { loadResults, viewOf } from '../../support/results';
import { nearbySets } from '../../../src/runs/discovery/nearbySets';
import { recallChoices, rememberChoices } from '../../../src/store/choices';
import { saveResult } from '../../../src/store/results';
import {
  copyModels,
  copySample,
  expectClose,
  FIXTURES,
  jobOf,
  runCli,
  score,
  scratchFolder,
  write,
  writeSet,
} from '../../support/helpers';

const at = copyModels('qwen2');
const [base, first, second] = ['base', 'checkpoint-1', 'checkpoint-2'].map((name) => at(`qwen2/${name}`));
// A second checkpoint that samples otherwise than the first.
cpSync(base, second, { recursive: true });
const PROMPTS = writeSet([{ prompt: 'one two' }, { prompt: [{ role: 'user', content: 'three' }] }], 'prompts.jsonl');

const sampled = (checkpoints, text = {}, sampling = {}, rest = {}) =>
  score(jobOf(checkpoints, base, PROMPTS, { text, sampling: { responses: 3, maxNewTokens: 6, ...sampling }, ...rest }));
const responsesOf = ({ sets }) => sets[0].samples.map(({ response }) => response.ids);
const samplers = ({ events }) => [
  ...new Set(events.flatMap(({ progress }) => /^sampling from (.*)/.exec(progress?.activity ?? '')?.[1] ?? [])),
];

describe("the reference's samples", () => {
  test('are the default for prompts, are drawn once, and serve later jobs too', async () => {
    const both = await sampled([first, second], { seed: 1 });
    const later = await sampled(first, { seed: 1 });
    expect([samplers(both), samplers(later)]).toEqual([['reference base'], []]);
    const results = [...both.results, ...later.results];
    expect(results[0].sets[0].textSource).toBe('reference');
    expect(new Set(results.map((result) => JSON.stringify([result.setup, responsesOf(result)]))).size).toBe(1);
    expect(summarizeKl(results[0], 'kl', 'token').sets[0]).toMatchObject({ samples: 6, prompts: 2 });
  });

  test('score as their saved ids do when those are given', async () => {
    const [{ sets }] = (await sampled(first)).results;
    const [{ prompts, samples }] = sets;
    const rows = samples.map(({ prompt, response }) => ({
      prompt_ids: prompts[prompt].ids,
      completion_ids: response.ids,
    }));
    const given = await score(jobOf(first, base, writeSet(rows)));
    expect(given.samples.map(({ tokens, kl, k1 }) => [tokens, kl, k1])).toEqual(
      samples.map(({ tokens, kl, k1 }) => [tokens, kl, k1]),
    );
    expect(prompts.map(({ text }) => text)).toEqual([
      '<s>one two',
      '<s><|im_start|>user\nthree<|im_end|>\n<|im_start|>assistant\n',
    ]);
  });

  test('are drawn again, the same, if the cache is damaged', async () => {
    const before = await sampled(first, { seed: 2 });
    const folder = join(process.env.RUNLENS_CACHE, 'samples');
    for (const file of readdirSync(folder).map((name) => join(folder, name)))
      write(file, readFileSync(file, 'utf8').replace('"ids":[', '"ids":[7,'));
    const after = await sampled(first, { seed: 2 });
    expect([samplers(after), responsesOf(after.results[0])]).toEqual([
      ['reference base'],
      responsesOf(before.results[0]),
    ]);
  });
});

test("checkpoints' own samples differ but share a chart, and progress only grows", async () => {
  const own = await sampled([first, second], { source: 'checkpoint' });
  const alone = await sampled(second, { source: 'checkpoint' });
  expect(samplers(own)).toEqual(['checkpoint-1 (1 of 2)', 'checkpoint-2 (2 of 2)']);
  expect(responsesOf(own.results[0])).not.toEqual(responsesOf(own.results[1]));
  expect(new Set([...own.results, ...alone.results].map(({ setup }) => setup)).size).toBe(1);
  const fractions = own.events.flatMap(({ progress }) => progress?.fraction ?? []);
  expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
  expect(fractions.at(-1)).toBeLessThanOrEqual(1);
  expect(own.warnings.join()).toMatch(/\d of 6 responses from checkpoint-1 reached the length limit \(6 new tokens/);
});

test('results on different text never share a chart', async () => {
  const own = { source: 'checkpoint' };
  const otherPrompts = {
    sets: [{ role: 'on-task', file: writeSet([{ prompt: 'four' }, { prompt: 'five' }], 'prompts.jsonl') }],
  };
  const changes = [{ responses: 2 }, { temperature: 0.5 }, { topP: 0.9 }, { maxNewTokens: 5 }, { stop: ['x'] }];
  const jobs = [
    [{}],
    [{ seed: 9 }],
    [own],
    [{ ...own, seed: 9 }],
    [{ ...own, systemPrompt: 'Be brief.' }],
    [own, {}, otherPrompts],
    [own, {}, { maxLength: 30 }],
    ...changes.map((change) => [own, change]),
  ];
  const setups = new Set();
  // This checkpoint's own samples are the reference's, token for token.
  for (const job of jobs) setups.add((await sampled(second, ...job)).results[0].setup);
  expect(setups.size).toBe(jobs.length);
});

test('sets with given text keep it beside sampled ones', async () => {
  const sets = [
    { role: 'on-task', file: PROMPTS },
    { role: 'off-task', file: writeSet([{ text: 'one two three' }], 'prose.jsonl') },
  ];
  const [result] = (await sampled(first, { source: 'checkpoint' }, {}, { sets })).results;
  const [alone] = (await score(jobOf(first, base, sets[1].file))).samples;
  expect(result.sets.map(({ textSource }) => textSource)).toEqual(['checkpoint', 'given']);
  expectClose(result.sets[1].samples[0].kl, alone.kl, 1e-5);
  expect(measureNote('k1', 'sequence', result.sets, result)).toMatch(/On prompts only, it estimates KL/);
});

test('a prompt with no room for a response is reported and left out', async () => {
  const { samples, warnings } = await sampled(first, {}, { responses: 1 }, { maxLength: 8 });
  expect(samples.map(({ tokens }) => tokens > 0)).toEqual([true, false]);
  expect(warnings.join()).toMatch(/1 of 2 samples excluded/);
});

describe('k1 and k3', () => {
  test.each([
    ['checkpoint', { temperature: 0.7, topP: 1 }, /Here it estimates KL\(checkpoint ‖ reference\)\.$/],
    ['checkpoint', { temperature: 1, topP: 1 }, /not an estimate of KL: that needs samples drawn at temperature 0.7/],
    ['checkpoint', { temperature: 0.7, topP: 0.9 }, /not an estimate/],
    ['reference', { temperature: 0.7, topP: 1 }, /not an estimate of KL: that needs the checkpoint's own/],
    ['given', undefined, /not an estimate/],
  ])('on %s text with %j', (textSource, sampling, note) => {
    for (const measure of ['k1', 'k3'])
      expect(measureNote(measure, 'sequence', [{ name: 'a', textSource }], { temperature: 0.7, sampling })).toMatch(
        note,
      );
  });

  test.each([1, 0.7])(
    "converge to kl on own samples at temperature %d, and k1 does not on the reference's",
    async (temperature) => {
      const gap = (samples, measure) => {
        const { mean: error, std } = spreadOf(samples.map((sample) => sample[measure] - sample.kl));
        return { error: Math.abs(error), standardError: std / Math.sqrt(samples.length) };
      };
      const draw = async (source, responses) =>
        (await sampled(first, { source }, { responses, maxNewTokens: 4 }, { temperature })).samples;
      const many = await draw('checkpoint', 2000);
      const kl = mean(many.map((sample) => sample.kl));
      for (const measure of ['k1', 'k3']) {
        const { error, standardError } = gap(many, measure);
        expect(error, measure).toBeLessThan(3 * standardError);
        // Otherwise the check above could not fail.
        expect(standardError, measure).toBeLessThan(0.05 * kl);
      }
      // There k1 has the mean −reverseKl.
      expect(gap(await draw('reference', 200), 'k1').error).toBeGreaterThan(kl);
    },
  );
});

describe('what is stored', () => {
  test('a result from before sampling opens as given text, and shares a chart with new ones', async () => {
    const run = scratchFolder();
    const [result] = (await score(jobOf(first, base, at('samples.jsonl')))).results;
    const sets = result.sets.map(({ name, role, file, samples }) => ({ name, role, file, samples }));
    saveResult(run, { ...result, name: 'old', path: join(run, 'old'), sets });
    saveResult(run, result);
    const { setups, checkpoints, problems } = viewOf(run);
    expect([setups.length, problems]).toEqual([1, []]);
    expect(checkpoints.map(({ summary }) => summary.origins[0].textSource)).toEqual(['given', 'given']);
  });

  test('column names, parts and the text source are remembered for a run', () => {
    const run = scratchFolder();
    const set = { role: 'on-task', file: join(run, 'a.csv'), columns: { prompt: 'q' }, splitBy: 'task', parts: ['x'] };
    const choices = { reference: { name: 'base', path: base }, sets: [set], text: 'checkpoint' };
    rememberChoices(run, choices);
    expect(recallChoices(run)).toEqual(choices);
  });

  test("data folders and a run's latest dumps are offered as sets, but not its configs and logs", () => {
    const root = scratchFolder();
    const offered = [
      'data/a.csv',
      'data/gsm8k/test.parquet',
      ...[100, 20, 10].map((step) => `run/rollouts/${step}.jsonl`),
    ];
    for (const name of [...offered, 'run/rollouts/9.jsonl', 'run/args.json', 'run/logging.jsonl', 'run/log.txt'])
      write(join(root, name), '');
    expect(nearbySets(join(root, 'run'), [])).toEqual(offered.map((name) => join(root, name)));
  });
});

describe('the CLI, on the sample run', () => {
  const sample = copySample();
  const run = (...args) => runCli(args, { cwd: sample });
  const kl = (...args) => run('kl', 'grpo-beta-0/checkpoint-160', '--device', 'cpu', ...args);
  write(join(sample, 'sums.csv'), 'q,answer\nWhat is 9 + 3?,12\nWhat is 2 + 5?,7\n');
  const sums = ['--on-task', 'sums.csv', '--prompt-column', 'q'];

  test('samples, names the text in every format, and shows the samples afterwards', async () => {
    const flags = [...sums, '--text', 'checkpoint', '--responses', '2', '--stop', ' ='];
    const { stdout, stderr } = await kl(...flags, '--formula', 'k3');
    expect(stdout, stderr).toMatch(
      /Here it estimates KL[^]*Text: checkpoint's own samples; 2 responses per prompt, temperature 1/,
    );
    expect((await kl(...flags, '--format', 'csv')).stdout).toMatch(
      /,k1,.*,checkpoint,"2 responses per prompt.*",true,,,float32,[^,]+,(true|false),[^,]+,\d+,(?:[^,]+,){3}checkpoint,answer,/m,
    );
    const [{ setup, sets }] = JSON.parse((await kl(...flags, '--format', 'json')).stdout).checkpoints;
    const [set] = sets;
    expect(set).toMatchObject({
      textSource: 'checkpoint',
      estimatesKl: true,
      statistics: { kl: { samples: 4, prompts: 2 } },
    });
    const texts = set.samples.map(({ response }) => response.text);
    expect(texts.some((text) => text.endsWith(' ='))).toBe(true);
    expect(texts.filter((text) => / =./.test(text))).toEqual([]);

    const shown = JSON.parse((await run('samples', 'grpo-beta-0/checkpoint-160', '--format', 'json')).stdout);
    expect(shown.map(({ response }) => response)).toEqual(texts);
    expect(JSON.parse((await run('samples', 'grpo-beta-0', '--setup', setup, '--format', 'json')).stdout)).toEqual(
      expect.arrayContaining(shown),
    );
    expect((await run('samples', 'grpo-beta-0')).stdout).toContain('Question: What is 2 + 5?↵\n  Answer:\n-> ');
    expect(await run('samples', 'grpo-beta-0/checkpoint-40')).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/no sampled responses are saved/),
    });
  });

  test('previews parts of a file, and scores nothing', async () => {
    const verl = join(FIXTURES, 'sets/verl.parquet');
    const { stdout, stderr } = await run(
      ...[
        'kl',
        'grpo-beta-0.2/checkpoint-40',
        '--preview',
        '--split-by',
        'data_source',
        '--response-column',
        'extra_info.answer',
      ],
      ...['--on-task', `${verl}#maths/small`, '--off-task', verl],
    );
    expect(stdout.replaceAll('¦', ''), stderr).toMatch(
      /verl: maths\/small \(on-task\): 2 samples[^]*row 1: [^]*Answer:⟦ The sum is 12\.<[^>]+>⟧[^]*verl: words \(off-task\): 1 sample/,
    );
    expect(loadResults(join(sample, 'grpo-beta-0.2')).setups).toEqual([]);
  });

  test.each([
    [['--on-task', 'sums.csv'], /fields \(q, answer\) do not match a known sample format.*--prompt-column/],
    [['--on-task', 'sums.csv#a'], /Add --split-by/],
    [['--text', 'checkpoint'], /no prompts to sample from/],
    [['--top-p', '0'], /above 0 and up to 1/],
    [['--template-variables', '[]'], /JSON object/],
  ])('%j exits with 2', async (args, message) => {
    expect(await kl('--ref', 'base', ...args)).toEqual({
      status: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
    });
  });
});
