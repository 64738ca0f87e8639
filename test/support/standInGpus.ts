import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { ROOT, scratchFolder, write } from './helpers';

/** As nvidia-smi lists them: two idle cards around one that trains. */
export const CARDS = `0, GPU-aa11, 80000, 81559, NVIDIA H100 80GB HBM3
1, GPU-bb22, 2048, 81559, NVIDIA H100 80GB HBM3
2, GPU-cc33, 81000, 81559, NVIDIA H100 80GB HBM3
`;

/** A PATH on which each of these shell scripts stands in for a program. */
export function pathWith(scripts: Record<string, string>): string {
  const folder = scratchFolder();
  for (const [name, body] of Object.entries(scripts))
    chmodSync(write(join(folder, name), `#!/bin/sh\n${body}\n`), 0o755);
  return folder + delimiter + process.env.PATH;
}

export const pathWithCards = (): string => pathWith({ 'nvidia-smi': `printf '${CARDS}'` });

/** The real scorer, which takes the CPU for CUDA and notes what each card was given. `fault` is code to run on a request. */
export function standInScorer(fault = '') {
  const folder = scratchFolder();
  const notes = join(folder, 'notes.jsonl');
  const script = write(
    join(folder, 'scorer.js'),
    `const card = process.env.CUDA_VISIBLE_DEVICES;
const note = (what) => require('fs').appendFileSync(${JSON.stringify(notes)}, JSON.stringify({ card, ...what }) + '\\n');
const send = process.send.bind(process);
process.send = (message, sent) => (message.progress && note({ activity: message.progress.activity }), send(message, sent));
process.on('message', (request) => {
  const part = request.job?.part;
  if (request.type === 'open') request.device = 'cpu';
  note({ step: part?.step ?? request.type });
  ${fault}
});
require(${JSON.stringify(join(ROOT, 'dist/scorer.js'))});`,
  );
  const read = () =>
    (existsSync(notes) ? readFileSync(notes, 'utf8').trim().split('\n') : []).map((line) => JSON.parse(line));
  return { script, notes: read };
}
