import type { KlJob } from '../protocol/scorer';
import { tokenizeForAll } from '../samples/agreement';
import { readDatasets } from '../samples/dataset';
import { describeCuts, type TokenizedSet } from '../samples/tokenize';
import { openModels, type Model } from './openModels';
import { buildTokenTree, type TokenTree } from './tokenTree';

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

/** Checks all input before any model runs, so that a bad last checkpoint does not fail the job an hour in. */
export async function prepareJob(job: KlJob): Promise<PreparedJob> {
  const { reference, checkpoints, vocabSize, longestPossible, longestVouchedFor } = openModels(
    job.checkpoints,
    job.reference.path,
  );
  const maxLength = Math.min(job.maxLength, longestPossible);
  const { sets, warnings } = tokenizeForAll(await readDatasets(job.sets), checkpoints, reference, {
    maxLength,
    vocabSize,
  });
  const tree = buildTokenTree(sets.flatMap(({ samples }) => samples.flatMap(({ segments }) => segments)));

  warnings.push(...reference.warnings, ...sets.flatMap((set) => describeCuts(set, maxLength)));
  if (tree.longest > longestVouchedFor)
    warnings.push(
      `Some samples are longer than the ${longestVouchedFor} positions that the model's config allows for.`,
    );
  return { reference, checkpoints, sets, tree, maxLength, warnings };
}
