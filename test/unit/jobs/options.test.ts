import { Command } from 'commander';
import fc from 'fast-check';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { addJobOptions, optionsFromFlags } from '../../../src/cli/flags/jobOptions';
import { argumentsOf } from '../../../src/jobs/commandLine';
import { JOB_OPTIONS, optionsFromSettings, optionsOf, readOptions, valueIn } from '../../../src/jobs/options';
import { DEFAULT_SLURM_SETTINGS } from '../../../src/jobs/slurm/settings';
import { readJson, ROOT } from '../../support/helpers';

const KINDS = ['kl', 'reward', 'diffusion', 'jensen-shannon', 'attribution'];
const SETTINGS = Object.fromEntries(
  [readJson(join(ROOT, 'package.json')).contributes.configuration]
    .flat()
    .flatMap(({ properties }) => Object.entries(properties))
    .map(([key, schema]) => [key.replace('runlens.', ''), schema]),
);
const NOT_OF_A_JOB = /^(cuda|columns|alerts|slurm)\.|^(extraFolders|stalledAfterMinutes|logPatterns)$/;

test("the table and package.json list the same settings, and Slurm's have the same defaults", () => {
  const inTable = new Set(JOB_OPTIONS.flatMap(({ setting }) => setting ?? []));
  expect(new Set(Object.keys(SETTINGS).filter((key) => !NOT_OF_A_JOB.test(key)))).toEqual(inTable);
  const slurm = Object.entries(SETTINGS).filter(([key]) => key.startsWith('slurm.') && key !== 'slurm.offer');
  expect(Object.fromEntries(slurm.map(([key, schema]) => [key.slice(6), schema.default]))).toEqual(
    DEFAULT_SLURM_SETTINGS,
  );
});

test.each(KINDS)('for %s, the default settings ask for the same job as no flags', (kind) => {
  const withoutEmpty = (value) =>
    JSON.parse(JSON.stringify(value, (_, each) => (/^({}|\[])$/.test(JSON.stringify(each)) ? undefined : each)));
  const flags = addJobOptions(new Command(), kind).parse([], { from: 'user' }).opts();
  expect(withoutEmpty(optionsFromSettings(kind, (key) => SETTINGS[key].default))).toEqual(
    optionsFromFlags(kind, flags),
  );
});

test("each setting's schema allows the numbers and choices that its option does", () => {
  for (const [key, schema] of Object.entries(SETTINGS)) {
    const type = JOB_OPTIONS.find(({ setting }) => setting === key)?.type;
    if (!type) continue;
    expect(type.choices, key).toEqual(schema.enum);
    const types = [schema.type].flat();
    const allows = (value) =>
      (types.includes('number') || (types.includes('integer') && Number.isInteger(value))) &&
      !(value < schema.minimum || value <= schema.exclusiveMinimum || value > schema.maximum);
    const numbers = type.isTextInSettings ? [] : [-1, 0, 0.5, 1, 1.5, 2, 100];
    expect(numbers.filter(type.isValid), key).toEqual(numbers.filter(allows));
  }
});

test.each([
  ['temperature', 0, 'Setting runlens.temperature: 0 is not valid. Set it to a number above zero.'],
  ['sampling.stop', 'x', 'Set it to a list of strings'],
  ['memoryBudget', 4, 'Set it to a size such as "4GB"'],
  ['memoryBudget', 'lots', 'Setting runlens.memoryBudget: "lots" is not a size'],
  ['device', 'tpu', 'Set it to one of auto, cpu'],
])('the setting %s refuses %j', (key, value, message) => {
  expect(() => optionsFromSettings('kl', (each) => (each === key ? value : undefined))).toThrow(message);
});

const text = fc.oneof(fc.string({ minLength: 1 }), fc.constantFrom('-x', '--', '\n', ' '));
const CANDIDATES = fc.oneof(
  fc.integer({ min: 0, max: 2 ** 33 }),
  fc.double({ min: 1e-9, max: 1, noNaN: true }),
  fc.constant(true),
  fc.constant('http://localhost:8000/v1'),
  text,
  fc.array(text, { minLength: 1 }),
  fc.dictionary(fc.constantFrom('a', 'b c'), fc.boolean(), { minKeys: 1, noNullPrototype: true }),
);
const SPECIAL = {
  '--gpus': fc.constantFrom('all', ['0'], ['2', '1:0']),
  '--memory': fc.oneof(fc.integer({ min: 1 }), fc.constantFrom(2 ** 30, 3 * 2 ** 20)),
  '--tokenizer': fc.constant(ROOT),
  '--reward-tokens': fc.constantFrom(['-', '+'], ['a', 'b', 'c']),
};

test.each(KINDS)('every option of a %s job survives "Copy as command"', (kind) => {
  const valueFor = ({ flag, type }) =>
    SPECIAL[flag.split(' ')[0]] ?? (type.choices ? fc.constantFrom(...type.choices) : CANDIDATES.filter(type.isValid));
  const options = optionsOf(kind);
  const subject = {
    checkpoints: [],
    checkpoint: '',
    reference: null,
    files: [],
    of: {},
    sets: [{ role: 'off-task', file: null }],
  };
  fc.assert(
    fc.property(fc.tuple(...options.map((option) => fc.option(valueFor(option), { nil: undefined }))), (values) => {
      const wanted = readOptions(kind, (option) => values[options.indexOf(option)]);
      const args = argumentsOf({ ...wanted, ...subject, ...(kind === 'kl' && { reference: {} }) });
      const command = addJobOptions(
        new Command().exitOverride().allowExcessArguments().option('--jensen-shannon'),
        kind,
      );
      const got = optionsFromFlags(kind, command.parse(args, { from: 'user' }).opts());
      expect(got).toEqual(wanted);
      expect(options.map((option) => valueIn(got, option))).toEqual(
        options.map((option, at) => values[at] ?? option.default),
      );
    }),
  );
});
