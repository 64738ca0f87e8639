import { inputError, messageOf } from '../base/errors';
import type { Decoder } from '../models/decoder';
import type { DeviceName } from '../results/result';
import type { Limits } from './budget';
import { LaneLost } from './devices/lane';
import { LANE_COUNT } from './devices/lanes';
import { mixturesOf } from './work';

const FEWEST_TOKENS = 16;
const FEWEST_IDS = 256;

/** The out-of-memory messages of the runtime's allocators, CUDA, WebGPU, DirectML and V8. */
const OUT_OF_MEMORY =
  /failed to allocate|bad.alloc|out.?of.?(\w+.)?memory|alloc(ation)?.failed|cannot allocate memory|Invalid Buffer|exceeds the max buffer size|larger than the maximum storage buffer|8007000E/i;

export function isOutOfMemory(error: unknown): boolean {
  return OUT_OF_MEMORY.test(messageOf(error));
}

function nothingFits(device: DeviceName, error: unknown): Error {
  const cause = `this device runs out of memory even with the smallest unit of work (${messageOf(error).split('\n')[0].slice(0, 200)})`;
  return inputError(`Device ${device}`, cause, 'Free some of its memory, or choose another device');
}

/** Halves the stage, or the chunk once a stage is one layer. Returns false if neither can shrink any further. */
export function halveStage(limits: Limits, decoder: Decoder): boolean {
  const atOnce = limits.layersInLanes?.(decoder) ? LANE_COUNT : limits.stageLayers(decoder);
  const layers = Math.min(atOnce, decoder.layers.length);
  limits.layersInLanes = undefined;
  const experts = Math.max(
    1,
    ...mixturesOf(decoder).map((each) => Math.min(limits.expertsAtOnce(each), each.experts.length)),
  );
  if (layers > 1 || experts > 1) {
    const { stageLayers, expertsAtOnce } = limits;
    limits.stageLayers = (model) => Math.min(stageLayers(model), Math.ceil(layers / 2));
    limits.expertsAtOnce = (mixture) => Math.min(expertsAtOnce(mixture), Math.ceil(experts / 2));
    return true;
  }
  if (limits.chunkTokens <= FEWEST_TOKENS) return false;
  limits.chunkTokens = Math.ceil(limits.chunkTokens / 2);
  limits.chunkTiles &&= Math.ceil(limits.chunkTiles / 2);
  limits.attentionCells /= 2;
  return true;
}

export function halveHeadBlock(limits: Limits, vocabSize: number): boolean {
  limits.headInLanes = false;
  const { blocksAtOnce } = limits;
  const blocksHeld = Math.ceil(vocabSize / limits.vocabularyBlock);
  // The block size is halved below, so the number of blocks must not grow to make up for it.
  if (blocksAtOnce) limits.blocksAtOnce = (heads) => Math.min(blocksAtOnce(heads), blocksHeld);
  if (limits.vocabularyBlock <= FEWEST_IDS && limits.headTokens <= FEWEST_TOKENS) return false;
  if (limits.vocabularyBlock > FEWEST_IDS) limits.vocabularyBlock = Math.ceil(limits.vocabularyBlock / 2);
  if (limits.headTokens > FEWEST_TOKENS) limits.headTokens = Math.ceil(limits.headTokens / 2);
  return true;
}

/** Runs `work` again when it loses a lane, or runs out of memory and `halve` can still make it smaller. */
export async function shrinkingToFit<T>(device: DeviceName, halve: () => boolean, work: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await work();
    } catch (error) {
      if (error instanceof LaneLost) {
        console.error(`Continuing without worker threads: ${error.message}`);
        continue;
      }
      if (!isOutOfMemory(error)) throw error;
      if (!halve()) throw nothingFits(device, error);
      console.error(`Out of memory, so retrying with half as much work at a time: ${messageOf(error)}`);
    }
  }
}
