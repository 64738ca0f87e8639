import { existsSync, mkdirSync, openSync, closeSync, readSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { fail, onPath, run, TOOLS } from '../../scripts/machine.mjs';
import { warm } from './klWork.mjs';
import { measure } from './measure.mjs';

/** As in to_gguf.py. */
const FIRST_CHARACTER = 0x10000;
const HEADER_BYTES = 20;

function ensureLlamaCpp(device) {
  const build = device === 'cuda' ? 'cuda' : 'cpu';
  const prefix = join(TOOLS, `llama.cpp-${build}`);
  const program = join(prefix, 'bin', 'llama-perplexity');
  if (existsSync(program)) return program;
  const conda =
    onPath('micromamba', 'mamba', 'conda') ?? fail('Install micromamba, so that llama.cpp can be installed.');
  run(conda, ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', `llama.cpp=*=${build}*`]);
  return program;
}

function requireTokens(logitsFile, ids) {
  const read = new Int32Array(ids.length);
  const descriptor = openSync(logitsFile, 'r');
  readSync(descriptor, read, 0, read.byteLength, HEADER_BYTES);
  closeSync(descriptor);
  if (String(read) !== String(ids)) fail('llama.cpp read other tokens than it was meant to.');
}

/** Converts both models, saves the reference's logits, and scores the checkpoint against them. */
export async function runLlamaCpp({ python, device }, kind, { reference, checkpoint, llama }) {
  const program = ensureLlamaCpp(device);
  const folder = join(TOOLS, 'bench', 'llama.cpp');
  const [text, logits, ...models] = ['text', 'logits', 'reference.gguf', 'checkpoint.gguf'].map((name) =>
    join(folder, name),
  );
  mkdirSync(folder, { recursive: true });
  writeFileSync(text, llama.ids.map((id) => (id === 0 ? '\n' : String.fromCodePoint(FIRST_CHARACTER + id))).join(''));
  warm([reference, checkpoint]);
  let converting = 0;
  for (const [index, model] of [reference, checkpoint].entries())
    converting += (await measure(python, ['test/bench/to_gguf.py', model, models[index], kind])).output.seconds;

  const sizes = {
    '-c': llama.context,
    '-b': llama.context,
    '-t': availableParallelism(),
    '-ngl': device === 'cpu' ? 0 : 99,
  };
  const common = [...Object.entries(sizes).flat().map(String), '--no-warmup', '--kl-divergence-base', logits];
  const saving = await measure(program, ['-m', models[0], '-f', text, ...common]);
  requireTokens(logits, llama.ids);
  const scoring = await measure(program, ['-m', models[1], '--kl-divergence', ...common]);
  const kl = Number(/Mean +KLD: +(\S+)/.exec(scoring.printed)?.[1] ?? fail(scoring.printed));
  const cacheBytes = statSync(logits).size;
  rmSync(folder, { recursive: true });
  return {
    seconds: saving.seconds + scoring.seconds,
    cachedSeconds: scoring.seconds,
    converting,
    peak: Math.max(saving.peak, scoring.peak),
    cardPeak: Math.max(saving.cardPeak, scoring.cardPeak),
    error: Math.abs(kl / llama.kl - 1),
    cacheBytes,
  };
}
