import type { Precision } from '../protocol/results';
import { TOP_TOKENS } from '../protocol/tokens';
import type { Head } from './decoder';
import { Graph, type BuiltModel } from './graph';
import { weightIn } from './graphWeights';
import { softCap } from './operations';

/** A model's place in a block: the reference, or a checkpoint by its index. */
export type Seat = 'reference' | number;

/** Undefined for a model that is given its logits. */
export interface Heads {
  checkpoints: (Head | undefined)[];
  reference: Head | undefined;
}

export const HEAD = {
  /** [T, hidden] */
  states: (seat: Seat): string => `states.${seat}`,
  /** [T, 1]: the next token's index within the block. */
  target: 'target',
  sum: (name: BlockSum, seat: Seat): string => `${name}.${seat}`,
  /** [T, at most TOP_TOKENS]: the block's largest logits, and their indices within it. */
  topLogits: (seat: Seat): string => `topLogits.${seat}`,
  topPlaces: (seat: Seat): string => `topPlaces.${seat}`,
  /** [T, 1]: log Σ exp z over the whole vocabulary, and this block's share of the divergence. */
  logMass: (seat: Seat): string => `logMass.${seat}`,
  jensenShannon: 'jensenShannon',
} as const;

/**
 * One number a token for one block of the vocabulary. With z the logits over the temperature and s = z − max z,
 * `p` is the checkpoint and `q` the reference:
 *   max = max z   mass = Σ exp s   spread = Σ s · exp s   gap = Σ (s_p − s_q) · exp s   target = z at the next token
 * massGap = Σ (exp s_p − exp s_q) is summed term by term in float32, so that a tiny KL survives.
 */
export type BlockSum = (typeof OF_REFERENCE | typeof OF_CHECKPOINT)[number];

const OF_REFERENCE = ['qMax', 'qMass', 'qSpread', 'qTarget'] as const;
const OF_CHECKPOINT = ['pMax', 'pMass', 'pSpread', 'pTarget', 'pGap', 'qGap', 'massGap'] as const;

/** One checkpoint's sums and the reference's, from a block's outputs. */
export function sumsFor<Values>(checkpoint: number, outputs: Record<string, Values>): Record<BlockSum, Values> {
  return Object.fromEntries([
    ...OF_REFERENCE.map((name) => [name, outputs[HEAD.sum(name, 'reference')]]),
    ...OF_CHECKPOINT.map((name) => [name, outputs[HEAD.sum(name, checkpoint)]]),
  ]) as Record<BlockSum, Values>;
}

function logitsOf(graph: Graph, statesName: string, head: Head | undefined): string {
  const states = graph.input(statesName, 'F32', ['T', head?.weight.shape[1] ?? 'block']);
  if (!head) return states;
  const weight = weightIn(graph, head.weight);
  const centred = head.centre ? graph.op('Sub', [weight, weightIn(graph, head.centre)]) : weight;
  return softCap(graph, graph.op('Gemm', [states, centred], { transB: 1 }), head.cap);
}

function temperedLogits(graph: Graph, heads: Heads, seat: Seat, temperature: number): string {
  const raw = logitsOf(graph, HEAD.states(seat), seat === 'reference' ? heads.reference : heads.checkpoints[seat]);
  return temperature === 1 ? raw : graph.op('Div', [raw, graph.scalar(temperature)]);
}

export const LOGITS = { states: 'states', logits: 'logits' } as const;

/** For sampling, which needs the logits themselves. */
export function buildLogits(head: Head): BuiltModel {
  const graph = new Graph();
  graph.output(LOGITS.logits, logitsOf(graph, LOGITS.states, head));
  return graph.build();
}

/** The models' output heads over the same rows of the vocabulary, with each checkpoint's set against the reference's. */
export function buildHeadBlock(heads: Heads, size: number, temperature: number, precision: Precision): BuiltModel {
  const graph = new Graph();
  const type = precision === 'float64' ? 'F64' : 'F32';
  const target = graph.input(HEAD.target, 'I32', ['T', 1]);
  const sum = (value: string): string => graph.op('ReduceSum', [value, graph.integers([1])]);
  const emit = (name: BlockSum, seat: Seat, value: string): void => graph.output(HEAD.sum(name, seat), value, type);
  const widen = (value: string): string => (type === 'F64' ? graph.cast(value, type) : value);

  const side = (seat: Seat): { shifted: string; weights: string; mass: string } => {
    const model = seat === 'reference' ? 'q' : 'p';
    const logits = temperedLogits(graph, heads, seat, temperature);
    const [best, places] = graph.node('TopK', [logits, graph.integers([Math.min(TOP_TOKENS, size)])], { axis: 1 }, 2);
    graph.output(HEAD.topLogits(seat), best);
    graph.output(HEAD.topPlaces(seat), places, 'I64');
    const max = widen(graph.op('ReduceMax', [logits], { axes: [1] }));
    const shifted = graph.op('Sub', [widen(logits), max]);
    const weights = graph.op('Exp', [shifted]);
    emit(`${model}Max`, seat, max);
    const mass = sum(weights);
    emit(`${model}Mass`, seat, mass);
    emit(`${model}Spread`, seat, sum(graph.op('Mul', [weights, shifted])));
    emit(`${model}Target`, seat, widen(graph.op('GatherElements', [logits, target], { axis: 1 })));
    return { shifted, weights, mass };
  };
  const q = side('reference');
  for (const index of heads.checkpoints.keys()) {
    const p = side(index);
    const gap = graph.op('Sub', [p.shifted, q.shifted]);
    emit('pGap', index, sum(graph.op('Mul', [p.weights, gap])));
    emit('qGap', index, sum(graph.op('Mul', [q.weights, gap])));
    const massGap = type === 'F64' ? graph.op('Sub', [p.mass, q.mass]) : sum(graph.op('Sub', [p.weights, q.weights]));
    emit('massGap', index, massGap);
  }
  return graph.build();
}

/** ½ Σ p log(p/m) + ½ Σ q log(q/m) with m = (p + q) / 2, over one block, in float64, for one checkpoint. */
export function buildJensenShannonBlock(heads: Heads, temperature: number): BuiltModel {
  const graph = new Graph();
  const double = (value: number): string => graph.constant('F64', [], Float64Array.of(value));
  const logs = ([0, 'reference'] as const).map((seat) =>
    graph.op('Sub', [
      graph.cast(temperedLogits(graph, heads, seat, temperature), 'F64'),
      graph.input(HEAD.logMass(seat), 'F64', ['T', 1]),
    ]),
  );
  const shares = logs.map((log) => graph.op('Exp', [log]));
  // The tiny term keeps the logarithm finite where both underflow.
  const logMixture = graph.op('Log', [
    graph.op('Add', [graph.op('Mul', [graph.op('Add', shares), double(0.5)]), double(1e-300)]),
  ]);
  const terms = logs.map((log, side) => graph.op('Mul', [shares[side], graph.op('Sub', [log, logMixture])]));
  graph.output(
    HEAD.jensenShannon,
    graph.op('Mul', [graph.op('ReduceSum', [graph.op('Add', terms), graph.integers([1])]), double(0.5)]),
    'F64',
  );
  return graph.build();
}
