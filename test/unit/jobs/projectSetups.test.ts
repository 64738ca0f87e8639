import { mkdirSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { keyOf, optionsOf, setupOptionsOf } from '../../../src/jobs/options';
import { projectSetupsFor, setupRequestOf, setupsIn } from '../../../src/jobs/projectSetups';
import { SET_KEYS, SETUP_KEYS } from '../../../src/jobs/setup/keys';
import { copySample, readJson, ROOT, scratchFolder, write } from '../../support/helpers';

const FILE = '/project/runlens.yaml';
const setupOf = (keys) => setupsIn(`setups:\n  a:\n${keys.replace(/^/gm, '    ')}\n`, FILE)[0];

const CLEAN = `setups:
  '2024':
    ref: ./base
    on-task:
      - data/sums.jsonl
      - { file: data/mixed.csv, prompt-column: q, split-by: level, parts: ['1', '1.10'] }
    off-task: built-in
    response-column: '007'
    temperature: 0.1
    system: "Be brief.\\nBe right.\\n"
    stop: ['</answer>']
    template-variables: { enable_thinking: false, depth: 2 }
    as-trained: true
`;

test('a setup gives its sets, with paths from the file, and only the options that it names', () => {
  const columns = { response: '007' };
  expect(setupsIn(CLEAN, FILE)).toEqual([
    {
      name: '2024',
      reference: { text: './base', folder: '/project', where: `${FILE}, setup "2024", key "ref"` },
      sets: [
        { role: 'on-task', file: '/project/data/sums.jsonl', columns },
        {
          role: 'on-task',
          file: '/project/data/mixed.csv',
          columns: { ...columns, prompt: 'q' },
          splitBy: 'level',
          parts: ['1', '1.10'],
        },
        { role: 'off-task', file: null, columns },
      ],
      reading: { columns },
      asTrained: true,
      options: {
        temperature: 0.1,
        system: 'Be brief.\nBe right.\n',
        stop: ['</answer>'],
        'template-variables': { enable_thinking: false, depth: 2 },
      },
      isNamed: true,
    },
  ]);
});

describe('a file as people save it reads like a clean one', () => {
  const TYPED = `%YAML 1.2
---
shared: &shared
  temperature: 1e-1
  seed: 4
  template-variables: {enable_thinking: False, depth: 2}
setups:
  2024: # the year
    <<: *shared
    seed: ~
    ref: ./base
    on-task:
    - data/sums.jsonl
    - file: data/mixed.csv
      prompt-column: q
      split-by: level
      parts: [1, 1.10]
    off-task: [built-in]
    response-column: 007
    system: |
      Be brief.
      Be right.
    stop: </answer>
    as-trained: yes
`;
  const read = (folder, content) => {
    write(join(folder, 'runlens.yaml'), content);
    return projectSetupsFor(folder).setups;
  };
  test.each([
    ['anchors and bare scalars', TYPED],
    ['a byte order mark and CRLF', `\uFEFF${TYPED.replaceAll('\n', '\r\n')}`],
    ['CR', TYPED.replaceAll('\n', '\r')],
    ['UTF-16', Buffer.from(`\uFEFF${TYPED}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\uFEFF${TYPED}`, 'utf16le').swap16()],
    ['variables as JSON text', CLEAN.replace(/\{ enable.*/, `'{"enable_thinking": false, "depth": 2}'`)],
  ])('%s', (_, content) => {
    const folder = scratchFolder();
    expect(read(folder, content)).toEqual(read(folder, CLEAN));
  });

  test('names keep their spelling and their order', () => {
    const names = ['b', '2024', '1.10', '1.1', '007', 'true', '~', 'null', '__proto__', '1e3'];
    const text = `setups:\n${names.map((name) => `  ${name}: {template-variables: {a: 1}}`).join('\n')}`;
    expect(setupsIn(text, FILE).map(({ name }) => name)).toEqual(names);
  });

  test('~ starts a path at the home folder, and alone drops a column that the setup gives', () => {
    const { sets } = setupOf('prompt-column: q\non-task: {file: ~/a.jsonl, prompt-column: ~}');
    expect(sets).toEqual([{ role: 'on-task', file: join(homedir(), 'a.jsonl'), columns: {} }]);
  });

  test.each(['', '# none yet\n', 'setups:\n', '---\n'])('%j holds no setups', (text) => {
    expect(setupsIn(text, FILE)).toEqual([]);
  });
});

test.each([
  ['temprature: 0.7', 'setup "a": unknown key "temprature". Use one of ref, on-task'],
  ['max_new_tokens: 5', 'setup "a": unknown key "max_new_tokens". Write "max-new-tokens".'],
  [
    'device: cuda',
    'setup "a": "device" cannot be part of a setup. Remove it, and set this option when you start the job (--device).',
  ],
  ['temperature: 0,7', 'setup "a", key "temperature": "0,7" is not valid. Use a number above zero.'],
  ['temperature: .inf', 'key "temperature": ".inf" is not valid'],
  ['seed: [1]', 'key "seed": this list is not valid. Use a whole number'],
  ['text: policy', 'key "text": "policy" is not valid. Use one of auto,'],
  ['as-trained: maybe', 'key "as-trained": "maybe" is not valid. Use true or false.'],
  [
    'stop: ####',
    'key "stop": this key has no value. Remove the key or give it a value; put quotes around a value that starts with #.',
  ],
  ['system: {role: system}', 'key "system": a mapping is not valid. Use a string.'],
  ['template-variables: {enable_thinking: no}', 'key "template-variables": no is ambiguous in YAML'],
  ['template-variables: &loop {a: *loop}', 'key "template-variables": the content is nested over the limit'],
  ['template-variables: [a]', 'key "template-variables": this list is not valid'],
  ['on-task: {file: a, part: b}', 'setup "a", key "on-task": unknown key "part". Use one of file, parts'],
  ['on-task: {prompt-column: q}', 'key "on-task": a set has no file'],
  [
    'on-task: {file: a.csv, parts: [x]}',
    'key "on-task": this set selects values from a.csv, but has no column to split by',
  ],
  ['seed: 1\nseed: 2', 'setup "a": "seed" appears twice, the second time at line 4'],
  ['system: !!python/object/apply:os.getcwd []', 'key "system": the YAML tag'],
  ['ref: !env BASE', 'key "ref": the YAML tag !env is not supported'],
  ['seed: *absent', 'this file is not valid YAML (Unresolved alias'],
  ['seed:\u00a01\ntop-p: 1', 'Replace the non-breaking spaces'],
  ['system: Note: be brief', 'at line 3). Correct the file'],
])('a setup with %j is refused', (keys, message) => {
  expect(() => setupOf(keys)).toThrow(expect.objectContaining({ name: 'InputError' }));
  expect(() => setupOf(keys)).toThrow(message);
  expect(() => setupOf(keys)).toThrow(FILE);
});

test.each([
  ['setups:\n  2024: {}\n  "2024": {}', '"2024" appears twice, the second time at line 3. Rename or remove'],
  ['temperature: 0.7\nsetups:\n  a: {}', 'unknown top-level key "temperature"'],
  ['setups:\n  - name: a', '"setups" must be a mapping from names to setups'],
  ['setups:\n  a:\n  seed: 1', 'setup "a": this setup has no keys'],
  ['setups:\n  " a": {}', 'runlens.yaml, setup " a": this is not a valid setup name'],
  ['- a', 'the top level of this file is not a YAML mapping'],
  ['setups:\n\ta: {}', 'this file is not valid YAML'],
  ['setups: {}\n---\nsetups: {}', 'this file is not valid YAML'],
])('the file %j is refused', (text, message) => {
  expect(() => setupsIn(text, FILE)).toThrow(message);
});

test('the nearest file at or above a run is taken, even if it is a broken link', () => {
  const project = scratchFolder();
  const run = join(project, 'runs/a');
  mkdirSync(run, { recursive: true });
  expect(projectSetupsFor(run)).toBeUndefined();
  const file = write(join(project, 'runlens.yaml'), 'setups: {outer: {}}');
  expect(projectSetupsFor(run)).toMatchObject({ file, setups: [{ name: 'outer' }] });
  symlinkSync('absent.yaml', join(project, 'runs/runlens.yaml'));
  expect(() => projectSetupsFor(run)).toThrow('runs/runlens.yaml: there is no such file');
});

test("a setup becomes a request, with the run's own reference and settings where it gives none", async () => {
  const sample = copySample();
  const run = join(sample, 'grpo-beta-0');
  write(join(run, 'config.yaml'), 'temperature: 0.6\ntop_p: 0.9\nmax_completion_length: 7\n');
  write(
    join(sample, 'runlens.yaml'),
    `setups:
  own: {as-trained: true, top-p: 0.5, on-task: sets/on-task-addition.jsonl}
  lost: {ref: ./absent}
  remote: {ref: nobody/nothing}`,
  );
  const [own, lost, remote] = projectSetupsFor(run).setups;
  const requestOf = (setup) => setupRequestOf(setup, [join(run, 'checkpoint-40')], { note() {}, warn() {} });
  expect(await requestOf(own)).toEqual({
    kind: 'kl',
    reference: expect.objectContaining({ path: join(sample, 'base') }),
    sets: [{ role: 'on-task', file: join(sample, 'sets/on-task-addition.jsonl'), columns: {} }],
    temperature: 0.6,
    maxLength: 4096,
    precision: 'float32',
    text: { seed: 0, chat: 'auto', source: 'auto' },
    sampling: { responses: 1, topP: 0.5, maxNewTokens: 7 },
  });
  await expect(requestOf(lost)).rejects.toThrow('setup "lost", key "ref": there is no folder ./absent');
  await expect(requestOf(remote)).rejects.toThrow(
    'key "ref": nobody/nothing: this model is not a folder and is not in the',
  );
});

describe('the JSON schema', () => {
  const { setup, set } = readJson(join(ROOT, 'media/runlens.schema.json')).definitions;

  test('has the keys that the reader has, and no option that decides no number', () => {
    expect(Object.keys(setup.properties)).toEqual(SETUP_KEYS);
    expect(Object.keys(set.properties)).toEqual(SET_KEYS);
    expect([setup.additionalProperties, set.additionalProperties]).toEqual([false, false]);
    const others = optionsOf('kl')
      .map(keyOf)
      .filter((key) => !SETUP_KEYS.includes(key));
    expect(others).toEqual(['memory', 'device', 'gpus', 'scorers', 'rescore', 'sampler-url']);
  });

  test.each(setupOptionsOf('kl').map((option) => [keyOf(option), option]))(
    'describes %s as its option',
    (key, option) => {
      const schema = setup.properties[key];
      expect([schema.description, schema.default]).toEqual([option.help, option.default]);
      expect(schema.enum).toEqual(option.type.choices && [...option.type.choices, null]);
      const typeOf = (value) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);
      const allows = (value) =>
        schema.enum?.includes(value) ??
        ((schema.type.includes(typeOf(value)) || (schema.type.includes('integer') && Number.isInteger(value))) &&
          (typeof value !== 'number' ||
            !(value < schema.minimum || value <= schema.exclusiveMinimum || value > schema.maximum)));
      const isRead = (value) => {
        try {
          return Boolean(setupOf(`${key}: ${JSON.stringify(value)}`));
        } catch {
          return false;
        }
      };
      const values = [-1, 0, 0.5, 1, 1.5, 2, 100, true, null, '{}', ['a'], { a: 1 }, ...(option.type.choices ?? [])];
      expect(values.filter(allows)).toEqual(values.filter(isRead));
    },
  );
});
