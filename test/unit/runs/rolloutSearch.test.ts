import fc from 'fast-check';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { readRunData } from '../../../src/cli/readRuns';
import { excerptOf } from '../../../src/metrics/rollouts/excerpt';
import { expressionOf } from '../../../src/metrics/rollouts/search';
import { Histories } from '../../../src/runs/rollouts/history';
import { CHUNK_BYTES } from '../../../src/runs/rollouts/reading/parts';
import { StepReader } from '../../../src/runs/rollouts/reading/stepReader';
import { OpenDump, rolloutView } from '../../../src/runs/rollouts/rolloutView';
import { RolloutThread } from '../../../src/worker/rolloutThread/client';
import { rolloutAnswers } from '../../../src/worker/rollouts';
import { FIXTURES, ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { jsonLines } from '../../support/logs';

const ALL = { source: null, step: null, filter: 'all', first: 0, count: 100 } as const;
const plain = (text) => ({ text, isRegex: false, matchesCase: true });
const regex = (text) => ({ text, isRegex: true, matchesCase: true });
const dataOf = (run) => readRunData(run, [], new AbortController().signal);
const verl = (rows) => jsonLines(...rows.map(([input, output, score]) => ({ input, output, score, gts: `${input}!` })));

/** The exit is learnt over three steps. Prompt b comes at steps 1 and 3. */
function hackedRun() {
  const run = scratchFolder();
  const steps = {
    1: [
      ['a', 'x', 0],
      ['b', 'yy', 1],
      ['a', 'y', 1],
      ['b', 'z', 0],
    ],
    2: [
      ['c', 'exit(0)', 1],
      ['c', 'x', 0],
      ['d', 'x', 0],
      ['d', 'y', 0],
    ],
    3: [
      ['b', 'Exit(1)', 1],
      ['e', 'so exit(0)', 1],
      ['b', 'x', 0],
      ['e', 'exit(0)', 0.5],
    ],
  };
  for (const [step, rows] of Object.entries(steps)) write(join(run, `rollouts/${step}.jsonl`), verl(rows));
  return run;
}

async function streamed(file, line?) {
  const rules = { functions: [], weights: undefined, groupSize: undefined, isOrdered: true };
  const { groups, summary } = await new StepReader().stream({ place: file, parts: [{ file, line }], rules }, ALL);
  const rows = [];
  for await (const { prompt, responses } of groups)
    rows.push(...responses.map(({ text, fields }) => ({ prompt, completion: text, ...fields })));
  return { rows, notes: summary.notes };
}

describe('reading in pieces', () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\,:[]{}\n\r é😀\u0a00a'), maxLength: 12 });
  const extra = fc.oneof(awkward, fc.array(fc.record({ 'a,"]': awkward }, { noNullPrototype: true })), fc.integer());
  const rowsOf = fc.array(fc.record({ prompt: awkward, completion: awkward, reward: fc.nat(), extra }), {
    minLength: 1,
  });

  test('any rows come back whole, wherever a piece of the file ends', async () => {
    const file = join(scratchFolder(), '1.jsonl');
    await fc.assert(
      fc.asyncProperty(rowsOf, fc.nat(150), async (given, early) => {
        const rows = [{ prompt: '', completion: 'x'.repeat(CHUNK_BYTES - early), reward: 0, extra: 0 }, ...given];
        write(file, jsonLines(...rows));
        expect(await streamed(file)).toEqual({ rows, notes: [] });
        const table = jsonLines(
          Object.fromEntries(Object.keys(rows[0]).map((key) => [key, rows.map((row) => row[key])])),
        );
        write(file, table);
        expect(await streamed(file, [0, Buffer.byteLength(table)])).toEqual({ rows, notes: [] });
      }),
      { seed: 1, numRuns: 40 },
    );
  });

  test("UTF-16, Windows' line ends, a line of several pieces and Python's NaN are read", async () => {
    const rows = [
      { prompt: '\u0a00\u0100', completion: 'y'.repeat(2 * CHUNK_BYTES), reward: 1 },
      { prompt: 'p', completion: 'to Infinity, NaN]', reward: 'NaN' },
    ];
    const text = `\uFEFF${jsonLines(...rows)
      .replace('"NaN"', 'NaN')
      .replaceAll('\n', '\r\n\r\n')}`;
    for (const bytes of [Buffer.from(text), Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16()])
      expect(await streamed(write(join(scratchFolder(), '1.jsonl'), bytes))).toEqual({ rows, notes: [] });
  });

  test('Parquet of many pages and row groups gives each text beside its own reward, in any order', async () => {
    const run = await dataOf(join(FIXTURES, 'paged-rollouts'));
    const view = (request) => rolloutView(() => run, { ...ALL, ...request });
    const { groups, statistics } = await view({ sort: { by: 'reward', descending: true }, first: 5, count: 30 });
    expect(statistics).toMatchObject({ responses: 400, groups: 100 });
    expect(groups.map(({ mean }) => mean)).toEqual(groups.map(({ mean }) => mean).sort((a, b) => b - a));
    // As make_paged_rollouts.py writes row N.
    for (const { prompt, responses } of groups)
      for (const { text, reward, fields } of responses) {
        const row = Number(text.split(' ')[1]);
        expect([prompt, reward, fields.tests]).toEqual([
          `user: question ${row >> 2}`,
          (row * 37) % 101,
          [row, row + 1].slice(0, row % 3),
        ]);
      }
    expect((await view({ search: regex('^answer 3\\d7 ') })).found.matches).toBe(10);
  });

  test('a dump that is still being written is marked, and read again as it grows', async () => {
    const [run, whole] = [
      scratchFolder(),
      verl([
        ['a', 'x', 1],
        ['a', 'y', 0],
      ]),
    ];
    const file = write(join(run, 'rollouts/1.jsonl'), '');
    const [data, reader] = [await dataOf(run), new StepReader()];
    const view = () => rolloutView(() => data, ALL, reader);
    expect(await view()).toMatchObject({ isFresh: true, problem: expect.stringContaining('still being written') });
    appendFileSync(file, whole.slice(0, -9));
    expect(await view()).toMatchObject({ isIncomplete: true, notes: [expect.stringContaining('is incomplete')] });
    appendFileSync(file, whole.slice(-9));
    expect(await view()).toMatchObject({ isIncomplete: false, statistics: { responses: 2, meanReward: 0.5 } });
  });
});

describe('searching', () => {
  test.each(['\\boxed{', '[[:digit:]]+', 'x\\Z', '(unclosed'])('%s is refused, and not misread', (text) => {
    expect(() => expressionOf(regex(text))).toThrow(/^The pattern/);
  });

  test('plain text finds itself, and an excerpt marks the same match', () => {
    const text = fc.string({ unit: 'binary', maxLength: 40 });
    fc.assert(
      fc.property(text, fc.string({ minLength: 1, maxLength: 8 }), text, (before, wanted, after) => {
        const whole = before + wanted + after;
        const at = expressionOf(plain(wanted)).exec(whole).index;
        expect(at).toBe(whole.indexOf(wanted));
        const excerpt = excerptOf(whole, { width: 20, keepsStart: true }, [at, at + wanted.length]);
        expect(excerpt.text.slice(...excerpt.match)).toBe(wanted);
        expect(excerpt.text).not.toMatch(/\p{Surrogate}/u);
      }),
      { seed: 1 },
    );
  });

  test('a history is read a few steps at a time, and a changed step again', async () => {
    const run = hackedRun();
    const data = await dataOf(run);
    const [histories, reader] = [new Histories(), new StepReader()];
    const read = async () => {
      const history = await histories.read(await OpenDump.of(() => data, null), { search: plain('exit') }, reader, 0);
      return [history.steps.map(({ step, found }) => `${step}: ${found.rate}`).join(), history.unread];
    };
    expect([await read(), await read(), await read()]).toEqual([
      ['3: 0.5', 2],
      ['1: 0,3: 0.5', 1],
      ['1: 0,2: 0.25,3: 0.5', 0],
    ]);
    write(join(run, 'rollouts/1.jsonl'), verl([['a', 'exit', 1]]));
    expect(await read()).toEqual(['1: 1,2: 0.25,3: 0.5', 0]);
  });
});

describe("the editor's questions", () => {
  const thread = new RolloutThread(join(ROOT, 'dist/rolloutWorker.js'));
  afterAll(() => thread.end());

  test('a runaway pattern is refused, an outdated question is dropped, and a removed run is not answered for', async () => {
    const run = scratchFolder();
    write(join(run, 'rollouts/1.jsonl'), verl([['p', `${'a'.repeat(60)}!`, 1]]));
    const data = await dataOf(run);
    const { rollouts } = rolloutAnswers([run], () => data, thread);
    const asker = { run, page: 'one' };
    const slow = await rollouts(asker, { ...ALL, search: regex('(a+)+$') });
    expect(slow.problem).toMatch(/takes over 2 seconds on one response/);
    const [outdated, ofOtherPage, latest] = await Promise.allSettled([
      rollouts(asker, { ...ALL, search: plain('b') }),
      rollouts({ run, page: 'two' }, ALL),
      rollouts(asker, { ...ALL, search: plain('a!') }),
    ]);
    expect([outdated.status, ofOtherPage.status]).toEqual(['rejected', 'fulfilled']);
    expect(latest).toMatchObject({ value: { found: { matches: 1 } } });
    await expect(rollouts({ run: '/another', page: 'one' }, ALL)).rejects.toThrow('no longer on this page');
  });
});

describe('runlens rollouts', () => {
  const run = hackedRun();
  const cli = (...flags) => runCli(['rollouts', run, ...flags]);

  test("--by-step gives a pattern's rate, and the reward with and without it", async () => {
    const { stdout } = await cli('--grep', 'EXIT\\(\\d', '-i', '--by-step', '--format', 'json');
    const figures = JSON.parse(stdout).byStep.map((row) => [
      row.rate,
      row.rewardOfMatches,
      row.rewardOfOthers,
      row.advantageOfMatches,
    ]);
    expect(figures).toEqual([
      [0, null, 0.5, null],
      [0.25, 1, 0, 0.5],
      [0.75, 2.5 / 3, 0, 0.5 / 3],
    ]);
  });

  test('--grep keeps the advantage against the whole group, and CSV has every dumped field', async () => {
    const { stdout } = await cli('--grep', 'xit(', '-F', '--sort', 'length', '--format', 'csv');
    expect(stdout.replace(/,[0-9a-f]{12},/g, ',ID,').split('\n')).toEqual([
      'step,group,prompt,response,reward,advantage,trainer advantage,prompt id,length,score,gts',
      '3,2,e,so exit(0),1,0.25,,ID,10,1,e!',
      '3,2,e,exit(0),0.5,-0.25,,ID,7,0.5,e!',
      '3,1,b,Exit(1),1,0.5,,ID,7,1,b!',
      '',
    ]);
  });

  test('--prompt follows the id that a table gives over the steps that have it', async () => {
    const [, id] = /^b +\[(\w+)\]$/m.exec((await cli()).stdout);
    const { history } = JSON.parse((await cli('--prompt', id, '--format', 'json')).stdout);
    const texts = history.map(({ step, groups }) => [
      step,
      ...groups.flatMap(({ responses }) => responses.map(({ text }) => text)),
    ]);
    expect(texts).toEqual([
      [1, 'yy', 'z'],
      [3, 'Exit(1)', 'x'],
    ]);
  });

  test.each([
    [['--sort', 'gts'], 'Choose one of reward, length, score'],
    [['--prompt', 'absent'], 'no prompt in rollouts has'],
  ])('%j is refused', async (flags, message) => {
    expect(await cli(...flags)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  });

  test('a Parquet file that is half written leaves a gap in the table, with a warning', async () => {
    const [folder, bytes] = [
      scratchFolder(),
      readFileSync(join(FIXTURES, 'paged-rollouts/completions/completions_00001.parquet')),
    ];
    write(join(folder, 'completions/completions_00001.parquet'), bytes);
    write(join(folder, 'completions/completions_00002.parquet'), bytes.subarray(0, 900));
    const { stdout, stderr } = await runCli(['rollouts', folder, '--grep', 'answer 1', '--by-step']);
    expect(stdout).toMatch(/\n +1 +400 .* 111 +27\.8% .*\n +\*2( +–)+\n/);
    expect(stderr).toMatch(/warning: Step 2: .*cannot be read as Parquet/);
  });
});
