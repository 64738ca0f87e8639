import * as vscode from 'vscode';
import { analysisArguments, klArguments } from '../cluster/jobArguments';
import { inputError } from '../protocol/errors';
import { recallChoices } from '../runs/choices';
import { holdsRewardModel, kindOf } from '../runs/kinds';
import { computeKlByKind } from './computeKlByKind';
import type { QueuedJob } from './jobQueue';
import type { RunPanels } from './runPanels';
import { scorePairs } from './scorePairs';
import type { JobTaker, ScoringQueue } from './scoringQueue';
import { selectedPaths } from './selection';
import { jobOf, scoringSettings } from './settings';
import type { SlurmRow } from './slurmView';

type Handler = (clicked: unknown, selection: unknown) => Promise<unknown>;

/** Undefined unless a row of the Queue or Slurm view was clicked. */
function argumentsOfRow(clicked: unknown): string[] | undefined {
  if (typeof clicked !== 'object' || !clicked || clicked instanceof vscode.Uri || clicked instanceof vscode.TreeItem)
    return undefined;
  const row = clicked as QueuedJob | SlurmRow | { run: string };
  if ('cliArguments' in row) return row.cliArguments();
  if ('status' in row) return klArguments(row.status.job.job, row.status.job.placement);
  const [choices, settings] = [recallChoices(row.run), scoringSettings(row.run)];
  if (!choices) throw inputError(row.run, 'its reference and sets are forgotten', 'Watch it anew');
  return [...klArguments(jobOf([row.run], choices, settings), settings), '--watch'];
}

/** For a checkpoint or run, asks what scoring it would ask, and starts nothing. */
async function argumentsOfFolders(queue: ScoringQueue, panels: RunPanels, paths: string[]): Promise<string[][]> {
  const lines: string[][] = [];
  const collector: JobTaker = {
    preview: (job) => queue.preview(job),
    placeKl(_run, job, device) {
      lines.push(klArguments(job, { device }));
      return Promise.resolve(() => Promise.resolve([]));
    },
    analyse({ device }, jobOf, of) {
      const job = jobOf();
      if (job) lines.push(analysisArguments(job, { device }, of));
      return Promise.resolve();
    },
  };
  const scoring = { queue: collector, panels };
  const uris = paths.map((path) => vscode.Uri.file(path));
  const isReward = (kindOf(paths[0]) ?? (holdsRewardModel(paths[0]) && 'reward')) === 'reward';
  await (isReward ? scorePairs(scoring, paths) : computeKlByKind(scoring, undefined, uris));
  return lines;
}

export function clusterCommands(queue: ScoringQueue, panels: RunPanels): Record<string, Handler> {
  const { slurm } = queue;
  return {
    async 'runlens.copyAsCommand'(clicked, selection) {
      const ofRow = argumentsOfRow(clicked);
      const paths = (): Promise<string[]> => selectedPaths('Checkpoint or run', clicked, selection);
      await queue.copy(ofRow ? [ofRow] : await argumentsOfFolders(queue, panels, await paths()));
    },
    'runlens.slurm.cancel': (clicked) => slurm.cancel(clicked),
    'runlens.slurm.retry': (clicked) => slurm.retry(clicked),
    'runlens.slurm.remove': (clicked) => slurm.remove(clicked),
    'runlens.slurm.showLog': (clicked) => slurm.showLog(clicked),
    'runlens.slurm.showScript': (clicked) => slurm.showScript(clicked),
  };
}
