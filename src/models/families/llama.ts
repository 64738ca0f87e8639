import { llamaLike, windowsByLayerType } from './llamaLike';

export const llama = llamaLike((config) => ({
  defaultMaxPositions: 2048,
  projectionBias: config.flag('attention_bias', false),
  outputBias: config.flag('attention_bias', false),
  mlpBias: config.flag('mlp_bias', false),
  queryKeyNorm: false,
  windowOf: windowsByLayerType(config, Infinity),
}));
