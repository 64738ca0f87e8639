// npm run verify [-- --device NAME]: compares RunLens with transformers on real weights.
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensurePython, installAndBuild, run, TOOLS } from '../../scripts/machine.mjs';

const { values } = parseArgs({ options: { device: { type: 'string', default: 'cpu' } } });
const folder = join(TOOLS, 'real');
installAndBuild();
run(ensurePython(), ['test/real/make_expected.py', folder]);
run(
  process.execPath,
  ['node_modules/vitest/vitest.mjs', 'run', '--config', 'test/vitest.config.mjs', '--project', 'real'],
  {
    RUNLENS_REAL: folder,
    RUNLENS_DEVICE: values.device,
  },
);
