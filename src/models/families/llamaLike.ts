import type { Settings } from '../../checkpoints/settings';
import type { Decoder, Layer, Linear, Norm } from '../decoder';
import { readRope } from '../rope';
import type { Weights } from '../weights';
import { eachLayer, readActivation, type Family } from './family';

/** Where a family departs from the Llama recipe. */
export interface Traits {
  defaultMaxPositions: number;
  defaultHeadSize?: number;
  projectionBias: boolean;
  outputBias: boolean;
  mlpBias: boolean;
  queryKeyNorm: boolean;
  windowOf?: (layer: number) => number;
}

function describe(config: Settings, weights: Weights, traits: Traits): Decoder {
  const hiddenSize = config.count('hidden_size');
  const mlpSize = config.count('intermediate_size');
  const vocabSize = config.count('vocab_size');
  const queryHeads = config.count('num_attention_heads');
  const keyValueHeads = config.count('num_key_value_heads', queryHeads);
  const headSize = config.count('head_dim', traits.defaultHeadSize ?? Math.floor(hiddenSize / queryHeads));
  const epsilon = config.number('rms_norm_eps', 1e-6);
  const maxPositions = config.count('max_position_embeddings', traits.defaultMaxPositions);
  if (queryHeads % keyValueHeads !== 0) throw config.invalid('num_key_value_heads', 'a divisor of num_attention_heads');
  if (headSize % 2 !== 0) throw config.invalid('head_dim', 'even');

  const norm = (name: string, size: number): Norm => ({
    kind: 'rms',
    weight: weights.take(`${name}.weight`, [size]),
    epsilon,
  });
  const linear = (name: string, outputs: number, inputs: number, biased: boolean): Linear => ({
    weight: weights.take(`${name}.weight`, [outputs, inputs]),
    bias: biased ? weights.take(`${name}.bias`, [outputs]) : undefined,
  });
  const layer = (index: number): Layer => {
    const [self, attention, mlp] = ['', '.self_attn', '.mlp'].map((part) => `layers.${index}${part}`);
    const projection = (name: string, heads: number): Linear =>
      linear(`${attention}.${name}_proj`, heads * headSize, hiddenSize, traits.projectionBias);
    return {
      attentionNorm: norm(`${self}.input_layernorm`, hiddenSize),
      projections: [projection('q', queryHeads), projection('k', keyValueHeads), projection('v', keyValueHeads)],
      queryNorm: traits.queryKeyNorm ? norm(`${attention}.q_norm`, headSize) : undefined,
      keyNorm: traits.queryKeyNorm ? norm(`${attention}.k_norm`, headSize) : undefined,
      attentionScale: headSize ** -0.5,
      window: traits.windowOf?.(index) ?? Infinity,
      attentionOutput: linear(`${attention}.o_proj`, hiddenSize, queryHeads * headSize, traits.outputBias),
      mlpNorm: norm(`${self}.post_attention_layernorm`, hiddenSize),
      gate: linear(`${mlp}.gate_proj`, mlpSize, hiddenSize, traits.mlpBias),
      up: linear(`${mlp}.up_proj`, mlpSize, hiddenSize, traits.mlpBias),
      down: linear(`${mlp}.down_proj`, hiddenSize, mlpSize, traits.mlpBias),
    };
  };
  return {
    hiddenSize,
    vocabSize,
    queryHeads,
    keyValueHeads,
    headSize,
    maxPositions,
    activation: readActivation(config, 'hidden_act', 'silu'),
    ...weights.embeddingAndHead(
      'embed_tokens.weight',
      [vocabSize, hiddenSize],
      config.flag('tie_word_embeddings', false),
    ),
    layers: eachLayer(config.count('num_hidden_layers'), layer),
    finalNorm: norm('norm', hiddenSize),
    positions: readRope(config, headSize, maxPositions),
  };
}

export function llamaLike(readTraits: (config: Settings) => Traits): Family {
  return {
    bodyPrefix: 'model.',
    buffers: /rotary_emb\.inv_freq$/,
    harmlessKeys: /^(pretraining_tp|is_llama_config)$/,
    describe: (config, weights) => describe(config, weights, readTraits(config)),
  };
}

/** Undefined if the config has no layer_types. `window` is Infinity where sliding attention is off. */
export function windowsByLayerType(config: Settings, window: number): Traits['windowOf'] {
  const types = config.raw('layer_types');
  if (types === undefined) return undefined;
  return (layer) => {
    const type: unknown = Array.isArray(types) ? types[layer] : undefined;
    if (type === 'full_attention') return Infinity;
    if (type === 'sliding_attention' && window < Infinity) return window;
    throw config.unhandled('layer_types');
  };
}
