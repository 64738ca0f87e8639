import { parseNumber } from '../../numbers';
import type { Grammar, Line, Values } from '../grammar';
import type { Output } from '../output';
import { detached, keyOf } from '../text';

const TRAINER = 'Tinker';
const TITLE = /^Step (\d+)$/;
const HEADER = /^┃ Metric +┃ Value +┃$/;
const CELLS = /^│([^│]+)│([^│]+)│$/;

/** A Metric/Value table titled `Step 5`. */
export class Tinker implements Grammar {
  readonly cues = ['Step ', '┃', 'Training completed'];
  inBlock = false;
  private title = { step: 0, line: -Infinity };
  private box: { source: string; line: number; step?: number } = { source: '', line: 0 };
  private values: Values = new Map();
  /** Long names that the table shortened to the same text. */
  private collided = new Set<string>();

  read({ text, source, number }: Line, output: Output): boolean {
    if (this.inBlock && source === this.box.source) {
      const cells = CELLS.exec(text);
      if (cells) this.add(keyOf(cells[1].trim()), parseNumber(cells[2].trim()));
      else if (text.startsWith('└')) this.close(output);
      else if (!text.startsWith('┡')) this.end(output);
      if (this.inBlock) return true;
    }
    const title = TITLE.exec(text);
    if (title) this.title = { step: Number(title[1]), line: number };
    if (text === 'Training completed successfully' && output.trainer === TRAINER) output.finished();
    if (!HEADER.test(text)) return false;
    const isTitled = number - this.title.line <= 4;
    this.box = { source: detached(source), ...(isTitled ? this.title : { line: number }) };
    this.values = new Map();
    this.collided.clear();
    return (this.inBlock = true);
  }

  private add(key: string, value: number | undefined): void {
    if (this.values.has(key)) this.collided.add(key);
    if (value !== undefined) this.values.set(key, value);
  }

  private close(output: Output): void {
    const [{ line }, values] = [this.box, this.values];
    this.inBlock = false;
    for (const key of this.collided) values.delete(key);
    if (this.collided.size > 0) output.skipped('values whose truncated names are identical', line);
    const step = this.box.step ?? values.get('step') ?? values.get('progress/batch');
    if (step !== undefined) output.row(TRAINER, { step, values, line });
    else if (output.trainer === TRAINER) output.skipped('table with no step', line);
  }

  end(output: Output): void {
    if (this.inBlock && this.box.step !== undefined) output.skipped('truncated row', this.box.line);
    this.inBlock = false;
  }
}
