import type { Tensor } from '../checkpoints/tensor';
import type { Precision } from '../protocol/results';
import { Graph, type BuiltModel } from './graph';
import { weightIn } from './graphWeights';

/** states [T, hidden] for each model; target [T, 1] is the next token's index within the block. */
export const HEAD = { checkpointStates: 'checkpoint', referenceStates: 'reference', target: 'target' } as const;

/**
 * One number a token for one block of the vocabulary. With z the logits over the temperature and s = z − max z,
 * `p` is the checkpoint and `q` the reference:
 *   max = max z   mass = Σ exp s   spread = Σ s · exp s   gap = Σ (s_p − s_q) · exp s   target = z at the next token
 * massGap = Σ (exp s_p − exp s_q) is summed term by term, so that a tiny KL survives float32.
 */
export const BLOCK_SUMS = [
  'pMax',
  'pMass',
  'pSpread',
  'pGap',
  'pTarget',
  'qMax',
  'qMass',
  'qSpread',
  'qGap',
  'qTarget',
  'massGap',
] as const;

export type BlockSum = (typeof BLOCK_SUMS)[number];

/** Both models' output heads over the same rows of the vocabulary. Logits never leave the graph. */
export function buildHeadBlock(
  checkpointRows: Tensor,
  referenceRows: Tensor,
  temperature: number,
  precision: Precision,
): BuiltModel {
  const graph = new Graph();
  const type = precision === 'float64' ? 'F64' : 'F32';
  const target = graph.input(HEAD.target, 'I32', ['T', 1]);
  const sum = (value: string): string => graph.op('ReduceSum', [value, graph.integers([1])]);
  const emit = (name: BlockSum, value: string): void => graph.output(name, value, type);
  const widen = (value: string): string => (type === 'F64' ? graph.cast(value, type) : value);

  const side = (model: 'p' | 'q', statesName: string, rows: Tensor): { shifted: string; weights: string } => {
    const states = graph.input(statesName, 'F32', ['T', rows.shape[1]]);
    const logits = graph.op('Gemm', [states, weightIn(graph, rows)], { transB: 1, alpha: { float: 1 / temperature } });
    const max = widen(graph.op('ReduceMax', [logits], { axes: [1] }));
    const shifted = graph.op('Sub', [widen(logits), max]);
    const weights = graph.op('Exp', [shifted]);
    emit(`${model}Max`, max);
    emit(`${model}Mass`, sum(weights));
    emit(`${model}Spread`, sum(graph.op('Mul', [weights, shifted])));
    emit(`${model}Target`, widen(graph.op('GatherElements', [logits, target], { axis: 1 })));
    return { shifted, weights };
  };
  const p = side('p', HEAD.checkpointStates, checkpointRows);
  const q = side('q', HEAD.referenceStates, referenceRows);
  const gap = graph.op('Sub', [p.shifted, q.shifted]);
  emit('pGap', sum(graph.op('Mul', [p.weights, gap])));
  emit('qGap', sum(graph.op('Mul', [q.weights, gap])));
  emit('massGap', sum(graph.op('Sub', [p.weights, q.weights])));
  return graph.build();
}
