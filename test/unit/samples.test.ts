import fc from 'fast-check';
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { InputError } from '../../src/protocol/errors';
import { tokenizeForAll } from '../../src/samples/agreement';
import { parseRows, readDatasets } from '../../src/samples/dataset';
import { describeCuts } from '../../src/samples/tokenize';
import { TextTokenizer } from '../../src/samples/tokenizer';
import { editJson, FIXTURES, readJson, scratchFolder, write, writeSet } from '../support/helpers';

const EXPECTED = readJson(join(FIXTURES, 'tokenizers/expected.json'));
const read = (file) => readDatasets([{ role: 'on-task', file }]);

function tokenize(rows, { template, maxLength = 4096, prepare = () => {} } = {}) {
  const folder = scratchFolder();
  cpSync(join(FIXTURES, 'models/tokenizer'), folder, { recursive: true });
  if (template !== undefined) write(join(folder, 'chat_template.jinja'), template);
  prepare(folder);
  const model = { folder, baseFolder: folder };
  const [set] = tokenizeForAll(read(writeSet(rows)), [model], model, { maxLength, vocabSize: 310 }).sets;
  const tokenizer = new TextTokenizer(folder);
  const spell = (ids) =>
    ids
      .map((id) => tokenizer.tokenOf(id))
      .join('')
      .replaceAll('Ġ', ' ')
      .replaceAll('Ċ', '\n');
  return { set, scored: set.samples.map(({ segments }) => segments.map(({ ids, start }) => spell(ids.slice(start)))) };
}

test.each(Object.keys(EXPECTED.ids))("a %s tokenizer gives the Rust library's ids on awkward text", (kind) => {
  const tokenizer = new TextTokenizer(join(FIXTURES, 'tokenizers', kind));
  EXPECTED.texts.forEach((text, index) =>
    expect(tokenizer.encodeText(text), JSON.stringify(text)).toEqual(EXPECTED.ids[kind][index]),
  );
});

describe('which tokens are scored', () => {
  test.each(EXPECTED.chats)("a template that $name gives transformers' turns", ({ template, turns }) => {
    const { set } = tokenize([{ messages: EXPECTED.messages }], { template });
    expect(set.samples[0].segments.map(({ ids, start }) => [ids, start])).toEqual(turns);
  });

  const chat = ['USER1', 'one', 'USER2', 'two'].map((content, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content,
  }));
  const noEos = (folder) => editJson(join(folder, 'tokenizer_config.json'), { eos_token: '<unk>' });

  test("a turn closed by a special token that is no EOS stops there, before the user's text", () => {
    expect(tokenize([{ messages: chat }], { prepare: noEos }).scored).toEqual([['one<|im_end|>', 'two<|im_end|>']]);
  });

  test("an EOS at the end of the conversation only does not pull in the user's text", () => {
    const template =
      '{% for m in messages %}[{{ m.role }}]\n\n{{ m.content }}.{% endfor %}{{ "[assistant]\\n\\n" if add_generation_prompt else eos_token }}';
    expect(tokenize([{ messages: chat }], { template }).scored[0].join('')).not.toContain('USER');
  });

  test("the generation config's EOS ends a turn too", () => {
    const template = '{% for m in messages %}{{ m.content }}<unk>;<s>{% endfor %}';
    const prepare = (folder) => write(join(folder, 'generation_config.json'), { eos_token_id: [0] });
    expect(tokenize([{ messages: chat.slice(0, 2) }], { template, prepare }).scored).toEqual([['one<unk>;<s>']]);
  });

  test('with a prompt of messages, only the completion is scored', () => {
    const rows = [chat.slice(3), 'two'].map((completion) => ({ prompt: chat.slice(0, 3), completion }));
    expect(tokenize(rows).scored).toEqual([['two<|im_end|>'], ['two<|im_end|>']]);
  });

  test('a token that spans prompt and response is scored', () => {
    expect(tokenize([{ prompt: 'It is ', response: 'the table' }]).scored).toEqual([[' the table']]);
  });

  test('a tokenizer that appends an EOS adds none here', () => {
    const prepare = (folder) =>
      editJson(
        join(folder, 'tokenizer.json'),
        (all) => (all.post_processor.single.push({ SpecialToken: { id: '<|im_end|>', type_id: 0 } }), all),
      );
    expect(tokenize([{ prompt: 'one', response: ' two' }], { prepare }).scored).toEqual([[' two']]);
  });

  test('the first token is never scored, and cuts and empty samples are reported', () => {
    const rows = [[], [1], [1, 2, 3, 4]].map((prompt) => ({ prompt_ids: prompt, completion_ids: [7, 8, 9, 10] }));
    const { set } = tokenize(rows, { maxLength: 4 });
    expect(set.samples.map(({ segments }) => segments)).toEqual([
      [{ ids: [7, 8, 9, 10], start: 1 }],
      [{ ids: [1, 7, 8, 9], start: 1 }],
      [],
    ]);
    expect(describeCuts(set, 4)).toEqual([
      'set: 2 of 3 samples cut at 4 tokens (lines 2, 3).',
      'set: 1 of 3 samples left out of the statistics, having no scored token (line 3).',
    ]);
  });

  test('samples with one prompt are grouped', () => {
    const rows = [
      { prompt: 'a', response: 'x' },
      { prompt: 'b', response: 'x' },
      { prompt: 'a', completion: 'y' },
      { text: 'a b' },
    ];
    expect(tokenize(rows).set.samples.map(({ prompt }) => prompt)).toEqual([0, 1, 0, 2]);
  });

  test.each([
    [[{ prompt: 'a', response: '' }], {}, /no row has a token to score/],
    [[{ text: 'a b' }, { prompt_ids: [1], completion_ids: [310] }], {}, /set.jsonl:2: token id 310 is outside/],
    [
      [{ messages: chat }],
      { template: "{{ raise_exception('no system turn') }}" },
      /set.jsonl:1: the chat template.*no system turn/,
    ],
  ])('refuses %j', (rows, options, message) => expect(() => tokenize(rows, options)).toThrow(message));
});

describe('set files', () => {
  const rows = [{ prompt: 'Größe {"a": [\n', response: '\\ "},\u2028' }, { text: 'two' }];
  const clean = rows.map((row) => JSON.stringify(row)).join('\n');
  const contents = (bytes) =>
    read(write(join(scratchFolder(), 'set.jsonl'), bytes))[0].rows.map(({ content }) => content);

  test.each([
    ['a byte order mark', `\ufeff${clean}`],
    ['CRLF and blank lines', `\r\n${clean.replace('\n', '\r\n \r\n')}\r\n`],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['big-endian UTF-16 with no mark', Buffer.from(clean, 'utf16le').swap16()],
    ['one indented list', JSON.stringify(rows, null, 2)],
    ['capitalised names', clean.replace('"prompt"', '"Prompt"')],
    ["null and Python's NaN in other columns", clean.replace('{"text"', '{"prompt": null, "score": NaN, "text"')],
  ])('%s reads as the clean file does', (_, bytes) => expect(contents(bytes)).toEqual(contents(clean)));

  test.each([
    ['', /set.jsonl: this set is empty/],
    ['[]', /this set is empty/],
    ['{"text": "a"}\n\n{"text": "b}\n{"text": "c"}', /set.jsonl:3: /],
    ['{"text": "a"}\n{"text": "b"', /set.jsonl:2: this row is never closed/],
    ['{"text": "a"}\nplain words', /set.jsonl:2: this is not a JSON object/],
    ["{'text': 'a'}", /set.jsonl:1: this row is not valid JSON/],
    ['{"prompt": "a"}', /:1: this row has a prompt but no response/],
    ['{"prompt": "a", "response": 4}', /:1: the response is not a string/],
    ['{"prompt": "a", "response": "b", "completion": "c"}', /both "response" and "completion"/],
    ['{"question": "a"}', /fields \(question\) do not make a sample/],
    ['{"messages": [{"role": "user", "content": "a"}]}', /no "assistant" message/],
    ['{"prompt_ids": [1.5], "completion_ids": [1]}', /not a list of token ids/],
    ['{"text": "\\ud83d"}', /half of a Unicode character/],
    [Buffer.from('{"text": "a"}\n{"text": "café"}', 'latin1'), /set.jsonl:2: this is not valid UTF-8/],
  ])('refuses %j', (bytes, message) => expect(() => contents(bytes)).toThrow(message));

  test('any texts come back whole, each with its line', () => {
    const property = fc.property(
      fc.array(fc.string({ unit: fc.constantFrom(...'a"\\{}[],\n\r 🌍') }), { minLength: 1 }),
      (texts) => {
        const parsed = parseRows(texts.map((text) => JSON.stringify({ text })).join('\n'), 'set');
        expect(parsed).toEqual(texts.map((text, index) => ({ line: index + 1, content: { kind: 'text', text } })));
      },
    );
    fc.assert(property);
  });

  test('any JSON is read or refused clearly', () => {
    const key = fc.constantFrom('prompt', 'response', 'completion', 'messages', 'text', 'prompt_ids', 'completion_ids');
    const property = fc.property(fc.dictionary(key, fc.jsonValue({ maxDepth: 2 })), (row) => {
      try {
        return parseRows(JSON.stringify(row), 'set').length === 1;
      } catch (error) {
        return error instanceof InputError;
      }
    });
    fc.assert(property, { numRuns: 500 });
  });

  test('with no set, the built-in one is off-task', () => {
    expect(readDatasets([])).toMatchObject([{ name: 'built-in general text', role: 'off-task', file: null }]);
  });

  test('on-task sets come first, and files of one name are told apart', () => {
    const folder = scratchFolder();
    const [chat, math] = ['chat', 'math'].map((name) => write(join(folder, name, 'test.jsonl'), clean));
    const sets = readDatasets([
      { role: 'off-task', file: chat },
      { role: 'on-task', file: math },
    ]);
    expect(sets.map(({ name }) => name)).toEqual(['math/test.jsonl', 'chat/test.jsonl']);
  });
});
