import { cacheFolder } from '../files/folders';
import { inputError, messageOf } from '../protocol/errors';
import type { DeviceName } from '../protocol/results';
import { bodyWork, planLimits, sumOf } from './budget';
import { checkLayerKinds } from './deviceCheck';
import { EXPORT_WORK, exportedLogits } from './exportedModel';
import { finalStates, type Pass } from './forward';
import { compareHeads, jensenShannonOf, type HeadScores } from './heads';
import { notFinite, whileUnchanged, type Model } from './openModels';
import { ReferenceCache } from './referenceCache';
import type { Rows } from './rows';
import type { TokenTree } from './tokenTree';

/** Padding that only one model has may hold this much probability at a token, and still be left out. */
const MOST_LEFT_OUT = 1e-4;

export interface ScoringOptions {
  device: DeviceName;
  memoryBytes: number | null;
  temperature: number;
  warn: (message: string) => void;
}

function requireFinite(model: Model, values: ArrayLike<number>): void {
  for (let index = 0; index < values.length; index++)
    if (!Number.isFinite(values[index])) throw notFinite(model.folder);
}

async function statesOf(pass: Pass, model: Model): Promise<Rows> {
  const { decoder, onnxFile = '', vocabSize } = model;
  const unknown = pass.tree.rowTargets.find((id) => id >= vocabSize);
  if (unknown !== undefined)
    throw inputError(
      model.folder,
      `it has no token ${unknown}, which the text holds`,
      'Pick the model that training started from',
    );
  if (decoder) await checkLayerKinds(pass.runtime.device, decoder);
  const running = decoder ? finalStates(pass, decoder) : exportedLogits(pass, { file: onnxFile, vocabSize });
  const states = await whileUnchanged([model], running);
  for (let row = 0; row < states.count; row++) requireFinite(model, states.read(row, row + 1));
  return states;
}

/** Scores checkpoints on one text, against one pass of the reference. Close it when done. */
export class TextScorer {
  readonly plan: Omit<Pass, 'onWork'>;
  /** An export's logits are too large to keep. */
  private readonly cache: ReferenceCache | undefined;
  private referenceStates: Rows | undefined;

  constructor(
    private readonly reference: Model,
    private readonly checkpoints: Model[],
    tree: TokenTree,
    private readonly options: ScoringOptions,
  ) {
    const decoders = [reference, ...checkpoints].flatMap(({ decoder }) => decoder ?? []);
    const size = { decoders, tokens: tree.tokens.length, longest: tree.longest };
    const limits = planLimits(options.device, options.memoryBytes, size);
    this.plan = { runtime: { device: options.device }, tree, limits };
    this.cache =
      reference.decoder && new ReferenceCache(reference.fingerprint, reference.decoder.hiddenSize, this.plan);
    this.referenceStates = this.cache?.load();
  }

  get referenceReady(): boolean {
    return this.referenceStates !== undefined;
  }

  /** What scoring every checkpoint will report as work, and how many tokens go through a model for it. */
  estimate(headPasses = 1): { work: number; tokens: number } {
    const { reference, checkpoints } = this;
    const { tokens, rowNodes } = this.plan.tree;
    const running = this.referenceReady ? checkpoints : [reference, ...checkpoints];
    const bodies = sumOf(running, ({ decoder }) => (decoder ? bodyWork(decoder) : EXPORT_WORK));
    const perLogit = ({ decoder }: Model): number => decoder?.hiddenSize ?? 1;
    const heads = sumOf(
      checkpoints,
      (checkpoint) => checkpoint.vocabSize * (perLogit(checkpoint) + perLogit(reference)),
    );
    return {
      work: bodies * tokens.length + headPasses * heads * rowNodes.length,
      tokens: running.length * tokens.length,
    };
  }

  /** Does nothing where the reference has run or was cached. */
  async runReference(onWork: Pass['onWork']): Promise<Rows> {
    if (this.referenceStates) return this.referenceStates;
    this.referenceStates = await statesOf({ ...this.plan, onWork }, this.reference);
    try {
      this.cache?.save(this.referenceStates);
    } catch (error) {
      this.options.warn(
        `The reference could not be cached in ${cacheFolder()} (${messageOf(error)}), so it will run again next time.`,
      );
    }
    return this.referenceStates;
  }

  async score(
    checkpoint: Model,
    onWork: Pass['onWork'],
    withJensenShannon = false,
  ): Promise<HeadScores & { jensenShannon?: Float64Array }> {
    const { reference } = this;
    const pass = { ...this.plan, onWork };
    const theirs = { head: reference.decoder?.head, states: await this.runReference(onWork) };
    const ours = { head: checkpoint.decoder?.head, states: await statesOf(pass, checkpoint) };
    try {
      const comparing = compareHeads(pass, ours, theirs, this.options.temperature);
      const scores = await whileUnchanged([checkpoint, reference], comparing);
      const { leftOut, logMass } = scores;
      requireFinite(reference, scores.refEntropy);
      requireFinite(checkpoint, scores.kl);
      if (leftOut > MOST_LEFT_OUT) {
        const cause = `it and the reference are padded to different sizes, and the extra tokens get up to ${leftOut.toPrecision(2)} of the probability`;
        throw inputError(
          checkpoint.folder,
          cause,
          'KL needs one vocabulary, so pick the model that training started from',
        );
      }
      if (!withJensenShannon) return scores;
      return {
        ...scores,
        jensenShannon: await jensenShannonOf(pass, { p: ours, q: theirs }, this.options.temperature, logMass),
      };
    } finally {
      ours.states.close();
    }
  }

  close(): void {
    this.referenceStates?.close();
  }
}
