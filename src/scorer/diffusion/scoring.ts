import { basename } from 'node:path';
import { runOf } from '../../checkpoints/runFolder';
import { readObservations } from '../../datasets/observations';
import { contentOf } from '../../files/content';
import { digest } from '../../files/digest';
import { statOf } from '../../files/read';
import {
  builtInReference,
  openPolicy,
  openReference,
  type Policy,
  type Reference,
} from '../../models/diffusion/policy';
import { stepsOf } from '../../models/diffusion/schedule';
import { otherInputsOf, type DiffusionJob } from '../../protocol/jobs';
import type { DiffusionResult, PolicyFacts } from '../../results/diffusion/result';
import type { Evidence, ResultKey } from '../../results/result';
import { ProgressMeter } from '../progress';
import { activityOf, provenance, type CheckpointTurn, type Scoring, type ScoringContext } from '../scoring';
import { ChainSet, type ScoredSet } from './chains';
import { NetworkRunner } from './networks';

function factsOf({ shape, sampler, actorClass }: Policy): PolicyFacts {
  const timesteps = stepsOf(sampler).map(({ timestep }) => timestep);
  return {
    actor: actorClass,
    ...shape,
    sampler: sampler.ddimSteps === null ? 'DDPM' : 'DDIM',
    steps: timesteps.length,
    timesteps: timesteps.slice(-sampler.tunedSteps),
    stdFloor: sampler.logProbFloor,
  };
}

interface Opened {
  policy: Policy;
  reference: Reference;
  chains: ChainSet[];
  key: ResultKey;
}

/** Opening a policy reads all its weights, so each is opened only at its turn, and one is held at a time. */
export class DiffusionScoring implements Scoring {
  readonly checkpoints: string[];
  readonly warnings = [];
  private opened: Opened | undefined;
  private sets: { key: string; chains: ChainSet[] } | undefined;

  constructor(
    private readonly job: DiffusionJob,
    private readonly context: ScoringContext,
  ) {
    this.checkpoints = job.checkpoints;
  }

  get inputs(): string {
    const { reference, sets, maxRows, seed } = this.job;
    const files = otherInputsOf(this.job).map((file) => [statOf(file)?.size, statOf(file)?.mtimeMs]);
    return digest(reference, sets, maxRows, seed, files);
  }

  plannedOf(file: string): ResultKey {
    return this.open(file).key;
  }

  setupOf(file: string): Promise<string> {
    return Promise.resolve(this.open(file).key.setup);
  }

  fingerprintOf(file: string): Promise<string> {
    return Promise.resolve(this.open(file).key.fingerprint);
  }

  async score(file: string, { report }: CheckpointTurn): Promise<{ result: DiffusionResult; evidence: Evidence }> {
    const { policy, reference, chains, key } = this.open(file);
    const evidence = { files: [{ path: '', ...(await contentOf(file)) }] };
    const { device } = this.context;
    const steps = chains.length * policy.sampler.tunedSteps;
    const meter = new ProgressMeter(steps, 0, (progress) => report({ ...progress, tokensPerSecond: null }));
    meter.begin(activityOf(file, this.checkpoints));
    const runner = new NetworkRunner(device.name);
    const scored: ScoredSet[] = [];
    try {
      for (const set of chains)
        scored.push(await set.score({ policy, reference, runner, onStep: () => meter.advance(1) }));
    } finally {
      await runner.release();
    }

    const referencePrints = reference.byStep.map(({ fingerprint }) => fingerprint);
    const isUnchanged = referencePrints.every((fingerprint) => fingerprint === policy.tuned.fingerprint);
    const unchanged = `The fine-tuned actor of ${key.name} has the same weights as the reference, so its KL is zero.`;
    const result: DiffusionResult = {
      kind: 'diffusion',
      ...key,
      step: policy.step,
      reference: { name: reference.name, path: reference.path, fingerprint: digest(referencePrints) },
      policy: factsOf(policy),
      seed: this.job.seed,
      noiseFloor: Math.max(...scored.map(({ noiseFloor }) => noiseFloor)),
      ...provenance(device),
      warnings: [
        ...[policy, reference, ...chains.map(({ set }) => set)].flatMap(({ warnings }) => warnings),
        ...(isUnchanged ? [unchanged] : []),
      ],
      sets: chains.map(({ set }, index) => ({ ...set.origin, samples: scored[index].samples })),
    };
    return { result, evidence };
  }

  private open(file: string): Opened {
    if (this.opened?.key.path === file) return this.opened;
    const { job } = this;
    const policy = openPolicy(file, runOf(file));
    const reference =
      job.reference === null ? builtInReference(policy) : openReference(job.reference, runOf(job.reference), policy);
    const chains = this.chainsFor(policy);
    const key = {
      name: basename(file),
      path: file,
      fingerprint: digest(
        policy.step,
        [policy.frozen, policy.tuned, policy.eta, policy.critic].map((network) => network?.fingerprint),
      ),
      setup: digest(
        [reference.name, reference.byStep.map(({ fingerprint }) => fingerprint), policy.sampler],
        chains.map(({ set }) => set.key),
      ),
    };
    return (this.opened = { policy, reference, chains, key });
  }

  private chainsFor({ shape, sampler: { tunedSteps } }: Policy): ChainSet[] {
    const { job } = this;
    const key = digest(shape, tunedSteps);
    if (this.sets?.key !== key) {
      const chains = job.sets.map((set) => new ChainSet(readObservations(set, shape, tunedSteps, job), job.seed));
      this.sets = { key, chains };
    }
    return this.sets.chains;
  }
}
