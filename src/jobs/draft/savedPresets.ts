/** The setups that a run has been scored under, as presets of the screen. */
import { inputError } from '../../base/errors';
import { savedSetupsOf, type SavedSetup } from '../savedSetups';
import { presetOfSetup, type Filling } from './presets';
import { referenceText } from './reference';
import type { Again } from './subject';

const ORIGIN = 'from the saved setup';
const WITHOUT_REQUEST =
  'An older version of RunLens saved this setup without its sets and options, so only the reference is filled in. ' +
  "Check the other fields against the run's page: if they differ, the results are saved as a new setup.";

function presetOf({ id, name, request, reference, scored }: SavedSetup<'kl'>, usual: Filling): Filling {
  const about = { id: `saved ${id}`, label: `${name} (saved)`, named: { name, isOfProject: false } };
  if (request) return presetOfSetup({ ...about, scored }, request, request.reference, ORIGIN);
  return {
    ...usual,
    ...about,
    model: reference,
    reference: referenceText(reference),
    origins: { ...usual.origins, reference: ORIGIN },
    notes: [WITHOUT_REQUEST],
  };
}

/**
 * `usual` fills in what a setup of an earlier release did not save. `wanted` is the setup that `again` names, else the
 * pinned one, else the one last asked for, unless that goes against `changedSettings`.
 */
export function savedPresets(
  run: string,
  again: Again | undefined,
  usual: Filling,
  changedSettings: Record<string, string>,
): { presets: Filling[]; wanted?: { preset: Filling; scored: string[] } } {
  const setups = savedSetupsOf(run, 'kl');
  const presets = setups.map((setup) => presetOf(setup, usual));
  const [first] = setups;
  const keepsSettings = (): boolean =>
    Object.entries(changedSettings).every(([key, text]) => presets[0].options[key] === text);
  const opensOnFirst = first?.request !== undefined && (first.isPinned || keepsSettings());
  const at = again ? setups.findIndex(({ keys }) => keys.includes(again.setup)) : opensOnFirst ? 0 : -1;
  if (at >= 0) return { presets, wanted: { preset: presets[at], scored: setups[at].scored } };
  if (again)
    throw inputError(run, 'that setup is no longer saved', 'Run "Compute KL vs reference" to create a new one');
  return { presets };
}
