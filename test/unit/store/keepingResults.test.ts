import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { scoreJob } from '../../../src/jobs/local/client';
import { rememberChoices } from '../../../src/store/choices';
import { findResult, loadTokens, saveResult } from '../../../src/store/results';
import { saveOrKeep } from '../../../src/store/saveOrKeep';
import { beforeFileCall, systemError } from '../../support/fileCalls';
import {
  copyModels,
  editJson,
  expectClose,
  expectPyTorchValues,
  jobOf,
  MODEL_CASES,
  ROOT,
  score,
  write,
  writeSet,
} from '../../support/helpers';
import { writeAged } from '../../support/logs';
import { loadResults } from '../../support/results';

const WANTED = MODEL_CASES.find(({ name }) => name === 'qwen2').samples;
const filesIn = (folder) => readdirSync(folder, { recursive: true }).filter((name) => /\.\w+$/.test(name));

async function finished(at = copyModels('qwen2'), run = at('qwen2')) {
  const { events } = await score(jobOf(join(run, 'checkpoint-1'), join(run, 'base'), at('samples.jsonl')));
  const { result, details } = events.find(({ type }) => type === 'result');
  const warnings = [];
  const warn = (message) => warnings.push(message);
  return { at, run, result, warnings, warn, save: () => saveResult(run, result, details, warn) };
}

test.each(['EROFS', 'EACCES', 'ENOSPC', 'EDQUOT', 'ESTALE'])(
  "with %s in the run, the user's storage takes all",
  async (code) => {
    const { run, result, save, warnings } = await finished();
    beforeFileCall('openSync', (file, flags) => {
      if (flags === 'wx' && file.startsWith(run)) throw systemError(code);
    });
    save();
    save();
    expect(findResult(result)).toEqual(result);
    expect(warnings).toEqual([expect.stringMatching(`saved in ${process.env.RUNLENS_DATA}.*${code}`)]);
  },
);

describe('a full disk', () => {
  test('leaves an earlier result whole and no partial file, and the new one is saved once there is room', async () => {
    const { run, result, save, warn, warnings } = await finished();
    const earlier = readFileSync(saveResult(run, { ...result, computedAt: '2000' }));
    let isFull = true;
    beforeFileCall('fsyncSync', () => {
      if (isFull) throw systemError('ENOSPC');
    });
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    expect(saveOrKeep(save, warn)).toBe(false);
    vi.advanceTimersByTime(90_000);
    expect(warnings).toEqual([expect.stringMatching(/nothing can be saved.*ENOSPC.*will retry saving/)]);
    expect(filesIn(join(run, '.runlens')).map((name) => readFileSync(join(run, '.runlens', name)))).toEqual([earlier]);
    isFull = false;
    vi.advanceTimersByTime(30_000);
    expect([findResult(result), vi.getTimerCount()]).toEqual([result, 0]);
  });

  test('does not let a version that waited replace a later one', () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const disk = { isFull: true, holds: '' };
    const saving = (version) => () => {
      if (disk.isFull) throw systemError('ENOSPC');
      disk.holds = version;
    };
    saveOrKeep(saving('some layers'), vi.fn());
    disk.isFull = false;
    saveOrKeep(saving('all layers'), vi.fn());
    vi.advanceTimersByTime(30_000);
    expect([disk.holds, vi.getTimerCount()]).toEqual(['all layers', 0]);
  });

  test('gives its last room to the result and not to the tokens', async () => {
    const { run, result, save, warnings } = await finished();
    beforeFileCall('fsyncSync', () => {
      if (filesIn(join(run, '.runlens')).some((name) => name.endsWith('.bin'))) throw systemError('ENOSPC');
    });
    save();
    expect(loadResults(run).setups).toEqual([[result]]);
    expect(warnings).toEqual([expect.stringContaining('not enough disk space for the per-token data')]);
  });

  test("leaves no earlier scoring's tokens beside a new result", async () => {
    const { run, result, save } = await finished();
    save();
    beforeFileCall('openSync', (file, flags) => {
      if (flags === 'wx' && file.includes('.bin')) throw systemError('ENOSPC');
    });
    save();
    expect(filesIn(join(run, '.runlens'))).toEqual([expect.stringMatching(/\.json$/)]);
    expect(loadResults(run).setups).toEqual([[result]]);
  });

  // In blocks of 512 bytes. The result takes 8 kB, its tokens 24 kB, and the cached states more.
  test.skipIf(process.platform !== 'linux').each([
    [24, 1, /not enough disk space for the per-token data/],
    [1, 0, /nothing can be saved.*EFBIG/],
  ])('as a limit of %i blocks on files still lets the CLI print its result', (blocks, saved, message) => {
    const at = copyModels('qwen2');
    const cli = [
      process.execPath,
      join(ROOT, 'dist/cli.js'),
      'kl',
      at('qwen2/checkpoint-1'),
      '--ref',
      at('qwen2/base'),
    ];
    const args = [...cli, '--on-task', at('samples.jsonl'), '--device', 'cpu', '--format', 'json'];
    const { stdout, stderr } = spawnSync('sh', ['-c', `ulimit -f ${blocks}; exec "$@"`, 'sh', ...args], {
      encoding: 'utf8',
    });
    expect(stderr).toMatch(message);
    expectPyTorchValues(JSON.parse(stdout).checkpoints[0].sets[0].samples, WANTED);
    expect(filesIn(at('qwen2/.runlens')).filter((name) => !name.startsWith('setups'))).toHaveLength(saved);
  });

  test.skipIf(process.platform !== 'linux')('still lets the CLI print an analysis', async () => {
    const { result, save } = await finished();
    save();
    const cli = [process.execPath, join(ROOT, 'dist/cli.js')];
    const args = [...cli, 'layers', result.path, '--device', 'cpu', '--format', 'json'];
    const { stdout, stderr } = spawnSync('sh', ['-c', 'ulimit -f 0; exec "$@"', 'sh', ...args], { encoding: 'utf8' });
    expect(stderr.match(/nothing can be saved/g)).toHaveLength(1);
    const mean = WANTED.reduce((total, { kl, tokens }) => total + kl / tokens, 0) / WANTED.length;
    expectClose(JSON.parse(stdout).whole.onTask.mean, mean, 5e-5);
  });
});

test.each([
  ['above the run', 'mount/run', 'mount/run'],
  ['at the run', 'mount', 'mount'],
  ['behind a link', 'mount/run', 'link/run'],
])('a mount %s that vanishes is not written under, and has its result when it is back', async (_, real, opened) => {
  const at = copyModels('qwen2');
  cpSync(at('qwen2'), at(real), { recursive: true });
  symlinkSync(at('mount'), at('link'));
  const { run, result, save, warnings } = await finished(at, at(opened));
  renameSync(at('mount'), at('away'));
  mkdirSync(at('mount'));
  save();
  expect([readdirSync(at('mount')), warnings]).toEqual([[], [expect.stringContaining('missing or empty')]]);
  expect(loadResults(run).setups).toEqual([[result]]);
  renameSync(at('away'), at('mount'));
  expect(findResult(result)).toEqual(result);
});

test("a newer version's result, tokens and choices are named and never written over", async () => {
  const { run, result, save, warnings } = await finished();
  const choices = { reference: result.reference, sets: [] };
  rememberChoices(run, choices);
  save();
  const files = filesIn(join(run, '.runlens')).map((name) => join(run, '.runlens', name));
  const contents = () => files.map((file) => readFileSync(file, 'latin1'));
  contents().forEach((text, index) =>
    write(files[index], Buffer.from(text.replace(/"format":\d/, '"format":3'), 'latin1')),
  );
  const newer = contents();
  expect(() => loadTokens(run, result)).toThrow(/written by a newer version of RunLens.*Update RunLens/);
  rememberChoices(run, choices);
  save();
  expect([files.length, contents()]).toEqual([3, newer]);
  expect(warnings).toEqual([
    expect.stringContaining('this file was written by a newer version of RunLens, so it is not read or changed'),
  ]);
  expect(loadResults(run)).toEqual({
    setups: [[result]],
    problems: [expect.stringContaining('a newer version of RunLens')],
  });
});

test('a damaged result is written over, and what a killed writer left is ignored and later removed', async () => {
  const { run, result, save } = await finished();
  const file = editJson(save(), { format: 'x' });
  const [old, recent] = [7200, 5].map((age) => writeAged(join(dirname(file), `a.json.${age}.partial`), '{', age));
  expect(save()).toBe(file);
  expect(loadResults(run)).toEqual({ setups: [[result]], problems: [] });
  expect([old, recent].map(existsSync)).toEqual([false, true]);
});

test('a scorer that is killed as it starts on the next checkpoint has handed over a large result', async () => {
  const at = copyModels('qwen2');
  cpSync(at('qwen2/checkpoint-1'), at('qwen2/checkpoint-2'), { recursive: true });
  const rows = Array.from({ length: 40 }, (_, id) => ({ prompt_ids: [id], completion_ids: Array(400).fill(id) }));
  const job = jobOf([at('qwen2/checkpoint-1'), at('qwen2/checkpoint-2')], at('qwen2/base'), writeSet(rows));
  const script = write(
    at('doomed.cjs'),
    `const send = process.send.bind(process);
     let finished = false;
     process.send = (message, ...rest) => {
       if (finished && message.type === 'progress') process.kill(process.pid, 'SIGKILL');
       finished ||= message.type === 'result';
       return send(message, ...rest);
     };
     require(${JSON.stringify(join(ROOT, 'dist/scorer.js'))});`,
  );
  const steps = [];
  const options = { script, signal: new AbortController().signal, log: () => {} };
  await expect(scoreJob(job, 'cpu', options, ({ result }) => result && steps.push(result.step))).rejects.toThrow(
    /SIGKILL/,
  );
  expect(steps).toEqual([1]);
});
