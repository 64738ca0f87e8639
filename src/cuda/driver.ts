import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { CUDA_MAJOR, LEAST_DRIVER } from './components';

/** One line for each card. Nothing without nvidia-smi. */
export function askNvidiaSmi(fields: string, environment: NodeJS.ProcessEnv = process.env): Promise<string> {
  const query = [`--query-gpu=${fields}`, '--format=csv,noheader,nounits'];
  return promisify(execFile)('nvidia-smi', query, { env: environment, timeout: 20_000 }).then(
    ({ stdout }) => stdout,
    // With one card broken it fails, yet lists the others.
    (error: { stdout?: string }) => error.stdout ?? '',
  );
}

export async function driverVersion(): Promise<string | undefined> {
  return /^\d+\.\d+(\.\d+)?$/m.exec(await askNvidiaSmi('driver_version'))?.[0];
}

export function driverProblem(version: string | undefined): string | undefined {
  if (version === undefined)
    return 'No NVIDIA driver answers on this machine. On a login node that is usual, and its compute nodes can still use CUDA.';
  if (parseInt(version) >= LEAST_DRIVER) return undefined;
  return `The NVIDIA driver is ${version}, and CUDA ${CUDA_MAJOR} needs ${LEAST_DRIVER} or later. Update it, or on a data-centre card put NVIDIA's cuda-compat libraries on LD_LIBRARY_PATH.`;
}
