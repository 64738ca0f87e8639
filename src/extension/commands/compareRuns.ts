import { distinctNames } from '../../metrics/compare/runNames';
import { comparedRuns } from '../../runs/comparedRuns';
import { pickRuns, runsMeantIn } from '../prompts/pickRuns';
import { givenPaths } from '../prompts/selection';
import type { Services } from '../services';
import { RunsItem } from '../views/runItems';

/** What a tab's title calls these runs. `found` are runs that the Runs view may not list. */
export async function namesOf(
  { tree }: Services,
  runs: string[],
  found: { path: string; name?: string }[] = [],
): Promise<string[]> {
  const named = new Map(found.map(({ path, name }) => [path, name]));
  if (!runs.every((path) => named.has(path)))
    for (const { path, name } of await tree.allRuns()) if (!named.has(path)) named.set(path, name.split('/').at(-1));
  return distinctNames(runs.map((path) => ({ path, name: named.get(path) })));
}

export async function openComparison(
  services: Services,
  runs: string[],
  found?: { path: string; name?: string }[],
): Promise<void> {
  const { panels } = services;
  if (runs.length === 1) panels.open(runs[0], 'charts');
  if (runs.length > 1) panels.comparisons.open(runs, await namesOf(services, runs, found));
}

/** With fewer than two runs selected, the user is asked which to compare. */
export async function compareRuns(services: Services, clicked: unknown, selection: unknown): Promise<void> {
  const { tree, logs } = services;
  const given = clicked instanceof RunsItem ? [] : givenPaths(clicked, selection);
  const found = await comparedRuns(given, ({ path }) => logs.ask('hasMetrics', path));
  const selected = given.length > 0 ? found.map(({ path }) => path) : runsMeantIn(tree, clicked, selection);
  const runs = selected.length > 1 ? selected : await pickRuns(tree, selected, 'Compare runs', 'Runs to compare');
  await openComparison(services, runs, found);
}
