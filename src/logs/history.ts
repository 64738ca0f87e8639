import { plainText } from '../base/plainText';
import { between, Series, type Points } from '../metrics/series/series';
import { groupOf, type Group } from '../metrics/table/groups';
import { FIRST_DATE, type Clock, type Moment } from './clock';
import { detached } from './console/text';
import { remembered } from './formats/remembered';
import { Repeats, startsOtherSteps, type RelaunchSign } from './launches/goingBack';
import { MAX_KEY_LENGTH, type Ending, type Evaluation, type LogRecord, type LogSink } from './reader';

export const MAX_METRICS = 20_000;
/** Two runs that write to one file look like a resume at every row, so old branches are dropped. */
const MAX_ABANDONED = 200;

const nameOf = remembered(plainText);

/** One continuous stretch of training in a log. A resume from an earlier step starts a new branch. */
export interface Branch {
  metrics: ReadonlyMap<string, Points>;
  /** Every step, with the line of the log that first gave it, or 0. */
  lines: Points;
  /** The steps that the log did not state. */
  inferred: Points;
  times: Points;
}

interface Metric {
  series: Series;
  group: Group;
  /** The step of its latest record, which after a resume is not its highest step. */
  latestStep: number;
  /** True once its steps have come out of order, as in a sorted table. A new earlier step then shows no resume. */
  isUnordered: boolean;
}

const isOfTraining = ({ group }: Metric): boolean => group !== 'noise' && group !== 'eval' && group !== 'aux';

interface Damage {
  count: number;
  firstLine?: number;
}

/** Everything read from one log: its values, the branches that resumes left behind, its damage and how it ended. */
export class History implements LogSink {
  readonly damage = new Map<string, Damage>();
  readonly evaluations: Evaluation[] = [];
  /** The checkpoints' steps that the current branch says it resumed from, in order. */
  resumes: number[] = [];
  ending: Ending | undefined;
  /** True if only a tracker's exit code says that training finished. */
  endedByExitCode = false;
  /** The last time that the log gave before its first row. */
  start: Moment | undefined;
  /** The kind of clock that the rows' dates are on. */
  clock: Clock = 'utc';
  /** In a checkpoint's copy of the history, the steps between checkpoints. */
  saveInterval: number | undefined;
  /** Rises with every change. */
  version = 0;
  /** The step in a resume line that no row has followed yet. */
  private announcedResume: number | undefined;
  private readonly leftBehind: Branch[] = [];
  private readonly repeats = new Repeats();
  private readonly metrics = new Map<string, Metric>();
  private readonly lines = new Series();
  private readonly inferred = new Series();
  private readonly times = new Series();

  get isEmpty(): boolean {
    return this.metrics.size === 0;
  }

  /** False for a binary log. */
  get hasLines(): boolean {
    return Boolean(this.lines.points.values.at(-1));
  }

  get firstStep(): number {
    return this.lines.points.steps.at(0) ?? Infinity;
  }

  /** Valid until the next record. */
  get current(): Branch {
    const { replayed } = this.repeats;
    return this.branchOf(({ points }) => (replayed ? between(points, -Infinity, replayed.at + 1) : points));
  }

  /** A resume that repeats its values leaves a branch only until it has caught up, so nothing is cut for it. */
  get abandoned(): readonly Branch[] {
    const { replayed } = this.repeats;
    if (!replayed) return this.leftBehind;
    return [...this.leftBehind, this.branchOf(({ points }) => between(points, replayed.from, Infinity))];
  }

  record({ step, values, line, inferred, time, clock }: LogRecord): void {
    if (!Number.isFinite(step)) return this.skipped('row without a step', line);
    if (values.size === 0) return;
    this.version++;
    const hadCrashed = this.ending?.kind === 'crashed';
    if (this.ending && this.goesOnAfter(this.ending, step, line)) this.ending = undefined;
    if (clock) this.clock = clock;
    const after = this.announcedResume === undefined ? undefined : this.confirmResume(this.announcedResume, step);
    if (step > this.lines.lastStep) this.repeats.end();
    else if (step === this.lines.lastStep) this.noteRepeat(step, values, undefined);
    else if (!this.branchIfContradicted(step, values) && !inferred && !this.branchIfBetween(step, values, after))
      this.noteRepeat(step, values, after !== undefined || (hadCrashed && !this.ending) ? 'stated' : this.signOf(time));
    if (step > this.lines.lastStep || this.lines.get(step) === undefined) {
      this.lines.set(step, line ?? 0);
      if (inferred) this.inferred.set(step, 1);
      if (time !== undefined && time >= 0 && time < Infinity) this.times.set(step, time);
    }
    for (const [key, value] of values) {
      const metric = this.metricOf(key) ?? this.addMetric(nameOf(key), line);
      if (!metric) continue;
      metric.series.set(step, value);
      metric.latestStep = step;
    }
  }

  skipped(what: string, line?: number): void {
    this.version++;
    const damage = this.damage.get(what) ?? { count: 0, firstLine: line };
    damage.count++;
    this.damage.set(what, damage);
  }

  started(moment: Moment): void {
    this.version++;
    this.start = moment;
  }

  resumed(step: number): void {
    this.version++;
    this.announcedResume = step;
    if (this.ending?.kind === 'crashed') this.ending = undefined;
  }

  savedEvery(steps: number): void {
    this.saveInterval = steps;
  }

  evaluated(evaluation: Evaluation): void {
    this.version++;
    this.evaluations.push(evaluation);
  }

  ended(ending: Ending, byExitCode = false): void {
    // Once training is done, a traceback comes from the teardown.
    if (this.ending?.kind === 'finished' && !this.endedByExitCode) return;
    this.version++;
    this.endedByExitCode = byExitCode;
    this.ending = ending.kind === 'crashed' ? { ...ending, reason: detached(ending.reason) } : ending;
  }

  /** A last evaluation may follow the end of training, and a row may be handed over after the lines below it. */
  private goesOnAfter(ending: Ending, step: number, line = Infinity): boolean {
    return ending.kind === 'finished' ? step !== this.lines.lastStep : line >= (ending.line ?? 0);
  }

  /** The next row must bear a resume line out, since the line may be about a warm start, or be model output. */
  private confirmResume(after: number, step: number): number | undefined {
    this.announcedResume = undefined;
    const { lastStep } = this.lines;
    if (step < after || (after < lastStep && lastStep < step)) return undefined;
    this.resumes = [...this.resumes.filter((earlier) => earlier < after), after];
    return after;
  }

  /** Every format's names pass through here, so that no escape code gets any further. */
  private metricOf(key: string): Metric | undefined {
    return this.metrics.get(key) ?? this.metrics.get(nameOf(key));
  }

  private branchOf(take: (series: Series, metric?: Metric) => Points): Branch {
    return {
      metrics: new Map(Array.from(this.metrics, ([key, metric]) => [key, take(metric.series, metric)])),
      lines: take(this.lines),
      inferred: take(this.inferred),
      times: take(this.times),
    };
  }

  private addMetric(key: string, line: number | undefined): Metric | undefined {
    if (key === '') return void this.skipped('value without a name', line);
    if (key.length > MAX_KEY_LENGTH)
      return void this.skipped(`value with a name longer than ${MAX_KEY_LENGTH} characters`, line);
    if (this.metrics.size >= MAX_METRICS)
      return void this.skipped(`value beyond the limit of ${MAX_METRICS} metrics`, line);
    const metric = { series: new Series(), group: groupOf(key), latestStep: NaN, isUnordered: false };
    this.metrics.set(detached(key), metric);
    return metric;
  }

  /**
   * Going back to a step is a resume if a metric that has moved on gets another value there.
   * A new metric there is a late evaluation or a second process.
   */
  private branchIfContradicted(step: number, values: Map<string, number>): boolean {
    const contradicted = [...values].flatMap(([key, value]) => {
      const metric = this.metricOf(key);
      const earlier =
        metric && metric.group !== 'noise' && metric.series.lastStep > step ? metric.series.get(step) : undefined;
      return metric && earlier !== undefined && !Object.is(earlier, value) ? [metric] : [];
    });
    if (contradicted.length === 0) return false;
    // An evaluation of the restored checkpoint does not invalidate the training row of that step.
    this.abandonFrom(step, !contradicted.some(isOfTraining));
    return true;
  }

  /** A resume may log at other steps than the launch before it, so that no value can be compared. */
  private branchIfBetween(step: number, values: Map<string, number>, resumedAfter: number | undefined): boolean {
    const hasMovedOn = (metric: Metric): boolean => isOfTraining(metric) && metric.series.lastStep > step;
    const isNewFor = ({ series }: Metric): boolean => series.get(step) === undefined;
    const passed = [...values.keys()].flatMap((key) => this.metricOf(key) ?? []).filter(hasMovedOn);
    if (passed.length === 0 || !passed.every(isNewFor)) return false;
    const showsResume = ({ isUnordered, series }: Metric): boolean =>
      !isUnordered && startsOtherSteps(series.points.steps, step, this.lines.lastStep);
    const isResume =
      resumedAfter !== undefined ||
      (passed.some(showsResume) && [...this.metrics.values()].filter(hasMovedOn).every(isNewFor));
    if (isResume) this.abandonFrom(Math.min(step, (resumedAfter ?? Infinity) + 1), false);
    else for (const metric of passed) metric.isUnordered = true;
    return isResume;
  }

  /** A rank's copy is dated like the original, and a resume after all that came before. */
  private signOf(time = 0): RelaunchSign {
    const end = this.times.get(this.lines.lastStep) ?? 0;
    return end >= FIRST_DATE && time > end ? 'later date' : undefined;
  }

  private noteRepeat(step: number, values: Map<string, number>, sign: RelaunchSign): void {
    for (const [key, value] of values) {
      const metric = this.metricOf(key);
      const earlier = metric && isOfTraining(metric) ? metric.series.get(step) : undefined;
      if (!metric || earlier === undefined) continue;
      // The last step's values are replaced without a branch.
      if (!Object.is(earlier, value)) return this.repeats.end();
      if (metric.series.lastStep > step || step === this.lines.lastStep || this.repeats.replayed)
        return this.repeats.note(metric.series.points.steps, step, this.lines.lastStep, sign);
    }
  }

  private abandonFrom(step: number, keepStep: boolean): void {
    const repeatedAlready = ({ latestStep, series }: Metric): boolean => latestStep === step && series.lastStep > step;
    this.repeats.end();
    this.resumes = this.resumes.filter((after) => after <= step);
    this.leftBehind.push(
      this.branchOf((series, metric) =>
        series.cut(step, keepStep || (metric !== undefined && repeatedAlready(metric))),
      ),
    );
    if (this.leftBehind.length <= MAX_ABANDONED) return;
    this.leftBehind.shift();
    this.skipped(`abandoned branch older than the latest ${MAX_ABANDONED}`);
  }
}
