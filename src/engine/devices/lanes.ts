/**
 * A lane is a worker thread that holds one session and uses its share of the cores. The runtime builds a session on one
 * core and parallelises small operators badly, so two lanes beat one session on all the cores. CUDA has one lane,
 * because a call blocks its thread and the main thread should prepare the next micro-batch meanwhile.
 */
import { messageOf } from '../../base/errors';
import { Lane } from './lane';
import { usableCores } from './machine';
import type { Runtime } from './runtime';

export const LANE_COUNT = 2;
/** Lanes get equal shares. Below this many cores, leaving an odd core idle loses more than lanes gain. */
const CORES_TO_SPARE_ONE = 9;

let laneScript: string | undefined;
/** The running lanes, keyed by how many were asked for. */
const started = new Map<number, Lane[]>();

/** `script` calls `serveLane` when it is started as a worker. */
export function allowLanes(script: string): void {
  laneScript = script;
  started.clear();
}

function startLanes(script: string, count: number): Lane[] {
  try {
    return Array.from({ length: count }, () => new Lane(script));
  } catch (error) {
    // This happens under a limit on threads, for example.
    console.error(`Continuing without worker threads: ${messageOf(error)}`);
    return [];
  }
}

function laneCount({ device, kept }: Runtime, wanted: boolean | undefined): number {
  if (kept) return 0;
  if (device !== 'cpu') return Number(device === 'cuda');
  const cores = usableCores();
  return wanted && (cores % LANE_COUNT === 0 || cores >= CORES_TO_SPARE_ONE) ? LANE_COUNT : 0;
}

/**
 * Returns one runtime for each lane, or just `runtime` if lanes would not help or do not work. `wanted` says whether
 * the work is worth splitting over a CPU's two lanes.
 */
export function lanesOf(runtime: Runtime, wanted: boolean | undefined): Runtime[] {
  const count = laneCount(runtime, wanted);
  if (count === 0 || !laneScript) return [runtime];
  const lanes = started.get(count) ?? startLanes(laneScript, count);
  started.set(count, lanes);
  if (lanes.length === 0 || lanes.some(({ lost }) => lost)) return [runtime];
  const share = { ...runtime, threads: Math.floor(usableCores() / count) };
  return lanes.map((lane) => ({ ...runtime, openElsewhere: (model) => lane.open(share, model) }));
}
