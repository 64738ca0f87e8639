import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { costOf } from '../../../src/engine/cost';
import { measureSpeed } from '../../../src/engine/devices/speed';
import { buildTokenTree } from '../../../src/engine/forward/tokenTree';
import { openModels } from '../../../src/engine/openModels';
import { costLabel } from '../../../src/jobs/labels';
import { copyModels, jobOf, runCli, score, scratchFolder, writeSet } from '../../support/helpers';
import { QWEN_7B, shapedDecoder } from '../../support/shapes';

vi.mock('../../../src/engine/devices/speed', () => ({ measureSpeed: vi.fn() }));

const GIB = 2 ** 30;
const costsIn = ({ events }) => events.flatMap(({ cost }) => cost ?? []);

beforeEach(() => vi.stubEnv('RUNLENS_CACHE', scratchFolder()));
afterEach(() => vi.unstubAllEnvs());

test('the cost comes once, before any model runs, and counts a shared prompt once', async () => {
  const at = copyModels('qwen2');
  const set = writeSet([7, 8].map((id) => ({ prompt_ids: [4, 5, 6], completion_ids: [id, id, id] })));
  const job = await score(jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), set));
  expect(job.events[0].type).toBe('cost');
  expect(costsIn(job)).toMatchObject([
    { device: 'cpu', checkpoints: 1, tokens: 3 + 2 + 2, sampledTokens: 0, seconds: 0 },
  ]);
});

test('responses count at their full length until they are drawn', async () => {
  const at = copyModels('qwen2');
  const sampling = { responses: 2, maxNewTokens: 5 };
  const job = jobOf(at('qwen2/checkpoint-1'), at('qwen2/base'), writeSet([{ prompt_ids: [4, 5, 6] }]), { sampling });
  const first = await score(job);
  expect(costsIn(first)).toMatchObject([{ tokens: 3 + 10, sampledTokens: 10 }]);
  expect(first.events.findIndex(({ cost }) => cost)).toBeLessThan(first.events.findIndex(({ progress }) => progress));
  expect(costsIn(await score(job))).toMatchObject([{ sampledTokens: 0 }]);
});

test('the CLI says it on stderr, and not where every result is saved', async () => {
  const at = copyModels('qwen2');
  const args = [
    'kl',
    at('qwen2/checkpoint-1'),
    '--ref',
    at('qwen2/base'),
    '--on-task',
    at('samples.jsonl'),
    '--device',
    'cpu',
  ];
  const sentence =
    /^This job scores 1 checkpoint on [\d,]+ tokens\. On CPU it takes about \d+ MB of memory and a few seconds\.$/m;
  expect((await runCli(args)).stderr).toMatch(sentence);
  expect((await runCli(args)).stderr).not.toContain('This job');
});

const decoder = shapedDecoder(QWEN_7B);
const texts = (count, length) =>
  Array.from({ length: count }, (_, id) => ({ ids: Array(length + 1).fill(id), start: 1 }));

test("a 7B model's time is its arithmetic at the measured rate, and a little more", async () => {
  const TFLOPS = 50;
  measureSpeed.mockResolvedValue({ loading: 0, perCall: 0, perToken: 2 / (TFLOPS * 1e12) });
  const workload = { decoder, checkpoints: 2, layerPasses: 3, headPasses: 4, tree: buildTokenTree(texts(64, 1000)) };
  const { seconds, memoryBytes } = await costOf({ device: 'cpu' }, 8 * GIB, workload);
  const arithmetic = (2 * 64_000 * (3 * 6.53e9 + 4 * 0.545e9)) / (TFLOPS * 1e12);
  expect(seconds / arithmetic).toBeGreaterThan(1);
  expect(seconds / arithmetic).toBeLessThan(1.3);
  expect(memoryBytes).toBeGreaterThan(4 * 233e6);
  expect(memoryBytes).toBeLessThan(8 * GIB);
  measureSpeed.mockRejectedValue(new Error('no such file'));
  expect(costLabel(await costOf({ device: 'cpu' }, 8 * GIB, workload))).toMatch(/GB of memory\.$/);
});

test('a model that cannot stay loaded while it samples is said to, with the ways out', async () => {
  measureSpeed.mockResolvedValue({ loading: 1e-9, perCall: 1e-10, perToken: 1e-11 });
  const drafts = Array.from({ length: 8 }, (_, id) => ({ prompt: [id], mostTokens: 100 }));
  const workload = {
    decoder,
    checkpoints: 1,
    layerPasses: 2,
    headPasses: 2,
    tree: buildTokenTree([]),
    sampling: { drafts, authors: 1 },
  };
  const [tight, roomy] = [
    await costOf({ device: 'cpu' }, 8 * GIB, workload),
    await costOf({ device: 'cpu' }, 64 * GIB, workload),
  ];
  expect(tight.warning).toMatch(
    /does not fit in memory for sampling.*weights take 26\.4 GB.*every token.*raise the memory budget.*has responses/,
  );
  expect(roomy.warning).toBeUndefined();
  // At least four fifths of 7 billion weights are read again, at a nanosecond each, for each of 100 tokens.
  expect(tight.seconds - roomy.seconds).toBeGreaterThan(0.8 * 7 * 100);
});

test('the real measurement gives three positive figures', async () => {
  const { measureSpeed: measure } = await vi.importActual('../../../src/engine/devices/speed');
  const base = copyModels('qwen2')('qwen2/base');
  const speed = await measure({ device: 'cpu' }, openModels([], base).reference.decoder, 64);
  expect(Object.values(speed).map(Math.sign)).toEqual([1, 1, 1]);
});

test.each([
  [3, 'a few seconds'],
  [34, 'roughly 30 s'],
  [58, 'roughly 1 min'],
  [1420, 'roughly 25 min'],
  [13_000, 'roughly 3.6 h'],
])('%i seconds are "%s"', (seconds, words) => {
  const cost = { device: 'cuda', checkpoints: 2, tokens: 64_000, sampledTokens: 0, memoryBytes: 14 * GIB, seconds };
  expect(costLabel(cost)).toBe(
    `This job scores 2 checkpoints on 64,000 tokens. On CUDA it takes about 14.0 GB of memory and ${words}.`,
  );
});
