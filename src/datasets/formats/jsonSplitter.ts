import { inputError, type InputError } from '../../base/errors';
import { MAX_ROW_LENGTH, rowTooLong } from './textStream';

const [QUOTE, BACKSLASH, LINE_END, OPEN, CLOSE] = [...'"\\\n{}'].map((character) => character.charCodeAt(0));

/** Finds each top-level object and its first line: in JSON Lines, indented objects in a row, or one JSON list. */
export class JsonSplitter {
  private line = 1;
  private list: 'unknown' | 'none' | 'open' | 'closed' = 'unknown';
  private row = { line: 0, earlier: '' };
  private depth = 0;
  private inString = false;
  private escaped = false;

  constructor(private readonly file: string) {}

  *add(text: string): Generator<{ line: number; source: string }> {
    for (let at = 0; at < text.length;) {
      if (this.depth === 0 && !this.opensRow(text[at])) {
        at++;
        continue;
      }
      const end = this.endOfRow(text, at);
      const source = this.row.earlier + text.slice(at, end);
      if (source.length > MAX_ROW_LENGTH) throw rowTooLong(`${this.file}:${this.row.line}`);
      this.row.earlier = source;
      if (this.depth === 0) yield { line: this.row.line, source };
      at = end;
    }
  }

  end(): void {
    if (this.depth > 0) throw this.neverClosed();
    if (this.list === 'open')
      throw inputError(`${this.file}:${this.line}`, 'the list is never closed', 'Wait until the file is fully written');
  }

  private opensRow(character: string): boolean {
    if (character === '{' && this.list !== 'closed') {
      if (this.list === 'unknown') this.list = 'none';
      this.row = { line: this.line, earlier: '' };
      return true;
    }
    if (character === '\n') this.line++;
    else if (character === '[' && this.list === 'unknown') this.list = 'open';
    else if (character === ']' && this.list === 'open') this.list = 'closed';
    // Files joined with cat keep their byte order marks, which \s matches.
    else if (!/[\s,]/.test(character))
      throw inputError(`${this.file}:${this.line}`, 'this is not a JSON object', 'Write one JSON object on each line');
    return false;
  }

  /** Returns the index just past the row's closing brace, or the end of the text. */
  private endOfRow(text: string, from: number): number {
    let { depth, inString, escaped } = this;
    let at = from;
    do {
      const code = text.charCodeAt(at++);
      if (code === LINE_END) {
        if (inString) throw this.neverClosed();
        this.line++;
      } else if (escaped) escaped = false;
      else if (code === QUOTE) inString = !inString;
      else if (inString) escaped = code === BACKSLASH;
      else if (code === OPEN) depth++;
      else if (code === CLOSE) depth--;
    } while (depth > 0 && at < text.length);
    Object.assign(this, { depth, inString, escaped });
    return at;
  }

  private neverClosed(): InputError {
    const nextStep = 'Fix the row, or wait until the file is fully written';
    return inputError(`${this.file}:${this.row.line}`, "this row's JSON is never closed", nextStep);
  }
}
