import { readdirSync, readFileSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { CACHE, ensureWork, printContest, pyTorchPeers, readJson, runLens, shapedModels, WORK } from './klWork.mjs';
import { runLlamaCpp } from './llamaCpp.mjs';
import { bundled, inTurns, measure, median } from './measure.mjs';

const sum = (values) => values.reduce((total, value) => total + value, 0);
const percent = (share) => `${Math.round(100 * share)}%`;

/** For one model: its layers with causal attention, and its head on the scored tokens. */
function necessaryFlops(config, samples) {
  const { hidden_size: hidden, intermediate_size: inner, num_hidden_layers: layers } = config;
  const keyWidth = (hidden * config.num_key_value_heads) / config.num_attention_heads;
  const weights = layers * hidden * (2 * hidden + 2 * keyWidth + 3 * inner);
  const rows = readFileSync(samples, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const lengths = rows.map((row) => row.prompt_ids.length + row.completion_ids.length - 1);
  const scored = sum(rows.map((row) => row.completion_ids.length));
  return {
    scored,
    layers: sum(lengths.map((tokens) => 2 * tokens * weights + 2 * layers * hidden * tokens * (tokens + 1))),
    head: 2 * scored * hidden * config.vocab_size,
  };
}

async function matmulRates({ python, device }) {
  const script = bundled('matmulRate');
  const byShape = async (...threads) =>
    (await measure(process.execPath, [script, device, ...threads], { NVIDIA_TF32_OVERRIDE: '0' })).output.rates;
  const ours = { 'ONNX Runtime': Math.max(...(await byShape())) };
  if (device === 'cpu') {
    // Cores that never wait for each other do more, and RunLens gains from that, so the limit has to count it.
    const apart = await Promise.all(Array.from({ length: availableParallelism() }, () => byShape('1')));
    const together = apart[0].map((_, shape) => sum(apart.map((rates) => rates[shape])));
    ours['ONNX Runtime with a process to a core'] = Math.max(...together);
  }
  return { ...ours, ...(await measure(python, ['test/bench/matmul_rate.py', device])).output };
}

function printLimit(rates, flops, results) {
  const best = Object.keys(rates[0]).map((name) => [name, Math.max(...rates.map((each) => each[name]))]);
  const total = 2 * (flops.layers + flops.head);
  const limit = total / Math.max(...best.map(([, rate]) => rate));
  const [cold, cached] = ['RunLens', 'RunLens, reference cached'].map((name) => median(results[name], 'seconds'));
  console.log(
    `Float32 products, GFLOP/s: ${best.map(([name, rate]) => `${name} ${Math.round(rate / 1e9)}`).join(', ')}`,
  );
  console.log(
    `The limit: ${(total / 1e12).toFixed(2)} TFLOP in ${limit.toFixed(1)} s. RunLens reaches ${percent(limit / cold)} of it.`,
  );
  console.log(
    `With the reference cached: ${percent(cached / cold)} of the time, for ${percent(1 - flops.layers / total)} of the FLOPs.`,
  );
}

function printLlamaCpp(results, perToken, llama) {
  for (const [name, runs] of Object.entries(results).filter(([, [first]]) => first.converting)) {
    const [converting, cached] = ['converting', 'cachedSeconds'].map((key) => median(runs, key).toFixed(1));
    const theirs = runs[0].cacheBytes / llama.scored;
    console.log(
      `${name}: ${converting} s more to convert both models; ${cached} s with its logits saved. Its cache takes ${Math.round(theirs)} bytes a scored token, ${Math.round(theirs / perToken)} times RunLens's ${perToken}.`,
    );
  }
}

/** One checkpoint: RunLens, PyTorch and llama.cpp on the same tokens, and the hardware's limit. */
export async function benchKl(settings) {
  const { checkpoint, reference, samples } = shapedModels(settings.python);
  ensureWork(settings.python, 'cold-exact', WORK, 'float64.json');
  const { kl: exact, llama } = readJson(WORK, 'float64.json');
  const work = { checkpoints: [checkpoint], reference, samples, exact };
  const fastModes = { cpu: [], cuda: ['tf32', 'float16'] }[settings.device] ?? ['float16'];
  const rates = [];
  const results = await inTurns(settings.rounds, {
    ...pyTorchPeers(settings, work),
    'llama.cpp, bfloat16': () => runLlamaCpp(settings, 'bf16', { reference, checkpoint, llama }),
    'llama.cpp, float32': () => runLlamaCpp(settings, 'f32', { reference, checkpoint, llama }),
    ...Object.fromEntries(
      fastModes.map((mode) => [`RunLens, ${mode}`, () => runLens(settings, work, 'nothing', ['--precision', mode])]),
    ),
    async RunLens() {
      rates.push(await matmulRates(settings));
      return runLens(settings, work);
    },
    'RunLens, reference cached': () => runLens(settings, work, 'cache'),
    'RunLens, same request again': () => runLens(settings, work, 'results'),
  });
  const flops = necessaryFlops(readJson(reference, 'config.json'), samples);
  const states = join(CACHE, 'reference-states');
  printContest(results);
  printLimit(rates, flops, results);
  printLlamaCpp(
    results,
    sum(readdirSync(states).map((name) => statSync(join(states, name)).size)) / flops.scored,
    llama,
  );
}

/** Eight checkpoints on four responses to each prompt. */
export async function benchTrajectory(settings) {
  const { reference } = shapedModels(settings.python);
  const folder = join(WORK, 'trajectory');
  ensureWork(settings.python, 'trajectory', folder, 'float64.json');
  const work = {
    checkpoints: Array.from({ length: 8 }, (_, index) => join(folder, `checkpoint-${index + 1}`)),
    reference,
    samples: join(folder, 'samples.jsonl'),
    exact: readJson(folder, 'float64.json').kl,
  };
  printContest(
    await inTurns(settings.rounds, { ...pyTorchPeers(settings, work), RunLens: () => runLens(settings, work) }),
  );
}
