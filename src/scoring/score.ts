import { cacheFolder } from '../files/folders';
import type { Decoder } from '../models/decoder';
import { inputError, messageOf } from '../protocol/errors';
import type { DeviceName, MatrixPrecision } from '../protocol/results';
import { bodyWork, planLimits, sumOf } from './budget';
import { checkLayerKinds } from './deviceCheck';
import { EXPORT_WORK, exportedLogits } from './exportedModel';
import { finalStates, type Pass } from './forward';
import { compareHeads, jensenShannonOf, type HeadScores } from './heads';
import { excerptsOf, fastModeFloor, type NoiseFloor } from './noiseFloor';
import { notFinite, whileUnchanged, type Model } from './openModels';
import { ReferenceCache } from './referenceCache';
import type { Rows } from './rows';
import { SharedLayers } from './sharedLayers';
import { buildTokenTree, type TokenTree } from './tokenTree';

/** Padding that only one model has may hold this much probability at a token, and still be left out. */
const MOST_LEFT_OUT = 1e-4;

export interface ScoringOptions {
  device: DeviceName;
  precision?: MatrixPrecision;
  memoryBytes: number | null;
  temperature: number;
  warn: (message: string) => void;
}

function requireFinite({ precision }: Pass['runtime'], model: Model, values: ArrayLike<number>): void {
  for (let index = 0; index < values.length; index++) {
    if (Number.isFinite(values[index])) continue;
    if (precision !== 'float16') throw notFinite(model.folder);
    throw inputError(
      model.folder,
      'its values are too large for float16, or not numbers',
      'Choose the precision "float32"',
    );
  }
}

async function statesOf(pass: Pass, model: Model, shared?: SharedLayers): Promise<Rows> {
  const { decoder, onnxFile = '', vocabSize } = model;
  const unknown = pass.tree.rowTargets.find((id) => id >= vocabSize);
  if (unknown !== undefined)
    throw inputError(
      model.folder,
      `it has no token ${unknown}, which the text holds`,
      'Pick the model that training started from',
    );
  if (decoder) await checkLayerKinds(pass.runtime.device, decoder);
  const run = async (): Promise<Rows> => {
    if (!decoder) return exportedLogits(pass, { file: onnxFile, vocabSize });
    const inputs = await shared?.statesFor(pass, decoder);
    return finalStates(pass, decoder, inputs, inputs && shared?.count);
  };
  const states = await whileUnchanged([model], run());
  for (let row = 0; row < states.count; row++) requireFinite(pass.runtime, model, states.read(row, row + 1));
  return states;
}

/** Scores checkpoints on one text, against one pass of the reference. Close it when done. */
export class TextScorer {
  readonly plan: Omit<Pass, 'onWork'>;
  /** An export's logits are too large to keep. */
  private readonly cache: ReferenceCache | undefined;
  private readonly shared: SharedLayers | undefined;
  private referenceStates: Rows | undefined;
  private measuredFloor: NoiseFloor | undefined;

  constructor(
    private readonly reference: Model,
    private readonly checkpoints: Model[],
    tree: TokenTree,
    private readonly options: ScoringOptions,
  ) {
    const decoders = [reference, ...checkpoints].flatMap(({ decoder }) => decoder ?? []);
    const size = { decoders, tokens: tree.tokens.length, longest: tree.longest };
    const limits = planLimits(options.device, options.memoryBytes, size);
    const { device, precision = 'float32' } = options;
    this.plan = { runtime: { device, precision }, tree, limits };
    const key = `${reference.fingerprint} ${precision}`;
    this.cache = reference.decoder && new ReferenceCache(key, reference.decoder.hiddenSize, this.plan);
    this.referenceStates = this.cache?.load();
    const sample = checkpoints[0]?.decoder;
    const runsSeveral = checkpoints.length > 1 || !this.referenceReady;
    this.shared = reference.decoder && sample && runsSeveral ? new SharedLayers(reference.decoder, sample) : undefined;
  }

  get referenceReady(): boolean {
    return this.referenceStates !== undefined;
  }

  /** What scoring every checkpoint will report as work, and how many tokens go through a model for it. */
  estimate(headPasses = 1): { work: number; tokens: number } {
    const { reference, checkpoints } = this;
    const { tokens, rowNodes } = this.plan.tree;
    const running = this.referenceReady ? checkpoints : [reference, ...checkpoints];
    const spared = (decoder: Decoder): number =>
      bodyWork({ ...decoder, layers: decoder.layers.slice(0, this.shared?.count ?? 0) });
    const bodies =
      sumOf(running, ({ decoder }) => (decoder ? bodyWork(decoder) - spared(decoder) : EXPORT_WORK)) +
      (reference.decoder ? spared(reference.decoder) : 0);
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
    this.referenceStates = await statesOf({ ...this.plan, onWork }, this.reference, this.shared);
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
    const ours = { head: checkpoint.decoder?.head, states: await statesOf(pass, checkpoint, this.shared) };
    try {
      const comparing = compareHeads(pass, ours, theirs, this.options.temperature);
      const scores = await whileUnchanged([checkpoint, reference], comparing);
      const { leftOut, logMass } = scores;
      requireFinite(pass.runtime, reference, scores.refEntropy);
      requireFinite(pass.runtime, checkpoint, scores.kl);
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

  /**
   * A fast mode's rounding depends much on the model, so there the device's floor is raised to what the reference itself
   * shows against float32 on the CPU.
   */
  async noiseFloor(ofDevice: NoiseFloor): Promise<NoiseFloor> {
    const { reference, options } = this;
    if (this.plan.runtime.precision === 'float32' || !reference.decoder) return ofDevice;
    if (this.measuredFloor) return this.measuredFloor;
    const { head } = reference.decoder;
    const tree = buildTokenTree(excerptsOf(this.plan.tree));
    const fast = new TextScorer(reference, [], tree, options);
    const exact = new TextScorer(reference, [], tree, { ...options, device: 'cpu', precision: 'float32' });
    const onWork = (): void => undefined;
    try {
      const [p, q] = [await fast.runReference(onWork), await exact.runReference(onWork)];
      const scores = await compareHeads(
        { ...fast.plan, onWork },
        { head, states: p },
        { head, states: q },
        options.temperature,
      );
      return (this.measuredFloor = fastModeFloor(scores, ofDevice));
    } finally {
      fast.close();
      exact.close();
    }
  }

  close(): void {
    this.shared?.close();
    this.referenceStates?.close();
  }
}
