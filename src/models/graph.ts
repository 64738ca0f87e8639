import { dirname, parse, relative } from 'node:path';
import { elementCount, storedBytes, type StoredTensor } from '../checkpoints/tensor';
import { isInside } from '../files/folders';
import { readBytes } from '../files/read';
import { MIB } from '../files/size';
import type { MatrixPrecision } from '../protocol/results';
import {
  ELEMENT_TYPES,
  encodeModel,
  type Attribute,
  type ElementType,
  type OnnxGraph,
  type OnnxInitializer,
} from './onnx';

/** A graph is copied as it is encoded and read, and cannot pass 2 GB, so many computed weights travel beside it. */
const MOST_BYTES_INSIDE = 16 * MIB;
/** Shapes and the like must stay inside, for shape inference. */
const SMALL_BYTES = 1024;

export interface BuiltModel {
  bytes: Uint8Array;
  /** The folder that the weights' locations are relative to. */
  weightsFolder: string | undefined;
  /** Weights that travel beside the graph, by the location that it gives them. */
  buffers: { path: string; data: Uint8Array }[];
  /** In float32: all its weights, and the largest. */
  weightBytes: number;
  largestBytes: number;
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

  constructor(readonly precision: MatrixPrecision = 'float32') {}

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
    const folder = files.length > 0 ? commonFolder(files) : undefined;
    const constantBytes = this.graph.initializers.reduce(
      (total, { data }) => total + (ArrayBuffer.isView(data) ? data.byteLength : 0),
      0,
    );
    // The runtime takes all external data from files or all from buffers. On Windows, two drives share no folder.
    const inFiles = constantBytes <= MOST_BYTES_INSIDE && files.every((file) => isInside(folder ?? '', file));
    const buffers: BuiltModel['buffers'] = [];
    const beside = ({ name, data, ...rest }: OnnxInitializer): OnnxInitializer => {
      if (!ArrayBuffer.isView(data) || data.byteLength <= SMALL_BYTES) return { name, data, ...rest };
      buffers.push({ path: name, data: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) });
      return { name, data: { location: name, offset: 0, length: data.byteLength }, ...rest };
    };
    const weights = [...this.stored].map(([name, tensor]): OnnxInitializer => {
      const { type, shape, file, offset } = tensor;
      const length = storedBytes(tensor);
      const data = inFiles
        ? { location: relative(folder ?? '', file), offset, length }
        : readBytes(file, offset, length);
      return { name, type, shape, data };
    });
    const initializers = [...this.graph.initializers, ...weights];
    const sizes = initializers.map(({ shape }) => 4 * elementCount(shape));
    return {
      bytes: encodeModel({ ...this.graph, initializers: inFiles ? initializers : initializers.map(beside) }),
      weightsFolder: inFiles ? folder : undefined,
      buffers,
      weightBytes: sizes.reduce((total, size) => total + size, 0),
      largestBytes: sizes.reduce((largest, size) => Math.max(largest, size), 0),
    };
  }

  constant(type: ElementType, shape: readonly number[], data: ArrayBufferView): string {
    const name = this.nextName('constant');
    this.graph.initializers.push({ name, type, shape, data });
    return name;
  }

  /** An operator with several outputs. */
  node(qualified: string, inputs: string[], attributes: Record<string, Attribute>, outputCount: number): string[] {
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
