import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { JinjaTemplate } from '../../../src/datasets/jinja/template';
import { parseWritten } from '../../../src/datasets/formats/writtenJson';
import { FIXTURES } from '../../support/helpers';

const EXPECTED = JSON.parse(readFileSync(join(FIXTURES, 'chat-templates/expected.json'), 'utf8'));

test.each(EXPECTED.cases)('as in transformers: %j', (source, wanted) => {
  const render = () => new JinjaTemplate(source).render(parseWritten(EXPECTED.variables));
  if (wanted === null) expect(render).toThrow(/^(the template |no$)/);
  else expect(render()).toBe(wanted);
});

test.each([
  ['{{ 2.5 | round }}', /the filter "round", which RunLens does not support/],
  ["{{ '{:>4}'.format(1) }}", /the format \{:>4\}/],
  ['{% include "other" %}', /the tag "include"/],
  ['{{ {}.items }}', /print a function/],
])('%s is refused by name', (source, message) => {
  expect(() => new JinjaTemplate(source).render({})).toThrow(message);
});

test("JavaScript's own properties are out of reach", () => {
  const source =
    "{{ ''.constructor }}{{ [].length }}{{ {}['__proto__'] }}{{ range.name }}{{ constructor }}{{ process }}";
  expect(new JinjaTemplate(source).render({})).toBe('');
});

test('any JSON is printed with its numbers and keys as they were written', () => {
  const { text } = fc.letrec((tie) => ({
    text: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('null', 'true', '-0.0', '1e+22', '2.5e-07', 'NaN', '-Infinity'),
      fc.integer().map((number) => `${number}.0`),
      fc.bigInt().map(String),
      fc.string({ unit: fc.constantFrom(...'"\\:2.0 é') }).map((each) => JSON.stringify(each)),
      fc.array(tie('text')).map((items) => `[${items.join(', ')}]`),
      fc
        .uniqueArray(fc.tuple(fc.constantFrom('a', '10', '2', '', '__proto__'), tie('text')), {
          selector: ([key]) => key,
        })
        .map((pairs) => `{${pairs.map(([key, item]) => `"${key}": ${item}`).join(', ')}}`),
    ),
  }));
  const template = new JinjaTemplate('{{ value | tojson }}');
  const property = fc.property(text, (json) => {
    expect(template.render(parseWritten(`{"value": ${json}}`))).toBe(json);
  });
  fc.assert(property, { seed: 21 });
});

// The expected texts are what Python's Jinja renders.
test.each([
  ["[{{ text.lstrip('\\n') }}]", '[ a \n]'],
  ["[{{ text.rstrip('\\n') }}]", '[\n\n a ]'],
  ["[{{ text.strip('\\n').strip('a') }}]", '[ a ]'],
  ["[{{ {'key': text.strip('\\n')}['key'] }}]", '[ a ]'],
  ['[{{ text.strip() }}]', '[a]'],
  ['[{{ marked.strip() }}]', '[\ufeffa]'],
  ['[{{ marked | trim }}]', '[\ufeffa]'],
  ['{% for n in [1, 2] %}{% if n == 1 %}{% set seen = n %}{% endif %}[{{ seen }}]{% endfor %}', '[1][]'],
  ['{% set sum = 5 %}{% for n in [1, 2] %}{% set sum = sum + n %}{{ sum }}{% endfor %}{{ sum }}', '675'],
  [
    '{% set x = 1 %}{% for a in [1, 2] %}{% for b in [1, 2] %}{% set x = x * 2 %}{{ x }}{% endfor %}{% set x = x + 2 %}{{ x }}{% endfor %}',
    '223223',
  ],
  [
    '{% set ns = namespace(sum=0) %}{% for n in [1, 2] %}{% set n = n * 2 %}{% set ns.sum = ns.sum + n %}{% endfor %}{{ ns.sum }}',
    '6',
  ],
  ['{{ true }} {{ 1 > 2 }} {{ none }} [{{ absent }}]', 'True False None []'],
  [
    "{{ true | string }} {{ 'a' ~ false ~ none ~ 2.0 ~ absent }} {{ [true, none, 1] | join(',') }}",
    'True aFalseNone2.0 True,None,1',
  ],
  ["{{ [1, 0.00001, 'a', none, {'b': false}] }} {{ (1, 2) }}", "[1, 1e-05, 'a', None, {'b': False}] (1, 2)"],
  [
    "{{ [text, marked, \"it's\", 'a\"b\\'c\\\\', 'é'] | string }}",
    "['\\n\\n a \\n', '\\ufeffa\\x85', \"it's\", 'a\"b\\'c\\\\', 'é']",
  ],
  ["{{ {'a': true, 'b': none} | tojson }}", '{"a": true, "b": null}'],
  [
    '{% macro f(a) %}{{ a }}{{ caller() }}{% endmacro %}{% call f(true) %}{{ false }}{% endcall %}{% set x %}{{ true }}{% endset %}{{ x | lower }}',
    'TrueFalsetrue',
  ],
  [
    '{% for n in range(5, 0, -2) %}{{ n }}{% else %}no{% endfor %}{% for n in range(3, 1) %}{% else %}{{ true }}{% endfor %}',
    '531True',
  ],
])('%s', (source, wanted) => {
  expect(new JinjaTemplate(source).render({ text: '\n\n a \n', marked: '\ufeffa\x85' })).toBe(wanted);
});

const doubled = (start, step) =>
  `{% set ns = namespace(x=${start}) %}{% for n in range(60) %}{% set ns.x = ${step} %}{% endfor %}`;

test.each([
  ['a long range', '{{ range(10000000000) | length }}', /100,000 numbers/],
  [
    'endless output',
    `{% for a in range(99999) %}{% for b in range(99999) %}${'x'.repeat(999)}{% endfor %}{% endfor %}`,
    /8 million/,
  ],
  ['a text that doubles', doubled("'a'", 'ns.x + ns.x'), /8 million/],
  ['a list that doubles', doubled('[1]', 'ns.x + ns.x'), /8 million/],
  ['a list that holds itself twice', `${doubled("['a' * 999]", '[ns.x, ns.x]')}{{ ns.x | tojson }}`, /8 million/],
  ['a text that is repeated', "{{ 'ab' * 9999999999 }}", /8 million/],
  ['a replacement that grows', "{% set a = 'a' * 99999 %}{{ a.replace('a', a) }}", /8 million/],
  ['a slow search', "{{ ('a' * 4000000).rfind('a' * 2000000 ~ 'b') }}", /over the limit/],
  ['a number that grows', doubled('3', 'ns.x * ns.x'), /1,024 bits/],
  ['many long texts', "{{ (['a' * 7000000] * 999) | map('upper') | list | length }}", /256 MiB/],
  ['endless recursion', '{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}', /call stack/],
  ['a huge source', 'a'.repeat(2 ** 20 + 1), /a million characters/],
])('%s is refused', (_, source, message) => {
  expect(() => new JinjaTemplate(source).render({})).toThrow(message);
});

test('a template is stopped after 5 seconds of work, but not for time in which the process stood still', () => {
  const clock = vi.spyOn(process, 'cpuUsage');
  onTestFinished(() => clock.mockRestore());
  const template = new JinjaTemplate('{% for n in range(20000) %}{% endfor %}done');
  clock.mockReturnValue({ user: 1000, system: 0 });
  expect(template.render({})).toBe('done');
  clock.mockReturnValue({ user: 5_000_000, system: 0 });
  expect(() => template.render({})).toThrow(/limit of 5 seconds/);
});

test('a bare NaN as a key does not upset the notes on numbers', () => {
  expect(parseWritten('{NaN: [2.0], "a": 1}')).toMatchObject({ NaN: [2], a: 1 });
});
