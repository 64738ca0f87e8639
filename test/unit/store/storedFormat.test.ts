// Users hold files like these for checkpoints that are long deleted. If a test here fails, mend the reader.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadResults, viewOf } from '../../support/results';
import { loadWeightChanges } from '../../../src/store/analyses';
import { recallChoices, recallDiffusionChoices, recallRewardChoices } from '../../../src/store/choices';
import { loadTokens } from '../../../src/store/results';
import { DIFFUSION, expectDppoValues } from '../../support/diffusion';
import {
  expectClose,
  expectPyTorchValues,
  FIXTURES,
  MODEL_CASES,
  readJson,
  runCli,
  scratchFolder,
} from '../../support/helpers';
import { REWARDS, scoresOf } from '../../support/rewards';

const STORED = join(FIXTURES, 'stored/format-1');
/** What the release that wrote the files printed from them. */
const { printed, weights } = readJson(join(STORED, 'printed.json'));

const project = scratchFolder();
const at = (name) => join(project, name);
for (const run of ['policy', 'reward', 'process-reward', 'diffusion'])
  cpSync(join(STORED, run), at(`${run}/.runlens`), { recursive: true });

test("KL results open with PyTorch's values, and with a row of values for each token", () => {
  const { setups, problems } = loadResults(at('policy'));
  expect([setups.length, problems]).toEqual([2, []]);
  expectPyTorchValues(setups[0][0].sets[0].samples, MODEL_CASES.find(({ name }) => name === 'qwen2').samples);
  for (const [result] of setups) {
    const { rows, width } = loadTokens(at('policy'), result);
    expect(rows.length / width).toBe(result.sets[0].samples.reduce((total, { tokens }) => total + tokens, 0));
  }
});

/** Two sentences for people to read have been reworded since. Every field and number must still be the same. */
const REWORDED = {
  'None is shown: it logs no KL to the reference model.':
    'No logged KL is shown for this run, because its trainer did not log a KL to the reference model.',
  'A drop is how much of the KL goes away when that part alone has the reference’s weights. Parts work together, so the drops need not sum to the total, and one can be negative.':
    'A drop is how much the KL falls when only that layer is restored to the reference’s weights. Layers interact, so the drops do not always add up to the total, and a drop can be negative.',
};
const reworded = (then) =>
  JSON.parse(JSON.stringify(then), (_, value) => (typeof value === 'string' && REWORDED[value]) || value);

test.each(Object.keys(printed))('runlens %s prints all that the first release did', async (line) => {
  const { stdout } = await runCli([...line.split(' '), '--format', 'json'], { cwd: project });
  const now = JSON.parse(stdout, (_, value) =>
    value === at('policy/checkpoint-1') ? '/project/policy/checkpoint-1' : value,
  );
  expect(now).toMatchObject(reworded(printed[line]));
});

test('weight changes open', () => {
  const [{ checkpoint, tensors }] = loadWeightChanges(at('policy'));
  expect(checkpoint.path).toBe(at('policy/checkpoint-1'));
  expect(weights.tensors).toMatchObject(tensors);
});

test.each([
  ['reward', 'trl', 'checkpoint-30', 'sums'],
  ['process-reward', 'prm', 'checkpoint-40', 'steps'],
])("a %s result opens with its trainer's scores", (run, group, name, set) => {
  const wanted = readJson(join(REWARDS, group, 'expected.json')).find(
    (each) => each.set === set && each.checkpoint.endsWith(name),
  );
  const saved = loadResults(at(run), 'reward');
  const scores = scoresOf(saved.setups[0][0].sets[0]).flat();
  expect(scores).toHaveLength(wanted.scores.flat().length);
  wanted.scores.flat().forEach((score, index) => expectClose(scores[index], score, 0, 2e-5));
  expectClose(viewOf(at(run), 'reward').checkpoints[0].summary.sets[0].accuracy, wanted.accuracy, 1e-6);
});

test("a diffusion result opens with DPPO's values", () => {
  const saved = loadResults(at('diffusion'), 'diffusion');
  readJson(join(DIFFUSION, 'run/expected.json'))[20].forEach((wanted, set) =>
    expectDppoValues(saved.setups[0][0].sets[set].samples, wanted),
  );
  expect(viewOf(at('diffusion'), 'diffusion')).toMatchObject({ checkpoints: [{ step: 20 }], problems: [] });
});

test('choices open', () => {
  expect(recallChoices(at('policy'))).toMatchObject({
    reference: { name: 'base', path: at('base') },
    sets: [
      { role: 'on-task', file: at('samples.jsonl'), columns: { prompt: 'prompt' }, splitBy: 'source', parts: ['a'] },
      { role: 'off-task', file: null },
    ],
    text: 'given',
  });
  expect(recallRewardChoices(at('reward'))).toMatchObject({ files: [at('sets/sums.jsonl')], asTrained: true });
  expect(recallDiffusionChoices(at('diffusion'))).toMatchObject({
    reference: null,
    sets: [{ role: 'on-task', file: at('diffusion/on-task.npz') }],
  });
});
