import { expect, test } from 'vitest';
import { JinjaTemplate } from '../../src/samples/jinja';

// The expected texts are what Python's Jinja renders.
test.each([
  ["[{{ text.lstrip('\\n') }}]", '[ a \n]'],
  ["[{{ text.rstrip('\\n') }}]", '[\n\n a ]'],
  ["[{{ text.strip('\\n').strip('a') }}]", '[ a ]'],
  ["[{{ {'key': text.strip('\\n')}['key'] }}]", '[ a ]'],
  ['[{{ text.strip() }}]', '[a]'],
  ['[{{ marked.strip() }}]', '[\ufeffa]'],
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
])('%s', (source, wanted) => {
  expect(new JinjaTemplate(source).render({ text: '\n\n a \n', marked: '\ufeffa\x85' })).toBe(wanted);
});
