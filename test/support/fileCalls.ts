import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { onTestFinished } from 'vitest';

/** Calls `before` with the arguments of each call of a function of node:fs, until the test ends. It may throw. */
export function beforeFileCall(name: string, before: (...args) => void) {
  const original = fs[name];
  fs[name] = (...args) => (before(...args), original(...args));
  syncBuiltinESMExports();
  onTestFinished(() => {
    fs[name] = original;
    syncBuiltinESMExports();
  });
}

export const systemError = (code: string) => Object.assign(new Error(`${code}: injected, open 'a file'`), { code });
