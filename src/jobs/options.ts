/** Every option of a job, once. The flags, the editor's settings, runlens.yaml and "Copy as command" come from this table. */
import { inputError } from '../base/errors';
import { isObject, type JsonObject } from '../base/json';
import { CHAT_CHOICES, DEFAULT_MAX_LENGTH, DEFAULT_MAX_ROWS, DEFAULT_SAMPLING, SOURCE_CHOICES } from '../protocol/jobs';
import { DEFAULT_ATTRIBUTION_SAMPLES } from '../results/analyses/result';
import { MATRIX_PRECISIONS } from '../results/kl/result';
import { DEVICES, type ResultKind } from '../results/result';
import { PREFERENCE_COLUMNS } from '../results/reward/result';
import type { JobKind, RequestOf } from './request';
import { SERVER_ADDRESS } from './samplerUrl';
import {
  COMMA_LIST,
  FROM_ZERO,
  GPUS,
  JSON_OBJECT,
  NAME,
  oneOf,
  PATH,
  POSITIVE,
  PROBABILITY,
  SIZE,
  SWITCH,
  TEXT,
  TEXTS,
  wholeFrom,
  type ValueType,
} from './valueTypes';

/** A field of a request, or of an object in it, such as "sampling.topP". */
type Field<Request> = {
  [Key in keyof Request & string]-?: Key | `${Key}.${keyof NonNullable<Request[Key]> & string}`;
}[keyof Request & string];

export interface JobOption {
  /** With the name of its value, as `--help` shows it. */
  flag: string;
  help: string;
  /** Its heading in `--help`. */
  group?: string;
  type: ValueType;
  default?: unknown;
  /** Its name in the editor's settings, after "runlens.". */
  setting?: string;
  /** It decides where or whether a job runs, and none of its numbers, so no setup holds it. */
  isOutsideSetup?: true;
  /** The kinds of job that it applies to, and the field that it sets in each. */
  fields: { [Kind in JobKind]?: Field<RequestOf<Kind>> };
}

const inScoring = <Name extends string>(name: Name): Record<ResultKind, Name> => ({
  kl: name,
  reward: name,
  diffusion: name,
});
const onDevice = <Name extends string>(name: Name): Record<Exclude<JobKind, 'weights'>, Name> => ({
  ...inScoring(name),
  'jensen-shannon': name,
  'token-shifts': name,
  attribution: name,
});

export const HELP_GROUPS = { sets: 'Sets:', sampling: 'Sampling:', steps: 'Process reward models:' };

export const JOB_OPTIONS: JobOption[] = [
  {
    flag: '--memory <size>',
    help: 'maximum memory that the job may use, such as 4GB (default: based on the available memory)',
    type: SIZE,
    default: null,
    setting: 'memoryBudget',
    isOutsideSetup: true,
    fields: onDevice('memoryBytes'),
  },
  {
    flag: '--device <name>',
    help: 'device to run the models on; auto uses a GPU if one works',
    type: oneOf(['auto', ...DEVICES]),
    default: 'auto',
    setting: 'device',
    isOutsideSetup: true,
    fields: onDevice('device'),
  },
  {
    flag: '--gpus <ids>',
    help: 'NVIDIA GPUs to use, such as 0,2 or all (default: the idle GPUs, or else the one with the most free memory)',
    type: GPUS,
    isOutsideSetup: true,
    fields: onDevice('gpus'),
  },
  {
    flag: '--scorers <n>',
    help: 'number of processes that score checkpoints in parallel (default: one per GPU)',
    type: wholeFrom(1),
    isOutsideSetup: true,
    fields: inScoring('scorers'),
  },
  {
    flag: '--rescore',
    help: 'score checkpoints again even if they are unchanged and have saved results',
    type: SWITCH,
    isOutsideSetup: true,
    fields: inScoring('rescore'),
  },
  {
    flag: '--temperature <t>',
    help: "temperature that both models' logits are divided by before KL is computed",
    type: POSITIVE,
    default: 1,
    setting: 'temperature',
    fields: { kl: 'temperature' },
  },
  {
    flag: '--max-length <n>',
    help: 'maximum tokens per sample, including the prompt; longer samples are truncated at the end',
    type: wholeFrom(2),
    default: DEFAULT_MAX_LENGTH,
    setting: 'maxLength',
    fields: { kl: 'maxLength' },
  },
  {
    flag: '--max-length <n>',
    help: 'maximum tokens per text, including the prompt; longer texts are truncated at the end',
    type: wholeFrom(1),
    default: DEFAULT_MAX_LENGTH,
    setting: 'maxLength',
    fields: { reward: 'maxLength' },
  },
  {
    flag: '--precision <name>',
    help: 'precision of matrix multiplications; tf32 and float16 are faster, less exact modes for GPUs',
    type: oneOf(MATRIX_PRECISIONS),
    default: 'float32',
    setting: 'precision',
    fields: { kl: 'precision' },
  },
  {
    flag: '--as-trained',
    help: "append an EOS token to both texts of each pair, as the model's trainer does",
    type: SWITCH,
    fields: { reward: 'asTrained' },
  },
  {
    flag: '--halves',
    help: "also restore each block's attention and MLP separately",
    type: SWITCH,
    fields: { attribution: 'halves' },
  },
  {
    flag: '--samples <n>',
    help: 'number of samples to use from each set; 0 uses all',
    type: wholeFrom(0),
    default: DEFAULT_ATTRIBUTION_SAMPLES,
    setting: 'layers.samples',
    fields: { attribution: 'mostSamples' },
  },
  ...PREFERENCE_COLUMNS.map((column): JobOption => ({
    flag: `--${column}-column <name>`,
    help: `column that contains the ${column} text (default: detected from common column names)`,
    group: HELP_GROUPS.sets,
    type: TEXT,
    fields: { reward: `columns.${column}` },
  })),
  {
    flag: '--max-rows <n>',
    help: `maximum rows per set; larger sets are randomly subsampled, and 0 keeps all rows (default: ${DEFAULT_MAX_ROWS.given}, or ${DEFAULT_MAX_ROWS.sampled} when responses are sampled)`,
    group: HELP_GROUPS.sets,
    type: wholeFrom(0),
    setting: 'sets.maxRows',
    fields: { kl: 'text.maxRows', reward: 'text.maxRows', diffusion: 'maxRows' },
  },
  {
    flag: '--seed <n>',
    help: 'random seed for subsampling rows and for sampling',
    group: HELP_GROUPS.sets,
    type: wholeFrom(0),
    default: 0,
    setting: 'seed',
    fields: { kl: 'text.seed', reward: 'text.seed', diffusion: 'seed' },
  },
  {
    flag: '--chat <when>',
    help: 'whether to apply the chat template to plain-text prompts',
    group: HELP_GROUPS.sets,
    type: oneOf(CHAT_CHOICES),
    default: 'auto',
    setting: 'sets.chat',
    fields: { kl: 'text.chat', reward: 'text.chat' },
  },
  {
    flag: '--system <text>',
    help: 'system message to add to each conversation that does not have one',
    group: HELP_GROUPS.sets,
    type: TEXT,
    setting: 'sets.systemPrompt',
    fields: { kl: 'text.systemPrompt', reward: 'text.systemPrompt' },
  },
  {
    flag: '--template-variables <json>',
    help: 'variables to pass to the chat template, such as {"enable_thinking": false}',
    group: HELP_GROUPS.sets,
    type: JSON_OBJECT,
    setting: 'sets.templateVariables',
    fields: { kl: 'text.templateVariables', reward: 'text.templateVariables' },
  },
  {
    flag: '--tokenizer <folder>',
    help: "tokenizer folder to use instead of the checkpoints' own, for example if they have no tokenizer.json",
    group: HELP_GROUPS.sets,
    type: PATH,
    fields: { reward: 'tokenizer' },
  },
  {
    flag: '--text <source>',
    help: 'where the scored responses come from: sampled from the reference or from each checkpoint, given in the set, or dumped by the trainer (rollouts, validation); auto uses the given text, or samples from the reference if a set has only prompts',
    group: HELP_GROUPS.sampling,
    type: oneOf(SOURCE_CHOICES),
    default: 'auto',
    setting: 'sampling.text',
    fields: { kl: 'text.source' },
  },
  {
    flag: '--grade <column>',
    help: "compute a task score by grading each checkpoint's answers against the ground truth in this column; auto detects the column, and none turns grading off",
    group: HELP_GROUPS.sets,
    type: { ...NAME, expected: 'a column name, auto or none' },
    fields: { kl: 'text.grade' },
  },
  {
    flag: '--baseline',
    help: "also sample responses from the reference, to compare with each checkpoint's, even when grading is off",
    group: HELP_GROUPS.sampling,
    type: SWITCH,
    fields: { kl: 'baseline' },
  },
  {
    flag: '--responses <n>',
    help: 'number of responses to sample per prompt',
    group: HELP_GROUPS.sampling,
    type: wholeFrom(1),
    default: DEFAULT_SAMPLING.responses,
    setting: 'sampling.responses',
    fields: { kl: 'sampling.responses' },
  },
  {
    flag: '--sample-temperature <t>',
    help: 'temperature for sampling responses; 0 is greedy decoding (default: same as --temperature)',
    group: HELP_GROUPS.sampling,
    type: FROM_ZERO,
    setting: 'sampling.temperature',
    fields: { kl: 'sampling.temperature' },
  },
  {
    flag: '--top-p <p>',
    help: 'nucleus sampling threshold: sample only from the most likely tokens whose probabilities add up to this value',
    group: HELP_GROUPS.sampling,
    type: PROBABILITY,
    default: DEFAULT_SAMPLING.topP,
    setting: 'sampling.topP',
    fields: { kl: 'sampling.topP' },
  },
  {
    flag: '--max-new-tokens <n>',
    help: 'maximum tokens per sampled response',
    group: HELP_GROUPS.sampling,
    type: wholeFrom(1),
    default: DEFAULT_SAMPLING.maxNewTokens,
    setting: 'sampling.maxNewTokens',
    fields: { kl: 'sampling.maxNewTokens' },
  },
  {
    flag: '--stop <text>',
    help: 'string or special token that also ends a sampled response; repeatable',
    group: HELP_GROUPS.sampling,
    type: TEXTS,
    setting: 'sampling.stop',
    fields: { kl: 'sampling.stop' },
  },
  {
    flag: '--sampler-url <url>',
    help: 'URL of a vLLM, SGLang or llama.cpp server to sample responses on; it must serve the model being sampled from',
    group: HELP_GROUPS.sampling,
    type: SERVER_ADDRESS,
    setting: 'sampling.serverUrl',
    isOutsideSetup: true,
    fields: { kl: 'samplerUrl' },
  },
  {
    flag: '--step-marker <text>',
    help: "text that follows each solution step (default: TRL's step_separator, or PaddleNLP's ки)",
    group: HELP_GROUPS.steps,
    type: TEXT,
    fields: { reward: 'stepMarker' },
  },
  {
    flag: '--reward-tokens <list>',
    help: 'comma-separated label tokens, starting with the one for a good step (default: "+,-")',
    group: HELP_GROUPS.steps,
    type: COMMA_LIST,
    fields: { reward: 'rewardTokens' },
  },
];

/** A request without the files that it is about, which each front end asks for in its own way. */
export type OptionsOf<Kind extends JobKind> = Omit<
  RequestOf<Kind>,
  'checkpoints' | 'checkpoint' | 'reference' | 'sets' | 'files' | 'of'
>;

export function optionsOf(kind: JobKind): JobOption[] {
  return JOB_OPTIONS.filter(({ fields }) => kind in fields);
}

export function setupOptionsOf(kind: JobKind): JobOption[] {
  return optionsOf(kind).filter(({ isOutsideSetup }) => !isOutsideSetup);
}

/** The flag without its dashes and its value, which is also the option's key in runlens.yaml. */
export function keyOf({ flag }: Pick<JobOption, 'flag'>): string {
  return flag.slice(2).split(' ')[0];
}

/** Fills in a request's options. Where `valueOf` gives undefined, the default is taken. */
export function readOptions<Kind extends JobKind>(
  kind: Kind,
  valueOf: (option: JobOption) => unknown,
  options = optionsOf(kind),
): OptionsOf<Kind> {
  const request: JsonObject = { kind };
  for (const option of options) {
    const [outer, inner] = String(option.fields[kind]).split('.');
    const value = valueOf(option) ?? option.default;
    if (value !== undefined) request[outer] = inner ? { ...(request[outer] as object), [inner]: value } : value;
  }
  return request as OptionsOf<Kind>;
}

export function valueIn(request: { kind: JobKind }, { fields }: JobOption): unknown {
  const path = String(fields[request.kind]).split('.');
  return path.reduce<unknown>((value, key) => (isObject(value) ? value[key] : undefined), request);
}

/** The editor hands over a setting even when it breaks the schema. An empty one counts as not given. */
export function optionsFromSettings<Kind extends JobKind>(kind: Kind, get: (key: string) => unknown): OptionsOf<Kind> {
  return readOptions(kind, ({ setting, type }) => {
    const given = setting && get(setting);
    if (given === undefined || given === null || given === '') return undefined;
    const where = `Setting runlens.${setting}`;
    // The editor's objects are proxies, which cannot be sent to another process.
    const json = JSON.stringify(given);
    const value: unknown = type.isTextInSettings
      ? typeof given === 'string' && type.parse(given, where)
      : JSON.parse(json);
    if (type.isValid(value)) return value;
    throw inputError(where, `${json} is not valid`, `Set it to ${type.expected}`);
  });
}
