import type { MatrixPrecision } from '../protocol/results';

/**
 * Has glibc keep a released stage's memory for the next one. Handing it back and faulting it in again takes a tenth of
 * a job's time. The first number is the largest that glibc accepts.
 */
const KEEP_FREED_MEMORY = 'glibc.malloc.mmap_threshold=33554432:glibc.malloc.trim_threshold=1073741824';

/** The variables that a scorer process starts with. */
export function scorerEnvironment(precision: MatrixPrecision = 'float32', inherited = process.env): NodeJS.ProcessEnv {
  return {
    ...inherited,
    ELECTRON_RUN_AS_NODE: '1',
    // The runtime asks CUDA for TF32, and its Node binding has no option against that.
    NVIDIA_TF32_OVERRIDE: precision === 'tf32' ? undefined : '0',
    GLIBC_TUNABLES: [KEEP_FREED_MEMORY, inherited.GLIBC_TUNABLES].filter(Boolean).join(':'),
  };
}
