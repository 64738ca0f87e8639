/** Has the user's inference server draw a model's responses, and makes sure that it holds that model. */
import { basename } from 'node:path';
import { inputError, InputError } from '../../base/errors';
import { formatNumber } from '../../base/format';
import { sumOf } from '../../base/lists';
import type { Segment } from '../../datasets/sample';
import type { DrawnResponses } from '../../engine/cache/responseCache';
import { buildTokenTree } from '../../engine/forward/tokenTree';
import { KlEvaluator } from '../../engine/klEvaluator';
import type { Model } from '../../engine/openModels';
import { draftsFor, isComplete, type SamplingRequest } from '../../engine/sampling/drafts';
import { connect, type Server } from '../../engine/sampling/server/connection';
import { drawOnServer, type ServerDraft } from '../../engine/sampling/server/drawOnServer';
import type { KlJob } from '../../protocol/jobs';
import { mismatchOf } from '../../results/kl/mismatch';
import type { Mismatch } from '../../results/kl/result';
import type { ScoringContext } from '../scoring';
import type { PreparedJob } from './prepare';

/** In nats per token. docs/devices.md has the measurements behind both limits. */
const MOST_MEAN_GAP = 0.3;
/** Rounding moves a server away from every model alike, so it is never this much nearer to another. */
const NEARER_BY = 2;
/** Below this, two models are the same as far as sampling goes. */
const NEGLIGIBLE_GAP = 1e-3;
/** The starts of some responses are checked first, so that a wrong server is refused before it has drawn the rest. */
const PROBE = { responses: 32, tokens: 32 };

const segmentOf = ({ prompt, ids }: ServerDraft): Segment => ({ ids: prompt.concat(ids), start: prompt.length });

export class ServerSampling {
  private readonly isReference: boolean;

  constructor(
    private readonly author: Model,
    private readonly job: KlJob,
    private readonly prepared: PreparedJob,
    private readonly context: ScoringContext,
  ) {
    this.isReference = author === prepared.reference;
  }

  async draw(
    url: string,
    request: SamplingRequest,
    onProgress: (fraction: number, tokens: number) => void,
  ): Promise<DrawnResponses> {
    const { author } = this;
    const onWait = this.context.warn;
    const names = [...new Set([author.folder, this.nameOf(author)])];
    // A job is cancelled by ending its process, which closes the connections.
    const server = await connect(url, names, { signal: new AbortController().signal, onWait });
    const byPrompt = draftsFor(request).map((each) => each.map((draft): ServerDraft => ({ ...draft, logProbs: [] })));
    const drafts = byPrompt.flat().filter(({ mostTokens }) => mostTokens > 0);
    const longest = drafts.reduce((most, { prompt, mostTokens }) => Math.max(most, prompt.length + mostTokens), 0);
    if (longest > server.context)
      throw inputError(
        server.origin,
        `the server's context length is ${server.context} tokens, but a prompt with its response may need ${longest}`,
        `Restart the server with a longer context, or lower the maximum length (--max-length ${server.context})`,
      );
    const onDrawn = (): void =>
      onProgress(
        sumOf(drafts, (draft) => (isComplete(draft) ? 1 : draft.ids.length / draft.mostTokens)) / drafts.length,
        sumOf(drafts, ({ ids }) => ids.length),
      );

    const probes = drafts.filter((_, at) => at % Math.ceil(drafts.length / PROBE.responses) === 0);
    await drawOnServer(server, probes, request, { upTo: PROBE.tokens, onWait, onDrawn });
    const temperature = await this.checkProbes(server, probes, request.temperature);
    await drawOnServer(server, drafts, request, { onWait, onDrawn });
    const mismatch = await this.mismatchOn(server, drafts, author, temperature);
    this.requireNear(server, mismatch);
    return {
      responses: byPrompt.map((each) => each.map(({ ids, stopped }) => ({ ids, stopped }))),
      sampler: {
        server: server.origin,
        model: server.model,
        author: this.isReference ? 'reference' : 'checkpoint',
        drawnAt: new Date().toISOString(),
        temperature,
        mismatch,
      },
    };
  }

  /**
   * Returns the temperature of the server's log-probabilities. vLLM and llama.cpp report them before the sampling
   * temperature and SGLang after it, but two of them can be told otherwise, so the one that fits is taken.
   */
  private async checkProbes(server: Server, probes: ServerDraft[], sampledAt: number): Promise<number> {
    const { reference, checkpoints } = this.prepared;
    const fitOf = async (model: Model): Promise<{ temperature: number; mismatch: Mismatch }> => {
      const fits = [];
      for (const temperature of new Set([1, sampledAt || 1]))
        fits.push({ temperature, mismatch: await this.mismatchOn(server, probes, model, temperature) });
      return fits.sort((first, second) => first.mismatch.meanGap - second.mismatch.meanGap)[0];
    };
    const { temperature, mismatch } = await fitOf(this.author);
    // A server with some checkpoint of the run is nearer to the first or the last than to the reference.
    const rivals = this.isReference ? [checkpoints[checkpoints.length - 1], checkpoints[0]] : [reference];
    for (const rival of new Set(mismatch.meanGap > NEGLIGIBLE_GAP ? rivals : [])) {
      const fit = await fitOf(rival).catch((error: unknown) => {
        // A damaged checkpoint fails at its own turn.
        if (!(error instanceof InputError)) throw error;
      });
      if (!fit || !(fit.mismatch.meanGap * NEARER_BY < mismatch.meanGap)) continue;
      const [own, other] = [mismatch, fit.mismatch].map(({ meanGap }) => formatNumber(meanGap));
      const evidence = `its log-probabilities differ from that model's by ${own} nats per token, but by only ${other} from those of ${this.nameOf(rival)}`;
      throw this.refusal(server, evidence);
    }
    this.requireNear(server, mismatch);
    return temperature;
  }

  private requireNear(server: Server, { tokens, meanGap }: Mismatch): void {
    if (tokens === 0)
      throw inputError(
        server.origin,
        'the server returned no log-probabilities, so RunLens cannot check which model it is serving',
        'Use another server',
      );
    if (meanGap <= MOST_MEAN_GAP) return;
    const gap = `${formatNumber(meanGap)} nats per token`;
    throw this.refusal(
      server,
      `its log-probabilities differ from that model's by ${gap}, and rounding explains at most ${MOST_MEAN_GAP}`,
    );
  }

  private async mismatchOn(
    server: Server,
    drafts: ServerDraft[],
    model: Model,
    temperature: number,
  ): Promise<Mismatch> {
    const unknown = drafts.flatMap(({ ids }) => ids).find((id) => id >= this.prepared.vocabSize);
    if (unknown !== undefined)
      throw this.refusal(server, `it sampled token ${unknown}, which is not in that model's vocabulary`);
    const { warn, device } = this.context;
    const tree = buildTokenTree(drafts.map(segmentOf));
    const options = { device: device.name, precision: device.precision, memoryBytes: this.job.memoryBytes, warn };
    const evaluator = new KlEvaluator(model, [], tree, { ...options, temperature });
    try {
      const onWork = (): void => undefined;
      const states = await evaluator.runReference(onWork);
      const [{ logProb }] = await evaluator.compare([{ checkpoint: model, states }], onWork);
      const ours = tree.segmentRows.flatMap((rows) => Array.from(rows, (row) => logProb[row]));
      return mismatchOf(
        drafts.flatMap(({ logProbs }) => logProbs),
        ours,
      );
    } finally {
      evaluator.close();
    }
  }

  private refusal({ origin }: Server, evidence: string): InputError {
    const wanted = this.isReference ? `the reference, ${this.nameOf(this.author)}` : this.nameOf(this.author);
    const nextStep = this.isReference
      ? "Serve the reference, or score only the server's checkpoint, on that checkpoint's own samples (--text checkpoint)"
      : 'Serve that checkpoint, or sample without a server';
    return inputError(origin, `this server is not serving ${wanted}: ${evidence}`, nextStep, 'mismatch');
  }

  private nameOf(model: Model): string {
    return model === this.prepared.reference ? this.job.reference.name : basename(model.folder);
  }
}
