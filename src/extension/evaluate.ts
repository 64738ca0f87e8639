import { basename } from 'node:path';
import { statOf } from '../files/read';
import type { Analysis } from '../protocol/analyses';
import { isEvaluation, type EvaluationJob } from '../protocol/evaluations';
import { countOf } from '../protocol/labels';
import type { RunPanels } from './runPanels';
import type { JobTaker } from './scoringQueue';
import { scoringSettings } from './settings';

export interface Scoring {
  queue: JobTaker;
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
  let saved = 0;
  const onSaved = (result: Analysis): void => {
    if (isEvaluation(result) && saved++ === 0) panels.open(run, kind, result.setup);
  };
  await queue.analyse({ title: `${what} of ${subject}`, run, device, onSaved }, () => {
    // The trainer may have deleted some while the job waited.
    const left = checkpoints.filter(statOf);
    return { ...job, checkpoints: left.length > 0 ? left : checkpoints, reuse };
  });
}
