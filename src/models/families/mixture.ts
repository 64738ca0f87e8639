import type { Settings } from '../../checkpoints/settings';
import { transposed } from '../../checkpoints/tensors/rearrange';
import { entryOf } from '../../checkpoints/tensors/tensor';
import type { Mixture, Mlp } from '../blocks';
import { eachOf, takeLinear } from './family';
import { fusedMlp, takeMlp, type Basis, type Traits } from './llamaLike';

/** Training settings of a router. */
export const ROUTER_KEYS = ['router_aux_loss_coef', 'router_jitter_noise'];

interface MixtureShape {
  expertSize: number;
  renormalize: boolean;
  sharedSize?: number;
}

/** Qwen3-VL-MoE was released with each stacked expert as [inputs, outputs]. Undefined if these are not stored so. */
function takeInputsFirst(basis: Basis, name: string, count: number, size: number): Mlp[] | undefined {
  const { weights, hiddenSize } = basis;
  const shapes = { gate_up_proj: [count, hiddenSize, 2 * size], down_proj: [count, size, hiddenSize] };
  if (!Object.entries(shapes).every(([part, shape]) => weights.hasWithShape(`${name}.${part}`, shape)))
    return undefined;
  const [gateAndUp, down] = Object.entries(shapes).map(([part, shape]) => weights.take(`${name}.${part}`, shape));
  return eachOf(count, (expert) =>
    fusedMlp(basis, transposed(entryOf(gateAndUp, expert)), transposed(entryOf(down, expert))),
  );
}

/** transformers 4 keeps each expert's weights apart; 5 may stack them. */
export function takeExperts(basis: Basis, name: string, count: number, size: number): Mlp[] {
  const { weights, hiddenSize } = basis;
  if (basis.ungated && weights.has(`${name}.up_proj`)) {
    const ups = weights.take(`${name}.up_proj`, [count, size, hiddenSize]);
    const downs = weights.take(`${name}.down_proj`, [count, hiddenSize, size]);
    return eachOf(count, (expert) => {
      const [up, down] = [ups, downs].map((stack) => ({ weight: entryOf(stack, expert) }));
      return { kind: 'mlp', activation: basis.activation, up, down };
    });
  }
  if (basis.ungated || !weights.has(`${name}.gate_up_proj`)) {
    const parts = weights.has(`${name}.0.w1.weight`) ? ['w1', 'w3', 'w2'] : undefined;
    return eachOf(count, (expert) => takeMlp(basis, `${name}.${expert}`, size, { parts }));
  }
  const inputsFirst = takeInputsFirst(basis, name, count, size);
  if (inputsFirst) return inputsFirst;
  const gateAndUp = weights.take(`${name}.gate_up_proj`, [count, 2 * size, hiddenSize]);
  const down = weights.take(`${name}.down_proj`, [count, hiddenSize, size]);
  return eachOf(count, (expert) => fusedMlp(basis, entryOf(gateAndUp, expert), entryOf(down, expert)));
}

/** The config may give the number of experts under any of `countKeys`. */
export function readExpertCounts(config: Settings, countKeys: string[]): { count: number; expertsPerToken: number } {
  const countKey = countKeys.filter((key) => config.has(key)).at(0) ?? countKeys[0];
  const count = config.count(countKey);
  const expertsPerToken = config.count('num_experts_per_tok');
  if (expertsPerToken > count) throw config.invalid('num_experts_per_tok', `at most ${countKey}`);
  return { count, expertsPerToken };
}

function takeRouted(
  basis: Basis,
  name: string,
  countKeys: string[],
  expertSize: number,
): Pick<Mixture, 'kind' | 'router' | 'experts' | 'expertsPerToken'> {
  const { count, expertsPerToken } = readExpertCounts(basis.config, countKeys);
  return {
    kind: 'mixture',
    router: takeLinear(basis.weights, `${name}.gate`, count, basis.hiddenSize),
    experts: takeExperts(
      { ...basis, hiddenSize: basis.latentSize ?? basis.hiddenSize },
      `${name}.experts`,
      count,
      expertSize,
    ),
    expertsPerToken,
  };
}

export function takeMixture(
  basis: Basis,
  layer: number,
  { expertSize, renormalize, sharedSize }: MixtureShape,
): Mixture {
  const { weights, hiddenSize } = basis;
  const older = `layers.${layer}.block_sparse_moe`;
  const name = weights.has(`${older}.gate.weight`) ? older : `layers.${layer}.mlp`;
  return {
    ...takeRouted(basis, name, ['num_experts', 'num_local_experts'], expertSize),
    renormalize,
    shared:
      sharedSize === undefined
        ? undefined
        : {
            mlp: takeMlp(basis, `${name}.shared_expert`, sharedSize),
            gate: takeLinear(weights, `${name}.shared_expert_gate`, 1, hiddenSize),
          },
  };
}

/** DeepSeek-V2's mixture, whose shares are scaled and whose shared expert has no gate. */
export function takeScaledMixture(basis: Basis, name: string, ownSharedSize?: number): Mixture {
  const { config } = basis;
  const expertSize = config.count('moe_intermediate_size');
  const sharedSize = ownSharedSize ?? config.count('n_shared_experts', 1, 0) * expertSize;
  return {
    ...takeRouted(basis, name, ['n_routed_experts', 'num_local_experts', 'num_experts'], expertSize),
    renormalize: false,
    shareScale: config.number('routed_scaling_factor', 1),
    shared: sharedSize > 0 ? { mlp: takeMlp(basis, `${name}.shared_experts`, sharedSize) } : undefined,
  };
}

/** DeepSeek-V3's mixture, which GLM and Nemotron-H have too. */
export function takeSigmoidMixture(basis: Basis, name: string, ownSharedSize?: number): Mixture {
  const { config, weights } = basis;
  // transformers ignores these two keys, and vLLM follows them.
  config.requireNeutral('scoring_func', 'sigmoid');
  config.requireNeutral('topk_method', 'noaux_tc');
  const mixture = takeScaledMixture(basis, name, ownSharedSize);
  const count = mixture.experts.length;
  const [groups, groupsPerToken] = [config.count('n_group', 1), config.count('topk_group', 1)];
  if (count % groups !== 0 || count < 2 * groups)
    throw config.invalid('n_group', `a divisor of the ${count} experts that leaves two or more in each group`);
  if (groupsPerToken > groups || (groupsPerToken * count) / groups < mixture.expertsPerToken)
    throw config.invalid(
      'topk_group',
      'at most n_group, and large enough that the chosen groups contain num_experts_per_tok experts',
    );
  const correction = weights.take(`${name}.gate.e_score_correction_bias`, [count]);
  return {
    ...mixture,
    renormalize: config.flag('norm_topk_prob', false),
    sigmoid: { correction, groups, groupsPerToken },
  };
}

/** Gives a mixture to every layer but the first few. */
export function afterDenseLayers(config: Settings, take: typeof takeSigmoidMixture): Traits['feedForwardOf'] {
  config.requireNeutral('moe_layer_freq', 1);
  const dense = config.count('first_k_dense_replace', 0, 0);
  return (basis, layer) => (layer < dense ? undefined : take(basis, `layers.${layer}.mlp`));
}
