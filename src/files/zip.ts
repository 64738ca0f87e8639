import type { FileCursor } from './cursor';

const SIGNATURES = { local: 0x04034b50, central: 0x02014b50, end64: 0x06064b50, locator64: 0x07064b50 };
const END = Buffer.from('PK\x05\x06', 'latin1');
const [END_BYTES, LOCATOR_BYTES] = [22, 20];
export const LOCAL_BYTES = 30;
const MOST_COMMENT_BYTES = 0xffff;
/** In a 32-bit field, this says that the value is in the ZIP64 extra field. */
const SEE_ZIP64 = 0xffffffff;

const METHODS: Record<number, ZipEntry['method'] | undefined> = { 0: 'stored', 8: 'deflated' };

export class ZipEntry {
  constructor(
    private readonly archive: FileCursor,
    /** Where its local header is, from the archive's start. Its bytes follow that header. */
    readonly headerOffset: number,
    readonly size: number,
    readonly packedSize: number,
    readonly method: 'stored' | 'deflated' | 'other',
    /** CRC-32 of the unpacked bytes. */
    readonly checksum: number,
  ) {}

  /** Where in the file its bytes start. This reads its local header. */
  locate(): number {
    const { archive, headerOffset } = this;
    const local = headerAt(within(archive, headerOffset, LOCAL_BYTES), LOCAL_BYTES, SIGNATURES.local);
    const data = within(archive, headerOffset + LOCAL_BYTES + local.readUInt16LE(26) + local.readUInt16LE(28));
    return data.skip(this.method === 'stored' ? this.size : this.packedSize);
  }
}

export function isZip(start: Buffer): boolean {
  return start.readUInt32LE() === SIGNATURES.local;
}

function headerAt(cursor: FileCursor, length: number, signature: number): Buffer {
  const header = cursor.bytes(length);
  if (header.readUInt32LE() !== signature) throw cursor.damaged('its ZIP directory is corrupted');
  return header;
}

/** An archive counts its offsets from its own start, which need not be that of its file. */
function within(archive: FileCursor, offset: number, length = Infinity): FileCursor {
  const start = archive.position + offset;
  return archive.at(start, Math.min(start + length, archive.end));
}

/** An archive is written from front to back, so one that has its directory is whole. */
export function findDirectory(archive: FileCursor): { offset: number; count: number } {
  const length = Math.min(archive.end - archive.position, LOCATOR_BYTES + END_BYTES + MOST_COMMENT_BYTES);
  const tail = archive.at(archive.end - length, archive.end).bytes(length);
  const end = tail.lastIndexOf(END);
  if (end < 0 || end + END_BYTES > length)
    throw archive.damaged('this file is incomplete: its ZIP directory is missing');
  if (end < LOCATOR_BYTES || tail.readUInt32LE(end - LOCATOR_BYTES) !== SIGNATURES.locator64)
    return { count: tail.readUInt16LE(end + 10), offset: tail.readUInt32LE(end + 16) };
  const end64 = headerAt(within(archive, Number(tail.readBigUInt64LE(end - 12))), 56, SIGNATURES.end64);
  return { count: Number(end64.readBigUInt64LE(32)), offset: Number(end64.readBigUInt64LE(48)) };
}

function zip64Values(extra: Buffer): number[] {
  for (let at = 0; at + 4 <= extra.length; at += 4 + extra.readUInt16LE(at + 2)) {
    if (extra.readUInt16LE(at) !== 1) continue;
    const field = extra.subarray(at + 4, at + 4 + extra.readUInt16LE(at + 2));
    return Array.from({ length: field.length >> 3 }, (_, index) => Number(field.readBigUInt64LE(8 * index)));
  }
  return [];
}

/** ZIP libraries give an entry's bytes but not their offset, which lazy tensors need. */
export function readZipDirectory(archive: FileCursor): Map<string, ZipEntry> {
  const { offset, count } = findDirectory(archive);
  const cursor = within(archive, offset);
  const entries = new Map<string, ZipEntry>();
  for (let index = 0; index < count; index++) {
    if (cursor.unsigned(4) !== SIGNATURES.central) throw cursor.damaged('its ZIP directory is corrupted');
    cursor.skip(6);
    const method = METHODS[cursor.unsigned(2)] ?? 'other';
    cursor.skip(4);
    const checksum = cursor.unsigned(4);
    let packedSize = cursor.unsigned(4);
    let size = cursor.unsigned(4);
    const nameBytes = cursor.unsigned(2);
    const extraBytes = cursor.unsigned(2);
    const commentBytes = cursor.unsigned(2);
    cursor.skip(8);
    let headerOffset = cursor.unsigned(4);
    const name = cursor.text(nameBytes);
    const wide = extraBytes > 0 ? zip64Values(cursor.bytes(extraBytes)) : [];
    cursor.skip(commentBytes);
    if (size === SEE_ZIP64) size = wide.shift() ?? NaN;
    if (packedSize === SEE_ZIP64) packedSize = wide.shift() ?? NaN;
    if (headerOffset === SEE_ZIP64) headerOffset = wide.shift() ?? NaN;
    entries.set(name, new ZipEntry(archive, headerOffset, size, packedSize, method, checksum));
  }
  return entries;
}
