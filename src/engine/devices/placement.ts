import { mkdtempSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { namesIn } from '../../files/read';

interface PlacedNode {
  operator: string;
  provider: string;
}

interface TraceEvent {
  args?: { op_name?: string; provider?: string };
}

/** Runs `work` with the runtime's tracing on, and reads from the traces where each node really ran. */
export async function tracePlacement(work: (traceFolder: string) => Promise<void>): Promise<PlacedNode[]> {
  const folder = mkdtempSync(join(tmpdir(), 'runlens-trace-'));
  try {
    await work(folder);
    return namesIn(folder)
      .flatMap((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')) as TraceEvent[])
      .flatMap(({ args }) =>
        args?.op_name && args.provider ? [{ operator: args.op_name, provider: args.provider }] : [],
      );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The runtime moves any node that a device lacks to the CPU, without an error. */
export function requireMatrixWorkOffCpu(nodes: PlacedNode[]): void {
  const onCpu = ({ provider }: PlacedNode): boolean => provider === 'CPUExecutionProvider';
  if (nodes.every(onCpu) || nodes.some((node) => /Gemm|MatMul/.test(node.operator) && onCpu(node))) {
    throw new Error('the runtime placed the matrix multiplications on the CPU');
  }
}

function openFiles(): string[] {
  return namesIn('/proc/self/fd').flatMap((descriptor) => {
    try {
      return readlinkSync(`/proc/self/fd/${descriptor}`);
    } catch {
      return [];
    }
  });
}

/**
 * Whether the GPU session that is open in this process runs on a software adapter (SwiftShader, lavapipe, WARP).
 * The runtime does not name its adapter, so this goes by what the driver has opened.
 */
export function isSoftwareAdapter(): boolean {
  if (process.platform === 'linux')
    return !openFiles().some((file) => /^\/dev\/(dri\/|nvidia\d|dxg|mali|kgsl)/.test(file));
  const { sharedObjects } = process.report.getReport() as { sharedObjects: string[] };
  return sharedObjects.some((library) => /d3d10warp|swiftshader/i.test(library));
}
