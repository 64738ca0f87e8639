import { dirname } from 'node:path';
import * as vscode from 'vscode';
import { formatSize } from '../../base/format';
import { isHubId } from '../../checkpoints/hub/cache';
import { describeSize, download, planDownload } from '../../checkpoints/hub/download';
import { hubCacheFolder, hubEndpoint } from '../../checkpoints/hub/environment';
import { localModel, locateTypedModel, type LocalModel, type ModelLocation } from '../../checkpoints/locate';
import { lastingReference } from '../../jobs/asTrained';
import { proposeReferences, requireObtainable } from '../../runs/training/reference';
import { answered, withCancellableProgress } from '../notifications';
import { pick } from './pick';

export async function downloadWithConsent(id: string): Promise<LocalModel> {
  const plan = await withCancellableProgress(`Looking up ${id}`, (onWait, signal) =>
    planDownload(id, { signal, onWait }),
  );
  const size = formatSize(plan.bytes);
  const detail = `It comes from ${hubEndpoint()} and is cached in ${hubCacheFolder()}.`;
  await answered(
    vscode.window.showInformationMessage(
      `Download ${id} (${describeSize(plan)})?`,
      { modal: true, detail },
      'Download',
    ),
  );
  const path = await withCancellableProgress(`Downloading ${id}`, (report, signal) => {
    let shown = '';
    return download(plan, { signal, onWait: report }, (done) => {
      if (formatSize(done) !== shown) report(`${(shown = formatSize(done))} of ${size}`, done / plan.bytes);
    });
  });
  return { name: id, path };
}

export async function browseForReference(run: string): Promise<LocalModel> {
  const options = {
    title: 'Reference model',
    defaultUri: vscode.Uri.file(dirname(run)),
    canSelectFiles: false,
    canSelectFolders: true,
  };
  const [folder] = await answered(vscode.window.showOpenDialog(options));
  return localModel(folder.fsPath);
}

async function askForId(run: string): Promise<ModelLocation> {
  const locate = (text: string): ModelLocation | undefined =>
    text.trim() ? locateTypedModel(text.trim(), dirname(run)) : undefined;
  const typed = vscode.window.showInputBox({
    title: 'Reference model',
    prompt:
      "A Hugging Face id or a folder's path. The local cache is tried first, and nothing is downloaded without asking.",
    placeHolder: 'Qwen/Qwen2.5-0.5B-Instruct',
    ignoreFocusOut: true,
    validateInput: (text) => (locate(text) ? undefined : 'This is neither a folder nor an id of the form owner/name.'),
  });
  return answered(typed.then((text) => locate(text ?? '')));
}

export async function pickReference(checkpoint: string, run: string, title: string): Promise<LocalModel> {
  const items = [
    ...proposeReferences(checkpoint).map((proposal) => ({
      label: proposal.name,
      description: proposal.source,
      detail:
        proposal.path ??
        (isHubId(proposal.name)
          ? 'Not on this machine. RunLens will look up its size and ask before downloading.'
          : 'Not on this machine.'),
      choose: (): Promise<ModelLocation> => Promise.resolve(proposal),
    })),
    { icon: 'folder-opened', label: 'Choose a folder…', alwaysShow: true, choose: () => browseForReference(run) },
    { icon: 'cloud', label: 'Enter a Hugging Face id…', alwaysShow: true, choose: () => askForId(run) },
  ];
  const placeHolder = 'Reference: the model that training started from';
  const model = await (await pick(items, { title, placeHolder, ignoreFocusOut: true })).choose();
  requireObtainable(model);
  return model.path === null ? downloadWithConsent(model.name) : lastingReference(run, model);
}
