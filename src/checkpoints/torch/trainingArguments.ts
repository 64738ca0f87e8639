import { inputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { isDict, isList, PythonName, PythonObject } from '../../files/pickle';
import { readTorchFile } from './torchFile';

/** A pickle can hold cycles, or name one list a billion times, so the walk is limited. */
const MOST_VALUES = 50_000;
const MOST_DEPTH = 8;
/** These fields are the state of the process that saved the file, and not settings. */
const NOT_A_SETTING = /^(_|distributed_state$|deepspeed_plugin$|hf_deepspeed_config$|local_rank$)/;

function plainArguments(file: string, saved: unknown): JsonObject {
  let left = MOST_VALUES;
  const plain = (value: unknown, depth: number): unknown => {
    if (--left < 0)
      throw inputError(
        file,
        `this file contains more than ${MOST_VALUES} values`,
        'Check that the Hugging Face Trainer wrote it',
      );
    if (typeof value !== 'object' || value === null) return value;
    if (value instanceof PythonName) return value.name;
    if (depth > MOST_DEPTH) return '…';
    if (isList(value)) return value.map((item) => plain(item, depth + 1));
    // An enum member is a call with its value, and a dataclass has its fields as its state.
    if (value instanceof PythonObject)
      return plain(value.state ?? (value.args.length === 1 ? value.args[0] : value.args), depth + 1);
    const entries = isDict(value) ? Object.entries(value).filter(([key]) => !NOT_A_SETTING.test(key)) : [];
    return Object.fromEntries(entries.map(([key, item]) => [key, plain(item, depth + 1)]));
  };
  const fields = saved instanceof PythonObject ? saved.state : saved;
  if (!isDict(fields))
    throw inputError(file, 'this file contains no training arguments', 'Check that the Hugging Face Trainer wrote it');
  const className = saved instanceof PythonObject && { _class: saved.className.split('.').at(-1) };
  return { ...(plain(fields, 0) as JsonObject), ...className };
}

/** Reads the Trainer's pickled arguments. Nothing in the file is run. */
export function readTrainingArguments(file: string): JsonObject {
  return plainArguments(file, readTorchFile(file));
}

/** The command line in Megatron's common.pt, which not every trainer puts there. */
export function readMegatronArguments(file: string): JsonObject {
  const common = readTorchFile(file);
  return isDict(common) && common.args ? plainArguments(file, common.args) : {};
}
