// Which charts the page has, and in which section and order.
import { groupBy } from '../../../src/base/lists';
import { GRADED_SCORE, OBJECTIVE, type ComparisonView, type SharedMetric } from '../../../src/metrics/compare/view';
import { matchesGlob } from '../../../src/metrics/table/columnLayout';
import { filterTerms } from '../../../src/metrics/table/rowFilter';
import type { ColumnGlobs } from '../../../src/metrics/table/view';
import type { ChartsState } from '../chartsState';

/** In the order of the page. A filter puts all that it finds in one section. */
export const SECTION_TITLES = {
  found: 'Matching charts',
  pinned: 'Pinned',
  main: 'Main metrics',
  reward: 'Reward',
  kl: 'KL',
  loss: 'Loss',
  entropy: 'Entropy',
  length: 'Length',
  other: 'Other training metrics',
  noise: 'Timings and counters',
  eval: 'Evaluation',
  aux: 'Auxiliary',
} as const;

export type SectionId = keyof typeof SECTION_TITLES;

const FULL_ROW = 3;

/** It stays the same when the unit changes. */
export const chartIdOf = ({ id, anyUnitId }: SharedMetric): string => anyUnitId ?? id;

/** Stands in for reward − β·KL while no run has it, since its chart is where β and the unit are set. */
const NO_OBJECTIVE: Omit<SharedMetric, 'keys'> = {
  id: OBJECTIVE,
  title: 'Reward − β·KL',
  group: 'reward',
  description: 'The reward minus the penalty for KL to the reference model.',
  isMain: true,
};

/** The scores come first, and what is derived from other charts last. */
function placeInMain({ id, group }: SharedMetric): number {
  if (id === OBJECTIVE) return 3;
  if (group === 'reward') return 0;
  return id === 'evalScore' || id === GRADED_SCORE ? 1 : 2;
}

/** Where a log has few of the main metrics, the first of each group joins them. With none, all its metrics do. */
function mainOf(metrics: SharedMetric[], bareKl: string[]): Set<SharedMetric> {
  const known = metrics.filter(({ id, isMain }) => isMain || bareKl.includes(id));
  if (known.length >= FULL_ROW) return new Set(known);
  const candidates = metrics.filter(({ group }) => group !== 'aux' && group !== 'noise');
  if (known.length === 0) return new Set(candidates);
  const leads = [...groupBy(candidates, ({ group }) => group).values()].map(([first]) => first);
  return new Set([...known, ...leads.filter((lead) => !known.some(({ group }) => group === lead.group))]);
}

function matches({ keys, title }: SharedMetric, globs: string[]): boolean {
  return globs.some((glob) => [title, ...new Set(keys)].some((key) => key !== null && matchesGlob(glob, key)));
}

export function isPinned(metric: SharedMetric, { pins }: ChartsState, globs: ColumnGlobs): boolean {
  const id = chartIdOf(metric);
  return Object.hasOwn(pins, id) ? pins[id] : matches(metric, globs.pin);
}

/** The sections that have a chart, in order. Each chart is in one section only. */
export function sectionsOf(
  view: ComparisonView,
  charts: ChartsState,
  globs: ColumnGlobs,
): Map<SectionId, SharedMetric[]> {
  const lacksObjective = view.takesBeta && !view.metrics.some(({ id }) => id === OBJECTIVE);
  const metrics = [...view.metrics, ...(lacksObjective ? [{ ...NO_OBJECTIVE, keys: view.runs.map(() => null) }] : [])];
  const wanted = filterTerms(charts.filter).map((text) => `*${text}*`);
  const main = mainOf(metrics, view.bareKl);
  const sectionOf = (metric: SharedMetric): SectionId | undefined => {
    const isRevealed = metric.id === charts.revealed;
    if (wanted.length > 0) return isRevealed || matches(metric, wanted) ? 'found' : undefined;
    if (isPinned(metric, charts, globs)) return 'pinned';
    const isLeftOut = metric.group === 'noise' || matches(metric, globs.hide);
    if (isLeftOut && !isRevealed && !matches(metric, globs.show)) return undefined;
    return main.has(metric) ? 'main' : metric.group;
  };
  const sections = new Map(Object.keys(SECTION_TITLES).map((id) => [id as SectionId, [] as SharedMetric[]]));
  for (const metric of metrics) {
    const id = sectionOf(metric);
    if (id) sections.get(id)?.push(metric);
  }
  sections.get('main')?.sort((first, second) => placeInMain(first) - placeInMain(second));
  return new Map([...sections].filter(([, members]) => members.length > 0));
}
