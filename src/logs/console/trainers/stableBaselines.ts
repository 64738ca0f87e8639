import { parseNumber } from '../../numbers';
import { counterIn } from '../general/counters';
import type { Grammar, Line, Values } from '../grammar';
import { hasMeasure, hasSections } from '../keys';
import type { Output } from '../output';
import { detached, keyOf } from '../text';

const TRAINER = 'Stable-Baselines3';
const RULE = /^-{10,}$/;
const CELLS = /^\|([^|]+)\|([^|]*)\|$/;
const STEP_KEY = /^(?:time\/|misc\/)?total[_ ]timesteps$/;

/** A box of `| key | value |` between rules, where `| rollout/ | |` opens a section. The step is one of the values. */
export class StableBaselines implements Grammar {
  readonly cues = ['----------'];
  inBlock = false;
  private values: Values = new Map();
  private box = { source: '', line: 0, section: '', indented: false, step: NaN, rounded: false };

  read({ text, source, number }: Line, output: Output): boolean {
    if (this.inBlock && source !== this.box.source && this.values.size > 0) return false;
    if (RULE.test(text)) {
      // A closing rule may also be the next box's opening one.
      this.close(output);
      this.box = { source: detached(source), line: number, section: '', indented: false, step: NaN, rounded: false };
      return (this.inBlock = true);
    }
    const cells = this.inBlock ? CELLS.exec(text) : null;
    if (cells) this.add(cells[1], cells[2].trim());
    else this.end(output);
    return cells !== null;
  }

  private add(cell: string, written: string): void {
    const [box, name, indented] = [this.box, cell.trim(), cell.startsWith('  ')];
    if (written === '' && name.endsWith('/')) box.section = keyOf(name);
    const value = parseNumber(written);
    if (value === undefined) return;
    // A pasted box may have lost all its indentation.
    box.indented ||= indented;
    const key = keyOf(indented || !box.indented ? box.section + name : name);
    this.values.set(key, value);
    if (STEP_KEY.test(key)) [box.step, box.rounded] = [value, written.includes('e')];
  }

  private close(output: Output): void {
    const [{ step, rounded, line }, values] = [this.box, this.values];
    if (values.size === 0) return;
    this.values = new Map();
    if (!Number.isNaN(step)) output.row(TRAINER, { step, values, inferred: rounded, line });
    else if (hasSections(values) && hasMeasure(values) && !counterIn(values))
      output.skipped('table with no step', line);
  }

  end(output: Output): void {
    if (hasSections(this.values)) output.skipped('truncated row', this.box.line);
    this.values.clear();
    this.inBlock = false;
  }
}
