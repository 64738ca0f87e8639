import type { ConfigDiff } from '../../protocol/compare';
import type { RunConfig } from './runData';

/** Settings that name a run or say where it writes. They differ between any two runs. */
export const INCIDENTAL =
  /(^|[._])(dir|(run|exp|experiment|job|wandb)_?(name|id)|(log|save|output|ckpt|checkpoint)_(path|file|folder)|logdir|hub_model_id|port|master_addr|resume_from_checkpoint|timestamp)$|^name$/i;

/** Only what differs. A run with no known settings is no cause for a difference. */
export function diffConfigs(configs: RunConfig[]): ConfigDiff {
  const known = configs.filter(({ values }) => values.size > 0);
  const keys = [...new Set(known.flatMap(({ values }) => [...values.keys()]))];
  const valuesOf = (key: string): Set<string | undefined> => new Set(known.map(({ values }) => values.get(key)));
  // Settings that all have come before those that some lack, and paths come last.
  const rank = (key: string): number => (valuesOf(key).has(undefined) ? 2 : Number(INCIDENTAL.test(key)));
  const rows = keys
    .filter((key) => configs.length === 1 || valuesOf(key).size > 1)
    .map((key) => ({ key, rank: rank(key) }))
    .sort((a, b) => a.rank - b.rank || (a.key < b.key ? -1 : 1))
    .map(({ key }) => ({ key, values: configs.map(({ values }) => values.get(key) ?? null) }));
  return { rows, same: known.length > 1 ? keys.length - rows.length : 0 };
}
