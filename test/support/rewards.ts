import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { runRewardJob } from '../../src/scoring/rewardJob';
import { CPU, FIXTURES, scratchFolder } from './helpers';

export const REWARDS = join(FIXTURES, 'rewards');
export const setFile = (name) => join(REWARDS, 'sets', `${name}.jsonl`);

/** A writable copy. */
export function copyReward(name) {
  const folder = join(scratchFolder(), name);
  cpSync(join(REWARDS, name), folder, { recursive: true });
  return folder;
}

/** Scores in this process. A model that has no tokenizer gets the shared one. */
export async function scoreRewards(checkpoint, file, options = {}) {
  const tokenizer = existsSync(join(checkpoint, 'tokenizer.json')) ? undefined : join(FIXTURES, 'models/tokenizer');
  const job = { checkpoints: [checkpoint], files: [file], maxLength: 4096, memoryBytes: null, tokenizer, ...options };
  const results = [];
  await runRewardJob({ kind: 'reward', ...job }, CPU, (event) => event.analysis && results.push(event.analysis));
  return { results, result: results[0], set: results[0].sets[0] };
}

export const scoresOf = ({ samples }) =>
  samples.map(({ steps, chosen, rejected }) => steps?.map(({ score }) => score) ?? [chosen, rejected]);
