import { closeSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../base/errors';
import { namesIn, statOf } from '../../files/read';
import { writeAtomically } from '../../files/write';
import { KEEP_NOW_FILE, KEPT_STAGE_PREFIX } from '../../protocol/jobs';
import type { Resumption } from '../forward/engine';
import { fileRows, inPieces, type Rows } from '../forward/rows';

const KEEP_EVERY_MS = 60_000;
/** On a slow disk, states are saved less often so that saving takes at most this share of the time. */
const MOST_SHARE_OF_TIME = 0.05;

/** Saves a forward pass's hidden states to disk now and then, so that a killed task can resume. */
export class KeptStages implements Resumption {
  private readonly prefix: string;
  private due = performance.now() + KEEP_EVERY_MS;

  /** `key` must identify the weights, the tokens and the precision. */
  constructor(
    private readonly folder: string,
    key: string,
    private readonly warn: (message: string) => void,
  ) {
    this.prefix = `${KEPT_STAGE_PREFIX}${key}-`;
  }

  restore(hidden: Rows): number {
    const isWhole = (layers: number): boolean => statOf(this.fileOf(layers))?.size === hidden.count * hidden.width * 4;
    const layers = Math.max(0, ...this.kept().filter(isWhole));
    if (layers === 0) return 0;
    const descriptor = openSync(this.fileOf(layers), 'r');
    try {
      let row = 0;
      for (const piece of inPieces(fileRows(descriptor, hidden.count, hidden.width))) {
        hidden.write(row, piece);
        row += piece.length / hidden.width;
      }
    } finally {
      closeSync(descriptor);
    }
    this.warn(`This task was interrupted, and resumes after layer ${layers}.`);
    return layers;
  }

  keep(hidden: Rows, layersDone: number): void {
    const startedAt = performance.now();
    if (startedAt < this.due && !statOf(join(this.folder, KEEP_NOW_FILE))) return;
    try {
      writeAtomically(this.fileOf(layersDone), inPieces(hidden));
      for (const layers of this.kept()) if (layers !== layersDone) rmSync(this.fileOf(layers), { force: true });
    } catch (error) {
      this.warn(
        `Progress cannot be saved in ${this.folder} (${messageOf(error)}), so this task will start over if it is interrupted.`,
      );
    }
    this.due = performance.now() + Math.max(KEEP_EVERY_MS, (performance.now() - startedAt) / MOST_SHARE_OF_TIME);
  }

  private kept(): number[] {
    return namesIn(this.folder)
      .filter((name) => name.startsWith(this.prefix))
      .map((name) => Number(name.slice(this.prefix.length)))
      .filter(Number.isInteger);
  }

  private fileOf(layers: number): string {
    return join(this.folder, this.prefix + layers);
  }
}
