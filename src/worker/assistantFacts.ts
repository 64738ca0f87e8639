// The facts about a run that an AI assistant in the editor gets. Each figure is explained, since it has no manual.
import { basename } from 'node:path';
import { statOf } from '../files/read';
import { Comparison } from '../metrics/compare/comparison';
import { markdownOf } from '../metrics/compare/markdown';
import { DEFAULT_OPTIONS } from '../metrics/compare/options';
import { pointsOfRole, rolesIn, type RunData } from '../metrics/runData';
import { coarseStatus, STATUS_MEANINGS } from '../metrics/runStatus';
import { valueAt } from '../metrics/series/series';
import { MEASURE_LABELS, originLabel, unitLabel } from '../results/kl/labels';
import type { KlCheckpoint } from '../results/view';
import { notesOnResults } from '../runs/savedResults';
import type { Setups } from '../store/setups';
import { summaryOf } from './resultsView';

const MOST_SETUPS = 3;

export function runSummaryFacts(run: RunData): object {
  const comparison = new Comparison([run], DEFAULT_OPTIONS);
  const roles = rolesIn(run);
  const at = (role: 'reward' | 'evalScore', step: number): number | null =>
    valueAt(pointsOfRole(run, roles, role), step) ?? null;
  return {
    run: run.path,
    name: run.name ?? basename(run.path),
    state: coarseStatus(run.status),
    stateDetail: run.status,
    stateMeaning: STATUS_MEANINGS[run.status],
    summary: markdownOf(comparison.view()),
    keys: { reward: roles.keys.reward ?? null, evalScore: roles.keys.evalScore ?? null },
    note: 'A reward or eval score is the value logged at exactly that step, which is noisy; null means that none was logged there.',
    checkpoints: run.checkpoints.map(({ name, step }) => ({
      name,
      step,
      reward: at('reward', step),
      evalScore: at('evalScore', step),
    })),
  };
}

export function savedKlFacts(run: string, { setups, problems }: Setups<'kl'>): object {
  const { name, formula } = MEASURE_LABELS.kl;
  return {
    run,
    measure: `${name} = ${formula}, in ${unitLabel('token')}, with 95% bootstrap intervals`,
    note:
      setups.length === 0
        ? 'No KL is saved for this run. The user can compute it with the command "RunLens: Compute KL vs reference".'
        : 'On-task KL is how far the model moved on its task, and off-task KL how far it moved elsewhere, which goes with forgetting. Compare checkpoints within one setup only.',
    setups: setups.slice(0, MOST_SETUPS).map(({ name, results, stale, all: [latest] }) => ({
      name,
      notes: notesOnResults({ results, stale }),
      reference: latest.reference.name,
      temperature: latest.temperature,
      precision: latest.device.precision ?? 'float32',
      sets: latest.sets.map((set) => ({ name: set.name, role: set.role, text: originLabel(set) })),
      checkpoints: results.map((result) => {
        const { onTask, offTask, ratio } = (summaryOf(run, result, { measure: 'kl', per: 'token' }) as KlCheckpoint)
          .summary;
        const { name: checkpoint, step, path, warnings } = result;
        return {
          checkpoint,
          step,
          stillOnDisk: statOf(path) !== undefined,
          onTask,
          offTask,
          offOverOn: ratio,
          warnings,
        };
      }),
    })),
    olderSetupsLeftOut: Math.max(0, setups.length - MOST_SETUPS),
    problems,
  };
}
