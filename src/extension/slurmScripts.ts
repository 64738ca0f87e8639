import { basename } from 'node:path';
import * as vscode from 'vscode';
import { warningsOfLocalDisks } from '../cluster/sharedDisks';
import type { Programs } from '../cluster/shell';
import type { SlurmJob } from '../cluster/slurmJobs';
import { scriptOf } from '../cluster/slurmScript';
import { resourceOptions, type SlurmSettings } from '../cluster/slurmSettings';
import { InputError } from '../protocol/errors';
import { countOf } from '../protocol/labels';

const SCHEME = 'runlens-slurm';

type Item = vscode.QuickPickItem & { action?: 'submit' | 'read' | 'settings' };

/** Ends early, with "changed", when a Slurm setting changes. */
async function pickUnlessChanged(items: Item[], title: string): Promise<Item['action'] | 'changed'> {
  const outdated = new vscode.CancellationTokenSource();
  const listener = vscode.workspace.onDidChangeConfiguration(
    (change) => change.affectsConfiguration('runlens.slurm') && outdated.cancel(),
  );
  const options = { title, placeHolder: 'Nothing has been submitted yet', ignoreFocusOut: true };
  const picked = await vscode.window.showQuickPick(items, options, outdated.token);
  listener.dispose();
  if (picked) return picked.action;
  if (outdated.token.isCancellationRequested) return 'changed';
  throw new vscode.CancellationError();
}

/** Batch scripts that are not submitted yet, as read-only documents. */
export class SlurmScripts implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.changed.event;
  private readonly texts = new Map<string, string>();
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, this);

  constructor(private readonly programs: Programs) {}

  provideTextDocumentContent({ path }: vscode.Uri): string {
    return this.texts.get(path) ?? '';
  }

  /** Returns the job with the settings that the user agreed to. The script follows them as they are edited. */
  async review(planned: SlurmJob, checkpoints: number, settingsNow: () => SlurmSettings): Promise<SlurmJob> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${planned.name}.sh` });
    for (;;) {
      let job = planned;
      let items: Item[];
      try {
        job = { ...planned, settings: settingsNow() };
        this.texts.set(uri.path, scriptOf(job, this.programs));
        this.changed.fire(uri);
        items = this.itemsFor(job, checkpoints);
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        items = [{ label: '$(error) A setting is wrong', detail: error.message, action: 'settings' }];
      }
      const action = await pickUnlessChanged(items, `Run on Slurm: ${basename(job.run)}`);
      if (action === 'submit') return job;
      if (action === 'read') await vscode.window.showTextDocument(uri, { preserveFocus: true });
      if (action === 'settings') await vscode.commands.executeCommand('workbench.action.openSettings', 'runlens.slurm');
    }
  }

  dispose(): void {
    for (const part of [this.provider, this.changed]) part.dispose();
  }

  private itemsFor(job: SlurmJob, checkpoints: number): Item[] {
    const options = Object.entries(resourceOptions(job.settings, job.placement.device));
    const warnings = warningsOfLocalDisks(job, this.programs).join(' ');
    return [
      {
        label: `$(cloud-upload) Submit ${countOf(checkpoints, 'checkpoint')}`,
        description: options.map((option) => option.join(' ')).join(' · '),
        detail: warnings ? `$(warning) ${warnings}` : undefined,
        action: 'submit',
      },
      { label: '$(file-code) Read the script', action: 'read' },
      {
        label: '$(settings-gear) Slurm settings…',
        description: 'partition, account, GPUs, time, set-up lines',
        action: 'settings',
      },
    ];
  }
}
