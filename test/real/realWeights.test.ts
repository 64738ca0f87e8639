import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findInHubCache } from '../../src/checkpoints/hubCache';
import { prepareJob } from '../../src/scoring/prepare';
import { jobOf, runCli } from '../support/helpers';

const cases = JSON.parse(readFileSync(join(process.env.RUNLENS_REAL, 'expected.json'), 'utf8'));

describe.each(cases)(
  '$name against $reference',
  ({ name, checkpoint, reference, set, segments, float32, float64Sums }) => {
    test("token ids and scored positions equal transformers'", () => {
      const [{ samples }] = prepareJob(jobOf(checkpoint, findInHubCache(reference), set)).sets;
      expect(samples.map((sample) => sample.segments.map(({ ids, start }) => [ids, start]))).toEqual(segments);
    });

    test("each sample's KL is within 1e-4 of float32 PyTorch's", async () => {
      const device = process.env.RUNLENS_DEVICE;
      const { stdout, stderr, status } = await runCli([
        'kl',
        checkpoint,
        '--ref',
        reference,
        '--on-task',
        set,
        '--device',
        device,
        '--format',
        'json',
      ]);
      expect(status, stderr).toBe(0);
      const [{ samples }] = JSON.parse(stdout).checkpoints[0].sets;
      const largestError = (got, wanted) =>
        Math.max(...wanted.map(({ kl }, index) => Math.abs(got[index].kl / kl - 1)));
      const errors = {
        'RunLens vs float32': largestError(samples, float32),
        'RunLens vs float32 with float64 sums': largestError(samples, float64Sums),
        'float32 vs its own float64 sums': largestError(float32, float64Sums),
      };
      console.log(name, `(${samples.length} samples), largest relative errors:`, errors);
      expect(errors['RunLens vs float32']).toBeLessThan(1e-4);
      expect(errors['RunLens vs float32 with float64 sums']).toBeLessThan(1e-4);
    });
  },
);
