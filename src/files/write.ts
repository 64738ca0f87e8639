import { randomUUID } from 'node:crypto';
import { closeSync, fsyncSync, mkdirSync, openSync, renameSync, rmSync, writeFileSync, writeSync } from 'node:fs';
import { dirname } from 'node:path';

export const PARTIAL_SUFFIX = '.partial';

export function writeAt(descriptor: number, data: ArrayBufferView, position: number): void {
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  for (let done = 0; done < bytes.length;) {
    done += writeSync(descriptor, bytes, done, bytes.length - done, position + done);
  }
}

/** Readers see the old file or the whole new one, whenever the writer is killed. */
export function writeAtomically(file: string, content: string | Iterable<ArrayBufferView>): void {
  mkdirSync(dirname(file), { recursive: true });
  const partial = `${file}.${randomUUID()}${PARTIAL_SUFFIX}`;
  const descriptor = openSync(partial, 'wx');
  try {
    try {
      for (const piece of typeof content === 'string' ? [Buffer.from(content)] : content) {
        writeFileSync(descriptor, new Uint8Array(piece.buffer, piece.byteOffset, piece.byteLength));
      }
      fsyncSync(descriptor);
    } finally {
      closeSync(descriptor);
    }
    renameSync(partial, file);
  } finally {
    rmSync(partial, { force: true });
  }
}
