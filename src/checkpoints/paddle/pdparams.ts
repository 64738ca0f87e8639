import { inputError } from '../../base/errors';
import { FileCursor } from '../../files/cursor';
import { isDict, isList, PythonBytes, PythonObject, readPickle } from '../../files/pickle';
import { damaged, openWeightsFile, type WeightsFile } from '../damage';
import { rowMajorStrides, strided } from '../tensors/rearrange';
import { elementCount, isShape, tensorAt, type OtherTensor, type Tensor, type TensorMap } from '../tensors/tensor';

const SAVE_AGAIN = 'Load it and save it again with Paddle 2.1 or later';

function readArray(file: WeightsFile, name: string, value: unknown): Tensor | OtherTensor {
  // Outside a state dict, a tensor is saved as its name and its array.
  const array = isList(value) ? value[1] : value;
  const isArray = array instanceof PythonObject && /^numpy\._?core\.multiarray\._reconstruct$/.test(array.className);
  const [, shape, dtype, columnMajor, data] = isArray && isList(array.state) ? array.state : [];
  const code = dtype instanceof PythonObject && isList(dtype.state) && dtype.state[1] !== '>' ? dtype.args[0] : '';
  const [, kind, bytes] = (typeof code === 'string' && /^([fiub])([1248])$/.exec(code)) || [];
  if (!kind || !isShape(shape) || !(data instanceof PythonBytes))
    throw inputError(file.name, `${name} is not an array of numbers that RunLens can read`, SAVE_AGAIN);
  if (data.length !== elementCount(shape) * Number(bytes))
    throw damaged(file.name, `the byte size of ${name} does not match its shape`);
  const tensor = withBFloat16(tensorAt(file.path, data.offset, `${kind.toUpperCase()}${8 * Number(bytes)}`, shape));
  if (columnMajor !== true) return tensor;
  if (tensor.kind === 'other') return { ...tensor, place: undefined };
  return strided(tensor, 0, shape, rowMajorStrides(shape.toReversed()).reverse());
}

/** NumPy has no bfloat16, so Paddle saves its bits as uint16. */
export function withBFloat16(tensor: Tensor | OtherTensor): Tensor | OtherTensor {
  if (tensor.kind !== 'other' || tensor.type !== 'U16' || !tensor.place) return tensor;
  return tensorAt(tensor.place.file, tensor.place.offset, 'BF16', tensor.shape);
}

/** Reads what paddle.save wrote: a pickled dict of NumPy arrays, whose bytes stay in the file. */
export function readPdparams(name: string): TensorMap {
  const file = openWeightsFile(name);
  const state = file.start[0] === 0x80 ? readPickle(new FileCursor(file, damaged)) : undefined;
  if (!isDict(state)) throw damaged(name, 'this file is not a state dict written by paddle.save');
  const names = Object.keys(state).filter((key) => key !== 'StructuredToParameterName@@');
  return new Map(names.map((key) => [key, readArray(file, key, state[key])]));
}
