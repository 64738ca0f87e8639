// DDIM's eta: one number or one for each action dimension, either the same everywhere or a function of the state.
import type { Section } from '../../checkpoints/diffusion/section';
import type { PolicyShape } from '../../results/diffusion/result';
import { mlp, stateSize } from './mlpGraph';
import { ACTIVATIONS, NETWORK, type NetworkGraph } from './networkGraph';

const KINDS = new Map([
  ['EtaFixed', { ofState: false, ofAction: false, base: 0.5, least: 0.1, most: 1 }],
  ['EtaAction', { ofState: false, ofAction: true, base: 0.5, least: 0.1, most: 1 }],
  ['EtaState', { ofState: true, ofAction: false, base: 0.5, least: 0.1, most: 1 }],
  ['EtaStateAction', { ofState: true, ofAction: true, base: 1, least: 1e-3, most: 2 }],
]);

/** Returns [rows, actions]. Its parameters come from the checkpoint, whether or not they were trained. */
export function eta(graph: NetworkGraph, section: Section, shape: PolicyShape): string {
  const kind = KINDS.get(section.className ?? '');
  if (!kind)
    throw section.problem('_target_', `should be one of ${[...KINDS.keys()].join(', ')}, because DDIM is enabled`);
  const [least, most] = [section.number('min_eta', kind.least), section.number('max_eta', kind.most)];
  const base = section.number('base_eta', kind.base);
  const size = kind.ofAction ? shape.actions : 1;
  const state = graph.rows(NETWORK.state, stateSize(shape));
  const rows = graph.op('Shape', [state], { end: 1 });
  const forAll = (value: string): string =>
    graph.op('Expand', [value, graph.op('Concat', [rows, graph.integers([shape.actions])], { axis: 0 })]);
  if (!kind.ofState) {
    // The logit is infinite where eta starts at one of its bounds, as it does in DPPO's own configs.
    const values = graph.mapped('eta_logit', [size], (logit) => 0.5 * (Math.tanh(logit) + 1) * (most - least) + least);
    return forAll(values);
  }
  graph.note(base, least, most);
  const residual = mlp(graph, 'mlp_res', state, {
    sizes: [stateSize(shape), ...section.counts('mlp_dims'), size],
    activation: section.choice('activation_type', ACTIVATIONS, 'ReLU'),
    outActivation: section.choice('out_activation_type', ACTIVATIONS, 'Identity'),
  });
  const unclipped = graph.op('Add', [graph.op('Tanh', [residual]), graph.scalar(base)]);
  return forAll(graph.op('Clip', [unclipped, graph.scalar(least), graph.scalar(most)]));
}
