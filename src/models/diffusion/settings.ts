// The sampler's settings, with the defaults of DPPO's DiffusionModel and VPGDiffusion.
import type { Section } from '../../checkpoints/diffusion/section';
import type { PolicyShape } from '../../results/diffusion/result';

const MOST_STEPS = 10_000;

export interface Sampler {
  /** The length of the noise schedule. */
  denoisingSteps: number;
  /** Null for DDPM, which takes every step of the schedule. */
  ddimSteps: number | null;
  tunedSteps: number;
  predictsNoise: boolean;
  /** Each is Infinity where it is off. */
  clips: { denoised: number; epsilon: number; noise: number; finalAction: number };
  /** The least standard deviation when sampling. Null if a scheduler object sets it. */
  samplingFloor: number | null;
  logProbFloor: number;
}

/** DPPO's first release calls the action's size transition_dim. */
function actionSizeIn(section: Section, usual?: number): number {
  const size = section.has('action_dim') || !section.has('transition_dim') ? section.count('action_dim', usual) : 0;
  return section.count('transition_dim', size || undefined);
}

export function readShape(model: Section, network: Section): PolicyShape {
  const features = model.count('obs_dim');
  const observationSteps = network.count('cond_dim') / features;
  if (!Number.isInteger(observationSteps))
    throw network.problem('cond_dim', `should be a multiple of obs_dim, which is ${features}`);
  const shape = { observationSteps, features, horizon: model.count('horizon_steps'), actions: actionSizeIn(model) };
  if (actionSizeIn(network, shape.actions) !== shape.actions)
    throw network.problem('action_dim', `should be the model's, which is ${shape.actions}`);
  return shape;
}

export function readNoiseModel(model: Section): Pick<Sampler, 'denoisingSteps' | 'predictsNoise'> {
  return {
    denoisingSteps: model.count('denoising_steps', 100, MOST_STEPS),
    predictsNoise: model.flag('predict_epsilon', true),
  };
}

/** How many steps annealing has taken from the fine-tuned actor by the time that this iteration is saved. */
export function annealedSteps(model: Section, iteration: number | null): number {
  const [drop, every] = ['ft_denoising_steps_d', 'ft_denoising_steps_t'].map((key) => model.number(key, 0));
  if (drop === 0 || every === 0) return 0;
  if (iteration === null) throw model.problem('ft_denoising_steps_d', 'is set, but the checkpoint has no "itr"');
  return drop * Math.floor((iteration + 1) / every);
}

export function readSampler(model: Section, iteration: number | null): Sampler {
  const noiseModel = readNoiseModel(model);
  const ddimSteps = model.flag('use_ddim') ? model.count('ddim_steps', undefined, noiseModel.denoisingSteps) : null;
  if (ddimSteps !== null) {
    model.choice('ddim_discretize', ['uniform'], 'uniform');
    if (!noiseModel.predictsNoise)
      throw model.problem('predict_epsilon', 'is false, which DPPO does not allow with DDIM');
  }
  const atFirst = model.count('ft_denoising_steps', undefined, ddimSteps ?? noiseModel.denoisingSteps);
  const isScheduled = model.section('min_sampling_denoising_std').className !== undefined;
  return {
    ...noiseModel,
    ddimSteps,
    tunedSteps: Math.max(0, atFirst - annealedSteps(model, iteration)),
    clips: {
      denoised: model.limit('denoised_clip_value', 1),
      epsilon: model.limit('eps_clip_value'),
      noise: model.limit('randn_clip_value', 10),
      // clamp_action is the name in DPPO's first release.
      finalAction: model.limit('final_action_clip_value', model.flag('clamp_action') ? 1 : Infinity),
    },
    samplingFloor: isScheduled ? null : model.number('min_sampling_denoising_std', 0.1),
    logProbFloor: model.number('min_logprob_denoising_std', 0.1),
  };
}
