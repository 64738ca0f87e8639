/** Reads what Python's repr and pprint print. Nothing is ever evaluated. */
import type { JsonObject } from '../base/json';

const MOST_DEPTH = 20;
const CLOSERS: Record<string, string> = { '{': '}', '[': ']', '(': ')' };
const CONSTANTS = new Map<string, unknown>([
  ['True', true],
  ['False', false],
  ['None', null],
]);
const ESCAPE = /\\(x[\da-f]{2}|u[\da-f]{4}|U[\da-f]{8}|[\\'"nrt])/g;
const CONTROL_CHARACTERS: Record<string, string> = { n: '\n', r: '\r', t: '\t' };
const DICT_KEY = /\s*(?:'([^'\\]*)'|"([^"\\]*)"):\s*/y;
const NOT_JSON =
  /'([^'\\]*(?:\\.[^'\\]*)*)'?|"([^"\\]*(?:\\.[^"\\]*)*)"?|\b(None|True|False)\b|(?<=[}\]])\s+(?=[{[])/gs;
const STRING = /(['"])((?:\\.|(?!\1)[^\\\n])*)\1(?=\s*(?:[,:)\]}'"]|$))/y;
const CALL = /(?:[A-Z][\w.]*|namespace)\((?=\s*\w+=)/y;
const NAME = /([\w.]+)=/y;
const SPACE = /\s*/y;

function unescaped(text: string): string {
  return text.replace(ESCAPE, (_, code: string) =>
    code.length > 1 ? String.fromCodePoint(parseInt(code.slice(1), 16)) : (CONTROL_CHARACTERS[code] ?? code),
  );
}

/** The index of the quote that closes the one at `open`, or the text's length. */
export function endOfString(text: string, open: number): number {
  for (let at = open + 1; at < text.length; at++) {
    if (text[at] === '\\') at++;
    else if (text[at] === text[open]) return at;
  }
  return text.length;
}

/** The index of the comma, closing bracket or line end after a value, or the text's length. */
function endOfValue(text: string, start: number, skipsStrings: boolean): number {
  for (let at = start, depth = 0; at < text.length; at++) {
    const char = text[at];
    if (char === ',' || char === '\n') {
      if (depth === 0) return at;
    } else if (char === ')' || char === ']' || char === '}') {
      if (depth-- === 0) return at;
    } else if (char === '(' || char === '[' || char === '{') depth++;
    else if (skipsStrings && (char === "'" || char === '"')) at = endOfString(text, at);
  }
  return text.length;
}

class LiteralReader {
  constructor(
    private readonly text: string,
    public at: number,
  ) {}

  value(depth: number): unknown {
    if (depth > MOST_DEPTH) throw new Error('nested too deeply');
    this.take(SPACE);
    if (this.take(CALL)) return this.entries(')', () => this.take(NAME)?.[1], depth);
    const opener = this.text[this.at];
    if (!(opener in CLOSERS)) return this.strings() ?? this.bare();
    this.at++;
    if (opener === '{') return this.entries('}', () => this.key(), depth);
    const items: unknown[] = [];
    this.until(CLOSERS[opener], () => items.push(this.value(depth + 1)));
    // pprint puts a long string's pieces in brackets.
    return opener === '(' && items.length === 1 && typeof items[0] === 'string' ? items[0] : items;
  }

  private take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.at;
    const match = pattern.exec(this.text);
    if (match) this.at = pattern.lastIndex;
    return match;
  }

  private until(closer: string, readItem: () => void): void {
    for (this.take(SPACE); this.text[this.at] !== closer; this.take(SPACE)) {
      const start = this.at;
      readItem();
      this.take(/\s*,?/y);
      if (this.at === start) throw new Error('it is truncated');
    }
    this.at++;
  }

  /** Items without a name, as in a set, give a list. */
  private entries(closer: string, readName: () => string | undefined, depth: number): unknown {
    const [named, unnamed] = [Object.create(null) as JsonObject, [] as unknown[]];
    this.until(closer, () => {
      const name = readName();
      const value = this.value(depth + 1);
      if (name === undefined) unnamed.push(value);
      else named[name] = value;
    });
    return unnamed.length > 0 && Object.keys(named).length === 0 ? unnamed : named;
  }

  private key(): string | undefined {
    const start = this.at;
    const key = this.strings() ?? this.take(/\w+/y)?.[0];
    if (this.take(/\s*:/y)) return key;
    this.at = start;
    return undefined;
  }

  private strings(): string | undefined {
    let joined: string | undefined;
    for (let match = this.take(STRING); match; match = this.take(STRING)) {
      joined = (joined ?? '') + unescaped(match[2]);
      this.take(SPACE);
    }
    return joined;
  }

  /** Dataclasses print some strings without quotes, so an apostrophe here opens nothing. */
  private bare(): unknown {
    const start = this.at;
    this.at = endOfValue(this.text, start, false);
    const word = this.text.slice(start, this.at).trim();
    if (CONSTANTS.has(word)) return CONSTANTS.get(word);
    // An enum member is printed as <Kind.NAME: 'value'> or as Kind.NAME.
    return /^<[\w.]+: '(.*)'>$/.exec(word)?.[1] ?? /^[A-Z][a-z]\w*\.([A-Z_\d]+)$/.exec(word)?.[1].toLowerCase() ?? word;
  }
}

/** Lenient, for printed settings: numbers and unknown values stay text. Undefined if the literal breaks off. */
export function readLiteral(text: string, start = 0): { value: unknown; end: number } | undefined {
  const reader = new LiteralReader(text, start);
  try {
    return { value: reader.value(0), end: reader.at };
  } catch {
    return undefined;
  }
}

/** Strict, for data: throws unless the text is plain lists and dicts. NumPy leaves out the commas between items. */
export function parseRepr(text: string, parseJson: (json: string) => unknown = JSON.parse): unknown {
  const json = text.replace(NOT_JSON, (_, single?: string, double?: string, constant?: string) => {
    const quoted = single ?? double;
    if (quoted !== undefined) return JSON.stringify(unescaped(quoted));
    return constant ? JSON.stringify(CONSTANTS.get(constant)) : ',';
  });
  return parseJson(json);
}

/**
 * Fast, for log lines: visits each complete top-level value of the dict at `start` as unparsed text, without its quotes.
 * Returns the index after the closing brace, or undefined if the dict breaks off.
 */
export function scanDict(text: string, start: number, visit: (key: string, value: string) => void): number | undefined {
  for (let at = start; ;) {
    DICT_KEY.lastIndex = at + 1;
    const key = DICT_KEY.exec(text);
    if (!key) return undefined;
    const from = DICT_KEY.lastIndex;
    at = endOfValue(text, from, true);
    if (text[at] !== ',' && text[at] !== '}') return undefined;
    const written = text.slice(from, at).trimEnd();
    visit(key[1] ?? key[2], written[0] === "'" || written[0] === '"' ? written.slice(1, -1) : written);
    if (text[at] === '}') return at + 1;
  }
}
