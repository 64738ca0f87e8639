import { inputError } from '../../base/errors';
import { requireUnchanged } from '../../checkpoints/checkpoint';
import { localModel } from '../../checkpoints/locate';
import { runOf } from '../../checkpoints/runFolder';
import { buildTokenTree } from '../../engine/forward/tokenTree';
import { KlEvaluator } from '../../engine/klEvaluator';
import { openModels, whileUnchanged, type Model } from '../../engine/openModels';
import type { Decoder } from '../../models/decoder';
import { sameArchitecture } from '../../models/modules';
import type { AnalysisJob, Rescoring } from '../../protocol/jobs';
import type { JobEvent, Progress } from '../../protocol/scorer';
import type { Analysis } from '../../results/analyses/result';
import type { DeviceName } from '../../results/result';
import { loadWeightChanges } from '../../store/analyses';
import { identify, matchesFormat1 } from '../identity';
import { ProgressMeter } from '../progress';
import { attribute, sumBySample } from './attribution';
import { tokenShifts } from './tokenShifts';
import { weightChanges, weightCount } from './weightChanges';

function matchingDecoders(checkpoint: Model, reference: Model): [Decoder, Decoder] {
  const [ours, theirs] = [checkpoint.decoder, reference.decoder];
  if (ours && theirs && sameArchitecture(ours, theirs)) return [ours, theirs];
  const cause =
    ours && theirs
      ? `its layers do not match those of ${reference.folder}`
      : 'an ONNX export cannot be analysed layer by layer';
  throw inputError(checkpoint.folder, cause, 'Use the weights that training started from as the reference');
}

async function requireAsScored(model: Model, scored: Rescoring['scored']['reference']): Promise<void> {
  if (matchesFormat1(model, scored) || (await identify(model)).fingerprint === scored.fingerprint) return;
  throw inputError(model.folder, 'its files have changed since the KL was computed', 'Compute the KL again first');
}

async function analyse(
  job: AnalysisJob,
  checkpoint: Model,
  reference: Model,
  device: DeviceName,
  emit: (event: JobEvent) => void,
): Promise<void> {
  const report = (progress: Progress): void => emit({ type: 'progress', progress });
  const keep = (analysis: Analysis): void => emit({ type: 'analysis', analysis });
  if (job.kind === 'weights') {
    const [ours, theirs] = matchingDecoders(checkpoint, reference);
    const [{ fingerprint, files }, ofReference] = await Promise.all([identify(checkpoint), identify(reference)]);
    const saved = loadWeightChanges(runOf(checkpoint.folder)).find(
      (each) => each.checkpoint.fingerprint === fingerprint && each.reference.fingerprint === ofReference.fingerprint,
    );
    const meter = new ProgressMeter(weightCount(ours), 0, (progress) => report({ ...progress, tokensPerSecond: null }));
    meter.begin('comparing weights');
    const tensors = saved?.tensors ?? weightChanges(ours, theirs, (work) => meter.advance(work));
    return keep({
      kind: job.kind,
      checkpoint: { ...localModel(checkpoint.folder), fingerprint },
      reference: { ...job.reference, fingerprint: ofReference.fingerprint },
      tensors,
      files,
    });
  }

  await requireAsScored(checkpoint, job.scored.checkpoint);
  await requireAsScored(reference, job.scored.reference);
  const tree = buildTokenTree(job.texts.flat(2));
  const warn = (message: string): void => emit({ type: 'warning', message });
  const evaluator = new KlEvaluator(reference, [checkpoint], tree, { ...job, device, warn });
  try {
    if (job.kind === 'attribution') {
      const [ours, theirs] = matchingDecoders(checkpoint, reference);
      return await attribute({ job, checkpoint: ours, reference: theirs, evaluator, device, report, keep });
    }
    const { work, tokens } = evaluator.estimate(2);
    const meter = new ProgressMeter(work, tokens, report);
    if (job.kind === 'token-shifts') {
      meter.begin('computing token probabilities');
      return keep(await tokenShifts(evaluator, checkpoint, job.texts, (done) => meter.advance(done)));
    }
    meter.begin('Jensen–Shannon divergence');
    const jensenShannon = await evaluator.jensenShannon(checkpoint, (done) => meter.advance(done));
    keep({ kind: job.kind, sets: sumBySample(job.texts, tree, jensenShannon) });
  } finally {
    evaluator.close();
  }
}

export async function runAnalysisJob(
  job: AnalysisJob,
  device: DeviceName,
  emit: (event: JobEvent) => void,
): Promise<void> {
  const { reference, checkpoints } = openModels([job.checkpoint], job.reference.path, job.overrides);
  const [checkpoint] = checkpoints;
  const guarded = (event: JobEvent): void => {
    if (event.type === 'analysis') [checkpoint, reference].forEach(requireUnchanged);
    emit(event);
  };
  await whileUnchanged([checkpoint, reference], analyse(job, checkpoint, reference, device, guarded));
}
