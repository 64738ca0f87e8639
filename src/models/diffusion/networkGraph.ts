import { inputError, InputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { readFloats, sameShape, type Tensor } from '../../checkpoints/tensors/tensor';
import { floatTensorOf } from '../../checkpoints/torch/stateDict';
import { digest } from '../../files/digest';
import type { BuiltGraph } from '../graph/builtGraph';
import { Graph } from '../graph/graph';
import { weightIn } from '../graph/graphWeights';

export const ACTIVATIONS = ['ReLU', 'ELU', 'GELU', 'Tanh', 'Mish', 'Identity', 'Softplus'] as const;
export type ActivationName = (typeof ACTIVATIONS)[number];

/** The graph's inputs and output. Each has a row per sample. */
export const NETWORK = { state: 'state', actions: 'actions', time: 'time', output: 'output' } as const;

export interface Network {
  build: () => BuiltGraph;
  /** A hash of the weights and the architecture, which does not depend on the file. */
  fingerprint: string;
}

/** The weights whose names start with `prefix`. */
interface WeightSource {
  file: string;
  weights: JsonObject;
  prefix: string;
  configFile: string;
}

export class Diverged extends InputError {
  constructor(file: string, cause: string) {
    super(
      inputError(file, `${cause}, which means that training diverged`, 'Score an earlier checkpoint').message,
      'not-finite',
      file,
    );
  }
}

function allFinite(values: Float32Array): boolean {
  for (let index = 0; index < values.length; index++) if (values[index] - values[index] !== 0) return false;
  return true;
}

/** A graph of DPPO's layers. The config gives each weight's shape, and the file must hold those weights and no others. */
export class NetworkGraph extends Graph {
  private readonly taken = new Map<string, Tensor>();
  /** Settings that change the output without changing any weight's name or shape. They enter the fingerprint. */
  private readonly choices: unknown[] = [];
  private readonly lists = new Map<string, string>();

  constructor(private readonly source: WeightSource) {
    super();
  }

  rows(name: string, width: number): string {
    return this.input(name, 'F32', ['rows', width]);
  }

  /** A U-Net asks for the same few shapes hundreds of times, and each constant slows the opening of a session. */
  override integers(values: number[]): string {
    const name = this.lists.get(String(values)) ?? super.integers(values);
    this.lists.set(String(values), name);
    return name;
  }

  note(...choices: unknown[]): void {
    this.choices.push(...choices);
  }

  private tensor(name: string, shape: number[]): Tensor {
    const { file, weights, prefix } = this.source;
    const fullName = `${prefix}.${name}`;
    if (!(fullName in weights))
      throw this.mismatch(`the tensor ${fullName}, of shape [${shape.join(', ')}], is missing`);
    const tensor = floatTensorOf(file, fullName, weights[fullName]);
    if (!sameShape(tensor.shape, shape))
      throw this.mismatch(`${fullName} has shape [${tensor.shape.join(', ')}], not [${shape.join(', ')}]`);
    this.taken.set(fullName, tensor);
    return tensor;
  }

  weight(name: string, shape: number[]): string {
    return weightIn(this, this.tensor(name, shape));
  }

  /** Transforms a small weight into a constant, which replaces that weight in the fingerprint. */
  mapped(name: string, shape: number[], change: (value: number) => number): string {
    const values = readFloats(this.tensor(name, shape)).map(change);
    this.taken.set(`${this.source.prefix}.${name}`, { kind: 'memory', shape, values });
    return this.constant('F32', shape, values);
  }

  linear(name: string, input: string, inputs: number, outputs: number): string {
    const weights = [this.weight(`${name}.weight`, [outputs, inputs]), this.weight(`${name}.bias`, [outputs])];
    return this.op('Gemm', [input, ...weights], { transB: 1 });
  }

  layerNorm(name: string, input: string, size: number, epsilon: number): string {
    const weights = ['weight', 'bias'].map((part) => this.weight(`${name}.${part}`, [size]));
    return this.op('LayerNormalization', [input, ...weights], { axis: -1, epsilon: { float: epsilon } });
  }

  activate(input: string, activation: ActivationName): string {
    this.note(activation);
    if (activation === 'Identity') return input;
    if (activation !== 'Mish') {
      const operators = { ReLU: 'Relu', ELU: 'Elu', GELU: 'com.microsoft.Gelu', Tanh: 'Tanh', Softplus: 'Softplus' };
      return this.op(operators[activation], [input]);
    }
    // x tanh(softplus x) = x / (1 + 2 / (eˣ (eˣ + 2))), which needs no logarithm and survives overflow.
    const [power, two] = [this.op('Exp', [input]), this.scalar(2)];
    const product = this.op('Mul', [power, this.op('Add', [power, two])]);
    return this.op('Div', [input, this.op('Add', [this.op('Div', [two, product]), this.scalar(1)])]);
  }

  /** Sines and cosines of the timestep, through two linear layers. */
  timeEmbedding(name: string, size: number, hidden: number): string {
    const half = size / 2;
    const rate = Math.fround(-Math.log(10000) / (half - 1));
    const frequencies = Float32Array.from({ length: half }, (_, index) => Math.exp(Math.fround(index * rate)));
    const angles = this.op('Mul', [this.rows(NETWORK.time, 1), this.constant('F32', [half], frequencies)]);
    const waves = this.op('Concat', [this.op('Sin', [angles]), this.op('Cos', [angles])], { axis: 1 });
    return this.linear(`${name}.3`, this.activate(this.linear(`${name}.1`, waves, size, hidden), 'Mish'), hidden, size);
  }

  finish(output: string): Network {
    const { weights, prefix } = this.source;
    const unused = Object.keys(weights).find((name) => name.startsWith(`${prefix}.`) && !this.taken.has(name));
    if (unused) throw this.mismatch(`the tensor ${unused} is not used by any layer`);
    this.output(NETWORK.output, output);
    const digests = Array.from(this.taken, ([name, tensor]) => {
      const values = readFloats(tensor);
      // Some kernels would turn a NaN into a believable number.
      if (!allFinite(values)) throw new Diverged(this.source.file, `${name} contains NaN or infinite values`);
      return digest(name.slice(prefix.length), values);
    });
    return { build: () => this.build(), fingerprint: digest(this.choices, digests) };
  }

  private mismatch(cause: string): InputError {
    const { file, configFile } = this.source;
    return inputError(
      file,
      `this checkpoint does not match ${configFile}: ${cause}`,
      'Check that the checkpoint and the config come from the same run',
    );
  }
}
