import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { csvLine } from '../../../src/base/csv';
import { correlation } from '../../../src/base/statistics';
import { readPair } from '../../../src/datasets/preferences/pairRow';
import { preferenceKindOf } from '../../../src/datasets/preferences/preferences';
import { readSolution } from '../../../src/datasets/preferences/solutionRow';
import { RowProblem } from '../../../src/datasets/rows/cells';
import {
  byBadness,
  marginHistogram,
  pairLoss,
  pairStatistics,
  stepStatistics,
} from '../../../src/results/reward/summary';
import { expectClose, FIXTURES, readJson, scratchFolder, write, writeSet } from '../../support/helpers';
import { REWARDS, scoreRewards, scoresOf, setFile } from '../../support/rewards';

const MODEL = join(REWARDS, 'trl/run/checkpoint-30');
const PRM = join(REWARDS, 'prm/run/checkpoint-40');
const PADDLE_PRM = join(REWARDS, 'paddle/llama-prm');
const SEEDED = { seed: 8, numRuns: 300 };

const rowsOf = (name) =>
  readFileSync(setFile(name), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const expected = (group, checkpoint, set) =>
  readJson(join(REWARDS, group, 'expected.json')).findLast(
    (each) => each.set === set && checkpoint.endsWith(each.checkpoint),
  ).scores;

async function expectScores(checkpoint, file, wanted, options = {}) {
  const got = scoresOf((await scoreRewards(checkpoint, file, options)).set).flat();
  expect(got).toHaveLength(wanted.flat().length);
  wanted.flat().forEach((value, at) => expectClose(got[at], value, 0, 2e-5, `score ${at}`));
}

function asCsv(rows) {
  const cell = (value) => (typeof value === 'string' ? value : JSON.stringify(value));
  const lines = [Object.keys(rows[0]), ...rows.map((row) => Object.values(row).map(cell))].map(csvLine);
  return write(join(scratchFolder(), 'set.csv'), `\ufeff${lines.join('\r\n')}\r\n`);
}

describe("every form of a pair gives the rewards of TRL's tokens", () => {
  const chats = rowsOf('chats').slice(0, 3);
  const asked = ({ prompt }) => prompt[0].content;
  const said = (turns) => turns[0].content;
  const shareGpt = ({ role, content }) => ({ from: role === 'user' ? 'human' : 'gpt', value: content });
  const whole = (row, side) => [...row.prompt, ...row[side]];

  test.each([
    [
      'messages, then strings',
      (row) => ({ prompt: row.prompt, chosen: said(row.chosen), rejected: said(row.rejected) }),
    ],
    ['a string, then messages', (row) => ({ ...row, prompt: asked(row) })],
    [
      "UltraFeedback's, which repeats the prompt",
      (row) => ({
        prompt: asked(row),
        chosen: whole(row, 'chosen'),
        rejected: whole(row, 'rejected'),
        messages: whole(row, 'chosen'),
      }),
    ],
    [
      "LLaMA-Factory's ShareGPT",
      (row) => ({
        conversations: row.prompt.map(shareGpt),
        chosen: shareGpt(row.chosen[0]),
        rejected: shareGpt(row.rejected[0]),
      }),
    ],
    [
      'Alpaca',
      (row) => ({ instruction: asked(row), input: '', chosen: said(row.chosen), rejected: said(row.rejected) }),
    ],
    ["ms-swift's", (row) => ({ messages: whole(row, 'chosen'), rejected_response: said(row.rejected) })],
    ["ms-swift's whole", (row) => ({ messages: whole(row, 'chosen'), rejected_messages: whole(row, 'rejected') })],
    [
      'strings, with --chat always',
      (row) => ({ prompt: asked(row), chosen: said(row.chosen), rejected: said(row.rejected) }),
      { text: { chat: 'always' } },
    ],
    [
      'named columns',
      (row) => ({ q: row.prompt, answers: { good: row.chosen, bad: row.rejected } }),
      { columns: { prompt: 'q', chosen: 'answers.good', rejected: 'answers.bad' } },
    ],
  ])('%s', (_, respell, options = {}) =>
    expectScores(MODEL, writeSet(chats.map(respell)), expected('trl', MODEL, 'chats').slice(0, 3), options),
  );

  test('CSV, a JSON list and gzip', async () => {
    const wanted = expected('trl', MODEL, 'chats');
    await expectScores(MODEL, asCsv(rowsOf('chats')), wanted);
    await expectScores(MODEL, write(join(scratchFolder(), 'set.json'), rowsOf('chats')), wanted);
    await expectScores(
      MODEL,
      write(join(scratchFolder(), 'set.jsonl.gz'), gzipSync(readFileSync(setFile('chats')))),
      wanted,
    );
    await expectScores(MODEL, asCsv(rowsOf('paddle-pairs')), expected('trl', MODEL, 'pairs-implicit'));
  });

  test('Parquet, as datasets writes it', () =>
    expectScores(MODEL, join(REWARDS, 'sets/chats.parquet'), expected('trl', MODEL, 'chats')));

  test("an empty prompt, and PaddleNLP's earlier turns", async () => {
    const rows = rowsOf('pairs-implicit').map((row) => ({ prompt: '', ...row }));
    await expectScores(MODEL, writeSet(rows), expected('trl', MODEL, 'pairs-implicit'));
    const { chosen, rejected } = rowsOf('chats')[3];
    const row = {
      system: 'Be brief.',
      src: ['Hi', '2 + 3?'],
      tgt: ['Hello.'],
      response: [said(chosen), said(rejected)],
      sort: [2, 1],
    };
    await expectScores(MODEL, writeSet([row]), expected('trl', MODEL, 'chats').slice(3));
  });
});

describe('steps', () => {
  test("either trainer's format goes with either trainer's model", async () => {
    const toPaddle = ({ prompt, completions, labels }) => ({
      src: prompt,
      tgt: [],
      responses: completions,
      labels: labels.map((good) => (good ? '+' : '-')),
    });
    const toTrl = ({ src, responses, labels }) => ({
      prompt: src[0],
      completions: responses,
      labels: labels.map((label) => Number(label === '+')),
    });
    for (const [model, group, name, respell] of [
      [PRM, 'prm', 'steps', toPaddle],
      [PADDLE_PRM, 'paddle', 'paddle-steps', toTrl],
    ] as const) {
      const rows = rowsOf(name).slice(0, 6);
      await expectScores(model, asCsv(rows.map(respell)), expected(group, model, name).slice(0, 6));
      const [own, other] = [
        await scoreRewards(model, writeSet(rows)),
        await scoreRewards(model, writeSet(rows.map(respell))),
      ];
      expect(other.set.samples).toEqual(own.set.samples);
    }
  });

  test('steps without labels are scored, and have no accuracy', async () => {
    const { set } = await scoreRewards(PRM, writeSet(rowsOf('steps').map((row) => ({ ...row, labels: undefined }))));
    expectClose(set.samples[0].steps[0].score, expected('prm', PRM, 'steps')[0][0], 0, 2e-5);
    expect(stepStatistics(set)).toMatchObject({ accuracy: null, labelledSteps: 0, wholeAccuracy: null, solutions: 12 });
  });

  test('steps past the maximum length are left out, and the earlier ones keep their scores', async () => {
    const { set, result } = await scoreRewards(PRM, setFile('steps'), { maxLength: 32 });
    const wanted = expected('prm', PRM, 'steps');
    const kept = scoresOf(set);
    kept.forEach((scores, row) => scores.forEach((value, at) => expectClose(value, wanted[row][at], 0, 2e-5)));
    expect(set.samples.map(({ truncated }) => truncated)).toEqual(
      kept.map(({ length }, row) => length < wanted[row].length),
    );
    expect(kept.flat().length).toBeGreaterThan(0);
    expect(result.warnings.join()).toMatch(/truncated at 32 tokens, so their later steps are not scored/);
    await expect(scoreRewards(PRM, setFile('steps'), { maxLength: 3 })).rejects.toThrow('no step ends within 3 tokens');
  });
});

test('a prompt in a column of an unknown name is not passed over in silence', async () => {
  const warningsOf = async (file) => (await scoreRewards(MODEL, file, { asTrained: true })).result.warnings;
  const rows = rowsOf('pairs').map(({ prompt, ...rest }) => ({ asked: prompt, ...rest }));
  expect(await warningsOf(writeSet(rows))).toEqual([expect.stringContaining('--prompt-column')]);
  expect(await warningsOf(setFile('pairs-implicit'))).toEqual([]);
});

test('reasoning that the chat template does not print gets a warning', async () => {
  const side = (content) => [{ role: 'assistant', content, reasoning_content: 'why' }];
  const rows = [{ prompt: [{ role: 'user', content: 'a' }], chosen: side('b'), rejected: side('c') }];
  const { result } = await scoreRewards(MODEL, writeSet(rows), { asTrained: true });
  expect(result.warnings).toContainEqual(expect.stringMatching(/Some pairs have reasoning that the chat template/));
});

test('a tie counts as wrong, also where cutting made it', async () => {
  const rows = [
    { chosen: 'The same.', rejected: 'The same.' },
    { prompt: 'long '.repeat(9), chosen: 'a', rejected: 'b' },
  ];
  const { set, result } = await scoreRewards(MODEL, writeSet(rows), { maxLength: 16 });
  expect(pairStatistics(set)).toMatchObject({ accuracy: 0, ties: 2, loss: Math.LN2 });
  expect(result.warnings.join('\n')).toMatch(/1 of 2 samples truncated at 16 tokens.*line 2[^]*2 of 2 samples tied/);
});

test('a large set is subsampled, and only its worst pairs keep their text', async () => {
  const rows = Array.from({ length: 300 }, (_, at) => ({ prompt: `${at % 7}?`, chosen: ` ${at}`, rejected: ' no' }));
  const { set } = await scoreRewards(MODEL, writeSet(rows), { text: { maxRows: 130 } });
  expect(set.subsample).toEqual({ kept: 130, of: 300, seed: 0 });
  expect(byBadness(set).map(({ texts }) => Boolean(texts))).toEqual(Array.from({ length: 130 }, (_, at) => at < 100));
  const [{ line, texts }] = byBadness(set);
  expect(texts).toEqual({ shared: rows[line - 1].prompt, chosen: ` ${line - 1}`, rejected: ' no' });
  expect(new Set(set.samples.map(({ prompt }) => prompt)).size).toBe(7);
});

describe('bad rows are named', () => {
  const turn = [{ role: 'assistant', content: 'a' }];
  test.each([
    [MODEL, { prompt: 'p', chosen: 'a' }, 'has no value for "rejected"'],
    [MODEL, { prompt: 'p', response: 'a' }, 'has no value for "chosen"'],
    [MODEL, { prompt: 'p', chosen: 1, rejected: 0 }, '"chosen" is not a string'],
    [MODEL, { prompt: 'p', chosen: 'a', rejected: turn }, 'are not both strings'],
    [MODEL, { chosen: [], rejected: turn }, '"chosen" has no message'],
    [MODEL, { chosen_ids: [], rejected_ids: [4] }, 'one text of this pair is empty'],
    [MODEL, { chosen_ids: [400], rejected_ids: [4] }, 'token id 400 is outside'],
    [MODEL, { chosen: 'a', rejected: 'b', images: ['a.png'] }, 'only text'],
    [MODEL, { src: 'p', tgt: [], response: ['a', 'b'], sort: [1, 1] }, 'two different numbers'],
    [PRM, { prompt: 'p', completions: ['a', 'b'], labels: [true] }, '2 steps and 1 labels'],
    [PRM, { prompt: 'p', completions: ['a'], labels: [0.5] }, 'the label 0.5'],
    [PRM, { prompt: 'p', completions: [], labels: [] }, 'no steps'],
    [PADDLE_PRM, { src: 'p', responses: ['a'], labels: ['good'] }, '"good" is not one of + -'],
    [PADDLE_PRM, { src: 'p', responses: ['a ки'], labels: ['+'] }, 'appears 2 times'],
  ])('%#: %s', async (model, row, message) => {
    const file = writeSet([row]);
    const error = await scoreRewards(model, file).catch((thrown) => thrown);
    expect([error.name, error.message]).toEqual(['InputError', expect.stringContaining(`${file}:1: `)]);
    expect(error.message).toContain(message);
  });

  test('any row is read or refused, never a crash', () => {
    const names = [
      'prompt',
      'chosen',
      'rejected',
      'messages',
      'chosen_ids',
      'rejected_ids',
      'src',
      'tgt',
      'response',
      'sort',
      'completions',
      'labels',
      'history',
      'tools',
    ];
    const cell = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.string(),
      fc.array(fc.string(), { maxLength: 2 }),
      fc.constant(turn),
    );
    const anyRow = fc.record(Object.fromEntries(names.map((name) => [name, cell])), { requiredKeys: [] });
    const outcomes = fc.property(anyRow, (row) => {
      for (const read of [() => readPair(row, {}), () => readSolution(row, undefined)]) {
        try {
          read();
        } catch (error) {
          expect(error).toBeInstanceOf(RowProblem);
        }
      }
    });
    fc.assert(outcomes, { ...SEEDED, numRuns: 2000 });
  });
});

test('a first row tells what a file holds', async () => {
  const files = [
    ...['chats', 'paddle-pairs', 'steps', 'paddle-steps'].map(setFile),
    join(FIXTURES, 'models/samples.jsonl'),
  ];
  expect(await Promise.all(files.map(preferenceKindOf))).toEqual(['pairs', 'pairs', 'steps', 'steps', undefined]);
});

describe('statistics', () => {
  const pair = (chosen, rejected, chosenTokens, rejectedTokens) => ({
    chosen,
    rejected,
    chosenTokens,
    rejectedTokens,
    prompt: chosen,
  });

  test("of pairs are NumPy's", () => {
    const { accuracy, loss, meanMargin, length } = pairStatistics({
      samples: [pair(2, 1, 9, 4), pair(-1, 2, 3, 8), pair(0.5, 0.5, 5, 2), pair(3, -2, 6, 6)],
    });
    expect([accuracy, meanMargin, length.longerWins, length.longerIsChosen]).toEqual([0.5, 0.75, 2 / 3, 2 / 3]);
    // np.logaddexp(0, -margins).mean(), and np.corrcoef.
    expectClose(loss, 1.015427892035257, 1e-12);
    expectClose(length.correlation, 0.44505013815787564, 1e-12);
    expectClose(length.marginCorrelation, 0.4117274023902295, 1e-12);
  });

  test("with every pair right, the interval is Clopper and Pearson's", () => {
    const { interval } = pairStatistics({ samples: Array.from({ length: 10 }, (_, at) => pair(at + 1, 0, 1, 1)) });
    expectClose(interval.low, 0.6915, 1e-4);
  });

  test('of steps count each step once', () => {
    const step = (score, label) => ({ score, label, right: score > 0.5 === label });
    const samples = [
      { prompt: 0, steps: [step(0.9, true), step(0.8, false), step(0.1, false)] },
      { prompt: 1, steps: [step(1, true)] },
    ];
    const statistics = stepStatistics({ samples });
    expect(statistics).toMatchObject({ accuracy: 0.75, goodAccuracy: 1, badAccuracy: 0.5, wholeAccuracy: 0.5 });
    expect(statistics.scoreHistograms.bad.map(({ count }) => count)).toEqual([1, 0, 0, 0, 0, 0, 0, 1, 0, 0]);
  });

  test('the loss holds far from zero, and a constant has no correlation', () => {
    expect([pairLoss(-1000), pairLoss(1000), pairLoss(40)]).toEqual([1000, 0, Math.exp(-40)]);
    expect(correlation([0.1, 0.1, 0.1], [1, 2, 3])).toBeNull();
  });

  test('the histogram holds every margin, and its wrong side holds exactly the wrong ones', () => {
    const margins = fc.array(
      fc.oneof(fc.float({ noNaN: true, noDefaultInfinity: true }), fc.integer({ min: -3, max: 3 })),
      { minLength: 1 },
    );
    const holds = fc.property(margins, (values) => {
      const bins = marginHistogram(values);
      const count = (some) => some.reduce((total, bin) => total + bin.count, 0);
      expect(count(bins)).toBe(values.length);
      expect(count(bins.filter(({ to }) => to <= 0))).toBe(values.filter((value) => value <= 0).length);
      expect(bins.length).toBeLessThanOrEqual(26);
    });
    fc.assert(holds, SEEDED);
  });
});
