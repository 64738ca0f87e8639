import { basename } from 'node:path';
import { progressOf, RunsItem } from '../views/runItems';
import type { RunsView } from '../views/runsView';
import { pickMany } from './pick';

/** The runs that a command of the Runs view is for. Its title's buttons pass only the row that has the focus. */
export function runsMeantIn(tree: RunsView, clicked: unknown, selection: unknown): string[] {
  const given = [selection ?? clicked].flat().filter((item) => item instanceof RunsItem);
  const isSelected = given.every(({ id }) => tree.selection.some((item) => item.id === id));
  return [...new Set((isSelected ? tree.selection : given).flatMap(({ runs }) => runs))];
}

/** Lists `ticked` first and returns them first, in their order, since the first run of a comparison is its baseline. */
export async function pickRuns(
  tree: RunsView,
  ticked: string[],
  title: string,
  placeHolder: string,
): Promise<string[]> {
  const known = new Map((await tree.allRuns()).map((run) => [run.path, run]));
  const items = [...new Set([...ticked, ...known.keys()])].map((path, index) => {
    const run = known.get(path);
    const details = run ? [...progressOf(run), run.state?.kind, run.group] : [path];
    const description = details.filter(Boolean).join(' · ');
    return { label: run?.name ?? basename(path), description, path, index, picked: index < ticked.length };
  });
  const picked = await pickMany(items, {
    title,
    placeHolder:
      items.length > 0
        ? placeHolder
        : 'No runs were found. Use "RunLens: Add a folder of runs…" if they are outside the workspace.',
    matchOnDescription: true,
  });
  return picked.sort((first, second) => first.index - second.index).map(({ path }) => path);
}
