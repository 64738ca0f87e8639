import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { describeCuts } from '../../../src/datasets/tokenizer/tokenize';
import { FIXTURES, readJson } from '../../support/helpers';
import { fileOf, readSets, tokenize } from '../../support/sets';

const fixture = (name) => join(FIXTURES, 'sets', name);
const EXPECTED = readJson(fixture('expected.json'));
const [system, user, assistant] = ['system', 'user', 'assistant'].map((role) => (content) => ({ role, content }));
const asked = (...turns) =>
  `<s>${turns.map(({ role, content }) => `<|im_start|>${role}\n${content}<|im_end|>\n`).join('')}<|im_start|>assistant\n`;
const noTemplate = (folder) => rmSync(join(folder, 'chat_template.jinja'));

describe('columns', () => {
  const SENTENCE = ' it is one more';
  test.each([
    ['question and answer', { question: 'Why?', answer: SENTENCE }, '<s>Why?', SENTENCE],
    ['input and output', { input: 'Why?', output: ' so' }, '<s>Why?', ' so'],
    ['a solution before an answer', { problem: 'Why?', solution: SENTENCE, answer: 4 }, '<s>Why?', SENTENCE],
    ['a response before an answer', { prompt: 'Why?', response: ' so', answer: SENTENCE }, '<s>Why?', ' so'],
    ['Alpaca', { instruction: 'Add', input: '1 2', output: '3', text: 'all' }, asked(user('Add\n1 2')), '3<|im_end|>'],
    [
      'Alpaca with a system prompt and history',
      { instruction: 'c', input: '', output: 'd', system: 's', history: [['a', 'b']] },
      asked(system('s'), user('a'), assistant('b'), user('c')),
      'd<|im_end|>',
    ],
    [
      'ShareGPT',
      {
        system: 's',
        conversations: [
          { from: 'human', value: 'a' },
          { from: 'gpt', value: 'b' },
        ],
      },
      asked(system('s'), user('a')),
      'b<|im_end|>',
    ],
    ['a preference pair', { prompt: 'a', chosen: [user('a'), assistant('b')] }, asked(user('a')), 'b<|im_end|>'],
    [
      'a prompt beside its conversation',
      { prompt: 'a', messages: [user('a'), assistant('b')] },
      asked(user('a')),
      'b<|im_end|>',
    ],
  ])('%s', async (_, row, context, scored) => {
    expect(await tokenize([row])).toMatchObject({ contexts: [context], scored: [[scored]] });
  });

  test('names that the user gives win', async () => {
    const request = { columns: { prompt: 'Q', response: 'replies.1' } };
    const { contexts, scored, set } = await tokenize(
      [{ prompt: 'no', q: 'a', response: 'no', replies: [' x', ' y'] }],
      { request },
    );
    expect([contexts, scored, set.origin.columns]).toEqual([
      ['<s>a'],
      [[' y']],
      { prompt: 'q', response: 'replies.1' },
    ]);
  });

  test('with no chat template, a blank line follows an instruction', async () => {
    const { contexts, scored } = await tokenize([{ instruction: 'a', output: 'b' }], { prepare: noTemplate });
    expect(contexts[0] + scored[0]).toBe('<s>a\n\nb');
  });

  test('a question that runs into its answer gets a warning, and the template on request', async () => {
    const rows = [{ question: 'Why?', answer: 'It is one more.' }];
    expect((await tokenize(rows)).set.warnings).toEqual([
      expect.stringMatching(/no separator between them.*--chat always/),
    ]);
    const { contexts, set } = await tokenize(rows, { chat: 'always', systemPrompt: 's' });
    expect([contexts, set.warnings]).toEqual([[asked(system('s'), user('Why?'))], []]);
  });

  test("template variables reach the template, and a row's own win", async () => {
    const template = '{{ mode }}:{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}';
    const rows = [{ prompt: [user('a')] }, { prompt: [user('a')], chat_template_kwargs: { mode: 'own' } }];
    const { contexts } = await tokenize(rows, { template, templateVariables: { mode: 'set' } });
    expect(contexts).toEqual(['set:a<|im_end|>', 'own:a<|im_end|>']);
  });

  test.each([
    [{ prompt_token_ids: [1, 2], response_ids: [3, 4] }, [[[1, 2, 3, 4], 2]]],
    [{ input_ids: [5, 6, 7] }, [[[5, 6, 7], 1]]],
    [
      { input_ids: [0, 5, 6, 7, 0], attention_mask: [0, 1, 1, 1, 0], labels: [-100, -100, -100, 7, 0] },
      [[[5, 6, 7], 2]],
    ],
    [
      { prompt_ids: [1], completion_ids: [2, 3, 4], loss_mask: [1, 0, 1] },
      [
        [[1, 2], 1],
        [[1, 2, 3, 4], 3],
      ],
    ],
    [{ prompt_ids: '[1 2]', completion_ids: '[3, 4]' }, [[[1, 2, 3, 4], 2]]],
    [{ prompt_ids: [0, 1], response_ids: [2, 0], attention_mask: [0, 1, 1, 0] }, [[[1, 2], 1]]],
    [{ input_ids: [0, 1], output_ids: [2, 3], attention_mask: [0, 1] }, [[[1, 2, 3], 1]]],
    [{ prompt_ids: [0, 1], prompt_mask: [0, 1], completion_ids: [2, 0], completion_mask: [1, 0] }, [[[1, 2], 1]]],
  ])('token ids: %j', async (row, segments) => expect((await tokenize([row])).segments).toEqual([segments]));

  test('token ids in a CSV file stay ids when their columns are named', async () => {
    const file = fileOf('set.csv', 'query_ids,reply_ids\n"[1, 2]","[3, 4]"\n');
    const request = { columns: { prompt: 'query_ids', response: 'reply_ids' } };
    expect((await tokenize(file, { request })).segments).toEqual([[[[1, 2, 3, 4], 2]]]);
  });

  test('an empty cell, or a conversation with no answer, is left out and reported', async () => {
    const { set } = await tokenize(fileOf('set.csv', 'prompt,response\na, b\nc,\nd, e\n'));
    expect(describeCuts(set, 99)).toEqual([expect.stringMatching(/1 of 3 samples excluded.*line 3/)]);
    const chats = [[user('a'), assistant('b')], [user('c')]].map((messages) => ({ messages }));
    expect((await tokenize(chats)).scored).toEqual([['b<|im_end|>'], []]);
  });

  test.each([
    [[{ prompt: 'a', response: 'b' }, { prompt: 'a' }], /:2: this row has a prompt but no response/],
    [[{ prompt: 'a', response: 4 }], /:1: the response is not a string/],
    [[{ prompt: 'a', response: 'b', completion: 'c' }], /both "response" and "completion"/],
    [[{ prompt: 'a', text: 'b' }], /unclear whether "text" is/],
    [[{ dialog: [user('a')] }], /fields \(dialog\) do not match a known sample format/],
    [[{ title: 'a' }], /fields \(title\) do not match a known sample format/],
    [[{ conversations: [{ from: 'Ann', value: 'a' }] }], /from "Ann", which is not a known role/],
    [[{ prompt: [user('<image>What?')], images: [{ path: 'a.png' }] }], /only text can be scored/],
    [[{ prompt_ids: [1.5], completion_ids: [1] }], /not a list of token ids/],
    [[{ input_ids: [1, 2], labels: [2] }], /"labels" has 1 values for 2 tokens/],
    [[{ prompt_ids: [1], response_ids: [2, 0], attention_mask: [1, 0] }], /"attention_mask" has 2 values for 3 tokens/],
    [[{ input_ids: [1, 2, 3, 4, 5, 6, 7, 8], output_ids: [1, 2, 3, 4, 5, 6, 7, 8, 9] }], /already contains the other/],
    [
      [{ input_ids: [1, 2, 3, 4, 5, 6, 7, 8, 9], response_ids: [2, 3, 4, 5, 6, 7, 8, 9] }],
      /already contains the other/,
    ],
  ])('refuses %j', (rows, message) => expect(readSets(rows)).rejects.toThrow(message));
});

describe('whose text is scored', () => {
  test.each([
    [{ prompt: [user('a')], answer: '42' }],
    [{ prompt: [user('a')], answer: ['Paris'] }],
    [{ prompt: [user('a')], solution: 'A long worked solution for the reward function.' }],
    [{ messages: [user('a')], solution: '42' }],
    [{ question: 'a', answer: 42 }],
    [{ problem: 'a', answer: String.raw`\frac{\sqrt{3}}{2} + \pi \cdot x` }],
    [{ question: 'a', answer: ['Paris', 'paris'] }],
  ])('the answer in %j is a ground truth, so responses are sampled', async (row) => {
    const { set, contexts } = await tokenize([row]);
    expect([set.origin.textSource, contexts]).toEqual(['reference', [asked(user('a'))]]);
    expect(set.warnings).toEqual([expect.stringMatching(/looks like a ground truth, so it is not scored/)]);
  });

  test('a ground truth is scored when it is named, or with a warning when given text is asked for', async () => {
    const rows = [{ prompt: [user('a')], answer: 42 }];
    const named = await tokenize(rows, { request: { columns: { response: 'answer' } } });
    const asGiven = await tokenize(rows, { source: 'given' });
    expect([named.scored, asGiven.scored]).toEqual([[['42<|im_end|>']], [['42<|im_end|>']]]);
    expect([named.set.warnings, asGiven.set.warnings]).toEqual([[], [expect.stringMatching(/no model wrote/)]]);
  });

  test.each([
    ['a ready prompt stays plain', { prompt: 'a' }, {}, '<s>a'],
    ['unless told otherwise', { prompt: 'a' }, { chat: 'always' }, asked(user('a'))],
    ['a question can stay plain too', { question: 'a' }, { chat: 'never' }, '<s>a'],
    ['a given response is dropped', { prompt: 'a', response: 'b' }, {}, '<s>a'],
    [
      'a conversation loses its last answer',
      { messages: [user('a'), assistant('b'), user('c'), assistant('d')], system: 's' },
      {},
      asked(system('s'), user('a'), assistant('b'), user('c')),
    ],
    ["a prompt's begun answer is continued", { prompt: [user('a'), assistant('So')] }, {}, `${asked(user('a'))}So`],
    ['text is a prompt once it is named one', { text: 'a' }, { request: { columns: { prompt: 'text' } } }, '<s>a'],
  ])('when sampling, %s', async (_, row, options, context) => {
    expect((await tokenize([row], { source: 'checkpoint', ...options })).contexts).toEqual([context]);
  });

  test.each([
    [[{ prompt: 'a' }], 'given', /this set contains only prompts, so there is no given text/],
    [[{ text: 'a' }], 'checkpoint', /no prompts to sample from/],
  ])('refuses %j as %s', (rows, source, message) => expect(readSets(rows, {}, { source })).rejects.toThrow(message));
});

describe('rollout dumps', () => {
  test.each(['verl-rollouts.jsonl', 'trl-decoded.parquet', 'swift-completions.jsonl'])(
    '%s gives back the ids that the policy saw',
    async (name) => {
      const { segments, set } = await tokenize(fixture(name));
      expect(segments).toEqual(EXPECTED.rollouts);
      expect([set.origin.approximate, set.warnings]).toEqual([undefined, []]);
      const { samples } = (await tokenize(fixture(name), { source: 'reference' })).set;
      expect(samples.map(({ context }) => context)).toEqual(EXPECTED.contexts);
    },
  );

  test("TRL's dump of messages goes through the template", async () => {
    expect((await tokenize(fixture('trl-messages.parquet'))).segments).toEqual(EXPECTED.lastTurns);
  });

  test("ms-swift's steps can be told apart", async () => {
    const sets = await readSets(fixture('swift-completions.jsonl'), { splitBy: 'step' });
    expect(sets.map(({ rows }) => rows.map(({ line }) => line))).toEqual([[1, 2], [3]]);
  });

  const dump = (input, output = 'b') => [{ input, output, score: 1, step: 1 }];

  test('a generation prompt without thinking is recognised', async () => {
    const template =
      '{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n' +
      '{% if enable_thinking is false %}<think></think>{% endif %}';
    const { contexts, set } = await tokenize(dump('user\na\nassistant\n<think></think>'), { template });
    expect([contexts, set.origin.approximate]).toEqual([[`${asked(user('a')).slice(3)}<think></think>`], undefined]);
  });

  const tokensOnly = '{% for m in messages %}<|im_start|>\n{{ m.content }}<|im_end|>{% endfor %}<|im_start|>\n';
  test.each([
    ['another template', dump('[INST] a [/INST]'), {}, /do not match the model's chat template/],
    [
      'a template of special tokens alone',
      dump('\ns\na\n'),
      { template: tokensOnly },
      /does not show where turns begin/,
    ],
    ['tool turns in a response', dump('user\na\nassistant\n', 'call\nuser\n4\nassistant\nb'), {}, /further turns/],
  ])('%s makes the result approximate', async (_, rows, options, reason) => {
    const { set } = await tokenize(rows, options);
    expect(set.origin.approximate).toMatch(reason);
    expect(set.warnings).toEqual([expect.stringMatching(/The result is approximate/)]);
  });

  test.each([{ prepare: noTemplate }, { chat: 'never' }])(
    'prompts that never had a template are exact',
    async (options) => {
      const { contexts, set } = await tokenize(dump('a'), options);
      expect([contexts, set.origin.approximate]).toEqual([['<s>a'], undefined]);
    },
  );
});
