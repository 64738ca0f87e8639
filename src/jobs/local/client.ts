import { errorToSend, inputError, messageOf, receivedError } from '../../base/errors';
import { routeFor, type CudaRoute } from '../../cuda/chooseBuild';
import { isScoring, type Job } from '../../protocol/jobs';
import type { JobEvent } from '../../protocol/scorer';
import { DEVICE_LABELS, type DeviceName } from '../../results/result';
import { chooseDevice, type DeviceChoice } from './chooseDevice';
import { chooseGpus, listGpus, someGpusAreHidden, type Gpu, type GpuChoice } from './gpus';
import { requireScorer } from './installation';
import { ScorerPool, type Scorer } from './scorerPool';
import { ScorerProcess, type ScorerOptions } from './scorerProcess';

export type ScoringEvent = JobEvent | { type: 'device'; device: DeviceName; reason: string };

export interface JobOptions extends ScorerOptions {
  gpus?: GpuChoice;
  /** How many scorers share a job's checkpoints. By default, one for each chosen GPU. */
  scorers?: number;
}

const SEE_DOCTOR = '. Run "Check my set-up" (runlens doctor) to see what CUDA is missing';

type OpenScorer = Scorer & { device: DeviceName; reason: string };

/** A fresh process for each device that is tried, since a driver that fails may take its process down or keep memory. */
async function openScorer(choice: DeviceChoice, gpu: Gpu | undefined, options: ScorerOptions): Promise<OpenScorer> {
  requireScorer(options.script);
  const open = async (device: DeviceName, hardwareOnly: boolean): Promise<[ScorerProcess, CudaRoute?]> => {
    if (device === 'webgpu' && choice === 'auto' && (await someGpusAreHidden()))
      throw new Error('it might use a GPU that CUDA_VISIBLE_DEVICES excludes');
    const cuda = device === 'cuda' ? routeFor(gpu) : undefined;
    if (cuda?.obstacle?.of === 'card') throw new Error(cuda.obstacle.cause);
    let printed = '';
    const log = (text: string): void => {
      printed += text;
      options.log(text);
    };
    const scorer = new ScorerProcess({ ...options, log, device, cuda, gpu: cuda && gpu?.selector });
    try {
      await scorer.request({ type: 'open', device, hardwareOnly, precision: options.precision });
      return [scorer, cuda];
    } catch (error) {
      await scorer.stop();
      if (cuda?.obstacle) throw new Error(cuda.obstacle.cause, { cause: error });
      // The runtime prints which library is missing, but leaves it out of its error.
      throw receivedError({ ...errorToSend(error), message: `${messageOf(error)}\n${printed}` });
    }
  };
  const chosen = await chooseDevice(choice, open, options.signal);
  const { device } = chosen;
  const [opened, cuda] = chosen.opened;
  // The reason is saved with results, so they record when another release of the runtime computed them.
  const release = cuda?.build.bindingPackage
    ? `CUDA ${cuda.build.major} with ONNX Runtime ${cuda.build.runtime}; `
    : '';
  const why = release + chosen.reason;
  const card = gpu && device === 'cuda' ? `GPU ${gpu.id}` : undefined;
  const unused = gpu && device !== 'cuda' ? SEE_DOCTOR : '';
  const reason = card ? `${card}${gpu?.name ? `, ${gpu.name}` : ''}; ${why}` : why + unused;
  return {
    device,
    reason,
    label: card ?? `A scorer on ${DEVICE_LABELS[device]}`,
    run: (job, onEvent) => opened.request({ type: 'score', job, deviceReason: reason }, onEvent),
    stop: () => opened.stop(),
  };
}

async function gpusFor(choice: DeviceChoice, wanted: GpuChoice): Promise<Gpu[]> {
  if (choice === 'auto' || choice === 'cuda') return chooseGpus(await listGpus(), wanted);
  if (wanted === undefined) return [];
  throw inputError(
    `Device ${choice}`,
    'GPUs can be selected only with CUDA',
    'Remove the GPU selection, or choose the device "cuda"',
  );
}

/** What a job with the device "auto" would run on. */
export async function automaticDevice(options: ScorerOptions): Promise<{ device: DeviceName; reason: string }> {
  const gpu = (await gpusFor('auto', undefined)).at(0);
  const scorer = await openScorer('auto', gpu, options);
  await scorer.stop();
  return { device: scorer.device, reason: scorer.reason.replace(SEE_DOCTOR, '') };
}

/** Scores a job in child processes. Aborting the signal kills them; this settles once they are gone. */
export async function scoreJob(
  job: Job,
  choice: DeviceChoice,
  given: JobOptions,
  onEvent: (event: ScoringEvent) => void,
): Promise<void> {
  const options = { ...given, precision: job.kind === 'kl' ? job.precision : undefined };
  const gpus = await gpusFor(choice, options.gpus);
  const first = await openScorer(options.gpus ? 'cuda' : choice, gpus.at(0), options);
  try {
    const { device } = first;
    const cards = device === 'cuda' ? gpus : [];
    const count = isScoring(job) && !job.part ? Math.min(job.checkpoints.length, options.scorers ?? cards.length) : 1;
    if (!isScoring(job) || count < 2) {
      onEvent({ type: 'device', device, reason: first.reason });
      return await first.run(job, onEvent);
    }
    const places = Array.from({ length: count }, (_, index) => cards.at(index % cards.length));
    const where = cards.length > 0 ? `, on GPUs ${places.map((gpu) => gpu?.id).join(', ')}` : `; ${first.reason}`;
    onEvent({ type: 'device', device, reason: `${count} scorers${where}` });
    const others = places.slice(1).map(
      (gpu) => () =>
        openScorer(device, gpu, options).catch((error: unknown) => {
          throw new Error(`${gpu ? `GPU ${gpu.id}: ` : ''}${messageOf(error)}`, { cause: error });
        }),
    );
    await new ScorerPool(job, options.signal, onEvent).run(first, others);
  } finally {
    await first.stop();
  }
}
