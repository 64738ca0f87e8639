import type { Progress } from '../protocol/scorer';

const REPORT_EVERY_MS = 250;

/** Turns work done into a share of the job, a speed and the time left. */
export class ProgressMeter {
  private readonly startedAt: number;
  private reportedAt = -Infinity;
  private done = 0;
  private activity = '';

  /** `totalTokens` counts a token once for each model that it goes through. */
  constructor(
    private readonly totalWork: number,
    private readonly totalTokens: number,
    private readonly report: (progress: Progress) => void,
    private readonly now: () => number = () => performance.now(),
  ) {
    this.startedAt = now();
  }

  begin(activity: string): void {
    this.activity = activity;
    this.send();
  }

  advance(work: number): void {
    this.done += work;
    if (this.now() - this.reportedAt >= REPORT_EVERY_MS) this.send();
  }

  private send(): void {
    this.reportedAt = this.now();
    const seconds = (this.reportedAt - this.startedAt) / 1000;
    const fraction = Math.min(1, this.done / this.totalWork);
    const measured = fraction > 0 && seconds > 0;
    this.report({
      activity: this.activity,
      fraction,
      tokensPerSecond: measured ? (fraction * this.totalTokens) / seconds : null,
      secondsLeft: measured ? (seconds * (1 - fraction)) / fraction : null,
    });
  }
}
