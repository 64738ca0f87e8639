import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GIB } from '../../../src/base/format';
import { seededRandom } from '../../../src/base/random';
import { KeptSessions, withSubgraph } from '../../../src/engine/devices/runtime';
import { openModels } from '../../../src/engine/openModels';
import { drawToken } from '../../../src/engine/sampling/drawToken';
import { sampleResponses } from '../../../src/engine/sampling/generate';
import { planSampling } from '../../../src/engine/sampling/samplingPlan';
import { buildLogits } from '../../../src/models/graph/headGraph';
import { copyFamily, FAMILY_CASES, familyCase } from '../../support/families';
import { editWeights } from '../../support/safetensors';

const open = (folder) => openModels([folder], folder).reference;
const modelOf = (name) => open(copyFamily(name).base);
const GREEDY = { responses: 1, temperature: 0, topP: 1, seed: 0, maxNewTokens: 99, maxLength: 40, endIds: new Set() };
const sample = (model, request, options = {}) =>
  sampleResponses(
    model,
    { ...GREEDY, ...request },
    { device: 'cpu', memoryBytes: null, onProgress: () => {}, ...options },
  );

test.each(FAMILY_CASES)("greedy sampling from $name gives transformers' tokens", async ({ name, greedy }) => {
  const responses = await sample(modelOf(name), { prompts: greedy.map(({ prompt }) => prompt) });
  expect(responses).toEqual(greedy.map(({ ids }) => [{ ids, stopped: false }]));
});

describe.each(['qwen3.5-moe', 'gemma2'])('%s', (name) => {
  const model = modelOf(name);
  const { greedy } = familyCase(name);
  const prompts = greedy.map(({ prompt }) => prompt);
  const RANDOM = {
    prompts,
    temperature: 1,
    responses: 3,
    maxNewTokens: 12,
    endIds: new Set(Array.from({ length: 30 }, (_, id) => 9 * id)),
  };

  test('a response ends with its first end token, or when the caller says so', async () => {
    const end = greedy[0].ids[5];
    const responses = await sample(model, { prompts, endIds: new Set([end]), isFinished: (ids) => ids.length === 20 });
    const lengths = greedy.map(({ ids }) => Math.min(ids.indexOf(end) + 1 || 20, 20));
    expect(responses).toEqual(greedy.map(({ ids }, index) => [{ ids: ids.slice(0, lengths[index]), stopped: true }]));
  });

  test('a response depends on the seed and its own prompt, not on those beside it', async () => {
    const together = await sample(model, RANDOM);
    expect(new Set(together.flat().map(({ ids }) => ids.length)).size).toBeGreaterThan(3);
    expect(new Set(together.flat().map(({ ids }) => String(ids))).size).toBe(12);
    for (const [index, prompt] of prompts.entries())
      expect(await sample(model, { ...RANDOM, prompts: [prompt], responses: 2 })).toEqual([
        together[index].slice(0, 2),
      ]);
    expect(await sample(model, { ...RANDOM, seed: 1 })).not.toEqual(together);
    const [first, repeated] = await sample(model, { ...RANDOM, prompts: [prompts[0], prompts[0]] });
    expect(first).toEqual(together[0]);
    expect(repeated).not.toEqual(first);
  });

  test('the least memory that it asks for gives the same responses, one at a time', async () => {
    const request = { ...RANDOM, prompts: prompts.slice(0, 2), responses: 2, maxNewTokens: 5 };
    const plan = (bytes) => planSampling('cpu', bytes, model.decoder, { texts: 4, longest: 17 });
    let [refused, allowed] = [1, GIB];
    while (allowed - refused > 1) {
      const middle = Math.floor((refused + allowed) / 2);
      try {
        plan(middle);
        allowed = middle;
      } catch {
        refused = middle;
      }
    }
    expect(plan(allowed)).toMatchObject({ batchSize: 1, keptBytes: 0 });
    expect(await sample(model, request, { memoryBytes: allowed })).toEqual(await sample(model, request));
    await expect(sample(model, request, { memoryBytes: refused })).rejects.toThrow(
      /too little for sampling.*Raise it to at least/,
    );
  });
});

test('a prompt that fills the length gets empty responses, and progress ends at 1', async () => {
  const reports = [];
  const request = { prompts: [[5, 6, 7], [299]], maxLength: 3, responses: 2 };
  const responses = await sample(modelOf('mistral'), request, { onProgress: (...report) => reports.push(report) });
  expect(responses.map((each) => each.map(({ ids }) => ids.length))).toEqual([
    [0, 0],
    [2, 2],
  ]);
  expect(reports).toEqual([
    [0.5, 2],
    [1, 4],
  ]);
});

test('refuses an export, a LongRoPE text that would outgrow its frequencies, and NaN', async () => {
  const prompts = [[5]];
  await expect(sample(modelOf('exported'), { prompts })).rejects.toThrow(/cannot be sampled from an ONNX export/);
  await expect(sample(modelOf('phi3-longrope'), { prompts, maxLength: 41 })).rejects.toThrow(
    /maximum length of at most 40/,
  );
  const { base } = copyFamily('mistral');
  editWeights(base, (tensors) => tensors['lm_head.weight'].bytes.writeUInt16LE(0x7fc0, 640));
  await expect(sample(open(base), { prompts })).rejects.toThrow(/NaN or infinite/);
});

test('on WebGPU a model stays loaded whole or not at all', () => {
  const { decoder } = modelOf('mistral');
  const large = { ...decoder, head: { weight: { kind: 'stored', type: 'BF16', shape: [310, 2e6] } } };
  const kept = (device, bytes) => planSampling(device, bytes, large, { texts: 1, longest: 8 }).keptBytes;
  expect(kept('webgpu', 12 * GIB)).toBe(0);
  expect(kept('cuda', 12 * GIB)).toBeGreaterThan(0);
  expect(kept('webgpu', 30 * GIB)).toBeGreaterThan(4 * 310 * 2e6);
});

test('parts stay open while there is room, and the others are built each time', async () => {
  const runtime = { device: 'cpu', kept: new KeptSessions(10) };
  const built = [];
  const head = { weight: { kind: 'memory', shape: [1, 1], values: Float32Array.of(1) } };
  for (const name of ['a', 'b', 'a', 'b'])
    await withSubgraph(
      runtime,
      { name, bytes: 6, build: () => (built.push(name), buildLogits(head, { firstId: 0, size: 1 })) },
      async () => {},
    );
  await runtime.kept.release();
  expect(built).toEqual(['a', 'b', 'b']);
});

describe('drawing a token', () => {
  /** Each token's share of evenly spread draws. */
  function shares(logits, settings, draws = 2000) {
    const counts = logits.map(() => 0);
    for (let draw = 0; draw < draws; draw++)
      counts[drawToken(Float32Array.from(logits), settings, (draw + 0.5) / draws)]++;
    return counts.map((count) => count / draws);
  }

  test('follows the tempered softmax, cut to its nucleus', () => {
    const settings = fc.record({
      temperature: fc.constantFrom(0.3, 1, 2.5),
      topP: fc.constantFrom(0.01, 0.47, 0.93, 1),
    });
    const property = fc.property(
      fc.array(fc.integer({ min: -6, max: 6 }), { minLength: 1, maxLength: 9 }),
      settings,
      (logits, { temperature, topP }) => {
        const weights = logits.map((logit) => Math.exp(logit / temperature));
        const total = weights.reduce((sum, weight) => sum + weight);
        const wanted = logits.map(() => 0);
        let kept = 0;
        for (const id of [...logits.keys()].sort((a, b) => logits[b] - logits[a]))
          if (kept < topP * total) kept += wanted[id] = weights[id];
        shares(logits, { temperature, topP }).forEach((share, id) =>
          expect(Math.abs(share - wanted[id] / kept)).toBeLessThan(1e-3),
        );
      },
    );
    fc.assert(property, { numRuns: 60 });
  });

  test('takes the first of the largest logits at temperature 0', () => {
    expect(drawToken(Float32Array.of(1, 3, 3, 2), { temperature: 0, topP: 1 }, seededRandom(0)())).toBe(1);
  });
});
