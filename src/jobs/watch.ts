import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cancelled, messageOf } from '../base/errors';
import { statOf } from '../files/read';
import { failureLabel } from '../results/result';
import { awaitsDump, scoresOwnRollouts } from './ownRollouts';
import type { ScoringRequest } from './request';
import { CheckpointError, type Outcome } from './runJob';
import { requireOneAuthor } from './samplerUrl';

/** A checkpoint counts as saved once two looks this far apart find its files the same. */
const LOOK_EVERY_MS = 5000;
const RETRY_AFTER_MS = { least: 60_000, most: 30 * 60_000 };
const LOOK_FOR_DUMP_EVERY_MS = 20_000;

/** The trainer has yet to dump the rollouts that a checkpoint writes. */
class DumpAwaited extends Error {}

/** What a front end supplies to a watch. */
export interface Watcher {
  /** The checkpoints that have been saved, or saved over, since the last call. */
  look: () => string[] | Promise<string[]>;
  /** Called for all checkpoints that are due at once, so it must put them through a queue. */
  score: (checkpoint: string, stopped: AbortSignal) => Promise<unknown>;
  /** Called when a checkpoint fails, but not again for the same reason. Throwing ends the watch. */
  report: (message: string, error: unknown) => void;
  /** Called once for a checkpoint that has to wait for its rollouts, which is no problem. */
  wait?: (message: string) => void;
  /** Called whenever `problems` may have changed. */
  changed?: () => void;
}

/** Scores a run's checkpoints as they appear. One that fails stays listed, and is tried again until it is scored. */
export class Watch {
  private readonly failed = new Map<string, { message: string; wait: number; retryAt: number; isAwaited?: true }>();
  private readonly stopping = new AbortController();

  constructor(
    private readonly watcher: Watcher,
    private readonly now: () => number = Date.now,
  ) {}

  /** One message for each checkpoint that has failed and has not been scored since. */
  get problems(): string[] {
    return [...this.failed.values()].flatMap(({ message, isAwaited }) => (isAwaited ? [] : message));
  }

  /** Looks for checkpoints until it is stopped, and then waits for their jobs to end. */
  async follow(): Promise<void> {
    const { signal } = this.stopping;
    const rounds = new Set<Promise<unknown>>();
    while (!signal.aborted) {
      const round: Promise<unknown> = this.scoreWhatIsDue().then(
        () => rounds.delete(round),
        (error: unknown) => this.stopping.abort(error),
      );
      rounds.add(round);
      await sleep(LOOK_EVERY_MS, undefined, { signal }).catch(() => undefined);
    }
    await Promise.all(rounds);
    if (!(signal.reason instanceof Cancelled)) throw signal.reason;
  }

  stop(): void {
    this.stopping.abort(new Cancelled());
  }

  async scoreWhatIsDue(): Promise<void> {
    const found = await this.watcher.look();
    const retries = [...this.failed].flatMap(([checkpoint, { retryAt }]) =>
      retryAt <= this.now() ? [checkpoint] : [],
    );
    await Promise.all([...new Set([...found, ...retries])].map((checkpoint) => this.score(checkpoint)));
  }

  private async score(checkpoint: string): Promise<void> {
    const { signal } = this.stopping;
    const earlier = this.failed.get(checkpoint);
    // Or the next look would queue the same retry again.
    if (earlier) earlier.retryAt = Infinity;
    try {
      await this.watcher.score(checkpoint, signal);
      this.failed.delete(checkpoint);
    } catch (error) {
      if (!signal.aborted) this.fail(checkpoint, error);
    }
    this.watcher.changed?.();
  }

  private await(checkpoint: string, message: string): void {
    if (!this.failed.get(checkpoint)?.isAwaited) this.watcher.wait?.(message);
    const wait = LOOK_FOR_DUMP_EVERY_MS;
    this.failed.set(checkpoint, { message, wait, retryAt: this.now() + wait, isAwaited: true });
  }

  private fail(checkpoint: string, error: unknown): void {
    if (error instanceof Cancelled) return void this.failed.delete(checkpoint);
    if (error instanceof DumpAwaited) return this.await(checkpoint, error.message);
    const message =
      error instanceof CheckpointError
        ? failureLabel(error.failure)
        : `${basename(checkpoint)} could not be scored, and will be tried again. ${messageOf(error)}`;
    const earlier = this.failed.get(checkpoint);
    const wait = earlier && !earlier.isAwaited ? Math.min(2 * earlier.wait, RETRY_AFTER_MS.most) : RETRY_AFTER_MS.least;
    // Only new files can mend these, and `look` hands the checkpoint out again when it has new files.
    const isFinal = error instanceof CheckpointError && ['not-finite', 'deleted', 'no-dump'].includes(error.code);
    this.failed.set(checkpoint, { message, wait, retryAt: isFinal ? Infinity : this.now() + wait });
    if (message !== earlier?.message) this.watcher.report(message, error);
  }
}

/** Holds a watch to the setup of its first result, so that an edited set or a replaced reference cannot split its curve. */
export class WatchedRequest {
  readonly request: ScoringRequest;

  constructor(request: ScoringRequest) {
    if (request.kind === 'kl') requireOneAuthor(request, Infinity);
    this.request = { askedAt: new Date().toISOString(), ...request };
  }

  async score(checkpoint: string, run: (request: ScoringRequest) => Promise<Outcome>): Promise<Outcome> {
    const { request } = this;
    if (
      request.kind === 'kl' &&
      scoresOwnRollouts(request) &&
      statOf(checkpoint) &&
      (await awaitsDump(request, checkpoint))
    )
      throw new DumpAwaited(`Waiting for the trainer to dump the rollouts generated by ${basename(checkpoint)}.`);
    // A job may wait in a queue while an earlier one binds the watch.
    const outcome = await run({
      ...request,
      checkpoints: [checkpoint],
      get boundTo() {
        return request.boundTo;
      },
    });
    request.boundTo ??= outcome.results.at(0)?.setup;
    return outcome;
  }
}
