import type { TokenTree } from './tokenTree';

/** Nodes that run together. In depth-first order, all that they see before `start` are the ancestors of `start`. */
export interface Chunk {
  start: number;
  end: number;
}

/** Finite, since shader languages leave arithmetic on infinities undefined. */
const HIDDEN = -1e30;

/** At least one, since not every device takes an empty tensor. A row beyond the ancestors is masked. */
export function pastLength(tree: TokenTree, chunk: Chunk): number {
  return Math.max(1, tree.positions[chunk.start]);
}

/** `maxCells` bounds tokens × visible tokens, so chunks shrink deep in a long text. */
export function cutChunks(tree: TokenTree, maxTokens: number, maxCells: number): Chunk[] {
  const chunks: Chunk[] = [];
  const total = tree.tokens.length;
  for (let start = 0; start < total;) {
    const fitting = Math.max(1, Math.min(maxTokens, Math.floor(maxCells / (tree.positions[start] + maxTokens))));
    // Even sizes leave no tiny last chunk, which would read all the weights for a few tokens.
    const end = start + Math.ceil((total - start) / Math.ceil((total - start) / fitting));
    chunks.push({ start, end });
    start = end;
  }
  return chunks;
}

/** [tokens, past + tokens], to be added to attention scores. Past column i is the ancestor at position i. */
export function attentionMask(tree: TokenTree, chunk: Chunk, window: number): Float32Array {
  const { start, end } = chunk;
  const past = pastLength(tree, chunk);
  const width = past + end - start;
  const mask = new Float32Array((end - start) * width).fill(HIDDEN);
  for (let node = start; node < end; node++) {
    const row = (node - start) * width;
    const oldest = Math.max(0, tree.positions[node] - window + 1);
    let seen = node;
    for (; seen >= start && tree.positions[seen] >= oldest; seen = tree.parents[seen])
      mask[row + past + seen - start] = 0;
    if (seen >= 0 && seen < start) mask.fill(0, row + oldest, row + Math.max(oldest, tree.positions[seen] + 1));
  }
  return mask;
}

/** The chunk's nodes that later chunks still see. */
export function nodesSeenLater(tree: TokenTree, { start, end }: Chunk): number[] {
  const nodes: number[] = [];
  for (let node = tree.parents[end] ?? -1; node >= start; node = tree.parents[node]) nodes.push(node);
  return nodes;
}
