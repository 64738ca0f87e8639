import { InputError, messageOf } from '../../base/errors';
import type { Search } from './view';

const LEADING_FLAGS = /^\(\?([ims]+)\)/;
/** JavaScript accepts these and means something else by them, so a search would report a wrong rate. */
const MISREAD: [RegExp, string][] = [
  [/\\(boxed|frac|text|begin)/, 'its backslash starts an escape. Write two backslashes to find a LaTeX command'],
  [/\\[AZz]/, 'JavaScript has no \\A or \\Z. Write (?<![^]) for the start of the response, and (?![^]) for its end'],
  [/\[:[a-z]+:\]/, 'JavaScript has no classes such as [:digit:]. Write \\d, \\s or \\w'],
  [/(?<!\\)\{,\d+\}/, 'JavaScript needs both bounds of a repeat. Write {0,5} for {,5}'],
];

/** As in grep, ^ and $ match at each line. */
export function expressionOf({ text, isRegex, matchesCase }: Search): RegExp {
  const ofCase = matchesCase ? '' : 'i';
  if (!isRegex) return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), ofCase);
  const unescaped = text.replaceAll('\\\\', '  ');
  const misread = MISREAD.find(([pattern]) => pattern.test(unescaped));
  if (misread) throw new InputError(`The pattern ${text} would be misread: ${misread[1]}.`);
  // With this flag, a brace must be escaped, so it is set only where it is needed.
  const unicode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(unescaped) ? 'u' : '';
  const flags = new Set(`m${ofCase}${unicode}${LEADING_FLAGS.exec(text)?.[1] ?? ''}`);
  try {
    return new RegExp(text.replace(LEADING_FLAGS, ''), [...flags].join(''));
  } catch (error) {
    const cause = messageOf(error).split(': ').at(-1);
    throw new InputError(
      `The pattern ${text} is not a valid regular expression (${cause}). Fix it, or search for it as plain text.`,
    );
  }
}
