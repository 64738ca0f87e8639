/** Holds the settings that Megatron trained with against the config.json that the weights will be run with. */
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { CONFIG_FILE } from '../fileNames';
import { Settings } from '../settings';
import { expertCountOf, START_FROM, type MegatronModel } from './convert';
import { CONVERT_MEGATRON } from './families';
import type { RecordedSettings } from './recordedSettings';

/** A setting's name in config.json, the value that Megatron had, and the config's. Either may be unknown. */
type Pair = [name: string, trained: unknown, configured: unknown];

/** With any other value, the rows lie in another order or the model computes something that no config.json says. */
const NEUTRAL: Record<string, unknown> = {
  moe_mlp_glu_interleave_size: null,
  moe_shared_expert_glu_interleave_size: null,
  apply_residual_connection_post_layernorm: false,
  qk_l2_norm: false,
  use_mup: false,
  softmax_type: 'vanilla',
};

function ropeOf(config: Settings): JsonObject {
  const sections = ['rope_parameters', 'rope_scaling'].map((key) => config.raw(key)).filter(isObject);
  const outer = { rope_theta: config.raw('rope_theta'), partial_rotary_factor: config.raw('partial_rotary_factor') };
  return Object.assign(outer, ...sections) as JsonObject;
}

/** The weights cannot be taken apart with other values than these. */
function sizes(trained: JsonObject, { config }: MegatronModel): Pair[] {
  const same = (name: string, value: unknown): Pair => [name, value, config.raw(name)];
  const groups = trained.group_query_attention === false ? trained.num_attention_heads : trained.num_query_groups;
  const latent = [
    same('qk_nope_head_dim', trained.qk_head_dim),
    same('qk_rope_head_dim', trained.qk_pos_emb_head_dim),
    same('v_head_dim', trained.v_head_dim),
  ];
  return [
    same('hidden_size', trained.hidden_size),
    same('num_hidden_layers', trained.hybrid_layer_pattern ? undefined : trained.num_layers),
    same('num_attention_heads', trained.num_attention_heads),
    ...(trained.multi_latent_attention
      ? latent
      : [same('num_key_value_heads', groups), same('head_dim', trained.kv_channels)]),
    ['the number of experts', trained.num_moe_experts ?? trained.num_experts, expertCountOf(config)],
  ];
}

/** Trainers take these from the starting model or check them against it, so a difference points to another model. */
function identity(trained: JsonObject, { config, family }: MegatronModel): Pair[] {
  const rope = trained.position_embedding_type === 'none' ? {} : ropeOf(config);
  const epsilonKey = config.has('layer_norm_epsilon') ? 'layer_norm_epsilon' : 'rms_norm_eps';
  const rotation: Pair[] = trained.multi_latent_attention
    ? [['rope_interleave', true, config.raw('rope_interleave')]]
    : [
        ['partial_rotary_factor', trained.rotary_percent, rope.partial_rotary_factor],
        ['interleaved RoPE', trained.rotary_interleaved, family.interleavedRope ?? false],
      ];
  return [
    ['rope_theta', trained.rotary_base, rope.rope_theta],
    [epsilonKey, trained.layernorm_epsilon ?? trained.norm_epsilon, config.raw(epsilonKey)],
    ['num_experts_per_tok', trained.moe_router_topk, config.raw('num_experts_per_tok')],
    ...rotation,
  ];
}

function ropeFactorOf(trained: JsonObject): unknown {
  if (trained.multi_latent_attention) return trained.rope_type === 'rope' ? 1 : trained.rotary_scaling_factor;
  if (trained.use_rope_scaling === true || trained.rope_scaling === true) return trained.rope_scaling_factor;
  // Megatron Bridge's name for Llama 3's factor, up to its version 0.3.
  if (typeof trained.scale_factor === 'number') return trained.scale_factor;
  if (trained.position_embedding_type === 'yarn') return trained.yarn_rotary_scaling_factor;
  if ((trained.use_rope_scaling ?? trained.rope_scaling) !== false) return undefined;
  return trained.rotary_seq_len_interpolation_factor ?? trained.seq_len_interpolation_factor ?? 1;
}

/** Published recipes do train with other values than the model's own here. */
function details(trained: JsonObject, { config }: MegatronModel): Pair[] {
  const orOne = (name: string, key: string): Pair => [
    name,
    key in trained ? (trained[key] ?? 1) : undefined,
    config.raw(name),
  ];
  const { moe_router_score_function: scores, moe_router_pre_softmax: softmaxFirst } = trained;
  return [
    ["RoPE's scaling factor", ropeFactorOf(trained), ropeOf(config).factor ?? 1],
    orOne('routed_scaling_factor', 'moe_router_topk_scaling_factor'),
    orOne('n_group', 'moe_router_num_groups'),
    orOne('topk_group', 'moe_router_group_topk'),
    ['norm_topk_prob', scores && (scores !== 'softmax' || !softmaxFirst), config.raw('norm_topk_prob')],
  ];
}

function differences(pairs: Pair[]): string[] {
  const isKnown = (value: unknown): value is number | boolean => ['number', 'boolean'].includes(typeof value);
  return pairs.flatMap(([name, trained, configured]) =>
    isKnown(trained) && isKnown(configured) && trained !== configured
      ? [`${name} is ${trained} in the checkpoint and ${configured} in the config`]
      : [],
  );
}

function requireUsualMaths({ file, model: trained }: RecordedSettings, { family }: MegatronModel): void {
  const centred = family.zeroCenteredNorms ?? false;
  const neutral = { ...NEUTRAL, layernorm_zero_centered_gamma: centred, apply_layernorm_1p: centred };
  for (const [key, usual] of Object.entries(neutral)) {
    const value = trained[key] ?? usual;
    // A pickle's containers can hold cycles, so only plain values are shown.
    const shown = new Settings(file, { [key]: typeof value === 'object' ? '…' : value });
    if (value !== usual) throw shown.unhandled(key, CONVERT_MEGATRON);
  }
}

/**
 * Refuses a config of another model, and returns warnings of smaller differences. A config that lies in the checkpoint
 * is what its owner wants to run it with, so only its sizes can be refused.
 */
export function requireAgreement(recorded: RecordedSettings, model: MegatronModel, isOwnConfig: boolean): string[] {
  const [ofSizes, ofIdentity, ofDetails] = [sizes, identity, details].map((pairsOf) =>
    differences(pairsOf(recorded.model, model)),
  );
  const causeOf = (found: string[]): string =>
    `this checkpoint was trained with settings that differ from ${model.config.file}: ${found.join(', ')}`;
  if (ofSizes.length > 0) throw inputError(model.folder, causeOf(ofSizes), START_FROM, 'mismatch');
  requireUsualMaths(recorded, model);
  if (ofIdentity.length > 0 && !isOwnConfig) {
    const nextStep = `${START_FROM}, or copy the ${CONFIG_FILE} that it should be run with into this folder`;
    throw inputError(model.folder, causeOf(ofIdentity), nextStep, 'mismatch');
  }
  const found = [...ofIdentity, ...ofDetails];
  return found.length === 0
    ? []
    : [`${model.folder}: ${causeOf(found)}. It is scored with the config's settings, as a converted copy would be.`];
}
