import type { Section } from '../../checkpoints/diffusion/section';
import type { PolicyShape } from '../../results/diffusion/result';
import { ACTIVATIONS, NETWORK, type ActivationName, type NetworkGraph } from './networkGraph';

interface MlpLayout {
  /** The layer sizes, from the input to the output. */
  sizes: number[];
  activation: ActivationName;
  outActivation?: ActivationName;
  layerNorm?: boolean;
  residual?: boolean;
}

function plainMlp(graph: NetworkGraph, name: string, input: string, layout: MlpLayout): string {
  const { sizes, activation, outActivation = 'Identity', layerNorm } = layout;
  return sizes.slice(1).reduce((value, size, index) => {
    const layer = `${name}.moduleList.${index}`;
    const mixed = graph.linear(`${layer}.linear_1`, value, sizes[index], size);
    if (index === sizes.length - 2) return graph.activate(mixed, outActivation);
    return graph.activate(layerNorm ? graph.layerNorm(`${layer}.norm_1`, mixed, size, 1e-5) : mixed, activation);
  }, input);
}

/** Every hidden layer has the first one's size, and each pair after it is a pre-activation block. */
function residualMlp(graph: NetworkGraph, name: string, input: string, layout: MlpLayout): string {
  const { sizes, activation, outActivation = 'Identity', layerNorm } = layout;
  const [inputs, hidden] = sizes;
  const blocks = Math.max(0, Math.ceil((sizes.length - 3) / 2));
  let stream = graph.linear(`${name}.layers.0`, input, inputs, hidden);
  for (let block = 1; block <= blocks; block++) {
    const layer = `${name}.layers.${block}`;
    const update = [1, 2].reduce((value, half) => {
      const normalized = layerNorm ? graph.layerNorm(`${layer}.norm${half}`, value, hidden, 1e-6) : value;
      return graph.linear(`${layer}.l${half}`, graph.activate(normalized, activation), hidden, hidden);
    }, stream);
    stream = graph.op('Add', [update, stream]);
  }
  const output = graph.linear(`${name}.layers.${blocks + 1}`, stream, hidden, sizes[sizes.length - 1]);
  return graph.activate(output, outActivation);
}

export function mlp(graph: NetworkGraph, name: string, input: string, layout: MlpLayout): string {
  return (layout.residual ? residualMlp : plainMlp)(graph, name, input, layout);
}

export function stateSize({ observationSteps, features }: PolicyShape): number {
  return observationSteps * features;
}

/** The observations, through the conditioning MLP if there is one. */
export function encodedState(
  graph: NetworkGraph,
  section: Section,
  shape: PolicyShape,
  layout: Omit<MlpLayout, 'sizes'>,
): { state: string; size: number } {
  const state = graph.rows(NETWORK.state, stateSize(shape));
  if (!section.has('cond_mlp_dims')) return { state, size: stateSize(shape) };
  const sizes = [stateSize(shape), ...section.counts('cond_mlp_dims')];
  return { state: mlp(graph, 'cond_mlp', state, { ...layout, sizes }), size: sizes[sizes.length - 1] };
}

export function timeSizeIn(section: Section, key: string, usual: number): number {
  const size = section.count(key, usual);
  if (size % 2 === 0 && size >= 4) return size;
  throw section.problem(key, 'should be even, and 4 or more');
}

function layoutIn(section: Section): Omit<MlpLayout, 'sizes'> {
  return {
    activation: section.choice('activation_type', ACTIVATIONS, 'Mish'),
    layerNorm: section.flag('use_layernorm'),
    residual: section.flag('residual_style'),
  };
}

/** Builds DPPO's DiffusionMLP. */
export function diffusionMlp(graph: NetworkGraph, section: Section, shape: PolicyShape): string {
  const layout = layoutIn(section);
  const chunk = section.count('horizon_steps', shape.horizon) * shape.actions;
  if (chunk !== shape.horizon * shape.actions)
    throw section.problem('horizon_steps', `should match the model's value, which is ${shape.horizon}`);
  const timeSize = timeSizeIn(section, 'time_dim', 16);
  const time = graph.timeEmbedding('time_embedding', timeSize, 2 * timeSize);
  const { state, size } = encodedState(graph, section, shape, { activation: layout.activation });
  const input = graph.op('Concat', [graph.rows(NETWORK.actions, chunk), time, state], { axis: 1 });
  return mlp(graph, 'mlp_mean', input, {
    ...layout,
    sizes: [chunk + timeSize + size, ...section.counts('mlp_dims', [256, 256]), chunk],
    outActivation: section.choice('out_activation_type', ACTIVATIONS, 'Identity'),
  });
}

/** Builds DPPO's CriticObs. */
export function critic(graph: NetworkGraph, section: Section, shape: PolicyShape): string {
  const sizes = [stateSize(shape), ...section.counts('mlp_dims'), 1];
  return mlp(graph, 'Q1', graph.rows(NETWORK.state, sizes[0]), { ...layoutIn(section), sizes });
}
