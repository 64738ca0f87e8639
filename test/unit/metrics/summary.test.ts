import fc from 'fast-check';
import { expect, test } from 'vitest';
import { columnFormat } from '../../../src/base/columnFormat';
import { range } from '../../../src/base/lists';
import { byRuns, groupCells, summaryCells } from '../../../src/metrics/compare/report';
import { compare, runOf } from '../../support/runData';

const formatted = (values: number[]): string[] => values.map(columnFormat(values));

test.each([
  [
    [5.631e-4, 0.002182],
    ['0.000563', '0.002182'],
  ],
  [
    [0.9313, 12.5, NaN, 0],
    ['0.93', '12.50', 'NaN', '0.00'],
  ],
  [
    [160, 2e9],
    ['160', '2000000000'],
  ],
  [
    [1e-6, 0.5, 0],
    ['1.000e-6', '5.000e-1', '0'],
  ],
  [[0.99996], ['1.000']],
])('the column %j has one format', (values, texts) => expect(formatted(values)).toEqual(texts));

test('a column format keeps two digits of every number', () => {
  const number = fc.tuple(fc.integer({ min: -9999, max: 9999 }), fc.integer({ min: -12, max: 6 }));
  const check = (parts: [number, number][]): void => {
    const values = parts.map(([digits, power]) => digits * 10 ** power);
    formatted(values).forEach((text, at) =>
      expect(Math.abs(Number(text) - values[at])).toBeLessThanOrEqual(0.05 * Math.abs(values[at])),
    );
  };
  fc.assert(fc.property(fc.array(number), check), { seed: 1 });
});

function scoredRun(step: number, level: number) {
  const means = (token: number) => ({
    token,
    sequence: 10 * token,
    intervals: { token: { low: token - 0.01, high: token + 0.02 } },
  });
  const score = { mean: level, interval: { low: 0.1, high: 0.9 } };
  const checkpoints = [{ name: 'last', step, kl: means(level), offTaskKl: means(level / 10), score }];
  const labels = { 'on-task': 'on', 'off-task': 'off' };
  const computed = { setup: 'x', keys: ['x'], name: 'x', hasOnTask: true, notes: [], labels, checkpoints };
  return runOf([{ step: 20, reward: level }], { computedKl: [computed] });
}

test('the summary has exact on-task and off-task KL and the graded score, with their intervals and their step', () => {
  const comparison = compare([scoredRun(20, 0.5), scoredRun(10, 0.25), runOf([{ 'critic/score/mean': 1 }])]);
  const [header, ...rows] = summaryCells(comparison.view());
  const column = (name: string): string[] => rows.map((row) => row[header.indexOf(name)]);
  expect(column('Run')).toEqual(['a (baseline)', 'b', 'c']);
  expect(column('Scored at step')).toEqual(['20', '10', '–']);
  expect(column('Exact on-task KL per token [95% interval]')).toEqual([
    '0.5000 [0.4900, 0.5200]',
    '0.2500 [0.2400, 0.2700] (−0.2500)',
    '–',
  ]);
  expect(column('Exact off-task KL per token [95% interval]')[0]).toBe('0.05000 [0.04000, 0.07000]');
  expect(column('Task score [95% interval]')[1]).toBe('0.2500 [0.1000, 0.9000] (−0.2500)');
  expect(column('Logged as')).toEqual(['reward', 'reward', 'critic/score/mean']);
  expect(comparison.points('gradedScore', 1)).toEqual({ steps: Float64Array.of(10), values: Float64Array.of(0.25) });
});

test('a group has a row, in which rounding noise gets no digits of its own', () => {
  const runs = [0.1 + 0.2, 0.3, undefined].map((reward, seed) =>
    runOf([reward ? { reward } : { loss: 1 }], { config: { seed } }),
  );
  const [header, row] = groupCells(compare(runs, { groupBy: 'seeds' }).view());
  expect([header.slice(0, 4), row.slice(1, 4)]).toEqual([
    ['Group', 'Runs', 'Steps', 'Last reward'],
    ['3', '1 ± 0', '0.3000 ± 0.0000 (n = 2)'],
  ]);
});

test('runs of different trainers are grouped by a shared setting', () => {
  const configs = [
    { learning_rate: '1e-6' },
    { 'actor_rollout_ref.actor.optim.lr': '1e-6' },
    { learning_rate: '2e-6' },
  ];
  const runs = configs.map((config) => runOf([{ reward: 1 }], { config }));
  expect(compare(runs, { groupBy: 'learning_rate' }).groups.map((group) => group.runs)).toEqual([[0, 1], [2]]);
});

test('what holds for several runs is said once', () => {
  const texts = [['x'], ['x', 'y'], ['x'], ['x', 'y'], ['x']];
  expect(byRuns([...'abcde'], texts)).toEqual(['All 5 runs: x', 'b, d: y']);
});

test('the x axes are the step, counters that keep rising, and KL to the reference', () => {
  const log = (rowAt: (step: number) => object) => runOf(range(1, 9).map(rowAt));
  const trl = log((step) => ({ reward: step, reward_std: 1, kl: 1, 'completions/mean_length': 9, num_tokens: step }));
  const verl = log((step) => ({ 'critic/score/mean': 1, 'actor/ppo_kl': 1, 'perf/total_num_tokens': step % 3 }));
  expect(compare([trl, verl]).view().axes).toEqual(['step', 'train:num tokens', 'klPerToken']);
});
