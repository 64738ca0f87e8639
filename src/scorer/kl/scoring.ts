import { inputError } from '../../base/errors';
import { sameWeights, hasAllPieces } from '../../checkpoints/checkpoint';
import { localModel } from '../../checkpoints/locate';
import type { TokenizedSet } from '../../datasets/tokenizer/tokenize';
import { KeptStages } from '../../engine/cache/keptStages';
import type { Workload } from '../../engine/cost';
import { GroupEvaluator } from '../../engine/groupEvaluator';
import type { HeadScores } from '../../engine/heads/heads';
import { KlEvaluator } from '../../engine/klEvaluator';
import type { Model } from '../../engine/openModels';
import { digest, LongList } from '../../files/digest';
import type { JobPart, KlJob } from '../../protocol/jobs';
import { mismatchWarnings } from '../../results/kl/mismatch';
import type { KlResult } from '../../results/kl/result';
import { DEVICE_LABELS, ENGINE_VERSION } from '../../results/result';
import { packTokens } from '../../store/packedTokens';
import type { SavedResult } from '../../store/resultFile';
import { identify } from '../identity';
import { ProgressMeter, Rounds } from '../progress';
import { activityOf, provenance, type CheckpointTurn, type Scoring, type ScoringContext } from '../scoring';
import { format1FingerprintsOf, savedResponses } from './earlierResults';
import { Grader } from './grading';
import { hasDumps, hasSameDumps, ownSetsKey, requireDumps, withOwnSetsOf } from './ownSets';
import { prepareJob, treeOf, type PreparedJob } from './prepare';
import { ResponseSampler, type AnsweredSets } from './responseSampler';
import { setResults, tokenDetails } from './sampleResults';

/** For the progress bar: sampling a text takes about as long as running this many models over it. */
const SAMPLING_WEIGHT = 4;

/** The text that checkpoints are scored on. */
interface Text extends AnsweredSets {
  /** What the setup's key covers besides the reference and the precision. */
  keyParts: unknown[];
}

/** One pass of the reference over a text, against which checkpoints are then scored. */
interface Pass extends Text {
  evaluator: KlEvaluator;
  groups: GroupEvaluator;
  meter: ProgressMeter;
  warnings: string[];
}

export async function prepareKl(job: KlJob, context: ScoringContext): Promise<Scoring> {
  const scoring = new KlScoring(job, await prepareJob(job), context);
  await scoring.recallResponses();
  return scoring;
}

class KlScoring implements Scoring {
  readonly checkpoints: string[];
  readonly warnings: string[];
  readonly shareReference: Scoring['shareReference'];
  private readonly sampler: ResponseSampler | undefined;
  /** Whether responses are sampled from each checkpoint. */
  private readonly isOnPolicy: boolean;
  /** Whether each checkpoint has text of its own, sampled or dumped, and so needs its own pass of the reference. */
  private readonly hasOwnText: boolean;
  private readonly grader: Grader;
  private startedRounds: Rounds | undefined;
  /** Undefined until the reference's responses are sampled. On policy, its sets are still without responses. */
  private text: Text | undefined;
  private pass: Pass | undefined;

  constructor(
    private readonly job: KlJob,
    private readonly prepared: PreparedJob,
    private readonly context: ScoringContext,
  ) {
    this.checkpoints = prepared.checkpoints.map(({ folder }) => folder);
    this.warnings = prepared.warnings;
    const sources = new Set(prepared.sets.map(({ origin }) => origin.textSource));
    this.isOnPolicy = sources.has('checkpoint');
    this.hasOwnText = this.isOnPolicy || job.ownSets !== undefined;
    if (this.isOnPolicy || sources.has('reference')) this.sampler = new ResponseSampler(job, prepared, context);
    if (this.isOnPolicy || !this.sampler) this.text = this.textOf(prepared.sets);
    this.grader = new Grader(job, prepared, {
      setupOf: () => this.setupOf(),
      sampleReference: async (report) => (await this.sampleFrom(prepared.reference, report)).sets,
      warn: context.warn,
    });
    if (this.grader.wantsBaseline) this.shareReference = async () => void (await this.grader.baselines(context.report));
    if (!this.isOnPolicy && (this.sampler ?? (!this.hasOwnText && prepared.reference.decoder)))
      this.shareReference = async (part, checkpoints) => {
        if (!this.hasOwnText) await this.runReference(part, checkpoints);
        // The other scorers then find its digest remembered.
        await identify(prepared.reference);
      };
  }

  /** Takes the reference's responses from the run's results, or else from the cache, so that the setup stays the same. */
  async recallResponses(): Promise<void> {
    const { sampler, prepared } = this;
    if (!sampler || this.text) return;
    const saved = await savedResponses({ ...this.job, checkpoints: this.checkpoints }, () => this.responsesKey());
    const answered = saved ? sampler.adopt(prepared.reference, saved) : sampler.cached(prepared.reference);
    this.text = answered && { ...this.textOf(answered.sets), ...answered };
  }

  get inputs(): string {
    const { reference, sets, maxLength } = this.prepared;
    return digest(reference.stamp, this.textOf(sets).keyParts, maxLength, ...[this.grader.key ?? []].flat());
  }

  plannedOf(path: string): ReturnType<Scoring['plannedOf']> {
    return {
      setup: this.text ? this.keyWith(this.prepared.reference.stamp) : null,
      fingerprint: this.modelAt(path).stamp,
    };
  }

  async setupOf(): Promise<string | null> {
    return this.text ? this.keyWith((await identify(this.prepared.reference)).fingerprint) : null;
  }

  async fingerprintOf(path: string): Promise<string> {
    return (await identify(this.modelAt(path))).fingerprint;
  }

  async canReuse(path: string, saved: SavedResult): Promise<boolean> {
    const { job } = this;
    if (saved.kind !== 'kl') return false;
    // A checkpoint's own samples are one setup whoever drew them, but only this server's show its mismatch.
    if (this.isOnPolicy && job.samplerUrl && saved.sampler?.server !== new URL(job.samplerUrl).origin) return false;
    return hasSameDumps(job, path, saved.sets);
  }

  needsGrading(saved: SavedResult): boolean {
    return saved.kind === 'kl' && !this.grader.isCurrent(saved);
  }

  async regrade(
    result: KlResult,
    report: CheckpointTurn['report'],
  ): Promise<{ result: KlResult; gradingKey?: string }> {
    const { job, prepared, grader } = this;
    const isDumped = job.ownSets && hasDumps(job, result.path);
    const own = isDumped ? await withOwnSetsOf(this.modelAt(result.path), job, prepared, []) : [];
    await grader.baselines(report);
    return { result: grader.graded(result, own), gradingKey: grader.key };
  }

  requireScorable(path: string): void {
    requireDumps(this.job, path);
  }

  async begin(unscored: () => Promise<string[]>): Promise<void> {
    const { sampler, isOnPolicy, prepared } = this;
    void identify(prepared.reference);
    // With a server, the cost is told once it has drawn the responses.
    if (sampler && (isOnPolicy || !this.text) && this.job.samplerUrl === undefined) {
      // Told before the responses are sampled, so it covers both sampling and scoring them.
      const { length } = await unscored();
      const authors = isOnPolicy ? length : 1;
      const sampling = { drafts: sampler.drafts, authors: authors + Number(this.grader.lacksBaseline) };
      await this.tellCost({ checkpoints: length, layerPasses: length + authors, tree: prepared.tree, sampling });
    }
    this.text ??= await this.sampleFrom(prepared.reference, this.rounds.next(SAMPLING_WEIGHT));
    const { part } = this.job;
    if (part?.step === 'checkpoint' && part.setup !== null && part.setup !== this.plannedOf(part.checkpoint).setup)
      throw inputError(
        part.checkpoint,
        "this scorer's sampled responses or precision differ from those that the job's reference was run with",
        'Start the job again',
        'mismatch',
      );
  }

  async score(path: string, { report, later }: CheckpointTurn): ReturnType<Scoring['score']> {
    this.requireScorable(path);
    const checkpoint = this.modelAt(path);
    // One that is damaged within its shards fails at its own turn.
    const others = this.hasOwnText ? [] : (await later()).map((each) => this.modelAt(each)).filter(hasAllPieces);
    for (const model of [checkpoint, ...others.slice(0, 1)]) void identify(model);
    const { reference } = this.prepared;
    if (this.hasOwnText) {
      this.close();
      const { lacksBaseline } = this.grader;
      const rounds = new Rounds((Number(this.isOnPolicy) + Number(lacksBaseline)) * SAMPLING_WEIGHT + 2, report);
      if (lacksBaseline) await this.grader.baselines(rounds.next(SAMPLING_WEIGHT));
      const text = this.isOnPolicy
        ? await this.sampleFrom(checkpoint, rounds.next(SAMPLING_WEIGHT))
        : (this.text as Text);
      const sets = await withOwnSetsOf(checkpoint, this.job, this.prepared, text.sets);
      const author = this.isOnPolicy ? checkpoint : reference;
      this.pass = await this.openPass({ ...text, sets }, author, [checkpoint], rounds.next(2));
    }
    this.pass ??= await this.openPass(this.text as Text, reference, [checkpoint, ...others], this.rounds.rest());
    const { evaluator, groups, meter } = this.pass;
    if (!evaluator.referenceReady) meter.begin(this.activityOf(reference));
    await evaluator.runReference((done) => meter.advance(done));
    return this.resultOf(checkpoint, await groups.score(checkpoint, others), this.pass);
  }

  forget(path: string): void {
    this.pass?.groups.forget(this.modelAt(path));
  }

  close(): void {
    this.pass?.evaluator.close();
    this.pass = undefined;
  }

  private async runReference(part: JobPart & { step: 'reference' }, checkpoints: number): Promise<void> {
    const { reference } = this.prepared;
    if (!reference.decoder) return;
    // On a cluster a second look checks that the states were kept, or else every task would run the reference again.
    for (const mustBeKept of part.resumeFolder ? [false, true] : [false]) {
      const evaluator = await this.evaluatorOf(this.text as Text, [], checkpoints);
      try {
        if (evaluator.referenceReady) return;
        if (mustBeKept)
          throw inputError(
            part.sharedFolder,
            "the reference's hidden states cannot be saved here",
            'Free some space on this disk',
          );
        const { work, tokens } = evaluator.estimate();
        const meter = new ProgressMeter(work, tokens, this.rounds.rest());
        meter.begin(this.activityOf(reference));
        await evaluator.runReference((done) => meter.advance(done));
      } finally {
        evaluator.close();
      }
    }
  }

  private async sampleFrom(author: Model, report: CheckpointTurn['report']): Promise<Text> {
    const sampler = this.sampler as ResponseSampler;
    let answered = sampler.cached(author);
    if (!answered) {
      const meter = new ProgressMeter(1, 0, report);
      meter.begin(`sampling from ${this.activityOf(author)}${this.job.samplerUrl ? ' on the server' : ''}`);
      answered = await sampler.sample(author, (fraction, tokens) => meter.reach(fraction, tokens));
    }
    return { ...(this.text ?? this.textOf(answered.sets)), ...answered };
  }

  /** `author` is the model that wrote the text's responses, if any were sampled. */
  private async openPass(
    text: Text,
    author: Model,
    checkpoints: Model[],
    report: CheckpointTurn['report'],
  ): Promise<Pass> {
    const { job, prepared, sampler } = this;
    const { device, warn } = this.context;
    const evaluator = await this.evaluatorOf(text, checkpoints, checkpoints.length);
    const warnings = [...prepared.warnings, ...(sampler?.describeUnfinished(text.sets, this.nameOf(author)) ?? [])];
    warnings.push(...text.sets.flatMap((set) => (set.origin.dump ? set.warnings : [])));
    warnings.push(...mismatchWarnings(text.drawnBy));
    if (evaluator.plan.tree.longest > prepared.longestVouchedFor)
      warnings.push(
        `Some samples are longer than the maximum context length of ${prepared.longestVouchedFor} positions in the model's config.`,
      );
    if ((job.precision ?? 'float32') !== (device.precision ?? 'float32'))
      warnings.push(
        `${DEVICE_LABELS[device.name]} does not support ${job.precision} precision on this machine, so float32 was used.`,
      );
    warnings.forEach(warn);

    const { work, tokens } = evaluator.estimate();
    const meter = new ProgressMeter(work, tokens, report);
    const groups = new GroupEvaluator(evaluator, {
      begin: ([first, ...others]) =>
        meter.begin(others.length > 0 ? `comparing ${others.length + 1} checkpoints` : this.activityOf(first)),
      onWork: (done) => meter.advance(done),
    });
    return { ...text, evaluator, groups, meter, warnings };
  }

  /** Also tells the cost of scoring `count` checkpoints on the text. */
  private async evaluatorOf({ sets }: Text, checkpoints: Model[], count: number): Promise<KlEvaluator> {
    const { job, prepared } = this;
    const {
      warn,
      device: { name: device, precision },
    } = this.context;
    const tree = this.sampler || job.ownSets ? treeOf(sets) : prepared.tree;
    const evaluator = new KlEvaluator(prepared.reference, checkpoints, tree, { ...job, device, precision, warn });
    const folder = job.part?.step !== 'plan' && job.part?.resumeFolder;
    if (folder)
      evaluator.plan.resumption = (decoder, { longText }) => {
        const model = [prepared.reference, ...prepared.checkpoints].find((each) => each.decoder === decoder);
        if (!model) throw new Error('only a whole model can be resumed');
        const key = digest(ENGINE_VERSION, model.stamp, device, precision, tree.tokens, tree.parents, longText);
        return new KeptStages(folder, key, warn);
      };
    // The rollouts of the first checkpoint stand for those of all.
    const all = job.ownSets && !job.part ? this.checkpoints.filter((path) => hasDumps(job, path)).length : count;
    const references = job.ownSets ? all : Number(!evaluator.referenceReady);
    await this.tellCost({ checkpoints: all, layerPasses: all + references, tree });
    return evaluator;
  }

  /** The size of an ONNX export is unknown, and so is the cost of a job that has one. */
  private async tellCost(workload: Omit<Workload, 'decoder' | 'headPasses'>): Promise<void> {
    const { reference, checkpoints } = this.prepared;
    if (reference.decoder && checkpoints.every(({ decoder }) => decoder))
      await this.context.tellCost({ ...workload, decoder: reference.decoder, headPasses: 2 * workload.checkpoints });
  }

  private async resultOf(checkpoint: Model, scores: HeadScores, pass: Pass): ReturnType<Scoring['score']> {
    const { job, sampler } = this;
    const { reference, maxLength, tokenizer } = this.prepared;
    const { device } = this.context;
    const { sets, evaluator } = pass;
    const [{ fingerprint, files }, ofReference] = [await identify(checkpoint), await identify(reference)];
    const { segmentRows } = evaluator.plan.tree;
    const identical = `${this.nameOf(checkpoint)} has weights identical to the reference's. Check the reference, and that the trainer saved the trained weights.`;
    const own = [...checkpoint.warnings, ...(sameWeights(checkpoint, reference) ? [identical] : [])];
    const result: KlResult = {
      kind: 'kl',
      ...localModel(checkpoint.folder),
      fingerprint,
      setup: this.keyWith(ofReference.fingerprint),
      step: checkpoint.step,
      reference: { ...job.reference, fingerprint: ofReference.fingerprint },
      ...(job.overrides && { overrides: job.overrides }),
      temperature: job.temperature,
      maxLength,
      ...(sampler && { sampling: sampler.sampling }),
      ...(pass.drawnBy && { sampler: pass.drawnBy }),
      ...provenance(device),
      device: { ...device, noiseFloor: await evaluator.noiseFloor(device.noiseFloor) },
      warnings: [...new Set([...pass.warnings, ...own])],
      sets: setResults(sets, segmentRows, scores),
    };
    const evidence = {
      files,
      gradingKey: this.grader.key,
      format1Setups: format1FingerprintsOf(reference, checkpoint.folder).map((each) => this.keyWith(each)),
      ...(sampler && !this.isOnPolicy && { responsesKey: await this.responsesKey(pass) }),
    };
    const details = packTokens(tokenDetails(sets, segmentRows, scores, tokenizer));
    const dumped = sets.filter(({ origin }) => origin.dump);
    return { result: this.grader.graded(result, dumped), evidence, details };
  }

  private get rounds(): Rounds {
    const step = this.job.part?.step;
    const models = 1 + (step ? Number(step === 'checkpoint') : this.checkpoints.length);
    return (this.startedRounds ??= new Rounds(models + (this.text ? 0 : SAMPLING_WEIGHT), this.context.report));
  }

  private textOf(sets: TokenizedSet[]): Text {
    const { job, sampler } = this;
    const tokens = sets.map(({ origin: { name, role }, samples }) =>
      digest(name, role, new LongList(samples.map(({ segments }) => segments))),
    );
    const sampled = sampler ? [sampler.key, sets.map(({ origin }) => origin.textSource)] : [];
    const dumped = job.ownSets ? [ownSetsKey(job, this.prepared.maxLength)] : [];
    return { sets, keyParts: [job.temperature, tokens, ...sampled, ...dumped] };
  }

  /** The setup's key, for a reference that goes by this digest. Saved results depend on its form. */
  private keyWith(reference: string): string {
    const { precision = 'float32' } = this.context.device;
    return digest(reference, ...(this.text as Text).keyParts, ...(precision === 'float32' ? [] : [precision]));
  }

  /** Responses that a saved setup brought from a server must not pass for those that this job would draw. */
  private async responsesKey({ drawnBy }: Partial<Text> = {}): Promise<string> {
    const { samplerUrl } = this.job;
    if (drawnBy && drawnBy.server !== (samplerUrl && new URL(samplerUrl).origin)) return digest(drawnBy);
    return (this.sampler as ResponseSampler).keyOf((await identify(this.prepared.reference)).fingerprint);
  }

  private modelAt(path: string): Model {
    return this.prepared.checkpoints[this.checkpoints.indexOf(path)];
  }

  private nameOf(model: Model): string {
    return model === this.prepared.reference ? this.job.reference.name : localModel(model.folder).name;
  }

  private activityOf(model: Model): string {
    const isReference = model === this.prepared.reference;
    return isReference ? `reference ${this.nameOf(model)}` : activityOf(model.folder, this.checkpoints);
  }
}
