import { sum } from '../../base/statistics';
import type { Observations } from '../../datasets/observations';
import { digest } from '../../files/digest';
import { Diverged, type Network } from '../../models/diffusion/networkGraph';
import type { Policy, Reference } from '../../models/diffusion/policy';
import { stepsOf, type Step } from '../../models/diffusion/schedule';
import type { DiffusionSample } from '../../results/diffusion/result';
import { ChainTotals, drawNext, normals, type Batch } from './gaussians';
import type { NetworkRunner } from './networks';

/** How many samples the noise floor is measured on. */
const PROBED_SAMPLES = 16;
const ONE_ROUNDING_UP = 1 + 2 ** -23;

/** What one checkpoint's pass over the chains needs. */
export interface ChainPass {
  policy: Policy;
  reference: Reference;
  runner: NetworkRunner;
  onStep: () => void;
}

export interface ScoredSet {
  samples: DiffusionSample[];
  noiseFloor: number;
}

/** Caches one value, and computes it again when the key changes. */
class Latest<T> {
  private kept: { key: string; value: T } | undefined;

  async get(key: string, compute: () => Promise<T>): Promise<T> {
    if (this.kept?.key !== key) this.kept = { key, value: await compute() };
    return this.kept.value;
  }
}

/** Scores one set at each checkpoint in turn. What does not depend on the fine-tuned actor is computed once. */
export class ChainSet {
  private readonly noise: Float32Array[] = [];
  private readonly start = new Latest<Float32Array>();
  private readonly referenceOutputs: Latest<Float32Array>[] = [];
  private readonly noiseFloor = new Latest<number>();

  constructor(
    readonly set: Observations,
    private readonly seed: number,
  ) {}

  async score(pass: ChainPass): Promise<ScoredSet> {
    const { policy, reference, runner } = pass;
    const { sampler, shape } = policy;
    const { states, chains, rows } = this.set;
    const count = rows.length;
    const batch = { count, ...shape, etas: policy.eta && (await runner.run(policy.eta, { count, states })) };
    const steps = stepsOf(sampler);
    const firstTuned = steps.length - sampler.tunedSteps;
    const startKey = chains ? '' : digest(policy.frozen.fingerprint, policy.eta?.fingerprint, sampler);
    const chain = chains ?? [await this.start.get(startKey, () => this.frozenSteps(pass, batch, steps))];
    const totals = new ChainTotals(batch, sampler.logProbFloor);
    for (const [index, step] of steps.slice(firstTuned).entries()) {
      const [from, network] = [chain[index], reference.byStep[index]];
      const run = (actor: Network): Promise<Float32Array> =>
        runner.run(actor, { count, states, actions: from, timestep: step.timestep });
      const tuned = await run(policy.tuned);
      if (!chains) chain.push(this.draw(policy, batch, steps, firstTuned + index, from, tuned));
      const referenceKey = digest(network.fingerprint, step.timestep, chains ? '' : from);
      const ofReference = await (this.referenceOutputs[index] ??= new Latest()).get(referenceKey, () =>
        network.fingerprint === policy.tuned.fingerprint ? Promise.resolve(tuned) : run(network),
      );
      totals.add(step, { from, to: chain[index + 1], tuned, reference: ofReference });
      pass.onStep();
    }
    const values = policy.critic && (await runner.run(policy.critic, { count, states }));
    const floorKey = digest(reference.byStep[0].fingerprint, sampler);
    return {
      samples: this.samplesOf(policy, totals, values),
      noiseFloor: await this.noiseFloor.get(floorKey, () => this.measureNoiseFloor(pass, batch, steps, chain)),
    };
  }

  private normals(draw: number, { horizon, actions }: Batch): Float32Array {
    return normals(this.seed, this.set.rows, draw, horizon * actions);
  }

  private draw(
    { sampler, model }: Policy,
    batch: Batch,
    steps: Step[],
    index: number,
    from: Float32Array,
    output: Float32Array,
  ): Float32Array {
    const { clips, samplingFloor, tunedSteps } = sampler;
    if (samplingFloor === null)
      throw model.problem(
        'min_sampling_denoising_std',
        'is a schedule, not a number',
        'Provide chains, or replace the schedule with its value',
      );
    const noise = this.noise[index] ?? this.normals(index + 1, batch);
    if (index >= steps.length - tunedSteps) this.noise[index] = noise;
    const clip = index === steps.length - 1 ? clips.finalAction : Infinity;
    return drawNext(batch, steps[index], from, output, {
      noise,
      noiseClip: clips.noise,
      stdFloor: samplingFloor,
      clip,
    });
  }

  /** Runs the frozen steps, from pure noise to where the fine-tuned actor takes over. */
  private async frozenSteps({ policy, runner }: ChainPass, batch: Batch, steps: Step[]): Promise<Float32Array> {
    let actions = this.normals(0, batch);
    for (const [index, { timestep }] of steps.slice(0, -policy.sampler.tunedSteps).entries()) {
      const output = await runner.run(policy.frozen, {
        count: batch.count,
        states: this.set.states,
        actions,
        timestep,
      });
      actions = this.draw(policy, batch, steps, index, actions, output);
    }
    return actions;
  }

  /** Compares the reference with itself on inputs one rounding apart, so that every sum rounds differently. */
  private async measureNoiseFloor(
    pass: ChainPass,
    batch: Batch,
    steps: Step[],
    chain: Float32Array[],
  ): Promise<number> {
    const { sampler } = pass.policy;
    const count = Math.min(batch.count, PROBED_SAMPLES);
    const first = (values: Float32Array): Float32Array => values.slice(0, (values.length / batch.count) * count);
    const twice = (values: Float32Array): Float32Array =>
      Float32Array.from([...first(values), ...first(values).map((value) => value * ONE_ROUNDING_UP)]);
    const totals = new ChainTotals({ ...batch, count }, sampler.logProbFloor);
    for (const [index, step] of steps.slice(-sampler.tunedSteps).entries()) {
      const from = first(chain[index]);
      const input = { count: 2 * count, states: twice(this.set.states), actions: twice(chain[index]) };
      const both = await pass.runner.run(pass.reference.byStep[index], { ...input, timestep: step.timestep });
      totals.add(step, { from, to: from, tuned: both, reference: both.subarray(from.length) });
    }
    return sum([...totals.byAction]) / count;
  }

  private samplesOf({ file, shape }: Policy, totals: ChainTotals, values: Float32Array | undefined): DiffusionSample[] {
    const { rows, episodes, origin } = this.set;
    return rows.map((row, place) => {
      const byStep = totals.byStep.map((ofStep) => ofStep[place]);
      const [kl, k1, logProb, value] = [sum(byStep), totals.k1[place], totals.logProb[place], values?.[place] ?? null];
      if (!Number.isFinite(kl + k1 + logProb + (value ?? 0)))
        throw new Diverged(file, `the policy's outputs for row ${row} of ${origin.name} are NaN or infinite`);
      const byAction = [...totals.byAction.subarray(place * shape.actions, (place + 1) * shape.actions)];
      return { row, episode: episodes?.[place], kl, k1, byStep, byAction, logProb, refLogProb: logProb - k1, value };
    });
  }
}
