/** The setups of the project's runlens.yaml, as presets of the screen. */
import { resolve } from 'node:path';
import { errorOf, InputError } from '../../base/errors';
import { localModel, locateTypedModel, type ModelLocation } from '../../checkpoints/locate';
import { expandHome } from '../../files/folders';
import { PROJECT_FILE, projectSetupsFor, setupRequestOf, type ProjectSetup } from '../projectSetups';
import { presetOfSetup, type Filling } from './presets';

function referenceOf({ reference }: ProjectSetup): ModelLocation | undefined {
  if (!reference || 'path' in reference) return reference;
  const { text, folder } = reference;
  return locateTypedModel(text, folder) ?? localModel(resolve(folder, expandHome(text)));
}

/** The reference is left for the screen to check, where it can be mended or downloaded. */
async function presetOf(setup: ProjectSetup, checkpoint: string, ofRun: Filling): Promise<Filling> {
  const { name } = setup;
  const about = { id: `project ${name}`, label: `${name} (${PROJECT_FILE})`, named: { name, isOfProject: true } };
  const named = referenceOf(setup);
  const notes: string[] = [];
  const teller = { note: () => undefined, warn: (message: string) => void notes.push(message) };
  const request = await setupRequestOf({ ...setup, reference: localModel(checkpoint) }, [checkpoint], teller).catch(
    (error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      notes.push(`The setup "${name}" cannot be applied to this run. ${error.message}`);
      return { sets: [] };
    },
  );
  const preset = presetOfSetup({ ...about, scored: [] }, request, named ?? ofRun.model, `from ${PROJECT_FILE}`);
  return { ...preset, notes, origins: { ...preset.origins, ...(!named && { reference: ofRun.origins.reference }) } };
}

/** A setup that names no reference takes that of `ofRun`. A file that cannot be read gives a note and no preset. */
export async function projectPresets(
  run: string,
  checkpoint: string,
  ofRun: Filling,
): Promise<{ presets: Filling[]; notes: string[] }> {
  let setups: ProjectSetup[] = [];
  const fault = errorOf(() => (setups = projectSetupsFor(run)?.setups ?? []));
  const presets: Filling[] = [];
  for (const setup of setups) presets.push(await presetOf(setup, checkpoint, ofRun));
  return { presets, notes: fault ? [`The project's setups could not be loaded. ${fault.message}`] : [] };
}
