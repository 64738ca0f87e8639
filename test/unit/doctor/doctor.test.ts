import { execFile } from 'node:child_process';
import { cpSync, existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { copyRuntime, ownPlatform } from '../../../scripts/runtime.mjs';
import { platformHasCuda } from '../../../src/cuda/components';
import { againstCpu, againstPyTorch, PYTORCH_KL, TEST_CHECKPOINT, TEST_SET } from '../../../src/doctor/testDevice';
import { FIXTURES, readJson, ROOT, scratchFolder, write } from '../../support/helpers';
import { listingOf, pathWithCards, standInScorer } from '../../support/standInGpus';

/** A copy outside the checkout, laid out as a package is, with the runtime for `platforms`. */
function installation(platforms = []) {
  const folder = scratchFolder();
  for (const part of ['dist/cli.js', 'dist/scorer.js', 'media/sample'])
    cpSync(join(ROOT, part), join(folder, part), { recursive: true });
  copyRuntime(join(folder, 'dist'), platforms);
  const run = (args, env = {}) =>
    promisify(execFile)(process.execPath, ['dist/cli.js', ...args], {
      cwd: folder,
      env: { ...process.env, ...env },
    }).catch((failure) => failure);
  return { folder, run };
}

test("the value that the CPU is held to is PyTorch's", () => {
  expect(PYTORCH_KL).toBe(readJson(join(FIXTURES, 'sample-kl.json'))[TEST_CHECKPOINT][TEST_SET]);
});

test('a small error in one sample, a NaN or a missing sample makes a device wrong', () => {
  expect(againstCpu([0.1, 0.200001], [0.1, 0.2]).state).toBe('works');
  for (const device of [[0.1, 0.2003], [NaN, 0.2], [0.1]]) expect(againstCpu(device, [0.1, 0.2]).state).toBe('wrong');
  for (const cpu of [[PYTORCH_KL * 1.002], []]) expect(againstPyTorch(cpu).state).toBe('wrong');
});

test("the lock file marks no install script, so that older npm does not start the runtime's CUDA download", () => {
  const { packages } = readJson(join(ROOT, 'package-lock.json'));
  expect(Object.keys(packages).filter((name) => packages[name].hasInstallScript)).toEqual([]);
});

describe.skipIf(!platformHasCuda())('runlens doctor', () => {
  const withDriver = (driver) => ({
    PATH: pathWithCards(listingOf({ driver }, { driver, free: 2048 }, { driver, free: 81000 })),
  });

  test("passes a package's CPU, says what CUDA lacks, and leaves nothing in the home folder", async () => {
    const { folder, run } = installation([ownPlatform()]);
    const home = scratchFolder();
    // Conda can put another release of the runtime on the library path.
    const other = join(write(join(folder, 'conda/libonnxruntime.so.1'), 'no library'), '..');
    const env = { ...withDriver('550.54.15'), HOME: home, LD_LIBRARY_PATH: other, ORT_DISABLE_TELEMETRY: undefined };
    const { code, stdout } = await run(['doctor', '--device', 'cuda', '--gpus', '2'], env);
    expect(stdout).toMatch(/CPU +works: its KL is within \d\.\de-\d+ nats per token of PyTorch/);
    expect(stdout).toMatch(/CUDA, GPU 2 +cannot be used: its provider libraries are not installed/);
    expect(stdout).toMatch(/Build +CUDA 12 with ONNX Runtime 1.26.0/);
    expect(stdout).toContain(
      'run "runlens setup-cuda". These libraries are missing: ONNX Runtime 1.26.0 and its CUDA provider',
    );
    expect(code).toBe(1);
    expect(readdirSync(home)).toEqual([]);
    expect(existsSync(join(folder, 'media/sample/grpo-beta-0/.runlens'))).toBe(false);
  });

  test('tests each idle card by itself, and catches one that computes something else', async () => {
    const { folder, run } = installation();
    const { script } = standInScorer(`if (card === 'GPU-cc33' && request.job) request.job.temperature = 1.01;`);
    cpSync(script, join(folder, 'dist/scorer.js'));
    const { code, stdout } = await run(['doctor', '--device', 'cuda', '--format', 'json'], withDriver('580.65.06'));
    const { ok, devices, cuda } = JSON.parse(stdout);
    expect(devices.map(({ gpu, state }) => [gpu, state])).toEqual([
      [undefined, 'works'],
      ['0', 'works'],
      ['1', 'skipped'],
      ['2', 'wrong'],
    ]);
    expect([code, ok, cuda.driverProblem]).toEqual([1, false, null]);
  });
});

test('without a runtime, or without the scorer, scoring says so and logs still work', async () => {
  const { folder, run } = installation();
  const kl = ['kl', join('media/sample', TEST_CHECKPOINT), '--ref', 'media/sample/base', '--device', 'cpu'];
  const refusal = { code: 2, stderr: expect.stringMatching(/^error: Scoring is not available: .* no model runtime/) };
  expect(await run(kl)).toMatchObject(refusal);
  rmSync(join(folder, 'dist/scorer.js'));
  expect(await run(kl)).toMatchObject(refusal);
  expect(await run(['setup-cuda'])).toMatchObject(refusal);
  expect(await run(['doctor'])).toMatchObject({ code: 1, stdout: expect.stringContaining('Nothing can be scored') });
  const { rows } = JSON.parse((await run(['metrics', 'media/sample/grpo-beta-0', '--format', 'json'])).stdout);
  expect(rows.at(-1).step).toBe(160);
});
