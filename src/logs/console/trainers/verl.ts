import { parseNumber } from '../../numbers';
import type { Bar } from '../bars';
import type { Grammar, Line, Values } from '../grammar';
import { hasSections, renamed, someKey } from '../keys';
import type { Output } from '../output';
import { parseDict } from '../python';
import { detached, keyOf } from '../text';

const TRAINER = 'verl';
const ROW = /(?:^|[\s\])])step:(\d+) - /;
const VALIDATION = /^(\(?)(["']?)(Initial|Final) validation metrics: /;
const RESUME = /^Setting global step to (\d+)$/;
const MAX_VALIDATION_LENGTH = 2 ** 20;
/** Older versions round rows to three decimals. */
const ROUNDING = 0.00051;

interface Validation {
  values: Values;
  final: boolean;
  line: number;
}

/**
 * Reads `step:5 - key:value - key:value`. The first and last validation are also printed as a wrapped string. That
 * supplies the values that their row lacks: all if the console logger is off, and some if the row was cut.
 */
export class Verl implements Grammar {
  readonly cues = ['step:', 'validation metrics', 'Setting global step', "{'actor_rollout_ref'"];
  inBlock = false;
  private wrapped = { text: '', source: '', final: false, line: 0 };
  private waiting: Validation | undefined;
  private firstStep = 0;
  private last: { step: number; values: Values } | undefined;

  read(line: Line, output: Output): boolean {
    const { text, number } = line;
    if (this.inBlock && line.source === this.wrapped.source) {
      if (/^["']/.test(text) && this.wrapped.text.length < MAX_VALIDATION_LENGTH) return this.addPiece(text, output);
      this.breakOff(output);
    }
    const row = ROW.exec(text);
    if (row) return this.readRow(Number(row[1]), text.slice(row.index + row[0].length), line, output);
    const validation = VALIDATION.exec(text);
    if (validation) {
      output.claim(TRAINER);
      this.end(output);
      this.wrapped = { text: '', source: detached(line.source), final: validation[3] === 'Final', line: number };
      this.inBlock = validation[1] !== '';
      if (this.inBlock) this.addPiece(text.slice(1), output);
      else this.readValidation(text, output);
      return true;
    }
    const resume = RESUME.exec(text);
    if (resume) this.firstStep = Number(resume[1]);
    else if (text.startsWith("{'actor_rollout_ref':")) {
      output.claim(TRAINER);
      this.firstStep = 0;
    }
    return false;
  }

  private readRow(step: number, text: string, line: Line, output: Output): boolean {
    const values: Values = new Map();
    let damaged = false;
    for (const piece of (line.cut ? text.replace(/ -$/, '') : text).split(' - ')) {
      const colon = piece.lastIndexOf(':');
      // Another process's line can land in the middle of this one.
      const value = colon > 0 && piece.indexOf(':') === colon ? parseNumber(piece.slice(colon + 1)) : undefined;
      if (value === undefined) damaged = true;
      else values.set(keyOf(piece.slice(0, colon)), value);
    }
    if (!hasSections(values)) return false;
    if (damaged) output.skipped('value that is not a number', line.number);
    const validation = this.waiting;
    // A later step's row holds a new validation, unless its values are the same.
    const isSame = (key: string): boolean =>
      Math.abs((values.get(key) ?? NaN) - (validation?.values.get(key) ?? NaN)) <= ROUNDING;
    const repeats =
      validation &&
      someKey(validation.values, (key) => values.has(key)) &&
      (validation.final ||
        step <= this.firstStep ||
        !someKey(validation.values, (key) => values.has(key) && !isSame(key)));
    if (repeats) this.waiting = undefined;
    else this.end(output);
    this.last = { step, values };
    output.row(TRAINER, { step, values, line: line.number });
    if (repeats) this.completeLastRow(validation, output);
    return true;
  }

  private addPiece(text: string, output: Output): boolean {
    const isLast = text.endsWith(`${text[0]})`);
    this.wrapped.text += detached(text.slice(1, isLast ? -2 : -1));
    if (isLast) this.readValidation(this.wrapped.text, output);
    return true;
  }

  private breakOff(output: Output): void {
    output.skipped('truncated row', this.wrapped.line);
    [this.inBlock, this.wrapped.text] = [false, ''];
  }

  private readValidation(text: string, output: Output): void {
    const { final, line } = this.wrapped;
    // Early versions leave `val/` off here, and not in their rows.
    const values = renamed(parseDict(text, text.indexOf('{')).values, (key) =>
      key.replace(/^(?=test_score\/)/, 'val/'),
    );
    const validation = { values, final, line };
    [this.inBlock, this.wrapped.text] = [false, ''];
    const printed = this.last?.values;
    const shared = [...validation.values].filter(([key]) => printed?.has(key));
    const agrees = shared.every(([key, value]) => !(Math.abs(value - (printed?.get(key) ?? NaN)) > ROUNDING));
    if (final && shared.length > 0 && agrees) this.completeLastRow(validation, output);
    else if (validation.values.size > 0) this.waiting = validation;
    if (final) output.finished();
  }

  private completeLastRow({ values, final, line }: Validation, output: Output, inferred = false): void {
    if (!this.last) return;
    const { step, values: printed } = this.last;
    output.row(TRAINER, { step, values: new Map([...values].filter(([key]) => !printed.has(key))), inferred, line });
    if (final) output.finished();
  }

  bar({ label, count, total }: Bar, _line: number, output: Output): void {
    if (label !== 'Training Progress') return;
    if (count > this.firstStep && this.waiting?.final === false) this.end(output);
    // With the console logger off, only the bar knows the last step.
    if (!this.last?.values.size) this.last = { step: count, values: new Map() };
    if (count === total && output.trainer === TRAINER) output.finished();
  }

  end(output: Output): void {
    if (this.inBlock) this.breakOff(output);
    const validation = this.waiting;
    this.waiting = undefined;
    if (!validation) return;
    if (validation.final && this.last) return this.completeLastRow(validation, output, true);
    output.row(TRAINER, { step: this.firstStep, values: validation.values, inferred: true, line: validation.line });
    if (validation.final) output.finished();
  }
}
