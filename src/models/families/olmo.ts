import type { Settings } from '../../checkpoints/settings';
import { plainRope, readRope, readRopeByLayerType, type RopeContext } from '../rope';
import { allButEvery, slidingWindow, windows } from './layerTypes';
import { attentionBias, llamaLike, type Traits } from './llamaLike';

const DEFAULTS = { rms_norm_eps: 1e-5 };

function traits(config: Settings): Traits {
  return {
    ...attentionBias(config),
    norms: { afterMixer: 'post_attention_layernorm', afterFeedForward: 'post_feedforward_layernorm' },
    queryKeyNorm: 'all heads',
  };
}

/** OLMo 3 was trained with YaRN on its full-attention layers only. */
function olmo3Rope(config: Settings, context: RopeContext): ReturnType<typeof readRopeByLayerType> {
  const flat = config.section('rope_parameters');
  const theta = flat.number('rope_theta', config.number('rope_theta', 5e5));
  if (!flat.has('rope_type')) return readRopeByLayerType(config, { ...context, theta }, theta);
  if (flat.text('rope_type') !== 'default') {
    config.warn(
      'this config has a single rope_parameters for all layers, which different versions of transformers interpret differently. RunLens scales RoPE in the full-attention layers only, as in OLMo 3\'s training. To override this, give rope_parameters a "full_attention" and a "sliding_attention" section',
    );
  }
  return { full: readRope(config, { ...context, theta }), windowed: plainRope(config, { ...context, theta }) };
}

export const olmo2 = llamaLike(DEFAULTS, traits);

export const olmo3 = llamaLike({ ...DEFAULTS, sliding_window: 4096 }, (config) => {
  const windowOf = windows(config, slidingWindow(config), allButEvery(4));
  return {
    ...traits(config),
    windowOf,
    rotation(context) {
      const rope = olmo3Rope(config, context);
      return (layer) => (windowOf(layer) < Infinity ? rope.windowed : rope.full);
    },
  };
});
