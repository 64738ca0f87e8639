import type { Section } from '../../checkpoints/diffusion/section';
import type { PolicyShape } from '../../results/diffusion/result';
import { convolve, groupNorm, upsample, type Sequence } from './convolution';
import { encodedState, timeSizeIn } from './mlpGraph';
import { NETWORK, type ActivationName, type NetworkGraph } from './networkGraph';

const LONGEST_HORIZON = 256;

interface Blocks {
  graph: NetworkGraph;
  kernel: number;
  groups: number | null;
  epsilon: number;
  activation: ActivationName;
  predictsScale: boolean;
  /** Three layers for each block's modulation, rather than one. */
  largeEncoder: boolean;
  /** The timestep and the observations, already activated where the encoder is the small one. */
  condition: string;
  conditionSize: number;
}

function convolutionBlock(blocks: Blocks, name: string, input: Sequence, channels: number): Sequence {
  const { graph, kernel, groups, epsilon, activation } = blocks;
  const mixed = convolve(graph, `${name}.block.0`, input, channels, kernel);
  const normalized = groups === null ? mixed.value : groupNorm(graph, `${name}.block.2`, mixed, groups, epsilon);
  return { ...mixed, value: graph.activate(normalized, activation) };
}

/** FiLM: a bias for each channel, and perhaps a scale, from the condition. */
function modulate(blocks: Blocks, name: string, { value, channels }: Sequence): string {
  const { graph, activation, predictsScale, largeEncoder, condition, conditionSize } = blocks;
  const size = predictsScale ? 2 * channels : channels;
  let encoded = graph.linear(`${name}.${largeEncoder ? 0 : 1}`, condition, conditionSize, size);
  for (const layer of largeEncoder ? [2, 4] : [])
    encoded = graph.linear(`${name}.${layer}`, graph.activate(encoded, activation), size, size);
  const film = graph.reshape(encoded, [-1, 1, size]);
  if (!predictsScale) return graph.op('Add', [value, film]);
  const [scale, bias] = graph.split(film, 2, [channels, channels]);
  return graph.op('Add', [graph.op('Mul', [value, scale]), bias]);
}

function residualBlock(blocks: Blocks, name: string, input: Sequence, channels: number): Sequence {
  const { graph } = blocks;
  const first = convolutionBlock(blocks, `${name}.blocks.0`, input, channels);
  const modulated = { ...first, value: modulate(blocks, `${name}.cond_encoder`, first) };
  const second = convolutionBlock(blocks, `${name}.blocks.1`, modulated, channels);
  const shortcut = input.channels === channels ? input : convolve(graph, `${name}.residual_conv`, input, channels, 1);
  return { ...second, value: graph.op('Add', [second.value, shortcut.value]) };
}

function twoBlocks(blocks: Blocks, name: string, input: Sequence, channels: number): Sequence {
  return residualBlock(blocks, `${name}.1`, residualBlock(blocks, `${name}.0`, input, channels), channels);
}

function readBlocks(graph: NetworkGraph, section: Section, shape: PolicyShape): Blocks {
  const activation = section.choice('activation_type', ['Mish', 'ReLU'], 'Mish');
  const timeSize = timeSizeIn(section, 'diffusion_step_embed_dim', 32);
  const time = graph.timeEmbedding('time_mlp', timeSize, 4 * timeSize);
  const { state, size } = encodedState(graph, section, shape, { activation, residual: true });
  const condition = graph.op('Concat', [time, state], { axis: 1 });
  const largeEncoder = !section.flag('smaller_encoder') && !section.has('cond_mlp_dims');
  const kernel = section.count('kernel_size', 5);
  if (kernel % 2 === 0) throw section.problem('kernel_size', 'should be odd');
  return {
    graph,
    kernel,
    groups: section.has('n_groups') ? section.count('n_groups') : null,
    epsilon: section.number('groupnorm_eps', 1e-5),
    activation,
    predictsScale: section.flag('cond_predict_scale'),
    largeEncoder,
    condition: largeEncoder ? condition : graph.activate(condition, activation),
    conditionSize: timeSize + size,
  };
}

/** Builds DPPO's Unet1D. */
export function unet(graph: NetworkGraph, section: Section, shape: PolicyShape): string {
  const { horizon, actions } = shape;
  const blocks = readBlocks(graph, section, shape);
  const base = section.count('dim', 32);
  const widths = section.counts('dim_mults', [1, 2, 4, 8]).map((multiple) => base * multiple);
  if (horizon % 2 ** (widths.length - 1) !== 0 || horizon > LONGEST_HORIZON)
    throw section.problem(
      'dim_mults',
      `needs a horizon of at most ${LONGEST_HORIZON} that can be halved at each level, but the horizon is ${horizon}`,
    );
  if (widths.some((width) => width % (blocks.groups ?? 1) !== 0))
    throw section.problem('n_groups', `should divide each of ${widths.join(', ')}`);

  const chunk = graph.reshape(graph.rows(NETWORK.actions, horizon * actions), [-1, horizon, actions]);
  let stream: Sequence = { value: chunk, length: horizon, channels: actions };
  const skips = widths.map((width, level) => {
    const skip = twoBlocks(blocks, `down_modules.${level}`, stream, width);
    stream = level === widths.length - 1 ? skip : convolve(graph, `down_modules.${level}.2.conv`, skip, width, 3, 2);
    return skip;
  });
  stream = twoBlocks(blocks, 'mid_modules', stream, stream.channels);
  // The first level's skip is never used.
  for (let level = widths.length - 1; level > 0; level--) {
    const name = `up_modules.${widths.length - 1 - level}`;
    const value = graph.op('Concat', [stream.value, skips[level].value], { axis: 2 });
    const joined = { ...stream, value, channels: 2 * stream.channels };
    stream = upsample(graph, `${name}.2.conv`, twoBlocks(blocks, name, joined, widths[level - 1]));
  }
  const last = convolve(graph, 'final_conv.1', convolutionBlock(blocks, 'final_conv.0', stream, base), actions, 1);
  return graph.reshape(last.value, [-1, horizon * actions]);
}
