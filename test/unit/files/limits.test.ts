// Input just past the limits in docs/limits.md. Those of lines, records and metrics are tested with their formats.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { inputError } from '../../../src/base/errors';
import { openCheckpoint } from '../../../src/checkpoints/checkpoint';
import { HydraConfig } from '../../../src/checkpoints/diffusion/hydraConfig';
import { readStateDict } from '../../../src/checkpoints/torch/stateDict';
import { readDatasets } from '../../../src/datasets/dataset';
import { FileCursor } from '../../../src/files/cursor';
import { readPickle } from '../../../src/files/pickle';
import { readJsonObject } from '../../../src/files/read';
import { parseYaml } from '../../../src/files/yaml';
import { RowSplitter } from '../../../src/logs/formats/csv/cells';
import { flattenInto } from '../../../src/runs/config/flatten';
import { editJson, scratchFolder, write } from '../../support/helpers';
import { copyLayout, LAYOUTS } from '../../support/layouts';
import { column, jsonLines, readRun } from '../../support/logs';

const fileWith = (name, content) => write(join(scratchFolder(), name), content);
const readSet = (file) => readDatasets([{ role: 'on-task', file }]);

describe('gzip', () => {
  const repeated = (text, times) => Buffer.concat(Array(times).fill(gzipSync(text)));
  const filler = repeated(`${' '.repeat(2 ** 20)}\n`, 70);

  test('that is nearly all filler is refused, as a log and as a set', async () => {
    const file = fileWith('train.log.gz', filler);
    expect((await readRun(file)).snapshot.problem).toMatch(/over the limit of 500 times its size/);
    await expect(readSet(fileWith('set.txt.gz', filler))).rejects.toThrow(/over the limit of 500 times its size/);
  });

  test('of a log with 70 MiB of one warning is read', async () => {
    const spam = repeated(`${'UserWarning: this will be removed. '.repeat(6)}\n`.repeat(5000), 70);
    const file = fileWith(
      'train.log.gz',
      Buffer.concat([spam, gzipSync('step 1 | reward 0.5\nstep 2 | reward 0.75\n')]),
    );
    expect(column((await readRun(file)).snapshot.table)).toEqual({ 1: 0.5, 2: 0.75 });
  });
});

test('JSON may be nested 200 deep', async () => {
  const nested = (depth) => `{"text": "a", "b": ${'['.repeat(depth - 1)}${']'.repeat(depth - 1)}}`;
  expect(readJsonObject(fileWith('config.json', nested(200))).text).toBe('a');
  expect(() => readJsonObject(fileWith('config.json', nested(201)))).toThrow(/config.json: .*limit of 200 levels/);
  await expect(readSet(fileWith('set.jsonl', nested(100_000)))).rejects.toThrow(/set.jsonl:1: .*limit of 200 levels/);
});

test('a log keeps its latest 200 abandoned branches', async () => {
  const rows = Array.from({ length: 2 * 204 }, (_, index) => ({ step: 1 + (index % 2), reward: index }));
  const { table, abandoned, warnings } = (await readRun(fileWith('log.jsonl', jsonLines(...rows)))).snapshot;
  expect([column(table), abandoned.length, column(abandoned[0].table())]).toEqual([
    { 1: 406, 2: 407 },
    200,
    { 1: 6, 2: 7 },
  ]);
  expect(warnings).toEqual([expect.stringContaining('3 × abandoned branch')]);
});

describe('a pickle', () => {
  const pairs = `](${'K\x01K\x01\x86'.repeat(5000)}e\x85q\x01`;
  test.each([
    ['marks that are never closed', '('.repeat(10_001), /corrupted/],
    [
      'one long list, made into a dict again and again',
      `ccollections\nOrderedDict\nq\x00${pairs}${'h\x00h\x01R0'.repeat(5000)}`,
      /limit of 60 million operations/,
    ],
    ['a list of lists where pairs belong', 'ccollections\nOrderedDict\n]](K\x01K\x02K\x03K\x04ea\x85R', /corrupted/],
  ])('of %s is refused', (_, code, message) => {
    const path = fileWith('a.pkl', Buffer.from(`\x80\x02${code}N.`, 'latin1'));
    const cursor = new FileCursor({ name: path, path, size: code.length + 4 }, (file, cause) =>
      inputError(file, cause, 'Restore it'),
    );
    expect(() => readPickle(cursor)).toThrow(message);
  });

  test('cannot make a huge tensor of one value', () => {
    const saved = readFileSync(join(LAYOUTS, 'torch/legacy/pytorch_model.bin'), 'latin1');
    // A vector's shape and its strides.
    const stretched = saved.replace(/K.\x85(q.)K\x01\x85/s, 'J\xff\xff\xff\x7f\x85$1K\x00\x85'); // eslint-disable-line no-control-regex
    expect(() => readStateDict(fileWith('a.bin', Buffer.from(stretched, 'latin1')))).toThrow(
      /with repeated \(broadcast\) values/,
    );
  });
});

test.each([
  ['a list that brings its reference back', 'a: ["${a}"]\nb: x${a}', /contains more than 1000 references/],
  ['a section in a text', 'a: {toString: 0}\nb: x${a}', /whole section/],
  ['a key given twice', 'b: 1\nb: 2', /duplicate key at line 2/],
])('a Hydra config with %s is refused', (_, text, message) => {
  expect(() => new HydraConfig(fileWith('config.yaml', text)).get('b')).toThrow(message);
});

test.each([
  [`a: &a 1\nb: [${'*a,'.repeat(1001)}]`, /1,000 aliases/],
  [`a: [${'1,'.repeat(100_000)}]`, /200,000 tokens/],
  [`a: 1\n${']'.repeat(400_000)}`, /200,000 tokens/],
  [`a: ${'&a '.repeat(130_000)}`, /200,000 tokens/],
])('YAML past its limits is refused (%#)', (text, message) => {
  expect(() => parseYaml(text, 'a.yaml')).toThrow(message);
});

test("an adapter's pattern that backtracks without end is stopped", () => {
  const { folder } = copyLayout('adapters/patterns');
  editJson(join(folder, 'adapter_config.json'), { rank_pattern: { '((.*)*)*!': 2 } });
  expect(() => openCheckpoint(folder)).toThrow(
    /matching the patterns in rank_pattern takes over the limit of 2 seconds/,
  );
});

test("a hub token in a run's settings is hidden under any name", () => {
  const [settings, token] = [new Map(), `hf_${'aB1'.repeat(11)}`];
  flattenInto(settings, { env: [`T=${token}`], url: `https://me:${token}@hub/a`, hf_model: 'hf_small' });
  expect([...settings.values()]).toEqual(['[T=(hidden)]', 'https://me:(hidden)@hub/a', 'hf_small']);
});

test('a CSV row whose every line closes one quote and opens the next is not searched anew at each', () => {
  const rows = [];
  const splitter = new RowSplitter(',', { skipped: () => {} }, (cells) => rows.push(cells));
  const searches = vi.spyOn(String.prototype, 'indexOf');
  ['"b', ...Array(400).fill('a","b'), 'a"'].forEach((text, line) => splitter.add(text, line));
  const count = searches.mock.calls.length;
  searches.mockRestore();
  expect(rows).toEqual([Array(401).fill('b\na')]);
  expect(count).toBeLessThan(10 * 400);
});
