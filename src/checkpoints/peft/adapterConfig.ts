import { basename, dirname } from 'node:path';
import { inputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { readJsonObject, realPathOf } from '../../files/read';
import { ADAPTER_FOLDER, PADDLE_ADAPTER_CONFIG_FILE, VERL_ADAPTER_CONFIG_FILE } from '../fileNames';
import { findLayout } from '../layout';
import { ancestorsOf, locateModel } from '../locate';
import { fromPaddleLoraConfig } from '../paddle/lora';

/** An adapter's settings as PEFT spells them. */
export function readAdapterConfig(file: string): JsonObject {
  const saved = readJsonObject(file);
  if (basename(file) === PADDLE_ADAPTER_CONFIG_FILE) return fromPaddleLoraConfig(saved, file);
  return basename(file) === VERL_ADAPTER_CONFIG_FILE ? { peft_type: 'LORA', ...saved } : saved;
}

/** verl's merger does not name the base model, but saves it in the adapter's parent folder. */
export function baseNameIn(configFile: string): string | undefined {
  const { base_model_name_or_path: name } = readJsonObject(configFile);
  if (typeof name === 'string' && name !== '') return name;
  const [folder, around] = [dirname(configFile), dirname(dirname(configFile))];
  const layout = basename(folder) === ADAPTER_FOLDER ? findLayout(around) : undefined;
  return layout?.kind === 'whole' && layout.folder === around ? around : undefined;
}

/** The folder of the model that the adapter was trained on. `instead` replaces the name in its config. */
export function locateBase(configFile: string, instead?: unknown): string {
  const [folder, name] = [dirname(configFile), typeof instead === 'string' ? instead : baseNameIn(configFile)];
  if (name === undefined) {
    throw inputError(
      configFile,
      'this adapter config does not name its base model',
      'Set base_model_name_or_path to the model that the adapter was trained on',
    );
  }
  const path = locateModel(name, ancestorsOf(dirname(folder)).concat(folder))?.path;
  if (path && realPathOf(path) !== realPathOf(folder)) return path;
  throw inputError(
    configFile,
    `its base model ${name} is not on this machine`,
    'Download it, or correct base_model_name_or_path',
  );
}
