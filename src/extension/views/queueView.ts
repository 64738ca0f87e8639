import { basename } from 'node:path';
import * as vscode from 'vscode';
import { withoutFlags } from '../../base/errors';
import { countOf } from '../../base/format';
import { runOf } from '../../checkpoints/runFolder';
import type { JobQueue, QueuedJob } from '../../jobs/queue';
import { checkpointsOf, jobTitle } from '../../jobs/request';
import type { WatchedRun, WatchedRuns } from '../jobs/watchedRuns';
import { maybePick } from '../prompts/pick';

/** A tree that is redrawn more often than this loses clicks. */
const REDRAW_EVERY_MS = 500;

type Row = QueuedJob | WatchedRun;

function runOfRow(row: Row): string {
  return 'watch' in row ? row.run : runOf(checkpointsOf(row.request)[0]);
}

/** The jobs that run and wait, and the runs that are watched. */
export class QueueView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<undefined>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly tree = vscode.window.createTreeView<Row>('runlens.queue', { treeDataProvider: this });
  private readonly ids = new WeakMap<QueuedJob, number>();
  private nextId = 0;
  private redraw: NodeJS.Timeout | undefined;

  constructor(
    private readonly queue: JobQueue,
    private readonly watched: WatchedRuns,
  ) {
    for (const source of [queue, watched])
      source.on('change', () => (this.redraw ??= setTimeout(() => this.show(), REDRAW_EVERY_MS)));
  }

  getChildren(): Row[] {
    return [...this.queue.jobs, ...this.watched.all];
  }

  getTreeItem(row: Row): vscode.TreeItem {
    const run = basename(runOfRow(row));
    if (!('watch' in row)) {
      if (!this.ids.has(row)) this.ids.set(row, this.nextId++);
      const icon = new vscode.ThemeIcon(row.status ? 'loading~spin' : 'clock');
      const description = `${run} · ${row.status ?? 'waiting'}`;
      return {
        id: `job ${this.ids.get(row)}`,
        label: jobTitle(row.request.kind, checkpointsOf(row.request)),
        description,
        tooltip: description,
        iconPath: icon,
        contextValue: 'job',
      };
    }
    const problems = row.watch.problems.map(withoutFlags);
    const failed = `${countOf(problems.length, 'checkpoint')} failed. ${problems.at(-1)}`;
    const description = problems.length > 0 ? failed : `${row.setup} · new checkpoints are scored as they appear`;
    const iconPath = new vscode.ThemeIcon(problems.length > 0 ? 'warning' : 'eye');
    return {
      id: `watch ${row.run}`,
      label: `Watching ${run}`,
      description,
      tooltip: [row.run, `Setup: ${row.setup}`, ...problems].join('\n'),
      iconPath,
      contextValue: 'watch',
    };
  }

  /** The Command Palette passes no row, so the user is then asked to pick one. */
  async cancel(clicked: unknown): Promise<void> {
    const rows = this.getChildren();
    const items = rows.map((row) => ({
      label: this.getTreeItem(row).label as string,
      description: runOfRow(row),
      row,
    }));
    const row =
      (clicked as Row | undefined) ??
      (
        await maybePick(items, {
          placeHolder: rows.length > 0 ? 'Job or watch to stop' : 'Nothing is running',
        })
      )?.row;
    if (row && 'watch' in row) await this.watched.stop(row.run);
    else row?.cancel();
  }

  dispose(): void {
    clearTimeout(this.redraw);
    for (const part of [this.tree, this.changed]) part.dispose();
  }

  private show(): void {
    const { length } = this.queue.jobs;
    this.redraw = undefined;
    this.tree.badge = length > 0 ? { value: length, tooltip: countOf(length, 'job') } : undefined;
    this.changed.fire(undefined);
  }
}
