import type { DeviceName, MatrixPrecision } from '../protocol/results';

const ALLOCATOR_SETTINGS: Partial<Record<DeviceName, string>> = {
  // Keeps a released stage's memory for the next one. Faulting it in anew can take longer than running the stage.
  cpu: `glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=${2 ** 40}`,
  // The driver leaves small blocks among the weights, so a heap that held both would grow with every stage.
  webgpu: 'glibc.malloc.mmap_threshold=131072',
};

/** The variables that a scorer process starts with. */
export function scorerEnvironment(
  { device = 'cpu', precision = 'float32' }: { device?: DeviceName; precision?: MatrixPrecision },
  inherited = process.env,
): NodeJS.ProcessEnv {
  return {
    ...inherited,
    ELECTRON_RUN_AS_NODE: '1',
    // The runtime's official builds report usage to their makers unless this is set.
    ORT_DISABLE_TELEMETRY: '1',
    // The runtime asks CUDA for TF32, and its Node binding has no option against that.
    NVIDIA_TF32_OVERRIDE: precision === 'tf32' ? undefined : '0',
    GLIBC_TUNABLES: [ALLOCATOR_SETTINGS[device], inherited.GLIBC_TUNABLES].filter(Boolean).join(':'),
  };
}
