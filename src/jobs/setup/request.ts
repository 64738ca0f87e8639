/** Turns a user's choices into the setup of a job on given checkpoints. */
import { resolve } from 'node:path';
import { inputError } from '../../base/errors';
import { expandHome } from '../../files/folders';
import type { SetupRequest } from '../../protocol/jobs';
import { keyOf, readOptions, setupOptionsOf, valueIn, type OptionsOf } from '../options';
import { isReplacedByDumps } from '../ownRollouts';
import type { SetupChoices, Teller } from './choices';
import { referenceOf } from './reference';
import { applyTraining } from './training';

function optionsIn<Kind extends 'kl' | 'diffusion'>(kind: Kind, { options }: SetupChoices): OptionsOf<Kind> {
  return readOptions(kind, (option) => options[keyOf(option)], setupOptionsOf(kind));
}

/** Refuses what cannot be settled without asking, such as a run whose files name no reference. */
export async function setupRequestOf(
  choices: SetupChoices,
  checkpoints: string[],
  teller: Teller,
): Promise<SetupRequest<'kl'>> {
  const reference = await referenceOf(choices, checkpoints, teller);
  const sets = choices.sets.length > 0 ? choices.sets : [{ role: 'off-task' as const, file: null, ...choices.reading }];
  const trained = await applyTraining({ ...optionsIn('kl', choices), checkpoints, reference, sets }, choices, teller);
  for (const { file } of trained.sets.filter((set) => isReplacedByDumps(set, trained.text)))
    teller.warn(
      `${file ?? 'The built-in set'} is not scored, because the trainer's dumped responses are used as the on-task set.`,
    );
  // The run's settings come back with the defaults of a whole job, of which only the setup's are kept.
  const options = readOptions('kl', (option) => valueIn(trained, option), setupOptionsOf('kl'));
  return { ...options, reference, sets: trained.sets };
}

/** A diffusion policy's reference is a file, and its sets have no columns. */
export function diffusionRequestOf(choices: SetupChoices, checkpoints: string[]): SetupRequest<'diffusion'> {
  const sets = choices.sets.flatMap(({ role, file }) => (file === null ? [] : [{ role, file }]));
  if (sets.length === 0)
    throw inputError(
      checkpoints[0],
      'a diffusion policy is scored on observations, and none were given',
      "Add an on-task set (--on-task) that is a .npz or .npy file, such as the task's train.npz",
    );
  const named = choices.reference;
  const reference = !named ? null : 'path' in named ? named.path : resolve(named.folder, expandHome(named.text));
  return { ...optionsIn('diffusion', choices), reference, sets };
}
