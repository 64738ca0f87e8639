import type { Stats } from 'node:fs';
import { open, type FileHandle } from 'node:fs/promises';
import { codeOf, inputError, InputError, messageOf } from '../base/errors';
import { statOf, unreadable } from '../files/read';
import type { History } from './history';
import type { Evaluation, LogFormat, ReadOptions } from './reader';
import { LogReading } from './reading';

/** After this long without a write, a last line with no line end is taken to be whole. */
const SETTLED_AFTER_MS = 60_000;

/** What one log gives to a run's table. */
export interface LogSource {
  file: string;
  history: History;
  exactness: LogFormat['exactness'];
  format?: LogFormat;
  modified: number;
  /** When the file was made, if its file system says. */
  created?: number;
  size?: number;
  /** True if the file no longer holds this text, having been truncated, rotated or replaced. */
  former: boolean;
}

/** Follows one file by polling, since file events never come on NFS. It reads only the new bytes. */
export class LogFile {
  /** Why the file cannot be read at present. What was read before stays. */
  problem: string | undefined;
  private reading: LogReading;
  private seen: Stats | undefined;
  private failedAt: Stats | undefined;
  private formerSources: LogSource[] = [];
  private readings = 0;

  constructor(
    readonly file: string,
    readonly options: ReadOptions,
  ) {
    this.reading = new LogReading(file, options);
  }

  /** A file of scores has none: it is no launch, and its time does not show that the run is training. */
  get sources(): LogSource[] {
    const holdsScores = this.options.holdsScores || this.reading.format?.holdsScores;
    return holdsScores ? [] : [...this.formerSources, this.source(false)];
  }

  get evaluations(): Evaluation[] {
    return this.reading.history.evaluations;
  }

  get warnings(): string[] {
    const cut = `${this.file}: the last line does not end with a newline, so its last value may be truncated.`;
    const unread = this.reading.history.isEmpty
      ? []
      : this.reading.unread.warnings.map((each) => `${this.file}: ${each}`);
    return [
      ...[...this.formerSources, this.source(false)].flatMap(damageReport),
      ...unread,
      ...(this.reading.endedInNumber ? [cut] : []),
    ];
  }

  /** How to read the lines that look like metrics, for a file that gave none. */
  get help(): string | undefined {
    return this.reading.unread.help;
  }

  get unreadBytes(): number {
    return this.problem ? 0 : Math.max(0, (this.seen?.size ?? 0) - this.reading.offset);
  }

  /** A value that changes whenever the file's data or its problem does. */
  get version(): string {
    return `${this.readings}:${this.reading.history.version}:${this.reading.unread.version}:${this.problem}`;
  }

  /** With `complete`, the file is read to its very end without waiting to see whether it grows. */
  async poll(complete: boolean, onProgress: () => void = () => undefined): Promise<void> {
    let handle: FileHandle | undefined;
    try {
      // Opening makes an NFS client ask the server; a bare stat may be answered from its cache.
      if (statOf(this.file)?.isFile() === false)
        throw inputError(this.file, 'this is not a regular file', 'Specify a log file');
      handle = await open(this.file, 'r');
      const stats = await handle.stat();
      if (this.failedAt && sameState(this.failedAt, stats)) return;
      this.failedAt = stats;
      if (!this.seen || !sameState(this.seen, stats)) await this.catchUp(handle, stats, onProgress);
      if (complete || Date.now() - stats.mtimeMs > SETTLED_AFTER_MS) this.reading.end();
      this.failedAt = this.problem = undefined;
    } catch (error) {
      const systemError = !(error instanceof InputError) && codeOf(error) !== undefined;
      this.problem = systemError
        ? unreadable(this.file, error).message
        : error instanceof InputError
          ? error.message
          : `${this.file}: ${messageOf(error)}`;
      // A disk that failed may answer next time, with the file unchanged.
      if (systemError && this.failedAt) this.failedAt = this.seen = undefined;
    } finally {
      await handle?.close();
    }
  }

  private async catchUp(handle: FileHandle, stats: Stats, onProgress: () => void): Promise<void> {
    const previous = this.reading;
    if (previous.format?.rewritten) {
      // A new reading replaces the old one only when done, so that a half-written file does not blank the table.
      const next = new LogReading(this.file, this.options);
      await next.readUpTo(handle, stats.size, () => undefined);
      if (next.format) this.replaceReading(next);
      this.seen = stats;
      return;
    }
    const replaced = stats.size < previous.offset || !(await previous.stillMatches(handle));
    if (replaced) await this.retire();
    if (replaced || this.problem !== undefined || !previous.canGoOn)
      this.replaceReading(new LogReading(this.file, this.options));
    this.seen = stats;
    await this.reading.readUpTo(handle, stats.size, onProgress);
  }

  /** Keeps what was read, with whatever a rotated file gained since the last look. */
  private async retire(): Promise<void> {
    const rotated = statOf(`${this.file}.1`);
    if (rotated && rotated.ino === this.seen?.ino && this.reading.canGoOn) {
      const handle = await open(`${this.file}.1`, 'r');
      await this.reading.readUpTo(handle, rotated.size, () => undefined).finally(() => handle.close());
    }
    const { isEmpty, firstStep } = this.reading.history;
    // A file that is saved whole again and again must not pile up copies of itself.
    const earlier = this.formerSources.filter(({ history }) => history.firstStep < firstStep);
    if (!isEmpty) this.formerSources = [...earlier, this.source(true)];
  }

  private replaceReading(reading: LogReading): void {
    this.reading = reading;
    this.readings++;
  }

  private source(former: boolean): LogSource {
    const { history, format } = this.reading;
    return {
      file: this.file,
      history,
      exactness: format?.exactness ?? 'printed',
      format,
      modified: this.seen?.mtimeMs ?? 0,
      created: this.seen?.birthtimeMs || undefined,
      size: this.seen?.size,
      former,
    };
  }
}

function damageReport({ file, history }: LogSource): string[] {
  return Array.from(
    history.damage,
    ([what, { count, firstLine }]) =>
      `${file}: skipped ${count} × ${what}${firstLine ? `, first at line ${firstLine}` : ''}.`,
  );
}

function sameState(first: Stats, second: Stats): boolean {
  return first.size === second.size && first.mtimeMs === second.mtimeMs && first.ino === second.ino;
}
