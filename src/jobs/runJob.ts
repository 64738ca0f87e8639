/** Runs a job on this machine, saves what it yields and reports on it. Every front end goes through here. */
import { join } from 'node:path';
import { Cancelled, InputError, messageOf, onceEach } from '../base/errors';
import { countOf } from '../base/format';
import { TRAINER_STATE_FILE } from '../checkpoints/fileNames';
import { byStep, stepInName } from '../checkpoints/layout';
import { runOf } from '../checkpoints/runFolder';
import { statOf } from '../files/read';
import { isScoring, type Job, type JobPlan } from '../protocol/jobs';
import type { JobCost, JobEvent, Progress } from '../protocol/scorer';
import type { Analysis } from '../results/analyses/result';
import type { Result } from '../results/kinds';
import type { SetPreview } from '../results/kl/preview';
import { failureLabel, type CheckpointFailure, type DeviceName, type TrainingCurve } from '../results/result';
import { overridesFor, warningsOfBases } from '../runs/training/overrides';
import { curveBefore, readTrainingCurve } from '../runs/trainingCurve';
import { saveAnalysis } from '../store/analyses';
import { forgetFailure, saveFailure } from '../store/failures';
import { regradeOthers, saveGrades } from '../store/grades';
import { saveResult } from '../store/results';
import { saveOrKeep } from '../store/saveOrKeep';
import { analysisJobOf } from './analyses';
import { deviceNote } from './labels';
import { scoreJob, type ScoringEvent } from './local/client';
import type { ScorerOptions } from './local/scorerProcess';
import { withOwnSets } from './ownRollouts';
import { checkpointsOf, reuseOf, type JobRequest, type Placement } from './request';
import { requireOneAuthor } from './samplerUrl';
import { rememberRequest } from './savedSetups';

/** How a front end shows a job. */
export interface Reporter {
  /** Something that the user may want to look up, such as which device was chosen. */
  note: (message: string) => void;
  warn: (message: string) => void;
  /** Receives details, such as what the scorer and the native runtime print. */
  log: (text: string) => void;
  progress: (progress: Progress, device: DeviceName) => void;
  cost?: (cost: JobCost) => void;
  /** The run's saved files now hold this result, or else a new analysis or failure. */
  saved?: (run: string, result?: Result) => void;
  /** Receives the results of a job that stopped early, if no disk took some of them. */
  rescue?: (results: Result[]) => void;
}

export type ScorerStart = Pick<ScorerOptions, 'script' | 'signal' | 'lowPriority'> & {
  /** Given by a front end that reads logs in another thread. */
  curveOf?: (run: string) => Promise<TrainingCurve | undefined>;
};

export interface Outcome {
  /** In step order. */
  results: Result[];
  failures: CheckpointFailure[];
  /** False if no disk took something, which is then tried again for as long as this process lives. */
  isSaved: boolean;
  device?: { name: DeviceName; reason: string };
  analysis?: Analysis;
  plan?: JobPlan;
  previews?: SetPreview[];
}

/** Ends a job that has no result because each of its checkpoints failed. */
export class CheckpointError extends InputError {
  constructor(readonly failure: CheckpointFailure) {
    super(failure.reason, failure.code);
  }
}

/** Saves and reports each event of one job. */
class Recorder {
  readonly outcome: Outcome = { results: [], failures: [], isSaved: true };
  /** Notes wait until the job gets further, so that a job that is refused gives only its one error message. */
  private held: (() => void)[] = [];
  private readonly runs: Map<string, string>;
  private readonly curves = new Map<string, TrainingCurve | undefined>();
  private readonly askedAt = new Date().toISOString();
  private readonly warn: (message: string) => void;

  constructor(
    private readonly request: JobRequest,
    private readonly reporter: Reporter,
  ) {
    // Found now, since the disk may be away by the time that a result comes.
    this.runs = new Map(checkpointsOf(request).map((path) => [path, runOf(path)]));
    this.warn = onceEach(reporter.warn);
  }

  /** Notes what the runs have logged, which later tells their results from those of another training. */
  async readLogs(curveOf = readTrainingCurve): Promise<void> {
    const needing = [...this.runs].filter(([path]) => !statOf(join(path, TRAINER_STATE_FILE))).map(([, run]) => run);
    for (const run of new Set(needing)) this.curves.set(run, await curveOf(run).catch(() => undefined));
  }

  record(event: ScoringEvent): void {
    const { outcome, reporter, request } = this;
    if (event.type !== 'device' && event.type !== 'failure') this.flush();
    switch (event.type) {
      case 'device':
        outcome.device = { name: event.device, reason: event.reason };
        if (runsModels(request)) this.held.push(() => reporter.note(deviceNote(event.device, event.reason)));
        return;
      case 'failure':
        return this.fail(event.failure);
      case 'result':
        return this.keep(event);
      case 'analysis':
        outcome.analysis = event.analysis;
        return this.save(checkpointsOf(request)[0], (run) =>
          saveAnalysis(run, event.analysis, 'of' in request ? request.of : undefined, this.warn),
        );
      case 'cost':
        return reporter.cost?.(event.cost);
      case 'progress':
        return reporter.progress(event.progress, outcome.device?.name ?? 'cpu');
      case 'warning':
        return this.warn(event.message);
      case 'plan':
        return void (outcome.plan = event.plan);
      case 'preview':
        return void (outcome.previews = event.sets);
    }
  }

  flush(): void {
    for (const tell of this.held.splice(0)) tell();
  }

  private keep({ result, details, evidence, reused, regraded }: JobEvent & { type: 'result' }): void {
    const { request, askedAt } = this;
    this.outcome.results.push(result);
    if (reused) this.reporter.note(`${result.name} is unchanged, so its saved result is reused.`);
    const save = (run: string): void => {
      if (evidence) evidence.curve ??= curveBefore(result.path, result.step, this.curves.get(run));
      if (!reused) this.reporter.log(`Saved ${saveResult(run, result, details, this.warn, evidence)}\n`);
      if (result.kind === 'kl' && regraded) saveGrades(run, result, regraded.gradingKey, this.warn);
      if (result.kind === 'kl') regradeOthers(run, result, this.warn);
      if (isScoring(request)) rememberRequest({ askedAt, ...request }, result, run);
      forgetFailure(run, result);
    };
    this.save(result.path, save, result);
  }

  private fail(failure: CheckpointFailure): void {
    const { request } = this;
    this.outcome.failures.push(failure);
    this.held.push(() => this.warn(failureLabel(failure)));
    // Only a step of a run has a place on a chart. One that lacks its dump is sound under any other setup.
    if (isScoring(request) && !isEstimate(request) && failure.code !== 'no-dump' && stepInName(failure.path) !== null)
      this.save(failure.path, (run) => saveFailure(run, request.kind, failure));
  }

  private save(checkpoint: string, write: (run: string) => unknown, result?: Result): void {
    const run = this.runs.get(checkpoint) ?? runOf(checkpoint);
    const save = (): void => {
      write(run);
      this.reporter.saved?.(run, result);
    };
    if (!saveOrKeep(save, this.warn)) this.outcome.isSaved = false;
  }
}

const isEstimate = (request: JobRequest): boolean => request.kind === 'kl' && request.estimate === true;

async function jobOf(request: JobRequest): Promise<Job | undefined> {
  if (!isScoring(request)) return analysisJobOf(request);
  const job = { ...request, reuse: reuseOf(request) };
  if (job.kind !== 'kl') return job;
  requireOneAuthor(job, job.checkpoints.length);
  return withOwnSets({ ...job, overrides: overridesFor(job.checkpoints, job.reference.path) });
}

function runsModels(request: JobRequest): boolean {
  if (!isScoring(request)) return request.kind !== 'weights';
  return request.part?.step !== 'plan' && !(request.kind === 'kl' && request.preview);
}

/** Says what had been finished, and returns the error to end the job with. */
function stopEarly(
  error: unknown,
  { results, failures, isSaved }: Outcome,
  total: number,
  reporter: Reporter,
): unknown {
  if (results.length > 0 && !isSaved) reporter.rescue?.(results);
  else if (results.length > 0)
    reporter.note(`Finished and saved before the job ended: ${results.map(({ name }) => name).join(', ')}`);
  const failure = failures.find(({ reason }) => reason === messageOf(error));
  if (failure && results.length === 0) return new CheckpointError(failure);
  if (error instanceof InputError || error instanceof Cancelled) return error;
  const finished = `${results.length} of ${countOf(total, 'checkpoint')} finished.`;
  return new Error(`Scoring stopped: ${messageOf(error)}. ${finished}`, { cause: error });
}

/** A checkpoint that fails is listed in the outcome, and the others are scored. The job fails if none is left. */
export async function runJob(request: JobRequest, scorer: ScorerStart, reporter: Reporter): Promise<Outcome> {
  const recorder = new Recorder(request, reporter);
  const { outcome } = recorder;
  const job = await jobOf(request);
  if (!job) return outcome;
  if (job.kind === 'kl')
    for (const warning of warningsOfBases(job.checkpoints, job.reference.path)) reporter.warn(warning);
  const { device, gpus, scorers }: Placement = runsModels(request) ? request : { device: 'cpu' };
  if (isScoring(request) && runsModels(request) && !isEstimate(request)) await recorder.readLogs(scorer.curveOf);
  try {
    await scoreJob(job, device, { ...scorer, log: reporter.log, gpus, scorers }, (event) => recorder.record(event));
  } catch (error) {
    throw stopEarly(error, outcome, checkpointsOf(request).length, reporter);
  }
  recorder.flush();
  outcome.results.sort(byStep);
  return outcome;
}
