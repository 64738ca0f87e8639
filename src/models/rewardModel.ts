import { join } from 'node:path';
import { inputError } from '../base/errors';
import { isObject, type JsonObject } from '../base/json';
import type { Checkpoint } from '../checkpoints/checkpoint';
import { CONFIG_FILE } from '../checkpoints/fileNames';
import { commonName } from '../checkpoints/peft/names';
import { withBothTables } from '../checkpoints/peft/tying';
import { architectureOf, looksLikeRewardModel, rewardHeadOf } from '../checkpoints/rewardHead';
import { NO_CUSTOM_CODE, Settings } from '../checkpoints/settings';
import type { ConfigAndTensors } from '../checkpoints/tensors/tensor';
import type { RewardTrainer } from '../results/reward/result';
import type { Linear } from './blocks';
import type { Decoder } from './decoder';
import { describeModel } from './describe';
import { HEAD_WEIGHT, Weights } from './weights';

/** Classes that are a standard model with one linear layer after it. Any other may pool or gate in its own way. */
const KNOWN_CLASS =
  /^$|(For(SequenceClassification|TokenClassification|SequenceRegression|Score|PRM|CausalLM|ConditionalGeneration)|LMHeadModel)$|^(Reward|Critic)Model$/;
/** Config keys that concern only the head, or the scaling of its output. */
const HEAD_KEYS =
  /^(architectures|value_head_prefix|normalize_reward|mean|std|var|score_(dim|type|bias)|bias|do_normalize|normalizer_type|momentum|token_classification_bias)$/;
const NORMALIZER = /^(mean|std|normalizer\.(mean|var|count))$/;

export interface RewardModel {
  /** Its own `head` is used only where the model is judged by `tokens`. */
  decoder: Decoder;
  /** One score for a text; two classes for each step; or the logits of a few tokens for each step. */
  judgedBy: 'score' | 'classes' | 'tokens';
  head: Linear;
  headName: string;
  trainer: RewardTrainer;
  /** transformers' sequence classifiers read the last token that is not padding. */
  skipsPadding: boolean;
  warnings: string[];
}

function requireStandardCode(config: Settings, architecture: string): void {
  if (!KNOWN_CLASS.test(architecture)) {
    const nextStep =
      'RunLens supports reward models whose head is a single linear layer, and never runs code from a checkpoint';
    throw inputError(config.file, `${architecture} has a custom head`, nextStep);
  }
  const code = config.section('auto_map');
  const ownCode = code.unaskedKeys().map((key) => `${key} ${String(code.raw(key))}`);
  // Phi-3's makers ship a copy of the standard code.
  if (ownCode.some((name) => /Classification|Reward|Score/.test(name) && !/modeling_phi3\.Phi3For/.test(name)))
    throw config.unhandled('auto_map', NO_CUSTOM_CODE);
}

function withoutHeadKeys(config: JsonObject): JsonObject {
  const kept = Object.fromEntries(Object.entries(config).filter(([key]) => !HEAD_KEYS.test(key)));
  return isObject(config.text_config) ? { ...kept, text_config: withoutHeadKeys(config.text_config) } : kept;
}

/** Presents the model as a language model with a tied head, which every family can describe. */
function bodyOf(model: ConfigAndTensors, head: string): ConfigAndTensors {
  const isBody = (name: string): boolean =>
    !name.startsWith(`${head}.`) && !NORMALIZER.test(name) && commonName(name) !== HEAD_WEIGHT;
  return {
    config: { ...withoutHeadKeys(model.config), tie_word_embeddings: true },
    tensors: new Map([...withBothTables(model).tensors].filter(([name]) => isBody(name))),
  };
}

function takeHead({ folder, tensors }: Checkpoint, name: string, hiddenSize: number): Linear {
  const weights = new Weights(folder, new Map([...tensors].filter(([each]) => each.startsWith(`${name}.`))), '');
  const outputs = tensors.get(`${name}.weight`)?.shape[0] ?? 1;
  const weight = weights.take(`${name}.weight`, [outputs, hiddenSize]);
  const bias = weights.has(`${name}.bias`) ? weights.take(`${name}.bias`, [outputs]) : undefined;
  weights.requireAllUsed(NORMALIZER);
  return { weight, bias };
}

function trainerOf(config: JsonObject, head: string): RewardTrainer {
  if (head === 'score_head') return 'PaddleNLP';
  const byClass = /^(Reward|Critic)Model$|ForSequenceRegression$/.test(architectureOf(config));
  return byClass || head === 'value_head' || 'value_head_prefix' in config ? 'OpenRLHF' : 'TRL';
}

/** A process reward model that kept its language model's head. */
function judgedByTokens(checkpoint: Checkpoint): RewardModel {
  const { decoder, warnings } = describeModel({ ...checkpoint, config: withoutHeadKeys(checkpoint.config) });
  const head = { weight: decoder.head.weight };
  return {
    decoder,
    judgedBy: 'tokens',
    head,
    headName: HEAD_WEIGHT,
    trainer: 'PaddleNLP',
    skipsPadding: false,
    warnings,
  };
}

/** Accounts for every config key and weight, or refuses. `anyLanguageModel` accepts a plain LM as a step judge. */
export function describeRewardModel(checkpoint: Checkpoint, anyLanguageModel = false): RewardModel {
  const { folder, config } = checkpoint;
  if (checkpoint.onnxFile)
    throw inputError(
      folder,
      'this is an ONNX export, which cannot be scored as a reward model',
      'Choose the checkpoint that it was exported from',
    );
  const architecture = architectureOf(config);
  requireStandardCode(new Settings(join(checkpoint.baseFolder, CONFIG_FILE), config), architecture);
  const name = rewardHeadOf(checkpoint);
  if (name === undefined) {
    if (architecture.endsWith('ForPRM')) return judgedByTokens(checkpoint);
    if (looksLikeRewardModel(folder))
      throw inputError(
        folder,
        "the reward head's weights were not saved, and a newly initialised head would produce random scores",
        'With LoRA, train with modules_to_save=["score"]',
      );
    if (anyLanguageModel) return judgedByTokens(checkpoint);
    throw inputError(
      folder,
      'this is a language model, with no reward head',
      'Choose a reward model. If this model was trained to score steps at a marker token, specify that step marker (--step-marker)',
    );
  }

  const { decoder, warnings } = describeModel({ ...checkpoint, ...bodyOf(checkpoint, name) });
  const head = takeHead(checkpoint, name, decoder.hiddenSize);
  const [outputs] = head.weight.shape;
  const trainer = trainerOf(config, name);
  const isForSequences = architecture.endsWith('ForSequenceClassification');
  // In transformers, a token classifier's head has a bias and a sequence classifier's does not.
  const isForTokens = architecture.endsWith('ForTokenClassification') || (!isForSequences && head.bias !== undefined);
  if (outputs !== 1 && !(outputs === 2 && isForTokens && trainer === 'TRL'))
    throw inputError(
      folder,
      `its head ${name} has ${outputs} outputs, so it is unclear what the reward is`,
      'Pick a model with one output (num_labels=1), or a token classifier with two',
    );
  if (config.normalize_reward === true || config.do_normalize === true)
    warnings.push(
      `${trainer} normalises this model's rewards by their mean and standard deviation. RunLens shows the head's raw output, which ranks texts in the same order.`,
    );
  return {
    decoder,
    judgedBy: outputs === 1 ? 'score' : 'classes',
    head,
    headName: `${name}.weight`,
    trainer,
    skipsPadding: trainer === 'TRL' && !isForTokens,
    warnings,
  };
}
