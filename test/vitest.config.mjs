import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const project = (name, testTimeout) => ({
  test: {
    name,
    include: [`test/${name}/**/*.test.{ts,mjs}`],
    setupFiles: ['test/support/setup.ts'],
    // Some tests load the runtime themselves, without a scorer process.
    env: { ORT_DISABLE_TELEMETRY: '1' },
    testTimeout,
    hookTimeout: testTimeout,
  },
});

// Time limits only end a hang; no test measures speed.
export default defineConfig({
  root: fileURLToPath(new URL('..', import.meta.url)),
  test: {
    maxWorkers: 2,
    projects: [
      project('unit', 300_000),
      project('browser', 240_000),
      project('browser-more', 240_000),
      project('packages', 900_000),
      project('real', 900_000),
    ],
  },
});
