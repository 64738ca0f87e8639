import { InferenceSession } from 'onnxruntime-node';
import { afterEach, describe, expect, test, vi } from 'vitest';
import {
  checkDevice,
  requireAgreement,
  requireSameResponses,
  requireSameTopTokens,
  sampleProbe,
  scoreProbes,
} from '../../../src/engine/devices/deviceCheck';
import { requireMatrixWorkOffCpu, tracePlacement } from '../../../src/engine/devices/placement';
import { probeModel, probeWith } from '../../../src/engine/devices/probeModels';
import { withAdapter, withStoredProbe } from '../../../src/engine/devices/storedProbe';
import { chooseDevice } from '../../../src/jobs/local/chooseDevice';

const { signal } = new AbortController();

afterEach(() => vi.restoreAllMocks());

describe('choosing a device', () => {
  const machine = (...working) =>
    vi.fn(async (device) => {
      if (device === 'cpu' || working.includes(device)) return device;
      throw new Error(
        device === 'cuda'
          ? 'Failed to load\nlibcudnn.so.9: cannot open shared object file'
          : 'the only adapter is a software renderer, not a GPU',
      );
    });

  test.each([
    ['linux', ['cuda', 'webgpu'], 'cuda', /^chosen automatically and checked against the CPU$/],
    ['linux', ['webgpu'], 'webgpu', /CUDA: libcudnn.so.9 was not found/],
    ['win32', ['dml'], 'dml', /WebGPU: the only adapter is a software renderer, not a GPU/],
    ['linux', [], 'cpu', /^no GPU is usable; CUDA: .*; WebGPU: /],
  ])('auto on %s with %j takes %s and says why', async (platform, working, device, reason) => {
    expect(await chooseDevice('auto', machine(...working), signal, platform)).toEqual({
      opened: device,
      device,
      reason: expect.stringMatching(reason),
    });
  });

  test('a device asked for by name is refused rather than replaced', async () => {
    const open = machine('webgpu');
    await expect(chooseDevice('cuda', open, signal, 'linux')).rejects.toThrow(
      /Device cuda: this device cannot be used: libcudnn/,
    );
    expect(open.mock.calls).toEqual([['cuda', false]]);
  });
});

describe('the check before a job', () => {
  const cpu = { device: 'cpu' };

  test("notices weights rounded to TF32's ten bits", async () => {
    const coarse = probeModel('learned');
    for (const { up, down } of coarse.layers.map(({ feedForward }) => feedForward)) {
      for (const bits of [up, down].map(({ weight }) => new Uint32Array(weight.values.buffer)))
        bits.forEach((value, index) => (bits[index] = (value + 0x1000) & ~0x1fff));
    }
    const [exact, rounded] = await scoreProbes(cpu, [probeModel('learned'), coarse]);
    expect(exact.kl.length).toBeGreaterThanOrEqual(64);
    expect(() => requireAgreement(rounded, exact)).toThrow(/differs from the CPU's/);
    expect(() => requireAgreement(rounded, exact)).toThrow(expect.objectContaining({ code: 'wrong-result' }));
    expect(() => requireAgreement({ ...exact, kl: exact.kl.with(3, NaN) }, exact)).toThrow(/by NaN/);
  });

  const asOnACard = { device: 'cpu', weightsAsStored: true };

  /** The real runtime, with a fault in what goes in or comes out. */
  function spoil({ feeds = () => {}, outputs = () => {} }) {
    const create = InferenceSession.create.bind(InferenceSession);
    vi.spyOn(InferenceSession, 'create').mockImplementation(async (...args) => {
      const session = await create(...args);
      const run = session.run.bind(session);
      const each = (tensors, change) => (
        Object.entries(tensors).forEach(([name, { data }]) => change(name, data)),
        tensors
      );
      session.run = async (given) => each(await run(each(given, feeds)), outputs);
      return session;
    });
  }

  test('has stored bfloat16 weights of real width and a LoRA, and notices wrong top tokens', () =>
    withStoredProbe(2048, async (stored) => {
      expect(stored.layers[1].feedForward.down.weight).toMatchObject({
        kind: 'stored',
        type: 'BF16',
        shape: [64, 4096],
      });
      const scoresOn = async (runtime) => (await scoreProbes(runtime, [stored], withAdapter(stored)))[0];
      const [expected, sound] = [await scoresOn(cpu), await scoresOn(asOnACard)];
      expect(Math.min(...expected.kl)).toBeGreaterThan(0.01);
      requireAgreement(sound, expected);
      requireSameTopTokens(sound.top.p, expected.top.p);
      spoil({ outputs: (name, data) => name.startsWith('topPlaces') && data.reverse() });
      const faulty = await scoresOn(asOnACard);
      requireAgreement(faulty, expected);
      expect(() => requireSameTopTokens(faulty.top.p, expected.top.p, 0.1)).toThrow(/top tokens differ/);
    }));

  test.each([
    ['loses the keys of an earlier call', { outputs: (name, data) => /^present.*keys/.test(name) && data.fill(0) }],
    ['ignores the random numbers', { feeds: (name, data) => name === 'uniforms' && data.fill(0.5) }],
    ['takes no notice of positions', { feeds: (name, data) => name === 'positions' && data.fill(0) }],
  ])('notices a decoding loop that %s, even under TF32', (_, fault) =>
    withStoredProbe(2048, async (stored) => {
      const expected = await sampleProbe(cpu, stored, false);
      expect(await sampleProbe(asOnACard, stored, true)).toEqual(expected);
      spoil(fault);
      const faulty = await sampleProbe(asOnACard, stored, true);
      expect(() => requireSameResponses(faulty, expected, 0.1)).toThrow(/of its 8 sampled responses match the CPU's/);
    }),
  );

  test.each([{}, { sigmoid: true, clamped: true }])(
    'the loop samples what the host does from a probe with rare parts, whose experts have biases (%j)',
    (mixture) =>
      withStoredProbe(2048, async (stored) => {
        const mixers = [
          { kind: 'delta-net', keySize: 16, valueSize: 16 },
          { kind: 'attention', scoreCap: 50 },
          { kind: 'latent-attention' },
          { kind: 'mamba', headSize: 80, stateSize: 128 },
        ];
        const probe = probeWith({ mixers, mixture, logitCap: true }, stored);
        expect(await sampleProbe(asOnACard, probe, true)).toEqual(await sampleProbe(cpu, probe, false));
      }),
  );

  test('notices matrix work that ran on the CPU', async () => {
    const nodes = await tracePlacement((traceFolder) => scoreProbes({ ...cpu, traceFolder }, []));
    expect(nodes).toContainEqual({ operator: 'Gemm', provider: 'CPUExecutionProvider' });
    expect(() => requireMatrixWorkOffCpu([...nodes, { operator: 'Add', provider: 'WebGpuExecutionProvider' }])).toThrow(
      /on the CPU/,
    );
  });

  test("measures the CPU's noise floor: second order in rounding for KL, first order for k1", async () => {
    const { noiseFloor } = await checkDevice('cpu', false);
    expect(noiseFloor.kl).toBeGreaterThan(0);
    expect(noiseFloor.kl).toBeLessThan(1e-9);
    expect(noiseFloor.k1).toBeGreaterThan(1e-8);
    expect(noiseFloor.k1).toBeLessThan(1e-4);
  });
});
