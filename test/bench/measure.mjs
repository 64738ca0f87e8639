import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fail, ROOT } from '../../scripts/machine.mjs';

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

export async function measure(program, args, env = {}) {
  const started = performance.now();
  const child = spawn(program, args, { cwd: ROOT, env: { ...process.env, ...env } });
  let [stdout, stderr, peak] = ['', '', 0];
  child.stdout.on('data', (piece) => (stdout += piece));
  child.stderr.on('data', (piece) => (stderr += piece));
  const watch = setInterval(() => (peak = Math.max(peak, peakBytes(child.pid))), 50);
  const [status] = await once(child, 'close');
  clearInterval(watch);
  if (status !== 0) fail(stderr);
  return { seconds: (performance.now() - started) / 1000, peak, output: JSON.parse(stdout) };
}

/** Runs the contestants in turns, so that a busy spell of the machine hits them alike. */
export async function inTurns(rounds, contestants) {
  const results = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let round = 1; round <= rounds; round++) {
    for (const [name, contest] of Object.entries(contestants)) {
      results[name].push(await contest());
      console.error(`round ${round}, ${name}: ${results[name].at(-1).seconds.toFixed(2)} s`);
    }
  }
  return results;
}

export const median = (runs, key) => runs.map((each) => each[key]).sort((a, b) => a - b)[Math.floor(runs.length / 2)];
