import type { MatrixPrecision } from '../protocol/results';
import { attend } from './attentionGraph';
import type { Decoder, Layer, Mixture, Mlp, Rotary } from './decoder';
import { deltaNet } from './deltaNetGraph';
import { Graph, type BuiltModel } from './graph';
import { gatedBy, linear, mlp, normalize } from './operations';
import { STAGE } from './stageNames';

/** The layers from `first` up to `end`. Only the last of them may be a mixture. */
export interface Stage {
  first: number;
  end: number;
  finalNorm: boolean;
}

/** The stage that starts at layer `first`. A mixture ends it, since its tokens are then sorted by expert outside the graph. */
export function stageFrom({ layers }: Decoder, first: number, mostLayers: number): Stage {
  const taken = layers.slice(first, first + mostLayers);
  const mixture = taken.findIndex(({ feedForward }) => feedForward.kind === 'mixture');
  const end = first + (mixture < 0 ? taken.length : mixture + 1);
  return { first, end, finalNorm: mixture < 0 && end === layers.length };
}

/** Each way of rotating in the stage, with the layer that its tables are named after. */
export function rotationsIn(
  { layers }: Decoder,
  { first, end }: Stage,
): Map<Rotary, { layer: number; headSize: number }> {
  const rotations = new Map<Rotary, { layer: number; headSize: number }>();
  for (let layer = end - 1; layer >= first; layer--) {
    const { mixer } = layers[layer];
    if (mixer.kind === 'attention' && mixer.rotary) rotations.set(mixer.rotary, { layer, headSize: mixer.headSize });
  }
  return rotations;
}

/** Hands out what routing needs, and returns the shared expert's output where there is one. */
function beforeRouting(graph: Graph, input: string, { router, shared }: Mixture): string | undefined {
  graph.output(STAGE.expertInput, input);
  graph.output(STAGE.routerLogits, linear(graph, input, router));
  return shared && gatedBy(graph, mlp(graph, input, shared.mlp), linear(graph, input, shared.gate));
}

function addLayer(graph: Graph, input: string, layer: Layer, index: number, tablesOf: number): string {
  const { mixer, feedForward, norms } = layer;
  const toMix = normalize(graph, input, norms.beforeMixer);
  const mixed =
    mixer.kind === 'attention' ? attend(graph, toMix, mixer, index, tablesOf) : deltaNet(graph, toMix, mixer, index);
  const hidden = graph.op('Add', [input, normalize(graph, mixed, norms.afterMixer)]);
  const toFeed = normalize(graph, layer.parallel ? input : hidden, norms.beforeFeedForward);
  const fed = feedForward.kind === 'mlp' ? mlp(graph, toFeed, feedForward) : beforeRouting(graph, toFeed, feedForward);
  return fed ? graph.op('Add', [hidden, normalize(graph, fed, norms.afterFeedForward)]) : hidden;
}

export function buildStage(decoder: Decoder, stage: Stage, precision?: MatrixPrecision): BuiltModel {
  const graph = new Graph(precision);
  const rotations = rotationsIn(decoder, stage);
  let hidden = graph.input(STAGE.hidden, 'F32', ['N', decoder.hiddenSize]);
  for (let index = stage.first; index < stage.end; index++) {
    const layer = decoder.layers[index];
    const rotary = layer.mixer.kind === 'attention' ? layer.mixer.rotary : undefined;
    hidden = addLayer(graph, hidden, layer, index, (rotary && rotations.get(rotary))?.layer ?? index);
  }
  graph.output(STAGE.result, normalize(graph, hidden, stage.finalNorm ? decoder.finalNorm : undefined));
  return graph.build();
}

/** Each expert has rows of its own, [its tokens, hidden] in and out. */
export const EXPERT = {
  input: (expert: number): string => `input.${expert}`,
  output: (expert: number): string => `output.${expert}`,
} as const;

export function buildExperts(
  experts: ReadonlyMap<number, Mlp>,
  hiddenSize: number,
  precision?: MatrixPrecision,
): BuiltModel {
  const graph = new Graph(precision);
  for (const [index, expert] of experts) {
    const input = graph.input(EXPERT.input(index), 'F32', [`N${index}`, hiddenSize]);
    graph.output(EXPERT.output(index), mlp(graph, input, expert));
  }
  return graph.build();
}
