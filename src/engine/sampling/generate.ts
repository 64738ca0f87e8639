import { inputError } from '../../base/errors';
import { sumOf } from '../../base/lists';
import { longTextsBeyond, type Decoder } from '../../models/decoder';
import type { DeviceName } from '../../results/result';
import { checkSampling } from '../devices/deviceCheck';
import { notFinite, whileUnchanged, type Model } from '../openModels';
import { shrinkingToFit } from '../outOfMemory';
import { decodeInBatches } from './batches';
import {
  draftsFor,
  isComplete,
  LogitsNotFinite,
  type Draft,
  type SampledResponse,
  type SamplingRequest,
} from './drafts';
import { planSampling, samplingSizeOf } from './samplingPlan';

/** Running out of memory halves the share of the budget in use, down to this. */
const LEAST_SHARE = 1 / 64;

interface SamplingOptions {
  device: DeviceName;
  memoryBytes: number | null;
  /** `tokens` is how many have been drawn so far. */
  onProgress: (fraction: number, tokens: number) => void;
}

function decoderToSample({ folder, decoder }: Model, longest: number): Decoder {
  if (!decoder)
    throw inputError(folder, 'responses cannot be sampled from an ONNX export', 'Use a set that already has responses');
  const beyond = longTextsBeyond(decoder);
  if (longest <= beyond) return decoder;
  throw inputError(
    folder,
    `this model's LongRoPE changes the encoding of every position once a sequence exceeds ${beyond} tokens`,
    `Sample with a maximum length of at most ${beyond}`,
  );
}

async function decodeAll(
  model: Model,
  all: Draft[],
  request: SamplingRequest,
  { device, memoryBytes, onProgress }: SamplingOptions,
  share: number,
): Promise<void> {
  const drafts = all.filter((draft) => !isComplete(draft));
  if (drafts.length === 0) return;
  const size = samplingSizeOf(drafts);
  const decoder = decoderToSample(model, size.longest);
  const plan = planSampling(device, memoryBytes, decoder, { ...size, share });
  await checkSampling(device, decoder, plan.loop !== undefined);
  const report = (): void =>
    onProgress(
      sumOf(all, (draft) => (isComplete(draft) ? 1 : draft.ids.length / draft.mostTokens)) / all.length,
      sumOf(all, ({ ids }) => ids.length),
    );
  await decodeInBatches({ device }, decoder, drafts, request, plan, report).catch((error: unknown) => {
    throw error instanceof LogitsNotFinite ? notFinite(model.folder) : error;
  });
}

/** Returns each prompt's responses. */
export async function sampleResponses(
  model: Model,
  request: SamplingRequest,
  options: SamplingOptions,
): Promise<SampledResponse[][]> {
  const byPrompt = draftsFor(request);
  let share = 1;
  const decodeTheRest = async (): Promise<void> => {
    const fresh = draftsFor(request).flat();
    byPrompt.flat().forEach((draft, index) => isComplete(draft) || Object.assign(draft, fresh[index]));
    await decodeAll(
      model,
      byPrompt.flat().filter(({ mostTokens }) => mostTokens > 0),
      request,
      options,
      share,
    );
  };
  await whileUnchanged(
    [model],
    shrinkingToFit(options.device, () => (share /= 2) >= LEAST_SHARE, decodeTheRest),
  );
  return byPrompt.map((responses) => responses.map(({ ids, stopped }) => ({ ids, stopped })));
}
