import fc from 'fast-check';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { CUDA_12, CUDA_13 } from '../../../src/cuda/builds';
import { platformHasCuda, RUNTIME_VERSION } from '../../../src/cuda/components';
import { cudaFolder, downloadFolderOf, findLibraries } from '../../../src/cuda/findLibraries';
import { linkLibraries } from '../../../src/cuda/linkLibraries';
import { packageIndexes, readPipConfig } from '../../../src/doctor/cuda/packageIndex';
import { applySetUp, describePlan, planSetUp } from '../../../src/doctor/cuda/setUp';
import { scriptOf } from '../../../src/jobs/slurm/script';
import { DEFAULT_SLURM_SETTINGS } from '../../../src/jobs/slurm/settings';
import { jobOf, readJson, ROOT, runCli, scratchFolder, write } from '../../support/helpers';
import { sendRange } from '../../support/mockHub';
import { libraryLinking, startMockIndex, withTinyWheel } from '../../support/mockIndex';
import { isolate, pythonEnvironment, SITE } from '../../support/pythonEnvironment';
import { pathWithCards } from '../../support/standInGpus';

vi.mock('node:timers/promises', () => ({ setTimeout: async () => {} }));

const PROVIDER = CUDA_13.provider;
const CUDNN = CUDA_12.components.at(-1);
const { signal } = new AbortController();
let home;

beforeEach(() => {
  home = scratchFolder();
  isolate(vi.stubEnv, home);
  vi.stubEnv('PATH', pathWithCards(''));
});
afterEach(() => vi.unstubAllEnvs());

const namesFoundIn = (folder, findings = findLibraries(CUDA_13)) =>
  findings.filter((finding) => finding.folder?.startsWith(folder)).map(({ component }) => component.name);
const LIBRARIES = [...CUDA_13.components, ...CUDA_13.extras];
const ALL = LIBRARIES.map(({ name }) => name);

test('the pinned provider is that of the installed runtime', () => {
  expect(RUNTIME_VERSION).toBe(readJson(join(ROOT, 'node_modules/onnxruntime-node/package.json')).version);
});

describe.skipIf(!platformHasCuda())('finding libraries', () => {
  test.each([
    ['VIRTUAL_ENV', ''],
    ['CONDA_PREFIX', ''],
    ['PATH', 'bin'],
    ['RUNLENS_CUDA_PATH', 'bin/python3'],
    ['RUNLENS_CUDA_PATH', SITE],
  ])('in the environment that %s names by "%s"', (variable, part) => {
    const environment = pythonEnvironment(join(home, 'my env'));
    expect(namesFoundIn(environment)).toEqual([]);
    vi.stubEnv(variable, join(environment, part));
    expect(namesFoundIn(environment)).toEqual(ALL);
  });

  test("passes over another release's provider, and what is built for CUDA 12", () => {
    const older = pythonEnvironment(join(home, 'older'), { release: '1.30.0' });
    expect(namesFoundIn(older, findLibraries(CUDA_13, [older]))).toEqual(ALL.slice(1));
    const twelve = pythonEnvironment(join(home, 'twelve'), { cuda: 12, release: RUNTIME_VERSION });
    expect(namesFoundIn(twelve, findLibraries(CUDA_13, [twelve]))).toEqual(['cuRAND 10']);
  });

  test('passes over a provider that does not say which CUDA it links, whatever lies beside it', () => {
    const environment = pythonEnvironment(join(home, 'env'));
    const file = join(environment, SITE, 'onnxruntime/capi', PROVIDER.libraries[0]);
    const whole = readFileSync(file);
    for (const content of ['no library', whole.subarray(0, 200), Buffer.from(whole).fill(0xff, 0x28, 0x40)]) {
      write(file, content);
      expect(namesFoundIn(environment, findLibraries(CUDA_13, [environment]))).toEqual(ALL.slice(1));
    }
  });

  test("goes on using the first release's downloads, and takes its cuDNN for CUDA 13 alone", () => {
    const downloads = {
      [`onnxruntime-gpu-${RUNTIME_VERSION}`]: PROVIDER.libraries,
      'nvidia-cuda-runtime-13.2.86': ['libcudart.so.13'],
      'nvidia-cublas-13.4.3.11': ['libcublas.so.13', 'libcublasLt.so.13'],
      'nvidia-curand-10.4.5.76': ['libcurand.so.10'],
      'nvidia-cuda-nvrtc-13.2.86': ['libnvrtc.so.13'],
      'nvidia-cudnn-cu13-9.28.1.4': ['libcudnn.so.9'],
    };
    for (const [folder, names] of Object.entries(downloads))
      for (const name of names) write(join(cudaFolder(), folder, name), libraryLinking('libcudart.so.13'));
    write(join(cudaFolder(), 'folders.json'), {
      folders: Object.keys(downloads).map((name) => join(cudaFolder(), name)),
    });
    expect(namesFoundIn(cudaFolder())).toEqual(ALL);
    expect(namesFoundIn(cudaFolder(), findLibraries(CUDA_12))).toEqual(['cuRAND 10']);
  });

  test("a project's environment is used only after consent, and then everywhere", async () => {
    const environment = pythonEnvironment(join(home, 'project/.venv'));
    const run = (...args) => runCli(args, { cwd: dirname(environment) });
    const refused = await run('setup-cuda');
    expect(refused).toMatchObject({ status: 2, stderr: expect.stringMatching(/needs your confirmation.*--yes/) });
    expect(refused.stderr).toContain(`use ${environment}/${SITE}/onnxruntime/capi`);
    expect((await run('setup-cuda', '--dry-run', '--yes')).status).toBe(0);
    expect(namesFoundIn(environment)).toEqual([]);

    // The real runtime gets as far as opening the environment's file, which is no library.
    const { stdout } = await run('setup-cuda', '--yes');
    expect(stdout).toMatch(/CUDA.* cannot be used: .*cuda-links.*providers_shared\.so: file too short/);
    expect(namesFoundIn(environment)).toContain(PROVIDER.name);

    await run('setup-cuda', '--remove');
    expect(namesFoundIn(environment)).toEqual([]);
  });

  test("links the libraries and their companions beside our runtime, and no other of the environment's", () => {
    const environment = pythonEnvironment(join(home, 'env'));
    const links = linkLibraries('/our/runtime', CUDA_13, findLibraries(CUDA_13, [environment]));
    expect(readdirSync(links).sort()).toEqual(
      [...LIBRARIES.flatMap(({ libraries }) => libraries), 'libcudnn_ops.so.9', 'libonnxruntime.so.1'].sort(),
    );
    expect(readlinkSync(join(links, 'libonnxruntime.so.1'))).toBe('/our/runtime/libonnxruntime.so.1');
    expect(linkLibraries('/our/runtime', CUDA_13, findLibraries(CUDA_13, [environment]))).toBe(links);
  });

  test("a Slurm script leads its tasks to the submitter's libraries", () => {
    const environment = pythonEnvironment(join(home, 'env'));
    vi.stubEnv('VIRTUAL_ENV', environment);
    const script = (device) =>
      scriptOf(
        {
          name: 'runlens-1',
          folder: '/run/job',
          job: jobOf('/run/checkpoint-1', '/base', '/set.jsonl'),
          plan: { checkpoints: [{ path: '/run/checkpoint-1' }] },
          settings: DEFAULT_SLURM_SETTINGS,
          placement: { device },
          wantsGpu: device !== 'cpu',
        },
        { node: 'node', cli: 'cli.js' },
      );
    expect(script('cpu')).not.toContain('RUNLENS_CUDA_PATH');
    const [, path] = /^export RUNLENS_CUDA_PATH=(.*)$/m.exec(script('auto'));
    const onLoginNode = findLibraries(CUDA_13);
    vi.stubEnv('VIRTUAL_ENV', undefined);
    vi.stubEnv('RUNLENS_CUDA_PATH', path);
    expect(findLibraries(CUDA_13)).toEqual(onLoginNode);
    expect(namesFoundIn(environment)).toEqual(ALL);

    const twelve = pythonEnvironment(join(home, 'twelve'), { cuda: 12 });
    vi.stubEnv('VIRTUAL_ENV', twelve);
    const [, both] = /^export RUNLENS_CUDA_PATH=(.*)$/m.exec(script('cuda'));
    vi.stubEnv('VIRTUAL_ENV', undefined);
    vi.stubEnv('RUNLENS_CUDA_PATH', both);
    expect(findLibraries(CUDA_13)).toEqual(onLoginNode);
    expect(namesFoundIn(home, findLibraries(CUDA_12))).toEqual(CUDA_12.components.map(({ name }) => name));
  });
});

describe('choosing an index', () => {
  const indexes = (...environments) => packageIndexes(undefined, environments).map(String);

  test("follows pip's order: its default, the user's file, the environment's, then variables", () => {
    const environment = join(home, 'env');
    vi.stubEnv('PIP_CONFIG_FILE', '/dev/null');
    expect(indexes(environment)).toEqual([]);
    write(join(environment, SITE, 'pip/_internal/models/index.py'), 'PyPI = PackageIndex(\n "https://a.test/", x)');
    expect(indexes(environment)).toEqual(['https://a.test/simple']);
    vi.stubEnv('PIP_CONFIG_FILE', undefined);
    write(join(home, '.config/pip/pip.conf'), '\ufeff[global]\r\nIndex_URL: https://b.test/s\r\n');
    expect(indexes(environment)[0]).toBe('https://b.test/s');
    write(
      join(environment, 'pip.conf'),
      '[install]\nindex-url = https://c.test/s\nextra-index-url =\n  https://d.test/s\n# no\n  https://e.test/s\n',
    );
    expect(indexes(environment)).toEqual(['https://c.test/s', 'https://d.test/s', 'https://e.test/s']);
    vi.stubEnv('PIP_INDEX_URL', 'https://f.test/s');
    expect(indexes(environment)[0]).toBe('https://f.test/s');
    expect(packageIndexes('https://g.test/s', [environment]).map(String)).toEqual(['https://g.test/s']);
    expect(() => packageIndexes('g.test', [])).toThrow(/not an http or https address/);
  });

  test('reads back any setting, however it is spaced and whatever comes before its section', () => {
    const space = fc.constantFrom('', ' ', '\t ');
    fc.assert(
      fc.property(fc.string(), fc.webUrl(), space, fc.constantFrom('=', ':'), (before, url, gap, sign) => {
        const text = `${before}\n[global]${gap}\n${gap}index-url${gap}${sign}${gap}${url}${gap}\n`;
        expect(readPipConfig(text).get('global.index-url')).toBe(url);
      }),
    );
  });
});

describe.skipIf(!platformHasCuda())('downloading', () => {
  const provider = withTinyWheel(PROVIDER, ['LICENSE', 'module.py']);
  const cudnn = withTinyWheel(CUDNN, ['libcudnn_graph.so.9']);
  const planFor = (...urls) => ({
    steps: [provider, cudnn].map((component) => ({ component, folder: undefined })),
    extras: [],
    bytes: provider.wheel.bytes + cudnn.wheel.bytes,
    indexes: urls.map((url) => new URL(url)),
  });
  const kept = () => readdirSync(cudaFolder());

  test('unpacks only libraries and licences, reports progress, and keeps a password to the index', async () => {
    const [empty, index] = [await startMockIndex([]), await startMockIndex([provider, cudnn])];
    const plan = planFor(empty.url, index.url.replace('//', '//me:p%40ss@'));
    expect(describePlan(plan).join()).not.toMatch(/p(%40|@)ss/);
    const fractions = [];
    await applySetUp(plan, signal, (_, fraction) => fractions.push(fraction));

    expect(readdirSync(downloadFolderOf(PROVIDER.wheel))).toEqual(['LICENSE', ...PROVIDER.libraries]);
    const companion = join(downloadFolderOf(CUDNN.wheel), 'libcudnn_graph.so.9');
    expect(readFileSync(companion, 'utf8')).toBe('libcudnn_graph.so.9'.repeat(50));
    expect(namesFoundIn(cudaFolder())).toEqual([PROVIDER.name]);
    expect(namesFoundIn(cudaFolder(), findLibraries(CUDA_12))).toEqual([CUDNN.name]);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect([fractions[0] < 1, fractions.at(-1)]).toEqual([true, 1]);
    expect(index.requests.map(({ login }) => login)).toEqual(Array(2).fill(`Basic ${btoa('me:p@ss')}`));
    expect(index.downloads.map(({ login }) => login)).toEqual([undefined, undefined]);
  });

  test.each([
    ['altered', (content, response) => response.end(Buffer.from(content).fill(7, 60, 61)), /SHA-256/],
    ['too long', (content, response) => response.end(Buffer.concat([content, content])), /larger than/],
    ['refused', (_, response) => response.writeHead(403).end(), /returned HTTP 403.*pip install onnxruntime-gpu==/],
  ])('keeps nothing of a file that is %s', async (_, send, message) => {
    const index = await startMockIndex([provider, cudnn], send);
    await expect(applySetUp(planFor(index.url), signal, () => {})).rejects.toThrow(message);
    expect(kept()).toEqual([]);
  });

  test('a wheel that is cut off is resumed, and a busy index is asked again', async () => {
    const ranges = [];
    const index = await startMockIndex([provider, cudnn], (content, response) => {
      const count = ranges.push(response.req.headers.range);
      if (count === 1) return response.writeHead(503).end();
      sendRange(response.req, response, content, count === 2 ? 90 : undefined);
      if (count === 2) cut = () => response.destroy();
    });
    let cut;
    await applySetUp(planFor(index.url), signal, (_, fraction) => fraction > 0 && cut());
    expect(ranges).toEqual([undefined, undefined, 'bytes=90-', undefined]);
    expect(readdirSync(downloadFolderOf(PROVIDER.wheel))).toEqual(['LICENSE', ...PROVIDER.libraries]);
    expect(kept().filter((name) => /partial|whl/.test(name))).toEqual([]);
  });

  test('cancelling keeps the finished components, and the next set-up goes on with the other', async () => {
    const index = await startMockIndex([provider, cudnn], (content, response) =>
      content === cudnn.content ? response.write(content.subarray(0, 9)) : response.end(content),
    );
    const cancellation = new AbortController();
    const report = (message) => message.startsWith(`${CUDNN.name}: 1 MB`) && cancellation.abort(new Error('enough'));
    await expect(applySetUp(planFor(index.url), cancellation.signal, report)).rejects.toThrow('enough');
    expect(kept()).toEqual([`${CUDNN.wheel.file}.partial`, `onnxruntime-gpu-${RUNTIME_VERSION}`]);

    const next = await startMockIndex([cudnn], (content, response) =>
      response.req.headers.range === 'bytes=9-'
        ? sendRange(response.req, response, content)
        : response.writeHead(400).end(),
    );
    await applySetUp({ ...planFor(next.url), steps: [{ component: cudnn }] }, signal, () => {});
    expect(namesFoundIn(cudaFolder(), findLibraries(CUDA_12))).toEqual([CUDNN.name]);
  });

  test('a wheel that was fetched by hand is checked too', async () => {
    const wheels = dirname(write(join(home, 'wheels', PROVIDER.wheel.file), provider.content));
    const plan = planSetUp({ build: CUDA_13, places: [wheels], projects: [] });
    expect(describePlan(plan)[0]).toContain(`unpack ${wheels}`);
    await expect(applySetUp({ ...plan, indexes: [] }, signal, () => {})).rejects.toThrow(/SHA-256/);
  });

  test('the command asks the index nothing before consent, and refuses what is not the pinned wheel', async () => {
    const index = await startMockIndex([provider]);
    const asked = await runCli(['setup-cuda', '--index-url', index.url], { cwd: home });
    expect(asked.status).toBe(2);
    expect(asked.stderr).toContain(`download onnxruntime-gpu ${RUNTIME_VERSION} (244 MB)`);
    expect([index.requests, existsSync(cudaFolder())]).toEqual([[], false]);

    const { status, stderr } = await runCli(['setup-cuda', '--index-url', index.url, '--yes'], { cwd: home });
    expect([status, stderr]).toEqual([2, expect.stringMatching(/smaller than expected/)]);
    expect(kept()).toEqual([]);
  });
});
