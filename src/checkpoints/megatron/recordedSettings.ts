/** Reads the settings that a trainer saves with Megatron's shards. Nothing in them is run. */
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { isDict, isList, PythonObject } from '../../files/pickle';
import { readJsonObject, readText } from '../../files/read';
import { whileUnchanged } from '../../files/whileUnchanged';
import { parseYaml } from '../../files/yaml';
import { DCP_INDEX_FILE, MEGATRON_COMMON_FILE, MEGATRON_RUN_CONFIG_FILE } from '../fileNames';
import { readDistributedObject } from '../torch/distributed';
import { readTorchFile } from '../torch/torchFile';

export interface RecordedSettings {
  file: string;
  /** Under the names of Megatron's TransformerConfig or of its command line, which are mostly the same. */
  model: JsonObject;
  /** Megatron Bridge's settings of an adapter. */
  peft?: unknown;
}

const REMEMBERED_CHECKPOINTS = 8;

function objectOf(value: unknown): JsonObject {
  return isObject(value) ? value : {};
}

/** Megatron Bridge's, as in NeMo-RL. Its later versions nest most of the model's settings. */
function fromRunConfig(folder: string): RecordedSettings | undefined {
  const file = join(folder, MEGATRON_RUN_CONFIG_FILE);
  if (!existsSync(file)) return undefined;
  const { model, peft } = objectOf(parseYaml(readText(file), file));
  const { transformer, extra_checkpoint_metadata: origin } = objectOf(model);
  return {
    file,
    model: { hf_model_id: null, ...objectOf(transformer), ...objectOf(model), ...objectOf(origin) },
    peft,
  };
}

/** verl's lies in the actor's folder, which holds either dist_ckpt or model/dist_ckpt. */
function fromTransformerConfig(folder: string): RecordedSettings | undefined {
  const places = basename(folder) === 'dist_ckpt' ? ['..', '../..'] : [];
  const file = places.map((place) => join(folder, place, 'transformer_config.json')).find(existsSync);
  return file === undefined ? undefined : { file, model: readJsonObject(file) };
}

/** The command line, as slime and ms-swift save it. */
function argumentsIn(file: string, commonState: unknown): RecordedSettings | undefined {
  const { args } = objectOf(commonState);
  const model = args instanceof PythonObject ? args.state : args;
  return isDict(model) ? { file, model } : undefined;
}

/** Opening a checkpoint asks for this several times, and it takes a reading of the whole index. */
const argumentsAmongShards = whileUnchanged((index) => {
  const shards = readDistributedObject(dirname(index), 'common_state/shard_0_1');
  return argumentsIn(index, isList(shards) ? shards[0] : undefined);
}, REMEMBERED_CHECKPOINTS);

function fromArguments(folder: string): RecordedSettings | undefined {
  const [common, index] = [MEGATRON_COMMON_FILE, DCP_INDEX_FILE].map((name) => join(folder, name));
  if (existsSync(common)) return argumentsIn(common, readTorchFile(common));
  return existsSync(index) ? argumentsAmongShards(index) : undefined;
}

export function readRecordedSettings(folder: string): RecordedSettings | undefined {
  return fromRunConfig(folder) ?? fromTransformerConfig(folder) ?? fromArguments(folder);
}

/** What the checkpoint calls the Hugging Face model that its weights were first imported from. */
export function originNameOf(folder: string): string | undefined {
  const { model = {} } = readRecordedSettings(folder) ?? {};
  return [model.hf_model_id, model.hf_checkpoint, model.model_dir].find((name) => typeof name === 'string');
}

/** Megatron Bridge's settings of LoRA, as PEFT spells them. */
export function readMegatronLoraConfig(file: string): JsonObject {
  const { _target_: kind, dim, alpha } = objectOf(fromRunConfig(dirname(file))?.peft);
  const isSized = typeof dim === 'number' && typeof alpha === 'number';
  if (kind === 'megatron.bridge.peft.lora.LoRA' && isSized) return { peft_type: 'LORA', r: dim, lora_alpha: alpha };
  const cause =
    "the checkpoint contains an adapter, but the peft section of this file does not specify Megatron Bridge's plain LoRA with dim and alpha";
  throw inputError(file, cause, 'Export it with AutoBridge.save_hf_adapter, or merge it');
}
