import { sumOf } from '../../base/lists';
import { sliceRows } from '../../checkpoints/tensors/tensor';
import type { Head } from '../../models/blocks';
import type { BuiltGraph } from '../../models/graph/builtGraph';
import type { GraphTarget } from '../../models/graph/graph';
import {
  buildHeadSums,
  buildJensenShannon,
  buildTokenMasses,
  HEAD,
  sumsFor,
  vocabularyBlocks,
  type Heads,
  type ModelSlot,
  type VocabularyBlock,
} from '../../models/graph/headGraph';
import type { Precision } from '../../results/kl/result';
import { lanesOf } from '../devices/lanes';
import { targetOf, withSession, type Feed, type Feeds, type Outputs, type Runtime } from '../devices/runtime';
import type { Span } from '../forward/chunks';
import type { Pass } from '../forward/forward';
import { overlapped } from '../forward/overlap';
import { inPipeline } from '../forward/pipeline';
import { readAhead } from '../forward/readAhead';
import type { Allocate, Rows } from '../forward/rows';
import { halveHeadBlock, shrinkingToFit } from '../outOfMemory';
import { TopTokens } from './topTokens';
import { VocabularySums, type TokenScores } from './vocabularySums';

export interface HeadInput {
  /** Undefined if `states` are logits already. */
  head?: Head;
  states: Rows;
}

/** `p` is the checkpoint and `q` the reference. */
type Both<T> = Record<'p' | 'q', T>;

interface Sides {
  checkpoints: HeadInput[];
  reference: HeadInput;
  temperature: number;
}

export function reductionsOn({ device, precision = 'float32' }: Runtime): Precision {
  return (device === 'cpu' || device === 'cuda') && precision === 'float32' ? 'float64' : 'float32';
}

function vocabularyOf({ head, states }: HeadInput): number {
  return head ? head.weight.shape[0] : states.width;
}

/** One call's work: some rows, and the consecutive blocks of the vocabulary that its session holds. */
interface HeadCall extends Span {
  blocks: VocabularyBlock[];
}

function idsIn(blocks: VocabularyBlock[]): number {
  return sumOf(blocks, ({ size }) => size);
}

function statesFeed({ head, states }: HeadInput, { start, end, blocks }: HeadCall, allocate: Allocate): Feed {
  if (head) return { data: states.read(start, end, allocate), shape: [end - start, states.width] };
  const size = idsIn(blocks);
  const data = allocate((end - start) * size);
  for (let row = start; row < end; row++)
    data.set(states.readColumns(row, blocks[0].firstId, size), (row - start) * size);
  return { data, shape: [end - start, size] };
}

interface HeadWork {
  build(heads: Heads, target: GraphTarget): BuiltGraph;
  feeds(call: HeadCall): Feeds;
  take(call: HeadCall, outputs: Outputs): void;
}

/**
 * Runs the heads over the ids from `fromId` up to `endId`. The vocabulary is the outer loop, so each weight is read
 * once. The hidden states are read once per session, so a GPU holds as much vocabulary in a session as it can.
 */
async function runHeads(
  { runtime, tree, limits, onWork }: Pass,
  { checkpoints, reference, temperature }: Sides,
  fromId: number,
  endId: number,
  work: HeadWork,
): Promise<void> {
  const rowCount = tree.rowTargets.length;
  const slots: [ModelSlot, HeadInput][] = [['reference', reference], ...checkpoints.entries()];
  const widthOf = ({ head }: HeadInput): number => head?.weight.shape[1] ?? 1;
  // The reference's head counts once for each checkpoint, as it does in the job's estimate.
  const workPerLogit = sumOf(checkpoints, (checkpoint) => widthOf(checkpoint) + widthOf(reference));
  const all = vocabularyBlocks(fromId, endId, limits.vocabularyBlock);
  const atOnce = slots.every(([, { head }]) => head) ? (limits.blocksAtOnce?.(slots.length) ?? 1) : 1;
  const blocksOf = (step: number): VocabularyBlock[] => all.slice(step * atOnce, (step + 1) * atOnce);
  const lanes = lanesOf(runtime, limits.headInLanes);
  await inPipeline(lanes, Math.ceil(all.length / atOnce), (step, lane, turn) => {
    const blocks = blocksOf(step);
    const heads = { checkpoints: checkpoints.map(({ head }) => head), reference: reference.head, blocks, temperature };
    const calls = Array.from({ length: Math.ceil(rowCount / limits.headTokens) }, (_, index) => ({
      start: index * limits.headTokens,
      end: Math.min(rowCount, (index + 1) * limits.headTokens),
      blocks,
    }));
    return withSession(lane, work.build(heads, targetOf(runtime)), (session) => {
      for (const { firstId, size } of blocksOf(step + lanes.length))
        readAhead(slots.flatMap(([, { head }]) => (head ? sliceRows(head.weight, firstId, size) : [])));
      return overlapped(calls, {
        prepare: (call, arrayFor) => ({
          ...Object.fromEntries(
            slots.map(([slot, input]) => [HEAD.states(slot), statesFeed(input, call, arrayFor(HEAD.states(slot)))]),
          ),
          ...work.feeds(call),
        }),
        run: (_call, feeds) => session.run(feeds),
        async take(call, outputs) {
          // Blocks are added in order, since the last bits of the sums depend on it.
          await turn.waitFor(call.end);
          work.take(call, outputs);
          turn.handOn(call.end);
          onWork((call.end - call.start) * idsIn(blocks) * workPerLogit);
        },
      });
    });
  });
}

export interface HeadScores extends TokenScores {
  /** The most probability that the larger model puts, at any token, on ids that the other lacks. */
  leftOut: number;
  top: Both<TopTokens>;
  logMass: Both<Float64Array>;
}

async function sumVocabulary(pass: Pass, sides: Sides, fromId: number, endId: number): Promise<HeadScores[]> {
  const { rowTargets } = pass.tree;
  const theirTop = new TopTokens(rowTargets.length);
  const ours = sides.checkpoints.map(() => ({
    sums: new VocabularySums(rowTargets),
    top: new TopTokens(rowTargets.length),
  }));
  await runHeads(pass, sides, fromId, endId, {
    build: (heads, target) => buildHeadSums(heads, reductionsOn(pass.runtime), target),
    feeds({ start, end, blocks }) {
      const data = new Int32Array((end - start) * blocks.length).map((_, at) => {
        const { firstId, size } = blocks[at % blocks.length];
        return Math.max(0, Math.min(size - 1, rowTargets[start + Math.floor(at / blocks.length)] - firstId));
      });
      return { [HEAD.target]: { data, shape: [end - start, blocks.length] } };
    },
    take({ start, end, blocks }, outputs) {
      blocks.forEach(({ firstId, size }, block) => {
        const addTop = (top: TopTokens, slot: ModelSlot): void =>
          top.add(
            start,
            end - start,
            firstId,
            outputs[HEAD.topLogits(slot, block)],
            outputs[HEAD.topPlaces(slot, block)],
          );
        addTop(theirTop, 'reference');
        ours.forEach(({ sums, top }, index) => {
          sums.add(start, firstId, firstId + size, sumsFor(index, block, outputs));
          addTop(top, index);
        });
      });
    },
  });
  return ours.map(({ sums, top }) => ({
    ...sums.finish(),
    leftOut: 0,
    top: { p: top, q: theirTop },
    logMass: { p: sums.logMass('p'), q: sums.logMass('q') },
  }));
}

async function compareOnce(pass: Pass, sides: Sides): Promise<HeadScores[]> {
  const { checkpoints, reference } = sides;
  const theirs = vocabularyOf(reference);
  if (checkpoints.every((each) => vocabularyOf(each) === theirs)) return sumVocabulary(pass, sides, 0, theirs);
  if (checkpoints.length > 1) throw new Error('only output heads of the same size can be compared together');
  const ours = vocabularyOf(checkpoints[0]);
  const [common, most] = [Math.min(ours, theirs), Math.max(ours, theirs)];
  const [scores] = await sumVocabulary(pass, sides, 0, common);
  const [larger, side] = ours > theirs ? ([checkpoints[0], 'p'] as const) : ([reference, 'q'] as const);
  const [extra] = await sumVocabulary(pass, { ...sides, checkpoints: [larger], reference: larger }, common, most);
  const shares = scores.logMass[side].map((kept, row) => 1 / (1 + Math.exp(kept - extra.logMass[side][row])));
  return [{ ...scores, leftOut: shares.reduce((largest, share) => Math.max(largest, share), 0) }];
}

/** Gives the same scores as comparing each checkpoint alone, but runs the reference's head only once. */
export function compareHeadsTogether(
  pass: Pass,
  checkpoints: HeadInput[],
  reference: HeadInput,
  temperature: number,
): Promise<HeadScores[]> {
  return shrinkingToFit(
    pass.runtime.device,
    () => halveHeadBlock(pass.limits, vocabularyOf(reference)),
    () => compareOnce(pass, { checkpoints, reference, temperature }),
  );
}

/** Compares the two next-token distributions at every scored token, over the ids that both have. */
export async function compareHeads(pass: Pass, p: HeadInput, q: HeadInput, temperature: number): Promise<HeadScores> {
  return (await compareHeadsTogether(pass, [p], q, temperature))[0];
}

/** What a second pass over the heads starts from, once both softmax totals are known. */
export interface SecondPass extends Both<HeadInput> {
  pass: Pass;
  temperature: number;
  logMass: Both<Float64Array>;
}

const sharedVocabulary = ({ p, q }: Both<HeadInput>): number => Math.min(vocabularyOf(p), vocabularyOf(q));

/** A device without float64 leaves it to the CPU. */
function runSecondPass({ pass, p, q, temperature, logMass }: SecondPass, work: HeadWork): Promise<void> {
  const runtime = reductionsOn(pass.runtime) === 'float64' ? pass.runtime : ({ device: 'cpu' } as const);
  return runHeads(
    { ...pass, runtime },
    { checkpoints: [p], reference: q, temperature },
    0,
    sharedVocabulary({ p, q }),
    {
      ...work,
      feeds: (call) => {
        const { start, end } = call;
        return {
          [HEAD.logMass(0)]: { data: logMass.p.subarray(start, end), shape: [end - start, 1] },
          [HEAD.logMass('reference')]: { data: logMass.q.subarray(start, end), shape: [end - start, 1] },
          ...work.feeds(call),
        };
      },
    },
  );
}

export async function jensenShannonOf(second: SecondPass): Promise<Float64Array> {
  const divergence = new Float64Array(second.pass.tree.rowTargets.length);
  await runSecondPass(second, {
    build: buildJensenShannon,
    feeds: () => ({}),
    take: ({ start }, outputs) => outputs[HEAD.jensenShannon].forEach((part, row) => (divergence[start + row] += part)),
  });
  return divergence;
}

/** For each of `uses`, which weigh the rows: every token's probability, summed over them. */
export async function tokenMassesOf(second: SecondPass, uses: Float64Array[]): Promise<Both<Float64Array[]>> {
  const [p, q] = [uses, uses].map((sets) => sets.map(() => new Float64Array(sharedVocabulary(second))));
  await runSecondPass(second, {
    build: buildTokenMasses,
    feeds({ start, end }) {
      const data = new Float64Array(uses.length * (end - start));
      uses.forEach((ofSet, set) => data.set(ofSet.subarray(start, end), set * (end - start)));
      return { [HEAD.uses]: { data, shape: [uses.length, end - start] } };
    },
    take: ({ blocks }, outputs) =>
      blocks.forEach(({ firstId, size }, block) => {
        const add = (sums: Float64Array[], slot: ModelSlot): void =>
          outputs[HEAD.mass(slot, block)].forEach(
            (part, at) => (sums[Math.floor(at / size)][firstId + (at % size)] += part),
          );
        add(p, 0);
        add(q, 'reference');
      }),
  });
  return { p, q };
}
