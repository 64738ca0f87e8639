/** The data and the options that a run was trained with. */
import { basename, join } from 'node:path';
import { isObject } from '../../base/json';
import { withoutSecrets } from '../../base/redact';
import { placesOf } from '../../checkpoints/locate';
import { isFolder, namesIn, readText, statOf } from '../../files/read';
import { DEFAULT_MAX_LENGTH, type SetRequest } from '../../protocol/jobs';
import { originOf, structureOf, TrainerSettings, type Setting } from './trainerSettings';

/** A value for one of a KL job's options, which is named by its flag. */
export interface TrainedOption {
  flag: string;
  value: unknown;
  origin: string;
  /** Whether it matters only where responses are sampled. */
  isForSampling?: boolean;
}

export interface TrainedSet {
  set: SetRequest & { file: string };
  origin: string;
}

const TRAINING_DATA = [
  'data.train_files',
  'data.train_data',
  'data.train.data_path',
  'data.train_data_path',
  'data.prompt_dataset',
  'data.dataset',
  'prompt_data',
  'dataset',
  'dataset_name',
  'datasets',
  'train_file',
  'train_files',
  'train_datasets',
];
const VALIDATION_DATA = [
  'data.val_files',
  'data.val_data',
  'data.validation.data_path',
  'data.val_data_path',
  'eval.dataset',
  'eval_prompt_data',
  'val_dataset',
  'eval_dataset',
  'validation_file',
  'eval_datasets',
];
const PROMPT_COLUMN = [
  'data.prompt_key',
  'data.train.input_key',
  'data.default.input_key',
  'data.input_key',
  'input_key',
];
const RESPONSE_LENGTH = [
  'data.max_response_length',
  'generator.sampling_params.max_generate_length',
  'policy.generation.max_new_tokens',
  'rollout.max_new_tokens',
  'gconfig.max_new_tokens',
  'generate_max_len',
  'rollout_max_response_len',
  'max_completion_length',
  'response_length',
  ...inPrimeRl('max_completion_tokens'),
  ...inPrimeRl('max_tokens'),
];
const PROMPT_LENGTH = [
  'data.max_prompt_length',
  'trainer.max_prompt_length',
  'prompt_max_len',
  'rollout_max_prompt_len',
  'max_prompt_length',
];
const TOTAL_LENGTH = ['policy.max_total_sequence_length', 'data.max_len', 'rollout_max_context_len', 'seq_len'];
const TEMPLATE_VARIABLES = [
  'data.apply_chat_template_kwargs',
  'generator.chat_template_kwargs',
  'policy.tokenizer.chat_template_kwargs',
  'apply_chat_template_kwargs',
  'chat_template_kwargs',
];
const SYSTEM_PROMPT_FILE = [
  'data.train.system_prompt_file',
  'data.default.system_prompt_file',
  'data.system_prompt_file',
];
const PROMPT_TEMPLATE = [
  'data.train.prompt_file',
  'data.default.prompt_file',
  'data.prompt_file',
  'data.input_template',
  'input_template',
];
const MOVING_REFERENCE = ['sync_ref_model', 'trainer.update_ref_every_epoch', 'ref_update_interval'];

const DATA_FILE = /\.(jsonl?|ndjson|parquet|csv|tsv|txt)(\.gz)?$/i;
const SPLIT_NAME = /(^|[^a-z])(train|val|valid|validation|dev|eval|test)([^a-z]|$)/i;

function inPrimeRl(name: string): string[] {
  return ['orchestrator.train.sampling', 'orchestrator.sampling', 'train.sampling', 'sampling'].map(
    (part) => `${part}.${name}`,
  );
}

function samplingKeys(name: 'temperature' | 'top_p'): string[] {
  const sections = [
    'actor_rollout_ref.rollout',
    'generator.sampling_params',
    'policy.generation',
    'rollout',
    'gconfig',
  ];
  return [...sections.map((section) => `${section}.${name}`), `rollout_${name}`, ...inPrimeRl(name), name];
}

/** ms-swift saves the settings of its rollouts for every method, also for those that sample nothing. */
function samplesResponses(settings: TrainerSettings): boolean {
  const method = settings.first('rlhf_type')?.value;
  if (typeof method === 'string') return ['grpo', 'ppo', 'gkd'].includes(method);
  const ownKeys = samplingKeys('temperature').slice(0, -1);
  return settings.first(...RESPONSE_LENGTH, ...ownKeys) !== undefined;
}

function systemPromptOf(settings: TrainerSettings): Setting | undefined {
  const inFile = settings.first(...SYSTEM_PROMPT_FILE);
  const file = inFile && placesOf(String(inFile.value), inFile.bases).find(statOf);
  return inFile && file ? { ...inFile, value: readText(file) } : settings.first('system', 'system_prompt');
}

export function trainedOptions(settings: TrainerSettings): TrainedOption[] {
  const positive = (keys: string[]): Setting | undefined =>
    settings.all(keys).find(({ value }) => typeof value === 'number' && value > 0);
  const option = (
    flag: string,
    setting: Setting | undefined,
    value = setting?.value,
    isForSampling = false,
  ): TrainedOption[] => (setting ? [{ flag, value, origin: originOf(setting), isForSampling }] : []);
  const [variables, thinking] = [settings.first(...TEMPLATE_VARIABLES), settings.first('enable_thinking')];
  const chat = settings.first('data.apply_chat_template', 'apply_chat_template');
  const ofText = [
    ...(variables
      ? option('--template-variables', variables, structureOf(variables))
      : option('--template-variables', thinking, { enable_thinking: thinking?.value })),
    ...option('--system', systemPromptOf(settings)),
    ...option('--chat', chat, chat?.value ? 'always' : 'never', true),
  ];
  if (!samplesResponses(settings))
    return [
      ...ofText,
      ...option('--max-length', positive([...TOTAL_LENGTH, 'max_seq_length', 'max_length']), undefined, true),
    ];

  const [response, prompt, total] = [RESPONSE_LENGTH, PROMPT_LENGTH, TOTAL_LENGTH].map(positive);
  // Where prompts have no limit, the usual one is left for them.
  const sum = Number(response?.value) + Number(prompt?.value ?? DEFAULT_MAX_LENGTH);
  const length = option('--max-length', total ?? response, total?.value ?? sum, true);
  if (!total && prompt && response) length[0].origin = `${prompt.key} plus ${originOf(response)}`;
  return [
    ...option('--temperature', positive(samplingKeys('temperature'))),
    ...option('--top-p', positive(samplingKeys('top_p')), undefined, true),
    ...option('--max-new-tokens', response, undefined, true),
    ...(total || prompt || Number(response?.value) > DEFAULT_MAX_LENGTH / 2 ? length : []),
    ...ofText,
  ];
}

/** The paths in a setting, which may be a list, a comma-separated text, or TRL's list of datasets. */
function pathsIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(pathsIn);
  if (isObject(value)) return pathsIn(value.data_files ?? value.data_path ?? value.path ?? Object.values(value));
  // ms-swift writes a number of rows after "#", and slime a slice after "@".
  return typeof value === 'string' ? value.split(',').map((path) => path.trim().replace(/#\d+$|@\[.*\]$/, '')) : [];
}

/** A dataset's folder stands for the first file of each of its splits. */
function dataFilesAt(path: string): string[] {
  if (!isFolder(path)) return statOf(path) && DATA_FILE.test(path) ? [path] : [];
  const files = [path, join(path, 'data')].flatMap((folder) => namesIn(folder).map((name) => join(folder, name)));
  const data = files.filter((file) => DATA_FILE.test(file) && !/^(dataset_\w+|state)\.json$/.test(basename(file)));
  const splitOf = (file: string): string | undefined => SPLIT_NAME.exec(basename(file))?.[2];
  const firsts = data.filter(
    (file) => splitOf(file) && data.find((other) => splitOf(other) === splitOf(file)) === file,
  );
  return firsts.length > 0
    ? firsts.sort((a, b) => Number(splitOf(b) === 'train') - Number(splitOf(a) === 'train'))
    : data.length === 1
      ? data
      : [];
}

/** The run's training and validation files. `missing` names the data that is not a file on this machine. */
export function trainedSets(settings: TrainerSettings): { sets: TrainedSet[]; missing: string[] } {
  const prompt = settings.first(...PROMPT_COLUMN)?.value;
  const columns = typeof prompt === 'string' && prompt !== 'prompt' ? { prompt } : undefined;
  const [sets, missing] = [new Map<string, TrainedSet>(), [] as string[]];
  for (const setting of [TRAINING_DATA, VALIDATION_DATA].flatMap((keys) => settings.first(...keys) ?? [])) {
    const paths = pathsIn(structureOf(setting));
    // slime lists a name before each validation file.
    for (const path of paths.filter(
      (_, at) => setting.key !== 'eval_prompt_data' || paths.length === 1 || at % 2 === 1,
    )) {
      const files =
        placesOf(path, setting.bases)
          .map(dataFilesAt)
          .find(({ length }) => length > 0) ?? [];
      if (files.length === 0) missing.push(`${withoutSecrets(path)} (${originOf(setting)})`);
      for (const file of files.filter((each) => !sets.has(each)))
        sets.set(file, { set: { role: 'on-task', file, columns }, origin: originOf(setting) });
    }
  }
  return { sets: [...sets.values()], missing };
}

/** Ways in which the trainer's KL differs from any that can be computed from the run's files. */
export function caveatsOf(settings: TrainerSettings): { reference: string[]; prompts: string[] } {
  const on = (keys: string[]): Setting[] =>
    settings
      .all(keys)
      .filter(({ value }) => value)
      .slice(0, 1);
  return {
    reference: on(MOVING_REFERENCE).map(
      (setting) =>
        `The trainer updated its reference model during training (${originOf(setting)}), so its logged KL is against a different model from this reference.`,
    ),
    prompts: on(PROMPT_TEMPLATE).map(
      (setting) =>
        `The trainer wrapped each prompt in its own template (${originOf(setting)}). RunLens reads the prompts from the data without that template.`,
    ),
  };
}
