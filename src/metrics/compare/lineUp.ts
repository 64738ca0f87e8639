import type { Per } from '../../results/kl/result';
import { parseKey } from '../meaning/keyName';
import { ROLE_TITLES, type MetricRole, type Roles } from '../meaning/roles';
import type { RunData } from '../runData';
import { GROUPS } from '../table/groups';
import { OBJECTIVE, type SharedMetric } from './view';

const OBJECTIVE_KEY = 'reward − β·KL';

const MAIN: MetricRole[] = [
  'reward',
  'pairAccuracy',
  'klPerToken',
  'klPerSequence',
  'entropy',
  'length',
  'evalScore',
  'tokenAccuracy',
  'evalTokenAccuracy',
];

/** Normalizes a key, so that `loss` matches a tracker's `train/loss`, and `eval_loss` matches `eval/loss`. */
export function spellingOf(key: string): string {
  const { parts, isEval } = parseKey(key);
  return `${isEval ? 'eval' : 'train'}:${parts.flat().join(' ')}`;
}

/** With several eval sets, runs are compared on one that they all have, whichever each logs first. */
export function withSharedEvalScore(all: Roles[]): Roles[] {
  const scored = all.filter(({ keys }) => keys.evalScore !== undefined);
  const keyIn = (roles: Roles, key: string): string | undefined =>
    roles.metrics.find((metric) => metric.isEval && spellingOf(metric.key) === spellingOf(key))?.key;
  const mains = [...new Set(scored.flatMap(({ keys }) => keys.evalScore ?? []))];
  const shared = mains.length > 1 ? mains.find((key) => scored.every((roles) => keyIn(roles, key))) : undefined;
  if (shared === undefined) return all;
  return all.map((roles) =>
    scored.includes(roles) ? { ...roles, keys: { ...roles.keys, evalScore: keyIn(roles, shared) } } : roles,
  );
}

/** Matches the runs' keys by role, else by spelling, and puts them in the usual order. */
export function lineUp(runs: RunData[], allRoles: Roles[]): SharedMetric[] {
  const found = new Map<string, SharedMetric & { place: number }>();
  runs.forEach(({ table: { columns } }, run) => {
    const { keys, metrics } = allRoles[run];
    const roleOf = new Map(Object.entries(keys).map(([role, key]) => [key, role as MetricRole]));
    const descriptions = new Map(metrics.map(({ key, description }) => [key, description]));
    let place = 0;
    columns.forEach(({ key, group }, index) => {
      place = group === columns[index - 1]?.group ? place + 1 : 0;
      const role = roleOf.get(key);
      const likely = role ?? spellingOf(key);
      // One run may have both `loss` and `train_loss`.
      const id = typeof found.get(likely)?.keys[run] === 'string' ? `key:${key}` : likely;
      const metric = found.get(id) ?? {
        id,
        title: role ? ROLE_TITLES[role] : key,
        group,
        description: descriptions.get(key) ?? null,
        isMain: role ? MAIN.includes(role) : keys.reward === undefined && /^(train|eval):loss$/.test(id),
        keys: runs.map(() => null),
        place,
      };
      metric.keys[run] = key;
      metric.place = Math.min(metric.place, place);
      found.set(id, metric);
    });
  });
  return [...found.values()]
    .sort((a, b) => GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group) || a.place - b.place)
    .map(({ id, title, group, description, isMain, keys }) => ({ id, title, group, description, isMain, keys }));
}

export function objectiveMetric(has: boolean[], per: Per): SharedMetric {
  return {
    id: OBJECTIVE,
    title: `Reward − β·KL, per ${per}`,
    group: 'reward',
    description:
      'The reward minus the penalty for KL to the reference model. RunLens derives it from the logged values.',
    isMain: true,
    keys: has.map((each) => (each ? OBJECTIVE_KEY : null)),
  };
}
