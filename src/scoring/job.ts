import { sameWeights } from '../checkpoints/checkpoint';
import { localModel } from '../checkpoints/locate';
import { digest } from '../files/digest';
import type { DeviceReport } from '../protocol/results';
import type { JobEvent, KlJob } from '../protocol/scorer';
import { prepareJob } from './prepare';
import { ProgressMeter } from './progress';
import { setResults } from './sampleResults';
import { TextScorer } from './score';

/** Runs the reference once, then emits each checkpoint's result as soon as it is done. */
export async function runKlJob(job: KlJob, device: DeviceReport, emit: (event: JobEvent) => void): Promise<void> {
  const warn = (message: string): void => emit({ type: 'warning', message });
  const { reference, checkpoints, sets, tree, maxLength, warnings } = await prepareJob(job);
  const { memoryBytes, temperature } = job;
  const scorer = new TextScorer(reference, checkpoints, tree, { device: device.name, memoryBytes, temperature, warn });
  warnings.forEach(warn);
  const { work, tokens } = scorer.estimate();
  const meter = new ProgressMeter(work, tokens, (progress) => emit({ type: 'progress', progress }));
  const onWork = (done: number): void => meter.advance(done);

  const setup = digest(
    reference.fingerprint,
    job.temperature,
    sets.map(({ name, role, samples }) =>
      digest(
        name,
        role,
        samples.map(({ segments }) => segments),
      ),
    ),
  );
  try {
    if (!scorer.referenceReady) meter.begin(`reference ${job.reference.name}`);
    await scorer.runReference(onWork);
    for (const [index, checkpoint] of checkpoints.entries()) {
      const { name, path } = localModel(checkpoint.folder);
      meter.begin(checkpoints.length > 1 ? `${name} (${index + 1} of ${checkpoints.length})` : name);
      const scores = await scorer.score(checkpoint, onWork);
      const own = checkpoint.warnings.filter((warning) => !warnings.includes(warning));
      if (sameWeights(checkpoint, reference)) {
        own.push(
          `${name} has weights identical to the reference's. Check the reference, and that the trainer saved the trained weights.`,
        );
      }
      own.forEach(warn);
      emit({
        type: 'result',
        result: {
          name,
          path,
          fingerprint: checkpoint.fingerprint,
          step: checkpoint.step,
          reference: { ...job.reference, fingerprint: reference.fingerprint },
          temperature: job.temperature,
          maxLength,
          setup,
          device,
          computedAt: new Date().toISOString(),
          warnings: [...warnings, ...own],
          sets: setResults(sets, tree.segmentRows, scores),
        },
      });
    }
  } finally {
    scorer.close();
  }
}
