import { inputError, messageOf } from '../../base/errors';
import { countOf } from '../../base/format';
import type { Sample } from '../../datasets/sample';
import { stopsOf, type Stops } from '../../datasets/tokenizer/stops';
import type { TokenizedSet } from '../../datasets/tokenizer/tokenize';
import { loadResponses, saveResponses, shareResponses, type DrawnResponses } from '../../engine/cache/responseCache';
import type { Model } from '../../engine/openModels';
import { draftsFor, type Draft, type SampledResponse, type SamplingRequest } from '../../engine/sampling/drafts';
import { sampleResponses } from '../../engine/sampling/generate';
import { digest } from '../../files/digest';
import { cacheFolder } from '../../files/folders';
import { DEFAULT_SAMPLING, type KlJob } from '../../protocol/jobs';
import type { SamplerReport, Sampling, TokenText } from '../../results/kl/result';
import type { ScoringContext } from '../scoring';
import type { SavedResponses } from './earlierResults';
import type { PreparedJob } from './prepare';
import { ServerSampling } from './serverSampling';

/** Raise this whenever a seed would give other responses than before. */
const SAMPLER_VERSION = 1;

/** The job's sets with their responses, and the server that drew those, if one did. */
export interface AnsweredSets {
  sets: TokenizedSet[];
  drawnBy?: SamplerReport;
}

/** Fills in the responses of a job's prompt-only sets, from any of its models. */
export class ResponseSampler {
  readonly sampling: Sampling;
  /** Covers all that decides the responses, except the model. */
  readonly key: string;
  private readonly request: SamplingRequest;

  constructor(
    private readonly job: KlJob,
    private readonly prepared: PreparedJob,
    private readonly context: ScoringContext,
  ) {
    const { sets, maxLength, endIds } = prepared;
    const asked = job.sampling ?? {};
    const numbers = {
      responses: asked.responses ?? DEFAULT_SAMPLING.responses,
      temperature: asked.temperature ?? job.temperature,
      topP: asked.topP ?? DEFAULT_SAMPLING.topP,
      maxNewTokens: asked.maxNewTokens ?? DEFAULT_SAMPLING.maxNewTokens,
      seed: job.text?.seed ?? 0,
    };
    const stop = [...new Set(asked.stop)].filter(Boolean).sort();
    this.sampling = { ...numbers, stop };
    const { ids, isFinished } = this.stopsIn(stop);
    const ends = new Set([...endIds, ...sets.flatMap(({ closingIds }) => closingIds), ...ids].sort((a, b) => a - b));
    // A prompt that fills the limit gets no response, so what lies beyond it does not matter.
    const prompts = sets.flatMap(({ samples }) =>
      samples.flatMap(({ context }) => (context ? [context.slice(0, maxLength)] : [])),
    );
    this.request = { ...numbers, prompts, maxLength, endIds: ends, isFinished };
    this.key = digest(SAMPLER_VERSION, this.sampling, prompts, maxLength, [...ends]);
  }

  /** The job's sets with the model's responses, if those are in the cache. */
  cached(model: Model): AnsweredSets | undefined {
    const responses = loadResponses(this.keyOf(model.stamp));
    return responses && this.setsWith(responses);
  }

  /** The job's sets with responses that are sampled now. */
  async sample(model: Model, onProgress: (fraction: number, tokens: number) => void): Promise<AnsweredSets> {
    const { device, warn } = this.context;
    const { memoryBytes, samplerUrl } = this.job;
    const responses =
      samplerUrl === undefined
        ? { responses: await sampleResponses(model, this.request, { device: device.name, memoryBytes, onProgress }) }
        : await new ServerSampling(model, this.job, this.prepared, this.context).draw(
            samplerUrl,
            this.request,
            onProgress,
          );
    try {
      saveResponses(this.keyOf(model.stamp), responses);
    } catch (error) {
      warn(
        `The sampled responses could not be cached in ${cacheFolder()} (${messageOf(error)}), so they will be sampled again next time.`,
      );
    }
    return this.setsWith(responses);
  }

  /** The job's sets with the responses of a saved result. */
  adopt(model: Model, { responses: saved, sampler }: SavedResponses): AnsweredSets {
    const { responses: each, prompts } = this.request;
    const responses = { responses: prompts.map((_, index) => saved.slice(index * each, (index + 1) * each)), sampler };
    shareResponses(this.keyOf(model.stamp), responses);
    return this.setsWith(responses);
  }

  /** The key leaves out the device, so that all devices share one cache entry. It includes TF32, which changes responses. */
  keyOf(model: string): string {
    if (this.job.samplerUrl !== undefined) return digest(model, this.key, this.job.samplerUrl);
    return digest(this.context.device.precision === 'tf32' ? `${model} tf32` : model, this.key);
  }

  /** Each prompt becomes as many samples as it has responses. */
  private setsWith({ responses, sampler }: DrawnResponses): AnsweredSets {
    let next = 0;
    const sets = this.prepared.sets.map((set) => {
      if (set.origin.textSource === 'given') return set;
      const prompts: TokenText[] = [];
      const samples = set.samples.flatMap(({ context = [], ...sample }) => {
        prompts[sample.prompt] ??= {
          ids: context,
          text: this.prepared.tokenizer?.decode(context) ?? context.join(' '),
        };
        return responses[next++].map((response) => this.answered(sample, context, response));
      });
      return { ...set, samples, prompts };
    });
    return { sets, drawnBy: sampler };
  }

  /** The responses as they are before the first token. */
  get drafts(): Draft[] {
    return draftsFor(this.request).flatMap((drafts) => drafts.filter(({ mostTokens }) => mostTokens > 0));
  }

  /** KL on responses that were cut says nothing of how they would have gone on. */
  describeUnfinished(sets: TokenizedSet[], author: string): string[] {
    const responses = sets.flatMap(({ samples }) => samples.flatMap(({ response }) => response ?? []));
    const cut = responses.filter(({ ids, stopped }) => !stopped && ids.length > 0).length;
    const limits = `${countOf(this.sampling.maxNewTokens, 'new token')}, or ${this.prepared.maxLength} tokens including the prompt`;
    const share = `${cut} of ${countOf(responses.length, 'response')} from ${author}`;
    return cut === 0 ? [] : [`${share} reached the length limit (${limits}), so scoring stops there.`];
  }

  private answered(sample: Sample, context: number[], { ids, stopped }: SampledResponse): Sample {
    const text = this.prepared.tokenizer?.decodeFollowing(ids) ?? ids.join(' ');
    return {
      ...sample,
      // The ids themselves are scored: their text might tokenize otherwise.
      segments: ids.length > 0 ? [{ ids: context.concat(ids), start: context.length }] : [],
      truncated: !stopped,
      response: { ids, text, stopped },
    };
  }

  private stopsIn(stop: string[]): Stops {
    const { tokenizer, checkpoints } = this.prepared;
    if (stop.length === 0) return { ids: [] };
    if (tokenizer) return stopsOf(stop, tokenizer);
    const nextStep = "Copy the model's tokenizer files into this folder, or remove the stop strings";
    throw inputError(checkpoints[0].folder, 'stop strings cannot be detected without a tokenizer', nextStep);
  }
}
