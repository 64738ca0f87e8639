import fc from 'fast-check';
import { existsSync, readFileSync, rmSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { evaluateArithmetic } from '../../../src/checkpoints/diffusion/arithmetic';
import { HydraConfig } from '../../../src/checkpoints/diffusion/hydraConfig';
import { NewCheckpoints } from '../../../src/checkpoints/newCheckpoints';
import { openArrays } from '../../../src/files/numpy';
import { nearbyObservations } from '../../../src/runs/discovery/diffusionRun';
import { findRuns } from '../../../src/runs/discovery/findRuns';
import { stateOf } from '../../../src/runs/live/runState';
import { copyPolicy, DIFFUSION, editConfig, npy, writeNpz } from '../../support/diffusion';
import { expectClose, scratchFolder, write } from '../../support/helpers';
import { column, readRun } from '../../support/logs';

const seeded = { seed: 1, numRuns: 200 };
const ARRAYS = join(DIFFUSION, 'arrays');
const COUNTED = Array.from({ length: 24 }, (_, index) => index - 12);
const saved = (name, content) => write(join(scratchFolder(), name), content);

describe('arithmetic', () => {
  test.each([
    ['11 * 2', 22],
    ['- 3 * 4', -12],
    ['round(500 * 40 * 10 / 2)', 100_000],
    ['round(2.5) + round(3.5) + round(-0.5)', 6],
    ['-7 // 2', -4],
    ['-7 % 3', 2],
    ['7 % -3', -2],
    ['-2 ** 2', -4],
    ['2 ** 3 ** 2', 512],
    ['2 ** -1', 0.5],
    ['10 - 4 - 3', 3],
    [' int(-1.9) + max(1, 2, min(7, 5)) + abs(-1e1) + 1_000 + .5 ', 1014.5],
  ])('%s is %d, as in Python', (text, value) => expect(evaluateArithmetic(text)).toBe(value));

  test.each([
    '',
    '1 +',
    '(1',
    '1 2',
    '1 / 0',
    '1 // 0',
    '9 ** 9 ** 9',
    'x',
    'x ** 0',
    'exit(0)',
    '(1, 2)',
    '2(3)',
    '1; 2',
    '[1][0]',
    '1 if 1 else 2',
    'constructor(1)',
    `${'('.repeat(5000)}1${')'.repeat(5000)}`,
  ])('refuses case %#', (text) => expect(evaluateArithmetic(text)).toBeUndefined());

  test('gives any tree of sums and products its value', () => {
    const { tree } = fc.letrec((tie) => ({
      tree: fc.oneof(
        { maxDepth: 4 },
        fc.integer({ min: 0, max: 9 }).map((value) => ({ text: `${value}`, value })),
        tie('node'),
      ),
      node: fc.tuple(tie('tree'), fc.constantFrom('+', '-', '*'), tie('tree')).map(([left, sign, right]) => ({
        text: sign === '*' ? `${left.text}*${right.text}` : `(${left.text} ${sign} ${right.text})`,
        value: { '+': left.value + right.value, '-': left.value - right.value, '*': left.value * right.value }[sign],
      })),
    }));
    fc.assert(
      fc.property(tree, ({ text, value }) => evaluateArithmetic(text) === value),
      seeded,
    );
  });
});

describe('a Hydra config', () => {
  const config = new HydraConfig(
    saved(
      'config.yaml',
      [
        'size: 3',
        'which: size',
        'rate: 1e-4',
        'flag: True',
        'sizes: [8, "${size}"]',
        'alias: ${model}',
        'model: {inner: {up: "${..width}", near: "${.up}"}, width: "${sizes[1]}"}',
        'nested: ${${which}}',
        'name: mlp_${size}_${sizes.0}',
        `product: \${eval:'\${size} * \${eval:"1 + 1"}'}`,
        `half: \${round_up:\${eval:'\${size} / 2'}}`,
        'home: ${oc.env:HOME}',
        'loop: ${again}',
        'again: x${loop}',
        'inherited: ${constructor}',
        ...Array.from({ length: 40 }, (_, level) => `b${level + 1}: \${b${level}}\${b${level}}`),
        'b0: xx',
      ].join('\n'),
    ),
  );

  test.each(
    Object.entries({ rate: 1e-4, flag: true, 'alias.inner.near': 3, nested: 3, name: 'mlp_3_8', product: 6, half: 2 }),
  )('resolves %s', (name, value) => expect(config.get(name)).toBe(value));

  test.each(
    Object.entries({
      home: /not recorded/,
      loop: /refers to itself/,
      inherited: /is not in the config/,
      b40: /characters/,
    }),
  )('refuses %s', (name, message) => expect(() => config.get(name)).toThrow(message));
});

describe('NumPy files', () => {
  const valuesOf = (array) => COUNTED.map((_, index) => array.at(index));

  test.each([
    ['stored.npz', 10],
    ['compressed.npz', 10],
    ['version2.npy', 1],
  ])('%s gives the numbers in every type and order', (name, count) => {
    const arrays = [...openArrays(join(ARRAYS, name)).values()].map((read) => read());
    expect(arrays.map((array) => [array.shape, valuesOf(array)])).toEqual(Array(count).fill([[4, 2, 3], COUNTED]));
  });

  test('refuses pickled objects, other files, and an array past the limit without unpacking it', () => {
    const first = (file) => () => [...openArrays(file).values()][0]();
    expect(first(join(ARRAYS, 'objects.npy'))).toThrow(/pickled Python objects, which RunLens never loads/);
    expect(first(saved('a.npz', '0.5,0.25'))).toThrow(/a.npz: this is not a \.npz or \.npy file/);
    expect(first(saved('a.npz', ''))).toThrow(/not a .npz/);
    expect(first(join(ARRAYS, 'absent.npz'))).toThrow(/no such file/);
    expect(first(ARRAYS)).toThrow(/this is a folder/);
    expect(first(saved('a.npy', npy([4, 3]).subarray(0, 150)))).toThrow(/too little data for its shape, \[4, 3\]/);
    const bytes = readFileSync(writeNpz({ obs: npy([1]) }));
    bytes.writeUInt32LE(2 ** 31, bytes.indexOf('PK\x01\x02') + 24);
    expect(first(saved('a.npz', bytes))).toThrow(/\(obs\): this array is over the limit of 1 GiB/);
  });

  test.each(['stored.npz', 'compressed.npz'])('a damaged %s gives the right numbers or a clear error', (name) => {
    const [whole, file] = [readFileSync(join(ARRAYS, name)), saved(name, '')];
    const damage = fc.property(fc.nat(whole.length - 1), fc.nat(255), fc.boolean(), (at, byte, cut) => {
      write(file, cut ? whole.subarray(0, at) : Buffer.from(whole).fill(byte, at, at + 1));
      try {
        for (const read of openArrays(file).values()) expect(valuesOf(read())).toEqual(COUNTED);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    });
    fc.assert(damage, seeded);
  });
});

describe('result.pkl', () => {
  const RESULTS = join(DIFFUSION, 'run/result.pkl');

  test.each([RESULTS, join(ARRAYS, 'protocol2.pkl')])('gives its scalars by iteration (%#)', async (file) => {
    const { table, warnings } = (await readRun(file)).snapshot;
    expect(warnings).toEqual([]);
    expect(table.columns.map(({ key, group }) => `${key} ${group}`)).toEqual([
      'train_episode_reward reward',
      ...['eval_episode_reward eval', 'eval_success_rate eval', 'eval_best_reward eval', 'step noise', 'time noise'],
    ]);
    expect(column(table, 'eval_success_rate')).toEqual({ 0: 0.25, 5: 0.375, 10: 0.5, 15: 0.625, 20: 0.75 });
    expect(column(table, 'eval_best_reward')[5]).toBe(2.5);
    expectClose(column(table, 'train_episode_reward')[7], 900 + 31.25 * 7 + 40 * Math.sin(7), 1e-15);
  });

  test('calls nothing that it names', async () => {
    const marker = join(scratchFolder(), 'made');
    const text = (value) => `X${String.fromCharCode(value.length)}\0\0\0${value}`;
    const pickle = `\x80\x02]q\0}q\x01(${text('itr')}K\x03${text('reward')}K\x05${text('x')}cos\nmkdir\n${text(marker)}\x85Rua.`;
    const { table } = (await readRun(saved('result.pkl', Buffer.from(pickle, 'latin1')))).snapshot;
    expect([table.columns.length, column(table), existsSync(marker)]).toEqual([1, { 3: 5 }, false]);
  });

  test('keeps its rows while it is being rewritten', async () => {
    const file = saved('result.pkl', readFileSync(RESULTS));
    const log = await readRun(file);
    for (const length of [0, 5, 900]) {
      write(file, readFileSync(RESULTS).subarray(0, length));
      await log.poll(false);
      expect(log.snapshot.table.steps).toHaveLength(21);
    }
  });
});

describe("DPPO's run folder", () => {
  const stateIn = async (run) => stateOf(await readRun(run), 1000, Date.now() + 60_000).kind;

  test('is one run, whose two logs line up', async () => {
    const run = copyPolicy('run')();
    expect((await findRuns([join(run, '..')])).runs).toEqual([{ path: run, uncertain: false }]);
    const log = await readRun(run);
    const { table, warnings, abandoned } = log.snapshot;
    expect([log.sourceNames, warnings, abandoned]).toEqual([['result.pkl', 'run.log'], [], []]);
    expect(column(table, 'success rate')).toEqual(column(table, 'eval_success_rate'));
  });

  test('is finished once its last iteration is saved or logged, and not before', async () => {
    const at = copyPolicy('run');
    rmSync(at('checkpoint/state_20.pt'));
    expect(await stateIn(at())).toBe('finished');
    editConfig(at, 'n_train_itr: 21', 'n_train_itr: 23');
    utimesSync(at('.hydra/config.yaml'), 1, 1);
    expect(await stateIn(at())).toBe('ended');
    write(at('checkpoint/state_22.pt'), '');
    expect(await stateIn(at())).toBe('finished');

    const pretrain = copyPolicy('pretrain');
    write(pretrain('run.log'), '7: train loss   0.1000 | t:  1.0000\n');
    expect(await stateIn(pretrain())).toBe('finished');
    rmSync(pretrain('checkpoint/state_8.pt'));
    expect(await stateIn(pretrain())).toBe('ended');
  });

  test('hands out a checkpoint only once it is whole', () => {
    const at = copyPolicy('unet');
    const [file, watcher] = [at('checkpoint/state_10.pt'), new NewCheckpoints(at())];
    const whole = readFileSync(file);
    write(file, whole.subarray(0, 5000));
    expect([watcher.look(), watcher.look()]).toEqual([[], []]);
    write(file, whole);
    expect([watcher.look(), watcher.look(), watcher.look()]).toEqual([[], [file], []]);
  });

  test("offers the task's own dataset first", () => {
    const [at, data] = [copyPolicy('unet'), scratchFolder()];
    const [train] = ['train.npz', 'normalization.npz'].map((name) => write(join(data, name), ''));
    editConfig(at, 'train:', `normalization_path: ${join(data, 'normalization.npz')}\ntrain:`);
    expect(nearbyObservations(at(), [])).toEqual([train, at('chains.npz'), at('obs.npy')]);
  });
});
