import { keyValueSize, type Activation, type Decoder, type Layer, type Linear, type Norm } from './decoder';
import { Graph, type BuiltModel } from './graph';
import { weightIn } from './graphWeights';

/**
 * Names of a stage's inputs and outputs. T is the chunk's tokens and P the earlier tokens that they may see.
 * hidden [T, hidden], cos and sin [T, 1, head], mask [T, P + T], past [P, key-value], present [T, key-value].
 */
export const STAGE = {
  hidden: 'hidden',
  cos: 'cos',
  sin: 'sin',
  mask: (window: number): string => `mask.${window}`,
  past: (layer: number, part: KeyOrValue): string => `past.${layer}.${part}`,
  present: (layer: number, part: KeyOrValue): string => `present.${layer}.${part}`,
  result: 'result',
} as const;

export type KeyOrValue = 'key' | 'value';

function linear(graph: Graph, input: string, { weight, bias, inputsFirst }: Linear): string {
  const operands = [input, weightIn(graph, weight), ...(bias ? [weightIn(graph, bias)] : [])];
  return graph.op('Gemm', operands, { transB: Number(!inputsFirst) });
}

function normalize(graph: Graph, input: string, { kind, weight, bias, epsilon }: Norm): string {
  const operands = [input, weightIn(graph, weight), ...(bias ? [weightIn(graph, bias)] : [])];
  const operator = kind === 'rms' ? 'SimplifiedLayerNormalization' : 'LayerNormalization';
  return graph.op(operator, operands, { axis: -1, epsilon: { float: epsilon }, stash_type: 1 });
}

function activate(graph: Graph, input: string, activation: Activation): string {
  switch (activation) {
    case 'silu':
      return graph.op('com.microsoft.QuickGelu', [input], { alpha: { float: 1 } });
    case 'gelu':
      return graph.op('com.microsoft.Gelu', [input]);
    case 'gelu-tanh':
      return graph.op('com.microsoft.FastGelu', [input]);
    case 'relu':
      return graph.op('Relu', [input]);
  }
}

/** [T, heads · head] to [T, heads, head], normalised and rotated where the model does so. */
function positioned(graph: Graph, decoder: Decoder, input: string, heads: number, norm: Norm | undefined): string {
  const { headSize } = decoder;
  const perHead = graph.reshape(input, [-1, heads, headSize]);
  const value = norm ? normalize(graph, perHead, norm) : perHead;
  if (decoder.positions.kind !== 'rotary') return value;
  const [cos, sin] = [STAGE.cos, STAGE.sin].map((name) => graph.input(name, 'F32', ['T', 1, headSize]));
  const [front, back] = graph.split(value, 2, [headSize / 2, headSize / 2]);
  const swapped = graph.op('Concat', [back, front], { axis: 2 });
  return graph.op('Add', [graph.op('Mul', [value, cos]), graph.op('Mul', [swapped, sin])]);
}

/**
 * Plain MatMul and Softmax under an explicit mask, which lets one chunk hold many samples and a shared prompt.
 * The fused operators are no option: GroupQueryAttention is silently wrong on WebGPU from 32 tokens and has no
 * float32 CUDA kernel, and Attention falls back to the CPU on WebGPU.
 */
function attend(graph: Graph, decoder: Decoder, layer: Layer, index: number, input: string): string {
  const { queryHeads, keyValueHeads, headSize } = decoder;
  const width = keyValueSize(decoder);
  const projected = layer.projections.map((projection) => linear(graph, input, projection));
  const [query, key, value] =
    projected.length === 3 ? projected : graph.split(projected[0], 1, [queryHeads * headSize, width, width]);

  /** [P + T, key-value heads, 1, head] */
  const withPast = (part: KeyOrValue, present: string): string => {
    graph.output(STAGE.present(index, part), present);
    const past = graph.input(STAGE.past(index, part), 'F32', ['P', width]);
    return graph.reshape(graph.op('Concat', [past, present], { axis: 0 }), [-1, keyValueHeads, 1, headSize]);
  };
  const keys = withPast(
    'key',
    graph.reshape(positioned(graph, decoder, key, keyValueHeads, layer.keyNorm), [-1, width]),
  );
  const values = withPast('value', value);

  const scaled = graph.op('Mul', [
    positioned(graph, decoder, query, queryHeads, layer.queryNorm),
    graph.scalar(layer.attentionScale),
  ]);
  const grouped = graph.reshape(scaled, [-1, keyValueHeads, queryHeads / keyValueHeads, headSize]);
  // [key-value heads, group, T, P + T]: a group's queries share their keys by broadcasting.
  const scores = graph.op('MatMul', [graph.transpose(grouped, [1, 2, 0, 3]), graph.transpose(keys, [1, 2, 3, 0])]);
  const mask = graph.input(STAGE.mask(layer.window), 'F32', ['T', 'P+T']);
  const shares = graph.op('Softmax', [graph.op('Add', [scores, mask])], { axis: -1 });
  const mixed = graph.op('MatMul', [shares, graph.transpose(values, [1, 2, 0, 3])]);
  return linear(
    graph,
    graph.reshape(graph.transpose(mixed, [2, 0, 1, 3]), [-1, queryHeads * headSize]),
    layer.attentionOutput,
  );
}

function feedForward(graph: Graph, decoder: Decoder, layer: Layer, input: string): string {
  const up = linear(graph, input, layer.up);
  const activated = activate(graph, layer.gate ? linear(graph, input, layer.gate) : up, decoder.activation);
  return linear(graph, layer.gate ? graph.op('Mul', [activated, up]) : activated, layer.down);
}

/** The layers from `first` up to `end`, followed by the final norm if they are the model's last. */
export function buildStage(decoder: Decoder, first: number, end: number): BuiltModel {
  const graph = new Graph();
  let hidden = graph.input(STAGE.hidden, 'F32', ['T', decoder.hiddenSize]);
  for (let index = first; index < end; index++) {
    const layer = decoder.layers[index];
    hidden = graph.op('Add', [
      hidden,
      attend(graph, decoder, layer, index, normalize(graph, hidden, layer.attentionNorm)),
    ]);
    hidden = graph.op('Add', [hidden, feedForward(graph, decoder, layer, normalize(graph, hidden, layer.mlpNorm))]);
  }
  graph.output(STAGE.result, end === decoder.layers.length ? normalize(graph, hidden, decoder.finalNorm) : hidden);
  return graph.build();
}
