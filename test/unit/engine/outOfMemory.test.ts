import { InferenceSession } from 'onnxruntime-node';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { finalStates } from '../../../src/engine/forward/forward';
import { compareHeads } from '../../../src/engine/heads/heads';
import { isOutOfMemory } from '../../../src/engine/outOfMemory';
import { sampleResponses } from '../../../src/engine/sampling/generate';
import { prepareJob } from '../../../src/scorer/kl/prepare';
import { setResults } from '../../../src/scorer/kl/sampleResults';
import { copyFamily, familyCase } from '../../support/families';
import { expectPyTorchValues, WHOLE } from '../../support/helpers';

const CUDA_ARENA = 'bfc_arena.cc:376 Failed to allocate memory for requested buffer of size 1073741824';
const create = InferenceSession.create.bind(InferenceSession);

beforeEach(() => vi.spyOn(console, 'error').mockImplementation(() => {}));
afterEach(() => vi.restoreAllMocks());

/** The real runtime, on a device that runs out of memory wherever it is told to. */
function failWhen({ opening = () => false, running = () => false }) {
  const failures = { count: 0 };
  const fail = () => {
    failures.count++;
    throw new Error(CUDA_ARENA);
  };
  vi.spyOn(InferenceSession, 'create').mockImplementation(async (...args) => {
    const session = await create(...args);
    if (opening(session.inputNames)) fail();
    const run = session.run.bind(session);
    session.run = (feeds) => (running(feeds) ? fail() : run(feeds));
    return session;
  });
  return failures;
}

async function scoreFamily(name) {
  const { tree, sets, checkpoints, reference } = await prepareJob(copyFamily(name).job);
  const limits = { ...WHOLE, stageLayers: () => 99, chunkTokens: 64, headTokens: 128, vocabularyBlock: 1024 };
  const pass = { runtime: { device: 'cpu' }, tree, limits, onWork: () => {} };
  const side = async ({ decoder }) => ({ head: decoder.head, states: await finalStates(pass, decoder) });
  const scores = await compareHeads(pass, await side(checkpoints[0]), await side(reference), 1);
  expectPyTorchValues(setResults(sets, tree.segmentRows, scores)[0].samples, familyCase(name).samples);
  return { limits, decoder: reference.decoder };
}

const layersIn = (inputs) => new Set(inputs.flatMap((name) => /^past\.(\d+)/.exec(name)?.[1] ?? [])).size;

test('a stage that cannot be built is halved, once for the whole job', async () => {
  const failures = failWhen({ opening: (inputs) => layersIn(inputs) > 1 });
  const { limits, decoder } = await scoreFamily('gemma2');
  expect(limits.stageLayers(decoder)).toBe(1);
  expect(limits.chunkTokens).toBe(64);
  expect(failures.count).toBe(Math.ceil(Math.log2(decoder.layers.length)));
});

test('batches of layers and of the head are halved until they fit', async () => {
  failWhen({ running: ({ hidden, target }) => (hidden ?? target)?.dims[0] > 32 });
  const { limits } = await scoreFamily('gemma2');
  expect([limits.chunkTokens, limits.headTokens]).toEqual([32, 32]);
});

test.each(['gemma2', 'qwen3.5-moe'].flatMap((name) => [2, 3, 5, 8].map((call) => [name, call])))(
  "%s still gives PyTorch's numbers when call %i fails with half the states replaced",
  async (name, call) => {
    let calls = 0;
    const failures = failWhen({ running: () => ++calls === call });
    await scoreFamily(name);
    expect(failures.count).toBe(1);
  },
);

test('where nothing fits, the message says so and what to do', async () => {
  failWhen({ running: () => true });
  await expect(scoreFamily('gemma2')).rejects.toThrow(
    /Device cpu: this device runs out of memory even with.*Free some/,
  );
});

test('sampling that runs out of memory halfway draws the same responses', async () => {
  const { reference } = await prepareJob(copyFamily('gemma2').job);
  const request = {
    prompts: [[5, 6], [7]],
    responses: 2,
    temperature: 1,
    topP: 1,
    seed: 1,
    maxNewTokens: 6,
    maxLength: 99,
    endIds: new Set(),
  };
  const sample = () => sampleResponses(reference, request, { device: 'cpu', memoryBytes: null, onProgress: () => {} });
  const undisturbed = await sample();
  let steps = 0;
  const failures = failWhen({ running: ({ states }) => states && ++steps === 3 });
  expect(await sample()).toEqual(undisturbed);
  expect(failures.count).toBe(1);
});

test.each([
  ['CUDA failure 2: out of memory ; GPU=0', true],
  ['CUBLAS failure 3: CUBLAS_STATUS_ALLOC_FAILED', true],
  ['Exception during initialization: std::bad_alloc', true],
  ['vkAllocateMemory failed with VK_ERROR_OUT_OF_DEVICE_MEMORY', true],
  ['Array buffer allocation failed', true],
  ['CUDA failure 700: an illegal memory access was encountered', false],
  ['Program Cast requires f16 but the device does not support it.', false],
])('"%s" is lack of memory: %s', (message, expected) => expect(isOutOfMemory(new Error(message))).toBe(expected));
