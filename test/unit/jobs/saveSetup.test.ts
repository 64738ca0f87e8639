import fc from 'fast-check';
import { lstatSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { keyOf, setupOptionsOf } from '../../../src/jobs/options';
import { projectSetupsFor, setupRequestOf, setupsIn } from '../../../src/jobs/projectSetups';
import { keysToWrite, prepareToSave, textWithSetup } from '../../../src/jobs/setup/save';
import { JSON_OBJECT, TEXT, TEXTS } from '../../../src/jobs/valueTypes';
import { COLUMN_KINDS } from '../../../src/results/kl/result';
import { scratchFolder, write } from '../../support/helpers';

const FILE = '/project/runlens.yaml';
const NO_CHOICES = { sets: [], reading: {}, asTrained: false, options: {} };

test('a setup that is written and read again gives the same request', async () => {
  const project = scratchFolder();
  const [file, checkpoint] = [join(project, 'inner/runlens.yaml'), join(project, 'run/checkpoint-1')];
  const references = ['inner/base', 'inner/~', 'inner/models/2024', 'base #1'].map((path) => join(project, path));
  for (const folder of [checkpoint, ...references]) mkdirSync(folder, { recursive: true });

  const awkward = fc.constantFrom(
    ...['~', 'null', 'no', 'On', 'true', '007', '1e-1', '1.10', '0x10', '1_000', '12:30', '2024-01-01', '.inf', '<<'],
    ...['####', '*a', '&a', '!a', '- a', 'a: b', 'a #b', 'a,b', '[', '---', '\n', ' a\n\n', 'a\r\nb', '__proto__'],
  );
  const text = fc.oneof(awkward, fc.string({ minLength: 1 }), fc.string({ unit: 'binary', minLength: 1 }));
  // As a key, << is YAML's own merge.
  const key = text.filter((each) => each !== '<<');
  const some = (model) => fc.record(model, { requiredKeys: [], noNullPrototype: true });
  const columns = some(Object.fromEntries(COLUMN_KINDS.map((kind) => [kind, text])));
  const reading = fc.record({ columns, splitBy: fc.option(text, { nil: undefined }) }, { noNullPrototype: true });
  const paths = ['inner/a.jsonl', 'inner/built-in', 'inner/~/a', 'inner/1.10', 'b c/d#e.csv', 'inner/base#a'];
  const setFile = fc.option(fc.constantFrom(...paths.map((path) => write(join(project, path), ''))));
  const setsOf = (role) =>
    fc.array(
      fc
        .tuple(setFile, reading, fc.option(fc.array(text, { maxLength: 3 })))
        .map(([path, own, parts]) => ({ role, file: path, ...own, ...(own.splitBy && parts && { parts }) })),
      { maxLength: 2 },
    );
  const variable = fc.oneof(text, fc.boolean(), fc.jsonValue({ maxDepth: 2 }));
  const valueOf = ({ type }) => {
    if (type.choices) return fc.constantFrom(...type.choices);
    if (type === TEXT) return fc.oneof(text, fc.constant(''));
    if (type === TEXTS) return fc.array(text, { maxLength: 3 });
    if (type === JSON_OBJECT) return fc.dictionary(key, variable).map((each) => JSON.parse(JSON.stringify(each)));
    return fc.oneof(fc.maxSafeNat(), fc.double({ min: 0, max: 1 }), fc.boolean(), text).filter(type.isValid);
  };
  const choices = fc.record({
    reference: fc.constantFrom(...references.map((path) => ({ text: path, folder: project }))),
    sets: fc.tuple(setsOf('on-task'), setsOf('off-task')).map((both) => both.flat()),
    reading,
    asTrained: fc.boolean(),
    options: some(Object.fromEntries(setupOptionsOf('kl').map((option) => [keyOf(option), valueOf(option)]))),
  });
  const name = key.filter((each) => each === each.trim() && !/\p{Cc}/u.test(each));
  const earlier = fc.constantFrom(
    '',
    '# Ours.\n',
    'setups: {a: {seed: 1}}',
    'setups:\r\n  a:\r\n    seed: 1 # one\r\n',
  );
  const requestOf = (each) => setupRequestOf(each, [checkpoint], { note() {}, warn() {} });

  await fc.assert(
    fc.asyncProperty(earlier, name, choices, choices, async (start, typed, ...both) => {
      let content = start;
      // The second replaces the first.
      for (const each of both) {
        each.asTrained &&= each.sets.some(({ role }) => role === 'on-task');
        const request = await requestOf(each);
        content = textWithSetup(content, file, typed, keysToWrite(file, each, request.reference));
        const read = setupsIn(content, file).find((setup) => setup.name === typed);
        expect(await requestOf(read)).toEqual(request);
        expect(read.asTrained).toBe(each.asTrained);
      }
    }),
    { seed: 18, numRuns: 100 },
  );
});

const OURS = `# Setups of the team.
shared: &shared
  temperature: 1e-1 # as in the paper

setups:
  # The headline.
  2024:
    <<: *shared
    prompt-column: 007
    stop: [</answer>, '####']

  quick:
    # Enough for a look.
    max-rows: 8 # rows
    top-p: 9e-1
    seed: 3

# The end.
`;

test("a new setup leaves the user's comments, anchors and spellings as they are", () => {
  expect(textWithSetup(OURS, FILE, 'new', { 'on-task': ['a.csv', 'b.csv'], system: 'no' })).toBe(
    OURS.replace('\n# The end.', '  new:\n    on-task:\n      - a.csv\n      - b.csv\n    system: "no"\n\n# The end.'),
  );
});

test('a setup that is replaced keeps its comments, and loses the keys that it no longer has', () => {
  const crlf = (text) => text.replaceAll('\n', '\r\n');
  expect(textWithSetup(crlf(OURS), FILE, 'quick', { 'max-rows': 16, 'top-p': 0.9, text: 'checkpoint' })).toBe(
    crlf(OURS.replace('8 # rows', '16 # rows').replace('seed: 3', 'text: checkpoint')),
  );
  expect(setupsIn(textWithSetup(OURS, FILE, '2024', { seed: 1 }), FILE)[0].options).toEqual({ seed: 1 });
});

test.each(['# None yet.\n', '---\n# None yet.\n', 'setups: # None yet.\n', 'setups: {} # None yet.\n'])(
  'the comment of %j stays',
  (text) => expect(textWithSetup(text, FILE, 'a', { seed: 1 })).toMatch(/(?=.*# None yet\.).*\n {2}a:\n {4}seed: 1\n/s),
);

test.each(['a: &a {seed: 1}\n  b: {<<: *a}', 'a: {seed: &one 1}\n  b: {seed: *one}'])(
  'a setup that another one borrows from is not replaced: %j',
  (setups) =>
    expect(() => textWithSetup(`setups:\n  ${setups}`, FILE, 'a', { seed: 2 })).toThrow(
      'setup "a": saving this setup would change other parts of the file that refer to it. Save it under another',
    ),
);

test('a reference in the hub cache is written as its id, with its commit if main is another one', () => {
  const hub = scratchFolder();
  vi.stubEnv('HF_HUB_CACHE', hub);
  const snapshots = ['a', 'b'].map((digit) => join(hub, 'models--org--base/snapshots', digit.repeat(40)));
  for (const folder of snapshots)
    for (const name of ['config.json', 'model.safetensors']) write(join(folder, name), '');
  write(join(hub, 'models--org--base/refs/main'), 'a'.repeat(40));
  const written = snapshots.map((path) => keysToWrite(FILE, NO_CHOICES, { name: 'org/base', path }).ref);
  vi.unstubAllEnvs();
  expect(written).toEqual(['org/base', `org/base@${'b'.repeat(40)}`]);
});

test('saving keeps a link, and what the user added while the job ran', () => {
  const project = scratchFolder();
  const [file, target] = [join(project, 'runlens.yaml'), write(join(project, 'configs/kl.yaml'), '')];
  symlinkSync(target, file);
  const save = prepareToSave(file, 'new', { seed: 1 });
  expect(readFileSync(file, 'utf8')).toBe('');
  write(target, 'setups:\n  meanwhile: {}\n');
  expect([save(), save()]).toEqual(['added', 'replaced']);
  expect(lstatSync(file).isSymbolicLink()).toBe(true);
  expect(projectSetupsFor(project).setups.map(({ name }) => name)).toEqual(['meanwhile', 'new']);
});
