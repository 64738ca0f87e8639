import type { ComputedCheckpoint, ComputedKl } from '../metrics/runData';
import type { ResultHead } from '../results/kinds';
import { fastModeNote } from '../results/kl/kind';
import { textsLabel } from '../results/kl/labels';
import type { Role } from '../results/kl/result';
import { resultKeyOf, type RoleMeans } from '../results/result';
import { intervalsOf } from '../store/resultFile';
import { loadSetups, type Setup } from '../store/setups';
import type { LoggedValues } from '../store/standing';
import { notesOnResults } from './savedResults';

type KlSetup = Setup<'kl' | 'diffusion'>;

function labelOf(result: ResultHead<'kl' | 'diffusion'>, role: Role): string {
  const names = result.sets.flatMap((set) => (set.role === role ? set.name : []));
  const how =
    result.kind === 'kl'
      ? textsLabel(result.sets.filter((set) => set.role === role)) + fastModeNote(result)
      : '"sequence" means a denoising chain, and "token" means one denoising step';
  return `against ${result.reference.name} on ${names.join(', ')} (${how})`;
}

function checkpointOf(result: KlSetup['results'][number]): ComputedCheckpoint | undefined {
  const { name, step, meanKl, score } = result;
  if (step === null || !meanKl) return undefined;
  // It is not enumerable, so that listing and comparing the means never starts a bootstrap.
  const meansOf = (role: Role): RoleMeans =>
    Object.defineProperty({ ...meanKl[role] }, 'intervals', {
      enumerable: false,
      get: () => intervalsOf(result, role),
    });
  const means = { kl: meansOf('on-task'), offTaskKl: meansOf('off-task') };
  return { name, step, key: resultKeyOf(result), ...means, ...(score && { score }) };
}

export function computedKlFrom(setup: KlSetup): ComputedKl {
  const { id, keys, number, name, isPinned, results, all } = setup;
  const [latest] = all;
  const checkpoints = results.flatMap((result) => checkpointOf(result) ?? []);
  return {
    setup: id,
    ...{ keys, number, name, isPinned },
    labels: { 'on-task': labelOf(latest, 'on-task'), 'off-task': labelOf(latest, 'off-task') },
    hasOnTask: latest.sets.some(({ role }) => role === 'on-task'),
    isDiffusion: latest.kind === 'diffusion',
    // A final model may share its step with the last checkpoint.
    checkpoints: checkpoints.filter(({ step }, index) => step !== checkpoints[index - 1]?.step),
    notes: notesOnResults(setup),
  };
}

/** The setups of language models and of diffusion policies, with the run's default first. */
export function klSetupsOf(run: string, log?: LoggedValues): KlSetup[] {
  return [...loadSetups(run, 'kl', log).setups, ...loadSetups(run, 'diffusion', log).setups];
}
