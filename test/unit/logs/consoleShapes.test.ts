import fc from 'fast-check';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { consoleFormat } from '../../../src/logs/console';
import { suggestPattern } from '../../../src/logs/console/unread/suggestion';
import { UnreadLines } from '../../../src/logs/console/unread/unreadLines';
import { History } from '../../../src/logs/history';
import { RunLog } from '../../../src/runs/live/runLog';
import { SHAPES, UNREAD, type Curves } from '../../support/consoleShapes';
import { ROOT, scratchFolder, write } from '../../support/helpers';
import { column, readRun } from '../../support/logs';

const SEEDED = { seed: 7, numRuns: 300 };
const LOGS = Object.values(SHAPES).map(([log]) => log);

/** Reads the log with a pause at each of `cuts`. */
function read(log: string, cuts: number[] = [], patterns: string[] = []) {
  const bytes = Buffer.from(log);
  let history = new History();
  const unread = new UnreadLines();
  const reader = consoleFormat.open(
    { file: 'train.log', bytes, text: log },
    history,
    { patterns },
    {
      unread: (text, line) => unread.add(text, line),
      startOver: () => (history = new History()),
    },
  );
  [0, ...cuts].forEach((start, index) => {
    reader.push(bytes.subarray(start, cuts[index]));
    reader.pause();
  });
  reader.end();
  const curves: Curves = {};
  for (const [key, { steps, values }] of history.current.metrics)
    curves[key] = Object.fromEntries(Array.from(steps, (step, index) => [step, values[index]]));
  return { curves, resumes: history.abandoned.length, unread };
}

describe.each(Object.entries(SHAPES))('%s', (_, [log, expected]) => {
  test('gives its values and no others', () => {
    const { curves, resumes } = read(log);
    expect([curves, resumes]).toEqual([expected, 0]);
  });

  test('gives the same with a pause after every byte, or with CRLF', () => {
    expect(read(log, [...Buffer.from(log).keys()]).curves).toEqual(expected);
    expect(read(log.replaceAll('\n', '\r\n')).curves).toEqual(expected);
  });
});

test('any mixture of shapes gives the same table in pieces as whole', () => {
  const logs = fc.array(fc.constantFrom(...LOGS), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(logs, fc.array(fc.nat(), { maxLength: 12 }), (parts, places) => {
      const log = parts.join('');
      const cuts = places.map((place) => place % Buffer.byteLength(log)).sort((one, other) => one - other);
      expect(read(log, cuts).curves).toEqual(read(log).curves);
    }),
    SEEDED,
  );
});

test("an evaluation's unprefixed keys leave the step's training values alone", () => {
  const log =
    "{'loss': 0.5, 'reward': 1.5, 'step': 3, 'epoch': 1}\n{'eval_loss': 0.25, 'reward': 0.75, 'step': 3, 'epoch': 1}\n";
  const { curves } = read(`{'loss': 1, 'learning_rate': 0.1, 'epoch': 0.5}\n${log}`);
  expect([curves.reward, curves.eval_reward]).toEqual([{ 3: 1.5 }, { 3: 0.75 }]);
});

test("early verl's first validation joins the curve of its rows", () => {
  const log = `"Initial validation metrics: {'test_score/sums': 0.125}"\nstep:2 - val/test_score/sums:0.5\n`;
  expect(read(log).curves).toEqual({ 'val/test_score/sums': { 0: 0.125, 2: 0.5 } });
});

describe('lines that are not read', () => {
  test.each([
    ['error', UNREAD[0], 1],
    ['warning', UNREAD[1], 2],
  ])('are counted and shown in the %s, whose pattern reads them', async (kind, text, line) => {
    const file = write(join(scratchFolder(), 'train.log'), text);
    const { problem, warnings } = (await readRun(file)).snapshot;
    const message = (kind === 'error' ? problem : warnings.join()) ?? '';
    expect(message).toContain(
      `3 lines look like metrics but were not read, such as line ${line}: "We finished step 10`,
    );
    expect(message).toContain('it extracts step = 10, mean_reward = 0.1.');
    const [, pattern, setting] =
      /pattern '([^']+)' \(--pattern\)\. In the setting runlens\.logPatterns, write it as (".+")\. On that line/.exec(
        message,
      ) ?? [];
    expect(JSON.parse(setting)).toBe(pattern);

    const run = new RunLog(file, { patterns: [pattern] });
    await run.poll(true);
    expect(column(run.snapshot.table, 'mean_reward')).toEqual({ 10: 0.1, 20: 0.2, 30: 0.3 });
    expect(run.snapshot.warnings).toEqual([]);
  });

  test('bring no warning if they never change, as in a config', () => {
    expect(read(`step:1 - a/loss:1\n${'entropy: 0.01\n'.repeat(8)}`).unread.warnings).toEqual([]);
  });

  test("bring no warning in TRL's ordinary log", async () => {
    expect((await readRun(join(ROOT, 'media/sample/grpo-beta-0/train.log'))).snapshot.warnings).toEqual([]);
  });

  test('get a pattern that gives the previewed columns, on that line and on its like', () => {
    const names = fc.uniqueArray(fc.constantFrom('loss', 'mean reward', 'actor/kl', 'Acc@1', 'lr', 'val.ppl'), {
      minLength: 1,
    });
    const number = fc.integer({ min: -1e6, max: 1e6 }).map((each) => each / 64);
    const numbers = fc.array(number, { minLength: 12, maxLength: 12 });
    const [separator, gap] = [
      fc.constantFrom(': ', '=', ' ', "': ", ' = ', ': ['),
      fc.constantFrom(', ', ' | ', '% ', '); ', '\t'),
    ];
    fc.assert(
      fc.property(names, numbers, separator, gap, (keys, values, between, after) => {
        const lineAt = (row: number): string =>
          `so? step ${row + 5}${after}${keys.map((key, at) => key + between + values[6 * row + at]).join(after)}`;
        const { pattern = '', preview = new Map() } = suggestPattern(lineAt(0), false) ?? {};
        const [step, ...columns] = preview;
        expect([step, columns.map(([, value]) => value)]).toEqual([['step', 5], values.slice(0, keys.length)]);
        expect(pattern).not.toContain("'");
        expect(read(`${lineAt(0)}\n${lineAt(1)}\n`, [], [pattern]).curves).toEqual(
          Object.fromEntries(columns.map(([name], at) => [name, { 5: values[at], 6: values[6 + at] }])),
        );
      }),
      SEEDED,
    );
  });
});

test.each(['a ', 'a: 1.5 ', '| ', '│ a ', '[1/2]', '1/2 ', '(', 'a_1 ', "{'a': ", '0.5 ', 'Epoch [', '\t'])(
  'lines of %j under a heading give at most one column',
  (unit) => {
    const line = `loss ${unit.repeat(60_000 / unit.length)}!\n`;
    expect(Object.keys(read(`Step 1\n-----\n${line.repeat(5)}`).curves).length).toBeLessThan(2);
  },
);

test('rows that share their epoch and have no other counter are not replaced in silence', async () => {
  const log = [1, 1, 1, 2].map((epoch, index) => `Epoch ${epoch} | loss: ${index}.5\n`).join('');
  const { table, warnings } = (await readRun(write(join(scratchFolder(), 'train.log'), log))).snapshot;
  expect([...table.points('loss').values]).toEqual([2.5, 3.5]);
  expect(warnings).toEqual([expect.stringMatching(/2 .*a later row of the same epoch/)]);
});

test("a file's counter may be named after its method", async () => {
  const rows = [10, 20, 30].map((step) => `{"grpo_step": ${step}, "epoch": 1, "reward": ${step / 100}}\n`);
  const { table } = (await readRun(write(join(scratchFolder(), 'metrics.jsonl'), rows.join('')))).snapshot;
  expect([[...table.steps], table.hasInferredSteps]).toEqual([[10, 20, 30], false]);
});

test("an episode's last loss is never taken for the next episode's", () => {
  const episode = (n) =>
    `Episode: ${n}\nReward: ${n}.5 Steps: 9\n${[1, 2, 3].map((at) => `Loss: ${n}.${at}\n`).join('')}`;
  const { curves } = read([1, 2, 3].map(episode).join(''));
  expect(curves.Reward).toEqual({ 1: 1.5, 2: 2.5, 3: 3.5 });
  const headless = `${[1, 2, 3, 4, 5, 6].map((at) => `Loss: 0.${at}\n`).join('')}${[2, 3].map(episode).join('')}`;
  expect(Object.keys(read(headless).curves.Loss ?? {})).not.toContain('5');
  for (const [step, loss] of Object.entries(curves.Loss ?? {})) expect(Math.floor(loss)).toBe(Number(step));
});

test('launches that ended after one row do not cost a table its counter', async () => {
  const rows = [0, 0, 0, 1, 2, 3].map((episode, index) => `${episode},${index}.5\n`);
  const { table } = (await readRun(write(join(scratchFolder(), 'log.csv'), `Episode,Reward\n${rows.join('')}`)))
    .snapshot;
  expect(column(table, 'Reward')).toEqual({ 0: 2.5, 1: 3.5, 2: 4.5, 3: 5.5 });
});

test('a resume in an earlier epoch keeps the epochs before it', () => {
  const row = (epoch, step, loss) => `epoch ${epoch} step ${step}/2 loss ${loss}\n`;
  const first = [1, 2, 3].flatMap((epoch) => [row(epoch, 1, epoch + 0.5), row(epoch, 2, epoch + 0.25)]);
  const { curves, resumes } = read([...first, row(2, 2, 9.5)].join(''));
  expect([curves.loss, resumes]).toEqual([{ 1: 1.5, 2: 1.25, 3: 2.5, 4: 9.5 }, 1]);
});

test('a launch that starts again from its first round is no further round', () => {
  const rounds = (loss) => [1, 2].map((n) => `Round ${n}\nEpoch 1 loss ${loss}\nEpoch 2 loss ${loss}\n`).join('');
  const { curves, resumes } = read(rounds(1.5) + rounds(2.5));
  expect([curves.loss, resumes]).toEqual([{ 1: 2.5, 2: 2.5, 3: 2.5, 4: 2.5 }, 1]);
});

test('headings show a relaunch even after an evaluation that states its step', () => {
  const launch = (reward) => [1, 2].map((n) => `Step ${n}\nreward: ${reward}\n[eval] step ${n} acc 0.5\n`).join('');
  const { curves, resumes } = read(launch(1.5) + launch(2.5));
  expect([curves.reward, resumes]).toEqual([{ 1: 2.5, 2: 2.5 }, 1]);
});

test('unfamiliar rows that start late in a long log are read, and the first ones are counted', async () => {
  const steps = Array.from({ length: 1106 }, (_, at) => at + 1);
  const log = steps.map((n) => `step ${n} loss 0.5\n${n > 1100 ? `step ${n} coverage=${n}.5\n` : ''}`).join('');
  const { table, warnings } = (await readRun(write(join(scratchFolder(), 'train.log'), log))).snapshot;
  expect(column(table, 'coverage')).toEqual({ 1105: 1105.5, 1106: 1106.5 });
  expect(warnings).toEqual([expect.stringMatching(/skipped 4 × row logged before its line format/)]);
});

describe.each([
  ['train.log', (row) => JSON.stringify(row).replace(/[{}"]/g, '').replaceAll(',', ' | ')],
  ['metrics.jsonl', (row) => JSON.stringify(row)],
])('in %s', (name, print) => {
  const snapshotOf = async (rows) =>
    (await readRun(write(join(scratchFolder(), name), rows.map((row) => `${print(row)}\n`).join('')))).snapshot;

  test('rows that repeat a step with other values are not replaced in silence', async () => {
    const rows = [1, 2, 2, 2, 3, 3].map((step, at) => ({ step, reward: Math.min(at, 4) + 0.5 }));
    const { table, warnings } = await snapshotOf(rows);
    expect(column(table)).toEqual({ 1: 0.5, 2: 3.5, 3: 4.5 });
    expect(warnings).toEqual([expect.stringMatching(/2 × row replaced by a later row of the same step.* line 3/)]);
  });

  test('a step that starts again with each epoch runs on', async () => {
    const rows = [1, 2].flatMap((epoch) => [10, 20].map((step) => ({ epoch, step, reward: epoch + step / 100 })));
    const { table } = await snapshotOf(rows);
    expect([column(table), table.hasInferredSteps]).toEqual([{ 10: 1.1, 20: 1.2, 30: 2.1, 40: 2.2 }, true]);
  });
});

test("a file's step that never moves gives way to a counter that does", async () => {
  const rows = [1, 2, 3, 4].map((episode) => `{"step": 200, "episode": ${episode}, "reward": ${episode}.5}\n`);
  const { table } = (await readRun(write(join(scratchFolder(), 'metrics.jsonl'), rows.join('')))).snapshot;
  expect(column(table)).toEqual({ 1: 1.5, 2: 2.5, 3: 3.5, 4: 4.5 });
});
