// A run as the rest of RunLens sees it: its path, its name and its sources.
import { groupBy, naturalOrder } from '../../base/lists';
import { isInside } from '../../files/folders';
import { logFilesOf, MOST_LOGS } from '../discovery/runLogFiles';
import { OWN_FOLDER } from './join';
import type { Member } from './members';
import { nameOfRun } from './names';
import type { Part, PartKind } from './survey';
import type { Group } from './units';

export interface Source {
  path: string;
  kind: PartKind | 'rollouts';
  /** Why it belongs to the run, as a sentence. */
  reason: string;
  /** True if its logs are among those of another source. */
  isInner?: boolean;
  workingFolder?: string;
  firstStep?: number;
}

export interface Assembly {
  /** Its folder of checkpoints, or else its output folder, or else its first source. */
  path: string;
  /** Undefined if the last part of its path is its name. */
  name?: string;
  /** The project that its settings name. */
  project?: string;
  /** True if its files name an output folder. */
  isStated?: boolean;
  /** Where its launches say that they save checkpoints. It need not exist yet. */
  outputFolder?: string;
  /** The same folder as its launches wrote it down, which is where it was before any move. */
  writtenOutputs?: string[];
  sources: Source[];
  /** The files in which another program scored its checkpoints. They are read like logs, but are no launches. */
  scoreFiles?: Pick<Source, 'path' | 'reason'>[];
  /** What lies in one of the sources and belongs elsewhere. */
  leftOut: string[];
  detached: string[];
  /** Set for a folder that is no run, since its logs are of this many runs. */
  innerRuns?: number;
}

/** The kind of source that a run without an output folder goes by: the first of these that it has. */
const LEADS: PartKind[] = ['checkpoints', 'output', 'logs', 'tensorboard', 'wandb', 'mlflow', 'log', 'hydra'];

/** The logs that are there now. A source's folder may have gained one since the run was assembled. */
export function logsOf({ sources, scoreFiles = [], leftOut, detached }: Assembly): string[] {
  const excluded = [...leftOut, ...detached];
  const logs = sources.flatMap(({ path, kind, isInner }) =>
    isInner || kind === 'rollouts'
      ? []
      : logFilesOf(path).filter((log) => !excluded.some((each) => isInside(each, log) && isInside(path, each))),
  );
  return [...new Set([...logs, ...scoreFiles.map(({ path }) => path)])].slice(0, MOST_LOGS);
}

export const holdsScores = ({ scoreFiles = [] }: Assembly, log: string): boolean =>
  scoreFiles.some(({ path }) => path === log);

/** `tops` are in the order of LEADS. */
function leadOf(tops: Member[], folder: string | undefined): Part {
  const withCheckpoints = tops.filter(({ kind }) => kind === 'checkpoints');
  const holder = (withCheckpoints.length > 0 ? withCheckpoints : tops).find(({ path }) => path === folder);
  return holder ?? withCheckpoints.at(0) ?? (folder ? { path: folder, kind: 'output' } : tops[0]);
}

function sourceOf({ path, kind, container, workingFolder, evidence }: Member, reason: string): Source {
  return { path, kind, reason, isInner: container !== undefined, workingFolder, firstStep: evidence.firstStep };
}

const writtenOutputOf = ({ output, evidence }: Member): string[] =>
  output && evidence.output ? [evidence.output.path.replace(/[\\/]+$/, '')] : [];

/** Without its ending, train.log sorts before train-resume.log, so a resume does not change the run's path. */
const stemOf = ({ path }: Member): string => path.replace(/\.log$/, '');

/** `parts` are all that the survey found. */
export function assembliesOf(groups: Group[], parts: Part[]): Assembly[] {
  const containersOf = (part: Part): Part[] => (part.within ? [part.within, ...containersOf(part.within)] : []);
  const contents = groupBy(
    parts.flatMap((part) => containersOf(part).map(({ path }) => ({ path, inner: part.path }))),
    ({ path }) => path,
  );
  return groups.map((group) => {
    const members = [...group.reasons.keys()];
    const rank = ({ kind }: Member): number => LEADS.indexOf(kind);
    const tops = members
      .filter(({ container }) => !container)
      .sort((first, second) => rank(first) - rank(second) || naturalOrder(stemOf(first), stemOf(second)));
    const lead = leadOf(tops, group.folder);
    const paths = new Set(members.map(({ path }) => path));
    const rollouts = [...new Set(members.flatMap((member) => member.rollouts))];
    const sources: Source[] = [
      ...(paths.has(lead.path) ? [] : [{ ...lead, reason: OWN_FOLDER }]),
      ...[...tops, ...members.filter(({ container }) => container)].map((member) =>
        sourceOf(member, group.reasons.get(member) ?? ''),
      ),
      ...rollouts.map((path) => ({
        path,
        kind: 'rollouts' as const,
        reason: "The run's settings name it as the location of its rollouts.",
      })),
    ];
    const leftOut = tops
      .flatMap(({ path }) => contents.get(path) ?? [])
      .flatMap(({ inner }) => (paths.has(inner) ? [] : [inner]));
    return {
      path: lead.path,
      name: nameOfRun(group, lead),
      project: members.find(({ evidence }) => evidence.project)?.evidence.project,
      isStated: members.some(({ output }) => output),
      outputFolder: group.output,
      writtenOutputs: [...new Set(members.flatMap(writtenOutputOf))],
      sources,
      leftOut,
      detached: [],
    };
  });
}
