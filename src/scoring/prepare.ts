import { openCheckpoint, type Checkpoint } from '../checkpoints/checkpoint';
import { byStep, stepOf } from '../checkpoints/layout';
import { describeModel, type Described } from '../models/describe';
import { inputError } from '../protocol/errors';
import type { KlJob } from '../protocol/scorer';
import { tokenizeForAll } from '../samples/agreement';
import { readDatasets } from '../samples/dataset';
import { describeCuts, type TokenizedSet } from '../samples/tokenize';
import { buildTokenTree, type TokenTree } from './tokenTree';

export interface Model extends Checkpoint, Described {
  step: number | null;
}

export interface PreparedJob {
  reference: Model;
  /** In step order. */
  checkpoints: Model[];
  sets: TokenizedSet[];
  tree: TokenTree;
  maxLength: number;
  /** Those that concern every checkpoint. */
  warnings: string[];
}

function openModel(folder: string): Model {
  const checkpoint = openCheckpoint(folder);
  return { ...checkpoint, ...describeModel(checkpoint), step: stepOf(folder) };
}

/** Checks all input before any model runs, so that a bad last checkpoint does not fail the job an hour in. */
export function prepareJob(job: KlJob): PreparedJob {
  const checkpoints = [...new Set(job.checkpoints)].map(openModel).sort(byStep);
  const reference = openModel(job.reference.path);
  const { vocabSize } = reference.decoder;
  const misfit = checkpoints.find(({ decoder }) => decoder.vocabSize !== vocabSize);
  if (misfit) {
    const cause = `it predicts ${misfit.decoder.vocabSize} tokens, but the reference ${reference.folder} predicts ${vocabSize}`;
    throw inputError(misfit.folder, cause, 'KL needs one vocabulary, so pick the model that training started from');
  }

  const decoders = [reference, ...checkpoints].map(({ decoder }) => decoder);
  const learned = decoders.filter(({ positions }) => positions.kind === 'learned');
  const maxLength = Math.min(job.maxLength, ...learned.map(({ maxPositions }) => maxPositions));
  const { sets, warnings } = tokenizeForAll(readDatasets(job.sets), checkpoints, reference, { maxLength, vocabSize });
  const tree = buildTokenTree(sets.flatMap(({ samples }) => samples.flatMap(({ segments }) => segments)));

  warnings.push(...reference.warnings, ...sets.flatMap((set) => describeCuts(set, maxLength)));
  const vouchedFor = Math.min(...decoders.map(({ maxPositions }) => maxPositions));
  if (tree.longest > vouchedFor)
    warnings.push(`Some samples are longer than the ${vouchedFor} positions that the model's config allows for.`);
  return { reference, checkpoints, sets, tree, maxLength, warnings };
}
