import { basename, join } from 'node:path';
import { inputError, InputError } from '../../base/errors';
import type { JsonObject } from '../../base/json';
import { HYDRA_CONFIG, HydraConfig, missingConfig } from '../../checkpoints/diffusion/hydraConfig';
import { Section } from '../../checkpoints/diffusion/section';
import { stepInName } from '../../checkpoints/layout';
import { readTorchDict } from '../../checkpoints/torch/stateDict';
import { isDict } from '../../files/pickle';
import { isFolder, statOf } from '../../files/read';
import type { PolicyShape } from '../../results/diffusion/result';
import { eta } from './eta';
import { critic, diffusionMlp } from './mlpGraph';
import { NetworkGraph, type Network } from './networkGraph';
import { stepsOf } from './schedule';
import { annealedSteps, readNoiseModel, readSampler, readShape, type Sampler } from './settings';
import { unet } from './unetGraph';

type Recipe = (graph: NetworkGraph, section: Section, shape: PolicyShape) => string;

const ACTORS = new Map<string, Recipe>([
  ['DiffusionMLP', diffusionMlp],
  ['Unet1D', unet],
]);
/** The classes that keep a frozen actor beside the fine-tuned one. */
const FINE_TUNERS = ['PPODiffusion', 'PPOExactDiffusion', 'VPGDiffusion'];

export interface Policy {
  file: string;
  run: string;
  step: number | null;
  model: Section;
  shape: PolicyShape;
  sampler: Sampler;
  actorClass: string;
  frozen: Network;
  tuned: Network;
  /** Set only with DDIM. */
  eta: Network | undefined;
  critic: Network | undefined;
  warnings: string[];
}

export interface Reference {
  name: string;
  path: string;
  /** The network for each of the policy's fine-tuned steps, noisiest first. */
  byStep: Network[];
  warnings: string[];
}

/** A state_N.pt of fine-tuning or of pre-training. */
class PolicyFile {
  readonly weights: JsonObject;
  readonly step: number | null;
  readonly isFineTuned: boolean;
  readonly configFile: string;

  constructor(
    readonly file: string,
    run: string,
  ) {
    if (isFolder(file)) throw inputError(file, 'this is a folder, not a file', 'Specify one state_N.pt file');
    const content = readTorchDict(file);
    this.weights = [content.ema, content.model].find(isDict) ?? content;
    this.step = typeof content.itr === 'number' ? content.itr : stepInName(file);
    this.isFineTuned = this.holds('actor_ft');
    this.configFile = join(run, HYDRA_CONFIG);
  }

  holds(prefix: string): boolean {
    return Object.keys(this.weights).some((name) => name.startsWith(`${prefix}.`));
  }

  readModel(): Section | undefined {
    return statOf(this.configFile) && new Section(new HydraConfig(this.configFile), 'model');
  }

  network(prefix: string, recipe: Recipe, section: Section, shape: PolicyShape): Network {
    const { file, weights } = this;
    const graph = new NetworkGraph({ file, weights, prefix, configFile: section.config.file });
    return graph.finish(recipe(graph, section, shape));
  }

  actor(prefix: string, model: Section): Network {
    const { section, recipe } = actorOf(model);
    const network = this.network(prefix, recipe, section, readShape(model, section));
    const [unknown] = section.unasked;
    if (unknown === undefined) return network;
    throw section.problem(
      unknown,
      `is not a setting of DPPO's ${section.className}`,
      'Remove it if it does not affect the outputs',
    );
  }
}

/** Pre-training calls the actor "network". */
function actorOf(model: Section): { section: Section; recipe: Recipe } {
  const section = model.section(model.has('network') && !model.has('actor') ? 'network' : 'actor');
  const { className = 'missing' } = section;
  const recipe = ACTORS.get(className);
  if (recipe) return { section, recipe };
  const what = className.startsWith('Vision') ? `${className}, which is conditioned on images` : className;
  throw section.problem(
    '_target_',
    `is ${what}`,
    'RunLens supports only DiffusionMLP and Unet1D actors with state observations',
  );
}

/** KL does not depend on the critic, so a faulty one only gives a warning, which is returned as a string. */
function openCritic(source: PolicyFile, model: Section, shape: PolicyShape): Network | string {
  const section = model.section('critic');
  try {
    if (section.className === 'CriticObs') return source.network('critic', critic, section, shape);
    return `The critic is ${section.className ?? 'not in the config'}, but RunLens supports only CriticObs.`;
  } catch (error) {
    if (error instanceof InputError) return error.message;
    throw error;
  }
}

export function openPolicy(file: string, run: string): Policy {
  const source = new PolicyFile(file, run);
  const model = source.readModel();
  if (!model) throw missingConfig(file, run);
  if (!source.isFineTuned && (model.className === 'DiffusionModel' || FINE_TUNERS.includes(model.className ?? '')))
    throw inputError(
      file,
      'this checkpoint has no actor_ft, so it is from pre-training and has no fine-tuned denoising steps',
      'Score a checkpoint of the fine-tuning run, with this file as its reference',
    );
  if (model.className !== undefined && !FINE_TUNERS.includes(model.className))
    throw model.problem('_target_', `is ${model.className}`, `RunLens supports only ${FINE_TUNERS.join(', ')}`);
  const { section } = actorOf(model);
  const [shape, sampler] = [readShape(model, section), readSampler(model, source.step)];
  if (sampler.tunedSteps === 0)
    throw inputError(
      file,
      'annealing has left this checkpoint with no fine-tuned denoising steps',
      'Score an earlier checkpoint',
    );
  const [frozen, tuned] = ['actor', 'actor_ft'].map((prefix) => source.actor(prefix, model));
  const opened = openCritic(source, model, shape);
  return {
    file,
    run,
    step: source.step,
    model,
    shape,
    sampler,
    actorClass: section.className ?? '',
    frozen,
    tuned,
    eta: sampler.ddimSteps === null ? undefined : source.network('eta', eta, model.section('eta'), shape),
    critic: typeof opened === 'string' ? undefined : opened,
    warnings: typeof opened === 'string' ? [`The critic's values are not shown. ${opened}`] : [],
  };
}

export function builtInReference({ file, model, step, frozen, sampler }: Policy): Reference {
  const annealed = `In ${basename(file)}, annealing has replaced the frozen actor with an earlier fine-tuned one. To measure KL from the start of fine-tuning, use the pre-training checkpoint as the reference.`;
  return {
    name: 'the frozen actor',
    path: file,
    byStep: Array<Network>(sampler.tunedSteps).fill(frozen),
    warnings: annealedSteps(model, step) > 0 ? [annealed] : [],
  };
}

/** Networks that were trained with other shapes or another noise schedule cannot be compared step by step. */
function requireSameProblem(file: string, model: Section, policy: Policy): void {
  const ours: Record<string, unknown> = { ...policy.shape, ...policy.sampler };
  const theirs = { ...readShape(model, actorOf(model).section), ...readNoiseModel(model) };
  const names: Record<keyof typeof theirs, string> = {
    observationSteps: 'cond_steps',
    features: 'obs_dim',
    horizon: 'horizon_steps',
    actions: 'action_dim',
    denoisingSteps: 'denoising_steps',
    predictsNoise: 'predict_epsilon',
  };
  for (const key of Object.keys(names) as (keyof typeof names)[]) {
    if (theirs[key] === ours[key]) continue;
    const cause = `its ${names[key]} is ${theirs[key]}, but that of ${basename(policy.file)} is ${String(ours[key])}`;
    throw inputError(file, cause, 'Choose a reference that was trained with the same value');
  }
}

/** Opens another file's policy under the checkpoint's sampler. Without a config of its own it uses the checkpoint's. */
export function openReference(file: string, run: string, policy: Policy): Reference {
  const source = new PolicyFile(file, run);
  const model = source.readModel() ?? policy.model;
  requireSameProblem(file, model, policy);
  const frozen = source.actor(source.isFineTuned ? 'actor' : 'network', model);
  const steps = stepsOf(policy.sampler);
  const { tunedSteps } = policy.sampler;
  let networks = steps.map(() => frozen);
  if (source.isFineTuned) {
    const sampler = readSampler(model, source.step);
    const tuned = source.actor('actor_ft', model);
    const firstTuned = sampler.tunedSteps === 0 ? -1 : stepsOf(sampler).slice(-sampler.tunedSteps)[0].timestep;
    networks = steps.map(({ timestep }) => (timestep <= firstTuned ? tuned : frozen));
  }
  const differsEarlier = networks
    .slice(0, -tunedSteps)
    .some(({ fingerprint }) => fingerprint !== policy.frozen.fingerprint);
  const name = run === policy.run ? basename(file) : `${basename(run)}/${basename(file)}`;
  const uncounted = `${name} also differs from the frozen actor in the denoising steps before the fine-tuned ones. This KL does not include those steps.`;
  return { name, path: file, byStep: networks.slice(-tunedSteps), warnings: differsEarlier ? [uncounted] : [] };
}
