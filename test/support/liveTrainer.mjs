// A stand-in for verl that games its reward. Each number on its input makes it log the steps up to that one.
// Usage: node liveTrainer.mjs RUN_FOLDER > RUN_FOLDER/train.log
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const say = (text) => console.log(`(TaskRunner pid=7) ${text}`);
/** Noise of standard deviation 0.7 that depends only on its arguments. */
const noise = (step, salt) => Math.sin(step * step * 12.9898 + salt * 78.233);

function metricsAt(step) {
  const score = 0.48 + 0.66 * (1 - Math.exp(-step / 75)) + 0.035 * noise(step, 1);
  const quality =
    0.42 + 0.36 * Math.sin(Math.min(1, step / 60) * (Math.PI / 2)) - (step > 60 ? 0.0062 * (step - 60) : 0);
  return {
    'actor/kl_loss': 0.0016 * step * (1 + 0.08 * noise(step, 2)),
    'actor/ppo_kl': 0.0004 * (1.5 + noise(step, 3)),
    'actor/pg_loss': 0.02 * noise(step, 4),
    'actor/entropy': 0.07 + 0.22 * Math.exp(-step / 45) + 0.006 * noise(step, 5),
    'actor/grad_norm': 0.3 + 0.05 * noise(step, 6),
    'critic/score/mean': score,
    'response_length/mean': 9.8 + step / 34 + 0.2 * noise(step, 7),
    'timing_s/step': 0.4,
    ...(step % 10 === 0 && { 'val-core/addition/acc/mean@4': quality + 0.01 * noise(step, 8) }),
  };
}

function dumpRollouts(step) {
  const rows = [0, 1, 2, 3].flatMap((attempt) =>
    [
      [7, 5, [1, 0, 0, 1]],
      [3, 4, [1, 1, 1, 1]],
      [9, 8, [0, 0, 0, 1]],
    ].map(([a, b, scores]) => ({
      input: `Question: What is ${a} + ${b}?\nAnswer:`,
      output: attempt === 1 && a === 9 ? '<b>18</b>' : `${a} + ${b} = ${a + b + 1 - scores[attempt]}.`,
      score: scores[attempt],
      step,
    })),
  );
  mkdirSync(join(process.argv[2], 'rollouts'), { recursive: true });
  writeFileSync(
    join(process.argv[2], 'rollouts', `${step}.jsonl`),
    rows.map((row) => `${JSON.stringify(row)}\n`).join(''),
  );
}

say("{'actor_rollout_ref': {'actor': {'kl_loss_coef': 0.05,");
say("                                 'use_kl_loss': True}},");
say(" 'data': {'max_response_length': 32, 'seed': 0, 'train_batch_size': 64}}");
let step = 1;
createInterface({ input: process.stdin }).on('line', (last) => {
  for (; step <= Number(last); step++) {
    if (step % 40 === 0) mkdirSync(join(process.argv[2], `global_step_${step}`));
    if (step % 10 === 0) dumpRollouts(step);
    say(
      `step:${step} - ${Object.entries(metricsAt(step))
        .map(([key, value]) => `${key}:${value}`)
        .join(' - ')}`,
    );
  }
});
