/** Gives Megatron's tensors the names and shapes of transformers and PEFT. Nothing is read. */
import { inputError, type InputError } from '../../base/errors';
import { range } from '../../base/lists';
import { NO_DISTRIBUTION } from '../rewardHead';
import type { Settings } from '../settings';
import { concatenated, splitByGroup } from '../tensors/rearrange';
import {
  elementCount,
  entryOf,
  readRange,
  sameShape,
  sliceRows,
  type Tensor,
  type TensorMap,
  type TensorSource,
} from '../tensors/tensor';
import { CONVERT_MEGATRON, type Fused, type MegatronFamily } from './families';

export interface MegatronModel {
  folder: string;
  family: MegatronFamily;
  /** The language model's settings in config.json. */
  config: Settings;
}

type Named = [name: string, tensor: Tensor];

export const START_FROM = 'Score it against the model that training started from';
const EXPERT_COUNT_KEYS = ['n_routed_experts', 'num_experts', 'num_local_experts'];
/** Megatron pads the vocabulary to a multiple of up to 1,280 for each tensor-parallel rank. */
const MOST_PADDING = 2 ** 14;
const TABLES = ['embedding.word_embeddings.weight', 'output_layer.weight'];
const LAYER = /^decoder\.layers\.(?:(\d+)\.)?(.+)$/;
const EXPERT = /^mlp\.experts\.experts\.(?:(\d+)\.)?(.+)$/;

/** The pieces in which Megatron saves a fused weight, so that each can be split over ranks. */
const PIECES = [
  ['_w', '_v'],
  ['.z', '.x', '.B', '.C', '.dt'],
  ['.x', '.B', '.C'],
  ['.query', '.key', '.value'],
];

/** What follows a module's name, in Megatron and in transformers or PEFT. */
const PARAMETER =
  /^(.+?)[._](weight|bias|expert_bias|A_log|D|dt_bias|adapter\.linear_(?:in|out)\.weight)(\.(?:z|beta|alpha))?$/;
const PARAMETER_NAMES: Record<string, string> = {
  expert_bias: 'e_score_correction_bias',
  'adapter.linear_in.weight': 'lora_A.weight',
  'adapter.linear_out.weight': 'lora_B.weight',
};

export function expertCountOf(config: Settings): number | undefined {
  const key = EXPERT_COUNT_KEYS.find((each) => config.has(each));
  return key === undefined ? undefined : config.count(key, undefined, 0);
}

function misfit({ folder, config }: MegatronModel, name: string, { shape }: Tensor, what: string): InputError {
  const cause = `${name} has shape [${shape.join(', ')}], which does not match ${what} in ${config.file}`;
  return inputError(folder, cause, START_FROM, 'mismatch');
}

function unknown({ folder }: MegatronModel, name: string): InputError {
  return inputError(
    folder,
    `RunLens cannot map the Megatron tensor ${name} to a weight of this model`,
    CONVERT_MEGATRON,
  );
}

function floatsOf({ folder }: MegatronModel, saved: TensorSource): Map<string, Tensor> {
  const tensors = new Map<string, Tensor>();
  for (const [name, tensor] of saved) {
    if (tensor.kind === 'other') throw inputError(folder, `${name} is stored as ${tensor.type}`, CONVERT_MEGATRON);
    if (tensor.shape.length === 0 || elementCount(tensor.shape) === 0)
      throw inputError(folder, `the tensor ${name} is empty or a scalar`, CONVERT_MEGATRON);
    tensors.set(name.replace(/^language_model\./, ''), tensor);
  }
  return tensors;
}

/** Where all layers are alike, Megatron saves them as one tensor, and likewise the experts of a layer. */
function* unstacked(model: MegatronModel, [name, tensor]: Named): Generator<Named> {
  const [, layer, inner] = LAYER.exec(name) ?? [];
  const [, expert, own] = EXPERT.exec(inner ?? '') ?? [];
  const entries = (count: number | undefined, what: string): Tensor[] => {
    if (tensor.shape.length < 2 || tensor.shape[0] !== count) throw misfit(model, name, tensor, what);
    return range(0, count).map((index) => entryOf(tensor, index));
  };
  if (inner && !layer) {
    for (const [index, entry] of entries(model.config.count('num_hidden_layers'), 'the number of layers').entries())
      yield* unstacked(model, [`decoder.layers.${index}.${inner}`, entry]);
  } else if (own && !expert) {
    for (const [index, entry] of entries(expertCountOf(model.config), 'the number of experts').entries())
      yield [`decoder.layers.${layer}.mlp.experts.experts.${index}.${own}`, entry];
  } else yield [name, tensor];
}

function joinPieces(model: MegatronModel, tensors: Map<string, Tensor>): void {
  for (const ends of PIECES) {
    for (const first of [...tensors.keys()].filter((name) => name.endsWith(ends[0]))) {
      const name = first.slice(0, -ends[0].length);
      const pieces = ends.flatMap((end) => tensors.get(name + end) ?? []);
      if (pieces.length < ends.length || tensors.has(name)) continue;
      if (pieces.some(({ shape }) => !sameShape(shape.slice(1), pieces[0].shape.slice(1)))) throw unknown(model, first);
      for (const end of ends) tensors.delete(name + end);
      tensors.set(name, concatenated(pieces, 0));
    }
  }
}

/** Each query group has its query heads, then any gates of those heads, then its key head and its value head. */
function unfused(model: MegatronModel, [name, tensor]: Named, { layout }: Fused): Tensor[] {
  const heads = model.config.count('num_attention_heads');
  const groups = layout === 'halves' ? 1 : model.config.count('num_key_value_heads', heads);
  const queries = heads / groups;
  const shares = { halves: [1, 1], 'query groups': [queries, 1, 1], 'gated query groups': [queries, queries, 1, 1] };
  const parts = splitByGroup(tensor, groups, shares[layout]);
  if (!parts) throw misfit(model, name, tensor, layout === 'halves' ? 'a gated MLP' : 'the head counts');
  if (layout !== 'gated query groups') return parts;
  // transformers keeps each head's gate right after its query.
  const [query, gate, key, value] = parts;
  const size = query.shape[0] / heads;
  const pieces = range(0, heads).flatMap((head) => [query, gate].map((part) => sliceRows(part, head * size, size)));
  return [concatenated(pieces, 0), key, value];
}

/** Megatron Bridge centres the delta net's norm on zero like all the others, and transformers does not. */
function plusOne(tensor: Tensor): Tensor {
  const read = (start: number, count: number): Float32Array => readRange(tensor, start, count).map((each) => each + 1);
  return { kind: 'computed', shape: tensor.shape, read };
}

function inLayer(model: MegatronModel, [name, tensor]: Named, inner: string): Named[] {
  const [, expert, own] = EXPERT.exec(inner) ?? [];
  const [, module, saved, piece = ''] = PARAMETER.exec(expert ? `mlp.experts.#.${own}` : inner) ?? [];
  const target = module && model.family.modules.get(module + piece);
  // An adapter on the delta net's projection has its rows in an order that depends on the ranks.
  if (!target || (module === 'self_attention.in_proj' && saved !== 'weight')) throw unknown(model, name);
  const parameter = PARAMETER_NAMES[saved] ?? saved;
  const nameIn = (each: string): string => `${each.replace('#', expert)}.${parameter}`;
  if (typeof target === 'string')
    return [[nameIn(target), module === 'self_attention.out_norm' ? plusOne(tensor) : tensor]];
  const parts = parameter === 'lora_A.weight' ? undefined : unfused(model, [name, tensor], target);
  return target.into.map((each, index) => [nameIn(each), parts?.[index] ?? tensor]);
}

function withoutPadding({ config }: MegatronModel, table: Tensor): Tensor {
  const padding = table.shape[0] - config.count('vocab_size');
  return padding > 0 && padding <= MOST_PADDING ? sliceRows(table, 0, table.shape[0] - padding) : table;
}

function outsideLayers(model: MegatronModel, [name, tensor]: Named): Named {
  const { body, embedding, finalNorm } = model.family;
  if (name === TABLES[0]) return [`${body}.${embedding}.weight`, withoutPadding(model, tensor)];
  if (name === TABLES[1]) return ['lm_head.weight', withoutPadding(model, tensor)];
  if (/^decoder\.final_(layer)?norm\.weight$/.test(name)) return [`${body}.${finalNorm}.weight`, tensor];
  throw unknown(model, name);
}

/** Megatron's hybrid model numbers a layer's attention and its MLP as two layers. Nemotron's own names do so too. */
function layersPerBlock({ family }: MegatronModel, tensors: Map<string, Tensor>): number {
  return family.zeroCenteredNorms && tensors.has('decoder.final_norm.weight') ? 2 : 1;
}

export function fromMegatron(model: MegatronModel, saved: TensorSource): TensorMap {
  const floats = floatsOf(model, saved);
  if (floats.get(TABLES[1])?.shape[0] === 1)
    throw inputError(model.folder, `this checkpoint ${NO_DISTRIBUTION}`, 'Choose the policy checkpoint');
  const tensors = new Map([...floats].flatMap((each) => [...unstacked(model, each)]));
  joinPieces(model, tensors);
  const perBlock = layersPerBlock(model, tensors);
  const renamed: TensorMap = new Map();
  const add = ([name, tensor]: Named): void => {
    if (renamed.has(name)) throw inputError(model.folder, `two of its tensors map to ${name}`, CONVERT_MEGATRON);
    renamed.set(name, tensor);
  };
  for (const named of tensors) {
    const [, layer, inner] = LAYER.exec(named[0]) ?? [];
    const prefix = `${model.family.body}.layers.${Math.floor(Number(layer) / perBlock)}`;
    if (!layer) add(outsideLayers(model, named));
    else for (const [name, tensor] of inLayer(model, named, inner)) add([`${prefix}.${name}`, tensor]);
  }
  return renamed;
}
