import type { JsonObject } from '../../base/json';
import { range } from '../../base/lists';
import type { Settings } from '../../checkpoints/settings';
import type { Linear, Mixture, Mlp, Norm, Rotary } from '../blocks';
import type { Decoder, Layer } from '../decoder';
import type { Attention } from '../mixers/attention';
import { readRopeByLayerType } from '../rope';
import type { Weights } from '../weights';
import { readActivation, takeLinear, takeNorm, type Family } from './family';
import { DEFAULTS as GEMMA_DEFAULTS, gemmaTraits } from './gemma';
import { allButEvery, slidingWindow, windows } from './layerTypes';
import { llamaLike, takeMlp, type Basis, type Traits } from './llamaLike';
import { takeExperts } from './mixture';

const DEFAULTS = {
  ...GEMMA_DEFAULTS,
  query_pre_attn_scalar: 1,
  vocab_size: 262_144,
  num_hidden_layers: 30,
  max_position_embeddings: 131_072,
  sliding_window: 512,
  hidden_size_per_layer_input: 256,
  rope_parameters: {
    sliding_attention: { rope_theta: 1e4 },
    full_attention: { rope_type: 'proportional', partial_rotary_factor: 0.25, rope_theta: 1e6 },
  },
};

const IDLE_KEYS = ['num_experts', 'top_k_experts', '(moe|expert)_intermediate_size', 'vocab_size_per_layer_input'];

/** The layers from this one on have no keys and values of their own. */
function firstReusingLayer(config: Settings): number {
  return config.count('num_hidden_layers') - config.count('num_kv_shared_layers', 0, 0);
}

/** The released configs give these sizes for all full-attention layers, and newer transformers lists them by layer. */
function sizesOf(config: Settings, layer: number, isFull: boolean): { headSize: number; keyValueHeads: number } {
  const usual = { headSize: config.count('head_dim'), keyValueHeads: config.count('num_key_value_heads') };
  const full = {
    headSize: config.count('global_head_dim', 512),
    keyValueHeads: config.count('num_global_key_value_heads', usual.keyValueHeads),
  };
  if (!config.has('per_layer_config')) {
    if (!isFull) return usual;
    return config.flag('attention_k_eq_v', false) ? full : { ...usual, headSize: full.headSize };
  }
  const byLayer = config.section('per_layer_config');
  const own = byLayer.section(byLayer.unaskedKeys().find((key) => Number(key) === layer) ?? String(layer));
  const sizes = {
    headSize: own.count('head_dim', usual.headSize),
    keyValueHeads: own.count('num_key_value_heads', usual.keyValueHeads),
  };
  for (const key of own.unaskedKeys()) own.requireNeutral(key);
  return sizes;
}

function attentionReader(basis: Basis, maxPositions: number): (layer: number) => Attention {
  const { config, weights, hiddenSize, epsilon } = basis;
  const queryHeads = config.count('num_attention_heads');
  const [biased, keysAreValues] = ['attention_bias', 'attention_k_eq_v'].map((key) => config.flag(key, false));
  const [layers, firstReusing] = [config.count('num_hidden_layers'), firstReusingLayer(config)];
  const listedWindow = windows(config, slidingWindow(config), allButEvery(6));
  // transformers gives the last layer full attention, whatever the config says.
  const windowOf = (layer: number): number => (layer === layers - 1 ? Infinity : listedWindow(layer));
  /** A layer that reuses keys and values takes those of the last layer of its type that has any. */
  const sourceOf = (layer: number): number | undefined =>
    range(0, firstReusing).findLast((earlier) => windowOf(earlier) === windowOf(layer));
  const rotaries = new Map<string, Rotary>();
  const rotaryOf = (headSize: number, type: 'full' | 'windowed'): Rotary => {
    const key = `${type} ${headSize}`;
    const rotary = rotaries.get(key) ?? readRopeByLayerType(config, { headSize, maxPositions, theta: 1e6 }, 1e4)[type];
    rotaries.set(key, rotary);
    return rotary;
  };

  return (layer) => {
    const name = `layers.${layer}.self_attn`;
    const [window, reuses] = [windowOf(layer), layer >= firstReusing];
    const isFull = window === Infinity;
    const type = isFull ? 'full' : 'windowed';
    const { headSize, keyValueHeads } = sizesOf(config, layer, isFull);
    if (queryHeads % keyValueHeads !== 0)
      throw config.invalid('num_key_value_heads', 'a divisor of num_attention_heads');
    const projection = (part: string, heads = keyValueHeads): Linear =>
      takeLinear(weights, `${name}.${part}_proj`, heads * headSize, hiddenSize, biased);
    const norm = (part: string): Norm => takeNorm(weights, `${name}.${part}_norm`, 'rms', headSize, epsilon);
    const query = projection('q', queryHeads);
    const common = {
      kind: 'attention',
      queryHeads,
      keyValueHeads,
      headSize,
      window,
      rotary: rotaryOf(headSize, type),
      scale: 1,
      queryNorm: norm('q'),
      output: takeLinear(weights, `${name}.o_proj`, hiddenSize, queryHeads * headSize, biased),
    } as const;
    if (reuses) {
      const source = sourceOf(layer);
      const theirs = source === undefined ? undefined : sizesOf(config, source, isFull);
      if (theirs?.headSize !== headSize || theirs.keyValueHeads !== keyValueHeads)
        throw config.invalid(
          'num_kv_shared_layers',
          'small enough that at least one layer of each type computes its own keys and values',
        );
      // The released files hold these weights, which nothing reads.
      for (const part of ['k_proj', 'v_proj', 'k_norm']) weights.leaveUnread(`${name}.${part}`);
      return { ...common, projections: [query], reusesKv: type };
    }
    return {
      ...common,
      projections: keysAreValues && isFull ? [query, projection('k')] : [query, projection('k'), projection('v')],
      keyNorm: norm('k'),
      valueNormEpsilon: epsilon,
      sharesKv: firstReusing < layers && sourceOf(layer) === layer ? type : undefined,
    };
  };
}

function takeMixture(basis: Basis, name: string, mlp: Mlp): Mixture {
  const { config, weights, hiddenSize, epsilon } = basis;
  const [count, expertsPerToken] = [config.count('num_experts'), config.count('top_k_experts')];
  if (expertsPerToken > count) throw config.invalid('top_k_experts', 'at most num_experts');
  const size = config.count(config.has('moe_intermediate_size') ? 'moe_intermediate_size' : 'expert_intermediate_size');
  const norm = (part: string): Norm => takeNorm(weights, `${name}.${part}`, 'rms', hiddenSize, epsilon);
  return {
    kind: 'mixture',
    router: takeLinear(weights, `${name}.router.proj`, count, hiddenSize),
    experts: takeExperts(basis, `${name}.experts`, count, size),
    expertsPerToken,
    renormalize: true,
    expertScales: weights.take(`${name}.router.per_expert_scale`, [count]),
    denseBranch: {
      mlp,
      afterMlp: norm('post_feedforward_layernorm_1'),
      beforeRouter: { kind: 'rms', weight: weights.take(`${name}.router.scale`, [hiddenSize]), epsilon },
      beforeExperts: norm('pre_feedforward_layernorm_2'),
      afterExperts: norm('post_feedforward_layernorm_2'),
    },
  };
}

function traits(config: Settings): Traits {
  // Only an image's tokens look ahead under "vision".
  config.requireNeutral('use_bidirectional_attention', 'vision');
  const [isMixture, doubled] = ['enable_moe_block', 'use_double_wide_mlp'].map((key) => config.flag(key, false));
  if (isMixture)
    for (const key of ['num_kv_shared_layers', 'hidden_size_per_layer_input']) config.requireNeutral(key, 0);
  return {
    ...gemmaTraits(config),
    normKind: 'rms',
    ownAttention: attentionReader,
    feedForwardOf(basis, layer) {
      const size = config.count('intermediate_size') * (doubled && layer >= firstReusingLayer(config) ? 2 : 1);
      const mlp = takeMlp(basis, `layers.${layer}.mlp`, size);
      return isMixture ? takeMixture(basis, `layers.${layer}`, mlp) : mlp;
    },
  };
}

function withPerLayerEmbeddings(config: Settings, weights: Weights, decoder: Decoder): Decoder {
  const size = config.count('hidden_size_per_layer_input', 0, 0);
  if (size === 0) return decoder;
  const { hiddenSize, vocabSize, layers, finalNorm } = decoder;
  if (config.count('vocab_size_per_layer_input', vocabSize) !== vocabSize)
    throw config.unhandled('vocab_size_per_layer_input');
  const norm = (name: string, width: number): Norm => takeNorm(weights, name, 'rms', width, finalNorm.epsilon);
  const withInput = (layer: Layer, index: number): Layer => ({
    ...layer,
    perLayerInput: {
      index,
      activation: readActivation(config, 'hidden_activation'),
      gate: takeLinear(weights, `layers.${index}.per_layer_input_gate`, size, hiddenSize),
      output: takeLinear(weights, `layers.${index}.per_layer_projection`, hiddenSize, size),
      norm: norm(`layers.${index}.post_per_layer_input_norm`, hiddenSize),
    },
  });
  return {
    ...decoder,
    layers: layers.map(withInput),
    perLayerEmbedding: {
      size,
      table: weights.take('embed_tokens_per_layer.weight', [vocabSize, layers.length * size]),
      projection: weights.take('per_layer_model_projection.weight', [layers.length * size, hiddenSize]),
      norm: norm('per_layer_projection_norm', size),
    },
  };
}

function sharedKvWidths(layers: Layer[]): Record<string, number> {
  const widths: Record<string, number> = {};
  for (const { mixer } of layers) {
    if (mixer?.kind === 'attention' && mixer.sharesKv !== undefined)
      widths[mixer.sharesKv] = 2 * mixer.keyValueHeads * mixer.headSize;
  }
  return widths;
}

function gemma4Like(defaults: JsonObject): Family {
  const family = llamaLike({ ...DEFAULTS, ...defaults }, traits, IDLE_KEYS);
  return {
    ...family,
    describe(config, weights) {
      const decoder = family.describe(config, weights);
      const layers = decoder.layers.map((layer, index) => ({
        ...layer,
        outputScale: weights.take(`layers.${index}.layer_scalar`, [1]),
      }));
      return withPerLayerEmbeddings(config, weights, { ...decoder, layers, sharedKvWidths: sharedKvWidths(layers) });
    },
  };
}

export const gemma4 = gemma4Like({});
export const gemma4Unified = gemma4Like({
  max_position_embeddings: 262_144,
  sliding_window: 1024,
  hidden_size_per_layer_input: 0,
});
