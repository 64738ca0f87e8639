import { readFloats, sliceRows } from '../checkpoints/tensor';
import { keyValueSize, type Decoder } from '../models/decoder';
import { rotaryTables } from '../models/rope';
import { buildStage, STAGE } from '../models/stageGraph';
import { layerWork, type Limits } from './budget';
import { attentionMask, cutChunks, nodesSeenLater, pastLength, type Chunk } from './chunks';
import { createRows, type Rows } from './rows';
import { withSession, type Feed, type Runtime } from './runtime';
import type { TokenTree } from './tokenTree';

export interface Pass {
  runtime: Runtime;
  tree: TokenTree;
  limits: Limits;
  /** Told of each piece of work done, in multiplications by a weight. */
  onWork: (work: number) => void;
}

/** Reads only the rows in use, so the embedding table is never loaded. */
function embed(decoder: Decoder, tree: TokenTree, { start, end }: Chunk): Float32Array {
  const { hiddenSize, embedding, positions } = decoder;
  const hidden = new Float32Array((end - start) * hiddenSize);
  for (let node = start; node < end; node++) {
    const at = (node - start) * hiddenSize;
    hidden.set(readFloats(sliceRows(embedding, tree.tokens[node], 1)), at);
    if (positions.kind !== 'learned') continue;
    readFloats(sliceRows(positions.table, tree.positions[node], 1)).forEach(
      (value, index) => (hidden[at + index] += value),
    );
  }
  return hidden;
}

function positionFeeds(decoder: Decoder, tree: TokenTree, chunk: Chunk, windows: Set<number>): Record<string, Feed> {
  const count = chunk.end - chunk.start;
  const feeds: Record<string, Feed> = {};
  for (const window of windows) {
    feeds[STAGE.mask(window)] = {
      data: attentionMask(tree, chunk, window),
      shape: [count, pastLength(tree, chunk) + count],
    };
  }
  if (decoder.positions.kind === 'rotary') {
    const { cos, sin } = rotaryTables(decoder.positions, tree.positions.subarray(chunk.start, chunk.end));
    feeds[STAGE.cos] = { data: cos, shape: [count, 1, decoder.headSize] };
    feeds[STAGE.sin] = { data: sin, shape: [count, 1, decoder.headSize] };
  }
  return feeds;
}

/** Takes every chunk through the layers from `first` up to `end`, replacing its rows in `hidden`. */
async function runStage(
  { runtime, tree, limits, onWork }: Pass,
  decoder: Decoder,
  first: number,
  end: number,
  hidden: Rows,
): Promise<void> {
  const layers = decoder.layers.slice(first, end);
  const windows = new Set(layers.map((layer) => layer.window));
  const workPerToken = layers.reduce((total, layer) => total + layerWork(layer), 0);
  const width = keyValueSize(decoder);
  // Keys and values along the current path through the tree, by position.
  const paths = layers.flatMap((_, offset) =>
    (['key', 'value'] as const).map((part) => ({
      layer: first + offset,
      part,
      values: new Float32Array(tree.longest * width),
    })),
  );
  await withSession(runtime, buildStage(decoder, first, end), async (session) => {
    for (const chunk of cutChunks(tree, limits.chunkTokens, limits.attentionCells / decoder.queryHeads)) {
      const count = chunk.end - chunk.start;
      const past = pastLength(tree, chunk);
      const feeds = positionFeeds(decoder, tree, chunk, windows);
      const input = first === 0 ? embed(decoder, tree, chunk) : hidden.read(chunk.start, chunk.end);
      feeds[STAGE.hidden] = { data: input, shape: [count, decoder.hiddenSize] };
      for (const { layer, part, values } of paths)
        feeds[STAGE.past(layer, part)] = { data: values.subarray(0, past * width), shape: [past, width] };

      const outputs = await session.run(feeds);
      hidden.write(chunk.start, outputs[STAGE.result] as Float32Array);
      for (const node of nodesSeenLater(tree, chunk)) {
        const at = (node - chunk.start) * width;
        for (const { layer, part, values } of paths) {
          values.set(outputs[STAGE.present(layer, part)].subarray(at, at + width), tree.positions[node] * width);
        }
      }
      onWork(count * workPerToken);
    }
  });
}

/** What the output head reads for each scored token: [rows, hidden], after the final norm. */
export async function finalStates(pass: Pass, decoder: Decoder): Promise<Rows> {
  const { tree, limits } = pass;
  const depth = decoder.layers.length;
  const hidden = createRows(tree.tokens.length, decoder.hiddenSize, limits.statesInMemory);
  try {
    const step = limits.stageLayers(decoder);
    for (let first = 0; first < depth; first += step)
      await runStage(pass, decoder, first, Math.min(depth, first + step), hidden);
    const scored = createRows(tree.rowNodes.length, decoder.hiddenSize, limits.statesInMemory);
    tree.rowNodes.forEach((node, row) => scored.write(row, hidden.read(node, node + 1)));
    return scored;
  } finally {
    hidden.close();
  }
}
