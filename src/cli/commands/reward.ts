import type { Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import type { ScoringRequest } from '../../jobs/request';
import { TEXTS_KEPT } from '../../results/reward/result';
import { optionsFromFlags } from '../flags/jobOptions';
import { collect, wholeNumber } from '../flags/parsers';
import { rewardFormats } from '../output/reward';
import { addScoringFlags, scoreInTerminal, type ScoringFlags } from '../scoring';

const WORST_SHOWN = 3;

interface RewardFlags extends ScoringFlags {
  pairs?: string[];
  steps?: string[];
  worst: number;
}

async function rewardCommand(typed: string[], flags: RewardFlags, signal: AbortSignal): Promise<void> {
  const requestFor = (checkpoints: string[]): ScoringRequest => {
    const files = [...(flags.pairs ?? []), ...(flags.steps ?? [])].map((file) => resolve(file));
    if (files.length === 0)
      throw inputError('runlens reward', 'there is nothing to score', 'Specify a file with --pairs or --steps');
    return { ...optionsFromFlags('reward', flags), checkpoints, files };
  };
  await scoreInTerminal(typed, { kind: 'reward', requestFor, formats: rewardFormats(flags.worst) }, flags, signal);
}

export function addRewardCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('reward')
    .description('score preference pairs with a reward model, or solution steps with a process reward model')
    .argument('<checkpoint...>', 'checkpoint folders, or a run folder to score all its checkpoints')
    .option(
      '--pairs <file>',
      'file of preference pairs, with "chosen", "rejected" and optionally "prompt" in each row; repeatable',
      collect,
    )
    .option('--steps <file>', 'file of step-by-step solutions, for a process reward model; repeatable', collect)
    .option(
      '--worst <n>',
      `number of worst samples to show in the table, up to ${TEXTS_KEPT}`,
      wholeNumber(0),
      WORST_SHOWN,
    );
  addScoringFlags(command, 'reward').action((typed: string[], flags: RewardFlags) =>
    rewardCommand(typed, flags, signal),
  );
}
