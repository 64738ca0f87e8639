import { byStep } from '../checkpoints/layout';
import { messageOf } from '../protocol/errors';
import { isEvaluation, type Evaluation, type EvaluationJob } from '../protocol/evaluations';
import { runOf } from '../runs/run';
import { saveEvaluation } from '../runs/savedEvaluations';
import { note, warn } from './messages';
import { runInTerminal, type ScorerFlags } from './scoring';

/** Saves each checkpoint's result as it comes, and returns them in step order. */
export async function evaluateInTerminal<Result extends Evaluation>(
  job: EvaluationJob,
  flags: ScorerFlags & { rescore?: boolean },
  signal: AbortSignal,
): Promise<Result[]> {
  const results: Result[] = [];
  const reuse = flags.rescore ? undefined : flags.device === 'auto' ? 'any device' : 'same device';
  const startedAt = new Date().toISOString();
  try {
    await runInTerminal({ ...job, reuse }, flags, signal, (event) => {
      if (event.type !== 'analysis' || !isEvaluation(event.analysis)) return;
      const result = event.analysis as Result;
      results.push(result);
      if (result.computedAt < startedAt) return note(`${result.name} is unchanged, so its saved result is used.`);
      try {
        saveEvaluation(runOf(result.path), result);
      } catch (error) {
        warn(messageOf(error));
      }
    });
  } catch (error) {
    if (results.length > 0)
      note(`Finished and saved before the job ended: ${results.map(({ name }) => name).join(', ')}`);
    throw error;
  }
  return results.sort(byStep);
}
