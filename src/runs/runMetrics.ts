import { join } from 'node:path';
import { TRAINER_STATE_FILE } from '../checkpoints/layout';
import { isFolder, statOf } from '../files/read';
import { readTrainerState } from '../logs/formats/trainerState';
import { buildTable, type MetricTable } from '../metrics/table';
import { inputError, InputError } from '../protocol/errors';
import { checkpointsIn } from './run';

export interface RunMetrics {
  source: string;
  table: MetricTable;
  warnings: string[];
}

/** Each state file holds the whole history up to its step, so the one that got furthest is read. */
function readFurthest(folder: string): RunMetrics {
  const warnings: string[] = [];
  const failures: InputError[] = [];
  const firstReadable = (folders: string[]): Omit<RunMetrics, 'warnings'>[] => {
    for (const source of folders.map((each) => join(each, TRAINER_STATE_FILE)).filter(statOf)) {
      try {
        return [{ source, table: buildTable(readTrainerState(source)) }];
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        failures.push(error);
        warnings.push(`Skipped ${error.message}`);
      }
    }
    return [];
  };
  const lastStep = ({ table }: { table: MetricTable }): number => table.rows.at(-1)?.step ?? -1;
  const found = [...firstReadable([folder]), ...firstReadable(checkpointsIn(folder).reverse())].sort(
    (a, b) => lastStep(b) - lastStep(a),
  );
  if (found.length > 0) return { ...found[0], warnings };
  throw (
    failures.at(0) ??
    inputError(
      folder,
      `there is no ${TRAINER_STATE_FILE} here or in a checkpoint below`,
      "Name the trainer's output folder, once it has saved a checkpoint",
    )
  );
}

/** The per-step table of a run's folder, a checkpoint's folder or a log file. */
export function readRunMetrics(path: string): RunMetrics {
  const metrics = isFolder(path)
    ? readFurthest(path)
    : { source: path, table: buildTable(readTrainerState(path)), warnings: [] };
  if (metrics.table.columns.length === 0) {
    throw inputError(
      metrics.source,
      'its log_history holds no metrics',
      'Wait for a later checkpoint, or lower logging_steps',
    );
  }
  return metrics;
}
