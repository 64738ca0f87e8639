import fc from 'fast-check';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

fc.configureGlobal({ seed: 20_261_225 });

// Each test file gets a scratch folder of its own, which also stands in for the user's cache and storage.
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'runlens-test-')));
process.env.RUNLENS_SCRATCH = scratch;
process.env.RUNLENS_CACHE = join(scratch, 'cache');
process.env.RUNLENS_DATA = join(scratch, 'data');
afterAll(() => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));
