import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../../src/base/errors';
import { readDatasets } from '../../../src/datasets/dataset';
import { JsonSplitter } from '../../../src/datasets/formats/jsonSplitter';
import { Subsample } from '../../../src/datasets/subsample';
import { FIXTURES, readJson, scratchFolder, write, writeSet } from '../../support/helpers';
import { fileOf, readSets, tokenize } from '../../support/sets';

const fixture = (name) => join(FIXTURES, 'sets', name);
const EXPECTED = readJson(fixture('expected.json'));
const rowsIn = async (name, bytes, ...rest) => (await readSets(fileOf(name, bytes), ...rest))[0].rows;
const contents = async (name, bytes) => (await rowsIn(name, bytes)).map(({ content }) => content);
const linesOf = ({ rows }) => rows.map(({ line }) => line);

describe("files that pandas, datasets and pyarrow wrote give transformers' tokens", () => {
  test.each([
    ...['pairs.csv', 'pairs.tsv'].map((name) => [name, 'pairs']),
    ...['columns', 'index', 'split', 'table'].map((orient) => [`pairs-${orient}.json`, 'pairs']),
    ...['snappy', 'zstd', 'gzip', 'brotli', 'lz4'].map((codec) => [`pairs-${codec}.parquet`, 'pairs']),
    ...['chats-pandas.csv', 'chats-datasets.csv', 'chats.parquet'].map((name) => [name, 'chats']),
  ])('%s', async (name, kind) => expect((await tokenize(fixture(name))).segments).toEqual(EXPECTED[kind]));

  test.each(['tools.parquet', 'tools-json.parquet'])("%s, without Arrow's filler nulls", async (name) => {
    expect((await tokenize(fixture(name), { template: EXPECTED.toolTemplate })).segments).toEqual(EXPECTED.tools);
  });

  test.each(['verl.parquet', 'trl-prompts.parquet'])('%s holds prompts only', async (name) => {
    const { set } = await tokenize(fixture(name));
    expect(set.origin).toMatchObject({ textSource: 'reference', chatTemplate: true, columns: { prompt: 'prompt' } });
    expect(set.samples.map(({ context }) => context)).toEqual(EXPECTED.contexts);
  });

  test('named columns may lie in a struct', async () => {
    const columns = { prompt: 'extra_info.question', response: 'extra_info.answer' };
    expect((await tokenize(fixture('verl.parquet'), { request: { columns } })).segments).toEqual(EXPECTED.pairs);
  });

  test.each(['pages-v1.parquet', 'pages-v2.parquet'])('any subsample of %s has the right cells', async (name) => {
    const property = fc.asyncProperty(fc.integer({ min: 5, max: 100 }), fc.nat(), async (maxRows, seed) => {
      const [{ rows }] = await readSets(fixture(name), {}, { maxRows, seed });
      expect(rows).toHaveLength(Math.min(maxRows, 90));
      for (const { line, content } of rows) {
        const n = line - 1;
        const asked = Array.from({ length: 1 + (n % 3) }, (_, at) => `${n}.${at}`);
        expect(content.messages.map((turn) => turn.content)).toEqual(n % 7 ? [...asked, `r${n}`] : asked);
      }
    });
    await fc.assert(property, { numRuns: 25 });
  });
});

describe('JSON', () => {
  const rows = [{ prompt: 'Größe {"a": [\n', response: '\\ "},\u2028' }, { text: 'two' }];
  const clean = rows.map((row) => JSON.stringify(row)).join('\n');

  test.each([
    ['a byte order mark', `\ufeff${clean}`],
    ['CRLF and blank lines', `\r\n${clean.replace('\n', '\r\n \r\n')}\r\n`],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['big-endian UTF-16 with no mark', Buffer.from(clean, 'utf16le').swap16()],
    ['gzip', gzipSync(clean)],
    ['one indented list', JSON.stringify(rows, null, 2)],
    ['a list in an object', JSON.stringify({ version: 1, data: rows })],
    ['capitalised names', clean.replace('"prompt"', '"Prompt"')],
    ["null and Python's NaN in other columns", clean.replace('{"text"', '{"prompt": null, "score": NaN, "text"')],
  ])('%s reads as the clean file does', async (_, bytes) => {
    expect(await contents('set.jsonl', bytes)).toEqual(await contents('set.jsonl', clean));
  });

  test('any texts come back whole and with their lines, wherever the chunks end', () => {
    const texts = fc.array(fc.string({ unit: fc.constantFrom(...'a"\\{}[],\n\r 🌍') }), { minLength: 1 });
    const property = fc.property(texts, fc.integer({ min: 1, max: 9 }), (all, size) => {
      const sources = all.map((text) => JSON.stringify({ text }));
      const splitter = new JsonSplitter('set');
      const chunks = sources.join('\n').match(new RegExp(`[^]{1,${size}}`, 'g'));
      expect(chunks.flatMap((chunk) => [...splitter.add(chunk)])).toEqual(
        sources.map((source, index) => ({ line: index + 1, source })),
      );
    });
    fc.assert(property);
  });

  test('any row is read or refused clearly', async () => {
    const names =
      'prompt response completion messages text prompt_ids completion_ids input_ids labels answer history tools';
    const row = fc.dictionary(fc.constantFrom(...names.split(' ')), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 4 });
    const file = join(scratchFolder(), 'set.jsonl');
    const property = fc.asyncProperty(row, (value) =>
      readSets(write(file, value)).then(
        (sets) => sets.length === 1,
        (error) => error instanceof InputError,
      ),
    );
    await fc.assert(property, { numRuns: 200 });
  });
});

describe('CSV and plain text', () => {
  const clean = 'prompt,response\n"One, two\nand ""three""", four \nGröße,x\n';
  const wanted = [
    { prompt: 'One, two\nand "three"', response: ' four ' },
    { prompt: 'Größe', response: 'x' },
  ];

  test.each([
    ['the clean file', clean],
    ['Excel', `\ufeff${clean.replaceAll('\n', '\r\n')},\r\n`],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['semicolons', 'sep=;\nPrompt;Response;\n"One, two\nand ""three"""; four ;\nGröße;x;'],
    ['a space after each comma', clean.replace(/,(?=response| four|x)/g, ', ')],
    ['a title', `My questions, 2nd try\n\n${clean}`],
    ['two files joined', clean.replace('Größe', 'prompt,response\nGröße')],
  ])('%s', async (_, bytes) => expect(await contents('set.csv', bytes)).toMatchObject(wanted));

  test('a single column keeps its commas, and a file with tabs its bare quotes', async () => {
    expect(await contents('set.csv', 'text\none, two\n"three, four"')).toMatchObject([
      { text: 'one, two' },
      { text: 'three, four' },
    ]);
    expect(await contents('set.tsv', 'prompt\tresponse\n"Go" he said\ta 5" nail')).toMatchObject([
      { prompt: '"Go" he said', response: 'a 5" nail' },
    ]);
  });

  test('any quoted cells come back whole, each row with its first line', async () => {
    const cell = fc.string({ unit: fc.constantFrom(...'a",;\t\n 🌍'), minLength: 1 }).map((text) => `x${text}`);
    const property = fc.asyncProperty(fc.array(fc.tuple(cell, cell), { minLength: 1 }), async (pairs) => {
      const lines = pairs.map((pair) => `${pair.map((text) => `"${text.replaceAll('"', '""')}"`).join(',')}\n`);
      expect(await rowsIn('set.csv', `prompt,response\n${lines.join('')}`)).toMatchObject(
        pairs.map(([prompt, response], at) => ({
          line: 1 + lines.slice(0, at).join('').split('\n').length,
          content: { prompt, response },
        })),
      );
    });
    await fc.assert(property, { numRuns: 50 });
  });

  test('plain text has a row on each line that is not blank, across chunks too', async () => {
    const long = 'é'.repeat(100_000);
    expect(await rowsIn('set.txt', `one \r\n\r\n${long}\r\n two`)).toMatchObject([
      { line: 1, content: { text: 'one' } },
      { line: 3, content: { text: long } },
      { line: 4, content: { text: ' two' } },
    ]);
  });
});

test.each([
  ['set.jsonl', '', /set.jsonl: this set is empty/],
  ['set.json', '[]', /this set is empty/],
  ['set.jsonl', '{"text": "a"}\n\n{"text": "b}\n{"text": "c"}', /set.jsonl:3: /],
  ['set.jsonl', '{"text": "a"}\n{"text": "b"', /set.jsonl:2: this row's JSON is never closed/],
  ['set.jsonl', '{"text": "a"}\nplain words', /set.jsonl:2: this is not a JSON object/],
  ['set.jsonl', "{'text': 'a'}", /set.jsonl:1: this row is not valid JSON/],
  ['set.jsonl', '{"text": "\\ud83d"}', /contains invalid Unicode \(a lone surrogate\)/],
  ['set.jsonl', Buffer.from('{"text": "a"}\n{"text": "café"}', 'latin1'), /set.jsonl:2: this is not valid UTF-8/],
  ['set.jsonl.gz', gzipSync('{"text": "a"}').subarray(0, 20), /cannot be decompressed/],
  ['set.csv', 'prompt,response\n', /this set is empty/],
  ['set.csv', 'prompt,response\na,b\none, two,three', /set.csv:3: this row has 3 cells, but the header has 2/],
  ['set.csv', 'prompt,response\none\ntwo,three', /set.csv:2: this row has 1 cell/],
  ['set.csv', 'prompt,response\na,b\n"one,two\nc,d\n', /set.csv:\d: a quote is never closed/],
  ['set.csv', 'prompt,prompt\na,b', /two columns are named "prompt"/],
  ['set.csv', 'q,a\none,two', /set.csv:2: this row's fields \(q, a\) do not match a known sample format/],
  ['set.csv', 'prompt_ids,completion_ids\n[1 2 ... 9],[1]', /neither JSON nor a complete Python list/],
  ['set.parquet', readFileSync(fixture('verl.parquet')).subarray(0, 900), /cannot be read as Parquet.*wait/],
  ['set.parquet', '', /cannot be read as Parquet/],
  ['set.parquet', 'version https://git-lfs.github.com/spec/v1\n', /git lfs pull/],
  ['set.xlsx', 'PK\x03\x04', /Save the sheet as CSV/],
  ['set.arrow', Buffer.from([255, 255, 255, 255, 1]), /to_parquet/],
])('refuses %s (%#)', (name, bytes, message) => expect(contents(name, bytes)).rejects.toThrow(message));

test('a damaged Parquet file is read or refused clearly', async () => {
  const bytes = readFileSync(fixture('chats.parquet'));
  const property = fc.asyncProperty(fc.nat(bytes.length - 1), fc.nat(255), (at, value) =>
    contents('set.parquet', Uint8Array.from(bytes).with(at, value)).then(
      () => true,
      (error) => error instanceof InputError,
    ),
  );
  await fc.assert(property, { numRuns: 200 });
});

describe('subsampling', () => {
  const numbered = (count, row) => Array.from({ length: count }, (_, n) => row(`n${n}`));

  test('given text is whole up to 2,000 rows and prompts up to 128, and a cut is reported', async () => {
    const [whole] = await readSets(numbered(2000, (text) => ({ text })));
    expect([whole.rows.length, whole.origin.subsample, whole.warnings]).toEqual([2000, undefined, []]);
    const [given] = await readSets(numbered(5000, (text) => ({ text })));
    expect(given.origin.subsample).toEqual({ kept: 2000, of: 5000, seed: 0 });
    expect(given.warnings[0]).toMatch(/2,000 of 5,000 rows, drawn with seed 0/);
    const prompts = numbered(300, (prompt) => ({ prompt }));
    expect((await readSets(prompts))[0].origin.subsample).toEqual({ kept: 128, of: 300, seed: 0 });
    expect((await readSets(prompts, {}, { maxRows: 0 }))[0].rows).toHaveLength(300);
  });

  test('the rows are in file order, the same from any format, and change with the seed', async () => {
    const texts = async (file, seed, maxRows = 20) =>
      (await readSets(file, {}, { seed, maxRows }))[0].rows.map(({ content }) => Number(content.text.slice(1)));
    const list = fileOf(
      'set.json',
      numbered(500, (text) => ({ text })),
    );
    const kept = await texts(list, 1);
    expect(kept).toEqual(kept.toSorted((a, b) => a - b));
    expect(await texts(fileOf('set.csv', ['text', ...numbered(500, String)].join('\n')), 1)).toEqual(kept);
    expect(await texts(list, 1, 60)).toEqual(expect.arrayContaining(kept));
    expect(await texts(list, 2)).not.toEqual(kept);
  });

  test('every row is equally likely, and few are ever parsed', () => {
    const [hits, draws] = [Array(50).fill(0), 2000];
    let parsed = 0;
    for (let seed = 0; seed < draws; seed++) {
      const pool = new Subsample(5, seed);
      hits.forEach((_, line) => pool.offer(line, () => parsed++));
      for (const { line } of pool.rows()) hits[line]++;
    }
    // Four standard deviations of a binomial with p = 0.1.
    for (const count of hits) expect(Math.abs(count - 200)).toBeLessThan(4 * Math.sqrt(draws * 0.1 * 0.9));
    expect(parsed / draws).toBeLessThan(25);
  });
});

describe('sets and their names', () => {
  const file = fixture('verl.parquet');
  const outline = (sets) => sets.map((set) => [set.origin.name, set.origin.role, linesOf(set)]);

  test('a column splits a file, and parts can take different roles', async () => {
    const split = { file, splitBy: 'data_source' };
    const sets = await readDatasets([
      { role: 'off-task', ...split },
      { role: 'on-task', ...split, parts: ['words'] },
      { role: 'off-task', ...split, file: writeSet([{ text: 'a' }], 'prose.jsonl') },
    ]);
    expect(outline(sets)).toEqual([
      ['verl: words', 'on-task', [2]],
      ['verl: maths/small', 'off-task', [1, 3]],
      ['prose', 'off-task', [1]],
    ]);
  });

  test('each part is subsampled by itself, and rows with no value make a part', async () => {
    const sets = await readSets(fixture('pages-v1.parquet'), { splitBy: 'meta.kind' }, { maxRows: 10 });
    expect(sets.map(({ origin, rows }) => [origin.name, rows.length, origin.subsample?.of])).toEqual([
      ['pages-v1: (none)', 9, undefined],
      ['pages-v1: 1', 10, 45],
      ['pages-v1: 0', 10, 36],
    ]);
    expect(linesOf(sets[1]).every((line) => line % 2 === 0)).toBe(true);
  });

  test.each([
    [file, { splitBy: 'datasource' }, /no column "datasource".*Choose from data_source, prompt/],
    [file, { columns: { response: 'reply' } }, /no column "reply"/],
    [file, { splitBy: 'data_source', parts: ['maths'] }, /no row has "maths".*Choose from maths\/small, words/],
    [Array.from({ length: 99 }, (_, id) => ({ text: 'a', id })), { splitBy: 'id' }, /"id" has over 64 values/],
  ])('refuses a name that does not fit (%#)', (rows, request, message) =>
    expect(readSets(rows, request)).rejects.toThrow(message),
  );

  test('with no set, the built-in one is off-task', async () => {
    expect(await readDatasets([])).toMatchObject([
      { origin: { name: 'built-in general text', role: 'off-task', file: null } },
    ]);
  });

  test('on-task sets come first, files of one name are told apart, and none may come twice', async () => {
    const folder = scratchFolder();
    const [chat, math] = ['chat', 'math'].map((name) => write(join(folder, name, 'test.jsonl'), { text: 'a' }));
    const requests = [
      { role: 'off-task', file: chat },
      { role: 'on-task', file: math },
    ];
    expect((await readDatasets(requests)).map(({ origin }) => origin.name)).toEqual([
      'math/test.jsonl',
      'chat/test.jsonl',
    ]);
    await expect(readDatasets([...requests, requests[0]])).rejects.toThrow(/given twice as off-task/);
  });
});
