import * as vscode from 'vscode';
import { requireCheckpointFiles } from '../checkpoints/checkpoint';
import { inputError } from '../protocol/errors';
import type { CheckpointResult } from '../protocol/results';
import { rememberChoices } from '../runs/choices';
import { groupByRun } from '../runs/run';
import { askChoices } from './askChoices';
import type { ScoringQueue } from './scoringQueue';
import { checkpointsAmong, selectedPaths } from './selection';
import { scoringSettings } from './settings';

/** Asks every question first, run by run, and then scores. */
export async function computeKl(
  queue: ScoringQueue,
  clicked: unknown,
  selection: unknown,
): Promise<CheckpointResult[]> {
  if (!vscode.workspace.isTrusted) {
    throw inputError(
      'Restricted Mode',
      'models are loaded only in a trusted workspace',
      'Run "Workspaces: Manage Workspace Trust"',
    );
  }
  const selected = await checkpointsAmong(await selectedPaths('Checkpoint to score', clicked, selection));
  selected.forEach(requireCheckpointFiles);
  const jobs: (() => Promise<CheckpointResult[]>)[] = [];
  for (const [run, checkpoints] of groupByRun(selected)) {
    const { device, ...settings } = scoringSettings(run);
    const choices = await askChoices(checkpoints[0], run);
    rememberChoices(run, choices);
    jobs.push(() => queue.score(run, { checkpoints, ...choices, ...settings }, device));
  }
  const results: CheckpointResult[] = [];
  for (const job of jobs) results.push(...(await job()));
  return results;
}
