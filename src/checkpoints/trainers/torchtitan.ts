/** Gives torchtitan's Llama and Qwen3 the names and the order of transformers, as its state-dict adapters do. */
import { inputError, type InputError } from '../../base/errors';
import { range } from '../../base/lists';
import { splitByGroup, strided } from '../tensors/rearrange';
import {
  entryOf,
  joined,
  view,
  type OtherTensor,
  type Tensor,
  type TensorMap,
  type TensorSource,
} from '../tensors/tensor';
import { PROJECTIONS, requireNoBalancing, setExperts, type SavedModel } from './names';

const FAMILIES = ['llama', 'qwen3', 'qwen3_moe'];
const OUTER_NAMES = new Map([
  ['tok_embeddings.weight', 'model.embed_tokens.weight'],
  ['norm.weight', 'model.norm.weight'],
  ['output.weight', 'lm_head.weight'],
  ['lm_head.weight', 'lm_head.weight'],
]);
const LAYER_NAMES: [RegExp, string][] = [
  [/^attention\.(?:qkv_linear\.)?w([qkvo])\.weight$/, 'self_attn.$1_proj.weight'],
  [/^attention\.([qk]_norm\.weight)$/, 'self_attn.$1'],
  [/^attention_norm\.weight$/, 'input_layernorm.weight'],
  [/^ffn_norm\.weight$/, 'post_attention_layernorm.weight'],
  [/^(?:moe|feed_forward)\.router\.gate\.weight$/, 'mlp.gate.weight'],
  ...Object.entries(PROJECTIONS).map(([own, name]): [RegExp, string] => [
    new RegExp(`^feed_forward\\.${own}\\.weight$`),
    `mlp.${name}.weight`,
  ]),
];
const EXPERTS =
  /^(?:moe|feed_forward)\.(?:experts|routed_experts(?:\.inner_experts)?)\.(w[123])(?:_E[DF]{2}|\.weight)?$/;
/** Buffers that hold nothing learned. */
const BUFFERS = /(^|\.)(freqs_cis|tokens_per_expert(_E)?)$/;

export function isTorchtitans(tensors: TensorSource): boolean {
  return tensors.has('tok_embeddings.weight');
}

function unread(folder: string, cause: string): InputError {
  return inputError(folder, cause, "Convert it with torchtitan's scripts/checkpoint_conversion/convert_to_hf.py");
}

/** torchtitan's Llama rotates neighbouring rows of a head together, and transformers' rotates its two halves. */
function inHalves(weight: Tensor | OtherTensor, heads: number): Tensor | OtherTensor {
  const [rows, columns] = weight.shape;
  const pairs = rows / heads / 2;
  // The family refuses a weight of any other shape or type.
  if (weight.kind === 'other' || weight.shape.length !== 2 || !Number.isInteger(pairs)) return weight;
  const strides = [2 * pairs * columns, columns, 2 * columns, 1];
  return view(strided(weight, 0, [heads, 2, pairs, columns], strides), 0, weight.shape);
}

/** The projections that torchtitan fuses since 0.4, apart. Any other weight stays as it is. */
function unfused(
  name: string,
  weight: Tensor | OtherTensor,
  heads: number,
  groups: number,
): [string, Tensor | OtherTensor][] {
  if (weight.kind === 'other' || weight.shape.includes(0)) return [[name, weight]];
  const { shape } = weight;
  // The gate and the up projection are stacked, for each expert where there are several.
  if (name.endsWith('.w13.weight') && shape.at(-3) === 2 && shape.length <= 4) {
    const pairs = shape.length === 3 ? [weight] : range(0, shape[0]).map((expert) => entryOf(weight, expert));
    const half = (index: number): Tensor =>
      joined(
        pairs.map((pair) => entryOf(pair, index)),
        shape.toSpliced(-3, 1),
      );
    return ['w1', 'w3'].map((own, index) => [name.replace('w13', own), half(index)]);
  }
  // Each group of rows has its queries, then its key and its value.
  const parts = name.endsWith('.wqkv.weight') && splitByGroup(weight, groups, [heads / groups, 1, 1]);
  return parts ? ['wq', 'wk', 'wv'].map((own, index) => [name.replace('wqkv', own), parts[index]]) : [[name, weight]];
}

export function fromTorchtitan({ folder, settings, tensors }: SavedModel): TensorMap {
  const family = settings.text('model_type');
  if (!FAMILIES.includes(family))
    throw unread(
      folder,
      `its tensors use torchtitan's names, which RunLens supports for Llama and Qwen3 but not for ${family}`,
    );
  const heads = settings.count('num_attention_heads');
  const groups = settings.count('num_key_value_heads', heads);
  const rotated = new Map([
    ['self_attn.q_proj.weight', heads],
    ['self_attn.k_proj.weight', groups],
  ]);
  const renamed: TensorMap = new Map();
  for (const [saved, tensor] of [...tensors].flatMap(([name, weight]) => unfused(name, weight, heads, groups))) {
    const [, layer, inner = ''] = /^(layers\.\d+)\.(.*)$/.exec(saved) ?? [];
    const [outer, rule, stack] = [
      OUTER_NAMES.get(saved),
      LAYER_NAMES.find(([own]) => own.test(inner)),
      EXPERTS.exec(inner),
    ];
    if (outer) renamed.set(outer, tensor);
    else if (rule) {
      const name = inner.replace(...rule);
      const count = family === 'llama' ? rotated.get(name) : undefined;
      renamed.set(`model.${layer}.${name}`, count ? inHalves(tensor, count) : tensor);
    } else if (stack)
      setExperts(renamed, tensor, (expert) => `model.${layer}.mlp.experts.${expert}.${PROJECTIONS[stack[1]]}.weight`);
    else if (/\.expert_bias(_E)?$/.test(inner)) requireNoBalancing(folder, saved, tensor);
    else if (!BUFFERS.test(saved))
      throw unread(folder, `RunLens cannot map the torchtitan tensor ${saved} to a weight of this model`);
  }
  return renamed;
}
