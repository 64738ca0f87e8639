import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { STRUCTURED_FORMATS } from '../../../src/logs/formats';
import { decoderFor } from '../../../src/logs/lines';
import { framed, header, message, scalar, text } from '../../support/events';
import { FIXTURES, readJson, ROOT } from '../../support/helpers';

const FOLDER = join(FIXTURES, 'logs/structured');
const EXPECTED = readJson(join(FOLDER, 'expected.json')).files;
const FILES = Object.keys(EXPECTED);

const fileLike = (pattern) => FILES.find((file) => pattern.test(file));
const bytesOf = (file) => readFileSync(join(FOLDER, file));
const jsonLines = (...rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

function headOf(content, file) {
  const bytes = Buffer.from(content).subarray(0, 2 ** 16);
  return { file, bytes, text: decoderFor(bytes)(bytes) };
}

const formatOf = (content, file = 'log') => STRUCTURED_FORMATS.find((each) => each.recognises(headOf(content, file)));

function open(start, file = 'log') {
  const log = { records: [], skipped: [], ending: undefined, points: {} };
  const sink = {
    record({ step, values, inferred, line }) {
      log.records.push({ step, values: Object.fromEntries(values), inferred, line });
      log.ending = undefined;
      for (const [key, value] of values) (log.points[key] ??= new Map()).set(step, value);
    },
    skipped: (what, line) => log.skipped.push(line === undefined ? what : `${line}: ${what}`),
    ended: (ending) => (log.ending = ending),
  };
  return { log, reader: formatOf(start, file).open(headOf(start, file), sink, { patterns: [] }) };
}

/** Pushes pieces of the given sizes, in turn, through one buffer that is wiped after each. */
function read(content, file = 'log', sizes = [Infinity]) {
  const bytes = Buffer.from(content);
  const { log, reader } = open(bytes, file);
  for (let [at, turn] = [0, 0]; at < bytes.length; turn++) {
    const piece = Uint8Array.from(bytes.subarray(at, at + sizes[turn % sizes.length]));
    reader.push(piece);
    at += piece.fill(0).length;
  }
  reader.end();
  return log;
}

const readFixture = (file, sizes = undefined) => read(bytesOf(file), join(FOLDER, file), sizes);
const rowsOf = (content, file = 'log') => read(content, file).records.map(({ step, values }) => [step, values]);
const spelled = (value) => (Number.isFinite(value) ? value : String(value));
const pointsOf = ({ points }) =>
  Object.fromEntries(Object.entries(points).map(([key, map]) => [key, [...map].map(([at, x]) => [at, spelled(x)])]));

function expectRefusal(content, message, file = 'log') {
  expect(() => read(content, file)).toThrow(InputError);
  expect(() => read(content, file)).toThrow(message);
}

describe('what the real writers leave', () => {
  test.each(FILES)('%s gives the values that were logged', (file) => {
    const log = readFixture(file);
    expect(pointsOf(log)).toEqual(EXPECTED[file]);
    expect(log.skipped).toEqual([]);
  });

  test.each([/hf-run.trainer_state/, /hf-run.*tfevents/, /hf-run.*wandb$/, /two-counters/])('%s has finished', (name) =>
    expect(readFixture(fileLike(name)).ending).toEqual({ kind: 'finished' }),
  );

  test('the result does not depend on where the bytes are cut', () => {
    const sizes = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });
    for (const file of FILES) {
      const whole = readFixture(file);
      fc.assert(
        fc.property(sizes, (cuts) => void expect(readFixture(file, cuts)).toEqual(whole)),
        { numRuns: 5, examples: [[[1]]] },
      );
    }
  });

  test('a half-written file gives only true values, and the rest once it has grown', () => {
    const growing = [/sb3.progress.csv/, /progress.json/, /sb3.events/, /passed-step/, /score.mean$/].map(fileLike);
    fc.assert(
      fc.property(fc.constantFrom(...growing), fc.nat(), (file, position) => {
        const bytes = bytesOf(file);
        const { log, reader } = open(bytes, join(FOLDER, file));
        reader.push(bytes.subarray(0, position % bytes.length));
        reader.pause();
        for (const [key, points] of Object.entries(pointsOf(log)))
          expect(points).toEqual(EXPECTED[file][key].slice(0, points.length));
        reader.push(bytes.subarray(position % bytes.length));
        expect(reader.end()).toBe(false);
        expect([pointsOf(log), log.skipped]).toEqual([EXPECTED[file], []]);
      }),
    );
  });

  const damage = fc.record({ at: fc.nat(), cut: fc.nat(40), put: fc.uint8Array({ maxLength: 40 }) });
  const damaged = (bytes, { at, cut, put }) =>
    Buffer.concat([bytes.subarray(0, at % bytes.length), put, bytes.subarray((at % bytes.length) + cut)]);

  test('damage ends in a result or a message, never in a crash', () => {
    fc.assert(
      fc.property(fc.constantFrom(...FILES), fc.array(damage, { maxLength: 4 }), (file, changes) => {
        const bytes = changes.reduce((last, change) => (last.length > 0 ? damaged(last, change) : last), bytesOf(file));
        try {
          if (formatOf(bytes, file)) read(bytes, file);
        } catch (error) {
          if (!(error instanceof InputError)) throw error;
        }
      }),
      { numRuns: 1000 },
    );
  });

  test('damage to a file with checksums never gives a wrong value', () => {
    const checked = FILES.filter((file) => /sb3.events|tensorboard|passed-step/.test(file));
    fc.assert(
      fc.property(fc.constantFrom(...checked), damage, (file, change) => {
        const bytes = damaged(bytesOf(file), change);
        fc.pre(bytes.subarray(0, 12).equals(bytesOf(file).subarray(0, 12)));
        const log = read(bytes, file);
        expect(read(bytes, file, [97])).toEqual(log);
        for (const [key, points] of Object.entries(pointsOf(log)))
          expect(EXPECTED[file][key]).toEqual(expect.arrayContaining(points));
      }),
      { numRuns: 200 },
    );
  });
});

test.each([
  readFileSync(join(FOLDER, 'hf-run/train.log'), 'utf8'),
  readFileSync(join(ROOT, 'media/sample/grpo-beta-0.2/train.log'), 'utf8'),
  "{'loss': 0.5, 'epoch': 1}\n{'loss': 0.4, 'epoch': 2}\n",
  'loss: 0.5, step: 1, reward: 2\nloss: 0.4, step: 2, reward: 3\n',
  'step 1, loss 0.5\nstep 2, loss 0.4\n',
  'step\t1\tloss\t0.5\nstep\t2\tloss\t0.4\n',
  '{"lr": 0.1}\nstep=1 loss=0.5\nstep=2 loss=0.4\n',
  '{\n  "lr": 0.1\n}\nstep=1 loss=0.5\n',
  '[2026-01-01 10:00:00] step=1 loss=0.5\n',
  'Columns:\nstep,loss\n1,0.5\nstep=2 loss=0.4\nstep=3 loss=0.3\n',
  '1 0.5 3\n2 0.4 3\n',
  '',
])('console text %# is left to the console reader', (text) => expect(formatOf(text, 'train.log')).toBeUndefined());

describe('JSON', () => {
  test.each([
    ['LLaMA-Factory', { current_steps: 3, loss: 1, lr: null, elapsed_time: '0:01:03' }, { loss: 1 }],
    ['ms-swift', { loss: 1, 'global_step/max_steps': '3/40', percentage: '7.50%' }, { loss: 1 }],
    ['verl', { step: 3, data: { 'actor/kl': 1, 'timing_s/step': 9 } }, { 'actor/kl': 1, 'timing_s/step': 9 }],
    ['ART', { 'val/reward': 1, step: 3, recorded_at: '2026-01-01T10:00:00' }, { 'val/reward': 1 }],
    ['nested objects', { Step: 3, a: { b: { c: 1 } }, config: { lr: 1 }, ok: true, list: [1] }, { 'a/b/c': 1 }],
    [
      'numbers as text',
      { step: '3', loss: '1e-3', kl: "tensor(0.5, device='cuda:0')", id: '0x10' },
      { loss: 0.001, kl: 0.5 },
    ],
    ['an evaluation', { step: 3, split: 'val', loss: 1, val_acc: 2 }, { 'eval/loss': 1, val_acc: 2 }],
    ['one metric a row', { step: 3, tag: 'kl', value: 1, time: 9 }, { kl: 1 }],
  ])('a row of %s', (_name, row, values) => expect(rowsOf(jsonLines(row))).toEqual([[3, values]]));

  test("Python's NaN and Infinity are values, and a text that names them is not", () => {
    expect(rowsOf('{"step": 1, "a": NaN, "b":-Infinity}\n{"step": 2, "note": "x: NaN, y", "a": Infinity}\n')).toEqual([
      [1, { a: NaN, b: -Infinity }],
      [2, { a: Infinity }],
    ]);
  });

  test('any rows come back the same as lines, as a list, and indented', () => {
    const key = fc.string({ unit: 'grapheme' }).map((name) => `m/${name}`);
    const values = fc.dictionary(key, fc.double({ noNaN: true, noDefaultInfinity: true, min: Number.MIN_VALUE }), {
      minKeys: 1,
      noNullPrototype: true,
    });
    fc.assert(
      fc.property(fc.array(values, { minLength: 2 }), (all) => {
        const rows = all.map((row, step) => ({ step, ...row }));
        const texts = [
          jsonLines(...rows),
          `\uFEFF${jsonLines(...rows).replaceAll('\n', '\r\n\r\n')}`,
          Buffer.from(JSON.stringify(rows), 'utf16le'),
          `[\n${rows.map((row) => JSON.stringify(row)).join(',\n')}\n]`,
          JSON.stringify({ log_history: rows }),
          `// exported\n${rows.map((row) => JSON.stringify(row, null, 2)).join('\n')}`,
        ];
        for (const text of texts) expect(rowsOf(text)).toEqual([...all.entries()]);
      }),
      { numRuns: 40 },
    );
  });

  test('damaged lines and rows without a step are counted, by line', () => {
    const log = read(
      '{"kl_coef": 1}\n{"step": 1, "a": 1}\n{"step": 2, "a{"step": 2}\n{"epoch": 1, "a": 5}\n{"step": 3',
    );
    expect(log.records).toMatchObject([{ step: 1, line: 2 }]);
    expect(log.skipped.map((what) => parseInt(what))).toEqual([1, 3, 4, 5]);
  });

  test('settings on the first line of a growing file do not decide where the step comes from', () => {
    const { log, reader } = open('{"kl_coef": 1, "epoch": 3}\n');
    reader.push(Buffer.from('{"kl_coef": 1, "epoch": 3}\n{"step": 7, "loss": 1}\n'));
    expect(log.records).toMatchObject([{ step: 7 }]);
  });

  test('without a step, a counter serves if it tells the rows apart; otherwise their order does, as inferred', () => {
    const stepsOf = (key, counts) =>
      read(jsonLines(...counts.map((count) => ({ [key]: count, loss: 1 })))).records.map(
        ({ step, inferred }) => `${inferred ? '~' : ''}${step}`,
      );
    expect(stepsOf('epoch', [0, 5, 10])).toEqual(['0', '5', '10']);
    expect(stepsOf('iteration', [4])).toEqual(['4']);
    expect(stepsOf('epoch', [0.5, 1, 1.5])).toEqual(['~1', '~2', '~3']);
    expect(stepsOf('epoch', [0, 0, 1])).toEqual(['~1', '~2', '~3']);
    expect(stepsOf('steps', [20, 9, 31])).toEqual(['~1', '~2', '~3']);
    expectRefusal(jsonLines({ price: 1 }, { price: 2 }, { price: 3 }), /no step column \(RunLens looked for/);
  });

  test.each([
    { input: 'a', output: 'b', score: 1, step: 1 },
    { step: ['1'], prompt: ['a'], completion: ['b'], reward: [1] },
    { Prompt: 'a', Generated: 'b', Reward: 1 },
    { iteration: 1, traj_idx: 0, total_reward: 1 },
  ])('samples such as %j are not metrics', (row) => expectRefusal(jsonLines(row, row, row), /samples/));

  test("the closing row overwrites nothing and ends the run, and ms-swift's summary is no row", () => {
    const rows = [
      { step: 2, reward: 1 },
      { step: 2, train_runtime: 5, reward: 9, kl: 3 },
      { step: 2, eval_loss: 4 },
    ];
    const summary = { global_step: 2, best_metric: 1, log_history: rows };
    for (const text of [jsonLines(...rows, summary), JSON.stringify(summary)]) {
      const log = read(text);
      expect(log.records.map(({ values }) => values)).toEqual([
        { reward: 1 },
        { train_runtime: 5, kl: 3 },
        { eval_loss: 4 },
      ]);
      expect(log).toMatchObject({ skipped: [], ending: { kind: 'finished' } });
    }
  });

  test('each row of trainer_state.json points at its line', () => {
    const lines = bytesOf('hf-run/trainer_state.json').toString().split('\n');
    const starts = [...lines.keys()].filter((index) => lines[index] === '    {').map((index) => index + 1);
    expect(readFixture('hf-run/trainer_state.json').records.map(({ line }) => line)).toEqual(starts);
  });

  test('a half-written trainer_state.json is refused wherever it stops', () => {
    const bytes = bytesOf('hf-run/trainer_state.json');
    for (let end = 1; end < bytes.lastIndexOf('}'); end += 7)
      expectRefusal(bytes.subarray(0, end), /not valid JSON/, 'trainer_state.json');
    expectRefusal('{"log_hist', /not valid JSON/, 'trainer_state.json');
  });

  test('settings, and lists of different lengths, are refused', () => {
    expectRefusal('{\n "kl_coef": 0.1\n}', /neither log_history/, 'config.json');
    expectRefusal('{"step": [1, 2], "loss": [3, 4], "eval_loss": [5]}', /neither log_history/, 'history.json');
  });

  test('nesting has a limit', () => {
    const log = read(`{"step": 1, "a": 1, "b": ${'{"b": '.repeat(5000)}1${'}'.repeat(5000)}}\n`);
    expect(log).toMatchObject({
      records: [{ values: { a: 1 } }],
      skipped: ['1: object nested more than 8 levels deep'],
    });
  });
});

describe('CSV', () => {
  const TABLE = [
    [1000, { reward: -1.125, kl: 0.5 }],
    [2000, { reward: 1234.5 }],
  ];

  test.each(
    Object.entries({
      clean: 'step,reward,kl\n1000,-1.125,0.5\n2000,1234.5,\n',
      'old Mac line ends, and none at the end': 'step,reward,kl\r1000,-1.125,0.5\r2000,1234.5,n/a',
      'titles and blank rows':
        'Loss and reward,run 2,\n,,\n# by me\nSTEP,reward,kl\n1000,-1.125,0.5\n\n2000,1234.5,\n,,\n',
      'decimal commas': 'sep=;\nGlobal Step;reward;kl\n1.000;-1,125;0,5\n2.000;1.234,5;\n',
      'spaced thousands': 'step\treward\tkl\n1\u00a0000\t\u22121,125\t5,0E-01\n2 000\t1 234,5\t\n',
      'thousands commas': 'step, reward, kl\n"1,000", -1.125, .5\n"2,000", "1,234.5",\n',
      "accountants' negatives": 'step,reward,kl\n1000,(1.125),0.5\n2000,1234.5,\n',
      'a minus after the number': 'step,reward,kl\n1000,1.125-,0.5\n2000,1234.5,\n',
      "NumPy's header": '# step,reward,kl\n1.0e+03,-1.125,np.float64(0.5)\n2.0e+03,1234.5,\n',
      'a second header': 'step,reward,kl\n1000,-1.125,0.5\nreward,step\n1234.5,2000\n',
      'empty last columns': 'step,reward,kl,\n1000,-1.125,0.5\n2000,1234.5,,,\n',
    }),
  )('%s', (_name, text) => {
    for (const bytes of [Buffer.from(text), Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()]) {
      expect(rowsOf(bytes, 'a.csv')).toEqual(TABLE);
      expect(read(bytes, 'a.csv').skipped).toEqual([]);
    }
  });

  test('any numbers come back the same under each separator and decimal mark', () => {
    const dialect = fc.constantFrom([',', '.'], ['\t', '.'], [';', '.'], ['\t', ','], [';', ','], [',', ',']);
    fc.assert(
      fc.property(dialect, fc.array(fc.double().map((value) => value + 0)), ([separator, mark], numbers) => {
        const all = [...numbers, 0.5];
        const lines = all.map((value, step) => `${step}${separator}"${String(value).replace('.', mark)}"\n`);
        expect(rowsOf(`step${separator}x\n${lines.join('')}`)).toEqual(all.map((x, step) => [step, { x }]));
      }),
    );
  });

  test.each([
    ['step;loss\n1;1,234\n', /a\.csv:2: "1,234" is ambiguous: it may contain a decimal mark or a thousands separator/],
    ['step;loss\n1;1.234\n', /"1.234" is ambiguous: it may contain/],
    ['step;loss\n1;0,5\n2;0.25\n', /a\.csv:3: "0.25" and "0,5" on line 2 disagree/],
    ['step,loss\n1,0,5\n2,0,25\n', /a\.csv:2: this row has 3 cells, but the header has 2/],
    ['step,loss,loss\n1,2,3\n', /two columns are called "loss"/],
    ['step,prompt,reward\n1,"Add 0,5\nand 0.5",1\n', /samples/],
  ])('%j is refused', (text, message) => expectRefusal(text, message, 'a.csv'));

  test('what cannot be read is counted, and the rest stays', () => {
    const log = read('a,b,step\n#DIV/0!,1,10\n1,12%,20\n1,30\n"1,2,40\n1,2,50\nTotal,5,150\n1,2,6', 'a.csv');
    expect(pointsOf(log)).toEqual({
      a: [20, 50].map((step) => [step, 1]),
      b: [
        [10, 1],
        [50, 2],
      ],
    });
    expect(log.skipped.map((what) => parseInt(what))).toEqual([2, 3, 4, 5, 7, 8]);
  });
});

describe('MLflow', () => {
  const LINES = '1700000000000 0.5 7\n1700000000001 0.25 18 data 1a2b\n';

  test.each([
    ['store/metrics/a/b', 'a/b'],
    [`metrics/mlruns/0/${'0a'.repeat(16)}/metrics/metrics/top`, 'metrics/top'],
    ['copies/loss.gz', 'loss'],
  ])('%s holds %s', (file, key) => expect(Object.keys(read(LINES, file).points)).toEqual([key]));

  test("the machine's readings are not given training steps", () =>
    expect(rowsOf(LINES, 'run/metrics/system/cpu_utilization_percentage')).toEqual([]));

  test('a last line that was cut short is no restart', () => {
    for (const tail of ['1700000000002 0.1', '1700000000002 0.125 1'])
      expect(read(LINES + tail)).toMatchObject({ records: [{ step: 7 }, { step: 18 }], skipped: [expect.any(String)] });
  });

  test('steps that come from the order are marked', () =>
    expect(readFixture(fileLike(/stepless/)).records.map(({ inferred }) => inferred)).toEqual([false, true, true]));
});

describe('TensorBoard', () => {
  test.each([
    ['zeros', Buffer.alloc(500), 'corrupted or truncated record'],
    ['half a record', scalar(5, 'a', 5).subarray(0, 20), 'corrupted or truncated record'],
    ['the start of a long record', header(5000), 'corrupted or truncated record'],
    ['a record of another kind', framed(Buffer.from([0x2a, 0x7f])), 'record that is not an event'],
    ['a huge record', framed(Buffer.alloc(2 ** 24 + 1)), 'record larger than 16 MiB'],
  ])('reading goes on after %s', (_name, middle, what) => {
    const log = read(Buffer.concat([scalar(1, 'a', 1), middle, scalar(2, 'a', 2)]), 'log', [2 ** 16]);
    expect(log).toMatchObject({ records: [{ step: 1 }, { step: 2 }], skipped: [what] });
  });

  test('a damaged start is passed over in a file with the usual name', () => {
    const bytes = Buffer.concat([Buffer.alloc(9, 1), scalar(1, 'a', 1)]);
    expect(rowsOf(bytes, 'events.out.tfevents.1')).toEqual([[1, { a: 1 }]]);
    expect(formatOf(bytes, 'logs.tar')).toBeUndefined();
  });

  test('the closing row overwrites nothing', () => {
    const events = [scalar(4, 'train/kl', 1), scalar(4, 'train/train_runtime', 2), scalar(4, 'train/kl', 9)];
    expect(pointsOf(read(Buffer.concat(events)))['train/kl']).toEqual([[4, 1]]);
  });
});

describe('W&B', () => {
  const PASSED = fileLike(/passed-step/);
  const HEADER = bytesOf(PASSED).subarray(0, 7);
  const chunk = (record) => {
    const bytes = Buffer.concat([Buffer.alloc(6), Buffer.of(1), record]);
    bytes.writeUInt32LE(crc32(bytes.subarray(6)));
    bytes.writeUInt16LE(record.length, 4);
    return bytes;
  };
  const item = ([key, value]) => message(1, Buffer.concat([text(1, key), text(16, JSON.stringify(value))]));
  const history = (row) => chunk(message(2, Buffer.concat(Object.entries(row).map(item))));
  const run = (...rows) => Buffer.concat([HEADER, ...rows.map(history)]);

  test('the exit code tells a crash, and nothing personal comes out', () => {
    const log = readFixture(PASSED);
    expect(log.ending).toEqual({ kind: 'crashed', reason: 'exit code 1' });
    expect(bytesOf(PASSED).includes('someone@example.com')).toBe(true);
    expect(JSON.stringify(log)).not.toMatch(/someone|host/);
  });

  test("W&B's own step serves only while it agrees with the trainer's", () => {
    const stepsOf = (step) =>
      read(run({ _step: 1, 'training/global_step': step, a: 1 }, { _step: 2, a: 2 }, { _step: 3, 'profiling/x': 1 }));
    expect(stepsOf(1)).toMatchObject({ records: [{ step: 1 }, { step: 2 }, { step: 3 }], skipped: [] });
    expect(stepsOf(10)).toMatchObject({ records: [{ step: 10 }], skipped: ['row without a step'] });
  });

  test('each section of a row goes by its own counter', () =>
    expect(rowsOf(run({ _step: 0, 'train/step': 8, 'train/a': 1, 'eval/step': 2, 'eval/a': 3 }))).toEqual([
      [8, { 'train/a': 1 }],
      [2, { 'eval/a': 3 }],
    ]));

  test('typed values are read, and a process that only leaves the run does not end it', () => {
    const typed = (key, writer) => message(1, Buffer.concat([text(2, key), writer.finish()]));
    const step = typed('_step', new BinaryWriter().tag(5, WireType.Varint).sint64(3));
    const loss = typed('loss', new BinaryWriter().tag(6, WireType.Bit64).double(0.1));
    const leaves = message(18, new BinaryWriter().tag(3, WireType.Varint).bool(true).finish());
    const log = read(Buffer.concat([HEADER, chunk(message(2, Buffer.concat([step, loss]))), chunk(leaves)]));
    expect(log).toMatchObject({ records: [{ step: 3, values: { loss: 0.1 } }], ending: undefined });
  });

  test.each([0, 1, 6])('%i bytes at the end of a block are padding', (padding) => {
    const filler = chunk(text(13, 'x'.repeat(32_768 - 7 - 7 - 4 - padding)));
    const log = read(Buffer.concat([HEADER, filler, Buffer.alloc(padding), history({ _step: 1, a: 1 })]));
    expect(log).toMatchObject({ records: [{ step: 1 }], skipped: [] });
  });

  test('a damaged block costs its records, counted once', () => {
    const bytes = bytesOf(PASSED);
    bytes[bytes.lastIndexOf('x'.repeat(100)) - 20_000] ^= 1;
    const log = read(bytes);
    expect(log.records.map(({ step }) => step)).toEqual([0, 5, 15, 20, 25]);
    expect(log.skipped).toEqual(['corrupted or truncated record']);
  });

  test("a running writer's file, which stops at the end of a block, is not damaged", () =>
    expect(read(bytesOf(PASSED).subarray(0, 32_768))).toMatchObject({ skipped: [], ending: undefined }));

  test('a later version is refused', () => expectRefusal(Buffer.of(...HEADER.subarray(0, 6), 1), /version 1/));
});
