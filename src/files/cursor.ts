import type { InputError } from '../base/errors';
import { readBytes } from './read';

const BUFFER_BYTES = 2 ** 16;

interface BinaryFile {
  /** The file's name as the user knows it, for messages. */
  name: string;
  path: string;
  size: number;
}

/** Words the error for a file that is cut short or garbled, since the next step depends on what the file is. */
export type Damaged = (file: string, cause: string) => InputError;

/** Reads a stretch of a file from front to back. What it skips is never read. */
export class FileCursor<File extends BinaryFile = BinaryFile> {
  private buffer: Buffer = Buffer.alloc(0);
  private bufferStart = 0;

  constructor(
    readonly file: File,
    private readonly describe: Damaged,
    public position = 0,
    readonly end = file.size,
  ) {}

  damaged(cause: string): InputError {
    return this.describe(this.file.name, cause);
  }

  /** Another stretch of the same file. */
  at(position: number, end?: number): FileCursor<File> {
    return new FileCursor(this.file, this.describe, position, end);
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    if (!(length >= 0 && this.position + length <= this.end))
      throw this.damaged('this file is incomplete: it ends in the middle of its data');
    return (this.position += length) - length;
  }

  /** Makes the next bytes available, and returns their place in the buffer. */
  private take(length: number): number {
    const start = this.skip(length);
    if (start < this.bufferStart || this.position > this.bufferStart + this.buffer.length) {
      const size = Math.min(Math.max(length, BUFFER_BYTES), this.end - start);
      this.buffer = Buffer.from(readBytes(this.file.path, start, size).buffer);
      this.bufferStart = start;
    }
    return start - this.bufferStart;
  }

  bytes(length: number): Buffer {
    const at = this.take(length);
    return this.buffer.subarray(at, at + length);
  }

  text(length: number): string {
    const at = this.take(length);
    return this.buffer.toString('utf8', at, at + length);
  }

  /** Little-endian. */
  unsigned(length: 1 | 2 | 4 | 8): number {
    const at = this.take(length);
    return length === 8 ? Number(this.buffer.readBigUInt64LE(at)) : this.buffer.readUIntLE(at, length);
  }
}
