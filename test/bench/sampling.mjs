import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fail, run, TOOLS } from '../../scripts/machine.mjs';
import { shapedModels } from './klWork.mjs';
import { bundled, inTurns, measure, median } from './measure.mjs';

/** Greedy sampling against transformers' float32 `generate`, each timed with the loading of its model. */
export async function benchSampling({ python, rounds, device }) {
  const work = join(TOOLS, 'bench', 'sampling');
  run(python, ['test/bench/make_prompts.py', work, shapedModels(python).reference]);
  const script = bundled('sampleOnce');
  const rows = {};
  for (const name of readdirSync(work)) {
    const { peer, ours } = await inTurns(rounds, {
      async peer() {
        const measured = await measure(python, [
          'test/bench/generate_peer.py',
          join(work, name),
          device === 'cuda' ? 'cuda' : 'cpu',
        ]);
        return { ...measured, ...measured.output };
      },
      ours: () => measure(process.execPath, [script, join(work, name), device], { NVIDIA_TF32_OVERRIDE: '0' }),
    });
    const [wanted, got] = [peer, ours].map(([{ output }]) => output.responses);
    const same = got.filter((ids, index) => String(ids) === String(wanted[index])).length;
    rows[name.replace('.json', '')] = {
      tokens: got.flat().length,
      'equal responses': `${same} of ${wanted.length}`,
      'generate s': Number(median(peer, 'seconds').toFixed(1)),
      'RunLens s': Number(median(ours, 'seconds').toFixed(1)),
      'speed ÷ generate': Number((median(peer, 'seconds') / median(ours, 'seconds')).toFixed(2)),
      'memory ÷ generate': Number((median(ours, 'peak') / median(peer, 'peak')).toFixed(2)),
    };
    // Random weights leave near ties that rounding decides, so only real ones must agree.
    if (same < wanted.length && !name.includes('shape')) fail(`${name}: only ${same} responses equal transformers'.`);
  }
  console.table(rows);
}
