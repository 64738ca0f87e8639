import { cpSync, readdirSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseSize } from '../../../src/base/format';
import { reuseOf } from '../../../src/jobs/request';
import {
  copyModels,
  editJson,
  expectClose,
  expectPyTorchValues,
  MODEL_CASES,
  runCli,
  write,
} from '../../support/helpers';
import { loadResults } from '../../support/results';

describe('runlens kl', () => {
  const at = copyModels('qwen2');
  const wanted = MODEL_CASES.find(({ name }) => name === 'qwen2').samples;
  const kl = (...args) => runCli(['kl', '--device', 'cpu', ...args], { cwd: at('qwen2') });
  const usual = ['checkpoint-1', '--ref', 'base', '--on-task', '../samples.jsonl'];

  test('prints checkpoints in step order and on-task sets first, and saves the results in the run', async () => {
    for (const name of ['checkpoint-10', 'checkpoint-9', 'final'])
      cpSync(at('qwen2/checkpoint-1'), at(`qwen2/${name}`), { recursive: true });
    write(at('prose.jsonl'), '{"text": "one two"}\n{"prompt": "a", "response": ""}');
    const { status, stdout, stderr } = await kl(
      'final',
      'checkpoint-10',
      'checkpoint-9/',
      ...usual.slice(1).toSpliced(2, 0, '--off-task', '../prose.jsonl'),
      '--format',
      'json',
    );
    expect(status, stderr).toBe(0);
    const { checkpoints } = JSON.parse(stdout);
    expect(checkpoints.map(({ step }) => step)).toEqual([9, 10, null]);
    const [onTask, offTask] = checkpoints[0].sets;
    expect([onTask, offTask]).toMatchObject([
      { name: 'samples', role: 'on-task' },
      { name: 'prose', role: 'off-task', statistics: { kl: { samples: 1 } } },
    ]);
    expectPyTorchValues(onTask.samples, wanted);
    expectClose(
      checkpoints[0].summary.kl.onTask.mean,
      wanted.reduce((total, sample) => total + sample.kl / sample.tokens, 0) / wanted.length,
      5e-5,
    );
    expect(stderr).toContain('1 of 2 samples excluded');
    expect(loadResults(at('qwen2')).setups[0].map(({ name }) => name)).toEqual([
      'checkpoint-9',
      'checkpoint-10',
      'final',
    ]);
  });

  test('with only a checkpoint, finds the base beside it and scores the built-in set', async () => {
    const { stdout, stderr } = await kl('checkpoint-1');
    expect(stderr).toMatch(/Reference: .*base \(found beside/);
    expect(stdout).toMatch(
      /Σ p log\(p\/q\), in nats per token[^]*Reference base.*CPU[^]*built-in general text\s+off-task[^]*undefined: there is no on-task set/,
    );
  });

  test("the table does not give one checkpoint's device and noise floor as another's", async () => {
    const own = copyModels('qwen2');
    cpSync(own('qwen2/checkpoint-1'), own('qwen2/checkpoint-2'), { recursive: true });
    const run = () => runCli(['kl', '.', ...usual.slice(1), '--device', 'cpu'], { cwd: own('qwen2') });
    await run();
    const [saved] = readdirSync(own('qwen2/.runlens/kl')).filter((name) => name.startsWith('checkpoint-2'));
    editJson(own(`qwen2/.runlens/kl/${saved}`), (result) => {
      Object.assign(result.device, { name: 'cuda' }).noiseFloor.kl = 0.5;
      return result;
    });
    rmSync(own('qwen2/checkpoint-2'), { recursive: true });
    expect((await run()).stdout).toMatch(/on CPU .*\(checkpoint-1\)\n.*on CUDA .*floor 5.0e-1 .*\(checkpoint-2\)\n/);
  });

  test('CSV holds totals with --per sequence, and a name that looks like a formula stays text', async () => {
    cpSync(at('samples.jsonl'), at('=SUM(1,2).jsonl'));
    const { stdout } = await kl(...usual.with(4, '../=SUM(1,2).jsonl'), '--per', 'sequence', '--format', 'csv');
    const mean =
      /^checkpoint-1,1,base,cpu,1,"'=SUM\(1,2\)",on-task,kl,Σ p log\(p\/q\),nats per sequence,7,\d+,([^,]+),/m.exec(
        stdout,
      )?.[1];
    expectClose(Number(mean), wanted.reduce((total, sample) => total + sample.kl, 0) / wanted.length, 5e-5);
  });

  test.each([
    [['nowhere'], /nowhere: there is no such folder/],
    [['checkpoint-1', '--watch'], /--watch takes exactly one run folder/],
    [[...usual, '--off-task', 'missing.jsonl'], /missing.jsonl: there is no such file/],
    [[...usual, '--temperature', '0'], /above zero/],
    [[...usual, '--max-length', '1.5'], /whole number/],
    [[...usual, '--memory', 'lots'], /"lots" is not a size/],
    [[...usual, '--memory', '1MB'], /Raise it to at least/],
    [[...usual, '--device', 'tpu'], /Allowed choices/],
    [[...usual, '--device', process.platform === 'win32' ? 'cuda' : 'dml'], /this device cannot be used/],
  ])('%j exits with 2 and one message', async (args, message) => {
    const { status, stdout, stderr } = await kl(...args);
    expect({ status, stdout, lines: stderr.trim().split('\n') }).toEqual({
      status: 2,
      stdout: '',
      lines: [expect.stringMatching(message)],
    });
  });
});

test('naming a GPU counts as naming a device', () => {
  expect([undefined, ['0']].map((gpus) => reuseOf({ device: 'auto', gpus }))).toEqual(['any device', 'same device']);
});

test('an abandoned branch cannot be followed', async () => {
  const { status, stderr } = await runCli(['metrics', 'nowhere', '--follow', '--abandoned', '1']);
  expect([status, stderr]).toEqual([2, expect.stringContaining('cannot be used with')]);
});

test.each([
  ['512M', 2 ** 29],
  ['1.5GB', 1.5 * 2 ** 30],
  ['4 GiB', 2 ** 32],
  ['100', 100],
])('the size %s is %d bytes', (text, bytes) => {
  expect(parseSize(text, '--memory')).toBe(bytes);
});
