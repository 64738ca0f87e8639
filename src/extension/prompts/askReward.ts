import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { preferenceKindOf } from '../../datasets/preferences/preferences';
import { statOf } from '../../files/read';
import type { RequestOf } from '../../jobs/request';
import { nearbySets } from '../../runs/discovery/nearbySets';
import { recallRewardChoices, rememberRewardChoices, type RewardChoices } from '../../store/choices';
import { answered } from '../notifications';
import { jobSettings, workspaceFolders } from '../settings';
import { pick, pickMany, type Choice } from './pick';
import { browseForSets, OTHER_FILES } from './setFiles';
import { ACTIONS } from './selection';

const KIND_LABELS = { pairs: 'pairs', steps: 'step-by-step solutions' };

/** Lists only the files nearby whose first row is a pair or a solution. */
async function pickFiles(run: string, title: string, earlier: string[]): Promise<string[]> {
  const found: (Choice & { file?: string })[] = [];
  for (const file of new Set([...earlier.filter(statOf), ...nearbySets(run, workspaceFolders())])) {
    const kind = await preferenceKindOf(file);
    if (!kind) continue;
    const description = `${KIND_LABELS[kind]} · ${vscode.workspace.asRelativePath(dirname(file))}`;
    found.push({ label: basename(file), description, file, picked: earlier.includes(file) });
  }
  if (found.length === 1) found[0].picked = true;
  const placeHolder =
    'Files with "chosen" and "rejected" columns, or step-by-step solutions for a process reward model';
  const items: typeof found = [...found, OTHER_FILES];
  const picked = await pickMany(items, { title, placeHolder, ignoreFocusOut: true });
  const files = picked.flatMap(({ file }) => file ?? []);
  if (files.length === 0 || files.length < picked.length) files.push(...(await browseForSets('Choose sets', run)));
  return [...new Set(files)];
}

async function askIfAsTrained(title: string, earlier: boolean): Promise<boolean> {
  const items = [
    { label: 'As they are', detail: 'Each text is scored at its own last token.', asTrained: false },
    {
      label: 'As in training',
      detail: "An EOS is added where the model's trainer adds one, so that accuracy matches the logged one.",
      asTrained: true,
    },
  ];
  const options = { title, placeHolder: 'Whether to add an EOS token to each text', ignoreFocusOut: true };
  return (await pick(earlier ? items.toReversed() : items, options)).asTrained;
}

async function askStepMarker(title: string, earlier = ''): Promise<string | undefined> {
  const typed = await answered(
    vscode.window.showInputBox({
      title,
      value: earlier.replaceAll('\n', '\\n'),
      placeHolder: 'The marker that follows each step',
      prompt: "Leave it empty for TRL's step_separator or PaddleNLP's ки. \\n is a newline.",
      ignoreFocusOut: true,
    }),
  );
  return typed.replaceAll('\\n', '\n') || undefined;
}

async function askRewardChoices(run: string): Promise<RewardChoices> {
  const title = `${ACTIONS.reward}: ${basename(run)}`;
  const earlier = recallRewardChoices(run) ?? { files: [], asTrained: false };
  const files = await pickFiles(run, title, earlier.files);
  if ((await preferenceKindOf(files[0])) === 'steps')
    return { files, asTrained: false, stepMarker: await askStepMarker(title, earlier.stepMarker) };
  return { files, asTrained: await askIfAsTrained(title, earlier.asTrained) };
}

export async function askReward(run: string, checkpoints: string[]): Promise<RequestOf<'reward'>> {
  const options = jobSettings('reward', run);
  const choices = await askRewardChoices(run);
  rememberRewardChoices(run, choices);
  return { ...options, checkpoints, ...choices };
}
