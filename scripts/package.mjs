// Packs dist/runlens.vsix for this machine's platform.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installAndBuild, ROOT } from './machine.mjs';

installAndBuild();
const { createVSIX } = await import('@vscode/vsce');

const ignoreFile = join(ROOT, 'dist', 'vsix.ignore');
const binaries = `!node_modules/onnxruntime-node/bin/*/${process.platform}/${process.arch}/**`;
writeFileSync(ignoreFile, `${readFileSync(join(ROOT, '.vscodeignore'), 'utf8')}${binaries}\n`);
await createVSIX({
  cwd: ROOT,
  packagePath: join(ROOT, 'dist', 'runlens.vsix'),
  target: `${process.platform}-${process.arch}`,
  ignoreFile,
  allowMissingRepository: true,
  rewriteRelativeLinks: false,
});
