/** The sets that a run is scored on before the user has chosen any. */
import { basename } from 'node:path';
import type { SetRequest, TextChoice } from '../../protocol/jobs';
import type { Role } from '../../results/kl/result';
import { caveatsOf } from '../../runs/training/asTrained';
import type { TrainerSettings } from '../../runs/training/trainerSettings';
import { onTaskSetsOf } from '../asTrained';

export interface OwnSets {
  sets: { set: SetRequest; origin: string }[];
  /** Set where the sets call for other text than their own. */
  text?: TextChoice;
  /** All the files that the run names, taken or not. */
  files: string[];
  notes: string[];
}

export function isNamedFor(role: Role, file: string): boolean {
  return basename(file).toLowerCase().replace('_', '-').includes(role);
}

/** On-task is the run's data, else files named so, else its first rollouts. Off-task is files named so, else built in. */
export async function ownSetsOf(settings: TrainerSettings, nearby: string[]): Promise<OwnSets> {
  const { sets: trained, missing, areRollouts } = await onTaskSetsOf(settings);
  const named = (role: Role): OwnSets['sets'] =>
    nearby
      .filter((file) => isNamedFor(role, file))
      .map((file) => ({ set: { role, file }, origin: `found near the run, with "${role}" in its name` }));
  const isTrained = trained.length > 0 && !(areRollouts && named('on-task').length > 0);
  const onTask = isTrained ? trained : named('on-task');
  const offTask = named('off-task').filter(({ set }) => !onTask.some((other) => other.set.file === set.file));
  if (offTask.length === 0) offTask.push({ set: { role: 'off-task', file: null }, origin: 'built into RunLens' });
  return {
    sets: [...onTask, ...offTask],
    text: isTrained && areRollouts ? 'reference' : undefined,
    files: trained.map(({ set }) => set.file),
    notes: [
      ...missing.map((data) => `The run's data ${data} is not a file on this machine, so it is skipped.`),
      ...(isTrained && !areRollouts ? caveatsOf(settings).prompts : []),
    ],
  };
}
