import type { Activation, Linear, Mlp, Norm } from './decoder';
import type { Graph } from './graph';
import { weightIn } from './graphWeights';
import { STAGE } from './stageNames';

export function linear(graph: Graph, input: string, { weight, bias, inputsFirst }: Linear): string {
  const factors = [input, weightIn(graph, weight)];
  const layout = { transB: Number(!inputsFirst) };
  if (graph.precision !== 'float16')
    return graph.op('Gemm', bias ? [...factors, weightIn(graph, bias)] : factors, layout);
  const halves = factors.map((factor) => graph.cast(factor, 'F16'));
  const product = graph.cast(graph.op('Gemm', halves, layout), 'F32');
  // Some models' biases are so large that half precision would lose the product beside them.
  return bias ? graph.op('Add', [product, weightIn(graph, bias)]) : product;
}

export function normalize(graph: Graph, input: string, norm: Norm | undefined): string {
  if (!norm) return input;
  const { kind, weight, bias, epsilon } = norm;
  const stored = weightIn(graph, weight);
  const gain = kind === 'rms+1' ? graph.op('Add', [stored, graph.scalar(1)]) : stored;
  const operator = kind === 'layer' ? 'LayerNormalization' : 'SimplifiedLayerNormalization';
  const operands = [input, gain, ...(bias ? [weightIn(graph, bias)] : [])];
  return graph.op(operator, operands, { axis: -1, epsilon: { float: epsilon }, stash_type: 1 });
}

export function activate(graph: Graph, input: string, activation: Activation): string {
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

export function mlp(graph: Graph, input: string, { gate, up, down, activation }: Mlp): string {
  const raised = linear(graph, input, up);
  const activated = activate(graph, gate ? linear(graph, input, gate) : raised, activation);
  return linear(graph, gate ? graph.op('Mul', [activated, raised]) : activated, down);
}

export function softCap(graph: Graph, input: string, cap: number | undefined): string {
  if (cap === undefined) return input;
  return graph.op('Mul', [graph.op('Tanh', [graph.op('Div', [input, graph.scalar(cap)])]), graph.scalar(cap)]);
}

export function gatedBy(graph: Graph, input: string, gate: string): string {
  return graph.op('Mul', [input, graph.op('Sigmoid', [gate])]);
}

/** [N, …] to [B, T, all the rest]. */
export function byText(graph: Graph, input: string): string {
  return graph.op('Reshape', [input, graph.input(STAGE.grid, 'I64', [3])]);
}
