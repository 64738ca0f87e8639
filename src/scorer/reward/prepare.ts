import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { inputError } from '../../base/errors';
import { isObject } from '../../base/json';
import { openCheckpoint, type Checkpoint } from '../../checkpoints/checkpoint';
import { byStep, stepOf } from '../../checkpoints/layout';
import { readTrainingArguments } from '../../checkpoints/torch/trainingArguments';
import { readPreferenceSets, type PreferenceSet } from '../../datasets/preferences/preferences';
import { RewardTools } from '../../datasets/preferences/rewardTools';
import {
  DEFAULT_MARKERS,
  DEFAULT_REWARD_TOKENS,
  rewardTokenIds,
  type StepRules,
} from '../../datasets/preferences/stepTokens';
import { digest } from '../../files/digest';
import { describeRewardModel, type RewardModel } from '../../models/rewardModel';
import type { RewardJob } from '../../protocol/jobs';
import { readyPairs, readySolutions, type ReadySet } from './sets';

/** The sets in one way of tokenizing, which a run's checkpoints usually share. */
export interface RewardTexts {
  sets: ReadySet[];
  /** The head's rows that are read, with the good class first. */
  headRows: number[];
  /** Changes if any token or any of the head's rows does. */
  key: string;
}

export interface PreparedReward extends Checkpoint {
  step: number | null;
  model: RewardModel;
  maxLength: number;
  texts: RewardTexts;
}

/** TRL's PRMTrainer saves the step separator among its training arguments. */
function trainedSeparator(folder: string): string | undefined {
  const file = join(folder, 'training_args.bin');
  const separator = existsSync(file) ? readTrainingArguments(file).step_separator : undefined;
  return typeof separator === 'string' ? separator : undefined;
}

/** RewardTrainer writes the tokenizer's padding token into the config, which an adapter does not save. */
function paddingOf({ config }: Checkpoint, tools: RewardTools): number | undefined {
  const { pad_token_id: id = config.pad_token_id } = isObject(config.text_config) ? config.text_config : config;
  const isAdapter = [config.architectures].flat().includes('PeftModelForSequenceClassification');
  return (isAdapter ? tools.special('pad')?.id : undefined) ?? (typeof id === 'number' ? id : undefined);
}

function misfit(set: PreferenceSet, folder: string): Error {
  return set.kind === 'pairs'
    ? inputError(
        set.file,
        `this set contains preference pairs, but ${folder} is a process reward model, which scores solution steps`,
        'Use rows with "prompt", "completions" and "labels"',
      )
    : inputError(
        set.file,
        `this set contains step-by-step solutions, but ${folder} outputs one score for a whole text`,
        'Use rows with "chosen" and "rejected", or choose a process reward model',
      );
}

function withKey(sets: ReadySet[], headRows: number[]): RewardTexts {
  const tokens = sets.map(({ readings }) => digest(readings.map(({ ids, at }) => [ids, at])));
  return { sets, headRows, key: digest(tokens, headRows) };
}

/** Tokenizes the sets once for all the checkpoints that would do it alike. */
class TextPreparer {
  private readonly tools = new Map<string, RewardTools>();
  private readonly texts = new Map<string, RewardTexts>();

  constructor(
    private readonly job: RewardJob,
    private readonly sets: PreferenceSet[],
  ) {}

  textsFor(checkpoint: Checkpoint, model: RewardModel, maxLength: number): RewardTexts {
    const { job, sets } = this;
    const { folder } = checkpoint;
    const { judgedBy, trainer } = model;
    const own = new RewardTools(checkpoint, job.tokenizer);
    const tools = this.tools.get(own.key) ?? own;
    this.tools.set(own.key, tools);
    if (judgedBy === 'score') {
      const padding = model.skipsPadding ? paddingOf(checkpoint, tools) : undefined;
      const rules = { maxLength, trainer, padding, asTrained: job.asTrained, text: job.text };
      return this.once([tools.key, rules], () => {
        const ready = sets.map((set) => {
          if (set.kind !== 'pairs') throw misfit(set, folder);
          return readyPairs(set, rules, tools);
        });
        return withKey(ready, [0]);
      });
    }
    const marker = job.stepMarker ?? (judgedBy === 'classes' ? trainedSeparator(folder) : undefined);
    const rules: StepRules = {
      judgedBy,
      maxLength,
      marker: marker ?? DEFAULT_MARKERS[judgedBy],
      markerIsAssumed: marker === undefined,
      rewardTokens: job.rewardTokens ?? DEFAULT_REWARD_TOKENS,
    };
    if (judgedBy === 'classes' && rules.rewardTokens.length !== 2)
      throw inputError(
        folder,
        'this model has only two classes, for good and bad steps',
        'Use exactly two reward tokens (--reward-tokens)',
      );
    return this.once([tools.key, rules], () => {
      const ready = sets.map((set) => {
        if (set.kind !== 'steps') throw misfit(set, folder);
        return readySolutions(set, rules, tools);
      });
      return withKey(ready, judgedBy === 'classes' ? [1, 0] : rewardTokenIds(rules, tools));
    });
  }

  private once(what: unknown[], make: () => RewardTexts): RewardTexts {
    const key = digest(what);
    const texts = this.texts.get(key) ?? make();
    this.texts.set(key, texts);
    return texts;
  }
}

function requireKnownTokens({ folder, model, texts }: PreparedReward): void {
  const { vocabSize } = model.decoder;
  const rewardTokens = { where: 'Reward tokens', ids: texts.headRows };
  for (const { where, ids } of [...texts.sets.flatMap(({ readings }) => readings), rewardTokens]) {
    const unknown = ids.find((id) => id >= vocabSize);
    if (unknown === undefined) continue;
    const cause = `token id ${unknown} is outside the vocabulary of ${folder}, which has ${vocabSize} tokens`;
    throw inputError(where, cause, "Use the model's own tokenizer");
  }
}

/** Checks all input before any model runs. Checkpoints come in step order. */
export async function prepareRewardJob(job: RewardJob): Promise<{ checkpoints: PreparedReward[]; setup: string }> {
  const opened = [...new Set(job.checkpoints)].map((path) => {
    const checkpoint = openCheckpoint(path);
    return { ...checkpoint, step: stepOf(path), model: describeRewardModel(checkpoint, job.stepMarker !== undefined) };
  });
  const sets = await readPreferenceSets(job);
  const preparer = new TextPreparer(job, sets);
  const checkpoints = opened.sort(byStep).map((checkpoint) => {
    const { positionTable, maxPositions } = checkpoint.model.decoder;
    const maxLength = Math.min(job.maxLength, positionTable ? maxPositions : Infinity);
    return { ...checkpoint, maxLength, texts: preparer.textsFor(checkpoint, checkpoint.model, maxLength) };
  });
  checkpoints.forEach(requireKnownTokens);
  // The setup depends on the rows and not on their tokens, so that models with different tokenizers can share a chart.
  const rows = sets.map(({ name, rows: all }) =>
    digest(
      name,
      all.map((row) => ({ ...row, where: undefined })),
    ),
  );
  const { chat = 'auto', systemPrompt = '', templateVariables = {} } = job.text ?? {};
  const rules = [job.maxLength, job.asTrained ?? false, job.stepMarker, job.rewardTokens];
  return { checkpoints, setup: digest(rows, rules, chat, systemPrompt, templateVariables) };
}
