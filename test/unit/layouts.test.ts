import { join } from 'node:path';
import { expect, test } from 'vitest';
import { expectPyTorchValues, jobOf, score } from '../support/helpers';
import { LAYOUT_CASES, LAYOUTS } from '../support/layouts';

test.each(LAYOUT_CASES)('$checkpoint agrees with PyTorch', async ({ checkpoint, reference, samples }) => {
  const scored = await score(
    jobOf(join(LAYOUTS, checkpoint), join(LAYOUTS, reference), join(LAYOUTS, 'samples.jsonl')),
  );
  expectPyTorchValues(scored.samples, samples);
  expect(scored.warnings).toEqual([]);
});
