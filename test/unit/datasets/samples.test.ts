import fc from 'fast-check';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { generationEndIds } from '../../../src/datasets/chat/chatTemplate';
import { previewSet } from '../../../src/datasets/preview';
import { PrefixEncoder } from '../../../src/datasets/tokenizer/prefixEncoder';
import { stopsOf } from '../../../src/datasets/tokenizer/stops';
import { describeCuts } from '../../../src/datasets/tokenizer/tokenize';
import { TextTokenizer } from '../../../src/datasets/tokenizer/tokenizer';
import { editJson, FIXTURES, readJson, scratchFolder, write } from '../../support/helpers';
import { tokenize } from '../../support/sets';

const EXPECTED = readJson(join(FIXTURES, 'tokenizers/expected.json'));
/** It drops a text's leading space. */
const LLAMA_DECODER = {
  type: 'Sequence',
  decoders: [
    { type: 'Replace', pattern: { String: '▁' }, content: ' ' },
    { type: 'ByteFallback' },
    { type: 'Fuse' },
    { type: 'Strip', content: ' ', start: 1, stop: 0 },
  ],
};

test.each(Object.keys(EXPECTED.ids))("a %s tokenizer gives the Rust library's ids on awkward text", (kind) => {
  const tokenizer = new TextTokenizer(join(FIXTURES, 'tokenizers', kind));
  EXPECTED.texts.forEach((text, index) =>
    expect(tokenizer.encodeText(text), JSON.stringify(text)).toEqual(EXPECTED.ids[kind][index]),
  );
});

describe('which tokens are scored', () => {
  test.each(EXPECTED.chats)("a template that $name gives transformers' turns", async ({ template, turns }) => {
    const { set } = await tokenize([{ messages: EXPECTED.messages }], { template });
    expect(set.samples[0].segments.map(({ ids, start }) => [ids, start])).toEqual(turns);
  });

  const chat = ['USER1', 'one', 'USER2', 'two'].map((content, index) => ({
    role: index % 2 ? 'assistant' : 'user',
    content,
  }));
  const noEos = (folder) => editJson(join(folder, 'tokenizer_config.json'), { eos_token: '<unk>' });

  test("a turn closed by a special token that is no EOS stops there, before the user's text", async () => {
    expect((await tokenize([{ messages: chat }], { prepare: noEos })).scored).toEqual([
      ['one<|im_end|>', 'two<|im_end|>'],
    ]);
  });

  test("an EOS at the end of the conversation only does not pull in the user's text", async () => {
    const template =
      '{% for m in messages %}[{{ m.role }}]\n\n{{ m.content }}.{% endfor %}{{ "[assistant]\\n\\n" if add_generation_prompt else eos_token }}';
    expect((await tokenize([{ messages: chat }], { template })).scored[0].join('')).not.toContain('USER');
  });

  test("the generation config's EOS ends a turn too", async () => {
    const template = '{% for m in messages %}{{ m.content }}<unk>;<s>{% endfor %}';
    const prepare = (folder) => write(join(folder, 'generation_config.json'), { eos_token_id: [0] });
    expect((await tokenize([{ messages: chat.slice(0, 2) }], { template, prepare })).scored).toEqual([
      ['one<unk>;<s>'],
    ]);
  });

  test("an adapter's or a sharded checkpoint's EOS is read from where its config is", () => {
    const baseFolder = dirname(write(join(scratchFolder(), 'generation_config.json'), { eos_token_id: [4, 5] }));
    expect(generationEndIds({ folder: scratchFolder(), baseFolder })).toEqual([4, 5]);
  });

  test('with a prompt of messages, only the completion is scored', async () => {
    const rows = [chat.slice(3), 'two'].map((completion) => ({ prompt: chat.slice(0, 3), completion }));
    expect((await tokenize(rows)).scored).toEqual([['two<|im_end|>'], ['two<|im_end|>']]);
  });

  test('reasoning that the template shows only in the last turn is scored in earlier turns too', async () => {
    const template =
      '{% for m in messages %}{{ "think:" + m.reasoning_content + ";" if loop.last and m.reasoning_content }}' +
      '{{ m.content }}<|im_end|>{% endfor %}{{ "think:" if add_generation_prompt }}';
    const messages = chat.map((turn) => (turn.role === 'user' ? turn : { ...turn, reasoning_content: 'why' }));
    expect((await tokenize([{ messages }], { template })).scored).toEqual([['why;one<|im_end|>', 'why;two<|im_end|>']]);
  });

  test('a token that spans prompt and response is scored', async () => {
    expect((await tokenize([{ prompt: 'It is ', response: 'the table' }])).scored).toEqual([[' the table']]);
  });

  test('a tokenizer that appends an EOS adds none here', async () => {
    const prepare = (folder) =>
      editJson(
        join(folder, 'tokenizer.json'),
        (all) => (all.post_processor.single.push({ SpecialToken: { id: '<|im_end|>', type_id: 0 } }), all),
      );
    expect((await tokenize([{ prompt: 'one', response: ' two' }], { prepare })).scored).toEqual([[' two']]);
  });

  test('the first token is never scored, and cuts and empty samples are reported', async () => {
    const rows = [[], [1], [1, 2, 3, 4]].map((prompt) => ({ prompt_ids: prompt, completion_ids: [7, 8, 9, 10] }));
    const { set } = await tokenize(rows, { maxLength: 4 });
    expect(set.samples.map(({ segments }) => segments)).toEqual([
      [{ ids: [7, 8, 9, 10], start: 1 }],
      [{ ids: [1, 7, 8, 9], start: 1 }],
      [],
    ]);
    expect(describeCuts(set, 4)).toEqual([
      'set: 2 of 3 samples truncated at 4 tokens (lines 2, 3).',
      'set: 1 of 3 samples excluded from the statistics because they have no scored tokens (line 3).',
    ]);
  });

  test('samples with one prompt are grouped', async () => {
    const rows = [
      { prompt: 'a', response: 'x' },
      { prompt: 'b', response: 'x' },
      { prompt: 'a', completion: 'y' },
      { text: 'a b' },
    ];
    expect((await tokenize(rows)).set.samples.map(({ prompt }) => prompt)).toEqual([0, 1, 0, 2]);
  });

  test.each([
    [[{ prompt: 'a', response: '' }], {}, /no row has a token to score/],
    [[{ text: 'a b' }, { prompt_ids: [1], completion_ids: [310] }], {}, /set.jsonl:2: token id 310 is outside/],
    [
      [{ messages: chat }],
      { template: "{{ raise_exception('no system turn') }}" },
      /set.jsonl:1: the chat template.*no system turn/,
    ],
  ])('refuses %j', (rows, options, message) => expect(tokenize(rows, options)).rejects.toThrow(message));
});

describe('the preview', () => {
  const marked = async (rows, options) => {
    const { set, tokenizer } = await tokenize(rows, options);
    const mark = ({ text, scored }) => (scored ? `[${text}]` : text);
    return previewSet(set, 9, tokenizer).samples.map(({ texts }) =>
      texts.map((pieces) => pieces.map(mark).join('').replaceAll('][', '')),
    );
  };
  const messages = ['Hi', 'café 🌍', 'More', 'no'].map((content, at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content,
  }));

  test('shows a conversation once, with each answer marked and characters whole', async () => {
    const turn = (role, text) => `<|im_start|>${role}\n${text}`;
    expect(await marked([{ messages }])).toEqual([
      [
        `<s>${turn('user', 'Hi<|im_end|>\n')}${turn('assistant', '[café 🌍<|im_end|>]\n')}` +
          `${turn('user', 'More<|im_end|>\n')}${turn('assistant', '[no<|im_end|>]')}`,
      ],
    ]);
  });

  test('shows each turn apart where the template rewrites earlier ones', async () => {
    const template =
      '{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}{{ "think:" if add_generation_prompt }}';
    expect(await marked([{ messages }], { template })).toEqual([
      ['Hi<|im_end|>think:[café 🌍<|im_end|>]', 'Hi<|im_end|>café 🌍<|im_end|>More<|im_end|>think:[no<|im_end|>]'],
    ]);
  });
});

test.each(Object.keys(EXPECTED.ids))('with a %s tokenizer, a stop is seen at the token that completes it', (kind) => {
  const definition = readJson(join(FIXTURES, 'tokenizers', kind, 'tokenizer.json'));
  const folder = scratchFolder();
  write(join(folder, 'tokenizer.json'), { ...definition, decoder: definition.decoder ?? LLAMA_DECODER });
  const tokenizer = new TextTokenizer(folder);
  const ids = tokenizer.encode('the end of the café is the end');
  for (const stop of [' of the', 'é', 'is the e']) {
    const { isFinished } = stopsOf([stop, 'never'], tokenizer);
    const first = (holds) => ids.findIndex((_, at) => holds(ids.slice(0, at + 1)));
    expect(first(isFinished), stop).toBeGreaterThan(0);
    expect(first(isFinished), stop).toBe(first((some) => tokenizer.decode(some).includes(stop)));
  }
});

test.each(Object.keys(EXPECTED.ids))(
  'with a %s tokenizer, texts that start alike get the ids that each gets alone',
  (kind) => {
    const tokenizer = new TextTokenizer(join(FIXTURES, 'tokenizers', kind));
    const added = [...tokenizer.addedIds].map((id) => tokenizer.tokenOf(id));
    const text = fc.array(fc.constantFrom(...added, 'the', ' ', '\n', 'é🌍', '<')).map((parts) => parts.join(''));
    const property = fc.property(text, fc.array(text), (start, endings) => {
      const encoder = new PrefixEncoder(tokenizer);
      for (const ending of endings) expect(encoder.encode(start + ending)).toEqual(tokenizer.encode(start + ending));
    });
    fc.assert(property, { seed: 21 });
  },
);
