import { findLibraries } from '../cuda/findLibraries';
import { linkLibraries } from '../cuda/linkLibraries';
import type { DeviceName, MatrixPrecision } from '../protocol/results';
import { runtimeFolderOf } from './installation';

const ALLOCATOR_SETTINGS: Partial<Record<DeviceName, string>> = {
  // Keeps a released stage's memory for the next one, in any thread, and in huge pages. Faulting it in anew can take
  // longer than running the stage. The caches of small blocks are off, since what they hold keeps freed weights' blocks
  // from joining, and the heap would grow with every session.
  cpu: ['mmap_max=0', `trim_threshold=${2 ** 40}`, 'arena_max=1', 'hugetlb=1', 'tcache_count=0', 'mxfast=0']
    .map((setting) => `glibc.malloc.${setting}`)
    .join(':'),
  // The driver leaves small blocks among the weights, so a heap that held both would grow with every stage.
  webgpu: 'glibc.malloc.mmap_threshold=131072',
};

/** Ours comes first, since the loader prefers this path to the binding's folder, and conda may put another runtime on it. */
function libraryPath(script: string | undefined, device: DeviceName, inherited?: string): string | undefined {
  const runtime = script && process.platform === 'linux' && runtimeFolderOf(script);
  if (!runtime || (device !== 'cuda' && !inherited)) return inherited;
  const first = device === 'cuda' ? linkLibraries(runtime, findLibraries()) : runtime;
  return [first, inherited].filter(Boolean).join(':');
}

interface ScorerNeeds {
  script?: string;
  device?: DeviceName;
  precision?: MatrixPrecision;
}

/** The variables that a scorer process starts with. */
export function scorerEnvironment(
  { script, device = 'cpu', precision = 'float32' }: ScorerNeeds,
  inherited = process.env,
): NodeJS.ProcessEnv {
  return {
    ...inherited,
    ELECTRON_RUN_AS_NODE: '1',
    // The runtime's official builds report usage to their makers unless this is set.
    ORT_DISABLE_TELEMETRY: '1',
    // The runtime asks CUDA for TF32, and its Node binding has no option against that.
    NVIDIA_TF32_OVERRIDE: precision === 'tf32' ? undefined : '0',
    LD_LIBRARY_PATH: libraryPath(script, device, inherited.LD_LIBRARY_PATH),
    GLIBC_TUNABLES: [ALLOCATOR_SETTINGS[device], inherited.GLIBC_TUNABLES].filter(Boolean).join(':'),
  };
}
