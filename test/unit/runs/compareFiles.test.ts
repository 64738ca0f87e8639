import fc from 'fast-check';
import { appendFileSync, cpSync, readFileSync, rmSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readRunData } from '../../../src/cli/readRuns';
import { DEFAULT_OPTIONS } from '../../../src/metrics/compare/options';
import { wallTime } from '../../../src/metrics/series/wallTime';
import { flattenInto } from '../../../src/runs/config/flatten';
import { printedArguments } from '../../../src/runs/config/printedArguments';
import { TrackedRun } from '../../../src/runs/live/trackedRun';
import { rolloutView } from '../../../src/runs/rollouts/rolloutView';
import { Comparisons } from '../../../src/worker/comparisons';
import { copySample, FIXTURES, readJson, ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { jsonLines, rewards } from '../../support/logs';
import { compare } from '../../support/runData';

const read = (path) => readRunData(path, [], new AbortController().signal);
const historyOf = (name) =>
  readJson(join(FIXTURES, 'compare', name, 'trainer_state.json')).log_history.filter(
    ({ reward }) => reward !== undefined,
  );

function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries({ 'metrics.jsonl': rewards({ 1: 1 }), ...files }))
    write(join(folder, name), content);
  return folder;
}

function copyOf(name) {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, 'compare', name), folder, { recursive: true });
  return folder;
}

function flat(...configs) {
  const values = new Map();
  for (const config of configs) flattenInto(values, config);
  return Object.fromEntries(values);
}

describe('settings', () => {
  const settingsOf = async (files) => Object.fromEntries((await read(folderWith(files))).config.values);
  const trainersOwn = flat(readJson(join(FIXTURES, 'compare/arguments.json')));
  const differences = (found) => Object.keys(trainersOwn).filter((key) => found[key] !== trainersOwn[key]);

  test("training_args.bin has the trainer's own values", async () => {
    const found = Object.fromEntries((await read(join(FIXTURES, 'compare/grpo'))).config.values);
    // The trainer's dict has a placeholder for the token, and the rank is no setting.
    expect(differences(found)).toEqual(['hub_token', 'local_rank']);
    expect(found).toMatchObject({
      _class: 'GRPOConfig',
      beta: '0.04',
      reward_weights: '[1, 0.2]',
      lr_scheduler_type: 'linear',
    });
  });

  test('so have the arguments that it prints', async () => {
    expect(
      differences(await settingsOf({ 'train.log': readFileSync(join(FIXTURES, 'compare/printed-arguments.txt')) })),
    ).toEqual([]);
  });

  const wanted = { seed: '1', 'optim.lr': '1e-6', 'optim.on': 'true', sets: '[a, b]', ref: 'null' };
  test.each([
    ['.hydra/config.yaml', 'seed: 1\noptim:\n  lr: 1e-6\n  on: true\nsets: [a, b]\nref: null\n'],
    [
      'config.yaml',
      '\uFEFFseed: 1\r\nbase: &x {lr: 1.0e-06}\r\noptim: {<<: *x, on: True}\r\nsets:\r\n- a\r\n- b\r\nref:\r\n',
    ],
    [
      'wandb/run-20260101_0-x/files/config.yaml',
      '_wandb:\n  value: {email: x}\nseed:\n  value: 1\noptim:\n  value: {lr: 1e-06, on: true}\nsets:\n  value: [a, b]\nref:\n  value: null\n',
    ],
    ['args.json', '{"seed": 1, "optim": {"lr": 1e-06, "on": true}, "sets": ["a", "b"], "ref": null}'],
    [
      'train.log',
      "\x1b[36m(TaskRunner pid=1)\x1b[0m {'optim': {'lr': 1e-06,\n(Worker pid=2) loading\n(TaskRunner pid=1)   'on': True},\n(TaskRunner pid=1)  'ref': None, 'seed': 1, 'sets': ['a',\n(TaskRunner pid=1)     'b']}\n",
    ],
    ['train.log', "args: Namespace(seed=1, optim=Namespace(lr=1e-06, on=True), sets=('a', 'b'), ref=None)\n"],
    ['train.log', `+ python3 -m trainer seed=1 +optim.lr=1e-6 ref=null --optim.on --sets a 'b'\n`],
  ])('are the same from %s (%#)', async (name, content) => {
    const found = await settingsOf({ [name]: content });
    expect(found).toMatchObject(wanted);
    expect(Object.keys(found).filter((key) => !(key in wanted) && key !== 'base.lr')).toEqual([]);
  });

  test("come from PaddleNLP's and Megatron's padded lines, and never from a row of metrics", () => {
    const names = ['seed', 'lr', 'a', 'b', 'c'];
    for (const line of [
      (name) => `[2024-01-01 10:00:00,1] [   DEBUG] - ${name.padEnd(30)}:2`,
      (name) => `  ${name} ........ 2`,
    ])
      expect(flat(...printedArguments(names.map(line).join('\n')))).toEqual(
        Object.fromEntries(names.map((name) => [name, '2'])),
      );
    expect(printedArguments("{'loss': 1.0, 'batch_size': 8, 'epoch': 1}\n")).toEqual([]);
  });

  test("hide secrets, leave out a model's config, and survive a damaged file with a warning", async () => {
    const files = {
      'args.json': { hub_token: 'x', eos_token: 'y' },
      'config.json': { model_type: 'llama' },
      'config.yaml': 'a: [1',
      'training_args.bin': 'PK',
    };
    const { config } = await read(folderWith(files));
    expect(Object.fromEntries(config.values)).toEqual({ hub_token: '(hidden)', eos_token: 'y' });
    expect(config.warnings).toEqual([
      expect.stringContaining('training_args.bin'),
      expect.stringContaining('config.yaml'),
    ]);
  });

  test('are not taken from what the model wrote, and a list that holds itself is cut', async () => {
    const log = 'step:1 - a/b:1 - c/d:1\npython solve.py --seed 3 --lr 1\nstep:2 - a/b:1 - c/d:1\n';
    expect(await settingsOf({ 'train.log': log })).toEqual({});
    const list = [];
    list.push(...Array(50).fill(list));
    expect(flat({ list }).list).toHaveLength(2001);
  });

  test('are read from any text without an error', () => {
    const piece = fc.constantFrom(
      'Namespace(',
      'seed=',
      "{'seed': ",
      ...`{}[](),:'"\\\n 1`,
      'python --a ',
      '__proto__=',
    );
    const check = (text) =>
      void expect(Object.values(flat(...printedArguments(text))).every((value) => typeof value === 'string')).toBe(
        true,
      );
    fc.assert(fc.property(fc.string({ unit: piece, maxLength: 40, size: 'max' }), check), { seed: 1, numRuns: 500 });
  });
});

describe("TRL's own runs", () => {
  const objective = async (folder, beta = null) => [
    ...compare([await read(folder)], { beta }).points('objective', 0).values,
  ];
  const closeTo = (values) => values.map((value) => expect.closeTo(value, 5));
  const klOf = (row) => row.kl * row['completions/mean_length'];

  test.each([
    ['grpo', 0.04],
    ['rloo', 0.05],
  ])('%s logs its reward before the penalty, so it is charged %f × KL', async (name, beta) => {
    expect(await objective(copyOf(name))).toEqual(closeTo(historyOf(name).map((row) => row.reward - beta * klOf(row))));
  });

  test('a reward that falls short of its functions by β·KL is not charged again, with or without settings', async () => {
    const history = historyOf('grpo');
    const paid = history.map((row) => ({ ...row, reward: row.reward - 0.04 * klOf(row) }));
    const folder = copyOf('grpo');
    write(join(folder, 'trainer_state.json'), { log_history: paid });
    const both = async () => [await objective(folder), await objective(folder, 0)];
    const wanted = [paid, history].map((rows) => closeTo(rows.map(({ reward }) => reward)));
    expect(await both()).toEqual(wanted);
    rmSync(join(folder, 'training_args.bin'));
    write(join(folder, 'args.json'), { reward_weights: [0.2, 1] });
    expect(await both()).toEqual(wanted);
  });
});

describe('rollouts', () => {
  async function view(folder, request = {}) {
    const run = await read(folder);
    return rolloutView(() => run, { source: null, step: null, filter: 'all', first: 0, count: 100, ...request });
  }
  const summed = ({ groups }) =>
    groups.map(({ prompt, responses }) => [prompt, responses.map(({ advantage }) => advantage)]);

  test.each([1, 4])(
    "TRL's Parquet gives the reward, advantages and flat share that TRL had at step %i",
    async (step) => {
      const { statistics, groups, notes, steps } = await view(join(FIXTURES, 'compare/grpo'), { step });
      const logged = historyOf('grpo')[step - 1];
      expect([steps, notes, statistics.groups, statistics.flatShare]).toEqual([
        [1, 4],
        [],
        4,
        logged.frac_reward_zero_std,
      ]);
      expect(statistics.meanReward).toBeCloseTo(logged.reward, 6);
      expect(statistics.secondMoment).toBeCloseTo(logged.reward ** 2 + (logged.reward_std ** 2 * 15) / 16, 6);
      for (const { advantage, trainerAdvantage } of groups.flatMap(({ responses }) => responses))
        expect(advantage).toBeCloseTo(trainerAdvantage, 6);
    },
  );

  test('wrong weights and a cut file are noticed', async () => {
    const folder = copyOf('grpo');
    rmSync(join(folder, 'training_args.bin'));
    expect((await view(folder, { step: 1 })).notes).toEqual([
      expect.stringContaining('has weight 1'),
      expect.stringContaining('not proportional'),
    ]);
    truncateSync(join(folder, 'completions/completions_00004.parquet'), 900);
    expect((await view(folder)).problem).toMatch(/completions_00004\.parquet: this file cannot be read as Parquet/);
  });

  test("verl's shuffled rows are grouped by prompt, and validation dumps come second", async () => {
    const rows = [
      ['a', 3],
      ['b', 1],
      ['a', 1],
      ['b', 1],
    ].map(([input, score]) => ({ input, output: 'x', score, step: 2 }));
    const found = await view(
      folderWith({ 'a_val/2.jsonl': jsonLines(rows[0]), 'rollouts/2.jsonl': `${jsonLines(...rows)}{"inp` }),
    );
    expect([found.sources, summed(found)]).toEqual([
      ['rollouts', 'a_val'],
      [
        ['a', [1, -1]],
        ['b', [0, 0]],
      ],
    ]);
    expect(found.statistics).toMatchObject({ flatShare: 0.5, secondMoment: 3, secondMomentWithBaseline: 0.5 });
    expect(found.notes).toEqual([expect.stringContaining('1 corrupted line')]);
  });

  test('a lone log leads to the folder that its settings name', async () => {
    const folder = folderWith({ 'out/7.jsonl': jsonLines({ input: 'a', output: 'x', score: 2 }) });
    const log = write(
      join(folder, 'a.log'),
      'python3 -m verl data.seed=1 trainer.rollout_data_dir=out\nstep:7 - a/b:1 - c/d:1\n',
    );
    expect(await view(log)).toMatchObject({
      step: 7,
      statistics: { meanReward: 2, flatShare: null, secondMomentWithBaseline: null },
    });
  });

  test("ms-swift's tables are read as the file grows, and an unscored response is left out of the baseline", async () => {
    const table = (step, scores) =>
      jsonLines({
        step: scores.map(() => String(step)),
        prompt: scores.map(() => 'é'),
        completion: scores.map(String),
        Acc: scores,
      });
    const folder = folderWith({ 'completions.jsonl': table(1, [1, 0]) });
    expect(summed(await view(folder))).toEqual([['é', [0.5, -0.5]]]);
    appendFileSync(join(folder, 'completions.jsonl'), `${table(2, [4, null, 0])}{"step": ["3"`);
    const found = await view(folder);
    expect([found.steps, summed(found)]).toEqual([[1, 2], [['é', [2, null, -2]]]]);
  });

  test('a step that ms-swift redoes after a resume replaces the earlier one in a followed file', async () => {
    const line = (step, score) => jsonLines({ step: [String(step)], prompt: ['p'], completion: ['c'], Acc: [score] });
    const folder = folderWith({ 'completions.jsonl': line(1, 100) + line(2, 100) });
    const figures = async () => (await view(folder, { step: 1 })).statistics;
    expect(await figures()).toMatchObject({ responses: 1, meanReward: 100 });
    appendFileSync(join(folder, 'completions.jsonl'), line(1, 4));
    expect(await figures()).toMatchObject({ responses: 1, meanReward: 4 });
    appendFileSync(join(folder, 'completions.jsonl'), line(1, 2));
    expect(await figures()).toMatchObject({ responses: 2, meanReward: 3 });
  });

  test('runlens rollouts prints a step, and refuses one that was not dumped', async () => {
    const rollouts = (...flags) => runCli(['rollouts', join(FIXTURES, 'compare/grpo'), ...flags]);
    expect(JSON.parse((await rollouts('--format', 'json')).stdout)).toMatchObject({
      step: 4,
      statistics: { responses: 16 },
    });
    expect(await rollouts('--step', '2')).toMatchObject({ status: 2, stderr: expect.stringContaining('Try step 4;') });
  });
});

test.each([
  [
    'dated console lines',
    'a.log',
    '[2026-02-28 23:59:50,5][x][INFO] - step:1 - a/b:1 - c/d:1\n[2026-03-01 00:00:20,5][x][INFO] - step:2 - a/b:1 - c/d:1\n',
    [0, 30],
  ],
  [
    'dates whose day cannot be told from their month or year',
    'a.log',
    '[05/10/24 23:59:50] step:1 - a/b:1 - c/d:1\n[05/11/24 00:00:20] step:2 - a/b:1 - c/d:1\n',
    [],
  ],
  [
    'dates without a year, across New Year',
    'a.csv',
    'step,loss,timestamp\n1,1,12-31 23:59:50\n2,1,01-01 00:00:20\n',
    [0, 30],
  ],
  [
    'elapsed time over a resume',
    'a.jsonl',
    jsonLines(...['0:01:00', '1h 0m 5s', '0:00:10'].map((time, step) => ({ step, loss: 1, elapsed_time: time }))),
    [60, 3605, 3615],
  ],
  ['timestamps', 'a.csv', 'step,loss,timestamp\n1,1,1700000000\n2,1,1700000007\n', [0, 7]],
  ["MLflow's milliseconds", 'loss', '1700000000000 1 1\n1700000002500 1 2\n', [0, 2.5]],
  ["every step's duration", 'a.csv', 'step,loss,timing_s/step\n1,1,5\n2,1,6\n', [5, 11]],
  ["only some steps' durations", 'a.csv', 'step,loss,timing_s/step\n10,1,5\n20,1,6\n', []],
])('wall time from %s', async (_, name, content, seconds) => {
  expect([...wallTime((await read(write(join(scratchFolder(), name), content))).table).values]).toEqual(seconds);
});

test("wall time from the progress bar ends at the trainer's own runtime", async () => {
  const folder = join(ROOT, 'media/sample/grpo-beta-0');
  const { train_runtime: runtime } = readJson(join(folder, 'trainer_state.json')).log_history.at(-1);
  expect(Math.abs(wallTime((await read(folder)).table).values.at(-1) - runtime)).toBeLessThan(2);
});

test('a run that is still being read, breaks or disappears shows as such beside the others', async () => {
  const runs = [0, 1, 2].map(() => new TrackedRun(folderWith({}), { patterns: [], stalledAfterMs: 1e9 }));
  const comparisons = new Comparisons((path) => runs.find((run) => run.path === path));
  const view = () => comparisons.answers(runs.map(({ path }) => path)).view(DEFAULT_OPTIONS);
  const refresh = () => Promise.all(runs.map((run) => run.refresh()));
  expect(view().runs[0].status).toBe('reading');
  await refresh();
  appendFileSync(join(runs[0].path, 'metrics.jsonl'), rewards({ 2: 5 }));
  rmSync(join(runs[1].path, 'metrics.jsonl'));
  symlinkSync('metrics.jsonl', join(runs[1].path, 'metrics.jsonl'));
  rmSync(runs[2].path, { recursive: true });
  await refresh();
  expect(view().runs.map(({ status }) => status)).toEqual(['running', 'unreadable', 'missing']);
  expect(
    view()
      .summary.find(({ id }) => id === 'lastReward')
      .cells.map(({ value }) => value),
  ).toEqual([5, 1, 1]);
});

describe('runlens compare', () => {
  const cwd = copySample();
  const cli = (...args) => runCli(['compare', ...args], { cwd });

  test('a folder of runs gives the summary, the settings that differ and the rows as JSON', async () => {
    const { runs, summary, config, columns, rows } = JSON.parse(
      (await cli('.', '--baseline', 'grpo-beta-0.2', '--format', 'json')).stdout,
    );
    const [first, second] = runs.map(
      ({ path }) => readJson(join(path, 'trainer_state.json')).log_history.findLast((row) => row.reward).reward,
    );
    expect(runs.map(({ name }) => name)).toEqual(['grpo-beta-0', 'grpo-beta-0.2']);
    expect(summary.find(({ id }) => id === 'lastReward').cells[0]).toEqual({
      value: first,
      step: 160,
      difference: first - second,
    });
    expect(config.rows).toEqual([
      { key: 'beta', label: 'β', kind: 'main', values: ['0', '0.2'], sources: ['beta', 'beta'] },
    ]);
    expect(columns[1]).toEqual({
      key: 'reward [grpo-beta-0.2]',
      group: 'reward',
      run: 1,
      metric: 'reward',
      loggedAs: 'reward',
    });
    expect(rows.at(-1).values['reward [grpo-beta-0.2]']).toBe(second);
  });

  test('CSV leaves a step that a run did not log empty, and a missing run is a warning', async () => {
    write(join(cwd, 'x.jsonl'), rewards({ 1: 1, 3: 3 }));
    write(join(cwd, 'y.jsonl'), rewards({ 2: 2, 3: 4 }));
    expect(await cli('x.jsonl', 'gone', 'y.jsonl', '--format', 'csv')).toEqual({
      status: 0,
      stdout: 'step,reward [x.jsonl],reward [y.jsonl]\n1,1,\n2,,2\n3,3,4\n',
      stderr: expect.stringMatching(/^warning: gone: .* was not found/),
    });
  });

  test('the table ends with the summary, the best checkpoint and the alerts', async () => {
    const { stdout } = await cli(
      'grpo-beta-0',
      'grpo-beta-0.2/checkpoint-40',
      '--kl-budget',
      '0.5',
      '--group-by',
      'seed',
    );
    expect(stdout).toMatch(
      /Last reward.*\(baseline\) .* 0\.9313 .* 0\.8477 \(−0\.0836\).*seed = 0 +2 .*grpo-beta-0\.2\/checkpoint-40, with eval score.*Alerts\n +None/s,
    );
  });

  test.each([
    [['gone'], 'was not found'],
    [['.', '--baseline', 'z'], 'not one of the runs'],
    [['.', '--group-by', 'z'], 'no run has a setting'],
    [['.', '--beta', '-1'], '0 or more'],
  ])('%j is refused', async (args, message) => {
    expect(await cli(...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  });
});
