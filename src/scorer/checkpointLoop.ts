/** The one loop over a job's checkpoints. It uses saved results, leaves out checkpoints that fail, and runs a job's parts. */
import { inputError, onceEach } from '../base/errors';
import { isGone, runOf } from '../checkpoints/runFolder';
import { costOf, type Workload } from '../engine/cost';
import type { JobPart, JobPlan, ScoringJob } from '../protocol/jobs';
import type { Emit, JobEvent } from '../protocol/scorer';
import type { DeviceReport } from '../results/kl/result';
import { resultKeyOf } from '../results/result';
import { listResults, type SavedResult } from '../store/resultFile';
import { isReusable, loadResult } from '../store/results';
import { checkpointAtFault, failureOf } from './failures';
import { delivered } from './host';
import { Rounds } from './progress';
import type { Scoring, ScoringContext } from './scoring';

/** Checks all input of a job on these checkpoints, and runs no model. */
export type Prepare = (checkpoints: string[], context: ScoringContext) => Promise<Scoring>;

type Scored = Omit<JobEvent & { type: 'result' }, 'type'>;

export class CheckpointLoop {
  private readonly context: ScoringContext;
  private hasToldCost = false;

  constructor(
    private readonly job: ScoringJob,
    private readonly prepare: Prepare,
    device: DeviceReport,
    private readonly emit: Emit,
  ) {
    this.context = {
      device,
      report: (progress) => emit({ type: 'progress', progress }),
      warn: onceEach((message) => emit({ type: 'warning', message })),
      tellCost: (workload) => this.tellCost(workload),
    };
  }

  /** Fails only if no checkpoint could be scored, or on a fault that is not a single checkpoint's. */
  async run(): Promise<void> {
    const { part } = this.job;
    const scoring = await this.prepareFor(part);
    scoring.warnings.forEach(this.context.warn);
    try {
      if (part?.step === 'plan' || part?.step === 'reference') await this.plan(scoring, part);
      else await this.scoreEach(scoring, part ? [part.checkpoint] : scoring.checkpoints);
    } finally {
      scoring.close?.();
    }
  }

  private async scoreEach(scoring: Scoring, checkpoints: string[]): Promise<void> {
    const unscored = (from = 0): Promise<string[]> => this.unscoredAmong(scoring, checkpoints.slice(from));
    await scoring.begin?.(unscored);
    const rounds = new Rounds(checkpoints.length, this.context.report);
    await this.forEach(checkpoints, async (path, index) => {
      const turn = { report: rounds.next(1), later: () => unscored(index + 1) };
      await this.requireBoundSetup(scoring, path);
      // Looked up only now, since another window or the CLI may have scored it meanwhile.
      const reused = await this.reused(scoring, path, turn.report);
      await this.deliver(reused ?? (await scoring.score(path, turn)));
      scoring.forget?.(path);
    });
  }

  /** The part `reference` also hands over the saved results, and does once what the other parts need. */
  private async plan(scoring: Scoring, part: JobPart & { step: 'plan' | 'reference' }): Promise<void> {
    if (part.step === 'reference') await scoring.begin?.(() => this.unscoredAmong(scoring, scoring.checkpoints));
    const { inputs, shareReference } = scoring;
    const plan: JobPlan = { inputs, setup: null, sharesReference: shareReference !== undefined, checkpoints: [] };
    await this.forEach(scoring.checkpoints, async (path) => {
      const { fingerprint, setup } = scoring.plannedOf(path);
      const saved = await this.savedFor(scoring, path);
      // New grades may need the reference's responses, so they are left to the checkpoint's own part.
      const result = saved && !scoring.needsGrading?.(saved) ? loadResult(saved) : undefined;
      if (result && part.step === 'reference') await this.deliver({ result, reused: true });
      if (!saved) scoring.requireScorable?.(path);
      plan.setup = setup;
      plan.checkpoints.push({
        path,
        fingerprint,
        saved: result ? resultKeyOf(result) : false,
      });
    });
    const { length } = plan.checkpoints.filter(({ saved }) => !saved);
    if (part.step === 'reference' && length > 0) await shareReference?.(part, length);
    this.emit({ type: 'plan', plan });
  }

  private async forEach(checkpoints: string[], work: (path: string, index: number) => Promise<void>): Promise<void> {
    let failed = 0;
    for (const [index, path] of checkpoints.entries()) {
      try {
        await work(path, index);
      } catch (error) {
        // Trainers keep only their latest checkpoints, and one that vanishes mid-read can fail in any way.
        if (checkpointAtFault(error, [path], this.job) === undefined && !isGone(path)) throw error;
        this.emit({ type: 'failure', failure: failureOf(path, error) });
        if (++failed === checkpoints.length) throw error;
      }
    }
  }

  /** One checkpoint nearly always gives the same text as the whole job. Where it does not, the others are opened too. */
  private async prepareFor(part: JobPart | undefined): Promise<Scoring> {
    const { checkpoints } = this.job;
    if (!part || part.step === 'plan' || part.inputs === undefined) return this.prepareSound(checkpoints, checkpoints);
    const own = part.step === 'checkpoint' ? [part.checkpoint] : [];
    const alone = own.length > 0 ? await this.prepare(own, this.context).catch(() => undefined) : undefined;
    if (alone?.inputs === part.inputs) return alone;
    const all = await this.prepareSound([...new Set([...own, ...checkpoints])], own);
    if (all.inputs === part.inputs) return all;
    throw inputError(
      own[0] ?? checkpoints[0],
      'a set, the tokenizer or the reference has changed since the job started, or is different when read from this machine',
      'Start the job again',
      'mismatch',
    );
  }

  /** Prepares the job without the checkpoints that cannot be opened. Those among `wanted` are reported as failures. */
  private async prepareSound(checkpoints: string[], wanted: string[]): Promise<Scoring> {
    const faults = new Map<string, unknown>();
    const report = (): void => {
      for (const path of wanted.filter((each) => faults.has(each)))
        this.emit({ type: 'failure', failure: failureOf(path, faults.get(path)) });
    };
    for (;;) {
      const left = checkpoints.filter((path) => !faults.has(path));
      try {
        const scoring = await this.prepare(left, this.context);
        report();
        return scoring;
      } catch (error) {
        const path = checkpointAtFault(error, left, this.job);
        if (path === undefined) throw error;
        faults.set(path, error);
        const needed = wanted.length > 0 ? wanted : checkpoints;
        if (!needed.every((each) => faults.has(each))) continue;
        report();
        throw faults.get(needed[0]);
      }
    }
  }

  /** A saved result that scoring would only repeat. A digest is waited for only where it could find one. */
  private async savedFor(scoring: Scoring, path: string): Promise<SavedResult | undefined> {
    const { kind, reuse } = this.job;
    const fits = (saved: SavedResult): boolean =>
      isReusable(saved) && (reuse === 'any device' || saved.device.name === this.context.device.name);
    const candidates = reuse ? listResults(runOf(path), kind, path).results.filter(fits) : [];
    const setup = candidates.length > 0 && (await scoring.setupOf(path));
    const ofSetup = candidates.filter((saved) => saved.setup === setup);
    const fingerprint = ofSetup.length > 0 && (await scoring.fingerprintOf(path));
    const found = ofSetup.find((saved) => saved.fingerprint === fingerprint);
    return found && (await scoring.canReuse?.(path, found)) !== false ? found : undefined;
  }

  private async reused(scoring: Scoring, path: string, report: ScoringContext['report']): Promise<Scored | undefined> {
    const saved = await this.savedFor(scoring, path);
    const result = saved && loadResult(saved);
    if (!result || !scoring.regrade || !scoring.needsGrading?.(saved)) return result && { result, reused: true };
    const { result: graded, gradingKey } = await scoring.regrade(result, report);
    return { result: graded, reused: true, regraded: { gradingKey } };
  }

  /** A checkpoint that cannot be read counts as unscored, and fails at its own turn. */
  private async unscoredAmong(scoring: Scoring, checkpoints: string[]): Promise<string[]> {
    const unscored: string[] = [];
    for (const path of checkpoints)
      if (!(await this.savedFor(scoring, path).catch(() => undefined))) unscored.push(path);
    return unscored;
  }

  private async requireBoundSetup(scoring: Scoring, path: string): Promise<void> {
    const { boundTo } = this.job;
    if (boundTo !== undefined && (await scoring.setupOf(path)) !== boundTo)
      throw inputError(
        path,
        'a set, the tokenizer or the reference has changed since this setup was first scored, so this result would not be comparable with the earlier ones',
        'Restore what changed, or score the checkpoint under a new setup',
        'mismatch',
      );
  }

  private async deliver(scored: Scored): Promise<void> {
    scored.result.warnings.forEach(this.context.warn);
    this.emit({ type: 'result', ...scored });
    await delivered();
  }

  /** One checkpoint's part says nothing, since the part before it has told the cost of all. */
  private async tellCost(workload: Workload): Promise<void> {
    if (this.hasToldCost || workload.checkpoints === 0 || this.job.part?.step === 'checkpoint') return;
    this.hasToldCost = true;
    const { name: device, precision } = this.context.device;
    this.emit({ type: 'cost', cost: await costOf({ device, precision }, this.job.memoryBytes, workload) });
    await delivered();
  }
}
