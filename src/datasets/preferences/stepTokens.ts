import { inputError } from '../../base/errors';
import type { SolutionResult } from '../../results/reward/result';
import { paddlePrompt } from '../rows/paddleRow';
import type { Located } from './preferences';
import type { RewardInput, RewardTools } from './rewardTools';
import type { SolutionRow, StepLabel } from './solutionRow';

export const DEFAULT_MARKERS = { classes: '\n', tokens: 'ки' };
export const DEFAULT_REWARD_TOKENS = ['+', '-'];

export interface StepRules {
  /** TRL's classifier, or PaddleNLP's language model that answers with a token. */
  judgedBy: keyof typeof DEFAULT_MARKERS;
  marker: string;
  /** True if the marker is only the trainer's default, and the user did not name it. */
  markerIsAssumed: boolean;
  /** The token for a good step comes first. */
  rewardTokens: string[];
  maxLength: number;
}

interface TokenizedSolution extends Omit<SolutionResult, 'steps' | 'prompt'> {
  reading: RewardInput;
  promptKey: string;
  /** Each step's class, as an index into the reward tokens. */
  labels: number[] | null;
}

function lastIdOf(text: string, what: string, tools: RewardTools): number {
  const { tokenizer } = tools.get();
  const id = tokenizer.encode(text).at(-1);
  if (id !== undefined) return id;
  throw inputError(
    tokenizer.file,
    `the ${what} ${JSON.stringify(text)} encodes to no tokens`,
    'Specify the one that was used in training',
  );
}

export function rewardTokenIds({ rewardTokens }: StepRules, tools: RewardTools): number[] {
  const ids = rewardTokens.map((token) => lastIdOf(token, 'reward token', tools));
  if (ids.length >= 2 && new Set(ids).size === ids.length) return ids;
  const cause = `${JSON.stringify(rewardTokens.join())} does not encode to two or more different tokens`;
  throw inputError(
    'Reward tokens',
    cause,
    'Specify the tokens used in training, starting with the one for a good step, as in "+,-"',
  );
}

/** As in TRL's PRMTrainer, each step is tokenized by itself and judged at its separator's last token. */
function separated({ src, tgt, steps, where }: Located<SolutionRow>, marker: string, tools: RewardTools): RewardInput {
  if (tgt.length > 0)
    throw inputError(
      where,
      "this row has earlier conversation turns, which this model's input format does not support",
      'Join them into one prompt',
    );
  const { tokenizer } = tools.get();
  const bos = tools.special('bos');
  const separator = tokenizer.encode(marker);
  let ids = [...(bos ? [bos.id] : []), ...tokenizer.encode(src[0])];
  const at = steps.map((step, index) => {
    const own = tokenizer.encode(step).concat(separator);
    if (own.length === 0) throw inputError(where, `step ${index + 1} has no tokens`, 'Fix or remove the row');
    ids = ids.concat(own);
    return ids.length - 1;
  });
  return { ids, at };
}

/** As in PaddleNLP, a space, the marker and a line break follow each step, which is judged at the marker. */
function marked(row: Located<SolutionRow>, marker: string, tools: RewardTools): RewardInput {
  const { tokenizer } = tools.get();
  const encode = (text: string): number[] => tokenizer.encode(text);
  const markerId = lastIdOf(marker, 'step marker', tools);
  const solution = row.steps.map((step) => `${step} ${marker}`).join('\n');
  const ids = paddlePrompt(row, encode, () => tools.eos.id).concat(encode(solution));
  const at = ids.flatMap((id, place) => (id === markerId ? place : []));
  if (at.length === row.steps.length && at.at(-1) === ids.length - 1) return { ids, at };
  throw inputError(
    row.where,
    `this row has ${row.steps.length} steps, but the token of the step marker ${JSON.stringify(marker)} appears ${at.length} times in it`,
    'Remove the marker from the text, or specify the step marker used in training (--step-marker)',
  );
}

function classOf(label: StepLabel, { rewardTokens }: StepRules, where: string): number {
  const index = typeof label === 'string' ? rewardTokens.indexOf(label) : label ? 0 : rewardTokens.length - 1;
  if (index >= 0) return index;
  const cause = `the label ${JSON.stringify(label)} is not one of ${rewardTokens.join(' ')}`;
  throw inputError(
    where,
    cause,
    'Correct the label, or specify the reward tokens (--reward-tokens), starting with the one for a good step',
  );
}

export function tokenizeSolution(row: Located<SolutionRow>, rules: StepRules, tools: RewardTools): TokenizedSolution {
  const whole = (rules.judgedBy === 'classes' ? separated : marked)(row, rules.marker, tools);
  const prompt = row.src.flatMap((asked, at) => [asked, ...row.tgt.slice(at, at + 1)]).join('\n');
  return {
    line: row.line,
    promptKey: prompt,
    truncated: whole.ids.length > rules.maxLength,
    reading: { ids: whole.ids.slice(0, rules.maxLength), at: whole.at.filter((place) => place < rules.maxLength) },
    labels: row.labels?.map((label) => classOf(label, rules, row.where)) ?? null,
    texts: { prompt, steps: row.steps },
  };
}
