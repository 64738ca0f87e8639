import { parse } from 'csv-parse/sync';
import { cpSync } from 'node:fs';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { klFormats } from '../../../src/cli/output/kl';
import { formatResults } from '../../../src/cli/output/results';
import { scorerEnvironment } from '../../../src/jobs/local/environment';
import { summarizeKl } from '../../../src/results/kl/summary';
import {
  copyModels,
  CPU,
  expectPyTorchValues,
  jobOf,
  MODEL_CASES,
  runCli,
  score,
  scratchFolder,
} from '../../support/helpers';
import { editWeights } from '../../support/safetensors';

const formatKl = (results, format) =>
  [...formatResults({ results, failures: [], failed: [] }, klFormats('token', 'kl'), format)].join('');

// No CPU is offered a fast mode. The runtime rounds only the weights there, so these are float32 ones.
const HALF = { ...CPU, precision: 'float16' };
const { samples: PYTORCH } = MODEL_CASES.find(({ name }) => name === 'llama');
const resultOf = ({ events }) => events.find(({ type }) => type === 'result').result;

beforeEach(() => vi.stubEnv('RUNLENS_CACHE', scratchFolder()));
afterEach(() => vi.unstubAllEnvs());

function setUp() {
  const at = copyModels('llama');
  return {
    at,
    job: { ...jobOf(at('llama/checkpoint-1'), at('llama/base'), at('samples.jsonl')), precision: 'float16' },
  };
}

test("float16 is near PyTorch's KL, and shares neither its chart nor its cached reference with float32", async () => {
  const { job } = setUp();
  const fast = await score(job, HALF);
  const exact = await score({ ...job, precision: undefined });
  const errors = fast.samples.map(({ kl }, index) => Math.abs(kl / PYTORCH[index].kl - 1));
  expect(Math.max(...errors)).toBeGreaterThan(1e-5);
  expect(Math.max(...errors)).toBeLessThan(1e-2);
  expectPyTorchValues(exact.samples, PYTORCH);
  expect(resultOf(fast).setup).not.toBe(resultOf(exact).setup);
  expect(formatKl([resultOf(fast)], 'table')).toContain('in fast mode float16');
  expect(formatKl([resultOf(fast)], 'table')).not.toContain('within noise floor');
});

test('a KL that float16 cannot resolve is flagged there, and not in float32', async () => {
  const { at, job } = setUp();
  cpSync(at('llama/base'), at('checkpoint-2'), { recursive: true });
  editWeights(at('checkpoint-2'), (tensors) => void (tensors['model.layers.0.input_layernorm.weight'].bytes[1] ^= 8));
  const barelyMoved = { ...job, checkpoints: [at('checkpoint-2')] };
  const [fast, exact] = [await score(barelyMoved, HALF), await score({ ...barelyMoved, precision: undefined })].map(
    resultOf,
  );
  for (const per of ['token', 'sequence'])
    expect([fast, exact].map((result) => summarizeKl(result, 'kl', per).onTask.withinNoiseFloor)).toEqual([
      true,
      false,
    ]);
  expect(formatKl([fast], 'table')).toContain('(within noise floor)');
  expect(parse(formatKl([fast], 'csv'), { columns: true })[0]).toMatchObject({
    precision: 'float16',
    noiseFloor: String(fast.device.noiseFloor.kl),
    withinNoiseFloor: 'true',
  });
});

test('weights beyond the range of float16 are refused there, with the way out', async () => {
  const { at, job } = setUp();
  // 2^17.
  editWeights(at('llama/checkpoint-1'), (tensors) =>
    tensors['model.layers.0.mlp.up_proj.weight'].bytes.set([0, 0, 0, 0x48]),
  );
  await expect(score(job, HALF)).rejects.toThrow(/overflow float16.*"float32"/);
  expect((await score({ ...job, precision: undefined })).samples[0].kl).toBeGreaterThan(0);
});

test('a device without the fast mode uses float32, and says so', async () => {
  const { at } = setUp();
  const args = ['kl', at('llama/checkpoint-1'), '--ref', at('llama/base'), '--on-task', at('samples.jsonl')];
  const { stdout, stderr } = await runCli([...args, '--device', 'cpu', '--precision', 'tf32', '--format', 'json']);
  const [result] = JSON.parse(stdout).checkpoints;
  expect(stderr).toContain('does not support tf32 precision on this machine, so float32 was used');
  expect(result.device.precision).toBe('float32');
  expectPyTorchValues(result.sets[0].samples, PYTORCH);
});

test("TF32 is off unless it is asked for, whatever the user's shell says", () => {
  const override = (precision, value) =>
    scorerEnvironment({ precision }, { NVIDIA_TF32_OVERRIDE: value }).NVIDIA_TF32_OVERRIDE;
  expect([override(undefined, '1'), override('float16', '1'), override('tf32', '0')]).toEqual(['0', '0', undefined]);
});
