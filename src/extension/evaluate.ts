import { basename } from 'node:path';
import type { EvaluationJob } from '../protocol/evaluations';
import { countOf } from '../protocol/labels';
import { savedEvaluations } from '../runs/evaluationViews';
import type { RunPanels } from './runPanels';
import type { ScoringQueue } from './scoringQueue';
import { scoringSettings } from './settings';

export interface Scoring {
  queue: ScoringQueue;
  panels: RunPanels;
}

/** Queues a job, saves each checkpoint's result, and shows them. `what` starts its title: "KL of checkpoint-40". */
export async function evaluate(
  { queue, panels }: Scoring,
  what: string,
  run: string,
  job: EvaluationJob,
): Promise<void> {
  const { checkpoints, kind } = job;
  const { device } = scoringSettings(run);
  const subject = checkpoints.length === 1 ? basename(checkpoints[0]) : countOf(checkpoints.length, 'checkpoint');
  const reuse = device === 'auto' ? 'any device' : 'same device';
  await queue.analyse({ title: `${what} of ${subject}`, run, device }, () => ({ ...job, reuse }));
  panels.open(run, kind, savedEvaluations(run, kind).setups.at(0)?.[0].setup);
}
