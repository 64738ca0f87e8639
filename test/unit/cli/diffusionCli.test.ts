import { parse } from 'csv-parse/sync';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { mean } from '../../../src/base/statistics';
import { computedKlFrom, klSetupsOf } from '../../../src/runs/computedKl';
import { copyPolicy, DIFFUSION, expectDppoValues, scorePolicy, SEED } from '../../support/diffusion';
import { CPU, editJson, expectClose, readJson, ROOT, runCli } from '../../support/helpers';
import { loadResults } from '../../support/results';

const WANTED = readJson(join(DIFFUSION, 'run/expected.json'));
const FLAGS = ['--on-task', 'on-task.npz', '--off-task', 'off-task.npz', '--seed', String(SEED), '--device', 'cpu'];
const SWIFTSHADER = process.env.RUNLENS_SWIFTSHADER;

test('kl scores a whole run, saves it, and uses what is saved and whole', async () => {
  const at = copyPolicy('run');
  const kl = (...args) => runCli(['kl', ...args, ...FLAGS], { cwd: at() });
  const { checkpoints } = JSON.parse((await kl('.', '--format', 'json')).stdout);
  expect(checkpoints.map(({ step }) => step)).toEqual([0, 10, 20]);
  for (const { step, sets } of checkpoints)
    sets.forEach(({ samples }, set) => expectDppoValues(samples, WANTED[step][set]));
  const onTask = mean(WANTED[20][0].map((sample) => sample.kl));
  expectClose(computedKlFrom(klSetupsOf(at())[0]).checkpoints[2].kl.sequence, onTask, 1e-4);

  const damaged = readdirSync(at('.runlens/diffusion')).find((name) => name.startsWith('state_10'));
  editJson(at('.runlens/diffusion', damaged), (result) => (result.rows[0][2].byStep.pop(), result));
  expect(loadResults(at(), 'diffusion').problems).toEqual([expect.stringContaining('values are missing')]);
  const { stdout, stderr } = await kl('checkpoint/state_20.pt', 'checkpoint/state_10.pt', '--format', 'csv');
  expect(stderr.match(/\S+ is unchanged/g)).toEqual(['state_20.pt is unchanged']);
  const rows = parse(stdout, { columns: true }).filter(({ step, role }) => step === '20' && role === 'on-task');
  const meansOf = (measure) => rows.filter((row) => row.measure === measure).map((row) => Number(row.mean));
  expectClose(meansOf('kl')[0], onTask, 1e-4);
  expectClose(meansOf('klByStep')[5], mean(WANTED[20][0].map(({ byStep }) => byStep[5])), 1e-4);
  expectClose(meansOf('klByAction')[1], mean(WANTED[20][0].map(({ byAction }) => byAction[1])), 1e-4);

  const table = (await kl('checkpoint/state_20.pt', '--ref', 'checkpoint/state_10.pt')).stdout;
  const offTask = mean(WANTED['20 against 10'].map((sample) => sample.kl));
  expect(table).toMatch(new RegExp(`Reference: state_10.pt[^]*off-task.npz +off-task +${offTask.toPrecision(4)} `));
});

test.each([
  [[], /none were given. Add an on-task set \(--on-task\)/],
  [['--temperature', '2', ...FLAGS], /--temperature: this option does not apply to a diffusion policy/],
  [[join(ROOT, 'media/sample/base'), ...FLAGS], /base: this is not a diffusion policy/],
  [['--ref', 'absent.pt', ...FLAGS], /absent.pt: there is no such file/],
])('kl refuses bad input with one message (%#)', async (args, message) => {
  const { status, stdout, stderr } = await runCli(['kl', 'checkpoint/state_20.pt', ...args], {
    cwd: copyPolicy('run')(),
  });
  expect([status, stdout, stderr.trim().split('\n')]).toEqual([2, '', [expect.stringMatching(message)]]);
});

// Only Linux has the driver; .ci/run insists on it.
test.skipIf(!SWIFTSHADER && !process.env.CI).each(['unet', 'ddim-state-action'])('%s runs on WebGPU', async (name) => {
  process.env.VK_ICD_FILENAMES = SWIFTSHADER;
  const at = (file) => join(DIFFUSION, name, file);
  const { samples } = await scorePolicy(at('checkpoint/state_10.pt'), at('chains.npz'), {}, { ...CPU, name: 'webgpu' });
  expectDppoValues(samples, readJson(at('expected.json')).given);
});
