/** The flags of `runlens kl` that state its setup, with `--setup` and `--save-setup`. */
import type { Command } from 'commander';
import { join } from 'node:path';
import { inputError } from '../../base/errors';
import { keyOf, setupOptionsOf } from '../../jobs/options';
import { PROJECT_FILE, projectFileOf } from '../../jobs/projectSetups';
import type { ScoringRequest } from '../../jobs/request';
import { readingWith, type SetupChoices } from '../../jobs/setup/choices';
import { isSameSetup, namedSetup, withFlags, type PolicyKind } from '../../jobs/setup/named';
import { keysToWrite, prepareToSave, referenceToWrite } from '../../jobs/setup/save';
import type { SetupRequest } from '../../protocol/jobs';
import { requireSetupName } from '../../store/setupRecords';
import { note } from '../output/terminal';
import { attributeOf } from './jobOptions';
import { typedReference, type ReferenceFlags } from './reference';
import { readingOf, setsOf, type SetFlags } from './sets';

export interface SetupFlags extends SetFlags, ReferenceFlags {
  setup?: string;
  saveSetup?: string;
}

export function addSetupFlags(command: Command): Command {
  return command
    .option(
      '--setup <name>',
      `use a named setup from ${PROJECT_FILE}, or one saved for the run; other flags override its values`,
    )
    .option(
      '--save-setup <name>',
      `save this job's setup under this name in the nearest ${PROJECT_FILE}, or in a new one in the current folder`,
    );
}

function typedChoices(command: Command, named: SetupChoices | undefined): SetupChoices {
  const flags = command.opts<SetupFlags>();
  const reading = readingOf(flags);
  const given = setupOptionsOf('kl').filter((option) => command.getOptionValueSource(attributeOf(option)) === 'cli');
  return {
    reference: typedReference(flags),
    sets: setsOf(flags, readingWith(named?.reading ?? {}, reading)),
    reading,
    asTrained: flags.asTrained ?? false,
    options: Object.fromEntries(given.map((option) => [keyOf(option), command.getOptionValue(attributeOf(option))])),
  };
}

/** The setup that one command asks for. It is read at once, so that a watch refuses a wrong name before it waits. */
export class AskedSetup {
  readonly choices: SetupChoices;
  /** The request's fields that say which setup the job is, unless flags have made it another. */
  readonly naming: Pick<ScoringRequest, 'setupName' | 'boundTo'>;
  private readonly newName: string | undefined;
  private saveNow: (() => void) | undefined;

  constructor(
    command: Command,
    private readonly runs: string[],
    kind: PolicyKind,
  ) {
    const { setup, saveSetup } = command.opts<SetupFlags>();
    if (saveSetup !== undefined) requireSetupName(saveSetup);
    const named = setup === undefined ? undefined : namedSetup(setup, runs, kind, process.cwd());
    if (named?.saved && !named.saved.request)
      throw inputError(
        `--setup ${setup}`,
        "an older version of RunLens saved this setup's results without the flags that produced them",
        'Pass those flags again, and add --save-setup NAME',
      );
    const typed = typedChoices(command, named?.choices);
    this.choices = named ? withFlags(named.choices, typed) : typed;
    const isAsWritten = named !== undefined && isSameSetup(named.choices, this.choices);
    if (named)
      note(
        `Setup: ${named.name} (${named.place})${isAsWritten ? '' : ', modified by the other flags, so this is a different setup'}`,
      );
    this.newName = saveSetup;
    const same = isAsWritten ? named : undefined;
    // A key or a number asks for a setup without naming it.
    const setupName = saveSetup ?? (same?.name.normalize() === setup?.normalize() ? same?.name : undefined);
    // A saved setup stands for the content of its files, which may have changed since.
    this.naming = { ...(setupName && { setupName }), ...(same?.saved && { boundTo: same.saved.id }) };
  }

  /** With --save-setup, refuses before the job what could not be saved after it. */
  prepare(request: SetupRequest<PolicyKind>, checkpoints: string[]): void {
    const { newName, runs, choices } = this;
    if (newName === undefined) return;
    const file = [...runs, process.cwd()].map(projectFileOf).find(Boolean) ?? join(process.cwd(), PROJECT_FILE);
    const save = prepareToSave(
      file,
      newName,
      keysToWrite(file, choices, referenceToWrite(choices, request, checkpoints)),
    );
    this.saveNow = () => note(`${save() === 'replaced' ? 'Replaced' : 'Saved'} the setup ${newName} in ${file}`);
  }

  /** Called once the job's input has proved sound. */
  readonly save = (): void => {
    const { saveNow } = this;
    this.saveNow = undefined;
    saveNow?.();
  };
}
