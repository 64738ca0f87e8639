import { elementCount } from '../checkpoints/tensor';
import { formatSize, GIB, MIB } from '../files/size';
import { keyValueSize, linearsOf, type Decoder, type Layer } from '../models/decoder';
import { inputError } from '../protocol/errors';
import type { DeviceName } from '../protocol/results';

/** How the work is cut up. None of it changes a result beyond rounding. */
export interface Limits {
  stageLayers: (decoder: Decoder) => number;
  chunkTokens: number;
  /** Attention scores alive at once, over all heads. */
  attentionCells: number;
  vocabularyBlock: number;
  headTokens: number;
  /** Hidden states of more bytes than this go to disk. */
  statesInMemory: number;
}

type Blocks = Omit<Limits, 'stageLayers' | 'statesInMemory'>;

/** A CPU wants blocks that stay in its caches; a GPU wants few, large calls. */
const CPU_BLOCKS: Blocks = { chunkTokens: 256, attentionCells: 2 ** 23, vocabularyBlock: 2048, headTokens: 128 };
const GPU_BLOCKS: Blocks = { chunkTokens: 1024, attentionCells: 2 ** 24, vocabularyBlock: 8192, headTokens: 512 };

/** Node, the runtime, and what a large tokenizer leaves behind. */
const FIXED_BYTES = 300 * MIB;
const STATES_IN_MEMORY = 32 * MIB;
/** While a session is built, a weight exists as mapped bytes, as float32 and as a packed copy. */
const BYTES_PER_WEIGHT = 8;
/** The token tree, the running sums and the scores. */
const BYTES_PER_TOKEN = 256;

export function layerWork(layer: Layer): number {
  return linearsOf(layer).reduce((total, { weight }) => total + elementCount(weight.shape), 0);
}

export function bodyWork(decoder: Decoder): number {
  return decoder.layers.reduce((total, layer) => total + layerWork(layer), 0);
}

export interface JobSize {
  decoders: Decoder[];
  tokens: number;
  longest: number;
}

export function planLimits(
  device: DeviceName,
  memoryBytes: number | null,
  { decoders, tokens, longest }: JobSize,
): Limits {
  const blocks = device === 'cpu' ? CPU_BLOCKS : GPU_BLOCKS;
  const shared = FIXED_BYTES + 3 * STATES_IN_MEMORY + tokens * BYTES_PER_TOKEN;
  const chunkTokens = Math.min(blocks.chunkTokens, tokens);
  const layerBytes = (decoder: Decoder): number => {
    const merging = linearsOf(decoder.layers[0]).some(({ weight }) => weight.kind === 'low-rank') ? 2 : 1;
    return (
      layerWork(decoder.layers[0]) * BYTES_PER_WEIGHT * merging +
      2 * (longest + 2 * chunkTokens) * keyValueSize(decoder) * 4
    );
  };
  const activationBytes = (decoder: Decoder): number => {
    const widest = Math.max(...linearsOf(decoder.layers[0]).flatMap(({ weight }) => weight.shape));
    const scores = Math.min(blocks.attentionCells, chunkTokens * (longest + chunkTokens) * decoder.queryHeads);
    return 4 * (6 * chunkTokens * widest + 4 * scores + 6 * longest * keyValueSize(decoder));
  };
  const headBytes = ({ vocabSize, hiddenSize }: Decoder): number =>
    Math.min(blocks.vocabularyBlock, vocabSize) * (2 * hiddenSize * BYTES_PER_WEIGHT + 8 * 8 * blocks.headTokens);

  const least =
    shared +
    Math.max(
      ...decoders.map((decoder) => Math.max(layerBytes(decoder) + activationBytes(decoder), headBytes(decoder))),
    );
  if (memoryBytes !== null && memoryBytes < least) {
    const cause = `${formatSize(memoryBytes)} is too little for one layer of this model`;
    throw inputError('Memory budget', cause, `Allow at least ${formatSize(least)}`);
  }
  // Larger stages gain almost nothing on a CPU; on a GPU they save copying hidden states.
  const budget = memoryBytes ?? Math.max(least, device === 'cpu' ? GIB : 2 * GIB);
  return {
    ...blocks,
    statesInMemory: STATES_IN_MEMORY,
    stageLayers: (decoder) =>
      Math.max(1, Math.floor((budget - shared - activationBytes(decoder)) / layerBytes(decoder))),
  };
}
