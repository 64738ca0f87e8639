import type { Tensor } from '../checkpoints/tensor';

/** A causal language model as data. Each family reads its config and weights into this; one builder runs it. */
export interface Decoder {
  hiddenSize: number;
  vocabSize: number;
  queryHeads: number;
  keyValueHeads: number;
  headSize: number;
  activation: Activation;
  positions: RotaryPositions | LearnedPositions;
  /** The longest text that the config vouches for. With learned positions nothing longer can run. */
  maxPositions: number;
  /** [vocabulary, hidden] */
  embedding: Tensor;
  layers: Layer[];
  finalNorm: Norm;
  /** [vocabulary, hidden] */
  head: Tensor;
}

export type Activation = 'silu' | 'gelu' | 'gelu-tanh' | 'relu';

export interface RotaryPositions {
  kind: 'rotary';
  /** One for each pair of a head's dimensions. */
  frequencies: Float32Array;
  /** Multiplies cosines and sines. */
  amplitude: number;
}

export interface LearnedPositions {
  kind: 'learned';
  table: Tensor;
}

export interface Linear {
  /** [outputs, inputs], or [inputs, outputs] where `inputsFirst`. */
  weight: Tensor;
  bias?: Tensor;
  inputsFirst?: boolean;
}

export interface Norm {
  kind: 'rms' | 'layer';
  weight: Tensor;
  bias?: Tensor;
  epsilon: number;
}

export interface Layer {
  attentionNorm: Norm;
  /** Query, key and value: three projections, or one that yields them side by side. */
  projections: [Linear, Linear, Linear] | [Linear];
  queryNorm?: Norm;
  keyNorm?: Norm;
  attentionScale: number;
  /** How many tokens each token sees, itself included. Infinity for all. */
  window: number;
  attentionOutput: Linear;
  mlpNorm: Norm;
  gate?: Linear;
  up: Linear;
  down: Linear;
}

export function linearsOf(layer: Layer): Linear[] {
  return [...layer.projections, layer.attentionOutput, ...(layer.gate ? [layer.gate] : []), layer.up, layer.down];
}

export function keyValueSize(decoder: Decoder): number {
  return decoder.keyValueHeads * decoder.headSize;
}
