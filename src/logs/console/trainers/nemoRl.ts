import { NUMBER, parseNumber } from '../../numbers';
import type { Grammar, Line } from '../grammar';
import type { Output } from '../output';
import { detached, keyOf } from '../text';

const TRAINER = 'NeMo-RL';
const BANNER = /^={20,} (Step|Epoch) (\d+)\/(\d+) ={20,}$/;
const TITLE = /^(?:\S{1,4} +)?(Training Results|Validation Results|Timing|Validation Timing)(?: for `([^`]+)` set)?:$/;
const VALIDATION_START = /^(?:\S{1,4} )?Starting validation at step (\d+)/;
const BULLET = new RegExp(`^• ([^:]{1,80}): +(${NUMBER})(?:$|[s% ])`, 'i');

/** A `Step 5/100` banner, then titled blocks of `• Label: value`. The banner starts again with each epoch. */
export class NemoRl implements Grammar {
  readonly cues = ['= Step ', '= Epoch ', 'Results', 'Timing:', 'Starting validation', 'Max number of steps'];
  inBlock = false;
  private block = { source: '', validation: false, prefix: '' };
  private epoch = 1;
  private banner: { count: number; epoch: number } | undefined;
  private stepsBeforeEpoch = 0;
  private blocksWithoutBanner = 0;
  private validationStep: number | undefined;
  private trainingLabels = new Set<string>();

  read({ text, source, number }: Line, output: Output): boolean {
    if (this.inBlock && source === this.block.source) {
      if (text.startsWith('•')) return this.readBullet(text, number, output);
      this.inBlock = false;
    }
    const [banner, title, validation] = [BANNER.exec(text), TITLE.exec(text), VALIDATION_START.exec(text)];
    if (banner?.[1] === 'Epoch') this.epoch = Number(banner[2]);
    else if (banner) this.startStep(Number(banner[2]), Number(banner[3]));
    else if (validation) this.validationStep = Number(validation[1]);
    else if (title) {
      const prefix = title[2] && title[2] !== 'default' ? keyOf(`${title[2]}/`) : '';
      this.block = { source: detached(source), validation: title[1].startsWith('Validation'), prefix };
      this.inBlock = title[1].endsWith('Results') || output.trainer === TRAINER;
      if (title[1] === 'Training Results' && !this.banner) this.blocksWithoutBanner++;
    } else if (text.startsWith('Max number of steps has been reached')) output.finished();
    else return false;
    return true;
  }

  private startStep(count: number, total: number): void {
    const last = this.banner;
    if (last && this.epoch === last.epoch + 1) this.stepsBeforeEpoch += count <= last.count ? last.count : 0;
    else if (this.epoch !== last?.epoch) this.stepsBeforeEpoch = (this.epoch - 1) * total;
    this.banner = { count, epoch: this.epoch };
    this.validationStep = undefined;
  }

  private readBullet(text: string, line: number, output: Output): boolean {
    const bullet = BULLET.exec(text);
    const value = bullet ? parseNumber(bullet[2]) : undefined;
    if (!bullet || value === undefined) return true;
    const { validation, prefix } = this.block;
    const label = keyOf(bullet[1]);
    if (!validation) this.trainingLabels.add(label);
    const key = prefix + (validation && this.trainingLabels.has(label) ? `Validation ${label}` : label);
    const stated = validation ? this.validationStep : undefined;
    const step = stated ?? (this.banner ? this.stepsBeforeEpoch + this.banner.count : this.blocksWithoutBanner);
    const inferred = stated === undefined && (!this.banner || this.stepsBeforeEpoch > 0);
    output.row(TRAINER, { step, values: new Map([[key, value]]), inferred, line });
    return true;
  }
}
