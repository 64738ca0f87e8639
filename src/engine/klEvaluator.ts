import { inputError, messageOf, type InputError } from '../base/errors';
import { sumOf } from '../base/lists';
import { cacheFolder } from '../files/folders';
import type { Decoder } from '../models/decoder';
import type { MatrixPrecision } from '../results/kl/result';
import type { DeviceName } from '../results/result';
import { planLimits } from './budget';
import { StatesCache } from './cache/statesCache';
import { checkLayerKinds } from './devices/deviceCheck';
import { excerptsOf, fastModeFloor, type NoiseFloor } from './devices/noiseFloor';
import { EXPORT_WORK, exportedLogits } from './forward/exportedModel';
import { finalStates, type Pass } from './forward/forward';
import { inPieces, type Rows } from './forward/rows';
import { SharedLayers } from './forward/sharedLayers';
import { buildTokenTree, type TokenTree } from './forward/tokenTree';
import {
  compareHeads,
  compareHeadsTogether,
  jensenShannonOf,
  tokenMassesOf,
  type HeadInput,
  type HeadScores,
  type SecondPass,
} from './heads/heads';
import { jobSizeOf } from './memoryNeeds';
import { notFinite, whileUnchanged, type Model } from './openModels';
import { bodyWork, weightsOf } from './work';

/** Vocabulary padding that only one model has is ignored if it gets at most this probability at every token. */
const MOST_LEFT_OUT = 1e-4;

interface ScoringOptions {
  device: DeviceName;
  precision?: MatrixPrecision;
  memoryBytes: number | null;
  temperature: number;
  warn: (message: string) => void;
}

export interface CheckpointStates {
  checkpoint: Model;
  states: Rows;
}

function notNumbers({ precision }: Pass['runtime'], model: Model): InputError {
  if (precision !== 'float16') return notFinite(model.folder);
  return inputError(model.folder, "this model's values overflow float16 or are NaN", 'Choose the precision "float32"');
}

/**
 * Fails a job early. The final norm spreads a NaN over its row, so one number of each row is enough, and whatever this
 * misses makes the head's sums NaN.
 */
function looksFinite(states: Rows): boolean {
  for (const piece of inPieces(states))
    for (let at = 0; at < piece.length; at += at < states.width ? 1 : states.width)
      if (!Number.isFinite(piece[at])) return false;
  return true;
}

function requireOneVocabulary({ folder }: Model, leftOut: number): void {
  if (!(leftOut > MOST_LEFT_OUT)) return;
  const cause = `this model's and the reference's vocabularies are padded to different sizes, and the extra tokens get up to ${leftOut.toPrecision(2)} of the probability`;
  throw inputError(
    folder,
    cause,
    'KL needs both models to have the same vocabulary, so use the model that training started from as the reference',
  );
}

function headInput({ decoder }: Model, states: Rows): HeadInput {
  return { head: decoder?.head, states };
}

async function statesOf(pass: Pass, model: Model, shared?: SharedLayers): Promise<Rows> {
  const { decoder, onnxFile = '', vocabSize } = model;
  const unknown = pass.tree.rowTargets.find((id) => id >= vocabSize);
  if (unknown !== undefined)
    throw inputError(
      model.folder,
      `the text contains token ${unknown}, which is not in this model's vocabulary`,
      'Use the model that training started from as the reference',
    );
  if (decoder) await checkLayerKinds(pass.runtime.device, decoder);
  const run = async (): Promise<Rows> => {
    if (!decoder) return exportedLogits(pass, { file: onnxFile, vocabSize });
    const inputs = await shared?.statesFor(pass, decoder);
    return finalStates(pass, decoder, inputs, inputs && shared?.count);
  };
  const states = await whileUnchanged([model], run());
  if (!looksFinite(states)) throw notNumbers(pass.runtime, model);
  return states;
}

/** Scores checkpoints on one token tree, against a single forward pass of the reference. Close it when done. */
export class KlEvaluator {
  readonly plan: Omit<Pass, 'onWork'>;
  private readonly cache: StatesCache | undefined;
  private readonly shared: SharedLayers | undefined;
  private referenceStates: Rows | undefined;
  private measuredFloor: NoiseFloor | undefined;

  constructor(
    readonly reference: Model,
    private readonly checkpoints: Model[],
    tree: TokenTree,
    private readonly options: ScoringOptions,
  ) {
    const decoders = [reference, ...checkpoints].flatMap(({ decoder }) => decoder ?? []);
    const limits = planLimits(options.device, options.memoryBytes, jobSizeOf(tree, decoders));
    const { device, precision = 'float32' } = options;
    this.plan = { runtime: { device, precision }, tree, limits };
    this.cache = this.cacheOf(reference);
    this.referenceStates = this.cache?.load();
    const example = checkpoints[0]?.decoder;
    const runsSeveral = checkpoints.length > 1 || !this.referenceReady;
    this.shared =
      reference.decoder && example && runsSeveral ? new SharedLayers(reference.decoder, example) : undefined;
  }

  get referenceReady(): boolean {
    return this.referenceStates !== undefined;
  }

  /** An ONNX export has no cache, as its logits are too large. `purpose` keeps entries apart from a reference's. */
  cacheOf({ decoder, stamp }: Model, ...purpose: string[]): StatesCache | undefined {
    const key = [stamp, this.plan.runtime.precision, ...purpose].join(' ');
    return decoder && new StatesCache(key, decoder.hiddenSize, this.plan);
  }

  /** The total work that scoring every checkpoint will report, and how many tokens go through a model. */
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
    this.referenceStates = await statesOf(this.passFor(this.reference, onWork), this.reference, this.shared);
    try {
      this.cache?.save(this.referenceStates);
    } catch (error) {
      this.options.warn(
        `The reference's hidden states could not be cached in ${cacheFolder()} (${messageOf(error)}), so the reference will run again next time.`,
      );
    }
    return this.referenceStates;
  }

  /** The caller closes the states. */
  runCheckpoint(checkpoint: Model, onWork: Pass['onWork']): Promise<Rows> {
    return statesOf(this.passFor(checkpoint, onWork), checkpoint, this.shared);
  }

  /** If there are several checkpoints, all must have the reference's vocabulary size. */
  async compare(members: CheckpointStates[], onWork: Pass['onWork']): Promise<HeadScores[]> {
    const { reference, plan, options } = this;
    const checkpoints = members.map(({ checkpoint }) => checkpoint);
    const theirs = headInput(reference, await this.runReference(onWork));
    const ours = members.map(({ checkpoint, states }) => headInput(checkpoint, states));
    const comparing = compareHeadsTogether({ ...plan, onWork }, ours, theirs, options.temperature);
    const all = await whileUnchanged([...checkpoints, reference], comparing);
    all.forEach(({ refEntropy, kl, leftOut }, index) => {
      if (!refEntropy.every(Number.isFinite)) throw notNumbers(plan.runtime, reference);
      if (!kl.every(Number.isFinite)) throw notNumbers(plan.runtime, checkpoints[index]);
      requireOneVocabulary(checkpoints[index], leftOut);
    });
    return all;
  }

  jensenShannon(checkpoint: Model, onWork: Pass['onWork']): Promise<Float64Array> {
    return this.inSecondPass(checkpoint, onWork, jensenShannonOf);
  }

  tokenMasses(checkpoint: Model, uses: Float64Array[], onWork: Pass['onWork']): ReturnType<typeof tokenMassesOf> {
    return this.inSecondPass(checkpoint, onWork, (second) => tokenMassesOf(second, uses));
  }

  private async inSecondPass<T>(
    checkpoint: Model,
    onWork: Pass['onWork'],
    work: (second: SecondPass) => Promise<T>,
  ): Promise<T> {
    const q = headInput(this.reference, await this.runReference(onWork));
    const states = await this.runCheckpoint(checkpoint, onWork);
    try {
      const [{ logMass }] = await this.compare([{ checkpoint, states }], onWork);
      const { temperature } = this.options;
      return await work({ pass: { ...this.plan, onWork }, p: headInput(checkpoint, states), q, temperature, logMass });
    } finally {
      states.close();
    }
  }

  /**
   * In a fast mode rounding depends strongly on the model, so the device's floor is raised to the error that the
   * reference itself shows against float32 on the CPU.
   */
  async noiseFloor(ofDevice: NoiseFloor): Promise<NoiseFloor> {
    const { reference, options } = this;
    if (this.plan.runtime.precision === 'float32' || !reference.decoder) return ofDevice;
    if (this.measuredFloor) return this.measuredFloor;
    const { head } = reference.decoder;
    const tree = buildTokenTree(excerptsOf(this.plan.tree));
    const fast = new KlEvaluator(reference, [], tree, options);
    const exact = new KlEvaluator(reference, [], tree, { ...options, device: 'cpu', precision: 'float32' });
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

  /** A GPU loads a whole head or many layers at once, so they are prefetched to keep it from waiting for the disk. */
  private passFor(model: Model, onWork: Pass['onWork']): Pass {
    const { limits } = this.plan;
    if (!limits.blocksAtOnce || !model.decoder) return { ...this.plan, onWork };
    const next = this.checkpoints[this.checkpoints.indexOf(model) + 1]?.decoder;
    const firstStage = next ? weightsOf(next.layers.slice(0, limits.stageLayers(next))) : [];
    return { ...this.plan, onWork, weightsAfter: [model.decoder.head.weight, ...firstStage] };
  }
}
