import { basename, dirname, join, relative } from 'node:path';
import { inputError } from '../../base/errors';
import { withoutSecrets } from '../../base/redact';
import { ADAPTER_CONFIG_FILE, CONFIG_FILE, TRAINER_STATE_FILE } from '../../checkpoints/fileNames';
import { isHubId } from '../../checkpoints/hub/cache';
import { adapterConfigOf, fileOf, findLayout, isModelFolder, isSharded } from '../../checkpoints/layout';
import { ancestorsOf, localModel, locateModel, placesOf, type ModelLocation } from '../../checkpoints/locate';
import { loadedFrom } from '../../checkpoints/megatron/folders';
import { baseNameIn } from '../../checkpoints/peft/adapterConfig';
import { checkpointsIn, runOf } from '../../checkpoints/runFolder';
import { namesIn, readJsonObject, statOf } from '../../files/read';
import { recallChoices } from '../../store/choices';
import { POLICY_RUN } from '../assembly/places';
import { structureOf, TrainerSettings, type Setting } from './trainerSettings';

export type Proposal = ModelLocation & {
  /** A phrase that says why this model is proposed. */
  source: string;
  /** True if the only evidence is the model's location or name. */
  guess: boolean;
};

const VERL_REFERENCE = 'actor_rollout_ref.ref.model.path';
const VERL_TEACHER = 'distillation.teacher_models.teacher_model.model_path';

/** The settings that name a reference of its own, and then those that name the teacher of a distillation. */
const REFERENCE_KEYS = [
  ...[
    'ref_adapters',
    'ref_model_name_or_path',
    'ref_model',
    'ref.model_name_or_path',
    'ref_pretrain',
    'sft_model_path',
  ],
  ...[VERL_REFERENCE, 'trainer.ref.model.path'],
  ...[
    'teacher_model_name_or_path',
    'teacher_model',
    'teacher.model_name',
    'orchestrator.algo.teacher.name',
    'algo.teacher.name',
  ],
];

/** The settings that name the model that training started from, which is the reference unless another is named. */
const START_KEYS = [
  ...[
    'model_dir',
    'model_name_or_path',
    'actor_rollout_ref.model.path',
    'trainer.policy.model.path',
    'policy.model_name',
  ],
  ...[
    'actor.model_name_or_path',
    'model.model_name_or_path',
    'pretrain',
    'hf_checkpoint',
    'model.hf_model_id',
    'trainer.model.name',
    'model.name',
  ],
  ...['base_model', 'model_name', 'model'],
];

const OWN_REVISIONS = ['ref_model_revision', 'teacher_model_revision'];
const REVISION_KEYS: [model: RegExp, revision: string[]][] = [
  [/^teacher/, ['teacher_model_revision', 'teacher_model_init_kwargs.revision']],
  [/^ref_model/, ['ref_model_revision', 'ref_model_init_kwargs.revision']],
  [/^(base|base_model|model|model_name_or_path)$/, ['model_revision', 'model_init_kwargs.revision']],
];

export const SAVED_ADAPTER = 'the starting adapter';
export const LAST_USED = 'last used for this run';

const BASE_NAME = /(^|[^a-z])(base|ref|reference|sft|init|initial|pretrained)([^a-z]|$)/i;
const TRAINING_TRACES = [TRAINER_STATE_FILE, ADAPTER_CONFIG_FILE, 'training_args.bin'];
const MOST_NEIGHBOURS = 200;

function textIn(file: string, key: string): string | undefined {
  try {
    const value = readJsonObject(file)[key];
    return typeof value === 'string' && value !== '' ? value : undefined;
  } catch {
    return undefined;
  }
}

function configOf(model: string): string {
  const layout = findLayout(model);
  return (layout && fileOf(layout, CONFIG_FILE)) ?? join(model, CONFIG_FILE);
}

/** Finds untrained models of the same type in or beside the run. Those named like a base model come first. */
function modelsBeside(checkpoint: string, run: string): string[] {
  const typeOf = (folder: string): string | undefined => textIn(configOf(folder), 'model_type');
  const modelType = typeOf(checkpoint);
  const trained = (folder: string): boolean =>
    runOf(folder) !== folder ||
    checkpointsIn(folder).length > 0 ||
    isSharded(findLayout(folder)) ||
    TRAINING_TRACES.some((name) => statOf(join(folder, name)));
  const namedLikeBase = (folder: string): boolean => BASE_NAME.test(basename(folder));
  const outer = POLICY_RUN.test(basename(run)) ? dirname(run) : run;
  return [...new Set([run, outer, dirname(outer), join(dirname(outer), 'models')])]
    .flatMap((folder) =>
      namesIn(folder)
        .slice(0, MOST_NEIGHBOURS)
        .map((name) => join(folder, name)),
    )
    .filter((folder) => isModelFolder(folder) && (!modelType || typeOf(folder) === modelType))
    .filter((folder) => namedLikeBase(folder) || !trained(folder))
    .sort((first, second) => Number(namedLikeBase(second)) - Number(namedLikeBase(first)));
}

export function baseNamedBy(checkpoint: string): { name: string; file: string } | undefined {
  const layout = findLayout(checkpoint);
  const file = (layout && adapterConfigOf(layout)) ?? join(checkpoint, ADAPTER_CONFIG_FILE);
  try {
    const name = baseNameIn(file);
    return name === undefined ? undefined : { name, file };
  } catch {
    return undefined;
  }
}

/** The hub id with the revision that the run pinned, if it pinned one. A folder has no revisions. */
export function withRevision(
  name: string,
  { key, bases }: Pick<Setting, 'key' | 'bases'>,
  settings: TrainerSettings,
): string {
  const keys = REVISION_KEYS.find(([model]) => model.test(key))?.[1] ?? [];
  const revision = settings.first(...keys)?.value;
  const isPinned = ['string', 'number'].includes(typeof revision) && !/^(main|master)$/.test(String(revision));
  return isPinned && isHubId(name) && !placesOf(name, bases).some(isModelFolder) ? `${name}@${String(revision)}` : name;
}

/** The folder of the model that training started from, if the run names one that is on this machine. */
export function startingModel(settings: TrainerSettings): string | undefined {
  const setting = settings.all(START_KEYS).find(({ value }) => typeof value === 'string');
  return (
    (setting && locateModel(withRevision(String(setting.value), setting, settings), setting.bases)?.path) ?? undefined
  );
}

/** slime's reference is a Megatron checkpoint. By its convention, NAME_torch_dist is just the model NAME, converted. */
function slimeReference(settings: TrainerSettings): Setting[] {
  const [setting, model] = [settings.first('ref_load'), settings.first('hf_checkpoint')];
  if (typeof setting?.value !== 'string' || typeof model?.value !== 'string') return [];
  if (basename(setting.value) === `${basename(model.value)}_torch_dist`) return [];
  const step = settings.first('ref_ckpt_step')?.value;
  const loaded = placesOf(setting.value, setting.bases).map((folder) =>
    loadedFrom(folder, typeof step === 'number' || typeof step === 'string' ? step : undefined),
  );
  return [{ ...setting, value: loaded.find(isModelFolder) ?? setting.value }];
}

/** What the run's files say that the trainer used, the likeliest first. */
export function namedReferences(checkpoint: string, settings = new TrainerSettings(runOf(checkpoint))): Proposal[] {
  const { run } = settings;
  const propose = (setting: Setting, isRequired = false): Proposal[] => {
    const [name, ...others] = [structureOf(setting)].flat();
    if (typeof name !== 'string' || others.length > 0) return [];
    const model = locateModel(withRevision(name, setting, settings), setting.bases);
    const about = { source: `named in ${setting.file}`, guess: false };
    // A bare word that is not on this machine is likelier a nickname than a hub id.
    if (model && (model.path !== null || name.includes('/'))) return [{ ...model, ...about }];
    return isRequired && name.includes('/') ? [{ name: withoutSecrets(name), path: null, ...about }] : [];
  };
  const base = baseNamedBy(checkpoint);
  const starts = settings.all(START_KEYS);
  const adapterBase = base
    ? [{ key: 'base', value: base.name, file: relative(run, base.file), bases: ancestorsOf(run) }]
    : [];
  const separate = settings
    .all([...REFERENCE_KEYS, ...(settings.first('distillation.enabled')?.value ? [VERL_TEACHER] : [])])
    // With LoRA, verl's reference is always the policy without its adapter.
    .filter(({ key }) => !(base && key === VERL_REFERENCE))
    .filter(({ value }) => !starts.some((start) => start.value === value) || settings.first(...OWN_REVISIONS));
  // TRL saves the adapter that training started from in every checkpoint. The first one stands for all.
  const savedAdapter = isModelFolder(join(checkpoint, 'ref'))
    ? [...checkpointsIn(run), checkpoint].map((each) => join(each, 'ref')).filter(isModelFolder)
    : [];
  return [
    ...[...separate, ...slimeReference(settings)].flatMap((setting) => propose(setting, true)),
    ...savedAdapter
      .slice(0, 1)
      .map((path) => ({ name: SAVED_ADAPTER, path, source: 'saved with the checkpoint', guess: false })),
    ...[...adapterBase, ...starts].flatMap((setting) => propose(setting)),
  ].filter(
    // A checkpoint can be its own reference: verl's merger saves an adapter inside the folder of its base weights.
    ({ path }) => (path !== checkpoint && path !== run) || base?.name === path,
  );
}

/** Candidates for a checkpoint's reference, the best first. A run that has no checkpoint yet may be given instead. */
export function proposeReferences(checkpoint: string, settings = new TrainerSettings(runOf(checkpoint))): Proposal[] {
  const { run } = settings;
  const remembered = recallChoices(run)?.reference;
  // Some trainers copy this field from the base unchanged, and then it names the base's own parent.
  const inConfig = textIn(configOf(checkpoint), '_name_or_path') ?? '';
  const parent = locateModel(inConfig, inConfig ? ancestorsOf(run) : []);
  const guesses = [
    ...(parent && (parent.path !== null || inConfig.includes('/'))
      ? [{ ...parent, source: `named in ${relative(run, configOf(checkpoint))}` }]
      : []),
    ...modelsBeside(checkpoint, run).map((folder) => ({
      ...localModel(folder),
      source: 'found beside the checkpoints',
    })),
  ];
  const proposals: Proposal[] = [
    ...(remembered && isModelFolder(remembered.path) ? [{ ...remembered, source: LAST_USED, guess: false }] : []),
    ...namedReferences(checkpoint, settings),
    ...guesses.filter(({ path }) => path !== checkpoint).map((guess) => ({ ...guess, guess: true })),
  ];
  const place = ({ path, name }: Proposal): string => path ?? name;
  return proposals.filter(
    (proposal, index) => proposals.findIndex((other) => place(other) === place(proposal)) === index,
  );
}

/** Refuses a reference that the run names by a path which is not on this machine. Another model would give a wrong KL. */
export function requireObtainable(model: ModelLocation & { source?: string }): void {
  if (model.path === null && !isHubId(model.name))
    throw inputError(
      model.name,
      `the trainer used this model as the reference (${model.source}), but it is not on this machine`,
      'Copy it to that path, or choose the folder where it is now as the reference',
    );
}
