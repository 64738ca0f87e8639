/** Chooses stage, chunk and block sizes so that a job fits its memory budget. */
import { inputError } from '../base/errors';
import { formatSize, GIB, MIB } from '../base/format';
import { mostOf, sumOf } from '../base/lists';
import { elementCount, type Tensor } from '../checkpoints/tensors/tensor';
import type { Mixture } from '../models/blocks';
import { stateWidth, type Decoder } from '../models/decoder';
import type { DeviceName } from '../results/result';
import { LANE_COUNT } from './devices/lanes';
import { cardBudget, hostBudget, sharedBudget } from './devices/machine';
import { keepsWeightsAsStored } from './devices/runtime';
import {
  BYTES_PER_TOKEN,
  cardNeeds,
  feedingNeeds,
  foldedNeeds,
  headPairBytes,
  leastOf,
  type Blocks,
  type JobSize,
  type MemoryNeeds,
} from './memoryNeeds';
import { bodyWork, mixturesOf, weightsOf } from './work';

/** How the work is cut up. None of it changes a result beyond rounding. */
export interface Limits extends Blocks {
  stageLayers: (decoder: Decoder) => number;
  expertsAtOnce: (mixture: Mixture) => number;
  /** How many vocabulary blocks one session holds when it compares this many models' heads. One by default. */
  blocksAtOnce?: (heads: number) => number;
  /** Whether to pipeline the layers, and the head's vocabulary blocks, across worker threads. */
  layersInLanes?: (decoder: Decoder) => boolean;
  headInLanes?: boolean;
  /** How many checkpoints may share a pass of the reference's head. Absent where that would gain little. */
  headsAtOnce?: () => number;
}

const statesInMemory = 32 * MIB;
/** A CPU wants blocks that stay in its caches; a GPU wants few, large calls. */
const CPU_BLOCKS: Blocks = {
  chunkTokens: 512,
  chunkTiles: 4,
  attentionCells: 2 ** 23,
  vocabularyBlock: 2048,
  headTokens: 128,
  statesInMemory,
};
const GPU_BLOCKS: Blocks = {
  chunkTokens: 1024,
  attentionCells: 2 ** 24,
  vocabularyBlock: 8192,
  headTokens: 512,
  statesInMemory,
};
/** Each call on CUDA casts all its weights, so fewer, larger calls are faster. The largest sizes come first. */
const CUDA_BLOCKS = [8192, 4096, 2048, 1024, 512].map((chunkTokens): Blocks => ({
  chunkTokens,
  chunkTiles: chunkTokens / 512,
  attentionCells: chunkTokens * 2 ** 15,
  vocabularyBlock: chunkTokens > 1024 ? 16384 : 8192,
  headTokens: Math.max(512, chunkTokens / 4),
  statesInMemory,
}));
/** The share of a memory budget that activations may take on CUDA. The rest is for weights. */
const MOST_SHARE_FOR_CALLS = 0.5;
/** Reading hidden states from disk would stall the GPU, so the host keeps them in memory up to this size. */
const STATES_BESIDE_A_CARD = { shareOfBudget: 1 / 6, bytes: 4 * GIB };

/** A lane's own JavaScript heap. */
const BYTES_PER_LANE = 32 * MIB;
/** With fewer weights in a session, passing messages would cost more than lanes gain. */
const FEWEST_WEIGHTS_IN_A_LANE = 2 ** 20;
/** These apply when the user sets no budget. Larger stages gain almost nothing on a CPU, but a second lane does. */
const CPU_STAGE_BYTES = GIB;
const CPU_LANES_BYTES = 1.5 * GIB;
/** Grouping delays a checkpoint's result, so groups are small, and formed only when the head is costly. */
const MOST_HEADS_AT_ONCE = 7;
const LEAST_HEAD_SHARE = 0.1;
const LEAST_HEAD_WORK = 2 ** 32;

/** On CUDA, one estimate for the GPU and then one for the host. Elsewhere a single estimate covers both. */
function needsOn(device: DeviceName, blocks: Blocks, size: JobSize): MemoryNeeds[] {
  return (keepsWeightsAsStored(device) ? [cardNeeds, feedingNeeds] : [foldedNeeds]).map((needs) => needs(blocks, size));
}

export function smallestBlocks(device: DeviceName): Blocks {
  if (keepsWeightsAsStored(device)) return CUDA_BLOCKS[CUDA_BLOCKS.length - 1];
  return device === 'cpu' ? CPU_BLOCKS : GPU_BLOCKS;
}

export function largestBlocks(device: DeviceName): Blocks {
  return keepsWeightsAsStored(device) ? CUDA_BLOCKS[0] : smallestBlocks(device);
}

/** The memory that the job takes with one layer, or one expert, at a time. */
export function leastBytes(device: DeviceName, size: JobSize): number {
  return mostOf(needsOn(device, smallestBlocks(device), size), (needs) => leastOf(needs, size.decoders));
}

export function requireBudget(budget: number, least: number, what: string): void {
  if (budget >= least) return;
  throw inputError(
    'Memory budget',
    `${formatSize(budget)} is too little for ${what}`,
    `Raise it to at least ${formatSize(least)}`,
  );
}

/** Returns the bytes available in each memory, in the order of `needsOn`. It is called again before each stage. */
type Budgets = () => number[];

/** How many items fit in every memory, at least one. `countIn` gets the bytes left after the job's fixed needs. */
function fitting(all: MemoryNeeds[], budgets: Budgets, countIn: (needs: MemoryNeeds, room: number) => number): number {
  const bytes = budgets();
  const counts = all.map((needs, index) => countIn(needs, Math.max(1, bytes[index] - needs.shared)));
  return Math.max(1, Math.floor(Math.min(...counts, Number.MAX_SAFE_INTEGER)));
}

export function limitsWithin(device: DeviceName, blocks: Blocks, budgets: Budgets, size: JobSize): Limits {
  const all = needsOn(device, blocks, size);
  const within = (fixed: number, each: number, room: number): number => (each > 0 ? (room - fixed) / each : Infinity);
  const blocksAtOnce = (heads: number): number =>
    fitting(all, budgets, (needs, room) =>
      within(mostOf(size.decoders, needs.headWorking), mostOf(size.decoders, needs.perHeadBlock), room / heads),
    );
  return {
    ...blocks,
    stageLayers: (decoder) =>
      fitting(all, budgets, (needs, room) => within(needs.working(decoder), needs.perLayer(decoder), room)),
    expertsAtOnce: (mixture) =>
      fitting(all, budgets, (needs, room) => within(needs.routing(mixture), needs.perExpert(mixture), room)),
    ...(keepsWeightsAsStored(device) && { blocksAtOnce }),
  };
}

function blocksWithin(device: DeviceName, budgets: number[], size: JobSize): Blocks {
  if (!keepsWeightsAsStored(device)) return smallestBlocks(device);
  const fits = (blocks: Blocks): boolean =>
    needsOn(device, blocks, size).every(
      (needs, index) =>
        leastOf(needs, size.decoders) <= needs.shared + MOST_SHARE_FOR_CALLS * (budgets[index] - needs.shared),
    );
  const { shareOfBudget, bytes } = STATES_BESIDE_A_CARD;
  const allStates = 4 * Math.max(size.tokens, size.scored ?? 0) * mostOf(size.decoders, stateWidth);
  const kept = allStates <= Math.min(bytes, shareOfBudget * budgets[1]) ? { statesInMemory: allStates } : {};
  return CUDA_BLOCKS.map((blocks) => ({ ...blocks, ...kept })).find(fits) ?? smallestBlocks(device);
}

/** Each lane has working memory of its own, and a copy of the weights that it cannot read from their files. */
function lanesWithin(budget: number, size: JobSize): Pick<Limits, 'layersInLanes' | 'headInLanes'> {
  const needs = foldedNeeds(CPU_BLOCKS, size);
  const suits = (weights: Tensor[], bytes: number): boolean => {
    const count = sumOf(weights, ({ shape }) => elementCount(shape));
    const copied = weights.every(({ kind }) => kind === 'stored') ? 0 : 4 * count;
    return count >= FEWEST_WEIGHTS_IN_A_LANE && needs.shared + LANE_COUNT * (BYTES_PER_LANE + bytes + copied) <= budget;
  };
  const blockOf = ({ head, vocabSize }: Decoder): Tensor => ({
    ...head.weight,
    shape: [Math.min(CPU_BLOCKS.vocabularyBlock, vocabSize), head.weight.shape[1]],
  });
  return {
    layersInLanes(decoder) {
      // Two allocating threads fragment the heap, which can double what a layer takes.
      const bytes = needs.working(decoder) + 2 * needs.perLayer(decoder);
      return decoder.layers.every((layer) => suits(weightsOf([layer]), bytes));
    },
    headInLanes:
      size.decoders.length > 0 &&
      size.decoders.every((decoder) => suits([blockOf(decoder), blockOf(decoder)], headPairBytes(needs, decoder))),
  };
}

/** The memory for one model's head in a session: the whole head on CUDA, and one vocabulary block elsewhere. */
function headBytes(needs: MemoryNeeds, decoder: Decoder, limits: Limits): number {
  const blocks = limits.blocksAtOnce ? Math.ceil(decoder.vocabSize / limits.vocabularyBlock) : 1;
  return needs.headWorking(decoder) + blocks * needs.perHeadBlock(decoder);
}

/** The reference is the first decoder. */
function headsWithin(all: MemoryNeeds[], budgets: Budgets, size: JobSize, limits: Limits): Limits['headsAtOnce'] {
  const { decoders, tokens, scored = 0 } = size;
  if (decoders.length === 0) return undefined;
  const headWork = scored * elementCount(decoders[0].head.weight.shape);
  const share = headWork / (2 * headWork + tokens * bodyWork(decoders[0]));
  if (headWork < LEAST_HEAD_WORK || share < LEAST_HEAD_SHARE) return undefined;
  const lanes = limits.headInLanes ? LANE_COUNT : 1;
  const checkpointsIn = (needs: MemoryNeeds, room: number): number => {
    const each = lanes * mostOf(decoders, (decoder) => headBytes(needs, decoder, limits)) + scored * BYTES_PER_TOKEN;
    return (room - lanes * BYTES_PER_LANE) / each - 1;
  };
  return () => Math.min(MOST_HEADS_AT_ONCE, fitting(all, budgets, checkpointsIn));
}

function budgetsOn(device: DeviceName, allowedBytes: number | null): Budgets {
  if (keepsWeightsAsStored(device)) return () => [cardBudget(allowedBytes), hostBudget(allowedBytes)];
  // On a GPU, larger stages save copying hidden states.
  return () => [device === 'cpu' ? (allowedBytes ?? CPU_STAGE_BYTES) : sharedBudget(device, allowedBytes)];
}

export function planLimits(device: DeviceName, allowedBytes: number | null, size: JobSize): Limits {
  requireBudget(allowedBytes ?? Infinity, leastBytes(device, size), 'one layer of this model');
  const budgets = budgetsOn(device, allowedBytes);
  const blocks = blocksWithin(device, budgets(), size);
  const lanes = device === 'cpu' ? lanesWithin(allowedBytes ?? CPU_LANES_BYTES, size) : {};
  const limits = { ...limitsWithin(device, blocks, budgets, size), ...lanes };
  return { ...limits, headsAtOnce: headsWithin(needsOn(device, blocks, size), budgets, size, limits) };
}

/** The expected peak memory on the device under these limits. */
export function plannedBytes(device: DeviceName, limits: Limits, size: JobSize): number {
  const [needs] = needsOn(device, limits, size);
  const stages = size.decoders.flatMap((decoder) => {
    const mixtures = mixturesOf(decoder);
    const layers =
      mixtures.length === decoder.layers.length ? 1 : Math.min(decoder.layers.length, limits.stageLayers(decoder));
    const blocks = Math.min(limits.blocksAtOnce?.(2) ?? 1, Math.ceil(decoder.vocabSize / limits.vocabularyBlock));
    return [
      limits.layersInLanes?.(decoder)
        ? LANE_COUNT * (needs.working(decoder) + needs.perLayer(decoder))
        : needs.working(decoder) + layers * needs.perLayer(decoder),
      2 * (needs.headWorking(decoder) + blocks * needs.perHeadBlock(decoder)),
      ...mixtures.slice(0, 1).map((mixture) => {
        const experts = Math.min(mixture.experts.length, limits.expertsAtOnce(mixture));
        return needs.routing(mixture) + experts * needs.perExpert(mixture);
      }),
    ];
  });
  return needs.shared + Math.max(0, ...stages);
}
