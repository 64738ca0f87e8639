import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inputError, type InputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { Settings } from '../settings';
import type { ConfigAndTensors } from '../tensors/tensor';
import { dequantize4Bit } from './bitsandbytes';
import { compressedScheme, dequantizeFp8, fineGrainedScheme } from './fp8';
import { dequantizeMxfp4 } from './mxfp4';

const FP8_SCHEMES = new Map([
  ['fp8', fineGrainedScheme],
  ['compressed-tensors', compressedScheme],
]);

const SCORE_THE_ORIGINAL = 'Score the model that it was quantized from';
const WITH_GPTQMODEL = `${SCORE_THE_ORIGINAL}, or convert it in Python: gptqmodel.utils.model_dequant.dequantize_model(FOLDER, OUT)`;
const loadAndSave = (options: string, then = ''): string =>
  `${SCORE_THE_ORIGINAL}, or convert it in Python: AutoModelForCausalLM.from_pretrained(FOLDER${options})${then}.save_pretrained(OUT)`;

/** Maps each unsupported quant_method to its usual name and the advice for the user. */
const OTHER_METHODS = new Map([
  ['gptq', ['GPTQ', WITH_GPTQMODEL]],
  ['awq', ['AWQ', WITH_GPTQMODEL]],
  ['bitsandbytes', ['bitsandbytes 8-bit', loadAndSave('', '.dequantize()')]],
  ['mlx', ['MLX', `${SCORE_THE_ORIGINAL}, or run "mlx_lm.convert --hf-path FOLDER --mlx-path OUT --dequantize"`]],
  [
    'compressed-tensors',
    [
      'a compressed-tensors scheme other than FP8',
      loadAndSave(', quantization_config=CompressedTensorsConfig(dequantize=True)'),
    ],
  ],
]);

/** Older tools keep their settings beside config.json. */
const SIDECARS = [
  ['quantize_config.json', 'gptq'],
  ['quant_config.json', 'awq'],
  ['hf_quant_config.json', 'ModelOpt'],
];

function unread(file: string, method: string): InputError {
  const [name, nextStep] = OTHER_METHODS.get(method) ?? [method, SCORE_THE_ORIGINAL];
  return inputError(file, `this model is quantized with ${name}, which RunLens does not support`, nextStep);
}

function withoutQuantization(config: JsonObject): JsonObject {
  const rest = { ...config };
  delete rest.quantization_config;
  return isObject(rest.text_config) ? { ...rest, text_config: withoutQuantization(rest.text_config) } : rest;
}

/** The model with float weights, which are decoded as they are read. Refuses other methods by name. */
export function dequantized(model: ConfigAndTensors, configFile: string): ConfigAndTensors {
  const { config, tensors } = model;
  const all = new Settings(configFile, config);
  // MLX names its settings "quantization", and gives no method.
  if (isObject(config.quantization)) throw unread(configFile, 'mlx');
  const holder = [all, all.section('text_config')].find((part) => part.has('quantization_config'));
  const folder = dirname(configFile);
  const sidecar = holder ? undefined : SIDECARS.find(([name]) => existsSync(join(folder, name)));
  if (sidecar && [...tensors.keys()].some((name) => /\.(qweight|weight_scale)$/.test(name)))
    throw unread(join(folder, sidecar[0]), sidecar[1]);
  if (!holder) return model;
  const settings = holder.section('quantization_config');
  const method = settings.text('quant_method', settings.has('load_in_8bit') ? 'bitsandbytes' : undefined).toLowerCase();
  const fp8 = FP8_SCHEMES.get(method)?.(settings);
  if (fp8) return { config: withoutQuantization(config), tensors: dequantizeFp8(folder, tensors, fp8) };
  if (method === 'mxfp4') return { config: withoutQuantization(config), tensors: dequantizeMxfp4(folder, tensors) };
  if (method === 'bitsandbytes' && !settings.flag('load_in_8bit', false))
    return { config: withoutQuantization(config), tensors: dequantize4Bit(folder, tensors) };
  throw unread(configFile, method);
}
