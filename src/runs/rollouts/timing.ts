/** Which weights wrote each of a trainer's dumps. Weights are named by their step: the number of updates they have had. */
import { join } from 'node:path';
import { errorOf } from '../../base/errors';
import { isObject } from '../../base/json';
import { TRAINER_STATE_FILE } from '../../checkpoints/fileNames';
import { checkpointsOfRun } from '../../checkpoints/runFolder';
import { readOptionalJsonObject } from '../../files/read';
import type { DumpKind } from '../../results/kl/result';
import { originOf, type TrainerSettings } from '../training/trainerSettings';
import type { Dump } from './dumps';

export interface Timing {
  /** The step of the checkpoint that wrote the dump of this step. Undefined if the dump holds no rollouts of this kind. */
  writerOf: (step: number) => number | undefined;
  /** Why a dump may hold text that other weights wrote. */
  doubts: string[];
  /** The next step for a user whose checkpoint has no dump. */
  advice: string;
}

const VERL_ASYNCHRONOUS = ['async_training.staleness_threshold', 'rollout.nnodes'];

function countIn(settings: TrainerSettings, ...keys: string[]): number | undefined {
  const value = Number(settings.first(...keys)?.value);
  return Number.isSafeInteger(value) && value >= 1 ? value : undefined;
}

/** The log knows of evaluations by epoch too, and the settings know of those that no saved log has yet. */
function evaluationsOf(settings: TrainerSettings): (step: number) => boolean {
  const logged = new Set<unknown>();
  for (const folder of [settings.run, ...(checkpointsOfRun(settings.run) ?? []).slice(-2)])
    // The trainer may be writing the newest of these files.
    errorOf(() => {
      const { log_history: rows } = readOptionalJsonObject(join(folder, TRAINER_STATE_FILE));
      for (const row of Array.isArray(rows) ? rows.filter(isObject) : [])
        if (Object.keys(row).some((key) => key.startsWith('eval_'))) logged.add(row.step);
    });
  const bySteps = /steps$/i.test(String(settings.first('eval_strategy', 'evaluation_strategy')?.value));
  const every = bySteps ? countIn(settings, 'eval_steps', 'logging_steps') : undefined;
  return (step) => logged.has(step) || (every !== undefined && step % every === 0);
}

/** TRL and ms-swift dump their latest generation batch whenever they log, which they also do after an evaluation. */
function huggingFaceTiming(kind: DumpKind, settings: TrainerSettings): Timing {
  const isEvaluated = evaluationsOf(settings);
  if (kind === 'validation')
    return {
      writerOf: (step) => (isEvaluated(step) ? step : undefined),
      doubts: [
        'the trainer dumps only one generation batch of rows, so a smaller eval set is preceded by training rollouts from earlier weights, and a larger one loses its first rows',
      ],
      advice: 'Train with eval_steps equal to save_steps',
    };
  const accumulation = countIn(settings, 'gradient_accumulation_steps') ?? 1;
  const perGeneration = countIn(settings, 'steps_per_generation');
  // Both of these count batches, and not updates.
  const period = (perGeneration ?? accumulation) * (countIn(settings, 'num_iterations') ?? 1);
  const isUnknown = !settings.first('output_dir') || (!perGeneration && settings.first('generation_batch_size'));
  const asynchronous = settings.all(['async_generate']).find(({ value }) => value === true);
  const updates = period / accumulation;
  return {
    writerOf(step) {
      const writer = Math.floor((Math.floor((step * accumulation - 1) / period) * period) / accumulation);
      // An evaluation puts its own rollouts in their place, until the next generation.
      for (let later = writer + 1; later <= step; later++) if (isEvaluated(later)) return undefined;
      return step > 0 ? writer : undefined;
    },
    doubts: [
      ...(isUnknown
        ? ['no config specifies steps_per_generation, so each step is assumed to have sampled new rollouts']
        : []),
      ...(asynchronous
        ? [`the trainer sampled one batch ahead (${originOf(asynchronous)}), using earlier weights`]
        : []),
      ...(period % accumulation !== 0 && accumulation % period !== 0
        ? ['generation batches are not aligned with optimizer steps, so the end of an epoch may have shifted them']
        : []),
    ],
    advice:
      updates > 1
        ? `The trainer sampled only once every ${updates} steps, so train with save_steps set to a multiple of that and with logging_steps: 1`
        : 'Rollouts are dumped only at logged steps, and an evaluation overwrites the dump of its step, so train with logging_steps: 1',
  };
}

function verlTiming(dump: Dump, kind: DumpKind, settings: TrainerSettings): Timing {
  const guess = dump.isNamed ? [] : [`no config names ${dump.name}, so its contents were inferred from its name`];
  // With one folder for both, the validation of a step is written over its rollouts.
  const every = dump.kinds.length > 1 ? countIn(settings, 'trainer.test_freq') : undefined;
  const isValidated = (step: number): boolean => step === 0 || (every !== undefined && step % every === 0);
  if (kind === 'validation')
    return {
      writerOf: (step) => (dump.kinds.length === 1 || isValidated(step) ? step : undefined),
      doubts: guess,
      advice: 'Train with trainer.save_freq set to a multiple of trainer.test_freq',
    };
  const asynchronous = settings.first(...VERL_ASYNCHRONOUS);
  const lag = asynchronous && `the trainer sampled asynchronously (${originOf(asynchronous)}), using earlier weights`;
  return {
    writerOf: (step) => (isValidated(step) ? undefined : step - 1),
    doubts: [...guess, ...(lag ? [lag] : [])],
    advice: 'Check that training continued past this checkpoint',
  };
}

/** AReaL files a rollout under the version that wrote its last token. Its step N ends with version N + 1. */
function arealTiming(kind: DumpKind, settings: TrainerSettings): Timing {
  const staleness = settings.first('rollout.max_head_offpolicyness');
  const source = staleness ? `is allowed by ${originOf(staleness)}` : 'no config rules out';
  const isExact = kind === 'validation' || staleness?.value === 0;
  return {
    writerOf: (version) => version - 1,
    doubts: isExact ? [] : [`some responses may have been started by earlier weights, which ${source}`],
    advice: 'Check that training continued past this checkpoint',
  };
}

export function timingOf(dump: Dump, kind: DumpKind, settings: TrainerSettings): Timing {
  if (dump.trainer === 'verl') return verlTiming(dump, kind, settings);
  return dump.trainer === 'AReaL' ? arealTiming(kind, settings) : huggingFaceTiming(kind, settings);
}
