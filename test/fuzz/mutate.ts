export type Random = () => number;

export const below = (random: Random, count: number) => Math.floor(random() * count);
export const pick = <T>(random: Random, items: readonly T[]): T => items[below(random, items.length)];

const EDGES = [0, 1, 0x7f, 0x80, 0xff, 0xffff, 2 ** 24, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 1];
const WORDS = [
  ...['0', '-1', '0.5', '1e999', '4294967296', '9007199254740993', '9'.repeat(400), 'NaN', '-Infinity'],
  ...['null', 'true', 'None', '[]', '{}', '""', '[[]]', '{"toString":0}', '__proto__', 'constructor', '../..'],
  ...['\0', '\n', '\r', '\t', '\x1b[', '\xef\xbb\xbf', '\xff\xfe', '\\"', "\\'", '\\u'],
  ...' "\'\\,;:|=.-_/#%()[]{}<>1a',
];
/** Long enough that work in quadratic time looks like a hang. */
const STRETCHED_BYTES = 400_000;
const TOKEN = /[\w.+-]+|"[^"\n]{0,200}"/g;

const latin1 = (text: string) => Buffer.from(text, 'latin1');
const spliced = (bytes: Buffer, at: number, removed: number, added: Buffer = Buffer.of()) =>
  Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);

interface Place {
  random: Random;
  at: number;
  /** Of a short piece. */
  length: number;
  /** A piece of this input or of another valid one. */
  borrowed: Buffer;
  word: Buffer;
}

type Mutation = (bytes: Buffer, place: Place) => Buffer;

const overwritten = (bytes: Buffer, at: number, piece: Buffer) =>
  spliced(bytes, at, piece.length, piece).subarray(0, bytes.length);

/** These keep every offset, which a container's directory needs if the parser is to get past it. */
const IN_PLACE: Mutation[] = [
  (bytes, { at, random }) => overwritten(bytes, at, Buffer.of(bytes[at] ^ (1 << below(random, 8)))),
  (bytes, { at, random }) => overwritten(bytes, at, Buffer.of(below(random, 256))),
  (bytes, { at, random }) => overwritten(bytes, at, Buffer.of(bytes[at] + pick(random, [-1, 1]))),
  (bytes, { at, borrowed }) => overwritten(bytes, at, borrowed),
  (bytes, { at, word }) => overwritten(bytes, at, word),
  (bytes, { at, random }) => {
    const edge = Buffer.from(Uint32Array.of(pick(random, EDGES), pick(random, EDGES)).buffer);
    return overwritten(bytes, at, edge.subarray(0, pick(random, [1, 2, 4, 8])));
  },
];

const replaceToken: Mutation = (bytes, { at, word }) => {
  TOKEN.lastIndex = at;
  const match = TOKEN.exec(bytes.toString('latin1'));
  return match ? spliced(bytes, match.index, match[0].length, word) : bytes;
};

const RESIZING: Mutation[] = [
  (bytes, { at, length }) => spliced(bytes, at, length),
  (bytes, { at, borrowed }) => spliced(bytes, at, 0, borrowed),
  (bytes, { at, word }) => spliced(bytes, at, 0, word),
  (bytes, { at, random }) => (random() < 0.3 ? bytes.subarray(0, at) : bytes),
  replaceToken,
  replaceToken,
  replaceToken,
];

const stretch: Mutation = (bytes, { at, length, word, random }) => {
  const piece = random() < 0.5 && at < bytes.length ? bytes.subarray(at, at + length) : word;
  return spliced(bytes, at, 0, Buffer.alloc(piece.length * Math.ceil(STRETCHED_BYTES / piece.length), piece));
};

export interface Mutator {
  random: Random;
  /** One to four changes. */
  mutate(bytes: Buffer, keepLength?: boolean): Buffer;
}

/** `words` are those of the format, beside the ones that every format is tried with. */
export function mutator(random: Random, donor: Buffer, words: string[] = []): Mutator {
  const once = (bytes: Buffer, keepLength: boolean) => {
    const length = 1 + below(random, pick(random, [2, 8, 64]));
    const source = pick(random, [bytes, donor]);
    const from = below(random, source.length);
    const word = latin1(pick(random, words.length > 0 && random() < 0.4 ? words : WORDS));
    const place = {
      random,
      at: below(random, bytes.length),
      length,
      borrowed: source.subarray(from, from + length),
      word,
    };
    if (keepLength) return pick(random, IN_PLACE)(bytes, place);
    return (random() < 0.02 ? stretch : pick(random, random() < 0.4 ? IN_PLACE : RESIZING))(bytes, place);
  };
  return {
    random,
    mutate(bytes, keepLength = false) {
      for (let left = pick(random, [1, 1, 2, 4]); left > 0; left--) bytes = once(bytes, keepLength);
      return bytes;
    },
  };
}
