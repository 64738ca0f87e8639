import { inputError, messageOf } from '../base/errors';
import { LongList } from '../files/digest';
import { readBytes, statOf } from '../files/read';
import { scoredIn, TOKEN_ROW, type TokenDetails, type TokensInParts } from '../results/kl/tokens';
import { requireNotNewer, STORE_FORMAT } from './files';

const LENGTH_BYTES = 4;

/** The JSON of the format, texts, pieces and width, a sample at a time. */
function* headerParts({ texts, pieces, width }: TokensInParts): Generator<string> {
  yield `{"format":${STORE_FORMAT},"texts":[`;
  for (const [set, samples] of texts.entries()) {
    if (set > 0) yield ',';
    yield* new LongList(samples).json();
  }
  yield `],"pieces":${JSON.stringify(pieces)},"width":${width}}`;
}

/**
 * The header's length as a little-endian uint32, the header in JSON, then the rows in float32.
 * A part is valid until the next is asked for.
 */
export function encodeTokens(details: TokensInParts): { size: number; parts: () => Iterable<ArrayBufferView> } {
  let headerBytes = 0;
  for (const part of headerParts(details)) headerBytes += Buffer.byteLength(part);
  return {
    size: LENGTH_BYTES + headerBytes + 4 * details.width * scoredIn(details.texts.flat(2)),
    *parts() {
      yield Uint32Array.of(headerBytes);
      for (const part of headerParts(details)) yield Buffer.from(part);
      yield* details.rows();
    },
  };
}

export function readTokens(file: string): TokenDetails {
  requireNotNewer(file);
  try {
    const size = statOf(file)?.size ?? 0;
    const rowsAt = LENGTH_BYTES + Buffer.from(readBytes(file, 0, LENGTH_BYTES)).readUInt32LE();
    if (rowsAt > size) throw new Error('the file ends inside its header');
    const header = Buffer.from(readBytes(file, LENGTH_BYTES, rowsAt - LENGTH_BYTES)).toString();
    const { format, texts, pieces, width } = JSON.parse(header) as TokenDetails & { format: unknown };
    if (format !== STORE_FORMAT) throw new Error('this file was not written by RunLens');
    const tokens = scoredIn(texts.flat(2));
    if (!(width >= TOKEN_ROW.width) || size - rowsAt !== 4 * width * tokens)
      throw new Error('the file has the wrong size');
    return {
      texts,
      pieces: { ...pieces },
      width,
      rows: new Float32Array(readBytes(file, rowsAt, size - rowsAt).buffer),
    };
  } catch (error) {
    throw inputError(
      file,
      `this per-token data cannot be read (${messageOf(error)})`,
      'Delete the file and compute the KL again',
    );
  }
}
