// Unit tests, then the editor suite, then the packaged extension in a browser. Name some to run only those.
// The packages suite, which builds and installs every package, runs only by name.
import { ensureChromium, ensureCodeServer, findSlurm, installAndBuild, run } from './machine.mjs';

installAndBuild();
const { swiftShader } = ensureChromium();
if (!swiftShader)
  console.log("The WebGPU tests are skipped: they need the SwiftShader of Debian's Chromium, or RUNLENS_SWIFTSHADER.");
if (!findSlurm())
  console.log(
    'The Slurm tests are skipped: they need slurmctld, slurmd, slurm-client and munge, and root or a host name that resolves to loopback.',
  );

/**
 * @param {string} project
 * @param {string[]} flags
 */
function vitest(project, ...flags) {
  const args = ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/vitest.config.mjs', '--project', project];
  run(process.execPath, [...args, ...flags], { RUNLENS_SWIFTSHADER: swiftShader });
}

const SUITES = {
  unit: () => vitest('unit'),
  editor: () => run(process.execPath, ['test/editor/run.mjs']),
  browser() {
    ensureCodeServer();
    run(process.execPath, ['scripts/package.mjs']);
    // Each file's tests are steps of one visit, so nothing is learnt after a failure.
    vitest('browser', '--bail', '1');
  },
  packages() {
    ensureCodeServer();
    run(process.execPath, ['scripts/package.mjs', '--all']);
    vitest('packages', '--no-file-parallelism');
  },
};
const named = process.argv.slice(2);
for (const [name, suite] of Object.entries(SUITES))
  if (named.length === 0 ? name !== 'packages' : named.includes(name)) suite();
