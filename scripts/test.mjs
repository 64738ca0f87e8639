// Unit tests, then the editor suite, then the installed packages, with VS Code in a browser. Name some suites to run
// only those. The other suites would not fit CI's time on two cores, so they run only by name or with "all".
import {
  canRecordCuda,
  ensureCodeServer,
  fail,
  findChromium,
  findSlurm,
  installAndBuild,
  run,
  stepsBeforeEditorTests,
} from './machine.mjs';

installAndBuild();
const { swiftShader } = findChromium();
if (!swiftShader)
  console.log("The WebGPU tests are skipped: they need the SwiftShader of Debian's Chromium, or RUNLENS_SWIFTSHADER.");
if (!canRecordCuda()) console.log('The recorded CUDA tests are skipped: they need Linux x64, g++ and pip.');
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

/**
 * @param {string} project
 * @param {string[]} targets The arguments of package.mjs.
 */
function inBrowser(project, ...targets) {
  ensureCodeServer();
  run(process.execPath, ['scripts/package.mjs', ...targets]);
  // Each file's tests are steps of one visit, so nothing is learnt after a failure.
  vitest(project, '--bail', '1');
}

const SUITES = {
  unit: () => vitest('unit'),
  editor: () => run(process.execPath, ['test/editor/run.mjs']),
  browser: () => inBrowser('browser'),
  'browser-more': () => inBrowser('browser-more'),
  packages: () => inBrowser('packages', '--all'),
};
const asked = process.argv.slice(2);
if (!asked.every((name) => name === 'all' || name in SUITES))
  fail(`The suites are ${Object.keys(SUITES).join(', ')} and all.`);
if (asked.includes('all')) process.env.RUNLENS_ALL_TESTS = '1';

// In CI, or for a suite that is asked for by name, a missing program is a failure.
const steps = asked.length > 0 || process.env.CI ? [] : stepsBeforeEditorTests();
const named = asked.length > 0 ? asked : steps.length > 0 ? ['unit'] : ['unit', 'editor', 'browser'];
for (const [name, suite] of Object.entries(SUITES)) if (named.includes(name) || named.includes('all')) suite();
if (steps.length > 0) console.log(`The unit tests passed, but the tests in VS Code were skipped. ${steps.join(' ')}`);
