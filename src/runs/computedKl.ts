import type { ComputedKl } from '../metrics/compare/runData';
import { sampleValue } from '../metrics/klSummary';
import { mean } from '../metrics/statistics';
import { textsLabel } from '../protocol/labels';
import type { CheckpointResult, Per, Role } from '../protocol/results';
import { loadResults } from './savedResults';

/** As on the KL page: the mean of the sets' means. NaN if no set has the role. */
function meanKl({ sets }: CheckpointResult, role: Role): Record<Per, number> {
  const inUnit = (per: Per): number =>
    mean(
      sets
        .filter((set) => set.role === role)
        .map(({ samples }) =>
          mean(samples.filter(({ tokens }) => tokens > 0).map((sample) => sampleValue(sample, 'kl', per))),
        ),
    );
  return { token: inUnit('token'), sequence: inUnit('sequence') };
}

function labelOf({ reference, sets }: CheckpointResult, role: Role): string {
  const own = sets.filter((set) => set.role === role);
  return `against ${reference.name} on ${own.map(({ name }) => name).join(', ')} (${textsLabel(own)})`;
}

/** The setups that have an on-task set, the most recently computed first. */
export function computedKlOf(run: string): ComputedKl[] {
  return loadResults(run).setups.flatMap((results) => {
    const [first] = results;
    const checkpoints = results.flatMap((result) => {
      const { name, step } = result;
      return step === null
        ? []
        : [{ name, step, kl: meanKl(result, 'on-task'), offTaskKl: meanKl(result, 'off-task') }];
    });
    // A final model may share its step with the last checkpoint.
    const distinct = checkpoints.filter(({ step }, index) => step !== checkpoints[index - 1]?.step);
    if (distinct.length === 0 || !first.sets.some(({ role }) => role === 'on-task')) return [];
    const labels = { 'on-task': labelOf(first, 'on-task'), 'off-task': labelOf(first, 'off-task') };
    return [{ setup: first.setup, labels, checkpoints: distinct }];
  });
}
