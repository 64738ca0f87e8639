import { copyFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readFloats } from '../../../src/checkpoints/tensors/tensor';
import { fsdpFilesIn, readFsdpShards } from '../../../src/checkpoints/torch/fsdp';
import { copyLayout, LAYOUT_CASES, LAYOUTS } from '../../support/layouts';

/** As a large checkpoint is read: the other ranks wait until a value is needed. */
const readLazily = (step) => readFsdpShards(fsdpFilesIn(join(step, 'actor')), 0);
const contentOf = (tensors) => [...tensors].map(([name, tensor]) => [name, tensor.shape, readFloats(tensor)]);

test.each(LAYOUT_CASES.filter(({ checkpoint }) => checkpoint.startsWith('fsdp/')))(
  '$checkpoint has the same weights when its ranks are read late',
  ({ checkpoint }) => {
    const atOnce = readFsdpShards(fsdpFilesIn(join(LAYOUTS, checkpoint, 'actor')));
    expect(contentOf(readLazily(join(LAYOUTS, checkpoint)))).toEqual(contentOf(atOnce));
  },
);

test('a cut shard is refused at once, even where the ranks are read late', () => {
  const { folder, file } = copyLayout('fsdp/fsdp1');
  truncateSync(file('rank_2'), statSync(file('rank_2')).size - 1);
  expect(() => readLazily(folder)).toThrow(/rank_2\.pt: this file is incomplete/);
});

test("another rank's shard in the wrong place is refused whenever a value is needed", () => {
  const { folder, file } = copyLayout('fsdp/fsdp1');
  copyFileSync(file('rank_1'), file('rank_2'));
  const [first, second] = readLazily(folder).values();
  for (const tensor of [first, second]) expect(() => readFloats(tensor)).toThrow(/do not add up to the full tensor/);
});
