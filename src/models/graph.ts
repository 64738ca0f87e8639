import { dirname, parse, relative } from 'node:path';
import { readFloats, storedBytes, type StoredTensor } from '../checkpoints/tensor';
import { isInside } from '../files/folders';
import {
  ELEMENT_TYPES,
  encodeModel,
  type Attribute,
  type ElementType,
  type OnnxGraph,
  type OnnxInitializer,
} from './onnx';

export interface BuiltModel {
  bytes: Uint8Array;
  /** The folder that the weights' locations are relative to. */
  weightsFolder: string | undefined;
}

function commonFolder(files: string[]): string {
  const holdsAll = (folder: string): boolean => files.every((file) => isInside(folder, file));
  let folder = dirname(files[0]);
  while (!holdsAll(folder) && folder !== parse(folder).root) folder = dirname(folder);
  return folder;
}

/** Builds an ONNX graph whose weights point into the checkpoint's own files. A value is known by its name. */
export class Graph {
  private readonly graph: OnnxGraph = { nodes: [], initializers: [], inputs: [], outputs: [] };
  private readonly stored = new Map<string, StoredTensor>();
  private names = 0;

  /** Declares the input on first use. */
  input(name: string, type: ElementType, shape: (number | string)[]): string {
    if (!this.graph.inputs.some((input) => input.name === name)) this.graph.inputs.push({ name, type, shape });
    return name;
  }

  output(name: string, value: string, type: ElementType = 'F32'): void {
    this.graph.nodes.push({ operator: 'Identity', domain: '', inputs: [value], outputs: [name], attributes: {} });
    this.graph.outputs.push({ name, type });
  }

  /** `operator` may carry a domain, as in "com.microsoft.Gelu". */
  op(operator: string, inputs: string[], attributes: Record<string, Attribute> = {}): string {
    return this.node(operator, inputs, attributes, 1)[0];
  }

  split(value: string, axis: number, sizes: number[]): string[] {
    return this.node('Split', [value, this.integers(sizes)], { axis }, sizes.length);
  }

  reshape(value: string, shape: number[]): string {
    return this.op('Reshape', [value, this.integers(shape)]);
  }

  transpose(value: string, perm: number[]): string {
    return this.op('Transpose', [value], { perm });
  }

  cast(value: string, type: ElementType): string {
    return this.op('Cast', [value], { to: ELEMENT_TYPES[type] });
  }

  integers(values: number[]): string {
    return this.constant('I64', [values.length], BigInt64Array.from(values, BigInt));
  }

  scalar(value: number): string {
    return this.constant('F32', [], Float32Array.of(value));
  }

  /** The tensor's own bytes, in their own type. */
  inPlace(tensor: StoredTensor): string {
    const name = this.nextName('weight');
    this.stored.set(name, tensor);
    return name;
  }

  build(): BuiltModel {
    const files = [...new Set([...this.stored.values()].map((tensor) => tensor.file))];
    const weightsFolder = files.length > 0 ? commonFolder(files) : undefined;
    const weights = [...this.stored].map(([name, tensor]) => ({
      name,
      shape: tensor.shape,
      ...placed(tensor, weightsFolder ?? ''),
    }));
    return {
      bytes: encodeModel({ ...this.graph, initializers: [...this.graph.initializers, ...weights] }),
      weightsFolder,
    };
  }

  constant(type: ElementType, shape: readonly number[], data: ArrayBufferView): string {
    const name = this.nextName('constant');
    this.graph.initializers.push({ name, type, shape, data });
    return name;
  }

  private node(
    qualified: string,
    inputs: string[],
    attributes: Record<string, Attribute>,
    outputCount: number,
  ): string[] {
    const dot = qualified.lastIndexOf('.');
    const operator = qualified.slice(dot + 1);
    const outputs = Array.from({ length: outputCount }, () => this.nextName(operator));
    this.graph.nodes.push({ operator, domain: qualified.slice(0, Math.max(dot, 0)), inputs, outputs, attributes });
    return outputs;
  }

  private nextName(kind: string): string {
    return `${kind}_${this.names++}`;
  }
}

function placed(tensor: StoredTensor, folder: string): Pick<OnnxInitializer, 'type' | 'data'> {
  // On Windows, files on two drives share no folder, so one drive's tensors travel inside the graph.
  if (!isInside(folder, tensor.file)) return { type: 'F32', data: readFloats(tensor) };
  return {
    type: tensor.type,
    data: { location: relative(folder, tensor.file), offset: tensor.offset, length: storedBytes(tensor) },
  };
}
