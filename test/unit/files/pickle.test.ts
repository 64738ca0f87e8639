import fc from 'fast-check';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { inputError } from '../../../src/base/errors';
import { FileCursor } from '../../../src/files/cursor';
import { readPickle } from '../../../src/files/pickle';
import { scratchFolder, write } from '../../support/helpers';

const WINDOW = 2 ** 20;
const uint32 = (value) => Buffer.from(Uint32Array.of(value).buffer).toString('latin1');
const text = (value) => `X${uint32(value.length)}${value}`;

function unpickle(code, folder = scratchFolder()) {
  const path = write(join(folder, 'a.pkl'), Buffer.from(`\x80\x04${code}.`, 'latin1'));
  const file = { name: path, path, size: code.length + 3 };
  return readPickle(new FileCursor(file, (name, cause) => inputError(name, cause, 'Restore it')));
}

test('values are the same wherever the end of a read falls among them', () => {
  const values = `(M\x01\x02J\xfe\xff\xff\xff${text('hello')}G\x3f\xf8\0\0\0\0\0\0\x8a\x08${'\xff'.repeat(8)}\x8a\x02\x00\x80l`;
  const folder = scratchFolder();
  const property = fc.property(fc.nat(values.length + 10), fc.constantFrom('B', 'X'), (before, opcode) => {
    const filler = WINDOW - 8 - before;
    const code = `${opcode}${uint32(filler)}${'x'.repeat(filler)}0${values}`;
    expect(unpickle(code, folder)).toEqual([513, -2, 'hello', 1.5, -1, -32768]);
  });
  fc.assert(property, { numRuns: 40 });
});

test('a value can be recalled however late it was memoized', () => {
  const many = Array.from({ length: 9000 }, (_, index) => `${text(`v${index}`)}\x940`).join('');
  expect(unpickle(`${many}(h\x07j${uint32(8999)}j${uint32(5000)}l`)).toEqual(['v7', 'v8999', 'v5000']);
  expect(() => unpickle(`${many}j${uint32(9000)}`)).toThrow(/corrupted/);
});

test('a dict inherits nothing, and takes "__proto__" as a key', () => {
  const dict = unpickle(`}${text('__proto__')}K\x01s`);
  expect(Object.entries(dict)).toEqual([['__proto__', 1]]);
  expect(['constructor', 'toString'].filter((key) => key in dict)).toEqual([]);
});
