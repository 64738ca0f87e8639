import fc from 'fast-check';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { listCards } from '../../../src/cuda/nvidiaSmi';
import { visibleGpus } from '../../../src/cuda/visibleGpus';
import { scoreJob } from '../../../src/jobs/local/client';
import { chooseGpus, freeMemoryLabel, listGpus } from '../../../src/jobs/local/gpus';
import { copySample, editJson, jobOf, runCli, score, scratchFolder, warningsIn } from '../../support/helpers';
import { CARDS, listingOf, pathWith, pathWithCards, standInScorer } from '../../support/standInGpus';

afterEach(() => vi.unstubAllEnvs());

describe.skipIf(process.platform === 'win32')('listing GPUs', () => {
  const cardsOf = (listing) => listCards({ PATH: pathWithCards(listing) });
  let three;
  beforeEach(async () => void (three = await cardsOf(CARDS)));
  const seen = (environment, cards = three) =>
    visibleGpus(cards, environment).map(({ selector, memory }) => [selector, memory && memory.free / 2 ** 20]);

  test.each([
    [
      undefined,
      [
        ['GPU-aa11', 80000],
        ['GPU-bb22', 2048],
        ['GPU-cc33', 81000],
      ],
    ],
    [
      '2, 0',
      [
        ['2', 81000],
        ['0', 80000],
      ],
    ],
    [
      'GPU-bb,0',
      [
        ['GPU-bb', 2048],
        ['0', 80000],
      ],
    ],
    ['0,-1,2', [['0', 80000]]],
    ['1,7,2', [['1', 2048]]],
    ['0,GPU-aa11', [['0', 80000]]],
    ['MIG-1234', [['MIG-1234', undefined]]],
    ['GPU-', []],
    ['', []],
  ])('CUDA_VISIBLE_DEVICES=%s', (CUDA_VISIBLE_DEVICES, wanted) =>
    expect(seen({ CUDA_VISIBLE_DEVICES })).toEqual(wanted),
  );

  test("among unlike cards, an index gets another card's free memory only if CUDA counts by bus", async () => {
    const listing = listingOf({ free: 900, name: 'Quadro P1000' }, { name: 'NVIDIA A100, 40 GB' });
    const mixed = await cardsOf(listing.replaceAll('\n', '\r\n'));
    expect(seen({ CUDA_VISIBLE_DEVICES: '0' }, mixed)).toEqual([['0', undefined]]);
    expect(seen({ CUDA_VISIBLE_DEVICES: '0', CUDA_DEVICE_ORDER: 'PCI_BUS_ID' }, mixed)).toEqual([['0', 900]]);
    expect(visibleGpus(mixed, {})[1].name).toBe('NVIDIA A100, 40 GB');
  });

  test('no scorer is ever given a card that CUDA_VISIBLE_DEVICES leaves out, or one card twice', () => {
    const entry = fc.constantFrom('0', '1', '2', '3', '-1', '', 'x', 'GPU-cc');
    fc.assert(
      fc.property(fc.array(entry), (entries) => {
        const gpus = visibleGpus(three, { CUDA_VISIBLE_DEVICES: entries.join() });
        expect(gpus.map(({ selector }) => selector)).toEqual(entries.slice(0, gpus.length));
        expect(new Set(gpus.map(({ memory }) => memory.free)).size).toBe(gpus.length);
      }),
    );
  });

  test('a driver that fails, or does not know the memory, is no error', async () => {
    const broken =
      'echo "Unable to determine the device handle"; echo "1, GPU-bb22, [N/A], [N/A], 580.1, 12.1, [N/A], GB10"; exit 15';
    const [only, ...rest] = await listGpus({ PATH: pathWith({ 'nvidia-smi': broken }) });
    expect([only.id, freeMemoryLabel(only), rest]).toEqual(['1', 'free memory unknown', []]);
    expect(await listGpus({ PATH: scratchFolder() })).toEqual([]);
  });

  test('by default the idle cards are taken, or else the emptiest', async () => {
    const gpus = visibleGpus(three, {});
    const ids = (...choice) => chooseGpus(...choice).map(({ id }) => id);
    expect(ids(gpus)).toEqual(['2', '0']);
    expect(ids(visibleGpus(await cardsOf(listingOf({ free: 9000 }, { free: 100 })), {}))).toEqual(['0']);
    expect(ids(visibleGpus(await cardsOf(listingOf({ capability: '5.2' }, { free: 100 })), {}))).toEqual(['1']);
    expect(ids(gpus, 'all')).toEqual(['0', '1', '2']);
    expect(freeMemoryLabel(gpus[1])).toBe('2.0 GB free of 79.7 GB');
    expect(() => ids(gpus, ['3'])).toThrow('GPU 3: this GPU is not visible. Choose from 0, 1, 2.');
  });
});

describe('several scorers', () => {
  const sample = copySample();
  const run = join(sample, 'grpo-beta-0');
  const checkpoints = [40, 80, 120, 160].map((step) => join(run, `checkpoint-${step}`));
  const set = join(sample, 'sets/on-task-addition.jsonl');
  const job = jobOf(checkpoints, join(sample, 'base'), set);
  const numbers = (results) =>
    results.toSorted((a, b) => a.step - b.step).map(({ step, setup, sets }) => ({ step, setup, sets }));

  beforeEach(() => {
    vi.stubEnv('PATH', pathWithCards());
    vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
    vi.stubEnv('RUNLENS_CACHE', scratchFolder());
    // Too small to hold anything, so that the scorers cannot lean on it.
    vi.stubEnv('RUNLENS_CACHE_SIZE', '1KB');
  });

  async function share(kl, options = {}, fault = '', controller = new AbortController()) {
    const { script, notes } = standInScorer(fault);
    const events = [];
    await scoreJob(kl, 'auto', { script, signal: controller.signal, log: () => {}, ...options }, (event) => {
      events.push(event);
      options.onEvent?.(event);
    });
    return {
      notes: notes(),
      results: events.flatMap(({ result }) => result ?? []),
      warnings: warningsIn(events),
      fractions: events.flatMap(({ progress }) => progress?.fraction ?? []),
    };
  }

  test("two local scorers print a single scorer's numbers", async () => {
    const samplesWith = async (scorers) => {
      const flags = ['--on-task', set, '--device', 'cpu', '--scorers', scorers, '--rescore', '--format', 'json'];
      const { stdout, stderr } = await runCli(['kl', run, ...flags]);
      expect(stderr.includes('2 scorers')).toBe(scorers === '2');
      return JSON.parse(stdout).checkpoints.map(({ step, sets }) => [step, sets[0].samples]);
    };
    const alone = await samplesWith('1');
    expect(alone.map(([step]) => step)).toEqual([40, 80, 120, 160]);
    expect(await samplesWith('2')).toEqual(alone);
  });

  test('each idle card gets a scorer, and the reference samples and runs once', async () => {
    const sampled = { ...job, text: { source: 'reference', maxRows: 8 } };
    // The first card waits until the second has work, however slowly that one starts.
    const wait = `if (card === 'GPU-cc33' && part?.step === 'checkpoint')
      while (!/aa11","step":"checkpoint/.test(require('fs').readFileSync(__dirname + '/notes.jsonl', 'utf8'))) require('child_process').execSync('sleep 0.1');`;
    const { notes, results, fractions } = await share(sampled, {}, wait);
    const cardsThat = (did) => [...new Set(notes.filter(did).map(({ card }) => card))].sort();
    expect(cardsThat(({ step }) => step === 'checkpoint')).toEqual(['GPU-aa11', 'GPU-cc33']);
    const afterReference = notes.slice(notes.findIndex(({ step }) => step === 'checkpoint'));
    expect(cardsThat(({ activity }) => activity === 'reference base')).toEqual(['GPU-cc33']);
    expect(afterReference.filter(({ activity }) => activity?.includes('reference'))).toEqual([]);
    expect(fractions).toEqual(fractions.toSorted((a, b) => a - b));
    expect(readdirSync(join(process.env.RUNLENS_CACHE, 'jobs'))).toEqual([]);
    expect(numbers(results)).toEqual(numbers((await score(sampled)).results));
  });

  test("own samples come out alike, even where only one checkpoint's config names an end token", async () => {
    const at = copySample();
    const two = [40, 80].map((step) => join(at, `grpo-beta-0/checkpoint-${step}`));
    editJson(join(two[1], 'generation_config.json'), { eos_token_id: Array.from({ length: 60 }, (_, id) => id + 10) });
    const own = jobOf(two, join(at, 'base'), set, { text: { source: 'checkpoint', maxRows: 6 } });
    expect(numbers((await share(own)).results)).toEqual(numbers((await score(own)).results));
  });

  test('what a dead scorer held goes to another, inside CUDA_VISIBLE_DEVICES', async () => {
    vi.stubEnv('CUDA_VISIBLE_DEVICES', '1,0');
    const fault = `if (card === '1' && part?.step === 'checkpoint') process.kill(process.pid, 'SIGKILL');`;
    const { results, warnings, notes } = await share(job, { gpus: 'all' }, fault);
    expect(warnings).toEqual([
      expect.stringMatching(/^GPU 1 failed on checkpoint-40 and will not be used again in this job/),
    ]);
    expect(new Set(notes.map(({ card }) => card))).toEqual(new Set(['0', '1']));
    expect(numbers(results)).toEqual(numbers((await score(job)).results));
  });

  test('without CUDA, a card that is hidden from it is not taken through WebGPU', async () => {
    const flags = ['--on-task', set, '--max-rows', '2'];
    const { stderr } = await runCli(['kl', checkpoints[0], ...flags], { env: { CUDA_VISIBLE_DEVICES: '' } });
    expect(stderr).toMatch(/Device: CPU .*WebGPU: it might use a GPU that CUDA_VISIBLE_DEVICES excludes/);
  });

  test('when every scorer has died, the job fails', async () => {
    const fault = `if (part?.step === 'checkpoint') process.kill(process.pid, 'SIGKILL');`;
    await expect(share(job, {}, fault)).rejects.toThrow(/scorer process died/);
  });

  test('a set that changes under the job is refused, and a deleted checkpoint is left out', async () => {
    const at = copySample();
    const two = [40, 80].map((step) => join(at, `grpo-beta-0/checkpoint-${step}`));
    const own = jobOf(two, join(at, 'base'), join(at, 'sets/on-task-addition.jsonl'));
    const before = (action) => `if (part?.step === 'checkpoint') require('fs').${action};`;
    const deleting = before(`rmSync(${JSON.stringify(two[0])}, { recursive: true, force: true })`);
    const editing = before(
      `appendFileSync(${JSON.stringify(own.sets[0].file)}, '{"prompt": "a", "response": " b"}\\n')`,
    );
    await expect(share(own, {}, editing)).rejects.toThrow(/a set, the tokenizer or the reference has changed/);
    const { results, warnings } = await share(own, {}, deleting);
    expect([results.map(({ step }) => step), existsSync(two[0])]).toEqual([[80], false]);
    expect(warnings).toEqual(['checkpoint-40 was deleted before it could be scored, and is left out.']);
  });

  test('cancelling ends the job and clears its shared folder', async () => {
    const controller = new AbortController();
    const onEvent = ({ type }) => type === 'result' && controller.abort(new Error('stop, please'));
    await expect(share(job, { onEvent }, '', controller)).rejects.toThrow('stop, please');
    expect(readdirSync(join(process.env.RUNLENS_CACHE, 'jobs'))).toEqual([]);
  });

  test.each([
    [['--gpus', '5'], 'GPU 5: this GPU is not visible'],
    [['--gpus', '0', '--device', 'cpu'], 'GPUs can be selected only with CUDA'],
    [['--gpus', '0', '--slurm'], '--gpus: this option cannot be combined with --slurm'],
  ])('%j is refused', async (flags, message) => {
    expect(await runCli(['kl', run, ...flags])).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
  });
});
