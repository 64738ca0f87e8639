import { sliceRows } from '../checkpoints/tensor';
import type { Head } from '../models/decoder';
import { buildHeadBlock, HEAD, type BlockSum } from '../models/headGraph';
import type { DeviceName, Precision } from '../protocol/results';
import type { Pass } from './forward';
import type { Rows } from './rows';
import { withSession, type Feed, type Outputs } from './runtime';
import { VocabularySums, type TokenScores } from './vocabularySums';

export interface HeadInput {
  /** Without one, the states are logits already. */
  head?: Head;
  states: Rows;
}

export function reductionsOn(device: DeviceName): Precision {
  return device === 'cpu' || device === 'cuda' ? 'float64' : 'float32';
}

function vocabularyOf({ head, states }: HeadInput): number {
  return head ? head.weight.shape[0] : states.width;
}

function blockFeed({ head, states }: HeadInput, start: number, end: number, firstId: number, size: number): Feed {
  if (head) return { data: states.read(start, end), shape: [end - start, states.width] };
  const data = new Float32Array((end - start) * size);
  for (let row = start; row < end; row++) data.set(states.readPart(row, firstId, size), (row - start) * size);
  return { data, shape: [end - start, size] };
}

/** Over the ids from `fromId` up to `endId`. The vocabulary is outermost, so each weight is read once. */
async function sumVocabulary(
  { runtime, tree, limits, onWork }: Pass,
  sides: [HeadInput, HeadInput],
  temperature: number,
  fromId: number,
  endId: number,
): Promise<VocabularySums> {
  const rowCount = tree.rowTargets.length;
  const sums = new VocabularySums(tree.rowTargets);
  const workPerLogit = sides.reduce((total, { head }) => total + (head?.weight.shape[1] ?? 1), 0);
  for (let firstId = fromId; firstId < endId; firstId += limits.vocabularyBlock) {
    const size = Math.min(limits.vocabularyBlock, endId - firstId);
    const [ours, theirs] = sides.map(({ head }) => head && { ...head, weight: sliceRows(head.weight, firstId, size) });
    await withSession(
      runtime,
      buildHeadBlock(ours, theirs, temperature, reductionsOn(runtime.device)),
      async (session) => {
        for (let start = 0; start < rowCount; start += limits.headTokens) {
          const end = Math.min(rowCount, start + limits.headTokens);
          const targets = tree.rowTargets.slice(start, end).map((id) => Math.max(0, Math.min(size - 1, id - firstId)));
          const outputs = await session.run({
            [HEAD.checkpointStates]: blockFeed(sides[0], start, end, firstId, size),
            [HEAD.referenceStates]: blockFeed(sides[1], start, end, firstId, size),
            [HEAD.target]: { data: targets, shape: [end - start, 1] },
          });
          sums.add(start, firstId, firstId + size, outputs as Record<BlockSum, Outputs[string]>);
          onWork((end - start) * size * workPerLogit);
        }
      },
    );
  }
  return sums;
}

export interface HeadScores extends TokenScores {
  /** The most probability that the larger model puts, at any token, on ids that the other lacks. */
  leftOut: number;
}

/** Compares the two next-token distributions at every scored token, over the ids that both have. */
export async function compareHeads(
  pass: Pass,
  checkpoint: HeadInput,
  reference: HeadInput,
  temperature: number,
): Promise<HeadScores> {
  const [ours, theirs] = [checkpoint, reference].map(vocabularyOf);
  const sums = await sumVocabulary(pass, [checkpoint, reference], temperature, 0, Math.min(ours, theirs));
  if (ours === theirs) return { ...sums.finish(), leftOut: 0 };
  const [larger, side] = ours > theirs ? ([checkpoint, 'p'] as const) : ([reference, 'q'] as const);
  const extra = await sumVocabulary(pass, [larger, larger], temperature, Math.min(ours, theirs), vocabularyOf(larger));
  const shares = sums.logMass(side).map((kept, row) => 1 / (1 + Math.exp(kept - extra.logMass(side)[row])));
  return { ...sums.finish(), leftOut: shares.reduce((most, share) => Math.max(most, share), 0) };
}
