import { inputError, messageOf } from '../base/errors';

const MOST_DEPTH = 200;
const NON_FINITE_VALUE = /([:,[] ?)(NaN|-?Infinity)(?=\s*[,}\]])/g;
/** An unterminated string matches too. Otherwise each quote within it would start a search to the end. */
const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"?|(-?Infinity|NaN)/gs;

/** Parses JSON as Python writes it. Its bare NaN and Infinity come back as strings. */
export function parsePythonJson(text: string): unknown {
  if (!text.includes('NaN') && !text.includes('Infinity')) return JSON.parse(text);
  try {
    // This is the fast way. Quotes that land inside a string always break the parse, so no string is changed unnoticed.
    return JSON.parse(text.replace(NON_FINITE_VALUE, '$1"$2"'));
  } catch {
    return JSON.parse(text.replace(STRING_OR_NON_FINITE, (match, bare?: string) => (bare ? `"${bare}"` : match)));
  }
}

/** The parser's message without the text that it quotes, since a link in a downloaded model may lead to a secret. */
export function jsonProblem(error: unknown): string {
  return messageOf(error).replace(/(, )?(\.\.\.)?".*"(\.\.\.)? is not valid JSON$/s, '') || 'Unexpected text';
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return (
    depth === 0 || (Array.isArray(value) ? value : Object.values(value)).some((item) => isDeeperThan(item, depth - 1))
  );
}

/** JSON.parse takes any depth, but whatever then walks the value would overflow the stack. */
export function requireShallow(value: unknown, where: string): void {
  if (isDeeperThan(value, MOST_DEPTH))
    throw inputError(
      where,
      `the content is nested over the limit of ${MOST_DEPTH} levels`,
      'Check the program that wrote it',
    );
}
