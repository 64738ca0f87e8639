import type { Command } from 'commander';
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { MEANS, type Averaging } from '../../results/kl/averaging';
import { KL_FORMULAS, type KlFormula, type KlResult } from '../../results/kl/result';
import { kindOf } from '../../runs/discovery/kinds';
import { readSetups, warningsOf } from '../../runs/savedResults';
import { openResult } from '../../store/results';
import { narrowedTo, requireSetup, runMeantBy, type Setup } from '../../store/setups';
import type { LoggedValues } from '../../store/standing';
import { note, warn } from '../output/terminal';
import { FORMATS, type Format } from '../output/text';
import { choice } from './parsers';

export interface SubjectFlags {
  setup?: string;
  format: Format;
}

export interface ValueFlags {
  formula: KlFormula;
  per: Averaging;
}

const SETUP_HELP =
  'saved setup to use, by name, key or number (default: the pinned setup, or else the most recently requested one)';

/** A command that reads what `runlens kl` saved. */
export function savedResultCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument('<checkpoint-or-run>', 'a scored checkpoint (even if it has since been deleted), or its run folder')
    .option('--setup <name>', SETUP_HELP)
    .addOption(choice('--format <format>', 'output format', FORMATS));
}

export function addValueFlags(
  command: Command,
  aboutFormula = 'KL formula to use, where kl is KL(checkpoint ‖ reference) and reverseKl is KL(reference ‖ checkpoint)',
): Command {
  return command
    .addOption(choice('--formula <name>', aboutFormula, KL_FORMULAS))
    .addOption(
      choice(
        '--per <unit>',
        "how to average KL: the mean of each sample's per-token mean (token), the mean of each sample's total (sequence), or the mean over all tokens (token-weighted)",
        MEANS,
      ),
    );
}

/** Says which one is taken, and lists the others, where there is a choice. */
export function chooseSetup(typed: string, setups: Setup<'kl'>[], wanted: string | undefined): Setup<'kl'> {
  const setup = wanted === undefined ? setups[0] : requireSetup(typed, setups, wanted);
  for (const { number, name, id } of setups.length > 1 ? setups.toSorted((a, b) => a.number - b.number) : [])
    note(`--setup ${number}: ${name}${id === setup.id ? ' (shown)' : ''}`);
  warningsOf(setup).forEach(warn);
  if (setup.results.length === 0)
    throw inputError(typed, `all its results under "${setup.name}" are out of date`, 'Run runlens kl on it again');
  return setup;
}

/** The setups that have a result for a run, or for one checkpoint, which the trainer may have deleted. */
export async function savedSetupsFor(
  typed: string,
  log?: LoggedValues,
): Promise<{ run: string; setups: Setup<'kl'>[]; ofRun: Setup<'kl'>[] }> {
  const kind = kindOf(resolve(typed));
  if (kind !== 'kl') {
    const [what, command] = kind === 'reward' ? ['reward model', 'reward'] : ['diffusion policy', 'kl'];
    const nextStep = `Run runlens ${command} on it, which shows all of its results`;
    throw inputError(typed, `this is a ${what}, but this command works only for language models`, nextStep);
  }
  const run = runMeantBy(resolve(typed));
  const { setups: ofRun, problems } = await readSetups(run, 'kl', { log });
  problems.forEach(warn);
  return { run, ofRun, setups: narrowedTo(ofRun, resolve(typed)) };
}

export function requireAny(typed: string, setups: Setup<'kl'>[]): Setup<'kl'>[] {
  if (setups.length === 0)
    throw inputError(typed, 'no KL result is saved for this checkpoint or run', 'Run runlens kl on it first');
  return setups;
}

/** The result of the checkpoint, or of a run's last one. */
export async function savedResultOf(
  typed: string,
  wanted: string | undefined,
): Promise<{ run: string; result: KlResult }> {
  const { run, setups } = await savedSetupsFor(typed);
  const { results } = chooseSetup(typed, requireAny(typed, setups), wanted);
  return { run, result: openResult(run, results[results.length - 1]) };
}
