import { relative } from 'node:path';
import { inputError } from '../../base/errors';
import { isFolder, statOf } from '../../files/read';
import { LOOKED_FOR } from '../../logs/formats';
import type { Launch } from '../../logs/launches/launch';
import { LogFile, type LogSource } from '../../logs/logFile';
import { mergeLogs } from '../../logs/merge';
import type { ReadOptions } from '../../logs/reader';
import { orderColumns, type Column } from '../../metrics/table/groups';
import { withOutsideScores } from '../../metrics/table/outsideScores';
import { MetricTable } from '../../metrics/table/table';
import { holdsScores, logsOf, type Assembly } from '../assembly/assembly';
import { assemblyOf } from '../assembly/lookUp';
import { MOST_LOGS } from '../discovery/runLogFiles';
import { outsideScoresOf } from '../scores/scoreColumns';

const LIST_AGAIN_AFTER_MS = 900;
/** In a large project, looking for the run's logs takes at most this share of the time. */
const LISTING_SHARE = 0.1;

/** Valid until the logs are next read. */
export interface Snapshot {
  table: MetricTable;
  /** The table without the scores that other programs gave to checkpoints. */
  logged: MetricTable;
  /** Branches that a resume or a relaunch left behind. */
  abandoned: { label: string; from: number; table: () => MetricTable }[];
  launches: Launch[];
  warnings: string[];
  /** Why the table is empty, if it is. */
  problem: string | undefined;
}

/** Follows all the logs of a run, wherever they are. */
export class RunLog {
  /** False until the first pass over the logs has ended. */
  hasBeenRead = false;
  private logs = new Map<string, LogFile>();
  private assembled: Assembly | undefined;
  private listAgainAt = -Infinity;
  private polling: Promise<void> | undefined;
  private cached: { version: string; snapshot: Snapshot } | undefined;
  private ordered: { keys: string; columns: Column[] } | undefined;

  constructor(
    readonly path: string,
    private readonly options: ReadOptions,
    private readonly assemble: () => Assembly = () => assemblyOf(path),
  ) {}

  /** What the run consisted of when its logs were last listed. */
  get assembly(): Assembly {
    return (this.assembled ??= this.assemble());
  }

  /** A string that changes whenever one of the logs does. */
  get version(): string {
    return Array.from(this.logs.values(), ({ file, version }) => `${file}:${version}`).join('\n');
  }

  get sources(): LogSource[] {
    return [...this.logs.values()].flatMap(({ sources }) => sources);
  }

  get unreadBytes(): number {
    return [...this.logs.values()].reduce((total, { unreadBytes }) => total + unreadBytes, 0);
  }

  /** Set if none of the logs can be read any more. */
  get failure(): string | undefined {
    const problems = Array.from(this.logs.values(), ({ problem }) => problem);
    return problems.every(Boolean) ? problems[0] : undefined;
  }

  /** The logs that gave metrics, by their path within the run. */
  get sourceNames(): string[] {
    return [
      ...new Set(
        this.sources.filter(({ history }) => !history.isEmpty).map(({ file }) => relative(this.path, file) || file),
      ),
    ];
  }

  /** Reads what is new. A call made during another shares its promise. See LogFile.poll for `complete`. */
  poll(complete: boolean, onProgress?: () => void): Promise<void> {
    return (this.polling ??= this.readAll(complete, onProgress).finally(() => (this.polling = undefined)));
  }

  get snapshot(): Snapshot {
    const { version } = this;
    if (this.cached?.version !== version) this.cached = { version, snapshot: this.takeSnapshot() };
    return this.cached.snapshot;
  }

  private async readAll(complete: boolean, onProgress?: () => void): Promise<void> {
    if (performance.now() >= this.listAgainAt) {
      const startedAt = performance.now();
      const assembly = this.assemble();
      const listed = logsOf(assembly);
      if (!this.assembled || statOf(this.path)) this.assembled = assembly;
      // If nothing can be listed, the mount may be gone for a moment: keep what was read.
      if ((listed.length > 0 || assembly.detached.length > 0) && (this.logs.size === 0 || statOf(this.path)))
        this.logs = new Map(listed.map((file) => [file, this.logAt(file, holdsScores(assembly, file))]));
      const took = this.hasBeenRead ? performance.now() - startedAt : 0;
      this.listAgainAt = performance.now() + Math.max(LIST_AGAIN_AFTER_MS, took / LISTING_SHARE);
    }
    for (const log of this.logs.values()) await log.poll(complete, onProgress);
    this.hasBeenRead = true;
  }

  private logAt(file: string, holdsScores: boolean): LogFile {
    const known = this.logs.get(file);
    return known?.options.holdsScores === holdsScores ? known : new LogFile(file, { ...this.options, holdsScores });
  }

  private takeSnapshot(): Snapshot {
    const { layers, abandoned, launches, warnings } = mergeLogs(this.sources);
    const logged = new MetricTable(layers, (keys) => this.order(keys));
    const outside = outsideScoresOf(this.assembly, [...this.logs.values()], logged, launches);
    const table = withOutsideScores(logged, outside.scores);
    const problems = [...this.logs.values()].flatMap(({ problem }) => problem ?? []);
    const problem =
      table.columns.length > 0 ? undefined : (problems.shift() ?? outside.warnings.shift() ?? this.nothingFound());
    if (this.logs.size >= MOST_LOGS) warnings.push(`${this.path}: only the first ${MOST_LOGS} logs are read.`);
    return {
      table,
      logged,
      launches,
      abandoned: abandoned.map(({ label, layer }) => ({
        label,
        from: layer.lines.steps[0],
        table: () => new MetricTable([layer]),
      })),
      warnings: [
        ...problems.map((each) => `Skipped ${each}`),
        ...warnings,
        ...outside.warnings,
        ...[...this.logs.values()].flatMap((log) => log.warnings),
      ],
      problem,
    };
  }

  /** The order is cached, because the keys seldom change from one row to the next. */
  private order(keys: string[]): Column[] {
    if (this.ordered?.keys !== keys.join('\n')) this.ordered = { keys: keys.join('\n'), columns: orderColumns(keys) };
    return this.ordered.columns;
  }

  private nothingFound(): string {
    const { innerRuns } = this.assembly;
    if (innerRuns)
      return inputError(
        this.path,
        `this folder contains the logs of ${innerRuns} different runs`,
        'Choose one of the runs in it (runlens ls lists them), or compare them',
      ).message;
    const helpful = [...this.logs.values()].find(({ help }) => help);
    if (helpful) return `${helpful.file}: no metrics were found. ${helpful.help}`;
    const cause =
      isFolder(this.path) && this.logs.size === 0 ? 'there is no log in this folder' : 'no metrics were found';
    return inputError(
      this.path,
      cause,
      `${LOOKED_FOR}. To read a custom line format, add a regular expression to the setting runlens.logPatterns (--pattern on the command line)`,
    ).message;
  }
}
