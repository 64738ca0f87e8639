// Users hold files like these. If a test here fails, mend the reader or the keys, never the fixture.
import fc from 'fast-check';
import { cpSync, readFileSync, renameSync, statSync, truncateSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { digest } from '../../../src/files/digest';
import { loadJensenShannon, loadWeightChanges } from '../../../src/store/analyses';
import { storedStem } from '../../../src/store/files';
import { loadTokens, openResult, saveResult } from '../../../src/store/results';
import { loadSetups } from '../../../src/store/setups';
import { DIFFUSION, expectDppoValues } from '../../support/diffusion';
import {
  expectClose,
  expectPyTorchValues,
  FIXTURES,
  MODEL_CASES,
  readJson,
  runCli,
  scratchFolder,
  write,
} from '../../support/helpers';
import { loadResults, viewOf } from '../../support/results';
import { REWARDS, scoresOf } from '../../support/rewards';

const WANTED = MODEL_CASES.find(({ name }) => name === 'qwen2').samples;

function projectOf(format, ...runs) {
  const project = scratchFolder();
  const at = (...names) => join(project, ...names);
  for (const run of runs) cpSync(join(FIXTURES, 'stored', format, run), at(run, '.runlens'), { recursive: true });
  return at;
}

function addModel(at, fixture, name) {
  for (const part of [`qwen2/${fixture}`, 'tokenizer'])
    cpSync(join(FIXTURES, 'models', part), at(name), { recursive: true });
  cpSync(join(FIXTURES, 'models/samples.jsonl'), at('samples.jsonl'));
}

describe('format 2', () => {
  test("KL results open with PyTorch's values, their names, their pin and their analyses", () => {
    const run = projectOf('format-2', 'policy')('policy');
    const { setups, problems } = loadSetups(run, 'kl');
    expect([setups.map(({ name, isPinned }) => [name, isPinned]), problems]).toEqual([
      [
        ['main', true],
        ['prompts', false],
      ],
      [],
    ]);
    const [main, sampled] = setups.map(({ results }) => openResult(run, results[0]));
    expectPyTorchValues(main.sets[0].samples, WANTED);
    const mean = WANTED.reduce((total, { kl, tokens }) => total + kl / tokens, 0) / WANTED.length;
    expectClose(setups[0].results[0].meanKl['on-task'].token, mean, 5e-5);
    expect([sampled.sets[0].prompts.length, sampled.sets[0].samples.length]).toEqual([2, 4]);
    expect(loadTokens(run, main).texts[0]).toHaveLength(WANTED.length);
    expect(loadJensenShannon(run, main).sets[0]).toHaveLength(WANTED.length);
    expect(loadWeightChanges(run)).toMatchObject([{ reference: { fingerprint: main.reference.fingerprint } }]);
  });

  test('the same weights and text still give its keys, so their results stay in its setups', async () => {
    const at = projectOf('format-2', 'policy');
    addModel(at, 'base', 'base');
    addModel(at, 'checkpoint-1', 'policy/checkpoint-1');
    const [
      {
        results: [saved],
      },
    ] = loadSetups(at('policy'), 'kl').setups;
    const { stdout } = await runCli([
      'kl',
      at('policy'),
      '--setup',
      'main',
      '--rescore',
      '--device',
      'cpu',
      '--format',
      'json',
    ]);
    expect(JSON.parse(stdout).checkpoints).toMatchObject([{ setup: saved.setup, fingerprint: saved.fingerprint }]);
  });

  test("reward and diffusion results open with their trainers' values", () => {
    const at = projectOf('format-2', 'reward', 'diffusion');
    const wanted = readJson(join(REWARDS, 'trl/expected.json')).find(
      ({ set, checkpoint }) => set === 'sums' && checkpoint.endsWith('checkpoint-30'),
    );
    const scores = scoresOf(loadResults(at('reward'), 'reward').setups[0][0].sets[0]).flat();
    wanted.scores.flat().forEach((score, index) => expectClose(scores[index], score, 0, 2e-5));
    const [[{ sets }]] = loadResults(at('diffusion'), 'diffusion').setups;
    readJson(join(DIFFUSION, 'run/expected.json'))[20].forEach((values, set) =>
      expectDppoValues(sets[set].samples, values),
    );
  });

  test('a result is plain JSON, and opens with any text in it, also after an editor has laid it out anew', () => {
    const run = projectOf('format-2', 'policy')('policy');
    const [, [result]] = loadResults(run).setups;
    const texts = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom(',"rows":[', '\n]}\n', '\u2028', 'NaN'));
    const layouts = fc.constantFrom(
      String,
      (text) => JSON.stringify(JSON.parse(text), null, 2),
      (text) => `\uFEFF${text.replaceAll('\n', '\r\n')}`,
    );
    const reopens = (text, layOut) => {
      result.warnings = [text];
      result.sets[0].samples[1].response.text = result.sets[0].prompts[0].text = text;
      const file = saveResult(run, result);
      write(file, layOut(readFileSync(file, 'utf8')));
      expect(loadResults(run).setups[1]).toEqual([result]);
    };
    fc.assert(fc.property(texts, layouts, reopens), { numRuns: 30 });
  });

  test('a head with no token-weighted mean gets it, and its count of truncated samples, from the rows', () => {
    const run = projectOf('format-2', 'policy')('policy');
    const saved = loadSetups(run, 'kl').setups.map(({ results }) => results[0]);
    expect(saved.map(({ meanKl }) => meanKl['on-task'].truncated)).toEqual([0, 4]);
    const { samples } = openResult(run, saved[0]).sets.find(({ role }) => role === 'on-task');
    const [kl, tokens] = ['kl', 'tokens'].map((key) => samples.reduce((total, each) => total + each[key], 0));
    expect(saved[0].meanKl['on-task']['token-weighted']).toBeCloseTo(kl / tokens, 12);
  });

  test('one that was cut at the end of a line is named as damaged, and shows no number', () => {
    const run = projectOf('format-2', 'policy')('policy');
    const [{ file }] = loadSetups(run, 'kl').setups[0].results;
    const lines = readFileSync(file, 'utf8').split('\n');
    truncateSync(file, Buffer.byteLength(lines.slice(0, 3).join('\n')) + 1);
    expect(viewOf(run)).toMatchObject({
      checkpoints: [],
      problems: [expect.stringMatching(`${basename(file)}: this saved result is corrupted`)],
    });
  });
});

describe('a result of format 1, whose checkpoint is deleted,', () => {
  /** Gives the fixture's result the keys that its release would have given it beside this reference. */
  function asReleased(at) {
    const run = at('policy');
    const [[result]] = loadResults(run).setups;
    const [{ name, role }] = result.sets;
    const setupOf = (reference) => digest(reference, 1, [digest(name, role, loadTokens(run, result).texts[0])]);
    expect(setupOf(result.reference.fingerprint)).toBe(result.setup);
    const weights = at('base/model.safetensors');
    const { size, mtimeNs, ino } = statSync(weights, { bigint: true });
    const fingerprint = digest(readJson(at('base/config.json')), [[weights, `${size}:${mtimeNs}:${ino}`]]);
    const [path, setup] = [relative(run, result.path), setupOf(fingerprint)];
    const stored = { format: 1, ...result, path, setup, reference: { name: 'base', path: at('base'), fingerprint } };
    write(join(run, '.runlens/kl', `${storedStem(result.name, path, result.fingerprint, setup)}.json`), stored);
  }

  test.each([
    ['joins the setup of the same reference', (from) => from, [1, 2]],
    ['joins it after the project has moved', (from, to) => (renameSync(from, to), to), [1, 2]],
    [
      'stays apart where the reference is a copy, which proves nothing',
      (from, to) => (cpSync(from, to, { recursive: true }), to),
      [2],
    ],
  ])('%s', async (_, move, steps) => {
    const at = projectOf('format-1', 'policy');
    addModel(at, 'base', 'base');
    addModel(at, 'checkpoint-1', 'policy/checkpoint-2');
    asReleased(at);
    const cwd = move(at(), join(scratchFolder(), 'elsewhere'));
    const { stdout } = await runCli(
      'kl policy --ref base --on-task samples.jsonl --device cpu --format json'.split(' '),
      { cwd },
    );
    const { checkpoints } = JSON.parse(stdout);
    expect(checkpoints.map(({ step }) => step)).toEqual(steps);
    for (const { sets } of checkpoints) expectPyTorchValues(sets[0].samples, WANTED);
  });
});
