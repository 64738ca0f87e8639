import { fork, type ChildProcess } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { constants, setPriority } from 'node:os';
import { receivedError } from '../../base/errors';
import type { CudaRoute } from '../../cuda/chooseBuild';
import type { FromScorer, JobEvent, ToScorer } from '../../protocol/scorer';
import type { MatrixPrecision } from '../../results/kl/result';
import type { DeviceName } from '../../results/result';
import { scorerEnvironment } from './environment';

export interface ScorerOptions {
  /** The path of dist/scorer.js. */
  script: string;
  signal: AbortSignal;
  /** Receives what the scorer and the native runtime print. */
  log: (text: string) => void;
  /** Lowers the process's CPU priority, so that training is not slowed. A GPU has no such setting. */
  lowPriority?: boolean;
  device?: DeviceName;
  precision?: MatrixPrecision;
  /** The value of CUDA_VISIBLE_DEVICES, in place of the host's. */
  gpu?: string;
  cuda?: CudaRoute;
}

/** The host's handle on a scorer. Native code that crashes or blocks takes only that process with it. */
export class ScorerProcess {
  private readonly child: ChildProcess;
  private readonly ended: Promise<Error>;

  constructor(private readonly options: ScorerOptions) {
    options.signal.throwIfAborted();
    // Every scorer of a job listens to its signal, and Node warns about more than ten listeners.
    setMaxListeners(0, options.signal);
    this.child = fork(options.script, [], {
      env: { ...scorerEnvironment(options), ...(options.gpu && { CUDA_VISIBLE_DEVICES: options.gpu }) },
      execArgv: [],
      serialization: 'advanced',
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      signal: options.signal,
      killSignal: 'SIGKILL',
    });
    if (options.lowPriority && this.child.pid) setPriority(this.child.pid, constants.priority.PRIORITY_LOW);
    for (const stream of [this.child.stdout, this.child.stderr]) stream?.setEncoding('utf8').on('data', options.log);
    this.ended = new Promise((resolve) => {
      let failure: Error | undefined;
      this.child.on('error', (error) => (failure = error));
      this.child.on('close', (code, signal) => {
        const hint = signal === 'SIGKILL' ? ', possibly because it ran out of memory: try a smaller memory budget' : '';
        resolve(failure ?? new Error(`the scorer process died (${signal ?? `exit code ${code}`})${hint}`));
      });
    });
  }

  async request(request: ToScorer, onEvent: (event: JobEvent) => void = () => undefined): Promise<void> {
    try {
      await new Promise<void>((resolve, reject) => {
        void this.ended.then(reject);
        this.child.on('message', (message: FromScorer) => {
          try {
            if (message.type === 'done') resolve();
            else if (message.type === 'failed') reject(receivedError(message.error));
            else onEvent(message);
          } catch (error) {
            reject(error instanceof Error ? error : new Error(String(error)));
          }
        });
        this.child.send(request);
      });
    } finally {
      this.child.removeAllListeners('message');
      this.options.signal.throwIfAborted();
    }
  }

  /** Resolves once the process, and so its memory, is gone. */
  async stop(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended;
  }
}
