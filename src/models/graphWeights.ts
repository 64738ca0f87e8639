import { elementCount, readFloats, type LowRankTensor, type Tensor } from '../checkpoints/tensor';
import type { Graph } from './graph';

/** While a session is built, a weight exists as mapped bytes, as float32 and as a packed copy. */
const BYTES_PER_WEIGHT = 8;
/** A computed weight is float32 from the start, and the runtime copies it before it packs it. */
const BYTES_PER_COMPUTED_WEIGHT = 12;

function merged(graph: Graph, { base, down, up, scale, rowLengths, shape }: LowRankTensor): string {
  const update = graph.op('Gemm', [weightIn(graph, up), weightIn(graph, down)], { alpha: { float: scale } });
  const sum = graph.op('Add', [weightIn(graph, base), update]);
  if (!rowLengths) return sum;
  const wanted = graph.reshape(weightIn(graph, rowLengths), [shape[0], 1]);
  return graph.op('Mul', [sum, graph.op('Div', [wanted, graph.op('ReduceL2', [sum], { axes: [1] })])]);
}

/** The parts of a stack that has adapters in it. The runtime merges those far faster than JavaScript does. */
function adaptedParts(tensor: Tensor): readonly Tensor[] | undefined {
  const parts = tensor.kind === 'computed' ? tensor.parts : undefined;
  return parts?.some((part) => part.kind === 'low-rank' || adaptedParts(part)) ? parts : undefined;
}

/** The tensor in float32. The runtime folds the casts and merges once, when it builds the session. */
export function weightIn(graph: Graph, tensor: Tensor): string {
  if (tensor.kind === 'low-rank') return merged(graph, tensor);
  const parts = adaptedParts(tensor)?.map((part) => graph.reshape(weightIn(graph, part), [-1]));
  if (parts) return graph.reshape(graph.op('Concat', parts, { axis: 0 }), [...tensor.shape]);
  if (tensor.kind !== 'stored') return graph.constant('F32', tensor.shape, readFloats(tensor));
  return tensor.type === 'F32' ? graph.inPlace(tensor) : graph.cast(graph.inPlace(tensor), 'F32');
}

/** The memory that the tensor takes at most while it is in a graph. */
export function bytesInGraph(tensor: Tensor): number {
  const count = elementCount(tensor.shape);
  if (tensor.kind === 'low-rank') return bytesInGraph(tensor.base) + count * (tensor.rowLengths ? 12 : 8);
  const parts = adaptedParts(tensor);
  if (parts) return parts.reduce((total, part) => total + bytesInGraph(part), count * BYTES_PER_WEIGHT);
  return count * (tensor.kind === 'computed' ? BYTES_PER_COMPUTED_WEIGHT : BYTES_PER_WEIGHT);
}
