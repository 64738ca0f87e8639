import { orderColumns, type Column } from './groups';

export interface MetricRow {
  step: number;
  /** Only what was logged at this step, under the log's own keys. */
  values: Record<string, number>;
}

export interface MetricTable {
  columns: Column[];
  rows: MetricRow[];
}

/** One row a step, in step order. Where a step has a key twice, the later value wins. */
export function buildTable(records: Iterable<MetricRow>): MetricTable {
  const keys = new Set<string>();
  const byStep = new Map<number, MetricRow>();
  for (const { step, values } of records) {
    for (const key of Object.keys(values)) keys.add(key);
    byStep.set(step, { step, values: { ...byStep.get(step)?.values, ...values } });
  }
  return { columns: orderColumns(keys), rows: [...byStep.values()].sort((first, second) => first.step - second.step) };
}

export function valueAt(row: MetricRow, key: string): number | undefined {
  return Object.hasOwn(row.values, key) ? row.values[key] : undefined;
}

export function withoutNoise({ columns, rows }: MetricTable): MetricTable {
  const kept = columns.filter(({ group }) => group !== 'noise');
  const keys = new Set(kept.map(({ key }) => key));
  const cleaned = rows.map(({ step, values }) => ({
    step,
    values: Object.fromEntries(Object.entries(values).filter(([key]) => keys.has(key))),
  }));
  return { columns: kept, rows: cleaned.filter(({ values }) => Object.keys(values).length > 0) };
}
