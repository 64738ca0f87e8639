import { beforeAll, describe, expect, test } from 'vitest';
import { tracePlacement } from '../../../src/engine/devices/placement';
import { withSession } from '../../../src/engine/devices/runtime';
import { finalStates } from '../../../src/engine/forward/forward';
import { buildTokenTree } from '../../../src/engine/forward/tokenTree';
import { compareHeadsTogether } from '../../../src/engine/heads/heads';
import { openModels } from '../../../src/engine/openModels';
import { isOutOfMemory } from '../../../src/engine/outOfMemory';
import { sampleResponses } from '../../../src/engine/sampling/generate';
import { Graph } from '../../../src/models/graph/graph';
import { prepareJob } from '../../../src/scorer/kl/prepare';
import { setResults } from '../../../src/scorer/kl/sampleResults';
import { copyFamily, FAMILY_CASES, familyCase } from '../../support/families';
import { copyModels, CPU, expectPyTorchValues, jobOf, MODEL_CASES, runCli, score, WHOLE } from '../../support/helpers';

const SWIFTSHADER = process.env.RUNLENS_SWIFTSHADER;

const TELLTALE_OPERATORS = { gemma2: ['Tanh'], 'qwen3.5-moe': ['LinearAttention'] };

/** SwiftShader takes seconds over each family's shaders, so by default only the most unlike ones run. */
const UNLIKE = [
  'qwen3.5-moe',
  'gemma2',
  'gemma3',
  'phi3-longrope',
  'olmo2',
  'gpt-neox',
  'padded',
  'deepseek-v3',
  'gpt-oss',
  'nemotron-3-nano',
];
const FAMILIES = process.env.RUNLENS_ALL_TESTS ? FAMILY_CASES : UNLIKE.map(familyCase);

// Only Linux has the driver; .ci/run insists on it.
describe.skipIf(!SWIFTSHADER && !process.env.CI)('WebGPU through SwiftShader', () => {
  beforeAll(() => {
    expect(SWIFTSHADER, 'RUNLENS_SWIFTSHADER').toBeTruthy();
    process.env.VK_ICD_FILENAMES = SWIFTSHADER;
  });
  const caseOf = (name) => MODEL_CASES.find((each) => each.name === name);

  test.each(['qwen2-window', 'qwen3', 'gpt2', 'llama-lora'].map(caseOf))(
    "$name gives PyTorch's numbers with every node on the device",
    async ({ checkpoint, reference, samples }) => {
      const at = copyModels(checkpoint.split('/')[0], reference.split('/')[0]);
      const { tree, sets, ...models } = await prepareJob(jobOf(at(checkpoint), at(reference), at('samples.jsonl')));
      const limits = {
        stageLayers: () => 9,
        chunkTokens: 96,
        attentionCells: Infinity,
        vocabularyBlock: 200,
        headTokens: 512,
        statesInMemory: Infinity,
      };
      const nodes = await tracePlacement(async (traceFolder) => {
        const pass = { runtime: { device: 'webgpu', traceFolder }, tree, limits, onWork: () => {} };
        const side = async ({ decoder }) => ({ head: decoder.head, states: await finalStates(pass, decoder) });
        const [ours, theirs] = [await side(models.checkpoints[0]), await side(models.reference)];
        const [, scores] = await compareHeadsTogether(pass, [theirs, ours], theirs, 1);
        expectPyTorchValues(setResults(sets, tree.segmentRows, scores)[0].samples, samples);
      });
      expect(nodes.map(({ operator }) => operator)).toEqual(
        expect.arrayContaining(['Gemm', 'MatMul', 'Softmax', 'Exp']),
      );
      expect(nodes.filter(({ provider }) => provider !== 'WebGpuExecutionProvider')).toEqual([]);
    },
  );

  test.each(FAMILIES)(
    "$name gives PyTorch's numbers, and no node of a layer falls back to the CPU",
    async ({ name, samples }) => {
      const { job, base } = copyFamily(name);
      expectPyTorchValues((await score(job, { ...CPU, name: 'webgpu' })).samples, samples);
      const tree = buildTokenTree([{ ids: [5, 6, 7, 8], start: 1 }]);
      const nodes = await tracePlacement(async (traceFolder) => {
        const pass = { runtime: { device: 'webgpu', traceFolder }, tree, limits: WHOLE, onWork: () => {} };
        await finalStates(pass, openModels([base], base).reference.decoder);
      });
      const operators = nodes.map(({ operator }) => operator);
      expect(operators).toEqual(expect.arrayContaining(['Gemm', ...(TELLTALE_OPERATORS[name] ?? [])]));
      expect(operators.filter((operator) => operator.startsWith('Memcpy'))).toEqual([]);
      expect(nodes.filter(({ provider }) => provider !== 'WebGpuExecutionProvider')).toEqual([]);
    },
  );

  test.each(['qwen3.5-moe', 'gemma2'])('%s samples the tokens that transformers does', async (name) => {
    const { base } = copyFamily(name);
    const model = openModels([base], base).reference;
    const { greedy } = familyCase(name);
    const request = {
      prompts: greedy.map(({ prompt }) => prompt),
      responses: 1,
      temperature: 0,
      topP: 1,
      seed: 0,
      maxNewTokens: 8,
      maxLength: 99,
      endIds: new Set(),
    };
    const responses = await sampleResponses(model, request, {
      device: 'webgpu',
      memoryBytes: null,
      onProgress: () => {},
    });
    expect(responses.map(([{ ids }]) => ids)).toEqual(greedy.map(({ ids }) => ids.slice(0, 8)));
  });

  test('a buffer that the device cannot give is seen as lack of memory, and the device goes on working', async () => {
    const graph = new Graph();
    const column = graph.input('x', 'F32', ['N', 1]);
    const table = graph.op('Add', [column, graph.transpose(column, [1, 0])]);
    graph.output('y', graph.op('Slice', [table, graph.integers([0, 0]), graph.integers([1, 1])]));
    await withSession({ device: 'webgpu' }, graph.build(), async (session) => {
      const run = (rows) => session.run({ x: { data: new Float32Array(rows).fill(3), shape: [rows, 1] } });
      await expect(run(20_000)).rejects.toSatisfy(isOutOfMemory);
      expect([...(await run(10)).y]).toEqual([6]);
    });
  });

  async function deviceUsed(device, ...flags) {
    const at = copyModels('qwen2');
    const args = [
      'kl',
      at('qwen2/checkpoint-1'),
      '--ref',
      at('qwen2/base'),
      '--on-task',
      at('samples.jsonl'),
      '--format',
      'json',
    ];
    const { status, stdout, stderr } = await runCli([...args, '--device', device, ...flags], {
      env: { CUDA_VISIBLE_DEVICES: '' },
    });
    expect(status, stderr).toBe(0);
    const [result] = JSON.parse(stdout).checkpoints;
    expectPyTorchValues(result.sets[0].samples, caseOf('qwen2').samples);
    return result.device;
  }

  test('asked for by name, it is checked and used, in float32 where it has no half precision', async () => {
    expect(await deviceUsed('webgpu', '--precision', 'float16')).toMatchObject({
      name: 'webgpu',
      precision: 'float32',
      reductions: 'float32',
      reason: 'requested explicitly and checked against the CPU',
    });
  });

  test('auto passes over a software adapter', async () => {
    expect(await deviceUsed('auto')).toMatchObject({
      name: 'cpu',
      reason: expect.stringContaining('WebGPU: the only adapter is a software renderer, not a GPU'),
    });
  });
});
