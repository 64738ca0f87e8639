import { sliceRows, type Tensor } from '../checkpoints/tensor';
import { buildHeadBlock, HEAD, type BlockSum } from '../models/headGraph';
import type { DeviceName, Precision } from '../protocol/results';
import type { Pass } from './forward';
import type { Rows } from './rows';
import { withSession, type Feed, type Outputs } from './runtime';
import { VocabularySums, type TokenScores } from './vocabularySums';

export interface HeadInput {
  /** [vocabulary, hidden] */
  head: Tensor;
  states: Rows;
}

export function reductionsOn(device: DeviceName): Precision {
  return device === 'cpu' || device === 'cuda' ? 'float64' : 'float32';
}

/** Compares the two next-token distributions at every scored token. The vocabulary is outermost, so each weight is read once. */
export async function compareHeads(
  pass: Pass,
  checkpoint: HeadInput,
  reference: HeadInput,
  temperature: number,
): Promise<TokenScores> {
  const { runtime, tree, limits, onWork } = pass;
  const [vocabSize] = checkpoint.head.shape;
  const rowCount = tree.rowTargets.length;
  const sums = new VocabularySums(tree.rowTargets);
  for (let firstId = 0; firstId < vocabSize; firstId += limits.vocabularyBlock) {
    const size = Math.min(limits.vocabularyBlock, vocabSize - firstId);
    const [ours, theirs] = [checkpoint, reference].map(({ head }) => sliceRows(head, firstId, size));
    await withSession(
      runtime,
      buildHeadBlock(ours, theirs, temperature, reductionsOn(runtime.device)),
      async (session) => {
        for (let start = 0; start < rowCount; start += limits.headTokens) {
          const end = Math.min(rowCount, start + limits.headTokens);
          const feed = ({ states }: HeadInput): Feed => ({
            data: states.read(start, end),
            shape: [end - start, states.width],
          });
          const targets = tree.rowTargets.slice(start, end).map((id) => Math.max(0, Math.min(size - 1, id - firstId)));
          const outputs = await session.run({
            [HEAD.checkpointStates]: feed(checkpoint),
            [HEAD.referenceStates]: feed(reference),
            [HEAD.target]: { data: targets, shape: [end - start, 1] },
          });
          sums.add(start, firstId, firstId + size, outputs as Record<BlockSum, Outputs[string]>);
          onWork((end - start) * size * (checkpoint.states.width + reference.states.width));
        }
      },
    );
  }
  return sums.finish();
}
