/** prime-rl has its own code for mixtures and for LoRA. This gives their weights the names of transformers and PEFT. */
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { readJsonObject, readText } from '../../files/read';
import { parseToml } from '../../files/toml';
import { ADAPTER_CONFIG_FILE } from '../fileNames';
import type { Layout } from '../layout';
import { elementCount, view, type TensorMap } from '../tensors/tensor';
import { PROJECTIONS, requireNoBalancing, setExperts, type SavedModel } from './names';

type Rule = [RegExp, string];

const forEachProjection = (rule: (own: string, name: string) => Rule): Rule[] =>
  Object.entries(PROJECTIONS).map(([own, name]) => rule(own, name));

const RULES: Rule[] = [
  [/\.(lora_[AB])(\.0)?$/, '.$1.weight'],
  [/\.mlp\.router\.gate\.(?=weight$|lora_)/, '.mlp.gate.'],
  [/\.mlp\.expert_bias$/, '.mlp.gate.e_score_correction_bias'],
  [/(?<=\.layers\.\d+)\.shared_expert_gate\./, '.mlp.shared_expert_gate.'],
  // Qwen3.5 keeps its shared expert beside the mixture, and GLM within it.
  ...forEachProjection((own, name) => [
    new RegExp(`(?<=\\.layers\\.\\d+)\\.shared_expert\\.${own}\\.`),
    `.mlp.shared_expert.${name}.`,
  ]),
  ...forEachProjection((own, name) => [
    new RegExp(`\\.mlp\\.shared_expert\\.${own}$`),
    `.mlp.shared_experts.${name}.weight`,
  ]),
];
const NEMOTRON_RULES: Rule[] = [
  RULES[0],
  [/\.mlp\.router\.gate$/, '.mlp.gate.weight'],
  [/\.mlp\.router\./, '.mlp.gate.'],
  [/\.mlp\.shared_expert\./, '.mlp.shared_experts.'],
  [/(?<=\.layers\.\d+)\.(mamba|self_attn|mlp)\./, '.mixer.'],
  [/^model\.embed_tokens\./, 'model.embeddings.'],
  [/^model\.norm\./, 'model.norm_f.'],
  [/^model\./, 'backbone.'],
];
/** Nemotron's experts have no gate, and an empty w3. */
const NEMOTRON_PROJECTIONS: Record<string, string> = { w1: 'up_proj', w2: 'down_proj' };
const EXPERTS = /^(.*\.experts)\.(w[123])(?:_(lora_[AB])\.0)?$/;
const CONFIG_FILES = ['trainer.json', 'trainer.toml'];

/** Names that are those of transformers already stay as they are. */
export function fromPrimeRl({ folder, settings, tensors }: SavedModel): TensorMap {
  const family = settings.text('model_type', '');
  const isNemotron = family === 'nemotron_h' && [...tensors.keys()].some((name) => name.includes('.mamba.'));
  const [rules, projections] = isNemotron ? [NEMOTRON_RULES, NEMOTRON_PROJECTIONS] : [RULES, PROJECTIONS];
  const renamed: TensorMap = new Map();
  for (const [saved, tensor] of tensors) {
    const name = rules.reduce((each, rule) => each.replace(...rule), saved);
    const [, module, own, factor] = EXPERTS.exec(name) ?? [];
    if (saved.endsWith('.mlp.tokens_per_expert') || (module && elementCount(tensor.shape) === 0)) continue;
    if (saved.endsWith('.mlp.expert_bias') && (isNemotron || family.startsWith('qwen')))
      requireNoBalancing(folder, saved, tensor);
    else if (module)
      setExperts(renamed, tensor, (expert) =>
        [module, expert, projections[own] ?? own, factor ?? [], 'weight'].flat().join('.'),
      );
    // Older versions keep a shared expert as a stack of one.
    else if (
      /\.shared_expert\.w[123]$/.test(saved) &&
      tensor.kind !== 'other' &&
      tensor.shape.length === 3 &&
      tensor.shape[0] === 1
    )
      renamed.set(name, view(tensor, 0, tensor.shape.slice(1)));
    else renamed.set(name, tensor);
  }
  return renamed;
}

/** The trainer's resolved config, which lies in OUTPUT/configs for a checkpoint in OUTPUT/checkpoints/step_N/trainer. */
export function primeConfigOf({ kind, folder }: Layout): string | undefined {
  if (kind !== 'dcp' || basename(folder) !== 'trainer') return undefined;
  return CONFIG_FILES.map((name) => join(folder, '..', '..', '..', 'configs', name)).find(existsSync);
}

export function isPrimeConfig(file: string): boolean {
  return CONFIG_FILES.includes(basename(file));
}

/** The run's LoRA settings as PEFT spells them. */
export function readPrimeLoraConfig(file: string): JsonObject {
  const { model } = file.endsWith('.toml') ? parseToml(readText(file), file) : readJsonObject(file);
  const lora = isObject(model) ? (model.lora ?? (isObject(model.experimental) && model.experimental.lora)) : undefined;
  if (isObject(lora) && lora.rank !== undefined && lora.alpha !== undefined)
    return { peft_type: 'LORA', r: lora.rank, lora_alpha: lora.alpha };
  const cause =
    "the run's checkpoints contain LoRA weights, but this config does not specify model.lora.rank and model.lora.alpha";
  throw inputError(file, cause, `Put the run's ${ADAPTER_CONFIG_FILE} in each step's folder`);
}
