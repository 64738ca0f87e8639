// npm runs this to make the package that it packs or installs from git, and after installing in a checkout.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { build, install, ROOT } from './machine.mjs';
import { copyRuntime, ownPlatform, runtimePlatforms } from './runtime.mjs';

if (!existsSync(join(ROOT, 'node_modules', 'onnxruntime-node'))) install();
build();

// A tarball may be taken to any machine.
const travels = ['pack', 'publish'].includes(process.env.npm_command ?? '');
copyRuntime(
  join(ROOT, 'dist'),
  runtimePlatforms().filter((platform) => travels || platform === ownPlatform()),
);
