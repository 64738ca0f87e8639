/** Fills in the screen that starts a KL job, from the run's files and what was asked of it before. */
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { byStep, findLayout, isModelFolder, isSharded, stepFolderOf, stepOf } from '../../checkpoints/layout';
import { localModel } from '../../checkpoints/locate';
import { isIncomplete } from '../../checkpoints/newCheckpoints';
import { checkpointsOfRun } from '../../checkpoints/runFolder';
import { BUILT_IN_NAME } from '../../datasets/builtIn';
import { isInside } from '../../files/folders';
import { statOf } from '../../files/read';
import type { Draft, Form } from '../../protocol/start';
import { nearbySets } from '../../runs/discovery/nearbySets';
import { isStepPattern } from '../../runs/rollouts/stepPattern';
import { caveatsOf } from '../../runs/training/asTrained';
import { LAST_USED, namedReferences, proposeReferences, type Proposal } from '../../runs/training/reference';
import { TrainerSettings } from '../../runs/training/trainerSettings';
import { recallChoices, type Choices } from '../../store/choices';
import { differingOptions, usableOptions } from '../asTrained';
import { freeMemoryLabel, idleGpus, listGpus } from '../local/gpus';
import { optionFields } from './fields';
import { ownSetsOf, type OwnSets } from './ownSets';
import { presetOfChoices, presetOfRun, usualOptions, type Filling } from './presets';
import { projectPresets } from './projectPresets';
import { referenceText, type KnownReferences } from './reference';
import { savedPresets } from './savedPresets';
import type { Subject } from './subject';

/** The form, with what its checks need to know besides. */
export interface Filled {
  form: Form;
  references: KnownReferences;
}

/** Opening a checkpoint's shards takes seconds, so they are left for the scorer to check. */
export function looksIncomplete(path: string): boolean {
  return !isSharded(findLayout(path)) && isIncomplete(path);
}

/** A clicked part of a step's folder, such as one of its ONNX exports, takes the place of that folder. */
function checkpointsOf({ run, clicked }: Subject): Form['checkpoints'] {
  const inRun = checkpointsOfRun(run) ?? (clicked.length === 0 && isModelFolder(run) ? [run] : []);
  const others = inRun.filter((path) => !clicked.some((each) => stepFolderOf(each) === path));
  return [...new Set([...others, ...clicked])]
    .map((path) => ({ path, step: path === run ? null : stepOf(path) }))
    .sort(byStep)
    .map(({ path }) => ({
      path,
      name: path === run && inRun.length > 1 ? 'final model' : localModel(path).name,
      isIncomplete: looksIncomplete(path),
    }));
}

/** A run's final model is left out, since it nearly always repeats its last checkpoint. */
function tickedOf({ run, clicked, again }: Subject, all: Form['checkpoints'], scored: string[]): string[] {
  if (clicked.length > 0) return all.map(({ path }) => path).filter((path) => clicked.includes(path));
  const whole = all.filter(({ isIncomplete }) => !isIncomplete).map(({ path }) => path);
  if (again?.change && whole.some((path) => scored.includes(path)))
    return whole.filter((path) => scored.includes(path));
  const steps = whole.filter((path) => path !== run || all.length === 1);
  return again?.change === false ? steps.filter((path) => !scored.includes(path)) : steps;
}

function isStillThere({ reference, sets }: Choices): boolean {
  return (
    isModelFolder(reference.path) && sets.every(({ file }) => file === null || isStepPattern(file) || statOf(file))
  );
}

/** Choices that don't say take the run's options only where those matter, and so go on giving the same setup. */
async function wasAsTrained(
  { reference, sets, text, asTrained }: Choices,
  settings: Subject['settings'],
  trainer: TrainerSettings,
): Promise<boolean> {
  const request = {
    ...settings,
    checkpoints: [],
    reference,
    sets,
    text: { ...settings.text, ...(text && { source: text }) },
  };
  return (
    asTrained ??
    (
      await differingOptions(
        request,
        usableOptions(trainer, () => false),
      )
    ).length > 0
  );
}

/** Every preset in the order of the list, and the one that the screen opens on with the checkpoints scored under it. */
async function fillingsOf(
  { run, settings, given, again }: Subject,
  trainer: TrainerSettings,
  example: string,
  { references, own }: { references: Proposal[]; own: OwnSets },
): Promise<{ fillings: Filling[]; first: Filling; scored: string[]; notes: string[] }> {
  const [asTrained, plain] = [usualOptions(settings, trainer), usualOptions(settings)];
  if (given) {
    const first = presetOfChoices(given, plain, '');
    return { fillings: [first], first, scored: [], notes: [] };
  }
  const fromRun = [presetOfRun('run', "The run's own settings", references, own, asTrained)];
  if (!isDeepStrictEqual(asTrained.texts, plain.texts))
    fromRun.push(presetOfRun('defaults', "The run's model and data, with RunLens's defaults", references, own, plain));
  const earlier = recallChoices(run);
  const last =
    earlier && isStillThere(earlier)
      ? [presetOfChoices(earlier, (await wasAsTrained(earlier, settings, trainer)) ? asTrained : plain)]
      : [];
  const [usual] = [...last, ...fromRun];
  const changed = optionFields().filter(({ name, isOfSetup }) => isOfSetup && name in plain.origins);
  const changedSettings = Object.fromEntries(changed.map(({ name }) => [name, plain.texts[name]]));
  const { presets: saved, wanted } = savedPresets(run, again, usual, changedSettings);
  const project = await projectPresets(run, example, fromRun[0]);
  return {
    fillings: [...saved, ...project.presets, ...(wanted ? [] : last), ...fromRun],
    first: wanted?.preset ?? usual,
    scored: wanted?.scored ?? [],
    notes: project.notes,
  };
}

export async function fillIn(subject: Subject): Promise<Filled> {
  const { run, purpose, workspaceFolders } = subject;
  const trainer = new TrainerSettings(run);
  const checkpoints = checkpointsOf(subject);
  const whole = checkpoints.filter(({ isIncomplete }) => !isIncomplete).map(({ path }) => path);
  // A checkpoint that is half written may name another reference, or none.
  const example = whole.find((path) => subject.clicked.includes(path)) ?? whole.at(0) ?? subject.clicked.at(0) ?? run;
  const named = namedReferences(example, trainer);
  const proposals = proposeReferences(example, trainer);
  const nearby = nearbySets(run, workspaceFolders);
  const own = await ownSetsOf(trainer, nearby);
  const references = named.length > 0 ? named : proposals.filter(({ source }) => source !== LAST_USED);
  const { fillings, first, scored, notes } = await fillingsOf(subject, trainer, example, { references, own });

  const plain = usualOptions(subject.settings);
  const gpus = await listGpus();
  const folder = workspaceFolders.find((each) => isInside(each, run)) ?? dirname(run);
  const fields = optionFields();
  const ofPlace = fields.filter(({ isOfSetup }) => !isOfSetup).map(({ name }) => [name, plain.texts[name]] as const);
  const draft: Draft = {
    preset: first.id,
    name: '',
    checkpoints: tickedOf(subject, checkpoints, scored),
    reference: first.reference,
    sets: first.sets,
    options: { ...first.options, ...Object.fromEntries(ofPlace) },
    // A machine with Slurm and no GPU is a login node.
    onSlurm: subject.slurm !== undefined && gpus.length === 0,
  };
  const usedFiles = fillings
    .flatMap(({ sets }) => sets.flatMap(({ file }) => file ?? []))
    .filter((file) => isStepPattern(file) || statOf(file));
  const form: Form = {
    purpose,
    run,
    folder,
    checkpoints,
    references: proposals.map((model) => ({ text: referenceText(model), name: model.name, source: model.source })),
    files: [...new Set([...own.files, ...usedFiles, ...nearby]), null],
    builtInName: BUILT_IN_NAME,
    fields,
    placeOrigins: plain.origins,
    presets: fillings,
    gpus: gpus.map((gpu) => ({
      id: gpu.id,
      facts: [gpu.name, freeMemoryLabel(gpu)].filter(Boolean).join(' · '),
      isUsual: idleGpus(gpus).includes(gpu),
    })),
    slurm: subject.slurm,
    notes: [
      ...trainer.warnings.map((warning) => `One of this run's config files cannot be read. ${warning}`),
      ...caveatsOf(trainer).reference,
      ...notes,
    ],
    draft,
  };
  const offered = [...named, ...proposals, ...fillings.flatMap(({ model }) => model ?? [])];
  return { form, references: { offered, trained: named.at(0), bases: [...new Set([folder, dirname(run)])] } };
}
