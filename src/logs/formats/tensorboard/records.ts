import type { LogSink } from '../../reader';
import { PendingBytes } from '../pendingBytes';
import { MAX_RECORD_BYTES, OVERSIZED_RECORD } from '../protobuf';

const LENGTH_BYTES = 8;
const CHECKSUM_BYTES = 4;
const HEADER_BYTES = LENGTH_BYTES + CHECKSUM_BYTES;

const CASTAGNOLI = 0x82f63b78;

const TABLE = Int32Array.from({ length: 256 }, (_, byte) => {
  let crc = byte;
  for (let bit = 0; bit < 8; bit++) crc = crc & 1 ? (crc >>> 1) ^ CASTAGNOLI : crc >>> 1;
  return crc;
});

/** CRC-32C, rotated and offset as TFRecord files store it. Node has only the plain CRC-32. */
export function maskedCrc32c(bytes: Uint8Array, start: number, end: number): number {
  let crc = -1;
  for (let at = start; at < end; at++) crc = TABLE[(crc ^ bytes[at]) & 0xff] ^ (crc >>> 8);
  crc = ~crc;
  return (((crc >>> 15) | (crc << 17)) + 0xa282ead8) >>> 0;
}

/** True if a length under 4 GiB and its checksum start here. */
export function startsRecord(bytes: Buffer, at: number): boolean {
  if (at + HEADER_BYTES > bytes.length || bytes.readUInt32LE(at + 4) !== 0) return false;
  return bytes.readUInt32LE(at + LENGTH_BYTES) === maskedCrc32c(bytes, at, at + LENGTH_BYTES);
}

/** Cuts an event file into records. After damage it looks, byte by byte, for the next one whose checksums hold. */
export class TensorBoardRecords {
  private readonly pending = new PendingBytes();
  private toDiscard = 0;
  private searching = false;

  constructor(
    private readonly sink: Pick<LogSink, 'skipped'>,
    private readonly onRecord: (bytes: Buffer, start: number, end: number) => void,
  ) {}

  push(next: Uint8Array): void {
    const discarded = Math.min(this.toDiscard, next.length);
    this.toDiscard -= discarded;
    this.pending.append(next.subarray(discarded));
    this.scan(false);
  }

  /** Counts an unfinished record as damage, and reads any whole ones behind it. Returns true if there was one. */
  end(): boolean {
    if (this.pending.length === 0) return false;
    this.scan(true);
    if (this.pending.length > 0) this.lose();
    return true;
  }

  private lose(): void {
    if (!this.searching) this.sink.skipped('corrupted or truncated record');
    this.searching = true;
  }

  private scan(complete: boolean): void {
    const { bytes } = this.pending;
    let at = 0;
    while (at + HEADER_BYTES <= bytes.length) {
      if (startsRecord(bytes, at)) {
        const start = at + HEADER_BYTES;
        const end = start + bytes.readUInt32LE(at);
        const next = end + CHECKSUM_BYTES;
        if (end - start > MAX_RECORD_BYTES) {
          this.sink.skipped(OVERSIZED_RECORD);
          this.toDiscard = Math.max(0, next - bytes.length);
          at = next - this.toDiscard;
          continue;
        }
        if (next > bytes.length && !complete) break;
        if (next <= bytes.length && bytes.readUInt32LE(end) === maskedCrc32c(bytes, start, end)) {
          this.searching = false;
          this.onRecord(bytes, start, end);
          at = next;
          continue;
        }
      }
      this.lose();
      at++;
    }
    this.pending.drop(at);
  }
}
