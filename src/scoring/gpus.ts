import { askNvidiaSmi } from '../cuda/driver';
import { formatSize, MIB } from '../files/size';
import { inputError } from '../protocol/errors';

/** A card with less of its memory free is taken to be busy with training. */
const IDLE_SHARE = 0.8;

export interface Gpu {
  /** What users call it: its entry in CUDA_VISIBLE_DEVICES, or without that its index in nvidia-smi. */
  id: string;
  /** The value of CUDA_VISIBLE_DEVICES that leaves a scorer this card alone. */
  selector: string;
  name?: string;
  /** In bytes. Absent where the driver does not say, or the card cannot be told from the others. */
  memory?: { free: number; total: number };
}

type Environment = Record<string, string | undefined>;

function cardsIn(listing: string): Gpu[] {
  return [...listing.matchAll(/^(\d+), *(GPU-[\w-]+), *([^,\n]*), *([^,\n]*), *(.*?)\s*$/gm)].map(
    ([, id, selector, free, total, name]) => ({
      id,
      selector,
      name,
      ...(/^\d+ \d+$/.test(`${free} ${total}`) && { memory: { free: Number(free) * MIB, total: Number(total) * MIB } }),
    }),
  );
}

/** Reads nvidia-smi's listing as CUDA would see it: the entries of CUDA_VISIBLE_DEVICES up to the first bad one. */
export function visibleGpus(listing: string, environment: Environment): Gpu[] {
  const cards = cardsIn(listing);
  if (environment.CUDA_VISIBLE_DEVICES === undefined) return cards;
  // CUDA numbers the fastest card first, and nvidia-smi by bus.
  const numberedAlike =
    environment.CUDA_DEVICE_ORDER === 'PCI_BUS_ID' || new Set(cards.map(({ name }) => name)).size < 2;
  const gpus: Gpu[] = [];
  const taken = new Set<Gpu | string>();
  for (const id of environment.CUDA_VISIBLE_DEVICES.split(',').map((entry) => entry.trim())) {
    const byUuid = id.startsWith('GPU-');
    const matches = cards.filter((card) => (byUuid ? card.selector.startsWith(id) : card.id === id));
    const card: Gpu | undefined = matches.length === 1 ? matches[0] : undefined;
    if ((!card && !id.startsWith('MIG-')) || taken.has(card ?? id)) break;
    taken.add(card ?? id);
    gpus.push({ ...((byUuid || numberedAlike) && card), id, selector: id });
  }
  return gpus;
}

/** The NVIDIA cards that this process may use. None without nvidia-smi. */
export async function listGpus(environment: Environment = process.env): Promise<Gpu[]> {
  return visibleGpus(await askNvidiaSmi('index,uuid,memory.free,memory.total,name', environment), environment);
}

export async function someGpusAreHidden(): Promise<boolean> {
  if (process.env.CUDA_VISIBLE_DEVICES === undefined) return false;
  const [visible, all] = await Promise.all([listGpus(), listGpus({ ...process.env, CUDA_VISIBLE_DEVICES: undefined })]);
  return visible.length < all.length;
}

/** Every idle card, or else the one with most room. The emptiest comes first. */
export function idleGpus(gpus: Gpu[]): Gpu[] {
  const byRoom = gpus.toSorted((a, b) => (b.memory?.free ?? 0) - (a.memory?.free ?? 0));
  const idle = byRoom.filter(({ memory }) => memory && memory.free >= IDLE_SHARE * memory.total);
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
      'Check nvidia-smi and CUDA_VISIBLE_DEVICES, or name no GPU',
    );
  if (choice === 'all') return gpus;
  return [...new Set(choice)].map((wanted) => {
    const gpu = gpus.find(({ id }) => id === wanted);
    if (gpu) return gpu;
    throw inputError(`GPU ${wanted}`, 'it is not visible', `Choose among ${gpus.map(({ id }) => id).join(', ')}`);
  });
}

export function freeMemoryLabel({ memory }: Gpu): string {
  return memory ? `${formatSize(memory.free)} free of ${formatSize(memory.total)}` : 'free memory unknown';
}
