// The recorder's command line. docs/development.md says what it can and cannot show.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { fail } from '../../scripts/machine.mjs';
import { DEFAULTS, record } from './recorder.mjs';

const USAGE = `Usage: node test/cuda-recorder/record.mjs [--card-gb 80] [--twin-mb 16] [--loop-limit 4096] [--cudnn]
  [--no-placement] [--json FILE] -- COMMAND...`;

function show(value) {
  if (typeof value === 'number') return value < 1e7 ? String(+value.toFixed(2)) : value.toExponential(3);
  if (!value) return 'not traced';
  const parts = Object.entries(value).flatMap(([key, part]) => (part ? `${key} ${show(part)}` : []));
  return parts.join(', ') || 'none';
}

const text = (value) => ({ type: 'string', default: String(value) });
const options = {
  'card-gb': text(DEFAULTS.cardGb),
  'twin-mb': text(DEFAULTS.twinMb),
  'loop-limit': text(DEFAULTS.loopLimit),
  json: text(''),
  cudnn: { type: 'boolean', default: false },
  'no-placement': { type: 'boolean' },
  help: { type: 'boolean' },
};
const { values: flags, positionals: command } = parseArgs({ options, allowPositionals: true });
const numbers = { cardGb: flags['card-gb'], twinMb: flags['twin-mb'], loopLimit: flags['loop-limit'] };
if (command.length === 0 || !Object.values(numbers).every((number) => number > 0)) fail(USAGE);

const stop = new AbortController();
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => stop.abort());
const settings = { ...numbers, cudnn: flags.cudnn, placement: !flags['no-placement'] };
const report = await record(command, { ...settings, stdio: 'inherit', signal: stop.signal }).catch(({ message }) =>
  fail(`The command could not be recorded: ${message}`),
);
process.exitCode = report.exitCode;
if (flags.json) writeFileSync(flags.json, `${JSON.stringify(report, null, 2)}\n`);
const { warnings, ...figures } = report;
console.error('\nThis was recorded on stand-in CUDA libraries. The H100 time is a model, not a measurement.');
for (const [key, value] of Object.entries(figures)) console.error(`  ${key.padEnd(21)}${show(value)}`);
for (const warning of warnings) console.error(`warning: ${warning}`);
