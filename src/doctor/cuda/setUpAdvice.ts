/** Which build to set up on this machine, and what to say of that before any download is offered. */
import { BUILDS, CUDA_12, type CudaBuild } from '../../cuda/builds';
import {
  buildFor,
  leadingCard,
  NO_DRIVER,
  obstacleOn,
  obstacleTo,
  sentencesOf,
  type Obstacle,
} from '../../cuda/chooseBuild';
import type { Card } from '../../cuda/nvidiaSmi';

interface SetUpAdvice {
  build: CudaBuild;
  /** Why that build was chosen. */
  reason: string;
  warnings: string[];
  /** Why nothing should be downloaded. Never set if the user named a build, which may be for other machines. */
  refusal?: Obstacle;
}

export function reachOf({ leastDriver, capabilities }: CudaBuild): string {
  return `driver ${leastDriver} or later, and compute capability ${capabilities}`;
}

/** `howToAsk` says how this front end asks for a build, as in "pass --cuda 12". */
export function adviseOn(
  cards: Card[],
  askedFor: CudaBuild | undefined,
  howToAsk: (build: CudaBuild) => string,
): SetUpAdvice {
  const card = leadingCard(cards);
  const build = askedFor ?? buildFor(card);
  const passedOver = askedFor ? undefined : obstacleTo(BUILDS[0], card);
  const reason = `This sets up CUDA ${build.major}, which needs ${reachOf(build)}.`;
  const warnings = cards.flatMap((each) => {
    const obstacle = obstacleTo(build, each);
    if (!obstacle) return [];
    const nextStep = obstacleOn(each) ? obstacle.nextStep : `To use it, ${howToAsk(buildFor(each))}`;
    return sentencesOf({ ...obstacle, nextStep });
  });
  if (!card)
    warnings.push(
      askedFor
        ? NO_DRIVER
        : `${NO_DRIVER} If those nodes have older drivers or GPUs, ${howToAsk(CUDA_12)}, which needs ${reachOf(CUDA_12)}.`,
    );
  return {
    build,
    reason: passedOver ? `This sets up CUDA ${build.major}, since ${passedOver.cause}.` : reason,
    warnings: [...new Set(warnings)],
    refusal: askedFor ? undefined : obstacleOn(card),
  };
}
