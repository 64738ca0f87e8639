import type { Settings } from '../../checkpoints/settings';
import { readRope } from '../rope';
import { allButEvery, switchedWindow, windows } from './layerTypes';
import { attentionBias, llamaLike } from './llamaLike';

/** Despite its name, `no_rope_layers` has a 1 for each layer that does rotate. */
function rotatingLayers(config: Settings): (layer: number) => boolean {
  const [flags, interval] = [config.raw('no_rope_layers'), config.count('no_rope_layer_interval', 4)];
  if (flags === undefined) return allButEvery(interval);
  return (layer) => {
    const flag: unknown = Array.isArray(flags) ? flags[layer] : undefined;
    if (flag !== 0 && flag !== 1) throw config.invalid('no_rope_layers', 'a 0 or a 1 for each layer');
    return flag === 1;
  };
}

export const smolLm3 = llamaLike(
  { max_position_embeddings: 32_768, num_key_value_heads: 4, tie_word_embeddings: true },
  (config) => {
    const rotates = rotatingLayers(config);
    return {
      ...attentionBias(config),
      mlpBias: config.flag('mlp_bias', false),
      windowOf: windows(config, switchedWindow(config), (layer) => !rotates(layer)),
      rotation(context) {
        const rotary = readRope(config, { ...context, theta: 2e6 });
        return (layer) => (rotates(layer) ? rotary : undefined);
      },
    };
  },
  ['max_window_layers'],
);
