/** Turns a request for an analysis into the work that is still missing from what is saved. */
import { inputError } from '../base/errors';
import { runOf } from '../checkpoints/runFolder';
import { statOf } from '../files/read';
import type { AnalysisJob, Rescoring } from '../protocol/jobs';
import { evenlySpaced } from '../results/analyses/attribution';
import type { KlResult } from '../results/kl/result';
import { overridesFor } from '../runs/training/overrides';
import { loadAttribution, loadJensenShannon, loadTokenShifts } from '../store/analyses';
import { loadTokens, requireResult } from '../store/results';
import type { AnalysisJobRequest } from './request';

function rescoringOf(
  run: string,
  result: KlResult,
  memoryBytes: number | null,
): Rescoring & Pick<AnalysisJob, 'checkpoint' | 'reference' | 'overrides' | 'memoryBytes'> {
  const { path, fingerprint, reference, overrides, temperature } = result;
  if (!statOf(path))
    throw inputError(
      path,
      'this checkpoint has been deleted, and this analysis needs its weights',
      'Choose a checkpoint that is still on disk',
    );
  return {
    checkpoint: path,
    reference,
    overrides,
    memoryBytes,
    scored: { checkpoint: { path, fingerprint }, reference },
    temperature,
    texts: loadTokens(run, result).texts,
  };
}

export function jensenShannonJob(run: string, result: KlResult, memoryBytes: number | null): AnalysisJob {
  return { kind: 'jensen-shannon', ...rescoringOf(run, result, memoryBytes) };
}

/** Continues from what is saved for the same samples. Undefined if nothing is left. `mostSamples` of 0 takes all. */
export function attributionJob(
  run: string,
  result: KlResult,
  { halves = false, mostSamples, memoryBytes }: { halves?: boolean; mostSamples: number; memoryBytes: number | null },
): AnalysisJob | undefined {
  const samples = result.sets.map((set) =>
    evenlySpaced(
      set.samples.flatMap(({ tokens }, index) => (tokens > 0 ? [index] : [])),
      mostSamples,
    ),
  );
  const saved = loadAttribution(run, result);
  const earlier = JSON.stringify(saved?.samples) === JSON.stringify(samples) ? saved : undefined;
  const count = (kind: string): number => earlier?.restored.filter((part) => part.kind === kind).length ?? 0;
  if (earlier?.complete && (!halves || count('attention') + count('mlp') === 2 * count('block'))) return undefined;
  const rescoring = rescoringOf(run, result, memoryBytes);
  const texts = samples.map((chosen, set) => chosen.map((sample) => rescoring.texts[set][sample]));
  return { kind: 'attribution', ...rescoring, texts, samples, halves, earlier };
}

/** Undefined if all of it is saved. */
export function analysisJobOf(request: AnalysisJobRequest): AnalysisJob | undefined {
  if (request.kind === 'weights')
    return { ...request, overrides: overridesFor([request.checkpoint], request.reference.path) };
  const { checkpoint, of, memoryBytes } = request;
  const [run, result] = [runOf(checkpoint), requireResult(of)];
  if (request.kind === 'attribution') return attributionJob(run, result, request);
  if (request.kind === 'token-shifts')
    return loadTokenShifts(run, result) ? undefined : { kind: request.kind, ...rescoringOf(run, result, memoryBytes) };
  return loadJensenShannon(run, result) ? undefined : jensenShannonJob(run, result, memoryBytes);
}
