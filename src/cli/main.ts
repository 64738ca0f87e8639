import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { version } from '../../package.json';
import { parseSize } from '../files/size';
import { codeOf, InputError, messageOf } from '../protocol/errors';
import { AVERAGINGS, DEVICES, KL_FORMULAS } from '../protocol/results';
import { DEFAULT_MAX_LENGTH } from '../protocol/scorer';
import { klCommand, type KlOptions } from './kl';
import { note } from './messages';
import { metricsCommand, type MetricsOptions } from './metrics';
import { FORMATS } from './text';

const EXIT = { failure: 1, badInput: 2 };

function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Give a number above zero.');
}

function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (Number.isSafeInteger(Number(text)) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

function collect(file: string, earlier: string[] = []): string[] {
  return [...earlier, file];
}

/** The first choice is the default. */
function choice(flags: string, description: string, choices: readonly string[]): Option {
  return new Option(flags, description).choices(choices).default(choices[0]);
}

function buildProgram(signal: AbortSignal): Command {
  const program = new Command('runlens').description('Inspect RL training runs.').version(version).exitOverride();
  program
    .command('kl')
    .description("exact KL between checkpoints and their reference, on the run's task and off it")
    .argument('<checkpoint...>', 'checkpoint folders')
    .option('--ref <model>', "a folder or Hugging Face id (default: the one that the run's files name)")
    .option('--download', 'allow downloading a reference that is not in the Hugging Face cache')
    .option('--on-task <file>', 'a JSON Lines set from the training task; repeatable', collect)
    .option('--off-task <file>', 'a set from outside the task; repeatable (with no set at all: built-in text)', collect)
    .option('--temperature <t>', "divides both models' logits", positiveNumber, 1)
    .option('--max-length <n>', 'tokens kept from the start of each sample', wholeNumber(2), DEFAULT_MAX_LENGTH)
    .addOption(choice('--per <unit>', "a sample's value: its mean over tokens, or its total", AVERAGINGS))
    .addOption(choice('--formula <name>', 'what the table shows; CSV and JSON hold all', KL_FORMULAS))
    .option('--memory <size>', 'memory budget, such as 4GB', (text) => parseSize(text, '--memory'))
    .addOption(choice('--device <name>', 'where to run the models', ['auto', ...DEVICES]))
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .option('--verbose', "show the scorer's own log")
    .action((folders: string[], options: KlOptions) => klCommand(folders, options, signal));
  program
    .command('metrics')
    .description('per-step metrics: reward first, eval and aux last, noise removed')
    .argument('<log-or-run>', "any trainer's log, or a run's folder")
    .option('--all', 'include the noise')
    .option('--follow', 'keep printing rows as they are logged')
    .option('--abandoned <n>', 'show the nth branch that a resume left behind', wholeNumber(1))
    .option('--pattern <regex>', 'your own line format: named groups are metrics, "step" the step; repeatable', collect)
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .action((path: string, options: MetricsOptions) => metricsCommand(path, options, signal));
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
