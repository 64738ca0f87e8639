import fc from 'fast-check';
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { plainText } from '../../../src/base/plainText';
import { fitColumns } from '../../../src/cli/output/columns';
import { linePrinter } from '../../../src/cli/output/metrics';
import { orderColumns } from '../../../src/metrics/table/groups';
import { events } from '../../support/events';
import { ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { jsonLines, readRun } from '../../support/logs';

const KEYS = ['reward', 'rewards/format/mean', 'rewards/answer/mean', 'kl', 'loss', 'eval_reward', 'step_time'];
const ROWS = [1, 2].map((step) => ({ step, ...Object.fromEntries(KEYS.map((key, index) => [key, step + index])) }));
const logOf = (content, name = 'metrics.jsonl') => write(join(scratchFolder(), name), content);
const LOG = jsonLines(...ROWS);
const cli = (COLUMNS, ...args) => runCli(args, { env: { COLUMNS } });
const headerOf = ({ stdout }) => stdout.split('\n')[0].trim().split(/ +/);

test('the table keeps the most important columns that fit, and names the rest; piped, it keeps all', async () => {
  const narrow = await cli('60', 'metrics', logOf(LOG));
  expect(headerOf(narrow)).toEqual(['step', 'reward', 'kl', 'loss', 'eval_reward']);
  expect(narrow.stderr).toContain('2 columns hidden to fit the terminal: rewards/format/mean, rewards/answer/mean.');
  const piped = await cli('', 'metrics', logOf(LOG));
  expect(headerOf(piped)).toHaveLength(7);
  expect(piped.stderr).not.toContain('hidden to fit');
});

test('any columns fit any terminal, and the reward stays', () => {
  const names = fc.uniqueArray(fc.stringMatching(/^x[a-c/]{0,70}$/, { size: 'max' }), { maxLength: 20 });
  const property = fc.property(names, fc.integer({ min: 21, max: 200 }), (keys, width) => {
    const shown = fitColumns(orderColumns([...keys, 'critic/score/mean']), width);
    expect(shown[0].key).toBe('critic/score/mean');
    expect(linePrinter(shown, 'table', false, width).header[0].length).toBeLessThanOrEqual(width);
  });
  fc.assert(property, { seed: 19 });
});

test('--columns picks by key, glob or meaning, in its order and in every format', async () => {
  const args = ['metrics', logOf(LOG), '--columns', 'step_time,rewards/*', '--columns', 'eval_score'];
  const wanted = ['step_time', 'rewards/format/mean', 'rewards/answer/mean', 'eval_reward'];
  expect(headerOf(await cli('30', ...args))).toEqual(['step', ...wanted]);
  expect(headerOf(await cli('30', ...args, '--format', 'csv'))).toEqual([`step,${wanted}`]);
  const { rows } = JSON.parse((await cli('30', ...args, '--format', 'json')).stdout);
  expect(Object.keys(rows[0].values)).toEqual(wanted);
  expect(await cli('', ...args, '--columns', 'rewrad')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('no column matches "rewrad"'),
  });
});

test("a comparison fits too, keeps a metric's runs together, and takes --columns", async () => {
  const folder = scratchFolder();
  const runs = ['a', 'b', 'c'].map((name) => write(join(folder, name, 'metrics.jsonl'), LOG));
  const { stdout, stderr } = await cli('70', 'compare', ...runs);
  expect(headerOf({ stdout })).toEqual(['reward', 'reward', 'reward']);
  expect(stdout.split('\n').filter((line) => line.length > 70)).toEqual([]);
  expect(stderr).toContain('hidden to fit the terminal');
  const picked = await cli('', 'compare', ...runs, '--columns', 'kl', '--format', 'csv');
  expect(picked.stdout.split('\n')[1]).toBe('1,4,4,4');
});

test('--follow keeps its column order, and prints a step again when its value changes', async () => {
  const file = logOf(jsonLines({ step: 1, loss: 1 }));
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), 'metrics', file, '--follow', '--format', 'csv']);
  onTestFinished(() => void child.kill());
  let [printed, wanted] = ['', ''];
  child.stdout.on('data', (piece) => (printed += piece));
  for (const [rows, added] of [
    [[], 'step,loss\n1,1\n'],
    [[{ step: 2, loss: 2, reward: 5 }], 'step,loss,reward\n2,2,5\n'],
    [[{ step: 2, loss: 2, reward: 6 }], '2,2,6\n'],
  ]) {
    appendFileSync(file, jsonLines(...rows));
    await expect.poll(() => printed, { timeout: 30_000 }).toBe((wanted += added));
  }
});

const [STEP, REWARD] = ['\x1b[1mstep\x1b[0m', '\x1b]0;title\x07\x1b[31mreward\x9b0m'];

test.each([
  ['metrics.jsonl', jsonLines({ [STEP]: 1, [REWARD]: 2 }, { [STEP]: 2, reward: 3 })],
  ['metrics.csv', `${STEP},${REWARD}\n1,2\n2,3\n`],
  ['events.out.tfevents.1', events({ step: 1, [REWARD]: 2 }, { step: 2, [REWARD]: 3 })],
])('escape codes in the names of %s get no further than the reader', async (name, content) => {
  const { table } = (await readRun(logOf(content, name))).snapshot;
  expect(table.columns).toEqual([{ key: 'reward', group: 'reward' }]);
  expect([...table.points('reward').values]).toEqual([2, 3]);
});

test.each(['table', 'csv', 'markdown'])("a comparison's %s has no escape code from a run's name", async (format) => {
  const folder = scratchFolder();
  const runs = ['\x1b[31mred', 'plain'].map((name) => join(write(join(folder, name, 'metrics.jsonl'), LOG), '..'));
  const { stdout } = await cli('', 'compare', ...runs, '--format', format);
  expect(stdout).toMatch(/\bred\b/);
  expect(stdout).not.toContain('31m');
});

test("a listing and a comparison's settings have no escape code from a name", async () => {
  const folder = scratchFolder();
  for (const [index, name] of ['\x1b[31mred', 'plain'].entries()) {
    write(join(folder, name, 'metrics.jsonl'), LOG);
    write(join(folder, name, 'args.json'), { learning_rate: 1, '\x1b[31mbeta': index });
  }
  const { runs } = JSON.parse((await cli('', 'ls', folder, '--format', 'json')).stdout);
  expect(runs.map(({ name }) => name).sort()).toEqual(['plain', 'red']);
  const { config } = JSON.parse((await cli('', 'compare', folder, '--format', 'json')).stdout);
  expect(config.rows.map(({ key }) => key)).toEqual(['beta']);
});

test('a cleaned name has no control character', () => {
  const text = fc.string({ unit: fc.constantFrom(...'\x1b\x9b\x9d\x07\n\0[];31ma\\') });
  fc.assert(
    fc.property(text, (name) => void expect(plainText(name)).not.toMatch(/\p{Cc}/u)),
    { seed: 19, numRuns: 500 },
  );
});
