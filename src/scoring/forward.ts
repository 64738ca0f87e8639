import { longTextsBeyond, type Decoder } from '../models/decoder';
import { runLayers, type Engine } from './layers';
import { createRows, type Rows } from './rows';
import type { TokenTree } from './tokenTree';
import { treeWalk } from './treeWalk';

export interface Pass extends Engine {
  tree: TokenTree;
}

/** What the output head reads for each scored token: [rows, hidden], after the final norm. */
export async function finalStates(pass: Pass, decoder: Decoder): Promise<Rows> {
  const { tree, limits } = pass;
  const beyond = longTextsBeyond(decoder);
  const isLong = (rows: Int32Array): boolean => tree.positions[tree.rowNodes[rows[rows.length - 1]]] + 2 > beyond;
  const scored = createRows(tree.rowNodes.length, decoder.hiddenSize, limits.statesInMemory);
  // Under LongRoPE a long and a short text differ even in the tokens that they share, so the tree may run twice.
  const kinds = new Set(tree.segmentRows.filter((rows) => rows.length > 0).map(isLong));
  const engine = { ...pass, onWork: (work: number) => pass.onWork(work / kinds.size) };
  for (const longText of kinds) {
    const hidden = await runLayers(engine, decoder, { ...treeWalk(decoder, tree, limits), longText });
    for (const rows of tree.segmentRows.filter((each) => isLong(each) === longText))
      for (const row of rows) scored.write(row, hidden.read(tree.rowNodes[row], tree.rowNodes[row] + 1));
    hidden.close();
  }
  return scored;
}
