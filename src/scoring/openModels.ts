import { openCheckpoint, type Checkpoint } from '../checkpoints/checkpoint';
import { byStep, stepOf } from '../checkpoints/layout';
import { describeModel, type Described } from '../models/describe';
import { inputError } from '../protocol/errors';

export interface Model extends Checkpoint, Described {
  step: number | null;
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

function openModel(folder: string): Model {
  const checkpoint = openCheckpoint(folder);
  return { ...checkpoint, ...describeModel(checkpoint), step: stepOf(folder) };
}

/** Reads configs and headers only, and makes sure that the models can be compared. */
export function openModels(checkpointFolders: string[], referenceFolder: string): OpenModels {
  const checkpoints = [...new Set(checkpointFolders)].map(openModel).sort(byStep);
  const reference = openModel(referenceFolder);
  const { vocabSize } = reference.decoder;
  const misfit = checkpoints.find(({ decoder }) => decoder.vocabSize !== vocabSize);
  if (misfit) {
    const cause = `it predicts ${misfit.decoder.vocabSize} tokens, but the reference ${reference.folder} predicts ${vocabSize}`;
    throw inputError(misfit.folder, cause, 'KL needs one vocabulary, so pick the model that training started from');
  }
  const decoders = [reference, ...checkpoints].map(({ decoder }) => decoder);
  const learned = decoders.filter(({ positions }) => positions.kind === 'learned');
  return {
    reference,
    checkpoints,
    vocabSize,
    longestPossible: Math.min(...learned.map(({ maxPositions }) => maxPositions)),
    longestVouchedFor: Math.min(...decoders.map(({ maxPositions }) => maxPositions)),
  };
}
