/** Splits a template into tokens, with `trim_blocks` and `lstrip_blocks` on, as transformers has them. */
import { SPACES, stripped } from './strings';
import { unsupported } from './values';

export interface Token {
  /** A word is a name, an operator or a tag's bracket. */
  kind: 'text' | 'word' | 'string' | 'number' | 'end';
  text: string;
}

const SPACE = `[${SPACES}]`;
const BLOCK_END = (mark: string): string => `(?:\\+${mark}\\}|-${mark}\\}${SPACE}*|${mark}\\}\n?)`;
const OPENING = /\{([{%#])([-+]?)/g;
const RAW = new RegExp(`\\s*raw\\s*(?:-%\\}${SPACE}*|%\\})`, 'y');
const RAW_END = new RegExp(`\\{%([-+]?)\\s*endraw\\s*${BLOCK_END('%')}`, 'g');
const COMMENT_END = new RegExp(BLOCK_END('#'), 'g');
const TAG_ENDS = { '{': new RegExp(`-\\}\\}${SPACE}*|\\}\\}`, 'y'), '%': new RegExp(BLOCK_END('%'), 'y') };
const IN_TAG = new RegExp(
  [
    `${SPACE}+`,
    String.raw`((?<!\.)\d[\d_]*(?:\.\d[\d_]*)?(?:[eE][+-]?\d+)?|\d+)`,
    String.raw`("[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*')`,
    String.raw`([\p{ID_Start}_]\p{ID_Continue}*|\*\*|//|[=!<>]=|[-+*/%~<>=.:|,()[\]{}])`,
  ].join('|'),
  'suy',
);
const ESCAPE = /\\(?:([0-7]{1,3})|(x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8})|(.))/gs;
const ESCAPED: Record<string, string> = {
  ...{ n: '\n', r: '\r', t: '\t', a: '\x07', b: '\b', f: '\f', v: '\v' },
  ...{ '\n': '', '\\': '\\', "'": "'", '"': '"' },
};

function unquoted(literal: string): string {
  return literal.slice(1, -1).replace(ESCAPE, (whole, octal?: string, hex?: string, other: string = '') => {
    if (/[NxuU\u0080-\uffff]/.test(other)) throw unsupported(`the escape ${whole}`);
    if (other) return ESCAPED[other] ?? whole;
    return String.fromCodePoint(hex ? parseInt(hex.slice(1), 16) : parseInt(octal ?? '', 8));
  });
}

function lex(source: string): Token[] {
  const tokens: Token[] = [];
  let at = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = at;
    const match = pattern.exec(source);
    if (match) at = pattern.lastIndex;
    return match;
  };
  const broken = (): never => {
    throw new Error(`the template is not valid Jinja at line ${source.slice(0, at).split('\n').length}`);
  };
  const addText = (from: number, to: number, sign: string, isBlock: boolean): void => {
    const text = source.slice(from, to);
    const line = text.lastIndexOf('\n') + 1;
    const startsLine = line > 0 || from === 0 || source[from - 1] === '\n';
    const isIndent = isBlock && sign === '' && startsLine && stripped(text.slice(line), 'left') === '';
    tokens.push({ kind: 'text', text: sign === '-' ? stripped(text, 'right') : isIndent ? text.slice(0, line) : text });
  };
  const addTag = (kind: '{' | '%'): void => {
    tokens.push({ kind: 'word', text: `{${kind}` });
    for (let depth = 0; depth > 0 || !take(TAG_ENDS[kind]);) {
      const [, number, string, word] = take(IN_TAG) ?? broken();
      if (number) tokens.push({ kind: 'number', text: number.replaceAll('_', '') });
      if (string) tokens.push({ kind: 'string', text: unquoted(string) });
      if (word) tokens.push({ kind: 'word', text: word });
      if (word) depth += Number('([{'.includes(word)) - Number(')]}'.includes(word));
    }
    tokens.push({ kind: 'word', text: kind === '{' ? '}}' : '%}' });
  };

  for (let from = at, opening; (opening = take(OPENING)); from = at) {
    const [, kind, sign] = opening;
    addText(from, opening.index, sign, kind !== '{');
    if (kind === '#') {
      if (!take(COMMENT_END)) broken();
    } else if (kind === '%' && take(RAW)) {
      const [start, end] = [at, take(RAW_END) ?? broken()];
      addText(start, end.index, end[1], true);
    } else addTag(kind as '{' | '%');
  }
  return [...tokens, { kind: 'text', text: source.slice(at) }];
}

/** A cursor over a template's tokens. */
export class Tokens {
  private readonly tokens: Token[];
  private at = 0;
  /** Every name read so far. A macro takes further arguments only if it mentions `varargs` or `kwargs`. */
  readonly names: string[] = [];

  constructor(source: string) {
    this.tokens = lex(source.replace(/\r\n?/g, '\n').replace(/\n$/, ''));
  }

  peek(ahead = 0): Token {
    return this.tokens.at(this.at + ahead) ?? { kind: 'end', text: '' };
  }

  next(): Token {
    const token = this.peek();
    this.at++;
    return token;
  }

  /** The word that comes next, or nothing if another kind of token does. */
  word(ahead = 0): string {
    return this.peek(ahead).kind === 'word' ? this.peek(ahead).text : '';
  }

  take(...words: string[]): boolean {
    const found = words.every((word, ahead) => this.word(ahead) === word);
    if (found) this.at += words.length;
    return found;
  }

  expect(...words: string[]): void {
    if (!this.take(...words)) throw this.unexpected(`"${words.join(' ')}"`);
  }

  get isAtName(): boolean {
    return /^[\p{ID_Start}_]/u.test(this.word());
  }

  name(): string {
    if (!this.isAtName) throw this.unexpected('a name or a value');
    this.names.push(this.word());
    return this.next().text;
  }

  /** Items with commas between them, up to and including the closing bracket. */
  list<T>(closer: string, item: () => T): T[] {
    const items: T[] = [];
    while (!this.take(closer)) {
      items.push(item());
      if (this.word() !== closer) this.expect(',');
    }
    return items;
  }

  private unexpected(wanted: string): Error {
    const found =
      this.peek().kind === 'end' ? 'the end of the template' : JSON.stringify(this.peek().text.slice(0, 30));
    return new Error(`the template is not valid Jinja: expected ${wanted} but found ${found}`);
  }
}
