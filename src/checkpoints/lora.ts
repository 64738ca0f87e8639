import { inputError } from '../protocol/errors';
import { transposed as flip } from './rearrange';
import type { Settings } from './settings';
import type { OtherTensor, Tensor, TensorSource } from './tensor';

const MERGE_FIRST = "Merge it with PEFT's merge_and_unload() and score the merged model";
const LORA_FACTOR = /^base_model\.model\.(.+)\.lora_([AB])\.weight$/;

/** PEFT options that are harmless whatever their value: they choose modules, or matter only in training. */
const HARMLESS = new Set(
  `auto_mapping base_model_name_or_path ensure_weight_tying eva_config exclude_modules inference_mode layers_pattern
   layers_to_transform lora_dropout megatron_core peft_version qalora_group_size runtime_config target_modules
   task_type unsloth_fixed`.split(/\s+/),
);

function loraScale(settings: Settings): { rank: number; scale: number } {
  if (settings.text('peft_type') !== 'LORA') throw settings.unhandled('peft_type', MERGE_FIRST);
  settings.requireNeutral('bias', 'none');
  settings.requireNeutral('revision', 'main');
  // Other initialisations (PiSSA, OLoRA, LoftQ) change the base weights too.
  settings.requireNeutral('init_lora_weights', true, false, 'gaussian', 'eva', 'orthogonal');
  settings.raw('fan_in_fan_out');
  const rank = settings.count('r');
  const scale = settings.number('lora_alpha') / (settings.flag('use_rslora', false) ? Math.sqrt(rank) : rank);
  for (const key of settings.unaskedKeys().filter((name) => !HARMLESS.has(name))) {
    try {
      settings.requireNeutral(key, false);
    } catch {
      throw settings.unhandled(key, MERGE_FIRST);
    }
  }
  return { rank, scale };
}

/** The base's tensors with the adapter's updates attached. They are merged in float32, a stage at a time. */
export function applyLora(
  base: TensorSource,
  adapter: TensorSource,
  settings: Settings,
  modelType: unknown,
): TensorSource {
  const { rank, scale } = loraScale(settings);
  // PEFT goes by the layer's class and overrides fan_in_fan_out: GPT-2's Conv1D stores [inputs, outputs].
  const transposed = modelType === 'gpt2';
  const merged = new Map<string, Tensor | OtherTensor>(base);
  for (const name of adapter.keys()) {
    const module = LORA_FACTOR.exec(name)?.[1];
    if (!module || module.endsWith('lm_head')) {
      throw inputError(settings.file, `the adapter's weight ${name} is not a LoRA factor of a layer`, MERGE_FIRST);
    }
    const [down, up] = ['A', 'B'].map((factor) => adapter.get(`base_model.model.${module}.lora_${factor}.weight`));
    const target = [module, module.replace(/^(model|transformer)\./, '')]
      .map((candidate) => `${candidate}.weight`)
      .find((candidate) => base.has(candidate));
    const weight = target === undefined ? undefined : base.get(target);
    const [outputs, inputs] = transposed ? [...(weight?.shape ?? [])].reverse() : (weight?.shape ?? []);
    const fits = String([down?.shape, up?.shape]) === String([rank, inputs, outputs, rank]);
    if (!target || weight?.kind !== 'stored' || down?.kind !== 'stored' || up?.kind !== 'stored' || !fits) {
      throw inputError(
        settings.file,
        `the adapter's factors for ${module} do not fit the base model`,
        'Check that base_model_name_or_path names the model that it was trained on',
      );
    }
    merged.set(target, {
      kind: 'low-rank',
      shape: weight.shape,
      base: weight,
      scale,
      ...(transposed ? { up: flip(down), down: flip(up) } : { up, down }),
    });
  }
  return merged;
}
