import * as vscode from 'vscode';
import { countOf } from '../../base/format';
import type { NotesChange } from '../../metrics/overview/view';
import { filterTerms } from '../../metrics/table/rowFilter';
import { answered, plain } from '../notifications';
import type { Services } from '../services';
import { namesOf } from './compareRuns';

async function save({ logs, panels }: Services, runs: string[], change: NotesChange): Promise<void> {
  const [warning] = await logs.ask('changeNotes', runs, change).finally(() => panels.overview.refresh());
  if (warning) void vscode.window.showWarningMessage(plain(warning));
}

/** For several runs it shows the tags that they all have, and leaves their other tags alone. */
export async function editTags(services: Services, runs: string[]): Promise<void> {
  const notes = await services.logs.ask('notesOf', runs);
  const shared = notes[0].tags.filter((tag) => notes.every(({ tags }) => tags.includes(tag)));
  const value = shared.join(', ');
  const typed = vscode.window.showInputBox({
    title: `Tags of ${runs.length > 1 ? countOf(runs.length, 'run') : (await namesOf(services, runs))[0]}`,
    placeHolder: 'Tags, separated by commas',
    prompt: runs.length > 1 ? 'Tags that only some of these runs have stay as they are.' : undefined,
    value,
    valueSelection: [value.length, value.length],
  });
  const tags = filterTerms(await answered(typed));
  await save(services, runs, { addTags: tags, removeTags: shared.filter((tag) => !tags.includes(tag)) });
}

export async function editNote(services: Services, [run]: string[]): Promise<void> {
  const [{ note }] = await services.logs.ask('notesOf', [run]);
  const typed = vscode.window.showInputBox({
    title: `Note on ${(await namesOf(services, [run]))[0]}`,
    placeHolder: 'What this run was for, or what it showed',
    value: note,
    valueSelection: [note.length, note.length],
  });
  await save(services, [run], { note: await answered(typed) });
}
