import { inputError, type InputError } from '../base/errors';
import type { JsonObject } from '../base/json';
import { readOptionalJsonObject } from '../files/read';
import { CONFIG_FILE } from './fileNames';
import { adapterConfigOf, fileOf, findLayout } from './layout';
import type { ConfigAndTensors } from './tensors/tensor';

/** The head's name in transformers (two of them), in older OpenRLHF, and in PaddleNLP. */
const HEAD_MODULES = ['score', 'classifier', 'value_head', 'score_head'];
const REWARD_CLASS = /For(Sequence|Token)Classification|ForSequenceRegression|ForScore|ForPRM|Reward|Critic/;

/** The classes that PEFT wraps a model in, by the adapter's task_type. */
export const PEFT_CLASSIFIERS = new Map([
  ['SEQ_CLS', 'PeftModelForSequenceClassification'],
  ['TOKEN_CLS', 'PeftModelForTokenClassification'],
]);

export function architectureOf({ architectures }: JsonObject): string {
  return Array.isArray(architectures) && typeof architectures[0] === 'string' ? architectures[0] : '';
}

export function isRewardHeadWeight(name: string): boolean {
  return HEAD_MODULES.some((module) => name === `${module}.weight` || name === `${module}.bias`);
}

/** The module that turns hidden states into scores, if the model has one. */
export function rewardHeadOf({ config, tensors }: ConfigAndTensors): string | undefined {
  const named = typeof config.value_head_prefix === 'string' ? [config.value_head_prefix] : [];
  return [...named, ...HEAD_MODULES].find((module) => tensors.has(`${module}.weight`));
}

export function isRewardModel(model: ConfigAndTensors): boolean {
  return REWARD_CLASS.test(architectureOf(model.config)) || rewardHeadOf(model) !== undefined;
}

/** A quick test that reads only the configs. It misses a critic that kept its base's config. */
export function looksLikeRewardModel(path: string): boolean {
  const layout = findLayout(path);
  const read = (file: string | undefined): JsonObject => (file ? readOptionalJsonObject(file) : {});
  try {
    const [config, adapter] = [layout && fileOf(layout, CONFIG_FILE), layout && adapterConfigOf(layout)].map(read);
    return (
      REWARD_CLASS.test(architectureOf(config)) ||
      'value_head_prefix' in config ||
      'score_dim' in config ||
      PEFT_CLASSIFIERS.has(String(adapter.task_type)) ||
      [adapter.modules_to_save].flat().some((module) => HEAD_MODULES.includes(String(module)))
    );
  } catch {
    return false;
  }
}

export const NO_DISTRIBUTION =
  'is a reward model or critic. It outputs a score, not a distribution over the next token as a policy does, so it has no KL';

export function noDistribution(folder: string): InputError {
  const nextStep =
    'Score preference pairs with it (runlens reward CHECKPOINT --pairs FILE), or choose the policy checkpoint';
  return inputError(folder, `this checkpoint ${NO_DISTRIBUTION}`, nextStep);
}
