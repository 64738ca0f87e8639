import { csvLine, type Cell } from '../../base/csv';
import { formatPercent, numberOrDash } from '../../base/format';
import { toJson } from '../../base/json';
import { queryFigures, rolloutFigures } from '../../metrics/rollouts/statistics';
import type { QueryFigures, RolloutGroup, RolloutQuery, StepFigures, StepSummary } from '../../metrics/rollouts/view';
import { alignColumns, printable, type Format } from './text';

export interface StreamedStep {
  step: number;
  summary: StepSummary;
  groups: AsyncIterable<RolloutGroup>;
}

export interface Listing {
  source: string;
  /** All the steps of the dump. */
  steps: number[];
  query: RolloutQuery;
  /** True if one prompt is followed, and not one step shown. */
  isFollowing: boolean;
  shown: AsyncIterable<StreamedStep>;
}

const CSV_COLUMNS = ['step', 'group', 'prompt', 'response', 'reward', 'advantage', 'trainer advantage'];
const MORE_CSV_COLUMNS = ['prompt id', 'length'];

async function* asTable({ source, query, isFollowing, shown }: Listing): AsyncGenerator<string> {
  const number = (value: number | null): string => numberOrDash(value).padStart(10);
  let header = '    reward  advantage\n';
  for await (const { step, summary, groups } of shown) {
    yield header;
    header = '';
    for await (const { prompt, promptId, responses } of groups) {
      const rows = responses.map(
        (each) => `${number(each.reward)} ${number(each.advantage)}  ${printable(each.text)}\n`,
      );
      yield `${isFollowing ? `Step ${step}: ` : ''}${printable(prompt)}  [${promptId}]\n${rows.join('')}`;
    }
    if (isFollowing) continue;
    const figures = [
      ...rolloutFigures(summary.statistics),
      ...(query.search || query.prompt ? queryFigures(summary.found) : []),
    ].map(({ title, value, detail }) => [title, value, detail]);
    yield `\nStep ${step} in ${printable(source)}\n${alignColumns(figures, Infinity)}\n`;
  }
}

function cellOf(value: unknown): Cell {
  return typeof value === 'string' || typeof value === 'number' || value === undefined || value === null
    ? value
    : toJson(value);
}

/** The header is that of the first step. */
async function* asCsv({ shown }: Listing): AsyncGenerator<string> {
  const own = [...CSV_COLUMNS, ...MORE_CSV_COLUMNS];
  let fields: string[] | undefined;
  for await (const { step, summary, groups } of shown) {
    if (!fields)
      yield `${csvLine([...own, ...summary.fields.map((name) => (own.includes(name) ? `dumped ${name}` : name))])}\n`;
    fields ??= summary.fields;
    for await (const { number, prompt, promptId, responses } of groups)
      for (const { text, reward, advantage, trainerAdvantage, length, fields: dumped } of responses) {
        const cells = fields.map((name) => (Object.hasOwn(dumped, name) ? cellOf(dumped[name]) : null));
        yield `${csvLine([step, number, prompt, text, reward, advantage, trainerAdvantage, promptId, length, ...cells])}\n`;
      }
  }
}

/** An object whose last key is a list, which `items` writes piece by piece. */
async function* jsonWith(head: object, key: string, items: AsyncIterable<string>): AsyncGenerator<string> {
  yield `${toJson(head).slice(0, -1)},"${key}":[`;
  yield* items;
  yield ']}';
}

async function* withCommas<Item>(
  items: AsyncIterable<Item>,
  write: (item: Item) => AsyncIterable<string> | string[],
): AsyncGenerator<string> {
  let count = 0;
  for await (const item of items) {
    if (count++ > 0) yield ',';
    yield* write(item);
  }
}

async function* asJson({ source, steps, query, isFollowing, shown }: Listing): AsyncGenerator<string> {
  const ofStep = ({ step, summary: { statistics, found }, groups }: StreamedStep): AsyncIterable<string> => {
    const head = isFollowing ? { step, statistics } : { source, step, steps, statistics };
    const items = withCommas(groups, (group) => [toJson(group)]);
    return jsonWith({ ...head, ...((query.search || query.prompt) && { found }) }, 'groups', items);
  };
  const all = withCommas(shown, ofStep);
  yield* isFollowing ? jsonWith({ source, steps }, 'history', all) : all;
  yield '\n';
}

export const LISTINGS: Record<Format, (listing: Listing) => AsyncGenerator<string>> = {
  table: asTable,
  csv: asCsv,
  json: asJson,
};

const FIGURES: Record<keyof QueryFigures, string> = {
  responses: 'responses',
  meanReward: 'mean reward',
  meanLength: 'mean length',
  matches: 'matches',
  rate: 'rate',
  rewardOfMatches: 'reward of matches',
  rewardOfOthers: 'reward of others',
  advantageOfMatches: 'advantage of matches',
};
const WITHOUT_SEARCH = 3;

export function historyText(source: string, steps: StepFigures[], query: RolloutQuery, format: Format): string {
  const keys = (Object.keys(FIGURES) as (keyof QueryFigures)[]).slice(0, query.search ? undefined : WITHOUT_SEARCH);
  const header = ['step', ...keys.map((key) => FIGURES[key])];
  if (format === 'json') {
    const figuresOf = ({ found }: StepFigures): object =>
      Object.fromEntries(keys.map((key) => [key, found?.[key] ?? null]));
    return toJson({ source, byStep: steps.map((each) => ({ step: each.step, ...figuresOf(each), note: each.note })) });
  }
  if (format === 'csv') {
    const rows = steps.map(({ step, found, note }) => [step, ...keys.map((key) => found?.[key]), note]);
    return [[...header, 'note'], ...rows].map(csvLine).join('\n');
  }
  const shown = (key: keyof QueryFigures, value: number | null = null): string => {
    if (value === null || !['rate', 'responses', 'matches', 'meanLength'].includes(key)) return numberOrDash(value);
    return key === 'rate' ? formatPercent(value) : value.toFixed(0);
  };
  const rows = steps.map(({ step, found, note }) => [
    `${note ? '*' : ''}${step}`,
    ...keys.map((key) => shown(key, found?.[key])),
  ]);
  return alignColumns([header, ...rows], 0);
}
