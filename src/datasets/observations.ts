import { basename } from 'node:path';
import { inputError } from '../base/errors';
import { range } from '../base/lists';
import { digest } from '../files/digest';
import { openArrays, type NumpyArray } from '../files/numpy';
import { DEFAULT_MAX_ROWS, type DiffusionJob } from '../protocol/jobs';
import type { ChainOrigin, ObservationSet, PolicyShape } from '../results/diffusion/result';
import { Subsample } from './subsample';

/** The last name in each list is that of the buffer in DPPO's training loop. */
const OBSERVATION_NAMES = ['obs', 'states', 'observations', 'state', 'obs_trajs'];
const CHAIN_NAMES = ['chains', 'chain', 'chains_trajs'];
const MOST_SAMPLES = 50_000;
const MOST_CHAIN_VALUES = 2 ** 27;
/** DPPO scales each feature to [−1, 1] over its pre-training data. */
const LARGEST_USUAL_FEATURE = 10;

export interface Observations {
  origin: ChainOrigin;
  /** The kept samples' indices in the file. */
  rows: number[];
  episodes: number[] | undefined;
  /** [samples, observation steps × features] */
  states: Float32Array;
  /** Noisiest first, each [samples, horizon × actions]. Undefined if they are to be sampled. */
  chains: Float32Array[] | undefined;
  /** A hash of the contents. */
  key: string;
  warnings: string[];
}

const product = (sizes: number[]): number => sizes.reduce((total, size) => total * size, 1);
const listed = (shape: (number | string)[]): string => `[${shape.join(', ')}]`;

/** The sizes before `ending`: [samples], or [steps, environments] as DPPO collects them. */
function leadingSizes({ shape }: NumpyArray, ending: number[]): number[] | undefined {
  const leading = shape.slice(0, -ending.length);
  return [1, 2].includes(leading.length) && String(shape.slice(leading.length)) === String(ending)
    ? leading
    : undefined;
}

/** The first row of each episode. */
function episodeStarts(file: string, lengths: NumpyArray, samples: number): number[] {
  const starts = [0];
  for (let episode = 0; lengths.shape.length === 1 && episode < lengths.shape[0]; episode++)
    starts.push(starts[episode] + (lengths.at(episode) >= 0 ? Math.floor(lengths.at(episode)) : NaN));
  if (starts.pop() === samples) return starts;
  throw inputError(
    file,
    `traj_lengths should have the shape [episodes] and add up to ${samples}`,
    'Save the file with the states of all its episodes',
  );
}

function keptRows(file: string, count: number, most: number, seed: number): number[] {
  if (count === 0) throw inputError(file, 'this file contains no samples', 'Save at least one sample in it');
  if (Math.min(count, most) > MOST_SAMPLES)
    throw inputError(file, `its ${count} samples are over the limit of ${MOST_SAMPLES}`, 'Use fewer rows');
  if (count <= most) return range(0, count);
  const subsample = new Subsample(most, seed);
  for (let row = 0; row < count; row++) subsample.offer(row, () => undefined);
  return subsample.rows().map(({ line }) => line);
}

/** Copies `width` values from each start, as float32, and refuses any that is not finite. */
function copyOut(where: string, array: NumpyArray, starts: number[], width: number): Float32Array {
  const values = new Float32Array(starts.length * width);
  starts.forEach((start, place) => {
    for (let column = 0, at = place * width; column < width; column++, at++) {
      values[at] = array.at(start + column);
      if (Number.isFinite(values[at])) continue;
      const row = Math.floor(start / product(array.shape.slice(1)));
      throw inputError(
        `${where}[${row}]`,
        `this sample contains ${values[at]}`,
        'Remove the samples that contain NaN or infinite values',
      );
    }
  });
  return values;
}

class SetFile {
  private readonly arrays: Map<string, () => NumpyArray>;
  readonly observationName: string;
  readonly chainName: string | undefined;
  readonly observations: NumpyArray;
  readonly count: number;
  /** True for a dataset with one state in each row, where the policy takes several. */
  readonly needsHistory: boolean;

  constructor(
    private readonly file: string,
    private readonly shape: PolicyShape,
  ) {
    this.arrays = openArrays(file);
    const names = [...this.arrays.keys()];
    const { observationSteps, features } = shape;
    const wanted = `${listed(['samples', observationSteps, features])} (samples, cond_steps, obs_dim)`;
    this.chainName = CHAIN_NAMES.find((name) => names.includes(name));
    const lone = names.length === 1 && !this.chainName ? names[0] : undefined;
    this.observationName = OBSERVATION_NAMES.find((name) => names.includes(name)) ?? lone ?? '';
    const observations = this.arrays.get(this.observationName)?.();
    if (!observations) {
      const held = names.slice(0, 20).join(', ') || 'no array';
      throw inputError(
        file,
        `this file contains ${held}, but no "obs" or "states"`,
        `Save "obs" with the shape ${wanted}`,
      );
    }
    const [rows, ...each] = observations.shape;
    this.needsHistory = observationSteps > 1 && String(each) === String(features);
    const isTable = this.needsHistory
      ? names.includes('traj_lengths') && !this.chainName
      : String(each) === String(observationSteps * features);
    const leading = isTable ? [rows] : leadingSizes(observations, [observationSteps, features]);
    if (!leading) {
      const cause = `${this.observationName === 'arr_0' ? 'the array' : this.observationName} has the shape ${listed(observations.shape)}, but this policy needs ${wanted}`;
      const orEpisodes = this.needsHistory && !this.chainName ? ', or add traj_lengths as in DPPO’s datasets' : '';
      throw inputError(file, cause, `Save observations of this policy's task in that shape${orEpisodes}`);
    }
    this.observations = observations;
    this.count = product(leading);
  }

  episodeStarts(): number[] | undefined {
    const lengths = this.arrays.get('traj_lengths')?.();
    return lengths && episodeStarts(this.file, lengths, this.count);
  }

  chains(rows: number[], tunedSteps: number): Float32Array[] | undefined {
    const { file, chainName = '', count } = this;
    const array = this.arrays.get(chainName)?.();
    if (!array) return undefined;
    const { horizon, actions } = this.shape;
    const [ending, width] = [[tunedSteps + 1, horizon, actions], horizon * actions];
    if (product(leadingSizes(array, ending) ?? [0]) !== count) {
      const wanted = `${listed([count, ...ending])} (samples, ft_denoising_steps + 1, horizon_steps, action_dim)`;
      const cause = `${chainName} has the shape ${listed(array.shape)}, but this policy needs ${wanted}`;
      throw inputError(
        file,
        cause,
        'Save the chains that this policy returns, or omit them so that RunLens samples them',
      );
    }
    return Array.from({ length: tunedSteps + 1 }, (_, step) => {
      const starts = rows.map((row) => (row * (tunedSteps + 1) + step) * width);
      return copyOut(`${file}: ${chainName}`, array, starts, width);
    });
  }
}

function episodeOfEach(rows: number[], starts: number[]): number[] {
  let episode = 0;
  return rows.map((row) => {
    while (starts[episode + 1] <= row) episode++;
    return episode;
  });
}

export function readObservations(
  { role, file }: ObservationSet,
  shape: PolicyShape,
  tunedSteps: number,
  { maxRows = DEFAULT_MAX_ROWS.given, seed }: Pick<DiffusionJob, 'maxRows' | 'seed'>,
): Observations {
  const source = new SetFile(file, shape);
  const { observationSteps, features, horizon, actions } = shape;
  const rows = keptRows(file, source.count, maxRows || Infinity, seed);
  if (rows.length * (tunedSteps + 1) * horizon * actions > MOST_CHAIN_VALUES)
    throw inputError(file, 'its chains are over the limit of 134 million numbers', 'Use fewer rows');
  const starts = source.episodeStarts();
  const episodes = starts && episodeOfEach(rows, starts);
  // The newest state comes last, and an episode's first state stands in for those before it.
  const stateRows = rows.flatMap((row, place) =>
    Array.from({ length: observationSteps }, (_, step) =>
      source.needsHistory && episodes
        ? Math.max(row - (observationSteps - 1 - step), starts[episodes[place]])
        : row * observationSteps + step,
    ),
  );
  const offsets = stateRows.map((row) => row * features);
  const states = copyOut(`${file}: ${source.observationName}`, source.observations, offsets, features);
  const chains = source.chains(rows, tunedSteps);
  const name = basename(file);
  const largest = states.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const unscaled = `${name} has features as large as ${Number(largest.toPrecision(3))}. DPPO policies expect observations scaled to about [−1, 1] with normalization.npz, and RunLens does not scale them.`;
  return {
    origin: {
      name,
      role,
      file,
      chains: chains ? 'given' : 'sampled',
      ...(rows.length < source.count && { subsample: { kept: rows.length, of: source.count, seed } }),
    },
    rows,
    episodes,
    states,
    chains,
    key: digest(name, role, rows, episodes, states, ...(chains ?? [seed])),
    warnings: largest > LARGEST_USUAL_FEATURE ? [unscaled] : [],
  };
}
