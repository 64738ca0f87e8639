import { basename, relative } from 'node:path';
import { toJson } from '../../base/json';
import { isInside } from '../../files/folders';
import { distinctNames } from '../../metrics/compare/runNames';
import type { ListedRun } from '../../metrics/overview/overview';
import { mayBeRunning } from '../../metrics/runStatus';
import type { LogEvent, RunSummary, WorkerConfig } from '../../protocol/worker';
import type { Assembly } from '../assembly/assembly';
import { findRuns, isListed, type Findings } from '../discovery/findRuns';
import { groupsOf } from './runGroups';
import { TrackedRun } from './trackedRun';

/** A run that has no open panel is polled only on some ticks. */
const TICKS_BETWEEN_BACKGROUND_POLLS = 4;
const SEARCH_EVERY_MS = 3000;
/** On a slow file system, searching takes at most this share of the time. */
const SEARCH_SHARE = 0.05;
const PROGRESS_EVERY_MS = 300;
/** With more open runs than this, those that have stopped are polled as seldom as runs without a panel. */
const FEW_WATCHED = 4;
/** Stopped runs take turns, this many to a poll, so that a comparison of hundreds leaves the thread free. */
const MOST_STOPPED_POLLED = 25;

export const TICK_MS = 200;

/** Finds runs, follows the ones that train or are on screen, and reports what changes. */
export class RunTracker {
  private interest: WorkerConfig = { roots: [], watched: [], patterns: [], stalledAfterMs: Infinity };
  private readonly runs = new Map<string, TrackedRun>();
  private readonly busy = new Set<TrackedRun>();
  private found: Findings | undefined;
  /** The last event sent for each open run, and under the key '' the last list of runs. */
  private readonly reported = new Map<string, string>();
  private listed: RunSummary[] = [];
  private names: { of: string; names: Pick<RunSummary, 'name' | 'group' | 'label'>[] } | undefined;
  private nextStopped = 0;
  private ticks = 0;
  private listedAt = -Infinity;
  private searching = false;
  private nextSearchAt = 0;

  constructor(private readonly emit: (event: LogEvent) => void) {}

  setInterest(interest: WorkerConfig): void {
    const changed = (...keys: (keyof WorkerConfig)[]): boolean =>
      keys.some((key) => toJson(interest[key]) !== toJson(this.interest[key]));
    if (changed('patterns', 'stalledAfterMs')) this.runs.clear();
    if (changed('patterns', 'stalledAfterMs', 'roots')) this.searchSoon();
    for (const path of this.reported.keys()) if (!interest.watched.includes(path)) this.reported.delete(path);
    this.interest = interest;
  }

  searchSoon(): void {
    this.nextSearchAt = 0;
  }

  run(path: string): TrackedRun {
    const run = this.runs.get(path) ?? new TrackedRun(path, this.interest);
    this.runs.set(path, run);
    return run;
  }

  /** The runs of the last list that was reported, with what the overview shows of each. */
  listedRuns(): ListedRun[] {
    return this.listed.map((summary) => this.run(summary.path).listed(summary));
  }

  /** Starts the reads that are due, side by side, so that a slow run does not delay the others. */
  async tick(): Promise<void> {
    const background = this.ticks++ % TICKS_BETWEEN_BACKGROUND_POLLS === 0 ? this.dueInBackground() : [];
    const watched = this.interest.watched.map((path) => this.run(path));
    const isUrgent = ({ isLoaded, summary: { state } }: TrackedRun): boolean =>
      watched.length <= FEW_WATCHED || !isLoaded || state === null || mayBeRunning(state.kind);
    const due = new Set([...watched.filter(isUrgent), ...background]);
    await Promise.all([...Array.from(due, (run) => this.update(run)), this.searchIfDue()]);
    if (due.size > 0) this.reportList();
  }

  /** Pauses the reading of these runs' logs while `work` uses their tables, which a read would invalidate. */
  async whilePaused<T>(paths: string[], work: () => Promise<T>): Promise<T> {
    const runs = paths.map((path) => this.run(path));
    while (runs.some((run) => this.busy.has(run))) await new Promise((resolve) => setTimeout(resolve, 20));
    for (const run of runs) this.busy.add(run);
    try {
      for (const run of runs) await run.refresh();
      return await work();
    } finally {
      for (const run of runs) this.busy.delete(run);
    }
  }

  private dueInBackground(): TrackedRun[] {
    const loaded = [...this.runs.values()].filter(({ isLoaded }) => isLoaded);
    const hasStopped = ({ summary: { state } }: TrackedRun): boolean => state !== null && !mayBeRunning(state.kind);
    const stopped = loaded.filter(hasStopped);
    const first = this.nextStopped < stopped.length ? this.nextStopped : 0;
    this.nextStopped = first + MOST_STOPPED_POLLED;
    return [...loaded.filter((run) => !hasStopped(run)), ...stopped.slice(first, this.nextStopped)];
  }

  private isWatched({ path }: TrackedRun): boolean {
    return this.interest.watched.includes(path);
  }

  private async update(run: TrackedRun): Promise<void> {
    if (this.busy.has(run)) return;
    this.busy.add(run);
    let shownAt = -Infinity;
    try {
      await run.refresh(() => {
        if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
        this.reportOverview(run);
        shownAt = performance.now();
      });
      this.reportOverview(run);
      await run.unloadIfStopped(() => this.isWatched(run));
      this.reportListIfDue();
    } finally {
      this.busy.delete(run);
    }
  }

  private async searchIfDue(): Promise<void> {
    if (this.searching || performance.now() < this.nextSearchAt) return;
    this.searching = true;
    this.nextSearchAt = Infinity;
    const startedAt = performance.now();
    try {
      this.found = await findRuns(this.interest.roots);
      const wanted = new Set([...this.found.runs.map(({ path }) => path), ...this.interest.watched]);
      for (const path of this.runs.keys()) if (!wanted.has(path)) this.runs.delete(path);
      for (const path of wanted) this.inform(this.run(path), this.found);
      const stale = this.found.runs.map(({ path }) => this.run(path)).filter((run) => !run.isLoaded && run.hasChanged);
      this.nextSearchAt = Math.min(
        this.nextSearchAt,
        startedAt + Math.max(SEARCH_EVERY_MS, (performance.now() - startedAt) / SEARCH_SHARE),
      );
      this.reportList();
      // One at a time and the newest first, so that memory holds one stopped run at most.
      for (const run of stale.sort((first, second) => second.summary.lastWrite - first.summary.lastWrite))
        await this.update(run);
      this.reportList();
    } finally {
      this.searching = false;
    }
  }

  private inform(run: TrackedRun, { assemblies }: Findings): void {
    const { path } = run;
    const isWhole = ({ sources }: Assembly): boolean =>
      sources.some((source) => source.path === path || (source.kind === 'wandb' && isInside(source.path, path)));
    run.assembly = assemblies.get(path);
    run.partOf = run.assembly ? undefined : [...assemblies.values()].find(isWhole);
  }

  private reportOverview(run: TrackedRun): void {
    if (!this.isWatched(run)) return;
    const overview = run.overview();
    this.report(run.path, { type: 'overview', run: run.path, overview }, run.version);
  }

  /** The list is as long as the runs are many, so a change to each of them must not send it each time. */
  private reportListIfDue(): void {
    if (performance.now() - this.listedAt >= PROGRESS_EVERY_MS) this.reportList();
  }

  private reportList(): void {
    if (!this.found) return;
    const { assemblies, models, cutShort } = this.found;
    const runs = this.found.runs.filter((found) => isListed(found, this.run(found.path).summary));
    const names = this.namesOf(runs.map(({ path }) => assemblies.get(path) ?? { path }));
    this.listed = runs.map(({ path }, index) => ({ ...this.run(path).summary, ...names[index] }));
    const sources = runs
      .flatMap(({ path }) => assemblies.get(path)?.sources ?? [])
      .flatMap(({ path, kind, isInner }) => (isInner || kind === 'log' || kind === 'rollouts' ? [] : [path]));
    this.report('', {
      type: 'runs',
      runs: this.listed,
      models,
      rewardModels: this.found.rewardModels,
      sources,
      cutShort,
    });
    this.listedAt = performance.now();
  }

  /** The list is reported several times a second while a run trains, and its names seldom change. */
  private namesOf(runs: Pick<Assembly, 'path' | 'name' | 'project'>[]): NonNullable<typeof this.names>['names'] {
    const { roots } = this.interest;
    const of = JSON.stringify([roots, runs.map(({ path, name, project }) => [path, name, project])]);
    if (this.names?.of === of) return this.names.names;
    const [distinct, groups] = [distinctNames(runs), groupsOf(runs, roots)];
    const routeTo = (path: string): string =>
      relative(roots.find((root) => isInside(root, path)) ?? path, path) || basename(path);
    const names = runs.map(({ path, name }, at) => ({ ...groups[at], name: name ? distinct[at] : routeTo(path) }));
    return (this.names = { of, names }).names;
  }

  private report(subject: string, event: LogEvent, version = ''): void {
    const content = toJson(event) + version;
    if (this.reported.get(subject) !== content) this.emit(event);
    this.reported.set(subject, content);
  }
}
