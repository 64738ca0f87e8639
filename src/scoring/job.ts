import { requireUnchanged, sameWeights } from '../checkpoints/checkpoint';
import { localModel } from '../checkpoints/locate';
import { digest } from '../files/digest';
import { cacheFolder } from '../files/folders';
import { inputError, messageOf } from '../protocol/errors';
import type { DeviceReport } from '../protocol/results';
import type { JobEvent, KlJob } from '../protocol/scorer';
import { bodyWork, planLimits } from './budget';
import { finalStates, type Pass } from './forward';
import { compareHeads } from './heads';
import { prepareJob, type Model, type PreparedJob } from './prepare';
import { ProgressMeter } from './progress';
import { ReferenceCache } from './referenceCache';
import type { Rows } from './rows';
import { setResults } from './sampleResults';
import type { TokenScores } from './vocabularySums';

/** A file that vanishes or changes mid-read explains a failure better than the runtime's own error. */
async function whileUnchanged<T>(models: Model[], work: Promise<T>): Promise<T> {
  return work.finally(() => models.forEach(requireUnchanged));
}

function requireFinite(model: Model, values: ArrayLike<number>): void {
  for (let index = 0; index < values.length; index++) {
    if (Number.isFinite(values[index])) continue;
    throw inputError(
      model.folder,
      'the model gives NaN or infinite outputs',
      'Training may have diverged: check its loss and score an earlier checkpoint',
    );
  }
}

async function statesOf(pass: Pass, model: Model): Promise<Rows> {
  const states = await whileUnchanged([model], finalStates(pass, model.decoder));
  for (let row = 0; row < states.count; row++) requireFinite(model, states.read(row, row + 1));
  return states;
}

async function scoreCheckpoint(
  pass: Pass,
  checkpoint: Model,
  reference: Model,
  referenceStates: Rows,
  temperature: number,
): Promise<TokenScores> {
  const states = await statesOf(pass, checkpoint);
  try {
    const sides = [
      { head: checkpoint.decoder.head, states },
      { head: reference.decoder.head, states: referenceStates },
    ] as const;
    const scores = await whileUnchanged([checkpoint, reference], compareHeads(pass, ...sides, temperature));
    requireFinite(reference, scores.refEntropy);
    requireFinite(checkpoint, scores.kl);
    return scores;
  } finally {
    states.close();
  }
}

function meterFor(
  { reference, checkpoints, tree }: PreparedJob,
  referenceCached: boolean,
  emit: (event: JobEvent) => void,
): ProgressMeter {
  const running = referenceCached ? checkpoints : [reference, ...checkpoints];
  const bodies = running.reduce((total, { decoder }) => total + bodyWork(decoder), 0);
  const heads = checkpoints.reduce(
    (total, { decoder }) => total + decoder.vocabSize * (decoder.hiddenSize + reference.decoder.hiddenSize),
    0,
  );
  const work = bodies * tree.tokens.length + heads * tree.rowNodes.length;
  return new ProgressMeter(work, running.length * tree.tokens.length, (progress) =>
    emit({ type: 'progress', progress }),
  );
}

/** Runs the reference once, then emits each checkpoint's result as soon as it is done. */
export async function runKlJob(job: KlJob, device: DeviceReport, emit: (event: JobEvent) => void): Promise<void> {
  const warn = (message: string): void => emit({ type: 'warning', message });
  const prepared = prepareJob(job);
  const { reference, checkpoints, sets, tree, maxLength, warnings } = prepared;
  const decoders = [reference, ...checkpoints].map(({ decoder }) => decoder);
  const limits = planLimits(device.name, job.memoryBytes, {
    decoders,
    tokens: tree.tokens.length,
    longest: tree.longest,
  });
  warnings.forEach(warn);

  const plan = { runtime: { device: device.name }, tree, limits };
  const cache = new ReferenceCache(reference.fingerprint, reference.decoder.hiddenSize, plan);
  const cached = cache.load();
  const meter = meterFor(prepared, cached !== undefined, emit);
  const pass: Pass = { ...plan, onWork: (work) => meter.advance(work) };
  if (!cached) meter.begin(`reference ${job.reference.name}`);
  const referenceStates = cached ?? (await statesOf(pass, reference));
  try {
    if (!cached) cache.save(referenceStates);
  } catch (error) {
    warn(
      `The reference could not be cached in ${cacheFolder()} (${messageOf(error)}), so it will run again next time.`,
    );
  }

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
    for (const [index, checkpoint] of checkpoints.entries()) {
      const { name, path } = localModel(checkpoint.folder);
      meter.begin(checkpoints.length > 1 ? `${name} (${index + 1} of ${checkpoints.length})` : name);
      const scores = await scoreCheckpoint(pass, checkpoint, reference, referenceStates, job.temperature);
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
    referenceStates.close();
  }
}
