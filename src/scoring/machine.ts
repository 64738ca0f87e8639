import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism, freemem } from 'node:os';
import { GIB, MIB } from '../files/size';
import type { DeviceName } from '../protocol/results';

/** For a GPU that does not say. */
const ASSUMED_GPU_BYTES = 4 * GIB;

/** A container's CPU quota, which Node 20 does not count. Threads beyond it only throttle each other. */
function quotaCores(): number {
  try {
    const [quota, period] = readFileSync('/sys/fs/cgroup/cpu.max', 'utf8').split(' ').map(Number);
    return Math.ceil(quota / period) || Infinity;
  } catch {
    return Infinity;
  }
}

export function usableCores(): number {
  return Math.min(availableParallelism(), quotaCores());
}

/** Of the fullest card, since the runtime's numbering need not be the driver's. */
function freeCardBytes(): number {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.split(',')[0];
  const query = ['--query-gpu=memory.free', '--format=csv,noheader,nounits', ...(visible ? [`--id=${visible}`] : [])];
  const { stdout } = spawnSync('nvidia-smi', query, { encoding: 'utf8', timeout: 10_000 });
  const free = String(stdout).match(/^\d+$/gm);
  return free ? Math.min(...free.map(Number)) * MIB : ASSUMED_GPU_BYTES;
}

/** A job on a GPU uses both memories, so the smaller counts. */
export function freeBytes(device: DeviceName): number {
  const container = process.constrainedMemory() || Infinity;
  return Math.min(freemem(), container, device === 'cpu' ? Infinity : freeCardBytes());
}
