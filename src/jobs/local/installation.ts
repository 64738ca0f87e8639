/** What this copy of RunLens has to score with. */
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inputError } from '../../base/errors';

export const PLATFORM = `${process.platform}-${process.arch}`;
const SUPPORTED = 'Linux (glibc 2.28 or later) and Windows on x64 and Arm, and macOS on Apple silicon';

/** The runtime's binaries for this machine: inside `dist` in a package, and beside it in a checkout. */
export function runtimeFolderOf(script: string, name = 'onnxruntime-node'): string | undefined {
  const binaries = join('node_modules', name, 'bin', 'napi-v6', process.platform, process.arch);
  return ['.', '..'].map((route) => join(dirname(script), route, binaries)).find(existsSync);
}

export function cannotScore(cause: string): Error {
  return inputError(
    'Scoring is not available',
    cause,
    `Logs, tables and saved results still work. To score checkpoints, install the RunLens package for this platform; packages exist for ${SUPPORTED}`,
  );
}

/** The package without scoring leaves the scorer's bundle out. */
export function requireScorer(script = join(__dirname, 'scorer.js')): void {
  if (!existsSync(script)) throw cannotScore(`this build of RunLens has no model runtime for ${PLATFORM}`);
}
