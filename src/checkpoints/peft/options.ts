import { createContext, runInContext } from 'node:vm';
import { inputError } from '../../base/errors';
import { isObject } from '../../base/json';
import { PEFT_CLASSIFIERS } from '../rewardHead';
import type { Settings } from '../settings';
import { isSizeList } from '../tensors/tensor';

export const MERGE_FIRST = "Merge it with PEFT's merge_and_unload() and score the merged model";

/** These keys may have any value: they matter only in training, or the saved tensors show their effect. */
const HARMLESS = new Set(
  `auto_mapping base_model_name_or_path bias eva_config exclude_modules fan_in_fan_out inference_mode layers_pattern
   layers_to_transform lora_bias lora_dropout megatron_core peft_version qalora_group_size runtime_config target_modules
   task_type unsloth_fixed unsloth_training_method _custom_modules lora_dtype lorap_lr_ratio lorap_emb_lr`.split(/\s+/),
);
/** Other initialisations (PiSSA, OLoRA, LoftQ, CorDA, LoRA-GA) change the base's weights too. */
const STARTS_THAT_KEEP_THE_BASE = [true, false, 'gaussian', 'eva', 'orthogonal', 'mica', 'nora'];
/** Python regex syntax that JavaScript would accept but read differently. */
const PYTHON_ONLY = /\\[AZ]|\{,\d/;
const PATTERN_START = '^(.*\\.)?';
const CAN_BACKTRACK = /[*+?{|]/;
/** Patterns run in a vm context, because only a script's time limit can stop a regular expression. */
const MOST_MATCH_MS = 2000;

export interface LoraOptions {
  /** The adapter's config, for messages. */
  file: string;
  /** Takes the module's name in the model that was trained. */
  sizeOf(module: string): { rank: number; scale: number };
  dora: boolean;
  /** PEFT's class for a model with a classifier's head. Undefined for a language model. */
  classifier: string | undefined;
  /** Whether a change to the embedding changes a tied head too. */
  keepsTied: boolean;
  /** Whether the adapter has a trained copy of the module (modules_to_save). */
  savesWhole(module: string): boolean;
  targetsParameter(name: string): boolean;
  /** The rows that trainable_token_indices names for the module. */
  tokensOf(module: string): number[] | undefined;
  peftVersion: string | undefined;
  byUnsloth: boolean;
}

/** The first pattern that matches the end of a module's name gives its value, as in PEFT. */
function readPatterns(settings: Settings, key: string, fallback: number): (module: string) => number {
  const section = settings.section(key);
  const patterns = section.unaskedKeys().map((pattern): [RegExp, number] => {
    const value = section.number(pattern);
    try {
      if (!PYTHON_ONLY.test(pattern)) return [new RegExp(`${PATTERN_START}(${pattern})$`), value];
    } catch {
      // Refused below.
    }
    throw inputError(
      settings.file,
      `the pattern ${pattern} in ${key} uses regular expression syntax that RunLens does not support`,
      MERGE_FIRST,
    );
  });
  const find = (module: string): number => patterns.find(([pattern]) => pattern.test(module))?.[1] ?? fallback;
  if (!patterns.some(([pattern]) => CAN_BACKTRACK.test(pattern.source.slice(PATTERN_START.length + 1)))) return find;
  const context = createContext({ find, module: '' });
  return (module) => {
    try {
      return runInContext('find(module)', Object.assign(context, { module }), { timeout: MOST_MATCH_MS }) as number;
    } catch {
      throw inputError(
        settings.file,
        `matching the patterns in ${key} takes over the limit of 2 seconds`,
        'Simplify the patterns',
      );
    }
  };
}

function readNames(settings: Settings, key: string): string[] {
  const names = settings.raw(key) ?? [];
  if (Array.isArray(names) && names.every((name) => typeof name === 'string')) return names;
  throw settings.invalid(key, 'a list of names');
}

/** Accounts for every option, or refuses it by name. */
export function readLoraOptions(settings: Settings): LoraOptions {
  if (settings.text('peft_type') !== 'LORA') throw settings.unhandled('peft_type', MERGE_FIRST);
  const rankOf = readPatterns(settings, 'rank_pattern', settings.count('r'));
  if (settings.raw('lora_alpha') === 0)
    throw inputError(
      settings.file,
      "lora_alpha is 0, which is the placeholder that verl's model merger writes",
      'Set it to the value used in training',
    );
  const alphaOf = readPatterns(settings, 'alpha_pattern', settings.number('lora_alpha'));
  const rankPower = settings.flag('use_rslora', false) ? 0.5 : 1;
  const [wholeModules, parameters] = ['modules_to_save', 'target_parameters'].map((key) => readNames(settings, key));
  const tokens = settings.raw('trainable_token_indices');
  const [version, mapping] = [settings.raw('peft_version'), settings.raw('auto_mapping')];
  const options: LoraOptions = {
    file: settings.file,
    sizeOf: (module) => ({ rank: rankOf(module), scale: alphaOf(module) / rankOf(module) ** rankPower }),
    dora: settings.flag('use_dora', false),
    classifier: PEFT_CLASSIFIERS.get(settings.text('task_type', '')),
    keepsTied: settings.flag('ensure_weight_tying', false),
    savesWhole: (module) => wholeModules.some((name) => module.endsWith(name)),
    targetsParameter: (name) => parameters.some((end) => `.${name}`.endsWith(`.${end}`)),
    tokensOf: (module) => {
      const rows = isObject(tokens) ? Object.entries(tokens).find(([name]) => module.endsWith(name))?.[1] : tokens;
      return isSizeList(rows) ? rows : undefined;
    },
    peftVersion: typeof version === 'string' ? version : undefined,
    byUnsloth: /unsloth/i.test(JSON.stringify([mapping, settings.unaskedKeys()])),
  };
  // Older versions of Unsloth wrote their name as the revision.
  const neutral: Record<string, unknown[]> = {
    revision: ['main', 'unsloth'],
    init_lora_weights: STARTS_THAT_KEEP_THE_BASE,
  };
  for (const key of settings.unaskedKeys().filter((name) => !HARMLESS.has(name))) {
    try {
      settings.requireNeutral(key, ...(Object.hasOwn(neutral, key) ? neutral[key] : [false]));
    } catch {
      throw settings.unhandled(key, MERGE_FIRST);
    }
  }
  return options;
}
