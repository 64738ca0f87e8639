import type { Precision } from '../protocol/results';
import type { Head } from './decoder';
import { Graph, type BuiltModel } from './graph';
import { weightIn } from './graphWeights';
import { softCap } from './operations';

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

function logitsOf(graph: Graph, statesName: string, head: Head | undefined): string {
  const states = graph.input(statesName, 'F32', ['T', head?.weight.shape[1] ?? 'block']);
  if (!head) return states;
  const weight = weightIn(graph, head.weight);
  const centred = head.centre ? graph.op('Sub', [weight, weightIn(graph, head.centre)]) : weight;
  return softCap(graph, graph.op('Gemm', [states, centred], { transB: 1 }), head.cap);
}

export const LOGITS = { states: 'states', logits: 'logits' } as const;

/** For sampling, which needs the logits themselves. */
export function buildLogits(head: Head): BuiltModel {
  const graph = new Graph();
  graph.output(LOGITS.logits, logitsOf(graph, LOGITS.states, head));
  return graph.build();
}

/** Both models' output heads over the same rows of the vocabulary. A side without a head is given its logits. */
export function buildHeadBlock(
  checkpointRows: Head | undefined,
  referenceRows: Head | undefined,
  temperature: number,
  precision: Precision,
): BuiltModel {
  const graph = new Graph();
  const type = precision === 'float64' ? 'F64' : 'F32';
  const target = graph.input(HEAD.target, 'I32', ['T', 1]);
  const sum = (value: string): string => graph.op('ReduceSum', [value, graph.integers([1])]);
  const emit = (name: BlockSum, value: string): void => graph.output(name, value, type);
  const widen = (value: string): string => (type === 'F64' ? graph.cast(value, type) : value);

  const side = (model: 'p' | 'q', statesName: string, rows: Head | undefined): { shifted: string; weights: string } => {
    const raw = logitsOf(graph, statesName, rows);
    const logits = temperature === 1 ? raw : graph.op('Div', [raw, graph.scalar(temperature)]);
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
