import { basename } from 'node:path';
import * as vscode from 'vscode';
import { isModelFolder } from '../checkpoints/layout';
import { statOf } from '../files/read';
import { ROLES } from '../protocol/results';
import { recallChoices, type Choices } from '../runs/choices';
import { answered } from './notifications';
import { pickReference } from './pickReference';
import { pickSets, setLabel } from './pickSets';

function stillThere({ reference, sets }: Choices): boolean {
  return isModelFolder(reference.path) && sets.every(({ file }) => file === null || statOf(file));
}

async function wantsTheSame({ reference, sets }: Choices, title: string): Promise<boolean> {
  const names = ROLES.map(
    (role) =>
      `${role}: ${
        sets
          .filter((set) => set.role === role)
          .map(({ file }) => setLabel(file))
          .join(', ') || 'none'
      }`,
  );
  const same = {
    label: '$(history) Same as last time',
    description: `reference: ${reference.name}`,
    detail: names.join(' · '),
  };
  const items = [same, { label: '$(edit) Change the reference or the sets…' }];
  return (
    (await answered(
      vscode.window.showQuickPick(items, { title, placeHolder: 'Reference and sets', ignoreFocusOut: true }),
    )) === same
  );
}

/** Three questions the first time for a run, and one after that. */
export async function askChoices(checkpoint: string, run: string): Promise<Choices> {
  const title = `Compute KL: ${basename(run)}`;
  const earlier = recallChoices(run);
  if (earlier && stillThere(earlier) && (await wantsTheSame(earlier, title))) return earlier;
  const reference = await pickReference(checkpoint, run, `${title} (1/3)`);
  const onTask = await pickSets('on-task', run, `${title} (2/3)`, earlier?.sets, []);
  const sets = [...onTask, ...(await pickSets('off-task', run, `${title} (3/3)`, earlier?.sets, onTask))];
  return { reference, sets: sets.length > 0 ? sets : [{ role: 'off-task', file: null }] };
}
