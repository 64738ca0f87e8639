import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { run, TOOLS } from '../../scripts/machine.mjs';
import { inTurns, measure, median } from './measure.mjs';

const PEER = 'test/bench/reward_peer.py';
const work = join(TOOLS, 'bench', 'reward');
const checkpoint = join(work, 'checkpoint-1');
/** Without a prompt, the two texts of a pair share nothing that RunLens could run once. */
const SETS = { 'a third is prompt': join(work, 'prompt.jsonl'), 'no prompt': join(work, 'no-prompt.jsonl') };

/** RunLens and float32 PyTorch on the same pairs. */
export async function benchReward({ python, rounds, device }) {
  if (!Object.values(SETS).every(existsSync)) run(python, [PEER, '--make', work]);
  const table = {};
  for (const [set, pairs] of Object.entries(SETS)) {
    const results = await inTurns(rounds, {
      // Its own clock leaves out starting Python and importing PyTorch; RunLens is timed from start to exit.
      'PyTorch float32': async () => {
        const measured = await measure(python, [PEER, checkpoint, pairs, device === 'cuda' ? 'cuda' : 'cpu']);
        return { ...measured, ...measured.output };
      },
      RunLens: async () => {
        const args = ['reward', checkpoint, '--pairs', pairs, '--device', device, '--format', 'json', '--rescore'];
        const measured = await measure(process.execPath, ['dist/cli.js', ...args]);
        const { samples } = measured.output.checkpoints[0].sets[0];
        return { ...measured, rewards: samples.flatMap(({ chosen, rejected }) => [chosen, rejected]) };
      },
    });
    const [peer] = Object.values(results);
    for (const [name, runs] of Object.entries(results)) {
      const gaps = runs[0].rewards.map((reward, at) => Math.abs(reward - peer[0].rewards[at]));
      table[`${name}, ${set}`] = {
        seconds: Number(median(runs, 'seconds').toFixed(1)),
        'speed ÷ PyTorch': Number((median(peer, 'seconds') / median(runs, 'seconds')).toFixed(2)),
        'peak GB': Number((median(runs, 'peak') / 2 ** 30).toFixed(2)),
        'memory ÷ PyTorch': Number((median(runs, 'peak') / median(peer, 'peak')).toFixed(2)),
        'largest difference': Math.max(...gaps).toExponential(1),
      };
    }
  }
  console.table(table);
}
