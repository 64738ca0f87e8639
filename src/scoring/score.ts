import { requireUnchanged } from '../checkpoints/checkpoint';
import { cacheFolder } from '../files/folders';
import { inputError, messageOf } from '../protocol/errors';
import type { DeviceName } from '../protocol/results';
import { bodyWork, planLimits } from './budget';
import { finalStates, type Pass } from './forward';
import { compareHeads } from './heads';
import type { Model } from './openModels';
import { ReferenceCache } from './referenceCache';
import type { Rows } from './rows';
import type { TokenTree } from './tokenTree';
import type { TokenScores } from './vocabularySums';

export interface ScoringOptions {
  device: DeviceName;
  memoryBytes: number | null;
  temperature: number;
  warn: (message: string) => void;
}

/** A file that vanishes or changes mid-read explains a failure better than the runtime's own error. */
export async function whileUnchanged<T>(models: Model[], work: Promise<T>): Promise<T> {
  return work.finally(() => models.forEach(requireUnchanged));
}

export function requireFinite(model: Model, values: ArrayLike<number>): void {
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

/** Scores checkpoints on one text, against one pass of the reference. Close it when done. */
export class TextScorer {
  private readonly plan: Omit<Pass, 'onWork'>;
  private readonly cache: ReferenceCache;
  private referenceStates: Rows | undefined;

  constructor(
    private readonly reference: Model,
    private readonly checkpoints: Model[],
    tree: TokenTree,
    private readonly options: ScoringOptions,
  ) {
    const decoders = [reference, ...checkpoints].map(({ decoder }) => decoder);
    const size = { decoders, tokens: tree.tokens.length, longest: tree.longest };
    const limits = planLimits(options.device, options.memoryBytes, size);
    this.plan = { runtime: { device: options.device }, tree, limits };
    this.cache = new ReferenceCache(reference.fingerprint, reference.decoder.hiddenSize, this.plan);
    this.referenceStates = this.cache.load();
  }

  get referenceReady(): boolean {
    return this.referenceStates !== undefined;
  }

  /** What scoring every checkpoint will report as work, and how many tokens go through a model for it. */
  estimate(): { work: number; tokens: number } {
    const { reference, checkpoints } = this;
    const { tokens, rowNodes } = this.plan.tree;
    const running = this.referenceReady ? checkpoints : [reference, ...checkpoints];
    const bodies = running.reduce((total, { decoder }) => total + bodyWork(decoder), 0);
    const heads = checkpoints.reduce(
      (total, { decoder }) => total + decoder.vocabSize * (decoder.hiddenSize + reference.decoder.hiddenSize),
      0,
    );
    return { work: bodies * tokens.length + heads * rowNodes.length, tokens: running.length * tokens.length };
  }

  /** Does nothing where the reference has run or was cached. */
  async runReference(onWork: Pass['onWork']): Promise<Rows> {
    if (this.referenceStates) return this.referenceStates;
    this.referenceStates = await statesOf({ ...this.plan, onWork }, this.reference);
    try {
      this.cache.save(this.referenceStates);
    } catch (error) {
      this.options.warn(
        `The reference could not be cached in ${cacheFolder()} (${messageOf(error)}), so it will run again next time.`,
      );
    }
    return this.referenceStates;
  }

  async score(checkpoint: Model, onWork: Pass['onWork']): Promise<TokenScores> {
    const { reference } = this;
    const pass = { ...this.plan, onWork };
    const theirs = { head: reference.decoder.head, states: await this.runReference(onWork) };
    const ours = { head: checkpoint.decoder.head, states: await statesOf(pass, checkpoint) };
    try {
      const comparing = compareHeads(pass, ours, theirs, this.options.temperature);
      const scores = await whileUnchanged([checkpoint, reference], comparing);
      requireFinite(reference, scores.refEntropy);
      requireFinite(checkpoint, scores.kl);
      return scores;
    } finally {
      ours.states.close();
    }
  }

  close(): void {
    this.referenceStates?.close();
  }
}
