import fc from 'fast-check';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { consoleFormat } from '../../../src/logs/console';
import { decoderFor } from '../../../src/logs/lines';
import { FIXTURES, readJson, ROOT } from '../../support/helpers';

const FOLDER = join(FIXTURES, 'logs/console');
const RECORDED = readdirSync(FOLDER).flatMap((name) => /(.*)\.json$/.exec(name)?.[1] ?? []);
const SEEDED = { seed: 7, numRuns: 100 };

const fixture = (name) => readFileSync(join(FOLDER, `${name}.log`));
const lines = (...each) => each.join('\n') + '\n';

function headOf(content) {
  const bytes = Buffer.from(content).subarray(0, 2 ** 16);
  return { file: 'train.log', bytes, text: decoderFor(bytes)(bytes) };
}

function open(content, patterns = []) {
  const seen = { rows: [], skipped: [], ending: undefined };
  const sink = {
    record({ step, values, inferred = false, line }) {
      seen.rows.push({ step, values: Object.fromEntries(values), inferred, line });
      seen.ending = undefined;
    },
    skipped: (what) => seen.skipped.push(what),
    ended: (ending) => (seen.ending = ending),
  };
  return { seen, reader: consoleFormat.open(headOf(content), sink, { patterns }) };
}

function read(content, patterns = []) {
  const { seen, reader } = open(content, patterns);
  reader.push(Buffer.from(content));
  reader.end();
  return seen;
}

/** Values by step, an inferred step written `~5`. */
function table(content, patterns = []) {
  const steps = {};
  for (const { step, values, inferred } of read(content, patterns).rows)
    Object.assign((steps[`${inferred ? '~' : ''}${step}`] ??= {}), values);
  return steps;
}

const stepsOf = (content) => read(content).rows.map(({ step, inferred }) => (inferred ? `~${step}` : step));
const bar = (count, total = 100) =>
  `${String(Math.round((100 * count) / total)).padStart(3)}%|█▎        | ${count}/${total} [00:07<01:12,  1.31it/s]`;
const dict = (loss, epoch) => `{'loss': ${loss}, 'learning_rate': 1e-06, 'epoch': ${epoch}}`;
const RUBBED_OUT = ' '.repeat(48);
/** What tqdm.write puts in a log. */
const written = (text, count, total = 100) => `\r${RUBBED_OUT}\r${text}\n\r${bar(count, total)}`;

function expectHistory(rows, history, { steps = true } = {}) {
  expect(rows).toHaveLength(history.length);
  history.forEach(({ step, ...held }, index) => {
    if (steps) expect(rows[index].step, `row ${index}`).toBe(step);
    const keys = Object.keys(held).filter((key) => key !== 'total_flos' && typeof held[key] === 'number');
    expect(Object.keys(rows[index].values).sort()).toEqual(keys.sort());
    // The coarsest writers print three digits, or an epoch to two decimals.
    for (const key of keys)
      expect(Math.abs(rows[index].values[key] - held[key]), `${key} at ${step}`).toBeLessThanOrEqual(
        key === 'epoch' ? 0.005 : 0.005 * Math.abs(held[key]),
      );
  });
}

describe('logs of real writers', () => {
  test.each(['grpo-beta-0', 'grpo-beta-0.2'])("TRL's %s agrees with its trainer_state.json", (run) => {
    const folder = join(ROOT, 'media/sample', run);
    const { rows, skipped, ending } = read(readFileSync(join(folder, 'train.log')));
    expectHistory(rows, readJson(join(folder, 'trainer_state.json')).log_history);
    expect([rows.filter(({ inferred }) => inferred), skipped, ending]).toEqual([[], [], { kind: 'finished' }]);
  });

  test.each(RECORDED.filter((name) => !/plain|resumed/.test(name)))('%s agrees with what the trainer held', (name) => {
    const { rows, skipped, ending } = read(fixture(name));
    expectHistory(rows, readJson(join(FOLDER, `${name}.json`)));
    expect([skipped, ending]).toEqual([[], name.startsWith('sb3') ? undefined : { kind: 'finished' }]);
    if (name.endsWith('buffered')) expect(rows.every(({ inferred }) => inferred)).toBe(true);
  });

  test.each([4, 5])('transformers %i with no bar gives numbered rows, marked as inferred', (version) => {
    const { rows } = read(fixture(`transformers${version}-plain`));
    const history = readJson(join(FOLDER, `transformers${version}-plain.json`));
    expectHistory(rows, history, { steps: false });
    const steps = [...new Set(history.map(({ step }) => step))];
    expect(rows.map(({ step, inferred }) => inferred && step)).toEqual(
      history.map(({ step }) => steps.indexOf(step) + 1),
    );
  });

  test.each([4, 5])('transformers %i crashes, then repeats the steps after its checkpoint', (version) => {
    const log = fixture(`transformers${version}-resumed`);
    expect(stepsOf(log)).toEqual([4, 6, 8, 12, 12, 16, 18, 20, 16, 18, 20, 24, 24, 24]);
    expect(read(log).ending).toEqual({ kind: 'finished' });
    expect(read(log.subarray(0, log.lastIndexOf('went away\n') + 10)).ending).toMatchObject({
      kind: 'crashed',
      reason: 'RuntimeError: the reward server went away',
    });
  });

  test.each([
    ['CRLF', (text) => text.replaceAll('\n', '\r\n')],
    ['UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['line feeds for carriage returns', (text) => text.replaceAll('\r', '\n')],
    ['no escape codes', (text) => text.replaceAll('\x1b[A', '')],
    ['no carriage returns', (text) => text.replaceAll('\r', '')],
    ['no line ends after its rows', (text) => text.replaceAll('}\n\r', '}')],
    ['no trailing spaces', (text) => text.replace(/ +(?=[\r\n])/g, '')],
    ["srun's labels", (text) => text.replace(/(^|\n)(?=.|\r)/g, '$1 0: ')],
    ["torchrun's labels", (text) => text.replace(/(^|\n)(?=.|\r)/g, '$1[default0]:')],
  ])('a copy with %s gives the same steps and values', (_, change) => {
    const log = readFileSync(join(ROOT, 'media/sample/grpo-beta-0/train.log'), 'utf8');
    const content = (text) => read(text).rows.map(({ step, values }) => ({ step, values }));
    expect(content(change(log))).toEqual(content(log));
  });
});

describe('the step of a Trainer row', () => {
  test('comes from the bar after it, not from a lagging, labelled or nested one', () => {
    const others = `\n\rMap:${bar(7, 9)}\n\r${bar(3, 100)}\x1b[A`;
    expect(stepsOf(`\r${bar(4)}${written(dict(1, 0.05), 5)}${others}${written(dict(2, 0.1), 10)}`)).toEqual([5, 10]);
  });

  test('follows a new bar when a killed run starts again with another length', () => {
    const log = `\r${bar(0)}${written(dict(1, 0.05), 5)}\n\r${bar(0, 60)}${written(dict(2, 0.05), 3, 60)}`;
    expect(stepsOf(log)).toEqual([5, 3]);
  });

  test('is not moved by a callback that prints the same logs, before or after', () => {
    const [exact, printed] = [(step) => dict(step + 0.123456, step / 100), (step) => dict(`'${step}.123'`, step / 100)];
    const log = `\r${bar(2)}${exact(3)}\n${written(printed(3), 3)}${written(printed(6), 6)}${exact(6)}\n\r${bar(7)}`;
    expect(stepsOf(log)).toEqual([3, 6]);
  });

  test('follows the redraws in order when buffered rows come late among other output', () => {
    const redraw = (count, flushed = '') => `\r${RUBBED_OUT}\r${flushed}\r${bar(count)}`;
    const log = [
      `\r${bar(0)}a warning\n${redraw(3)}`,
      `\n\rGenerating:${bar(4, 4)}\n${redraw(6, 'model output\n')}`,
      redraw(9, `${dict(3, 0.03)}\nmodel output\n`),
      `${dict(6, 0.06)}\n${redraw(12)}${dict(9, 0.09)}\n${dict(12, 0.12)}\n`,
    ];
    expect(stepsOf(log.join(''))).toEqual(['~3', '~6', '~9', '~12']);
  });

  test('is not moved by other messages written through the bar', () => {
    expect(stepsOf(`\r${bar(0)}${written('saved', 2)}${written('', 3)}${written(dict(1, 0.05), 5)}`)).toEqual([5]);
  });

  test('is found behind a prefix of no known kind', () => {
    expect(stepsOf(lines(`Jan 2 gpu python[7]: ${dict(1, 0.1)}`, "He said: {'loss': 1, 'epoch': 2}"))).toEqual(['~1']);
  });

  test("is one past the bar for TRL's PPO, which logs first", () => {
    const ppo = "{'eps': 2, 'objective/kl': 0.5, 'loss/value_avg': 1.5, 'episode': 8, 'epoch': 0.01}";
    expect(stepsOf(`\r${bar(0)}${written(ppo, 0)}\r${bar(1)}${written(ppo, 1)}`)).toEqual(['~1', '~2']);
  });

  test('is inferred when the log ends before the redraw', () => {
    expect(stepsOf(`\r${bar(0)}${written(dict(1, 0.05), 5)}\r${bar(8)}\r${RUBBED_OUT}\r${dict(2, 0.1)}\n`)).toEqual([
      5,
      '~10',
    ]);
  });

  test('is the bar on its own line where only the last drawings were kept', () => {
    expect(stepsOf(lines(bar(5) + dict(1, 0.05), bar(10) + dict(2, 0.1)))).toEqual(['~5', '~10']);
  });

  test("is fitted to the epochs in W&B's output.log, which keeps one full bar", () => {
    const rows = [25, 50, 75, 100].map((step) => dict(step, ((2 * step) / 110).toFixed(2)));
    const closing =
      "{'train_runtime': 55.0, 'train_samples_per_second': 8.0, 'train_steps_per_second': 2.0, 'train_loss': 0.4, 'epoch': 2.0}";
    expect(stepsOf(lines(bar(110, 110), ...rows, closing))).toEqual(['~25', '~50', '~75', '~100', '~110']);
    expect(stepsOf(lines(bar(220, 220), ...rows, closing))).toEqual(['~1', '~2', '~3', '~4', '~5']);
    expect(stepsOf(lines(bar(104, 110), ...rows))).toEqual(['~1', '~2', '~3', '~4']);
  });

  test("with no bar, is shared by each node's copy and goes back on a resume", () => {
    const log = lines(dict(3, 0.1), dict(3, 0.1), dict(2, 0.2), dict(1, 0.3), dict(2.5, 0.2), dict(1.5, 0.3));
    expect(stepsOf(log)).toEqual(['~1', '~1', '~2', '~3', '~2', '~3']);
  });
});

const RAY = '\x1b[36m(TaskRunner pid=41, ip=192.0.2.7)\x1b[0m ';

/** Written from each trainer's logging code: the log, and its values by step. */
const TRAINERS = {
  'ms-swift': [
    lines(
      `Train:${bar(3, 50)}{'loss': 0.75, 'reward': nan, 'kl': None, 'epoch': 0.06, 'global_step/max_steps': '3/50', 'percentage': '6.00%'}`,
      "{'eval_loss': '0.5', 'epoch': '0.1', 'global_step/max_steps': '5/50', 'elapsed_time': '1m 2s'}",
    ),
    { 3: { loss: 0.75, reward: NaN, epoch: 0.06 }, 5: { eval_loss: 0.5, epoch: 0.1 } },
  ],
  verl: [
    lines(
      `${RAY}{'actor_rollout_ref': {'actor': {'kl_loss_coef': 0.001,`,
      `${RAY}step: 3 reward: 1`,
      `${RAY}("Initial validation metrics: {'val-core/a/b/acc/mean@1': "`,
      '(WorkerDict pid=42) noise',
      `${RAY} "np.float64(0.12345), 'val-aux/turns': "`,
      `${RAY} '2}')`,
      `${RAY}step:0 - val-core/a/b/acc/mean@1:0.123`,
      `${RAY}step:1 - critic/lr(1e-4):np.float32(0.1) - actor/grad_norm:inf - critic/score/mean:-0.5 [repeated 2x across cluster]`,
      `Epoch 1/1:${bar(1)}step:2 - train/loss:1.5`,
      `${RAY}"Final validation metrics: {'val-core/a/b/acc/mean@1': 0.75}"`,
    ),
    {
      0: { 'val-core/a/b/acc/mean@1': 0.123, 'val-aux/turns': 2 },
      1: { 'critic/lr(1e-4)': 0.1, 'actor/grad_norm': Infinity, 'critic/score/mean': -0.5 },
      2: { 'train/loss': 1.5 },
      '~2': { 'val-core/a/b/acc/mean@1': 0.75 },
    },
  ],
  OpenRLHF: [
    lines(
      `(PolicyModelActor pid=9) Train epoch [1/1]:  50%|█    | 4/8 [00:01<00:01,  3.1it/s, act_loss=0.1, reward=9]`,
      "INFO 03-04 10:11:12 ppo_trainer.py:201] ✨ Global step 1: {'reward': 0.25, 'generated_samples': ['a, }', 1], 'kl': tensor(0.5000, device='cuda:0')}",
      "INFO 03-04 10:11:13 ppo_trainer.py:90] ✨ Evaluation completed in 0:00:09, global_step 1, eval_metrics: {'eval_math_pass1': 0.5}",
      "(TrainingActor pid=7) INFO 03-04 10:12:12 ppo_trainer_async.py:77] Global step 2: {'reward': 0.75}",
      "INFO 03-04 10:12:13 ppo_trainer_async.py:60] Async evaluation completed: {'eval_math_pass1': 0.625}",
      "INFO 03-04 10:12:14 ppo_trainer_async.py:70] Eval at step 2: {'eval_math_pass1': 0.625}",
    ),
    { 1: { reward: 0.25, kl: 0.5, eval_math_pass1: 0.5 }, 2: { reward: 0.75, eval_math_pass1: 0.625 } },
  ],
  "OpenRLHF's reward model": [
    [
      'Train step of epoch 0:   0%|  | 0/2 [00:01<?, ?it/s, loss=0.7, acc=0.5]',
      'Train step of epoch 0:  50%|█ | 1/2 [00:01<00:01,  1.0it/s, loss=0.7, acc=0.5]',
      'Train step of epoch 0:  50%|█ | 1/2 [00:02<00:01,  1.0it/s, loss=0.6, acc=1]',
      'Eval stage of steps 1: 100%|██| 3/3 [00:01<00:00,  3.0it/s, eval_loss=0.65, acc_mean=0.75]',
      'Train step of epoch 1:   0%|  | 0/2 [00:01<?, ?it/s, loss=0.4, acc=1]',
    ].join('\r'),
    {
      '~1': { loss: 0.7, acc: 0.5 },
      '~2': { loss: 0.6, acc: 1, eval_loss: 0.65, eval_acc_mean: 0.75 },
      '~3': { loss: 0.4, acc: 1 },
    },
  ],
  "PaddleNLP's example scripts": [
    lines(
      '[2023-01-02 03:04:05,678] [    INFO] - global step 10, epoch: 1, loss: 0.5, accu: 0.75, speed: 2.5 step/s',
      'eval loss: 0.625, accu: 0.5',
    ),
    { 10: { epoch: 1, loss: 0.5, accu: 0.75, speed: 2.5 }, '~10': { 'eval loss': 0.625, eval_accu: 0.5 } },
  ],
  DPPO: [
    lines(
      ...[
        'eval: success rate   0.5000 | avg episode reward  12.2500',
        'approx_kl: 0.001, update_epoch: 0, num_batch: 4',
        '1: step     4000 | loss actor  -0.2500 | loss - critic   3.0000 | reward 1500.5000 | t:123.4567',
        'eval: num episode   40 | success rate   0.7500',
      ].map((text) => `[2025-01-02 03:04:05,678][agent.finetune.train_agent][INFO] - ${text}`),
    ),
    {
      '~0': { 'success rate': 0.5, 'avg episode reward': 12.25 },
      1: { step: 4000, 'loss actor': -0.25, 'loss - critic': 3, reward: 1500.5, t: 123.4567 },
      '~2': { 'num episode': 40, 'success rate': 0.75 },
    },
  ],
  slime: [
    lines(
      "(MegatronTrainRayActor pid=5) [2026-01-02 03:04:05] data.py:130 - rollout 0: {'rollout/raw_reward': 0.25}",
      "(MegatronTrainRayActor pid=5) step 1: {'train/loss': -0.5, 'train/step': 1}",
      "(MegatronTrainRayActor pid=6) [2026-01-02 03:04:06] model.py:7 - critic-step 1: {'train/critic-value_loss': 2.0}",
      "(RolloutManager pid=4) [2026-01-02 03:04:07] rollout.py:9 - eval 0: {'eval/aime': 0.125}",
    ),
    {
      0: { 'rollout/raw_reward': 0.25, 'eval/aime': 0.125 },
      1: { 'train/loss': -0.5, 'train/step': 1, 'train/critic-value_loss': 2 },
    },
  ],
  'prime-rl': [
    lines(
      '10:00:01 SUCCESS Step 4 |   1m 5s | Reward 0.5000 | Trainable 12/16 (75.0%) | Max Off-Policy 2 | Error 1.5%',
      '10:00:02   DEBUG Micro Step 0/4 | Loss 9.0000 | Entropy 9.0000',
      '10:00:03 SUCCESS Step 3 |   850ms | Loss -0.0100 | Grad. Norm 0.2500 | LR 1.00e-06 | Peak Mem. 31.5 GiB',
      '10:00:04 SUCCESS Evaluated gsm8k (Step 4) | Policy v3 |   12.5s | Reward 0.7500',
      '10:00:05    INFO Running evals for checkpoint step 5',
      '10:00:06 SUCCESS Evaluated aime in 3.25s (Avg@4=0.1250, Pass@1: 0.25, Truncated: 2.5%)',
    ),
    {
      3: { 'Trainer Time': 0.85, Loss: -0.01, 'Grad. Norm': 0.25, LR: 1e-6, 'Peak Mem.': 31.5 },
      4: {
        ...{ Time: 65, Reward: 0.5, Trainable: 12, 'Max Off-Policy': 2, Error: 1.5 },
        ...{ 'eval/gsm8k/Time': 12.5, 'eval/gsm8k/Reward': 0.75 },
      },
      5: { 'eval/aime/Avg@4': 0.125, 'eval/aime/Pass@1': 0.25, 'eval/aime/Truncated': 2.5 },
    },
  ],
  SkyRL: [
    lines(
      '(skyrl_entrypoint pid=3) 2026-01-02 03:04:05.678 | INFO     | skyrl.train.utils.tracking:log:210 - Step 7: ',
      "(skyrl_entrypoint pid=3) {'loss/avg_kl': '0.0125',",
      '(AsyncVLLMInferenceEngine pid=8) noise',
      "(skyrl_entrypoint pid=3)  'reward/avg_raw_reward': '0.5000',",
      "(skyrl_entrypoint pid=3)  'trainer/epoch': 0}",
      '(skyrl_entrypoint pid=3) Step 2:',
      "(skyrl_entrypoint pid=3) {'x': 4}",
    ),
    { 7: { 'loss/avg_kl': 0.0125, 'reward/avg_raw_reward': 0.5, 'trainer/epoch': 0 } },
  ],
  'NeMo-RL': [
    lines(
      ...[1, 2].flatMap((epoch) => [
        `${'='.repeat(25)} Epoch ${epoch}/2 ${'='.repeat(25)}`,
        `${'='.repeat(25)} Step ${epoch === 1 ? 30 : 1}/30 ${'='.repeat(25)}`,
        ...(epoch === 1
          ? ['▶ Starting validation at step 30...', '📊 Validation Results:', '    • Accuracy: 0.5']
          : []),
        '',
        '📊 Training Results:',
        `  • Avg Reward: 0.${epoch}`,
        '  • Generation KL Error: N/A',
        '',
        '⏱️  Timing:',
        '  • generation: 2.50s (40.0%)',
        'The model wrote a list:',
        '  • Loss: 7',
      ]),
    ),
    { 30: { Accuracy: 0.5, 'Avg Reward': 0.1, generation: 2.5 }, '~31': { 'Avg Reward': 0.2, generation: 2.5 } },
  ],
  torchtune: [
    lines(
      'Step 1 | loss:1.5 kl:tensor([0.1, 0.2]) scores:tensor([0.25]) tokens_per_second_per_gpu:80.5 ',
      'Step 1 | grad_norm:3.0',
      'step: 3 reward: 1',
    ),
    { 1: { loss: 1.5, scores: 0.25, tokens_per_second_per_gpu: 80.5, grad_norm: 3 } },
  ],
  "torchtune's bar": [`\r1|7|Loss: 1.25:${bar(7)}\r1|7|Loss: 1.25:${bar(8)}\r`, { 7: { loss: 1.25 } }],
  Tinker: [
    lines(
      'tinker_cookbook.utils.ml_log:147 [INFO] ',
      '                Step 0                ',
      '┏━━━━━━━━━━━━━━━━━━━━━━━━┳━━━━━━━━━━━┓',
      '┃ Metric                 ┃ Value     ┃',
      '┡━━━━━━━━━━━━━━━━━━━━━━━━╇━━━━━━━━━━━┩',
      '│ env/all/by_group/frac… │ 0.250000  │',
      '│ env/all/by_group/frac… │ 0.750000  │',
      '│ env/all/reward/total   │ -0.125000 │',
      '└────────────────────────┴───────────┘',
    ),
    { 0: { 'env/all/reward/total': -0.125 } },
  ],
};

test.each(Object.keys(TRAINERS))('reads %s', (name) => {
  expect(table(TRAINERS[name][0])).toEqual(TRAINERS[name][1]);
});

describe('home-made lines', () => {
  test.each([
    ['step=5 loss=0.25 reward=-1e-3', { loss: 0.25, reward: -0.001 }],
    ['Step: 5, Mean Reward: 1.5 ± 0.2, KL: nan', { 'Mean Reward': 1.5, KL: NaN }],
    ['[Step 5/200] loss: 0.25 | acc: 75.0% | solved: 3/4 | eta 0:01:02', { loss: 0.25, acc: 75 }],
    ['iter 5: loss 2.5, time 120.5ms, tokens 1,024', { loss: 2.5, time: 120.5, tokens: 1024 }],
    ['2026-01-02 03:04:05,678 - trainer - INFO - step 5 - loss: tensor(0.2500)', { loss: 0.25 }],
    ['INFO:__main__:Episode 5\tScore: 21.0\tenv=CartPole', { Score: 21 }],
    ['[rank0]:[eval] global_step=5,loss=0.25,val_acc=0.5', { eval_loss: 0.25, val_acc: 0.5 }],
    ['Epoch [5/9] train: loss=0.5 | val: loss=0.75', { loss: 0.5, val_loss: 0.75 }],
    ['step 5 train loss 0.5 val loss 0.75', { 'train loss': 0.5, 'val loss': 0.75 }],
    ['PPO: update=5 return=3.5 tokens=1.2k', { return: 3.5 }],
    ['Step 5, time: 1m 5s, Loss = 0.5.', { Loss: 0.5 }],
    ['step:5 - reward:0.5', { reward: 0.5 }],
    ['{"step": 5, "reward": 0.5, "note": "ok"}', { reward: 0.5 }],
    ["Step 5: {'reward': 0.5}", { reward: 0.5 }],
    ['🚀 Step 5 | loss:0.5', { loss: 0.5 }],
  ])('%s', (line, values) => expect(table(lines(line))).toEqual({ 5: values }));

  test.each([
    'Step 1: x = 4, y = 5',
    'At step 3 the reward was 5 points',
    'Saved checkpoint at step 100 with reward 0.5',
    'lr=1e-5 steps=1000 kl_coef=0.1 reward_scale=2',
    "Namespace(step=0, loss=1, reward='length')",
    "{'learning_rate': 1e-05, 'kl_coef': 0.1, 'loss': 'sigmoid', 'epoch': 3}",
    "{'batch_size': 8, 'max_reward': 5, 'epoch': 3}",
    "{'prompt': 'a', 'reward': 1.0, 'score': 0.5}",
    '  reward: 1.0',
    'step=5 loss=0,25',
    '│ step: 3 reward: 1 │',
  ])('%s is no row', (line) => expect(read(lines(line)).rows).toEqual([]));

  test('a step that starts again with each epoch runs on', () => {
    const log = lines('epoch 1 step 40/50 loss 3', 'Epoch 1 val_loss 2.5', 'epoch 2 step 10/50 loss 2');
    expect(stepsOf(log)).toEqual([40, '~40', '~60']);
  });

  test('lines with no counter are numbered', () => {
    expect(stepsOf(lines('loss=3 reward=0', 'kl=1 entropy=2', 'loss=2 reward=1'))).toEqual(['~1', '~1', '~2']);
  });

  test("model output is no row before or after a trainer's first, even live", () => {
    const mimic = lines('', 'step: 3 reward: 1', 'Step 4 | reward:1', 'step:5 - reward:1', "{'step': 6, 'reward': 1}");
    expect(stepsOf(`\r${bar(0)}${mimic}${written(dict(1, 0.1), 10)}${mimic}`)).toEqual([10]);
    const { seen, reader } = open('');
    reader.push(Buffer.from(`\r${bar(0)}\nstep: 3 reward: 1\n`));
    reader.pause();
    expect(seen.rows).toEqual([]);
  });
});

describe("a user's patterns", () => {
  test('give rows beside a known trainer, with or without a step', () => {
    const patterns = ['^round (?<step>[\\d,]+) won (?P<wins>\\S+)', 'judge gave (?<judge>\\S+)'];
    const log = lines('step:1000 - a/b:1', 'judge gave 0.5', '[INFO] round 1,001 won 7', 'round 1002 won many');
    expect(table(log, patterns)).toEqual({ 1000: { 'a/b': 1 }, '~1000': { judge: 0.5 }, 1001: { wins: 7 } });
    expect(read(log, patterns).skipped).toEqual(['pattern match that is not a number']);
  });

  test.each(['(?<reward>', 'reward (\\d+)', '(?<step>\\d+)'])('%s is refused', (pattern) => {
    expect(() => open('', [pattern])).toThrow(InputError);
  });
});

describe('damage', () => {
  test.each([
    ['verl', 'step:1 - ', (index) => `a/k${index}:0.123456789`, ' - '],
    ['a dict', 'Global step 1: {', (index) => `'a/k${index}': 0.123456789`, ', '],
  ])("W&B's cut at 4096 characters never leaves half a value in %s", (_, start, pair, gap) => {
    for (let shift = 0; shift < 30; shift++) {
      const whole = ' '.repeat(shift) + start + Array.from({ length: 300 }, (_, index) => pair(index)).join(gap);
      const kept = whole.slice(0, 4096);
      const { rows, skipped } = read(lines(kept.trimEnd()));
      expect(new Set(Object.values(rows[0].values))).toEqual(new Set([0.123456789]));
      expect(Object.keys(rows[0].values).length).toBeGreaterThan(150);
      // A cut just after a whole value leaves no sign.
      if (!/\d $/.test(kept)) expect(skipped).toEqual(['end of a line truncated at 4096 characters']);
    }
  });

  test.each([
    ["{'loss': 0.5, 'grad_norm': 1.5, 'reward': 0.2", 'truncated row'],
    ['-----------\n| rollout/ | |\n|    ep_rew_mean | 3 |\nKilled', 'truncated row'],
    ['-----------\n| rollout/ | |\n|    ep_rew_mean | 3 |\n-----------', 'table with no step'],
  ])('%j is skipped and counted', (text, what) => {
    expect(read(lines(text))).toMatchObject({ rows: [], skipped: [what] });
  });

  test("a verl value that another process's line ran into is dropped", () => {
    const { rows, skipped } = read(lines('step:1 - a/b:1 - a/c:0.2(WorkerDict pid=3) memory:41'));
    expect([rows[0].values, skipped]).toEqual([{ 'a/b': 1 }, ['value that is not a number']]);
  });
});

describe('how a run ends', () => {
  const traceback = (last, prefix = '') =>
    ['Traceback (most recent call last):', '  File "train.py", line 3', '    raise Error', last].map(
      (text) => prefix + text,
    );
  const childFailed = traceback('torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ');

  test.each([
    [[...traceback('ValueError: bad reward', '[rank1]: '), ...childFailed], 'ValueError: bad reward'],
    [
      [
        ...traceback('torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has', RAY),
        ...childFailed,
      ],
      'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB',
    ],
    [traceback('KeyboardInterrupt'), 'KeyboardInterrupt'],
    [traceback('rewards.Unreachable'), 'Python traceback'],
    [
      ['slurmstepd: error: *** JOB 7 ON node1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT ***', ...childFailed],
      'Slurm: JOB 7 ON node1 CANCELLED AT 2026-01-02T03:04:05 DUE TO TIME LIMIT',
    ],
    [
      ['[2026-01-02T03:04:05.678] error: Detected 1 oom_kill event in StepId=7.0. Some tasks have been OOM Killed.'],
      'Slurm: Detected 1 oom_kill event in StepId=7',
    ],
    [['srun: error: node1: task 0: Killed'], 'srun: error: node1: task 0: Killed'],
  ])('crash %#', (text, reason) => {
    expect(read(lines('step:1 - a/b:1', ...text)).ending).toMatchObject({ kind: 'crashed', reason });
  });

  test.each([
    [['Exception ignored in: <function Pool.__del__>', ...traceback('OSError: closed')]],
    [traceback('ValueError: in a tool call', '│ ')],
    [['ValueError: the model wrote this', 'The text said CUDA out of memory', bar(9, 9)]],
    [[...traceback('ValueError: caught'), 'step:2 - a/b:1']],
  ])('neither crash nor finish %#', (text) => expect(read(lines('step:1 - a/b:1', ...text)).ending).toBeUndefined());

  test.each([
    `\r${bar(0)}${written(dict(1, 0.9), 90)}\r${bar(100)}`,
    lines('step:9 - a/b:1', `Training Progress:${bar(9, 9)}`),
    lines('step:9 - a/b:1', "'Final validation metrics: None'"),
    lines('step:9 - a/b:1', `"Final validation metrics: {'val/x': 0.5}"`, 'step:10 - val/x:0.5'),
    lines('10:00:01 SUCCESS Orchestrator finished.'),
  ])('finish %#', (log) => expect(read(log).ending).toEqual({ kind: 'finished' }));
});

describe('a growing log', () => {
  test('does not hold rows back behind the full bar of some earlier job', () => {
    const { seen, reader } = open('');
    for (const [index, text] of [lines(bar(9, 9), dict(2, 0.1)), lines(dict(1, 0.2))].entries()) {
      reader.push(Buffer.from(text));
      reader.pause();
      expect(seen.rows).toHaveLength(index + 1);
    }
  });

  test('hands over a row at a pause, with its line, while the redrawn bar has no line end', () => {
    const { seen, reader } = open('');
    reader.push(Buffer.from(`\r${bar(4)}${written(dict(1, 0.05), 5)}`));
    reader.pause();
    expect(seen.rows).toMatchObject([{ step: 5, inferred: false, line: 4 }]);
    expect(reader.end()).toBe(false);
    reader.push(Buffer.from(written(dict(2, 0.1), 10)));
    reader.pause();
    expect(seen.rows).toMatchObject([{ step: 5 }, { step: 10, inferred: false, line: 8 }]);
  });

  test.each([dict(1, 0.1), 'step=1 loss=0.25', 'step:1 - a/b:0.25'])(
    '%s waits for its line end, and no longer',
    (row) => {
      const [live, ended] = [open(''), open('')];
      for (const { reader } of [live, ended]) reader.push(Buffer.from(row));
      live.reader.pause();
      expect(live.seen.rows).toEqual([]);
      live.reader.push(Buffer.from('\n'));
      live.reader.pause();
      expect([live.seen.rows.length, live.reader.end(), ended.reader.end()]).toEqual([1, false, true]);
      expect(ended.seen.rows).toEqual(live.seen.rows);
    },
  );
});

describe('properties', () => {
  const logs = [...RECORDED.map(fixture), ...Object.values(TRAINERS).map(([log]) => Buffer.from(log))];

  test('a pause after every byte changes nothing', () => {
    for (const log of logs) {
      const { seen, reader } = open(log);
      for (let at = 0; at < log.length; at++) {
        reader.push(log.subarray(at, at + 1));
        reader.pause();
      }
      reader.end();
      expect(seen).toEqual(read(log));
    }
  });

  test('an end that returns false changes nothing', () => {
    fc.assert(
      fc.property(fc.constantFrom(...logs), fc.nat(), (log, place) => {
        const { seen, reader } = open(log);
        reader.push(log.subarray(0, place % log.length));
        if (reader.end()) return;
        reader.push(log.subarray(place % log.length));
        reader.end();
        expect(seen).toEqual(read(log));
      }),
      SEEDED,
    );
  });

  test('any double comes back from each grammar', () => {
    const repr = (value) =>
      Object.is(value, -0) ? '-0.0' : String(value).replace('NaN', 'nan').replace('Infinity', 'inf');
    const writers = [
      (step, value) => `\r${bar(0, 1e6)}${written(`{'a/loss': '${value}', 'epoch': '1'}`, step, 1e6)}`,
      (step, value) => `${RAY}step:${step} - a/loss:np.float64(${value})\n`,
      (step, value) => `rollout ${step}: {'a/loss': ${value}}\n`,
      (step, value) => `step=${step} a/loss=${value}\n`,
      (step, value) => `${step}: step 1 | a/loss ${value}\n`,
    ];
    fc.assert(
      fc.property(fc.constantFrom(...writers), fc.nat(99_999), fc.double(), (writer, step, value) => {
        expect(read(writer(step, repr(value))).rows).toMatchObject([{ step, values: { 'a/loss': value } }]);
      }),
      { ...SEEDED, numRuns: 500 },
    );
  });

  test('spliced pieces of logs and random bytes give only whole steps, and never throw', () => {
    const piece = fc
      .tuple(fc.constantFrom(...logs), fc.nat(), fc.nat(600))
      .map(([log, start, length]) => log.subarray(start % log.length, (start % log.length) + length));
    fc.assert(
      fc.property(fc.array(fc.oneof(piece, piece, fc.uint8Array()), { maxLength: 20 }), (pieces) => {
        for (const { step } of read(Buffer.concat(pieces)).rows) expect(Number.isInteger(step) && step >= 0).toBe(true);
      }),
      { ...SEEDED, numRuns: 300 },
    );
  });

  test.each([
    '1',
    ' ',
    'a ',
    'a=1 ',
    '[',
    '(',
    '%|',
    `${bar(1)} `,
    `{${bar(1)}`,
    "{'a': ",
    '\x1b]',
    'a.',
    'a:',
    '─',
    '1s ',
  ])('a long line of %j does not hang', (unit) => {
    const starts = ['', 'step:1 - a/loss:', 'Step 1 | loss:', "{'loss': ", 'Traceback (most recent call last):\n'];
    for (const start of starts)
      expect(read(`${start}${unit.repeat(1e6 / unit.length)} loss Error: !\n`).rows.length).toBeLessThan(2);
  });
});

test('any text is recognised, and no binary file', () => {
  const texts = ['', 'hello', Buffer.from('\uFEFFloss=1', 'utf16le'), Buffer.from('caf\xe9 au lait', 'latin1')];
  for (const text of [...texts, `${'\0'.repeat(500)}step=1 loss=1`, ...RECORDED.map(fixture)])
    expect(consoleFormat.recognises(headOf(text))).toBe(true);
  const [noise] = fc.sample(fc.uint8Array({ minLength: 4000, maxLength: 4000 }), {
    seed: 1,
    numRuns: 1,
    unbiased: true,
  });
  const weights = readFileSync(join(ROOT, 'media/sample/base/model.safetensors'));
  for (const bytes of [noise, Buffer.concat([Buffer.from([7, 0]), noise]), weights, new Uint8Array(100)])
    expect(consoleFormat.recognises(headOf(bytes))).toBe(false);
});
