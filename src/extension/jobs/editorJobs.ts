import { basename, dirname, join } from 'node:path';
import * as vscode from 'vscode';
import { runOf } from '../../checkpoints/runFolder';
import { cliLine, type Programs } from '../../jobs/commandLine';
import { costLabel } from '../../jobs/labels';
import { JobQueue } from '../../jobs/queue';
import { checkpointsOf, jobTitle, type JobRequest, type RequestOf } from '../../jobs/request';
import { runJob, type Outcome, type Reporter, type ScorerStart } from '../../jobs/runJob';
import type { JobCost } from '../../protocol/scorer';
import type { Result } from '../../results/kinds';
import { plain, reportError, withCancellableProgress } from '../notifications';
import type { PanelServices } from '../panels/page';
import { PreviewPage } from '../panels/previewPage';
import { RunPanels } from '../panels/runPanels';
import { editorReporter, type ShowProgress } from './reporter';
import { SlurmActions } from './slurmActions';

const PREVIEWED_ROWS = 20;

function titleWithRun(request: JobRequest): string {
  const checkpoints = checkpointsOf(request);
  return `${jobTitle(request.kind, checkpoints)} in ${basename(runOf(checkpoints[0]))}`;
}

/** Puts the editor's jobs through the queue, and shows them. */
export class EditorJobs implements vscode.Disposable {
  readonly queue: JobQueue;
  readonly slurm: SlurmActions;
  private readonly log: vscode.LogOutputChannel;
  private readonly curveOf: ScorerStart['curveOf'];
  private readonly programs: Programs;
  private readonly previews = new PreviewPage();

  constructor(
    private readonly script: string,
    private readonly panels: RunPanels,
    { memory, output, logs }: PanelServices,
  ) {
    this.curveOf = (run) => logs.ask('trainingCurve', run);
    this.log = output;
    this.queue = new JobQueue(memory);
    this.programs = { node: process.execPath, cli: join(dirname(script), 'cli.js') };
    this.slurm = new SlurmActions(script, this.programs, panels, output);
  }

  /** It runs no model, so it does not wait its turn. The scorer makes the tokens, so they are those of a real job. */
  async preview(request: RequestOf<'kl'>): Promise<void> {
    const warnings: string[] = [];
    const reporter = editorReporter(this.log, (message) => warnings.push(message));
    const { previews = [] } = await withCancellableProgress('Reading the sets', (_, signal) =>
      runJob({ ...request, preview: PREVIEWED_ROWS }, { script: this.script, signal }, reporter),
    );
    this.previews.showSets(request.checkpoints[0], previews, warnings);
  }

  /** Puts a line for each list of the CLI's arguments on the clipboard. */
  async copy(commands: string[][]): Promise<void> {
    if (commands.length === 0) return;
    await vscode.env.clipboard.writeText(commands.map((args) => cliLine(this.programs, args)).join('\n'));
    void vscode.window.showInformationMessage('The command is on the clipboard.');
  }

  /** Runs a job that the user asked for, with a notification that can cancel it. Its first result opens the run's panel. */
  async run(request: JobRequest): Promise<Result[]> {
    const { log, panels, script } = this;
    let isShown = false;
    const { results } = await withCancellableProgress(
      jobTitle(request.kind, checkpointsOf(request)),
      (notify, cancelled) => {
        notify('waiting for an earlier job');
        const work = (showStatus: ShowProgress, signal: AbortSignal): Promise<Outcome> => {
          const showProgress: ShowProgress = (...status) => [showStatus, notify].forEach((show) => show(...status));
          this.announce(request, showProgress);
          return runJob(
            request,
            { script, signal, curveOf: this.curveOf },
            {
              ...editorReporter(log, undefined, showProgress),
              cost: (cost) => this.showCost(cost),
              saved(run, result) {
                if (result && !isShown)
                  panels.open(run, result.kind, {
                    ...result,
                    path: checkpointsOf(request).length > 1 ? '' : result.path,
                  });
                else panels.refresh(run);
                isShown ||= result !== undefined;
              },
            },
          );
        };
        return this.queue.add({ request, inBackground: false }, work, cancelled);
      },
    );
    return results;
  }

  /** Queues them all, and reports the error of each. Undefined if one failed. */
  async runAll(requests: JobRequest[]): Promise<Result[] | undefined> {
    const all = await Promise.all(
      requests.map((each) => this.run(each).catch((error) => reportError(error, this.log))),
    );
    return all.every((results) => results !== undefined) ? all.flat() : undefined;
  }

  /** Runs a watch's job, which opens no panel and runs at low priority. */
  runInBackground(request: JobRequest, stopped: AbortSignal, notify: (warning: string) => void): Promise<Outcome> {
    const work = (showStatus: ShowProgress, signal: AbortSignal): Promise<Outcome> => {
      this.announce(request, showStatus);
      const reporter: Reporter = {
        ...editorReporter(this.log, notify, showStatus),
        saved: (run) => this.panels.refresh(run),
      };
      return runJob(request, { script: this.script, signal, curveOf: this.curveOf, lowPriority: true }, reporter);
    };
    return this.queue.add({ request, inBackground: true }, work, stopped);
  }

  /** Offers the jobs that a reload or a dropped connection cut off. What they had finished is not computed again. */
  async offerInterrupted(): Promise<void> {
    const requests = this.queue.interrupted;
    if (requests.length === 0) return;
    const titles = requests.map(titleWithRun);
    const message = `The window closed before RunLens had finished: ${titles.join('; ')}. Finished results are kept.`;
    const choice = await vscode.window.showWarningMessage(plain(message), 'Resume', 'Discard');
    this.queue.forgetInterrupted();
    if (choice === 'Resume') await this.runAll(requests);
  }

  dispose(): void {
    for (const part of [this.queue, this.slurm, this.previews]) part.dispose();
  }

  private announce(request: JobRequest, showProgress: ShowProgress): void {
    this.log.info(titleWithRun(request));
    showProgress('checking the device, the models and the sets');
  }

  /** It appears beside the job's progress, whose Cancel button is the way out. */
  private showCost(cost: JobCost): void {
    const label = costLabel(cost);
    this.log.info([label, cost.warning].filter(Boolean).join(' '));
    // A notification without a button shows only its first line.
    const showLog = (choice?: string): unknown => choice && this.log.show();
    if (cost.warning)
      void vscode.window.showWarningMessage(plain(`${label} ${cost.warning}`), 'Show log').then(showLog);
    else if (cost.seconds !== 0) void vscode.window.showInformationMessage(label, 'Show log').then(showLog);
  }
}
