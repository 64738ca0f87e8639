import { basename } from 'node:path';
import * as vscode from 'vscode';
import { InputError, messageOf } from '../protocol/errors';
import { countOf, DEVICE_LABELS, progressLabel } from '../protocol/labels';
import type { CheckpointResult } from '../protocol/results';
import type { KlJob } from '../protocol/scorer';
import { saveResult } from '../runs/savedResults';
import type { DeviceChoice } from '../scoring/chooseDevice';
import { scoreJob, type ScoringEvent } from '../scoring/client';
import { withCancellableProgress } from './notifications';
import { PreviewPage } from './previewPage';
import type { RunPanels } from './runPanels';

/** Runs one job at a time, since each may use the whole memory budget. */
export class ScoringQueue implements vscode.Disposable {
  private idle: Promise<unknown> = Promise.resolve();
  private readonly shutdown = new AbortController();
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

  score(run: string, job: KlJob, device: DeviceChoice): Promise<CheckpointResult[]> {
    const subject =
      job.checkpoints.length === 1 ? basename(job.checkpoints[0]) : countOf(job.checkpoints.length, 'checkpoint');
    return withCancellableProgress(`KL of ${subject}`, (report, cancelled) => {
      report('waiting for an earlier job');
      const signal = AbortSignal.any([cancelled, this.shutdown.signal]);
      const finished = this.idle.then(() => this.runNow(run, job, device, report, signal));
      this.idle = finished.catch(() => undefined);
      return finished;
    });
  }

  dispose(): void {
    this.shutdown.abort(new vscode.CancellationError());
    this.previews.dispose();
  }

  private async runNow(
    run: string,
    job: KlJob,
    device: DeviceChoice,
    report: (message: string, fraction?: number) => void,
    signal: AbortSignal,
  ): Promise<CheckpointResult[]> {
    const results: CheckpointResult[] = [];
    let deviceLabel = '';
    const onEvent = (event: ScoringEvent): void => {
      switch (event.type) {
        case 'device':
          deviceLabel = DEVICE_LABELS[event.device];
          this.log.info(`Device: ${deviceLabel} (${event.reason})`);
          return report(`${deviceLabel} · reading the models and sets`);
        case 'progress':
          return report(`${deviceLabel} · ${progressLabel(event.progress)}`, event.progress.fraction);
        case 'warning':
          return this.log.warn(event.message);
        case 'result':
          this.log.info(`Saved ${saveResult(run, event.result)}`);
          if (results.push(event.result) === 1) this.panels.open(run, 'kl', event.result.setup);
          else this.panels.refresh(run);
      }
    };
    report('checking the device');
    try {
      await scoreJob(
        job,
        device,
        { script: this.scorerScript, signal, log: (text) => this.log.info(text.trimEnd()) },
        onEvent,
      );
      return results;
    } catch (error) {
      if (signal.aborted || error instanceof InputError) throw error;
      throw new Error(
        `Scoring stopped: ${messageOf(error)}. ${results.length} of ${job.checkpoints.length} checkpoints finished and are saved.`,
        { cause: error },
      );
    }
  }
}
