import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ownPlatform } from '../../scripts/runtime.mjs';
import { scratchFolder, write } from '../support/helpers';
import { asUser, expectWorking, freshRepository, platformsIn } from '../support/install.mjs';

test("npm install from a git URL gives this machine's runtime alone", async () => {
  const [run, project] = [await asUser(), scratchFolder()];
  write(join(project, 'package.json'), {});
  await run(project, 'npm', 'install', `git+${pathToFileURL(freshRepository())}`);
  await expectWorking(run, join(project, 'node_modules/.bin/runlens'));
  expect(platformsIn(join(project, 'node_modules/runlens'))).toEqual([ownPlatform()]);
});

test('a global install from a git URL outlives its temporary clone', async () => {
  const [run, prefix] = [await asUser(), scratchFolder()];
  await run(prefix, 'npm', 'install', '--global', '--prefix', prefix, `git+${pathToFileURL(freshRepository())}`);
  await expectWorking(run, join(prefix, 'bin/runlens'));
});
