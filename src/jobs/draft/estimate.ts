/** Has a scorer check a job's input and tell its cost, while keeping off a GPU that is in use. */
import { messageOf } from '../../base/errors';
import { countOf } from '../../base/format';
import type { JobCost } from '../../protocol/scorer';
import { costLabel } from '../labels';
import { chooseGpus, isIdle, listGpus } from '../local/gpus';
import type { RequestOf } from '../request';
import { runJob } from '../runJob';

export interface EstimateListener {
  /** Called once the models, the tokenizer and every row are known to be sound. */
  passed: () => void;
  warn: (message: string) => void;
  /** May be called again with more. */
  cost: (label: string) => void;
}

export interface EstimateOptions {
  /** The path of dist/scorer.js. */
  script: string;
  signal: AbortSignal;
  onSlurm: boolean;
  /** Whether another job is running here. */
  isBusy: boolean;
}

/** The error of the device that a job is to run on, as opposed to one of its input. */
export class DeviceRefusal extends Error {}

/** Why the run time cannot be estimated now, or undefined if it can. */
async function obstacleTo({ device, gpus }: RequestOf<'kl'>, options: EstimateOptions): Promise<string | undefined> {
  if (options.onSlurm) return 'The run time depends on the nodes that Slurm allocates.';
  const cards = device === 'auto' || device === 'cuda' ? chooseGpus(await listGpus(), gpus) : [];
  if (options.isBusy) return 'Another job is running, so the run time will be estimated when this job starts.';
  return cards.every(isIdle) ? undefined : 'The GPU is in use, so the run time will be estimated when the job starts.';
}

function sizeLabel({ checkpoints, tokens, sampledTokens }: JobCost): string {
  const sampling = sampledTokens > 0 ? `samples up to ${countOf(sampledTokens, 'token')} and ` : '';
  return `This job ${sampling}scores ${countOf(checkpoints, 'checkpoint')} on ${sampling && 'up to '}${countOf(tokens, 'token')}.`;
}

/** The scorer tells the cost twice: without its time, and then with it. With `isTimed` false it is ended in between. */
async function ask(
  request: RequestOf<'kl'>,
  { script, signal }: EstimateOptions,
  isTimed: boolean,
  { passed, warn, cost }: Pick<EstimateListener, 'passed' | 'warn'> & { cost: (cost: JobCost) => void },
): Promise<void> {
  const enough = new AbortController();
  const ignore = (): void => undefined;
  const told = (each: JobCost): void => {
    cost(each);
    if (!isTimed) enough.abort();
  };
  await runJob(
    { ...request, estimate: true, scorers: 1 },
    { script, signal: AbortSignal.any([signal, enough.signal]), lowPriority: true },
    { note: ignore, log: ignore, progress: passed, warn, cost: told },
  ).catch((error: unknown) => {
    if (!enough.signal.aborted) throw error;
  });
}

/** The input is checked on the CPU, so that a GPU is opened only for a job that can run. */
export async function estimate(
  request: RequestOf<'kl'>,
  options: EstimateOptions,
  listener: EstimateListener,
): Promise<void> {
  const refuseDevice = (error: unknown): never => {
    throw new DeviceRefusal(messageOf(error), { cause: error });
  };
  const obstacle = await obstacleTo(request, options).catch(refuseDevice);
  const showWhole = (cost: JobCost): void => listener.cost([costLabel(cost), cost.warning ?? ''].join(' ').trim());
  if (request.device === 'cpu' && !obstacle) return ask(request, options, true, { ...listener, cost: showWhole });

  // Unless a device or a budget was named, nothing that the device could say would refuse the job.
  const awaitsDevice = !obstacle && (request.device !== 'auto' || !!request.gpus || request.memoryBytes !== null);
  let isSound = false;
  await ask({ ...request, device: 'cpu', gpus: undefined, memoryBytes: null }, options, false, {
    warn: listener.warn,
    cost: (cost) => listener.cost([sizeLabel(cost), obstacle ?? ''].join(' ').trim()),
    passed() {
      isSound = true;
      if (!awaitsDevice) listener.passed();
    },
  }).catch((error: unknown) => {
    // What the CPU could not hold says nothing of the job's own device.
    if (!isSound) throw error;
  });
  if (!obstacle) await ask(request, options, true, { ...listener, cost: showWhole }).catch(refuseDevice);
}
