import { basename } from 'node:path';
import { messageOf } from '../../base/errors';
import { perOwner } from '../../base/remember';
import { stepInName } from '../../checkpoints/layout';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { digest } from '../../files/digest';
import { isFolder, statOf } from '../../files/read';
import { alertsOf } from '../../metrics/alerts/alerts';
import { patienceMs } from '../../metrics/alerts/stall';
import { setupChoices, setupOfRun } from '../../metrics/compare/chooseSetup';
import { loggedKeysOf } from '../../metrics/loggedKeys';
import { factsOf, lastValue, NO_FACTS, type ListedRun, type RunFacts } from '../../metrics/overview/overview';
import type { NotesChange, RunNotes } from '../../metrics/overview/view';
import type { ComputedKl, RunData } from '../../metrics/runData';
import { mayBeRunning } from '../../metrics/runStatus';
import { withComputedKl } from '../../metrics/table/computedColumns';
import { mainReward, type Column } from '../../metrics/table/groups';
import type { MetricTable } from '../../metrics/table/table';
import type { TableOverview } from '../../metrics/table/view';
import { TableWindows } from '../../metrics/table/window';
import type { RunSummary, WorkerConfig } from '../../protocol/worker';
import { resultsStamp, type Warn } from '../../store/files';
import { changeNotes, NO_NOTES, recallNotes } from '../../store/notes';
import { logsOf, type Assembly } from '../assembly/assembly';
import { assemblyOf } from '../assembly/lookUp';
import { shownSources } from '../assembly/shownSources';
import { kindOf } from '../discovery/kinds';
import { Sightings } from './activity';
import { RunDataSource } from './runData';
import { RunLog } from './runLog';
import { lastWrite } from './runState';

type Names = Pick<RunSummary, 'name' | 'group' | 'label'>;
type Settings = Pick<WorkerConfig, 'patterns' | 'stalledAfterMs' | 'seenRunning'>;

const MOST_WARNINGS = 20;
const MOST_BRANCHES = 200;
const CHECK_ALERTS_EVERY_MS = 2000;

const shownSourcesOf = perOwner(shownSources);
const withSavedKl = perOwner(withComputedKl);
const stampOfKl = perOwner((saved: ComputedKl[]) => digest(saved));
const mainRewardOf = perOwner((columns: Column[]) => mainReward(columns.map(({ key }) => key)));

/** A run that the editor knows of. Its values stay in memory only while it trains or is on screen. */
export class TrackedRun {
  summary: Omit<RunSummary, keyof Names>;
  /** What the latest search found the run to consist of. A run that it did not find looks for its own sources. */
  assembly: Assembly | undefined;
  /** The run that the latest search found this to be only a source of. */
  partOf: Assembly | undefined;
  /** The setup that the user chose on the run's page. */
  chosenSetup: string | null = null;
  private log: RunLog | undefined;
  private source: RunDataSource | undefined;
  private knownFacts: RunFacts | undefined;
  private knownNotes: { of: Assembly | undefined; notes: RunNotes; warnings: string[] } | undefined;
  private readonly seen: Sightings;
  private alertsCheckedAt = -Infinity;
  private kindStamp: string | undefined;
  private summarizedFiles: string | undefined;
  private windows: { of: unknown; branch: number | null; windows: TableWindows } | undefined;

  constructor(
    readonly path: string,
    private readonly settings: Settings,
  ) {
    this.seen = new Sightings(settings.seenRunning?.includes(path));
    this.summary = {
      path,
      state: null,
      lastStep: null,
      lastReward: null,
      lastWrite: statOf(path)?.mtimeMs ?? 0,
      checkpoints: checkpointsIn(path),
      wasSeenRunning: this.seen.wasSeenRunning,
      alerts: [],
    };
  }

  get isLoaded(): boolean {
    return this.log !== undefined;
  }

  /** Compares only the files' sizes and times. */
  get hasChanged(): boolean {
    return this.summarizedFiles !== this.describeFiles();
  }

  /** A string that changes whenever the table does. */
  get version(): string {
    return `${this.loaded.version} ${this.loaded.hasBeenRead} ${statOf(this.path) !== undefined} ${resultsStamp(this.path)}`;
  }

  get table(): MetricTable {
    return this.loaded.snapshot.table;
  }

  get data(): RunData {
    return this.dataSource.data;
  }

  /** They are worked out when first asked for after a read, and before the run's values are freed. */
  private get facts(): RunFacts {
    if (this.log?.hasBeenRead) this.knownFacts ??= factsOf(this.data);
    return this.knownFacts ?? NO_FACTS;
  }

  private get notePlaces(): string[] {
    const sources = this.assembly?.sources.filter(({ kind }) => kind !== 'rollouts') ?? [];
    return [...new Set([this.path, ...sources.map(({ path }) => path)])];
  }

  /** They are read again after each search, since another window may have changed them. */
  private get notes(): NonNullable<typeof this.knownNotes> {
    if (this.knownNotes && this.knownNotes.of === this.assembly) return this.knownNotes;
    try {
      return (this.knownNotes = { of: this.assembly, notes: this.readNotes(), warnings: [] });
    } catch (error) {
      const warnings = [`A run's tags and note could not be read. ${messageOf(error)}`];
      return (this.knownNotes = { of: this.assembly, notes: NO_NOTES, warnings });
    }
  }

  private get dataSource(): RunDataSource {
    return (this.source ??= new RunDataSource(this.loaded, this.settings.stalledAfterMs, this.seen));
  }

  /** The logs' table with the computed KL in it. An empty one stays empty, so that its problem shows. */
  private get shownTable(): MetricTable {
    const { table } = this;
    return table.columns.length === 0 ? table : withSavedKl(table, this.shownSetup);
  }

  private get shownSetup(): ComputedKl | undefined {
    return setupOfRun(this.dataSource.savedKl(), this.chosenSetup);
  }

  private get loaded(): RunLog {
    return (this.log ??= new RunLog(
      this.path,
      { patterns: this.settings.patterns },
      () => this.assembly ?? assemblyOf(this.path),
    ));
  }

  /** See LogFile.poll for `complete`. */
  async refresh(onProgress?: () => void, complete = false): Promise<void> {
    const log = this.loaded;
    await log.poll(complete, onProgress);
    const { table } = log.snapshot;
    const checkpoints = checkpointsIn(this.path);
    const kind = this.kindBy(checkpoints);
    const key = kind === 'reward' ? loggedKeysOf(kind, table.columns).at(0)?.key : mainRewardOf(table.columns);
    const state = lastWrite(log) > 0 ? this.dataSource.state : null;
    const isDue = !mayBeRunning(state?.kind) || performance.now() - this.alertsCheckedAt >= CHECK_ALERTS_EVERY_MS;
    if (isDue) this.alertsCheckedAt = performance.now();
    this.knownFacts = undefined;
    this.summary = {
      path: this.path,
      state,
      lastStep: table.steps.at(-1) ?? null,
      lastReward: lastValue(table, key),
      lastWrite: lastWrite(log) || this.summary.lastWrite,
      checkpoints,
      kind,
      wasSeenRunning: this.seen.wasSeenRunning,
      alerts: this.seen.wasSeenRunning && isDue ? alertsOf(this.data) : this.summary.alerts,
    };
  }

  /** Frees the values of a run that has stopped, keeping its summary. */
  async unloadIfStopped(isWanted: () => boolean): Promise<void> {
    if (!this.log || mayBeRunning(this.summary.state?.kind) || isWanted()) return;
    // A run with slow steps is watched until its silence is long enough for an alert.
    const isSilent = this.summary.state?.kind === 'stalled';
    if (isSilent && Date.now() - this.summary.lastWrite <= patienceMs(this.data)) return;
    // The files are stamped before the last read, so that a write during that read counts as a change.
    const files = this.describeFiles();
    await this.refresh();
    if (isWanted()) return;
    this.summarizedFiles = files;
    this.knownFacts = this.facts;
    this.log = this.source = this.windows = undefined;
  }

  listed({ name, group, label }: Names): ListedRun {
    const { path, state, lastStep: step, lastReward: reward, lastWrite: updatedAt } = this.summary;
    const { notes, warnings } = this.notes;
    const logged = { state: state?.kind ?? null, step, reward, updatedAt };
    return { path, name, group, label, ...logged, ...this.facts, ...notes, warnings };
  }

  readNotes(): RunNotes {
    return recallNotes(this.notePlaces);
  }

  changeNotes(change: NotesChange, warn?: Warn): void {
    changeNotes(this.notePlaces, change, warn);
    this.knownNotes = undefined;
  }

  overview(): TableOverview {
    const log = this.loaded;
    const { abandoned, warnings, problem } = log.snapshot;
    const table = this.shownTable;
    const { partOf } = this;
    const more = warnings.length - MOST_WARNINGS;
    const saved = this.dataSource.savedKl();
    this.dataSource.confirmResults();
    return {
      state: this.dataSource.state,
      columns: table.columns,
      rowCount: table.steps.length,
      sources: log.sourceNames,
      run: {
        name: (this.assembly || isFolder(this.path) ? log.assembly.name : undefined) ?? basename(this.path),
        sources: shownSourcesOf(log.assembly),
        partOf: partOf && { path: partOf.path, name: partOf.name ?? basename(partOf.path) },
      },
      kl: {
        setups: setupChoices([saved]),
        shown: this.shownSetup?.setup ?? null,
        stamp: digest(resultsStamp(this.path), stampOfKl(saved)),
      },
      abandoned: abandoned.slice(0, MOST_BRANCHES).map(({ label }) => label),
      checkpointSteps: this.summary.checkpoints.flatMap((folder) => stepInName(folder) ?? []),
      unreadBytes: log.unreadBytes,
      warnings: [
        ...warnings.slice(0, MOST_WARNINGS),
        ...(more > 0 ? [`${more} more warnings are not shown (runlens metrics lists them all).`] : []),
      ],
      problem,
    };
  }

  windowsOf(branch: number | null): TableWindows {
    const { snapshot } = this.loaded;
    const latest = this.shownTable;
    if (this.windows?.of !== latest || this.windows.branch !== branch) {
      const table = branch === null ? latest : (snapshot.abandoned.at(branch)?.table() ?? latest);
      this.windows = { of: latest, branch, windows: new TableWindows(table) };
    }
    return this.windows.windows;
  }

  /** Configs are read again only when the first checkpoint's files change. */
  private kindBy([first = this.path]: string[]): RunSummary['kind'] {
    const stamp = `${first} ${statOf(first)?.mtimeMs}`;
    return this.kindStamp === (this.kindStamp = stamp) ? this.summary.kind : kindOf(this.path);
  }

  private describeFiles(): string {
    const stamps = logsOf(this.assembly ?? this.loaded.assembly).map((file) => [file, statOf(file)] as const);
    return JSON.stringify([
      stamps.map(([file, stats]) => [file, stats?.size, stats?.mtimeMs]),
      checkpointsIn(this.path),
      resultsStamp(this.path),
    ]);
  }
}
