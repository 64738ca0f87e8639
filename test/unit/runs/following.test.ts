import fc from 'fast-check';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, openSync, renameSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { RunLog } from '../../../src/runs/live/runLog';
import { ROOT, scratchFolder, write } from '../../support/helpers';
import { column, jsonLines, readRun, rewards, writeAged } from '../../support/logs';

function follow(content, name = 'metrics.jsonl') {
  const file = write(join(scratchFolder(), name), content);
  const log = new RunLog(file, { patterns: [] });
  const look = async (key) => {
    await log.poll(false);
    return column(log.snapshot.table, key);
  };
  return { file, log, look };
}

const verlLine = (step) => `step:${step} - critic/score/mean:${step}.125 - actor/pg_loss:0.5\n`;

test.each([
  ['JSON Lines', 'reward', (step) => jsonLines({ step, reward: step + 0.125 })],
  ['CSV', 'reward', (step) => `${step === 1 ? 'step,reward\n' : ''}${step},${step}.125\n`],
  ['console text', 'critic/score/mean', verlLine],
])('%s that arrives in any pieces never shows a half-written value', async (_, key, line) => {
  const text = [1, 2, 3].map(line).join('');
  const whole = { 1: 1.125, 2: 2.125, 3: 3.125 };
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 25 }), async (size) => {
    const { file, look } = follow('', 'log');
    for (let at = 0; at < text.length; at += size) {
      appendFileSync(file, text.slice(at, at + size));
      expect(whole).toMatchObject(await look(key));
    }
    expect(await look(key)).toEqual(whole);
  });
  await fc.assert(property, { numRuns: 12 });
});

test('only new bytes are read', async () => {
  const lines = Array.from({ length: 3000 }, (_, step) => verlLine(step));
  const { file, look } = follow(lines.join(''));
  await look();
  // A change in the middle of what was read would show if the file were read again.
  writeSync(openSync(file, 'r+'), verlLine(1500).replace('1500.125', '9999.999'), lines.slice(0, 1500).join('').length);
  appendFileSync(file, verlLine(3000));
  expect(await look('critic/score/mean')).toMatchObject({ 1500: 1500.125, 3000: 3000.125 });
});

test('a last line with no line end counts once the file has settled, and is corrected if it grows after all', async () => {
  const { file, log, look } = follow('');
  writeAged(file, 'step,reward\n1,0.5\n2,0.2', 120);
  expect(await look()).toEqual({ 1: 0.5, 2: 0.2 });
  expect(log.snapshot.warnings).toEqual([expect.stringContaining('may be truncated')]);
  appendFileSync(file, '5\n');
  expect(await look()).toEqual({ 1: 0.5, 2: 0.25 });
  expect(log.snapshot.warnings).toEqual([]);
});

test('a file truncated by a resume keeps the earlier steps, and the replaced ones as a branch', async () => {
  const { file, log, look } = follow(rewards({ 1: 1, 2: 2, 3: 3, 4: 4 }));
  await look();
  write(file, rewards({ 3: 30 }));
  expect(await look()).toEqual({ 1: 1, 2: 2, 3: 30 });
  expect(log.snapshot.abandoned.map(({ table }) => column(table()))).toEqual([{ 3: 3, 4: 4 }]);
});

test('a file replaced by a longer one is noticed', async () => {
  const { file, look } = follow(rewards({ 1: 1 }));
  await look();
  renameSync(write(`${file}.new`, rewards({ 1: 7, 2: 8, 3: 9 })), file);
  expect(await look()).toEqual({ 1: 7, 2: 8, 3: 9 });
});

test('a CSV rewritten in place with a new column is no resume', async () => {
  const { file, log, look } = follow('step,reward\n1,1\n2,2\n');
  await look();
  write(file, 'step,reward,loss\n1,1,\n2,2,\n3,3,9\n');
  expect(await look()).toEqual({ 1: 1, 2: 2, 3: 3 });
  expect(log.snapshot.abandoned).toEqual([]);
});

test('a file that is caught again and again being saved whole keeps one earlier copy at most', async () => {
  const { file, log, look } = follow('');
  for (let round = 0; round < 5; round++) {
    for (const content of [rewards({ 1: 1 }), rewards({ 1: 1, 2: 2 })]) {
      write(file, content);
      await look();
    }
  }
  expect([await look(), log.sources.length]).toEqual([{ 1: 1, 2: 2 }, 2]);
});

test('rotation loses no row, not even one written just before it', async () => {
  const { file, look } = follow(rewards({ 1: 1 }));
  await look();
  appendFileSync(file, rewards({ 2: 2 }));
  renameSync(file, `${file}.1`);
  write(file, rewards({ 3: 3 }));
  expect(await look()).toEqual({ 1: 1, 2: 2, 3: 3 });
});

test('a file that vanishes for a while keeps its rows and says so', async () => {
  const { file, log, look } = follow(rewards({ 1: 1 }));
  await look();
  rmSync(file);
  expect(await look()).toEqual({ 1: 1 });
  expect(log.snapshot.warnings).toEqual([expect.stringContaining('no such file')]);
  write(file, rewards({ 1: 1, 2: 2 }));
  expect(await look()).toEqual({ 1: 1, 2: 2 });
  expect(log.snapshot.warnings).toEqual([]);
});

test('a state file caught half-written leaves the table as it was', async () => {
  const state = (...steps) => JSON.stringify({ log_history: steps.map((step) => ({ step, reward: step })) });
  const { file, look } = follow(state(1), 'trainer_state.json');
  await look();
  for (const part of ['', state(1, 2).slice(0, 40)]) {
    write(file, part);
    expect(await look()).toEqual({ 1: 1 });
  }
  write(file, state(1, 2));
  expect(await look()).toEqual({ 1: 1, 2: 2 });
});

test('gzipped text reads as plain, and a cut archive gives its whole rows and a warning', async () => {
  const all = Object.fromEntries(Array.from({ length: 5000 }, (_, step) => [step, Math.sin(step) + 2]));
  const packed = gzipSync(rewards(all));
  expect(column((await readRun(write(join(scratchFolder(), 'a.gz'), packed))).snapshot.table)).toEqual(all);
  const { table, warnings } = (
    await readRun(write(join(scratchFolder(), 'a.gz'), packed.subarray(0, packed.length / 2)))
  ).snapshot;
  expect(table.steps.length).toBeGreaterThan(1000);
  expect(all).toMatchObject(column(table));
  expect(warnings).toEqual([expect.stringContaining('compressed data')]);
});

test('damaged lines are skipped and counted', async () => {
  const { snapshot } = await readRun(
    write(join(scratchFolder(), 'a.jsonl'), `${rewards({ 1: 1, 2: 2 })}{"step": 3, "rew\n{"st\n${rewards({ 4: 4 })}`),
  );
  expect(column(snapshot.table)).toEqual({ 1: 1, 2: 2, 4: 4 });
  expect(snapshot.warnings).toEqual([expect.stringMatching(/a.jsonl: skipped 2 × .*first at line 3/)]);
});

test('runlens metrics --follow prints new rows, late values and resumes, until it is interrupted', async () => {
  const { file } = follow(rewards({ 1: 1, 2: 2 }));
  const child = spawn(process.execPath, [join(ROOT, 'dist/cli.js'), 'metrics', file, '--follow', '--format', 'csv']);
  let printed = '';
  child.stdout.on('data', (piece) => (printed += piece));
  let wanted = '';
  for (const [appended, added] of [
    ['', 'step,reward\n1,1\n2,2\n'],
    [rewards({ 3: 3 }), '3,3\n'],
    [jsonLines({ step: 2, eval_reward: 9 }), 'step,reward,eval_reward\n2,2,9\n'],
    [rewards({ 2: 5 }), 'step,reward\n2,5\n'],
  ]) {
    appendFileSync(file, appended);
    await expect.poll(() => printed, { timeout: 30_000 }).toBe((wanted += added));
  }
  child.kill('SIGINT');
  expect(await once(child, 'close')).toEqual([0, null]);
});
