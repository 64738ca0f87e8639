// Results whose checkpoints were overwritten, or whose training was replaced by another in the same folder.
import { cpSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { loadWeightChanges } from '../../../src/store/analyses';
import { loadSetups } from '../../../src/store/setups';
import { copySample, readJson, runCli, scratchFolder, write, writeSet } from '../../support/helpers';
import { viewOf } from '../../support/results';
import { editWeights, floats } from '../../support/safetensors';

const sample = copySample();
const SET = writeSet([
  { prompt: '12+34=', response: '46' },
  { prompt: '5+6=', response: '11' },
]);
const STEPS = [40, 80, 120, 160];
const kl = (...args) =>
  runCli(['kl', ...args, '--ref', join(sample, 'base'), '--on-task', SET, '--device', 'cpu', '--format', 'json']);
const curveOf = ({ stdout }) =>
  JSON.parse(stdout).checkpoints.map(({ step, summary }) => [step, summary.kl.onTask.mean]);
const historyOf = (name) =>
  readJson(join(sample, name, 'trainer_state.json')).log_history.filter((row) => 'reward' in row);

async function tableKl(run) {
  const { stdout, stderr } = await runCli(['metrics', run, '--kl', '--format', 'csv']);
  const [header, ...rows] = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(','));
  const column = header.indexOf('exact on-task KL per token');
  return { steps: rows.filter((row) => row[column]).map(([step]) => Number(step)), stderr };
}

/** Trains the sample's run `name` into `run` up to `last`, as each kind of trainer would. */
const TRAINERS = {
  'the Hugging Face Trainer, whose log is written over': (run, name, last) => {
    for (const step of STEPS.filter((each) => each <= last))
      cpSync(join(sample, name, `checkpoint-${step}`), join(run, `checkpoint-${step}`), { recursive: true });
    const rows = historyOf(name).filter(({ step }) => step <= last);
    write(join(run, 'metrics.jsonl'), rows.map(({ step, reward }) => `${JSON.stringify({ step, reward })}\n`).join(''));
  },
  'the Hugging Face Trainer with no other log': (run, name, last) => {
    for (const step of STEPS.filter((each) => each <= last))
      cpSync(join(sample, name, `checkpoint-${step}`), join(run, `checkpoint-${step}`), { recursive: true });
  },
  'a trainer with a console log that is appended to': (run, name, last) => {
    const filter = (path) => !path.endsWith('trainer_state.json');
    for (const step of STEPS.filter((each) => each <= last))
      cpSync(join(sample, name, `checkpoint-${step}`), join(run, `global_step_${step}`), { recursive: true, filter });
    const lines = historyOf(name)
      .filter(({ step }) => step <= last)
      .map(({ step, reward }) => `step:${step} - critic/score/mean:${reward.toFixed(3)} - actor/lr:0.001\n`);
    const log = join(run, 'train.log');
    write(log, (statSync(log, { throwIfNoEntry: false }) ? readFileSync(log, 'utf8') : '') + lines.join(''));
  },
};

let ofSecond;
beforeAll(async () => void (ofSecond = curveOf(await kl(join(sample, 'grpo-beta-0.2')))));

describe.each(Object.keys(TRAINERS))('a relaunch into the same folder by %s', (trainer) => {
  test('keeps the old results, marked, and out of every curve', async () => {
    const run = join(scratchFolder(), 'run');
    TRAINERS[trainer](run, 'grpo-beta-0', 160);
    await kl(run);
    expect((await tableKl(run)).steps).toEqual(STEPS);

    // The old step 160 stays on disk, and the old step 120 is deleted.
    for (const name of ['checkpoint-120', 'global_step_120']) rmSync(join(run, name), { recursive: true, force: true });
    TRAINERS[trainer](run, 'grpo-beta-0.2', 80);
    const before = await tableKl(run);
    expect(before.steps).toEqual([]);
    expect(before.stderr).toMatch(/Not showing \S+40, \S+80: the checkpoint was overwritten/);

    const again = await kl(run);
    expect(curveOf(again)).toEqual(ofSecond.slice(0, 2));
    expect(again.stderr).toMatch(/Not showing \S+120, \S+160: it belongs to an earlier training/);
    expect((await tableKl(run)).steps).toEqual([40, 80]);
    const { candidates } = JSON.parse((await runCli(['compare', run, '--format', 'json'])).stdout).tradeOff;
    expect(candidates.map(({ step }) => step).toSorted()).toEqual([40, 80]);
    const [{ leftOut }] = JSON.parse((await runCli(['setups', run, '--format', 'json'])).stdout).setups;
    expect(leftOut.map(({ step, stale }) => `${step} ${stale}`)).toEqual([
      '40 overwritten',
      '80 overwritten',
      '120 earlier-training',
      '160 earlier-training',
    ]);
  }, 60_000);
});

test('a relaunch shows from its first logged steps, before it has saved a checkpoint', async () => {
  const run = join(scratchFolder(), 'run');
  const train = TRAINERS['a trainer with a console log that is appended to'];
  train(run, 'grpo-beta-0', 80);
  await kl(run);
  rmSync(join(run, 'train.log'));
  train(run, 'grpo-beta-0.2', 30);
  const { stderr, status } = await runCli(['trajectory', run]);
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/global_step_40, global_step_80: it belongs to an earlier/),
  ]);
});

test('a resume leaves the results before it in the curve, deleted or not', async () => {
  const run = join(scratchFolder(), 'run');
  TRAINERS['a trainer with a console log that is appended to'](run, 'grpo-beta-0', 120);
  await kl(run);
  rmSync(join(run, 'global_step_40'), { recursive: true });
  const resumed = [81, 82, 83, 84, 85].map((step) => `step:${step} - critic/score/mean:-1.000 - actor/lr:0.001\n`);
  write(join(run, 'train.log'), readFileSync(join(run, 'train.log'), 'utf8') + resumed.join(''));
  expect(curveOf(await kl(run)).map(([step]) => step)).toEqual([40, 80]);
});

test('with no log at all, a deleted checkpoint goes with the training that was written over', async () => {
  const run = join(scratchFolder(), 'run');
  const train = (name, last) => {
    TRAINERS['a trainer with a console log that is appended to'](run, name, last);
    rmSync(join(run, 'train.log'));
  };
  train('grpo-beta-0', 120);
  await kl(run);
  rmSync(join(run, 'global_step_120'), { recursive: true });
  train('grpo-beta-0.2', 40);
  const again = await kl(run);
  expect(curveOf(again).map(([step]) => step)).toEqual([40, 80]);
  expect(again.stderr).toMatch(/global_step_80 is older than global_step_40, so it may be left over/);
});

describe('one changed weight in a file too large to sample whole, with its size and time kept', () => {
  const run = join(scratchFolder(), 'run');
  const checkpoint = join(run, 'checkpoint-40');
  const file = join(checkpoint, 'model.safetensors');
  const flip = () => {
    const bytes = readFileSync(file);
    // Between the first two places that are sampled.
    bytes[40_000] ^= 1;
    write(file, bytes);
    utimesSync(file, 1e9, 1e9);
  };

  test('is noticed, takes the analyses with it, and is undone by restoring the weight', async () => {
    cpSync(join(sample, 'grpo-beta-0/checkpoint-40'), checkpoint, { recursive: true });
    editWeights(checkpoint, (tensors) => {
      tensors['model.layers.0.self_attn.rotary_emb.inv_freq'] = floats([2 ** 20], Array(2 ** 20).fill(1));
    });
    utimesSync(file, 1e9, 1e9);
    const first = await kl(checkpoint);
    await runCli(['weights', checkpoint, '--ref', join(sample, 'base')]);
    await runCli(['distribution', checkpoint, '--jensen-shannon', '--device', 'cpu']);
    expect(loadWeightChanges(run)).toHaveLength(1);

    flip();
    expect(loadSetups(run, 'kl').setups[0].results[0].unconfirmed).toMatchObject([{ file }]);
    expect((await runCli(['distribution', checkpoint])).stderr).toMatch(/was overwritten.*\n.*out of date/);
    expect(viewOf(run)).toMatchObject({ checkpoints: [], stale: [{ step: 40, stale: 'overwritten' }] });
    expect(loadWeightChanges(run)).toEqual([]);
    expect((await kl(checkpoint)).stderr).not.toMatch(/is unchanged/);
    expect((await runCli(['distribution', checkpoint])).stdout).toMatch(/Jensen.*not measured/);

    flip();
    const restored = await kl(checkpoint);
    expect([restored.stdout, restored.stderr]).toEqual([first.stdout, expect.stringContaining('is unchanged')]);
    expect((await runCli(['distribution', checkpoint])).stdout).toMatch(/Jensen.* 0\.0/);
  }, 60_000);
});

test.each([
  ['rounded to two decimals', ({ step, reward }) => ({ step, reward: Number(reward.toFixed(2)) })],
  ['counted from zero', ({ step, reward }) => ({ step: step - 1, reward })],
  ['cut short', ({ step, reward }) => (step < 10 ? { step, reward } : {})],
])('the same training in a log that is %s is no relaunch', async (_, rewrite) => {
  const run = join(scratchFolder(), 'run');
  const filter = (path) => !path.endsWith('trainer_state.json');
  cpSync(join(sample, 'grpo-beta-0/checkpoint-40'), join(run, 'checkpoint-40'), { recursive: true, filter });
  const rows = Array.from({ length: 40 }, (_, index) => ({ step: index + 1, reward: Math.sin(index) }));
  const log = (all) => write(join(run, 'metrics.jsonl'), all.map((row) => `${JSON.stringify(row)}\n`).join(''));
  log(rows);
  await kl(run);
  expect(loadSetups(run, 'kl').setups[0].results[0].evidence.curve.points.at(-1)).toEqual([39, Math.sin(38)]);
  log(rows.map(rewrite));
  expect(await tableKl(run)).toEqual({ steps: [40], stderr: expect.not.stringContaining('warning') });
});
