/** The families whose Megatron names were checked, and what transformers calls their weights. */
import { inputError } from '../../base/errors';
import { isObject, type JsonObject } from '../../base/json';
import { Settings } from '../settings';

export const CONVERT_MEGATRON =
  'Convert it in Python with Megatron Bridge: AutoBridge.from_hf_pretrained(BASE).export_ckpt(FOLDER, OUT). In slime, run tools/convert_torch_dist_to_hf.py';

/** The modules that one of Megatron's fuses, in the order of its rows. */
export interface Fused {
  layout: 'query groups' | 'gated query groups' | 'halves';
  into: string[];
}

export interface MegatronFamily {
  /** The prefix of every weight but the head. */
  body: string;
  embedding: string;
  finalNorm: string;
  /** By Megatron's name for a module within a layer. An expert's number is written as #. */
  modules: ReadonlyMap<string, string | Fused>;
  /** Whether a norm's scale is one plus its weight. */
  zeroCenteredNorms?: boolean;
  /** Whether RoPE rotates neighbouring rows of a head together. */
  interleavedRope?: boolean;
}

type Modules = Record<string, string | Fused>;

function attention(name: string, layout: Fused['layout'] = 'query groups'): Modules {
  return {
    'self_attention.linear_qkv': { layout, into: ['q', 'k', 'v'].map((part) => `${name}.${part}_proj`) },
    'self_attention.linear_proj': `${name}.o_proj`,
    'self_attention.q_layernorm': `${name}.q_norm`,
    'self_attention.k_layernorm': `${name}.k_norm`,
  };
}

/** Transformer Engine keeps a norm in the linear layer that follows it, and Megatron's own layers keep it apart. */
function norms(beforeMixer: string, beforeFeedForward: string): Modules {
  return {
    input_layernorm: beforeMixer,
    'self_attention.linear_qkv.layer_norm': beforeMixer,
    pre_mlp_layernorm: beforeFeedForward,
    'mlp.linear_fc1.layer_norm': beforeFeedForward,
  };
}

function feedForward(name: string, shared: string, isGated = true): Modules {
  const mlp = (own: string, target: string): Modules => ({
    [`${own}.linear_fc1`]: isGated
      ? { layout: 'halves', into: [`${target}.gate_proj`, `${target}.up_proj`] }
      : `${target}.up_proj`,
    [`${own}.linear_fc2`]: `${target}.down_proj`,
  });
  return {
    ...mlp('mlp', name),
    ...mlp('mlp.experts.#', `${name}.experts.#`),
    ...mlp('mlp.shared_experts', `${name}.${shared}`),
    'mlp.shared_experts.gate': `${name}.shared_expert_gate`,
    'mlp.router': `${name}.gate`,
  };
}

const NORMS = norms('input_layernorm', 'post_attention_layernorm');
const QWEN = { ...NORMS, ...attention('self_attn'), ...feedForward('mlp', 'shared_expert') };
const GLM_MIXTURE = { ...NORMS, ...attention('self_attn'), ...feedForward('mlp', 'shared_experts') };

/** Megatron lacks GLM-4's two further norms. slime adds them to the layer, and ms-swift to its halves. */
const GLM = {
  ...QWEN,
  'mlp.linear_fc1': 'mlp.gate_up_proj',
  post_self_attn_layernorm: 'post_self_attn_layernorm',
  post_mlp_layernorm: 'post_mlp_layernorm',
  'self_attention.post_self_attn_layernorm': 'post_self_attn_layernorm',
  'mlp.post_mlp_layernorm': 'post_mlp_layernorm',
};

const DEEPSEEK = {
  ...NORMS,
  ...feedForward('mlp', 'shared_experts'),
  'self_attention.linear_q_proj': 'self_attn.q_proj',
  'self_attention.linear_q_down_proj': 'self_attn.q_a_proj',
  'self_attention.linear_q_up_proj': 'self_attn.q_b_proj',
  'self_attention.linear_q_up_proj.layer_norm': 'self_attn.q_a_layernorm',
  'self_attention.q_layernorm': 'self_attn.q_a_layernorm',
  'self_attention.linear_kv_down_proj': 'self_attn.kv_a_proj_with_mqa',
  'self_attention.linear_kv_up_proj': 'self_attn.kv_b_proj',
  'self_attention.linear_kv_up_proj.layer_norm': 'self_attn.kv_a_layernorm',
  'self_attention.kv_layernorm': 'self_attn.kv_a_layernorm',
  'self_attention.linear_proj': 'self_attn.o_proj',
};

const DELTA_NET = {
  ...QWEN,
  ...attention('self_attn', 'gated query groups'),
  self_attention: 'linear_attn',
  'self_attention.in_proj.layer_norm': 'input_layernorm',
  'self_attention.in_proj': 'linear_attn.in_proj_qkv',
  'self_attention.in_proj.z': 'linear_attn.in_proj_z',
  'self_attention.in_proj.beta': 'linear_attn.in_proj_b',
  'self_attention.in_proj.alpha': 'linear_attn.in_proj_a',
  'self_attention.conv1d': 'linear_attn.conv1d',
  'self_attention.out_norm': 'linear_attn.norm',
  'self_attention.out_proj': 'linear_attn.out_proj',
  // slime puts transformers' own modules in the place of Megatron's delta net.
  'self_attention.input_layernorm': 'input_layernorm',
  ...Object.fromEntries(
    [
      '',
      '.conv1d',
      '.norm',
      '.out_proj',
      ...['qkv', 'z', 'b', 'a', 'qkvz', 'ba'].map((part) => `.in_proj_${part}`),
    ].map((part) => [`self_attention.linear_attn${part}`, `linear_attn${part}`]),
  ),
};

const NEMOTRON = {
  ...norms('norm', 'norm'),
  ...attention('mixer'),
  ...feedForward('mixer', 'shared_experts', false),
  ...Object.fromEntries(
    ['', '.in_proj', '.conv1d', '.norm', '.out_proj'].map((part) => [`mixer${part}`, `mixer${part}`]),
  ),
  'mixer.in_proj.layer_norm': 'norm',
  'mlp.fc1_latent_proj': 'mixer.fc1_latent_proj',
  'mlp.fc2_latent_proj': 'mixer.fc2_latent_proj',
};

function family(types: string, modules: Modules, own: Partial<MegatronFamily> = {}): [string, MegatronFamily][] {
  const usual = { body: 'model', embedding: 'embed_tokens', finalNorm: 'norm' };
  return types.split(' ').map((type) => [type, { ...usual, modules: new Map(Object.entries(modules)), ...own }]);
}

const FAMILIES = new Map([
  ...family('llama mistral mimo qwen2 qwen2_moe qwen3 qwen3_moe qwen2_5_vl qwen3_vl qwen3_vl_moe', QWEN),
  ...family('qwen3_next qwen3_5 qwen3_5_moe', DELTA_NET, { zeroCenteredNorms: true }),
  ...family('deepseek_v3 kimi_k2 glm4_moe_lite', DEEPSEEK),
  ...family('glm4', GLM, { interleavedRope: true }),
  ...family('glm4_moe', GLM_MIXTURE),
  ...family('nemotron_h', NEMOTRON, { body: 'backbone', embedding: 'embeddings', finalNorm: 'norm_f' }),
]);

export function megatronFamilyOf(folder: string, file: string, config: JsonObject): MegatronFamily {
  const type = new Settings(file, config).text('model_type');
  const found = FAMILIES.get(type.replace(/_text$/, ''));
  if (found) return found;
  const cause = `Megatron checkpoints are not supported for the architecture "${type}" specified in ${file}; the supported architectures are ${[...FAMILIES.keys()].join(', ')}`;
  throw inputError(folder, cause, CONVERT_MEGATRON);
}

/** The settings of the language model, which a model with a vision tower nests. */
export function textSettingsOf(file: string, config: JsonObject): Settings {
  return isObject(config.text_config)
    ? new Settings(file, config.text_config, 'text_config.')
    : new Settings(file, config);
}
