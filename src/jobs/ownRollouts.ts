/** Turns `--text rollouts`, `--text validation` and file patterns with `{step}` into the files that each checkpoint is scored on. */
import { basename, dirname, relative } from 'node:path';
import { inputError } from '../base/errors';
import { groupByRun } from '../checkpoints/runFolder';
import { isDumpKind, type KlJob, type OwnSet, type SetRequest } from '../protocol/jobs';
import { OwnRollouts } from '../runs/rollouts/ownRollouts';
import { isStepPattern } from '../runs/rollouts/stepPattern';
import { TrainerSettings } from '../runs/training/trainerSettings';

type Texts = Pick<KlJob, 'checkpoints' | 'sets' | 'text'>;

/** The run's own dumps are the on-task text, so no other on-task file is scored beside them. */
export function isReplacedByDumps({ role, file }: SetRequest, text: Texts['text']): boolean {
  return isDumpKind(text?.source) && role === 'on-task' && !isStepPattern(file);
}

export function scoresOwnRollouts({ sets, text }: Pick<Texts, 'sets' | 'text'>): boolean {
  return isDumpKind(text?.source) || sets.some(({ file }) => isStepPattern(file));
}

export async function ownSetsFor({ checkpoints, sets, text }: Texts): Promise<OwnSet[]> {
  if (!scoresOwnRollouts({ sets, text })) return [];
  const runs = groupByRun(checkpoints);
  const patterns = sets.filter((set): set is SetRequest & { file: string } => isStepPattern(set.file));
  if (patterns.length > 0 && runs.size > 1)
    throw inputError(patterns[0].file, "a file pattern can refer to only one run's files", 'Score the runs separately');
  const finders = new Map<string, OwnRollouts>();
  for (const [run, paths] of runs) {
    const finder = await OwnRollouts.of(new TrainerSettings(run));
    for (const path of paths) finders.set(path, finder);
  }
  const forEach = (find: (finder: OwnRollouts, path: string) => OwnSet['dumps'][string]): OwnSet['dumps'] =>
    Object.fromEntries([...finders].map(([path, finder]) => [path, find(finder, path)]));
  const [run] = runs.keys();
  const kind = text?.source;
  const byHand = patterns.map(({ file, ...request }): OwnSet => {
    if (request.splitBy !== undefined && !request.parts)
      throw inputError(
        file,
        "the split column may have different values in each step's file",
        'List the values to use, as in FILE#a,b, or do not split this set',
      );
    return {
      ...request,
      name: `${basename(dirname(file))}/${basename(file)}`,
      source: relative(run, file),
      dumps: forEach((finder, path) => finder.findByPattern(path, file)),
    };
  });
  if (!isDumpKind(kind)) return byHand;
  return [
    { role: 'on-task', name: kind, source: kind, dumps: forEach((finder, path) => finder.find(path, kind)) },
    ...byHand,
  ];
}

/** The job as a scorer takes it, whose `sets` are only those that all checkpoints share. */
export async function withOwnSets(job: KlJob): Promise<KlJob> {
  const ownSets = await ownSetsFor(job);
  if (ownSets.length === 0) return job;
  return {
    ...job,
    ownSets,
    sets: job.sets.filter((set) => !isStepPattern(set.file) && !isReplacedByDumps(set, job.text)),
  };
}

/** Whether the trainer may still write a dump that the checkpoint needs. */
export async function awaitsDump(texts: Texts, checkpoint: string): Promise<boolean> {
  const sets = await ownSetsFor({ ...texts, checkpoints: [checkpoint] });
  return sets.map(({ dumps }) => dumps[checkpoint]).some((dump) => ('cause' in dump ? dump.mayCome : dump.isOlder));
}
