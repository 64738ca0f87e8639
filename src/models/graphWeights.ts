import { elementCount, readFloats, type LowRankTensor, type Tensor } from '../checkpoints/tensor';
import type { Graph } from './graph';

/** While a session is built, a weight exists as mapped bytes, as float32 and as a packed copy. */
const BYTES_PER_WEIGHT = 8;

function merged(graph: Graph, { base, down, up, scale, transposed }: LowRankTensor): string {
  const factors = (transposed ? [down, up] : [up, down]).map((factor) => weightIn(graph, factor));
  const update = graph.op('Gemm', factors, {
    alpha: { float: scale },
    transA: Number(transposed),
    transB: Number(transposed),
  });
  return graph.op('Add', [weightIn(graph, base), update]);
}

/** The tensor in float32. The runtime folds the casts and merges once, when it builds the session. */
export function weightIn(graph: Graph, tensor: Tensor): string {
  if (tensor.kind === 'low-rank') return merged(graph, tensor);
  if (tensor.kind !== 'stored') return graph.constant('F32', tensor.shape, readFloats(tensor));
  return tensor.type === 'F32' ? graph.inPlace(tensor) : graph.cast(graph.inPlace(tensor), 'F32');
}

/** The memory that the tensor takes at most while it is in a graph. */
export function bytesInGraph(tensor: Tensor): number {
  return elementCount(tensor.shape) * BYTES_PER_WEIGHT * (tensor.kind === 'low-rank' ? 2 : 1);
}
