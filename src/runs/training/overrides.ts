/** Finds what a trainer changed about the policy and the reference as it loaded them. */
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { needsStartingModel } from '../../checkpoints/configAndBase';
import { ADAPTER_CONFIG_FILE, VERL_ADAPTER_CONFIG_FILE } from '../../checkpoints/fileNames';
import { adapterConfigOf, findLayout, isModelFolder, stepFolderOf } from '../../checkpoints/layout';
import { ancestorsOf, placesOf } from '../../checkpoints/locate';
import { checkpointsIn, groupByRun } from '../../checkpoints/runFolder';
import { readJsonObject, realPathOf, statOf } from '../../files/read';
import type { Overrides } from '../../results/kl/result';
import { isKeptAdapter } from '../../store/keptAdapter';
import { baseNamedBy, namedReferences, SAVED_ADAPTER, startingModel, withRevision } from './reference';
import { originOf, structureOf, TrainerSettings } from './trainerSettings';

/** The config settings that change a model's outputs. Trainers pass options for loading and dropout in the same place. */
const CHANGES_OUTPUTS =
  /^(rope_\w+|(original_)?max_position_embeddings|partial_rotary_factor|(use_)?sliding_window|max_window_layers|layer_types|\w+_(eps|epsilon)|\w+_softcapping|num_experts_per_tok|norm_topk_prob|text_config)$/;
/** The adapter settings that scale its update. */
const SCALES_ADAPTER = ['r', 'lora_alpha', 'use_rslora', 'use_dora', 'rank_pattern', 'alpha_pattern'];

const VERL = ['actor_rollout_ref.model.override_config.model_config', 'actor_rollout_ref.model.override_config'];
const FOR_POLICY = [...VERL, 'trainer.policy.model_config_kwargs', 'policy.hf_config_overrides', 'model_init_kwargs'];
const FOR_REFERENCE = [...VERL, 'trainer.ref.model_config_kwargs', 'policy.hf_config_overrides', 'model_init_kwargs'];
const FOR_TEACHER = ['teacher.hf_config_overrides', 'teacher_model_init_kwargs'];
const TEACHERS = ['teacher.model_name', 'teacher_model_name_or_path'];

function configIn(settings: TrainerSettings, keys: string[]): JsonObject | undefined {
  const given = settings.all(keys).map(structureOf).find(isObject) ?? {};
  // ms-swift has an argument of its own for it, and saves the value that it worked out.
  const swift = settings.first('swift_version') && settings.first('rope_scaling')?.value;
  const entries = Object.entries({ ...given, ...(isObject(swift) && { rope_scaling: swift }) });
  const kept = entries.filter(([key]) => CHANGES_OUTPUTS.test(key));
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** verl goes on with an adapter's own scaling, but saves the rank and alpha of its own config, and no `use_rslora`. */
function continuedAdapter(checkpoint: string, settings: TrainerSettings): JsonObject {
  const setting = settings.first('actor_rollout_ref.model.lora_adapter_path', 'model.lora_adapter_path');
  const layout = findLayout(checkpoint);
  const own = layout && adapterConfigOf(layout);
  if (!setting || !own) return {};
  const files = placesOf(String(setting.value), setting.bases).map((folder) => join(folder, ADAPTER_CONFIG_FILE));
  const file = files.find(statOf);
  if (file) {
    const config = { use_rslora: false, ...readJsonObject(file) };
    return Object.fromEntries(Object.entries(config).filter(([key]) => SCALES_ADAPTER.includes(key)));
  }
  if (basename(own) === ADAPTER_CONFIG_FILE) return {};
  throw inputError(
    files[0],
    `the run continued training this adapter (${originOf(setting)}), so this file determines how the checkpoints' adapters are scaled, but it is not on this machine`,
    'Copy it to that path',
  );
}

/** An adapter's config names its base without the revision that the run pinned. */
function pinnedBase(checkpoint: string, settings: TrainerSettings): JsonObject {
  const name = baseNamedBy(checkpoint)?.name;
  const pinned = name && withRevision(name, { key: 'base', bases: ancestorsOf(settings.run) }, settings);
  return pinned === name ? {} : { base_model_name_or_path: pinned };
}

/** A checkpoint that lacks its config or its frozen weights takes the reference's, unless the run started elsewhere. */
function otherStart(checkpoint: string, reference: string, settings: TrainerSettings): string | undefined {
  const start = startingModel(settings);
  const isOther = start !== undefined && realPathOf(start) !== realPathOf(reference);
  return isOther && needsStartingModel(checkpoint) ? start : undefined;
}

function unlessEmpty<T extends object>(value: T): T | undefined {
  const entries = Object.entries(value).filter(([, each]) => each !== undefined);
  return entries.length > 0 ? (Object.fromEntries(entries) as T) : undefined;
}

function overridesOfRun(run: string, checkpoints: string[], reference: string): Overrides | undefined {
  const settings = new TrainerSettings(run);
  const checkpoint = checkpoints.find(isModelFolder) ?? checkpoints[0];
  const base = pinnedBase(checkpoint, settings);
  const adapter = unlessEmpty({ ...continuedAdapter(checkpoint, settings), ...base });
  const ofPolicy = unlessEmpty({
    config: configIn(settings, FOR_POLICY),
    adapter,
    start: otherStart(checkpoint, reference, settings),
  });
  if (checkpointsIn(run).includes(stepFolderOf(reference)))
    return unlessEmpty({ checkpoints: ofPolicy, reference: ofPolicy });
  // A model that the user picked is left as it is, unless the trainer used it too.
  const named = namedReferences(checkpoint, settings);
  const rank = named.findIndex(({ name, path }) =>
    name === SAVED_ADAPTER
      ? isKeptAdapter(run, reference) || path === reference
      : path && realPathOf(path) === realPathOf(reference),
  );
  const keys = rank === 0 && settings.first(...TEACHERS) ? FOR_TEACHER : FOR_REFERENCE;
  const isOnSameBase = named[rank]?.name === SAVED_ADAPTER;
  const ofReference =
    rank < 0
      ? undefined
      : unlessEmpty({
          config: configIn(settings, keys),
          adapter: isOnSameBase ? unlessEmpty(base) : undefined,
          start: otherStart(reference, reference, settings),
        });
  return unlessEmpty({ checkpoints: ofPolicy, reference: ofReference });
}

/** Undefined where the trainer changed nothing. */
export function overridesFor(checkpoints: string[], reference: string): Overrides | undefined {
  const runs = [...groupByRun(checkpoints)];
  const all = runs.map(([run, own]) => overridesOfRun(run, own, reference));
  const other = all.findIndex((each) => !isDeepStrictEqual(each, all[0]));
  if (other < 0) return all[0];
  const cause = `this run's trainer loaded the models with different config overrides from the trainer of ${runs[0][0]}`;
  throw inputError(runs[other][0], cause, 'Score the runs separately', 'mismatch');
}

/** Nothing else would show that an adapter was put on another model than the one it was trained on. */
export function warningsOfBases(checkpoints: string[], reference: string): string[] {
  return [...groupByRun(checkpoints)].flatMap(([run, [checkpoint]]) => {
    const layout = findLayout(checkpoint);
    const isAdapted = layout !== undefined && adapterConfigOf(layout)?.endsWith(VERL_ADAPTER_CONFIG_FILE);
    if (!isAdapted || startingModel(new TrainerSettings(run)) || !needsStartingModel(checkpoint)) return [];
    return `${run} saved only its LoRA weights, and does not name a base model that is on this machine. The LoRA weights are applied to the reference, ${reference}.`;
  });
}
