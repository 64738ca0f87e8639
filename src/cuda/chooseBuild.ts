/** Chooses the CUDA build that a GPU and its driver can run, and explains why if there is none. */
import { capitalized } from '../base/format';
import { BUILDS, type CudaBuild } from './builds';
import { findLibraries, isComplete, type Finding } from './findLibraries';
import type { Card } from './nvidiaSmi';
import { visibleGpus } from './visibleGpus';

/** An unknown fact about a GPU is assumed to be fine. The device check before each job decides in the end. */
type Facts = Partial<Card>;

export interface Obstacle {
  of: 'card' | 'driver';
  cause: string;
  nextStep: string;
}

export const NO_DRIVER =
  "No NVIDIA driver was found on this machine. That is normal on a cluster's login node, and the compute nodes can still use CUDA.";

export function obstacleTo(build: CudaBuild, { name, capability, driver }: Facts = {}): Obstacle | undefined {
  const { major, leastDriver, capabilities, holdsCodeFor } = build;
  if (capability && !holdsCodeFor(Number(capability)))
    return {
      of: 'card',
      cause: `${name} has compute capability ${capability}, but the runtime for CUDA ${major} supports only ${capabilities}`,
      nextStep: 'Use a newer GPU, or choose the device "auto", which falls back to WebGPU and then the CPU',
    };
  if (driver && parseInt(driver) < leastDriver)
    return {
      of: 'driver',
      cause: `the NVIDIA driver version is ${driver}, but CUDA ${major} needs ${leastDriver} or later`,
      nextStep: "Update the driver or, on a data-centre GPU, add NVIDIA's cuda-compat libraries to LD_LIBRARY_PATH",
    };
  return undefined;
}

/** The best build that runs on the GPU. If none does, the least demanding one, whose obstacle is the real one. */
export function buildFor(card: Facts | undefined): CudaBuild {
  return BUILDS.find((build) => !obstacleTo(build, card)) ?? BUILDS[BUILDS.length - 1];
}

/** Why no build runs on the card. */
export function obstacleOn(card: Facts | undefined): Obstacle | undefined {
  return obstacleTo(buildFor(card), card);
}

/** The GPU that CUDA is set up for: the largest that can run it, so that a display card does not decide. */
export function leadingCard(cards: Card[]): Facts | undefined {
  const visible = visibleGpus(cards, process.env).filter(({ uuid }) => uuid);
  const bySize = (visible.length > 0 ? visible : cards).toSorted(
    (a, b) => (b.memory?.total ?? 0) - (a.memory?.total ?? 0),
  );
  return bySize.find((card) => !obstacleOn(card)) ?? bySize.at(0);
}

export function sentencesOf({ cause, nextStep }: Obstacle): string {
  return `${capitalized(cause)}. ${nextStep}.`;
}

export interface CudaRoute {
  build: CudaBuild;
  findings: Finding[];
  obstacle: Obstacle | undefined;
}

/**
 * What a scorer on this card loads: the best build that is set up and runs on it. Failing that, one that is set up is
 * worth trying on a driver that looks too old, since nvidia-smi does not see NVIDIA's cuda-compat libraries.
 */
export function routeFor(card: Facts | undefined): CudaRoute {
  const routeOf = (build: CudaBuild): CudaRoute => ({
    build,
    findings: findLibraries(build),
    obstacle: obstacleTo(build, card),
  });
  const setUp = BUILDS.map(routeOf).filter(({ build, findings }) => isComplete(build, findings));
  return (
    setUp.find(({ obstacle }) => !obstacle) ??
    setUp.find(({ obstacle }) => obstacle?.of === 'driver') ??
    routeOf(buildFor(card))
  );
}
