import { inputError } from '../../base/errors';
import { formatSize } from '../../base/format';
import { obstacleOn } from '../../cuda/chooseBuild';
import { listCards } from '../../cuda/nvidiaSmi';
import { visibleGpus, type Gpu } from '../../cuda/visibleGpus';

/** A card with a smaller share of its memory free is taken to be busy with training. */
const IDLE_SHARE = 0.8;

export type { Gpu };

/** The NVIDIA cards and MIG slices that this process may use. None without nvidia-smi. */
export async function listGpus(environment: NodeJS.ProcessEnv = process.env): Promise<Gpu[]> {
  return visibleGpus(await listCards(environment), environment);
}

export async function someGpusAreHidden(): Promise<boolean> {
  if (process.env.CUDA_VISIBLE_DEVICES === undefined) return false;
  const cards = await listCards();
  return visibleGpus(cards, process.env).length < cards.length;
}

export function isIdle({ memory }: Gpu): boolean {
  return !!memory && memory.free >= IDLE_SHARE * memory.total;
}

/** Every idle card, or else the one with most room. The emptiest comes first. One that cannot run CUDA is a last resort. */
export function idleGpus(gpus: Gpu[]): Gpu[] {
  const able = gpus.filter((gpu) => !obstacleOn(gpu));
  const byRoom = (able.length > 0 ? able : gpus).toSorted((a, b) => (b.memory?.free ?? 0) - (a.memory?.free ?? 0));
  const idle = byRoom.filter(isIdle);
  return idle.length > 0 ? idle : byRoom.slice(0, 1);
}

/** Ids, "all", or by default the idle ones. */
export type GpuChoice = string[] | 'all' | undefined;

export function chooseGpus(gpus: Gpu[], choice: GpuChoice): Gpu[] {
  if (choice === undefined) return idleGpus(gpus);
  if (gpus.length === 0)
    throw inputError(
      `GPU ${String(choice)}`,
      'no NVIDIA GPU is visible',
      'Check nvidia-smi and CUDA_VISIBLE_DEVICES, or remove the GPU selection',
    );
  if (choice === 'all') return gpus;
  return [...new Set(choice)].map((wanted) => {
    // The id of a card that is cut into MIG slices selects its first slice.
    const gpu = gpus.find(({ id }) => id === wanted || id.startsWith(`${wanted}:`));
    if (gpu) return gpu;
    throw inputError(`GPU ${wanted}`, 'this GPU is not visible', `Choose from ${gpus.map(({ id }) => id).join(', ')}`);
  });
}

export function freeMemoryLabel({ memory }: Gpu): string {
  return memory ? `${formatSize(memory.free)} free of ${formatSize(memory.total)}` : 'free memory unknown';
}
