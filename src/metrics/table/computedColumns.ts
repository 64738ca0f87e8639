// The KL that RunLens computed, as columns beside those that a trainer logged.
import { sum } from '../../base/statistics';
import { unitOf, type Averaging } from '../../results/kl/averaging';
import { MEASURE_LABELS, truncatedLabel, unitLabel } from '../../results/kl/labels';
import { ROLES, type Per, type Role } from '../../results/kl/result';
import type { RoleMeans } from '../../results/result';
import type { Estimate } from '../compare/tradeOffView';
import type { SharedMetric } from '../compare/view';
import type { ComputedKl } from '../runData';
import { filtered, NO_POINTS, stepsOnly, type Points } from '../series/series';
import { GROUPS, type Column } from './groups';
import type { MetricTable } from './table';

const DIFFUSION_UNITS: Record<Per, string> = { token: 'denoising step', sequence: 'chain' };

const SCORE_COLUMN: Column = {
  key: 'task score',
  group: 'reward',
  meaning: {
    description: "The share of each checkpoint's on-task responses whose final answer RunLens graded as correct.",
    noiseReason: null,
    better: 'higher',
  },
};

export function computedKey(role: Role, per: Averaging): string {
  return `exact ${role} KL per ${unitOf(per)}${per === 'token-weighted' ? ' (token-weighted)' : ''}`;
}

export function computedPoints(computed: ComputedKl | undefined, role: Role, per: Averaging): Points {
  if (!computed) return NO_POINTS;
  const steps = Float64Array.from(computed.checkpoints, ({ step }) => step);
  const values = Float64Array.from(
    computed.checkpoints,
    ({ kl, offTaskKl }) => (role === 'on-task' ? kl : offTaskKl)[per] ?? NaN,
  );
  return filtered({ steps, values }, (value) => !Number.isNaN(value));
}

export function gradedPoints(computed: ComputedKl | undefined): Points {
  const graded = computed?.checkpoints.flatMap(({ step, score }) => (score ? { step, mean: score.mean } : [])) ?? [];
  return {
    steps: Float64Array.from(graded, ({ step }) => step),
    values: Float64Array.from(graded, ({ mean }) => mean),
  };
}

/** Null where the setup has no set of this role, whose mean is NaN. */
export function estimateIn(means: RoleMeans, per: Averaging): Estimate | null {
  const mean = means[per] ?? NaN;
  return Number.isNaN(mean) ? null : { mean, interval: means.intervals?.[per] ?? null };
}

/** Says how many of the samples behind a role's figures were truncated, if any were. */
export function truncationNotes({ checkpoints }: ComputedKl, roles: readonly Role[] = ROLES): string[] {
  return roles.flatMap((role) => {
    const means = checkpoints.map(({ kl, offTaskKl }) => (role === 'on-task' ? kl : offTaskKl));
    const [truncated, samples] = (['truncated', 'samples'] as const).map((key) =>
      sum(means.map((each) => each[key] ?? 0)),
    );
    const over = means.length > 1 ? ` over ${means.length} checkpoints` : '';
    return truncated > 0
      ? `The exact ${role} KL includes responses that were truncated at a length limit (${truncatedLabel({ truncated, samples })}${over}).`
      : [];
  });
}

function describeComputed(computed: ComputedKl, role: Role, per: Averaging): string {
  const { labels, isDiffusion } = computed;
  const unit = isDiffusion ? `nats per ${DIFFUSION_UNITS[unitOf(per)]}` : unitLabel(per);
  return [
    `${MEASURE_LABELS.kl.name} that RunLens computed at checkpoints, in ${unit}, ${labels[role]}.`,
    ...(per === 'token-weighted'
      ? ['Compare it with the KL that is logged one step later, on the batch that this checkpoint generated.']
      : []),
    ...truncationNotes(computed, [role]),
  ].join(' ');
}

/** `computed` holds each compared run's results in the setup that the runs share. */
export function computedMetrics(computed: (ComputedKl | undefined)[], per: Averaging): SharedMetric[] {
  return ROLES.flatMap((role) => {
    const id = computedKey(role, per);
    const keys = computed.map((results) => (computedPoints(results, role, per).steps.length > 0 ? id : null));
    const first = computed[keys.indexOf(id)];
    if (!first) return [];
    return [
      {
        id,
        title: first.isDiffusion
          ? `Exact ${role} KL per ${DIFFUSION_UNITS[unitOf(per)]}`
          : id.replace('exact', 'Exact'),
        group: 'kl',
        description: describeComputed(first, role, per),
        isMain: true,
        isExact: true,
        keys,
      },
    ];
  });
}

/** Adds the computed KL and the task score to a table, ahead of the logged KL columns. */
export function withComputedKl(table: MetricTable, computed: ComputedKl | undefined): MetricTable {
  if (!computed?.checkpoints.length) return table;
  const shown = ROLES.map((role): [Role, Averaging] => [role, computed.isDiffusion ? 'sequence' : 'token']);
  // Trainers mostly weigh every token alike, so that mean stands beside a logged KL.
  if (table.columns.some(({ group }) => group === 'kl')) shown.push(['on-task', 'token-weighted']);
  const found = shown
    .map(([role, per]) => ({
      key: computed.isDiffusion ? `exact ${role} KL per chain` : computedKey(role, per),
      description: describeComputed(computed, role, per),
      points: computedPoints(computed, role, per),
    }))
    .filter(({ points }) => points.steps.length > 0);
  const added = found.map(({ key, description }): Column => ({
    key,
    group: 'kl',
    meaning: { description, noiseReason: null, better: null },
  }));
  const steps = Float64Array.from(computed.checkpoints, ({ step }) => step);
  const metrics = new Map(found.map(({ key, points }) => [key, points]));
  const graded = gradedPoints(computed);
  if (graded.steps.length > 0) {
    metrics.set(SCORE_COLUMN.key, graded);
    added.unshift(SCORE_COLUMN);
  }
  const layer = { file: undefined, metrics, lines: stepsOnly(steps), inferred: NO_POINTS };
  const before = table.columns.filter(({ group }) => GROUPS.indexOf(group) < GROUPS.indexOf('kl')).length;
  return table.with(layer, table.columns.toSpliced(before, 0, ...added));
}
