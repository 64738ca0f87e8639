import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { seededRandom } from '../../../src/base/random';
import { colourSlots } from '../../../src/extension/panels/runColours';
import { markdownOf } from '../../../src/metrics/compare/markdown';
import { bestLine } from '../../../src/metrics/compare/tradeOffText';
import { labelsOf, shortNames } from '../../../src/metrics/compare/runNames';
import { tradeOffOf } from '../../../src/metrics/compare/tradeOff';
import { bucketsOf, divide, smooth } from '../../../src/metrics/series/buckets';
import { rowsOf } from '../../../src/metrics/table/export';
import { decodeInView, encodeForView } from '../../../src/protocol/page';
import { compare, runOf } from '../../support/runData';

const rows = (count, rowAt) => Array.from({ length: count }, (_, index) => rowAt(index + 1));
const chartOf = (comparison, request) =>
  comparison.charts.chart({
    metric: 'reward',
    x: 'step',
    smoothing: 0,
    hidden: [],
    range: null,
    buckets: 100,
    ...request,
  });
const pairs = ({ x, y }) => Array.from(x, (place, index) => [place, y[index]]);
const TRL = { reward: 1, reward_std: 1, kl: 0.1, 'completions/mean_length': 10 };

describe('lining up', () => {
  const keysOf = (...runs) => compare(runs.map((row) => runOf([row]))).metrics.map(({ keys }) => keys);

  test('matches trainers by meaning, in the usual order', () => {
    const verl = {
      'val-core/x/acc/mean@1': 1,
      'actor/lr': 1,
      'response_length/mean': 1,
      'actor/kl_loss': 1,
      'critic/score/mean': 1,
    };
    expect(keysOf({ eval_reward: 1, learning_rate: 1, ...TRL }, verl)).toEqual([
      ['reward', 'critic/score/mean'],
      ['reward_std', null],
      ['kl', 'actor/kl_loss'],
      ['completions/mean_length', 'response_length/mean'],
      ['learning_rate', 'actor/lr'],
      ['eval_reward', 'val-core/x/acc/mean@1'],
    ]);
  });

  test('never puts different kinds of KL together', () => {
    const kinds = [TRL, { 'objective/kl': 1 }, { 'actor/ppo_kl': 1 }, { 'Mismatch KL': 1 }, { kl: 1 }];
    const lines = compare(kinds.map((row) => runOf([row]))).metrics.filter(({ group }) => group === 'kl');
    expect(lines.map(({ keys }) => keys.filter(Boolean).length)).toEqual([1, 1, 1, 1, 1]);
    expect(keysOf({ 'actor/ppo_kl': 1 }, { 'train/approx_kl': 1 })).toEqual([['actor/ppo_kl', 'train/approx_kl']]);
  });

  test("keeps a preference run's accuracy off the reward, and a penalised reward off the score", () => {
    expect(keysOf({ reward: 1 }, { 'rewards/accuracies': 1 })).toHaveLength(2);
    expect(keysOf({ reward: 1 }, { 'critic/rewards/mean': 1, 'critic/score/mean': 1 })[0]).toEqual([
      'reward',
      'critic/score/mean',
    ]);
  });

  test('compares runs on an eval set that they share', () => {
    const [math, code] = ['val-core/math/acc/mean@1', 'val-core/code/acc/mean@1'];
    expect(keysOf({ [math]: 1, [code]: 1 }, { [code]: 1 })).toContainEqual([code, code]);
  });

  test('loses no key and no value, and invents none', () => {
    const keys = [
      ...Object.keys(TRL),
      'loss',
      'train/loss',
      'train_loss',
      'critic/score/mean',
      'objective/kl',
      'eval/x',
      'eval_x',
    ];
    const run = fc.array(fc.dictionary(fc.constantFrom(...keys), fc.integer()), { maxLength: 6 });
    const check = (logs) => {
      const { table } = compare(logs.map((log) => runOf(log))).windows;
      const shown = [...rowsOf(table, table.columns)].flatMap(({ step, values }) =>
        table.columns.flatMap(({ compared }, at) =>
          values[at] === undefined ? [] : `${compared.run} ${step} ${compared.key} ${values[at]}`,
        ),
      );
      const logged = logs.flatMap((log, index) =>
        log.flatMap((row, at) => Object.entries(row).map(([key, value]) => `${index} ${at + 1} ${key} ${value}`)),
      );
      expect(shown.sort()).toEqual(logged.sort());
    };
    fc.assert(fc.property(fc.array(run, { minLength: 1, maxLength: 4 }), check), { seed: 1 });
  });

  test('names runs by as much of their path as tells them apart', () => {
    expect(labelsOf(['qwen-7b-grpo-math-seed1', 'qwen-7b-grpo-math-seed12', 'sft'])).toEqual([
      '…seed1',
      '…seed12',
      'sft',
    ]);
    expect(shortNames(['/x/a/train.log', '/x/b/train.log', '/x/c', '/c'])).toEqual([
      'a/train.log',
      'b/train.log',
      'x/c',
      '/c',
    ]);
  });
});

describe('reward − β·KL', () => {
  function objective(row, options = {}, config = {}) {
    const comparison = compare([runOf([row].flat(), { config })], options);
    return comparison.points('objective', 0).values.at(-1) ?? comparison.view().runs[0].objective;
  }

  test('is 2.40725… for rewards [3, 1] under [.8, .2] against [.5, .5] at β = 1', () => {
    const row = {
      'objective/scores': 0.8 * 3 + 0.2 * 1,
      'objective/kl': 0.8 * Math.log(0.8 / 0.5) + 0.2 * Math.log(0.2 / 0.5),
    };
    expect(objective(row, {}, { kl_coef: 1 })).toBeCloseTo(Number('2.4072552429782426'), 14);
  });

  test('is 0.93459… for reward 1 at KL 0.13081… and β = 0.5, once the unit of a bare kl is given', () => {
    const row = { reward: 1, kl: 0.13081203594113697 };
    expect(objective(row, { beta: 0.5 })).toMatch(/^None: its trainer was not recognised/);
    expect(objective(row, { beta: 0.5, bareKl: 'sequence' })).toBeCloseTo(Number('0.9345939820294315'), 15);
  });

  test('matches units, or refuses', () => {
    expect(objective(TRL, {}, { beta: 0.5 })).toBeCloseTo(1 - 0.5 * 0.1 * 10, 14);
    expect(objective(TRL, { per: 'token' }, { beta: 0.5 })).toBeCloseTo(1 / 10 - 0.5 * 0.1, 14);
    expect(objective({ reward: 1, 'actor/kl_loss': 0.1 }, { beta: 1 })).toMatch(/no response length/);
    expect(objective({ reward: 1, 'actor/ppo_kl': 0.1, response_length: 9 }, { beta: 1 })).toMatch(
      /did not log a KL to the reference/,
    );
    expect(objective(TRL, {}, { beta: 0.5, kl_in_reward: true })).toBeCloseTo(1 - 0.5 * 0.1, 14);
    expect(objective(TRL)).toMatch(/β was not found/);
  });

  test("takes verl's penalty from its two rewards, and its β only from a penalty that is on", () => {
    const row = {
      'critic/score/mean': 1,
      'critic/rewards/mean': 0.6,
      'actor/reward_kl_penalty': 0.3,
      'actor/reward_kl_penalty_coeff': 0.02,
      'response_length/mean': 99,
    };
    expect(objective(row)).toBe(0.6);
    expect(objective(row, { beta: 0.01 })).toBeCloseTo(0.8, 14);
    const config = {
      'algorithm.use_kl_in_reward': false,
      'algorithm.kl_ctrl.kl_coef': 0.5,
      'actor_rollout_ref.actor.use_kl_loss': true,
      'actor_rollout_ref.actor.kl_loss_coef': 0.01,
    };
    expect(
      objective(
        { 'critic/score/mean': 1, 'critic/rewards/mean': 1, 'actor/kl_loss': 2, 'response_length/mean': 10 },
        {},
        config,
      ),
    ).toBeCloseTo(0.8, 14);
  });

  test('takes β from the config where the log has rounded it, and from the log where they disagree', () => {
    const row = { 'critic/score/mean': 1, 'actor/kl_loss': 2, 'actor/kl_coef': 0.001, 'response_length/mean': 10 };
    const config = (beta) => ({
      'actor_rollout_ref.actor.use_kl_loss': true,
      'actor_rollout_ref.actor.kl_loss_coef': beta,
    });
    expect(objective(row, {}, config(0.0014))).toBeCloseTo(1 - 0.0014 * 2 * 10, 14);
    expect(objective(row, {}, config(0.01))).toBeCloseTo(1 - 0.001 * 2 * 10, 14);
  });

  test('does not take a reward of NaN for a penalty on the reward', () => {
    const steps = [NaN, 1].map((score) => ({
      'critic/score/mean': score,
      'critic/rewards/mean': score,
      'actor/kl_loss': 2,
      'actor/kl_coef': 0.01,
      'response_length/mean': 10,
    }));
    expect(objective(steps)).toBeCloseTo(1 - 0.01 * 2 * 10, 14);
    expect(tradeOffOf(compare([runOf(steps)])).runs[0].reward).toMatchObject([{ step: 2, kl: 2 * 10 }]);
  });

  test('does not charge a penalised reward twice', () => {
    const row = { 'objective/rlhf_reward': 1.5, 'objective/kl': 10 };
    expect(objective(row, {}, { kl_coef: 0.05 })).toBe(1.5);
    expect(objective(row, { beta: 0.05 }, { kl_coef: 0.05 })).toBe(1.5);
    expect(objective(row, { beta: 0 }, { kl_coef: 0.05 })).toBe(2);
    expect(objective(row, { beta: 0.1 })).toMatch(/already includes a penalty whose β is not known/);
  });
});

describe('charts', () => {
  test('smoothing is the weighted mean of the finite values so far', () => {
    const check = (values, keep) => {
      const smoothed = smooth(Float64Array.from(values), keep);
      values.forEach((value, index) => {
        const past = values
          .slice(0, index + 1)
          .filter(Number.isFinite)
          .reverse();
        const total = (term) => past.reduce((sum, each, age) => sum + keep ** age * term(each), 0);
        if (Number.isFinite(value)) expect(smoothed[index]).toBeCloseTo(total((each) => each) / total(() => 1), 9);
        else expect(smoothed[index]).toBe(value);
      });
    };
    const values = fc.array(fc.oneof(fc.integer({ min: -99, max: 99 }), fc.constantFrom(NaN, Infinity)), {
      maxLength: 150,
      size: 'max',
    });
    fc.assert(fc.property(values, fc.constantFrom(0, 0.3, 0.6, 0.999), check), { seed: 1, numRuns: 40 });
  });

  test('any buckets hold the extremes and the mean of the smoothed values', () => {
    const check = (seed, keep, leastSize, start, span) => {
      const random = seededRandom(seed);
      const values = Float64Array.from({ length: 3000 }, (_, at) =>
        random() < 0.002 || (at > 700 && at < 1100) ? NaN : random(),
      );
      const division = divide(start, Math.min(3000, start + span), 3000, leastSize);
      const { from, until, size } = division;
      const { low, high, mean } = bucketsOf(values, { keep, withExtremes: true }, division);
      const leapt = bucketsOf(values, { keep, withExtremes: false }, division).mean;
      const smoothed = smooth(values, keep);
      expect(mean).toHaveLength(Math.ceil((until - from) / size));
      mean.forEach((_, at) => {
        const part = smoothed.slice(from + at * size, from + (at + 1) * size).filter(Number.isFinite);
        const wanted = [
          Math.min(...part),
          Math.max(...part),
          part.reduce((sum, value) => sum + value, 0) / part.length,
        ];
        wanted.push(wanted[2]);
        expect([low[at], high[at], mean[at], leapt[at]]).toEqual(
          wanted.map((value) => (part.length > 0 ? expect.closeTo(value, 10) : NaN)),
        );
      });
    };
    const [keep, size] = [fc.constantFrom(0, 0.6, 0.95, 0.999), fc.constantFrom(1, 7, 128, 200, 300)];
    fc.assert(fc.property(fc.nat(), keep, size, fc.nat(2999), fc.integer({ min: 1, max: 900 }), check), { seed: 1 });
  });

  const long = compare([
    runOf(
      rows(20_000, (step) => ({ reward: step === 7001 ? 1000 : step === 9000 ? NaN : step % 2 })),
      { resumes: [500], checkpoints: [{ step: 100 }] },
    ),
  ]);

  test('thinning comes after smoothing and keeps a spike, and NaN, resumes and checkpoints are marked', () => {
    const [{ line, extremes, marks }] = chartOf(long, { smoothing: 0.9 }).traces;
    const [raw, smoothed] = extremes.map(({ high }) => Math.max(...high));
    expect([line.x.length <= 100, raw]).toEqual([true, 1000]);
    // Before the spike, the average of 0, 1, 0, 1… stands at 0.9 / 1.9.
    expect(smoothed).toBe(Math.fround((0.9 * 0.9) / 1.9 + 100));
    expect(marks).toEqual(
      expect.arrayContaining([
        { kind: 'not-finite', x: 9000 },
        { kind: 'resume', x: 500 },
        { kind: 'checkpoint', x: 100 },
      ]),
    );
  });

  test.each([
    [1e300, 0],
    [1e6 + 1e-3, 1e6],
    [1e-60, 1e-70],
  ])('a spike to %d above %d survives the trip to the page', (spike, level) => {
    const comparison = compare([runOf(rows(1000, (step) => ({ reward: step === 500 ? spike : level })))]);
    expect(Math.max(...chartOf(comparison).traces[0].extremes[0].high)).toBe(spike);
  });

  test('zooming shows every point and changes no value', () => {
    const [{ line }] = chartOf(long, { smoothing: 0.9, range: [7002, 7010] }).traces;
    expect([...line.x]).toEqual(rows(11, (index) => 7000 + index));
    expect(line.y[1]).toBeCloseTo(0.9 * ((0.9 * 0.9) / 1.9 + 100), 9);
    const readout = long.charts.readout({ metric: 'reward', x: 'step', smoothing: 0.9, hidden: [], at: 7002.3 });
    expect(readout).toMatchObject([{ step: 7002, value: 0, smoothed: line.y[1] }]);
  });

  test('a metric is the x axis only at steps that log both', () => {
    const comparison = compare([
      runOf([{ reward: 1, entropy: 3 }, { reward: 2 }, { reward: 3, entropy: 1 }]),
      runOf([{ reward: 1 }]),
    ]);
    const { traces, withoutX, extent } = chartOf(comparison, { x: 'entropy' });
    expect([pairs(traces[0].line), traces[0].scattered, withoutX, extent]).toEqual([
      [
        [3, 1],
        [1, 3],
      ],
      true,
      ['/runs/b'],
      [1, 3],
    ]);
  });

  test('too many dots become the mean and the extremes of each stretch of x', () => {
    const comparison = compare([runOf(rows(1000, (step) => ({ entropy: step % 2, reward: step })))]);
    const [{ line, extremes }] = chartOf(comparison, { x: 'entropy' }).traces;
    expect([pairs(line), [...extremes[0].low], [...extremes[0].high]]).toEqual([
      [
        [0, 501],
        [1, 500],
      ],
      [2, 1],
      [1000, 999],
    ]);
  });

  test('curves cross to the page whole, with their NaN', () => {
    const message = { type: 'answer', id: 1, value: chartOf(long, { smoothing: 0.5 }) };
    expect(decodeInView(structuredClone(encodeForView(message)))).toEqual(message);
  });
});

describe('groups', () => {
  const seeded = (seed, lr, rewards) =>
    runOf(
      rewards.map((reward) => ({ reward })),
      { config: { seed, lr, output_dir: `out${seed}${lr}` } },
    );
  const runs = [seeded(1, 0.1, [1, 2, 9]), seeded(1, 0.2, [5]), seeded(2, 0.1, [3, 6])];

  test('are made over seeds, or by a setting', () => {
    const groups = (groupBy) => compare(runs, { groupBy }).groups.map(({ label, runs }) => [label, runs]);
    expect(groups('seeds')).toEqual([
      ['lr = 0.1', [0, 2]],
      ['lr = 0.2', [1]],
    ]);
    expect(groups('seed')).toEqual([
      ['seed = 1', [0, 1]],
      ['seed = 2', [2]],
    ]);
  });

  test.each([
    ['data_dir', 2],
    ['model.pretrained_dir', 2],
    ['save_model_dir', 1],
    ['trainer.rollout_data_dir', 1],
    ['trainer.validation_data_dir', 1],
    ['trainer.default_local_dir', 1],
  ])('over seeds, runs that differ in %s make %i', (key, count) => {
    const pair = ['a', 'b'].map((folder) => runOf([{ reward: 1 }], { config: { [key]: folder } }));
    expect(compare(pair, { groupBy: 'seeds' }).groups).toHaveLength(count);
  });

  test('have the mean and sample deviation of the runs that cover each step', () => {
    const [{ line, spread, n }] = chartOf(compare(runs, { groupBy: 'lr' })).traces;
    expect([[...line.y], [...spread], n]).toEqual([
      [2, 4, 9],
      [Math.SQRT2, Math.sqrt(8), NaN],
      [1, 2],
    ]);
  });
});

describe('reward against KL', () => {
  const checkpoints = [1, 2, 3].map((step) => ({ step, name: `checkpoint-${step}` }));
  const computed = (setup, ...kls) => ({
    ...{ setup, keys: [setup], name: setup, hasOnTask: true, notes: [] },
    labels: { 'on-task': setup },
    checkpoints: kls.map((kl, at) => ({
      ...checkpoints[at],
      kl: { sequence: kl, token: kl / 10 },
      offTaskKl: { sequence: NaN, token: NaN },
    })),
  });
  const run = (scores, options) =>
    runOf(
      scores.map((score, at) => ({ ...TRL, kl: 0.1 * (at + 1), eval_reward: score })),
      { checkpoints, ...options },
    );
  const best = (runs, options) => {
    const found = tradeOffOf(compare(runs, options)).best;
    return found && [found.run, found.step, found.kl];
  };

  test('the best checkpoint within a budget goes by eval score, and by exact KL where there is one', () => {
    const runs = [run([1, 5, 9], { computedKl: [computed('x', 4, 5, 6)] }), run([2, 3, 8])];
    expect(best(runs, { klBudget: 5 })).toEqual([1, 3, expect.closeTo(3)]);
    expect(best(runs, { klBudget: 5, klSource: 'computed' })).toEqual([0, 2, 5]);
    // Step 2 logged 0.2, on the batch that checkpoint 1 wrote.
    expect(best(runs, { klBudget: 0.25, per: 'token', klSource: 'logged' })).toEqual([1, 1, 0.2]);
    expect(best(runs, { klBudget: 0.5 })).toBeNull();
    expect(tradeOffOf(compare(runs)).notes).toEqual([
      expect.stringContaining('different measures'),
      expect.stringContaining('N + 1'),
    ]);
  });

  test('a checkpoint has the reward of the batch that it wrote, and the last one that of its own step', () => {
    const rows = [10, 20, 30].map((reward) => ({ ...TRL, reward }));
    const { candidates } = tradeOffOf(compare([runOf(rows, { checkpoints, computedKl: [computed('x', 1, 2, 3)] })]));
    expect(candidates.map(({ step, loggedStep, reward, kl }) => [step, loggedStep, reward, kl]).sort()).toEqual([
      [1, 2, 20, 1],
      [2, 3, 30, 2],
      [3, 3, 30, 3],
    ]);
  });

  test('a budget can be for the token-weighted mean, and truncated responses are named beside the figure', () => {
    const saved = computed('x', 4, 5);
    Object.assign(saved.checkpoints[0].kl, { 'token-weighted': 0.1, samples: 8, truncated: 3 });
    Object.assign(saved.checkpoints[1].kl, { 'token-weighted': 0.3, samples: 8, truncated: 0 });
    const comparison = compare([run([1, 5], { computedKl: [saved] })], { per: 'token-weighted', klBudget: 0.2 });
    expect(bestLine(tradeOffOf(comparison), ['a'])).toMatch(
      /a\/checkpoint-1, .* exact KL 0\.10* \(3 of 8 samples truncated\)/,
    );
    expect(comparison.view().summary.at(-1).cells[0].value).toBe(0.3);
    expect(comparison.view().notes).toEqual([expect.stringContaining('3 of 16 samples truncated over 2 checkpoints')]);
  });

  test('a deleted checkpoint is never the best, and KL from other sets is not mixed in', () => {
    expect(
      best([run([1, 2, 3], { computedKl: [computed('x', 1, 2, 3)], checkpoints: checkpoints.slice(0, 2) })]),
    ).toEqual([0, 2, 2]);
    const setups = [[computed('y', 7), computed('x', 1)], [computed('x', 2)], [computed('z', 3)]];
    const view = compare(setups.map((computedKl) => run([1], { computedKl }))).view();
    expect(view.summary.at(-1).cells.map((cell) => cell?.value)).toEqual([0.1, 0.2, undefined]);
    expect(view.notes).toEqual([expect.stringContaining('exact KL of c is left out')]);
  });
});

test('the summary has differences from the baseline, and its Markdown keeps settings as text', () => {
  const runs = [
    runOf([{ reward: 3 }, { reward: NaN }], { config: { note: 'a|<b>', same: 1 } }),
    runOf([{ reward: 1 }, { reward: 2 }, { reward: 1.5 }], { config: { note: 'x', same: 1 } }),
  ];
  const markdown = markdownOf(compare(runs, { baseline: '/runs/b' }).view());
  expect(markdown.split('\n').slice(0, 4)).toEqual([
    '| Run | State | Steps | Last reward | Best reward |',
    '| --- | --- | --- | --- | --- |',
    '| a | finished | 2 (−1) | NaN | 3 (+1) at step 1 |',
    '| b (baseline) | finished | 3 | 1.500 | 2 at step 2 |',
  ]);
  expect(markdown).toContain('| note | a\\|\\<b\\> | x |');
  expect(markdown).not.toContain('same');
});

test.each([
  ['![x](a.png) `b` $c$', '!\\[x\\](a.png) \\`b\\` \\$c\\$'],
  ['# heading', '\\# heading'],
  ['12. item', '12\\. item'],
  ['     code\n\n> quote', 'code \\> quote'],
  ['https://a.test www.b.test', 'https\\://a.test www\\.b.test'],
  ['@someone :fire: acc@4', '@\u200bsomeone :\u200bfire: acc@4'],
])('in Markdown, %j stays text', (note, wanted) => {
  const view = { ...compare([runOf([{ reward: 1 }])]).view(), notes: [note] };
  expect(markdownOf(view)).toContain(`\n- ${wanted}\n`);
});

test('a run keeps its colour in other company, and no two runs in a comparison share one', () => {
  const stored = new Map();
  const memory = {
    get: (key, fallback) => stored.get(key) ?? fallback,
    update: (key, value) => stored.set(key, value),
  };
  expect(colourSlots(['a', 'b', 'c'], memory)).toEqual([0, 1, 2]);
  expect(colourSlots(['d', 'c', 'b'], memory)).toEqual([0, 2, 1]);
  expect(colourSlots(['a', 'd', 'b'], memory)).toEqual([0, 2, 1]);
});
