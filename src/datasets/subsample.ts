import { createHash } from 'node:crypto';
import { subsampleLabel } from '../results/kl/labels';
import type { RawRow } from './formats/rowFile';

const RANK_BYTES = 6;
const RANKS_IN_A_HASH = 10;

interface Ranked extends RawRow {
  rank: number;
  /** Line numbers cannot give the order, since a JSON list may be all on one line. */
  index: number;
}

export function subsampleNote(subsample: { kept: number; of: number; seed: number }): string {
  return `${subsampleLabel(subsample)}. To score more, raise the maximum number of rows (--max-rows), or set it to 0 for no limit.`;
}

/** Keeps the rows of lowest random rank, so a larger subsample with the same seed contains a smaller one. */
export class Subsample {
  /** Rows offered so far. */
  count = 0;
  private kept: Ranked[] = [];
  private cutoff = Infinity;
  private ranks = Buffer.of();

  constructor(
    private readonly most: number,
    private readonly seed: number,
  ) {}

  /** A row's rank depends only on its index in the set, so every file format keeps the same rows. */
  offer(line: number, value: () => unknown): void {
    const slot = this.count % RANKS_IN_A_HASH;
    if (slot === 0) this.ranks = createHash('sha512').update(`${this.seed}:${this.count}`).digest();
    this.count++;
    const rank = this.ranks.readUIntLE(slot * RANK_BYTES, RANK_BYTES);
    if (rank > this.cutoff) return;
    this.kept.push({ line, value: value(), rank, index: this.count });
    if (this.kept.length < 2 * this.most) return;
    this.kept = this.lowest(this.most);
    this.cutoff = this.kept[this.most - 1].rank;
  }

  /** In file order. */
  rows(most = this.most): RawRow[] {
    return this.lowest(most).sort((first, second) => first.index - second.index);
  }

  private lowest(count: number): Ranked[] {
    return this.kept.toSorted((first, second) => first.rank - second.rank).slice(0, count);
  }
}
