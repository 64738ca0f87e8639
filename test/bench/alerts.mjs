import { join } from 'node:path';
import { ROOT, run } from '../../scripts/machine.mjs';

export async function benchAlerts() {
  const { build } = await import('esbuild');
  const outfile = join(ROOT, 'test/output/alertRates.js');
  await build({ entryPoints: [join(ROOT, 'test/bench/alertRates.ts')], outfile, bundle: true, platform: 'node' });
  run(process.execPath, [outfile]);
}
