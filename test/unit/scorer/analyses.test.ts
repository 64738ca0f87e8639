import fc from 'fast-check';
import { cpSync, readdirSync, rmSync, truncateSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { seededRandom } from '../../../src/base/random';
import { TextTokenizer } from '../../../src/datasets/tokenizer/tokenizer';
import { TopTokens } from '../../../src/engine/heads/topTokens';
import { attributionJob, jensenShannonJob } from '../../../src/jobs/analyses';
import { summarizeAttribution } from '../../../src/results/analyses/attribution';
import { partLabel } from '../../../src/results/analyses/result';
import { differenceOf } from '../../../src/results/kl/difference';
import { distributionsOf } from '../../../src/results/kl/distribution';
import { summarizeKl } from '../../../src/results/kl/summary';
import { TOKEN_ROW } from '../../../src/results/kl/tokens';
import { movedTokens, rankSamples, shownTokens, tokenLabel } from '../../../src/results/kl/tokenViews';
import { runAnalysisJob } from '../../../src/scorer/analyses/job';
import { loadAttribution, saveAnalysis } from '../../../src/store/analyses';
import { packTokens, unpackTokens } from '../../../src/store/packedTokens';
import { loadTokens, saveResult } from '../../../src/store/results';
import { readTokens } from '../../../src/store/tokens';
import { copyFamily } from '../../support/families';
import { CPU, expectClose, FIXTURES, readJson, score, scratchFolder, write } from '../../support/helpers';
import { editWeights } from '../../support/safetensors';

const ALL = { halves: true, mostSamples: 0, memoryBytes: null };

async function scoreAndSave(job) {
  const { result, details } = (await score(job)).events.find((event) => event.result);
  const run = dirname(result.path);
  saveResult(run, result, details);
  return { run, result };
}

async function analyses(job) {
  const events = [];
  await runAnalysisJob(job, 'cpu', (event) => events.push(event));
  return events.flatMap((event) => event.analysis ?? []);
}

const dropsOf = (result, attribution) =>
  Object.fromEntries(
    summarizeAttribution(result, attribution, 'kl', 'token').parts.map((part) => [partLabel(part), part.onTask]),
  );

describe.each(readJson(join(FIXTURES, 'analyses.json')))(
  '$name',
  ({ name, temperature, distribution: wanted, drops, weights }) => {
    const { job, checkpoint } = copyFamily(name);
    let run, result;
    beforeAll(async () => {
      ({ run, result } = await scoreAndSave({ ...job, temperature }));
    });

    test("the distribution's figures are PyTorch's", async () => {
      const [divergence] = await analyses(jensenShannonJob(run, result, null));
      const [got] = distributionsOf(result, loadTokens(run, result), divergence);
      const flat = {
        ...got,
        kl: got.kl.mean,
        topTokenAgreement: got.topTokenAgreement.mean,
        changeRms: got.probabilityChange.rms,
      };
      for (const key of 'tokens kl topPercentShare jensenShannon perplexity referencePerplexity logProbCorrelation topTokenAgreement changeRms'.split(
        ' ',
      ))
        expectClose(flat[key], wanted[key], 5e-5, 0, key);
      expectClose(got.perplexityRatio, wanted.perplexity / wanted.referencePerplexity, 5e-6);
      expectClose(got.probabilityChange.mean, wanted.changeMean, 0, 1e-7);
      wanted.klPercentiles.forEach((value, at) => expectClose(got.klPercentiles[at], value, 1e-4));
      wanted.changePercentiles.forEach((value, at) =>
        expectClose(got.probabilityChange.percentiles[at], value, 1e-4, 1e-7),
      );
      for (const key of ['histogram', 'byPosition', 'byEntropy']) {
        const bins = got[key].filter(({ tokens }) => tokens > 0);
        expect(bins.map(({ tokens }) => tokens)).toEqual(wanted[key].map(([tokens]) => tokens));
        bins.forEach(({ meanKl }, at) => expectClose(meanKl, wanted[key][at][1], 1e-4, 0, key));
      }
    });

    test("each token's top five, and the tokens that moved most, are PyTorch's", () => {
      const details = loadTokens(run, result);
      const scored = shownTokens(details, 0, 0)[0].flatMap(({ scores }) => scores ?? []);
      wanted.firstTokens.forEach((token, at) => {
        expectClose(scored[at].kl, token.kl, 1e-4);
        for (const model of ['top', 'referenceTop']) {
          expect(scored[at][model].map(({ id }) => id)).toEqual(token[model][1]);
          scored[at][model].forEach(({ probability }, rank) => expectClose(probability, token[model][0][rank], 1e-4));
        }
      });
      for (const [kind, tokens] of Object.entries(movedTokens(details, 0)))
        expect(tokens.slice(0, 3).map(({ id, total }) => [id, total])).toEqual(
          wanted[kind].map(([id, total]) => [id, expect.closeTo(total, 3)]),
        );
    });

    test("each part's drop is PyTorch's", async () => {
      const attribution = (await analyses(attributionJob(run, result, ALL))).at(-1);
      const { whole, ...parts } = drops;
      const got = dropsOf(result, attribution);
      expect(Object.keys(got)).toEqual(Object.keys(parts));
      for (const [part, drop] of Object.entries(parts)) {
        expectClose(got[part].drop, drop, 0, 2e-5 * whole, part);
        expectClose(got[part].share, drop / whole, 0, 2e-5, part);
      }
    });

    test("the weights' changes are PyTorch's", async () => {
      const [{ tensors }] = await analyses({
        kind: 'weights',
        checkpoint,
        reference: job.reference,
        memoryBytes: null,
      });
      const close = (tensor) => ({
        ...tensor,
        relativeChange: expect.closeTo(tensor.relativeChange, 10),
        shareChanged: expect.closeTo(tensor.shareChanged, 10),
      });
      expect(tensors).toEqual(expect.arrayContaining(weights.map(close)));
    });
  },
);

describe('attribution', () => {
  test('a checkpoint changed in exactly one block puts all of its KL on that block', async () => {
    const { job, base, checkpoint } = copyFamily('smollm3');
    let original;
    editWeights(base, (tensors) => (original = tensors));
    editWeights(checkpoint, (tensors) =>
      Object.keys(tensors).forEach((name) => name.includes('layers.1.') || (tensors[name] = original[name])),
    );
    const { run, result } = await scoreAndSave(job);
    const [attribution] = (await analyses(attributionJob(run, result, { ...ALL, halves: false }))).slice(-1);
    const shares = Object.entries(dropsOf(result, attribution)).map(([part, { share }]) => [part, share]);
    expect(shares).toEqual([
      ['embedding', 0],
      ['block 0', 0],
      ['block 1', expect.closeTo(1, 9)],
      ['block 2', 0],
      ['head', 0],
    ]);
    expect(summarizeKl(result, 'kl', 'token').onTask.mean).toBeGreaterThan(1e-3);

    const [{ tensors }] = await analyses({ kind: 'weights', checkpoint, reference: job.reference, memoryBytes: null });
    expect(new Set(tensors.filter(({ shareChanged }) => shareChanged > 0).map(({ layer }) => layer))).toEqual(
      new Set([1]),
    );
  });

  test('goes on from the parts that are saved, and is not done twice', async () => {
    const { run, result } = await scoreAndSave(copyFamily('mistral').job);
    const options = { halves: false, mostSamples: 3, memoryBytes: null };
    const steps = await analyses(attributionJob(run, result, options));
    expect(steps.at(-1).samples).toEqual([[1, 3, 5]]);
    saveAnalysis(run, steps[2], result);
    const rest = await analyses(attributionJob(run, result, options));
    expect([steps, rest].map((each) => each.map(({ restored }) => restored.length))).toEqual([
      [0, 1, 2, 3, 4],
      [2, 3, 4],
    ]);
    saveAnalysis(run, rest.at(-1), result);
    expect(loadAttribution(run, result)).toEqual(steps.at(-1));
    expect(attributionJob(run, result, options)).toBeUndefined();
    expect(attributionJob(run, result, { ...options, halves: true }).earlier).toEqual(steps.at(-1));
    expect(attributionJob(run, result, { ...options, mostSamples: 4 }).earlier).toBeUndefined();
  });

  test('refuses another architecture, and weights that were changed or deleted since the KL', async () => {
    const { job, checkpoint } = copyFamily('mistral');
    const other = await scoreAndSave({ ...job, reference: { name: 'other', path: copyFamily('olmo2').base } });
    await expect(analyses(attributionJob(other.run, other.result, ALL))).rejects.toThrow(/layers do not match/);
    const { run, result } = await scoreAndSave(job);
    cpSync(join(job.reference.path, 'model.safetensors'), join(checkpoint, 'model.safetensors'));
    await expect(analyses(attributionJob(run, result, ALL))).rejects.toThrow(/changed since the KL/);
    rmSync(checkpoint, { recursive: true });
    expect(() => jensenShannonJob(run, result, null)).toThrow(/has been deleted/);
    expect(rankSamples(result, loadTokens(run, result), { set: 0, measure: 'kl', per: 'token' })).toHaveLength(7);
    truncateSync(join(run, '.runlens/tokens', readdirSync(join(run, '.runlens/tokens'))[0]), 3000);
    expect(() => [result, other.result].map((each) => loadTokens(run, each))).toThrow(
      /this per-token data cannot be read.*compute the KL again/,
    );
  });
});

describe.each(['gpt2', 'qwen', 'gemma'])("a %s tokenizer's tokens", (kind) => {
  const tokenizer = new TextTokenizer(join(FIXTURES, 'tokenizers', kind));
  const detailsOf = (ids) => ({
    texts: [[[{ ids, start: 1 }]]],
    pieces: Object.fromEntries(ids.map((id) => [id, tokenizer.bytesOf(id).toString('latin1')])),
    width: TOKEN_ROW.width,
    rows: new Float32Array((ids.length - 1) * TOKEN_ROW.width),
  });

  test('show as the text that they came from, after a trip to the disk', () => {
    const file = join(scratchFolder(), 'tokens.bin');
    const pieces = fc.constantFrom(
      'a',
      'The',
      ' ',
      '  ',
      '\n',
      '\r\n',
      '\t',
      'ß',
      '世',
      '🌍',
      '👩‍👧',
      '\ufeff',
      '<|im_end|>',
      '<b>',
    );
    const property = fc.property(fc.array(pieces, { minLength: 1, maxLength: 12 }), (parts) => {
      const text = parts.join('');
      const { rows, ...rest } = detailsOf(tokenizer.encode(text));
      const bytes = Buffer.concat([...unpackTokens(packTokens({ ...rest, rows: () => [rows] }))]);
      const [tokens] = shownTokens(readTokens(write(file, bytes)), 0, 0);
      expect(tokens.map((token) => token.text).join('')).toBe(text);
    });
    fc.assert(property);
  });

  test('are named by their bytes where they are part of a character', () => {
    const ids = tokenizer.encode('世\t');
    const details = detailsOf(ids);
    expect(ids.map((id) => tokenLabel(details, id))).toEqual(['<E4>', '<B8>', '<96>', '⇥']);
    expect(shownTokens(details, 0, 0)[0].map(({ text }) => text)).toEqual(['', '', '世', '\t']);
  });
});

test('the top tokens over any blocks are those of a plain sort', () => {
  const property = fc.property(
    fc.array(fc.integer({ min: -5, max: 5 }), { minLength: 1, maxLength: 30 }),
    fc.integer({ min: 1, max: 9 }),
    (logits, size) => {
      const best = (values) => [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, 5);
      const top = new TopTokens(2);
      for (let first = 0; first < logits.length; first += size) {
        const block = logits.slice(first, first + size);
        top.add(
          1,
          1,
          first,
          best(block).map((at) => block[at]),
          best(block).map(BigInt),
        );
      }
      expect([...top.ids].filter((id) => id >= 0)).toEqual(best(logits));
    },
  );
  fc.assert(property);
});

test('a paired interval sees a small shift that each prompt shares, and covers the truth', () => {
  const random = seededRandom(1);
  const resultOf = (values) => ({
    device: CPU,
    sets: [{ name: 's', role: 'on-task', samples: values.map((kl, prompt) => ({ prompt, tokens: 2, kl: 2 * kl })) }],
  });
  let covered = 0;
  for (let trial = 0; trial < 100; trial++) {
    const before = Array.from({ length: 40 }, () => 10 * random());
    const [from, to] = [before, before.map((kl) => kl + 0.2 * random())].map(resultOf);
    const { interval } = differenceOf(from, to, 'kl', 'token').onTask;
    expect(interval.low).toBeGreaterThan(0);
    expect(summarizeKl(to, 'kl', 'token').onTask.interval.low).toBeLessThan(
      summarizeKl(from, 'kl', 'token').onTask.mean,
    );
    covered += Number(interval.low <= 0.1 && interval.high >= 0.1);
  }
  expect(covered).toBeGreaterThanOrEqual(88);
});

test('a standard error takes each prompt as one draw', () => {
  // Two prompts with tokens [1, 3] and [8]: the mean is 4, the residual sums −4 and 4, so the error is √(32 · 2) ÷ 3.
  const rows = new Float32Array(3 * TOKEN_ROW.width);
  [1, 3, 8].forEach((kl, row) => (rows[row * TOKEN_ROW.width] = kl));
  const details = {
    texts: [[[{ ids: [0, 0, 0], start: 1 }], [{ ids: [0, 0], start: 1 }]]],
    pieces: {},
    width: TOKEN_ROW.width,
    rows,
  };
  const [{ kl }] = distributionsOf({ sets: [{ samples: [{ prompt: 0 }, { prompt: 1 }] }] }, details);
  expect(kl).toEqual({ mean: 4, error: 8 / 3 });
});
