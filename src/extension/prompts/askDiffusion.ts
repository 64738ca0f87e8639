import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { inputError } from '../../base/errors';
import { stepInName } from '../../checkpoints/layout';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { statOf } from '../../files/read';
import { isNamedFor } from '../../jobs/draft/ownSets';
import type { RequestOf } from '../../jobs/request';
import type { ObservationSet } from '../../results/diffusion/result';
import { ROLES, type Role } from '../../results/kl/result';
import { basePolicyOf, nearbyObservations, requireConfig } from '../../runs/discovery/diffusionRun';
import { recallDiffusionChoices, rememberDiffusionChoices, type DiffusionChoices } from '../../store/choices';
import { answered } from '../notifications';
import { jobSettings, workspaceFolders } from '../settings';
import { pick, pickMany, type Choice } from './pick';
import { OTHER_FILES } from './setFiles';

const PROMPTS: Record<Role, string> = {
  'on-task': 'On-task observations: from the task that the run trained on (.npz or .npy)',
  'off-task': 'Off-task observations: where training should have changed nothing. This is optional.',
};

interface FileItem extends Choice {
  /** Null for the frozen actor; absent on the item that opens the file dialog. */
  file?: string | null;
}

function itemOf(file: string, description = vscode.workspace.asRelativePath(dirname(file))): FileItem {
  return { label: basename(file), description, file };
}

async function browse(options: vscode.OpenDialogOptions, run: string): Promise<string[]> {
  const uris = await answered(vscode.window.showOpenDialog({ ...options, defaultUri: vscode.Uri.file(run) }));
  return uris.map(({ fsPath }) => fsPath);
}

async function pickReference(run: string, title: string, earlier: string | null): Promise<string | null> {
  const base = basePolicyOf(run);
  const known: FileItem[] = [
    { label: 'The frozen actor', description: 'built into each checkpoint', file: null },
    ...(base ? [itemOf(base, 'the pre-training file that the config names')] : []),
    ...checkpointsIn(run).map((file) => itemOf(file, `the fine-tuned policy at iteration ${stepInName(file)}`)),
  ];
  const last = known.find(({ file }) => file === earlier) ?? (earlier && statOf(earlier) ? itemOf(earlier) : known[0]);
  const items: FileItem[] = [
    ...new Set([last, ...known]),
    { icon: 'folder-opened', label: 'Other file…', alwaysShow: true },
  ];
  const options = { title, placeHolder: 'Reference', ignoreFocusOut: true };
  const { file } = await pick(items, options);
  if (file !== undefined) return file;
  return (await browse({ title: 'Choose the reference', filters: { Checkpoints: ['pt'] } }, run))[0];
}

async function pickSets(role: Role, run: string, title: string, files: string[], ticked: string[]): Promise<string[]> {
  const items: FileItem[] = [...files.map((file) => ({ ...itemOf(file), picked: ticked.includes(file) })), OTHER_FILES];
  const options = { title, placeHolder: PROMPTS[role], ignoreFocusOut: true };
  const picked = await pickMany(items, options);
  const chosen = picked.flatMap(({ file }) => file ?? []);
  const dialog = { title: `Choose ${role} observations`, canSelectMany: true, filters: { NumPy: ['npz', 'npy'] } };
  return [...new Set([...chosen, ...(chosen.length < picked.length ? await browse(dialog, run) : [])])];
}

async function askChoices(run: string): Promise<DiffusionChoices> {
  const earlier = recallDiffusionChoices(run);
  const title = (step: number): string => `Compute KL: ${basename(run)} (${step}/3)`;
  const reference = await pickReference(run, title(1), earlier?.reference ?? null);
  const remembered = earlier?.sets.map(({ file }) => file).filter(statOf) ?? [];
  const known = [...new Set([...remembered, ...nearbyObservations(run, workspaceFolders())])];
  const sets: ObservationSet[] = [];
  for (const [index, role] of ROLES.entries()) {
    const free = known.filter((file) => !sets.some((set) => set.file === file));
    const ticked = earlier
      ? earlier.sets.filter((set) => set.role === role).map(({ file }) => file)
      : free.filter((file) => isNamedFor(role, file));
    for (const file of await pickSets(role, run, title(index + 2), free, ticked)) sets.push({ role, file });
  }
  if (sets.length > 0) return { reference, sets };
  throw inputError(run, 'no observations were chosen', "Select a .npz or .npy file, such as the task's train.npz");
}

export async function askDiffusion(run: string, checkpoints: string[]): Promise<RequestOf<'diffusion'>> {
  requireConfig(run, checkpoints[0]);
  const options = jobSettings('diffusion', run);
  const choices = await askChoices(run);
  rememberDiffusionChoices(run, choices);
  return { ...options, checkpoints, ...choices };
}
