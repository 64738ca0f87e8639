// Prepares the trainer's logged KL and reward, to be shown beside the KL that RunLens computed.
import { mean } from '../base/statistics';
import { unitOf, type Averaging } from '../results/kl/averaging';
import { textsLabel } from '../results/kl/labels';
import type { KlResult } from '../results/kl/result';
import { referenceKl } from './penalty';
import { numberSetting, rolesIn, type RunData } from './runData';
import { filtered, valueAt, type Points } from './series/series';

const MOST_POINTS = 200;
const TEMPERATURE_SETTINGS = [
  'temperature',
  'actor_rollout_ref.rollout.temperature',
  'rollout_temperature',
  'rollout.temperature',
];
const ESTIMATOR_SETTINGS = [
  'actor_rollout_ref.actor.kl_loss_type',
  'kl_estimator',
  'algo.kl.estimator',
  'kl_loss_type',
];

export interface LoggedCurve {
  /** How the values were derived, written with the log's own keys. */
  formula: string;
  /** Each point is the mean of `steps` logged steps, and is placed at their middle. Beside a KL, the step is that of the weights. */
  points: { step: number; value: number; steps: number }[];
}

export interface LoggedBeside {
  reward: LoggedCurve | null;
  kl: LoggedCurve | null;
  /** Explains why the logged KL differs from the computed one, or why there is none. */
  notes: [topic: string, text: string][];
}

export function curveOf(formula: string, all: Points): LoggedCurve {
  const { steps, values } = filtered(all, Number.isFinite);
  const size = Math.ceil(steps.length / MOST_POINTS);
  const points = Array.from({ length: Math.ceil(steps.length / size) || 0 }, (_, at) => {
    const [part, partValues] = [steps, values].map((each) => [...each.subarray(at * size, (at + 1) * size)]);
    return { step: mean(part), value: mean(partValues), steps: part.length };
  });
  return { formula, points };
}

/** The batch that is logged at step N + 1 was written by the weights of step N. */
function byWeights({ steps, values }: Points): Points {
  return { steps: Float64Array.from(steps, (step) => Math.max(0, step - 1)), values };
}

/**
 * The step whose logged value goes with a checkpoint: the next one, whose batch the checkpoint's weights wrote. Where
 * that step has no value, as after the last checkpoint, the checkpoint's own step stands in.
 */
export function batchStepOf(logged: Points, checkpointStep: number): number {
  return valueAt(logged, checkpointStep + 1) === undefined ? checkpointStep : checkpointStep + 1;
}

function differences(run: RunData, result: KlResult, formula: string): LoggedBeside['notes'] {
  const estimator = ESTIMATOR_SETTINGS.map((key) => run.config.values.get(key)).find(Boolean);
  const temperature = numberSetting(run, ...TEMPERATURE_SETTINGS);
  const clamps = estimator === 'low_var_kl' || (estimator === 'k3' && run.config.values.has(ESTIMATOR_SETTINGS[0]));
  const onTask = result.sets.filter(({ role }) => role === 'on-task');
  return [
    [
      'Estimator',
      `The trainer's "${formula}" is ${estimator ? `the ${estimator} estimator` : 'usually the k1 or k3 estimator, which uses only the sampled token'}, often in 16-bit precision. RunLens's exact KL sums over the whole vocabulary.`,
    ],
    [
      'Mean',
      'TRL, and by default verl’s KL loss, weight every token equally (the token-weighted mean). Other logged KLs weight every response equally.',
    ],
    [
      'Step',
      'Checkpoint N generated the batch that is logged at step N + 1, so that step’s KL and reward are shown with checkpoint N. Tables use step N if step N + 1 was not logged.',
    ],
    [
      'Clamp',
      `${clamps ? 'With this estimator the trainer clamps each token’s value to 10' : 'A trainer may clamp each token’s value'}. RunLens does not clamp.`,
    ],
    [
      'Temperature',
      `${temperature ? `The trainer used temperature ${temperature.value}` : 'The run does not record its temperature'}, and RunLens used ${result.temperature}.`,
    ],
    [
      'Text',
      `The trainer measures each step's own rollouts, before that step's update. RunLens measures the ${textsLabel(onTask.length > 0 ? onTask : result.sets)} of your sets, always against ${result.reference.name}, even if the trainer updated its reference.`,
    ],
  ];
}

export function loggedBeside(run: RunData, result: KlResult, per: Averaging): LoggedBeside {
  const roles = rolesIn(run);
  const { reward } = roles.keys;
  const kl = referenceKl(run, roles, unitOf(per));
  return {
    reward: reward === undefined ? null : curveOf(reward, byWeights(run.table.points(reward))),
    kl: typeof kl === 'string' ? null : curveOf(kl.formula, byWeights(kl.points)),
    notes:
      typeof kl === 'string'
        ? [['Logged KL', `No logged KL is shown for this run, because ${kl}.`]]
        : differences(run, result, kl.formula),
  };
}
