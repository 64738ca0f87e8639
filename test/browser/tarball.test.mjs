import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runtimePlatforms } from '../../scripts/runtime.mjs';
import { scratchFolder } from '../support/helpers';
import { asUser, expectWorking, freshRepository, platformsIn } from '../support/install.mjs';

test('npm pack in a fresh clone gives a tarball for every platform', async () => {
  const [run, clone, prefix] = [await asUser(), freshRepository(), scratchFolder()];
  const tarball = join(clone, (await run(clone, 'npm', 'pack')).trim().split('\n').at(-1));
  await run(prefix, 'npm', 'install', '--global', '--prefix', prefix, tarball);
  await expectWorking(run, join(prefix, 'bin/runlens'));
  expect(platformsIn(join(prefix, 'lib/node_modules/runlens'))).toEqual(runtimePlatforms());
}, 600_000);
