// The models and samples of the KL benchmarks, and how each contestant is run on them.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fail, run, TOOLS } from '../../scripts/machine.mjs';
import { gigabytes, measure, median } from './measure.mjs';

export const WORK = join(TOOLS, 'bench', 'qwen2.5-0.5b-shape');
export const CACHE = join(WORK, 'cache');

/** `lastFile` is the last that make_models.py writes for this kind of work. */
export function ensureWork(python, kind, folder, lastFile) {
  if (!existsSync(join(folder, lastFile))) run(python, ['test/bench/make_models.py', kind, folder]);
}

export function shapedModels(python) {
  ensureWork(python, 'cold', WORK, 'long.jsonl');
  return {
    checkpoint: join(WORK, 'checkpoint-1'),
    reference: join(WORK, 'base'),
    samples: join(WORK, 'samples.jsonl'),
  };
}

export const readJson = (...path) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** Of the last checkpoint's first samples, as many as have a float64 value. */
export function largestError(kl, exact = []) {
  return Math.max(...exact.map((value, index) => Math.abs(kl.at(-1)[index] / value - 1)));
}

/** Reads the weights, so that no contestant waits for the disk because of its place in the order. */
export function warm(models) {
  for (const file of models.map((model) => join(model, 'model.safetensors')).filter(existsSync)) readFileSync(file);
}

/** Timed from start to exit. `keep` is what an earlier run may have left for it. */
export async function runLens({ device }, { checkpoints, reference, samples, exact }, keep = 'nothing', flags = []) {
  warm([reference, ...checkpoints]);
  if (keep === 'nothing') rmSync(CACHE, { recursive: true, force: true });
  const args = ['kl', ...checkpoints, '--ref', reference, '--on-task', samples, '--device', device, '--format', 'json'];
  const rescore = keep === 'results' ? [] : ['--rescore'];
  const measured = await measure(process.execPath, ['dist/cli.js', ...args, ...rescore, ...flags], {
    RUNLENS_CACHE: CACHE,
  });
  if (keep === 'results' && !measured.printed.includes('its saved result is reused')) fail('RunLens scored it again.');
  const kl = measured.output.checkpoints.map(({ sets }) => sets[0].samples.map((sample) => sample.kl));
  return { ...measured, error: largestError(kl, exact) };
}

/** Its own clock leaves out starting Python and importing PyTorch. */
export function pyTorchPeers({ python, device, bfloat16 }, { checkpoints, reference, samples, exact }) {
  const contest = (peer) => async () => {
    warm([reference, ...checkpoints]);
    const measured = await measure(python, [
      'test/bench/kl_peers.py',
      peer,
      device,
      samples,
      reference,
      ...checkpoints,
    ]);
    if (device === 'cuda' && measured.output.device !== 'cuda') fail('This PyTorch cannot use the GPU.');
    return { ...measured, seconds: measured.output.seconds, error: largestError(measured.output.kl, exact) };
  };
  return {
    'Research script, float32': contest('float32'),
    ...(bfloat16 && { 'Research script, bfloat16': contest('bfloat16') }),
    'Well-written script, float32': contest('well-written'),
  };
}

/** Speeds are relative to the first contestant's. */
export function printContest(results) {
  const [first] = Object.values(results);
  const rows = Object.entries(results).map(([name, runs]) => {
    const times = runs.map(({ seconds }) => seconds);
    const row = {
      seconds: Number(median(runs, 'seconds').toFixed(1)),
      range: `${Math.min(...times).toFixed(1)} to ${Math.max(...times).toFixed(1)}`,
      speed: Number((median(first, 'seconds') / median(runs, 'seconds')).toFixed(2)),
      'peak GB': gigabytes(median(runs, 'peak')),
      ...(runs[0].cardPeak > 0 && { 'GPU GB': gigabytes(median(runs, 'cardPeak')) }),
      'error against float64': runs[0].error.toExponential(1),
    };
    return [name, row];
  });
  console.table(Object.fromEntries(rows));
}
