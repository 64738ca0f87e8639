import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { codeOf, InputError, messageOf } from '../protocol/errors';
import { addCompareCommand } from './compare';
import { addDistributionCommand } from './distribution';
import { addDoctorCommand } from './doctor';
import { addKlCommand } from './kl';
import { addLayersCommand } from './layers';
import { note } from './messages';
import { addMetricsCommand } from './metrics';
import { addRewardCommand } from './reward';
import { addRolloutsCommand } from './rollouts';
import { addSamplesCommand } from './samples';
import { addSetUpCudaCommand } from './setUpCuda';
import { addSlurmCommand } from './slurm';
import { addTokensCommand } from './tokens';
import { addTrajectoryCommand } from './trajectory';
import { addWeightsCommand } from './weights';

const EXIT = { failure: 1, badInput: 2 };

function buildProgram(signal: AbortSignal): Command {
  const program = new Command('runlens').description('Inspect RL training runs.').version(version).exitOverride();
  addKlCommand(program, signal);
  addSamplesCommand(program);
  addSlurmCommand(program, signal);
  addRewardCommand(program, signal);
  addTrajectoryCommand(program, signal);
  addDistributionCommand(program, signal);
  addTokensCommand(program);
  addLayersCommand(program, signal);
  addWeightsCommand(program, signal);
  addMetricsCommand(program, signal);
  addCompareCommand(program, signal);
  addRolloutsCommand(program, signal);
  addDoctorCommand(program, signal);
  addSetUpCudaCommand(program, signal);
  return program;
}

const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM'] as const)
  process.once(signal, () => interruption.abort(new Error('cancelled')));
process.stdout.on('error', (error) => {
  // The reader, such as head, has seen enough.
  if (codeOf(error) === 'EPIPE') process.exit(0);
  throw error;
});

buildProgram(interruption.signal)
  .parseAsync()
  .catch((error: unknown) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.badInput;
      return;
    }
    note(`error: ${messageOf(error)}`);
    process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failure;
  });
