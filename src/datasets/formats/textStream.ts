import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { codeOf, inputError, InputError, messageOf } from '../../base/errors';
import { withinExpansionLimit } from '../../files/gzip';
import { encodingOf, unreadable } from '../../files/read';

/** A row must fit in one string. */
export const MAX_ROW_LENGTH = 256 * 2 ** 20;
const CHUNK_BYTES = 64 * 2 ** 10;

export type TextStream = () => AsyncGenerator<string, void>;

export function rowTooLong(where: string): InputError {
  return inputError(
    where,
    'this row is over the limit of 256 MiB',
    'Check that each row is on its own line, and shorten this row',
  );
}

function countLineEnds(text: string): number {
  let count = 0;
  for (let at = text.indexOf('\n'); at >= 0; at = text.indexOf('\n', at + 1)) count++;
  return count;
}

/** Other encodings than UTF-8 and UTF-16 are refused, since a wrong guess would change the tokens. */
async function* decoded(bytes: AsyncIterable<Buffer>, file: string): AsyncGenerator<string, void> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  let line = 1;
  let afterReturn = false;
  const decode = (chunk?: Buffer): string => {
    decoder ??= new TextDecoder(encodingOf(chunk ?? Buffer.of()), { fatal: true });
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      // The chunk may begin in the middle of a valid character, which is not the error being located.
      const lenient = new TextDecoder(decoder.encoding).decode(chunk).replace(/^\uFFFD{1,3}/, '');
      const where = `${file}:${line + countLineEnds(lenient.slice(0, Math.max(0, lenient.indexOf('\uFFFD'))))}`;
      throw inputError(where, `this is not valid ${decoder.encoding.toUpperCase()} text`, 'Save the file as UTF-8');
    }
  };
  for await (const chunk of bytes) {
    const raw = decode(chunk);
    const text = (afterReturn && raw[0] === '\n' ? raw.slice(1) : raw).replace(/\r\n?/g, '\n');
    afterReturn = raw.endsWith('\r');
    line += countLineEnds(text);
    yield text;
  }
  decode();
}

/** A file's text in pieces, with every line end as \n. */
export function textStream(file: string, gzipped: boolean): TextStream {
  return async function* () {
    const stored = createReadStream(file, { highWaterMark: CHUNK_BYTES });
    // The pipeline hands an error to its last stream, which the loop then throws.
    const bytes = gzipped
      ? withinExpansionLimit(
          pipeline(stored, createGunzip({ chunkSize: CHUNK_BYTES }), () => {}),
          file,
        )
      : stored;
    try {
      yield* decoded(bytes, file);
    } catch (error) {
      if (error instanceof InputError) throw error;
      if (!codeOf(error)?.startsWith('Z_')) throw unreadable(file, error);
      throw inputError(
        file,
        `this file cannot be decompressed (${messageOf(error)})`,
        'Wait until it is fully written, or restore it',
      );
    }
  };
}

export async function headOf(stream: TextStream): Promise<string> {
  for await (const text of stream()) return text;
  return '';
}
