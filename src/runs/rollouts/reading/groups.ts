// Turns a step's scanned rows into groups with rewards, and selects among them.
import { InputError } from '../../../base/errors';
import { countOf } from '../../../base/format';
import { groupBy, sumOf } from '../../../base/lists';
import { sum } from '../../../base/statistics';
import { agreesWithTrainer, groupOf, meanOrNull, statisticsOf } from '../../../metrics/rollouts/statistics';
import type {
  QueryFigures,
  RolloutGroup,
  RolloutResponse,
  RolloutSelection,
  StepSummary,
} from '../../../metrics/rollouts/view';
import type { ScannedPart, ScannedRow } from './scan';

const NOT_A_SCORE = /^(step|gen_step|prompt|messages|completion|advantages?|entropy|solution|num_turns|request_id)$/;

/** What the run's logs and settings say about its rollouts. */
export interface RewardRules {
  /** The reward functions that its logs name. */
  functions: string[];
  /** Null if they are left at 1, and undefined if they are not known. */
  weights: number[] | null | undefined;
  groupSize: number | undefined;
  /** Whether a prompt's responses are dumped in a row. */
  isOrdered: boolean;
}

export type ScoredRow = Pick<RolloutResponse, 'reward' | 'advantage' | 'trainerAdvantage' | 'parts'> & {
  row: ScannedRow;
};
/** A group whose texts have not been fetched. */
export type ScoredGroup = Omit<RolloutGroup<ScoredRow>, 'prompt'>;

/** A function that does not apply to a response gives None or NaN. */
function scoreOf({ scores }: ScannedRow, name: string): number | null {
  const score = Number(scores[name] ?? NaN);
  return Number.isNaN(score) ? null : score;
}

/** The columns that add up to the reward, with their weights. */
function rewardColumns(rules: RewardRules, rows: ScannedRow[], notes: string[]): [name: string, weight: number][] {
  const { functions: logged, weights } = rules;
  const names = rows[0].part.firstFields;
  if (names.includes('output')) return [['score', 1]];
  const known = names.filter((name) => logged.includes(name));
  if (names.includes('reward') && !logged.includes('reward')) return [['reward', 1]];
  const functions =
    known.length > 0
      ? known
      : names.filter((name) => !NOT_A_SCORE.test(name) && rows.some(({ scores }) => typeof scores[name] === 'number'));
  if (weights && weights.length !== functions.length)
    throw new InputError(
      `The config has ${countOf(weights.length, 'reward weight')}, but the rollouts have scores from ${functions.join(', ') || 'no reward function'}.`,
    );
  if (weights === undefined && functions.length > 1)
    notes.push('No reward_weights setting was found, so each reward function has weight 1.');
  return functions.map((name, index) => [name, weights?.[index] ?? 1]);
}

/** Groups rows by prompt. The group size separates two adjacent groups that happen to have the same prompt. */
function gather(rows: ScannedRow[], { isOrdered, groupSize: size }: RewardRules): ScannedRow[][] {
  let [previous, stretch] = ['', 0];
  const groups = groupBy(rows, ({ groupId }) => {
    if (groupId !== previous) stretch++;
    previous = groupId;
    return isOrdered ? stretch : groupId;
  });
  return [...groups.values()].flatMap((group) =>
    isOrdered && size && size >= 1 && group.length % size === 0
      ? Array.from({ length: group.length / size }, (_, index) => group.slice(index * size, (index + 1) * size))
      : [group],
  );
}

function groupsOf(rows: ScannedRow[], rules: RewardRules, notes: string[]): ScoredGroup[] {
  const columns = rewardColumns(rules, rows, notes);
  const scored = (row: ScannedRow): Omit<ScoredRow, 'advantage'> => {
    const scores = columns.map(([name]) => scoreOf(row, name));
    const weighted = scores.flatMap((score, index) => (score === null ? [] : score * columns[index][1]));
    return {
      row,
      reward: weighted.length > 0 ? sum(weighted) : null,
      trainerAdvantage: scoreOf(row, 'advantage') ?? scoreOf(row, 'advantages'),
      parts: columns.length > 1 ? columns.map(([name], index) => [name, scores[index]]) : [],
    };
  };
  const groups = gather(rows, rules).map((group, index) => ({
    number: index + 1,
    promptId: group[0].promptId,
    size: group.length,
    ...groupOf(group.map(scored)),
  }));
  if (!agreesWithTrainer(groups))
    notes.push(
      "The trainer's advantages are not proportional to the ones shown here. It may weight the rewards differently, or subtract a KL penalty from them first.",
    );
  return groups;
}

function figuresOf(responses: ScoredRow[], hasSearch: boolean): QueryFigures {
  const meanOf = (some: ScoredRow[], key: 'reward' | 'advantage'): number | null =>
    meanOrNull(some.flatMap((each) => each[key] ?? []));
  const [matches, others] = [responses.filter(({ row }) => row.match), responses.filter(({ row }) => !row.match)];
  return {
    responses: responses.length,
    meanReward: meanOf(responses, 'reward'),
    meanLength: meanOrNull(responses.map(({ row }) => row.length)),
    matches: hasSearch ? matches.length : null,
    rate: hasSearch && responses.length > 0 ? matches.length / responses.length : null,
    rewardOfMatches: meanOf(matches, 'reward'),
    rewardOfOthers: hasSearch ? meanOf(others, 'reward') : null,
    advantageOfMatches: meanOf(matches, 'advantage'),
  };
}

/** Sorts the responses of each group, and the groups by their mean. What has no value comes last either way. */
function sorted(groups: ScoredGroup[], { by, descending }: NonNullable<RolloutSelection['sort']>): ScoredGroup[] {
  const valueOf = ({ row, reward }: ScoredRow): number | null =>
    by === 'reward' ? reward : by === 'length' ? row.length : scoreOf(row, by);
  const inOrder = <Item>(items: Item[], keyOf: (item: Item) => number | null): Item[] => {
    const keyed = items.map((item) => ({ item, key: (keyOf(item) ?? NaN) * (descending ? -1 : 1) }));
    const isMissing = ({ key }: { key: number }): number => Number(Number.isNaN(key));
    return keyed.sort((a, b) => isMissing(a) - isMissing(b) || a.key - b.key || 0).map(({ item }) => item);
  };
  return inOrder(
    groups.map((group) => ({ ...group, responses: inOrder(group.responses, valueOf) })),
    ({ responses }) => meanOrNull(responses.flatMap((each) => valueOf(each) ?? [])),
  );
}

function damageNotes(parts: ScannedPart[]): string[] {
  const damaged = sumOf(parts, ({ reader }) => reader.damaged);
  const cut = parts.some(({ reader }) => reader.isCut)
    ? ' The last line is incomplete, which is normal while the file is being written.'
    : '';
  return damaged > 0 ? [`Skipped ${countOf(damaged, 'corrupted line')}, so some groups are incomplete.${cut}`] : [];
}

/** `parts` must hold a response. A search hides responses, but each advantage is still against the whole group. */
export function selectGroups(
  parts: ScannedPart[],
  rules: RewardRules,
  { search, filter, sort }: RolloutSelection,
): { summary: StepSummary; groups: ScoredGroup[] } {
  const rows = parts.flatMap((part) => part.rows);
  const notes = damageNotes(parts);
  const isIncomplete = notes.length > 0;
  const all = groupsOf(rows, rules, notes);
  const fields = [...new Set(parts.flatMap((part) => [...part.fields]))];
  const numeric = fields.filter((name) => !/^(gen_)?step$/.test(name) && rows.some(({ scores }) => name in scores));
  const sortKeys = [...new Set(['reward', 'length', ...numeric])];
  const wanted = all.flatMap(({ responses }) => responses.filter(({ row }) => row.isWanted));
  const passing = all
    .filter(({ varies }) => filter === 'all' || varies === (filter === 'varied'))
    .map((group) => ({
      ...group,
      responses: group.responses.filter(({ row }) => row.isWanted && (!search || row.match)),
    }))
    .filter(({ responses }) => responses.length > 0);
  const [statistics, found] = [statisticsOf(all), figuresOf(wanted, Boolean(search))];
  return {
    summary: { statistics, found, total: passing.length, fields, sortKeys, notes, isIncomplete },
    groups: sort && sortKeys.includes(sort.by) ? sorted(passing, sort) : passing,
  };
}
