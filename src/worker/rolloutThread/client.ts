import { Worker } from 'node:worker_threads';
import type { RolloutQuery, RolloutRequest, StepPage, StepSummary, WholeResponse } from '../../metrics/rollouts/view';
import { Requester, type AnswerOf, type ArgumentsOf, type Question, type Reply } from '../../protocol/requests';
import type { StepReading, StepSource } from '../../runs/rollouts/reading/stepReader';

/** Ending the thread is the only way to free the memory of Parquet's decoder. */
const END_AFTER_IDLE_MS = 120_000;

export interface ThreadQuestions {
  page(step: StepSource, request: RolloutRequest): StepPage;
  summary(step: StepSource, query: RolloutQuery): StepSummary;
  response(step: StepSource, query: RolloutQuery & { id: string }): WholeResponse;
}

export type ToRolloutThread = Question<ThreadQuestions> | { type: 'drop'; id: number };

/** Reads steps in a thread that starts with the first question. */
export class RolloutThread implements StepReading {
  readonly page: StepReading['page'] = (step, request, signal) => this.ask(signal, 'page', step, request);
  readonly summary: StepReading['summary'] = (step, query, signal) => this.ask(signal, 'summary', step, query);
  readonly response: StepReading['response'] = (step, query, signal) => this.ask(signal, 'response', step, query);
  private thread: { worker: Worker; requester: Requester<ThreadQuestions> } | undefined;
  private latestId = 0;
  private pending = 0;
  private idle: NodeJS.Timeout | undefined;

  /** `script` is the path of dist/rolloutWorker.js. */
  constructor(private readonly script: string) {}

  end(): void {
    clearTimeout(this.idle);
    void this.thread?.worker.terminate();
    this.thread = undefined;
  }

  private start(): NonNullable<typeof this.thread> {
    const worker = new Worker(this.script);
    const requester = new Requester<ThreadQuestions>((question) => {
      this.latestId = question.id;
      worker.postMessage(question);
    });
    const lose = (error: Error): void => {
      if (this.thread?.worker === worker) this.thread = undefined;
      requester.failPending(error);
    };
    worker.on('message', (reply: Reply) => requester.receive(reply));
    worker.on('error', lose).on('exit', () => lose(new Error('The rollout reader stopped.')));
    return { worker, requester };
  }

  private async ask<Name extends keyof ThreadQuestions>(
    signal: AbortSignal | undefined,
    name: Name,
    ...args: ArgumentsOf<ThreadQuestions[Name]>
  ): Promise<AnswerOf<ThreadQuestions[Name]>> {
    signal?.throwIfAborted();
    clearTimeout(this.idle);
    const { worker, requester } = (this.thread ??= this.start());
    const answer = requester.ask(name, ...args);
    const dropped: ToRolloutThread = { type: 'drop', id: this.latestId };
    const drop = (): void => worker.postMessage(dropped);
    signal?.addEventListener('abort', drop);
    this.pending++;
    try {
      return await answer;
    } finally {
      signal?.removeEventListener('abort', drop);
      if (--this.pending === 0) this.idle = setTimeout(() => this.end(), END_AFTER_IDLE_MS);
    }
  }
}
