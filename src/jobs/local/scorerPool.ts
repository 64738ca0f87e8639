import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { InputError, messageOf, onceEach } from '../../base/errors';
import { cacheFolder } from '../../files/folders';
import { namesIn, statOf } from '../../files/read';
import type { Job, JobPart, JobPlan, ScoringJob } from '../../protocol/jobs';
import type { Emit, JobCost, JobEvent, Progress } from '../../protocol/scorer';

const ABANDONED_AFTER_MS = 7 * 24 * 60 * 60 * 1000;

/** A scorer process with its device open. */
export interface Scorer {
  label: string;
  run(job: Job, onEvent: Emit): Promise<void>;
  stop(): Promise<void>;
}

function newSharedFolder(): string {
  const parent = join(cacheFolder(), 'jobs');
  for (const folder of namesIn(parent).map((name) => join(parent, name)))
    if (Date.now() - Number(statOf(folder)?.mtimeMs) > ABANDONED_AFTER_MS)
      rmSync(folder, { recursive: true, force: true });
  return join(parent, randomUUID());
}

/** A KL job's reference runs alone, and the checkpoints then run side by side. */
function sharedAmong(scorers: number, cost: JobCost, { kind }: ScoringJob): JobCost {
  const { seconds, checkpoints } = cost;
  const alone = Number(kind === 'kl');
  return {
    ...cost,
    seconds: seconds && (seconds * (alone + Math.ceil(checkpoints / scorers))) / (alone + checkpoints),
  };
}

/** One job on several scorers: the first runs the reference, and then each takes the next checkpoint when it is free. */
export class ScorerPool {
  private readonly sharedFolder = newSharedFolder();
  private readonly warn: (message: string) => void;
  private readonly underWay = new Map<string, Progress>();
  private readonly failed = new Set<string>();
  private waiting: string[] = [];
  private toScore = 0;
  private finished = 0;
  private results = 0;
  private shown = 0;
  private startedAt = 0;
  private badInput: Error | undefined;
  private lastFailure: Error | undefined;

  constructor(
    private readonly job: ScoringJob,
    private readonly signal: AbortSignal,
    private readonly emit: (event: JobEvent) => void,
  ) {
    this.warn = onceEach((message) => emit({ type: 'warning', message }));
  }

  /** `others` are opened only once it is known that there is work for them. */
  async run(first: Scorer, others: (() => Promise<Scorer>)[]): Promise<void> {
    const opened = [first];
    try {
      const plan = await this.runReference(first, 1 + others.length);
      this.waiting = plan.checkpoints.filter(({ saved }) => !saved).map(({ path }) => path);
      this.toScore = this.waiting.length;
      this.startedAt = performance.now();
      const open = async (opening: () => Promise<Scorer>): Promise<Scorer[]> => {
        try {
          const scorer = await opening();
          opened.push(scorer);
          return await this.drain(scorer, plan);
        } catch (error) {
          if (!this.signal.aborted)
            this.warn(`A scorer process could not be used, so the job continues without it. ${messageOf(error)}`);
          return [];
        }
      };
      const needed = others.slice(0, Math.max(0, this.toScore - 1));
      let scorers = (await Promise.all([this.drain(first, plan), ...needed.map(open)])).flat();
      // A scorer that died after the others had run out of work leaves a checkpoint behind, which they now take.
      while (this.waiting.length > 0 && scorers.length > 0 && !this.isOver)
        scorers = (await Promise.all(scorers.map((scorer) => this.drain(scorer, plan)))).flat();
      this.signal.throwIfAborted();
      const failure = this.badInput ?? (this.waiting.length > 0 || this.results === 0 ? this.lastFailure : undefined);
      if (failure) throw failure;
    } finally {
      await Promise.all(opened.map((scorer) => scorer.stop()));
      rmSync(this.sharedFolder, { recursive: true, force: true });
    }
  }

  private get isOver(): boolean {
    return this.signal.aborted || this.badInput !== undefined;
  }

  private async runReference(scorer: Scorer, scorers: number): Promise<JobPlan> {
    let plan: JobPlan | undefined;
    await scorer.run({ ...this.job, part: { step: 'reference', sharedFolder: this.sharedFolder } }, (event) => {
      if (event.type === 'plan') plan = event.plan;
      else if (event.type === 'cost') this.emit({ ...event, cost: sharedAmong(scorers, event.cost, this.job) });
      else if (event.type === 'progress') this.report(event.progress, event.progress.fraction);
      else this.handOn(event);
    });
    return plan as JobPlan;
  }

  /** Gives the scorer checkpoints until none are left. Returns the scorer, unless it failed. */
  private async drain(scorer: Scorer, { inputs, setup, sharesReference }: JobPlan): Promise<Scorer[]> {
    for (let checkpoint; !this.isOver && (checkpoint = this.waiting.shift());) {
      const sharedFolder = sharesReference ? this.sharedFolder : undefined;
      const part: JobPart = { step: 'checkpoint', sharedFolder, inputs, setup, checkpoint };
      try {
        await scorer.run({ ...this.job, part }, (event) => {
          if (event.type === 'progress') this.advance(part.checkpoint, event.progress);
          else this.handOn(event);
        });
        this.finished++;
      } catch (error) {
        if (!this.survives(scorer, checkpoint, error as Error)) return [];
      } finally {
        this.underWay.delete(checkpoint);
      }
    }
    return [scorer];
  }

  /** A scorer gets more work only if the fault was the checkpoint's. */
  private survives(scorer: Scorer, checkpoint: string, error: Error): boolean {
    if (this.signal.aborted) return false;
    this.lastFailure = error;
    if (this.failed.has(checkpoint)) {
      this.finished++;
      return true;
    }
    if (error instanceof InputError) this.badInput ??= error;
    else {
      this.waiting.unshift(checkpoint);
      this.warn(
        `${scorer.label} failed on ${basename(checkpoint)} and will not be used again in this job: ${messageOf(error)}`,
      );
      void scorer.stop();
    }
    return false;
  }

  private advance(checkpoint: string, progress: Progress): void {
    this.underWay.set(checkpoint, progress);
    const all = [...this.underWay.values()];
    const done = (this.finished + all.reduce((sum, { fraction }) => sum + fraction, 0)) / this.toScore;
    const speed = all.reduce((sum, { tokensPerSecond }) => sum + (tokensPerSecond ?? 0), 0);
    const seconds = (performance.now() - this.startedAt) / 1000;
    const status = {
      activity: `${this.finished} of ${this.toScore} scored, ${all.length} in progress`,
      tokensPerSecond: speed || null,
      secondsLeft: done > 0 ? (seconds * (1 - done)) / done : null,
    };
    this.report(status, 1 + done * this.job.checkpoints.length);
  }

  /** `models` is the number of models that have run, including the reference. */
  private report(status: Omit<Progress, 'fraction'>, models: number): void {
    this.shown = Math.max(this.shown, models / (this.job.checkpoints.length + 1));
    this.emit({ type: 'progress', progress: { ...status, fraction: this.shown } });
  }

  private handOn(event: JobEvent): void {
    if (event.type === 'warning') return this.warn(event.message);
    if (event.type === 'result') this.results++;
    if (event.type === 'failure') this.failed.add(event.failure.path);
    this.emit(event);
  }
}
