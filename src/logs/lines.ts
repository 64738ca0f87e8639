import { StringDecoder } from 'node:string_decoder';
import { encodingOf } from '../files/read';
import type { LogSink } from './reader';

export const MAX_LINE_LENGTH = 2 ** 24;

type Decode = (bytes: Uint8Array) => string;

/** Decodes a stream that starts with `start`, dropping a byte order mark. Bytes that are no text become U+FFFD. */
export function decoderFor(start: Uint8Array): Decode {
  const encoding = encodingOf(start);
  if (encoding !== 'utf-8') {
    const decoder = new TextDecoder(encoding);
    return (bytes) => decoder.decode(bytes, { stream: true });
  }
  // StringDecoder is several times faster than a streaming TextDecoder.
  const decoder = new StringDecoder('utf8');
  let started = false;
  return (bytes) => {
    const text = decoder.write(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength));
    const first = !started && text !== '';
    started ||= first;
    return first && text.startsWith('\uFEFF') ? text.slice(1) : text;
  };
}

/** Cuts bytes into lines at \n, \r\n and a lone \r. A line is a slice of a large string: copy any part that is kept. */
export class LineSplitter {
  /** The text after the last line end. */
  tail = '';
  /** The number of the line that `tail` starts. */
  line = 1;
  private afterReturn = false;
  private overlong = false;
  private readonly decode: Decode;

  constructor(
    start: Uint8Array,
    private readonly sink: Pick<LogSink, 'skipped'>,
    private readonly onLine: (text: string, line: number) => void,
  ) {
    this.decode = decoderFor(start);
  }

  push(bytes: Uint8Array): void {
    const text = this.decode(bytes);
    if (text === '') return;
    let start = this.afterReturn && text[0] === '\n' ? 1 : 0;
    let [feed, back] = [text.indexOf('\n', start), text.indexOf('\r', start)];
    while (feed >= 0 || back >= 0) {
      const end = back < 0 || (feed >= 0 && feed < back) ? feed : back;
      this.finishLine(text.slice(start, end));
      start = end + (end === back && feed === back + 1 ? 2 : 1);
      if (feed >= 0 && feed < start) feed = text.indexOf('\n', start);
      if (back >= 0 && back < start) back = text.indexOf('\r', start);
    }
    this.afterReturn = text.endsWith('\r');
    this.overlong ||= this.tail.length + text.length - start > MAX_LINE_LENGTH;
    this.tail = this.overlong ? '' : this.tail + text.slice(start);
  }

  /** Treats the tail as a whole line. */
  flush(): void {
    if (this.tail !== '' || this.overlong) this.finishLine('');
  }

  private finishLine(rest: string): void {
    const [text, overlong] = [this.tail + rest, this.overlong];
    this.tail = '';
    this.overlong = false;
    if (overlong) this.sink.skipped('line longer than 16 million characters', this.line++);
    else this.onLine(text, this.line++);
  }
}
