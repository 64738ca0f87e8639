import type { ChartData, ChartRequest, CompareQuestions } from '../../src/protocol/compare';
import type { FromView, ToView } from '../../src/protocol/view';
import { send, state } from '../state';

const waiting = new Map<number, { resolve: (value: never) => void; reject: (error: Error) => void }>();
// An answer to the page that was here before a reload must not be taken for one of ours.
let nextId = Date.now() * 1000;

/** Sends a message that gets one answer or one failure. */
export function request<T>(messageWith: (id: number) => FromView): Promise<T> {
  return new Promise((resolve, reject) => {
    waiting.set(nextId, { resolve, reject });
    send(messageWith(nextId++));
  });
}

export function ask<Name extends keyof CompareQuestions>(
  name: Name,
  wanted: Parameters<CompareQuestions[Name]>[0],
): Promise<ReturnType<CompareQuestions[Name]>> {
  return request((id) => ({ type: 'ask', id, question: { name, options: state.options, request: wanted } }));
}

let batch: { requests: ChartRequest[]; answers: Promise<ChartData[]> } | undefined;

/** Charts asked for together go in one message, since each trip to the host costs more than a chart. */
export async function askChart(wanted: ChartRequest): Promise<ChartData> {
  const requests = batch?.requests ?? [];
  batch ??= {
    requests,
    answers: new Promise((resolve) => setTimeout(resolve)).then(() => {
      batch = undefined;
      return ask('charts', requests);
    }),
  };
  const index = requests.push(wanted) - 1;
  return (await batch.answers)[index];
}

export function receiveAnswer(message: Extract<ToView, { type: 'answer' | 'failed' }>): void {
  const asker = waiting.get(message.id);
  waiting.delete(message.id);
  if (message.type === 'answer') asker?.resolve(message.value as never);
  else asker?.reject(new Error(message.message));
}

/** Runs `work` one at a time. Calls made during it earn exactly one more run, even if it failed. */
export function coalesced(work: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let [busy, again] = [false, false];
  const start = (): void => {
    if (busy) return void (again = true);
    [busy, again] = [true, false];
    void work()
      .catch(onError)
      .finally(() => {
        busy = false;
        if (again) start();
      });
  };
  return start;
}
