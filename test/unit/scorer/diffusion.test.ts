import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { mean, spreadOf } from '../../../src/base/statistics';
import { readTorchFile } from '../../../src/checkpoints/torch/torchFile';
import { summarizeDiffusion } from '../../../src/results/diffusion/summary';
import { normals } from '../../../src/scorer/diffusion/gaussians';
import {
  copyPolicy,
  DIFFUSION,
  editConfig,
  expectDppoValues,
  npy,
  scorePolicy,
  VARIANTS,
  writeNpz,
} from '../../support/diffusion';
import { expectClose, readJson, scratchFolder, write } from '../../support/helpers';

const inRun = (name) => join(DIFFUSION, 'run', name);
const state = (step) => inRun(`checkpoint/state_${step}.pt`);
const [SETS, OF_RUN] = [['on-task.npz', 'off-task.npz'].map(inRun), readJson(inRun('expected.json'))];
const PRETRAINED = join(DIFFUSION, 'pretrain/checkpoint/state_8.pt');

async function refusalOf(scoring) {
  const error = await scoring.then(
    () => undefined,
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(InputError);
  return error.message;
}

function spoilWeight(file, name) {
  const bytes = readFileSync(file);
  bytes.writeFloatLE(NaN, readTorchFile(file).model[name].open().offset);
  write(file, bytes);
}

test.each(VARIANTS)("%s agrees with DPPO's own classes, on given and on sampled chains", async (name) => {
  const at = (file) => join(DIFFUSION, name, file);
  const { results, warnings } = await scorePolicy(at('checkpoint/state_10.pt'), [at('chains.npz'), at('obs.npy')]);
  const wanted = readJson(at('expected.json'));
  expect(results[0].sets.map(({ chains }) => chains)).toEqual(['given', 'sampled']);
  for (const { chains, samples } of results[0].sets) expectDppoValues(samples, wanted[chains]);
  expect(warnings).toEqual(name === 'annealed' ? [expect.stringContaining('annealing has replaced')] : []);
  expect(results[0].noiseFloor).toBeGreaterThan(0);
  expect(results[0].noiseFloor).toBeLessThan(1e-6);
});

describe('a run', () => {
  test("shares one setup, and builds each state's history as DPPO's dataset does", async () => {
    const { results, warnings } = await scorePolicy([0, 10, 20].map(state), SETS);
    expect(new Set(results.map(({ setup }) => setup)).size).toBe(1);
    for (const { step, sets } of results)
      sets.forEach(({ samples }, at) => expectDppoValues(samples, OF_RUN[step][at]));
    expect(results[2].sets[0].samples.map(({ episode }) => episode).join('')).toBe('000001222222');
    expect(results[2].policy.timesteps).toEqual([5, 4, 3, 2, 1, 0]);
    expect(warnings).toEqual([expect.stringMatching(/state_0.pt has the same weights as the reference/)]);

    const [first, , last] = results.map(summarizeDiffusion);
    const [on, off] = OF_RUN[20].map((samples) => mean(samples.map(({ kl }) => kl)));
    expectClose(last.onTask.mean, on, 1e-4);
    expectClose(last.ratio.value, off / on, 1e-4);
    expectClose(last.sets[1].means.byAction[2], mean(OF_RUN[20][1].map(({ byAction }) => byAction[2])), 1e-4);
    expect(first.ratio).toEqual({ value: null, reason: 'the on-task mean is zero' });
  });

  test('takes ema before model from a pre-training file, with or without its config', async () => {
    const alone = write(join(scratchFolder(), 'base.pt'), readFileSync(PRETRAINED));
    for (const reference of [PRETRAINED, alone]) {
      const { samples, warnings } = await scorePolicy(state(20), SETS[1], { reference });
      expectDppoValues(samples, OF_RUN[20][1]);
      expect(warnings).toEqual([]);
    }
  });

  test("takes another checkpoint's fine-tuned actor as the reference", async () => {
    const { samples, results } = await scorePolicy(state(20), SETS[1], { reference: state(10) });
    expectDppoValues(samples, OF_RUN['20 against 10']);
    expect(results[0].reference.name).toBe('state_10.pt');
  });

  test("takes a reference's frozen actor for the steps that it did not fine-tune", async () => {
    const at = copyPolicy('run');
    editConfig(at, /^ft_denoising_steps: 6/m, 'ft_denoising_steps: 2');
    const { samples } = await scorePolicy(state(20), SETS[1], { reference: at('checkpoint/state_10.pt') });
    const wanted = [...OF_RUN[20][1][0].byStep.slice(0, 4), ...OF_RUN['20 against 10'][0].byStep.slice(4)];
    wanted.forEach((value, step) => expectClose(samples[0].byStep[step], value, 1e-4));
  });

  test('keeps a checkpoint apart from another run’s, whose frozen actor differs', async () => {
    const [own, other] = ['mlp-plain', 'unet'].map((name) => join(DIFFUSION, name));
    const files = [other, own].map((run) => join(run, 'checkpoint/state_10.pt'));
    const { results } = await scorePolicy(files, [join(own, 'chains.npz'), join(own, 'obs.npy')]);
    expect(results[0].setup).not.toBe(results[1].setup);
    for (const { chains, samples } of results[1].sets)
      expectDppoValues(samples, readJson(join(own, 'expected.json'))[chains]);
    const { warnings } = await scorePolicy(files[1], join(own, 'obs.npy'), { reference: files[0] });
    expect(warnings).toEqual([
      expect.stringContaining('also differs from the frozen actor in the denoising steps before'),
    ]);
  });

  test('leaves out a checkpoint that diverged, and loses only the values with a broken critic', async () => {
    const at = copyPolicy('run');
    const files = [10, 20].map((step) => at(`checkpoint/state_${step}.pt`));
    spoilWeight(files[0], 'critic.Q1.layers.0.bias');
    spoilWeight(files[1], 'actor_ft.mlp_mean.layers.0.weight');
    const { results, samples, warnings } = await scorePolicy(files, SETS[1]);
    expect(results.map(({ step }) => step)).toEqual([10]);
    expect(samples[0].value).toBeNull();
    expectClose(samples[0].kl, OF_RUN[10][1][0].kl, 5e-5);
    expect(warnings.join('\n')).toMatch(
      /The critic's values are not shown.*\nLeft out .*state_20.pt: actor_ft.* contains NaN/,
    );
    expect(await refusalOf(scorePolicy(files[1], SETS[1]))).toContain('diverged');
  });
});

describe('sampled chains', () => {
  test('are the same in a subsample and across batches, and differ with the seed', async () => {
    const file = writeNpz({ states: npy([1300, 3, 3], Math.sin) });
    const all = (await scorePolicy(state(20), file)).samples;
    const { samples, results } = await scorePolicy(state(20), file, { maxRows: 20 });
    expect(results[0].sets[0].subsample).toEqual({ kept: 20, of: 1300, seed: 7 });
    expect(samples.at(-1).row).toBeGreaterThan(1024);
    for (const { row, kl } of samples) expectClose(kl, all[row].kl, 1e-4);
    expect((await scorePolicy(state(20), file, { seed: 8 })).samples[0].kl).not.toBeCloseTo(all[0].kl, 4);
    // On the policy's own chains, k1 estimates KL.
    const gaps = spreadOf(all.map(({ kl, k1 }) => k1 - kl));
    expect(Math.abs(gaps.mean)).toBeLessThan((4 * gaps.std) / Math.sqrt(all.length));
  });

  test('get standard normal noise that is unrelated between rows, draws and seeds', () => {
    const rows = Array.from({ length: 4000 }, (_, row) => row);
    const values = [...normals(0, rows, 0, 5)];
    const limit = 4 / Math.sqrt(values.length);
    expectClose(spreadOf(values).mean, 0, 0, limit);
    expectClose(spreadOf(values).std, 1, 0, limit);
    const nextRows = rows.map((row) => row + 1);
    for (const other of [normals(1, rows, 0, 5), normals(0, rows, 1, 5), normals(0, nextRows, 0, 5)])
      expectClose(mean(values.map((value, at) => value * other[at])), 0, 0, limit);
  });
});

test('reads observations in any layout that means the same', async () => {
  const [obs, chains] = [(shape) => npy(shape, Math.sin), (shape) => npy(shape, Math.cos)];
  const kl = async (arrays) => (await scorePolicy(state(20), writeNpz(arrays))).samples.map((sample) => sample.kl);
  const wanted = await kl({ obs: obs([6, 3, 3]), chains: chains([6, 7, 4, 3]) });
  expect(new Set(wanted).size).toBe(6);
  expect(await kl({ obs: obs([6, 9]), chains: chains([6, 7, 4, 3]), images: Buffer.of() })).toEqual(wanted);
  expect(await kl({ obs_trajs: obs([2, 3, 3, 3]), chains_trajs: chains([2, 3, 7, 4, 3]) })).toEqual(wanted);
  const { warnings } = await scorePolicy(state(20), writeNpz({ obs: npy([2, 3, 3], () => 250) }));
  expect(warnings).toEqual([expect.stringMatching(/as large as 250.*normalization.npz/)]);
});

test.each([
  [{ obs: npy([4, 3, 5]) }, /obs has the shape \[4, 3, 5\], but this policy needs \[samples, 3, 3\]/],
  [{ states: npy([4, 3]) }, /needs \[samples, 3, 3\].*or add traj_lengths/],
  [
    { states: npy([4, 3]), traj_lengths: npy([2], () => 3) },
    /traj_lengths should have the shape \[episodes\] and add up to 4/,
  ],
  [{ obs: npy([4, 3, 3]), chains: npy([4, 21, 4, 3]) }, /chains has the shape \[4, 21, 4, 3\].* \[4, 7, 4, 3\]/],
  [{ obs: npy([4, 3, 3]), chains: npy([5, 7, 4, 3]) }, /needs \[4, 7, 4, 3\]/],
  [{ obs: npy([4, 3, 3]), chains: npy([4, 7, 3, 4]) }, /needs \[4, 7, 4, 3\]/],
  [{ chains: npy([4, 7, 4, 3]) }, /this file contains chains, but no "obs" or "states".*\[samples, 3, 3\]/],
  [{ obs: npy([0, 3, 3]) }, /no samples/],
  [{ obs: npy([4, 3, 3], (at) => (at === 20 ? NaN : 0)) }, /obs\[2\]: this sample contains NaN/],
  [{ obs: npy([50_001, 3, 3]) }, /over the limit of 50000/],
])('refuses a bad set (%#)', async (arrays, message) => {
  const file = writeNpz(arrays);
  const refusal = await refusalOf(scorePolicy(state(20), file, { maxRows: 0 }));
  expect(refusal).toMatch(message);
  expect(refusal).toContain(file);
});

test.each([
  ['mlp-plain', 'DiffusionMLP', 'VisionDiffusionMLP', /is VisionDiffusionMLP, which is conditioned on images/],
  ['unet', 'Unet1D', 'VisionUnet1D', /is VisionUnet1D, which is conditioned on images/],
  ['mlp-plain', '.PPODiffusion\n', '.IDQLDiffusion\n', /model._target_ is IDQLDiffusion/],
  ['mlp-plain', '- 10', '- 11', /moduleList.1.linear_1.weight has shape \[10, 12\], not \[11, 12\]/],
  [
    'mlp-plain',
    'time_dim: 6',
    'time_dim: 6\n    use_layernorm: true',
    /the tensor actor.mlp_mean.moduleList.0.norm_1.* is missing/,
  ],
  ['mlp-plain-norm', 'use_layernorm: true', 'use_layernorm: false', /norm_1.weight is not used by any layer/],
  ['mlp-plain', 'time_dim: 6', 'time_dim: 6\n    skip_scale: 2', /model.actor.skip_scale is not a setting of DPPO's/],
  ['x0', 'ELU', 'SiLU', /activation_type should be ReLU or .*, but is "SiLU"/],
  ['mlp-plain', /^ft_denoising_steps: 4/m, 'ft_denoising_steps: 21', /from 1 to 20, but is 21/],
  ['mlp-plain', /^obs_dim: 3\n/m, '', /needs \$\{obs_dim\}, which is not in the config/],
  ['mlp-plain', /^obs_dim: 3/m, `obs_dim: \${eval:'__import__("os").getpid()'}`, /not plain arithmetic/],
  ['ddim-fixed', 'use_ddim: true', 'use_ddim: true\n  predict_epsilon: false', /DPPO does not allow with DDIM/],
  ['ddim-fixed', 'EtaFixed', 'EtaMine', /should be one of EtaFixed/],
  ['unet', /^horizon_steps: 4/m, 'horizon_steps: 3', /can be halved at each level, but the horizon is 3/],
  ['mlp-plain', 'model:', 'model: [', /not valid YAML/],
])('refuses %s with %s as %s', async (name, from, to, message) => {
  const at = copyPolicy(name);
  editConfig(at, from, to);
  const refusal = await refusalOf(scorePolicy(at('checkpoint/state_10.pt'), at('chains.npz')));
  expect(refusal).toMatch(message);
  expect(refusal).toContain(at('.hydra/config.yaml'));
});

test('names a missing config, a pre-training file, a cut file and a reference of another task', async () => {
  const at = copyPolicy('run');
  const file = at('checkpoint/state_20.pt');
  rmSync(at('.hydra'), { recursive: true });
  expect(await refusalOf(scorePolicy(file, SETS))).toContain(`${at('.hydra/config.yaml')}, and there is no such file`);
  expect(await refusalOf(scorePolicy(PRETRAINED, SETS))).toMatch(/from pre-training.*as its reference/);
  const reference = join(DIFFUSION, 'unet/checkpoint/state_10.pt');
  expect(await refusalOf(scorePolicy(state(20), SETS, { reference }))).toMatch(
    /its cond_steps is 1, but that of .* is 3/,
  );
  cpSync(inRun('.hydra'), at('.hydra'), { recursive: true });
  write(file, readFileSync(file).subarray(0, 9000));
  expect(await refusalOf(scorePolicy(file, SETS))).toMatch(/state_20.pt: this file is incomplete/);
});
