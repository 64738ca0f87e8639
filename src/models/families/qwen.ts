import type { Settings } from '../../checkpoints/settings';
import type { Family } from './family';
import { everyLayer, switchedWindow, windows } from './layerTypes';
import { attentionBias, llamaLike, sameRotation, type Traits } from './llamaLike';
import { ROUTER_KEYS, takeMixture } from './mixture';

const DEFAULTS = { max_position_embeddings: 32_768, sliding_window: 4096 };
const MIXTURE_KEYS = [...ROUTER_KEYS, 'intermediate_size', 'max_window_layers'];

function laterLayersSlide(config: Settings): Traits['windowOf'] {
  const firstWindowed = config.count('max_window_layers', 28, 0);
  return windows(config, switchedWindow(config), (layer) => layer >= firstWindowed);
}

function qwen2Traits(config: Settings): Traits {
  return { projectionBias: true, windowOf: laterLayersSlide(config) };
}

function qwen3Traits(config: Settings): Traits {
  return { ...attentionBias(config), queryKeyNorm: 'each head', windowOf: laterLayersSlide(config) };
}

export function sparseLayers(config: Settings, sharedSize?: number): Traits['feedForwardOf'] {
  const dense = config.raw('mlp_only_layers') ?? [];
  if (!Array.isArray(dense)) throw config.invalid('mlp_only_layers', 'a list');
  const step = config.count('decoder_sparse_step', 1);
  const shape = {
    expertSize: config.count('moe_intermediate_size'),
    renormalize: config.flag('norm_topk_prob', false),
    sharedSize,
  };
  return (basis, layer) =>
    dense.includes(layer) || (layer + 1) % step !== 0 ? undefined : takeMixture(basis, layer, shape);
}

export const qwen2 = llamaLike(DEFAULTS, qwen2Traits);
export const qwen3 = llamaLike({ ...DEFAULTS, head_dim: 128 }, qwen3Traits);

export const qwen2Vl = llamaLike({ ...DEFAULTS, rms_norm_eps: 1e-5, max_window_layers: 80 }, (config) => ({
  ...qwen2Traits(config),
  rotation: sameRotation(config, { theta: 1e6 }),
}));

function qwen3VlTraits(config: Settings): Traits {
  return { ...attentionBias(config), queryKeyNorm: 'each head', rotation: sameRotation(config, { theta: 5e5 }) };
}

export const qwen3Vl = llamaLike({ max_position_embeddings: 128_000, head_dim: 128 }, qwen3VlTraits);

export const qwen3VlMoe = llamaLike(
  { max_position_embeddings: 128_000, norm_topk_prob: true },
  (config) => {
    // transformers always renormalizes the chosen experts' shares in this family.
    config.requireNeutral('norm_topk_prob', true);
    return { ...qwen3VlTraits(config), feedForwardOf: sparseLayers(config) };
  },
  MIXTURE_KEYS,
);

/** MiMo-7B is Qwen2 with extra layers that only draft tokens for faster decoding. */
export const mimo: Family = {
  ...llamaLike(
    DEFAULTS,
    (config) => {
      config.requireNeutral('attention_bias', true);
      return qwen2Traits(config);
    },
    ['num_nextn_predict_layers'],
  ),
  buffers: /rotary_emb\.inv_freq$|\bmtp_layers\./,
  standardCode: /\bmodeling_mimo\.MiMoForCausalLM$/,
};

export const qwen2Moe = llamaLike(
  DEFAULTS,
  (config) => ({
    projectionBias: config.flag('qkv_bias', true),
    windowOf: windows(config, switchedWindow(config), () => {
      throw config.unhandled(
        'use_sliding_window',
        'transformers 4 and 5 apply the sliding window to different layers, so list the layers in layer_types',
      );
    }),
    feedForwardOf: sparseLayers(config, config.count('shared_expert_intermediate_size')),
  }),
  MIXTURE_KEYS,
);

export const qwen3Moe = llamaLike(
  DEFAULTS,
  (config) => {
    // Qwen3-Coder's config states what transformers does in any case.
    config.requireNeutral('use_qk_norm', true);
    config.requireNeutral('qkv_bias', false);
    config.requireNeutral('shared_expert_intermediate_size', 0);
    return {
      ...qwen3Traits(config),
      windowOf: windows(config, switchedWindow(config), everyLayer),
      feedForwardOf: sparseLayers(config),
    };
  },
  MIXTURE_KEYS,
);
