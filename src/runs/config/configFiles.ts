// Which files of a part hold settings, and how each is read.
import { basename, dirname, join } from 'node:path';
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { MEGATRON_COMMON_FILE } from '../../checkpoints/fileNames';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { readMegatronArguments, readTrainingArguments } from '../../checkpoints/torch/trainingArguments';
import { readLiteral } from '../../files/pythonLiteral';
import { namesIn, readHead, readJsonObject, readText, statOf } from '../../files/read';
import { parseToml } from '../../files/toml';
import { parseYaml } from '../../files/yaml';
import { readEventArguments } from '../../logs/formats/tensorboard/arguments';
import { readWandbLaunch } from '../../logs/formats/wandb/launch';
import { isEventFile, type Part } from '../assembly/survey';
import { LOG_HEAD_BYTES, readLogStart } from './logStart';
import { argumentsIn } from './printedArguments';

const TRAINING_ARGUMENTS = 'training_args.bin';
export const MODEL_CARD = 'README.md';
const WANDB_METADATA = 'wandb-metadata.json';
const CONFIG_NAME = /^(.*[_.-])?(args|arguments|hparams|hyperparameters|params|config|cfg|rl)\.(ya?ml|json)$/i;
const PRIME_CONFIG_NAME = /^(rl|trainer|orch|orchestrator)\.(toml|json)$/;
/** These files describe a model or a tool, and not the run. */
const NOT_THE_RUNS = /^(\.|(generation|tokenizer|(pre|video_pre)?processor|fsdp|quantization|ds|deepspeed)_config)/;
const CONSOLE_LOG = /\.(log|out|err|txt)(\.\d+)?$|^workerlog\.\d+$/;
const MOST_CONFIG_BYTES = 2 ** 22;
const EVENT_HEAD_BYTES = 2 ** 16;
const MOST_FILES = 20;
/** How many references in a row may lead to a further section. */
const MOST_ROUNDS = 8;

/** The most resolved first. A command line may have overridden the files that a user has `written`. */
export const RESOLUTIONS = ['saved', 'tracked', 'printed', 'composed', 'typed', 'written'] as const;

export interface ConfigFile {
  file: string;
  resolution: (typeof RESOLUTIONS)[number];
}

export interface FileContent {
  /** The most resolved first. */
  settings: JsonObject[];
  /** What a tracker calls the launch. */
  title?: string;
  /** The folder that held `wandb/` at the time. */
  root?: string;
}

export const isConsoleLog = (file: string): boolean => CONSOLE_LOG.test(basename(file));

/** True for a log, of which only the head is read for settings. */
export const growsPastItsSettings = (file: string): boolean =>
  isConsoleLog(file) || isEventFile(file) || file.endsWith('.wandb');

/** W&B wraps each setting, and adds notes of its own on the user and the machine. */
function unwrapped(config: JsonObject): JsonObject {
  const entries = Object.entries(config).filter(([key]) => key !== '_wandb' && key !== 'wandb_version');
  const isWrapped = entries.every(([, item]) => isObject(item) && 'value' in item);
  return isWrapped ? Object.fromEntries(entries.map(([key, item]) => [key, (item as JsonObject).value])) : config;
}

/** Parsing YAML is slow, so a caller that needs few settings has only their top-level sections parsed. */
function readYaml(file: string, sections: ReadonlySet<string> | undefined): unknown {
  const text = readText(file);
  if (!sections || !/^[\w#]/.test(text)) return parseYaml(text, file);
  const blocks = text.split(/^(?=[^\s#-])/m);
  const pick = (names: ReadonlySet<string>): string =>
    blocks.filter((block) => names.has(/^[\w.]*/.exec(block)?.[0].split('.')[0] ?? '')).join('');
  const needed = new Set(sections);
  for (let known = 0, round = 0; needed.size > known && round < MOST_ROUNDS; round++) {
    known = needed.size;
    for (const [, name] of pick(needed).matchAll(/\$\{(?:oc\.select: ?)?(\w+)/g)) needed.add(name);
  }
  try {
    return parseYaml(pick(needed), file);
  } catch {
    // An alias may need another section.
    return parseYaml(text, file);
  }
}

function readParams(folder: string): JsonObject {
  const names = namesIn(folder).filter((name) => statOf(join(folder, name))?.isFile());
  return Object.fromEntries(names.map((name) => [name, readText(join(folder, name)).trim()]));
}

/** The client's own log has the config at once. The .wandb file gets it only when a block is full. */
function readWandbDebugLog(file: string): FileContent {
  const text = Buffer.from(readHead(file, LOG_HEAD_BYTES)).toString();
  const configs = Array.from(text.matchAll(/(?:^config: |\] config_cb None None )(?=\{)/gm))
    .slice(0, MOST_FILES)
    .map((match) => readLiteral(text, match.index + match[0].length)?.value)
    .filter(isObject);
  const entries = configs.flatMap((config) => Object.entries(config)).filter(([key]) => key !== '_wandb');
  return { settings: [Object.fromEntries(entries)] };
}

/** TRL's card names the model and the data that training started from. Its other fields describe the trained model. */
function readModelCard(file: string): JsonObject {
  const card = parseYaml(/^---\r?\n(.*?)\n---/s.exec(readText(file))?.[1] ?? '', file);
  const entries = Object.entries(isObject(card) ? card : {});
  return Object.fromEntries(entries.filter(([key]) => key === 'base_model' || key === 'datasets'));
}

function readAny(file: string, sections: ReadonlySet<string> | undefined): FileContent {
  const name = basename(file);
  if (name === 'params') {
    const title = join(dirname(file), 'tags', 'mlflow.runName');
    return { settings: [readParams(file)], title: statOf(title) && readText(title).trim() };
  }
  if (name === 'debug.log') return readWandbDebugLog(file);
  if (name.endsWith('.wandb')) {
    const { config, args, name: title, root } = readWandbLaunch(readHead(file, LOG_HEAD_BYTES));
    return { settings: [config, argumentsIn(args)], title, root };
  }
  if (isEventFile(file)) return { settings: [readEventArguments(readHead(file, EVENT_HEAD_BYTES)) ?? {}] };
  if (isConsoleLog(file)) return readLogStart(file);
  if ((statOf(file)?.size ?? 0) > MOST_CONFIG_BYTES)
    throw inputError(
      file,
      'this file is over the limit of 4 MiB for a config',
      'If it is not a config file, move it out of the run folder',
    );
  if (name === MODEL_CARD) return { settings: [readModelCard(file)] };
  if (name === TRAINING_ARGUMENTS) return { settings: [readTrainingArguments(file)] };
  if (name === MEGATRON_COMMON_FILE) return { settings: [readMegatronArguments(file)] };
  if (name.endsWith('.toml')) return { settings: [parseToml(readText(file), file)] };
  const config: unknown = /\.json$/i.test(name) ? readJsonObject(file) : readYaml(file, sections);
  if (!isObject(config) || (name === 'config.json' && 'model_type' in config)) return { settings: [] };
  if (name !== WANDB_METADATA) return { settings: [unwrapped(config)] };
  const args = Array.isArray(config.args) ? config.args.map(String) : [];
  return { settings: [argumentsIn(args)], root: typeof config.root === 'string' ? config.root : undefined };
}

/** OpenRLHF's sections reach a tracker as the text that Python prints for them. */
function withSections(settings: JsonObject): JsonObject {
  const expanded = (value: unknown): unknown =>
    (typeof value === 'string' && value.startsWith('namespace(') && readLiteral(value)?.value) || value;
  return Object.fromEntries(Object.entries(settings).map(([key, value]) => [key, expanded(value)]));
}

/** With `sections`, other top-level settings may be left out. */
export function readConfigFile(file: string, sections?: ReadonlySet<string>): FileContent {
  const { settings, title, root } = readAny(file, sections);
  return { settings: settings.filter((each) => Object.keys(each).length > 0).map(withSections), title, root };
}

const filesAs = (resolution: ConfigFile['resolution'], files: string[]): ConfigFile[] =>
  files.filter(statOf).map((file) => ({ file, resolution }));

const configsIn = (folder: string, pattern = CONFIG_NAME): string[] =>
  namesIn(folder)
    .filter((name) => pattern.test(name) && !NOT_THE_RUNS.test(name))
    .slice(0, MOST_FILES)
    .map((name) => join(folder, name));

function configFilesOfWandb(folder: string): ConfigFile[] {
  const written = configsIn(join(folder, 'files'));
  const recorded = configsIn(folder, /\.wandb$/);
  return [
    ...filesAs('tracked', [...written, ...recorded]),
    ...filesAs('tracked', written.length > 0 ? [] : [join(folder, 'logs', 'debug.log')]),
    ...filesAs('typed', [join(folder, 'files', WANDB_METADATA)]),
  ];
}

function configFilesOfFolder(folder: string): ConfigFile[] {
  const latest = checkpointsIn(folder).slice(-2).reverse();
  const pickled = [...latest, folder]
    .flatMap((each) => [TRAINING_ARGUMENTS, MEGATRON_COMMON_FILE].map((name) => join(each, name)))
    .find(statOf);
  const saved = [...(pickled ? [pickled] : []), join(folder, 'args.json')];
  const written = [
    ...configsIn(folder).filter((file) => !saved.includes(file)),
    ...configsIn(join(folder, 'configs'), PRIME_CONFIG_NAME),
    ...configsIn(join(folder, 'configs')),
  ];
  return [
    ...filesAs('saved', [...saved, ...latest.slice(0, 1).flatMap((checkpoint) => configsIn(checkpoint))]),
    ...filesAs('composed', configsIn(join(folder, '.hydra'))),
    ...filesAs('written', [...new Set(written)]),
  ];
}

/** The most resolved first. */
export function configFilesOf({ path, kind }: Pick<Part, 'path' | 'kind'>): ConfigFile[] {
  if (kind === 'wandb') return configFilesOfWandb(path);
  if (kind === 'mlflow') return filesAs('tracked', [join(path, 'params')]);
  if (kind !== 'log') return configFilesOfFolder(path);
  if (isEventFile(path) || path.endsWith('.wandb')) return [{ file: path, resolution: 'tracked' }];
  return isConsoleLog(path) ? [{ file: path, resolution: 'printed' }] : [];
}

/** A log's folder may have the settings that it was made with, as Lightning's hparams.yaml. */
export const configFilesBeside = (log: string): ConfigFile[] => filesAs('written', configsIn(dirname(log)));
