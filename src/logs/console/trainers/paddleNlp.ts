import { EpochClock, kindOf } from '../epochClock';
import { copyOf, type Grammar, type Line, type Values } from '../grammar';
import { someKey } from '../keys';
import type { Output } from '../output';
import { parseNumber } from '../python';
import { keyOf } from '../text';

const TRAINER = 'PaddleNLP';
const PAIR = /^([^\s:{'"]+): (.+)$/;

function parseRow(text: string): Values | undefined {
  const values: Values = new Map();
  for (const [index, piece] of text.split(', ').entries()) {
    const pair = PAIR.exec(piece);
    if (!pair && index === 0) return undefined;
    const value = pair ? parseNumber(pair[2]) : undefined;
    if (pair && value !== undefined) values.set(keyOf(pair[1]), value);
  }
  return values;
}

/** `loss: 0.5, learning_rate: 1e-05, global_step: 20, ...`. Evaluation and closing rows have an epoch and no step. */
export class PaddleNlp implements Grammar {
  readonly cue = /global_step: |_runtime: |eval_/;
  private clock = new EpochClock();

  copy(): PaddleNlp {
    return Object.assign(copyOf(this), { clock: copyOf(this.clock) });
  }

  read({ text, number }: Line, output: Output): boolean {
    const values = parseRow(text);
    if (!values || values.size < 2) return false;
    const [stated, kind] = [values.get('global_step'), kindOf(values)];
    const isCertain =
      someKey(values, (key) => key.endsWith('_samples_per_second') || key === 'progress_or_epoch') ||
      (stated !== undefined && values.has('learning_rate') && !text.startsWith('global_step'));
    if (!isCertain && (output.trainer !== TRAINER || (stated === undefined && kind === 'train'))) return false;
    // RewardTrainer's closing `accuracy` is the last few steps' sum over the whole run's length.
    if (kind === 'closing' && values.has('train_accuracy')) values.delete('accuracy');
    if (stated !== undefined) this.clock.note(stated, values);
    const step = stated ?? this.clock.infer(values);
    output.row(TRAINER, { step, values, inferred: stated === undefined, line: number });
    if (kind === 'closing') output.finished();
    return true;
  }
}
