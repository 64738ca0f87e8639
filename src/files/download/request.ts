import { text } from 'node:stream/consumers';
import { codeOf, InputError, messageOf } from '../../base/errors';
import { formatSeconds } from '../../base/format';
import { proxyDispatcher } from './proxy';
import { Interrupted, Refused, Stalled, withRetries, type Waiting } from './retry';

const UNKNOWN_ISSUER = /SELF_SIGNED|ISSUER_CERT|LEAF_SIGNATURE/;
/** Codes of failures that another attempt would only repeat: a bad certificate or address, or a proxy's refusal. */
const LASTING = /CERT|WRONG_VERSION|INVALID|ABORTED|^\d+$/;

export interface Request extends Waiting {
  url: string;
  /** fetch drops an `authorization` header when a redirect leaves the origin. */
  headers: Record<string, string>;
  /** How long the server may send nothing. */
  timeoutSeconds: number;
  method?: 'HEAD' | 'POST';
  body?: string;
  redirect?: 'manual';
}

/** fetch says only "fetch failed", and keeps the reason in the error's cause. */
function networkError(error: unknown): Error {
  let cause = error;
  while (cause instanceof Error && cause.cause) cause = cause.cause;
  if (cause instanceof InputError || cause instanceof Interrupted) return cause;
  const code = codeOf(cause);
  const message = messageOf(cause).trim() || code;
  if (UNKNOWN_ISSUER.test(code ?? ''))
    return new Error(`${message}; if a proxy inspects HTTPS, set NODE_EXTRA_CA_CERTS to the path of its certificate`);
  return code && !LASTING.test(code) ? new Interrupted(message) : new Error(message);
}

/** Makes one attempt. `read` gets the body as chunks that give up when the server stalls. */
export async function requestOnce<T>(
  { url, headers, timeoutSeconds, method, body, redirect, signal }: Request,
  read: (response: Response, chunks: AsyncIterable<Uint8Array>) => Promise<T>,
): Promise<T> {
  const connection = new AbortController();
  const stall = (): void => connection.abort(new Stalled(`no data was received for ${formatSeconds(timeoutSeconds)}`));
  const cancel = (): void => connection.abort(signal.reason);

  async function inTime<R>(work: Promise<R>): Promise<R> {
    const timer = setTimeout(stall, Math.min(timeoutSeconds * 1000, 2 ** 31 - 1));
    try {
      return await work;
    } catch (error) {
      connection.signal.throwIfAborted();
      throw networkError(error);
    } finally {
      clearTimeout(timer);
    }
  }

  async function* chunksOf({ body }: Response): AsyncGenerator<Uint8Array> {
    const reader = (body as ReadableStream<Uint8Array> | null)?.getReader();
    while (reader) {
      const { done, value } = await inTime(reader.read());
      if (done) return;
      yield value;
    }
  }

  const dispatcher = await proxyDispatcher();
  signal.addEventListener('abort', cancel);
  try {
    signal.throwIfAborted();
    const init = { method, body, redirect, headers, dispatcher, signal: connection.signal } as RequestInit;
    const response = await inTime(fetch(url, init));
    if (response.status >= 400) throw new Refused(response);
    return await read(response, chunksOf(response));
  } finally {
    signal.removeEventListener('abort', cancel);
    connection.abort();
    await dispatcher?.destroy();
  }
}

export interface Answer {
  /** The address that answered, after any redirects. */
  url: string;
  headers: Headers;
  text: string;
}

/** Asks for a page or for headers, with retries. */
export function ask(request: Request): Promise<Answer> {
  return withRetries(request, () =>
    requestOnce(request, async ({ url, headers }, chunks) => ({ url, headers, text: await text(chunks) })),
  );
}
