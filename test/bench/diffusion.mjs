import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { run, TOOLS } from '../../scripts/machine.mjs';
import { inTurns, measure, median } from './measure.mjs';

const PEER = 'test/bench/diffusion_peer.py';
const POLICIES = ['hopper-mlp', 'furniture-mlp', 'furniture-unet'];
const JOBS = {
  '1 checkpoint, given chains': { file: 'chains.npz', iterations: [300] },
  '3 checkpoints, sampled': { file: 'states.npz', iterations: [100, 200, 300] },
};

async function contest({ python, rounds, device }, folder, { file, iterations }) {
  const [set, checkpoints] = [join(folder, file), iterations.map((itr) => join(folder, `checkpoint/state_${itr}.pt`))];
  const args = ['kl', ...checkpoints, '--on-task', set, '--device', device, '--format', 'json', '--rescore'];
  const { PyTorch: peer, RunLens: ours } = await inTurns(rounds, {
    PyTorch: async () => {
      const measured = await measure(python, [PEER, folder, set, ...checkpoints]);
      return { ...measured, afterImports: measured.output.seconds };
    },
    RunLens: () => measure(process.execPath, ['dist/cli.js', ...args]),
  });
  const [{ chains, samples }] = ours[0].output.checkpoints.at(-1).sets;
  const errors = peer[0].output.kl.at(-1).map((kl, row) => Math.abs(samples[row].kl / kl - 1));
  const rounded = (value) => Number(value.toFixed(2));
  const seconds = median(ours, 'seconds');
  return {
    samples: samples.length,
    seconds: rounded(seconds),
    'speed ÷ PyTorch': rounded(median(peer, 'seconds') / seconds),
    // RunLens is timed from start to exit in both.
    '… less its imports': rounded(median(peer, 'afterImports') / seconds),
    'memory ÷ PyTorch': rounded(median(ours, 'peak') / median(peer, 'peak')),
    'largest KL error': chains === 'given' ? Math.max(...errors).toExponential(1) : 'other noise',
  };
}

/** RunLens and float32 PyTorch, which stays on the CPU, on policies of DPPO's sizes. */
export async function benchDiffusion(settings) {
  const rows = {};
  for (const policy of POLICIES) {
    const folder = join(TOOLS, 'bench', 'diffusion', policy);
    if (!existsSync(join(folder, 'chains.npz'))) run(settings.python, [PEER, folder]);
    for (const [name, job] of Object.entries(JOBS)) rows[`${policy}, ${name}`] = await contest(settings, folder, job);
  }
  console.table(rows);
}
