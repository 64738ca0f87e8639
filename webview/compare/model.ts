import type { CompareOptions, ComparisonView } from '../../src/protocol/compare';
import { messageOf } from '../../src/protocol/errors';
import type { Look } from '../charts/palette';
import { remember, state } from '../state';
import { ask, coalesced } from './ask';

/** A live run is looked at no more often than this, and for at most this share of the time. */
const LEAST_PAUSE_MS = 400;
const BUSY_SHARE = 0.2;

/** The page's runs as the host last described them. */
export class CompareModel {
  view: ComparisonView | undefined;
  /** Why the last question got no answer. */
  failure: string | undefined;
  private colours: number[] = [];
  private readonly listeners: (() => void)[] = [];
  private quietUntil = 0;
  private timer: number | undefined;

  readonly fail = (error: unknown): void => {
    if (this.failure === messageOf(error)) return;
    this.failure = messageOf(error);
    this.tell();
  };

  private readonly fetch = coalesced(async () => {
    const started = performance.now();
    this.view = await ask('view', null);
    this.failure = undefined;
    this.quietUntil = performance.now() + Math.max(LEAST_PAUSE_MS, (performance.now() - started) / BUSY_SHARE);
    this.tell();
  }, this.fail);

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  start(colours: number[]): void {
    this.colours = colours;
    this.fetch();
  }

  /** A run has changed. */
  refreshSoon(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.fetch();
    }, this.quietUntil - performance.now());
  }

  choose(change: Partial<CompareOptions>): void {
    remember({ options: { ...state.options, ...change } });
    this.fetch();
  }

  colourOf(run: number): number {
    return this.colours[run] ?? run;
  }

  /** Each group's name and colour, by its id. */
  get looks(): Map<string, Look> {
    return new Map(this.view?.groups.map(({ id, label, runs }) => [id, { label, slot: this.colourOf(runs[0]) }]));
  }

  tell(): void {
    for (const listener of this.listeners) listener();
  }
}
