import { crc32 } from 'node:zlib';
import type { LogSink } from '../../reader';
import { PendingBytes } from '../pendingBytes';
import { MAX_RECORD_BYTES, OVERSIZED_RECORD } from '../protobuf';

const FILE_HEADER_BYTES = 7;
const CHUNK_HEADER_BYTES = 7;
const BLOCK_BYTES = 32_768;
const [WHOLE, FIRST, LAST] = [1, 2, 4];

/** Joins the chunks of a .wandb file into records. Chunks never cross a block, so damage costs the rest of one block. */
export class WandbRecords {
  private readonly pending = new PendingBytes();
  /** Where in the file the pending bytes start, and where the next chunk does. */
  private offset = 0;
  private next = FILE_HEADER_BYTES;
  private parts: Buffer[] | undefined;
  private size = 0;
  /** True from damage until the next record starts, so that the damage is counted once. */
  private lost = false;

  constructor(
    private readonly sink: Pick<LogSink, 'skipped'>,
    private readonly onRecord: (bytes: Uint8Array) => void,
  ) {}

  push(more: Uint8Array): void {
    this.pending.append(more);
    const { bytes } = this.pending;
    for (;;) {
      const room = BLOCK_BYTES - (this.next % BLOCK_BYTES);
      if (room < CHUNK_HEADER_BYTES) {
        this.next += room;
        continue;
      }
      const at = this.next - this.offset;
      if (at + CHUNK_HEADER_BYTES > bytes.length) break;
      const size = CHUNK_HEADER_BYTES + bytes.readUInt16LE(at + 4);
      if (size <= room && at + size > bytes.length) break;
      // The checksum covers the type and the data.
      const chunk = bytes.subarray(at + CHUNK_HEADER_BYTES - 1, at + size);
      const intact = size <= room && crc32(chunk) === bytes.readUInt32LE(at);
      if (intact) this.join(chunk[0], chunk.subarray(1));
      else this.lose('corrupted or truncated record');
      this.next += intact ? size : room;
    }
    const used = Math.min(this.next - this.offset, bytes.length);
    this.pending.drop(used);
    this.offset += used;
  }

  /** Returns true if the file ends inside a chunk. A live writer stops only between chunks. */
  end(): boolean {
    if (this.pending.length > 0) this.lose('corrupted or truncated record');
    return this.pending.length > 0;
  }

  private lose(what: string): void {
    if (!this.lost) this.sink.skipped(what);
    this.lost = true;
    this.parts = undefined;
  }

  private join(type: number, data: Buffer): void {
    if (type === WHOLE || type === FIRST) {
      if (this.parts) this.lose('corrupted or truncated record');
      this.lost = false;
      if (type === WHOLE) return this.onRecord(data);
      [this.parts, this.size] = [[], 0];
    }
    if (!this.parts || type < FIRST || type > LAST) return this.lose('corrupted or truncated record');
    this.size += data.length;
    if (this.size > MAX_RECORD_BYTES) return this.lose(OVERSIZED_RECORD);
    this.parts.push(Buffer.from(data));
    if (type !== LAST) return;
    const record = Buffer.concat(this.parts);
    this.parts = undefined;
    this.onRecord(record);
  }
}
