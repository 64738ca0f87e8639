import { basename } from 'node:path';
import * as vscode from 'vscode';
import { Cancelled, messageOf } from '../../base/errors';
import { countOf } from '../../base/format';
import type { Programs } from '../../jobs/commandLine';
import type { SlurmJob } from '../../jobs/slurm/jobList';
import { scriptOf } from '../../jobs/slurm/script';
import { resourceOptions, type SlurmSettings } from '../../jobs/slurm/settings';
import { warningsOfLocalDisks } from '../../jobs/slurm/sharedDisks';
import { withoutIcons } from '../notifications';

const SCHEME = 'runlens-slurm';

type Item = vscode.QuickPickItem & { action?: 'submit' | 'read' | 'settings' };

/** Slurm settings have machine scope, so over SSH they are on the Remote tab and not the User tab. */
function openSlurmSettings(): void {
  const command = vscode.env.remoteName ? 'openRemoteSettings' : 'openSettings';
  vscode.commands.executeCommand(`workbench.action.${command}`, { query: 'runlens.slurm' });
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
  review(planned: SlurmJob, checkpoints: number, settingsNow: () => SlurmSettings): Promise<SlurmJob> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/${planned.name}.sh` });
    const picker = vscode.window.createQuickPick<Item>();
    picker.title = `Run on Slurm: ${basename(planned.run)}`;
    picker.placeholder = 'Nothing has been submitted yet';
    picker.ignoreFocusOut = true;
    let job = planned;
    const update = (): void => {
      try {
        job = { ...planned, settings: settingsNow() };
        this.texts.set(uri.path, scriptOf(job, this.programs));
        this.changed.fire(uri);
        picker.items = this.itemsFor(job, checkpoints);
      } catch (error) {
        picker.items = [
          { label: '$(error) Fix the Slurm settings…', detail: withoutIcons(messageOf(error)), action: 'settings' },
        ];
      }
    };
    const listener = vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration('runlens.slurm') && update(),
    );
    return new Promise<SlurmJob>((resolve, reject) => {
      picker.onDidHide(() => reject(new Cancelled()));
      picker.onDidAccept(() => {
        const action = picker.selectedItems.at(0)?.action;
        if (action === 'submit') resolve(job);
        if (action === 'read') vscode.window.showTextDocument(uri, { preserveFocus: true });
        if (action === 'settings') openSlurmSettings();
      });
      update();
      picker.show();
    }).finally(() => {
      for (const part of [listener, picker]) part.dispose();
    });
  }

  dispose(): void {
    for (const part of [this.provider, this.changed]) part.dispose();
  }

  private itemsFor(job: SlurmJob, checkpoints: number): Item[] {
    const options = Object.entries(resourceOptions(job.settings, job.wantsGpu));
    const warnings = warningsOfLocalDisks(job, this.programs).join(' ');
    return [
      {
        label: `$(cloud-upload) Submit ${countOf(checkpoints, 'checkpoint')}`,
        description: withoutIcons(options.map((option) => option.join(' ')).join(' · ')),
        detail: warnings ? `$(warning) ${withoutIcons(warnings)}` : undefined,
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
