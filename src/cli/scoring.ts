/** What `runlens kl` and `runlens reward` do for every kind of checkpoint: score here, on Slurm, or as they appear. */
import type { Command } from 'commander';
import { resolve } from 'node:path';
import { codeOf, errorOf, InputError, inputError } from '../base/errors';
import { countOf } from '../base/format';
import { isModelFolder, stepFolderOf, stepInName } from '../checkpoints/layout';
import { runOf } from '../checkpoints/runFolder';
import type { ScoringRequest } from '../jobs/request';
import { resultsToShow } from '../jobs/resultsToShow';
import { CheckpointError, runJob, type Reporter } from '../jobs/runJob';
import { selectCheckpoints } from '../jobs/select';
import { Watch, WatchedRequest, type Watcher } from '../jobs/watch';
import type { Result, ResultOf } from '../results/kinds';
import type { CheckpointFailure, ResultKind } from '../results/result';
import { RunCheckpoints, watchedFolderOf } from '../runs/live/runCheckpoints';
import { addJobOptions, type JobFlags } from './flags/jobOptions';
import { choice } from './flags/parsers';
import { addSlurmFlags, requireFittingFlags, type SlurmFlags } from './flags/slurm';
import { formatResults, formatWatched, type ResultFormats } from './output/results';
import { note, OutputError, printLongResult, warn } from './output/terminal';
import { FORMATS, type Format } from './output/text';
import { SCORER, terminalReporter } from './reporter';
import { scoreOnSlurm, type SlurmOutcome } from './slurmScoring';

export interface ScoringFlags extends JobFlags, SlurmFlags {
  format: Format;
  watch?: boolean;
}

/** What a command supplies for its kind. */
export interface ScoringCommand<Kind extends ResultKind> {
  kind: Kind;
  requestFor: (checkpoints: string[]) => ScoringRequest | Promise<ScoringRequest>;
  formats: ResultFormats<ResultOf<Kind>>;
  /** Called when the job's input has proved sound: a checkpoint is scored, or Slurm's tasks are planned. It may be called again. */
  accepted?: () => void;
}

export function addScoringFlags(command: Command, kind: ResultKind): Command {
  command
    .addOption(choice('--format <format>', 'output format', FORMATS))
    .option('--watch', "keep running, and score the run's new checkpoints as they appear, at low priority");
  addSlurmFlags(addJobOptions(command, kind));
  return command;
}

/** Bad input ends it only until the first checkpoint is scored. A checkpoint's own fault never does. */
async function watchRun<Kind extends ResultKind>(
  run: string,
  { kind, requestFor, formats, accepted }: ScoringCommand<Kind>,
  flags: ScoringFlags,
  signal: AbortSignal,
): Promise<void> {
  const folder = watchedFolderOf(run);
  // A language model's reference is proposed from a checkpoint, so its request waits for the first one.
  let watched = kind === 'kl' ? undefined : new WatchedRequest(await requestFor([run]));
  let isFirst = true;
  const checkpoints = new RunCheckpoints(run);
  let latest = Promise.resolve();
  const inTurn = (work: () => Promise<void>): Promise<void> => (latest = latest.then(work, work));
  const watcher: Watcher = {
    look: () => checkpoints.look(),
    score: (checkpoint, stopped) =>
      inTurn(async () => {
        stopped.throwIfAborted();
        watched ??= new WatchedRequest(await requestFor([checkpoint]));
        const scorer = { script: SCORER, signal: stopped, lowPriority: true };
        const { results } = await watched.score(checkpoint, (request) =>
          runJob(request, scorer, terminalReporter(flags.verbose)),
        );
        if (isFirst) accepted?.();
        await printLongResult(formatWatched(results[0] as ResultOf<Kind>, formats, flags.format, isFirst));
        isFirst = false;
      }),
    wait: note,
    report(message, error) {
      const isUnread = error instanceof OutputError || codeOf(error) === 'EPIPE';
      if (isUnread || (isFirst && !(error instanceof CheckpointError))) throw error;
      warn(message);
    },
  };
  note(`Watching ${folder} for checkpoints. Press Ctrl+C to stop.`);
  const watch = new Watch(watcher);
  signal.addEventListener('abort', () => watch.stop());
  if (!signal.aborted) await watch.follow();
}

/** A run stands for the checkpoints that can be scored, so one that is still being saved or has no dump is no failure. */
function failedAmong(failures: CheckpointFailure[], typed: string[]): CheckpointFailure[] {
  return failures.filter(
    ({ code, path }) => !['incomplete', 'no-dump'].includes(code) || typed.map(stepFolderOf).includes(path),
  );
}

export function requireNoFailure(failed: CheckpointFailure[]): void {
  const names = failed.map(({ name }) => name).join(', ');
  if (failed.length > 0)
    throw new InputError(
      `${countOf(failed.length, 'checkpoint')} could not be scored (${names}). The warnings above say why.`,
    );
}

function isCheckpoint(path: string): boolean {
  return (
    runOf(path) !== path && (stepInName(stepFolderOf(path)) !== null || isModelFolder(path) || path.endsWith('.pt'))
  );
}

/** Returns the results that it printed. */
export async function scoreInTerminal<Kind extends ResultKind>(
  typed: string[],
  command: ScoringCommand<Kind>,
  flags: ScoringFlags,
  signal: AbortSignal,
): Promise<ResultOf<Kind>[]> {
  requireFittingFlags(flags);
  const paths = typed.map((path) => resolve(path));
  if (flags.watch) {
    if (paths.length > 1 || isCheckpoint(paths[0]))
      throw inputError(
        typed.join(' '),
        '--watch takes exactly one run folder',
        'Specify the folder where the trainer saves its checkpoints',
      );
    await watchRun(paths[0], command, flags, signal);
    return [];
  }
  const request = await command.requestFor(selectCheckpoints(command.kind, paths));
  const print = (results: Result[], failures: CheckpointFailure[] = []): Promise<void> =>
    printLongResult(
      formatResults(
        { results: results as ResultOf<Kind>[], failures, failed: failedAmong(failures, paths) },
        command.formats,
        flags.format,
      ),
    );
  // A fault here must not cost the results, so it waits until they are printed.
  let lateError: InputError | undefined;
  const accept = (): void => void (lateError ??= errorOf(() => command.accepted?.()));
  const scoreHere = async (): Promise<SlurmOutcome> => {
    let unsaved: Result[] = [];
    const reporter: Reporter = {
      ...terminalReporter(flags.verbose),
      saved: (_, result) => result && accept(),
      rescue: (results) => (unsaved = results),
    };
    try {
      return await runJob(request, { script: SCORER, signal }, reporter);
    } finally {
      if (unsaved.length > 0) await print(unsaved);
    }
  };
  const {
    results: scored,
    failures,
    error,
  } = await (flags.slurm ? scoreOnSlurm(request, flags, signal, accept) : scoreHere());
  if (scored.length > 0) accept();
  const results = await resultsToShow(paths, scored, warn);
  if (results.length > 0) await print(results, failures);
  if (error) throw error;
  if (lateError) throw lateError;
  requireNoFailure(failedAmong(failures, paths));
  return results as ResultOf<Kind>[];
}
