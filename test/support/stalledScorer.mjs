// Loaded with --import into a task, to hold its scorer at a known place.
import fs from 'node:fs';
import { basename } from 'node:path';

const { STALL_WHILE, STALL_AFTER_STAGE } = process.env;
const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

if (process.argv[1].endsWith('scorer.js')) {
  while (STALL_WHILE && fs.existsSync(STALL_WHILE)) pause(100);
  const { renameSync } = fs;
  fs.renameSync = (from, to) => {
    renameSync(from, to);
    if (STALL_AFTER_STAGE && basename(to).startsWith('stage-')) pause(Infinity);
  };
}
