import type { Grammar, Line } from '../grammar';
import { hasSections } from '../keys';
import type { Output } from '../output';
import { parseDict } from '../python';
import { detached } from '../text';

const TRAINER = 'SkyRL';
const TITLE = /^Step (\d+):$/;
const CONTINUATION = /^['"[({\d-]/;
const MAX_DICT_LENGTH = 2 ** 17;

/** `Step 5:`, then a pretty-printed dict with a key on each line. */
export class SkyRl implements Grammar {
  readonly cues = ['Step ', 'Training done!'];
  inBlock = false;
  private block = { step: 0, line: 0, source: '', text: '' };

  read({ text, source, number }: Line, output: Output): boolean {
    if (this.inBlock && source === this.block.source) {
      const fits = this.block.text === '' ? text.startsWith("{'") : CONTINUATION.test(text);
      if (fits && this.block.text.length < MAX_DICT_LENGTH) return this.add(text, output);
      this.end(output);
    }
    if (text === 'Training done!' && output.trainer === TRAINER) output.finished();
    const title = TITLE.exec(text);
    if (!title || (this.inBlock && this.block.text !== '')) return false;
    this.block = { step: Number(title[1]), line: number, source: detached(source), text: '' };
    return (this.inBlock = true);
  }

  private add(text: string, output: Output): boolean {
    this.block.text += detached(text);
    if (!text.endsWith('}')) return true;
    const { values, end } = parseDict(this.block.text);
    if (end === undefined) return true;
    [this.inBlock, this.block.text] = [false, ''];
    if (hasSections(values)) output.row(TRAINER, { step: this.block.step, values, line: this.block.line });
    return true;
  }

  end(output: Output): void {
    if (this.block.text.includes('/')) output.skipped('truncated row', this.block.line);
    [this.inBlock, this.block.text] = [false, ''];
  }
}
