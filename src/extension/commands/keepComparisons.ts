// Changing the runs of a comparison, and naming, reopening and deleting it.
import * as vscode from 'vscode';
import { Cancelled, inputError } from '../../base/errors';
import { countOf } from '../../base/format';
import { plainText } from '../../base/plainText';
import { answered, plain } from '../notifications';
import type { OpenComparison } from '../panels/comparePanels';
import { pick } from '../prompts/pick';
import { pickRuns } from '../prompts/pickRuns';
import type { Services } from '../services';
import { RunsItem } from '../views/runItems';
import type { SavedComparison } from '../views/savedComparisons';
import { namesOf, openComparison } from './compareRuns';

async function askName({ panels }: Services, id: string | undefined): Promise<string> {
  const { saved } = panels.comparisons;
  const cleaned = (text: string): string => plainText(text).trim().normalize();
  const problemOf = (name: string): string | undefined => {
    if (name === '') return 'Type a name.';
    const isTaken = saved.all.some((each) => each.name === name && each.id !== id);
    return isTaken ? 'Another comparison has this name.' : undefined;
  };
  const typed = vscode.window.showInputBox({
    title: id === undefined ? 'Save the comparison' : 'Rename the comparison',
    placeHolder: 'Name of the comparison',
    prompt: 'It will be listed in the Runs view, with its runs and chart settings.',
    value: saved.find(id)?.name,
    validateInput: (text) => problemOf(cleaned(text)),
  });
  return cleaned(await answered(typed));
}

/** `clicked` is its row in the Runs view, or its id. Without either, the user is asked. */
async function savedMeantBy({ panels }: Services, clicked: unknown, placeHolder: string): Promise<SavedComparison> {
  const { saved } = panels.comparisons;
  const meant = saved.find(clicked instanceof RunsItem ? clicked.id : clicked);
  if (meant) return meant;
  const choices = saved.all.map((each) => ({ label: each.name, description: countOf(each.runs.length, 'run'), each }));
  const none = 'No comparison has been saved yet. Compare some runs, and click Save… on that page.';
  return (await pick(choices, { placeHolder: choices.length > 0 ? placeHolder : none })).each;
}

async function setRuns(services: Services, comparison: OpenComparison, runs: string[]): Promise<void> {
  const names = await namesOf(services, runs);
  const { comparisons } = services.panels;
  if (comparisons.opened.has(comparison)) comparisons.setRuns(comparison, runs, names);
}

export async function editComparison(services: Services, comparison: OpenComparison, part: unknown): Promise<void> {
  if (part === 'name') return services.panels.comparisons.name(comparison, await askName(services, comparison.id));
  const runs = await pickRuns(services.tree, comparison.link.runs, 'Add or remove runs', 'Runs in this comparison');
  if (runs.length === 0)
    throw inputError('Add or remove runs', 'no run is selected', 'Keep at least one run in the comparison');
  await setRuns(services, comparison, runs);
}

export async function addToComparison(services: Services, runs: string[]): Promise<void> {
  const { comparisons } = services.panels;
  const unnamed = [...comparisons.opened].filter(({ id }) => id === undefined);
  const choices = [
    ...unnamed.map((each) => ({ label: each.link.panel.title, runs: each.link.runs, open: () => each })),
    ...comparisons.saved.all.map((each) => ({ ...each, label: each.name, open: () => comparisons.openSaved(each) })),
  ].map((choice) => ({ ...choice, description: countOf(choice.runs.length, 'run') }));
  if (choices.length === 0) return openComparison(services, runs);
  const comparison = (
    await pick(choices, { placeHolder: `Comparison to add ${countOf(runs.length, 'run')} to` })
  ).open();
  comparison.link.panel.reveal();
  await setRuns(services, comparison, [...new Set([...comparison.link.runs, ...runs])]);
}

export async function reopenComparison(services: Services, clicked: unknown): Promise<void> {
  services.panels.comparisons.openSaved(await savedMeantBy(services, clicked, 'Comparison to open'));
}

export async function renameComparison(services: Services, clicked: unknown): Promise<void> {
  const saved = await savedMeantBy(services, clicked, 'Comparison to rename');
  services.panels.comparisons.rename(saved, await askName(services, saved.id));
}

export async function deleteComparison(services: Services, clicked: unknown): Promise<void> {
  const saved = await savedMeantBy(services, clicked, 'Comparison to delete');
  const question = plain(`Delete the comparison "${saved.name}"? The runs themselves are not deleted.`);
  if (!(await vscode.window.showWarningMessage(question, { modal: true }, 'Delete'))) throw new Cancelled();
  services.panels.comparisons.delete(saved);
}
