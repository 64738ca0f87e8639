import { attentionBias, llamaLike } from './llamaLike';

export const olmo2 = llamaLike({ rms_norm_eps: 1e-5 }, (config) => ({
  ...attentionBias(config),
  norms: { afterMixer: 'post_attention_layernorm', afterFeedForward: 'post_feedforward_layernorm' },
  queryKeyNorm: 'all heads',
}));
