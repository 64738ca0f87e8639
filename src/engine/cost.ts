/** Estimates a job's cost before it starts: memory from its plan, and time from a short benchmark on its device. */
import { formatSize } from '../base/format';
import { sumOf } from '../base/lists';
import { elementCount } from '../checkpoints/tensors/tensor';
import { attentionsOf, type Decoder } from '../models/decoder';
import type { JobCost } from '../protocol/scorer';
import { DEVICE_LABELS, type DeviceName } from '../results/result';
import { leastBytes, planLimits, plannedBytes } from './budget';
import type { Runtime } from './devices/runtime';
import { measureSpeed, type Speed } from './devices/speed';
import type { TokenTree } from './forward/tokenTree';
import { jobSizeOf } from './memoryNeeds';
import type { Draft } from './sampling/drafts';
import { planSampling, samplingSizeOf, type SamplingPlan } from './sampling/samplingPlan';
import { bodyWeights, bodyWork } from './work';

/** A job with fewer multiplications than this takes moments on any device, so no benchmark is run. */
const SMALL_JOB = 2 ** 33;
/** The share of a job's time, not counting loading, that goes to matrix products. */
const SHARE_IN_PRODUCTS = 0.85;
/** Attention is slower per multiplication, since its products are small and a softmax lies between them. */
const ATTENTION_SLOWDOWN = 2;

export interface Workload {
  /** One model, whose size stands for all the job's models. */
  decoder: Decoder;
  checkpoints: number;
  /** How often the text goes through a model's layers, and through a head. */
  layerPasses: number;
  headPasses: number;
  /** The text that the sets supply, without sampled responses. */
  tree: TokenTree;
  /** The responses still to be sampled, counted at full length, and how many models each sample all of them. */
  sampling?: { drafts: Draft[]; authors: number };
}

interface TextSize {
  tokens: number;
  scored: number;
  longest: number;
  /** The number of query-key pairs under causal attention. */
  pairs: number;
}

function textSizeOf({ tree, sampling }: Workload): TextSize {
  const drafts = sampling?.drafts ?? [];
  const prompts = [...new Set(drafts.map(({ prompt }) => prompt))];
  const drawn = sumOf(drafts, ({ mostTokens }) => mostTokens);
  return {
    tokens: tree.tokens.length + sumOf(prompts, ({ length }) => length) + drawn,
    scored: tree.rowNodes.length + drawn,
    longest: Math.max(tree.longest, samplingSizeOf(drafts).longest),
    pairs:
      tree.positions.reduce((total, position) => total + position, 0) +
      sumOf(prompts, ({ length }) => length ** 2 / 2) +
      sumOf(drafts, ({ prompt, mostTokens }) => mostTokens * (prompt.length + mostTokens / 2)),
  };
}

/** How many weights are loaded, used in a call and multiplied by a token. Each is priced by its field in `Speed`. */
type Effort = Speed;

function effortOf(
  { decoder, layerPasses, headPasses, sampling }: Workload,
  text: TextSize,
  plan?: SamplingPlan,
): Effort {
  const [body, head] = [bodyWeights(decoder), [decoder.head.weight]].map((weights) =>
    sumOf(weights, ({ shape }) => elementCount(shape)),
  );
  const attending = sumOf(
    attentionsOf(decoder.layers),
    ({ queryHeads, headSize, window }) =>
      2 * ATTENTION_SLOWDOWN * queryHeads * headSize * Math.min(text.pairs, window * text.tokens),
  );
  const ofLayers = bodyWork(decoder) * text.tokens + attending;
  const effort = {
    loading: layerPasses * body + headPasses * head,
    perCall: 0,
    perToken: layerPasses * ofLayers + headPasses * head * text.scored,
  };
  if (!sampling || !plan) return effort;
  const { drafts, authors } = sampling;
  const steps = Math.ceil(drafts.length / plan.batchSize) * samplingSizeOf(drafts).mostNewTokens;
  const drawn = sumOf(drafts, ({ mostTokens }) => mostTokens);
  const reloaded = Math.max(0, 1 - plan.keptBytes / plan.weightBytes);
  // The decoding loop runs every expert on every token.
  const idleExperts = plan.loop ? (body - bodyWork(decoder)) * drawn : 0;
  return {
    loading: effort.loading + authors * (body + head) * ((plan.loop ? 2 : 1) + reloaded * steps),
    perCall: authors * (body + head) * steps,
    perToken: effort.perToken + authors * (ofLayers + idleExperts + head * drawn),
  };
}

async function secondsFor(effort: Effort, measure: () => Promise<Speed>): Promise<number | null> {
  if (effort.perToken + effort.perCall < SMALL_JOB) return 0;
  // If the benchmark fails, the job will hit the same error and report it.
  const speed = await measure().catch(() => undefined);
  if (!speed) return null;
  return (
    effort.loading * speed.loading +
    (effort.perCall * speed.perCall + effort.perToken * speed.perToken) / SHARE_IN_PRODUCTS
  );
}

function residenceWarning(device: DeviceName, { keptBytes, weightBytes, loop }: SamplingPlan): string | undefined {
  if (loop || keptBytes >= weightBytes) return undefined;
  const room =
    device === 'cpu'
      ? 'free some memory, raise the memory budget'
      : 'free some GPU memory, use a larger GPU, raise the memory budget if you set one';
  return (
    `The model does not fit in memory for sampling on ${DEVICE_LABELS[device]}: its weights take ${formatSize(weightBytes)}, ` +
    `but only ${formatSize(Math.max(0, keptBytes))} is available. The rest is reloaded for every token, which is much slower. ` +
    `To avoid that, ${room}, or score a set that already has responses. Sampling fewer new tokens also saves time.`
  );
}

/** Unless `isTimed`, the device is left alone, and the cost has no time. */
export async function costOf(
  runtime: Runtime,
  allowedBytes: number | null,
  workload: Workload,
  isTimed = true,
): Promise<JobCost> {
  const { device } = runtime;
  const { decoder, checkpoints, sampling } = workload;
  const text = textSizeOf(workload);
  const plan = sampling && planSampling(device, allowedBytes, decoder, samplingSizeOf(sampling.drafts));
  const size = { ...jobSizeOf(workload.tree, [decoder]), ...text };
  // Responses may end early enough to fit a budget that their full length would not.
  const limits = planLimits(device, allowedBytes && Math.max(allowedBytes, leastBytes(device, size)), size);
  return {
    device,
    checkpoints,
    tokens: text.tokens,
    sampledTokens: sampling ? sampling.authors * sumOf(sampling.drafts, ({ mostTokens }) => mostTokens) : 0,
    memoryBytes: Math.max(plannedBytes(device, limits, size), plan?.peakBytes ?? 0),
    seconds: isTimed
      ? await secondsFor(effortOf(workload, text, plan), () => measureSpeed(runtime, decoder, limits.chunkTokens))
      : null,
    warning: plan && residenceWarning(device, plan),
  };
}
