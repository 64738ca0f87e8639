import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InferenceSession } from 'onnxruntime-node';
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { planLimits } from '../../../src/engine/budget';
import { allowLanes, lanesOf } from '../../../src/engine/devices/lanes';
import { usableCores } from '../../../src/engine/devices/machine';
import { withSession } from '../../../src/engine/devices/runtime';
import { finalStates, layerOutputs } from '../../../src/engine/forward/forward';
import { compareHeads } from '../../../src/engine/heads/heads';
import { Graph } from '../../../src/models/graph/graph';
import { prepareJob } from '../../../src/scorer/kl/prepare';
import { setResults } from '../../../src/scorer/kl/sampleResults';
import { copyFamily, familyCase } from '../../support/families';
import * as helpers from '../../support/helpers';
import { editWeights, floats, writeConstantModel } from '../../support/safetensors';
import { QWEN_7B, QWEN_SMALL, shapedDecoder } from '../../support/shapes';

vi.mock('../../../src/engine/devices/machine', async (original) => ({ ...(await original()), usableCores: vi.fn() }));

const { expectPyTorchValues, jobOf, ROOT, scratchFolder, write } = helpers;
const SCORER = join(ROOT, 'dist/scorer.js');
const CPU = { device: 'cpu' };
const GIB = 2 ** 30;
const CUT = { ...helpers.WHOLE, chunkTokens: 48, headTokens: 40, vocabularyBlock: 64 };
const IN_LANES = { layersInLanes: () => true, headInLanes: true };

beforeEach(() => usableCores.mockReturnValue(2));
afterEach(() => vi.restoreAllMocks());

async function scoreWith({ tree, checkpoints, reference }, limits) {
  const pass = { runtime: CPU, tree, limits, onWork: () => {} };
  const side = async ({ decoder }) => ({ head: decoder.head, states: await finalStates(pass, decoder) });
  return compareHeads(pass, await side(checkpoints[0]), await side(reference), 1);
}

describe('in lanes', () => {
  beforeAll(() => allowLanes(SCORER));

  test.each(['gemma3', 'gpt-neox', 'padded', 'phi3-longrope', 'qwen3.5', 'qwen3-moe'])(
    "%s gives PyTorch's numbers, and the same bits as without them",
    async (name) => {
      const job = await prepareJob(copyFamily(name).job);
      const alone = await scoreWith(job, CUT);
      const openedHere = vi.spyOn(InferenceSession, 'create');
      const scores = await scoreWith(job, { ...CUT, ...IN_LANES, statesInMemory: 0 });
      expect(openedHere.mock.calls.length > 0, 'only mixtures stay in this thread').toBe(name === 'qwen3-moe');
      expect(scores).toEqual(alone);
      expectPyTorchValues(setResults(job.sets, job.tree.segmentRows, scores)[0].samples, familyCase(name).samples);
    },
  );

  test('a pass goes on from the states after any number of layers', async () => {
    const { tree, reference } = await prepareJob(copyFamily('gemma2').job);
    const { decoder } = reference;
    const pass = { runtime: CPU, tree, limits: { ...CUT, ...IN_LANES }, onWork: () => {} };
    const all = (rows) => rows.read(0, rows.count);
    const whole = all(await finalStates({ ...pass, limits: CUT }, decoder));
    for (const count of [1, decoder.layers.length]) {
      const inputs = await layerOutputs(pass, { ...decoder, layers: decoder.layers.slice(0, count) });
      expect(all(await finalStates(pass, decoder, inputs, count))).toEqual(whole);
    }
  });

  test('weights that travel beside the graph arrive, their owner keeps them, and a bad run spoils nothing', async () => {
    const weights = Float32Array.from({ length: 5e6 }, (_, index) => index);
    const graph = new Graph();
    const table = graph.constant('F32', [weights.length], weights);
    graph.output('y', graph.op('Gather', [table, graph.input('at', 'I32', ['N'])]));
    const model = graph.build();
    expect(model.buffers).toHaveLength(1);
    const at = (...places) => ({ at: { data: Int32Array.of(9, ...places).subarray(1), shape: [places.length] } });
    await withSession(lanesOf(CPU, true)[1], model, async (session) => {
      await expect(session.run(at(6e6))).rejects.toThrow(/out of data bounds/);
      expect((await session.run(at(3, 4_999_999))).y).toEqual(Float32Array.of(3, 4_999_999));
    });
    expect(weights[7]).toBe(7);
  });

  test.each([
    [1, 1],
    [2, 2],
    [3, 1],
    [16, 2],
    [15, 2],
  ])('%i cores make %i', (cores, count) => {
    usableCores.mockReturnValue(cores);
    expect(lanesOf(CPU, true)).toHaveLength(count);
    expect(lanesOf({ device: 'cuda' }, true)).toHaveLength(1);
  });
});

/** One of the two lanes serves some orders, and then does `what` in place of the next. */
const faultyLane = (orders, what) =>
  write(
    join(scratchFolder(), 'lane.cjs'),
    `const { parentPort, threadId } = require('node:worker_threads');
    const on = parentPort.on.bind(parentPort);
    let left = threadId % 2 ? ${orders} : Infinity;
    parentPort.on = (event, serve) => on(event, (order) => (left-- === 0 ? ${what} : serve(order)));
    require(${JSON.stringify(SCORER)});`,
  );

test.each([
  ['cannot start', () => join(scratchFolder(), 'missing.js'), /without worker threads/],
  ['ends halfway', () => faultyLane(4, 'process.exit()'), /without worker threads/],
  ['runs out of memory', () => faultyLane(4, "parentPort.postMessage({ failure: 'std::bad_alloc' })"), /half as much/],
])("where a lane %s, the job still gives PyTorch's numbers", async (_, script, message) => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  allowLanes(script());
  const job = await prepareJob(copyFamily('gemma2').job);
  const scores = await scoreWith(job, { ...CUT, ...IN_LANES });
  expectPyTorchValues(setResults(job.sets, job.tree.segmentRows, scores)[0].samples, familyCase('gemma2').samples);
  expect(logged.mock.calls).toEqual([[expect.stringMatching(message)]]);
});

test('layers run in lanes only where two fit and are large enough', () => {
  const planned = (shape, budget, device = 'cpu') => {
    const decoder = shapedDecoder(shape);
    const limits = planLimits(device, budget, { decoders: [decoder], tokens: 5000, longest: 512 });
    return Boolean(limits.layersInLanes?.(decoder));
  };
  expect([null, 1.1 * GIB, GIB].map((budget) => planned(QWEN_SMALL, budget))).toEqual([true, true, false]);
  expect([null, 4 * GIB, 8 * GIB].map((budget) => planned(QWEN_7B, budget))).toEqual([false, false, true]);
  expect([planned({ ...QWEN_SMALL, hidden: 128, inner: 256 }, null), planned(QWEN_SMALL, 8 * GIB, 'webgpu')]).toEqual([
    false,
    false,
  ]);
});

/** A GPT-2 that is just wide enough for lanes. */
function writeWideModel(seed) {
  const folder = writeConstantModel(join(scratchFolder(), 'model'), [0, 0, 0]);
  const wider = { 2: 320, 3: 4200, 6: 960, 8: 1280 };
  editWeights(folder, (tensors) => {
    for (const [name, { shape: narrow }] of Object.entries(tensors)) {
      const shape = name === 'wpe.weight' ? [8, 320] : narrow.map((size) => wider[size]);
      const length = shape.reduce((a, b) => a * b);
      const values = Float32Array.from({ length }, (_, index) => 0.1 * Math.sin(seed + index * index));
      tensors[name] = tensors[name.replace('h.0.', 'h.1.')] = floats(shape, values);
    }
  });
  helpers.editJson(join(folder, 'config.json'), { n_embd: 320, n_layer: 2, vocab_size: 4200 });
  return folder;
}

test('the scorer process starts lanes for a model that is large enough, and no number changes', async (context) => {
  const cores = (await vi.importActual('../../../src/engine/devices/machine')).usableCores();
  context.skip(cores % 2 === 1, 'an odd number of cores');
  const [checkpoint, base] = [writeWideModel(1), writeWideModel(2)];
  const set = helpers.writeSet([{ prompt_ids: [5, 4100], completion_ids: [7, 2500, 4199] }]);
  const started = write(join(scratchFolder(), 'started'), '');
  const spy = write(
    `${started}.cjs`,
    `if (require('node:worker_threads').parentPort) require('node:fs').appendFileSync(${JSON.stringify(started)}, 'x');`,
  );
  const args = ['kl', checkpoint, '--ref', base, '--on-task', set, '--device', 'cpu', '--format', 'json', '--verbose'];
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(spy)}`, RUNLENS_CACHE: scratchFolder() };
  const { stdout, stderr } = await helpers.runCli(args, { env });
  expect(stderr).not.toMatch(/worker threads/);
  expect(readFileSync(started, 'utf8')).toBe('xx');
  usableCores.mockReturnValue(1);
  const [{ kl }] = (await helpers.score(jobOf(checkpoint, base, set))).samples;
  expect(kl).toBeGreaterThan(0);
  expect(JSON.parse(stdout).checkpoints[0].sets[0].samples[0].kl).toBe(kl);
});
