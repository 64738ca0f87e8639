import fc from 'fast-check';
import { cpSync, readdirSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { leastBytes, planLimits } from '../../../src/engine/budget';
import { openSession } from '../../../src/engine/devices/runtime';
import { cutChunks, pastLength } from '../../../src/engine/forward/chunks';
import { finalStates } from '../../../src/engine/forward/forward';
import { chunkMaskFeeds } from '../../../src/engine/forward/maskFeeds';
import { buildTokenTree } from '../../../src/engine/forward/tokenTree';
import { compareHeads } from '../../../src/engine/heads/heads';
import { jobSizeOf } from '../../../src/engine/memoryNeeds';
import { maskOf } from '../../../src/models/graph/attentionGraph';
import { Graph } from '../../../src/models/graph/graph';
import { STAGE } from '../../../src/models/graph/stageNames';
import { MEASURES } from '../../../src/results/kl/result';
import { prepareJob } from '../../../src/scorer/kl/prepare';
import { performJob } from '../../../src/scorer/performJob';
import { ProgressMeter } from '../../../src/scorer/progress';
import {
  copyModels,
  CPU,
  expectClose,
  jobOf,
  score,
  scratchFolder,
  WHOLE,
  write,
  writeSet,
} from '../../support/helpers';
import { editWeights } from '../../support/safetensors';
import { QWEN_7B, shapedDecoder } from '../../support/shapes';

// k3 is a fixed function of k1, and only magnifies its rounding.
const COMPUTED = MEASURES.filter((measure) => measure !== 'k3');
const TEXT = Array.from({ length: 40 }, (_, index) => (index * index * 7 + 11) % 300);

afterEach(() => vi.unstubAllEnvs());

describe.each(['qwen2-window', 'gpt2'])('%s', async (family) => {
  const at = copyModels(family);
  const { reference, checkpoints, sets } = await prepareJob(
    jobOf(at(`${family}/checkpoint-1`), at(`${family}/base`), at('samples.jsonl')),
  );

  /** For each segment, its tokens' scores. */
  async function perToken(segments, limits = {}) {
    const pass = {
      runtime: { device: 'cpu' },
      tree: buildTokenTree(segments),
      limits: { ...WHOLE, ...limits },
      onWork: () => {},
    };
    const side = async ({ decoder }) => ({ head: decoder.head, states: await finalStates(pass, decoder) });
    const scores = await compareHeads(pass, await side(checkpoints[0]), await side(reference), 1);
    return pass.tree.segmentRows.map((rows) =>
      Array.from(rows, (row) => COMPUTED.map((measure) => scores[measure][row])),
    );
  }

  function expectSame(got, wanted) {
    const [ours, theirs] = [got.flat(2), wanted.flat(2)];
    expect(ours).toHaveLength(theirs.length);
    ours.forEach((value, index) => expectClose(value, theirs[index], 0, 1e-5, COMPUTED[index % COMPUTED.length]));
  }

  test('one teacher-forced pass equals the conditionals of each prefix run alone', async () => {
    const alone = [];
    for (let end = 2; end <= 20; end++)
      alone.push((await perToken([{ ids: TEXT.slice(0, end), start: end - 1 }]))[0][0]);
    expectSame(await perToken([{ ids: TEXT.slice(0, 20), start: 1 }]), [alone]);
  });

  test('a later token never changes an earlier score', async () => {
    const [original] = await perToken([{ ids: TEXT, start: 1 }]);
    const [changed] = await perToken([{ ids: TEXT.with(25, 3), start: 1 }]);
    expect(changed.slice(0, 24)).toEqual(original.slice(0, 24));
    expect(changed[25]).not.toEqual(original[25]);
  });

  const segments = sets[0].samples.flatMap((sample) => sample.segments);

  test('stage size and spilling to disk change nothing at all', async () => {
    expect(await perToken(segments, { stageLayers: () => 1, statesInMemory: 0 })).toEqual(await perToken(segments));
  });

  test.each([
    {},
    { chunkTokens: 1 },
    { chunkTokens: 7, headTokens: 5, vocabularyBlock: 33 },
    { chunkTokens: 32, attentionCells: 3000 },
    { chunkTokens: 60, chunkTiles: 4, attentionCells: 2000, vocabularyBlock: 33, blocksAtOnce: () => 4 },
  ])('samples batched with %o score as each does alone', async (limits) => {
    const alone = [];
    for (const segment of segments) alone.push(...(await perToken([segment])));
    expectSame(await perToken(segments, limits), alone);
  });

  test('a model against a copy of itself gives exactly 0, and a warning', async () => {
    cpSync(at(`${family}/base`), at('copy'), { recursive: true });
    const { samples, warnings } = await score(jobOf(at('copy'), at(`${family}/base`), at('samples.jsonl')));
    for (const { kl, reverseKl, k1, k3 } of samples) expect([kl, reverseKl, k1, k3]).toEqual([0, 0, 0, 0]);
    expect(warnings).toEqual([expect.stringContaining('identical')]);
  });
});

test('an untrained adapter is identical to its base', async () => {
  const at = copyModels('llama', 'llama-lora');
  const zeroUp = (tensors) =>
    Object.keys(tensors).forEach((name) => name.includes('lora_B') && tensors[name].bytes.fill(0));
  editWeights(at('llama-lora/checkpoint-1'), zeroUp, { name: 'adapter_model.safetensors' });
  const { warnings } = await score(jobOf(at('llama-lora/checkpoint-1'), at('llama/base'), at('samples.jsonl')));
  expect(warnings).toEqual([expect.stringContaining('identical')]);
});

test('under any chunking, each token sees just its own text within the window, and shared starts are stored once', async () => {
  const masks = new Map();
  for (const window of [1, 3, Infinity]) {
    const graph = new Graph();
    graph.output(
      'mask',
      maskOf(graph, (part) => graph.input(part, 'F32'), window),
    );
    masks.set(window, await openSession({ device: 'cpu', threads: 1 }, graph.build()));
  }
  const segment = fc
    .array(fc.nat(2), { minLength: 2, maxLength: 9 })
    .chain((ids) => fc.record({ ids: fc.constant(ids), start: fc.integer({ min: 1, max: ids.length - 1 }) }));
  const property = fc.asyncProperty(
    fc.array(segment, { minLength: 1, maxLength: 8 }),
    fc.record({
      tokens: fc.integer({ min: 1, max: 12 }),
      tiles: fc.constantFrom(1, 2, 5),
      cells: fc.constantFrom(9, Infinity),
    }),
    fc.constantFrom(...masks.keys()),
    async (segments, sizes, window) => {
      const tree = buildTokenTree(segments);
      const pathTo = (node) => (node < 0 ? [] : [...pathTo(tree.parents[node]), tree.tokens[node]]);
      const chunks = cutChunks(tree, sizes);
      const tileCount = Math.max(...chunks.map(({ tiles }) => tiles.length));
      const seenBy = [];
      for (const chunk of chunks) {
        expect(chunk.end - chunk.start).toBeLessThanOrEqual(sizes.tokens);
        const earlier = pathTo(tree.parents[chunk.start]);
        const columns = [
          ...Array.from({ length: pastLength(tree, chunk) }, (_, at) => earlier[at]),
          ...tree.tokens.slice(chunk.start, chunk.end),
        ];
        const feeds = chunkMaskFeeds(tree, chunk, tileCount);
        for (const tile of chunk.tiles.keys()) {
          const own = Object.entries(feeds).filter(([name]) => name.endsWith(`.${tile}`));
          const { mask } = await masks
            .get(window)
            .run(Object.fromEntries(own.map(([name, feed]) => [name.split('.')[0], feed])));
          expect(mask.every((value) => value === 0 || value < -1e29)).toBe(true);
          const keys = [...feeds[STAGE.tileKeys(tile)].data].map((column) => columns[column]);
          feeds[STAGE.tileQueries(tile)].data.forEach((query, row) => {
            expect(chunk.start + query).toBe(seenBy.length);
            seenBy.push(keys.filter((_, column) => mask[row * keys.length + column] === 0));
          });
        }
      }
      segments.forEach(({ ids, start }, index) =>
        tree.segmentRows[index].forEach((row, offset) => {
          const node = tree.rowNodes[row];
          expect(seenBy[node]).toEqual(ids.slice(0, start + offset).slice(-window));
          expect([tree.positions[node], tree.rowTargets[row]]).toEqual([start + offset - 1, ids[start + offset]]);
        }),
      );
      expect(tree.tokens).toHaveLength(
        new Set(segments.flatMap(({ ids }) => ids.slice(1).map((_, end) => String(ids.slice(0, end + 1))))).size,
      );
    },
  );
  await fc.assert(property, { numRuns: 300 });
  for (const session of masks.values()) await session.release();
});

test('a large chunk ends where a text does, so that the next needs no past, and a long text is cut evenly into tiles', () => {
  const text = (first, length) => ({ ids: Array(length + 1).fill(first), start: 1 });
  const sizes = { tokens: 8192, tiles: 16, cells: 2 ** 28 / 28 };
  const short = buildTokenTree(Array.from({ length: 20 }, (_, index) => text(index, 1000)));
  expect(cutChunks(short, sizes).map(({ end }) => end)).toEqual([8000, 16_000, 20_000]);
  const long = cutChunks(buildTokenTree([text(0, 32_000)]), sizes);
  expect(long.map(({ end }) => end)).toEqual([8192, 16_384, 24_576, 32_000]);
  for (const { start, end } of long.flatMap(({ tiles }) => tiles))
    expect((end - start) * end).toBeLessThanOrEqual(sizes.cells);
});

describe('the reference cache', () => {
  function setUp() {
    const at = copyModels('qwen2');
    vi.stubEnv('RUNLENS_CACHE', scratchFolder());
    const folder = join(process.env.RUNLENS_CACHE, 'reference-states');
    return { at, folder, job: jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), at('samples.jsonl')) };
  }
  const ranReference = ({ events }) => events.some((event) => event.progress?.activity.startsWith('reference'));

  test('spares the second job the reference, with the very same numbers', async () => {
    const { job } = setUp();
    const [first, second] = [await score(job), await score(job)];
    expect([ranReference(first), ranReference(second)]).toEqual([true, false]);
    expect(second.samples).toEqual(first.samples);
  });

  test('is not used for other weights at the same path, other tokens, or when cut short', async () => {
    const { at, folder, job } = setUp();
    const { samples } = await score(job);
    truncateSync(join(folder, readdirSync(folder)[0]), 100);
    expect((await score(job)).samples).toEqual(samples);
    expect(ranReference(await score({ ...job, maxLength: 30 }))).toBe(true);
    cpSync(at('qwen2/checkpoint-1/model.safetensors'), at('qwen2/base/model.safetensors'));
    expect((await score(job)).samples[0].kl).toBe(0);
  });

  test('keeps to its cap', async () => {
    const { folder, job } = setUp();
    // Room for two entries of 10 tokens × 32 floats.
    vi.stubEnv('RUNLENS_CACHE_SIZE', '3000');
    for (const id of [1, 2, 3, 4])
      await score({
        ...job,
        sets: [{ role: 'on-task', file: writeSet([{ prompt_ids: [id], completion_ids: TEXT.slice(0, 10) }]) }],
      });
    expect(readdirSync(folder)).toHaveLength(2);
  });

  test('only warns where it cannot be written', async () => {
    const { job } = setUp();
    vi.stubEnv('RUNLENS_CACHE', write(join(scratchFolder(), 'a file'), ''));
    expect((await score(job)).warnings).toEqual([expect.stringContaining('could not be cached')]);
  });
});

test.each([
  ['saved over', (file) => editWeights(join(file, '..'), () => {}), /changed while the job was running/],
  ['deleted', (file) => rmSync(file), /deleted while the job was running/],
])('a checkpoint %s in the middle of a job is refused', async (_, disturb, message) => {
  const at = copyModels('qwen2');
  let disturbed = false;
  const job = performJob(jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), at('samples.jsonl')), CPU, () => {
    if (!disturbed) disturb(at('qwen2/checkpoint-1/model.safetensors'));
    disturbed = true;
  });
  await expect(job).rejects.toThrow(message);
});

test('stages grow with the memory budget, and a budget below one layer is refused with what is needed', () => {
  const decoder = shapedDecoder(QWEN_7B);
  const layersIn = (bytes) =>
    planLimits('cpu', bytes, { decoders: [decoder], tokens: 5000, longest: 512 }).stageLayers(decoder);
  const float32Layer = 233e6 * 4;
  expect(layersIn(null)).toBe(1);
  expect(layersIn(16 * 2 ** 30)).toBeGreaterThan(4);
  expect(layersIn(16 * 2 ** 30) * float32Layer).toBeLessThan(16 * 2 ** 30);
  expect(() => layersIn(float32Layer)).toThrow(/too little for one layer.*Raise it to at least \d/);
});

test('the budget counts the scores of equal texts and the ids of a shared prompt, though the tree has them once', () => {
  const needed = (segments) => leastBytes('cpu', jobSizeOf(buildTokenTree(segments), []));
  const ids = Array(1001).fill(5);
  const addedBy = (start) => needed(Array(101).fill({ ids, start })) - needed([{ ids, start }]);
  expect(addedBy(1)).toBeGreaterThan(100 * 1000 * 200);
  expect(addedBy(1000)).toBeGreaterThan(100 * 1000 * 8);
  expect(addedBy(1000)).toBeLessThan(addedBy(1) / 10);
});

test('progress gives tokens a second and the time left', () => {
  let now = 0;
  const reports = [];
  const meter = new ProgressMeter(
    1000,
    400,
    (progress) => reports.push(progress),
    () => now,
  );
  meter.begin('reference');
  now = 2000;
  meter.advance(250);
  expect(reports).toEqual([
    { activity: 'reference', fraction: 0, tokensPerSecond: null, secondsLeft: null },
    { activity: 'reference', fraction: 0.25, tokensPerSecond: 50, secondsLeft: 6 },
  ]);
});
