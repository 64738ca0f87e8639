import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';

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
