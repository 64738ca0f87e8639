import { Command, CommanderError } from 'commander';
import { version } from '../../package.json';
import { Cancelled, codeOf, InputError, messageOf } from '../base/errors';
import { lookAlsoAround } from '../runs/assembly/lookUp';
import { addChangesCommand } from './commands/changes';
import { addCompareCommand } from './commands/compare';
import { addDistributionCommand } from './commands/distribution';
import { addDoctorCommand } from './commands/doctor';
import { addKlCommand } from './commands/kl';
import { addLayersCommand } from './commands/layers';
import { addLsCommand } from './commands/ls';
import { addMetricsCommand } from './commands/metrics';
import { addReportCommand } from './commands/report';
import { addRewardCommand } from './commands/reward';
import { addRolloutsCommand } from './commands/rollouts';
import { addSamplesCommand } from './commands/samples';
import { addSetUpCudaCommand } from './commands/setUpCuda';
import { addSetupsCommand } from './commands/setups';
import { addSlurmCommand } from './commands/slurm';
import { addTokensCommand } from './commands/tokens';
import { addTrajectoryCommand } from './commands/trajectory';
import { addWeightsCommand } from './commands/weights';
import { note, OutputError } from './output/terminal';

const EXIT = { failure: 1, badInput: 2 };

function buildProgram(signal: AbortSignal): Command {
  const program = new Command('runlens')
    .description(
      'Inspect RL post-training runs: metrics, run comparisons, and the exact KL between checkpoints and their reference model.',
    )
    .version(version)
    .exitOverride();
  addLsCommand(program, signal);
  addKlCommand(program, signal);
  addSetupsCommand(program);
  addSamplesCommand(program);
  addChangesCommand(program);
  addSlurmCommand(program, signal);
  addRewardCommand(program, signal);
  addTrajectoryCommand(program, signal);
  addDistributionCommand(program, signal);
  addTokensCommand(program, signal);
  addLayersCommand(program, signal);
  addWeightsCommand(program, signal);
  addMetricsCommand(program, signal);
  addCompareCommand(program, signal);
  addReportCommand(program, signal);
  addRolloutsCommand(program, signal);
  addDoctorCommand(program, signal);
  addSetUpCudaCommand(program, signal);
  return program;
}

lookAlsoAround([process.cwd()]);

const interruption = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM'] as const) process.once(signal, () => interruption.abort(new Cancelled()));
process.stdout.on('error', (error) => {
  // The reader, such as head, has closed the pipe.
  if (codeOf(error) === 'EPIPE') return void setImmediate(() => process.exit());
  note(`error: ${new OutputError(error).message}`);
  process.exit(EXIT.failure);
});
// A job goes on, and saves its results, though nobody reads its progress any more.
process.stderr.on('error', () => undefined);

buildProgram(interruption.signal)
  .parseAsync()
  .catch((error: unknown) => {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.badInput;
      return;
    }
    if (codeOf(error) === 'EPIPE') return;
    note(`error: ${messageOf(error)}`);
    process.exitCode = error instanceof InputError ? EXIT.badInput : EXIT.failure;
  });
