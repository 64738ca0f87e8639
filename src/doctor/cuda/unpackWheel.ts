import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { PassThrough } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createInflateRaw } from 'node:zlib';
import { inputError, type InputError } from '../../base/errors';
import { isFileOf, type Component } from '../../cuda/components';
import { FileCursor } from '../../files/cursor';
import { readZipDirectory } from '../../files/zip';

const LICENCE = /^(license(\.txt)?|ThirdPartyNotices\.txt)$/i;

function wrongFile(name: string, cause: string): InputError {
  return inputError(name, cause, 'The file was discarded. Download it again, or use another package index');
}

/** Checks the wheel's pinned SHA-256, and then extracts the component's libraries and licence. */
export async function unpackWheel(
  component: Component,
  path: string,
  folder: string,
  signal: AbortSignal,
): Promise<void> {
  const { file: name, sha256 } = component.wheel;
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash, { signal });
  if (hash.digest('hex') !== sha256) throw wrongFile(name, 'it does not match its SHA-256 checksum');

  const entries = readZipDirectory(new FileCursor({ name, path, size: statSync(path).size }, wrongFile));
  for (const [inside, entry] of entries) {
    const file = posix.basename(inside);
    if (!isFileOf(component, file) && !LICENCE.test(file)) continue;
    const start = entry.locate();
    await pipeline(
      createReadStream(path, { start, end: start + entry.packedSize - 1 }),
      entry.method === 'deflated' ? createInflateRaw({ chunkSize: 2 ** 20 }) : new PassThrough(),
      createWriteStream(join(folder, file)),
      { signal },
    );
  }
}
