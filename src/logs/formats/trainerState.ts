import { readJsonObject } from '../../files/read';
import type { MetricRow } from '../../metrics/table';
import { inputError } from '../../protocol/errors';
import { isObject, type JsonObject } from '../../protocol/json';

const NUMBER = /^([+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|-?Infinity|NaN)$/i;

/** The closing row describes the whole run. Its other values are left over from between two logging steps. */
const RUN_SUMMARY_KEY = /^(train_(loss|runtime|\w+_per_second)|total_flos)$/;

function numberIn(value: unknown): number | undefined {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && NUMBER.test(value.trim()) ? Number(value) : undefined;
}

function valuesOf(entry: JsonObject): Record<string, number> {
  const numbers = Object.entries(entry).map(([key, value]) => [key, numberIn(value)] as const);
  return Object.fromEntries(
    numbers.filter((pair): pair is [string, number] => pair[0] !== 'step' && pair[1] !== undefined),
  );
}

/** The Hugging Face Trainer's trainer_state.json, which TRL, Unsloth and others write too. */
export function readTrainerState(file: string): MetricRow[] {
  const { log_history: history } = readJsonObject(file);
  if (!Array.isArray(history))
    throw inputError(file, 'it has no log_history', "Name a trainer_state.json, or a run's folder");
  const rows: MetricRow[] = [];
  for (const [index, entry] of history.entries()) {
    const step = isObject(entry) ? numberIn(entry.step) : undefined;
    if (!isObject(entry) || step === undefined || !Number.isFinite(step)) {
      throw inputError(
        file,
        `entry ${index + 1} of log_history has no step`,
        "Use the file from one of the run's checkpoints",
      );
    }
    const values = valuesOf(entry);
    if ('train_runtime' in values) {
      const logged = new Set(rows.filter((row) => row.step === step).flatMap((row) => Object.keys(row.values)));
      for (const key of logged) if (!RUN_SUMMARY_KEY.test(key)) delete values[key];
    }
    rows.push({ step, values });
  }
  return rows;
}
