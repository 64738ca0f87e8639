import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { run, TOOLS } from '../../scripts/machine.mjs';
import { inTurns, measure, median } from './measure.mjs';

const work = join(TOOLS, 'bench', 'qwen2.5-0.5b-shape');
const [checkpoint, reference, samples, cache, expectedFile] = [
  'checkpoint-1',
  'base',
  'samples.jsonl',
  'cache',
  'expected.json',
].map((name) => join(work, name));

async function runLens(device) {
  const args = ['kl', checkpoint, '--ref', reference, '--on-task', samples, '--device', device, '--format', 'json'];
  const measured = await measure(process.execPath, ['dist/cli.js', ...args, '--rescore'], { RUNLENS_CACHE: cache });
  return { ...measured, kl: measured.output.checkpoints[0].sets[0].samples.map(({ kl }) => kl) };
}

export function shapedModels(python) {
  if (!existsSync(expectedFile)) run(python, ['test/bench/make_models.py', work]);
  return { checkpoint, reference };
}

/** RunLens and float32 PyTorch on the same tokens. */
export async function benchKl({ python, rounds, device }) {
  shapedModels(python);
  const expected = JSON.parse(readFileSync(expectedFile, 'utf8'));
  const results = await inTurns(rounds, {
    // Its own clock leaves out starting Python and importing PyTorch; RunLens is timed from start to exit.
    'PyTorch float32': async () => {
      const measured = await measure(python, [
        'test/bench/pytorch_peer.py',
        checkpoint,
        reference,
        samples,
        device === 'cuda' ? 'cuda' : 'cpu',
      ]);
      return { ...measured, ...measured.output };
    },
    'RunLens, cold': () => {
      rmSync(cache, { recursive: true, force: true });
      return runLens(device);
    },
    'RunLens, reference cached': () => runLens(device),
  });
  const [peer] = Object.values(results);
  const rows = Object.entries(results).map(([name, runs]) => [
    name,
    {
      seconds: Number(median(runs, 'seconds').toFixed(1)),
      'speed ÷ PyTorch': Number((median(peer, 'seconds') / median(runs, 'seconds')).toFixed(2)),
      'peak GB': Number((median(runs, 'peak') / 2 ** 30).toFixed(2)),
      'memory ÷ PyTorch': Number((median(runs, 'peak') / median(peer, 'peak')).toFixed(2)),
      'largest KL error': Math.max(...runs[0].kl.map((kl, index) => Math.abs(kl / expected[index] - 1))).toExponential(
        1,
      ),
    },
  ]);
  console.table(Object.fromEntries(rows));
}
