import { mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { digest } from '../files/digest';
import { cacheFolder } from '../files/folders';
import { namesIn } from '../files/read';
import { codeOf } from '../protocol/errors';
import { isFileOf, PROVIDER } from './components';
import type { Finding } from './findLibraries';

const RUNTIME_LIBRARY = 'libonnxruntime.so.1';

/**
 * A folder to put first on the library path. The runtime looks for its provider only beside the path that it was itself
 * loaded by, so that is linked here too. Links also keep an environment's other libraries, such as its libstdc++, out.
 */
export function linkLibraries(runtimeFolder: string, findings: Finding[]): string {
  if (!findings.find(({ component }) => component === PROVIDER)?.folder) return runtimeFolder;
  const targets = findings.flatMap(({ component, folder }) =>
    folder ? namesIn(folder).flatMap((name) => (isFileOf(component, name) ? join(folder, name) : [])) : [],
  );
  targets.push(join(runtimeFolder, RUNTIME_LIBRARY));
  const links = join(cacheFolder(), 'cuda-links', digest(targets));
  mkdirSync(links, { recursive: true });
  for (const target of targets) {
    try {
      symlinkSync(target, join(links, basename(target)));
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
  return links;
}
