import type { Settings } from '../../checkpoints/settings';
import { llamaLike, windowsByLayerType } from './llamaLike';

function readWindows(config: Settings): (layer: number) => number {
  const enabled = config.flag('use_sliding_window', false) && !config.isNull('sliding_window');
  config.raw('sliding_window');
  const window = enabled ? config.count('sliding_window', 4096) : Infinity;
  const firstWindowed = config.count('max_window_layers', 28, 0);
  return windowsByLayerType(config, window) ?? ((layer) => (layer >= firstWindowed ? window : Infinity));
}

export const qwen2 = llamaLike((config) => ({
  defaultMaxPositions: 32_768,
  projectionBias: true,
  outputBias: false,
  mlpBias: false,
  queryKeyNorm: false,
  windowOf: readWindows(config),
}));

export const qwen3 = llamaLike((config) => ({
  defaultMaxPositions: 32_768,
  defaultHeadSize: 128,
  projectionBias: config.flag('attention_bias', false),
  outputBias: config.flag('attention_bias', false),
  mlpBias: false,
  queryKeyNorm: true,
  windowOf: readWindows(config),
}));
