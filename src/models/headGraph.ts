import type { Precision } from '../protocol/results';
import { TOP_TOKENS } from '../protocol/tokens';
import type { Head } from './decoder';
import { Graph, type BuiltModel } from './graph';
import { weightIn } from './graphWeights';
import { softCap } from './operations';

type Side = 'p' | 'q';
type Heads = Record<Side, Head | undefined>;

/** states [T, hidden] for each model; target [T, 1] is the next token's index within the block. */
export const HEAD = {
  checkpointStates: 'checkpoint',
  referenceStates: 'reference',
  target: 'target',
  /** [T, at most TOP_TOKENS]: the block's largest logits, and their indices within it. */
  topLogits: (side: Side): string => `${side}TopLogits`,
  topPlaces: (side: Side): string => `${side}TopPlaces`,
  /** [T, 1]: log Σ exp z over the whole vocabulary, and this block's share of the divergence. */
  logMass: (side: Side): string => `${side}LogMass`,
  jensenShannon: 'jensenShannon',
} as const;

/**
 * One number a token for one block of the vocabulary. With z the logits over the temperature and s = z − max z,
 * `p` is the checkpoint and `q` the reference:
 *   max = max z   mass = Σ exp s   spread = Σ s · exp s   gap = Σ (s_p − s_q) · exp s   target = z at the next token
 * massGap = Σ (exp s_p − exp s_q) is summed term by term in float32, so that a tiny KL survives.
 */
export type BlockSum = `${Side}${'Max' | 'Mass' | 'Spread' | 'Gap' | 'Target'}` | 'massGap';

function logitsOf(graph: Graph, statesName: string, head: Head | undefined): string {
  const states = graph.input(statesName, 'F32', ['T', head?.weight.shape[1] ?? 'block']);
  if (!head) return states;
  const weight = weightIn(graph, head.weight);
  const centred = head.centre ? graph.op('Sub', [weight, weightIn(graph, head.centre)]) : weight;
  return softCap(graph, graph.op('Gemm', [states, centred], { transB: 1 }), head.cap);
}

function temperedLogits(graph: Graph, heads: Heads, side: Side, temperature: number): string {
  const raw = logitsOf(graph, side === 'p' ? HEAD.checkpointStates : HEAD.referenceStates, heads[side]);
  return temperature === 1 ? raw : graph.op('Div', [raw, graph.scalar(temperature)]);
}

export const LOGITS = { states: 'states', logits: 'logits' } as const;

/** For sampling, which needs the logits themselves. */
export function buildLogits(head: Head): BuiltModel {
  const graph = new Graph();
  graph.output(LOGITS.logits, logitsOf(graph, LOGITS.states, head));
  return graph.build();
}

/** Both models' output heads over the same rows of the vocabulary. A side without a head is given its logits. */
export function buildHeadBlock(heads: Heads, size: number, temperature: number, precision: Precision): BuiltModel {
  const graph = new Graph();
  const type = precision === 'float64' ? 'F64' : 'F32';
  const target = graph.input(HEAD.target, 'I32', ['T', 1]);
  const sum = (value: string): string => graph.op('ReduceSum', [value, graph.integers([1])]);
  const emit = (name: BlockSum, value: string): void => graph.output(name, value, type);
  const widen = (value: string): string => (type === 'F64' ? graph.cast(value, type) : value);

  const side = (model: Side): { shifted: string; weights: string; mass: string } => {
    const logits = temperedLogits(graph, heads, model, temperature);
    const [best, places] = graph.node('TopK', [logits, graph.integers([Math.min(TOP_TOKENS, size)])], { axis: 1 }, 2);
    graph.output(HEAD.topLogits(model), best);
    graph.output(HEAD.topPlaces(model), places, 'I64');
    const max = widen(graph.op('ReduceMax', [logits], { axes: [1] }));
    const shifted = graph.op('Sub', [widen(logits), max]);
    const weights = graph.op('Exp', [shifted]);
    emit(`${model}Max`, max);
    const mass = sum(weights);
    emit(`${model}Mass`, mass);
    emit(`${model}Spread`, sum(graph.op('Mul', [weights, shifted])));
    emit(`${model}Target`, widen(graph.op('GatherElements', [logits, target], { axis: 1 })));
    return { shifted, weights, mass };
  };
  const p = side('p');
  const q = side('q');
  const gap = graph.op('Sub', [p.shifted, q.shifted]);
  emit('pGap', sum(graph.op('Mul', [p.weights, gap])));
  emit('qGap', sum(graph.op('Mul', [q.weights, gap])));
  emit('massGap', type === 'F64' ? graph.op('Sub', [p.mass, q.mass]) : sum(graph.op('Sub', [p.weights, q.weights])));
  return graph.build();
}

/** ½ Σ p log(p/m) + ½ Σ q log(q/m) with m = (p + q) / 2, over one block, in float64. */
export function buildJensenShannonBlock(heads: Heads, temperature: number): BuiltModel {
  const graph = new Graph();
  const double = (value: number): string => graph.constant('F64', [], Float64Array.of(value));
  const logs = (['p', 'q'] as const).map((side) =>
    graph.op('Sub', [
      graph.cast(temperedLogits(graph, heads, side, temperature), 'F64'),
      graph.input(HEAD.logMass(side), 'F64', ['T', 1]),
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
