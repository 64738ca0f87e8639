import { cpSync, existsSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { CUDA_12 } from '../../../src/cuda/builds';
import { buildFor, obstacleOn, routeFor } from '../../../src/cuda/chooseBuild';
import { platformHasCuda } from '../../../src/cuda/components';
import { cudaFolder } from '../../../src/cuda/findLibraries';
import { scorerEnvironment } from '../../../src/jobs/local/environment';
import { readJson, ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { startMockIndex } from '../../support/mockIndex';
import { isolate, pythonEnvironment, SITE, torchEnvironment } from '../../support/pythonEnvironment';
import { listingOf, pathWith, pathWithCards } from '../../support/standInGpus';

const V100 = { name: 'Tesla V100', capability: '7.0', total: 32768 };
const M40 = { name: 'Tesla M40', capability: '5.2', total: 24576 };
let home;

beforeEach(() => isolate(vi.stubEnv, (home = scratchFolder())));
afterEach(() => vi.unstubAllEnvs());

test("the binding for CUDA 12 is that of its provider's release", () => {
  expect(readJson(join(ROOT, 'node_modules', CUDA_12.bindingPackage, 'package.json')).version).toBe(CUDA_12.runtime);
});

test.each([
  ['580.65.06', ['7.5', '8.0', '8.6', '8.7', '8.9', '9.0', '12.0', undefined], 13],
  ['595.45.04', ['6.0', '6.1', '7.0', '10.0', '10.3', '12.1'], 12],
  ['575.57.08', ['8.0', '9.0', '12.0', undefined], 12],
  ['535.54.03', ['7.0', '8.9'], 12],
  ['580.65.06', ['3.7', '5.2'], 'card'],
  ['520.61.05', ['8.0', undefined], 'driver'],
])('driver %s with compute capability %j comes to %s', (driver, capabilities, wanted) => {
  for (const capability of capabilities)
    expect(obstacleOn({ driver, capability })?.of ?? buildFor({ driver, capability }).major, capability).toBe(wanted);
});

describe.skipIf(!platformHasCuda())('setting up', () => {
  const plan = (PATH, ...flags) => runCli(['setup-cuda', '--dry-run', ...flags], { cwd: home, env: { PATH } });
  const downloadsIn = ({ stderr }) => Array.from(stderr.matchAll(/: download (\S+ \S+)/g), ([, wheel]) => wheel);
  const cards = (...each) => pathWithCards(listingOf(...each));

  test('a current driver gets CUDA 13, with neither cuDNN nor NVRTC', async () => {
    const planned = await plan(cards({}));
    expect(downloadsIn(planned).map((wheel) => wheel.split(' ')[0])).toEqual([
      'onnxruntime-gpu',
      'nvidia-cuda-runtime',
      'nvidia-cublas',
      'nvidia-curand',
    ]);
    expect(planned.stderr).not.toContain('warning');
  });

  test("an older driver gets CUDA 12, and with PyTorch's libraries downloads only the runtime", async () => {
    const PATH = cards({ driver: '535.54.03' });
    const bare = await plan(PATH);
    expect(bare.stderr).toContain(
      'This sets up CUDA 12, since the NVIDIA driver version is 535.54.03, but CUDA 13 needs 580',
    );
    expect(downloadsIn(bare)).toHaveLength(CUDA_12.components.length);
    torchEnvironment(join(home, '.venv'), 12);
    expect(downloadsIn(await plan(PATH))).toEqual(['onnxruntime-gpu 1.26.0']);
  });

  test('the largest card decides, and one that is left out is told what would serve it', async () => {
    const { stderr } = await plan(cards(V100, {}));
    expect(stderr).toContain('This sets up CUDA 13');
    expect(stderr).toMatch(/warning: Tesla V100 has compute capability 7.0, .* pass --cuda 12\./);
  });

  test('a login node sets up either build', async () => {
    const usual = await plan(cards());
    expect(usual).toMatchObject({ status: 0, stderr: expect.stringMatching(/No NVIDIA driver was found.*--cuda 12/) });
    expect(downloadsIn(usual)[0]).toBe('onnxruntime-gpu 1.31.1');
    expect(downloadsIn(await plan(cards(), '--cuda', '12'))[0]).toBe('onnxruntime-gpu 1.26.0');
  });

  const oldDriver = `case $1 in *compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;; esac
    echo '0, GPU-aa11, 16000, 16384, 470.82.01, Tesla T4'`;

  test.each([
    [
      () => cards(M40),
      'Tesla M40 has compute capability 5.2, but the runtime for CUDA 12 supports only 6.0 and later',
      'Use a newer GPU',
    ],
    [
      () => pathWith({ 'nvidia-smi': oldDriver }),
      'the NVIDIA driver version is 470.82.01, but CUDA 12 needs 525 or later',
      'Update the driver',
    ],
  ])(
    'nothing is offered where no build runs, and the doctor and auto say the same (%#)',
    async (path, cause, nextStep) => {
      const [options, index] = [{ cwd: home, env: { PATH: path() } }, await startMockIndex([])];
      const refused = await runCli(['setup-cuda', '--yes', '--index-url', index.url], options);
      expect(refused).toMatchObject({
        status: 2,
        stderr: expect.stringContaining(`error: CUDA: ${cause}. ${nextStep}`),
      });
      expect([downloadsIn(refused), index.requests, existsSync(cudaFolder())]).toEqual([[], [], false]);

      const { stdout } = await runCli(['doctor'], options);
      expect(stdout).toContain(`cannot be used: ${cause}\n`);
      expect(stdout).toContain(`CUDA: ${cause};`);
      expect(stdout).toContain(`${cause.slice(1)}. ${nextStep}`);
      expect(stdout).not.toContain('setup-cuda');

      const insisted = await plan(options.env.PATH, '--cuda', '13');
      expect([insisted.status, downloadsIn(insisted).length]).toEqual([0, 4]);
      expect(insisted.stderr).toMatch(new RegExp(`warning: .*${nextStep}`));
    },
  );
});

describe.skipIf(!platformHasCuda())("a scorer's build", () => {
  const install = (...majors) =>
    vi.stubEnv(
      'RUNLENS_CUDA_PATH',
      majors.map((cuda) => pythonEnvironment(join(home, `env${cuda}`), { cuda })).join(':'),
    );
  const OLDER = { driver: '550.54.15', capability: '8.0' };
  const NEWER = { ...OLDER, driver: '580.65.06' };
  const majorFor = (card) => routeFor(card).build.major;

  test('is the best that is set up and runs on its card', () => {
    install(12, 13);
    expect([NEWER, OLDER, { ...NEWER, ...V100 }, undefined].map(majorFor)).toEqual([13, 12, 12, 13]);
    install(12);
    expect([NEWER, undefined].map(majorFor)).toEqual([12, 12]);
  });

  test('CUDA 13 is tried on an older driver for the sake of cuda-compat, and the doctor says what to do if it fails', async () => {
    install(13);
    expect([OLDER, { ...NEWER, ...V100 }].map(majorFor)).toEqual([13, 12]);
    const env = { PATH: pathWithCards(listingOf(OLDER)) };
    const { stdout } = await runCli(['doctor', '--device', 'cuda'], { env });
    expect(stdout).toContain('cannot be used: the NVIDIA driver version is 550.54.15, but CUDA 13 needs 580 or later');
    expect(stdout).toContain(
      'run "runlens setup-cuda". These libraries are missing: ONNX Runtime 1.26.0 and its CUDA provider',
    );
  });

  test('CUDA 12 brings its own runtime and binding, and no other scorer inherits them', () => {
    install(12, 13);
    const script = join(home, 'dist/scorer.js');
    const bindingIn = (name) => join(home, 'node_modules', name, 'bin/napi-v6/linux/x64/onnxruntime_binding.node');
    const variables = (card) =>
      scorerEnvironment({ script, device: 'cuda', cuda: routeFor(card) }, { RUNLENS_BINDING: 'inherited' });
    write(bindingIn('onnxruntime-node'), '');
    expect(() => variables(OLDER)).toThrow(/is missing the package onnxruntime-node-cuda12/);
    cpSync(bindingIn('onnxruntime-node'), bindingIn(CUDA_12.bindingPackage));

    const { LD_LIBRARY_PATH: links, RUNLENS_BINDING } = variables(OLDER);
    expect(RUNLENS_BINDING).toBe(bindingIn(CUDA_12.bindingPackage));
    const site = join(home, 'env12', SITE);
    expect(readlinkSync(join(links, 'libonnxruntime.so.1'))).toBe(`${site}/onnxruntime/capi/libonnxruntime.so.1.26.0`);
    expect(readlinkSync(join(links, 'libcudnn.so.9'))).toBe(`${site}/nvidia/cudnn/lib/libcudnn.so.9`);
    expect(variables(NEWER).RUNLENS_BINDING).toBeUndefined();
  });
});
