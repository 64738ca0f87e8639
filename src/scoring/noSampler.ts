import { inputError } from '../protocol/errors';
import type { Sampling } from '../protocol/results';
import type { Model } from './openModels';

export interface SamplingRequest extends Omit<Sampling, 'stop'> {
  prompts: number[][];
  maxLength: number;
  endIds: ReadonlySet<number>;
  isFinished?: (ids: number[]) => boolean;
}

export interface SampledResponse {
  ids: number[];
  stopped: boolean;
}

export const sampleResponses: (
  model: Model,
  request: SamplingRequest,
  options: object,
) => Promise<SampledResponse[][]> = (model) =>
  Promise.reject(inputError(model.folder, 'sampling is not built yet', 'Give the responses in the set'));
