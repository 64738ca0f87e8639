import type { FileHandle } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf } from '../base/errors';
import { withinExpansionLimit } from '../files/gzip';
import { UnreadLines } from './console/unread/unreadLines';
import { HEAD_BYTES, recognise } from './formats';
import { History } from './history';
import type { LogFormat, LogReader, ReadOptions } from './reader';

const CHUNK_BYTES = 2 ** 20;
/** This much is kept from the start and the end of what was read, to notice a file that was rewritten in place. */
const EXCERPT_BYTES = 1024;

async function readAt(
  handle: FileHandle,
  position: number,
  length: number,
  into = Buffer.allocUnsafe(length),
): Promise<Buffer> {
  return into.subarray(0, (await handle.read(into, 0, length, position)).bytesRead);
}

/** One pass over a file from its start, which goes on as the file grows. */
export class LogReading {
  history = new History();
  unread = new UnreadLines();
  format: LogFormat | undefined;
  /** How many of the file's bytes have been read. */
  offset = 0;
  /** False once the reader has been ended in a way that more bytes could contradict. */
  private open = true;
  private reader: LogReader | undefined;
  private excerpts: { position: number; bytes: Buffer }[] = [];

  constructor(
    private readonly file: string,
    private readonly options: ReadOptions,
  ) {}

  /** A format that was chosen from a few bytes and gave no metric may be wrong, so such a file is read afresh. */
  get canGoOn(): boolean {
    return this.open && !(this.history.isEmpty && this.offset < HEAD_BYTES);
  }

  /** True if values were taken from a last line that stops in a number, which a killed writer may have cut. */
  get endedInNumber(): boolean {
    const last = this.excerpts.at(-1)?.bytes.toString('latin1') ?? '';
    return !this.open && this.history.hasLines && !this.format?.rewritten && /[\d.]\0?$/.test(last);
  }

  /** Whether the file still begins with what was read. */
  async stillMatches(handle: FileHandle): Promise<boolean> {
    for (const { position, bytes } of this.excerpts)
      if (!bytes.equals(await readAt(handle, position, bytes.length))) return false;
    return true;
  }

  /** `onProgress` is called between pieces, when the history can be looked at. */
  async readUpTo(handle: FileHandle, size: number, onProgress: () => void): Promise<void> {
    if (size <= this.offset) return;
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size - this.offset));
    while (this.offset < size) {
      const bytes = await readAt(handle, this.offset, Math.min(buffer.length, size - this.offset), buffer);
      if (bytes.length === 0) break;
      if (this.offset === 0 && bytes[0] === 0x1f && bytes[1] === 0x8b) return this.readGzip(handle, size, onProgress);
      this.advance(bytes);
      this.push(bytes);
      if (this.format?.readsFileItself) this.offset = size;
      if (this.offset < size) onProgress();
    }
    if (this.format?.rewritten) this.close();
    else this.reader?.pause();
  }

  /** Takes the file to be complete. */
  end(): void {
    if (this.open && this.reader?.end()) this.open = false;
  }

  private startOver(): History {
    const { start, version } = this.history;
    [this.history, this.unread] = [new History(), new UnreadLines()];
    this.history.version = version + 1;
    if (start) this.history.started(start);
    return this.history;
  }

  private close(): void {
    this.open = false;
    this.reader?.end();
  }

  private advance(bytes: Buffer): void {
    const excerpt = (from: number): { position: number; bytes: Buffer } => ({
      position: this.offset + from,
      bytes: Buffer.from(bytes.subarray(from, from + EXCERPT_BYTES)),
    });
    this.excerpts = [this.excerpts[0] ?? excerpt(0), excerpt(Math.max(0, bytes.length - EXCERPT_BYTES))];
    this.offset += bytes.length;
  }

  private push(bytes: Uint8Array): void {
    if (!this.reader) {
      const { format, head } = recognise(
        this.file,
        Uint8Array.from(bytes.subarray(0, HEAD_BYTES)),
        this.options.holdsScores,
      );
      this.format = format;
      this.reader = format.open(head, this.history, this.options, {
        unread: (text, line) => this.unread.add(text, line),
        startOver: () => this.startOver(),
      });
    }
    this.reader.push(bytes);
  }

  private async readGzip(handle: FileHandle, size: number, onProgress: () => void): Promise<void> {
    // The stream's chunks can be short, so they are collected until there is enough to recognise the format.
    let waiting: Buffer[] = [];
    const handOver = (): void => {
      if (waiting.length > 0) this.push(Buffer.concat(waiting));
      waiting = [];
    };
    const gunzip = createGunzip({ chunkSize: HEAD_BYTES });
    // The pipeline hands an error to its last stream, which the loop then throws.
    pipeline(handle.createReadStream({ start: 0, end: size - 1, autoClose: false }), gunzip, () => {});
    try {
      for await (const piece of withinExpansionLimit(gunzip, this.file)) {
        if (waiting.push(piece) < 16) continue;
        handOver();
        onProgress();
      }
      handOver();
      this.close();
    } catch (error) {
      if (!codeOf(error)?.startsWith('Z_')) throw error;
      // The text stops mid-line, so its end is not read.
      handOver();
      this.reader?.pause();
      this.open = false;
      this.history.skipped('corrupted or truncated end of the compressed data');
    }
    this.offset = size;
  }
}
