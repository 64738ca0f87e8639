import { inputError } from '../base/errors';
import { MIB } from '../base/format';

const ALWAYS_ALLOWED_BYTES = 64 * MIB;
/** One line repeated endlessly compresses about 300 times, and deflate can reach 1,032. */
const MOST_EXPANSION = 500;

/** Passes on a gunzip stream's chunks, and refuses a decompression bomb. */
export async function* withinExpansionLimit(
  gunzip: AsyncIterable<Buffer> & { bytesWritten: number },
  file: string,
): AsyncGenerator<Buffer, void> {
  let unpacked = 0;
  for await (const piece of gunzip) {
    unpacked += piece.length;
    if (unpacked > ALWAYS_ALLOWED_BYTES && unpacked > MOST_EXPANSION * gunzip.bytesWritten) {
      const cause = `this file decompresses to over the limit of ${MOST_EXPANSION} times its size`;
      throw inputError(file, cause, 'If you trust it, decompress it with gunzip');
    }
    yield piece;
  }
}
