// A run's dump with what its logs say about it, and a page of one step.
import { InputError } from '../../base/errors';
import { statOf } from '../../files/read';
import type { RolloutRequest, RolloutView } from '../../metrics/rollouts/view';
import { numberSetting, rewardFunctions, rewardWeights, type RunData } from '../../metrics/runData';
import { valueAt } from '../../metrics/series/series';
import { rolesOfColumns } from '../../metrics/table/columnNames';
import { findDumps, isGrowing, type Dump } from './dumps';
import type { RewardRules } from './reading/groups';
import { StepReader, type StepReading, type StepSource } from './reading/stepReader';

export const NO_DUMPS =
  'This run has no rollouts on disk. TRL and ms-swift write them with log_completions, verl with trainer.rollout_data_dir, and AReaL with rollout.dump_to_file.';
const OF_EVALUATION =
  'An evaluation ran at this step. The trainer dumps evaluation rollouts to the same place, so these may be responses to eval prompts.';
const STILL_GROWING = 'The trainer may still be adding prompts to this step.';
const FRESH_MS = 30_000;

/** One of a run's dumps, with what its logs and settings say about it. */
export class OpenDump {
  readonly steps: number[];
  readonly rules: RewardRules;
  private readonly evaluated: Set<number>;

  private constructor(
    readonly dump: Dump,
    /** The names of all the run's dumps. */
    readonly sources: string[],
    run: RunData,
  ) {
    const { isOrdered } = dump;
    this.steps = [...dump.steps.keys()].sort((a, b) => a - b);
    const [functions, weights] = [[...rewardFunctions(run).keys()], rewardWeights(run)];
    this.rules = { functions, weights, groupSize: numberSetting(run, 'num_generations')?.value, isOrdered };
    // These roles leave out the scores of other programs, which say nothing of when the trainer evaluated.
    const [key] = [...rolesOfColumns(run.table.columns)].find(([, role]) => role === 'evalScore') ?? [];
    const scores = key !== undefined && dump.kinds.length > 1 && isOrdered && run.table.points(key);
    this.evaluated = new Set(this.steps.filter((step) => scores && valueAt(scores, step) !== undefined));
  }

  /** The dump of that name, or else the first. `current` gives the run's data, which may change while files are read. */
  static async of(current: () => RunData, source: string | null): Promise<OpenDump | undefined> {
    const dumps = await findDumps(current().path, current().config.values);
    const dump = dumps.find(({ name }) => name === source) ?? dumps.at(0);
    const names = dumps.map(({ name }) => name);
    return dump && new OpenDump(dump, names, current());
  }

  sourceOf(step: number): StepSource {
    const dumped = this.dump.steps.get(step);
    if (!dumped) throw new InputError(`${this.dump.name} no longer has step ${step}.`);
    const { place, files, lines } = dumped;
    const parts = lines?.map((line) => ({ file: place, line })) ?? files().map((file) => ({ file }));
    return { place, parts, rules: this.rules };
  }

  /** What a reader must know of a step, besides what its own files show. */
  notesOn(step: number): string[] {
    return [
      ...(this.evaluated.has(step) ? [OF_EVALUATION] : []),
      ...(step === this.steps.at(-1) && isGrowing(this.dump, step) ? [STILL_GROWING] : []),
    ];
  }
}

const NOTHING: RolloutView = {
  ...{ sources: [], source: null, steps: [], step: null, statistics: null, found: null, total: 0, first: 0 },
  ...{ groups: [], fields: [], sortKeys: [], notes: [], isIncomplete: false, isFresh: false, problem: NO_DUMPS },
};

/** A page of one step's rollouts. */
export async function rolloutView(
  current: () => RunData,
  request: RolloutRequest,
  reader: StepReading = new StepReader(),
  signal?: AbortSignal,
): Promise<RolloutView> {
  const open = await OpenDump.of(current, request.source);
  if (!open) return NOTHING;
  const { sources, dump, steps } = open;
  const step = steps.find((each) => each >= (request.step ?? Infinity)) ?? steps[steps.length - 1];
  const source = open.sourceOf(step);
  const isFresh = Date.now() - (statOf(source.place)?.mtimeMs ?? 0) < FRESH_MS;
  const where = { sources, source: dump.name, steps, step, isFresh };
  try {
    const page = await reader.page(source, request, signal);
    return { ...where, ...page, notes: [...open.notesOn(step), ...page.notes], problem: null };
  } catch (error) {
    if (error instanceof InputError) return { ...NOTHING, ...where, problem: error.message };
    throw error;
  }
}
