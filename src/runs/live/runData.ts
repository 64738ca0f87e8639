import { basename } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { stepInName } from '../../checkpoints/layout';
import { checkpointsIn } from '../../checkpoints/runFolder';
import { statOf } from '../../files/read';
import type { ComputedKl, RunConfig, RunData } from '../../metrics/runData';
import type { RunState } from '../../metrics/runStatus';
import { resultsStamp } from '../../store/files';
import type { Setup } from '../../store/setups';
import { computedKlFrom, klSetupsOf } from '../computedKl';
import { ConfigReader } from '../config/runConfig';
import { confirmWeights } from '../savedResults';
import { Sightings } from './activity';
import type { RunLog } from './runLog';
import { lastWrite, stateOf } from './runState';

const LOOK_AGAIN_AFTER_MS = 2000;
/** Checking a run's results against its checkpoints takes at most this share of the time. */
const CHECKING_SHARE = 0.02;
const MOST_WARNINGS = 5;

/** Gathers a run's logs, settings, checkpoints and saved KL. It returns the same object until one of them changes. */
export class RunDataSource {
  private readonly configReader = new ConfigReader();
  private folder: { at: number; logs: number; config: RunConfig; checkpoints: RunData['checkpoints'] } | undefined;
  private results: { stamp: string; lookAgainAt: number; setups: Setup[]; computedKl: ComputedKl[] } | undefined;
  private confirming: Promise<unknown> | undefined;
  private latest: { parts: unknown[]; data: RunData } | undefined;

  constructor(
    private readonly log: RunLog,
    private readonly stalledAfterMs: number,
    private readonly seen = new Sightings(),
  ) {}

  /** Valid until the logs are next read. */
  get data(): RunData {
    const { log } = this;
    const { snapshot } = log;
    const { config, checkpoints } = this.readFolder();
    const computedKl = this.savedKl();
    const { status, problem } = this.condition();
    const facts = {
      name: log.assembly.name,
      status,
      problem,
      config,
      computedKl,
      lastWrite: lastWrite(log),
      wasSeenTraining: this.seen.wasSeenRunning,
    };
    const parts = [snapshot, JSON.stringify(checkpoints), ...Object.values(facts)];
    if (this.latest?.parts.every((part, index) => part === parts[index])) return this.latest.data;
    const warnings =
      status === 'missing'
        ? []
        : snapshot.warnings.filter((text) => !problem || !text.includes(problem)).slice(0, MOST_WARNINGS);
    const resumes = [...new Set(snapshot.abandoned.map(({ from }) => from))];
    const data = { ...facts, path: log.path, warnings, table: snapshot.table, checkpoints, resumes };
    this.latest = { parts, data };
    return data;
  }

  get state(): RunState {
    return stateOf(this.log, this.stalledAfterMs, Date.now(), { seen: this.seen, folder: () => this.readFolder() });
  }

  private condition(): Pick<RunData, 'status' | 'problem'> {
    const { log } = this;
    if (!statOf(log.path)) {
      const kept = log.snapshot.table.columns.length > 0 ? ' The data that was read earlier is still shown.' : '';
      return {
        status: 'missing',
        problem: `${log.path} was not found: it was moved or deleted, or its disk is not mounted.${kept}`,
      };
    }
    if (!log.hasBeenRead) return { status: 'reading', problem: null };
    const { state } = this;
    if (state.kind === 'crashed') return { status: state.kind, problem: `The run crashed: ${state.reason}` };
    const problem = log.snapshot.problem ?? log.failure;
    return problem ? { status: 'unreadable', problem } : { status: state.kind, problem: null };
  }

  private readFolder(): NonNullable<typeof this.folder> {
    const { path, sources } = this.log;
    const logs = sources.filter(({ history }) => !history.isEmpty);
    const isFresh = this.folder?.logs === logs.length && performance.now() - this.folder.at < LOOK_AGAIN_AFTER_MS;
    if (this.folder && (isFresh || !statOf(path))) return this.folder;
    const checkpoints = checkpointsIn(path).map((folder) => ({
      name: basename(folder),
      step: stepInName(folder) ?? 0,
    }));
    return (this.folder = {
      at: performance.now(),
      logs: logs.length,
      config: this.configReader.read(this.log.assembly),
      checkpoints,
    });
  }

  /** A checkpoint that is overwritten changes no stamp, so the results are also checked every few seconds. */
  savedKl(): ComputedKl[] {
    const { log, results: known } = this;
    const [stamp, at] = [`${resultsStamp(log.path)} ${log.hasBeenRead}`, performance.now()];
    if (known?.stamp === stamp && at < known.lookAgainAt) return known.computedKl;
    const setups = klSetupsOf(log.path, log.hasBeenRead ? log.snapshot.table : undefined);
    const computedKl = setups.map(computedKlFrom);
    this.results = {
      stamp,
      lookAgainAt: at + Math.max(LOOK_AGAIN_AFTER_MS, (performance.now() - at) / CHECKING_SHARE),
      setups,
      computedKl: known && isDeepStrictEqual(computedKl, known.computedKl) ? known.computedKl : computedKl,
    };
    return this.results.computedKl;
  }

  /** Hashes, in the background, the weights that were copied or touched since they were scored. */
  confirmResults(): void {
    this.confirming ??= confirmWeights(this.results?.setups ?? [], Infinity).finally(
      () => (this.confirming = undefined),
    );
  }
}
