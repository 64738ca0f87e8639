import { everyLayer, windows } from './layerTypes';
import { attentionBias, llamaLike } from './llamaLike';

export const llama = llamaLike({}, (config) => ({
  ...attentionBias(config),
  mlpBias: config.flag('mlp_bias', false),
  windowOf: windows(config, Infinity, everyLayer),
}));
