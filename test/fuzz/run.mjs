// node test/fuzz/run.mjs [TARGET...] [--seconds N] [--cases N] [--seed N] [--first N]
// A finding is any error but an InputError, a hang, or memory past the cap. Its input is kept in test/output/fuzz.
import { buildSync } from 'esbuild';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const FINDINGS = join(ROOT, 'test/output/fuzz');
const [HEAP_MIB, MOST_MIB] = [512, 768];

const option = (usual) => ({ type: 'string', default: String(usual) });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seconds: option(120), cases: option(1e9), seed: option(1), first: option(0), 'hang-seconds': option(5) },
});
const folder = mkdtempSync(join(tmpdir(), 'runlens-fuzz-'));
const worker = join(folder, 'worker.js');

function progressIn(scratch) {
  try {
    return JSON.parse(readFileSync(join(scratch, 'progress'), 'utf8'));
  } catch {
    return undefined;
  }
}

/** Until its end or its first finding. */
async function runWorker(order) {
  const node = [process.execPath, `--max-old-space-size=${HEAP_MIB}`, worker, JSON.stringify(order)];
  // The heap's cap does not cover buffers, and the worker can look at its memory only between cases.
  const capped = ['sh', '-c', `ulimit -d ${2 * MOST_MIB * 1024}; exec "$@"`, 'sh', ...node];
  const [program, ...args] = process.platform === 'linux' ? capped : node;
  const child = spawn(program, args, { cwd: ROOT, stdio: ['ignore', 'ignore', 'pipe'] });
  let [printed, seen, looks] = ['', undefined, 0];
  child.stderr.on('data', (text) => (printed += text));
  const watchdog = setInterval(() => {
    const index = progressIn(order.scratch)?.index;
    [looks, seen] = [index !== undefined && index === seen ? looks + 1 : 0, index];
    if (looks < 4 * Number(values['hang-seconds'])) return;
    printed = 'Error: it hangs';
    child.kill('SIGKILL');
  }, 250);
  const [status] = await once(child, 'close');
  clearInterval(watchdog);
  const reached = progressIn(order.scratch);
  if (!reached && status !== 0) throw new Error(`The fuzzer cannot start:\n${printed}`);
  const lines = /^(?:\w*Error|FATAL).*(?:\n {4}at .*){0,4}/m.exec(printed)?.[0] ?? printed;
  return { ...reached, failure: status === 0 ? undefined : lines.replace(/ \(.*\)$/gm, '').slice(0, 600) };
}

async function fuzz(target) {
  const [seed, start] = [Number(values.seed), Number(values.first)];
  const [last, until] = [start + Number(values.cases) - 1, Date.now() + 1000 * Number(values.seconds)];
  let [first, accepted, findings] = [start, 0, 0];
  while (first <= last && Date.now() < until) {
    const scratch = mkdtempSync(join(folder, 'cases-'));
    const end = await runWorker({ target, seed, first, last, until, scratch, mostBytes: MOST_MIB * 2 ** 20 });
    if (end.index === undefined) break;
    [first, accepted] = [end.index + 1, accepted + end.accepted];
    if (end.failure !== undefined) {
      const kept = join(FINDINGS, `${target}-${seed}-${end.index}-${basename(end.file)}`);
      mkdirSync(FINDINGS, { recursive: true });
      if (existsSync(end.file)) copyFileSync(end.file, kept);
      console.log(`${target} --seed ${seed} --first ${end.index} --cases 1: ${kept}\n${end.failure}`);
      findings++;
    }
    rmSync(scratch, { recursive: true });
  }
  console.log(`${target}: ${first - start} cases, ${accepted} read without refusal, ${findings} findings`);
  if (findings > 0) process.exitCode = 1;
}

try {
  buildSync({ entryPoints: [join(ROOT, 'test/fuzz/worker.ts')], outfile: worker, bundle: true, platform: 'node' });
  const all = execFileSync(process.execPath, [worker], { encoding: 'utf8' }).trim().split(' ');
  const unknown = positionals.find((name) => !all.includes(name));
  if (unknown) throw new Error(`There is no target ${unknown}. Pick from ${all.join(', ')}.`);
  for (const target of positionals.length > 0 ? positionals : all) await fuzz(target);
} finally {
  rmSync(folder, { recursive: true, force: true });
}
