import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { unreadable } from './read';

/** A short key for JSON values and typed arrays. */
export function digest(...parts: unknown[]): string {
  const hash = createHash('sha256');
  for (const part of parts) {
    const bytes = ArrayBuffer.isView(part)
      ? new Uint8Array(part.buffer, part.byteOffset, part.byteLength)
      : Buffer.from(JSON.stringify(part ?? null));
    hash.update(`${bytes.length}:`).update(bytes);
  }
  return hash.digest('hex').slice(0, 24);
}

/** Changes when the file is rewritten or replaced, without reading gigabytes to find out. */
export function fileStamp(file: string): string {
  try {
    const { size, mtimeNs, ino } = statSync(file, { bigint: true });
    return `${size}:${mtimeNs}:${ino}`;
  } catch (error) {
    throw unreadable(file, error);
  }
}
