import { join } from 'node:path';
import { inputError, type InputError } from '../base/errors';
import { isObject } from '../base/json';
import { openCheckpoint, requireUnchanged, type Checkpoint } from '../checkpoints/checkpoint';
import { CONFIG_FILE } from '../checkpoints/fileNames';
import { byStep, stepOf } from '../checkpoints/layout';
import type { ModelOverrides } from '../checkpoints/overrides';
import { Settings } from '../checkpoints/settings';
import { TOKENIZER_FILE } from '../datasets/tokenizer/tokenizer';
import { readOptionalJsonObject } from '../files/read';
import type { Decoder } from '../models/decoder';
import { describeModel } from '../models/describe';
import { differingSettings } from '../models/modules';
import type { Overrides } from '../results/kl/result';

export interface Model extends Checkpoint {
  step: number | null;
  /** Undefined for a user's own ONNX export. */
  decoder: Decoder | undefined;
  /** How many logits it gives, padding included. */
  vocabSize: number;
  warnings: string[];
}

export interface OpenModels {
  reference: Model;
  /** In step order. */
  checkpoints: Model[];
  /** The token ids that every model knows. */
  vocabSize: number;
  /** No longer text can run through all of them. */
  longestPossible: number;
  /** The longest text that all their configs vouch for. */
  longestVouchedFor: number;
}

type Opened = Omit<Model, 'vocabSize'> & { vocabSize: number | undefined };

function openModel(folder: string, overrides?: ModelOverrides, reference?: string): Opened {
  const checkpoint = { ...openCheckpoint(folder, reference, overrides), step: stepOf(folder) };
  if (!checkpoint.onnxFile) {
    const { decoder, warnings } = describeModel(checkpoint);
    return {
      ...checkpoint,
      decoder,
      warnings: [...warnings, ...(checkpoint.cautions ?? [])],
      vocabSize: decoder.vocabSize,
    };
  }
  const config = new Settings(join(checkpoint.baseFolder, CONFIG_FILE), checkpoint.config);
  const vocabSize = [config.section('text_config'), config]
    .find((level) => level.has('vocab_size'))
    ?.count('vocab_size');
  const warnings = [`${checkpoint.onnxFile} is run as exported, on the CPU.`];
  return { ...checkpoint, decoder: undefined, warnings, vocabSize };
}

/** One more than the highest id that the model's tokenizer names. */
function tokenizerSize({ folder, baseFolder }: Checkpoint): number | undefined {
  for (const place of [folder, baseFolder]) {
    const { model, added_tokens: added } = readOptionalJsonObject(join(place, TOKENIZER_FILE));
    if (!isObject(model)) continue;
    const learned: unknown[] = Array.isArray(model.vocab) ? [model.vocab.length - 1] : Object.values(model.vocab ?? {});
    const ids: unknown[] = [...learned, ...(Array.isArray(added) ? added.filter(isObject).map(({ id }) => id) : [])];
    return 1 + ids.reduce<number>((most, id) => (typeof id === 'number' ? Math.max(most, id) : most), -1);
  }
  return undefined;
}

/** An export without a config must match the others, which its first run then checks. */
function withVocabularies(models: Opened[]): Model[] {
  const known = models.find(({ vocabSize }) => vocabSize !== undefined)?.vocabSize ?? tokenizerSize(models[0]);
  if (known === undefined)
    throw inputError(
      models[0].folder,
      'the size of its vocabulary is unknown',
      "Put the model's config.json in the same folder",
    );
  return models.map((model) => ({ ...model, vocabSize: model.vocabSize ?? known }));
}

/** Sizes may differ only by padding: rows that no tokenizer names. */
function commonVocabulary(reference: Model, checkpoints: Model[]): number {
  const models = [reference, ...checkpoints];
  const common = Math.min(...models.map(({ vocabSize }) => vocabSize));
  const misfits = checkpoints.filter(({ vocabSize }) => vocabSize !== reference.vocabSize);
  if (misfits.length === 0) return common;
  const named = models.flatMap((model) => tokenizerSize(model) ?? []);
  if (named.length > 0 && Math.max(...named) <= common) {
    for (const { folder, vocabSize, warnings } of misfits) {
      warnings.push(
        `The vocabulary of ${folder} is padded to ${vocabSize} tokens and the reference's to ${reference.vocabSize}. Both distributions are computed over the tokens that they share.`,
      );
    }
    return common;
  }
  const [misfit] = misfits;
  const cause = `this model's vocabulary has ${misfit.vocabSize} tokens, but that of the reference ${reference.folder} has ${reference.vocabSize}`;
  throw inputError(
    misfit.folder,
    cause,
    'KL needs both models to have the same vocabulary, so use the model that training started from as the reference',
    'mismatch',
  );
}

/** `n_positions` sizes a position table in the families that have the key. */
function positionLimits({ decoder, config }: Model): { possible: number; vouchedFor: number } {
  if (decoder)
    return { possible: decoder.positionTable ? decoder.maxPositions : Infinity, vouchedFor: decoder.maxPositions };
  const limit = (value: unknown): number => (typeof value === 'number' && value > 0 ? value : Infinity);
  return { possible: limit(config.n_positions), vouchedFor: limit(config.max_position_embeddings) };
}

/** Such a difference is seldom meant, and it can add far more KL than training did. */
function warningsOfSettings({ decoder }: Model, reference: Model): string[] {
  const settings = decoder && reference.decoder ? differingSettings(decoder, reference.decoder) : [];
  if (settings.length === 0) return [];
  return [
    `The checkpoint and the reference ${reference.folder} have the same shape, but their configs differ in ${settings.join(' and ')}. That difference is part of the KL. If the trainer gave the reference the checkpoint's settings, score against a copy of the reference whose config.json has them.`,
  ];
}

/** Reads configs and headers only, and makes sure that the models can be compared. */
export function openModels(
  checkpointFolders: string[],
  referenceFolder: string,
  overrides: Overrides = {},
): OpenModels {
  const opened = [...new Set(checkpointFolders)]
    .map((folder) => openModel(folder, overrides.checkpoints, referenceFolder))
    .sort(byStep);
  const models = withVocabularies([openModel(referenceFolder, overrides.reference), ...opened]);
  const [reference, ...checkpoints] = models;
  for (const checkpoint of checkpoints) checkpoint.warnings.push(...warningsOfSettings(checkpoint, reference));
  const limits = models.map(positionLimits);
  return {
    reference,
    checkpoints,
    vocabSize: commonVocabulary(reference, checkpoints),
    longestPossible: Math.min(...limits.map(({ possible }) => possible)),
    longestVouchedFor: Math.min(...limits.map(({ vouchedFor }) => vouchedFor)),
  };
}

/** A file that vanishes or changes mid-read explains a failure better than the runtime's own error. */
export async function whileUnchanged<T>(models: Checkpoint[], work: Promise<T>): Promise<T> {
  return work.finally(() => models.forEach(requireUnchanged));
}

export function notFinite(folder: string): InputError {
  return inputError(
    folder,
    'the model produces NaN or infinite outputs',
    'Training may have diverged: check its loss and score an earlier checkpoint',
    'not-finite',
  );
}
