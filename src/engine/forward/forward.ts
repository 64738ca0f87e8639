import { longTextsBeyond, stateWidth, type Decoder } from '../../models/decoder';
import type { Engine } from './engine';
import { runLayers, type TakeStates } from './layers';
import { createRows, type Rows } from './rows';
import type { TokenTree } from './tokenTree';
import { treeWalk } from './treeWalk';

export interface Pass extends Engine {
  tree: TokenTree;
}

/**
 * Every node's hidden state between two layers, keyed by whether the text counts as long. Under LongRoPE a long and a
 * short text differ even in the tokens that they share, so the tree may run twice.
 */
export type LayerInputs = Map<boolean, Rows>;

function isLong({ positions, rowNodes }: TokenTree, rows: Int32Array, beyond: number): boolean {
  return positions[rowNodes[rows[rows.length - 1]]] + 2 > beyond;
}

/** `takerFor` returns the callback that receives the hidden states of long texts, or of short ones. */
async function runTree(
  pass: Pass,
  decoder: Decoder,
  { inputs, inputLayers = 0, finalNorm }: { inputs?: LayerInputs; inputLayers?: number; finalNorm: boolean },
  takerFor: (longText: boolean) => TakeStates,
): Promise<void> {
  const { tree, limits } = pass;
  const beyond = longTextsBeyond(decoder);
  const kinds = new Set(tree.segmentRows.filter(({ length }) => length > 0).map((rows) => isLong(tree, rows, beyond)));
  const engine = { ...pass, onWork: (work: number) => pass.onWork(work / kinds.size) };
  for (const longText of kinds) {
    if (inputs && !inputs.has(longText)) throw new Error('the cached hidden states belong to different texts');
    const source = { ...treeWalk(decoder, tree, limits), longText, input: inputs?.get(longText), inputLayers };
    await runLayers(engine, decoder, source, takerFor(longText), finalNorm);
  }
}

/** The hidden states after the last layer, without the final norm. `inputs` replace the embedding. */
export async function layerOutputs(pass: Pass, decoder: Decoder, inputs?: LayerInputs): Promise<LayerInputs> {
  const outputs: LayerInputs = new Map();
  const takerFor = (longText: boolean): TakeStates => {
    const rows = createRows(pass.tree.tokens.length, stateWidth(decoder), pass.limits.statesInMemory);
    outputs.set(longText, rows);
    return (start, states) => rows.write(start, states);
  };
  try {
    await runTree(pass, decoder, { inputs, finalNorm: false }, takerFor);
    return outputs;
  } catch (error) {
    outputs.forEach((rows) => rows.close());
    throw error;
  }
}

/** Returns a callback that copies each node's hidden state into the wanted rows that the node predicts. */
function scoredRowsTaker({ rowNodes }: TokenTree, isWanted: Uint8Array, scored: Rows): TakeStates {
  const { width } = scored;
  return (firstNode, states) => {
    const endNode = firstNode + states.length / width;
    let [start, beyond] = [0, rowNodes.length];
    while (start < beyond) {
      const middle = (start + beyond) >> 1;
      if (rowNodes[middle] < firstNode) start = middle + 1;
      else beyond = middle;
    }
    for (let end = start + 1; rowNodes[start] < endNode; start = end++) {
      if (!isWanted[start]) continue;
      while (isWanted[end] && rowNodes[end] < endNode && rowNodes[end] === rowNodes[end - 1] + 1) end++;
      const from = rowNodes[start] - firstNode;
      scored.write(start, states.subarray(from * width, (from + end - start) * width));
    }
  };
}

/**
 * What the output head reads for each scored token: [rows, hidden], after the final norm.
 * `inputs` have been through the decoder's first `inputLayers` layers.
 */
export async function finalStates(pass: Pass, decoder: Decoder, inputs?: LayerInputs, inputLayers = 0): Promise<Rows> {
  const { tree, limits } = pass;
  const beyond = longTextsBeyond(decoder);
  const scored = createRows(tree.rowNodes.length, decoder.hiddenSize, limits.statesInMemory);
  const takerFor = (longText: boolean): TakeStates => {
    const isWanted = new Uint8Array(scored.count);
    for (const rows of tree.segmentRows.filter((each) => isLong(tree, each, beyond) === longText))
      for (const row of rows) isWanted[row] = 1;
    return scoredRowsTaker(tree, isWanted, scored);
  };
  try {
    await runTree(pass, decoder, { inputs, inputLayers, finalNorm: true }, takerFor);
    return scored;
  } catch (error) {
    scored.close();
    throw error;
  }
}
