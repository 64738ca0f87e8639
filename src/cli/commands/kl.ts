import type { Command } from 'commander';
import { resolve } from 'node:path';
import { InputError, inputError } from '../../base/errors';
import { localModel } from '../../checkpoints/locate';
import { runOf } from '../../checkpoints/runFolder';
import { optionsOf } from '../../jobs/options';
import type { RequestOf, ScoringRequest } from '../../jobs/request';
import { selectCheckpoints } from '../../jobs/select';
import type { SetupChoices, Teller } from '../../jobs/setup/choices';
import { referenceOf } from '../../jobs/setup/reference';
import { diffusionRequestOf, setupRequestOf } from '../../jobs/setup/request';
import type { Averaging } from '../../results/kl/averaging';
import type { KlFormula } from '../../results/kl/result';
import { isDiffusionPath } from '../../runs/discovery/diffusionRun';
import { attributeOf, optionsFromFlags } from '../flags/jobOptions';
import { wholeNumber } from '../flags/parsers';
import { addReferenceFlags, terminalTeller } from '../flags/reference';
import { addSetFlags } from '../flags/sets';
import { addSetupFlags, AskedSetup, type SetupFlags } from '../flags/setup';
import { requireFittingFlags, SLURM_GROUP } from '../flags/slurm';
import { addSourceFlags, applySourceFlags, type SourceFlags } from '../flags/sources';
import { addValueFlags } from '../flags/subject';
import { DIFFUSION_FORMATS } from '../output/diffusion';
import { klFormats } from '../output/kl';
import { formatPreview } from '../output/preview';
import { note, printResult } from '../output/terminal';
import { runInTerminal } from '../reporter';
import { addScoringFlags, scoreInTerminal, type ScoringFlags } from '../scoring';

const PREVIEWED_ROWS = 3;

interface KlFlags extends ScoringFlags, SetupFlags, SourceFlags {
  preview?: number | true;
  per: Averaging;
  formula: KlFormula;
}

/** A preview needs only a tokenizer, so it can do without a reference that nobody named. */
async function withPreviewReference(
  choices: SetupChoices,
  checkpoints: string[],
  teller: Teller,
): Promise<SetupChoices> {
  try {
    return { ...choices, reference: await referenceOf(choices, checkpoints, teller) };
  } catch (error) {
    if (choices.reference || !(error instanceof InputError)) throw error;
    return { ...choices, reference: localModel(checkpoints[0]) };
  }
}

async function scoreLanguageModels(
  typed: string[],
  flags: KlFlags,
  asked: AskedSetup,
  signal: AbortSignal,
): Promise<void> {
  const requestFor = async (checkpoints: string[]): Promise<RequestOf<'kl'>> => {
    const teller = terminalTeller(flags, signal);
    // A setup is saved only with a real reference.
    const isLenient = flags.preview && flags.saveSetup === undefined;
    const choices = isLenient ? await withPreviewReference(asked.choices, checkpoints, teller) : asked.choices;
    const setup = await setupRequestOf(choices, checkpoints, teller);
    asked.prepare(setup, checkpoints);
    return { ...optionsFromFlags('kl', flags), ...setup, ...asked.naming, checkpoints };
  };
  if (flags.preview) {
    requireFittingFlags(flags);
    if (flags.watch)
      throw inputError('--watch', 'this option cannot be combined with --preview', 'Remove one of the two');
    const request = await requestFor(
      selectCheckpoints(
        'kl',
        typed.map((path) => resolve(path)),
      ),
    );
    const preview = flags.preview === true ? PREVIEWED_ROWS : flags.preview;
    const { previews = [] } = await runInTerminal({ ...request, preview }, flags, signal);
    asked.save();
    return printResult(formatPreview(previews, flags.format));
  }
  const formats = klFormats(flags.per, flags.formula);
  const results = await scoreInTerminal(
    typed,
    { kind: 'kl', requestFor, formats, accepted: asked.save },
    flags,
    signal,
  );
  if (results.at(0)?.sets.some(({ hasBaseline }) => hasBaseline))
    note(`To see what changed: runlens changes ${typed.at(-1)}`);
  if (results.at(0)?.sampling) note(`To read the samples: runlens samples ${typed.at(-1)}`);
}

/** A flag that would be ignored is refused, unless it only spells out what happens anyway. */
function requireDiffusionFlags(command: Command): void {
  const applies = [
    'ref',
    'setup',
    'saveSetup',
    'onTask',
    'offTask',
    'verbose',
    'format',
    'watch',
    'log',
    'detachLog',
    ...optionsOf('diffusion').map(attributeOf),
  ];
  for (const option of command.options) {
    const name = option.attributeName();
    const value: unknown = command.getOptionValue(name);
    if (applies.includes(name) || option.helpGroupHeading === SLURM_GROUP) continue;
    if (command.getOptionValueSource(name) !== 'cli' || value === (name === 'per' ? 'sequence' : option.defaultValue))
      continue;
    throw inputError(`--${option.name()}`, 'this option does not apply to a diffusion policy', 'Remove it');
  }
}

async function scoreDiffusionPolicies(
  typed: string[],
  flags: KlFlags,
  asked: AskedSetup,
  signal: AbortSignal,
): Promise<void> {
  const requestFor = (checkpoints: string[]): ScoringRequest => {
    const setup = diffusionRequestOf(asked.choices, checkpoints);
    asked.prepare(setup, checkpoints);
    return { ...optionsFromFlags('diffusion', flags), ...setup, ...asked.naming, checkpoints };
  };
  await scoreInTerminal(
    typed,
    { kind: 'diffusion', requestFor, formats: DIFFUSION_FORMATS, accepted: asked.save },
    flags,
    signal,
  );
}

export function addKlCommand(program: Command, signal: AbortSignal): void {
  const command = program
    .command('kl')
    .description('compute the exact KL between checkpoints and their reference model, on on-task and off-task data')
    .argument(
      '<checkpoint...>',
      'checkpoint folders or DPPO state_N.pt files, or a run folder to score all its checkpoints',
    );
  addValueFlags(
    addSetFlags(addReferenceFlags(addSetupFlags(command))),
    'KL formula to show in the table, where kl is KL(checkpoint ‖ reference) and reverseKl is KL(reference ‖ checkpoint); CSV and JSON include all of them',
  ).option(
    '--preview [rows]',
    `show which tokens would be scored, without running a model (default: ${PREVIEWED_ROWS} rows per set)`,
    wholeNumber(1),
  );
  command.option(
    '--as-trained',
    'use the data files, temperature, length limits and chat template settings that the run was trained with',
  );
  addScoringFlags(addSourceFlags(command), 'kl').action((typed: string[], flags: KlFlags) => {
    const runs = typed.map((path) => runOf(resolve(path)));
    applySourceFlags(runs, flags);
    const kind = typed.some((path) => isDiffusionPath(resolve(path))) ? 'diffusion' : 'kl';
    if (kind === 'diffusion') requireDiffusionFlags(command);
    const asked = new AskedSetup(command, [...new Set(runs)], kind);
    return (kind === 'kl' ? scoreLanguageModels : scoreDiffusionPolicies)(typed, flags, asked, signal);
  });
}
