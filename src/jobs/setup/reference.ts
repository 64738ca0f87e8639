/** Finds the reference of a job without asking: the one that was named, or else the run's own. */
import { InputError, inputError } from '../../base/errors';
import { hubEndpoint } from '../../checkpoints/hub/environment';
import { locateTypedModel, type LocalModel, type ModelLocation } from '../../checkpoints/locate';
import { faultOfOpening } from '../../checkpoints/newCheckpoints';
import { noDistribution } from '../../checkpoints/rewardHead';
import { groupByRun, runOf } from '../../checkpoints/runFolder';
import { holdsRewardModel } from '../../runs/discovery/kinds';
import {
  LAST_USED,
  namedReferences,
  proposeReferences,
  requireObtainable,
  SAVED_ADAPTER,
  type Proposal,
} from '../../runs/training/reference';
import { TrainerSettings } from '../../runs/training/trainerSettings';
import { adapterKeyOf } from '../../store/keptAdapter';
import { lastingReference } from '../asTrained';
import type { NamedReference, SetupChoices, Teller } from './choices';

/** Nobody is asked, so a guessed reference is taken only if there is no other candidate. */
function proposedFor(checkpoint: string, settings: TrainerSettings, namedFirst: boolean): Proposal {
  const named = namedFirst ? namedReferences(checkpoint, settings) : [];
  const proposals = named.length > 0 ? named : proposeReferences(checkpoint, settings);
  if (proposals.length === 1 || proposals[0]?.guess === false) return proposals[0];
  const cause =
    proposals.length === 0
      ? "the run's files do not name a reference model"
      : `its reference could be ${proposals.map(({ path, name }) => path ?? name).join(' or ')}`;
  throw inputError(checkpoint, cause, 'Pass --ref with a folder or a Hugging Face id');
}

function proposed(checkpoints: string[], namedFirst: boolean, { note, warn }: Teller): Proposal {
  const settings = new Map(Array.from(groupByRun(checkpoints).keys(), (run) => [run, new TrainerSettings(run)]));
  const settingsOf = (checkpoint: string): TrainerSettings => settings.get(runOf(checkpoint)) as TrainerSettings;
  const all = checkpoints.map((each) => proposedFor(each, settingsOf(each), namedFirst));
  // Runs that started from one adapter each hold a copy of it, so copies are compared by their content.
  const places = all.map(({ name, path }) =>
    name === SAVED_ADAPTER && settings.size > 1 ? adapterKeyOf(path as string) : (path ?? name),
  );
  const [first, ...others] = all;
  const other = places.slice(1).findIndex((place) => place !== places[0]);
  if (other >= 0) {
    throw inputError(
      checkpoints[other + 1],
      `its reference is ${others[other].name}, but the first checkpoint's is ${first.name}`,
      'Pass --ref, or score these checkpoints separately',
    );
  }
  requireObtainable(first);
  note(`Reference: ${first.path ?? first.name} (${first.source})`);
  const used = namedReferences(checkpoints[0], settingsOf(checkpoints[0])).at(0);
  if (first.source === LAST_USED && used && used.path !== first.path && used.name !== first.name)
    warn(`The trainer's reference was ${used.path ?? used.name} (${used.source}). Add --as-trained to use it.`);
  return first.path === null ? first : { ...first, ...lastingReference(runOf(checkpoints[0]), first) };
}

/** A checkpoint that is broken or half written may name another reference, or none. The job will leave it out. */
export function ownReference(checkpoints: string[], namedFirst: boolean, teller: Teller): Proposal {
  try {
    return proposed(checkpoints, namedFirst, teller);
  } catch (error) {
    const sound = checkpoints.filter((checkpoint) => !faultOfOpening(checkpoint));
    if (sound.length === 0) throw error;
    return proposed(sound, namedFirst, teller);
  }
}

function requireLocated({ text, folder, where }: NamedReference): ModelLocation {
  const model = locateTypedModel(text, folder);
  if (model) return model;
  if (!where) throw inputError(text, 'there is no such folder', 'Pass --ref with a folder or a Hugging Face id');
  const nextStep = 'Specify a folder, relative to this file, or a Hugging Face id';
  throw inputError(where, `there is no folder ${text}`, nextStep);
}

export async function referenceOf(
  { reference, asTrained, isNamed }: Pick<SetupChoices, 'reference' | 'asTrained' | 'isNamed'>,
  checkpoints: string[],
  teller: Teller,
): Promise<LocalModel> {
  if (reference && 'path' in reference) return reference;
  if (holdsRewardModel(checkpoints[0])) throw noDistribution(checkpoints[0]);
  // A named setup must not change with the reference that someone last picked for the run.
  const model = reference
    ? requireLocated(reference)
    : ownReference(checkpoints, Boolean(asTrained || isNamed), teller);
  // A proposal's `source` and `guess` are part of the JSON output.
  if (model.path !== null) return model;
  if (teller.download) return { name: model.name, path: await teller.download(model.name) };
  const where = reference?.where ? `${reference.where}: ` : '';
  throw inputError(
    where + model.name,
    'this model is not a folder and is not in the Hugging Face cache',
    `Correct the name, or add --download to download it from ${hubEndpoint()}`,
  );
}

/** Whether the run's own files name this reference, as opposed to a guess or the user's last pick. */
export function isNamedByRun({ path }: LocalModel, checkpoints: string[]): boolean {
  try {
    const own = ownReference(checkpoints, true, { note: () => undefined, warn: () => undefined });
    return own.path === path && !own.guess && own.source !== LAST_USED;
  } catch (error) {
    if (error instanceof InputError) return false;
    throw error;
  }
}
