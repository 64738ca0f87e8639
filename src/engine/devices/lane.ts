import { Worker } from 'node:worker_threads';
import { sumOf } from '../../base/lists';
import type { BuiltGraph } from '../../models/graph/builtGraph';
import type { Feed, Feeds, OpenSession, Outputs, Runtime } from './runtime';

type LaneRequest =
  { type: 'open'; runtime: Runtime; model: BuiltGraph } | { type: 'run'; feeds: Feeds } | { type: 'release' };

/** A request's arrays lie in `transfer`, a buffer that moves to the worker and comes back with the reply. */
export type ToLane = LaneRequest & { transfer: ArrayBuffer };

export interface FromLane {
  transfer?: ArrayBuffer;
  outputs?: Outputs;
  failure?: string;
}

type Holder = { data: Feed['data'] | Uint8Array };

/** Keeps the next array aligned, whatever its type. */
function paddedBytes({ data }: Holder): number {
  return 64 * Math.ceil(data.byteLength / 64);
}

function bytesFor(holders: Holder[]): number {
  return sumOf(holders, paddedBytes);
}

function copiedOnto<Each extends Holder>(transfer: ArrayBuffer, holders: Each[]): Each[] {
  let offset = 0;
  return holders.map((holder) => {
    const { buffer, byteOffset, byteLength, length, constructor } = holder.data;
    new Uint8Array(transfer, offset).set(new Uint8Array(buffer, byteOffset, byteLength));
    const data = Reflect.construct(constructor, [transfer, offset, length]) as Each['data'];
    offset += paddedBytes(holder);
    return { ...holder, data };
  });
}

/** The worker thread failed to start or has exited. The work itself may be fine, and can be retried. */
export class LaneLost extends Error {}

/** A worker thread that holds one session at a time. */
export class Lane {
  private readonly worker: Worker;
  /** Reused between calls, since new buffers keep the garbage collector busy and the runtime refuses shared ones. */
  private feedBuffer = new ArrayBuffer(0);
  private answer: ((reply: FromLane) => void) | undefined;
  lost: LaneLost | undefined;

  constructor(script: string) {
    const lose = ({ message }: Error): void => {
      this.lost ??= new LaneLost(message);
      this.answer?.({});
    };
    this.worker = new Worker(script);
    this.worker.on('message', (reply: FromLane) => this.answer?.(reply));
    this.worker.on('error', lose);
    this.worker.on('exit', () => lose(new Error('a worker thread exited')));
    this.worker.unref();
  }

  async open(runtime: Runtime, model: BuiltGraph): Promise<OpenSession> {
    const transfer = new ArrayBuffer(bytesFor(model.buffers));
    await this.ask({
      type: 'open',
      runtime,
      model: { ...model, buffers: copiedOnto(transfer, model.buffers) },
      transfer,
    });
    return {
      run: (feeds) => this.run(feeds),
      release: async () => void (await this.ask({ type: 'release', transfer: new ArrayBuffer(0) })),
    };
  }

  private async run(feeds: Feeds): Promise<Outputs> {
    const needed = bytesFor(Object.values(feeds));
    // The KV cache grows with each call in a long text, so a new buffer gets room to spare.
    const transfer = needed < this.feedBuffer.byteLength ? this.feedBuffer : new ArrayBuffer(Math.ceil(1.25 * needed));
    const copies = copiedOnto(transfer, Object.values(feeds));
    const named = Object.fromEntries(Object.keys(feeds).map((name, index) => [name, copies[index]]));
    const reply = await this.ask({ type: 'run', feeds: named, transfer });
    this.feedBuffer = reply.transfer ?? transfer;
    return reply.outputs ?? {};
  }

  private async ask(request: ToLane): Promise<FromLane> {
    this.requireAlive();
    this.worker.postMessage(request, [request.transfer]);
    this.worker.ref();
    const reply = await new Promise<FromLane>((answer) => (this.answer = answer));
    this.worker.unref();
    this.requireAlive();
    if (reply.failure !== undefined) throw new Error(reply.failure);
    return reply;
  }

  private requireAlive(): void {
    if (this.lost) throw this.lost;
  }
}
