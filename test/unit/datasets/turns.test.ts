import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FIXTURES } from '../../support/helpers';
import { tokenize } from '../../support/sets';

const END = '<|im_end|>';
const ASSISTANT = '<|im_start|>assistant\n';
const user = (content) => ({ role: 'user', content });
const said = (content, more = {}) => ({ role: 'assistant', content, ...more });
const call = (given) => ({ tool_calls: [{ type: 'function', function: { name: 'tide', arguments: given } }] });
const RESULT = { role: 'tool', content: '3.1' };

/** A ChatML template that prints an assistant's turn as `body`, and adds `opening` to its generation prompt. */
const chatMl = (body, opening = '') =>
  "{% for m in messages if m.role in ['user', 'assistant', 'tool'] %}<|im_start|>{{ m.role }}\n" +
  `{% if m.role == 'assistant' %}${body}{% else %}{{ m.content }}{% endif %}${END}\n{% endfor %}` +
  `{% if add_generation_prompt %}${ASSISTANT}${opening}{% endif %}`;
const callsAs = (printed) =>
  `{% for c in m.tool_calls %}<call>{{ c.function.name }} {{ ${printed} }}</call>{% endfor %}`;
const CALLS = callsAs('c.function.arguments | tojson');
const WITH_TOOLS = chatMl(`{{ m.content }}${CALLS}`);
const OPENS_AND_STRIPS = chatMl(`{{ m.content.split('</think>')[-1] }}${CALLS}`, '<think>\n');
const READS_THE_FIELD = chatMl('<think>\n{{ m.reasoning_content }}\n</think>\n\n{{ m.content }}');

/** The scored text of each turn of one row, the text before the first, and the set's warnings. */
async function scoring(row, template, options = {}) {
  const { scored, contexts, set, tokenizer } = await tokenize([Array.isArray(row) ? { messages: row } : row], {
    template,
    ...options,
  });
  const whole = tokenizer.decode(set.samples[0].segments.at(-1).ids);
  return { scored: scored[0], context: contexts[0], whole, warnings: set.warnings };
}

describe('reasoning', () => {
  test.each([
    ['in the text', said('<think>\nwhy\n</think>\n\nso')],
    ['in the text, without its opening tag', said('why\n</think>\n\nso')],
    ...['reasoning_content', 'reasoning', 'thinking'].map((field) => [`in ${field}`, said('so', { [field]: 'why' })]),
    [
      'in a part',
      said([
        { type: 'reasoning', value: 'why' },
        { type: 'text', value: 'so' },
      ]),
    ],
  ])('%s is scored once, in every turn, where the template opens the block', async (_, answer) => {
    const { scored, context, warnings } = await scoring([user('a'), answer, user('b'), answer], OPENS_AND_STRIPS);
    expect(scored).toEqual(Array(2).fill(`why\n</think>\n\nso${END}`));
    expect([context, warnings]).toEqual([`<|im_start|>user\na${END}\n${ASSISTANT}<think>\n`, []]);
  });

  test('a plain earlier answer follows a closed block, and a plain last one gets a warning', async () => {
    const { scored, context, warnings } = await scoring(
      [user('a'), said('one'), user('b'), said('two')],
      OPENS_AND_STRIPS,
    );
    // This tokenizer splits line breaks otherwise once a word follows, so they are the first tokens that differ.
    expect(scored).toEqual([`\n\none${END}`, `two${END}`]);
    expect(context).toMatch(/<think>\n\n<\/think>$/);
    expect(warnings).toEqual([expect.stringMatching(/final answer without <\/think>.*line 1/)]);
  });

  test('a template that writes the opening tag itself does not get it twice', async () => {
    const template = chatMl('<think>\n{{ m.content }}', '<think>\n');
    expect((await scoring([user('a'), said('<think>\nwhy</think>so')], template)).scored).toEqual([
      `why</think>so${END}`,
    ]);
  });

  test('a template that reads only the field adds no empty block before reasoning in the text', async () => {
    const answer = '<think>\nwhy\n</think>\n\nso';
    expect((await scoring([user('a'), said(answer)], READS_THE_FIELD)).scored).toEqual([answer + END]);
  });

  test('reasoning comes before a call', async () => {
    const messages = [user('a'), said(null, { reasoning_content: 'why', ...call({}) }), RESULT];
    expect((await scoring(messages, OPENS_AND_STRIPS)).scored).toEqual([`why\n</think>\n\n<call>tide {}</call>${END}`]);
  });

  const dumped = { prompt: [user('a')], completion: [said('why')], step: 1, advantage: 0.5 };
  test.each([
    [[user('a'), said('<think>\nwhy')], READS_THE_FIELD, '<think>\nwhy'],
    [[user('a'), said(null, { reasoning_content: 'why' })], READS_THE_FIELD, '<think>\nwhy'],
    [[user('a'), said('<think>\nwhy')], OPENS_AND_STRIPS, 'why'],
    [[user('a'), said('', { reasoning: 'why' })], OPENS_AND_STRIPS, 'why'],
    [dumped, OPENS_AND_STRIPS, 'why'],
    [{ messages: [user('a'), said('so')], finish_reason: 'length' }, WITH_TOOLS, 'so'],
  ])('a response that was cut off gains no tag and no end token: %j', async (row, template, wanted) => {
    const { scored, warnings } = await scoring(row, template);
    expect([scored, warnings]).toEqual([[wanted], []]);
  });

  test('where no token closes a turn, what the template prints before the answer is still scored', async () => {
    const template =
      "{% for m in messages %}<|im_start|>{{ '<think></think>' if m.role == 'assistant' }}{{ m.content }}{% endfor %}{{ '<|im_start|>' if add_generation_prompt }}";
    expect((await scoring([user('a'), said('so')], template)).scored).toEqual(['<think></think>so']);
  });
});

describe('tools', () => {
  const PRINTED = '<call>tide {"port": "Cork"}</call>';

  test("ms-swift's text and calls make one turn, and its results are context", async () => {
    const asked = { role: 'tool_call', content: '{"name": "tide", "arguments": {"port": "Cork"}}' };
    const messages = [user('a'), said('wait'), asked, asked, { role: 'tool_response', content: { m: 3 } }, said('so')];
    const { scored, whole, warnings } = await scoring(messages, WITH_TOOLS);
    expect([scored, warnings]).toEqual([[`wait${PRINTED}${PRINTED}${END}`, `so${END}`], []]);
    expect(whole).toContain('tool\n{"m": 3}');
  });

  test.each([
    ['a string, as JSON', '{"port":"Cork"}', 'c.function.arguments | tojson', '{"port": "Cork"}'],
    ['a string, by its items', '{"depth": 2.0}', 'c.function.arguments.items() | list', "[('depth', 2.0)]"],
    ['a string, as it is', '{"port":"Cork"}', 'c.function.arguments', '{"port":"Cork"}'],
    [
      'a string, in a syntax of its own',
      '{"port": "Cork"}',
      'c.function.arguments if c.function.arguments is string else c.function.arguments.port',
      'Cork',
    ],
    ['an empty string', '', 'c.function.arguments | tojson', '{}'],
    ['an object, as a string', { port: 'Cork' }, "'' + c.function.arguments", '{"port": "Cork"}'],
  ])('arguments are printed rightly from %s', async (_, given, printed, wanted) => {
    const { scored } = await scoring(
      [user('a'), said(null, call(given))],
      chatMl(`{{ m.content }}${callsAs(printed)}`),
    );
    expect(scored).toEqual([`<call>tide ${wanted}</call>${END}`]);
  });

  test.each(['calls.jsonl', 'calls.json', 'calls-json.csv', 'calls-python.csv', 'calls.parquet'])(
    'floats, long integers and the order of keys in %s are printed as Python prints them',
    async (name) => {
      const folder = join(FIXTURES, 'chat-templates');
      const wanted = JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8')).arguments;
      const { scored } = await tokenize(join(folder, name), { template: WITH_TOOLS });
      expect(scored).toEqual([[`<call>dive ${wanted}</call>${END}`]]);
    },
  );
});

describe('content that the template drops', () => {
  const TEXT_ONLY = chatMl('{{ m.content }}');
  test.each([
    [[user('a'), said(null, call({})), RESULT, said('so')], /a tool call that .* not scored/],
    [[user('a'), said('so', { reasoning_content: 'so' })], /reasoning that .* not scored/],
    [[{ role: 'system', content: 'a' }, user('a'), said('so')], /the role "system" that .* missing from the context/],
    [[user('a'), { role: 'critic', content: 'a' }, said('so')], /the role "critic"/],
    [{ messages: [user('a'), said('so')], tools: [{ name: 'tide' }] }, /a list of tools/],
  ])('gets a warning, and no empty turn is scored: %j', async (row, warning) => {
    const { scored, warnings } = await scoring(row, TEXT_ONLY);
    expect([scored, warnings]).toEqual([[`so${END}`], [expect.stringMatching(warning)]]);
  });

  test('a call that is printed after the end of its turn counts as dropped', async () => {
    const { warnings } = await scoring([user('a'), said('so', call({}))], chatMl(`{{ m.content }}${END}${CALLS}`));
    expect(warnings).toEqual([expect.stringMatching(/a tool call/)]);
  });

  test('a prompt to sample from is checked too', async () => {
    const { set } = await tokenize([{ prompt: [{ role: 'system', content: 'a' }, user('b')] }], {
      template: TEXT_ONLY,
    });
    expect(set.warnings).toEqual([expect.stringMatching(/the role "system"/)]);
  });

  test('if nothing is left, the error says why', async () => {
    await expect(scoring([user('a'), said(null, call({}))], TEXT_ONLY)).rejects.toThrow(/a tool call that/);
  });
});

describe('rows', () => {
  test.each([{ loss: false }, { weight: 0 }, { loss_weight: 0 }, { train: false }])(
    'a turn with %j is context',
    async (mark) => {
      const { scored, whole } = await scoring([user('a'), said('one', mark), user('b'), said('two', { weight: 1 })]);
      expect(scored).toEqual([`two${END}`]);
      expect(whole).toContain('one');
    },
  );

  test.each([
    [
      {
        conversation: [
          { human: 'a', assistant: 'one' },
          { human: 'b', assistant: 'two' },
        ],
      },
      [`one${END}`, `two${END}`],
    ],
    [{ human: 'a', assistant: 'one' }, [`one${END}`]],
    [{ chosen: '\n\nHuman: a\n\nAssistant: I will.', rejected: '\n\nHuman: a\n\nAssistant: I fail.' }, [' I will.']],
    [{ chosen: 'The sky is blue.', rejected: 'The sky is black.' }, [' blue.']],
    [
      Object.fromEntries(['chosen', 'rejected'].map((side) => [side, [user('a'), said('one'), user('b'), said(side)]])),
      [`chosen${END}`],
    ],
  ])('%j', async (row, wanted) => {
    expect((await scoring(row)).scored).toEqual(wanted);
  });
});

describe('dumps with several turns', () => {
  const CALL = '<tool_call>\n{"name": "tide"}\n</tool_call>';
  const verl = (output) => ({ input: 'user\na\nassistant\n', output, score: 1, step: 1 });
  const START = `<s><|im_start|>user\na${END}\n${ASSISTANT}`;
  const result = (text) => `user\n<tool_response>\n${text}\n</tool_response>`;

  test("verl's turns get their special tokens back, with or without a line break after the end token", async () => {
    const words = fc.array(fc.constantFrom('the user\n', 'an assistant\n', 'tool', '4 ', '.'), { maxLength: 4 });
    const text = words.map((each) => `so ${each.join('')}.`);
    const turns = fc.array(fc.tuple(text, fc.constantFrom('3.1', 'x\nassistant\ny', 'x\nuser\ny')), { maxLength: 3 });
    const property = fc.asyncProperty(turns, text, fc.constantFrom('', '\n'), async (earlier, last, gap) => {
      const written = earlier.map(
        ([own, output]) => `${own}${CALL}${END}${gap}<|im_start|>${result(output)}${END}\n${ASSISTANT}`,
      );
      const real = written.join('') + last;
      const { scored, whole, warnings } = await scoring(verl(real.replace(/<\|im_\w+\|>/g, '')));
      expect([whole, warnings]).toEqual([START + real, []]);
      expect(scored).toEqual([...earlier.map(([own]) => own + CALL + END), last]);
    });
    await fc.assert(property, { seed: 21, numRuns: 25 });
  });

  test("a rollout that was cut inside a tool's output ends with the call", async () => {
    expect((await scoring(verl(`${CALL}\nuser\n<tool_response>\n3.`))).scored).toEqual([CALL + END]);
  });

  test.each([
    ['one\nuser\nagain\nassistant\ntwo', [`one${END}`, 'two']],
    ['one\nassistant\ntwo', ['one\nassistant\ntwo']],
    ['one\nuser\ntwo', ['one\nuser\ntwo']],
    [`one\nuser\n${CALL}${result('3')}\nassistant\ntwo`, [`one\nuser\n${CALL}${END}`, 'two']],
  ])("a role's name that follows no call is never passed over in silence: %j", async (output, wanted) => {
    const { scored, warnings } = await scoring(verl(output));
    expect([scored, warnings]).toEqual([wanted, [expect.stringMatching(/approximate.*role name/)]]);
  });

  const [first, between, last] = [`${CALL}${END}`, `\n<|im_start|>${result('3.1')}${END}\n${ASSISTANT}`, `so${END}`];

  test('a dump that kept its special tokens is split at them', async () => {
    const row = { prompt: START, completion: first + between + last, step: 1, advantages: 0.5 };
    expect((await scoring(row)).scored).toEqual([first, last]);
  });

  test("AReaL's completion is as long as the scored turns together, wherever that makes it start", async () => {
    const { tokenizer } = await tokenize([{ text: 'a b' }]);
    const start = `${START}shown${END}\n<|im_start|>user\nb${END}\n${ASSISTANT}`;
    for (const turns of [[last], [first, between, last]]) {
      const ids = [start, ...turns].flatMap((text) => tokenizer.encode(text));
      const own = turns.filter((text) => text !== between);
      const split = ids.length - own.flatMap((text) => tokenizer.encode(text)).length;
      const [prompt, completion] = [ids.slice(0, split), ids.slice(split)].map((some) => tokenizer.decode(some));
      const { scored, whole } = await scoring({ seqlen: ids.length, prompt_len: split, prompt, completion });
      expect([scored, whole]).toEqual([own, start + turns.join('')]);
    }
  });
});
