import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as vscode from 'vscode';
import type { Programs } from '../../jobs/commandLine';
import type { ScoringRequest } from '../../jobs/request';
import { rememberRequest } from '../../jobs/savedSetups';
import { REFERENCE_TASK } from '../../jobs/slurm/jobFolder';
import { findSlurmJob, folderOf, removeSlurmJob, type SlurmJob } from '../../jobs/slurm/jobList';
import { DEFAULT_SLURM_SETTINGS, type SlurmSettings } from '../../jobs/slurm/settings';
import { cancelSlurmJob, planSlurmJob, startSlurmJob, submitMissing } from '../../jobs/slurm/submit';
import { summaryOf, type JobStatus } from '../../jobs/slurm/taskStatus';
import type { ResultKey } from '../../results/result';
import { withCancellableProgress } from '../notifications';
import type { RunPanels } from '../panels/runPanels';
import { pick } from '../prompts/pick';
import { slurmSettings } from '../settings';
import { SlurmView, type SlurmRow } from '../views/slurmView';
import { FollowedSlurmJobs } from './followedSlurmJobs';
import { editorReporter } from './reporter';
import { SlurmScripts } from './slurmScripts';

/** A job that the CLI submitted keeps its flags, except where an editor setting differs from its default. */
function settingsForRetry({ settings, isFromEditor }: SlurmJob): SlurmSettings {
  const chosen = Object.entries(slurmSettings()).filter(
    ([key, value]) => isFromEditor || !isDeepStrictEqual(value, DEFAULT_SLURM_SETTINGS[key as keyof SlurmSettings]),
  );
  return { ...settings, ...Object.fromEntries(chosen) };
}

/** What the user does with Slurm in the editor. */
export class SlurmActions implements vscode.Disposable {
  private readonly jobs: FollowedSlurmJobs;
  private readonly view: SlurmView;
  private readonly scripts: SlurmScripts;

  constructor(
    private readonly script: string,
    private readonly programs: Programs,
    private readonly panels: RunPanels,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.jobs = new FollowedSlurmJobs(panels, log);
    this.view = new SlurmView(this.jobs);
    this.scripts = new SlurmScripts(programs);
  }

  async submit(request: ScoringRequest): Promise<void> {
    const { script, programs, log } = this;
    const { planned } = await withCancellableProgress('Checking the models and sets', (_, signal) =>
      planSlurmJob(request, DEFAULT_SLURM_SETTINGS, { script, signal }, editorReporter(log)),
    );
    const { length } = planned.plan.checkpoints.filter(({ saved }) => !saved);
    if (length === 0) {
      const saved = planned.plan.checkpoints.at(-1)?.saved as ResultKey;
      rememberRequest(request, saved);
      this.panels.open(planned.run, request.kind, saved);
      return void vscode.window.showInformationMessage(
        'Every checkpoint has already been scored, so nothing was submitted.',
      );
    }
    const agreed = await this.scripts.review({ ...planned, isFromEditor: true }, length, slurmSettings);
    await this.submitting(agreed, async () => (await startSlurmJob(agreed, programs)).submitted);
  }

  async retry(clicked: unknown): Promise<void> {
    const { job, missing } = await this.statusMeantBy(clicked, (status) => status.missing.length > 0);
    const { length } = missing.filter(({ task }) => task !== REFERENCE_TASK);
    const { settings } = await this.scripts.review(job, length, () => settingsForRetry(job));
    // Read again, since another window may have retried it meanwhile.
    await this.submitting(job, () => submitMissing({ ...(findSlurmJob(job.name) ?? job), settings }, this.programs));
  }

  async cancel(clicked: unknown): Promise<void> {
    const { job } = await this.statusMeantBy(clicked, ({ isActive }) => isActive);
    await cancelSlurmJob(job);
    await this.jobs.look(job);
  }

  async remove(clicked: unknown): Promise<void> {
    const { job, isActive } = await this.statusMeantBy(clicked, (status) => !status.isActive);
    if (isActive) await cancelSlurmJob(job);
    removeSlurmJob(job);
    await this.jobs.look();
  }

  async showScript(clicked: unknown): Promise<void> {
    const { job } = await this.statusMeantBy(clicked, () => true);
    await vscode.window.showTextDocument(vscode.Uri.file(folderOf(job).script));
  }

  async showLog(clicked: unknown): Promise<void> {
    const log = (clicked as SlurmRow | undefined)?.task?.log;
    if (!log) return;
    const editor = await vscode.window.showTextDocument(vscode.Uri.file(log));
    editor.revealRange(editor.document.lineAt(editor.document.lineCount - 1).range);
  }

  dispose(): void {
    for (const part of [this.view, this.jobs, this.scripts]) part.dispose();
  }

  /** The job list is refreshed even if sbatch refuses, since it may have accepted some of the tasks. */
  private async submitting(job: SlurmJob, submit: () => Promise<number>): Promise<void> {
    const options = { location: vscode.ProgressLocation.Window, title: 'Submitting to Slurm' };
    try {
      if ((await vscode.window.withProgress(options, submit)) === 0)
        void vscode.window.showInformationMessage(
          'Every checkpoint has been scored or is being scored, so nothing was submitted.',
        );
      this.jobs.showWhenScored(job);
    } finally {
      await this.jobs.look(job);
    }
    await this.view.reveal();
  }

  /** The Command Palette passes no row, so the user is then asked to pick a job. */
  private async statusMeantBy(clicked: unknown, fits: (status: JobStatus) => boolean): Promise<JobStatus> {
    const { statuses } = this.jobs;
    const name = (clicked as SlurmRow | undefined)?.status?.job.name;
    const named = statuses.find(({ job }) => job.name === name);
    if (named) return named;
    const items = statuses
      .filter(fits)
      .map((status) => ({ label: basename(status.job.run), description: summaryOf(status), status }));
    const placeHolder = items.length > 0 ? 'Which Slurm job' : 'No Slurm job can take this action';
    return (await pick(items, { placeHolder })).status;
  }
}
