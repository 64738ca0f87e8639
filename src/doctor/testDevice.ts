/** Puts a device through a whole job on the bundled sample, after the check that comes before every job. */
import { dirname, join } from 'node:path';
import { codeOf, messageOf } from '../base/errors';
import { scoreJob, type JobOptions } from '../jobs/local/client';
import { DEFAULT_MAX_LENGTH, type KlJob } from '../protocol/jobs';
import type { SampleResult } from '../results/kl/result';
import type { DeviceName } from '../results/result';

/** PyTorch's mean KL a token for this job, as test/tools/make_sample_kl.py computes it. */
export const PYTORCH_KL = 0.16938675118760976;
export const TEST_CHECKPOINT = 'grpo-beta-0/checkpoint-160';
export const TEST_SET = 'on-task-addition';
/** The tolerance in nats per token. Float32 rounding stays far below it. */
const TOLERANCE = 1e-4;
/** A faulty driver can hang for ever. */
const TIME_LIMIT_S = 300;

export type Verdict =
  | { state: 'works'; /** In nats per token, from the CPU, or of the CPU from PyTorch. */ difference: number }
  | { state: 'wrong' | 'unavailable'; problem: string };

function sampleJob(script: string): KlJob {
  const sample = join(dirname(script), '..', 'media', 'sample');
  return {
    kind: 'kl',
    checkpoints: [join(sample, TEST_CHECKPOINT)],
    reference: { name: 'base', path: join(sample, 'base') },
    sets: [{ role: 'on-task', file: join(sample, 'sets', `${TEST_SET}.jsonl`) }],
    temperature: 1,
    maxLength: DEFAULT_MAX_LENGTH,
    memoryBytes: null,
  };
}

/** Each sample's KL a token, or why the device gave none. */
export async function scoreSample(device: DeviceName, options: JobOptions): Promise<number[] | Verdict> {
  const limit = AbortSignal.timeout(TIME_LIMIT_S * 1000);
  const signal = AbortSignal.any([options.signal, limit]);
  let samples: SampleResult[] = [];
  try {
    await scoreJob(sampleJob(options.script), device, { ...options, signal }, (event) => {
      if (event.type === 'result' && event.result.kind === 'kl') samples = event.result.sets[0].samples;
    });
    return samples.map(({ kl, tokens }) => kl / tokens);
  } catch (error) {
    options.signal.throwIfAborted();
    if (limit.aborted) return { state: 'unavailable', problem: `it did not respond within ${TIME_LIMIT_S} s` };
    // The refusal's advice is to run this check, so only its cause is shown.
    const problem = error instanceof Error && typeof error.cause === 'string' ? error.cause : messageOf(error);
    return { state: codeOf(error) === 'wrong-result' ? 'wrong' : 'unavailable', problem };
  }
}

function verdictOn(difference: number, peer: string): Verdict {
  if (difference <= TOLERANCE) return { state: 'works', difference };
  return { state: 'wrong', problem: `its KL differs from ${peer} by ${difference.toPrecision(2)} nats per token` };
}

export function againstPyTorch(cpu: number[]): Verdict {
  const mean = cpu.reduce((sum, kl) => sum + kl, 0) / cpu.length;
  return verdictOn(Math.abs(mean - PYTORCH_KL), "PyTorch's");
}

export function againstCpu(device: number[], cpu: number[]): Verdict {
  return verdictOn(Math.max(...cpu.map((kl, index) => Math.abs(kl - device[index]))), "the CPU's");
}
