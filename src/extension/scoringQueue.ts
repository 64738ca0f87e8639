import { basename } from 'node:path';
import * as vscode from 'vscode';
import { statOf } from '../files/read';
import type { Analysis, AnalysisJob } from '../protocol/analyses';
import { InputError, messageOf } from '../protocol/errors';
import { countOf, DEVICE_LABELS, progressLabel } from '../protocol/labels';
import type { CheckpointResult } from '../protocol/results';
import type { KlJob } from '../protocol/scorer';
import { saveAnalysis } from '../runs/savedAnalyses';
import { saveResult } from '../runs/savedResults';
import type { DeviceChoice } from '../scoring/chooseDevice';
import { scoreJob, type ScoringEvent } from '../scoring/client';
import { JobQueue, type QueuedJob, type Report } from './jobQueue';
import { withCancellableProgress } from './notifications';
import { PreviewPage } from './previewPage';
import type { RunPanels } from './runPanels';

type About = Pick<QueuedJob, 'title' | 'run' | 'inBackground'> & { device: DeviceChoice };

/** Puts the editor's jobs through the queue, saves what they yield, and shows it. */
export class ScoringQueue implements vscode.Disposable {
  readonly queue = new JobQueue();
  private readonly previews: PreviewPage;

  constructor(
    private readonly scorerScript: string,
    private readonly panels: RunPanels,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.previews = new PreviewPage(scorerScript, log);
  }

  /** It runs no model, so it does not wait its turn. */
  preview(job: KlJob): Promise<void> {
    return this.previews.preview(job);
  }

  /** A job in the background shows no notification, opens no panel, and runs at low priority. */
  async score(run: string, job: KlJob, device: DeviceChoice, inBackground = false): Promise<CheckpointResult[]> {
    const { checkpoints } = job;
    const subject = checkpoints.length === 1 ? basename(checkpoints[0]) : countOf(checkpoints.length, 'checkpoint');
    const results: CheckpointResult[] = [];
    const whenItsTurn = (): KlJob => {
      const left = checkpoints.filter((folder) => statOf(folder));
      return {
        ...job,
        checkpoints: left.length > 0 ? left : checkpoints,
        reuse: device === 'auto' ? 'any device' : 'same device',
      };
    };
    try {
      await this.enqueue({ title: `KL of ${subject}`, run, inBackground, device }, whenItsTurn, (event) => {
        if (event.type !== 'result') return;
        const { result, details } = event;
        this.log.info(
          details
            ? `Saved ${saveResult(run, result, details)}`
            : `${result.path} is unchanged, so its saved result is used.`,
        );
        if (results.push(result) === 1 && !inBackground) this.panels.open(run, 'kl', result.setup);
        else this.panels.refresh(run);
      });
      return results;
    } catch (error) {
      if (error instanceof vscode.CancellationError || error instanceof InputError) throw error;
      const saved = `${results.length} of ${checkpoints.length} checkpoints finished and are saved.`;
      throw new Error(`Scoring stopped: ${messageOf(error)}. ${saved}`, { cause: error });
    }
  }

  /** `job` is asked for when its turn comes, so that it goes on from whatever has been saved by then. */
  analyse(
    about: Omit<About, 'inBackground'> & { onSaved?: (analysis: Analysis) => void },
    job: () => AnalysisJob | undefined,
    of?: CheckpointResult,
  ): Promise<void> {
    return this.enqueue({ ...about, inBackground: false }, job, (event) => {
      if (event.type !== 'analysis') return;
      saveAnalysis(about.run, event.analysis, of);
      this.panels.refresh(about.run);
      about.onSaved?.(event.analysis);
    });
  }

  dispose(): void {
    this.queue.dispose();
    this.previews.dispose();
  }

  private enqueue(
    about: About,
    jobOf: () => KlJob | AnalysisJob | undefined,
    onEvent: (event: ScoringEvent) => void,
  ): Promise<void> {
    const work =
      (notify?: Report) =>
      (show: Report, signal: AbortSignal): Promise<void> => {
        const job = jobOf();
        const report: Report = (...status) => [show, notify].forEach((each) => each?.(...status));
        return job ? this.runNow(about, job, report, signal, onEvent) : Promise.resolve();
      };
    if (about.inBackground) return this.queue.add(about, work());
    return withCancellableProgress(about.title, (notify, cancelled) => {
      notify('waiting for an earlier job');
      return this.queue.add(about, work(notify), cancelled);
    });
  }

  private runNow(
    { device, inBackground }: About,
    job: KlJob | AnalysisJob,
    report: Report,
    signal: AbortSignal,
    onEvent: (event: ScoringEvent) => void,
  ): Promise<void> {
    let deviceLabel = '';
    const log = (text: string): void => this.log.info(text.trimEnd());
    report('checking the device');
    return scoreJob(job, device, { script: this.scorerScript, signal, log, lowPriority: inBackground }, (event) => {
      switch (event.type) {
        case 'device':
          deviceLabel = DEVICE_LABELS[event.device];
          this.log.info(`Device: ${deviceLabel} (${event.reason})`);
          return report(`${deviceLabel} · reading the models and sets`);
        case 'progress':
          return report(`${deviceLabel} · ${progressLabel(event.progress)}`, event.progress.fraction);
        case 'warning':
          return this.log.warn(event.message);
        default:
          return onEvent(event);
      }
    });
  }
}
