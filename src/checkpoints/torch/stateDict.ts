import { inputError, type InputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { isDict, PythonObject, type PickleHooks } from '../../files/pickle';
import type { OtherTensor, Tensor, TensorMap } from '../tensors/tensor';
import { readTorchFile, TorchTensor } from './torchFile';

/** The keys under which training scripts put the weights when they save other state too. */
export const WEIGHTS_KEYS = ['state_dict', 'model_state_dict', 'model', 'module'];
const SAVE_STATE_DICT = 'Save the weights with torch.save(model.state_dict(), …) or save_pretrained';

function notATensor(file: string, name: string, value: unknown): InputError {
  const what =
    value instanceof PythonObject ? `a ${value.className} object, which RunLens never loads or runs` : 'not a tensor';
  return inputError(file, `${name} is ${what}`, SAVE_STATE_DICT);
}

export function tensorOf(file: string, name: string, value: unknown): Tensor | OtherTensor {
  if (value instanceof TorchTensor) return value.open();
  throw notATensor(file, name, value);
}

export function floatTensorOf(file: string, name: string, value: unknown): Tensor {
  const tensor = tensorOf(file, name, value);
  if (tensor.kind !== 'other') return tensor;
  throw inputError(file, `the sharded weight ${name} is stored as ${tensor.type}`, 'Gather it with save_pretrained');
}

export function readTorchDict(file: string, condense?: PickleHooks['entry']): JsonObject {
  const value = readTorchFile(file, condense);
  if (isDict(value)) return value;
  throw notATensor(file, 'its content', value);
}

/** A module's extra state, such as Transformer Engine's, is no weight. */
export function weightNames(state: JsonObject): string[] {
  return Object.keys(state).filter((name) => !name.endsWith('_extra_state'));
}

export function readStateDict(file: string): TensorMap {
  const all = readTorchDict(file);
  // PyTorch's recipes for distributed checkpoints put everything under "app".
  const outer = isDict(all.app) ? all.app : all;
  const state = WEIGHTS_KEYS.map((key) => outer[key]).find(isDict) ?? outer;
  return new Map(weightNames(state).map((name) => [name, tensorOf(file, name, state[name])]));
}
