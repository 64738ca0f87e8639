import { sliceRows } from '../checkpoints/tensor';
import type { Head } from '../models/decoder';
import type { BuiltModel } from '../models/graph';
import { buildHeadBlock, buildJensenShannonBlock, HEAD, type BlockSum } from '../models/headGraph';
import type { Precision } from '../protocol/results';
import type { Pass } from './forward';
import { lanesOf } from './lanes';
import { halveHeadBlock, shrinkingToFit } from './outOfMemory';
import { readAhead } from './readAhead';
import { inRelay } from './relay';
import type { Rows } from './rows';
import { withSession, type Feed, type Outputs, type Runtime } from './runtime';
import { TopTokens } from './topTokens';
import { VocabularySums, type TokenScores } from './vocabularySums';

export interface HeadInput {
  /** Without one, the states are logits already. */
  head?: Head;
  states: Rows;
}

/** `p` is the checkpoint and `q` the reference. */
type Both<T> = Record<'p' | 'q', T>;

export function reductionsOn({ device, precision = 'float32' }: Runtime): Precision {
  return (device === 'cpu' || device === 'cuda') && precision === 'float32' ? 'float64' : 'float32';
}

function vocabularyOf({ head, states }: HeadInput): number {
  return head ? head.weight.shape[0] : states.width;
}

/** The rows from `start` up to `end`, and `size` ids from `firstId` on. */
interface Block {
  start: number;
  end: number;
  firstId: number;
  size: number;
}

function blockFeed({ head, states }: HeadInput, { start, end, firstId, size }: Block): Feed {
  if (head) return { data: states.read(start, end), shape: [end - start, states.width] };
  const data = new Float32Array((end - start) * size);
  for (let row = start; row < end; row++) data.set(states.readPart(row, firstId, size), (row - start) * size);
  return { data, shape: [end - start, size] };
}

interface BlockWork {
  build(heads: Both<Head | undefined>, size: number): BuiltModel;
  feeds(block: Block): Record<string, Feed>;
  take(block: Block, outputs: Outputs): void;
}

/** Over the ids from `fromId` up to `endId`. The vocabulary is outermost, so each weight is read once. */
async function eachBlock(
  { runtime, tree, limits, onWork }: Pass,
  sides: Both<HeadInput>,
  fromId: number,
  endId: number,
  work: BlockWork,
): Promise<void> {
  const rowCount = tree.rowTargets.length;
  const workPerLogit = [sides.p, sides.q].reduce((total, { head }) => total + (head?.weight.shape[1] ?? 1), 0);
  const sizeFrom = (firstId: number): number => Math.min(limits.vocabularyBlock, endId - firstId);
  const headsFrom = (firstId: number): (Head | undefined)[] =>
    [sides.p, sides.q].map(
      ({ head }) => head && { ...head, weight: sliceRows(head.weight, firstId, sizeFrom(firstId)) },
    );
  const lanes = lanesOf(runtime, limits.headInLanes);
  await inRelay(lanes, Math.ceil((endId - fromId) / limits.vocabularyBlock), (step, lane, turn) => {
    const firstId = fromId + step * limits.vocabularyBlock;
    const nextId = firstId + lanes.length * limits.vocabularyBlock;
    const size = sizeFrom(firstId);
    const [p, q] = headsFrom(firstId);
    return withSession(lane, work.build({ p, q }, size), async (session) => {
      if (nextId < endId) readAhead(headsFrom(nextId).flatMap((head) => head?.weight ?? []));
      for (let start = 0; start < rowCount; start += limits.headTokens) {
        const block = { start, end: Math.min(rowCount, start + limits.headTokens), firstId, size };
        const states = {
          [HEAD.checkpointStates]: blockFeed(sides.p, block),
          [HEAD.referenceStates]: blockFeed(sides.q, block),
        };
        const outputs = await session.run({ ...states, ...work.feeds(block) });
        // The sums' last bits depend on the order of the blocks.
        await turn.waitFor(block.end);
        work.take(block, outputs);
        turn.handOn(block.end);
        onWork((block.end - start) * size * workPerLogit);
      }
    });
  });
}

async function sumVocabulary(
  pass: Pass,
  sides: Both<HeadInput>,
  temperature: number,
  fromId: number,
  endId: number,
): Promise<Omit<HeadScores, 'leftOut'>> {
  const { rowTargets } = pass.tree;
  const sums = new VocabularySums(rowTargets);
  const top = { p: new TopTokens(rowTargets.length), q: new TopTokens(rowTargets.length) };
  await eachBlock(pass, sides, fromId, endId, {
    build: (heads, size) => buildHeadBlock(heads, size, temperature, reductionsOn(pass.runtime)),
    feeds({ start, end, firstId, size }) {
      const data = rowTargets.slice(start, end).map((id) => Math.max(0, Math.min(size - 1, id - firstId)));
      return { [HEAD.target]: { data, shape: [end - start, 1] } };
    },
    take({ start, end, firstId, size }, outputs) {
      sums.add(start, firstId, firstId + size, outputs as Record<BlockSum, Outputs[string]>);
      for (const side of ['p', 'q'] as const)
        top[side].add(start, end - start, firstId, outputs[HEAD.topLogits(side)], outputs[HEAD.topPlaces(side)]);
    },
  });
  return { ...sums.finish(), top, logMass: { p: sums.logMass('p'), q: sums.logMass('q') } };
}

export interface HeadScores extends TokenScores {
  /** The most probability that the larger model puts, at any token, on ids that the other lacks. */
  leftOut: number;
  top: Both<TopTokens>;
  logMass: Both<Float64Array>;
}

async function compareOnce(pass: Pass, p: HeadInput, q: HeadInput, temperature: number): Promise<HeadScores> {
  const [ours, theirs] = [p, q].map(vocabularyOf);
  const scores = await sumVocabulary(pass, { p, q }, temperature, 0, Math.min(ours, theirs));
  if (ours === theirs) return { ...scores, leftOut: 0 };
  const [larger, side] = ours > theirs ? ([p, 'p'] as const) : ([q, 'q'] as const);
  const extra = await sumVocabulary(
    pass,
    { p: larger, q: larger },
    temperature,
    Math.min(ours, theirs),
    vocabularyOf(larger),
  );
  const shares = scores.logMass[side].map((kept, row) => 1 / (1 + Math.exp(kept - extra.logMass[side][row])));
  return { ...scores, leftOut: shares.reduce((most, share) => Math.max(most, share), 0) };
}

/** Compares the two next-token distributions at every scored token, over the ids that both have. */
export function compareHeads(pass: Pass, p: HeadInput, q: HeadInput, temperature: number): Promise<HeadScores> {
  return shrinkingToFit(
    pass.runtime.device,
    () => halveHeadBlock(pass.limits),
    () => compareOnce(pass, p, q, temperature),
  );
}

/** A second pass, since the mixture of two distributions needs their totals first. It needs float64, so it may use the CPU. */
export async function jensenShannonOf(
  pass: Pass,
  sides: Both<HeadInput>,
  temperature: number,
  logMass: Both<Float64Array>,
): Promise<Float64Array> {
  const divergence = new Float64Array(pass.tree.rowTargets.length);
  const runtime = reductionsOn(pass.runtime) === 'float64' ? pass.runtime : ({ device: 'cpu' } as const);
  await eachBlock({ ...pass, runtime }, sides, 0, Math.min(vocabularyOf(sides.p), vocabularyOf(sides.q)), {
    build: (heads) => buildJensenShannonBlock(heads, temperature),
    feeds: ({ start, end }) =>
      Object.fromEntries(
        (['p', 'q'] as const).map((side) => [
          HEAD.logMass(side),
          { data: logMass[side].subarray(start, end), shape: [end - start, 1] },
        ]),
      ),
    take: ({ start }, outputs) => outputs[HEAD.jensenShannon].forEach((part, row) => (divergence[start + row] += part)),
  });
  return divergence;
}
