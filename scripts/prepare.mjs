// npm runs this to make the package that it packs or installs from git, and after installing in a checkout.
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { build, install, ROOT } from './machine.mjs';
import { copyRuntime, ownPlatform, runtimePlatforms } from './runtime.mjs';

/**
 * In `npm install --global git+…`, the inner npm that should install the clone's dependencies inherits "global", and
 * links the package's place to the clone. The outer npm would unpack through that link, and then delete the clone.
 */
function undoLinkToClone() {
  const { npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: inInnerNpm } = process.env;
  if (!prefix || inInnerNpm || !basename(ROOT).startsWith('git-clone')) return;
  const place = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', 'runlens');
  if (!existsSync(place) || realpathSync(place) !== realpathSync(ROOT)) return;
  unlinkSync(place);
  mkdirSync(place);
}

undoLinkToClone();
if (!existsSync(join(ROOT, 'node_modules', 'onnxruntime-node'))) install();
build();

// A tarball may be taken to any machine.
const travels = ['pack', 'publish'].includes(process.env.npm_command ?? '');
copyRuntime(
  join(ROOT, 'dist'),
  runtimePlatforms().filter((platform) => travels || platform === ownPlatform()),
);
