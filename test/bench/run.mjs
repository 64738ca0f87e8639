// npm run bench [-- --rounds N --device NAME]: RunLens and float32 PyTorch, in turns, on the same tokens. Linux only.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ensurePython, fail, installAndBuild, ROOT, run, TOOLS } from '../../scripts/machine.mjs';

const { values: options } = parseArgs({
  options: { rounds: { type: 'string', default: '3' }, device: { type: 'string', default: 'cpu' } },
});
const work = join(TOOLS, 'bench', 'qwen2.5-0.5b-shape');
const [checkpoint, reference, samples, cache] = ['checkpoint-1', 'base', 'samples.jsonl', 'cache'].map((name) =>
  join(work, name),
);

/** The kernel's high-water marks, summed over a process and its children. */
function peakBytes(pid) {
  try {
    const own = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024;
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean);
    return children.reduce((total, child) => total + peakBytes(child), own);
  } catch {
    return 0;
  }
}

async function measure(program, args) {
  const started = performance.now();
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, RUNLENS_CACHE: cache } });
  let [stdout, stderr, peak] = ['', '', 0];
  child.stdout.on('data', (piece) => (stdout += piece));
  child.stderr.on('data', (piece) => (stderr += piece));
  const watch = setInterval(() => (peak = Math.max(peak, peakBytes(child.pid))), 50);
  const [status] = await once(child, 'close');
  clearInterval(watch);
  if (status !== 0) fail(stderr);
  return { seconds: (performance.now() - started) / 1000, peak, output: JSON.parse(stdout) };
}

async function runLens() {
  const args = [
    'kl',
    checkpoint,
    '--ref',
    reference,
    '--on-task',
    samples,
    '--device',
    options.device,
    '--format',
    'json',
  ];
  const measured = await measure(process.execPath, ['dist/cli.js', ...args]);
  return { ...measured, kl: measured.output.checkpoints[0].sets[0].samples.map(({ kl }) => kl) };
}

if (process.platform !== 'linux') fail('The benchmark reads peak memory from /proc, so it needs Linux.');
installAndBuild();
const python = ensurePython();
const expectedFile = join(work, 'expected.json');
if (!existsSync(expectedFile)) run(python, ['test/bench/make_models.py', work]);
const expected = JSON.parse(readFileSync(expectedFile, 'utf8'));

const contestants = {
  // Its own clock leaves out starting Python and importing PyTorch; RunLens is timed from start to exit.
  'PyTorch float32': async () => {
    const measured = await measure(python, [
      'test/bench/pytorch_peer.py',
      checkpoint,
      reference,
      samples,
      options.device === 'cuda' ? 'cuda' : 'cpu',
    ]);
    return { ...measured, ...measured.output };
  },
  'RunLens, cold': () => {
    rmSync(cache, { recursive: true, force: true });
    return runLens();
  },
  'RunLens, reference cached': runLens,
};
const rounds = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
for (let round = 1; round <= Number(options.rounds); round++) {
  for (const [name, contest] of Object.entries(contestants)) {
    rounds[name].push(await contest());
    console.error(`round ${round}, ${name}: ${rounds[name].at(-1).seconds.toFixed(1)} s`);
  }
}

const median = (runs, key) => runs.map((each) => each[key]).sort((a, b) => a - b)[Math.floor(runs.length / 2)];
const [peer] = Object.values(rounds);
console.log(
  `${cpus()[0].model}, ${availableParallelism()} cores, device ${options.device}, medians of ${options.rounds} rounds`,
);
const rows = Object.entries(rounds).map(([name, runs]) => [
  name,
  {
    seconds: Number(median(runs, 'seconds').toFixed(1)),
    'speed ÷ PyTorch': Number((median(peer, 'seconds') / median(runs, 'seconds')).toFixed(2)),
    'peak GB': Number((median(runs, 'peak') / 2 ** 30).toFixed(2)),
    'memory ÷ PyTorch': Number((median(runs, 'peak') / median(peer, 'peak')).toFixed(2)),
    'largest KL error': Math.max(...runs[0].kl.map((kl, index) => Math.abs(kl / expected[index] - 1))).toExponential(1),
  },
]);
console.table(Object.fromEntries(rows));
