// npm run bench [-- kl|logs] [--rounds N] [--device NAME]
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { ensurePython, fail, installAndBuild } from '../../scripts/machine.mjs';
import { benchKl } from './kl.mjs';
import { benchLogs } from './logs.mjs';

const options = { rounds: { type: 'string', default: '3' }, device: { type: 'string', default: 'cpu' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
if (process.platform !== 'linux') fail('The benchmark reads peak memory from /proc, so it needs Linux.');
installAndBuild();
const settings = { python: ensurePython(), rounds: Number(values.rounds), device: values.device };
console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, device ${values.device}, medians of ${values.rounds} rounds`,
);
for (const [name, bench] of Object.entries({ kl: benchKl, logs: benchLogs })) {
  if (positionals.length === 0 || positionals.includes(name)) await bench(settings);
}
