import { setTimeout as sleep } from 'node:timers/promises';
import { formatSeconds } from '../../base/format';

/** The seconds before each retry, and the statuses that get one, as in huggingface_hub. */
const WAITS = [1, 2, 4, 8, 8];
const PASSING_STATUSES = [408, 429, 500, 502, 503, 504];
const LONGEST_WAIT_SECONDS = 600;

/** The connection failed, stalled or was cut. The next one may work. */
export class Interrupted extends Error {}

export class Stalled extends Interrupted {}

/** How long a server asks to be left alone, from its RateLimit or Retry-After header. */
export function secondsAskedFor(headers: Headers, now = Date.now()): number | undefined {
  const reset = /;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)/.exec(headers.get('ratelimit') ?? '')?.[1];
  const asked = reset ?? headers.get('retry-after') ?? '';
  if (/^\d+$/.test(asked)) return Number(asked);
  const seconds = asked.endsWith('GMT') ? (Date.parse(asked) - now) / 1000 : NaN;
  return Number.isNaN(seconds) ? undefined : Math.max(0, Math.ceil(seconds));
}

/** A server answered with an error. Its words are left out of the message, since they may echo a token. */
export class Refused extends Error {
  readonly status: number;
  readonly headers: Headers;
  /** The server that answered, after any redirects. */
  readonly origin: string;
  readonly waitSeconds: number | undefined;

  constructor({ status, headers, url }: Response) {
    super(`the server returned HTTP ${status}`);
    [this.status, this.headers, this.origin] = [status, headers, new URL(url).origin];
    this.waitSeconds = secondsAskedFor(headers);
  }
}

export interface Waiting {
  signal: AbortSignal;
  /** Tells the user why nothing is arriving. */
  onWait?: (message: string) => void;
}

/** Waits, or throws the signal's own reason. */
export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Repeats `attempt` after failures that may pass. The count of retries starts again whenever `reached` has grown. */
export async function withRetries<T>(
  { signal, onWait }: Waiting,
  attempt: () => Promise<T>,
  reached: () => number = () => 0,
): Promise<T> {
  for (let retries = 0, furthest = reached(); ; retries++) {
    try {
      return await attempt();
    } catch (error) {
      signal.throwIfAborted();
      const isBusy = error instanceof Refused && PASSING_STATUSES.includes(error.status);
      if (!isBusy && !(error instanceof Interrupted)) throw error;
      if (reached() > furthest) [retries, furthest] = [0, reached()];
      const asked = error instanceof Refused ? error.waitSeconds : undefined;
      if (retries >= WAITS.length || (asked ?? 0) > LONGEST_WAIT_SECONDS) throw error;
      const seconds = asked === undefined ? WAITS[retries] : asked + 1;
      const what =
        error instanceof Refused ? `The server returned HTTP ${error.status}` : `The request failed (${error.message})`;
      onWait?.(`${what}. Trying again in ${formatSeconds(seconds)} (${retries + 1} of ${WAITS.length}).`);
      await pause(seconds * 1000, signal);
    }
  }
}
