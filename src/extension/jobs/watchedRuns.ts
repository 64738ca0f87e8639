import { EventEmitter } from 'node:events';
import * as vscode from 'vscode';
import { inputError, messageOf } from '../../base/errors';
import { statOf } from '../../files/read';
import type { ScoringRequest } from '../../jobs/request';
import { watchedSetupName } from '../../jobs/savedSetups';
import { Watch, WatchedRequest, type Watcher } from '../../jobs/watch';
import { recallChoices } from '../../store/choices';
import { reportError } from '../notifications';
import type { PanelServices } from '../panels/page';
import { klRequest } from '../settings';
import { EditorJobs } from './editorJobs';
import { editorReporter, warningNotifier } from './reporter';

const RUNS_KEY = 'watchedRuns';
/** Each watch keeps its own request, so that later jobs and settings cannot change what it scores. */
const REQUESTS_KEY = 'watchRequests';

export interface WatchedRun {
  run: string;
  request: ScoringRequest;
  /** The name of its setup. */
  setup: string;
  watch: Watch;
}

/** The runs whose checkpoints are scored as they appear. The list outlives the window. */
export class WatchedRuns extends EventEmitter<{ change: [] }> implements vscode.Disposable {
  private readonly watches = new Map<string, WatchedRun>();
  private nextId = 0;

  constructor(
    private readonly jobs: EditorJobs,
    private readonly services: PanelServices,
  ) {
    super();
  }

  get all(): WatchedRun[] {
    return [...this.watches.values()];
  }

  /** Takes up the watches of an earlier window. One that was saved without its request takes the run's last choices. */
  resume(): void {
    const { memory, output } = this.services;
    const requests = memory.get<Record<string, ScoringRequest | undefined>>(REQUESTS_KEY, {});
    for (const run of memory.get<string[]>(RUNS_KEY, []).filter(statOf)) {
      const resuming = async (): Promise<void> => {
        const choices = recallChoices(run);
        const request = requests[run] ?? (choices && klRequest(run, [run], choices));
        if (!request)
          throw inputError(
            run,
            'its reference and sets are no longer saved',
            'Pick "Score new checkpoints as they appear" again',
          );
        output.info(`Watching ${run} again`);
        await this.watch(run, request);
      };
      resuming().catch((error) => reportError(error, output));
    }
  }

  async watch(run: string, request: ScoringRequest): Promise<void> {
    const { logs, output } = this.services;
    const [id, bound] = [this.nextId++, new WatchedRequest(request)];
    const notify = warningNotifier(output);
    // A warning that differs from an earlier one only in a step or a count would come again with every checkpoint.
    const told = new Set<string>();
    const warn = (message: string): void => {
      const pattern = message.replace(/\d+/g, '');
      if (!told.has(pattern)) notify(message);
      told.add(pattern);
    };
    const watcher: Watcher = {
      look: () => logs.ask('newCheckpoints', run, id).catch((error) => (output.error(messageOf(error)), [])),
      score: async (checkpoint, stopped) => {
        await bound.score(checkpoint, (each) => this.jobs.runInBackground(each, stopped, warn));
        await this.save();
      },
      report: editorReporter(output, notify).warn,
      wait: editorReporter(output, notify).note,
      changed: () => this.emit('change'),
    };
    const watch = new Watch(watcher);
    this.watches.get(run)?.watch.stop();
    this.watches.set(run, { run, request: bound.request, setup: '', watch });
    void watch.follow();
    await this.save();
  }

  async stop(run: string): Promise<void> {
    this.watches.get(run)?.watch.stop();
    this.watches.delete(run);
    await this.save();
    await this.services.logs.ask('stopWatching', run);
  }

  dispose(): void {
    for (const { watch } of this.all) watch.stop();
  }

  private async save(): Promise<void> {
    const { memory } = this.services;
    for (const each of this.all) each.setup = watchedSetupName(each.run, each.request);
    this.emit('change');
    await memory.update(REQUESTS_KEY, Object.fromEntries(this.all.map(({ run, request }) => [run, request])));
    await memory.update(RUNS_KEY, [...this.watches.keys()]);
  }
}
