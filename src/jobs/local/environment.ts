import { join } from 'node:path';
import type { CudaRoute } from '../../cuda/chooseBuild';
import { folderOf } from '../../cuda/findLibraries';
import { linkLibraries } from '../../cuda/linkLibraries';
import type { MatrixPrecision } from '../../results/kl/result';
import type { DeviceName } from '../../results/result';
import { runtimeFolderOf } from './installation';

// Keeps a released stage's memory for the next one, in any thread, and in huge pages. Faulting it in anew can take
// longer than running the stage. The caches of small blocks are off, since what they hold keeps freed weights' blocks
// from joining, and the heap would grow with every session.
const KEEP_FREED_MEMORY = [
  'mmap_max=0',
  `trim_threshold=${2 ** 40}`,
  'arena_max=1',
  'hugetlb=1',
  'tcache_count=0',
  'mxfast=0',
]
  .map((setting) => `glibc.malloc.${setting}`)
  .join(':');

const ALLOCATOR_SETTINGS: Partial<Record<DeviceName, string>> = {
  cpu: KEEP_FREED_MEMORY,
  // The same holds for the states of each chunk, on their way to the card and back.
  cuda: KEEP_FREED_MEMORY,
  // The driver leaves small blocks among the weights, so a heap that held both would grow with every stage.
  webgpu: 'glibc.malloc.mmap_threshold=131072',
};

interface ScorerNeeds {
  script?: string;
  device?: DeviceName;
  precision?: MatrixPrecision;
  cuda?: CudaRoute;
}

function bindingOf(script: string, name: string): string {
  const folder = runtimeFolderOf(script, name);
  if (folder) return join(folder, 'onnxruntime_binding.node');
  throw new Error(`this copy of RunLens is missing the package ${name}; in a source checkout, "npm ci" installs it`);
}

/** Our runtime goes first on LD_LIBRARY_PATH, since conda may have put another one there. */
function runtimeVariables({ script, cuda }: ScorerNeeds, inherited?: string): NodeJS.ProcessEnv {
  const runtime = script && process.platform === 'linux' && runtimeFolderOf(script);
  if (!runtime) return {};
  if (!cuda || !folderOf(cuda.build.provider, cuda.findings))
    return inherited ? { LD_LIBRARY_PATH: `${runtime}:${inherited}` } : {};
  const { build, findings } = cuda;
  return {
    LD_LIBRARY_PATH: [linkLibraries(runtime, build, findings), inherited].filter(Boolean).join(':'),
    RUNLENS_BINDING: build.bindingPackage && bindingOf(script, build.bindingPackage),
  };
}

/** The variables that a scorer process starts with. */
export function scorerEnvironment(needs: ScorerNeeds, inherited = process.env): NodeJS.ProcessEnv {
  const { device = 'cpu', precision = 'float32' } = needs;
  return {
    ...inherited,
    ELECTRON_RUN_AS_NODE: '1',
    // The runtime's official builds report usage to their makers unless this is set.
    ORT_DISABLE_TELEMETRY: '1',
    // The runtime asks CUDA for TF32, and its Node binding has no option against that.
    NVIDIA_TF32_OVERRIDE: precision === 'tf32' ? undefined : '0',
    RUNLENS_BINDING: undefined,
    ...runtimeVariables(needs, inherited.LD_LIBRARY_PATH),
    GLIBC_TUNABLES: [ALLOCATOR_SETTINGS[device], inherited.GLIBC_TUNABLES].filter(Boolean).join(':'),
  };
}
