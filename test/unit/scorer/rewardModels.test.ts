import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { readSafetensors } from '../../../src/checkpoints/formats/safetensors';
import { pairStatistics, stepStatistics } from '../../../src/results/reward/summary';
import { holdsRewardModel, kindOf } from '../../../src/runs/discovery/kinds';
import { editJson, expectClose, FIXTURES, jobOf, score, scratchFolder } from '../../support/helpers';
import { copyReward, expectTrainerScores, REWARD_CASES, REWARDS, scoreRewards, setFile } from '../../support/rewards';

describe("rewards and step scores are those of the trainer's own model", () => {
  test.each(REWARD_CASES.map((each) => [each.checkpoint, each.set, each.options, each]))(
    '%s on %s, %j',
    async (checkpoint, name, options, { scores, ...wanted }) => {
      const { set } = await scoreRewards(join(REWARDS, checkpoint), setFile(name), options);
      expectTrainerScores(set, scores);
      const statistics = set.kind === 'pairs' ? pairStatistics(set) : stepStatistics(set);
      for (const figure of ['accuracy', 'loss', 'meanMargin'].filter((each) => each in wanted))
        expectClose(statistics[figure], wanted[figure], 0, 2e-5, `the logged ${figure}`);
    },
  );
});

describe('KL of a reward model', () => {
  const checkpoints = [...new Set(REWARD_CASES.map(({ checkpoint }) => join(REWARDS, checkpoint)))];

  test('every kind is known by its configs, and no policy is', () => {
    expect(checkpoints.filter((checkpoint) => kindOf(checkpoint) !== 'reward')).toEqual([]);
    expect(kindOf(join(REWARDS, 'trl/run'))).toBe('reward');
    for (const policy of ['models/llama/base', 'models/llama-lora/checkpoint-1', 'layouts/paddle/unified'])
      expect([existsSync(join(FIXTURES, policy)), holdsRewardModel(join(FIXTURES, policy))]).toEqual([true, false]);
  });

  test.each(['trl/run/checkpoint-10', 'trl/lora', 'openrlhf/critic', 'paddle/mistral-prm'])(
    '%s is refused with the reason, as checkpoint or as reference',
    async (name) => {
      const [reward, base] = [join(REWARDS, name), join(REWARDS, 'trl/base')];
      for (const job of [jobOf(reward, base, null), jobOf(base, reward, null)])
        await expect(score(job)).rejects.toThrow(`${reward}: this checkpoint is a reward model or critic`);
    },
  );

  test("a critic that kept its base's config is known by its weights", async () => {
    const critic = copyReward('families/global_step_7/critic');
    editJson(join(critic, 'config.json'), { architectures: ['Qwen2ForCausalLM'] });
    expect([kindOf(critic), holdsRewardModel(critic)]).toEqual(['kl', true]);
    const { result, set } = await scoreRewards(critic, setFile('pairs'));
    expect([result.name, result.step]).toEqual([join('global_step_7', 'critic'), 7]);
    const { scores } = REWARD_CASES.find(({ checkpoint }) => checkpoint.endsWith('7/critic'));
    expectClose(set.samples[0].chosen, scores[0][0], 0, 2e-5);
  });
});

describe('what cannot be scored is refused by name', () => {
  const edited = (name, change) => {
    const folder = copyReward(name);
    editJson(join(folder, 'config.json'), change);
    return folder;
  };

  test.each([
    ['a policy', () => join(REWARDS, 'trl/base'), 'pairs', /language model, with no reward head/],
    ['a policy, for steps', () => join(REWARDS, 'trl/base'), 'steps', /--step-marker/],
    ['steps for a reward model', () => join(REWARDS, 'families/llama'), 'steps', /outputs one score for a whole text/],
    ['pairs for a process model', () => join(REWARDS, 'paddle/llama-prm'), 'pairs', /is a process reward model/],
    [
      'a classifier of two classes',
      () => edited('prm/run/checkpoint-40', { architectures: ['Qwen2ForSequenceClassification'] }),
      'pairs',
      /score has 2 outputs/,
    ],
    [
      'a class of its own',
      () => edited('families/qwen2', { architectures: ['Qwen2ForProcessRewardModel'] }),
      'pairs',
      /Qwen2ForProcessRewardModel has a custom head/,
    ],
    [
      'code of its own',
      () => edited('families/llama', { auto_map: { AutoModelForSequenceClassification: 'own.Pooled' } }),
      'pairs',
      /auto_map/,
    ],
    [
      'attention in both directions',
      () => edited('families/gemma3', { use_bidirectional_attention: true }),
      'pairs',
      /use_bidirectional_attention/,
    ],
    [
      'a head that was not saved',
      () => edited('trl/base', { architectures: ['Qwen2ForSequenceClassification'] }),
      'pairs',
      /head's weights were not saved/,
    ],
  ])('%s', async (_, folder, set, message) => {
    await expect(scoreRewards(folder(), setFile(set))).rejects.toThrow(message);
  });

  test('an adapter that OpenRLHF saved without its head, and a checkpoint without a tokenizer', async () => {
    const folder = scratchFolder();
    for (const name of ['llama', 'llama-lora'])
      cpSync(join(FIXTURES, 'models', name), join(folder, name), { recursive: true });
    const adapter = join(folder, 'llama-lora/checkpoint-1');
    cpSync(join(REWARDS, 'openrlhf/value-head/config.json'), join(adapter, 'config.json'));
    await expect(scoreRewards(adapter, setFile('pairs'))).rejects.toThrow("head's weights were not saved");
    const bare = copyReward('trl/run/checkpoint-10');
    rmSync(join(bare, 'tokenizer.json'));
    await expect(scoreRewards(bare, setFile('pairs'), { tokenizer: undefined })).rejects.toThrow(
      /no tokenizer.json.*--tokenizer/,
    );
  });
});

test('a language model judges steps once its marker is named, and the reward tokens may be swapped', async () => {
  const { scores } = REWARD_CASES.find(({ checkpoint }) => checkpoint === 'paddle/llama-prm');
  const folder = copyReward('paddle/llama-prm');
  editJson(join(folder, 'config.json'), { architectures: ['LlamaForCausalLM'] });
  const { set } = await scoreRewards(folder, setFile('paddle-steps'), { stepMarker: 'ки', rewardTokens: ['-', '+'] });
  expectClose(set.samples[0].steps[0].score, 1 - scores[0][0], 0, 2e-5);
});

test('the user is told of a normalizer, a missing EOS and padding at the end', async () => {
  const warningsOf = async (name, options = {}) =>
    (await scoreRewards(join(REWARDS, name), setFile('pairs'), options)).result.warnings.join('\n');
  expect(await warningsOf('openrlhf/value-head')).toMatch(/raw output[^]*OpenRLHF appends an EOS token to each text/);
  expect(await warningsOf('trl/eos-as-padding', { asTrained: true })).toMatch(/^Some texts end in the model's padding/);
  expect(await warningsOf('trl/eos-as-padding')).toMatch(/padding token, and are scored at that token/);
  expect(await warningsOf('trl/run/checkpoint-10', { asTrained: true })).toBe('');
});

test('the user is told of a step marker that the checkpoint does not record', async () => {
  const warningsOf = async (name, options = {}) =>
    (await scoreRewards(join(REWARDS, name), setFile('steps'), options)).result.warnings;
  expect(await warningsOf('paddle/llama-prm')).toEqual([expect.stringContaining('"ки" is assumed')]);
  expect(await warningsOf('paddle/llama-prm', { stepMarker: 'ки' })).toEqual([]);
  expect(await warningsOf('prm/gpt2/checkpoint-4')).toEqual([]);
});

test('a head that has diverged gives no score', async () => {
  const file = join(copyReward('families/llama'), 'model.safetensors');
  const { offset } = readSafetensors(file).get('score.weight');
  writeFileSync(file, readFileSync(file).fill(0xff, offset, offset + 2));
  await expect(scoreRewards(join(file, '..'), setFile('pairs'))).rejects.toThrow('NaN or infinite');
});
